"""A whole analysis of CITE-seq beside moscot's: the time and memory of each step, and agreement.

Usage: python benches/peers/analysis.py DIR, with moscot and hermite_bridge installed.
DIR holds cite-seq/day*.npy; see examples/README.md. It needs Linux, for the peak of each step.
"""

import logging
import re
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import anndata
import numpy as np
import pandas as pd
from sklearn.cluster import KMeans

DAYS = [2.0, 3.0, 4.0, 7.0]
AGREEMENT = 0.002
Steps = Iterator[tuple[str, Any]]


class Setting(NamedTuple):
    #: Ours, which is half of moscot's.
    epsilon: float
    tau: tuple[float, float]
    #: Whether moscot goes on to convergence in float64. At its default threshold it stops short.
    is_converged: bool = False


def cells(data: Path, every: int = 1) -> anndata.AnnData:
    """With eight model-labelled types, and growth rates that follow the second component."""
    days = [np.load(data / f"cite-seq/day{day:.0f}.npy")[::every] for day in DAYS]
    points = np.vstack(days)
    types = KMeans(8, n_init=1, random_state=0).fit_predict(points).astype(str)
    score = 0.2 * np.tanh(points[:, 1] / points[:, 1].std()).astype(float)
    obs = pd.DataFrame({"day": np.repeat(DAYS, [len(it) for it in days]), "type": types})
    obs = obs.astype("category").assign(score=score, rate=np.exp(score)).rename(index=str)
    points = points.astype(float) if every > 1 else points
    return anndata.AnnData(points, obs=obs, obsm={"X_pca": points})


def relative(rates: pd.Series, adata: anndata.AnnData) -> np.ndarray:
    """Over the mean of their day, since moscot's level follows the number of cells."""
    rates = rates.astype(float)
    return (
        (rates / rates.groupby(adata.obs.day, observed=True).transform("mean")).dropna().to_numpy()
    )


def ours(adata: anndata.AnnData, setting: Setting) -> Steps:
    import hermite_bridge as hb

    yield "import", None
    options: Any = {"label_column": "type", "growth_rates": "rate", "unbalanced": setting.tau}
    course = hb.fit_course(adata, "day", epsilon=setting.epsilon, **options)
    yield "fit", None
    yield "tables", [course.transitions(reverse=it).probabilities for it in (False, True)]
    fates = course.fates()
    yield "fates", fates[adata.obs.day != DAYS[-1]].to_numpy()
    course.trace("0", DAYS[1])
    yield "trace", None
    yield "growth", relative(course.growth_rates(), adata)
    course.drivers(adata, fates["0"], time="all")
    yield "drivers", None
    course.couplings()
    yield "couplings", None


def theirs(adata: anndata.AnnData, setting: Setting) -> Steps:
    import jax
    from moscot.problems.time import TemporalProblem

    jax.config.update("jax_enable_x64", setting.is_converged)
    logging.disable(logging.INFO)
    yield "import", None
    problem = TemporalProblem(adata)
    problem.proliferation_key = "score"
    problem = problem.prepare("day", joint_attr="X_pca", marginal_kwargs={"scaling": 1})
    options = {"tau_a": setting.tau[0], "tau_b": setting.tau[1], "scale_cost": 1.0}
    options |= {"threshold": 1e-6, "max_iterations": 100_000} if setting.is_converged else {}
    problem = problem.solve(epsilon=2 * setting.epsilon, **options)
    if not all(solution.converged for solution in problem.solutions.values()):
        raise SystemExit("moscot has not converged")
    yield "fit", None
    first, last, labels = DAYS[0], DAYS[-1], list(adata.obs.type.cat.categories)
    tables = [
        problem.cell_transition(first, last, "type", "type", forward=it, key_added=None)
        for it in (True, False)
    ]
    tables = [tables[0], tables[1].T]
    present = [sorted(set(adata.obs.type[adata.obs.day == day])) for day in (first, last)]
    yield "tables", [it.loc[present[k], present[1 - k]].to_numpy() for k, it in enumerate(tables)]
    # All the labels in one product for each interval: quicker than a pull for each.
    masses = pd.get_dummies(adata.obs.type[adata.obs.day == last])[labels][present[1]]
    masses, fates = masses.to_numpy(float), []
    for pair in reversed(list(pairwise(DAYS))):
        masses = np.asarray(problem.solutions[pair].pull(masses), float)
        fates.insert(0, masses / masses.sum(1, keepdims=True))
    yield "fates", np.vstack(fates)
    problem.pull(first, DAYS[1], "type", "0", key_added=None, return_all=True)
    problem.push(DAYS[1], last, "type", "0", key_added=None, return_all=True)
    yield "trace", None
    yield "growth", relative(problem.posterior_growth_rates.iloc[:, 0], adata)
    adata.obs["fate"] = np.r_[np.vstack(fates)[:, 0], adata.obs.type[adata.obs.day == last] == "0"]
    problem.compute_feature_correlation("fate")
    yield "drivers", None
    [np.asarray(solution.transport_matrix) for solution in problem.solutions.values()]
    yield "couplings", None


def measured(
    side: Callable[[anndata.AnnData, Setting], Steps], adata: anndata.AnnData, setting: Setting
) -> dict[str, tuple[float, int, Any]]:
    """For each step: its seconds, the process's peak in MB, and its result."""
    warnings.simplefilter("ignore")
    steps, start = {}, time.perf_counter()
    for name, result in side(adata, setting):
        peak = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
        steps[name] = time.perf_counter() - start, peak // 1024, result
        Path("/proc/self/clear_refs").write_text("5")
        start = time.perf_counter()
    del steps["import"]
    return steps


def compare(adata: anndata.AnnData, setting: Setting) -> float:
    """Prints a table, and returns the largest difference."""
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        own, peer = (pool.submit(measured, it, adata, setting).result() for it in (ours, theirs))
    print(f"\n{adata.n_obs:,} cells, {setting}\n")
    print("| Step | Ours, s | moscot, s | Ratio | Ours, MB | moscot, MB | Largest difference |")
    print("|---" * 7 + "|")
    worst = 0.0
    for name, (seconds, peak, result) in own.items():
        other, gap = peer[name], ""
        if result is not None:
            pairs = zip(result, other[2], strict=True)
            largest = np.max([np.abs(a - b).max() for a, b in pairs])
            worst, gap = np.maximum(worst, largest), f"{largest:.1e}"
        times = f"{seconds:.3f} | {other[0]:.2f} | {other[0] / seconds:.1f}×"
        print(f"| {name} | {times} | {peak} | {other[1]} | {gap} |")
    totals = [sum(step[0] for step in side.values()) for side in (own, peer)]
    print(f"| all | {totals[0]:.2f} | {totals[1]:.1f} | {totals[1] / totals[0]:.1f}× | | | |")
    return worst


if __name__ == "__main__":
    data = Path(sys.argv[1])
    # 490 is about the default ε for these cells.
    for epsilon in (490, 30):
        compare(cells(data), Setting(epsilon, (0.95, 0.95)))
    taus = [(1, 1), (0.95, 0.95), (0.8, 0.95), (0.9, 1)]
    gaps = [compare(cells(data, every=8), Setting(100, tau, is_converged=True)) for tau in taus]
    if not np.max(gaps) <= AGREEMENT:
        raise SystemExit(f"the results differ by {np.max(gaps):.2g}, past {AGREEMENT}")

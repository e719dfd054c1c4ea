"""Fates that are known, beside the default settings of moscot and Waddington-OT.

Cells move in the plane and multiply. Each day's sample is turned into ten columns, with noise. A
cell's fate is the share of its descendants that lie above y = 0 on the last day.
"""

import contextlib
import io
import logging
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import anndata
import hermite_bridge as hb
import numpy as np
import pandas as pd

Field = Callable[[np.ndarray], np.ndarray]
DAYS, CELLS, SCORED, COPIES, STEPS, SEEDS = range(4), 800, 150, 300, 25, range(3)


@dataclass(frozen=True)
class Culture:
    """All drift along x at unit speed. The rest depends on y."""

    drift: Field
    starts: tuple[float, ...]
    noise: float = 0.35
    growth: Field = np.zeros_like
    #: For each day, how much likelier an upper cell is to be sampled.
    bias: tuple[float, ...] = (1, 1, 1, 1)


def wells(y: np.ndarray) -> np.ndarray:
    return 2 * np.tanh(y) - y


CULTURES = {
    "A fork": Culture(wells, (0,)),
    "One branch grows faster": Culture(wells, (0,), growth=lambda y: 0.5 * (y > 0)),
    "Two types, sampled unevenly": Culture(wells, (-2, 2), bias=(0.4, 1.5, 0.7, 3)),
    "One type turns into another": Culture(lambda y: wells(y) + 0.45, (-1.2,), noise=0.5),
}


def a_day_later(
    culture: Culture, y: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The heights, and the factors by which the cells have multiplied."""
    logs = np.zeros_like(y)
    for kick in rng.normal(0, culture.noise / np.sqrt(STEPS), (STEPS, len(y))):
        y, logs = y + culture.drift(y) / STEPS + kick, logs + culture.growth(y) / STEPS
    return y, np.exp(logs)


def true_fates(culture: Culture, y: np.ndarray, days: int, rng: np.random.Generator) -> np.ndarray:
    y, counts = y.repeat(COPIES), np.ones(COPIES * len(y))
    for _ in range(days):
        y, factors = a_day_later(culture, y, rng)
        counts *= factors
    return np.average((y > 0).reshape(-1, COPIES), 1, counts.reshape(-1, COPIES))


def simulate(culture: Culture, seed: int) -> tuple[anndata.AnnData, np.ndarray]:
    """The cells, and the fates of the first few of each day but the last."""
    rng, points, truth = np.random.default_rng(seed), [], []
    y = rng.choice(culture.starts, 30_000) + rng.normal(0, 0.3, 30_000)
    for day in DAYS:
        odds = np.where(y > 0, culture.bias[day], 1.0)
        seen = rng.choice(y, CELLS, p=odds / odds.sum())
        points.append(np.c_[day + rng.normal(0, 0.3, CELLS), seen])
        truth.append(true_fates(culture, seen[:SCORED], DAYS[-1] - day, rng))
        y, factors = a_day_later(culture, y, rng)
        y = rng.choice(y, len(y), p=factors / factors.sum())
    plane = np.vstack(points)
    x = plane @ np.linalg.svd(rng.normal(size=(2, 10)), full_matrices=False)[2]
    x += rng.normal(0, 0.1, x.shape)
    obs = pd.DataFrame({"day": np.repeat(DAYS, CELLS).astype(float), "up": plane[:, 1] > 0})
    return anndata.AnnData(x, obs.rename(index=str), obsm={"X_pca": x}), np.array(truth[:-1])


def ours(adata: anndata.AnnData, **options: str) -> list[np.ndarray]:
    course = hb.fit_course(adata, "day", **options)
    return [course.coupling(pair, mass=1).toarray() for pair in pairwise(DAYS)]


def moscot(adata: anndata.AnnData) -> list[np.ndarray]:
    from moscot.problems.time import TemporalProblem

    problem = TemporalProblem(adata.copy()).prepare("day", joint_attr="X_pca").solve()
    return [np.asarray(problem.solutions[pair].transport_matrix, float) for pair in pairwise(DAYS)]


def waddington(adata: anndata.AnnData) -> list[np.ndarray]:
    import wot

    model = wot.ot.OTModel(adata.copy())
    return [model.compute_transport_map(*pair).X for pair in pairwise(DAYS)]


def error(plans: list[np.ndarray], adata: anndata.AnnData, truth: np.ndarray) -> float:
    """Of the fates under the product of the plans."""
    is_up = adata.obs.up[adata.obs.day == DAYS[-1]].to_numpy()
    masses, fates = np.c_[is_up, np.ones(CELLS)], []
    for plan in reversed(plans):
        masses = plan @ masses / plan.sum() * CELLS
        fates.insert(0, masses[:SCORED, 0] / masses[:SCORED, 1])
    return float(np.sqrt(np.mean((fates - truth) ** 2)))


def main() -> None:
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    methods: dict[str, Callable[[anndata.AnnData], list[np.ndarray]]] = {
        "Default": ours,
        "`--growth-rates none`": lambda adata: ours(adata, growth_rates="none"),
        "moscot": moscot,
        "Waddington-OT": waddington,
    }
    print("| Course |", " | ".join(methods), "|\n|---" + "|---" * len(methods) + "|")
    for name, culture in CULTURES.items():
        with contextlib.redirect_stdout(io.StringIO()):
            runs = [simulate(culture, seed) for seed in SEEDS]
            errors = [[error(it(run[0]), *run) for run in runs] for it in methods.values()]
        print(f"| {name} |", " | ".join(f"{np.mean(it):.3f}" for it in errors), "|", flush=True)


if __name__ == "__main__":
    main()

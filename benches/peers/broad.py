"""Many seeded problems that nothing was tuned to, beside POT and the last release."""

import argparse
import json
import os
import subprocess
import time
from dataclasses import dataclass
from functools import partial

import numpy as np
import ot
from ours import best_time, row, save, table
from workloads import TOLERANCE, Array, Workload

#: POT or the release is stopped after this many seconds, or twice ours, and counts with that time.
PATIENCE = 1.0
LONGEST = 10


@dataclass
class Problem(Workload):
    weights: list[Array]
    tau: float


def problem(seed: int) -> Problem:
    rng = np.random.default_rng(seed)
    size, dim = int(100 * 60 ** rng.random()), rng.choice([1, 2, 2, 3, 5, 10, 30, 100, 500])
    shape = rng.choice(["normal", "clusters", "tails", "skewed", "outliers"])
    centres = rng.normal(0, 3, (10, dim))

    def cloud(count: int) -> Array:
        points = rng.normal(size=(count, dim))
        if shape == "clusters":
            points += centres[rng.choice(10, count, p=rng.dirichlet(np.full(10, 3.0)))]
        elif shape == "tails":
            points = rng.standard_t(3, (count, dim))
        elif shape == "skewed":
            points = np.exp(0.8 * points)
        elif shape == "outliers":
            points[:5] *= 10 ** rng.uniform(1, 3)
        return points * rng.uniform(0.8, 1.2, dim) + rng.normal(0, 0.3, dim)

    clouds = cloud(size), cloud(int(size * rng.uniform(0.6, 1.4)))
    factor, tau = rng.choice([0.1, 0.3, 1, 1, 1, 5]), rng.choice([1, 1, 1, 0.999, 0.95, 0.8])
    usual = 0.1 * np.median(((clouds[0][:50] - clouds[0][50:100]) ** 2).sum(1)) / dim
    unevenness = rng.choice([0, 0, 1.5])
    weights = [np.exp(unevenness * rng.normal(size=len(points))) for points in clouds]
    name = f"{seed}: {size:,} {shape}, d = {dim}, {factor:g} × the default ε, τ = {tau:g}"
    name += ", weighted" * bool(unevenness)
    return Problem(name, *clouds, float(factor * usual), [w / w.sum() for w in weights], float(tau))


def command_seconds(program: str, case: Problem, limit: float) -> float:
    """The fit's own time under default settings. One that fails or runs on counts with `limit`."""
    line = f"fit a.npy b.npy --epsilon {case.epsilon} --unbalanced {case.tau} -o m --json"
    line += f" --source-weights wa.npy --target-weights wb.npy --tolerance {TOLERANCE}"
    command = [program, *line.split()]
    times: list[float] = []
    while len(times) < 3 and sum(times) < 0.1:
        try:
            report = subprocess.run(command, capture_output=True, check=True, timeout=limit + 0.5)
        except (subprocess.CalledProcessError, subprocess.TimeoutExpired):
            return limit
        times.append(json.loads(report.stdout)["seconds"])
    return min(times)


def pot_seconds(case: Problem, limit: float) -> float | None:
    """POT's `sinkhorn`, stopped at just the right iteration. `None` where its kernel underflows."""
    (a, b), regulariser, start = case.weights, 2 * case.epsilon, time.perf_counter()
    kernel = np.exp(ot.dist(case.source, case.target) / -regulariser) * a[:, None] * b
    v, iterations, error = np.ones(len(b)), 0, 1.0
    with np.errstate(all="ignore"):
        while error > TOLERANCE:
            sums = (a / (kernel @ v)) ** case.tau @ kernel
            fitted, wanted = v * sums, b * v ** (1 - 1 / case.tau)
            error = np.abs(fitted / fitted.sum() - wanted / wanted.sum()).sum()
            v, iterations = (b / sums) ** case.tau, iterations + 1
            if time.perf_counter() - start > limit and np.isfinite(error):
                return limit
    if not np.isfinite(error):
        return None
    solve = partial(ot.sinkhorn, a, b, reg=regulariser, warn=False)
    if case.tau < 1:
        penalty = regulariser * case.tau / (1 - case.tau)
        solve = partial(ot.sinkhorn_unbalanced, a, b, reg=regulariser, reg_m=penalty)
    return best_time(
        lambda: solve(M=ot.dist(case.source, case.target), numItermax=iterations, stopThr=0), 0.02
    )


def broad(options: argparse.Namespace) -> None:
    ratios: dict[str, dict[str, float]] = {"POT": {}, "The last release": {}}
    for case in map(problem, range(options.seed, options.seed + options.problems)):
        save(case)
        np.save("wa.npy", case.weights[0])
        np.save("wb.npy", case.weights[1])
        ours = command_seconds(os.environ["HBRIDGE"], case, LONGEST)
        if ours == LONGEST:
            print(f"\n{case.name}: no fit within {LONGEST} seconds")
            continue
        limit = max(PATIENCE, 2 * ours)
        theirs = (
            pot_seconds(case, limit),
            command_seconds(os.environ["HBRIDGE_RELEASE"], case, limit),
        )
        for own, seconds in zip(ratios.values(), theirs, strict=True):
            own.update({case.name: seconds / ours} if seconds else {})
    for peer, own in ratios.items():
        table(f"{peer}, on {len(own)} problems", "Its time over ours")
        row("Geometric mean", float(np.exp(np.log(list(own.values())).mean())))
        for name in sorted(own, key=own.__getitem__)[:10]:
            row(name, own[name])

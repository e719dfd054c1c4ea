"""The `mixture` class beside LightSB. NumPy scores both, ours from its model file."""

import argparse
import time
from pathlib import Path

import hermite_bridge as hb
import numpy as np
from lightsb import Plan, train
from ours import best_time, peak_megabytes, ratio, row, save, table
from safetensors.numpy import load_file
from workloads import Array, Workload


def true_plan(dim: int, epsilon: float, rng: np.random.Generator) -> Plan:
    """That of `synthetic::MixtureBridge`."""
    centres = rng.normal(size=(5, dim))
    centres *= 5 / np.linalg.norm(centres, axis=1, keepdims=True)
    variance = 1 / 16 if epsilon < 10 else 9 / 40 if dim == 2 else 1 / 100
    slope = variance / (variance + epsilon)
    return Plan(
        np.zeros(5), (1 - slope) * centres, np.tile(slope * np.eye(dim), (5, 1, 1)), epsilon
    )


def true_ends(plan: Plan, starts: Array, rng: np.random.Generator) -> Array:
    slope, logs = plan.s[0, 0, 0], starts @ plan.r.T / plan.epsilon
    chosen = (logs + rng.gumbel(size=logs.shape)).argmax(1)
    return rng.normal(plan.r[chosen] + slope * starts, np.sqrt(plan.epsilon * slope))


def our_plan(bridge: hb.Bridge, epsilon: float) -> Plan:
    bridge.save("m")
    it = {name.rpartition(".")[2]: values for name, values in load_file("m").items()}
    axes = it.get("axes", np.eye(it["centres"].shape[1])[None])
    r = np.sqrt(epsilon) * (it["centres"][:, None] @ axes)[:, 0]
    s = axes.mT @ (it["variances"][..., None] * axes)
    return Plan(it["log_weights"], r, s, epsilon, (it["origins"][0], it["origins"][1]))


def unexplained(plan: Plan, truth: Plan, starts: Array, target: Array) -> float:
    """cBW₂²-UVP."""
    (mean, own), (true_mean, true) = plan.moments(starts), truth.moments(starts)
    root = np.linalg.cholesky(true)
    overlap = np.sqrt(np.linalg.eigvalsh(root.mT @ own @ root).clip(0)).sum(1)
    squares = ((mean - true_mean) ** 2).sum(1) + np.einsum("nii->n", own + true) - 2 * overlap
    return float(100 * squares.mean() / target.var(0).sum())


def benchmark() -> None:
    table("10⁵ points", "LightSB's cBW₂²-UVP", "Ours", "LightSB's seconds", "Our speed")
    rng, all_figures = np.random.default_rng(0), []

    def print_row(name: str, theirs: float, ours: float, seconds: float, own: float) -> None:
        row(name, theirs, ours, seconds, ratio(seconds, own))

    for epsilon in (0.1, 1.0, 10.0):
        for dim in (2, 16, 64, 128):
            truth = true_plan(dim, epsilon, rng)
            source, others, starts = (rng.normal(0, 0.5, (n, dim)) for n in (10**5, 10**5, 500))
            target, clock = true_ends(truth, others, rng), [time.perf_counter()]
            theirs = train(source, target, epsilon)
            clock.append(time.perf_counter())
            bridge = hb.fit(source, target, epsilon=epsilon, potential="mixture")
            clock.append(time.perf_counter())
            plans = theirs, our_plan(bridge, epsilon)
            scores = [unexplained(plan, truth, starts, target) for plan in plans]
            all_figures.append([*scores, *np.diff(clock)])
            print_row(f"d = {dim}, ε = {epsilon:g}", *all_figures[-1])
    print_row("Geometric mean", *np.exp(np.log(all_figures).mean(0)))


def cells(data: Path) -> None:
    """LightSB's task: day 3 from days 2 and 4, and day 4 from days 3 and 7."""
    table("CITE-seq", "Half the energy distance", "Seconds", "From the other half of the cells")
    days = {day: np.load(data / f"cite-seq/day{day}.npy").astype(float) for day in (2, 3, 4, 7)}

    def score(potential: str, task: tuple[int, int, int], is_halved: bool) -> tuple[float, float]:
        unit = np.concatenate([days[day] for day in task]).std(0).mean()
        source, target = (days[day] / unit for day in task[::2])
        starts = source[1::2] if is_halved else source
        fitted = (source[::2], target[::2]) if is_halved else (source, target)
        start = time.perf_counter()
        bridge = hb.fit(*fitted, epsilon=0.1, potential=potential)
        guess = bridge.sample((task[1] - task[0]) / (task[2] - task[0]), starts=starts)
        seconds = time.perf_counter() - start
        return hb.distance(unit * guess, days[task[1]], "energy") / 2, seconds

    for potential in ("mixture", "sinkhorn"):
        whole, halved = (
            np.mean([score(potential, task, is_halved) for task in ((2, 3, 4), (3, 4, 7))], 0)
            for is_halved in (False, True)
        )
        row(f"`{potential}`", *whole, halved[0])


def size() -> None:
    table("Benchmark at ε = 1", "Seconds", "Peak MB")
    rng = np.random.default_rng(0)
    fit, sample = "fit a.npy b.npy --epsilon 1 --potential mixture -o m", "sample m -o s.npy"
    for count, dim in ((10_000, 1000), (1_000_000, 50)):
        source, others = rng.normal(0, 0.5, (2, count, dim))
        save(Workload("", source, true_ends(true_plan(dim, 1, rng), others, rng), 1))
        for line in (fit, sample):
            peaks: list[int] = []
            seconds = best_time(lambda line=line, peaks=peaks: peaks.append(peak_megabytes(line)))
            row(f"`{line.split()[0]}`, {count:,} points, d = {dim:,}", seconds, max(peaks))
    bridge = hb.fit(source[:10_000], np.load("b.npy")[:10_000], epsilon=1, potential="mixture")
    row(
        "Python's `sample`, 1,000,000 points, d = 50", best_time(lambda: bridge.sample(n=10**6)), ""
    )


def mixture(options: argparse.Namespace) -> None:
    benchmark()
    if options.data:
        cells(options.data)
    size()

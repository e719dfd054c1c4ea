"""Inputs that are hard for a solver: clusters, far points, tails, and small wide batches."""

import argparse
import itertools
import json
import os
import subprocess
import time
from collections.abc import Iterator
from functools import partial

import hermite_bridge as hb
import numpy as np
import ot
from ours import best_time, hbridge, ratio, row, save, table, with_peak
from workloads import TOLERANCE, Array, Workload, atlas

#: The release is stopped after this many seconds.
PATIENCE = 100
#: A name, two clouds, and the options of the fit.
Case = tuple[str, Array, Array, dict[str, float]]


def cases() -> Iterator[Case]:
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(100_000, 2)), rng.normal(0.5, 1.2, (100_000, 2))
    far = rng.uniform(-100, 100, (2, 100, 2))
    yield "Planar normal, 10⁵", x, y, {}
    yield "The same with 100 background points", np.r_[x, far[0]], np.r_[y, far[1]], {}
    yield "Planar log-normal, 10⁵", np.exp(x), np.exp(y), {}
    yield "Planar normal, 10⁵, ε = 0.01", x, y, {"epsilon": 0.01}
    yield "Planar normal, 10⁵, ε = 0.002", x, y, {"epsilon": 0.002}
    x, y = rng.normal(size=(3000, 10)), rng.normal(0.5, 1.2, (3000, 10))
    for tau in (1, 0.999, 0.95):
        yield (
            f"Normal, 3,000, d = 10, ε = 0.01, τ = {tau}",
            x,
            y,
            {"epsilon": 0.01, "unbalanced": tau},
        )
    yield "Atlas, 2 × 10⁴", *atlas(20_000)[:2], {}
    yield "Atlas, 10⁵", *atlas(100_000)[:2], {}
    yield "Atlas, 10⁵, τ = 0.95", *atlas(100_000)[:2], {"unbalanced": 0.95}


def untidy(_: argparse.Namespace) -> None:
    table("Input", "Seconds", "Iterations", "Faster than the last release")
    for name, source, target, settings in cases():
        save(Workload(name, source, target, 0))
        line = f"fit a.npy b.npy -o m --json --tolerance {TOLERANCE}"
        line += "".join(f" --{key} {value}" for key, value in settings.items())
        report = json.loads(hbridge(line))
        ours, command = report["seconds"], [os.environ["HBRIDGE_RELEASE"], *line.split()]
        try:
            theirs = json.loads(subprocess.check_output(command, timeout=PATIENCE))["seconds"]
            gain = ratio(theirs, ours)
        except subprocess.TimeoutExpired:
            gain = f"over {ratio(PATIENCE, ours)}"
        row(name, ours, report["iterations"], gain)


def measure(name: str, line: str) -> str:
    start = time.perf_counter()
    output, megabytes = with_peak(line)
    row(name, time.perf_counter() - start, megabytes)
    return output


def large_atlas(_: argparse.Namespace) -> None:
    """The whole command, with its files and its pass for the transport cost."""
    table("Input", "Seconds", "Peak MB")
    save(Workload("", *atlas(1_000_000)[:2], 0))
    report = json.loads(measure("Atlas, 10⁶", "fit a.npy b.npy -o m --json"))
    row(f"Its fit alone, in {report['iterations']} iterations", report["seconds"], "")


def atlas_fates(options: argparse.Namespace) -> None:
    table(f"Atlas, {options.cells:,}", "Seconds", "Peak MB")
    source, target, types = atlas(options.cells)
    days = np.repeat([0, 1], options.cells)
    np.savez("cells.npz", x=np.r_[source, target], day=days, type=types)
    data = "cells.npz --embedding x --time-column day --label-column type"
    measure("A fit with labels", f"fit {data} --growth-rates none -o m")
    measure("Every cell's fates", "transitions m --per-point -o fates.npy")


def pixels(_: argparse.Namespace) -> None:
    """A colour transfer: every pixel's new colour, once two images are fitted."""
    rng = np.random.default_rng(0)
    table("Pixels", "Seconds")
    palettes = rng.uniform(30, 225, (2, 8, 3))
    for count in (30_000, 120_000, 480_000):
        images = [
            (p[rng.choice(8, count)] + rng.normal(0, 20, (count, 3))).clip(0, 255) for p in palettes
        ]
        bridge = hb.fit(images[0], images[1], epsilon=50)
        row(f"{count:,}", best_time(partial(bridge.destination, images[0]), 0.5))


def pair_with_pot(source: Array, target: Array, epsilon: float) -> object:
    uniform, costs = np.full(len(source), 1 / len(source), source.dtype), ot.dist(source, target)
    if not epsilon:
        return ot.emd(uniform, uniform, costs, numItermax=10**7).argmax(1)
    threshold = TOLERANCE / len(source) ** 0.5
    plan = ot.sinkhorn(uniform, uniform, costs, 2 * epsilon, stopThr=threshold)
    levels = np.random.default_rng(0).random((len(source), 1)) / len(source)
    return (plan.cumsum(1) > levels).argmax(1)


def batch_ratios(source: Array, target: Array, epsilon: float) -> str:
    """POT's time over ours; and ours over the bare product's, where that is over half of POT's."""
    calls = [partial(it, source, target, epsilon) for it in (pair_with_pot, hb.pair)]
    calls.append(lambda: source @ target.T)
    # OpenBLAS's threads spin for a while after their work, so each call has a long turn.
    pot, ours, product = np.min([[best_time(it, 0.25) for it in calls] for _ in range(2)], axis=0)
    return ratio(pot, ours) + f" ({ours / product:.1f})" * bool(product > pot / 2)


def batches(_: argparse.Namespace) -> None:
    dims, rng = (2, 64, 784, 3072), np.random.default_rng(0)
    table("Against", "Points", *(f"d = {dim:,}" for dim in dims))
    for (name, share), kind, count in itertools.product(
        {"sinkhorn": 0.05, "emd": 0}.items(), ("float64", "float32"), (128, 256, 1024)
    ):
        clouds = [rng.normal(size=(2, count, dim)).astype(kind) for dim in dims]
        ratios = (batch_ratios(x, y, share * x.shape[1]) for x, y in clouds)
        row(f"`{name}`, {kind}", f"{count:,}", *ratios)

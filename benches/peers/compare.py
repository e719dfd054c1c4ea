"""Prints the tables of docs/speed.md. Start it through benches/peers/run."""

import argparse
import dataclasses
import json
import multiprocessing
import os
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import hermite_bridge as hb
import numpy as np
import ot
from broad import broad
from mixtures import mixture
from ours import (
    best_time,
    hbridge,
    library_time,
    peak_megabytes,
    process_time,
    ratio,
    row,
    save,
    table,
    verify,
)
from solvers import Peer, euler_baseline, fastest_peer, regot_seconds
from untidy import atlas_fates, batches, large_atlas, pixels, untidy
from workloads import TOLERANCE, Workload, marginal_error, roll_to_curve, workloads

FIT = "fit a.npy b.npy -o m --device cpu"


def fit(options: argparse.Namespace) -> None:
    """Finding each peer's best settings takes a quarter of an hour, so they are cached."""
    known = json.loads(options.cache.read_text()) if options.cache.exists() else {}
    ours = "Default", "As a command", "From Python", "`sinkhorn`"
    table("Workload", "Fastest peer", "Its seconds", *ours)
    for workload in workloads(options.data):
        if workload.name not in known:
            found = fastest_peer(workload)
            known[workload.name] = found and dataclasses.asdict(found)
            options.cache.write_text(json.dumps(known))
        if not known[workload.name]:
            row(workload.name, "none converged")
            continue
        peer = Peer(**known[workload.name])
        solve = peer.prepare(workload)
        if not marginal_error(workload, solve()[0]) <= TOLERANCE:
            raise SystemExit(
                f"{peer} misses the tolerance on {workload.name}; delete {options.cache}"
            )
        theirs = best_time(solve, budget=3)

        save(workload)
        command = f"{FIT} --epsilon {workload.epsilon}"
        process = process_time(command)
        verify(workload, TOLERANCE)
        clouds = workload.source, workload.target
        python = best_time(partial(hb.fit, *clouds, epsilon=workload.epsilon, device="cpu"))
        default, sinkhorn = (library_time(workload, it) for it in ("", "--potential sinkhorn"))
        others = (ratio(theirs, seconds) for seconds in (process, python, sinkhorn))
        row(workload.name, peer, theirs, ratio(theirs, default), *others)


def regot(_: argparse.Namespace) -> None:
    patience = 60
    table("Workload", "RegOT's seconds", "Default")
    for workload in (roll_to_curve(2000, 0.02), roll_to_curve(2000, 0.002)):
        save(workload)
        with multiprocessing.get_context("fork").Pool(1) as pool:
            try:
                theirs = pool.apply_async(regot_seconds, [workload]).get(patience)
            except multiprocessing.TimeoutError:
                theirs = None
        ours = library_time(workload, "")
        row(workload.name, theirs or f"no fit in {patience}", ratio(theirs or patience, ours))


def sampling(_: argparse.Namespace) -> None:
    workload = roll_to_curve(2000, 0.25)
    save(workload)
    log_g = hb.fit(workload.source, workload.target, epsilon=0.25).log_potential(workload.target)
    theirs = best_time(euler_baseline(workload, log_g, steps=100), budget=3)
    table("Workload", "JAX's Euler, seconds", "Exact", "Euler")
    row(
        "2,000 paths, 100 steps",
        theirs,
        *(ratio(theirs, library_time(workload, f"--job {job}")) for job in ("exact", "euler")),
    )


def scaling(_: argparse.Namespace) -> None:
    table("`hbridge fit`, then `sample`", "Seconds", "Peak MB")
    rng = np.random.default_rng(0)
    wide = [
        Workload(f"Normal, {n:,}, d = 30, ε = 0.2", *rng.normal(size=(2, n, 30)), 0.2)
        for n in (20_000, 100_000)
    ]
    for workload in (roll_to_curve(100_000, 0.25), roll_to_curve(1_000_000, 0.25), *wide):
        save(workload)
        lines = [f"{FIT} --epsilon {workload.epsilon}", "sample m --time 0.5 --device cpu -o s.npy"]
        peaks: list[int] = []
        seconds = best_time(
            lambda lines=lines, peaks=peaks: peaks.extend(map(peak_megabytes, lines)), budget=4
        )
        row(workload.name, seconds, max(peaks))


def genes(_: argparse.Namespace) -> None:
    from scipy import sparse

    rng = np.random.default_rng(0)
    rates = np.exp(rng.normal(-1.8, 1, 2000) + rng.normal(0, 0.6, (20, 2000)))
    values = np.log1p(rng.poisson(rates[rng.integers(0, 20, 50_000)])).astype("f4")
    np.save("days.npy", rng.integers(0, 5, 50_000))
    np.save("dense.npy", values)
    sparse.save_npz("sparse.npz", sparse.csr_array(values), compressed=False)
    table("`fit --pca 30`, 50,000 cells by 2,000 genes on five days", "Seconds", "Peak MB")
    for name in ("sparse.npz", "dense.npy"):
        line, peaks = f"fit {name} --time-column days.npy --pca 30 -o m", []
        seconds = best_time(lambda line=line, peaks=peaks: peaks.append(peak_megabytes(line)))
        row(name.partition(".")[0].capitalize(), seconds, max(peaks))


def distance(_: argparse.Namespace) -> None:
    table("4,000 × 4,000", "Metric", "POT's seconds", "Command", "Difference")
    rng = np.random.default_rng(0)
    for dim in (2, 50):
        workload = Workload("", rng.normal(size=(4000, dim)), rng.normal(1, 2, size=(4000, dim)), 0)
        save(workload)
        for metric, cost, power in (("w1", "euclidean", 1), ("w2", "sqeuclidean", 0.5)):
            values: list[float] = []

            def with_pot(
                w: Workload = workload, cost: str = cost, values: list[float] = values
            ) -> None:
                values.append(ot.emd2([], [], ot.dist(w.source, w.target, cost), numItermax=10**9))

            theirs, line = best_time(with_pot), f"distance a.npy b.npy --metric {metric}"
            difference = abs(float(hbridge(line)) - values[0] ** power)
            row(
                f"d = {dim}",
                metric.upper(),
                theirs,
                ratio(theirs, process_time(line)),
                f"{difference:.0e}",
            )


def mlp(_: argparse.Namespace) -> None:
    from network import train

    workload, steps = roll_to_curve(2000, 0.25), 300
    save(workload)
    table(f"Swiss roll, {steps} steps", "PyTorch's seconds", "Command")
    for batch, width in ((2000, 64), (1000, 64), (64, 128)):
        theirs = best_time(partial(train, workload, batch, steps, width), budget=3)
        shape = f"--batch {batch} --width {width} --steps {steps}"
        line = f"{FIT} --epsilon 0.25 --potential mlp {shape}"
        row(f"batch {batch}, width {width}", theirs, ratio(theirs, process_time(line)))


def overhead(workload: Workload, job: Callable[[], object], flags: str, rounds: int) -> float:
    """The two take turns, because a machine's speed drifts by more than they differ."""
    times = [(best_time(job, 0.5), library_time(workload, flags) or 0) for _ in range(rounds)]
    in_python, in_rust = map(min, zip(*times, strict=True))
    return in_python / in_rust


def python(_: argparse.Namespace) -> None:
    table("Python's time over Rust's", "`fit`", "`sample`")
    for workload in (roll_to_curve(2000, 0.25), roll_to_curve(1_000_000, 0.25)):
        save(workload)
        call = partial(hb.fit, workload.source, workload.target, epsilon=0.25, device="cpu")
        pairs = [(call, ""), (call().sample, "--job exact")]
        rounds = 10 if len(workload.source) < 10_000 else 2
        row(workload.name, *(f"{overhead(workload, *pair, rounds):.2f}" for pair in pairs))


def commands(_: argparse.Namespace) -> None:
    table("Seconds, in the plane", "4,000 points", "10⁶ points")
    lines = [
        "generate swiss-roll -n {} -o a.npy",
        "generate swiss-roll -n {} -o a.csv",
        "generate s-curve -n {} -o b.npy",
        "generate s-curve -n {} -o b.csv",
        "fit a.npy b.npy -o m --potential sinkhorn",
        "fit a.csv b.csv -o m --potential sinkhorn",
        "info m",
        "sample m -o s.npy",
        "sample m -o s.csv",
        "eval m a.npy --what drift -o s.npy",
        "eval m b.npy --what log-potential -o s.npy",
        "distance a.npy b.npy",
        "plot m -o p.svg",
    ]
    times = [
        [process_time(line.format(count), budget=0.3) for line in lines]
        for count in (4000, 1_000_000)
    ]
    for line, small, large in zip(lines, *times, strict=True):
        row(f"`{line.format('N')}`", small, large)


def main() -> None:
    fits = regot, fit, broad, untidy, batches, pixels, large_atlas, atlas_fates
    others = sampling, scaling, genes, distance, mlp, mixture, python, commands
    parts = {part.__name__: part for part in fits + others}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"some of {', '.join(parts)}; by default all")
    parser.add_argument(
        "--data", type=lambda path: Path(path).resolve(), help="the single-cell data"
    )
    parser.add_argument("--problems", type=int, default=200, help="of the broad benchmark")
    parser.add_argument("--seed", type=int, default=0, help="of its first problem")
    parser.add_argument("--cells", type=int, default=100_000, help="a side, in atlas_fates")
    parser.add_argument("--cache", type=Path, required=True)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        for name in options.parts or parts:
            parts[name](options)


if __name__ == "__main__":
    main()

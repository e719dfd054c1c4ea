"""hermite-bridge on a GPU, beside flash-sinkhorn and plain PyTorch, to the same marginal error.

Each argument is POINTSxDIM, such as 10000x2, or `atlas`. A peer stops at just the iteration that it
needs.
"""

import json
import os
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from flash_sinkhorn.kernels.sinkhorn_flashstyle_sqeuclid import flashsinkhorn_lse_fused
from flash_sinkhorn.multiscale import preprocess_coordinates, solve_multiscale
from ours import best_time, hbridge, library_time, ratio, row, save, table
from torch import Tensor
from workloads import TOLERANCE, Workload, atlas

#: One of Sinkhorn's iterations on the shifted potential 2ε(−log g) − |y|², which both peers use.
Step = Callable[[Tensor], Tensor]
EPSILON = 0.2
SIZES = [f"{count}x{dim}" for count in (10**4, 10**5, 10**6) for dim in (2, 3, 5, 50)] + ["atlas"]
#: Plain PyTorch would take minutes beyond this many points.
PLAIN_LIMIT = 10_000


def plain(x: Tensor, y: Tensor, potential: Tensor) -> Tensor:
    for queries, sources in ((x, y), (y, x)):
        bias = potential / (2 * EPSILON) - np.log(len(sources))
        blocks = queries.split(max(1, 2**28 // len(sources)))
        sums = [torch.addmm(bias, b, sources.T, alpha=1 / EPSILON).logsumexp(1) for b in blocks]
        potential = -2 * EPSILON * torch.cat(sums)
    return potential


def flash(x: Tensor, y: Tensor, log_weights: Tensor, tf32: bool, potential: Tensor) -> Tensor:
    """The body of flash-sinkhorn's alternating solver."""
    for queries, sources in ((x, y), (y, x)):
        potential = flashsinkhorn_lse_fused(
            queries, sources, potential, log_weights, 2 * EPSILON, allow_tf32=tf32
        )
    return potential


def marginal_error(before: Tensor, after: Tensor) -> float:
    """That of `before`, given where one step takes it."""
    return float(((before - after) / (2 * EPSILON)).expm1().abs().mean())


def step_time(step: Step, start: Tensor) -> float:
    step(start).sum().item()  # It compiles and tunes itself here.
    return best_time(lambda: step(start).sum().item(), budget=0.05)


def peer_time(stages: list[Step], start: Tensor) -> float:
    """Each stage runs to the tolerance as its own arithmetic sees it. The last must be exact."""
    steps: list[Step] = []
    potential, seconds = start, 0.0
    for step in stages:
        while True:
            clock = time.perf_counter()
            after = step(potential)
            if marginal_error(potential, after) <= TOLERANCE:
                break
            potential, seconds = after, seconds + time.perf_counter() - clock
            steps.append(step)

    def replay() -> None:
        potential = start
        for step in steps:
            potential = step(potential)
        potential.sum().item()

    # In a long run, the checks cost next to nothing.
    return seconds if seconds > 2 else best_time(replay, budget=0.3)


def flash_time(x: Tensor, y: Tensor, start: Tensor) -> float:
    """TF32 alone cannot reach the tolerance, so where it is the faster, exact steps follow it."""
    log_weights = torch.full_like(start, -np.log(len(start)))
    rough, exact = (partial(flash, x, y, log_weights, tf32) for tf32 in (True, False))
    is_faster = step_time(rough, start) < 0.9 * step_time(exact, start)
    return peer_time([rough, exact] if is_faster else [exact], start)


def multiscale_time(x: Tensor, y: Tensor) -> float:
    """It rounds the points to TF32 and judges its error on a sample. Both are taken on trust."""
    weights = torch.full((len(x),), 1 / len(x), device=x.device)

    def solve() -> bool:
        points = preprocess_coordinates(x, y, weights, weights)
        info = solve_multiscale(*points, weights, weights, 2 * EPSILON, TOLERANCE)[2]
        torch.cuda.synchronize()
        return bool(info.accepted)

    return best_time(solve, budget=0.3) if solve() else np.inf


def large_atlas() -> None:
    save(Workload("", *atlas(1_000_000)[:2], 0))
    report = json.loads(hbridge("fit a.npy b.npy -o m --device cuda --json"))
    row("Atlas, 1,000,000", 30, report["iterations"], report["seconds"], "", "", "")


def compare(count: int, dim: int) -> None:
    rng = np.random.default_rng(0)
    clouds = rng.uniform(-1.7, 1.7, (count, dim)), rng.normal(0.3, 1, (count, dim))
    workload = Workload("", *clouds, EPSILON)
    save(workload)
    x, y = (torch.tensor(cloud, dtype=torch.float32, device="cuda") for cloud in clouds)
    start = -(y * y).sum(1)

    options = "--potential sinkhorn --device cuda"
    report = json.loads(hbridge(f"fit a.npy b.npy -o m --epsilon {EPSILON} {options} --json"))
    hbridge("eval m b.npy --what log-potential --device cuda -o log_g.npy")
    log_g = np.load("log_g.npy").ravel()
    fitted = start - 2 * EPSILON * torch.tensor(log_g - log_g.mean()).to(x)
    error = marginal_error(fitted, plain(x, y, fitted))
    if not (error <= TOLERANCE and report["device"].startswith("cuda")):
        raise SystemExit(f"the marginal error is {error} on {report['device']}")

    ours, theirs = library_time(workload, options), flash_time(x, y, start)
    if dim == 3:
        theirs = min(theirs, multiscale_time(x, y))
    is_small = count <= PLAIN_LIMIT
    with_torch = ratio(peer_time([partial(plain, x, y)], start), ours) if is_small else ""
    rate = count * count / (library_time(workload, "--job pass --device cuda") or np.nan)
    row(f"{count:,}", dim, report["iterations"], ours, ratio(theirs, ours), with_torch, rate)


def main() -> None:
    print(torch.cuda.get_device_name())
    table("Points", "d", "Iterations", "Seconds", "flash-sinkhorn", "PyTorch", "Pairs a second")
    for size in sys.argv[1:] or SIZES:
        if size == "atlas":
            large_atlas()
        else:
            compare(*map(int, size.split("x")))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        main()

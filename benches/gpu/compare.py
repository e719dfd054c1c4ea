"""hermite-bridge on a GPU, beside flash-sinkhorn and plain PyTorch, to the same marginal error.

Arguments are the numbers of points a side. Each peer stops at just the iteration that it needs.
"""

import json
import os
import sys
import tempfile
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from flash_sinkhorn.sinkhorn_solvers import sinkhorn_flashstyle_alternating
from ours import best_time, hbridge, library_time, ratio, row, save, table
from torch import Tensor
from workloads import TOLERANCE, Workload

#: (source, target, ε, iterations) to log g.
Solver = Callable[[Tensor, Tensor, float, int], Tensor]
#: Plain PyTorch would take hours beyond this many points.
PLAIN_LIMIT = 100_000


def log_sums(queries: Tensor, sources: Tensor, log_weights: Tensor, epsilon: float) -> Tensor:
    bias = log_weights - (sources * sources).sum(1) / (2 * epsilon)
    blocks = queries.split(max(1, 2**28 // len(sources)))
    sums = [torch.addmm(bias, block, sources.T, alpha=1 / epsilon).logsumexp(1) for block in blocks]
    return torch.cat(sums) - (queries * queries).sum(1) / (2 * epsilon)


def plain(x: Tensor, y: Tensor, epsilon: float, iterations: int) -> Tensor:
    log_g = torch.zeros_like(y[:, 0])
    for _ in range(iterations):
        log_g = log_sums(y, x, -log_sums(x, y, -log_g, epsilon), epsilon)
    return log_g


def flash(x: Tensor, y: Tensor, epsilon: float, iterations: int, tf32: bool) -> Tensor:
    a, b = (torch.full_like(cloud[:, 0], 1 / len(cloud)) for cloud in (x, y))
    potentials = sinkhorn_flashstyle_alternating(
        x, y, a, b, eps=2 * epsilon, n_iters=iterations, allow_tf32=tf32
    )
    log_g: Tensor = -potentials[1] / (2 * epsilon)
    return log_g


def marginal_error(x: Tensor, y: Tensor, epsilon: float, log_g: Tensor) -> float:
    log_c = log_sums(y, x, -log_sums(x, y, -log_g, epsilon), epsilon)
    return float(((log_c - log_g).exp() / len(x) - 1 / len(y)).abs().sum())


def peer_time(solver: Solver, x: Tensor, y: Tensor, epsilon: float) -> float:
    """Infinite if the solver stops improving short of the tolerance."""
    iterations, previous = 4, np.inf
    while (error := marginal_error(x, y, epsilon, solver(x, y, epsilon, iterations))) > TOLERANCE:
        if not error < 0.98 * previous:
            return np.inf
        iterations, previous = int(1.2 * iterations) + 1, error
    return best_time(lambda: solver(x, y, epsilon, iterations).sum().item())


def main() -> None:
    table("Points", "d", "Our seconds", "flash-sinkhorn", "PyTorch", "Pairs a second in one pass")
    rng = np.random.default_rng(0)
    for count in [int(size) for size in sys.argv[1:]] or [10_000, 100_000, 1_000_000]:
        for dim in (2, 5, 50):
            workload = Workload(
                "", rng.uniform(-1.7, 1.7, (count, dim)), rng.normal(0.3, 1, (count, dim)), 0.2
            )
            save(workload)
            x, y = (
                torch.tensor(cloud, dtype=torch.float32, device="cuda")
                for cloud in (workload.source, workload.target)
            )
            report = json.loads(
                hbridge(
                    "fit a.npy b.npy -o m --epsilon 0.2 --potential sinkhorn --device cuda --json"
                )
            )
            hbridge("eval m b.npy --what log-potential --device cuda -o log_g.npy")
            error = marginal_error(x, y, 0.2, torch.tensor(np.load("log_g.npy").ravel()).to(x))
            if not (error <= TOLERANCE and report["device"].startswith("cuda")):
                raise SystemExit(f"the marginal error is {error} on {report['device']}")
            ours = library_time(workload, "--potential sinkhorn --device cuda")
            theirs = min(peer_time(partial(flash, tf32=tf32), x, y, 0.2) for tf32 in (True, False))
            with_torch = ratio(peer_time(plain, x, y, 0.2), ours) if count <= PLAIN_LIMIT else ""
            one_pass = library_time(workload, "--job pass --device cuda") or np.nan
            row(count, dim, ours, ratio(theirs, ours), with_torch, count * count / one_pass)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        main()

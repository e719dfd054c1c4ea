"""Running hermite-bridge through its command and its Rust library, and timing things."""

import json
import os
import subprocess
import time
from collections.abc import Callable

import numpy as np
from workloads import Workload, marginal_error


def best_time(call: Callable[[], object], budget: float = 1.0) -> float:
    """The least of as many runs as fit in `budget` seconds, and of one at the least."""
    times: list[float] = []
    while sum(times) < budget:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def hbridge(line: str) -> str:
    return subprocess.check_output([os.environ["HBRIDGE"], *line.split()], text=True)


def process_time(line: str, budget: float = 1.0) -> float:
    return best_time(lambda: hbridge(line), budget)


def with_peak(line: str) -> tuple[str, int]:
    """The output and the peak MB, by GNU time: a child of this process would inherit its peak."""
    command = ["time", "-f", "%M", os.environ["HBRIDGE"], *line.split()]
    done = subprocess.run(command, check=True, capture_output=True, text=True)
    return done.stdout, int(done.stderr.split()[-1]) // 1024


def peak_megabytes(line: str) -> int:
    return with_peak(line)[1]


def save(workload: Workload) -> None:
    """Puts the clouds in a.npy and b.npy, where the functions below expect them."""
    np.save("a.npy", workload.source)
    np.save("b.npy", workload.target)


def library_time(workload: Workload, options: str) -> float | None:
    """`None` if the class cannot reach its tolerance."""
    line = f"a.npy b.npy --epsilon {workload.epsilon} {options}"
    seconds: float | None = json.loads(
        subprocess.check_output([os.environ["HBRIDGE_BENCH"], *line.split()])
    )
    return seconds


def verify(workload: Workload, tolerance: float) -> None:
    """Checks the marginal of the model m, by NumPy's own sums."""
    hbridge("eval m b.npy --what log-potential -o log_g.npy")
    error = marginal_error(workload, np.load("log_g.npy").ravel())
    if not error <= tolerance:
        raise SystemExit(f"{workload.name}: the marginal error is {error}, above {tolerance}")


def table(*header: str) -> None:
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")


def row(*cells: object) -> None:
    print(
        "|",
        " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells),
        "|",
        flush=True,
    )


def ratio(theirs: float, ours: float | None) -> str:
    return "" if ours is None else f"{theirs / ours:.{0 if theirs > 20 * ours else 1}f}×"

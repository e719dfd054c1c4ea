"""Keyword arguments and progress, as the native module takes them."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal, TypedDict

import numpy as np

Device = Literal["auto", "cpu", "cuda"]
#: One τ for both sides, or (source, target).
Tau = float | tuple[float, float]
#: A number repeats its result. `None` gives a fresh one each time, and a generator its next.
Seed = int | np.random.Generator | None


class FitOptions(TypedDict, total=False):
    """The options that `fit`, `fit_course` and `validate` share with `hbridge fit`."""

    potential: Literal["auto", "hermite", "log-hermite", "mlp", "sinkhorn"]
    tolerance: float | None
    max_iterations: int | None
    degree: int | None
    loss: Literal["log", "squared"]
    coefficient_bound: float | None
    width: int | None
    depth: int | None
    batch: int | None
    learning_rate: float | None
    steps: int | None
    seed: Seed
    device: Device


_DEFAULTS = dict.fromkeys(FitOptions.__annotations__) | {
    "potential": "auto",
    "loss": "log",
    "seed": 0,
    "device": "auto",
}


def as_list(values: float | Sequence[float] | None) -> list[float]:
    return [] if values is None else [float(value) for value in np.ravel(values)]


def as_seed(seed: Seed) -> int:
    if seed is None or isinstance(seed, np.random.Generator):
        return int(np.random.default_rng(seed).integers(2**63))
    if not isinstance(seed, int | np.integer) or not 0 <= seed < 2**64:
        raise ValueError(
            f"seed: needs a whole number from 0, a NumPy Generator or None, not {seed}"
        )
    return int(seed)


def non_negative(options: dict[str, Any]) -> dict[str, Any]:
    """Names a negative count, of which the conversion would only say that it overflows."""
    for name in (
        "max_iterations",
        "degree",
        "width",
        "depth",
        "batch",
        "steps",
        "n",
        "threads",
    ):
        if options.get(name) is not None and not 0 <= options[name] < 2**64:
            raise ValueError(f"{name}: is out of range at {options[name]}")
    return options


def settings(
    epsilon: float | Sequence[float] | None,
    sigma: float | Sequence[float] | None,
    taus: Sequence[Tau],
    options: FitOptions,
) -> dict[str, Any]:
    if unknown := options.keys() - _DEFAULTS.keys():
        raise TypeError(f"unexpected keyword arguments: {', '.join(sorted(unknown))}")
    if epsilon is not None and sigma is not None:
        raise ValueError("give epsilon or sigma, not both")
    pairs = [tuple(np.broadcast_to(np.asarray(tau, float), 2).tolist()) for tau in taus]
    noise = {"epsilon": as_list(epsilon), "sigma": as_list(sigma), "unbalanced": pairs}
    chosen = {**_DEFAULTS, **options, **noise, "seed": as_seed(options.get("seed", 0))}
    return non_negative({**chosen, "embedding": None, "time_column": None})


@contextmanager
def running(threads: int | None, progress: bool | None) -> Iterator[dict[str, Any]]:
    """How to run a call. By default, progress shows in a terminal or a notebook."""
    width = 0

    def show(message: str) -> None:
        nonlocal width
        print(f"\r{message:{width}}", end="", file=sys.stderr, flush=True)
        width = max(width, len(message))

    if progress is None:
        progress = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    try:
        yield non_negative({"threads": threads, "show": show if progress else None})
    finally:
        if width:
            print(f"\r{'':{width}}\r", end="", file=sys.stderr, flush=True)

"""Keyword arguments and progress, as the native module takes them."""

import json
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from datetime import date
from typing import Any, Literal, TypedDict

import numpy as np

from ._inputs import PerPoint, as_text, detached, per_point

Device = Literal["auto", "cpu", "cuda"]
EndLaw = Literal["auto", "points", "learned"]
Schedule = Literal["constant", "cosine"]
#: One τ for both sides, or (source, target).
Tau = float | tuple[float, float]
Interpolation = Literal["bridge", "matched", "smooth", "geodesic"] | None
#: "learn", "brownian", the path of a JSON file, or a mapping with any of drift, offset and noise.
Process = str | os.PathLike[str] | Mapping[str, Any] | None
#: A number, or a label like those of the course's data, such as "D2" or a date.
Time = float | str | date
Times = Time | Sequence[Time] | None
Between = tuple[Time, Time] | None
#: A number repeats its result. `None` gives a fresh one each time, and a generator its next.
Seed = int | np.random.Generator | None


class ColumnOptions(TypedDict, total=False):
    """Which columns are what, as under "Reading points" in `hbridge fit --help`."""

    columns: str | Sequence[str | int] | None
    id_column: PerPoint
    label_column: PerPoint
    weight_column: PerPoint
    times: Sequence[Any] | Mapping[Any, float] | None
    at_time: Any
    embedding: str | Sequence[str] | None
    header: bool | None


class ReadOptions(ColumnOptions, total=False):
    """Those, and the column of times."""

    time_column: PerPoint


class DataOptions(TypedDict, total=False):
    """What only the data of a fit has."""

    source_weights: PerPoint
    target_weights: PerPoint
    growth_rates: PerPoint
    group_column: PerPoint
    pca: int | None
    normalise: Literal["counts", "none"] | None


class FitOptions(TypedDict, total=False):
    """The options that `fit`, `fit_course` and `validate` share with `hbridge fit`."""

    process: Process
    tune: bool
    potential: Literal[
        "auto", "hermite", "hermite-density", "log-hermite", "mixture", "mlp", "sinkhorn"
    ]
    tolerance: float | None
    max_iterations: int | None
    degree: int | Literal["cv"] | None
    folds: int | None
    components: int | None
    without_points: bool
    loss: Literal["auto", "dual", "log", "squared"]
    coefficient_bound: float | None
    envelope: tuple[float, float, float] | None
    d_bounds: tuple[float, float] | None
    width: int | None
    depth: int | None
    batch: int | None
    learning_rate: float | None
    steps: int | None
    seed: Seed
    device: Device


class PairOptions(ReadOptions, DataOptions, FitOptions, total=False):
    """All the options of a fit."""


class CourseOptions(ColumnOptions, DataOptions, FitOptions, total=False):
    """Those of a course, whose column of times is an argument of its own."""


class SampleOptions(ReadOptions, total=False):
    """The options of `hbridge sample`."""

    n: int | None
    starts: Any
    from_time: Time | None
    reverse: bool
    reference: Any
    end_law: EndLaw
    method: Literal["exact", "euler"]
    steps: int | None
    schedule: Schedule
    interpolation: Interpolation
    smooth: bool
    seed: Seed
    progress: bool | None


class TableOptions(TypedDict, total=False):
    """The options of `hbridge transitions`."""

    range: bool
    labels: Any
    bootstrap: int | None
    seed: Seed
    executor: Executor | None
    progress: bool | None


def _as_sequence(values: Any) -> list[Any]:
    if values is None:
        return []
    values = detached(values)
    return list(values) if np.iterable(values) and not isinstance(values, str) else [values]


def as_texts(values: Any) -> list[str]:
    """None, one or several times or names."""
    return [as_text(value) for value in _as_sequence(values)]


def check_executor(executor: object) -> None:
    if not isinstance(executor, Executor):
        raise ValueError("executor: needs one of concurrent.futures; Dask's is get_executor()")


def check_keys(options: Mapping[str, Any], known: type) -> None:
    if unknown := options.keys() - known.__annotations__.keys():
        raise TypeError(f"unexpected keyword arguments: {', '.join(sorted(unknown))}")


def reading(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options by which data is read, with every key."""
    get, times = options.get, options.get("times")
    if hasattr(times, "keys") and not hasattr(times, "dtype"):
        times = [(as_text(label), float(time)) for label, time in options["times"].items()]
    elif times is not None:
        times = as_texts(times)
    roles = ["id_column", "label_column", "time_column", "weight_column"]
    roles += ["source_weights", "target_weights", "growth_rates", "group_column"]
    return non_negative(
        {role: per_point(role, get(role)) for role in roles}
        | {
            "columns": as_texts(get("columns")) or None,
            "embedding": as_texts(get("embedding")),
            "at_time": as_texts(get("at_time")),
            "times": times,
            "header": get("header"),
            "pca": get("pca"),
            "normalise": get("normalise"),
        }
    )


def checked_reading(options: ReadOptions) -> dict[str, Any]:
    check_keys(options, ReadOptions)
    return reading(options)


def as_label(time: Time | None) -> str | None:
    return None if time is None else as_text(time)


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
    counts = "max_iterations folds components width depth batch steps n pca threads bootstrap most"
    for name in counts.split():
        if options.get(name) is not None and not 0 <= options[name] < 2**64:
            raise ValueError(f"{name}: is out of range at {options[name]}")
    return options


def _process(process: Process) -> str:
    """A word, a path, or JSON."""
    if isinstance(process, str | os.PathLike):
        return os.fspath(process)
    if not isinstance(process, Mapping):
        raise ValueError('process: needs "learn", a path, or a mapping such as {"drift": A}')
    arrays = {name: np.asarray(it, float) for name, it in process.items() if it is not None}
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise ValueError("process: holds a number that is not finite")
    return json.dumps({name: array.tolist() for name, array in arrays.items()})


def settings(
    epsilon: float | Sequence[float] | None,
    sigma: float | Sequence[float] | None,
    taus: float | Sequence[Tau] | None,
    options: Mapping[str, Any],
) -> dict[str, Any]:
    """The options of a fit that were given. The library has the defaults."""
    pairs = [np.broadcast_to(np.asarray(tau, float), 2).tolist() for tau in _as_sequence(taus)]
    converters: dict[str, Callable[[Any], object]] = {
        "degree": str,
        "process": _process,
        "envelope": list,
        "d_bounds": list,
    }
    given = {
        name: converters[name](options[name]) if name in converters else options[name]
        for name in FitOptions.__annotations__
        if options.get(name) is not None
    }
    return non_negative(given) | {
        "epsilon": [float(value) for value in _as_sequence(epsilon)],
        "sigma": [float(value) for value in _as_sequence(sigma)],
        "unbalanced": [{"source": source, "target": target} for source, target in pairs],
        "seed": as_seed(options.get("seed", 0)),
    }


def interpolating(interpolation: Interpolation, smooth: bool) -> dict[str, Any]:
    return {"interpolation": interpolation, "smooth": bool(smooth)}


def scoring_options(
    interpolation: Interpolation, smooth: bool, max_points: int, repeats: int
) -> dict[str, Any]:
    paths = interpolating(interpolation, smooth)
    return {"paths": paths, "max_points": max_points, "repeats": repeats}


def warn(message: str) -> None:
    """Warns at the first line outside this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, RuntimeWarning, stacklevel=level)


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
        yield non_negative({"threads": threads, "show": show if progress else None, "warn": warn})
    finally:
        if width:
            print(f"\r{'':{width}}\r", end="", file=sys.stderr, flush=True)

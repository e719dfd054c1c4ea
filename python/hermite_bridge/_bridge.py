"""Fitted bridges and courses."""

from __future__ import annotations

import json
from collections.abc import Sequence
from datetime import date
from importlib import import_module
from itertools import pairwise
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._cells import as_set, index_of, per_cell
from ._inputs import Array, as_floats, as_source, as_text, keys
from ._options import (
    Device,
    FitOptions,
    Interpolation,
    ReadOptions,
    Seed,
    Tau,
    as_seed,
    as_texts,
    check_keys,
    non_negative,
    reading,
    running,
    settings,
)

if TYPE_CHECKING:
    from typing_extensions import Unpack

Schedule = Literal["constant", "cosine"]
#: A number, or a label like those of the course's data, such as "D2" or a date.
Time = float | str | date
Times = Time | Sequence[Time] | None
Between = tuple[Time, Time] | None


class SampleOptions(ReadOptions, total=False):
    """The options of `hbridge sample`."""

    n: int | None
    starts: Any
    from_time: Time | None
    reverse: bool
    reference: Any
    method: Literal["exact", "euler"]
    steps: int | None
    schedule: Schedule
    interpolation: Interpolation
    smooth: bool
    seed: Seed
    progress: bool | None


class _Paths(NamedTuple):
    positions: Array
    #: The row of each path's starting point, within its cloud or snapshot.
    starts: NDArray[np.intp]


class Paths(_Paths):
    """The `positions` of paths, and the rows of their `starts`."""

    #: In a course with growth, a row for each path that died at a snapshot and gave way to another:
    #: its number, the index of that snapshot, and the row there of the new path's start.
    births: NDArray[np.intp]


class Transitions(NamedTuple):
    """Fates or ancestors. `pandas.DataFrame(*table)` makes a frame of it."""

    probabilities: Array
    #: The label of each row, or with `per_point`, its ID.
    rows: list[str]
    #: The label of each column, at the other time.
    labels: list[str]


class Bridge:
    """A Schrödinger bridge, from `fit` or `load`. It holds the fitted points, and pickles."""

    def __init__(
        self, model: _native.Model, device: Device, threads: int | None, index: Any = None
    ) -> None:
        self._model, self._device, self._threads = model, device, threads
        #: The index of the fitted table. A model file has only its text.
        self._index = index

    @property
    def report(self) -> dict[str, Any]:
        """What the fit found, as `hbridge fit --json` prints it."""
        report: dict[str, Any] = json.loads(self._model.report())
        return report

    @property
    def columns(self) -> list[str]:
        """The names of the coordinates. `print(bridge)` also tells which columns were left out."""
        return list(self.report["columns"])

    @property
    def times(self) -> list[float]:
        """The times of the snapshots: for a single bridge, 0 and the horizon."""
        return self._model.times()

    def sample(self, time: Times = None, **options: Unpack[SampleOptions]) -> Array:
        """Draw paths: shape (paths, d) at one time, or (times, paths, d) for a sequence of times.

        By default there are as many paths as source points, seen at the far end. With equal weights
        and exact marginals, row i starts at point i. Otherwise the starts are resampled, and
        `paths`, which takes the same options, tells which they are.
        """
        return self.paths(time, **options).positions

    def paths(
        self,
        time: Times = None,
        *,
        n: int | None = None,
        starts: Any = None,
        from_time: Time | None = None,
        reverse: bool = False,
        reference: Any = None,
        method: Literal["exact", "euler"] = "exact",
        steps: int | None = None,
        schedule: Schedule = "constant",
        interpolation: Interpolation = None,
        smooth: bool = False,
        seed: Seed = 0,
        progress: bool | None = None,
        **options: Unpack[ReadOptions],
    ) -> Paths:
        """Draw paths as `sample` does, with the row of each one's start.

        The options are those of `hbridge sample`, with `starts` for its `--from`. A path ends on a
        point of the target or of `reference`, unless the class is `mixture`.
        One model and one seed give one result, and another
        model has other noise. For fresh paths from the same model, pass `seed=None` or a generator.
        """
        paths = {
            "time": as_texts(time),
            "n": n,
            "from_time": _label(from_time),
            "reverse": reverse,
            "method": method,
            "steps": steps,
            "schedule": schedule,
            "interpolation": (interpolation, smooth),
            "seed": as_seed(seed),
            "starts": None if starts is None else as_source("starts", starts),
            "reference": None if reference is None else as_source("reference", reference),
        }
        if time is not None and not paths["time"]:
            raise ValueError("time: is empty")
        with running(self._threads, progress) as run:
            drawn, rows, births = self._model.sample(non_negative(paths), _reading(options), run)
        is_one_time = isinstance(time, str) or not np.iterable(time)
        result = Paths(drawn[0] if is_one_time else drawn, rows.astype(np.intp))
        result.births = births.astype(np.intp).reshape(-1, 3)
        return result

    def drift(
        self,
        points: Any,
        time: Time | None = None,
        *,
        reverse: bool = False,
        schedule: Schedule = "constant",
        **options: Unpack[ReadOptions],
    ) -> Array:
        """The mean velocity of a path that is at each point at `time`.

        By default that is the start, or in a course the points' own time.
        """
        return self._evaluate(("drift", schedule), points, time, reverse, options)

    def destination(
        self,
        points: Any,
        time: Time | None = None,
        *,
        reverse: bool = False,
        schedule: Schedule = "constant",
        **options: Unpack[ReadOptions],
    ) -> Array:
        """The mean position at the next snapshot of a path that is at each point at `time`."""
        return self._evaluate(("destination", schedule), points, time, reverse, options)

    def log_potential(
        self, points: Any, time: Time | None = None, **options: Unpack[ReadOptions]
    ) -> Array:
        """log g, where 1/g has mean 1 over the target. In a course, `time` picks the interval."""
        return self._evaluate(("log-potential", "constant"), points, time, False, options).ravel()

    def pull(self, values: ArrayLike, between: Between = None) -> Array:
        """For each earlier point, the mean of `values`, a row for each later point, over its paths.

        A Series or a frame is matched to the points by its index. Points of zero weight have no
        row, on either side.
        """
        return self._carry(values, between, forward=False)

    def push(self, values: ArrayLike, between: Between = None) -> Array:
        """For each later point, the mean over its paths of `values`, a row per earlier point."""
        return self._carry(values, between, forward=True)

    def growth(self, time: Time | None = None) -> Array:
        """Each point's fitted over its given weight, at the snapshot that starts an interval."""
        with running(self._threads, progress=False) as run:
            return self._model.growth(as_text(self.times[0] if time is None else time), run).ravel()

    def transitions(
        self, between: Between = None, *, reverse: bool = False, per_point: bool = False
    ) -> Transitions:
        """The fates of the earlier labels or points; with `reverse`, the ancestors of the later."""
        with running(self._threads, progress=False) as run:
            return Transitions(*self._model.transitions(as_texts(between), reverse, per_point, run))

    def coupling(self, between: Between = None, mass: float = 0.999) -> Any:
        """The mass from each earlier point to each later one, as a SciPy sparse array.

        Rows and columns are in the order of each snapshot's data. The smallest entries are left
        out, so that each row keeps at least the share `mass`; the whole would sum to one.
        """
        with running(self._threads, progress=False) as run:
            shape, parts = self._model.coupling(as_texts(between), mass, run)
        return import_module("scipy.sparse").csr_array(parts, shape=shape)

    def plot(
        self,
        time: Times = None,
        *,
        columns: tuple[int | str, int | str] | None = None,
        interpolation: Interpolation = None,
        smooth: bool = False,
        seed: Seed = 0,
    ) -> str:
        """A picture as SVG text, on the leading components, or two columns by name or from 0."""
        known = dict(enumerate(self.columns))
        names = [name if isinstance(name, str) else known.get(name, "") for name in columns or ()]
        with running(self._threads, progress=False) as run:
            return self._model.plot(
                as_texts(time), names, (interpolation, smooth), as_seed(seed), run
            )

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model file, atomically. `hbridge` reads it too."""
        self._model.save(path)

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_bytes, (self._model.to_bytes(), self._device, self._threads, self._index)

    def __str__(self) -> str:
        return self._model.summary().strip()

    def __repr__(self) -> str:
        fit = self.report
        return (
            f"Bridge({fit['source_points']} to {fit['target_points']} points, "
            f"dimension={fit['dimension']}, potential={fit['potential']!r}, "
            f"epsilon={fit['epsilon']:.4g}, {_worth([fit])})"
        )

    def _evaluate(
        self,
        what: tuple[str, str],
        points: Any,
        time: Time | None,
        reverse: bool,
        options: ReadOptions,
    ) -> Array:
        source = as_source("points", points)
        with running(self._threads, progress=False) as run:
            return self._model.evaluate(what, source, _reading(options), _label(time), reverse, run)

    def _carry(self, values: Any, between: Between, forward: bool) -> Array:
        index = keys(values.index) if hasattr(values, "loc") else None
        array = as_floats(values.toarray() if hasattr(values, "toarray") else values)
        if array.ndim > 2:
            raise ValueError(f"values: needs a row for each point, not the shape {array.shape}")
        rows = np.asarray(array[:, None] if array.ndim == 1 else array, np.float64)
        with running(self._threads, progress=False) as run:
            carried = self._model.carry(rows, index, as_texts(between), forward, run)
        return carried.ravel() if array.ndim == 1 else carried


class Course(Bridge):
    """A chain of bridges through several snapshots, from `fit_course` or `load`."""

    def fates(self, labels: Any = None, time: Time | None = None) -> Any:
        """A data frame of each cell's chance of each label at `time`, by default the last.

        It is indexed and ordered as the fitted data. `labels` has one for each cell, and a Series
        is matched by its index; by default they are those of `label_column`. Cells of a later
        time, and those of zero weight, have NaN.
        """
        given = None if labels is None else per_cell("labels", labels, as_text, self._index)
        with running(self._threads, progress=False) as run:
            return self._frame(*self._model.fates(given, _label(time), run), like=labels)

    def trace(self, cells: Any, time: Time) -> Any:
        """A Series of each cell's share of the ancestors or descendants of some `cells` at `time`.

        The shares of each time sum to one. `cells` is a label of `label_column`, a boolean for
        each cell, or some entries of the data's index; for a loaded model, of its IDs.
        """
        with running(self._threads, progress=False) as run:
            shares = self._model.trace(as_set(cells, self._index), as_text(time), run)
        return self._frame(*shares, like=cells if hasattr(cells, "loc") else None)["share"]

    def drivers(self, values: Any, fate: Any, **options: Unpack[ReadOptions]) -> Any:
        """A data frame of each column's correlation with `fate`, and its 95% interval.

        `values` has a row for each cell: AnnData, whose `X` is taken, a frame or a matrix. `fate`
        has a number for each, such as a column of `fates`; cells with NaN are left out.
        """
        source = as_source("values", values, only_values=True)
        given = per_cell("fate", fate, float, index_of(values))
        with running(self._threads, progress=False) as run:
            table = self._model.drivers(source, _reading(options), given, run)
        return import_module("pandas").DataFrame(*table)

    def couplings(self, mass: float = 0.999) -> dict[tuple[float, float], Any]:
        """The `coupling` of each interval, by its two times: what CellRank's kernel takes."""
        as_matrix = import_module("scipy.sparse").csr_matrix
        return {pair: as_matrix(self.coupling(pair, mass)) for pair in pairwise(self.times)}

    def _frame(self, values: Array, ids: list[str] | None, columns: list[str], like: Any) -> Any:
        """Results for an array, whose rows have no names, take those of a Series `like` them."""
        indices = (self._index, ids, index_of(like))
        index = next((it for it in indices if it is not None and len(it) == len(values)), None)
        return import_module("pandas").DataFrame(values, index, columns)

    def validate(
        self,
        *,
        epsilon: float | Sequence[float] | None = None,
        sigma: float | Sequence[float] | None = None,
        unbalanced: float | Sequence[Tau] | None = None,
        interpolation: Interpolation = None,
        smooth: bool = False,
        max_points: int = 5000,
        repeats: int = 1,
        progress: bool | None = None,
        **options: Unpack[FitOptions],
    ) -> list[dict[str, Any]]:
        """Leave each inner time out, and score its prediction beside baselines.

        The scores are the energy distance, W2 and W1. Sequences of ε and τ are compared. By default
        they are those of this course; whatever its fit chose, learned or tuned is found anew
        without each time.
        """
        check_keys(options, FitOptions)
        chosen = settings(epsilon, sigma, unbalanced, options)
        with running(self._threads, progress) as run:
            text = self._model.validate(chosen, ((interpolation, smooth), max_points, repeats), run)
        scores: list[dict[str, Any]] = json.loads(text)
        return scores

    def __repr__(self) -> str:
        fits = self.report["intervals"]
        return f"Course(times={self.times}, dimension={fits[0]['dimension']}, {_worth(fits)})"


def _worth(fits: list[dict[str, Any]]) -> str:
    if "held_out" in fits[0]:
        return f"components={max(fit['held_out']['components'] for fit in fits)}"
    return f"marginal_error={max(fit['marginal_error'] for fit in fits):.2g}"


def _label(time: Time | None) -> str | None:
    return None if time is None else as_text(time)


def _reading(options: ReadOptions) -> dict[str, Any]:
    check_keys(options, ReadOptions)
    return reading(options)


def _from_bytes(data: bytes, device: Device, threads: int | None, index: Any = None) -> Bridge:
    model = _native.Model.from_bytes(data, device)
    kind = Course if "intervals" in json.loads(model.report()) else Bridge
    return kind(model, device, threads, index)


def load(
    path: str | PathLike[str], *, device: Device = "auto", threads: int | None = None
) -> Bridge:
    """Read a model that `save` or `hbridge fit` wrote. That of a time course is a `Course`."""
    return _from_bytes(Path(path).read_bytes(), device, threads)

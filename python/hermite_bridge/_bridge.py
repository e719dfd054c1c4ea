"""Fitted bridges and courses."""

from __future__ import annotations

import json
import warnings
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._inputs import Array, as_data, as_matrix
from ._options import (
    Device,
    FitOptions,
    Seed,
    Tau,
    as_list,
    as_seed,
    non_negative,
    running,
    settings,
)

if TYPE_CHECKING:
    from typing_extensions import Unpack

Schedule = Literal["constant", "cosine"]
Times = float | Sequence[float] | None
Between = tuple[float, float] | None


class SampleOptions(TypedDict, total=False):
    """The options of `hbridge sample`."""

    n: int | None
    starts: Any
    from_time: float | None
    reverse: bool
    reference: Any
    method: Literal["exact", "euler"]
    steps: int | None
    schedule: Schedule
    smooth: bool
    seed: Seed
    progress: bool | None


class Paths(NamedTuple):
    """Paths, and where each began."""

    positions: Array
    #: The row of each path's starting point, within its cloud or snapshot.
    starts: NDArray[np.intp]


class Transitions(NamedTuple):
    """Fates or ancestors. `pandas.DataFrame(*table)` makes a frame of it."""

    probabilities: Array
    #: The label of each row, or with `per_point`, its ID.
    rows: list[str]
    #: The label of each column, at the other time.
    labels: list[str]


class Bridge:
    """A Schrödinger bridge, from `fit` or `load`. It holds the fitted points, and pickles."""

    def __init__(self, model: _native.Model, device: Device, threads: int | None) -> None:
        self._model, self._device, self._threads = model, device, threads

    @property
    def report(self) -> dict[str, Any]:
        """What the fit found, as `hbridge fit --json` prints it."""
        report: dict[str, Any] = json.loads(self._model.report())
        return report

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
        from_time: float | None = None,
        reverse: bool = False,
        reference: Any = None,
        method: Literal["exact", "euler"] = "exact",
        steps: int | None = None,
        schedule: Schedule = "constant",
        smooth: bool = False,
        seed: Seed = 0,
        progress: bool | None = None,
    ) -> Paths:
        """Draw paths as `sample` does, with the row of each one's start.

        The options are those of `hbridge sample`, with `starts` for its `--from`. A path ends on a
        point of the target, or of `reference`. One model and one seed give one result, and another
        model has other noise. For fresh paths from the same model, pass `seed=None` or a generator.
        """
        paths = {
            "time": as_list(time),
            "n": n,
            "from_time": from_time,
            "reverse": reverse,
            "method": method,
            "steps": steps,
            "schedule": schedule,
            "smooth": smooth,
            "seed": as_seed(seed),
            "starts": None if starts is None else self._data("starts", starts),
            "reference": None if reference is None else self._data("reference", reference),
        }
        if time is not None and not paths["time"]:
            raise ValueError("time: is empty")
        with running(self._threads, progress) as run:
            positions, rows, note = self._model.sample(non_negative(paths), run)
        if note:
            warnings.warn(note, RuntimeWarning, stacklevel=2)
        is_one_time = time is None or np.ndim(time) == 0
        return Paths(positions[0] if is_one_time else positions, rows.astype(np.intp))

    def drift(
        self,
        points: Any,
        time: float | None = None,
        *,
        reverse: bool = False,
        schedule: Schedule = "constant",
    ) -> Array:
        """The mean velocity of a path that is at each point at `time`: by default, at the start."""
        return self._evaluate("drift", points, time, reverse, schedule)

    def destination(
        self,
        points: Any,
        time: float | None = None,
        *,
        reverse: bool = False,
        schedule: Schedule = "constant",
    ) -> Array:
        """The mean position at the next snapshot of a path that is at each point at `time`."""
        return self._evaluate("destination", points, time, reverse, schedule)

    def log_potential(self, points: Any, time: float | None = None) -> Array:
        """log g, where 1/g has mean 1 over the target. In a course, `time` picks the interval."""
        return self._evaluate("log-potential", points, time, False, "constant").ravel()

    def pull(self, values: ArrayLike, between: Between = None) -> Array:
        """For each earlier point, the mean of `values`, a row for each later point, over its paths.

        Points of zero weight have no row, on either side.
        """
        return self._carry(values, between, forward=False)

    def push(self, values: ArrayLike, between: Between = None) -> Array:
        """For each later point, the mean over its paths of `values`, a row per earlier point."""
        return self._carry(values, between, forward=True)

    def growth(self, time: float | None = None) -> Array:
        """Each point's fitted over its given weight, at the snapshot that starts an interval."""
        if time is not None and time not in self.times[:-1]:
            raise ValueError(f"time: must be one of {self.times[:-1]}")
        with running(self._threads, progress=False) as run:
            return self._model.growth(0 if time is None else self.times.index(time), run)

    def transitions(
        self, between: Between = None, *, reverse: bool = False, per_point: bool = False
    ) -> Transitions:
        """The fates of the earlier labels or points; with `reverse`, the ancestors of the later."""
        with running(self._threads, progress=False) as run:
            return Transitions(
                *self._model.transitions(self._between(between), reverse, per_point, run)
            )

    def plot(
        self,
        time: Sequence[float] | None = None,
        *,
        columns: tuple[int, int] | None = None,
        smooth: bool = False,
        seed: Seed = 0,
    ) -> str:
        """A picture as SVG text, on two columns counted from 0 or else the leading components."""
        with running(self._threads, progress=False) as run:
            return self._model.plot(as_list(time), columns, smooth, as_seed(seed), run)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model file, atomically. `hbridge` reads it too."""
        self._model.save(path)

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_bytes, (self._model.to_bytes(), self._device, self._threads)

    def __str__(self) -> str:
        return self._model.summary().strip()

    def __repr__(self) -> str:
        fit = self.report
        return (
            f"Bridge({fit['source_points']} to {fit['target_points']} points, "
            f"dimension={fit['dimension']}, potential={fit['potential']!r}, "
            f"epsilon={fit['epsilon']:.4g}, marginal_error={fit['marginal_error']:.2g})"
        )

    def _data(self, name: str, data: Any) -> _native.Data:
        columns, embedding, time_column = self._model.origin()
        return as_data(name, data, embedding=embedding, expected=(columns, time_column))

    def _between(self, between: Between) -> tuple[float, float]:
        first, last = (self.times[0], self.times[-1]) if between is None else between
        return first, last

    def _evaluate(
        self, what: str, points: Any, time: float | None, reverse: bool, schedule: str
    ) -> Array:
        with running(self._threads, progress=False) as run:
            return self._model.evaluate(
                (what, schedule), self._data("points", points), time, reverse, run
            )

    def _carry(self, values: ArrayLike, between: Between, forward: bool) -> Array:
        with running(self._threads, progress=False) as run:
            carried = self._model.carry(
                as_matrix("values", values), self._between(between), forward, run
            )
        return carried.ravel() if np.ndim(values) == 1 else carried


class Course(Bridge):
    """A chain of bridges through several snapshots, from `fit_course` or `load`."""

    def validate(
        self,
        *,
        epsilon: float | Sequence[float] | None = None,
        sigma: float | Sequence[float] | None = None,
        unbalanced: float | Sequence[Tau] | None = None,
        smooth: bool = False,
        max_points: int = 5000,
        repeats: int = 1,
        progress: bool | None = None,
        **options: Unpack[FitOptions],
    ) -> list[dict[str, Any]]:
        """Leave each inner time out, and score its prediction beside baselines.

        The scores are the energy distance, W2 and W1. Sequences of ε and τ are compared. By default
        they are those of this course; a default ε is chosen anew without each time.
        """
        fits = self.report["intervals"]
        if unbalanced is None:
            own = fits[0]["unbalanced"]
            unbalanced = [(own["source"], own["target"])] if own else 1.0
        taus = [unbalanced] if isinstance(unbalanced, float | int) else unbalanced
        with running(self._threads, progress) as run:
            text = self._model.validate(
                settings(epsilon, sigma, taus, options), (smooth, max_points, repeats), run
            )
        scores: list[dict[str, Any]] = json.loads(text)
        return scores

    def __repr__(self) -> str:
        fits = self.report["intervals"]
        worst = max(fit["marginal_error"] for fit in fits)
        dimension = fits[0]["dimension"]
        return f"Course(times={self.times}, dimension={dimension}, marginal_error={worst:.2g})"


def _from_bytes(data: bytes, device: Device, threads: int | None) -> Bridge:
    model = _native.Model.from_bytes(data, device)
    return (Course if "intervals" in json.loads(model.report()) else Bridge)(model, device, threads)


def load(
    path: str | PathLike[str], *, device: Device = "auto", threads: int | None = None
) -> Bridge:
    """Read a model that `save` or `hbridge fit` wrote. That of a time course is a `Course`."""
    return _from_bytes(Path(path).read_bytes(), device, threads)

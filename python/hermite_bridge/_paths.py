"""Paths, and the fields that steer them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._cells import in_order, index_of
from ._inputs import Array, as_floats, as_source, detached, in_precision, is_single
from ._model import Model
from ._options import (
    Interpolation,
    ReadOptions,
    Seed,
    Time,
    Times,
    as_label,
    as_seed,
    as_texts,
    checked_reading,
    non_negative,
)

if TYPE_CHECKING:
    from typing_extensions import Unpack

Schedule = Literal["constant", "cosine"]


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
    #: The row of each path's end, within the reference or the snapshot that closes the interval of
    #: its last time. It is None for a mixture, and where Euler's steps stop short of an end.
    ends: NDArray[np.intp] | None
    #: The same starts and ends as rows of the data as it was given, so that `adata[end_rows]` has
    #: the cells. The tables of a course count as one. A course that 0.1.0 saved has None.
    start_rows: NDArray[np.intp] | None
    end_rows: NDArray[np.intp] | None


class Moving(Model):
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
        """Draw paths as `sample` does, with the rows of each one's start and end.

        The options are those of `hbridge sample`, with `starts` for its `--from`. A path ends on a
        point of the target or of `reference`, unless the class is `mixture`.
        One model and one seed give one result, and another
        model has other noise. For fresh paths from the same model, pass `seed=None` or a generator.
        """
        paths = {
            "time": as_texts(time),
            "n": n,
            "from_time": as_label(from_time),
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
        arguments = non_negative(paths), checked_reading(options)
        drawn, rows = self._run(self._model.sample, *arguments, progress=progress)
        drawn = in_precision(drawn, self._origin.is_single if starts is None else is_single(starts))
        is_one_time = isinstance(time, str) or not np.iterable(time)
        result = Paths(drawn[0] if is_one_time else drawn, rows[0])
        result.ends, births, result.start_rows, result.end_rows = rows[1:]
        result.births = births.reshape(-1, 3)
        return result

    def drift(
        self,
        points: Any,
        time: Time | ArrayLike | None = None,
        *,
        reverse: bool = False,
        schedule: Schedule = "constant",
        **options: Unpack[ReadOptions],
    ) -> Array:
        """The mean velocity of a path that is at each point at `time`.

        By default that is the start, or in a course the points' own time. An array gives each row
        a time of its own.
        """
        given = detached(time)
        if np.ndim(given) == 0:
            return self._evaluate(("drift", schedule), points, given, reverse, options)
        # A float32 0.7 is the snapshot at 0.7, and not a moment before it.
        times = as_floats(given).ravel().astype(str).astype(float).tolist()
        how = in_order("time", times, index_of(time), index_of(points))[0], reverse, schedule
        source, reading = as_source("points", points), checked_reading(options)
        drift = self._run(self._model.drift_by_row, source, reading, how)
        return in_precision(drift, is_single(points))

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

    def _evaluate(
        self,
        what: tuple[str, str],
        points: Any,
        time: Any,
        reverse: bool,
        options: ReadOptions,
    ) -> Array:
        source, reading = as_source("points", points), checked_reading(options)
        values = self._run(self._model.evaluate, what, source, reading, as_label(time), reverse)
        return in_precision(values, is_single(points))

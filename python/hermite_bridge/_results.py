"""What a model's methods return."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._inputs import Array


class _Coefficients(NamedTuple):
    #: A row for each multi-index.
    indices: NDArray[np.intp]
    values: Array


class Coefficients(_Coefficients):
    """Those of a Hermite class, whose basis is taken at `(y - centre) @ whitening.T`."""

    centre: Array
    whitening: Array
    #: What `hermite` clips g to: its `centre`, `log_floor`, `decay` and `log_ceiling`.
    envelope: dict[str, Any] | None


def as_coefficients(parts: dict[str, Any]) -> Coefficients:
    own = Coefficients(np.array(parts["indices"], np.intp), np.array(parts["values"]))
    own.centre, own.whitening = np.array(parts["centre"]), np.array(parts["whitening"])
    own.envelope = parts["envelope"]
    return own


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


class _Transitions(NamedTuple):
    probabilities: Array
    #: The label of each row, or with `per_point`, its ID.
    rows: list[str]
    #: The label of each column, at the other time.
    labels: list[str]


class Transitions(_Transitions):
    """Fates or ancestors. `pandas.DataFrame(*table)` makes a frame of it."""

    #: The number of cells of each row's label, unless the rows are points.
    counts: NDArray[np.intp] | None = None
    #: With `bootstrap`, the ends of each probability's 95% interval.
    low: Array | None = None
    high: Array | None = None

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

    #: For `hermite-density` with its points, and `log-hermite` under its default loss.
    standard_errors: Array | None
    centre: Array
    whitening: Array
    #: What `hermite` clips g to: its `centre`, `log_floor`, `decay` and `log_ceiling`.
    envelope: dict[str, Any] | None


def as_coefficients(parts: dict[str, Any]) -> Coefficients:
    own = Coefficients(np.array(parts["indices"], np.intp), np.array(parts["values"]))
    own.centre, own.whitening = np.array(parts["centre"]), np.array(parts["whitening"])
    errors, own.envelope = parts["standard_errors"], parts["envelope"]
    own.standard_errors = None if errors is None else np.array(errors, float)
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
    #: its last time. It is None for a learned law, and where Euler's steps stop short of an end.
    ends: NDArray[np.intp] | None
    #: The same starts and ends as rows of the data as it was given, so that `adata[end_rows]` has
    #: the cells. The tables of a course count as one. A course that 0.1.0 saved has None.
    start_rows: NDArray[np.intp] | None
    end_rows: NDArray[np.intp] | None
    #: Under inferred growth, unless `n` or `starts` is given, each cell has one unbroken path. This
    #: then has each path's weight, in a row for each time if there are several. Otherwise None.
    weights: Array | None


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
    #: The range of each probability: under inferred growth, up to its value without any; with
    #: `range=True`, under other assumptions of noise too. It is no confidence interval.
    least: Array | None = None
    most: Array | None = None
    #: The group of each row, if the model has any.
    groups: list[str] | None = None
    #: The time of each row and that of its columns, which differ where a group lacks a day.
    times: list[tuple[float, float]] | None = None

    def __repr__(self) -> str:
        if self.counts is None:
            return super().__repr__()
        names = self.rows
        if self.groups is not None and self.times is not None:
            each = zip(self.groups, self.times, names, strict=True)
            names = [f"{group}, {own:g} to {other:g}: {row}" for group, (own, other), row in each]
        lines = [["", *self.labels]]
        lines += [
            [name, *(self._entry(i, j) for j in range(len(self.labels)))]
            for i, name in enumerate(names)
        ]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        text = "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
        has_ranges = any(cell.endswith("]") for line in lines[1:] for cell in line[1:])
        return text + "\n[least, most]: its range under other assumptions" * has_ranges

    def _entry(self, i: int, j: int) -> str:
        text = f"{self.probabilities[i, j]:.3f}"
        if self.low is not None and self.high is not None:
            text += f" ({self.low[i, j]:.3f} to {self.high[i, j]:.3f})"
        if (
            self.least is not None
            and self.most is not None
            and self.most[i, j] - self.least[i, j] > 0.05
        ):
            text += f" [{self.least[i, j]:.3f}, {self.most[i, j]:.3f}]"
        return text


def as_transitions(values: Array, keys: dict[str, list[str]], labels: list[str]) -> Transitions:
    """From the rows that the command writes."""
    statistics = np.array(keys.get("statistic", ["estimate"] * len(values)))
    rows = np.flatnonzero(statistics == "estimate")
    own = {name: [column[row] for row in rows] for name, column in keys.items()}
    table = Transitions(values[rows], own.get("id", own.get("row", own["label"])), labels)
    table.groups, others = own.get("group"), own.get("fate_time") or own["ancestor_time"]
    table.times = [(float(a), float(b)) for a, b in zip(own["time"], others, strict=True)]
    table.counts = np.array(own["cells"], np.intp) if "cells" in own else None
    for name in set(statistics) - {"estimate"}:
        setattr(table, name, values[statistics == name])
    return table

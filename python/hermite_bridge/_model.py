"""What every fitted model has: its report, its file, and what it remembers of its data."""

from __future__ import annotations

import json
from collections.abc import Callable
from importlib import import_module
from os import PathLike
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._cells import Column, index_of, per_cell
from ._inputs import Array, as_text
from ._options import Device, running

T = TypeVar("T")


class Origin(NamedTuple):
    """What a model file does not hold of the data."""

    #: That of the fitted table. A model file has only its text.
    table_index: Any = None
    #: Whether the points were an array of float32.
    is_single: bool = False
    #: For a single bridge, the indices of its two tables.
    side_indices: tuple[Any, Any] = (None, None)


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


def _coefficients(parts: dict[str, Any]) -> Coefficients:
    own = Coefficients(np.array(parts["indices"], np.intp), np.array(parts["values"]))
    own.centre, own.whitening = np.array(parts["centre"]), np.array(parts["whitening"])
    own.envelope = parts["envelope"]
    return own


class Model:
    def __init__(
        self, model: _native.Model, device: Device, threads: int | None, origin: Origin
    ) -> None:
        self._model, self._device, self._threads, self._origin = model, device, threads, origin

    @property
    def report(self) -> dict[str, Any]:
        """What the fit found, as `hbridge fit --json` prints it."""
        report: dict[str, Any] = json.loads(self._run(self._model.report))
        return report

    @property
    def columns(self) -> list[str]:
        """The names of the coordinates. `print(bridge)` also tells which columns were left out."""
        return list(json.loads(self._model.outline())["columns"])

    @property
    def times(self) -> list[float]:
        """The times of the snapshots: for a single bridge, 0 and the horizon."""
        return self._model.times()

    @property
    def coefficients(self) -> Any:
        """The `Coefficients` of a Hermite class, in true units. A course has a list of them."""
        each = [_coefficients(parts) for parts in json.loads(self._model.coefficients())]
        return each if "intervals" in json.loads(self._model.outline()) else each[0]

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model file, atomically. `hbridge` reads it too."""
        self._run(self._model.save, path)

    def __str__(self) -> str:
        return self._run(self._model.summary).strip()

    def _run(self, call: Callable[..., T], *arguments: Any, progress: bool | None = False) -> T:
        with running(self._threads, progress) as run:
            return call(*arguments, run)

    def _labels(self, labels: Any) -> Column | None:
        if labels is None:
            return None
        return per_cell("labels", labels, as_text, self._origin.table_index)

    def _frame(self, values: Array, keys: dict[str, list[str]], columns: Any, like: Any) -> Any:
        """Results for an array, whose rows have no names, take those of a Series `like` them."""
        pandas, (is_ordered, was_a_table) = import_module("pandas"), self._model.row_order()
        indices = (self._origin.table_index, keys.get("id"), index_of(like))
        index = next((it for it in indices if it is not None and len(it) == len(values)), None)
        if index is None and (was_a_table or not is_ordered):
            # An index that counts the rows would join a table wrongly, and this one joins none.
            levels = [np.array(keys["time"], float), np.array(keys["row"], int)]
            index = pandas.MultiIndex.from_arrays(levels, names=["snapshot", "row"])
        return pandas.DataFrame(values, index, columns)

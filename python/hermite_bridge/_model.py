"""What every fitted model has: its report, its file, and what it remembers of its data."""

from __future__ import annotations

import json
from collections.abc import Callable
from importlib import import_module
from os import PathLike
from typing import Any, NamedTuple, TypeVar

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

    def _frame(self, values: Array, ids: list[str] | None, columns: Any, like: Any) -> Any:
        """Results for an array, whose rows have no names, take those of a Series `like` them."""
        indices = (self._origin.table_index, ids, index_of(like))
        index = next((it for it in indices if it is not None and len(it) == len(values)), None)
        return import_module("pandas").DataFrame(values, index, columns)

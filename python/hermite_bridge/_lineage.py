"""Results for every cell of a course, and for its genes."""

from __future__ import annotations

from importlib import import_module
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _native
from ._cells import as_set, as_values, index_of, matrix_of, names_of, per_cell
from ._inputs import as_source, as_text, in_precision, is_single
from ._options import ReadOptions, Seed, Time, as_label, as_seed, checked_reading, non_negative
from ._plan import Coupled

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Lineage(Coupled):
    def fates(
        self,
        labels: Any = None,
        time: Time | None = None,
        *,
        starts: Any = None,
        from_time: Time | None = None,
        **options: Unpack[ReadOptions],
    ) -> Any:
        """A data frame of each cell's chance of each label at `time`, by default the last.

        It is indexed and ordered as the fitted data. `labels` has one for each cell, and a Series
        is matched by its index; by default they are those of `label_column`. Cells of a later
        time, and those of zero weight, have NaN.

        With `starts`, the rows are those of new cells, such as another replicate in the same
        coordinates. They are at `from_time`, or else at their own times.
        """
        fate, reading = (self._labels(labels), as_label(time)), checked_reading(options)
        if starts is None:
            if options or from_time is not None:
                raise ValueError("starts: is needed with from_time and the options for reading")
            return self._frame(*self._run(_native.fates, self._model, *fate), like=labels)
        if from_time is not None and not {"time_column", "at_time"} & options.keys():
            reading["time_column"] = "none"
        new = as_source("starts", starts), as_label(from_time)
        values, keys, columns = self._run(_native.fates_of, self._model, new, reading, fate)
        index, rows = index_of(starts), np.array(keys.get("row", []), int)
        if index is None or len(index) != len(values):
            index = keys.get("id", rows if index is None else index[rows])
        return import_module("pandas").DataFrame(values, index, columns)

    def trace(self, cells: Any, time: Time) -> Any:
        """A Series of each cell's share of the ancestors or descendants of some `cells` at `time`.

        The shares of each time sum to one. `cells` is a label of `label_column`, a boolean for
        each cell, or some entries of the data's index; for a loaded model, of its IDs.
        Booleans and entries of other times play no part.
        """
        chosen = as_set(cells, self._origin.table_index)
        shares = self._run(_native.trace, self._model, chosen, as_text(time))
        return self._frame(*shares, like=cells if hasattr(cells, "loc") else None)["share"]

    def growth_rates(self) -> Any:
        """A Series of each cell's posterior growth per unit of time, as moscot defines it.

        Unless the fit was `unbalanced`, they are the rates that it was given. The last day has NaN.
        """
        return self._frame(*self._run(_native.growth_rates, self._model), like=None)["growth_rate"]

    def interpolate(self, values: Any, time: Time, *, n: int | None = None, seed: Seed = 0) -> Any:
        """Any `values` with a row for each cell, such as expression, carried to an unseen time.

        Each row blends the two ends of a path, and belongs to the same row of `paths(time)` with
        this `n` and `seed`. AnnData, frames and sparse matrices each give their own kind.
        """
        non_negative({"n": n})
        given, matrix = as_values(values, self._origin.table_index), matrix_of(values)
        result = self._run(_native.interpolate, self._model, given, as_text(time), n, as_seed(seed))
        if hasattr(matrix, "tocsr"):
            result = type(matrix.tocsr())(*result)
        result = in_precision(result, is_single(matrix))
        if hasattr(values, "obsm"):
            return type(values)(result, var=values.var.copy())
        if np.ndim(values) == 1:
            return result.ravel()
        names = names_of(values)
        return result if names is None else import_module("pandas").DataFrame(result, None, names)

    def trends(self, values: Any, weights: Any) -> Any:
        """A data frame of the mean of each column of `values` at each time, along a trajectory.

        `weights` has one for each cell: a `trace`, or a column of `fates`.
        """
        index = self._origin.table_index
        given = as_values(values, index), per_cell("weights", weights, float, index)
        means, pandas = self._run(_native.trends, self._model, *given), import_module("pandas")
        return pandas.DataFrame(means, pandas.Index(self.times, name="time"), names_of(values))

    def drivers(self, values: Any, fate: Any, **options: Unpack[ReadOptions]) -> Any:
        """A data frame of each column's correlation with `fate`, and its 95% interval.

        `values` has a row for each cell: AnnData, whose `X` is taken, a frame or a matrix. `fate`
        has a number for each, such as a column of `fates`; cells with NaN are left out.
        """
        if (
            index_of(values) is None
            and index_of(fate) is not None
            and not self._model.row_order()[0]
        ):
            raise ValueError(
                "values: needs an index, as this model's cells are not in the data's order"
            )
        source = as_source("values", values, only_values=True)
        given = per_cell("fate", fate, float, index_of(values))
        table = self._run(_native.drivers, source, checked_reading(options), given)
        return import_module("pandas").DataFrame(*table)

    def couplings(
        self, mass: float = 0.999, most: int | None = 1000
    ) -> dict[tuple[float, float], Any]:
        """The `coupling` of each interval, by its two times: what CellRank's kernel takes."""
        as_matrix = import_module("scipy.sparse").csr_matrix
        return {pair: as_matrix(self.coupling(pair, mass, most)) for pair in pairwise(self.times)}

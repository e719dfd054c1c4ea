"""What the coupling says of the fitted points and of their labels."""

from __future__ import annotations

from concurrent.futures import Executor
from functools import partial
from importlib import import_module
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._cells import as_values, index_of, names_of
from ._inputs import Array, as_floats, as_text, in_precision, is_single, keys
from ._model import Model
from ._options import Between, Seed, Time, Times, as_seed, as_texts, check_executor, non_negative

if TYPE_CHECKING:
    from typing_extensions import Unpack

#: The most tasks that resamples are cut into, since each carries the model.
_TASKS = 64


class TableOptions(TypedDict, total=False):
    """The options of `hbridge transitions`."""

    labels: Any
    bootstrap: int | None
    seed: Seed
    executor: Executor | None
    progress: bool | None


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


class Coupled(Model):
    def pull(self, values: Any, between: Between = None) -> Any:
        """For each earlier point, the mean over its paths of `values` at the later time.

        Given a row for every cell of the data, it returns one too, and a Series or a frame for
        one. Cells outside the two times have NaN. Given only a row for each later point of
        positive weight, it returns an array for the earlier ones. An index is matched.
        """
        return self._carry(values, between, forward=False)

    def push(self, values: Any, between: Between = None) -> Any:
        """Like `pull`: for each later point, the mean of `values` at the earlier time."""
        return self._carry(values, between, forward=True)

    def growth(self, time: Time | None = None) -> Array:
        """Each point's fitted over its given weight, at the snapshot that starts an interval."""
        start = as_text(self.times[0] if time is None else time)
        return self._run(self._model.growth, start).ravel()

    def coupling(
        self, between: Between = None, mass: float = 0.999, most: int | None = None
    ) -> Any:
        """The mass from each earlier point to each later one, as a SciPy sparse array.

        Rows and columns are in the order of each snapshot's data. The smallest entries are left
        out, so that each row keeps at least the share `mass`; the whole would sum to one. A row
        that still has more entries than `most` is thinned to that many, without bias.
        """
        non_negative({"most": most})
        parts = self._run(self._model.coupling, as_texts(between), mass, most)
        return import_module("scipy.sparse").csr_array(*parts)

    def transitions(
        self,
        between: Between = None,
        *,
        reverse: bool = False,
        per_point: bool = False,
        **options: Unpack[TableOptions],
    ) -> Transitions:
        """The fates of the earlier labels or points; with `reverse`, the ancestors of the later.

        `labels` has one for each cell, in place of the fit's. `bootstrap=200` adds intervals from
        fits to that many resamples, which run on any `executor`.
        """
        if len(as_texts(between)) > 2:
            raise ValueError("between: needs two times; over more, ask for each step, or plot them")
        if per_point and options.get("bootstrap") is not None:
            raise ValueError("bootstrap: gives intervals for labels, not for each point")
        request, resamples = self._tabulate(between, reverse, **options)
        if per_point:
            return Transitions(*self._run(_native.transitions_per_point, self._model, request))
        frame, counts, ends = self._run(_native.transitions, self._model, request, resamples)
        table = Transitions(*frame)
        table.counts, (table.low, table.high) = np.array(counts, np.intp), ends or (None, None)
        return table

    def plot_transitions(
        self, between: Times = None, *, reverse: bool = False, **options: Unpack[TableOptions]
    ) -> str:
        """`transitions` as SVG text: a heat map, or over three or more times a Sankey diagram."""
        request, resamples = self._tabulate(between, reverse, **options)
        return self._run(_native.plot_transitions, self._model, request, resamples)

    def _tabulate(
        self,
        between: Times,
        reverse: bool,
        labels: Any = None,
        bootstrap: int | None = None,
        seed: Seed = 0,
        executor: Executor | None = None,
        progress: bool | None = None,
    ) -> tuple[Any, list[list[float]]]:
        request = as_texts(between), self._labels(labels), reverse
        if bootstrap is None:
            return request, []
        non_negative({"bootstrap": bootstrap})
        resample = partial(self._resample, request, bootstrap, as_seed(seed))
        if executor is None:
            return request, resample((0, bootstrap), progress)
        check_executor(executor)
        resample((0, 0))  # A bad request is refused here, and not once by each worker.
        cuts = np.linspace(0, bootstrap, min(bootstrap, _TASKS) + 1, dtype=int).tolist()
        results = executor.map(resample, list(pairwise(cuts)))
        return request, [one for some in results for one in some]

    def _resample(
        self,
        request: Any,
        count: int,
        seed: int,
        numbers: tuple[int, int],
        progress: bool | None = False,
    ) -> list[list[float]]:
        arguments = self._model, request, (*numbers, count), seed
        return self._run(_native.resamples, *arguments, progress=progress)

    def _carry(self, values: Any, between: Between, forward: bool) -> Any:
        is_flat, single = len(np.shape(values)) == 1, is_single(values)
        if np.shape(values)[:1] >= (self._model.row_count(),):
            given = as_values(values, self._origin.table_index)
            result = self._run(_native.carry_all, self._model, given, as_texts(between), forward)
            carried = in_precision(result[0], single)
            if index_of(values) is None:
                return carried.ravel() if is_flat else carried
            frame = self._frame(carried, result[1], names_of(values), like=values)
            return frame.iloc[:, 0].rename(values.name) if is_flat else frame
        index = keys(values.index) if hasattr(values, "loc") else None
        array = as_floats(values.toarray() if hasattr(values, "toarray") else values)
        if array.ndim > 2:
            raise ValueError(f"values: needs a row for each point, not the shape {array.shape}")
        rows = np.asarray(array[:, None] if is_flat else array, np.float64)
        carried = self._run(self._model.carry, rows, index, as_texts(between), forward)
        return in_precision(carried.ravel() if is_flat else carried, single)

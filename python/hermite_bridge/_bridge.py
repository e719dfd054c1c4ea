"""Fitted bridges and courses."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from functools import partial
from importlib import import_module
from itertools import pairwise
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._inputs import (
    Array,
    as_floats,
    as_index,
    as_labels,
    as_set,
    as_source,
    as_text,
    detached,
    in_precision,
    index_of,
    index_parts,
    is_single,
    names_of,
    per_cell,
    whole,
)
from ._options import (
    Between,
    Device,
    EndLaw,
    FitOptions,
    Interpolation,
    ReadOptions,
    SampleOptions,
    Schedule,
    Seed,
    TableOptions,
    Tau,
    Time,
    Times,
    as_label,
    as_seed,
    as_texts,
    check_executor,
    check_keys,
    checked_reading,
    interpolating,
    non_negative,
    reading,
    running,
    scoring_options,
    settings,
    warn,
)
from ._results import Paths, Transitions, as_coefficients, as_transitions

if TYPE_CHECKING:
    from typing_extensions import Unpack

T = TypeVar("T")
#: The most tasks that resamples are cut into, since each carries the model.
_TASKS = 64


class Bridge:
    """A Schrödinger bridge, from `fit` or `load`. It holds the fitted points, and pickles."""

    def __init__(
        self,
        model: _native.Model,
        device: Device,
        threads: int | None,
        index: Any = None,
        single: bool = False,
    ) -> None:
        self._model, self._device, self._threads = model, device, threads
        # For the results alone: pandas' own index of the data, and whether that was of float32.
        self._index, self._single = index, single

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
        each = [as_coefficients(parts) for parts in json.loads(self._run(self._model.coefficients))]
        return each if "intervals" in json.loads(self._model.outline()) else each[0]

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model file, atomically. `hbridge` reads it too."""
        self._run(self._model.save, path)

    def sample(self, time: Times = None, **options: Unpack[SampleOptions]) -> Array:
        """Draw paths: shape (paths, d) at one time, or (times, paths, d) for a sequence of times.

        By default there are as many paths as source points, seen at the far end. With equal weights
        and exact marginals, row i starts at point i. Otherwise the starts are resampled, and
        `paths`, which takes the same options, tells which they are. Under inferred growth, row i
        starts at point i too, and `paths` has its weight; with `n`, rows follow the weighted law.

        Paths from `starts` that are not fitted points may end by a learned mixture: see `end_law`.
        """
        paths = self._draw(time, options, with_ends=False)
        if paths.weights is not None:
            warn("an array lacks the weights of these paths; for their law, pass n, or call paths")
        return paths.positions

    def paths(self, time: Times = None, **options: Unpack[SampleOptions]) -> Paths:
        """Draw paths as `sample` does, with the rows of each one's start and end.

        The options are those of `hbridge sample`: n, starts (its `--from`), from_time, reverse,
        reference, end_law, method, steps, schedule, interpolation, smooth and seed. A path ends on
        a point of the target or of `reference`, unless the class or `end_law` is a learned one.
        One model and one seed give one result, and another model has other noise. For fresh
        paths from the same model, pass `seed=None` or a generator.
        """
        return self._draw(time, options, with_ends=True)

    def _draw(self, time: Times, options: SampleOptions, with_ends: bool) -> Paths:
        check_keys(options, SampleOptions)
        given: Mapping[str, Any] = options
        get, starts = given.get, given.get("starts")
        plain = "n", "end_law", "method", "steps", "schedule"
        paths = non_negative({name: get(name) for name in plain})
        paths = {name: value for name, value in paths.items() if value is not None} | {
            "time": as_texts(time),
            "from_time": as_label(get("from_time")),
            "reverse": bool(get("reverse")),
            "paths": interpolating(get("interpolation"), get("smooth", False)),
            "seed": as_seed(get("seed", 0)),
        }
        if time is not None and not paths["time"]:
            raise ValueError("time: is empty")
        tables = (
            None if get(it) is None else as_source(it, get(it)) for it in ("starts", "reference")
        )
        arguments = paths, with_ends, tuple(tables), reading(options)
        drawn, weights, rows = self._run(self._model.sample, *arguments, progress=get("progress"))
        drawn = in_precision(drawn, self._single if starts is None else is_single(starts))
        is_one_time = isinstance(time, str) or not np.iterable(time)
        result = Paths(drawn[0] if is_one_time else drawn, np.asarray(rows[0]))
        result.ends, births, result.start_rows, result.end_rows = rows[1:]
        result.weights = weights[0] if is_one_time and weights is not None else weights
        result.births = np.asarray(births).reshape(-1, 3)
        return result

    def drift(
        self,
        points: Any,
        time: Time | ArrayLike | None = None,
        *,
        reverse: bool = False,
        schedule: Schedule = "constant",
        standard_error: bool = False,
        **options: Unpack[ReadOptions],
    ) -> Any:
        """The mean velocity of a path that is at each point at `time`.

        By default that is the start, or in a course the points' own time. An array gives each row
        a time of its own. With `standard_error`, a `hermite-density` gives the values and their
        standard errors.
        """
        given = detached(time)
        if np.ndim(given) == 0:
            what = "drift", schedule, "auto", standard_error
            return self._evaluate(what, points, given, reverse, options)
        if standard_error:
            raise ValueError("standard_error: needs one time for all the points")
        # A float32 0.7 is the snapshot at 0.7, and not a moment before it.
        times = as_floats(given).ravel().astype(str)
        index = index_parts(time)
        source, how = as_source("points", points), checked_reading(options)
        arguments = source, how, (times.astype(float).tolist(), index), (reverse, schedule)
        drift = self._run(self._model.drift_by_row, *arguments)
        return in_precision(drift, is_single(points))

    def destination(
        self,
        points: Any,
        time: Time | None = None,
        *,
        reverse: bool = False,
        schedule: Schedule = "constant",
        end_law: EndLaw = "auto",
        standard_error: bool = False,
        **options: Unpack[ReadOptions],
    ) -> Any:
        """The mean position at the next snapshot of a path that is at each point at `time`.

        `end_law` is as in `sample`, and `standard_error` as in `drift`.
        """
        what = "destination", schedule, end_law, standard_error
        return self._evaluate(what, points, time, reverse, options)

    def log_potential(
        self, points: Any, time: Time | None = None, **options: Unpack[ReadOptions]
    ) -> Array:
        """log g, where 1/g has mean 1 over the target. In a course, `time` picks the interval."""
        what = "log-potential", "constant", "auto", False
        return np.ravel(self._evaluate(what, points, time, False, options))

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
        return np.ravel(self._run(self._model.growth, start))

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
        fits to that many resamples, which run on any `executor`. Under inferred growth, `least` and
        `most` span the table and its reading without growth; `range=True` tries more assumptions.
        """
        if len(as_texts(between)) > 2:
            raise ValueError("between: needs two times; over more, ask for each step, or plot them")
        if per_point and (options.get("bootstrap") is not None or options.get("range")):
            raise ValueError("bootstrap and range: are for labels, not for each point")
        request, *rest = self._tabulate(between, reverse, **options)
        if per_point:
            return as_transitions(*self._run(_native.transitions_per_point, self._model, request))
        return as_transitions(*self._run(_native.transitions, self._model, request, *rest))

    def plot_transitions(
        self, between: Times = None, *, reverse: bool = False, **options: Unpack[TableOptions]
    ) -> str:
        """`transitions` as SVG text: a heat map, or over three or more times a Sankey diagram."""
        arguments = self._tabulate(between, reverse, **options)
        return self._run(_native.plot_transitions, self._model, *arguments)

    def plot(
        self,
        time: Times = None,
        *,
        columns: tuple[int | str, int | str] | None = None,
        labels: Any = None,
        interpolation: Interpolation = None,
        smooth: bool = False,
        seed: Seed = 0,
    ) -> str:
        """A picture as SVG text, on the leading components, or two columns by name or from 0.

        Points have the colours of the fit's labels, or of `labels`, which has one for each cell.
        """
        known = dict(enumerate(self.columns))
        names = [name if isinstance(name, str) else known.get(name, "") for name in columns or ()]
        shown, paths = (names, as_labels(labels)), interpolating(interpolation, smooth)
        return self._run(self._model.plot, as_texts(time), shown, paths, as_seed(seed))

    def __reduce__(self) -> tuple[Any, ...]:
        data = self._run(self._model.to_bytes)
        return _from_bytes, (data, self._device, self._threads, self._index, self._single)

    def __repr__(self) -> str:
        fit = json.loads(self._model.outline())
        return (
            f"Bridge({fit['source_points']} to {fit['target_points']} points, "
            f"dimension={fit['dimension']}, potential={fit['potential']!r}, "
            f"epsilon={fit['epsilon']:.4g}, {_worth([fit])})"
        )

    def __str__(self) -> str:
        return self._run(self._model.summary).strip()

    def _run(self, call: Callable[..., T], *arguments: Any, progress: bool | None = False) -> T:
        with running(self._threads, progress) as run:
            return call(*arguments, run)

    def _frame(self, values: Array, keys: dict[str, list[str]], columns: Any, like: Any) -> Any:
        """Results for an array, whose rows have no names, take those of a Series `like` them."""
        pandas = import_module("pandas")
        index = self._model.row_names() if self._index is None else self._index
        if isinstance(index, int):
            index = index_of(like) if np.shape(like)[:1] == (index,) else None
        elif index is None:
            # An index that counts the rows would join a table wrongly, and this one joins none.
            levels = [np.array(keys["time"], float), np.array(keys["row"], int)]
            index = pandas.MultiIndex.from_arrays(levels, names=["snapshot", "row"])
        return pandas.DataFrame(values, index, columns)

    def _evaluate(
        self,
        what: tuple[str, str, str, bool],
        points: Any,
        time: Any,
        reverse: bool,
        options: ReadOptions,
    ) -> Any:
        """`what` has the quantity, the schedule, the end law, and whether to add its errors."""
        rest = as_source("points", points), checked_reading(options), as_label(time), reverse

        def evaluate(errors: bool) -> Any:
            values = self._run(self._model.evaluate, (*what[:3], errors), *rest)
            return in_precision(values, is_single(points))

        return (evaluate(False), evaluate(True)) if what[3] else evaluate(False)

    def _tabulate(
        self,
        between: Times,
        reverse: bool,
        groups: Sequence[Any] = (),
        /,
        labels: Any = None,
        range: bool = False,
        bootstrap: int | None = None,
        seed: Seed = 0,
        executor: Executor | None = None,
        progress: bool | None = None,
    ) -> tuple[Any, list[list[float]], bool]:
        request = as_texts(between), as_labels(labels), reverse, as_texts(groups)
        if bootstrap is None:
            return request, [], range
        non_negative({"bootstrap": bootstrap})
        resample = partial(self._resample, request, bootstrap, as_seed(seed))
        if executor is None:
            return request, resample((0, bootstrap), progress), range
        check_executor(executor)
        resample((0, 0))  # A bad request is refused here, and not once by each worker.
        cuts = np.linspace(0, bootstrap, min(bootstrap, _TASKS) + 1, dtype=int).tolist()
        results = executor.map(resample, list(pairwise(cuts)))
        return request, [one for some in results for one in some], range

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
        arguments = self._model, _as_values(values), as_texts(between), forward
        (carried, keys, names), is_whole = self._run(_native.carry, *arguments)
        carried, is_flat = in_precision(carried, is_single(values)), len(np.shape(values)) == 1
        if not is_whole or index_of(values) is None:
            return carried.ravel() if is_flat else carried
        frame = self._frame(carried, keys, _named(names, values), like=values)
        return frame.iloc[:, 0].rename(values.name) if is_flat else frame


class Course(Bridge):
    """A chain of bridges through several snapshots, from `fit_course` or `load`."""

    @classmethod
    def from_bridges(
        cls, bridges: Iterable[Bridge], times: Iterable[float] | None = None
    ) -> Course:
        """The course of bridges, or courses, of which each starts where the one before ends.

        The snapshots take the `times`, or else follow each other by the bridges' horizons. Results
        for every cell list one snapshot after the other, so match them by their index.
        """
        parts = list(bridges)
        if not all(isinstance(part, Bridge) for part in parts):
            raise ValueError("bridges: needs what hb.fit returns, one for each interval")
        given = None if times is None else [float(time) for time in times]
        with running(None, progress=False) as run:
            model = _native.Model.joined([part._model for part in parts], given, run)
        single = all(part._single for part in parts)
        return cls(model, parts[0]._device, parts[0]._threads, None, single)

    @property
    def groups(self) -> list[str]:
        """The names in `group_column`, if it was fitted with one."""
        return self._model.groups()

    def group(self, name: Any) -> Course:
        """The course of one group. In its results, the cells of the others have NaN."""
        model = self._model.of_group(as_text(name))
        return type(self)(model, self._device, self._threads, self._index, self._single)

    def compare(
        self,
        a: Any,
        b: Any,
        between: Between = None,
        *,
        reverse: bool = False,
        **options: Unpack[TableOptions],
    ) -> Transitions:
        """The `transitions` of the group `a` less those of `b`, with the interval of each entry.

        Those hold all at once, by default from 200 resamples. They take the cells to be
        independent, and so know nothing of differences between animals.
        """
        if len(as_texts(between)) > 2:
            raise ValueError("between: needs two times")
        options["bootstrap"] = options.get("bootstrap") or 200
        arguments = self._tabulate(between, reverse, (a, b), **options)
        return as_transitions(*self._run(_native.transitions, self._model, *arguments))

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
        fate, how = (as_labels(labels), as_label(time)), checked_reading(options)
        if starts is None:
            if options or from_time is not None:
                raise ValueError("starts: is needed with from_time and the options for reading")
            return self._frame(
                *self._run(_native.fates, self._model, *fate, None, how), like=labels
            )
        if from_time is not None and not {"time_column", "at_time"} & options.keys():
            how["time_column"] = "none"
        new = as_source("starts", starts), as_label(from_time)
        values, keys, columns = self._run(_native.fates, self._model, *fate, new, how)
        index, rows = index_of(starts), np.array(keys.get("row", []), int)
        if index is None or len(index) != len(values):
            index = keys.get("id", rows if index is None else index[rows])
        return import_module("pandas").DataFrame(values, index, columns)

    def trace(self, cells: Any, time: Time) -> Any:
        """A Series of each cell's share of the ancestors or descendants of some `cells` at `time`.

        The shares of each time sum to one. `cells` is a label of `label_column`, a boolean for
        each cell, or some entries of the data's index or of its IDs.
        Booleans and entries of other times play no part.
        """
        shares = self._run(_native.trace, self._model, as_set(cells), as_text(time))
        return self._frame(*shares, like=cells if hasattr(cells, "loc") else None)["share"]

    def growth_rates(self) -> Any:
        """A Series of each cell's growth per unit of time, relative to the other cells of its day.

        Rates that a balanced fit was given come back as they were. The last day has NaN.
        """
        return self._frame(*self._run(_native.growth_rates, self._model), like=None)["growth_rate"]

    def interpolate(self, values: Any, time: Time, *, n: int | None = None, seed: Seed = 0) -> Any:
        """Any `values` with a row for each cell, such as expression, carried to an unseen time.

        Each row blends the two ends of a path, and belongs to the same row of `paths(time)` with
        this `n` and `seed`. Under inferred growth, `n` is by default the number of cells at the
        snapshot before. AnnData, frames and sparse matrices each give their own kind.
        """
        non_negative({"n": n})
        values = whole(values)
        given, matrix = _as_values(values), values.X if hasattr(values, "obsm") else values
        arguments = self._model, given, as_text(time), n, as_seed(seed)
        result, names = self._run(_native.interpolate, *arguments)
        if isinstance(result, tuple):
            kind = type(matrix.tocsr()) if hasattr(matrix, "tocsr") else None
            result = (kind or import_module("scipy.sparse").csr_matrix)(*result)
        result = in_precision(result, is_single(matrix))
        if hasattr(values, "obsm"):
            return type(values)(result, var=values.var.copy())
        if np.ndim(values) == 1:
            return result.ravel()
        if names_of(values) is None:
            return result
        return import_module("pandas").DataFrame(result, None, _named(names, values))

    def trends(self, values: Any, weights: Any) -> Any:
        """A data frame of the mean of each column of `values` at each time, along a trajectory.

        `weights` has one for each cell: a `trace`, or a column of `fates`.
        """
        given = _as_values(values), per_cell("weights", weights, float)
        means, keys, names = self._run(_native.trends, self._model, *given)
        times = import_module("pandas").Index(np.array(keys["time"], float), name="time")
        return import_module("pandas").DataFrame(means, times, _named(names, values))

    def drivers(
        self, values: Any, fate: Any, *, time: Time | None = None, **options: Unpack[ReadOptions]
    ) -> Any:
        """A data frame of each column's correlation with `fate`, and its 95% interval.

        `values` has a row for each cell: AnnData, whose `X` is taken, a frame or a matrix. `fate`
        is a label of the last time, or a number for each cell, such as a column of `fates`. Cells
        that are absent or NaN are left out.

        The ranking is among the cells of one `time`: by default the earliest at which the fate
        varies. Later columns have the correlation at each time. `time="all"` pools the cells.
        """
        given = (as_text(fate), None) if np.ndim(fate) == 0 else ("", per_cell("fate", fate, float))
        arguments = _as_values(values), checked_reading(options), given, as_label(time)
        ranked, keys, columns = self._run(_native.drivers, self._model, *arguments)
        return import_module("pandas").DataFrame(ranked, keys["column"], columns)

    def couplings(
        self, mass: float = 0.999, most: int | None = 1000
    ) -> dict[tuple[float, float], Any]:
        """The `coupling` of each interval, by its two times: what CellRank's kernel takes.

        Where the cells have names, each is AnnData, with the names of the earlier cells as `obs`
        and of the later as `var`. Otherwise it is a sparse matrix.
        """
        as_matrix = import_module("scipy.sparse").csr_matrix
        plans = [as_matrix(self.coupling(pair, mass, most)) for pair in pairwise(self.times)]
        times, rows = zip(*self._model.snapshots(), strict=True)
        names: Any = self._model.row_names() if self._index is None else self._index
        if np.ndim(names) == 1 and isinstance(names[0], str):
            cells = import_module("pandas").DataFrame(index=names)
            plans = [
                import_module("anndata").AnnData(plan, cells.iloc[earlier], cells.iloc[later])
                for plan, (earlier, later) in zip(plans, pairwise(rows), strict=True)
            ]
        return dict(zip(pairwise(times), plans, strict=True))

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
        scoring = scoring_options(interpolation, smooth, max_points, repeats)
        text = self._run(self._model.validate, chosen, scoring, progress=progress)
        scores: list[dict[str, Any]] = json.loads(text)
        return scores

    def __repr__(self) -> str:
        fits = json.loads(self._model.outline())["intervals"]
        return f"Course(times={self.times}, dimension={fits[0]['dimension']}, {_worth(fits)})"


def _as_values(values: Any) -> Any:
    return as_source("values", values, only_values=True)


def _named(names: list[str], values: Any) -> Any:
    """The columns that were read, as `values` itself has them. An array's have no names."""
    own = names_of(values)
    if own is None:
        return names if isinstance(values, str | PathLike) else None
    return own if len(own) == len(names) else list(map({str(it): it for it in own}.get, names))


def _worth(fits: list[dict[str, Any]]) -> str:
    if "blocks" in fits[0]:
        return f"degree={max(fit['degree'] for fit in fits)}"
    if "held_out" in fits[0]:
        return f"components={max(fit['held_out']['components'] for fit in fits)}"
    return f"marginal_error={max(fit['marginal_error'] for fit in fits):.2g}"


def _from_bytes(data: bytes, device: Device, threads: int | None, *origin: Any) -> Bridge:
    with running(threads, progress=False) as run:
        model = _native.Model.from_bytes(data, device, as_index(origin[0]) if origin else None, run)
    kind = Course if "intervals" in json.loads(model.outline()) else Bridge
    return kind(model, device, threads, *origin[:2])


def load(
    path: str | PathLike[str], *, device: Device = "auto", threads: int | None = None
) -> Bridge:
    """Read a model that `save` or `hbridge fit` wrote. That of a time course is a `Course`."""
    return _from_bytes(Path(path).read_bytes(), device, threads)

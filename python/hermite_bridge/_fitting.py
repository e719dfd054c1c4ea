"""The calls that begin with data: fitting and validating."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from functools import partial
from typing import TYPE_CHECKING, Any

from . import _native
from ._bridge import Bridge, Course
from ._inputs import PerPoint, as_source, as_sources, index_of, is_single
from ._options import (
    CourseOptions,
    Interpolation,
    PairOptions,
    Tau,
    check_executor,
    check_keys,
    reading,
    running,
    scoring_options,
    settings,
    warn,
)

if TYPE_CHECKING:
    from typing_extensions import Unpack


def _fit_task(chosen: dict[str, Any], threads: int | None, task: bytes) -> bytes:
    with running(threads, progress=False) as run:
        return _native.fit_task(task, chosen, run)


def _fit(
    sources: list[Any],
    noise: tuple[float | Sequence[float] | None, float | None, Tau | None],
    horizon: float | None,
    options: Mapping[str, Any],
    how: tuple[int | None, bool | None],
    start: Bridge | None = None,
    executor: Executor | None = None,
) -> _native.Model:
    check_keys(options, PairOptions)
    sigma = None if noise[1] is None else float(noise[1])
    chosen = settings(noise[0], sigma, None if noise[2] is None else [noise[2]], options)
    chosen["horizon"] = horizon
    earlier = None if start is None else start._model
    with running(*how) as run:
        if executor is None:
            model = _native.fit(sources, reading(options), horizon is None, earlier, chosen, run)
        else:
            check_executor(executor)
            prepared, tasks = _native.prepare(sources, reading(options), chosen, run)
            results = executor.map(partial(_fit_task, chosen, how[0]), tasks)
            model = prepared.finish(list(results), run)
    for warning in model.warnings():
        warn(warning)
    return model


def fit(
    source: Any,
    target: Any,
    *,
    epsilon: float | None = None,
    sigma: float | None = None,
    horizon: float = 1.0,
    unbalanced: Tau = 1.0,
    start: Bridge | None = None,
    threads: int | None = None,
    progress: bool | None = None,
    **options: Unpack[PairOptions],
) -> Bridge:
    """Learn the bridge from `source` to `target`.

    Parameters
    ----------
    source, target
        Points, one to a row: any real array, a data frame, an AnnData object or a file's path.
    epsilon, sigma, horizon
        The noise: ε = σ²T is the variance of the kernel exp(−‖x − y‖²/2ε). By default it is chosen
        from the data; unless you name a class, paths are then `matched`, without that noise. POT
        and OTT take 2ε.
    unbalanced
        τ in (0, 1] as in OTT and moscot, for both marginals or as (source, target).
    start
        An earlier fit to similar clouds, or at a similar ε, from which the solver sets out.
    threads, progress
        The worker threads, which never change a result; and whether to show progress.
    **options
        Those of `hbridge fit --help`, with underscores.

        - source_weights, target_weights, weight_column, growth_rates, id_column, label_column and
          time_column: a column's name, a file, or a value for each point. A Series is matched to
          the points by its index.
        - process: the reference dX = (AX + b)dt + Q^½dW, as {"drift": A, "offset": b, "noise": Q}
          or a JSON file.
        - columns, embedding, at_time, times, header, pca and normalise: where the points are.
        - potential, tolerance, max_iterations, degree, folds, loss, seed and device; for hermite
          coefficient_bound, envelope and d_bounds; for mixture components; for it and
          hermite-density without_points; and for mlp width, depth, batch, learning_rate and steps.

    Raises
    ------
    ValueError
        For bad input.
    NotConvergedError
        If the fit does not reach its tolerance.
    """
    sources = [as_source("source", source), as_source("target", target)]
    noise = epsilon, sigma, unbalanced
    if isinstance(start, Course):
        raise ValueError("start: is a Course; it needs a single Bridge, as hb.fit returns it")
    if start is not None and not isinstance(start, Bridge):
        raise ValueError("start: needs a Bridge, as hb.fit returns it")
    model = _fit(sources, noise, float(horizon), options, (threads, progress), start)
    return Bridge(model, options.get("device", "auto"), threads, None, is_single([source, target]))


def fit_course(
    data: Any,
    time_column: PerPoint = None,
    *,
    epsilon: float | Sequence[float] | None = None,
    sigma: float | None = None,
    unbalanced: Tau | None = None,
    executor: Executor | None = None,
    threads: int | None = None,
    progress: bool | None = None,
    **options: Unpack[CourseOptions],
) -> Course:
    """Learn a chain of bridges through several snapshots.

    `data` is one table with a column of times; an array of the shape (times, points, d); or a list
    with a table for each time. `times` lists the times of the last two, or maps labels to times.
    `source_weights` weight each snapshot as it starts an interval, and `target_weights` as it ends
    one; `weight_column` does both. `growth_rates` and `sigma` are per unit of time, and `epsilon`
    is one for all intervals or one for each. Without either, each interval's ε is chosen for its
    coupling, and paths are matched to the snapshots' spread. Growth is inferred unless you give
    ε, σ, τ, rates or source weights; `growth_rates` may also be "auto" or "none". With
    `group_column`, cells move only within their group. `process="learn"` learns a linear drift.
    `tune=True` chooses what you leave open, by leaving snapshots out. With any `executor` of
    `concurrent.futures`, each interval is a task of its own.
    The rest is as in `fit`.
    """
    chosen, noise = {**options, "time_column": time_column}, (epsilon, sigma, unbalanced)
    model = _fit(as_sources(data), noise, None, chosen, (threads, progress), executor=executor)
    return Course(model, options.get("device", "auto"), threads, index_of(data), is_single(data))


def validate(
    data: Any,
    time_column: PerPoint = None,
    *,
    epsilon: float | Sequence[float] | None = None,
    sigma: float | Sequence[float] | None = None,
    unbalanced: float | Sequence[Tau] | None = None,
    interpolation: Interpolation = None,
    smooth: bool = False,
    max_points: int = 5000,
    repeats: int = 1,
    threads: int | None = None,
    progress: bool | None = None,
    **options: Unpack[CourseOptions],
) -> list[dict[str, Any]]:
    """`Course.validate` for data as `fit_course` takes it, without fitting the whole course."""
    check_keys(options, CourseOptions)
    how_to_read = reading({**options, "time_column": time_column})
    chosen = settings(epsilon, sigma, unbalanced, options)
    scoring = scoring_options(interpolation, smooth, max_points, repeats)
    with running(threads, progress) as run:
        text = _native.validate(as_sources(data), how_to_read, chosen, scoring, run)
    scores: list[dict[str, Any]] = json.loads(text)
    return scores

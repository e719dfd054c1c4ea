"""Fitting, and distances."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

from . import _native
from ._bridge import Bridge, Course
from ._inputs import PerPoint, as_data
from ._options import FitOptions, Seed, Tau, as_seed, running, settings

if TYPE_CHECKING:
    from typing_extensions import Unpack


def _single(
    epsilon: float | None, sigma: float | None, unbalanced: Tau, options: FitOptions
) -> dict[str, Any]:
    noises = [None if noise is None else float(noise) for noise in (epsilon, sigma)]
    return settings(noises[0], noises[1], [unbalanced], options)


def _warned(model: _native.Model) -> _native.Model:
    for warning in model.warnings():
        warnings.warn(warning, RuntimeWarning, stacklevel=3)
    return model


def fit(
    source: Any,
    target: Any,
    *,
    epsilon: float | None = None,
    sigma: float | None = None,
    horizon: float = 1.0,
    unbalanced: Tau = 1.0,
    source_weights: PerPoint = None,
    target_weights: PerPoint = None,
    columns: Sequence[str] | None = None,
    id_column: str | None = None,
    label_column: str | None = None,
    embedding: str | None = None,
    threads: int | None = None,
    progress: bool | None = None,
    **options: Unpack[FitOptions],
) -> Bridge:
    """Learn the bridge from `source` to `target`.

    Parameters
    ----------
    source, target
        Points, one to a row: any real array, a data frame or an AnnData object.
    epsilon, sigma, horizon
        The noise: ε = σ²T is the variance of the kernel exp(−‖x − y‖²/2ε). By default it is chosen
        from the data. POT and OTT take 2ε.
    unbalanced
        τ in (0, 1] as in OTT and moscot, for both marginals or as (source, target).
    source_weights, target_weights
        A weight for each point, or a column's name.
    columns, id_column, label_column, embedding
        Which columns of a frame are what, and which `obsm` entry holds the points.
    threads, progress
        The worker threads, which never change a result; and whether to show progress.
    **options
        potential, tolerance, max_iterations, degree, loss, coefficient_bound, seed and device, and
        for mlp width, depth, batch, learning_rate and steps: as in `hbridge fit --help`.

    Raises
    ------
    ValueError
        For bad input.
    NotConvergedError
        If the fit does not reach its tolerance.
    """
    clouds = [
        as_data(
            name,
            data,
            embedding=embedding,
            columns=columns,
            ignored=[source_weights, target_weights],
            id_column=id_column,
            label_column=label_column,
            weight_column=weights,
        )
        for name, data, weights in (
            ("source", source, source_weights),
            ("target", target, target_weights),
        )
    ]
    chosen = _single(epsilon, sigma, unbalanced, options)
    chosen["embedding"] = embedding
    with running(threads, progress) as run:
        model = _native.Model.fit(clouds[0], clouds[1], horizon, chosen, run)
    return Bridge(_warned(model), chosen["device"], threads)


def fit_course(
    data: Any,
    time_column: PerPoint = "time",
    *,
    epsilon: float | None = None,
    sigma: float | None = None,
    unbalanced: Tau = 1.0,
    weight_column: PerPoint = None,
    source_weights: PerPoint = None,
    target_weights: PerPoint = None,
    columns: Sequence[str] | None = None,
    id_column: PerPoint = None,
    label_column: PerPoint = None,
    embedding: str | None = None,
    threads: int | None = None,
    progress: bool | None = None,
    **options: Unpack[FitOptions],
) -> Course:
    """Learn a chain of bridges through the snapshots of an AnnData object, a frame or an array.

    Times, IDs, labels and weights are each a column's name, or an array of one for each point.
    `source_weights` weight each snapshot as it starts an interval, as growth rates do, and
    `target_weights` as it ends one; `weight_column` does both. `sigma` is per unit of time, and
    `epsilon` is the same for every interval. The rest is as in `fit`.
    """
    if weight_column is not None and (source_weights is not None or target_weights is not None):
        raise ValueError("give weight_column, or source_weights and target_weights")

    def weighted(weights: PerPoint) -> _native.Data:
        return as_data(
            "data",
            data,
            embedding=embedding,
            columns=columns,
            ignored=[source_weights, target_weights],
            time_column=time_column,
            id_column=id_column,
            label_column=label_column,
            weight_column=weight_column if weights is None else weights,
        )

    leaving = weighted(source_weights)
    arriving = leaving if target_weights is source_weights else weighted(target_weights)
    chosen = _single(epsilon, sigma, unbalanced, options)
    chosen["embedding"] = embedding
    chosen["time_column"] = time_column if isinstance(time_column, str) else None
    with running(threads, progress) as run:
        model = _native.Model.fit_course(leaving, arriving, chosen, run)
    return Course(_warned(model), chosen["device"], threads)


def distance(
    a: Any,
    b: Any,
    metric: Literal["sliced-w1", "w1", "w2", "energy"] = "sliced-w1",
    *,
    source_weights: PerPoint = None,
    target_weights: PerPoint = None,
    seed: Seed = 0,
    threads: int | None = None,
) -> float:
    """The distance between two clouds. `w1` and `w2` are exact, for up to 10⁸ pairs."""
    first = as_data("a", a, weight_column=source_weights)
    second = as_data("b", b, weight_column=target_weights)
    with running(threads, progress=False) as run:
        return _native.distance(first, second, metric, as_seed(seed), run)

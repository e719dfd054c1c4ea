"""Distances between clouds, and their gradients."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, get_args

from . import _native
from ._inputs import Array, PerPoint, as_source, in_precision, is_single
from ._options import Device, ReadOptions, Seed, as_seed, check_keys, reading, running, warn

if TYPE_CHECKING:
    from typing_extensions import Unpack

Entropic = Literal["sinkhorn", "transport-cost"]


class DistanceOptions(ReadOptions, total=False):
    """The options of `hbridge distance`."""

    epsilon: float | None
    tolerance: float | None
    source_weights: PerPoint
    target_weights: PerPoint
    seed: Seed
    device: Device
    threads: int | None


def _measure(
    a: Any, b: Any, metric: str, gradients: bool, options: DistanceOptions
) -> tuple[float, list[Array]]:
    check_keys(options, DistanceOptions)
    given = {name: options.get(name) for name in ("epsilon", "tolerance", "device")}
    how = {name: value for name, value in given.items() if value is not None}
    how |= {"metric": metric, "seed": as_seed(options.get("seed", 0))}
    sources = as_source("a", a), as_source("b", b)
    with running(options.get("threads"), progress=False) as run:
        return _native.distance(sources, reading(options), how, gradients, run)


def distance(
    a: Any,
    b: Any,
    metric: Literal["sliced-w1", "w1", "w2", "energy"] | Entropic = "sliced-w1",
    **options: Unpack[DistanceOptions],
) -> Any:
    """The distance between two clouds. `w1` and `w2` are exact, for up to 10⁸ pairs.

    `sinkhorn` is the debiased divergence, and `transport-cost` the mean squared distance under the
    coupling. They take an `epsilon`, by default that of `fit`. If `a` or `b` is a tensor that
    requires gradients, they give a tensor that can be differentiated once, and otherwise a float.
    """
    tracked = [side for side, it in enumerate((a, b)) if getattr(it, "requires_grad", False)]
    if tracked and metric.replace("_", "-") not in get_args(Entropic):
        warn(f"{metric} gives a float, without gradients; sinkhorn and transport-cost have them")
        tracked = []
    value, gradients = _measure(a, b, metric, bool(tracked), options)
    total: Any = value
    for side in tracked:
        # This term is zero, and has the right gradient.
        points = (a, b)[side]
        gradient = points.new_tensor(gradients[side]).reshape(points.shape)
        total = total + ((points - points.detach()) * gradient).sum()
    return total


def distance_and_gradients(
    a: Any, b: Any, metric: Entropic = "sinkhorn", **options: Unpack[DistanceOptions]
) -> tuple[float, Array, Array]:
    """`distance`, and its gradients in the points of `a` and of `b`, with ε held constant.

    Each has the coordinates in the order of its own frame, or of `columns` if that is given.
    """
    value, (of_a, of_b) = _measure(a, b, metric, True, options)
    return value, in_precision(of_a, is_single(a)), in_precision(of_b, is_single(b))

"""Partners for small batches."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._inputs import Array, as_floats
from ._options import Seed, as_seed, running


def _batches(name: str, points: Any) -> Array:
    try:
        array = as_floats(points)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
    if array.ndim > 3:
        raise ValueError(
            f"{name}: needs the shape (points, d) or (batches, points, d), not {array.shape}; "
            "flatten each image with reshape(len(images), -1)"
        )
    return array[:, None] if array.ndim == 1 else array


def pair(
    x: Any, y: Any, epsilon: float, *, seed: Seed = 0, threads: int | None = None
) -> NDArray[np.intp]:
    """For each row of `x`, the row of its partner in `y`, so that `y[pair(x, y, 0.5)]` lines up.

    Partners are drawn from the plan that `fit` would give at this `epsilon`, which is half of POT's
    `reg`. `epsilon=0` is the exact assignment, for two clouds of one size. Arrays of the shape
    (batches, points, d) give a row for each batch. Columns go by position.

    Arrays and CPU tensors of float32 or float64 in C's order are read in place.
    """
    x, y = _batches("x", x), _batches("y", y)
    if x.shape[:-2] != y.shape[:-2] or x.shape[-1] != y.shape[-1]:
        raise ValueError(
            f"x has the shape {x.shape} and y {y.shape}; only the number of points may differ"
        )
    kind = np.result_type(x, y)
    first, second = (np.asarray(it if it.ndim == 3 else it[None], kind) for it in (x, y))
    with running(threads, progress=False) as run:
        rows: NDArray[np.intp] = _native.pair((first, second), epsilon, as_seed(seed), run)
    return rows.reshape(x.shape[:-1])

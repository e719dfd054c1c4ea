"""Problems whose bridge is known exactly, to measure a fit against."""

import json
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._inputs import Array, as_floats
from ._options import Seed, as_seed, non_negative


class ExactProblem:
    """Two laws, and their bridge in closed form, on the times from 0 to 1.

    The options are `dimension` and `epsilon`; `source_box` or `source_variance`, for a constant or
    a normal potential on the source; and `end_means`, `end_weights` and `end_variance`, for the
    mixture that is the end law. The default is strongly coupled, and `recipe` shows it.

    >>> problem = ExactProblem(dimension=3)
    >>> source, target = problem.sample(100)
    >>> problem.destination(source).shape
    (100, 3)
    """

    def __init__(self, **recipe: Any) -> None:
        plain = json.dumps(recipe, default=lambda value: value.tolist(), allow_nan=False)
        self._exact = _native.Exact(plain)

    @property
    def recipe(self) -> dict[str, Any]:
        """All the options. As JSON, the Rust examples take them too."""
        recipe: dict[str, Any] = json.loads(self._exact.recipe())
        return recipe

    @property
    def epsilon(self) -> float:
        """The ε to fit with."""
        return float(self.recipe["epsilon"])

    def pairs(self, n: int, seed: Seed = 0) -> tuple[Array, Array]:
        """`n` starts and their ends, from the true coupling."""
        non_negative({"n": n})
        return self._exact.pairs(n, as_seed(seed))

    def sample(self, n: int, seed: Seed = 0) -> tuple[Array, Array]:
        """A source and a target of `n` points each, independent of each other."""
        non_negative({"n": n})
        starts, ends = self.pairs(2 * n, seed)
        return starts[:n], ends[n:]

    def log_potential(self, points: ArrayLike) -> Array:
        """log g, where 1/g has mean 1 over the target's law."""
        return self._evaluate("log-potential", points, 0).ravel()

    def destination(self, points: ArrayLike, time: float = 0) -> Array:
        """The mean end of a path that is at each point at `time`."""
        return self._evaluate("destination", points, time)

    def drift(self, points: ArrayLike, time: float = 0) -> Array:
        """The mean velocity of a path that is at each point at `time`."""
        return self._evaluate("drift", points, time)

    def _evaluate(self, what: str, points: ArrayLike, time: float) -> Array:
        rows = np.asarray(as_floats(points), np.float64)
        return np.array(self._exact.evaluate(what, rows.reshape(len(rows), -1), time))

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(ExactProblem, **self.recipe), ()

    def __repr__(self) -> str:
        options = ", ".join(f"{name}={value}" for name, value in self.recipe.items())
        return f"ExactProblem({options})"

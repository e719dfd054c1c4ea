"""Learn a Schrödinger bridge between point clouds, and sample from it.

>>> import numpy as np, hermite_bridge as hb
>>> rng = np.random.default_rng(0)
>>> bridge = hb.fit(rng.normal(size=(500, 2)), rng.normal(3, 1, size=(600, 2)), epsilon=0.5)
>>> bridge.sample(time=0.5).shape
(500, 2)

Options have the names and defaults of the `hbridge` command, and a seed gives the same numbers.
"""

from . import _cuda
from ._bridge import Bridge, Course, load
from ._distance import distance, distance_and_gradients
from ._exact import ExactProblem
from ._fitting import fit, fit_course, validate
from ._native import NotConvergedError
from ._pairing import pair
from ._results import Coefficients, Paths, Transitions

_cuda.announce_wheels()

__all__ = [
    "Bridge",
    "Coefficients",
    "Course",
    "ExactProblem",
    "NotConvergedError",
    "Paths",
    "Transitions",
    "distance",
    "distance_and_gradients",
    "fit",
    "fit_course",
    "load",
    "pair",
    "validate",
]

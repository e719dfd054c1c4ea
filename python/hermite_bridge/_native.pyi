from os import PathLike
from typing import Any, final

import numpy as np
from numpy.typing import NDArray

__all__ = [
    "Model",
    "NotConvergedError",
    "Prepared",
    "carry_all",
    "distance",
    "drivers",
    "fates",
    "fates_of",
    "find_nvrtc_in",
    "fit",
    "fit_task",
    "growth_rates",
    "interpolate",
    "nvrtc_versions",
    "plot_transitions",
    "prepare",
    "resamples",
    "trace",
    "transitions",
    "transitions_per_point",
    "trends",
    "validate",
]

_Array = NDArray[np.floating[Any]]
_Frame = tuple[_Array, list[str], list[str]]
_Resamples = list[list[float]]
_Options = dict[str, Any]
_Interpolating = tuple[str | None, bool]
_PerCell = tuple[_Array, list[str] | None, list[str]]
_Scoring = tuple[_Interpolating, int, int]

class NotConvergedError(RuntimeError): ...

def fit(
    data: list[Any],
    reading: _Options,
    horizon: float | None,
    start: Model | None,
    settings: _Options,
    run: _Options,
) -> Model: ...
def validate(
    data: list[Any], reading: _Options, settings: _Options, scoring: _Scoring, run: _Options
) -> str: ...
def distance(
    data: tuple[Any, Any], reading: _Options, how: _Options, run: _Options
) -> tuple[float, list[_Array]]: ...
def prepare(
    data: list[Any], reading: _Options, settings: _Options, run: _Options
) -> tuple[Prepared, list[bytes]]: ...
def fit_task(task: bytes, settings: _Options, run: _Options) -> bytes: ...
def fates(model: Model, labels: Any, time: str | None, run: _Options) -> _PerCell: ...
def fates_of(
    model: Model, starts: Any, reading: _Options, fate: Any, run: _Options
) -> _PerCell: ...
def trace(model: Model, cells: Any, time: str, run: _Options) -> _PerCell: ...
def growth_rates(model: Model, run: _Options) -> _PerCell: ...
def carry_all(
    model: Model, values: Any, between: list[str], forward: bool, run: _Options
) -> _PerCell: ...
def interpolate(
    model: Model, values: Any, time: str, n: int | None, seed: int, run: _Options
) -> Any: ...
def trends(model: Model, values: Any, weights: Any, run: _Options) -> _Array: ...
def drivers(values: Any, reading: _Options, fate: Any, run: _Options) -> _Frame: ...
def resamples(
    model: Model, request: Any, numbers: tuple[int, int, int], seed: int, run: _Options
) -> _Resamples: ...
def transitions(
    model: Model, request: Any, resamples: _Resamples, run: _Options
) -> tuple[_Frame, list[int], list[_Array]]: ...
def transitions_per_point(model: Model, request: Any, run: _Options) -> _Frame: ...
def plot_transitions(model: Model, request: Any, resamples: _Resamples, run: _Options) -> str: ...

@final
class Prepared:
    def finish(self, results: list[bytes], run: _Options) -> Model: ...

@final
class Model:
    @staticmethod
    def from_bytes(bytes: bytes, device: str) -> Model: ...
    @staticmethod
    def joined(parts: list[Model], times: list[float] | None) -> Model: ...
    def to_bytes(self, run: _Options) -> bytes: ...
    def save(self, path: str | PathLike[str], run: _Options) -> None: ...
    def report(self, run: _Options) -> str: ...
    def outline(self) -> str: ...
    def summary(self, run: _Options) -> str: ...
    def row_count(self) -> int: ...
    def warnings(self) -> list[str]: ...
    def times(self) -> list[float]: ...
    def sample(
        self, paths: _Options, reading: _Options, run: _Options
    ) -> tuple[_Array, list[Any]]: ...
    def evaluate(
        self,
        what: tuple[str, str],
        data: Any,
        reading: _Options,
        time: str | None,
        reverse: bool,
        run: _Options,
    ) -> _Array: ...
    def carry(
        self,
        values: _Array,
        index: list[str] | None,
        between: list[str],
        forward: bool,
        run: _Options,
    ) -> _Array: ...
    def growth(self, time: str, run: _Options) -> _Array: ...
    def drift_by_row(self, data: Any, reading: _Options, how: Any, run: _Options) -> _Array: ...
    def coupling(
        self, between: list[str], mass: float, most: int | None, run: _Options
    ) -> tuple[Any, tuple[int, int]]: ...
    def validate(self, settings: _Options, scoring: _Scoring, run: _Options) -> str: ...
    def plot(
        self, times: list[str], shown: Any, paths: _Interpolating, seed: int, run: _Options
    ) -> str: ...

def find_nvrtc_in(directory: str) -> None: ...
def nvrtc_versions() -> list[tuple[int, int]]: ...

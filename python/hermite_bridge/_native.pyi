from os import PathLike
from typing import Any, final

import numpy as np
from numpy.typing import NDArray

__all__ = [
    "Model",
    "NotConvergedError",
    "distance",
    "find_nvrtc_in",
    "fit",
    "nvrtc_versions",
    "validate",
]

_Array = NDArray[np.float64]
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
    data: tuple[Any, Any], reading: _Options, metric: str, seed: int, run: _Options
) -> float: ...

@final
class Model:
    @staticmethod
    def from_bytes(bytes: bytes, device: str) -> Model: ...
    def to_bytes(self) -> bytes: ...
    def save(self, path: str | PathLike[str]) -> None: ...
    def report(self) -> str: ...
    def summary(self) -> str: ...
    def warnings(self) -> list[str]: ...
    def times(self) -> list[float]: ...
    def sample(
        self, paths: _Options, reading: _Options, run: _Options
    ) -> tuple[_Array, NDArray[np.uintp], NDArray[np.uintp]]: ...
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
    def transitions(
        self, between: list[str], reverse: bool, per_point: bool, run: _Options
    ) -> tuple[_Array, list[str], list[str]]: ...
    def coupling(
        self, between: list[str], mass: float, run: _Options
    ) -> tuple[tuple[int, int], Any]: ...
    def fates(self, labels: Any, time: str | None, run: _Options) -> _PerCell: ...
    def trace(self, cells: Any, time: str, run: _Options) -> _PerCell: ...
    def drivers(
        self, values: Any, reading: _Options, fate: Any, run: _Options
    ) -> tuple[_Array, list[str], list[str]]: ...
    def validate(self, settings: _Options, scoring: _Scoring, run: _Options) -> str: ...
    def plot(
        self, times: list[str], columns: list[str], paths: _Interpolating, seed: int, run: _Options
    ) -> str: ...

def find_nvrtc_in(directory: str) -> None: ...
def nvrtc_versions() -> list[tuple[int, int]]: ...

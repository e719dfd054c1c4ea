"""Arrays, data frames and AnnData objects, taken apart for the native module.

Nothing here decides what a column is for. Frames and AnnData are known by their attributes, so that
neither library need be installed.
"""

import os
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.floating[Any]]
#: A column's name or a file; or a value for each point, which a Series gives by its index.
PerPoint = str | os.PathLike[str] | ArrayLike | None
#: Floats, integers, or text and whether it may turn out to be numbers.
Cells = Array | NDArray[np.int64] | tuple[list[str], bool]
Parts = dict[str, Any]


def as_text(value: object) -> str:
    """A cell or a time as a file would spell it. A missing one is empty."""
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else str(value).removesuffix(".0")
    if isinstance(value, np.timedelta64) and not np.isnat(value):
        return f"{value / np.timedelta64(1, 'D')} days"
    text = value.decode() if isinstance(value, bytes) else str(value)
    is_missing = value is None or value is np.ma.masked or text in ("<NA>", "NaT")
    return "" if is_missing else text


def detached(values: Any) -> Any:
    """PyTorch's tensor as an array or a number, wherever it is and whatever it tracks."""
    if not hasattr(values, "detach"):
        return values
    tensor = values.detach().cpu()
    # NumPy has no bfloat16.
    is_half = tensor.is_floating_point() and tensor.element_size() < 4
    return (tensor.float() if is_half else tensor).numpy()[()]


def is_single(data: Any) -> bool:
    """Whether it is an array or a tensor of float32, or a list of such."""
    if isinstance(data, list | tuple):
        return bool(data) and all(is_single(part) for part in data)
    return str(getattr(data, "dtype", "")).endswith("float32")


def in_precision(result: Array, single: bool) -> Array:
    return result.astype(np.float32) if single else result


def as_floats(values: Any) -> Array:
    """Any real array in C's order, in single precision if it has no more."""
    values = detached(values)
    if np.ma.is_masked(values):
        raise ValueError("some values are masked")
    array = np.asarray(values)
    if array.dtype.kind not in "fiubO" or array.ndim == 0:
        raise ValueError(f"needs real numbers, a point to a row, not {array.dtype} {array.shape}")
    return np.require(array, np.float32 if array.dtype == np.float32 else np.float64, ["C", "A"])


def _cells(column: Any) -> Cells:
    values = np.asarray(column)
    is_category = str(getattr(column, "dtype", "")).lower().startswith(("categor", "enum"))
    if not is_category and not np.ma.is_masked(column):
        if values.dtype.kind == "f" and not _has_nullable_integers(column):
            return values.astype(np.float64)
        if values.dtype.kind in "iu" and np.can_cast(values.dtype, np.int64):
            return values.astype(np.int64)
    return [as_text(value) for value in column], not is_category


def _has_nullable_integers(column: Any) -> bool:
    """NumPy sees floats, which would round a long ID."""
    return getattr(getattr(column, "dtype", None), "kind", "f") in "iu"


def _index(data: Any) -> tuple[str, Cells] | None:
    """The index of a frame or a Series. That of a list is a method."""
    index: Any = getattr(data, "index", None)
    if not hasattr(index, "dtype"):
        return None
    name = "index" if index.name is None else str(index.name)
    return name, _cells(index) if index.dtype.kind in "iu" else (keys(index), False)


def keys(index: Any) -> list[str]:
    return [as_text(key) for key in index]


def matrix_parts(matrix: Any, names: Any = None) -> Parts:
    if hasattr(matrix, "to_memory"):
        matrix = matrix.to_memory()
    names = None if names is None else keys(names)
    if not hasattr(matrix, "tocsr"):
        values = as_floats(matrix)
        return {"shape": values.shape, "values": values, "names": names}
    rows = matrix.tocsr()
    return {
        "shape": rows.shape,
        "indptr": rows.indptr.astype(np.uintp),
        "indices": rows.indices.astype(np.uint32),
        "values": as_floats(rows.data),
        "names": names,
    }


class _Plain:
    """An array or a data frame."""

    def __init__(self, data: Any) -> None:
        self._data = data

    def parts(self) -> Parts:
        data = self._data
        if not hasattr(data, "columns"):
            return matrix_parts(data)
        pairs = (
            data.items() if hasattr(data, "items") else ((key, data[key]) for key in data.columns)
        )
        return {
            "index": _index(data),
            "columns": [(str(key), _cells(cells)) for key, cells in pairs],
        }


class _Numbers(_Plain):
    """The same, all of whose columns are values."""

    def parts(self) -> Parts:
        return matrix_parts(self._data, getattr(self._data, "columns", None))


class _Annotated:
    """AnnData, whose parts are converted only as they are asked for."""

    def __init__(self, data: Any) -> None:
        self._data = data

    def matrices(self) -> list[str]:
        data = self._data
        # Asking a view or a file for X would copy or read it.
        has_x = data.n_vars > 0
        return [
            *(f"obsm/{key}" for key in sorted(data.obsm)),
            *(["X"] if has_x else []),
            *(f"layers/{key}" for key in sorted(key for key in data.layers if key is not None)),
            *([] if data.raw is None else ["raw/X"]),
        ]

    def matrix(self, path: str) -> Parts:
        data, (group, _, key) = self._data, path.partition("/")
        if group == "obsm":
            return matrix_parts(data.obsm[key], getattr(data.obsm[key], "columns", None))
        owner = data.raw if group == "raw" else data
        matrix = data.layers[key] if group == "layers" else owner.X
        if matrix is None:
            raise ValueError("it has no X")
        return matrix_parts(matrix, owner.var_names)

    def index(self) -> tuple[str, Cells]:
        return self._data.obs.index.name or "_index", (keys(self._data.obs.index), False)

    def annotations(self) -> list[str]:
        return keys(self._data.obs.columns)

    def annotation(self, name: str) -> Cells:
        return _cells(self._data.obs.iloc[:, self.annotations().index(name)])


def as_source(name: str, data: Any, only_values: bool = False) -> Any:
    """A path, or the name that messages give some data, and its wrapper."""
    if isinstance(data, str | os.PathLike):
        return data
    plain = _Numbers if only_values else _Plain
    return name, (_Annotated if hasattr(data, "obsm") else plain)(data)


def as_sources(data: Any) -> list[Any]:
    """One table of several times, or a list of one for each."""

    def is_table(item: Any) -> bool:
        return isinstance(item, str | os.PathLike) or hasattr(item, "obsm") or np.ndim(item) == 2

    if isinstance(data, list | tuple) and data and is_table(data[0]):
        return [as_source(f"data[{k}]", item) for k, item in enumerate(data)]
    return [as_source("data", data)]


def per_point(name: str, values: PerPoint) -> str | Parts | None:
    if values is None or isinstance(values, str | os.PathLike):
        return None if values is None else os.fspath(values)
    if np.ndim(values) != 1:
        raise ValueError(f"{name}: needs a column's name, or one value for each point")
    cells = _cells(detached(values))
    if isinstance(cells, tuple) and name in ("id_column", "label_column"):
        cells = cells[0], False
    return {"index": _index(values), "columns": [("values", cells)]}

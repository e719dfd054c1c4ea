"""Arrays, data frames and AnnData objects, taken apart for the native module.

Nothing here decides what a column is for. Frames and AnnData are known by their attributes, so that
neither library need be installed.
"""

import os
from collections.abc import Callable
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
    value = getattr(value, "start_time", value)  # A period counts from its start.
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


def index_parts(data: Any) -> tuple[str, Cells] | None:
    """The index of a frame or a Series. That of a list is a method."""
    return as_index(getattr(data, "index", None))


def as_index(index: Any) -> tuple[str, Cells] | None:
    if not hasattr(index, "dtype"):
        return None
    return "index" if index.name is None else str(index.name), _keys(index)


def _keys(index: Any) -> Cells:
    is_whole = getattr(getattr(index, "dtype", None), "kind", None) in ("i", "u")
    return _cells(index) if is_whole else (keys(index), False)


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

    def _column(self, column: Any) -> Cells:
        return _cells(column)

    def parts(self) -> Parts:
        data = self._data
        if not hasattr(data, "columns"):
            return matrix_parts(data)
        pairs = (
            data.items() if hasattr(data, "items") else ((key, data[key]) for key in data.columns)
        )
        return {
            "index": index_parts(data),
            "columns": [(str(key), self._column(cells)) for key, cells in pairs],
        }


class _Numbers(_Plain):
    """The same, or a Series, of values. Booleans count as numbers."""

    def _column(self, column: Any) -> Cells:
        is_boolean = str(getattr(column, "dtype", "")).lower().startswith("bool")
        return as_floats(column) if is_boolean else _cells(column)

    def parts(self) -> Parts:
        if np.ndim(self._data) not in (1, 2):
            raise ValueError(f"needs a row for each cell, not the shape {np.shape(self._data)}")
        if hasattr(self._data, "columns"):
            return super().parts()
        matrix, index = matrix_parts(self._data), index_parts(self._data)
        return matrix if index is None else {"index": index, "matrix": matrix}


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
        return matrix_parts(matrix, names_of(owner))

    def loadings(self) -> Parts | None:
        return matrix_parts(self._data.varm["PCs"]) if "PCs" in self._data.varm else None

    def index(self) -> tuple[str, Cells]:
        return self._data.obs.index.name or "_index", (keys(self._data.obs.index), False)

    def annotations(self) -> list[str]:
        return keys(self._data.obs.columns)

    def annotation(self, name: str) -> Cells:
        return _cells(self._data.obs.iloc[:, self.annotations().index(name)])


def whole(data: Any) -> Any:
    """AnnData's `raw` as AnnData of its own. Anything else stays as it is."""
    return data.to_adata() if hasattr(data, "to_adata") else data


def as_source(name: str, data: Any, only_values: bool = False) -> Any:
    """A path, or the name that messages give some data, and its wrapper."""
    if isinstance(data, str | os.PathLike):
        return data
    plain = _Numbers if only_values else _Plain
    data = whole(data)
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
    if isinstance(cells, tuple) and name in ("id_column", "label_column", "group_column"):
        cells = cells[0], False
    return {"index": index_parts(values), "columns": [("values", cells)]}


def index_of(data: Any) -> Any:
    """That of a Series, a frame, AnnData or a list of tables; or None."""
    if isinstance(data, list | tuple):
        parts = [index_of(part) for part in data]
        is_whole = parts and all(part is not None for part in parts)
        return parts[0].append(parts[1:]) if is_whole else None
    index: Any = getattr(data, "obs_names" if hasattr(data, "obs_names") else "index", None)
    return index if hasattr(index, "dtype") else None


def names_of(values: Any) -> Any:
    """Those of the columns, or None."""
    if not hasattr(values, "var_names"):
        return getattr(values, "columns", None)
    # anndata leaves the genes of SeuratDisk's files in a column, and numbers them.
    return values.var.get("_index", values.var_names)


def per_cell(name: str, values: Any, convert: Callable[[Any], Any]) -> Any:
    """A value for each cell, and their index if they have one."""
    if np.ndim(values) != 1:
        raise ValueError(f"{name}: needs one value for each cell, such as a column of obs")
    return [convert(value) for value in detached(values)], index_parts(values)


def as_labels(labels: Any) -> Any:
    return None if labels is None else per_cell("labels", labels, as_text)


def as_set(cells: Any) -> Any:
    """A label, a mask, or some keys of an index."""
    if np.ndim(cells) == 0:
        return as_text(cells)
    texts = keys(cells)
    # A list of cells does not name the same two over and over.
    is_binary = len(texts) > 2 and set(texts) <= {"0", "1"}
    if is_binary or (texts and set(texts) <= {"True", "False", ""}):
        return per_cell("cells", cells, lambda value: as_text(value) in ("True", "1"))
    return "index", _keys(np.asarray(cells) if isinstance(cells, list | tuple) else cells)

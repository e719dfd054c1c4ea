"""Arrays, data frames and AnnData objects, as the native module takes them.

Frames and AnnData are known by their attributes, so that neither library need be installed.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native

Array = NDArray[np.float64]
#: A column's name, or a value for each point.
PerPoint = str | ArrayLike | None


def as_matrix(name: str, values: Any) -> Array:
    """Any real array as C-ordered float64 rows. A vector is points on the line."""
    if np.ma.is_masked(values):
        raise ValueError(f"{name}: some values are masked")
    array = np.asarray(values.toarray() if hasattr(values, "toarray") else values)
    if array.dtype.kind not in "fiub" or array.ndim not in (1, 2):
        raise ValueError(
            f"{name}: needs real numbers, a point to a row, not {array.dtype} {array.shape}"
        )
    return np.require(array[:, None] if array.ndim == 1 else array, np.float64, ["C", "A"])


def is_missing(value: object) -> bool:
    return value is None or str(value) in ("nan", "<NA>", "NaT")


def _cells(column: Any, is_text: bool) -> Array | list[str]:
    values = np.asarray(column)
    # A nullable pandas column is of numbers, though NumPy sees objects.
    if not is_text and getattr(getattr(column, "dtype", None), "kind", values.dtype.kind) in "fiu":
        if hasattr(column, "isna"):
            values = column.to_numpy(dtype=np.float64, na_value=np.nan)
        return np.ascontiguousarray(values, np.float64)
    return ["" if is_missing(value) else str(value) for value in column]


def _embedding(data: Any, key: str | None) -> Any:
    if key == "X" or (key is None and not data.obsm):
        return data.X
    if (key or "X_pca") not in data.obsm:
        raise ValueError(
            f"embedding: there is no {key or 'X_pca'}; pick one of {[*data.obsm, 'X']}"
        )
    return data.obsm[key or "X_pca"]


def as_data(
    name: str,
    data: Any,
    *,
    embedding: str | None = None,
    columns: Sequence[str] | None = None,
    expected: tuple[list[str] | None, str | None] = (None, None),
    ignored: Sequence[PerPoint] = (),
    **per_point: PerPoint,
) -> _native.Data:
    """`per_point` has any of id_column, label_column, time_column and weight_column."""
    frame, coordinates = None, None
    if hasattr(data, "obsm"):
        frame, coordinates = data.obs, as_matrix(name, _embedding(data, embedding))
    elif hasattr(data, "columns"):
        frame = data
    else:
        coordinates = as_matrix(name, data)

    table = [] if frame is None else [(str(key), frame[key]) for key in frame.columns]
    if frame is not None and np.asarray(getattr(frame, "index", [0])).dtype.kind in "OU":
        table.insert(0, ("", frame.index))
    roles: dict[str, Any] = dict.fromkeys(
        ["id_column", "label_column", "time_column", "weight_column"]
    )
    for role, value in per_point.items():
        roles[role] = value
        if value is not None and not isinstance(value, str):
            if np.ndim(value) != 1:
                raise ValueError(f"{name}: needs one {role.removesuffix('_column')} for each point")
            roles[role] = f"the {role.removesuffix('_column')} array"
            table.append((roles[role], value))
    texts = {roles["id_column"], roles["label_column"], "id"}
    roles["columns"] = None if columns is None else [str(column) for column in columns]
    roles |= {"expected": expected, "ignored": [key for key in ignored if isinstance(key, str)]}
    cells = [(key, _cells(column, key in texts)) for key, column in table]
    return _native.Data(name, coordinates, cells, roles)

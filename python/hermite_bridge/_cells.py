"""Values for each cell, brought into the order of a pandas index, which no model file holds."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ._inputs import Parts, as_floats, as_text, detached, keys, matrix_parts

#: A value for each cell, and their index if it is still to be matched with IDs.
Column = tuple[list[object], list[str] | None]


def index_of(data: Any) -> Any:
    """That of a Series, a frame, AnnData or a list of tables; or None."""
    if isinstance(data, list | tuple):
        parts = [index_of(part) for part in data]
        is_whole = parts and all(part is not None for part in parts)
        return parts[0].append(parts[1:]) if is_whole else None
    index: Any = getattr(data.obs if hasattr(data, "obsm") else data, "index", None)
    return index if hasattr(index, "dtype") else None


def in_order(name: str, cells: list[object], own: Any, wanted: Any) -> Column:
    """Cells under the index `own` in the order of the index `wanted`, where there are both."""
    if own is None or wanted is None:
        return cells, None if own is None else keys(own)
    if own.equals(wanted):
        return cells, None
    if not (own.is_unique and wanted.is_unique):
        raise ValueError(
            f"{name}: an index with repeats must be the same on both sides; "
            "pass an array in the order of the data"
        )
    places = own.get_indexer(wanted)
    if (places < 0).any():
        raise ValueError(f"{name}: it has no value for the index {wanted[places.argmin()]}")
    return [cells[place] for place in places], None


def per_cell(name: str, values: Any, convert: Callable[[Any], object], wanted: Any) -> Column:
    if np.ndim(values) != 1:
        raise ValueError(f"{name}: needs one value for each cell, such as a column of obs")
    cells = [convert(value) for value in detached(values)]
    return in_order(name, cells, index_of(values), wanted)


def matrix_of(values: Any) -> Any:
    """The `X` of AnnData, or else the values themselves."""
    matrix = values.X if hasattr(values, "obsm") else values
    if matrix is None:
        raise ValueError("values: has no X")
    return matrix.to_memory() if hasattr(matrix, "to_memory") else matrix


def names_of(values: Any) -> Any:
    """Those of the columns, or None."""
    return getattr(values, "var_names" if hasattr(values, "obsm") else "columns", None)


def as_values(values: Any, wanted: Any) -> tuple[Parts, Column]:
    """A matrix with a row for each cell, and those rows in the order of the index `wanted`."""
    matrix = matrix_of(values)
    shape = np.shape(matrix)
    if len(shape) not in (1, 2):
        raise ValueError(f"values: needs a row for each cell, not the shape {shape}")
    parts = matrix_parts(as_floats(matrix)[:, None] if len(shape) == 1 else matrix)
    return parts, in_order("values", list(range(shape[0])), index_of(values), wanted)


def as_set(cells: Any, index: Any) -> str | Column | list[str]:
    """A label, a mask, or where there is no `index` to find them in, IDs."""
    if np.ndim(cells) == 0:
        return as_text(cells)
    texts = keys(cells)
    # A list of cells does not name the same two over and over.
    is_binary = len(texts) > 2 and set(texts) <= {"0", "1"}
    if is_binary or (texts and set(texts) <= {"True", "False", ""}):
        return per_cell("cells", cells, lambda value: as_text(value) in ("True", "1"), index)
    if index is None:
        return texts
    known, chosen = keys(index), set(texts)
    if unknown := chosen.difference(known):
        raise ValueError(f"cells: {min(unknown)} is not in the index of the data")
    return [key in chosen for key in known], None

"""Square matrices as people keep them: labelled, as one triangle, or condensed."""

import math
from typing import Any

import numpy as np

from .arrays import dense_matrix, row_blocks, unmasked
from .labels import index_labels, positions
from .resources import require_memory
from .types import Array

# The diagonal is judged from so many rows.
_JUDGED_ROWS = 200


def from_condensed(vector: Any) -> Array:
    values = unmasked(vector).astype(float)
    size = (1 + math.isqrt(1 + 8 * len(values))) // 2
    if size * (size - 1) // 2 != len(values):
        raise ValueError(
            f"{len(values)} values are not one for each pair of some items; give pairs"
        )
    matrix = np.full((size, size), np.nan)
    matrix[np.triu_indices(size, 1)] = values
    return matrix


def labelled_square(name: str, matrix: Any) -> tuple[Array, list[Any] | None]:
    """A DataFrame's columns are put in the order of its index, if they have the same labels."""
    array, labels = dense_matrix(name, matrix), index_labels(matrix)
    if array.shape[0] != array.shape[1]:
        raise ValueError(f"{name} must be square, but has shape {array.shape}")
    if not hasattr(matrix, "iloc") or (across := index_labels(matrix.iloc[:0].T)) is None:
        return array, labels
    order = positions(labels or range(len(array)), across)
    if order.min() >= 0:
        return (array if (np.diff(order) > 0).all() else array[:, order]), labels
    if labels is not None and order.max() >= 0:
        raise ValueError(f"{name} has a row for {labels[int(order.argmin())]!r}, but no column")
    return array, labels or across


def _is_empty_above(array: Array) -> bool:
    def empty(first: int, block: Array) -> bool:
        above = np.triu(block, first + 1)
        return not ((above != 0) & ~np.isnan(above)).any()

    return all(empty(*part) for part in row_blocks(array))


def square_matrix(
    name: str, matrix: Any, similarity: bool = False
) -> tuple[Array, list[Any] | None]:
    """With a triangle mirrored, and its labels. It is refused if it runs the wrong way."""
    array, labels = labelled_square(name, matrix)
    if (lower := _is_empty_above(array)) != _is_empty_above(array.T):
        require_memory(3 * array.nbytes, f"mirroring {name}")
        array = np.where(np.tri(len(array), dtype=bool) == lower, array, array.T)
    rows = np.arange(len(array))[:: 1 + len(array) // _JUDGED_ROWS]
    some = array[rows].astype(float) * (-1 if similarity else 1)
    own = some[np.arange(len(rows)), rows, None]
    # A diagonal of zeros or of infinities may only have been filled in.
    if np.isfinite(own).all() and own.any() and not (some > own).any() and (some < own).any():
        advice = (
            "leave out similarity"
            if similarity
            else (
                "it holds similarity. Pass its largest value minus it, or give similarity=True"
                " where that is an option"
            )
        )
        raise ValueError(
            f"the diagonal of {name} is its {'least' if similarity else 'largest'}: {advice}"
        )
    return array, labels

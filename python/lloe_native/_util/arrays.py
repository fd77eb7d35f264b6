"""Users' dense and sparse matrices, checked and in the forms that the core borrows."""

import mmap
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._native import core
from .types import Array

# Squares of larger values overflow.
_LARGEST = 1e150


@dataclass(frozen=True)
class SparseRows:
    """Compressed sparse rows, held as plain arrays so that loading them needs no SciPy."""

    offsets: Array
    columns: Array
    values: Array
    width: int

    @classmethod
    def of(cls, name: str, matrix: Any) -> SparseRows:
        _require_numbers(name, matrix)
        rows = checked_csr(name, matrix).astype(np.float64, copy=False)
        rows.sum_duplicates()
        if rows.shape[1] >= 2**31:
            raise ValueError(f"{name} has {rows.shape[1]} columns; the limit is {2**31 - 1}")
        offsets, columns = rows.indptr.astype(np.int64), rows.indices.astype(np.int32, copy=False)
        return cls(offsets, columns, rows.data, rows.shape[1])

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.offsets) - 1, self.width

    @classmethod
    def from_dense(cls, array: Array) -> SparseRows:
        rows, columns = np.nonzero(array)
        offsets = np.searchsorted(rows, np.arange(len(array) + 1))
        return cls(
            offsets, columns.astype(np.int32), array[rows, columns].astype(float), array.shape[1]
        )

    def to_dense(self) -> Array:
        array = np.zeros(self.shape)
        array[self.owners(), self.columns] = self.values
        return array

    def __getitem__(self, rows: Array | slice) -> SparseRows:
        starts = self.offsets[:-1][rows]
        lengths = self.offsets[1:][rows] - starts
        offsets = np.concatenate([[0], np.cumsum(lengths)])
        taken = np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])
        return SparseRows(offsets, self.columns[taken], self.values[taken], self.width)

    def owners(self) -> Array:
        """The row of each stored value."""
        return np.repeat(np.arange(self.shape[0]), np.diff(self.offsets))

    def native(self) -> core.SparseArrays:
        return core.SparseArrays(self.offsets, self.columns, self.values)


def checked_csr(name: str, matrix: Any) -> Any:
    """A copy in CSR form. SciPy's conversions trust the indices, so those are checked first."""
    try:
        own = matrix.copy()
        if hasattr(own, "indptr"):
            own.check_format(full_check=True)
            if (np.diff(own.indptr) < 0).any():
                raise ValueError("indptr must not decrease")
        own = own.tocsr()
        own.check_format(full_check=True)
    except ValueError as error:
        raise ValueError(f"{name} is a malformed sparse matrix: {error}") from None
    return own


def is_sparse(matrix: object) -> bool:
    return hasattr(matrix, "tocsr")


def _require_numbers(name: str, array: Any) -> None:
    if array.ndim != 2:
        raise ValueError(f"{name} must be a two-dimensional array, but has shape {array.shape}")
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, not {array.dtype}")


def unmasked(values: Any) -> Array:
    """As an array, with NaN for masked entries. Booleans then become objects, to stay booleans."""
    if not (hasattr(values, "filled") and values.mask.any()):
        return np.asarray(values)
    return np.asarray(values.astype(object if values.dtype.kind in "bO" else float).filled(np.nan))


def dense_matrix(name: str, matrix: Any) -> Array:
    """A view of the input, unless it is masked or holds Python objects."""
    array = unmasked(matrix)
    if array.dtype == object:
        try:
            array = array.astype(float)
        except (TypeError, ValueError) as error:
            raise TypeError(f"{name} must hold real numbers: {error}") from None
    _require_numbers(name, array)
    return array


def row_blocks(array: Array) -> Iterator[tuple[int, Array]]:
    """Stretches of rows that fit the cache, each with its first row's number."""
    step = max(1, 2**17 // max(1, array.shape[1]))
    for first in range(0, len(array), step):
        yield first, array[first : first + step]


def _refuse_row(name: str, row: int, zero: bool = False) -> None:
    if zero:
        raise ValueError(f"row {row} of {name} is a zero vector, which has no cosine distance")
    raise ValueError(f"row {row} of {name} holds NaN, infinity or a value beyond {_LARGEST:g}")


def _in_range(values: Array) -> Array:
    return np.asarray(np.abs(values.astype(float)) <= _LARGEST)


def vectors(name: str, matrix: Any, metric: str) -> Array | SparseRows:
    """The rows, if the metric is defined for all of them."""
    rows: Array | SparseRows
    if is_sparse(matrix):
        rows = SparseRows.of(name, matrix)
    else:
        rows = matrix if isinstance(matrix, SparseRows) else dense_matrix(name, matrix)
    if rows.shape[1] == 0:
        raise ValueError(f"{name} has no columns: its shape is {rows.shape}")
    if isinstance(rows, SparseRows):
        if not (fine := _in_range(rows.values)).all():
            _refuse_row(name, rows.owners()[fine.argmin()])
        if metric == "cosine":
            filled = np.bincount(rows.owners(), rows.values != 0, rows.shape[0]) > 0
            if not filled.all():
                _refuse_row(name, int(filled.argmin()), zero=True)
        return rows
    for first, block in row_blocks(rows):
        if rows.dtype.kind == "f" and not (
            float(block.min()) >= -_LARGEST and float(block.max()) <= _LARGEST
        ):
            _refuse_row(name, first + int(_in_range(block).all(axis=1).argmin()))
        if metric == "cosine" and not np.all(nonzero := block.any(axis=1)):
            _refuse_row(name, first + int(np.argmin(nonzero)), zero=True)
    return rows


@dataclass(frozen=True)
class MappedView:
    """Where a memory-mapped array lies in its file, so that another process can map it too."""

    path: str
    offset: int
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    private: bool  # a copy on write, which may differ from the file

    @classmethod
    def of(cls, array: object) -> MappedView | None:
        root = array
        while isinstance(root, np.ndarray) and not isinstance(root.base, mmap.mmap):
            root = root.base
        if not (isinstance(array, np.ndarray) and isinstance(root, np.memmap)):
            return None
        if root.filename is None:
            return None
        offset = root.offset + array.ctypes.data - root.ctypes.data
        return cls(
            str(root.filename),
            offset,
            array.dtype.str,
            array.shape,
            array.strides,
            root.mode == "c",
        )

    def open(self, file: Array | None = None) -> Array:
        file = np.memmap(self.path, mode="r") if file is None else file
        return np.ndarray(self.shape, self.dtype, file, self.offset, self.strides)


def overlap(first: Array, second: Array) -> bool:
    """Whether the arrays may share memory, or bytes of a file that each of them maps."""
    one, other = MappedView.of(first), MappedView.of(second)
    with suppress(OSError):  # a mapped file may have been deleted
        if one and other and not one.private and os.path.samefile(one.path, other.path):
            file = np.memmap(one.path, mode="r")
            first, second = one.open(file), other.open(file)
    return bool(np.may_share_memory(first, second))

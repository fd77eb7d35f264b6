"""Things that can answer "is a nearer to b or to c?"."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ._model.answers import answer_codes
from ._native import core
from ._util import checks
from ._util.arrays import SparseRows, checked_csr, dense_matrix, is_sparse, row_blocks, vectors
from ._util.labels import column_names, index_labels
from ._util.matrices import labelled_square, square_matrix
from ._util.types import Array

METRICS = ("euclidean", "cosine", "manhattan")
# Enough to hide the cost of a call, and few enough that a callback's temporaries stay small.
DEFAULT_BATCH = 32768


class Oracle(ABC):
    """What the four oracles share. They pickle, if a callback does."""

    n_items: int
    labels: list[Any] | None = None

    @cached_property
    def _native(self) -> core.Oracle:
        return self._build()

    @abstractmethod
    def _build(self) -> core.Oracle: ...

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_native"}

    def __len__(self) -> int:
        return self.n_items

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.n_items:,} items>"


def native_vectors(head: Array | SparseRows, tail: Array | SparseRows, metric: str) -> core.Oracle:
    """An oracle over the rows of `head`, then those of `tail`."""
    code = getattr(core.Metric, metric)
    if isinstance(head, SparseRows) and isinstance(tail, SparseRows):
        return core.sparse_oracle(head.native(), tail.native(), code)
    return core.dense_oracle(head, tail, code)


class VectorOracle(Oracle):
    """Compares distances between vectors.

    Args:
        X: Dense, memory-mapped or SciPy sparse rows. A dense array is read in place, so it must not
            change while the oracle is in use.
        metric: "euclidean", "cosine" or "manhattan".
    """

    def __init__(self, X: Any, metric: str = "euclidean") -> None:
        self.metric = checks.one_of("metric", metric, METRICS)
        self.data = vectors("X", X, metric)
        self.n_items, self.labels = self.data.shape[0], index_labels(X)
        self._columns = column_names(X)

    def _build(self) -> core.Oracle:
        return native_vectors(self.data, self.data[:0], self.metric)


class MatrixOracle(Oracle):
    """Compares dissimilarities: row a of `D` is the view from a, and NaN is unknown.

    A triangle is mirrored, and a DataFrame keeps its labels.
    """

    def __init__(self, D: Any) -> None:
        if is_sparse(D):
            raise TypeError("D must be dense, with NaN for unknown; for edges use GraphOracle")
        self.data, self.labels = square_matrix("D", D)
        self.n_items = len(self.data)

    def _build(self) -> core.Oracle:
        return core.matrix_oracle(self.data)


class GraphOracle(Oracle):
    """Compares shortest paths in an undirected graph.

    Args:
        adjacency: Edge lengths. As in SciPy's csgraph, an edge is any stored entry of a sparse
            matrix, or a nonzero entry of a dense one. An edge given both ways has the shorter
            length.
        max_depth: A path length. An item beyond it is farther than one within it, and two such
            items cannot be told apart.
    """

    def __init__(self, adjacency: Any, max_depth: float | None = None) -> None:
        if max_depth is not None and not max_depth > 0:
            raise ValueError(f"max_depth must be positive or None, not {max_depth!r}")
        self.max_depth = np.inf if max_depth is None else float(max_depth)
        if is_sparse(adjacency):
            given = SparseRows.of("adjacency", adjacency)
        elif isinstance(adjacency, SparseRows):
            given = adjacency
        else:
            dense, self.labels = labelled_square("adjacency", adjacency)
            given = SparseRows.from_dense(dense)
        self.n_items = _square_size("adjacency", given.shape)
        starts, ends, lengths = given.owners(), given.columns, given.values
        if not (fine := lengths >= 0).all():
            raise ValueError(
                f"row {starts[fine.argmin()]} of adjacency holds NaN or a negative length"
            )
        edges = ((lengths > 0) | (starts != ends)) & (lengths < np.inf)
        starts, ends, lengths = starts[edges], ends[edges], lengths[edges]
        # Both directions; a search takes the shorter of two parallel edges by itself.
        sources = np.concatenate([starts, ends])
        order = np.argsort(sources, kind="stable")
        self.data = SparseRows(
            np.searchsorted(sources[order], np.arange(self.n_items + 1)),
            np.concatenate([ends, starts])[order].astype(np.int32),
            np.concatenate([lengths, lengths])[order],
            self.n_items,
        )

    def _build(self) -> core.Oracle:
        return core.graph_oracle(self.data.native(), self.max_depth)


class CallbackOracle(Oracle):
    """Asks a function, on the calling thread.

    Args:
        compare: `compare(a, b, c)` answers each question: negative or True if b is nearer to a,
            positive or False if c is, zero if they are equally near, NaN or None if it cannot tell.
        n_items: The number of items.
        batched: Whether it gets three equally long integer arrays, or else three ints.
        max_batch: The most questions in one call.
        labels, key: Names for the items and for the judge, so that a journal can refuse others.
    """

    def __init__(
        self,
        compare: Callable[..., Any],
        n_items: int,
        *,
        batched: bool = True,
        max_batch: int | None = None,
        labels: Sequence[Any] | None = None,
        key: str | None = None,
    ) -> None:
        if not callable(compare):
            raise TypeError(f"compare must be a function of (a, b, c), not {compare!r}")
        self.compare = compare
        self.n_items = checks.item_count(n_items)
        self.batched = batched
        self.max_batch = checks.optional_number("max_batch", max_batch, 1)
        self.labels = checks.distinct_labels(labels, self.n_items)
        self.key = key

    def _build(self) -> core.Oracle:
        return core.python_oracle(self._answerer(), self.n_items, self.max_batch or DEFAULT_BATCH)

    def _answerer(self) -> Callable[[Array, Array, Array], Array]:
        # Not a bound method: the collector could not see a cycle through the core.
        compare, batched = self.compare, self.batched

        def answer(a: Array, b: Array, c: Array) -> Array:
            if batched:
                return answer_codes(compare(a, b, c), len(a))
            questions = zip(a.tolist(), b.tolist(), c.tolist(), strict=True)
            return answer_codes([compare(*question) for question in questions], len(a))

        return answer


def _square_size(name: str, shape: tuple[int, ...]) -> int:
    if shape[0] != shape[1]:
        raise ValueError(f"{name} must be square, but has shape {shape}")
    return shape[0]


def _could_be_dissimilarities(array: Array | SparseRows) -> bool:
    if isinstance(array, SparseRows) or array.shape[0] != array.shape[1] or len(array) < 3:
        return False
    # Computed distances are symmetric, and zero from an item to itself, only up to rounding.
    tolerance = 1e-6 * np.nan_to_num(array[0].astype(float), posinf=0).max()
    return np.allclose(array.diagonal(), 0, atol=tolerance) and all(
        np.allclose(block, array[:, first : first + len(block)].T, atol=tolerance, equal_nan=True)
        for first, block in row_blocks(array)
    )


class AmbiguousArrayError(ValueError):
    """A bare array could stand for two oracles."""


def _ambiguous(other: str) -> AmbiguousArrayError:
    return AmbiguousArrayError(
        "a square, symmetric array with a zero diagonal is ambiguous: "
        f"pass {other}, or VectorOracle(array) if its rows are vectors"
    )


def as_oracle(source: Any, metric: str = "euclidean") -> Oracle:
    """An oracle itself, or the VectorOracle of a bare array."""
    if isinstance(source, Oracle):
        return source
    if callable(source):
        raise TypeError("wrap a function as CallbackOracle(compare, n_items)")
    if is_sparse(source):
        square = source.ndim == 2 and source.shape[0] == source.shape[1]
        rows = checked_csr("X", source) if square else None
        if rows is not None and not rows.diagonal().any() and (rows != rows.T).nnz == 0:
            raise _ambiguous("GraphOracle(array) for edge lengths")
    elif _could_be_dissimilarities(dense_matrix("X", source)):
        raise _ambiguous("MatrixOracle(array) for dissimilarities")
    return VectorOracle(source, metric)

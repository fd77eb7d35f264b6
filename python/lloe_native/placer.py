"""Serving: places new vectors with the reference alone."""

import math
from typing import Any

import numpy as np

from ._ask.held_out import error_rate, predict
from ._io.models import Stored, require
from ._io.output import output_points, written
from ._model.reference import UNLIMITED, Reference
from ._native import core
from ._place.driver import Placement, place_locally
from ._util.arrays import SparseRows, is_sparse, vectors
from ._util.checks import one_of
from ._util.geometry import random_margins
from ._util.labels import by_column_name
from ._util.random import Stream
from ._util.resources import using_threads
from ._util.types import NO_CAP, Array, PathLike
from .oracles import METRICS, native_vectors
from .report import warn_unplaced

# Triplets on which given vectors are checked against the points.
_CHECKS = 2000


class Placer:
    """Places vectors as the embedding that made it would. It holds the reference's own vectors.

    Get one from `Embedding.placer` or `load`. Threads may share it.
    """

    def __init__(
        self,
        reference: Reference,
        rows: Array | SparseRows,
        metric: str,
        columns: list[str] | None = None,
    ) -> None:
        self._reference, self._rows, self.metric, self._columns = reference, rows, metric, columns
        members = np.arange(len(reference.items), dtype=np.int32)
        self._placement = Placement(reference, native_vectors(rows, rows[:0], metric), members)

    def _require_agreement(self, known_error: float) -> None:
        """The vectors must order the reference about as its own oracle did."""
        points, size = self._reference.points, len(self._reference.items)
        stream, oracle = (
            Stream(0, "agreement"),
            native_vectors(self._rows, self._rows[:0], self.metric),
        )
        questions = stream.triplets(size, stream.integers(size, min(_CHECKS, size**3 // 6)))
        error, count = error_rate(
            core.Asker(oracle, NO_CAP).ask(questions), predict(points, questions)
        )
        expected = np.fmax(known_error, self._reference.noise.error(random_margins(points)))
        # Well above the map's own error, or halfway from it to chance, plus three standard errors.
        limit = min(1.5 * expected + 0.1, (expected + 0.5) / 2) + 1.5 / math.sqrt(max(count, 1))
        if not count or error > limit:
            raise ValueError(
                f"these vectors, under the {self.metric} metric, do not give the reference's order:"
                f" they disagree with its points on {error if count else 1:.0%} of triplets, where"
                f" about {expected:.0%} was expected. Pass the vectors and metric that were"
                " embedded, or ask the original oracle through place"
            )

    @property
    def n_features(self) -> int:
        return int(self._rows.shape[1])

    @property
    def n_components(self) -> int:
        return self._reference.dimension

    def place(
        self, X: Any, *, out: PathLike | Array | None = None, n_jobs: int | None = None
    ) -> Array:
        """Places new vectors, each by itself.

        Args:
            X: Dense, memory-mapped or SciPy sparse rows, or one vector. A DataFrame's columns go
                by name, if the placer was made from one.
            out, n_jobs: As for `embed`.

        Returns:
            A point for each row, or one point for one vector.
        """
        X = by_column_name("X", X, self._columns)
        if not is_sparse(X) and np.ndim(X) == 1:
            return np.asarray(self.place(np.asarray(X)[None], out=out, n_jobs=n_jobs)[0])
        rows = vectors("X", X, self.metric)
        if rows.shape[1] != self.n_features:
            raise ValueError(
                f"X has {rows.shape[1]} columns, but the placer's vectors have {self.n_features}"
            )
        shape = rows.shape[0], self.n_components
        with using_threads(n_jobs), output_points(out, shape, rows) as points:
            unplaced = place_locally(
                points, lambda part: self._place_rows(rows[part], UNLIMITED)[0]
            )
        warn_unplaced(unplaced.tolist())
        return written(out, points)

    def _place_rows(self, rows: Array | SparseRows, allowance: int) -> tuple[Array, int]:
        """The points, and the questions asked."""
        if isinstance(self._rows, SparseRows) != isinstance(rows, SparseRows):
            rows = rows.to_dense() if isinstance(rows, SparseRows) else SparseRows.from_dense(rows)
        asker = core.Asker(native_vectors(self._rows, rows, self.metric), NO_CAP)
        first = self._rows.shape[0]
        items = np.arange(first, first + rows.shape[0], dtype=np.int32)
        return self._placement.place_new(asker, items, allowance), asker.count

    def save(self, path: PathLike) -> None:
        """Writes a file for `load` at `path`. It holds the vectors of the reference's items."""
        rows = self._rows
        arrays = {"rows": rows}
        if isinstance(rows, SparseRows):
            arrays = {f"rows_{k}": getattr(rows, k) for k in ("offsets", "columns", "values")}
        header = {"kind": "placer", "metric": self.metric, "n_features": self.n_features}
        self._reference.store(stored := Stored(header | {"columns": self._columns}, arrays))
        stored.write(path)

    @classmethod
    def _restore(cls, stored: Stored) -> Placer:
        reference, width = Reference.restore(stored), int(stored.header["n_features"])
        size, metric = len(reference.items), one_of("metric", stored.header["metric"], METRICS)
        rows: Array | SparseRows
        if "rows" in stored.arrays:
            rows = stored.array("rows", "biuf", size, width)
        else:
            columns = stored.indices("rows_columns", width)
            offsets = stored.offsets("rows_offsets", size, len(columns))
            rows = SparseRows(
                offsets, columns, stored.array("rows_values", "f", len(columns)), width
            )
        names = stored.header.get("columns")
        require(names is None or len(names) == width, "the columns do not match")
        return cls(reference, vectors("the placer's vectors", rows, metric), metric, names)

    def __reduce__(self) -> tuple[Any, ...]:
        return Placer, (self._reference, self._rows, self.metric, self._columns)

    def __repr__(self) -> str:
        return (
            f"<Placer from {self.n_features} features to {self.n_components} dimensions,"
            f" {self.metric}>"
        )

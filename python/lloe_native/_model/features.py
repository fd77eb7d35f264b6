"""The items' features as a prior, and the function from features to points that a fit learns."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._io.models import Stored, require
from .._native import core
from .._util.arrays import SparseRows, vectors
from .._util.labels import column_names, index_labels, listed, positions
from .._util.procrustes import Similarity, widened
from .._util.random import Stream
from .._util.resources import require_memory
from .._util.types import Array

WITHOUT_FEATURES = "The answers alone gave the map. The features place only items that have none."
# Features with more columns are cut to so many principal components.
_MOST_COMPONENTS = 1024
# Single precision cannot tell a smaller share of the largest variance from none.
_NEGLIGIBLE = 1e-6
# Columns whose spreads differ by more are taken to be in different units.
_UNEVEN = 3.0
_RATIOS = 0.002 * 6.0 ** np.arange(8)
# Rows are transformed in blocks of about so many numbers.
_BLOCK = 2**20


@dataclass(frozen=True)
class FeatureRows:
    """Checked features, with their columns' names if they came in a DataFrame."""

    values: Array | SparseRows
    columns: list[str] | None

    @classmethod
    def of(cls, features: Any) -> FeatureRows:
        if isinstance(features, FeatureRows):
            return features
        return cls(vectors("features", features, "euclidean"), column_names(features))

    @classmethod
    def for_items(cls, features: Any, labels: Sequence[Any] | None, n_items: int) -> FeatureRows:
        """A DataFrame goes by label, and an array by position unless the labels are its row
        numbers.
        """
        own, index = cls.of(features), index_labels(features)
        size = own.values.shape[0]
        if labels is None and not (index and all(str(label).isdecimal() for label in index)):
            index = None
        if index is None and size == n_items:
            return own
        names = range(n_items) if labels is None else labels
        rows = positions(names, index or range(size))
        if rows.min() < 0 and index is None:
            raise ValueError(f"features has {size:,} rows, but there are {n_items:,} items")
        if rows.min() < 0:
            lacking = [names[k] for k in np.flatnonzero(rows < 0).tolist()]
            raise ValueError(f"features has no row for {len(lacking):,} item(s): {listed(lacking)}")
        return replace(own, values=own.values[rows])

    def dense(self, rows: slice = slice(None)) -> Array:
        part = self.values[rows]
        return part.to_dense() if isinstance(part, SparseRows) else part

    def digest(self) -> str:
        """The same for the same numbers, in single precision."""
        found = hashlib.sha256(repr(self.values.shape).encode())
        for block in self.blocks():
            found.update(self.dense(block).astype("<f4").tobytes())
        return found.hexdigest()

    def blocks(self) -> list[slice]:
        size, width = self.values.shape
        return [slice(k, k + 1 + _BLOCK // width) for k in range(0, size, 1 + _BLOCK // width)]


def _unit(rows: Array) -> Array:
    return np.asarray(rows / (np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None] + 1e-20))


@dataclass(frozen=True)
class FeatureMap:
    """With x = (features − mean) / spread: x · linear + unit(x · axes) · by_base + shift."""

    mean: Array
    spread: float
    linear: Array
    shift: Array
    axes: Array  # has no columns if the function is linear
    by_base: Array
    columns: list[str] | None

    def __call__(self, features: Any) -> Array:
        rows = FeatureRows.of(features)
        size, width = rows.values.shape
        if width != len(self.mean):
            raise ValueError(f"features has {width:,} columns, but the fit had {len(self.mean):,}")
        points, dimension = np.empty((size, len(self.shift))), len(self.shift)
        matrix = np.hstack([self.linear, self.axes]).astype(np.float32)
        for block in rows.blocks():
            found = core.row_products(_centred(rows.dense(block), self.mean, self.spread), matrix)
            if self.axes.size:
                found[:, :dimension] += core.row_products(_unit(found[:, dimension:]), self.by_base)
            np.add(found[:, :dimension], self.shift, out=points[block])
        return points

    def after(self, move: Similarity) -> FeatureMap:
        turn = replace(move, shift=0 * move.shift)
        return replace(
            self, linear=turn(self.linear), by_base=turn(self.by_base), shift=move(self.shift)
        )

    def store(self, stored: Stored) -> None:
        stored.header["features"] = {"spread": self.spread, "columns": self.columns}
        for name in ("mean", "linear", "shift", "axes", "by_base"):
            stored.arrays[f"feature_{name}"] = getattr(self, name)

    @classmethod
    def restore(cls, stored: Stored, dimension: int) -> FeatureMap:
        header, mean = stored.header["features"], stored.array("feature_mean", "f", None)
        axes = stored.array("feature_axes", "f", len(mean), None)
        require(
            header["spread"] > 0 and len(header["columns"] or mean) == len(mean),
            "the features do not match",
        )
        return cls(
            mean,
            header["spread"],
            stored.array("feature_linear", "f", len(mean), dimension),
            stored.array("feature_shift", "f", dimension),
            axes,
            stored.array("feature_by_base", "f", axes.shape[1], dimension),
            header["columns"],
        )


def _centred(rows: Array, mean: Array, spread: float) -> Array:
    """In single precision only afterwards, which a far offset would not survive."""
    centred = rows - (mean.astype(np.float32) if rows.dtype == np.float32 else mean)
    return np.multiply(centred, 1 / spread, out=np.empty(rows.shape, np.float32), casting="unsafe")


def _whitening(rows: Array) -> tuple[Array, Array]:
    """The principal axes of centred rows, and the norms of the scores along them."""
    squares, axes = core.symmetric_spectrum(core.row_products(rows.T, rows))
    kept = squares > _NEGLIGIBLE * squares[0]
    return axes[:, kept], np.sqrt(squares[kept])


def _principal_axes(rows: Array) -> Array:
    count = min(len(rows), _MOST_COMPONENTS)
    if rows.shape[1] <= count:
        return _whitening(rows)[0]
    # Within the span of some rows' random mixtures, which is exact if they are as many as the rows.
    mixtures = (
        np.eye(count)
        if count == len(rows)
        else core.row_products(rows, Stream(0, "features").jitter(rows.shape[1], count))
    )
    basis = core.row_products(rows.T, mixtures)
    axes, norms = _whitening(basis)
    basis = core.row_products(basis, axes / norms)
    return core.row_products(basis, _whitening(core.row_products(rows, basis))[0])


def _triplet_signs(points: Array, questions: Array) -> Array:
    return np.asarray(core.relative_margins(points, questions[:, [0, 1, 0, 2]]) > 0)


class Features:
    """Those of one study's items."""

    def __init__(self, rows: FeatureRows) -> None:
        self.rows, (size, width) = rows, rows.values.shape
        require_memory(size * (8 * width + 12 * min(width, _MOST_COMPONENTS)), "the features")
        blocks = rows.blocks()
        self._mean = (
            np.sum([rows.dense(block).sum(axis=0, dtype=float) for block in blocks], axis=0) / size
        )
        squares = sum(((rows.dense(block) - self._mean) ** 2).sum(axis=0) for block in blocks)
        spreads = np.asarray(np.sqrt(squares / size))
        self._spread = float(np.sqrt((spreads**2).sum()))
        if not self._spread > 1e-12 * np.abs(self._mean).max():
            raise ValueError("features are the same for every item")
        centred = np.concatenate(
            [_centred(rows.dense(block), self._mean, self._spread) for block in blocks]
        )
        self._axes = self._own_axes = _principal_axes(centred)
        self.own = self._scores = core.row_products(centred, self._axes)
        # A column in large units must not crowd the others out of the learnt function.
        usual = np.quantile(spreads[spreads > 0], 0.25, method="lower")
        if spreads.max() > _UNEVEN * usual:
            factors = 1 / np.maximum(spreads, usual)
            factors *= self._spread / np.sqrt(((spreads * factors) ** 2).sum())
            self._axes = factors[:, None] * _principal_axes(centred * factors.astype(np.float32))
            self._scores = core.row_products(centred, self._axes)
        self._at: tuple[int, bool, Array, core.FeaturePrior] | None = None

    def _at_dimension(self, dimension: int) -> tuple[bool, Array, core.FeaturePrior]:
        """The features' own map: their principal components, at unit length if that keeps more of
        their order, as it does for embeddings that are compared by cosine."""
        if self._at is None or self._at[0] != dimension:
            self._at, stream = None, Stream(0, "own map")
            sample = self.own[stream.sample(len(self.own), 2000)]
            questions = stream.triplets(len(sample), stream.integers(len(sample), 10_000))
            truth, cut = _triplet_signs(sample, questions), sample[:, :dimension]
            plain, unit = (
                (_triplet_signs(one, questions) == truth).sum() for one in (cut, _unit(cut))
            )
            base = self._base(dimension, bool(unit > plain))
            base -= (centre := base.mean(axis=0))
            self._at = dimension, bool(unit > plain), centre, core.FeaturePrior(self._scores, base)
        return self._at[1:]

    def _base(self, dimension: int, unit: bool) -> Array:
        base = self.own[:, :dimension].astype(float)
        return _unit(base) if unit else base

    def prior(self, dimension: int) -> core.FeaturePrior:
        return self._at_dimension(dimension)[2]

    def own_map(self, dimension: int) -> Array:
        unit, centre, _ = self._at_dimension(dimension)
        return widened(self._base(dimension, unit) - centre, dimension)

    def completed(self, points: Array) -> FeatureMap:
        """The function that best gives the points, which also fills in their NaN rows.

        Its penalty is chosen by generalised cross-validation, and is not the fit's: with ample
        answers the offsets make up for any function, and a fit cannot tell a poor one.
        """
        squares, lacking = np.einsum("ij,ij->j", self._scores, self._scores), np.isnan(points[:, 0])

        def error(ratio: float) -> float:
            residuals = (self._function(points, ratio)(self.rows) - points)[~lacking]
            freedom = len(points) - 1 - (squares / (squares + ratio)).sum()
            return float((residuals**2).sum() / max(freedom, 1e-3) ** 2)

        function = self._function(points, min(_RATIOS, key=error))
        if lacking.any():
            points[lacking] = function(self.rows)[lacking]
        return function

    def _function(self, points: Array, ratio: float) -> FeatureMap:
        (unit, base_centre, prior), centre = (
            self._at_dimension(points.shape[1]),
            np.nanmean(points, axis=0),
        )
        by_base, coefficients = prior.split(np.nan_to_num(points - centre), ratio)
        axes, shift = (
            self._own_axes[:, : len(by_base)],
            centre - (base_centre[:, None] * by_base).sum(axis=0),
        )
        linear = core.row_products(self._axes, coefficients)
        if not unit:
            linear, axes, by_base = (
                linear + core.row_products(axes, by_base),
                axes[:, :0],
                by_base[:0],
            )
        return FeatureMap(self._mean, self._spread, linear, shift, axes, by_base, self.rows.columns)

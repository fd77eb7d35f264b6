"""scikit-learn estimators over `embed` and `fit`."""

import math
from collections.abc import Callable
from functools import lru_cache
from hashlib import sha256
from typing import Any

import numpy as np

from ._ask.gateway import Gateway
from ._embed.pipeline import embed
from ._fit.pipeline import fit
from ._model.reference import UNLIMITED
from ._model.votes import Votes
from ._place.driver import Placement, items_of, place_locally
from ._read.studies import as_comparisons, has_known_layout, read_comparisons
from ._util.arrays import is_sparse
from ._util.checks import optional
from ._util.resources import using_threads
from ._util.types import Array
from .comparisons import Comparisons
from .oracles import CallbackOracle, MatrixOracle, Oracle, VectorOracle
from .report import warn_unplaced

optional("sklearn", "sklearn")  # names the extra, before the imports below could fail
# ruff: noqa: E402

from scipy.sparse import csr_matrix
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)
from sklearn.utils.validation import (
    check_is_fitted,
    check_non_negative,
    validate_data,
)

__all__ = ["LLOE", "TripletEmbedding"]

type Distances = Callable[[Array, Array], Array]


def _oracle_of(distances: Distances, n_items: int) -> Oracle:
    return CallbackOracle(lambda a, b, c: distances(a, b) - distances(a, c), n_items)


def _by_function(metric: Callable[[Any, Any], float], rows: list[Any]) -> Distances:
    """Calls the metric once for each pair, as far as a bounded memory allows."""
    once = lru_cache(2**20)(lambda a, b: metric(rows[a], rows[b]))
    return lambda a, b: np.fromiter(map(once, a.tolist(), b.tolist(), strict=True), float, len(a))


class LLOE(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Embeds samples from the order of their distances alone. The arguments are those of `embed`.

    `metric` is euclidean, cosine, manhattan, a function of two rows, or "precomputed": then `fit`
    takes a square matrix, and `transform` the distances from new samples to the fitted ones.
    """

    def __init__(
        self,
        n_components: int = 2,
        *,
        metric: str | Callable[[Any, Any], float] = "euclidean",
        method: str = "auto",
        n_landmarks: int | None = None,
        reference_size: int | None = None,
        max_comparisons: int | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.metric = metric
        self.method = method
        self.n_landmarks = n_landmarks
        self.reference_size = reference_size
        self.max_comparisons = max_comparisons
        self.random_state = random_state
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        precomputed = self.metric == "precomputed"
        tags.input_tags.pairwise = tags.input_tags.positive_only = precomputed
        tags.input_tags.sparse = not precomputed
        return tags

    def _checked(self, X: Any, fitting: bool) -> Any:
        sparse = self.metric != "precomputed" and "csr"
        X = validate_data(
            self, X, reset=fitting, accept_sparse=sparse, ensure_min_samples=3 if fitting else 1
        )
        if not sparse:
            check_non_negative(X, "LLOE")
        return X

    def fit(self, X: Any, y: Any = None) -> LLOE:
        X, metric, options = self._checked(X, True), self.metric, self.get_params(deep=False)
        del options["metric"]
        if callable(metric):
            oracle = _oracle_of(_by_function(metric, list(X)), X.shape[0])
        else:
            oracle = MatrixOracle(X) if metric == "precomputed" else VectorOracle(X, metric)
        result = embed(oracle, **options)
        self.embedding_, self.report_, self._n_features_out = (
            result.points,
            result.report,
            result.points.shape[1],
        )
        self._reference, items = result._guide()[0], result.reference_items
        self._placer = result.placer(oracle) if isinstance(oracle, VectorOracle) else None
        kept = X[np.ix_(items, items)] if metric == "precomputed" else X[items]
        self._kept: Any = kept if self._placer is None else None
        # A sample keeps its position if placing it would give another: one that was fitted jointly,
        # or one that a budget held to fewer questions.
        items = items if self.max_comparisons is None else np.arange(X.shape[0])
        self._known = dict(zip(self._keys(X[items[::-1]]), items[::-1].tolist(), strict=True))
        self._columns = np.argsort(-np.ravel((X[items[:200]] != 0).sum(axis=0)), kind="stable")[:4]
        self._marks = self._mark(X[items])
        return self

    def _mark(self, X: Any) -> Array:
        """The same for equal rows and seldom for others, and far quicker than their keys."""
        some = X[:, self._columns]
        columns = np.asarray(some.toarray() if is_sparse(some) else some, float).T
        return np.asarray(sum(column * math.pi**k for k, column in enumerate(columns)))

    def _keys(self, X: Any) -> list[bytes]:
        rows = (
            (np.append(row.indices, row.data) for row in csr_matrix(X).sorted_indices())
            if is_sparse(X)
            else X
        )
        return [sha256(np.asarray(row, float).tobytes()).digest() for row in rows]

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        return self.fit(X).embedding_.copy()

    def transform(self, X: Any) -> Array:
        check_is_fitted(self)
        X = self._checked(X, False)
        points = (
            self._place(X) if self._placer is None else self._placer.place(X, n_jobs=self.n_jobs)
        )
        rows = np.full(X.shape[0], -1)
        likely = np.flatnonzero(np.isin(self._mark(X), self._marks))
        rows[likely] = [self._known.get(key, -1) for key in self._keys(X[likely])]
        points[rows >= 0] = self.embedding_[rows[rows >= 0]]
        return points

    def _place(self, X: Any) -> Array:
        size = len(self._reference.items)
        if callable(self.metric):
            distances = _by_function(self.metric, [*self._kept, *X])
        else:
            table = np.concatenate([self._kept, X[:, self._reference.items]])

            def distances(a: Array, b: Array) -> Array:
                return np.asarray(np.where(b < size, table[a, b % size], table[b, a % size]), float)

        gateway = Gateway(_oracle_of(distances, size + X.shape[0]))
        placement = Placement(self._reference, gateway.oracle, np.arange(size, dtype=np.int32))
        points = np.empty((X.shape[0], self._reference.dimension))
        with using_threads(self.n_jobs):
            unplaced = place_locally(
                points,
                lambda rows: placement.place_new(gateway.asker, size + items_of(rows), UNLIMITED),
            )
        warn_unplaced(unplaced.tolist())
        return points


def _by_row(X: Any) -> Comparisons:
    """The triplets, by their columns' names if those are known. Participants are row numbers."""
    numbers = np.arange(len(X))
    if has_known_layout(X):
        return read_comparisons(X.assign(_row=numbers), participant="_row")
    return Comparisons.from_triplets(X, participants=numbers)


def _answers(X: Any, y: Any) -> Comparisons:
    if not has_known_layout(X):
        return as_comparisons(np.asarray(X) if hasattr(X, "columns") else X, y)
    if y is None:
        return read_comparisons(X)
    study = _by_row(X)
    responses = np.asarray(y)[np.asarray(study.participants, int)]
    return Comparisons.from_triplets(study.rows[:, [0, 1, 3]], responses, labels=study.labels)


class TripletEmbedding(BaseEstimator):  # type: ignore[misc]
    """Fits rows of (anchor, near, far), with optional responses `y`. Arguments as for `fit`."""

    def __init__(
        self,
        n_components: Any = 2,
        *,
        loss: str = "auto",
        regularization: float | None = None,
        n_items: int | None = None,
        features: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.loss = loss
        self.regularization = regularization
        self.n_items = n_items
        self.features = features
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> TripletEmbedding:
        self._signed = y is not None and np.asarray(y).dtype.kind in "iuf"
        self.result_ = fit(_answers(X, y), **self.get_params(deep=False))
        self.embedding_, self.report_ = self.result_.points, self.result_.report
        return self

    def transform(self, X: Any = None) -> Array:
        """The items' points, whatever `X` is."""
        check_is_fitted(self)
        return self.embedding_

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        return self.fit(X, y).embedding_

    def predict(self, X: Any) -> Array:
        """For each row, whether its order holds: as ±1 if `fit` had numbers for `y`."""
        check_is_fitted(self)
        study, holds = _by_row(X), np.zeros(len(X), bool)
        kept = ~Votes(study.rows, np.empty(0)).wrong(self.result_._points_of(study))
        holds[np.asarray(study.participants, int)] = kept
        return np.where(holds, 1, -1) if self._signed else holds

    def score(self, X: Any, y: Any = None) -> float:
        """The share of the answers that the points keep."""
        check_is_fitted(self)
        return self.result_.score(_answers(X, y))

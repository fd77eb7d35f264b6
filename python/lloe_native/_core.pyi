"""The extension in cpp/bindings, which is built as _core_baseline, _core_v3 and _core_v4."""

from collections.abc import Callable
from typing import Any

from ._util.types import Array

def set_thread_count(count: int, /) -> int: ...
def openmp_thread_limit() -> int: ...
def can_place(
    constraints: Array, bounded_above: Array, dimension: int, possible: int, /
) -> Array: ...
def rows_as_text(points: Array, /) -> list[str]: ...
def principal_frame(points: Array, /) -> Array: ...
def symmetric_spectrum(matrix: Array, /) -> tuple[Array, Array]: ...
def row_products(rows: Array, matrix: Array, /) -> Array: ...
def aligned_to(source: Array, target: Array, /) -> Array: ...
def nearest_points(queries: Array, points: Array, count: int, /) -> Array: ...

class Random:
    def __init__(self, seed: int, stream: int = 0) -> None: ...
    def bits(self) -> int: ...
    def uniform(self, count: int, /) -> Array: ...

class SolverSummary:
    loss: float
    evaluations: int
    stop: str

class Metric:
    euclidean: Metric
    cosine: Metric
    manhattan: Metric

class SparseArrays:
    def __init__(self, offsets: Array, columns: Array, values: Array, /) -> None: ...

class Oracle:
    size: int
    built_in: bool
    costly_viewpoints: bool
    def expect(self, items: Array, /) -> None: ...

def dense_oracle(head: Any, tail: Any, metric: Metric, /) -> Oracle: ...
def sparse_oracle(head: SparseArrays, tail: SparseArrays, metric: Metric, /) -> Oracle: ...
def matrix_oracle(matrix: Array, /) -> Oracle: ...
def graph_oracle(edges: SparseArrays, max_depth: float, /) -> Oracle: ...
def python_oracle(
    answer: Callable[[Array, Array, Array], Array],
    size: int,
    batch: int,
    source: Oracle | None = None,
) -> Oracle: ...

class Asker:
    count: int
    saturates: bool
    def __init__(self, oracle: Oracle, cap: int, /) -> None: ...
    def charge(self, questions: int, /) -> None: ...
    def ask(self, questions: Array, /) -> Array: ...

class QuestionSet:
    def insert(self, questions: Array, /) -> Array: ...

class Rankings:
    def __init__(self, *arrays: Array) -> None: ...
    def __len__(self) -> int: ...
    def arrays(self, count: int = ...) -> tuple[Array, Array, Array, Array]: ...
    def add_viewpoints(self, viewpoints: Array, /) -> None: ...
    def extend(
        self, asker: Asker, members: Array, newcomers: Array, allowance: int, first: int = 0
    ) -> None: ...
    def error(self, points: Array, /) -> float: ...
    def support(self, members: int, /) -> Array: ...

def rank_nearest(asker: Asker, viewpoints: Array, count: int, /) -> Rankings: ...
def spectral_start(by_landmark: Rankings, by_item: Rankings, dimension: int, /) -> Array: ...
def descend_lsoe(
    by_landmark: Rankings,
    by_item: Rankings,
    start: Array,
    margin: float,
    damping: float,
    evaluations: int,
) -> tuple[Array, SolverSummary]: ...
def descend_stress(
    rankings: Rankings,
    start: Array,
    rise: float,
    damping: float,
    evaluations: int,
    tolerance: float,
    /,
) -> tuple[Array, SolverSummary]: ...
def rank_stress(
    rankings: Rankings, grouping: Array, points: Array, rise: float, /
) -> tuple[float, Array]: ...
def landmark_loss(
    by_landmark: Rankings, by_item: Rankings, points: Array, margin: float, /
) -> tuple[float, Array]: ...
def farthest_first(points: Array, count: int, /) -> Array: ...
def solve_equation_two(
    anchors: Array, inner: Array, outer: Array, start: Array, evaluations: int, /
) -> Array: ...

class ShellPlacer:
    def __init__(
        self, oracle: Oracle, members: Array, points: Array, anchors: Rankings, shells: int, /
    ) -> None: ...
    def place(
        self, asker: Asker, items: Array, votes: int, allowance: int, steps: int, /
    ) -> tuple[Array, Array]: ...
    def bounds(
        self, asker: Asker, items: Array, votes: int, allowance: int, /
    ) -> tuple[Array, Array]: ...

class AdaptivePlacer:
    def __init__(self, members: Array, points: Array, /) -> None: ...
    def place(
        self,
        asker: Asker,
        items: Array,
        questions: int,
        noise: float,
        local_noise: float,
        lapse: float,
        local_share: float,
        prior_width: float,
    ) -> Array: ...

class Loss:
    soe: Loss
    ste: Loss
    tste: Loss
    ckl: Loss
    gnmds: Loss
    logistic: Loss
    ratio: Loss

class LossOptions:
    def __init__(
        self,
        loss: Loss,
        margin: float = 1,
        degrees: float = 1,
        lapse: float = 0,
        ridge: float = 0,
        participants: int = 0,
        weight_ridge: float = 0,
    ) -> None: ...

class ProximalPenalty:
    def __init__(self, *centres_and_strengths: Array) -> None: ...

class ComparisonList:
    def __init__(
        self,
        rows: Array,
        weights: Array,
        sharpness: Array = ...,
        participants: Array = ...,
        form: int = ...,
        picks: int = 1,
    ) -> None: ...

class Prediction:
    def __init__(
        self,
        comparisons: list[ComparisonList],
        options: LossOptions,
        points: Array,
        weights: Array = ...,
    ) -> None: ...
    def log_probabilities(self, sharpness: float, guesses: float, /) -> Array: ...

class FeaturePrior:
    def __init__(self, scores: Array, base: Array, /) -> None: ...
    def split(self, points: Array, ratio: float, /) -> tuple[Array, Array]: ...
    def fit(
        self,
        comparisons: list[ComparisonList],
        options: LossOptions,
        ratio: float,
        centres: Array,
        start: Array,
        evaluations: int,
        tolerance: float,
        /,
    ) -> tuple[Array, SolverSummary]: ...

def calibrate(predictions: list[Prediction], /) -> tuple[float, float]: ...
def comparison_loss(
    comparisons: list[ComparisonList], options: LossOptions, points: Array, /
) -> tuple[float, Array]: ...
def fit_jointly(
    comparisons: list[ComparisonList],
    options: LossOptions,
    start: Array,
    evaluations: int,
    tolerance: float,
    proximal: ProximalPenalty = ...,
) -> tuple[Array, SolverSummary]: ...
def place_singly(
    comparisons: ComparisonList,
    offsets: Array,
    options: LossOptions,
    start: Array,
    first_free: int,
    /,
) -> Array: ...
def relative_margins(
    points: Array, rows: Array, weights: Array = ..., participants: Array = ...
) -> Array: ...
def near_tie_questions(
    points: Array,
    members: Array,
    quotas: Array,
    neighbours: Array,
    width: float,
    pool: int,
    seed: int,
    asked: QuestionSet,
    /,
) -> Array: ...
def dense_groups(rows: Array, keys: Array, items: int, few: int, /) -> Array: ...
def connected_groups(rows: Array, items: int, /) -> Array: ...

class NeighborOptions:
    def __init__(
        self, steps: int, nearest: int, shrink: float, stretch: float, rate: float, momentum: float
    ) -> None: ...

def order_neighbors(
    lists: Array,
    home: Array,
    stiffness: Array,
    pinned: Array,
    options: NeighborOptions,
    start: Array,
    /,
) -> Array: ...

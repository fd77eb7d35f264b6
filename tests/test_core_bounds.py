"""The extension checks every index itself, whatever the Python layer lets through."""

import lloe_native as lloe
import numpy as np
import pytest
from helpers import ball
from lloe_native._native import core

X = ball(20, 2, 0)
ALL, NONE = np.arange(20), np.empty((0, 0))
ORACLE = lloe.VectorOracle(X)._native
SOE = core.LossOptions(core.Loss.soe)
RIDGED = core.LossOptions(core.Loss.soe, ridge=1)
WEIGHTED = core.LossOptions(core.Loss.soe, participants=2)
NEIGHBORS = core.NeighborOptions(1, 1, 0, 0, 1, 0)


def asker():
    return core.Asker(ORACLE, 10**9)


def rankings(viewpoint=0, order=(1, 2, 3)):
    return core.Rankings([viewpoint], [0, len(order)], order, [0] * len(order))


def comparisons(*row, **more):
    return [core.ComparisonList([row], [1], **more)]


@pytest.mark.parametrize(
    "call",
    [
        lambda: asker().ask([[0, 1, 20]]),
        lambda: asker().ask([[0, -1, 2]]),
        lambda: asker().ask([[0, 1]]),
        lambda: core.dense_oracle(X, X[:, :1], core.Metric.euclidean),
        lambda: core.matrix_oracle(X),
        lambda: core.graph_oracle(core.SparseArrays([0, 1], [5], [1]), 1),
        lambda: core.graph_oracle(core.SparseArrays([0, 9], [0], [1]), 1),
        lambda: core.Rankings([0], [0, 5], [1], [0]),
        lambda: rankings(20).error(X),
        lambda: rankings().extend(asker(), ALL, [[20]], 100),
        lambda: rankings().extend(asker(), ALL + 1, [[5]], 100),
        lambda: core.rank_nearest(asker(), [20], 3),
        lambda: core.spectral_start(rankings(), rankings(), 1),
        lambda: core.landmark_loss(rankings(order=[]), rankings(order=[]), X, 0.1),
        lambda: core.ShellPlacer(ORACLE, ALL[:3], X, rankings(), 4),
        lambda: core.ShellPlacer(ORACLE, ALL, X[:3], rankings(), 4),
        lambda: core.ShellPlacer(ORACLE, ALL, X, core.Rankings(), 4),
        lambda: core.ShellPlacer(ORACLE, ALL, X, rankings(), 4).place(asker(), [20], 1, 100, 0),
        lambda: core.AdaptivePlacer(ALL[:5], X),
        lambda: core.AdaptivePlacer(ALL[:0], X[:0]),
        lambda: core.AdaptivePlacer(ALL + 1, X).place(asker(), [0], 5, 0.1, 0.1, 0, 0, 1),
        lambda: core.solve_equation_two(X, X, X, X, 5),
        lambda: core.comparison_loss(comparisons(0, 1, 0, 20), SOE, X),
        lambda: core.comparison_loss(comparisons(0, 1, 2), SOE, X),
        lambda: core.fit_jointly([core.ComparisonList([[0, 1, 0, 2]], [])], SOE, X, 5, 0),
        lambda: core.place_singly(comparisons(19, 1, 19, 2)[0], [0, 2], SOE, X, 19),
        lambda: core.fit_jointly(
            comparisons(0, 1, 0, 2), SOE, X, 5, 0, core.ProximalPenalty(X[:3], X[0])
        ),
        lambda: core.relative_margins(X, [[0, 1, 2, 20]]),
        lambda: core.relative_margins(X, [[0, 1, 2, 3]], X, [20]),
        lambda: core.relative_margins(X, [[0, 1, 2, 3]], X[:, :1], [0]),
        lambda: core.comparison_loss(comparisons(0, 1, 2, form=0, picks=2), SOE, X),
        lambda: core.comparison_loss(comparisons(0, 1, 2, form=0, picks=-2), SOE, X),
        lambda: core.comparison_loss(comparisons(0, 1, form=2), SOE, X),
        lambda: core.comparison_loss(comparisons(0, 1, 2, form=4), SOE, X),
        lambda: core.comparison_loss(comparisons(0, 1, 0, 2), WEIGHTED, X),
        lambda: core.comparison_loss(comparisons(0, 1, 0, 2, participants=[2]), WEIGHTED, X),
        lambda: core.comparison_loss(comparisons(0, 1, 0, 18, participants=[0]), WEIGHTED, X),
        lambda: core.place_singly(comparisons(19, 1, 2, form=2)[0], [0, 1], SOE, X, 19),
        lambda: core.Prediction(comparisons(0, 1, 0, 20), SOE, X),
        lambda: core.Prediction(comparisons(0, 1, 0, 2), SOE, X, X),
        lambda: core.FeaturePrior(X[:5], X),
        lambda: core.FeaturePrior(X, X).split(X[:5], 1),
        lambda: core.FeaturePrior(X, X).fit(comparisons(0, 1, 0, 20), RIDGED, 1, NONE, X, 5, 0),
        lambda: core.FeaturePrior(X, X).fit(comparisons(0, 1, 0, 2), RIDGED, 1, X[:5], X, 5, 0),
        lambda: core.FeaturePrior(X, X).fit(comparisons(0, 1, 0, 2), RIDGED, 1, NONE, X[:5], 5, 0),
        lambda: core.row_products(X, X),
        lambda: core.symmetric_spectrum(X),
        lambda: core.calibrate([None]),
        lambda: core.nearest_points(X, X, 21),
        lambda: core.near_tie_questions(X, ALL, ALL[:5], NONE, 0.1, 8, 0, core.QuestionSet()),
        lambda: core.near_tie_questions(
            X, ALL, ALL, ALL[:, None] + 1, 0.1, 8, 0, core.QuestionSet()
        ),
        lambda: core.connected_groups([[0, 20]], 20),
        lambda: core.connected_groups([[-1, 2]], 20),
        lambda: core.dense_groups([[0, 20]], [0], 20, 2),
        lambda: core.dense_groups([[0, 1]], [], 20, 2),
        lambda: core.descend_stress(rankings(order=(1, 20)), X, 0.1, 0.3, 5, 0),
        lambda: core.rank_stress(rankings(), X, X[:5], 0.1),
        lambda: core.aligned_to(X, X[:5]),
        lambda: core.order_neighbors(ALL[:, None] + 1, X, X[0], [], NEIGHBORS, X),
        lambda: core.order_neighbors(ALL[:, None], X[:5], X[0], [], NEIGHBORS, X),
        lambda: core.order_neighbors(ALL[:, None], X, X[0], [20], NEIGHBORS, X),
        lambda: core.farthest_first(X[:0], 1),
    ],
)
def test_an_array_that_does_not_fit_is_refused(call):
    with pytest.raises(ValueError, match=r"\w"):
        call()

import math

import lloe_native as lloe
import numpy as np
import pytest
from helpers import Judge, ball, distances, error, gaps
from lloe_native import stages


@pytest.mark.parametrize("seed", range(5))
def test_rankings_are_sorted_and_keep_ties(seed):
    D = np.random.default_rng(seed).integers(0, 3 + 40 * seed, (70, 70))
    found = stages.rank_landmarks(lloe.MatrixOracle(D), [3, 9, 40, 41])
    for viewpoints, rankings, options in (
        ([3, 9, 40, 41], found.by_landmark, range(70)),
        (range(70), found.by_item, [3, 9, 40, 41]),
    ):
        for viewpoint, ranking in zip(viewpoints, rankings, strict=True):
            assert sorted(ranking) == sorted(set(options) - {viewpoint})
            assert (np.diff(D[viewpoint, ranking]) >= 0).all()
    a, b, c = found.triplets.T
    assert (D[a, b] < D[a, c]).all()


def test_sorting_asks_close_to_the_fewest_questions_in_few_calls():
    judge = Judge(np.arange(1001.0)[:, None] ** 1.01)  # stored in order: a trap for a quicksort
    found = stages.rank_landmarks(judge.oracle(), [0])
    assert found.n_comparisons == judge.count < 1.035 * math.log2(math.factorial(1000))
    assert len(judge.batches) < 200


def test_cannot_tell_shortens_a_ranking_but_never_disorders_it():
    X = ball(300, 3, 0)
    found = stages.rank_landmarks(Judge(X, unknown=0.3).oracle(), range(10))
    assert min(map(len, found.by_landmark)) > 100
    assert (gaps(X, *found.triplets.T) < 0).all()


def test_farthest_first_matches_brute_force():
    X = ball(60, 3, 0)
    D = distances(X)
    order = [D[0].argmax()]
    while len(order) < 60:
        order.append(D[order].min(axis=0).argmax())
    assert stages.farthest_first(X).tolist() == order
    assert sorted(stages.farthest_first(np.zeros((5, 2)))) == list(range(5))


def test_shells_enclose_their_items_and_equation_two_finds_them():
    X = ball(600, 3, 0)
    shells = stages.collect_shells(X, (np.arange(500), X[:500]), np.arange(500, 600))
    true = np.linalg.norm(X[500:, None] - shells.centers, axis=2)
    assert shells.inner.shape == (100, 8)
    assert (shells.inner <= true + 1e-6).all()
    assert (true <= shells.outer + 1e-6).all()
    assert error(X[500:], stages.solve_shells(shells)) < 0.005


def test_equation_two_is_flat_inside_the_shells():
    centers = np.array([[0.0, 0], [4, 0], [0, 4]])
    radii = np.linalg.norm(centers - [1, 1], axis=1)[None]
    shells = stages.Shells(np.arange(3), centers, radii - 0.5, radii + 0.5)
    assert np.allclose(stages.solve_shells(shells, [1.1, 0.9]), [1.1, 0.9])
    found = stages.solve_shells(shells, [3, 3])
    assert np.abs(np.linalg.norm(centers - found, axis=1) - radii).max() < 0.501


def test_an_anchor_without_a_bound_is_passed_over():
    X = ball(120, 2, 0)
    D, anchors = distances(X), stages.farthest_first(X[:100], 10)
    D[anchors[1], 110] = np.nan
    shells = stages.collect_shells(
        lloe.MatrixOracle(D), (range(100), X[:100]), [109, 110], n_anchors=10
    )
    assert [np.flatnonzero(row >= 0).tolist() for row in shells.inner] == [
        [0, 1, 2, 3, 4, 5],
        [0, 2, 3, 4, 5, 6],
    ]

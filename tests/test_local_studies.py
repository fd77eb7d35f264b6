"""Comparisons among near items alone."""

import lloe_native as lloe
import numpy as np
import pytest
from helpers import ball, distances, error, triplets
from lloe_native import Comparisons


def local_study(kind, n, seed):
    rng = np.random.default_rng(seed)
    X = rng.random((n, 2))
    D, own = distances(X), np.arange(n)
    near = D.argsort(axis=1)[:, 1:21]
    if kind == "rankings":
        return X, Comparisons.from_rankings(np.c_[own, near])
    if kind == "ratings":
        pairs = np.c_[own.repeat(20), near.ravel()]
        return X, Comparisons.from_dissimilarities(D[tuple(pairs.T)], pairs)
    a = own.repeat(50)
    b, c = near[a, rng.integers(0, 20, (2, len(a)))]
    return X, Comparisons.from_triplets(np.c_[a, b, c], D[a, b] < D[a, c])


@pytest.mark.parametrize("n", [120, 700])
@pytest.mark.parametrize("kind", ["triplets", "rankings", "ratings"])
def test_a_local_study_does_not_fold(kind, n):
    X, study = local_study(kind, n, seed=n)
    result = lloe.fit(study, 2, random_state=1)
    assert error(X, result) < 0.03
    assert "overall shape" in repr(result.report)


@pytest.mark.parametrize("loss", ["auto", "logistic", "ste"])
def test_a_right_start_stays_right(loss):
    X, study = local_study("triplets", 700, seed=2)
    assert error(X, lloe.fit(study, 2, loss=loss, init=X, random_state=0)) < 0.02


@pytest.mark.parametrize("ordered", [False, True])
def test_neighbour_lists_are_kept_where_the_density_jumps(ordered):
    X = np.r_[ball(600, 2, 0), 0.1 * ball(600, 2, 1)]
    lists = distances(X).argsort(axis=1)[:, 1:16]
    result = lloe.fit(Comparisons.from_neighbors(lists, ordered=ordered), 2, random_state=0)
    found = distances(result.points).argsort(axis=1)[:, 1:16]
    kept = np.mean([len(np.intersect1d(*pair)) for pair in zip(lists, found, strict=True)]) / 15
    assert result.report.neighbors_kept == pytest.approx(kept)
    assert kept > 0.9
    assert error(X, result) < 0.08
    assert result.report.held_out_error < 0.1


def test_the_dimension_of_neighbour_lists_is_found():
    lists = distances(ball(500, 3, 0)).argsort(axis=1)[:, 1:16]
    result = lloe.fit(Comparisons.from_neighbors(lists), [2, 3, 5], random_state=0)
    assert result.points.shape[1] == 3


def test_a_sparse_random_study_is_not_taken_for_a_local_one():
    rows = triplets(np.random.default_rng(0).random((400, 2)), 2400)
    assert "overall shape" not in repr(lloe.fit(rows, 2, random_state=0).report)

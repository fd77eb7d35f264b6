import itertools

import lloe_native as lloe
import numpy as np
import pytest
from helpers import Judge, ball, blobs, distances, gaps
from lloe_native import metrics
from scipy.spatial import procrustes

X = ball(40, 3, 0)
BLURRED = X + 0.4 * ball(40, 3, 1)
D = distances(X)
A, B, C = np.array(list(itertools.permutations(range(40), 3))).T
TRUTHS = [X, lloe.MatrixOracle(D), Judge(X).oracle()]


@pytest.mark.parametrize("truth", TRUTHS)
def test_triplet_errors_match_brute_force(truth):
    nearer, wrong = gaps(X, A, B, C) < 0, gaps(BLURRED, A, B, C) >= 0
    assert metrics.triplet_error(truth, BLURRED) == pytest.approx(wrong[nearer].mean(), abs=0.004)
    weights = 1 / (D.argsort(axis=1).argsort(axis=1)[A, C] - 1)[nearer]
    assert metrics.top_heavy_error(truth, BLURRED) == pytest.approx(
        np.average(wrong[nearer], weights=weights), abs=0.005
    )


@pytest.mark.parametrize("truth", TRUTHS)
@pytest.mark.parametrize("k", [1, 5, 39])
def test_recall_matches_brute_force(truth, k):
    true, found = (M.argsort(axis=1)[:, 1 : k + 1] for M in (D, distances(BLURRED)))
    wanted = np.mean([np.isin(one, other).mean() for one, other in zip(true, found, strict=True)])
    assert metrics.neighbor_recall(truth, BLURRED, k) == pytest.approx(wanted)


def test_distance_error_matches_scipy():
    first, second, _ = procrustes(X, BLURRED)
    wanted = np.linalg.norm(first - second, axis=1)
    assert np.allclose(metrics.distance_error(X, BLURRED, scale="sum", quantile=None), wanted)
    assert metrics.distance_error(X, BLURRED, quantile=1) == pytest.approx(wanted.max() * 40**0.5)
    assert metrics.distance_error(X, np.c_[-3 * X[:, ::-1] + 1, np.zeros(40)]) < 1e-12


def test_true_ties_are_skipped_but_predicted_ties_and_nan_rows_are_wrong():
    grid = np.indices((6, 6)).reshape(2, -1).T
    shaken = grid + 1e-6 * ball(36, 2, 0)
    assert metrics.triplet_error(grid, shaken) == metrics.top_heavy_error(grid, shaken) == 0
    assert metrics.neighbor_recall(grid, shaken, 3) == metrics.neighbor_recall(grid, grid, 3) == 1
    for useless in (np.zeros((40, 2)), np.full((40, 2), np.nan)):
        assert metrics.triplet_error(X, useless) == metrics.top_heavy_error(X, useless) == 1
        assert metrics.neighbor_recall(X, useless, 3) < 0.1
    holed = X.copy()
    holed[0] = np.nan
    assert metrics.triplet_error(X, holed) == pytest.approx(3 / 40, abs=0.005)
    assert metrics.distance_error(X, holed, quantile=1) == np.inf


def test_the_generators_have_their_known_moments():
    radii = np.linalg.norm(ball(50_000, 5, 0), axis=1)
    assert radii.max() <= 1
    assert np.mean(radii < 0.8) == pytest.approx(0.8**5, abs=0.01)
    assert np.allclose(
        blobs(50_000, 5, 0, centers=2, cluster_std=[0.1, 2])[1::2].std(axis=0), 2, atol=0.05
    )

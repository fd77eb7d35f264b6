"""Small clusters, clusters in a row, and oracles that see only what is near."""

import lloe_native as lloe
import numpy as np
import pytest
from helpers import Judge, ball, blobs, distances, error
from scipy import sparse
from scipy.spatial import KDTree


def with_cluster(size, d, apart, seed, radius=1):
    X = ball(20_000, d, seed)
    X[-size:] *= radius
    X[-size:, 0] += apart
    return X


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("size", "d", "apart", "radius"),
    [(200, 3, 20, 1), (1000, 10, 3, 1), (200, 10, 20, 1), (200, 5, 0, 0.01)],
)
def test_a_small_cluster_is_right_inside(size, d, apart, radius, seed):
    X = with_cluster(size, d, apart, seed, radius)
    result = lloe.embed(X, d, random_state=seed)
    assert error(X[-size:], result.points[-size:]) < 0.03
    assert error(X, result) < 0.004
    assert result.report.worst_region_error < 0.04


def test_the_report_shows_a_wrong_region_that_the_held_out_error_misses():
    report = lloe.embed(with_cluster(200, 3, 20, 1), 3, method="lloe", random_state=1).report
    assert report.held_out_error < 0.003
    assert report.worst_region_error > 0.1


def test_a_small_cluster_among_data_that_does_not_fit():
    X = np.random.default_rng(0).normal(size=(20_000, 40)) / np.arange(1, 41)
    X[:200] = np.pad(0.05 * ball(200, 5, 0), ((0, 0), (35, 0))) + 3
    assert error(X[:200], lloe.embed(X, 5, random_state=0).points[:200]) < 0.03


@pytest.mark.parametrize(
    ("n", "width", "centers", "d"),
    [(6000, 30, 10, 10), (6000, 10, 3, 2), (1200, 30, 10, 10), (300, 30, 6, 8)],
)
def test_clusters_that_do_not_fit_do_not_shrink_to_points(n, width, centers, d):
    X = blobs(n, width, 0, centers=centers)
    axes = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)[2][:d]
    assert error(X, lloe.embed(X, d, random_state=0)) < error(X, X @ axes.T) + 0.006


@pytest.mark.parametrize("seed", range(2))
def test_a_dense_core_that_does_not_fit_is_not_mended_at_the_cost_of_the_whole_map(seed):
    X = np.random.default_rng(seed).normal(size=(20_000, 40)) / np.arange(1, 41)
    X[:200] = 0.3 * X[:200, ::-1] + np.eye(40)[7]
    assert error(X, lloe.embed(X, 5, random_state=seed)) < 0.035


def test_patches_serve_callbacks_budgets_and_saved_models(tmp_path):
    X = blobs(4400, 12, 0, centers=4, cluster_std=0.02)
    result, new = lloe.embed(Judge(X[:4000]).oracle(), 12, random_state=0), np.arange(4000, 4400)
    result.save(tmp_path / "model")
    placed = lloe.load(tmp_path / "model").place(X, new).points
    assert np.array_equal(result.placer(X).place(X[4003]), placed[3])
    assert np.array_equal(result.place(X, np.arange(4000)).points, result.points)
    assert error(X[::4], np.r_[result.points, placed][::4]) < 0.01
    for each in (100, 700, 900):
        result.place((judge := Judge(X)).oracle(), new, max_comparisons=400 * each)
        assert judge.count <= 400 * each
        assert set(judge.asked.ravel()) <= {*new, *result.reference_items}


@pytest.mark.parametrize("seed", [12, 14, 27, 47])
def test_clusters_in_a_row_keep_their_handedness(seed):
    X = ball(12_000, 3, seed) + np.repeat([0, 6, 12], 4000)[:, None] / 3**0.5
    result = lloe.embed(X, 3, random_state=seed)
    assert error(X, result) < 0.002
    assert result.report.n_landmarks == 100


@pytest.mark.parametrize(("seen", "paid"), [(0.04, False), (0.04, True), (0.3, False), (0.7, True)])
def test_a_similarity_that_bottoms_out_is_range_limited(seen, paid):
    D = distances(X := ball(1800, 2, 0))
    D = np.minimum(D, np.quantile(D, seen))
    oracle = (
        lloe.CallbackOracle(lambda a, b, c: D[a, b] - D[a, c], 1800)
        if paid
        else lloe.MatrixOracle(D)
    )
    assert error(X, lloe.embed(oracle, 2, random_state=0)) < 0.03


def near_pairs(X, radius):
    return KDTree(X).sparse_distance_matrix(KDTree(X), radius).tocsr()


def test_a_graph_in_which_each_item_sees_little_does_not_fold():
    X = ball(5000, 2, 0)
    assert (
        error(X, lloe.embed(lloe.GraphOracle(near_pairs(X, 0.06), 0.088), 2, random_state=0)) < 0.03
    )


def test_groups_out_of_each_others_range_get_a_warning():
    part = near_pairs(ball(500, 2, 0), 0.2)
    with pytest.warns(UserWarning, match="cannot fix the overall layout"):
        lloe.embed(lloe.GraphOracle(sparse.block_diag([part, part]), 0.3), 2, random_state=0)

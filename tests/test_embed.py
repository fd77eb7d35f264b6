import itertools
import re

import lloe_native as lloe
import numpy as np
import pandas as pd
import pytest
from helpers import Judge, ball, blobs, chance, distances, error, gaps
from scipy import sparse


@pytest.mark.parametrize(
    ("data", "d", "limit"),
    [(ball, 1, 0.001), (ball, 2, 0.001), (ball, 30, 0.002), (blobs, 30, 0.003)],
)
def test_clean_data_is_recovered_by_shells(data, d, limit):
    X = data(4000, d, 0)
    result = lloe.embed(X, d, random_state=0)
    assert error(X, result) < limit
    assert result.report.route == "shells"
    assert not result.report.refined


@pytest.mark.parametrize("d", [2, 30])
def test_the_estimate_is_what_even_data_costs(d):
    judge = Judge(ball(4000, d, 0))
    lloe.embed(judge.oracle(), d, random_state=0)
    assert judge.count == pytest.approx(lloe.estimate_comparisons(4000, d), rel=0.05)


@pytest.mark.parametrize("d", [2, 3, 5])
@pytest.mark.parametrize("seed", range(3))
def test_lsoe_does_not_collapse(d, seed):
    X = ball(1000, d, seed)
    result = lloe.embed(X, d, method="lsoe", random_state=seed)
    assert error(X, result) < 0.001
    assert len(result.reference_items) == 1000


def test_points_are_centred_on_principal_axes():
    points = lloe.embed(ball(300, 3, 0) * [1, 3, 2] + 5, 3, random_state=0).points
    covariance = np.cov(points.T, bias=True)
    assert np.allclose(points.mean(axis=0), 0)
    assert np.allclose(covariance, np.diag(np.sort(covariance.diagonal())[::-1]))
    assert covariance.trace() == pytest.approx(1)
    assert (points.max(axis=0) >= -points.min(axis=0)).all()


@pytest.mark.parametrize("n", range(3, 13))
@pytest.mark.parametrize("d", [1, 2, 3, 20])
def test_a_few_items_keep_their_order(n, d):
    X = ball(n, d, n)
    a, b, c = np.array(list(itertools.permutations(range(n), 3))).T
    points = lloe.embed(X, d, random_state=0).points
    assert points.shape == (n, d)
    assert np.array_equal(np.sign(gaps(X, a, b, c)), np.sign(gaps(points, a, b, c)))


@pytest.mark.parametrize("n", [0, 1, 2])
def test_too_few_items_are_refused(n):
    with pytest.raises(ValueError, match=r"n_items.*from 3"):
        lloe.embed(np.ones((n, 3)), 2)


@pytest.mark.parametrize(
    "options",
    [{"n_components": value} for value in (0, -1, 2.5, "2", True, 10**6)]
    + [
        {"method": "fast"},
        {"n_landmarks": 1},
        {"reference_size": 2},
        {"n_jobs": 0},
        {"random_state": -1},
        {"max_comparisons": 1.5},
        {"reference": ([0, 1], np.eye(2))},
        {"out": np.empty((3, 3))},
    ],
)
def test_bad_arguments_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        lloe.embed(ball(30, 2, 0), **{"n_components": 2} | options)


def test_duplicates_stay_together_and_an_offset_costs_nothing():
    X = ball(2500, 3, 0)
    X[1250:] = X[:1250] + np.where(np.arange(1250) % 2, 1e-15, 0)[:, None]
    points = lloe.embed(X, 3, random_state=0).points
    assert np.linalg.norm(points[:1250] - points[1250:], axis=1).max() < 0.03
    grid = np.random.default_rng(0).integers(0, 30, (2500, 3))
    assert error(grid, lloe.embed(grid + 1e8, 3, random_state=0)) < 0.002


def test_identical_items_give_no_order():
    with pytest.raises(ValueError, match="no order"):
        lloe.embed(np.ones((50, 3)), 2)


@pytest.mark.parametrize("distinct", [2, 3, 6])
def test_a_handful_of_distinct_points(distinct):
    X = ball(distinct, 3, 0)[np.arange(2500) % distinct]
    assert error(X, lloe.embed(X, 3, random_state=0)) == 0


@pytest.mark.parametrize("kind", ["outliers", "student", "lognormal"])
def test_outliers_and_heavy_tails(kind):
    rng = np.random.default_rng(0)
    X = {
        "outliers": ball(5000, 5, 0) * np.where(np.arange(5000) % 500, 1, 1e6)[:, None],
        "student": rng.standard_t(2, (5000, 5)),
        "lognormal": rng.lognormal(0, 2, (5000, 5)),
    }[kind]
    assert error(X, lloe.embed(X, 5, random_state=0)) < 0.003


def test_more_dimensions_than_the_data_has():
    X = ball(2500, 2, 0)
    assert error(X, lloe.embed(X, 8, random_state=0)) < 0.004


@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        pd.DataFrame,
        lambda X: X[::-1, ::-1][::-1],
        lambda X: (X * 1000).astype(int),
    ],
)
def test_any_layout_gives_the_same_quality_and_is_left_unchanged(form):
    X = ball(300, 3, 0)
    X.flags.writeable = False
    given = form(X)
    before = np.array(given)
    assert error(before, lloe.embed(given, 3, random_state=0)) < 0.002
    assert np.array_equal(given, before)


@pytest.mark.parametrize("fixed_by", ["question", "pair"])
def test_cannot_tell_leaves_no_item_out(fixed_by):
    X = ball(2000, 5, 0)
    D = distances(X)
    a, b = np.indices(D.shape)
    D[chance(np.minimum(a, b), np.maximum(a, b)) < 0.3] = np.nan
    oracle = lloe.MatrixOracle(D) if fixed_by == "pair" else Judge(X, unknown=0.3).oracle()
    assert error(X, lloe.embed(oracle, 5, random_state=0)) < 0.004


@pytest.mark.parametrize("depth", [None, 20, 6])
def test_a_grid_graph_unfolds(depth):
    line = sparse.diags_array([1.0], offsets=[1], shape=(45, 45))
    grid = sparse.kronsum(line, line)
    result = lloe.embed(lloe.GraphOracle(grid, depth), 2, random_state=0)
    assert error(np.indices((45, 45)).reshape(2, -1).T, result) < 0.06


def test_a_given_reference_keeps_its_coordinates():
    X = 50 * ball(1500, 3, 0) + 1e6
    items = np.arange(0, 1500, 3)
    result = lloe.embed(X, 3, reference=(items, X[items]), random_state=0)
    assert np.array_equal(result.points[items], X[items])
    assert np.median(np.linalg.norm(result.points - X, axis=1)) < 0.2
    assert result.report.route == "shells"


def test_the_reference_grows_for_small_clusters():
    X = blobs(20_000, 5, 0, centers=100, cluster_std=np.geomspace(0.01, 1, 100))
    assert lloe.embed(X, 5, random_state=0).report.reference_size > 1000
    assert (
        lloe.embed(X, 5, reference_size=700, n_landmarks=50, random_state=0).report.reference_size
        == 700
    )


def test_the_report_reads_well_and_progress_shows(capsys):
    result = lloe.embed(ball(2000, 2, 0), 2, progress=True)
    assert "placement" in capsys.readouterr().err
    assert {"reference", "placement"} <= set(result.report.seconds)
    assert all(
        words in repr(result)
        for words in ("2,000 items", "held-out error", "comparisons", "seconds")
    )
    lloe.embed(ball(100, 2, 0), 2)
    assert not capsys.readouterr().err


def test_a_given_reference_stays_put_in_the_neighbour_pass():
    X, items = ball(900, 3, 0), np.arange(0, 900, 3)
    result = lloe.embed(X, 3, reference=(items, X[items]), refine_neighbors=True, random_state=0)
    assert np.array_equal(result.points[items], X[items])
    assert error(X, result) < 0.003


def test_a_sorted_reference_serves_its_last_class_too():
    X = blobs(21_000, 4, 0, centers=5)
    items = np.argsort(np.arange(20_000) % 5, kind="stable")
    result = lloe.embed(X, 4, reference=(items, X[items]), max_comparisons=100_000, random_state=0)
    assert max(error(X[20_000 + k :: 5], result.points[20_000 + k :: 5]) for k in range(5)) < 0.02


def test_a_lucky_first_round_does_not_end_a_small_call():
    truth = ball(30, 3, 0)
    for seed in range(40):
        result = lloe.embed(Judge(truth).oracle(), 2, max_comparisons=500, random_state=seed)
        assert result.report.n_comparisons > 450


def test_the_bar_shows_the_answers_against_the_budget_and_the_held_out_error(capsys):
    lloe.embed(
        Judge(ball(300, 2, 0), flip=0.1).oracle(),
        2,
        max_comparisons=9000,
        random_state=0,
        progress=True,
    )
    assert re.search(r"[1-8]\d\d\d/9000 .*held-out error 0\.[012]", capsys.readouterr().err)

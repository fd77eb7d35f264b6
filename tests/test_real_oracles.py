"""Wrong answers, data that does not fit, and budgets."""

import re

import lloe_native as lloe
import numpy as np
import pytest
from helpers import Judge, ball, blobs, error, gaps
from scipy import sparse


@pytest.mark.parametrize(("method", "size"), [("auto", 600), ("lloe", 600)])
def test_persistent_wrong_answers_are_found_and_overcome(method, size):
    X = blobs(1500, 4, 0)
    result = lloe.embed(
        Judge(X, flip=0.1).oracle(), 4, method=method, reference_size=size, random_state=0
    )
    assert error(X, result) < 0.006
    assert 0.06 < result.report.wrong_answer_rate < 0.14
    assert (result.report.route == "shells") == (method == "lloe")


def test_a_judge_who_favours_the_first_option():
    X = ball(400, 3, 0)
    oracle = lloe.CallbackOracle(lambda a, b, c: gaps(X, a, b, c) < 0.1, 400)
    assert error(X, lloe.embed(oracle, 3, random_state=0)) < 0.03


@pytest.mark.parametrize("paid", [False, True])
def test_data_that_does_not_fit_beats_its_principal_components(paid):
    X = np.random.default_rng(0).normal(size=(3200, 30)) / np.arange(1, 31)
    result = lloe.embed(Judge(X).oracle() if paid else X, 5, reference_size=600, random_state=0)
    assert result.report.route == ("rounds" if paid else "shells")
    assert error(X, result) < min(
        error(X, X[:, :5]), error(X, lloe.embed(X, 5, method="lloe", random_state=0))
    )


def test_tight_clusters_are_resolved_inside():
    X = blobs(3000, 12, 0, centers=20, cluster_std=0.02)
    result = lloe.embed(X, 12, random_state=0)
    assert np.mean([error(X[k::20], result.points[k::20], 2000) for k in range(20)]) < 0.03


def test_a_joint_pass_finds_more_neighbours():
    X = np.random.default_rng(0).normal(size=(2000, 20)) / np.arange(1, 21)
    plain, joint = (
        lloe.embed(X, 6, method="lloe", refine_neighbors=on, random_state=0) for on in (False, True)
    )
    assert (
        lloe.metrics.neighbor_recall(X, joint, 10)
        > lloe.metrics.neighbor_recall(X, plain, 10) + 0.05
    )


@pytest.mark.parametrize(
    ("n", "each", "faults", "limit"),
    [
        (1000, 100, {}, 0.002),
        (600, 100, {"flip": 0.1}, 0.04),
        (4000, 80, {}, 0.01),
        (4000, 120, {"unknown": 0.3}, 0.01),
        (3100, 2000, {"unknown": 0.3}, 0.005),
        (30, 40, {}, 0.1),
    ],
)
def test_a_budget_is_kept_and_well_spent(n, each, faults, limit):
    X = ball(n, 5, 0)
    judge = Judge(X, **faults)
    result = lloe.embed(judge.oracle(), 5, max_comparisons=n * each, random_state=0)
    assert result.report.n_comparisons == judge.count <= n * each
    assert error(X, result) < limit


@pytest.mark.parametrize("method", ["auto", "lloe", "lsoe"])
@pytest.mark.parametrize(("n", "d"), [(3, 2), (7, 1), (50, 3), (1600, 2), (3300, 4)])
def test_too_small_a_budget_is_refused_with_the_least_that_would_do(n, d, method):
    judge = Judge(ball(n, d, 0))
    with pytest.raises(ValueError, match="max_comparisons") as refusal:
        lloe.embed(judge.oracle(), d, method=method, max_comparisons=5)
    least = int(re.findall(r"\d+", str(refusal.value))[-1])
    with pytest.raises(ValueError, match="max_comparisons"):
        lloe.embed(judge.oracle(), d, method=method, max_comparisons=least - 1)
    assert judge.count == 0
    result = lloe.embed(judge.oracle(), d, method=method, max_comparisons=least, random_state=0)
    assert judge.count <= least
    assert error(judge.X, result) < 0.35


@pytest.mark.parametrize("seed", range(12))
def test_no_budget_is_ever_exceeded(seed):
    rng = np.random.default_rng(seed)
    n, d = int(10 ** rng.uniform(0.7, 3.3)), int(rng.integers(1, 5))
    judge = Judge(
        ball(n, d + seed % 2, seed), flip=0.1 * (seed % 3 == 0), unknown=0.2 * (seed % 4 == 0)
    )
    budget = int(n * 10 ** rng.uniform(1.5, 2.6)) if seed % 5 else lloe.estimate_comparisons(n, d)
    options = {"reference_size": max(n // 3, d + 2)} if seed > 7 else {}
    lloe.embed(
        judge.oracle(),
        d,
        max_comparisons=budget,
        refine_neighbors=seed == 6,
        random_state=seed,
        **options,
    )
    assert 0 < judge.count <= budget


def decaying(n, width, seed=0):
    return np.random.default_rng(seed).normal(size=(n, width)) / np.arange(1, width + 1)


@pytest.mark.parametrize(("X", "d"), [(ball(400, 3, 0), 3), (decaying(400, 30), 6)])
def test_a_larger_budget_never_does_clearly_worse(X, d):
    budgets = np.geomspace(2 * (d + 1) * 400 + 16, 1200 * 400, 9).astype(int)
    errors = [error(X, lloe.embed(X, d, max_comparisons=b, random_state=0)) for b in budgets]
    assert (np.diff(errors) <= 0.1 * np.array(errors[:-1]) + 1e-4).all()


def test_a_tight_budget_is_not_spent_on_the_neighbour_pass():
    X = ball(500, 6, 0)
    plain, joint = (
        lloe.embed(
            Judge(X, 0.1).oracle(), 6, max_comparisons=25_000, refine_neighbors=on, random_state=0
        )
        for on in (False, True)
    )
    assert error(X, joint) <= 1.3 * error(X, plain)


def test_a_range_limited_oracle_keeps_its_extra_landmarks_under_a_cap():
    line = sparse.diags_array([1.0], offsets=[1], shape=(30, 30))
    oracle = lloe.GraphOracle(sparse.kronsum(line, line), 5)
    free, capped = (
        lloe.embed(oracle, 2, max_comparisons=cap, random_state=0) for cap in (None, 10**12)
    )
    assert np.array_equal(free.points, capped.points)
    assert free.report.n_landmarks > 100


def test_many_items_in_few_clusters_do_well_on_a_budget():
    X = blobs(20_000, 30, 0)
    assert error(X, lloe.embed(X, 30, max_comparisons=8_000_000, random_state=0)) < 0.004

"""The block methods of built-in oracles: exact ranks, and data that does not fit."""

import lloe_native as lloe
import numpy as np
import pytest
from helpers import Judge, ball, blobs, distances, error
from lloe_native import stages
from scipy import sparse
from scipy.spatial.distance import cdist

RNG = np.random.default_rng(0)
HARD = {
    "far offset": ball(400, 20, 0) + 1e7,
    "tight clusters": blobs(400, 20, 0, cluster_std=1e-5),
    "outliers": ball(400, 5, 0) * np.where(np.arange(400) % 40, 1, 1e30)[:, None],
    "tiny": ball(400, 5, 0) * 1e-100,
    "ties": RNG.integers(0, 3, (400, 6)).astype(np.uint8) + np.uint8(1),
    "float32": np.float32(ball(400, 300, 0)),
}


@pytest.mark.parametrize("name", HARD)
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_blocks_give_the_order_that_single_questions_give(name, metric, form):
    if (name, metric) == ("far offset", "cosine"):
        name = "float32"  # those cosines differ by less than a double can hold
    oracle = lloe.VectorOracle(form(HARD[name]), metric)
    asker = lloe._native.core.Asker(oracle._native, 10**9)
    singly = lloe.CallbackOracle(lambda a, b, c: asker.ask(np.c_[a, b, c]), 400)
    for ranking, viewpoint in zip(
        stages.rank_landmarks(oracle, range(8)).by_landmark, range(8), strict=True
    ):
        assert len(ranking) == 399
        assert (asker.ask(np.c_[np.full(398, viewpoint), ranking[:-1], ranking[1:]]) <= 0).all()
    if name != "ties":  # a block of ties may have any of its items as its pivot
        reference = range(300), ball(300, 3, 0)
        ours, theirs = (
            stages.collect_shells(one, reference, range(300, 400)) for one in (oracle, singly)
        )
        assert np.mean(ours.inner == theirs.inner) > (0.999 if metric != "cosine" else 0.9)


def decaying(n, width=60):
    return np.random.default_rng(1).standard_t(6, (n, width)) / np.arange(1, width + 1) ** 0.7


@pytest.fixture(scope="module")
def unfit():
    X = decaying(5000)
    return X, lloe.embed(X[:4500], 8, random_state=0)


def test_data_that_does_not_fit_takes_shells_and_beats_pca(unfit):
    X, result = unfit
    assert result.report.route == "shells"
    assert result.report.n_landmarks > 100
    assert error(X[:4500], result) < 0.9 * error(X[:4500], X[:4500, :8])
    assert result.report.held_out_error == pytest.approx(error(X[:4500], result), abs=0.01)


def test_the_promises_hold_for_data_that_does_not_fit(unfit, tmp_path):
    X, result = unfit
    D = cdist(X[:4500], X[:4500])
    assert np.array_equal(
        lloe.embed(lloe.MatrixOracle(D**3), 8, random_state=0, n_jobs=1).points, result.points
    )
    assert np.array_equal(result.place(X, np.arange(4500)).points, result.points)
    result.placer(X).save(tmp_path / "placer")
    placer, together = lloe.load(tmp_path / "placer"), result.place(X, np.arange(4500, 5000)).points
    assert np.array_equal(placer.place(X[:4499:-1])[::-1], together)
    assert np.array_equal(placer.place(X[4507]), together[7])


def test_a_callback_is_not_asked_for_hundreds_of_shells(unfit):
    X, result = unfit
    placed = result.place((judge := Judge(X)).oracle(), np.arange(4500, 5000))
    assert judge.count < 400 * 500
    assert error(X[4500:], placed) < 1.3 * error(X[:4500], result)


def test_a_given_reference_that_does_not_fit_is_extended_by_shells(unfit):
    X, result = unfit
    extended = lloe.embed(X, 8, reference=(np.arange(1500), result.points[:1500]), random_state=0)
    assert extended.report.route == "shells"
    assert error(X, extended) < 1.15 * error(X[:4500], result)


@pytest.mark.parametrize("n", [4, 12, 31, 100, 201, 301])
@pytest.mark.parametrize("d", [1, 4, 40])
def test_a_few_items_that_do_not_fit(n, d):
    X = decaying(n)
    assert error(X, lloe.embed(X, d, random_state=0)) <= max(error(X, X[:, :d]), 0.01)


def test_nearest_points_match_brute_force():
    for size, count in ((5, 5), (33, 1), (700, 40)):
        X = np.random.default_rng(size).integers(0, 4, (size, 5)).astype(float)
        found = lloe._native.core.nearest_points(X, X, count)
        assert np.array_equal(found, np.argsort(distances(X), axis=1, kind="stable")[:, :count])

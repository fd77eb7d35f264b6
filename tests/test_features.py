"""Features as a prior, and as a way to place new items."""

from pathlib import Path

import lloe_native as lloe
import numpy as np
import pandas as pd
import pytest
from helpers import Judge, ball, distances, error, triplets
from lloe_native import Comparisons
from lloe_native._native import core
from scipy import optimize, sparse

RNG = np.random.default_rng(0)
X = ball(500, 3, 0)
# The truth, a little blurred, among distractions that are as large, in a turned frame.
F = np.c_[X + 0.05 * RNG.normal(size=X.shape), 0.3 * RNG.normal(size=(500, 9))]
F = F @ np.linalg.qr(RNG.normal(size=(12, 12)))[0]
OLD, NEW = slice(400), slice(400, 500)


def test_the_fit_reaches_the_minimum_that_a_general_solver_finds():
    rng = np.random.default_rng(1)
    scores = np.linalg.qr((centred := F[:30] - F[:30].mean(axis=0))[:, :5])[0] * [5, 4, 3, 2, 1]
    base, (a, b, c) = centred[:, 5:7], triplets(X[:30], 400, noise=0.3).T

    def formula(x):
        coefficients, offsets = x[1:11].reshape(5, 2), x[11:].reshape(30, 2)
        D = distances(x[0] * unit + scores @ coefficients + offsets)
        penalty = 0.5 * (offsets**2).sum() + 1.5 * (coefficients**2).sum() + 0.005 * (x[0] - 3) ** 2
        return np.logaddexp(0, D[a, b] - D[a, c]).sum() + penalty

    unit = base / np.sqrt((base**2).sum(axis=1).mean())
    prior, rows = (
        core.FeaturePrior(scores, base),
        [core.ComparisonList(np.c_[a, b, a, c], np.ones(len(a)))],
    )
    points, options = (
        X[:30, :2] + 0.01 * rng.normal(size=(30, 2)),
        core.LossOptions(core.Loss.logistic, ridge=0.5),
    )
    for _ in range(20):  # each call turns the base to the points
        points, summary = prior.fit(rows, options, 3, np.empty((0, 0)), points, 200, 1e-7)
    by_base, coefficients = prior.split(points - points.mean(axis=0), 3)
    scale = np.linalg.norm(by_base, 2)
    turn, offsets = by_base.T / scale, points - base @ by_base - scores @ coefficients
    x = np.r_[
        scale * base[0, 0] / unit[0, 0], (coefficients @ turn).ravel(), (offsets @ turn).ravel()
    ]
    assert summary.loss == pytest.approx(formula(x), rel=1e-3)
    assert summary.loss == pytest.approx(
        optimize.minimize(formula, x, method="L-BFGS-B").fun, rel=1e-3
    )


def study_of(kind, count):
    shown = np.random.default_rng(2).random((count, 400)).argsort(axis=1)[:, :6]
    D, (a, b, c, d) = distances(X), shown.T[:4]
    sums = D[shown[:, :3, None], shown[:, None, :3]].sum(axis=2)
    return {
        "triplet": lambda: Comparisons.from_triplets(shown[:, :3], D[a, b] < D[a, c]),
        "quadruplet": lambda: Comparisons.from_quadruplets(shown[:, :4], D[a, b] < D[c, d]),
        "odd": lambda: Comparisons.from_odd_one_out(shown[:, :3], sums.argmax(axis=1)),
        "central": lambda: Comparisons.from_most_central(shown[:, :3], sums.argmin(axis=1)),
        "ranking": lambda: Comparisons.from_rankings(
            np.take_along_axis(shown, D[shown[:, :1], shown].argsort(), 1)
        ),
        "rating": lambda: Comparisons.from_dissimilarities(D[a, b], shown[:, :2]),
        "lists": lambda: Comparisons.from_neighbors(D[OLD, OLD].argsort()[:, :15]),
    }[kind]()


@pytest.mark.parametrize(
    "kind", ["triplet", "quadruplet", "odd", "central", "ranking", "rating", "lists"]
)
def test_under_one_answer_an_item_beats_the_features_and_places_new_items(kind):
    result = lloe.fit(study_of(kind, 390), 3, features=F[OLD], random_state=0)
    assert not result.report.unplaced
    assert error(X[OLD], result) < 0.65 * error(X, F)
    assert error(X[NEW], result.transform(F[NEW])) < 0.65 * error(X, F)
    assert result.report.held_out_error < result.report.feature_error + 0.1


def lists_of(every, length):
    nearest = distances(X).argsort()[:, 1 : 1 + length]
    return Comparisons.from_neighbors(
        [row[: length * (k % every == 0)] for k, row in enumerate(nearest)]
    )


@pytest.mark.parametrize(("every", "length"), [(1, 2), (4, 10), (20, 10), (500, 5)])
def test_neighbour_lists_too_sparse_to_stand_alone_lean_on_the_features(every, length):
    good = X + 0.05 * np.random.default_rng(every).normal(size=X.shape)
    result = lloe.fit(lists_of(every, length), 3, features=good, random_state=0)
    assert result.report.feature_regularization > 0
    assert error(X, result) < error(X, good) + 0.003


def test_ample_neighbour_lists_ignore_features_that_are_noise():
    noise = np.random.default_rng(0).normal(size=(500, 20))
    plain, helped = (
        lloe.fit(lists_of(1, 12), 3, features=one, random_state=0) for one in (None, noise)
    )
    assert np.array_equal(plain.points, helped.points)


@pytest.mark.parametrize("count", [1, 20, 60, 250])
def test_a_few_noisy_answers_do_not_spoil_good_features(count):
    good = X + 0.05 * np.random.default_rng(count).normal(size=X.shape)
    result = lloe.fit(triplets(X, count, count, 0.3), 3, features=good, random_state=0)
    assert error(X, result) < error(X, good) + 0.015


@pytest.mark.parametrize(("d", "count"), [(2, 3000), (3, 6000), (12, 4000)])
def test_features_that_are_noise_cost_little(d, count):
    truth = ball(200, min(d, 4), d)
    rows, noise = (
        triplets(truth, count, noise=0.05),
        np.random.default_rng(d).normal(size=(200, 40)),
    )
    plain, helped = (lloe.fit(rows, d, features=one, random_state=0) for one in (None, noise))
    assert error(truth, helped) < 1.1 * error(truth, plain)
    assert helped.report.feature_error == pytest.approx(0.5, abs=0.08)


@pytest.mark.parametrize(
    "change",
    [
        lambda F: F * 1e-9 + 1e-3,
        lambda F: np.c_[F, 1e4 * RNG.normal(size=len(F)), np.ones(len(F))],
        lambda F: F @ RNG.normal(size=(12, 1500)),
        sparse.csr_array,
    ],
    ids=["small and far off", "a column in large units", "more columns than items", "sparse"],
)
def test_features_in_any_form_serve(change):
    features = change(F)
    result = lloe.fit(triplets(X[OLD], 1500), 3, features=features[OLD], random_state=0)
    assert error(X[NEW], result.transform(features[NEW])) < 0.1


def test_frames_go_by_label_and_column_and_the_function_survives_align_and_save(tmp_path):
    names = [f"text {k}" for k in range(500)]
    frame = pd.DataFrame(F, names, list("abcdefghijkl"))
    study = Comparisons.from_triplets(triplets(X[OLD], 800), labels=names[OLD])
    result = lloe.fit(study, 3, features=frame[::-1], random_state=0)
    assert np.allclose(
        result.points, lloe.fit(study, 3, features=F[OLD], random_state=0).points, atol=1e-3
    )
    result.align(X[OLD]).save(tmp_path / "fit")
    copy = lloe.load(tmp_path / "fit")
    new = copy.transform(frame.iloc[NEW, ::-1])
    assert np.abs(new - X[NEW]).mean() < 0.08
    assert np.array_equal(copy.transform(F[499]), copy.transform(F[NEW])[-1])
    for call, words in (
        (lambda: copy.transform(F[:, :5]), "5 columns"),
        (lambda: copy.transform(frame.rename(columns={"c": "z"})), "lacks the column.* c"),
        (lambda: copy.transform(F * np.nan), "NaN"),
        (lambda: lloe.fit(study, 3, features=frame[1:]), "no row.*text 0"),
        (lambda: lloe.fit(study, 3, features=F), "500 rows"),
        (lambda: lloe.fit(study, 3, features=F[OLD] * 0), "the same"),
        (lambda: lloe.fit(triplets(X[:20], 300), 3).transform(F), "made with features"),
    ):
        with pytest.raises(ValueError, match=words):
            call()


def test_embeddings_of_unit_length_start_from_their_better_map():
    unit = np.random.default_rng(0).normal(size=(600, 60)) * np.arange(1, 61) ** -0.3
    unit /= np.linalg.norm(unit, axis=1, keepdims=True)
    scores = np.linalg.svd(unit - unit.mean(axis=0), full_matrices=False)
    scores = (scores[0] * scores[1])[:, :8]
    result = lloe.fit(triplets(unit, 10), 8, features=unit, random_state=0)
    assert error(unit, result) < error(unit, scores) - 0.02
    assert np.abs(result.transform(unit) - result.points).mean() < 0.01


def test_features_combine_with_weights_a_bootstrap_and_a_choice_of_dimension():
    rows = triplets(X[:100], 3000, noise=0.1)
    study = Comparisons.from_triplets(rows, participants=np.arange(len(rows)) % 4)
    result = lloe.fit(
        study, [2, 3, 5], features=F[:100], individual=True, n_bootstrap=5, random_state=0
    )
    assert result.weights.shape == (4, 3)
    assert np.isfinite(result.interval()).all()
    assert error(X[:100], result) < 0.07


def test_the_threads_do_not_change_the_points():
    one, two = (
        lloe.fit(triplets(X, 3000), 5, features=F, loss="ste", random_state=0, n_jobs=k)
        for k in (1, 2)
    )
    assert np.array_equal(one.points, two.points)


@pytest.mark.parametrize("budget", [0, 30, 300, 3000])
def test_embed_takes_any_budget(budget, tmp_path):
    judges = Judge(X[OLD], flip=0.05), Judge(X[OLD], flip=0.05)
    result, again = (
        lloe.embed(
            one.oracle(),
            3,
            features=F[OLD],
            max_comparisons=budget,
            journal=tmp_path / "j",
            random_state=0,
        )
        for one in judges
    )
    assert 0.95 * budget - 16 <= judges[0].count == result.report.n_comparisons <= budget
    assert judges[1].count == 0
    assert np.array_equal(result.points, again.points)
    bound = {300: 0.75, 3000: 0.4}.get(budget, 1.15) * error(X, F)
    assert error(X[OLD], result) < bound
    assert error(X[NEW], result.transform(F[NEW])) < bound
    assert budget < 3000 or result.report.held_out_error < result.report.feature_error - 0.05


@pytest.mark.parametrize(("flip", "budget"), [(0, 12_000), (0.1, 30_000), (0, None)])
@pytest.mark.parametrize("useful", [False, True])
def test_embed_is_no_worse_for_features_when_answers_are_ample(useful, flip, budget):
    features = F[OLD] if useful else np.random.default_rng(0).normal(size=(400, 30))
    plain, helped = (
        lloe.embed(
            Judge(X[OLD], flip).oracle(), 3, features=one, max_comparisons=budget, random_state=0
        )
        for one in (None, features)
    )
    assert error(X[OLD], helped) < 1.1 * error(X[OLD], plain) + 0.001
    assert not useful or error(X[NEW], helped.transform(F[NEW])) < 0.08


def test_a_version_three_fit_keeps_its_function():
    folder = Path(__file__).parent / "version3"
    wanted = np.load(folder / "transformed.npy")
    assert np.allclose(lloe.load(folder / "features.lloe").transform(X[:5]), wanted, atol=1e-4)

"""Figures count the choices that people made."""

from itertools import combinations, permutations

import lloe_native as lloe
import numpy as np
import pytest
from helpers import ball, distances, error, questions
from lloe_native import Comparisons
from scipy.special import softmax

X = ball(40, 2, 0)
ROUGH = X + 0.2 * np.random.default_rng(1).normal(size=X.shape)


def groups(width, count=2000):
    return np.random.default_rng(width).random((count, len(X))).argsort(axis=1)[:, :width]


def sums(points, shown):
    return distances(points)[shown[:, :, None], shown[:, None]].sum(axis=2)


@pytest.mark.parametrize("width", [3, 5])
@pytest.mark.parametrize(
    ("build", "pick"),
    [(Comparisons.from_odd_one_out, np.argmax), (Comparisons.from_most_central, np.argmin)],
)
def test_a_choice_among_a_group_is_right_or_wrong_as_a_whole(build, pick, width):
    shown = groups(width)
    chosen, predicted = (pick(sums(points, shown), axis=1) for points in (X, ROUGH))
    wrong = lloe.metrics.triplet_error(build(shown, chosen), ROUGH)
    assert wrong == pytest.approx(np.mean(chosen != predicted))


def test_a_ranking_counts_its_pick_or_its_pairs():
    shown = groups(6)
    order = distances(X)[shown[:, :1], shown].argsort(axis=1)
    ranked = np.take_along_axis(shown, order, axis=1)
    apart = distances(ROUGH)[ranked[:, :1], ranked[:, 1:]]
    near, far = np.triu_indices(5, 1)
    for n_chosen, right, chance in (
        (1, apart.argmin(axis=1) == 0, 0.2),
        (None, apart[:, near] < apart[:, far], 0.5),
    ):
        study = Comparisons.from_rankings(ranked, n_chosen)
        assert 1 - lloe.metrics.triplet_error(study, ROUGH) == pytest.approx(right.mean())
        assert lloe.fit(study, 2, loss="soe").report.chance == pytest.approx(chance)


def test_guessing_the_odd_one_is_reported_as_guessing():
    study = Comparisons.from_odd_one_out(groups(3, 6000), participants=np.arange(6000) % 2)
    with pytest.warns(UserWarning, match="chance"):
        report = lloe.fit(study, [1, 2], random_state=0).report
    errors = [report.held_out_error, *(point["error"] for point in report.dimension_curve)]
    errors += [1 - one["agreement"] for one in report.participants]
    assert errors == pytest.approx([2 / 3] * 5, abs=0.07)
    assert "guessing has 0.67" in repr(report)


@pytest.mark.filterwarnings("ignore:.*chance")
@pytest.mark.parametrize("reliability", [0.5, 0.8, 1])
@pytest.mark.parametrize("repeats", [2, 20])
def test_the_noise_ceiling_is_how_reliable_the_answers_are(reliability, repeats):
    rows = np.repeat(questions(200, 12_000 // repeats), repeats, axis=0)
    holds = np.random.default_rng(0).random(len(rows)) < reliability
    study = Comparisons.from_triplets(np.sort(rows), holds)
    report = lloe.fit(study, 2, loss="soe", random_state=0).report
    assert report.noise_ceiling == pytest.approx(
        reliability, abs=0.08 if reliability == 0.5 else 0.015
    )
    assert report.n_repeated == pytest.approx(len(rows) / repeats, rel=0.02)


def noisy_choices(kind, seed):
    """From the model that the probabilities assume, with each option's true probability."""
    rng = np.random.default_rng(seed)
    shown = rng.random((12_000, len(X))).argsort(axis=1)[:, : 3 if kind == "odd" else 4]
    utilities = 4 * (sums(X, shown) if kind == "odd" else -distances(X)[shown[:, :1], shown[:, 1:]])
    order = np.argsort(-utilities - rng.gumbel(size=utilities.shape), axis=1)
    odds = np.exp(np.take_along_axis(utilities, order, axis=1))
    stages = odds / np.cumsum(odds[:, ::-1], axis=1)[:, ::-1]
    if kind == "odd":
        return Comparisons.from_odd_one_out(shown, order[:, 0]), stages[:, 0]
    ranked = np.c_[shown[:, 0], np.take_along_axis(shown[:, 1:], order, axis=1)]
    if kind == "pick":
        return Comparisons.from_rankings(ranked, 1), stages[:, 0]
    return Comparisons.from_rankings(ranked), stages.prod(axis=1)


@pytest.mark.parametrize(("kind", "loss"), [("odd", "auto"), ("pick", "soe"), ("ranking", "ste")])
def test_probabilities_are_near_the_true_ones(kind, loss, tmp_path):
    result = lloe.fit(noisy_choices(kind, 0)[0], 2, loss=loss, random_state=0)
    fresh, truth = noisy_choices(kind, 1)
    found = result.predict_proba(fresh)
    assert np.abs(found - truth).mean() < 0.05
    assert result.log_likelihood(fresh) == pytest.approx(np.log(truth).sum(), rel=0.04)
    result.align(10 * X).save(tmp_path / "fit")
    assert lloe.load(tmp_path / "fit").predict_proba(fresh) == pytest.approx(found)


def test_a_few_long_rankings_are_validated_and_calibrated():
    rng = np.random.default_rng(0)
    shown = groups(30, 90)
    order = np.argsort(
        distances(X)[shown[:, :1], shown]
        - 0.05 * rng.gumbel(size=shown.shape)
        - 9 * (shown == shown[:, :1])
    )
    study = Comparisons.from_rankings(np.take_along_axis(shown, order, axis=1))
    result = lloe.fit(study[:30], 2, random_state=0)
    assert error(X, result) < 0.04
    guessing = -60 * np.log(np.arange(1, 30)).sum()
    assert 0.9 * guessing < result.log_likelihood(study[30:]) < 0.3 * guessing


def test_the_odd_one_among_five_has_its_own_likelihood():
    shown = groups(5, 3000)
    utilities = 6 * sums(X, shown)
    chosen = np.argmax(utilities + np.random.default_rng(0).gumbel(size=shown.shape), axis=1)
    study = Comparisons.from_odd_one_out(shown, chosen)
    result, truth = lloe.fit(study, 2, random_state=0), softmax(utilities, axis=1)
    assert error(X, result) < 0.04
    assert np.abs(result.predict_proba(study) - truth[np.arange(3000), chosen]).mean() < 0.05


def test_the_probabilities_of_all_the_answers_to_a_question_sum_to_one():
    result = lloe.fit(noisy_choices("pick", 0)[0], 2, loss="soe", random_state=0)
    for study in (
        Comparisons.from_rankings([[0, *order] for order in permutations([1, 2, 3, 4])]),
        Comparisons.from_rankings(
            [[0, *pair, *{1, 2, 3, 4} - {*pair}] for pair in combinations([1, 2, 3, 4], 2)],
            2,
            ordered=False,
        ),
        Comparisons.from_most_central([[1, 2, 3]] * 3, range(3)),
        Comparisons.from_quadruplets([[0, 1, 2, 3]], [[1, 1]]),
    ):
        assert result.predict_proba(study).sum() == pytest.approx(1)
    assert np.isnan(result.predict_proba([[0, 1, 99]])).all()
    with pytest.raises(ValueError, match="ratings"):
        result.predict_proba(Comparisons.from_dissimilarities(distances(X)))

from itertools import combinations

import lloe_native as lloe
import numpy as np
import pytest
from helpers import ball, distances, triplets
from lloe_native._native import core
from scipy.special import logsumexp

# Of the two squared distances, in double precision.
FORMULAS = {
    "soe": lambda n, f: np.maximum(np.sqrt(n) - np.sqrt(f) + 1, 0) ** 2,
    "ste": lambda n, f: -np.log(np.exp(-n) / (np.exp(-n) + np.exp(-f))),
    "tste": lambda n, f: -np.log((1 + n / 3) ** -2 / ((1 + n / 3) ** -2 + (1 + f / 3) ** -2)),
    "ckl": lambda n, f: -np.log((f + 1) / (n + f + 2)),
    "gnmds": lambda n, f: np.maximum(n - f + 1, 0),
    "logistic": lambda n, f: np.log1p(np.exp(np.sqrt(n) - np.sqrt(f))),
    "ratio": lambda n, f: -np.log(0.1 + 0.8 / (1 + np.exp(4 * (n - f) / (n + f)))),
}


def slopes(function, points, step):
    """Central differences along each of the first few coordinates."""
    nudges = step * np.eye(min(points.size, 24), points.size).reshape(-1, *points.shape)
    return np.array([function(points + nudge) - function(points - nudge) for nudge in nudges]) / (
        2 * step
    )


@pytest.mark.parametrize("name", FORMULAS)
@pytest.mark.parametrize(
    ("n", "d", "count"), [(30, 2, 101), (8, 5, 5000), (300, 13, 9000), (30, 30, 200), (30, 45, 200)]
)
def test_losses_match_their_formulas_and_finite_differences(name, n, d, count):
    rng = np.random.default_rng(d)
    points, rows = 1.5 * ball(n, d, 0), rng.integers(0, n, (count, 4))
    rows[::2, 2] = rows[::2, 0]
    rows = rows[(rows[:, 0] != rows[:, 1]) & (rows[:, 2] != rows[:, 3])]
    weights = rng.integers(1, 4, len(rows))

    def formula(x):
        near, far = (((x[rows[:, k]] - x[rows[:, k + 1]]) ** 2).sum(axis=1) for k in (0, 2))
        return weights @ FORMULAS[name](near, far) + 0.3 * (x**2).sum()

    options = core.LossOptions(
        getattr(core.Loss, name), degrees=3, lapse=0.1 * (name == "ratio"), ridge=0.3
    )
    value, gradient = core.comparison_loss(
        [core.ComparisonList(rows, weights, np.full(len(rows), 4))], options, points
    )
    assert value == pytest.approx(formula(points), rel=1e-5)
    wanted = slopes(formula, points, 1e-7)
    assert np.allclose(gradient.ravel()[:24], wanted, atol=1e-4 * np.abs(gradient).max())


COSTS = {
    "logistic": np.sqrt,
    "ste": lambda square: square,
    "tste": lambda square: 2 * np.log1p(square / 3),
    "ckl": np.log1p,
}


def choice_loss(form, picks, costs):
    """−log probability, by brute force, from the costs of all pairs in each row."""
    own = {0: costs[:, 0, 1:], 1: costs[:, [0, 2], [1, -1]], 2: -costs.sum(2), 3: costs.sum(2)}[
        form
    ]
    if picks < 0:
        own = own[:, list(combinations(range(own.shape[1]), -picks))].sum(axis=2)
    return sum(own[:, k] + logsumexp(-own[:, k:], axis=1) for k in range(max(picks, 1)))


@pytest.mark.parametrize("name", COSTS)
@pytest.mark.parametrize(
    ("n", "d", "count", "people"),
    [(30, 2, 21, 0), (8, 5, 500, 0), (300, 13, 900, 0), (12, 3, 50, 4), (12, 11, 50, 3)],
)
def test_choices_match_their_likelihoods_and_finite_differences(name, n, d, count, people):
    rng = np.random.default_rng(d)
    shapes = [(0, 7, 5), (0, 6, 2), (0, 5, 1), (0, 7, -2), (0, 6, -4), (1, 4, 1), (2, 3, 1)]
    lists = [
        (form, picks, rng.random((count, n)).argsort()[:, :width], rng.integers(1, 4, count))
        for form, width, picks in [*shapes, (2, 5, 1), (3, 4, 1)]
    ]
    who = rng.integers(0, people or 1, count)
    parameters = np.r_[1.5 * ball(n, d, 0), rng.normal(size=(people, d))]

    def losses(x):
        logarithms = x[n:] - x[n:].mean(axis=0) if people else np.zeros((1, d))
        for form, picks, rows, _ in lists:
            shown = x[rows] * np.exp(logarithms / 2)[who, None]
            squares = ((shown[:, :, None] - shown[:, None]) ** 2).sum(axis=3)
            yield choice_loss(form, picks, COSTS[name](squares))

    def formula(x):
        penalty = 0.3 * (x[:n] ** 2).sum() + (
            0.7 * people * x[n:].var(axis=0).sum() if people else 0
        )
        return sum(own[3] @ loss for own, loss in zip(lists, losses(x), strict=True)) + penalty

    options = core.LossOptions(
        getattr(core.Loss, name), degrees=3, ridge=0.3, participants=people, weight_ridge=0.7
    )
    native = [
        core.ComparisonList(rows, weights, participants=who, form=form, picks=picks)
        for form, picks, rows, weights in lists
    ]
    value, gradient = core.comparison_loss(native, options, parameters)
    assert value == pytest.approx(formula(parameters), rel=1e-5)
    # From the last row, where the participants are.
    wanted = slopes(lambda x: formula(x[::-1]), parameters[::-1], 1e-6)
    assert np.allclose(gradient[::-1].ravel()[:24], wanted, atol=1e-4 * np.abs(gradient).max())
    weights = np.exp(parameters[n:] - parameters[n:].sum(axis=0) / max(people, 1))
    found = core.Prediction(native, options, parameters[:n], weights).log_probabilities(1, 0)
    assert np.allclose(-found, np.concatenate(list(losses(parameters))), atol=1e-4)


def test_soe_loss_is_equation_one():
    X = ball(20, 3, 0)
    points, (a, b, c) = ball(20, 3, 1) + 1e6, triplets(X, 300).T
    D = distances(points)
    value, _ = lloe.stages.soe_loss(points, np.column_stack([a, b, c]), margin=0.1)
    assert value == pytest.approx((np.maximum(D[a, b] - D[a, c] + 0.1, 0) ** 2).sum(), rel=1e-5)


@pytest.mark.parametrize("gaps", ["none", "ties", "unknown"])
def test_the_landmark_loss_matches_finite_differences_and_ignores_scale(gaps):
    X = ball(70, 3, 0)
    D = np.round(distances(X), 1 if gaps == "ties" else 15)
    oracle = lloe.MatrixOracle(D)
    if gaps == "unknown":
        oracle = lloe.CallbackOracle(
            lambda a, b, c: np.where((a + b + c) % 3, D[a, b] - D[a, c], np.nan), 70
        )
    asker, both = core.Asker(oracle._native, 10**9), []
    for viewpoints, options in ((19, 70), (70, 19)):
        both.append(core.Rankings())
        both[-1].add_viewpoints(np.arange(viewpoints))
        both[-1].extend(asker, np.arange(70), np.arange(options)[None], 10**6)
    points = X + 0.2 * ball(70, 3, 1)
    value, gradient = core.landmark_loss(*both, points, 0.3)
    wanted = slopes(lambda x: core.landmark_loss(*both, x, 0.3)[0], points, 2e-3)
    assert np.allclose(gradient.ravel()[:24], wanted, atol=5e-3 * np.abs(gradient).max())
    assert core.landmark_loss(*both, 7 * points, 0.3)[0] == pytest.approx(value, rel=1e-4)
    assert core.landmark_loss(*both, X, 0.3)[0] < value / 4


@pytest.mark.parametrize("rise", [0, 1.5])
@pytest.mark.parametrize("limited", [False, True])
def test_the_stress_of_rankings_matches_finite_differences_and_ignores_scale(limited, rise):
    truth, rng = ball(300, 3, 0), np.random.default_rng(0)
    D = np.round(distances(truth), 2)
    D[limited & (D > 1)] = np.inf
    rankings, members = core.Rankings(), np.arange(300)
    rankings.add_viewpoints(members[:70])
    oracle = lloe.MatrixOracle(D)._native
    rankings.extend(core.Asker(oracle, 10**9), members, members[None], 10**6)
    points = truth + 0.2 * rng.normal(size=truth.shape)
    loss, gradient = core.rank_stress(rankings, points, points, rise)
    assert core.rank_stress(rankings, points, 3 * points, rise)[0] == pytest.approx(loss, rel=1e-4)
    assert core.rank_stress(rankings, truth, truth, 0)[0] < loss / 100
    for step in (gradient / np.abs(gradient).max(), np.sign(gradient) * rng.random(truth.shape)):
        ahead, behind = (
            core.rank_stress(rankings, points, points + h * step, rise)[0] for h in (1e-3, -1e-3)
        )
        assert (ahead - behind) / 2e-3 == pytest.approx((gradient * step).sum(), rel=0.01)

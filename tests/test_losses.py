import lloe_native as lloe
import numpy as np
import pytest
from helpers import ball, distances, triplets
from lloe_native._native import core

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
        core.ComparisonList(rows, weights, np.full(len(rows), 4)), options, points
    )
    assert value == pytest.approx(formula(points), rel=1e-5)
    wanted = slopes(formula, points, 1e-7)
    assert np.allclose(gradient.ravel()[:24], wanted, atol=1e-4 * np.abs(gradient).max())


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


@pytest.mark.parametrize("limited", [False, True])
def test_the_stress_of_rankings_matches_finite_differences_and_ignores_scale(limited):
    truth, rng = ball(300, 3, 0), np.random.default_rng(0)
    D = np.round(distances(truth), 2)
    D[limited & (D > 1)] = np.inf
    rankings, members = core.Rankings(), np.arange(300)
    rankings.add_viewpoints(members[:70])
    oracle = lloe.MatrixOracle(D)._native
    rankings.extend(core.Asker(oracle, 10**9), members, members[None], 10**6)
    points = truth + 0.2 * rng.normal(size=truth.shape)
    loss, gradient = core.rank_stress(rankings, points, points)
    assert core.rank_stress(rankings, points, 3 * points)[0] == pytest.approx(loss, rel=1e-4)
    assert core.rank_stress(rankings, truth, truth)[0] < loss / 100
    for step in (gradient / np.abs(gradient).max(), np.sign(gradient) * rng.random(truth.shape)):
        ahead, behind = (
            core.rank_stress(rankings, points, points + h * step)[0] for h in (1e-3, -1e-3)
        )
        assert (ahead - behind) / 2e-3 == pytest.approx((gradient * step).sum(), rel=0.01)

"""Scales from judgements of which interval is the larger."""

from itertools import combinations
from pathlib import Path

import lloe_native as lloe
import numpy as np
import pytest
from lloe_native import Comparisons
from lloe_native.cli import main
from scipy import optimize, stats

SCALE = 7 * np.linspace(0, 1, 10) ** 2


def trials(width, seed=0, repeats=3):
    shown = np.tile(list(combinations(range(10), width)), (repeats, 1))
    shown = shown if width == 4 else shown[:, [0, 1, 1, 2]]
    noise = np.random.default_rng(seed).normal(size=len(shown))
    return shown, SCALE[shown] @ [1, -1, -1, 1] + noise > 0


def study_of(shown, second_larger, names=None):
    names = np.arange(10) if names is None else names
    if (shown[:, 1] == shown[:, 2]).all():
        return Comparisons.from_triplets(names[shown[:, [1, 0, 3]]], second_larger)
    return Comparisons.from_quadruplets(names[shown], second_larger)


@pytest.mark.parametrize("width", [3, 4])
def test_the_scale_is_the_maximum_of_the_probit_likelihood(width):
    shown, second_larger = trials(width)

    def loss(free):
        margins = np.r_[0, free][shown] @ [1, -1, -1, 1]
        return -stats.norm.logcdf(np.where(second_larger, margins, -margins)).sum()

    best, names = optimize.minimize(loss, SCALE[1:]), np.random.default_rng(1).permutation(10)
    result = lloe.fit(study_of(shown, second_larger, names), 1, order=names, n_bootstrap=30)
    assert result.points[names, 0] == pytest.approx(np.r_[0, best.x], abs=2e-3)
    assert result.report.loss == pytest.approx(best.fun, abs=1e-2)
    lower, upper = (bound[names, 0] for bound in result.interval())
    assert lower[0] == upper[0] == 0
    assert upper[-1] - lower[-1] > 0.5


def test_answers_without_noise_give_a_finite_scale_and_say_so():
    shown = trials(4)[0]
    result = lloe.fit(study_of(shown, SCALE[shown] @ [1, -1, -1, 1] > 0.01), 1, order=range(10))
    assert (np.diff(result.points[:, 0]) > 0).all()
    assert "arbitrary" in repr(result)


@pytest.mark.parametrize("seed", range(4))
def test_without_the_order_the_scale_does_not_fold(seed):
    names = np.random.default_rng(seed).permutation(10) if seed else np.arange(10)
    points = lloe.fit(study_of(*trials(4, seed), names), 1, random_state=seed).points
    assert abs(np.corrcoef(points[names, 0], SCALE)[0, 1]) > 0.99


@pytest.mark.parametrize(
    ("dimension", "order", "words"),
    [(2, range(10), "n_components=1"), (1, range(9), "lacks.*9"), (1, [0, *range(10)], "twice")],
)
def test_a_wrong_order_is_named(dimension, order, words):
    with pytest.raises(ValueError, match=words):
        lloe.fit(study_of(*trials(4)), dimension, order=order)


def test_the_command_saves_a_scale(tmp_path):
    path, order = Path(__file__).parent / "files/difference_scale.csv", "1,2,3,4,5,6,7,8,9,10"
    saved = str(tmp_path / "scale.lloe")
    assert main(["fit", str(path), "--kind", "quadruplet", "--order", order, "--save", saved]) == 0
    assert (np.diff(lloe.load(saved).points[:, 0]) > 0).all()

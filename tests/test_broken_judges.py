"""A judge that breaks is stopped, and once repaired it gives the map of a sound one."""

import lloe_native as lloe
import numpy as np
import pytest
from helpers import Judge, ball, chance, error, gaps, questions

X = ball(300, 3, 0)
FAULTS = {
    "one or zero": (lambda answers: (answers < 0) * 1, "never negative"),
    "outage": (lambda answers: answers * np.nan, "no order"),
    "always equal": (lambda answers: answers * 0, "no order"),
    "always first": (lambda answers: answers * 0 - 1, "always chose"),
}


class Breaking(Judge):
    def __init__(self, X, fault, after):
        super().__init__(X)
        self.fault, self.after = FAULTS[fault][0], after

    def __call__(self, a, b, c):
        sound = self.count + np.arange(len(a)) < self.after
        answers = super().__call__(a, b, c)
        return np.where(sound, answers, self.fault(answers))


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize(
    ("after", "budget", "batch"),
    [(0, 20_000, None), (700, 20_000, 50), (9000, 20_000, None), (60_000, None, 1000)],
)
def test_a_repaired_judge_gives_a_sound_map(tmp_path, fault, after, budget, batch):
    options = {"journal": tmp_path / "answers.db", "max_comparisons": budget, "random_state": 0}
    broken, repaired = Breaking(X, fault, after), Judge(X)
    with pytest.raises(ValueError, match=FAULTS[fault][1]):
        lloe.embed(broken.oracle(max_batch=batch), 3, **options)
    result = lloe.embed(repaired.oracle(max_batch=batch), 3, **options)
    sound = lloe.embed(X, 3, max_comparisons=budget, random_state=0)
    assert error(X, result) < 1.5 * error(X, sound) + 5e-4
    # Only the few answers just before the fault, which look like it, are in doubt.
    paid = set(map(tuple, broken.asked[:after].tolist()))
    assert len(paid & set(map(tuple, repaired.asked.tolist()))) <= 15


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("budget", [300, None])
def test_placing_a_few_items_refuses_a_broken_judge(embedded, tmp_path, fault, budget):
    truth, result = embedded
    new, options = np.arange(3000, 3005), {"journal": tmp_path / "j", "max_comparisons": budget}
    with pytest.raises(ValueError, match=FAULTS[fault][1]):
        result.place(Breaking(truth, fault, 0).oracle(), new, **options)
    placed = result.place(Judge(truth).oracle(), new, **options)
    assert np.array_equal(placed.points, result.place(truth, new, max_comparisons=budget).points)


def favouring_the_first(a, b, c):
    return (gaps(X, a, b, c) < 0) | (chance(a, b, c) < 0.8)


def test_position_bias_is_reported():
    oracle = lloe.CallbackOracle(favouring_the_first, 300)
    result = lloe.embed(oracle, 3, max_comparisons=60_000, random_state=0)
    assert result.report.position_bias == pytest.approx(0.4, abs=0.02)
    assert "position bias" in repr(result)
    fair = lloe.embed(Judge(X).oracle(), 3, max_comparisons=9000, random_state=0)
    assert "position bias" not in repr(fair)


@pytest.mark.parametrize("seed", range(3))
def test_the_rate_of_wrong_answers_on_close_calls_is_estimated(seed):
    def compare(a, b, c):
        gap, luck = gaps(X, a, b, c), chance(a, np.minimum(b, c), np.maximum(b, c))
        return np.where(luck < 1 / (1 + np.exp(np.abs(gap) / 0.07)), -gap, gap)

    asked = questions(300, 100_000).T
    rate = np.mean(compare(*asked) != gaps(X, *asked))
    report = lloe.embed(
        lloe.CallbackOracle(compare, 300), 3, max_comparisons=100_000, random_state=seed
    ).report
    assert report.wrong_answer_rate == pytest.approx(rate, rel=0.25)

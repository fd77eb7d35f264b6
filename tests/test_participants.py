"""How people differ: their weights, their care, and their groups."""

import csv
from pathlib import Path

import lloe_native as lloe
import numpy as np
import pandas as pd
import pytest
from helpers import ball, distances, triplets
from lloe_native import Comparisons
from lloe_native.cli import main

X = ball(30, 3, 0)
WEIGHTS = np.exp(np.random.default_rng(0).normal(size=(12, 3)))
WEIGHTS /= np.exp(np.log(WEIGHTS).mean(axis=0))


def study_of(maps, count, seed=0, noise=0.1):
    noises = np.broadcast_to(noise, len(maps))
    parts = [triplets(one, count, 100 * seed + 2 * k, noises[k]) for k, one in enumerate(maps)]
    who = np.repeat([f"p{k:02}" for k in range(len(maps))], list(map(len, parts)))
    return Comparisons.from_triplets(np.concatenate(parts), participants=who)


def weighted(seed):
    return study_of([X * np.sqrt(own) for own in WEIGHTS], 700, seed)


@pytest.mark.parametrize("loss", ["auto", "soe"])
def test_the_axes_and_each_participants_weights_are_recovered(loss):
    result = lloe.fit(weighted(0), 3, loss=loss, individual=True, random_state=0)
    fit = np.abs(np.corrcoef(X.T, result.points.T)[:3, 3:])
    assert fit.max(axis=1).min() > 0.98  # with no rotation
    found = np.log(result.weights[:, fit.argmax(axis=1)])
    assert np.corrcoef(found.ravel(), np.log(WEIGHTS).ravel())[0, 1] > 0.9
    shared = lloe.fit(weighted(0), 3, loss=loss, random_state=0)
    assert shared.weights is None
    assert result.score(weighted(1)) > shared.score(weighted(1)) + 0.03


def test_score_uses_the_weights_of_those_it_knows_and_survives_align_and_save(tmp_path):
    result, fresh = lloe.fit(weighted(0), 3, individual=True, random_state=0), weighted(1)
    own = fresh[fresh.participants == "p07"]
    a, b, _, c = own.rows.T
    for study, weights in ((own, result.weights[7]), (own.answered_by("new"), 1)):
        D = distances(result.points * np.sqrt(weights))
        assert result.score(study) == pytest.approx(np.mean(D[a, b] < D[a, c]))
    result.align(ball(30, 4, 1)).save(tmp_path / "fit")
    copy = lloe.load(tmp_path / "fit")
    assert np.array_equal(copy.weights, result.weights)
    assert copy.predict_proba(fresh) == pytest.approx(result.predict_proba(fresh), abs=1e-4)
    assert "weight on each axis" in copy.report.methods


def test_a_version_three_fit_keeps_its_weights():
    folder = Path(__file__).parent / "version3"
    wanted = np.load(folder / "probabilities.npy")
    assert lloe.load(folder / "fit.lloe").predict_proba(weighted(1)[::400]) == pytest.approx(
        wanted, abs=1e-5
    )


def test_weights_need_participants():
    for study in (triplets(X, 500), weighted(0).answered_by("one")):
        with pytest.raises(ValueError, match="two or more participants"):
            lloe.fit(study, 2, individual=True)


@pytest.mark.parametrize("seed", range(3))
def test_guessers_are_careless_and_no_one_else_is(seed):
    noise = np.r_[[1e9] * 3, [0.12] * 27]
    study = study_of([ball(100, 5, seed)] * 30, 205, seed, noise)
    table = pd.DataFrame(lloe.fit(study, 5, random_state=seed).report.participants)
    assert (table.status == "careless").tolist() == (noise > 1).tolist()
    assert table.agreement[:3].mean() == pytest.approx(0.5, abs=0.05)


def test_someone_with_another_map_is_different_and_failed_checks_are_careless():
    study = study_of([ball(30, 2, 5), *[X] * 9], 800)
    checks = Comparisons.from_triplets(
        [[0, 1, 0]] * 4 + [[0, 0, 1]] * 10, participants=["p01"] * 3 + ["p02"] * 5 + ["p01"] * 6
    )
    table = lloe.fit(study + checks, 3, random_state=0).report.participants
    assert [one["status"] for one in table[:3]] == ["different", "careless", "typical"]
    assert table[0]["own_agreement"] > 0.8 > 0.6 > table[0]["agreement"]


def two_groups(seed, shift):
    rng = np.random.default_rng(seed)
    maps = ball(20, 2, seed) + 0.1 * rng.normal(size=(16, 20, 2))
    maps[7:, 3] += shift
    return study_of(maps, 150, seed), {f"p{k:02}": "ab"[k >= 7] for k in range(16)}


def test_groups_with_one_map_have_uniform_p_values():
    found = [
        lloe.compare_groups(*two_groups(seed, 0), 2, n_permutations=99, random_state=0).p_value
        for seed in range(30)
    ]
    assert np.mean(found) == pytest.approx(0.5, abs=0.15)
    assert np.sum(np.array(found) <= 0.05) <= 4


def test_the_item_that_moved_between_groups_comes_first(tmp_path):
    study, groups = two_groups(0, 0.6)
    result = lloe.compare_groups(study, pd.Series(groups | {"p00": None}), 2, random_state=0)
    assert result.sizes == {"a": 6, "b": 9}
    assert result.items[0]["item"] == 3
    assert max(result.p_value, result.items[0]["p_value"]) < 0.02
    moved = np.linalg.norm(result.maps["a"].points - result.maps["b"].points, axis=1)
    assert result.items[0]["distance"] == pytest.approx(moved.max())
    result.save(tmp_path / "groups")
    copy = lloe.load(tmp_path / "groups")
    assert (repr(copy), copy.items) == (repr(result), result.items)
    assert np.array_equal(copy.maps["b"].points, result.maps["b"].points)


@pytest.mark.parametrize(
    ("groups", "words"),
    [({"p00": "a"}, "lacks the participant.*p01"), ({f"p{k:02}": 1 for k in range(16)}, "two or")],
)
def test_bad_groups_are_named(groups, words):
    with pytest.raises(ValueError, match=words):
        lloe.compare_groups(two_groups(0, 0)[0], groups, 2)


@pytest.mark.parametrize("noise", [0, 0.15])
def test_a_learning_curve_foretells_the_error_with_more_answers(noise, tmp_path):
    rows = triplets(ball(60, 3, 0), 50_000, noise=noise)
    lloe.learning_curve(rows[:3000], 3, random_state=0).save(tmp_path / "curve")
    curve = lloe.load(tmp_path / "curve")
    assert curve.measured[0]["error"] > curve.measured[-1]["error"] + 0.05
    for row in curve.projected[:3]:
        real = 1 - lloe.fit(rows[: row["n_answers"]], 3, random_state=0).score(rows[12_000:])
        assert row["error"] == pytest.approx(real, abs=2.5 * row["standard_error"])
        assert row["standard_error"] < 0.02
    with pytest.raises(ValueError, match="too few"):
        lloe.learning_curve([[0, 1, 2], [1, 0, 2]], 3)


def test_the_commands_give_the_same(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    study, groups = two_groups(0, 0.6)
    frame = pd.DataFrame(study.rows[:, [0, 1, 3]], columns=["head", "winner", "loser"])
    frame.assign(
        subject=study.participants, arm=[groups[one] for one in study.participants]
    ).to_csv("a.csv")
    pd.DataFrame({"age": 30, "group": groups.values(), "participant": groups.keys()}).to_csv(
        "g.csv"
    )
    for command in (
        "fit a.csv --individual --participants people.csv --save fit.lloe --seed 0",
        "plot fit.lloe --weights -o weights.png",
        "score fit.lloe a.csv -o chances.csv",
        "compare a.csv --group arm -o one.csv --seed 0",
        "compare a.csv --groups g.csv -o two.csv --seed 0",
        "learning-curve a.csv --plot curve.svg",
    ):
        assert main(command.split()) == 0
    assert "projected" in capsys.readouterr().out
    saved = lloe.load("fit.lloe")
    assert np.allclose(pd.read_csv("people.csv")[["weight1", "weight2"]], saved.weights)
    assert np.allclose(
        pd.read_csv("chances.csv").probability, saved.predict_proba(lloe.read_comparisons("a.csv"))
    )
    with open("one.csv") as one, open("two.csv") as two:
        assert list(csv.reader(one))[1] == list(csv.reader(two))[1]
    assert pd.read_csv("one.csv").item[0] == 3

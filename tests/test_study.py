"""Ask and tell."""

import asyncio
import itertools
import pickle
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import lloe_native as lloe
import numpy as np
import pytest
from helpers import Judge, ball, distances, error, python, triplets
from lloe_native import Comparisons, Study
from lloe_native._study import running

X = ball(120, 3, 0)
D = distances(X)


def answers_to(items, kind):
    if kind == "odd_one_out":
        return D[items[:, :, None], items[:, None]].sum(axis=2).argmax(axis=1)
    order = D[items[:, :1], items[:, 1:]].argsort(axis=1)
    return order if kind == "ranking" else order[:, 0]


def judge(anchor, options):
    return int(D[anchor, options].argmin())


@pytest.fixture
def path(tmp_path):
    return tmp_path / "study.journal"


@pytest.fixture
def quick_retries(monkeypatch):
    monkeypatch.setattr(running, "_FIRST_WAIT", 1e-5)


def answered(study, count, kind="triplet"):
    batch = study.ask(count)
    assert study.tell(batch.ids, answers_to(batch.items, kind)) == count
    return batch


@pytest.mark.parametrize(
    ("kind", "count", "bound"),
    [("triplet", 1200, 0.4), ("odd_one_out", 1200, 0.8), ("ranking", 150, 1.2)],
)
def test_five_batches_beat_one_at_random(tmp_path, kind, count, bound):
    Study(tmp_path / "five", len(X), 3, kind, random_state=0)
    for _ in range(5):
        batch = answered(Study.open(tmp_path / "five"), count, kind)
        assert (np.diff(np.sort(batch.items), axis=1) > 0).all()
    answered(once := Study(tmp_path / "one", len(X), 3, kind, random_state=0), 5 * count, kind)
    result = (study := Study.open(tmp_path / "five")).fit()
    assert error(X, result) < bound * error(X, once.fit())
    history = study.history
    assert [row["n_answers"] for row in history] == [count * k for k in range(1, 6)]
    assert (
        history[0]["held_out_error"] > history[-1]["held_out_error"] + history[-1]["standard_error"]
    )
    assert history[-1]["held_out_error"] == pytest.approx(result.report.held_out_error, abs=0.005)
    assert history.plot().get_xlabel() == "answers"


def test_the_same_seed_gives_the_same_points_whenever_the_study_is_looked_at(tmp_path):
    one, two = (Study(tmp_path / name, len(X), 3, random_state=4) for name in "ab")
    for _ in range(3):
        answered(one, 900)
        assert (one.fit().points.shape, len(one.history) > 0) == (X.shape, True)
        batch, order = (two := pickle.loads(pickle.dumps(two))).ask(900), np.arange(900)[::-1]
        two.tell(batch.ids[order], answers_to(batch.items, "triplet")[order])
    assert np.array_equal(one.fit().points, two.fit().points)


def test_features_give_a_map_from_the_start_and_are_kept_in_the_file(path):
    features = np.c_[X, 0.3 * np.random.default_rng(0).normal(size=(len(X), 8))]
    before = Study(path, len(X), 3, "ranking", features=features, random_state=0).fit()
    for _ in range(2):
        answered(Study.open(path), 40, "ranking")
    result = Study.open(path).fit()
    assert error(X, result) < 0.4 * error(X, before)
    assert error(X, result.transform(features)) < 0.4 * error(X, before)
    assert result.report.held_out_error < result.report.feature_error


def test_answers_come_late_in_part_and_twice_and_each_counts_once(path):
    study = Study(path, len(X), 3, random_state=0)
    first = study.ask(100)
    replies = answers_to(first.items, "triplet")
    assert study.tell(first.ids[:60], [*replies[:58], None, np.nan]) == 60
    assert not set(study.ask(30, new_only=True).ids) & set(first.ids)
    again = study.ask(100)
    assert np.array_equal(again.items[:40], first.items[60:])
    assert len(set(again.ids) | set(first.ids)) == 160
    assert study.tell(np.tile(first.ids, 2).astype(str), np.tile(replies, 2)) == 40
    with pytest.warns(UserWarning, match="another answer"):
        assert study.tell(first.ids[0], 1 - replies[0]) == 0
    assert study.tell(first.ids[:5], replies[:5], "ann") == 0
    assert study.tell(first.ids[:5], replies[:5], ["bo"] * 4 + [7]) == 5
    stored = lloe.read_comparisons(path)
    assert (len(stored), stored.n_unanswered, set(stored.participants)) == (
        105,
        0,
        {"", "ann", "bo", "7"},
    )
    assert lloe.metrics.triplet_error(stored, X) == 0


@pytest.mark.parametrize(
    ("kind", "bad"),
    [
        *(("triplet", one) for one in (2, -1, 0.5, True, "0", [0, 1])),
        *(
            ("ranking", one)
            for one in (0, [0, 1], [0, 0, 1], [0, 1, 3], [0, None, 1], [0, 1, 2, None])
        ),
    ],
)
def test_an_impossible_answer_or_an_unknown_id_stores_nothing(path, kind, bad):
    study = Study(path, len(X), 3, kind, 3 if kind == "ranking" else None)
    batch = study.ask(3)
    good = answers_to(batch.items, kind).tolist()
    for ids, answers, words in (
        (batch.ids, [*good[:2], bad], f"question {batch.ids[2]}"),
        ([*batch.ids[:2], 99], good, "id 99"),
        (batch.ids, good[:2], "each of the 3"),
    ):
        with pytest.raises(ValueError, match=words):
            study.tell(ids, answers)
    assert "0 answers, 3 open" in repr(study)


def test_a_ranking_may_leave_its_last_options_unranked(path):
    study = Study(path, len(X), 3, "ranking", 5, random_state=0)
    batch = study.ask(900)
    orders = answers_to(batch.items, "ranking").astype(float)
    orders[::3, 2:] = orders[1::3, 1:] = np.nan
    study.tell(batch.ids, orders)
    assert len(study.comparisons.rows) == 300 * (7 + 4 + 10)
    result = study.fit()
    assert error(X, result) < 0.05
    assert study.history[-1]["held_out_error"] == pytest.approx(result.report.held_out_error)


def test_a_pilot_is_added_once_and_by_label(path):
    names = [f"item {k}" for k in range(len(X))]
    rows = triplets(X, 3000)
    ranked = Comparisons.from_rankings(
        D[:20].argsort(axis=1)[:, [0, 2, 1, 50, 60]], 2, ordered=False, labels=names
    )
    pilot = (
        Comparisons.from_triplets(119 - rows, labels=names[::-1], participants=rows[:, 0] % 2)
        + ranked
    )
    study = Study(path, names, 3, "odd_one_out", random_state=0)
    assert (study.add(pilot), study.add(pilot[::-1])) == (len(pilot), 0)
    answered(study, 500, "odd_one_out")
    assert lloe.metrics.triplet_error(study.comparisons, X) == 0
    assert error(X, study.fit()) < 0.05
    with pytest.raises(ValueError, match="no item stray"):
        study.add(Comparisons.from_triplets([[0, 1, 2]], labels=["item 1", "item 2", "stray"]))


def test_a_good_pilot_guides_the_first_questions(path):
    study = Study(path, len(X), 3, random_state=0)
    study.add(triplets(X, 5000))
    a, b, c = study.ask(2000).items.T
    assert np.median(np.abs(D[a, b] - D[a, c])) < 0.15


def test_a_study_with_other_settings_is_refused(path):
    Study(path, list("abcdefghij"), 2, "ranking", 4, X[:10], "prompt 1").ask(3)
    same = {"items": list("abcdefghij"), "n_components": 2, "kind": "ranking", "n_options": 4}
    assert len(Study(path, **same).ask(3)) == 3
    for change in (
        {"items": list("jbcdefghia")},
        {"n_components": 3},
        {"n_options": 5},
        {"key": "prompt 2"},
        {"features": X[1:11]},
    ):
        with pytest.raises(ValueError, match=r"has .*Study\.open"):
            Study(path, **same | change)
    with pytest.raises(ValueError, match="is a study"):
        lloe.embed(X[:10], 2, journal=path)


@pytest.mark.parametrize("kind", ["triplet", "odd_one_out", "ranking"])
def test_a_tiny_study_asks_its_questions_again(path, kind):
    study = Study(path, 4, 2, kind, random_state=0)
    for _ in range(3):
        answered(study, 60, kind)
    assert study.fit().score(study.comparisons) == 1


def test_an_early_fit_places_the_items_that_it_can(path):
    study = Study(path, 2000, 2, random_state=0)
    with pytest.raises(ValueError, match="too few answers"):
        study.fit()
    batch = study.ask(600)
    study.tell(batch.ids, batch.ids % 2)
    with pytest.warns(UserWarning, match="could not place|chance"):
        assert 3 <= np.isfinite(study.fit().points[:, 0]).sum() < 2000
    assert len(study.ask(10)) == 10


def test_a_version_one_journal_opens_whole_and_goes_on_as_a_study(path):
    folder = Path(__file__).parent / "version1"
    shutil.copy(folder / "journal.db", path)
    truth, stored = np.load(folder / "truth.npy")[:20], lloe.read_comparisons(path)
    study = Study.open(path)
    assert np.array_equal(study.comparisons.rows, stored.rows)
    assert path.read_bytes() == (folder / "journal.db").read_bytes()
    study.run(lambda anchor, options: distances(truth)[anchor, options].argmin(), 300)
    assert len(lloe.read_comparisons(path)) == len(stored) + 300
    assert error(truth, Study.open(path).fit()) < 0.03


def test_a_version_two_journal_opens_whole(path):
    shutil.copy(Path(__file__).parent / "version2" / "study.journal", path)
    study = Study.open(path)
    assert repr(study).endswith("by ranking: 130 answers, 10 open questions")
    assert lloe.metrics.triplet_error(study.comparisons, X[:20]) == 0
    assert (set(study.comparisons.participants), len(study.history)) == ({"", "ann"}, 2)
    answered(study, 30, "ranking")
    assert error(X[:20], study.fit().transform(X[:20])) < 0.05


def test_a_damaged_answer_is_asked_again_and_the_rest_are_kept(path):
    batch = answered(Study(path, len(X), 3), 50)
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE answers SET checksum = checksum + 1 WHERE number = 7")
    with pytest.warns(UserWarning, match="49 answers are intact"):
        study = Study.open(path)
    assert np.array_equal(study.ask(1).items, batch.items[6:7])
    assert path.with_suffix(".journal.damaged").exists()


def test_processes_ask_and_tell_at_once(path):
    code = """
study, D = lloe.Study(sys.argv[1], 120, 3), distances(ball(120, 3, 0))
for k in range(8):
    batch = study.ask(25, new_only=True)
    study.tell(batch.ids, D[batch.items[:, :1], batch.items[:, 1:]].argmin(axis=1), sys.argv[2])
study.run(lambda anchor, options: D[anchor, options].argmin(), 1)
"""
    for process in [python(code, path, name, OMP_NUM_THREADS="1") for name in "abc"]:
        assert process.communicate(timeout=120)[1] == ""
    stored = lloe.read_comparisons(path)
    assert [int((stored.participants == name).sum()) for name in "abc"] == [200] * 3
    assert lloe.metrics.triplet_error(stored, X) == 0


@pytest.mark.resources
@pytest.mark.parametrize(
    "work",
    [
        """
while True:
    batch = study.ask(7)
    study.tell(batch.ids, D[batch.items[:, :1], batch.items[:, 1:]].argmin(axis=1))
    print(7, flush=True)
""",
        """
calls = iter(range(10**9))
def judge(anchor, options):
    print(min(next(calls), 1), flush=True)  # a call shows that the one before was stored
    return D[anchor, options].argmin()
study.run(judge, 10**4)
""",
    ],
    ids=["tell", "run"],
)
def test_a_kill_loses_nothing_that_was_acknowledged(path, work):
    Study(path, len(X), 3)
    acknowledged = 0
    for k in range(4):
        process = python(
            "study, D = lloe.Study.open(sys.argv[1]), distances(ball(120, 3, 0))" + work, path
        )
        first = process.stdout.readline()
        time.sleep(0.013 * k)
        process.kill()
        acknowledged += sum(map(int, (first + process.stdout.read()).split()))
        process.communicate()
        assert len(lloe.read_comparisons(path)) >= acknowledged
    assert lloe.metrics.triplet_error(Study.open(path).comparisons, X) == 0


@pytest.mark.parametrize("how", ["function", "coroutine", "notebook"])
def test_run_keeps_so_many_in_flight_and_retries_failures(path, how, quick_retries):
    study, calls, flying = Study(path, len(X), 3, random_state=0), itertools.count(), [0]

    def reply(anchor, options):
        flying.append(-1)
        if (call := next(calls)) % 30 == 0:
            raise TimeoutError
        return "nonsense" if call % 47 == 0 else judge(anchor, options)

    def slow(*question):
        flying.append(1)
        time.sleep(0.002)
        return reply(*question)

    async def awaited(*question):
        flying.append(1)
        await asyncio.sleep(0.002)
        return reply(*question)

    async def cell():
        study.run(awaited, 3000, concurrency=10)

    if how == "notebook":
        asyncio.run(cell())
    else:
        study.run(slow if how == "function" else awaited, 3000, 10)
    assert 7 <= np.cumsum(flying).max() <= 10
    assert "3,000 answers, 0 open" in repr(study)
    assert error(X, study.fit()) < 0.03
    assert [one.name for one in path.parent.iterdir()] == [path.name]


def test_run_stops_with_the_cause_of_an_outage_and_goes_on_afterwards(path, quick_retries):
    study, calls = Study(path, len(X), 3), itertools.count()

    def failing(*question):
        if next(calls) >= 70:
            raise ConnectionError("the judge is away")
        return judge(*question)

    with pytest.raises(ConnectionError, match="away"):
        study.run(failing, 1000, 4)
    assert next(calls) < 150
    assert "70 answers, 130 open" in repr(study)
    study.run(judge, 130)
    assert "200 answers, 0 open" in repr(study)


def test_a_question_that_always_fails_stays_open_and_stops_nothing(path, quick_retries):
    study = Study(path, len(X), 3, random_state=0)
    refused = study.ask(1).items[0].tolist()
    with pytest.warns(UserWarning, match="1 question.*ZeroDivision"):
        study.run(
            lambda anchor, options: (
                1 / 0 if [anchor, *options] == refused else judge(anchor, options)
            ),
            200,
        )
    assert "199 answers, 1 open" in repr(study)


@pytest.mark.parametrize("stuck", [None, 0])
def test_a_judge_that_is_stuck_is_stopped_and_its_answers_are_not_kept(path, stuck):
    study = Study(path, len(X), 3)
    with pytest.raises(ValueError, match="200 times in a row"):
        study.run(lambda *_: stuck, 5000)
    assert " 0 answers, 1,000 open" in repr(study)


@pytest.mark.parametrize("concurrency", [1, 8])
@pytest.mark.parametrize("fault", ["outage", "one side", "a yes or nothing"])
@pytest.mark.parametrize("kind", ["triplet", "odd_one_out", "ranking"])
def test_a_judge_that_breaks_midway_loses_only_its_broken_answers(path, kind, fault, concurrency):
    study, calls = Study(path, len(X), 3, kind, random_state=0), itertools.count(1)
    first = list(range(8)) if kind == "ranking" else 0

    async def breaking(anchor, options):
        if (call := next(calls)) <= 300:
            return answers_to(np.array([options if anchor is None else [anchor, *options]]), kind)[
                0
            ]
        return first if fault == "one side" or (fault != "outage" and call % 2) else None

    with pytest.raises(ValueError, match="in a row"):
        study.run(breaking, 4000, concurrency)
    assert 285 <= len(study.comparisons) <= 301
    assert study.comparisons.n_unanswered <= 1
    assert next(calls) < (560 if fault == "one side" else 420)


def test_a_judge_that_cannot_tell_for_a_long_stretch_of_hard_questions_goes_on(path):
    study, easy = Study(path, len(X), 3, random_state=0), set()

    def limited(anchor, options):
        question = anchor, frozenset(options)
        if len(easy) < 100:
            easy.add(question)
        return judge(anchor, options) if question in easy else None

    study.run(limited, 700)
    assert (len(study.comparisons), study.comparisons.n_unanswered) == (100, 600)


def test_a_journal_of_embed_for_other_items_or_another_judge_is_refused(path):
    lloe.embed(
        Judge(X[:30]).oracle(key="model 1"), 2, max_comparisons=500, journal=path, random_state=0
    )
    for items, key in ((31, None), (30, "model 2")):
        with pytest.raises(ValueError, match="other"):
            Study(path, items, 2, key=key)
    assert len(Study(path, 30, 2, key="model 1").comparisons) > 400

import os
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import lloe_native as lloe
import numpy as np
import pytest
from helpers import Judge, ball, error, gaps, output_of, python

X = ball(200, 3, 0)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "answers.db"


def rows_of(*judges):
    return [tuple(row) for judge in judges for row in judge.asked.tolist()]


@pytest.mark.parametrize("budget", [None, 12_000])
def test_a_rerun_asks_nothing_and_keeps_the_seed(path, budget):
    first, second = Judge(X), Judge(X)
    one, two = (
        lloe.embed(judge.oracle(), 3, journal=path, max_comparisons=budget)
        for judge in (first, second)
    )
    assert second.count == 0
    assert two.report.n_from_journal == two.report.n_comparisons == first.count
    assert np.array_equal(one.points, two.points)
    assert np.array_equal(
        one.points, lloe.embed(X, 3, max_comparisons=budget, random_state=one.report.seed).points
    )


@pytest.mark.parametrize("after", [10, 3000, 11_000])
def test_a_failure_loses_no_answer(path, after):
    broken, mended = Judge(X, fail_after=after), Judge(X)
    options = {"journal": path, "max_comparisons": 12_000, "random_state": 0}
    with pytest.raises(ConnectionError):
        lloe.embed(broken.oracle(max_batch=100), 3, **options)
    result = lloe.embed(mended.oracle(), 3, **options)
    assert len(set(rows_of(broken, mended))) == broken.count + mended.count <= 12_000
    assert np.array_equal(
        result.points, lloe.embed(X, 3, max_comparisons=12_000, random_state=0).points
    )


def killed_after(count, path):
    code = """
import os
X, count = ball(200, 3, 0), iter(range(int(sys.argv[2])))
def compare(a, b, c):
    if next(count, None) is None:
        os.kill(os.getpid(), 9)
    return gaps(X, a, b, c)
oracle = lloe.CallbackOracle(compare, 200, batched=False)
lloe.embed(oracle, 3, journal=sys.argv[1], max_comparisons=8000)
"""
    with python(code, path, count) as process:
        assert process.wait(60) == -9


def test_a_kill_loses_no_answer(path):
    killed_after(2500, path)
    assert len(lloe.read_comparisons(path)) == 2500
    judge = Judge(X)
    assert (
        lloe.embed(judge.oracle(), 3, journal=path, max_comparisons=8000).report.n_from_journal
        == 2500
    )
    assert judge.count <= 5500


def test_a_torn_batch_is_asked_again(path):
    first = lloe.embed(Judge(X).oracle(max_batch=50), 3, journal=path, max_comparisons=8000)
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(
            "UPDATE batches SET answers = substr(answers, 1, 21) WHERE id = (SELECT max(id) FROM"
            " batches)"
        )
    judge = Judge(X)
    assert np.array_equal(
        lloe.embed(judge.oracle(), 3, journal=path, max_comparisons=8000).points, first.points
    )
    assert 0 < judge.count <= 50


@pytest.mark.parametrize(("n", "flip"), [(200, 0), (200, 0.1), (3300, 0)])
def test_a_larger_budget_builds_on_the_stored_answers(path, n, flip):
    truth = ball(n, 3, 0)
    judges = [Judge(truth, flip) for _ in range(3)]
    small, large, again = (
        lloe.embed(judge.oracle(), 3, journal=path, max_comparisons=each * n, random_state=0)
        for judge, each in zip(judges, (25, 55, 55), strict=True)
    )
    assert 52 * n < len(set(rows_of(*judges))) == sum(judge.count for judge in judges) <= 55 * n
    assert error(truth, large) < 0.6 * error(truth, small)
    assert judges[2].count == 0
    assert np.array_equal(large.points, again.points)
    with pytest.raises(ValueError, match="count towards"):
        lloe.embed(judges[0].oracle(), 3, journal=path, max_comparisons=40 * n)


@pytest.mark.parametrize("seed", [None, 1])
def test_another_machine_makes_do_with_the_stored_answers(path, seed):
    first, second = Judge(X), Judge(X)
    here = lloe.embed(first.oracle(), 3, journal=path, max_comparisons=15_000, random_state=0)
    with closing(sqlite3.connect(path)) as database, database:
        rename = "UPDATE facts SET value = replace(value, ?, 'another') WHERE name = 'runs'"
        database.execute(rename, [lloe.cpu_level])
    there = lloe.embed(second.oracle(), 3, journal=path, max_comparisons=15_000, random_state=seed)
    assert first.count + second.count <= 15_000
    assert error(X, there) < 2 * error(X, here) + 0.002


@pytest.mark.parametrize("flip", [0, 0.1])
@pytest.mark.parametrize("seed", range(5))
def test_a_few_more_questions_do_not_spoil_the_map(path, flip, seed):
    before, after = (
        error(
            X,
            lloe.embed(
                Judge(X, flip).oracle(), 3, journal=path, max_comparisons=cap, random_state=seed
            ),
        )
        for cap in (12_000, 12_050)
    )
    assert after < 1.5 * before + 0.0005


def test_a_catalogue_grows(path):
    names, first, second = [f"#{k}" for k in range(200)], Judge(X[:170]), Judge(X)
    lloe.embed(first.oracle(labels=names[:170]), 3, journal=path, random_state=0)
    result = lloe.embed(second.oracle(labels=names), 3, journal=path)
    assert error(X, result) < 0.003
    assert second.count < first.count / 4
    stored = lloe.read_comparisons(path)
    assert stored.labels == names
    assert len(stored) == first.count + second.count
    assert (gaps(X, *stored.rows[:, [0, 1, 3]].T) < 0).all()


def test_other_judges_and_items_are_refused(path, tmp_path):
    names = list(range(200))
    lloe.embed(Judge(X).oracle(key="model 1", labels=names), 3, journal=path, max_comparisons=4000)
    for oracle, words in (
        (Judge(X).oracle(key="model 2", labels=names), "another judge"),
        (Judge(X).oracle(key="model 1", labels=names[::-1]), "other items"),
        (Judge(X[:50]).oracle(key="model 1", labels=names[:50]), "other items"),
        (lloe.VectorOracle(X), "another judge"),
    ):
        with pytest.raises(ValueError, match=words):
            lloe.embed(oracle, 3, journal=path)
    lloe.embed(X, 3, journal=tmp_path / "vectors.db", max_comparisons=4000)
    with pytest.raises(ValueError, match="other items"):
        lloe.embed(X[::-1], 3, journal=tmp_path / "vectors.db")


def test_a_second_writer_is_refused(path):
    def compare(a, b, c):
        return lloe.embed(lloe.CallbackOracle(compare, 200), 3, journal=path)

    with pytest.raises(RuntimeError, match="in use"):
        compare(0, 1, 2)


def test_another_file_is_not_taken_for_a_journal(path):
    path.write_text("my notes\n" * 200)
    with pytest.raises(ValueError, match="not a journal"):
        lloe.embed(X, 3, journal=path)
    assert path.read_text() == "my notes\n" * 200


def test_a_faulty_callback_does_not_poison_the_journal(path):
    with pytest.raises(ValueError, match="never negative"):
        lloe.embed(
            lloe.CallbackOracle(lambda a, b, c: (gaps(X, a, b, c) < 0) * 1, 200), 3, journal=path
        )
    assert error(X, lloe.embed(Judge(X).oracle(), 3, journal=path)) < 0.003


def test_place_takes_a_journal(path, embedded):
    truth, result = embedded
    judges, new = [Judge(truth) for _ in range(3)], np.arange(3000, 3100)
    small, again, large = (
        result.place(judge.oracle(), new, journal=path, max_comparisons=budget)
        for judge, budget in zip(judges, (3500, 3500, 8000), strict=True)
    )
    assert judges[1].count == 0
    assert np.array_equal(small.points, again.points)
    assert large.report.n_comparisons == judges[0].count + judges[2].count <= 8000
    assert error(truth[new], large) < error(truth[new], small) / 2


@pytest.mark.resources
def test_an_interrupted_journal_is_read_in_a_read_only_folder():
    code = """
import os, urllib.request  # the other user may not be able to read Python's own library
read = lloe.read_comparisons
if os.getuid() == 0:  # permissions do not bind root
    os.setuid(65534)
print(len(read(sys.argv[1])))
"""
    with tempfile.TemporaryDirectory() as folder:
        killed_after(700, path := Path(folder, "answers.db"))
        Path(f"{path}-shm").unlink()
        os.chmod(folder, 0o555)
        assert output_of(code, path) == "700"


def test_a_journal_can_be_read_during_a_run_and_stays_locked(path):
    judge, seen = Judge(X), []
    outside = """
print(len(lloe.read_comparisons(sys.argv[1])))
try:
    lloe.embed(Judge(ball(200, 3, 0)).oracle(), 3, journal=sys.argv[1])
except RuntimeError as error:
    print(error)
"""

    def compare(a, b, c):
        if judge.count > 3000 and not seen:
            shutil.copy(path, path.with_name("backup"))
            seen.extend([judge.count, len(lloe.read_comparisons(path)), output_of(outside, path)])
        return judge(a, b, c)

    lloe.embed(lloe.CallbackOracle(compare, 200), 3, journal=path, max_comparisons=8000)
    assert seen[0] == seen[1] == int(seen[2].split()[0])
    assert "in use" in seen[2]
    assert len(lloe.read_comparisons(path)) == judge.count
    assert sorted(file.name for file in path.parent.iterdir()) == ["answers.db", "backup"]


@pytest.mark.parametrize("page", [None, 1, 2, 10, 31])
def test_what_is_intact_of_a_damaged_journal_is_recovered(path, page):
    first, second = Judge(X), Judge(X)
    options = {"journal": path, "max_comparisons": 12_000, "random_state": 0}
    lloe.embed(first.oracle(), 3, **options)
    data = path.read_bytes()
    if page is None:
        data = data[:-4096]
    else:
        data = data[: 4096 * page] + bytes(4096) + data[4096 * (page + 1) :]
    path.write_bytes(data)
    with pytest.warns(UserWarning, match="damaged"):
        assert len(lloe.read_comparisons(path)) >= first.count - 250
    with pytest.warns(UserWarning, match="damaged"):
        assert error(X, lloe.embed(second.oracle(), 3, **options)) < 0.005
    assert second.count <= 12_000 - first.count + 250
    assert Path(f"{path}.damaged").read_bytes() == data
    assert len(lloe.read_comparisons(path)) >= first.count - 250


def test_a_rerun_with_another_seed_keeps_its_settings(path):
    truth, options = ball(2500, 2, 0), {"method": "lloe", "reference_size": 300, "journal": path}
    lloe.embed(Judge(truth).oracle(), 2, random_state=0, **options)
    judge = Judge(truth)
    report = lloe.embed(judge.oracle(), 2, random_state=1, **options).report
    assert (report.route, report.reference_size, judge.count) == ("shells", 300, 0)

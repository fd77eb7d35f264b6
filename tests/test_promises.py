import signal
import time

import lloe_native as lloe
import numpy as np
import pytest
from helpers import Judge, ball, distances, error, output_of, python, triplets


@pytest.mark.parametrize("budget", [None, 100_000])
def test_only_the_order_of_distances_matters(budget):
    D = distances(ball(1600, 3, 0))
    plain, cubed = (
        lloe.embed(lloe.MatrixOracle(M), 3, max_comparisons=budget, random_state=0)
        for M in (D, D**3)
    )
    assert np.array_equal(plain.points, cubed.points)


@pytest.mark.parametrize(
    ("flip", "unknown", "budget"), [(0, 0, None), (0, 0.2, None), (0.1, 0, 200_000)]
)
def test_the_same_seed_gives_the_same_points(flip, unknown, budget):
    X = ball(3200, 3, 0)
    first, second = (
        lloe.embed(
            Judge(X, flip, unknown).oracle(max_batch=batch),
            3,
            max_comparisons=budget,
            random_state=5,
            n_jobs=jobs,
        ).points
        for jobs, batch in ((1, None), (3, 777))
    )
    assert np.array_equal(first, second)


def test_fit_does_not_depend_on_threads():
    rows = triplets(ball(300, 5, 0), 40_000)
    assert np.array_equal(
        *(lloe.fit(rows, 5, loss="tste", random_state=0, n_jobs=jobs).points for jobs in (1, 3))
    )


@pytest.mark.parametrize("each", [None, 60])
def test_a_position_depends_neither_on_its_row_nor_on_its_company(embedded, each):
    X, result = embedded
    moved = np.concatenate([X[:3000], X[3000:][::-1]])

    def place(data, items):
        return result.place(data, items, max_comparisons=each and each * len(items)).points

    together = place(X, np.arange(3000, 3020))
    assert np.array_equal(place(X, [3007]), together[7:8])
    assert np.array_equal(place(moved, np.arange(3499, 3479, -1)), together)


def test_placing_old_items_repeats_the_embedding(embedded):
    X, result = embedded
    assert np.array_equal(result.place(X, np.arange(3000)).points, result.points)


def test_held_out_error_is_honest():
    X = ball(2500, 6, 0)
    result = lloe.embed(X, 3, random_state=0)
    assert result.report.n_held_out > 10_000
    assert result.report.held_out_error == pytest.approx(error(X, result), abs=0.02)
    assert np.isnan(lloe.embed(X[:8], 3).report.held_out_error)


def test_random_answers_are_not_passed_off_as_a_map():
    rng = np.random.default_rng(0)
    with pytest.warns(UserWarning, match="no better than chance"):
        result = lloe.embed(
            lloe.CallbackOracle(lambda a, b, c: rng.random(len(a)) < 0.5, 300),
            2,
            max_comparisons=60_000,
            random_state=0,
        )
    assert result.report.held_out_error > 0.45


@pytest.mark.parametrize(
    ("n", "budget"), [(10, None), (300, None), (2000, None), (300, 20_000), (3500, 300_000)]
)
def test_an_item_without_answers_gets_no_position(n, budget):
    X = ball(n, 2, 0)
    lost = [1, n - 2]
    hidden = X.copy()
    hidden[lost] = np.nan
    with pytest.warns(UserWarning, match="could not place 2"):
        result = lloe.embed(Judge(hidden).oracle(), 2, max_comparisons=budget, random_state=0)
    assert (
        result.report.unplaced
        == lost
        == np.flatnonzero(np.isnan(result.points).any(axis=1)).tolist()
    )
    assert error(np.delete(X, lost, 0), np.delete(result.points, lost, 0)) < 0.01


def test_an_isolated_node_gets_no_position():
    edges = np.eye(40, k=1)
    edges[38, 39] = 0
    with pytest.warns(UserWarning, match="could not place"):
        assert lloe.embed(lloe.GraphOracle(edges), 1, random_state=0).report.unplaced == [39]


@pytest.mark.resources
def test_questions_grow_linearly_and_memory_stays_bounded():
    code = """
import resource
X = ball(int(sys.argv[1]), 4, 0)
report = lloe.embed(X, 4, reference_size=1000, random_state=0).report
print(report.n_comparisons, resource.getrusage(0).ru_maxrss * 1024 - 2 * X.nbytes)
"""
    (few, small), (many, large) = (map(int, output_of(code, n).split()) for n in (50_000, 500_000))
    assert (many - few) / 450_000 <= 161
    assert large - small < 40e6


@pytest.mark.resources
@pytest.mark.parametrize(
    "call",
    [
        "lloe.embed(ball(60_000, 40, 0), 40, method='lsoe')",
        "lloe.embed(ball(400_000, 60, 0), 20)",
        "lloe.fit(np.random.default_rng(0).integers(0, 9000, (500_000, 3)), 30, n_bootstrap=100)",
    ],
)
def test_ctrl_c_stops_a_call(call):
    code = (
        "import signal\nsignal.signal(signal.SIGINT,"
        f" signal.default_int_handler)\nprint(flush=True)\n{call}"
    )
    with python(code) as process:
        try:
            process.stdout.readline()
            time.sleep(1.5)
            process.send_signal(signal.SIGINT)
            # Far above the promised second, so that a busy machine cannot fail this.
            assert "KeyboardInterrupt" in process.communicate(timeout=5)[1]
        finally:
            process.kill()


@pytest.mark.parametrize("after", [0, 5000, 1_500_000])
def test_an_exception_arrives_unchanged(after):
    with pytest.raises(ConnectionError, match="the judge is away"):
        lloe.embed(Judge(ball(2500, 2, 0), fail_after=after).oracle(), 2)

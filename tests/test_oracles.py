import pickle

import lloe_native as lloe
import numpy as np
import pytest
from helpers import Judge, ball, distances, error, gaps, questions
from lloe_native._native import core
from scipy import sparse
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist


def answers(oracle, rows):
    return core.Asker(oracle._native, len(rows)).ask(rows)


def expected(D, rows):
    first, second = D[rows[:, 0], rows[:, 1]], D[rows[:, 0], rows[:, 2]]
    unknown = np.isnan(first + second) | (np.isinf(first) & np.isinf(second))
    return np.where(unknown, 2, (first > second).astype(int) - (first < second))


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
@pytest.mark.parametrize("width", [3, 30, 70])
@pytest.mark.parametrize(
    "form",
    [
        np.asarray,
        np.float32,
        np.float16,
        np.uint8,
        np.int64,
        np.asfortranarray,
        sparse.csr_array,
        sparse.coo_matrix,
        np.longdouble,
        lambda X: X.astype(">f8"),
        lambda X: X.astype(">i2"),
        lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    ],
)
def test_vectors_answer_as_scipy_does(metric, width, form):
    rng = np.random.default_rng(width)
    X = rng.integers(0, 200, (40, width)) * (rng.random((40, width)) < 0.7) + np.eye(width)[0]
    rows, D = questions(40, 500), cdist(X, X, metric.replace("manhattan", "cityblock"))
    clear = np.abs(D[rows[:, 0], rows[:, 1]] - D[rows[:, 0], rows[:, 2]]) > 1e-9
    assert np.array_equal(
        answers(lloe.VectorOracle(form(X), metric), rows)[clear], expected(D, rows)[clear]
    )


def test_a_matrix_may_be_asymmetric_and_unknown():
    D = np.random.default_rng(0).integers(0, 6, (30, 30)).astype(float)
    D[D == 5] = np.nan
    rows = questions(30, 2000)
    assert np.array_equal(answers(lloe.MatrixOracle(D), rows), expected(D, rows))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("depth", [None, 3])
@pytest.mark.parametrize("kept", [0, 25])
def test_graphs_answer_as_scipy_does(weighted, depth, kept):
    rng = np.random.default_rng(1)
    edges = (rng.random((80, 80)) < 0.02) * (rng.integers(1, 9, (80, 80)) / 4 if weighted else 1)
    D = shortest_path(sparse.csr_array(edges), directed=False)
    D[(depth or np.inf) < D] = np.inf
    oracle, rows = lloe.GraphOracle(sparse.csr_array(edges), depth), questions(80, 3000)
    oracle._native.expect(np.arange(kept))
    assert np.array_equal(answers(oracle, rows), expected(D, rows))
    assert np.array_equal(answers(lloe.GraphOracle(edges, depth), rows), expected(D, rows))


def test_a_built_in_oracle_gives_the_points_and_counts_of_a_callback():
    X = ball(1800, 3, 0)
    judge = Judge(X)
    ours, theirs = (lloe.embed(oracle, 3, random_state=0) for oracle in (X, judge.oracle()))
    assert np.array_equal(ours.points, theirs.points)
    assert theirs.report.n_comparisons == judge.count
    assert ours.report.n_comparisons == pytest.approx(judge.count, rel=0.04)
    assert (np.diff(np.sort(judge.asked), axis=1) > 0).all()
    assert 0.45 < np.mean(gaps(X, *judge.asked.T) < 0) < 0.55


@pytest.mark.parametrize(
    "reply",
    [
        lambda gap: gap < 0,
        lambda gap: np.sign(gap).astype(np.int8),
        lambda gap: [None if abs(one) < 1e-3 else bool(one < 0) for one in gap],
        lambda gap: [np.nan if abs(one) < 1e-3 else one < 0 for one in gap],
        lambda gap: np.ma.masked_array(np.where(abs(gap) < 1e-3, 5, gap), abs(gap) < 1e-3),
    ],
)
def test_every_form_of_answer_is_understood(reply):
    X = ball(60, 2, 0)
    oracle = lloe.CallbackOracle(lambda a, b, c: reply(gaps(X, a, b, c)), 60)
    assert error(X, lloe.embed(oracle, 2, random_state=0)) < 0.01


def test_an_unbatched_callback_gets_ints():
    X, seen = ball(25, 2, 0), set()

    def compare(a, b, c):
        seen.update(map(type, (a, b, c)))
        return gaps(X, a, b, c) < 0

    assert (
        error(X, lloe.embed(lloe.CallbackOracle(compare, 25, batched=False), 2, random_state=0))
        < 0.02
    )
    assert seen == {int}


@pytest.mark.parametrize(
    ("reply", "kind", "words"),
    [
        (lambda gap: (gap < 0) * 1.0, ValueError, "never negative"),
        (lambda gap: np.where(abs(gap) < 0.05, np.nan, gap < 0), ValueError, "1/0"),
        (abs, ValueError, "never negative"),
        (lambda gap: gap * 0, ValueError, "no order"),
        (lambda gap: gap * np.nan, ValueError, "no order"),
        (lambda gap: gap[1:], ValueError, "one answer for each"),
        (lambda gap: None, ValueError, "one answer for each"),
        (lambda gap: ["b"] * len(gap), TypeError, "numbers, booleans or None"),
    ],
)
def test_a_faulty_callback_is_named(reply, kind, words):
    X = ball(200, 2, 0)
    with pytest.raises(kind, match=words):
        lloe.embed(lloe.CallbackOracle(lambda a, b, c: reply(gaps(X, a, b, c)), 200), 2)
    assert error(X, lloe.embed(X, 2)) < 0.01


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_bad_vectors_are_named_by_row(form):
    for value, metric, words in (
        (np.nan, "euclidean", "NaN"),
        (np.inf, "manhattan", "infinity"),
        (0, "cosine", "zero"),
    ):
        X = ball(20, 3, 0)
        X[[7, 11]] = value
        with pytest.raises(ValueError, match=f"row 7 .*{words}"):
            lloe.VectorOracle(form(X), metric)


def test_bad_shapes_are_named():
    with pytest.raises(ValueError, match=r"\(4, 5\)"):
        lloe.MatrixOracle(np.ones((4, 5)))
    with pytest.raises(ValueError, match=r"\(9,\)"):
        lloe.embed(np.ones(9), 2)
    with pytest.raises(ValueError, match=r"row 1 .*negative"):
        lloe.GraphOracle(np.array([[0, 1], [-1, 0]]))
    with pytest.raises(ValueError, match=r"MatrixOracle.*VectorOracle"):
        lloe.embed(distances(ball(10, 2, 0)), 2)
    with pytest.raises(ValueError, match=r"GraphOracle.*VectorOracle"):
        lloe.embed(sparse.csr_array(1 - np.eye(5)), 2)


def test_oracles_pickle_after_use():
    X, rows = ball(30, 3, 0), questions(30, 200)
    D = distances(X)
    for oracle in (
        lloe.VectorOracle(X),
        lloe.VectorOracle(sparse.csr_array(X)),
        lloe.MatrixOracle(D),
        lloe.GraphOracle(D),
    ):
        assert np.array_equal(
            answers(oracle, rows), answers(pickle.loads(pickle.dumps(oracle)), rows)
        )


def test_a_path_has_one_length_whichever_end_was_searched():
    rng = np.random.default_rng(0)
    edges = sparse.csr_array((rng.random((120, 120)) < 0.02) * rng.integers(1, 4, (120, 120)) / 10)
    fresh, used, rows = lloe.GraphOracle(edges), lloe.GraphOracle(edges), questions(120, 20_000)
    used._native.expect(np.arange(60))
    assert np.array_equal(answers(fresh, rows), answers(used, rows))


def test_a_stored_zero_is_an_edge():
    edges = sparse.csr_array(([1.0, 0, 2, 0, 1], (range(5), range(1, 6))), shape=(6, 6))
    rows, D = questions(6, 500), shortest_path(edges, directed=False)
    assert np.array_equal(answers(lloe.GraphOracle(edges), rows), expected(D, rows))


@pytest.mark.parametrize("form", [sparse.csc_array, sparse.csr_array, sparse.coo_array])
@pytest.mark.parametrize("use", [lloe.GraphOracle, lloe.VectorOracle, lambda X: lloe.embed(X, 2)])
def test_a_malformed_sparse_matrix_is_refused(form, use):
    matrix = form(ball(9, 9, 0) ** 2)
    (matrix.row if form is sparse.coo_array else matrix.indices)[5] = 10**8
    with pytest.raises(ValueError, match="malformed"):
        use(matrix)


def test_another_byte_order_is_read_in_place():
    X = ball(20, 3, 0).astype(">f4")
    assert np.shares_memory(lloe.VectorOracle(X).data, X)

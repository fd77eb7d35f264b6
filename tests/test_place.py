import pickle
from concurrent.futures import ThreadPoolExecutor

import lloe_native as lloe
import numpy as np
import pandas as pd
import pytest
from helpers import Judge, ball, error, triplets
from scipy import sparse

NEW = np.arange(3000, 3500)


def test_place_asks_only_about_the_reference(embedded):
    X, result = embedded
    judge = Judge(X)
    placed = result.place(judge.oracle(), NEW[::-1])
    assert error(X, np.concatenate([result.points, placed.points[::-1]])) < 0.002
    assert set(judge.asked.ravel()) <= {*NEW, *result.reference_items}
    assert placed.report.n_comparisons == judge.count < 162 * 500
    assert placed.report.held_out_error < 0.02


def test_place_keeps_a_budget(embedded):
    X, result = embedded
    judge = Judge(X)
    with pytest.raises(ValueError, match="at least 5000"):
        result.place(judge.oracle(), NEW, max_comparisons=100)
    placed = result.place(judge.oracle(), NEW, max_comparisons=35_000)
    assert 30_000 < judge.count <= 35_000
    assert error(X[NEW], placed) < 0.015


def test_place_refuses_what_it_cannot_match(embedded):
    X, result = embedded
    with pytest.raises(ValueError, match="keep their numbers"):
        result.place(X[NEW], [0, 1])
    with pytest.raises(ValueError, match="3500"):
        result.place(X, [3500])
    assert result.place(X, []).points.shape == (0, 4)


def test_labelled_oracles_match_by_label():
    X, names = ball(260, 2, 0), [f"item {k}" for k in range(260)]
    result = lloe.embed(Judge(X[:200]).oracle(labels=names[:200]), 2, random_state=0)
    placed = result.place(Judge(X[::-1]).oracle(labels=names[::-1]), names[200:])
    assert placed.labels == names[200:]
    assert error(X, np.concatenate([result.points, placed.points])) < 0.005


def test_either_kind_of_map_takes_either_kind_of_source(embedded):
    X, result = embedded
    rows = np.concatenate([triplets(X[[item, *range(40)]], 4000, item) for item in NEW[:30]])
    owners = np.repeat(NEW[:30], [len(triplets(X[:41], 4000, item)) for item in NEW[:30]])
    rows = np.where(rows == 0, owners[:, None], rows - 1)
    assert error(X[NEW[:30]], result.place(lloe.Comparisons.from_triplets(rows), NEW[:30])) < 0.03
    fitted = lloe.fit(triplets(X[:100], 15_000), 4, random_state=0)
    assert error(X[100:200], fitted.place(lloe.VectorOracle(X), np.arange(100, 200))) < 0.03


def test_a_placer_needs_only_the_new_vectors(embedded):
    X, result = embedded
    placer, wanted = result.placer(lloe.VectorOracle(X)), result.place(X, NEW).points
    assert np.array_equal(placer.place(X[NEW]), wanted)
    assert np.array_equal(placer.place(X[3003]), wanted[3])
    assert np.array_equal(placer.place(sparse.csr_array(X[NEW])), wanted)
    assert np.array_equal(pickle.loads(pickle.dumps(placer)).place(X[NEW]), wanted)
    with pytest.raises(ValueError, match="3 columns"):
        placer.place(X[:5, :3])


def test_threads_may_share_an_embedding_and_a_placer(embedded):
    X, result = embedded
    placer, oracle, parts = result.placer(X), lloe.VectorOracle(X), np.split(NEW, 20)
    wanted = result.place(oracle, NEW).points
    with ThreadPoolExecutor(4) as pool:
        assert np.array_equal(
            np.concatenate(list(pool.map(lambda part: placer.place(X[part]), parts))), wanted
        )
        assert np.array_equal(
            np.concatenate(list(pool.map(lambda part: result.place(oracle, part), parts))), wanted
        )


def test_an_aligned_embedding_places_in_its_new_frame(embedded):
    X, result = embedded
    aligned = result.align(100 * X[:3000] + 7)
    assert np.abs(aligned.place(X, NEW).points - (100 * X[NEW] + 7)).mean() < 0.3


def test_integer_labels_are_labels():
    X, labels = ball(330, 2, 0), list(range(1, 331))
    result = lloe.embed(Judge(X[:300]).oracle(labels=labels[:300]), 2, random_state=0).align(
        X[:300]
    )
    placed = result.place(Judge(X).oracle(labels=labels), [301])
    assert placed.labels == [301]
    assert np.linalg.norm(placed.points[0] - X[300]) < 0.03


def test_a_placer_matches_named_columns_by_name(embedded):
    X, result = embedded
    frame, wanted = pd.DataFrame(X, columns=list("abcd")), result.placer(X).place(X[:9])
    placer = pickle.loads(pickle.dumps(result.placer(frame)))
    assert np.array_equal(placer.place(frame.iloc[:9, ::-1].assign(note="new")), wanted)
    assert np.array_equal(placer.place(frame.iloc[0, ::-1]), wanted[0])
    assert np.array_equal(placer.place(pd.DataFrame(X[:9])), wanted)
    with pytest.raises(ValueError, match=r"lacks the column.* c"):
        placer.place(frame.rename(columns={"c": "z"}))


@pytest.mark.parametrize("metric", ["cosine", "manhattan"])
def test_a_bare_array_keeps_the_metric_that_was_embedded(metric, tmp_path):
    X, new = ball(340, 6, 0), range(300, 340)
    lloe.embed(lloe.VectorOracle(X[:300], metric), 5, random_state=0).save(tmp_path / "model")
    result = lloe.load(tmp_path / "model")
    wanted = result.place(lloe.VectorOracle(X, metric), new)
    assert np.array_equal(result.placer(X).place(X[300:]), wanted.points)
    assert np.array_equal(wanted.place(X, new).points, wanted.points)


def test_a_placer_refuses_vectors_that_give_another_order(embedded):
    X, result = embedded
    for other in (ball(3500, 4, 2), X[::-1], X[:, :1], np.ones((3500, 4))):
        with pytest.raises(ValueError, match="reference's order"):
            result.placer(other)
    poor_fit = ball(400, 50, 0)
    assert lloe.embed(poor_fit, 1, random_state=0).placer(poor_fit).n_features == 50

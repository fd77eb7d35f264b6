import numpy as np
import pandas as pd
import pytest
from helpers import ball, error, triplets
from lloe_native.sklearn import LLOE, TripletEmbedding
from scipy.spatial.distance import cdist
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

X = ball(130, 3, 0)


@parametrize_with_checks([LLOE(), LLOE(metric="precomputed")])
def test_scikit_learn_accepts_the_estimator(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "metric", ["euclidean", "precomputed", lambda a, b: float(np.linalg.norm(a - b))]
)
def test_new_samples_join_the_fitted_ones(metric):
    data = cdist(X, X[:100]) if metric == "precomputed" else X
    model = LLOE(3, metric=metric, random_state=0)
    fitted = model.fit_transform(data[:100])
    assert np.array_equal(model.transform(data[:100]), fitted)
    assert error(X, np.r_[fitted, model.transform(data[100:])]) < 0.01


def test_a_pipeline():
    frame = make_pipeline(StandardScaler(), LLOE(3)).set_output(transform="pandas").fit_transform(X)
    assert list(frame.columns) == ["lloe0", "lloe1", "lloe2"]
    assert error(StandardScaler().fit_transform(X), frame) < 0.005


def test_triplets_cross_validate():
    rows = triplets(X[:30], 3000)
    holds = np.arange(len(rows)) % 2 == 0
    shown = np.where(holds[:, None], rows, rows[:, [0, 2, 1]])
    model = TripletEmbedding(3, loss="ste", random_state=0)
    assert cross_val_score(model, rows, cv=3).min() > 0.93
    assert cross_val_score(model, shown, holds, cv=3, scoring="accuracy").min() > 0.93
    assert GridSearchCV(model, {"n_components": [1, 3]}, cv=3).fit(
        shown, 2 * holds - 1
    ).best_params_ == {"n_components": 3}


@pytest.mark.parametrize("reference_size", [None, 40])
def test_transform_repeats_fit_transform_under_a_budget(reference_size):
    model = LLOE(3, max_comparisons=3000, reference_size=reference_size, random_state=0)
    assert np.array_equal(model.fit_transform(X), model.transform(X))


def test_predict_answers_in_the_form_that_fit_was_given():
    rows = triplets(X[:30], 3000)
    signs = np.where(np.arange(len(rows)) % 2, 1, -1)
    shown = np.where(signs[:, None] > 0, rows, rows[:, [0, 2, 1]])
    frame = pd.DataFrame(
        np.char.add("item ", shown.astype(str)), columns=["head", "winner", "loser"]
    )
    for data, y in ((shown, signs), (pd.DataFrame(shown), signs > 0), (frame.iloc[:, ::-1], signs)):
        model = TripletEmbedding(3, loss="ste", random_state=0).fit(data, y)
        assert np.mean(model.predict(data) == y) == pytest.approx(model.score(data, y))
        assert model.score(data, y) > 0.95
    assert np.array_equal(model.predict(frame), model.predict(data))

import lloe_native as lloe
import numpy as np
import pytest
from helpers import ball, blobs, distances, error, gaps, questions, triplets
from lloe_native import Comparisons
from lloe_native._util.student import t_bound
from scipy import stats

X = ball(40, 2, 0)
D = distances(X)
ROWS = triplets(X, 4000)


@pytest.mark.parametrize("loss", ["auto", "soe", "ste", "tste", "ckl", "gnmds", "logistic"])
def test_every_loss_recovers_the_points(loss):
    result = lloe.fit(ROWS, 2, loss=loss, random_state=0)
    assert error(X, result) < (0.06 if loss in ("ckl", "tste") else 0.025)
    assert result.report.held_out_error == pytest.approx(error(X, result), abs=0.03)
    assert np.allclose(result.points.mean(axis=0), 0)


def comparisons_of(kind):
    rng, three = np.random.default_rng(0), questions(40, 4000)
    spread = np.stack([D[three[:, k][:, None], three].sum(axis=1) for k in range(3)], axis=1)
    shown = np.array([rng.permutation(40)[:9] for _ in range(500)])
    ranked = np.take_along_axis(shown, D[shown[:, :1], shown].argsort(axis=1), axis=1)
    four = rng.integers(0, 40, (4000, 4))
    return {
        "quadruplets": lambda: Comparisons.from_quadruplets(
            four, D[four[:, 0], four[:, 1]] < D[four[:, 2], four[:, 3]]
        ),
        "odd": lambda: Comparisons.from_odd_one_out(three, spread.argmax(axis=1)),
        "central": lambda: Comparisons.from_most_central(three, spread.argmin(axis=1)),
        "rankings": lambda: Comparisons.from_rankings(ranked),
        "ragged": lambda: Comparisons.from_rankings(
            [row[: 4 + k % 6] for k, row in enumerate(ranked.tolist())]
        ),
        "long": lambda: Comparisons.from_rankings(D.argsort(axis=1)),
        "top two": lambda: Comparisons.from_rankings(np.c_[ranked[:, :3], ranked[:, :2:-1]], 2),
        "any three": lambda: Comparisons.from_rankings(
            ranked[:, [0, 3, 2, 1, 8, 4, 7, 5, 6]], 3, ordered=False
        ),
        "matrix": lambda: Comparisons.from_dissimilarities(np.exp(D)),
        "ratings": lambda: Comparisons.from_dissimilarities(
            -D[four[:, 0], four[:, 1]] + four[:, 2] % 3,
            four[:, :2],
            similarity=True,
            participants=four[:, 2] % 3,
        ),
        "ordered lists": lambda: Comparisons.from_neighbors(
            D.argsort(axis=1)[:, :13], ordered=True
        ),
    }[kind]()


@pytest.mark.parametrize(
    "kind",
    [
        "quadruplets",
        "odd",
        "central",
        "rankings",
        "ragged",
        "long",
        "top two",
        "any three",
        "matrix",
        "ratings",
        "ordered lists",
    ],
)
def test_every_kind_says_only_true_things_and_recovers_the_points(kind):
    study = comparisons_of(kind)
    a, b, c, d = study.rows.T
    assert (D[a, b] <= D[c, d]).all()
    assert error(X, lloe.fit(study, 2, random_state=0)) < 0.04
    half = np.arange(len(study)) % 2 == 0
    assert len(study[half]) + len(study[~half]) == len(study)
    assert lloe.metrics.triplet_error(study[half], X) == 0


def test_unordered_neighbour_lists_give_the_whole_layout():
    square = np.random.default_rng(0).random((1200, 2))
    study = Comparisons.from_neighbors(np.sort(distances(square).argsort(axis=1)[:, 1:21]))
    assert error(square, lloe.fit(study, 2, random_state=0)) < 0.04


def test_every_form_of_response_gives_the_same_embedding():
    rows = triplets(X[:12], 3000, noise=0.2)
    swap = rows[:, 1] > rows[:, 2]
    standard = np.where(swap[:, None], rows[:, [0, 2, 1]], rows)
    distinct, which = np.unique(standard, axis=0, return_inverse=True)
    votes = np.column_stack([np.bincount(which.ravel(), side) for side in (~swap, swap)])
    forms = [
        Comparisons.from_triplets(rows),
        Comparisons.from_triplets(rows[::-1].astype(np.uint32)),
        Comparisons.from_triplets(standard, ~swap),
        Comparisons.from_triplets(standard, np.where(swap, -1, 1)),
        Comparisons.from_triplets(distinct, votes),
        Comparisons.from_triplets(np.r_[distinct, distinct], np.r_[votes[:, 0], -votes[:, 1]]),
    ]
    results = [lloe.fit(form, 2, random_state=0) for form in forms]
    wanted = np.mean(gaps(results[0].points, *rows.T) < 0)
    for form, result in zip(forms, results, strict=True):
        assert np.array_equal(result.points, results[0].points)
        assert result.score(form) == pytest.approx(wanted)
    assert len({result.report.noise_ceiling for result in results}) == 1


def test_votes_on_one_question_are_held_out_together():
    rows = np.tile(questions(60, 400), (10, 1))  # nothing to learn but the votes themselves
    with pytest.warns(UserWarning, match="chance"):
        report = lloe.fit(rows, 10, loss="ste", regularization=0.01, random_state=1).report
    assert report.n_held_out % 10 == 0


def test_the_reported_loss_is_that_of_the_returned_points():
    result = lloe.fit(ROWS, 2, loss="soe", regularization=0.5, random_state=0)
    wanted = (np.maximum(gaps(result.points, *ROWS.T) + 1, 0) ** 2).sum() + 0.5 * (
        result.points**2
    ).sum()
    assert result.report.loss == pytest.approx(wanted, rel=1e-5)


def test_regularisation_is_chosen_for_sparse_noisy_answers():
    truth = ball(200, 3, 0)
    rows = triplets(truth, 4000, noise=0.15)
    chosen, bare = (
        lloe.fit(rows, 10, random_state=0, **options)
        for options in ({}, {"loss": "ste", "regularization": 0})
    )
    assert error(truth, chosen) < error(truth, bare) - 0.05


def test_roughly_measured_items_lean_on_their_clusters():
    truth = blobs(500, 8, 0, centers=10, cluster_std=1)
    rows = triplets(truth, 15_000, noise=3)
    chosen, plain = (lloe.fit(rows, 8, loss=one, random_state=0) for one in ("auto", "logistic"))
    assert "neighbours" in chosen.report.method
    assert error(truth, chosen) < error(truth, plain) - 0.01


@pytest.mark.parametrize("wanted", ["auto", [1, 2, 3, 5, 8]])
def test_the_dimension_is_found(wanted):
    result = lloe.fit(triplets(ball(50, 3, 0), 8000, noise=0.1), wanted, random_state=0)
    assert result.points.shape == (50, 3)
    assert [point["n_components"] for point in result.report.dimension_curve[:3]] == [1, 2, 3]
    assert all(0 < point["standard_error"] < 0.01 for point in result.report.dimension_curve)


@pytest.mark.parametrize("loss", ["ckl", "tste", "auto"])
def test_a_scale_is_recovered(loss):
    line = np.linspace(0, 1, 25)[:, None]
    points = lloe.fit(triplets(line, 3000, noise=0.05), 1, loss=loss, random_state=0).points
    assert abs(np.corrcoef(points.T, line.T)[0, 1]) > 0.99


@pytest.mark.parametrize("n", [3, 4, 6])
def test_a_few_answers_are_all_kept(n):
    rows = np.unique(triplets(X[:n], 2000), axis=0)
    result = lloe.fit(rows, 2, random_state=0)
    assert result.score(rows) == 1
    assert np.isnan(result.report.held_out_error)


def test_checks_and_empty_rows_are_counted_and_an_unanswered_item_is_named():
    rows = np.r_[ROWS, [[0, 0, 1], [0, 1, 0], [2, 2, 40], [3, 4, 41]]]
    study = Comparisons.from_triplets(
        rows, np.r_[np.ones(len(rows) - 1), np.nan], participants=["a"] * len(ROWS) + list("aabb")
    )
    with pytest.warns(UserWarning, match="40, 41"):
        result = lloe.fit(study, 2, random_state=0)
    report = result.report
    assert (len(study), report.n_attention_checks, report.n_unanswered, report.unplaced) == (
        len(ROWS),
        3,
        1,
        [40, 41],
    )
    assert [(one["n_checks"], one["checks_passed"]) for one in report.participants] == [
        (2, 1),
        (1, 1),
    ]


@pytest.mark.parametrize("seed", range(3))
def test_an_item_with_one_or_two_answers_has_no_position(seed):
    rows = np.r_[ROWS, [[40, 0, 1], [41, 2, 3], [4, 41, 5], [42, 0, 9], [42, 1, 8], [42, 2, 7]]]
    with pytest.warns(UserWarning, match="40, 41"):
        result = lloe.fit(rows, 2, n_bootstrap=20, random_state=seed)
    assert result.report.unplaced == [40, 41]
    assert "roughly: 42" in repr(result)
    assert error(X, result.points[:40]) < 0.03
    lower, upper = result.interval()
    assert (upper - lower)[42].mean() > 2 * (upper - lower)[:40].mean()


@pytest.mark.parametrize("people", [2, 3, 5, 20])
def test_intervals_cover_the_truth_with_few_participants(people):
    covered = []
    for seed in range(6):
        truth = ball(20, 2, seed)
        own = [truth + 0.1 * ball(20, 2, 50 * seed + k + 9) for k in range(people)]
        parts = [triplets(one, 3000 // people, 2 * k, noise=0.1) for k, one in enumerate(own)]
        who = np.repeat(np.arange(people), list(map(len, parts)))
        study = Comparisons.from_triplets(np.concatenate(parts), participants=who)
        lower, upper = lloe.fit(study, 2, n_bootstrap=40, random_state=0).align(truth).interval()
        covered.append((lower < truth) & (truth < upper))
    assert 0.9 < np.mean(covered) < 0.985


@pytest.mark.parametrize("degrees", [1, 1.5, 4, 29, 1e7])
def test_student_bounds_are_scipys(degrees):
    for level in (0.5, 0.95, 0.99):
        assert t_bound(level, degrees) == pytest.approx(stats.t.isf(0.5 - level / 2, degrees), 1e-3)


def test_the_methods_paragraph_says_what_was_done(tmp_path):
    study = Comparisons.from_triplets(np.r_[ROWS, [[0, 0, 1]]])
    lloe.fit(study, [1, 2], loss="soe", n_bootstrap=3, random_state=7).save(tmp_path / "fit")
    text = lloe.load(tmp_path / "fit").report.methods
    for words in (lloe.__version__, "seed 7", "soe loss", "Of 1, 2,", "1 attention", "3 bootstrap"):
        assert words in text


def test_groups_that_stray_items_join_are_refused():
    with pytest.raises(ValueError, match=r"joined only through.*80"):
        lloe.fit(np.r_[ROWS, ROWS + 40, [[80 + k, k, 40 + k] for k in range(5)]], 2)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("links", [1, 2, 3])
def test_groups_need_three_questions_between_them(links, seed):
    bridges = np.tile([[0, 1, 40], [45, 2, 47], [3, 50, 9]][:links], (20, 1))
    rows = np.random.default_rng(seed).permutation(np.r_[ROWS, ROWS[:600] + 40, bridges])
    study = Comparisons.from_triplets(rows)
    if links == 3:
        assert len(study.groups()) == 1
        assert not lloe.fit(study, 2, loss="soe").report.unplaced
        return
    with pytest.raises(ValueError, match="sizes 40, 40"):
        lloe.fit(study, 2)
    assert sorted(map(len, study.groups())) == [600, len(ROWS)]


@pytest.mark.parametrize("kind", ["ratings", "rankings", "lists"])
def test_pure_noise_is_named(kind):
    shown = np.random.default_rng(0).random((120, 120)).argsort(axis=1)
    study = {
        "ratings": lambda: Comparisons.from_dissimilarities(shown.ravel()[:780]),
        "rankings": lambda: Comparisons.from_rankings(shown[:, :9]),
        "lists": lambda: Comparisons.from_neighbors(shown[:, :10]),
    }[kind]
    for seed in range(3):
        with pytest.warns(UserWarning, match="chance"):
            lloe.fit(study(), 2, random_state=seed)


def test_separate_groups_are_refused_and_can_be_fitted_singly():
    study = Comparisons.from_triplets(np.r_[ROWS, triplets(X[:7], 300) + 40])
    with pytest.raises(ValueError, match=r"sizes 40, 7.*groups\(\)"):
        lloe.fit(study, 2)
    with pytest.warns(UserWarning, match="could not place 7"):
        assert error(X, lloe.fit(study.groups()[0], 2).points[:40]) < 0.03


def test_a_careless_participant_and_a_random_item_stand_out():
    rows, who = ROWS.copy(), np.arange(len(ROWS)) % 8
    careless = ((who == 5) | (rows == 17).any(axis=1)) & (
        np.random.default_rng(0).random(len(rows)) < 0.5
    )
    rows[careless] = rows[careless][:, [0, 2, 1]]
    report = lloe.fit(Comparisons.from_triplets(rows, participants=who), 2, random_state=0).report
    assert report.item_errors.argmax() == 17
    assert min(report.participants, key=lambda one: one["agreement"])["participant"] == 5


def test_intervals_cover_the_truth_and_widen_when_participants_differ():
    result = lloe.fit(triplets(X, 5000, noise=0.15), 2, n_bootstrap=60, random_state=0).align(X)
    lower, upper = result.interval(0.95)
    assert np.mean((lower < X) & (upper > X)) > 0.8
    assert (upper - lower).mean() < 0.3
    parts = [triplets(X + 0.5 * ball(40, 2, k + 1), 1000, k) for k in range(8)]
    who = np.repeat(np.arange(8), list(map(len, parts)))
    by_row, by_person = (
        np.diff(
            lloe.fit(
                Comparisons.from_triplets(np.concatenate(parts), participants=known),
                2,
                n_bootstrap=40,
                random_state=0,
            )
            .align(X)
            .interval(),
            axis=0,
        ).mean()
        for known in (None, who)
    )
    assert by_person > 1.3 * by_row


def test_score_and_align_match_by_label():
    names = [f"face {k}" for k in range(40)]
    result = lloe.fit(Comparisons.from_triplets(ROWS, labels=names), 2, random_state=0)
    reversed_study = Comparisons.from_triplets(39 - ROWS, labels=names[::-1])
    assert result.score(reversed_study) == result.score(ROWS) > 0.98
    other = lloe.fit(reversed_study, 2, init=result, random_state=1)
    assert (
        np.abs(other.align(result).points[::-1] - result.points).max() < 0.1 * result.points.std()
    )
    assert result.to_frame().loc["face 3"].tolist() == result.points[3].tolist()
    with pytest.raises(ValueError, match="none of"):
        result.score(Comparisons.from_triplets(ROWS, labels=range(40)))


def test_the_landmark_design_places_each_item_by_itself():
    truth = ball(200, 2, 0)
    order = distances(truth)[:, :30].argsort(axis=1)
    study = Comparisons.from_rankings([[item, *row[row != item]] for item, row in enumerate(order)])
    result = lloe.fit(study, 2, landmarks=range(30), random_state=0)
    assert error(truth, result) < 0.02
    with pytest.warns(UserWarning, match="could not place 1"):
        alone = lloe.Embedding(
            result.points[:30], lloe.Report(), _objective=result._objective
        ).place(study[[77]], [77, 78])
    assert np.array_equal(alone.points[0], result.points[77])


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: lloe.fit(ROWS[:, :2], 2), "3 columns"),
        (lambda: lloe.fit(ROWS - 1, 2), "-1"),
        (lambda: lloe.fit(ROWS + 0.5, 2), "whole"),
        (lambda: lloe.fit(ROWS, 2, n_items=10), "39"),
        (lambda: lloe.fit(ROWS, 0), "n_components"),
        (lambda: lloe.fit(ROWS, 2, loss="best"), "loss"),
        (lambda: lloe.fit(ROWS, 2, init=X[:5]), "init"),
        (lambda: lloe.fit([[0, 0, 1], [2, 1, 2]], 2), "no usable answer"),
        (lambda: Comparisons.from_triplets(ROWS[:2], [1, 0]), "ambiguous"),
        (lambda: Comparisons.from_odd_one_out(ROWS[:2], [1, 3]), "position"),
        (lambda: lloe.fit(ROWS, 2).interval(), "n_bootstrap"),
    ],
)
def test_bad_input_is_named(call, words):
    with pytest.raises(ValueError, match=words):
        call()


def test_a_masked_value_is_no_answer():
    rows, mask = ROWS[:4], [False, True, False, True]
    for study in (
        Comparisons.from_triplets(rows, np.ma.array([True, True, False, False], mask=mask)),
        Comparisons.from_triplets(rows, np.ma.array([1, 1, -1, -1], mask=mask)),
        Comparisons.from_triplets(rows, np.ma.array([[1, 0]] * 4, mask=np.c_[mask, mask])),
        Comparisons.from_odd_one_out(rows, np.ma.array([0, 9, 2, 1], mask=mask)),
        Comparisons.from_dissimilarities(np.ma.array([1, 2, 3, 4], mask=mask), rows[:, 1:]),
        Comparisons.from_rankings(np.ma.array(rows, mask=np.outer(mask, [0, 0, 1]))),
    ):
        assert (len(study), study.n_unanswered) == (2, 2)


def test_position_bias_is_measured_where_rows_are_in_the_order_shown():
    shown, luck = questions(40, 8000), np.random.default_rng(0).random(8000)
    first = (gaps(X, *shown.T) < 0) | (luck[: len(shown)] < 0.5)
    biased = lloe.fit(Comparisons.from_triplets(shown, first), 2, random_state=0)
    assert biased.report.position_bias == pytest.approx(0.25, abs=0.02)
    graded = Comparisons.from_triplets(ROWS, luck[: len(ROWS)] < 0.9)
    assert np.isnan(lloe.fit(graded, 2, random_state=0).report.position_bias)


@pytest.mark.parametrize("n", [10, 60])
def test_ordered_lists_that_leave_no_item_out_are_fitted_as_rankings(n):
    truth = ball(n, 2, n)
    lists = Comparisons.from_neighbors(distances(truth).argsort(), ordered=True)
    assert error(truth, lloe.fit(lists, 2, random_state=0)) < 0.02


def test_a_single_list_is_refused_with_its_cause():
    with pytest.raises(ValueError, match="no order among the items"):
        lloe.fit(Comparisons.from_neighbors([[1, 2], [], [], [], []]), 2)

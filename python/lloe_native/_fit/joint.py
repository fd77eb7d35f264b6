"""One joint fit of a study: selection, a held-out check, the points and their diagnostics."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._model.choices import Agreement
from .._model.objective import Objective
from .._model.probability import Utilities, are_choices
from .._model.votes import Deduplicated, Votes
from .._native import core
from .._util.arrays import dense_matrix
from .._util.labels import listed
from .._util.procrustes import Similarity
from .._util.progress import Progress
from .._util.random import Stream, scrambled
from .._util.types import Array
from ..comparisons import Comparisons
from ..embedding import Embedding
from ..report import Report
from . import diagnostics
from .local import is_local, locality, path_start
from .methods import methods_paragraph
from .neighbor_lists import fit_lists, graph_start
from .selection import (
    DEFAULT_RIDGE,
    LEAST_TO_VALIDATE,
    Candidate,
    Fold,
    Selection,
    best_of,
    compared_distance,
    dimension_curve,
    in_loss_units,
    one_standard_error,
    rescaled,
    without_validation,
)

# Of the questions, the share held out, and the fewest answers that make it worth doing.
_HELD_OUT, _LEAST_TO_SPLIT = 0.1, 200
# Validation takes folds of a fifth until it has seen this many answers.
_FOLDS, _ENOUGH_TO_VALIDATE = 5, 15_000
# Those that leave a gap between distances free to grow; the others bend a local layout.
_LOCAL_LOSSES = ("logistic", "soe")
# Counted in the items that the answers show.
_ENOUGH_TO_CALIBRATE = 60_000
_EVALUATIONS, _TOLERANCE = 600, 3e-5


class Minimum(NamedTuple):
    points: Array
    loss: float
    stop: str
    votes: Votes  # that were fitted


def _require_one_group(study: Comparisons, items: Array, rows: Array, thin: Array) -> None:
    groups = core.connected_groups(rows, len(items))
    if not groups.any():
        return
    if thin.any() and len(study.groups()) == 1:
        links = np.flatnonzero(thin).tolist()
        raise ValueError(
            "some groups of items are joined only through items with under three answers, which"
            " cannot fix how they lie; fit one group at a time. Those items are among "
            + listed(links if study.labels is None else [study.labels[item] for item in links])
        )
    firsts, sizes = np.unique(groups, return_counts=True)
    largest = items[groups == firsts[sizes.argmax()]].tolist()
    names = largest if study.labels is None else [study.labels[item] for item in largest]
    raise ValueError(
        f"the items fall into {len(sizes)} groups that are never compared with each other, of sizes"
        f" {listed(sorted(sizes.tolist(), reverse=True))}, so they cannot share a map. Fit one"
        " group at a time: comparisons.groups() returns them, and `where` or a mask selects rows."
        f" The largest holds {listed(names)}"
    )


class JointFit:
    """Works on the items that have an answer, renumbered without gaps."""

    def __init__(self, study: Comparisons, seed: int, progress: Progress) -> None:
        if not len(study.rows):
            raise ValueError(
                f"there is no usable answer to fit: {study.n_attention_checks} repeat an item, "
                f"{study.n_unanswered} are empty, and any others give no order"
            )
        self._study, self._progress = study, progress
        self._stream = Stream(seed, "fit")
        self._report = Report(method="fit", seed=seed, n_comparisons=len(study))
        with progress.stage("prepare"):
            self._report.measure, self._report.chance = (
                study._choices.measure,
                study._choices.chance,
            )
            rows, lists = study.rows, study._lists
            sources = study._sources
            thin, unsure = (
                diagnostics.thin_items(study)
                if lists is None
                else np.zeros((2, study.n_items), bool)
            )
            if thin.any():
                whole = ~thin[rows].any(axis=1)
                rows, sources = (rows[whole], sources[whole]) if whole.any() else (rows, sources)
            answered = np.zeros(study.n_items + 1, bool)
            answered[rows if lists is None else lists] = True
            self._items = np.flatnonzero(answered[:-1])
            self._unsure = np.flatnonzero(unsure[self._items])
            if names := self._items[self._unsure].tolist():
                names = names if study.labels is None else [study.labels[item] for item in names]
                self._report.notes.append(
                    f"{len(names):,} item(s) have far fewer answers than the others, and are"
                    f" placed only roughly: {listed(names)}"
                )
            if len(self._items) < study.n_items:
                numbers = np.append(np.cumsum(answered[:-1], dtype=np.int32) - 1, np.int32(-1))
                whole = answered[rows[:, 3]]
                rows, sources, lists = (
                    numbers[rows[whole]],
                    sources[whole],
                    None if lists is None else numbers[lists],
                )
            self._lists, self._distinct = lists, Deduplicated(rows, sources, len(study))
            _require_one_group(
                study,
                self._items,
                self._distinct.rows if lists is None else np.where(lists < 0, lists[:, :1], lists),
                thin,
            )
            # By question, so that no vote on a held-out question, nor any row from it, is fitted.
            self._fold_draws = (scrambled(study._questions, seed) >> np.uint64(40)).astype(
                np.float32
            ) / 2**24

    def given_start(self, init: Any, dimension: int) -> Array:
        points = (
            init._points_of(self._study)
            if isinstance(init, Embedding)
            else dense_matrix("init", init)
        )
        if points.shape != (self._study.n_items, dimension) or np.isinf(points).any():
            raise ValueError(
                f"init must be finite, of shape {(self._study.n_items, dimension)}, not"
                f" {points.shape}"
            )
        points = np.asarray(points[self._items], float)
        points = np.nan_to_num(points - np.nanmean(points, axis=0))
        points = in_loss_units(points, self._distinct.votes())
        return np.asarray(points + 1e-3 * self._stream.jitter(*points.shape))

    def _folds(self, held_out: float) -> tuple[list[Fold], list[Array]]:
        """Among the answers that are not held out; with each fold's test answers."""
        draws = (self._fold_draws - held_out) / (1 - held_out)
        width = min(1 / _FOLDS, 100_000 / len(draws))
        folds, tests = list[Fold](), list[Array]()
        for k in range(_FOLDS):
            test = (draws >= k * width) & (draws < (k + 1) * width)
            fold = Fold(self._distinct.votes((draws >= 0) & ~test), self._distinct.votes(test))
            if len(fold.train.rows) and len(fold.test.rows):
                folds.append(fold)
                tests.append(test)
            if sum(fold.test.total for fold in folds) >= _ENOUGH_TO_VALIDATE:
                break
        return folds, tests

    def _agreement(self, answers: Array, points: Array) -> Agreement:
        return self._study[answers]._choices.agreement(self._spread(points), placed_only=True)

    def _by_choices(self, candidate: Candidate, tests: list[Array]) -> Candidate:
        """With its error counted in answers. Rows of one answer rise and fall together."""
        found = list(map(self._agreement, tests, candidate.points))
        kept, weights = (
            np.concatenate([getattr(one, name) for one in found]) for name in ("kept", "weights")
        )
        whole = Agreement(kept, weights)
        deviation = math.sqrt(np.average((kept - whole.share) ** 2, weights=weights) / whole.count)
        return replace(
            candidate,
            error=1 - whole.share,
            standard_error=max(deviation, candidate.standard_error),
        )

    def _local_start(
        self, train: Votes, dimension: int, loss: str, ridge: float | None
    ) -> tuple[Array, float]:
        """With a penalty too weak to bend the whole, which local answers could not object to."""
        start = path_start(train, len(self._items), dimension, self._stream)
        if ridge is None:
            ridge = DEFAULT_RIDGE[loss] * min(locality(start, train), 1) ** 2
        return start, ridge

    def _select(
        self,
        held_out: float,
        dimensions: list[int],
        open_ended: bool,
        loss: str,
        ridge: float | None,
    ) -> tuple[int, Objective, Array | None]:
        """The dimension, the objective, and points to go on from."""
        choosing = len(dimensions) > 1
        searching = loss == "auto" and self._lists is None and len(self._study) >= LEAST_TO_VALIDATE
        folds, tests = self._folds(held_out) if choosing or searching else ([], [])
        if choosing and not folds:
            raise ValueError("there are too few answers to choose n_components; give one")
        train, size = self._distinct.votes(self._fold_draws >= held_out), len(self._items)
        local = self._lists is None and is_local(train, size, Stream(self._report.seed, "paths"))
        if local or self._lists is not None:
            self._report.notes.append(
                "The answers compare only items that are near each other, so the held-out error"
                " does not test the map's overall shape."
            )
        name = "logistic" if loss == "auto" else loss
        if not folds:
            if self._lists is not None:  # a penalty would bend a layout that is held only locally
                return dimensions[0], Objective(name, ridge or 0.0), None
            if local:
                start, own = self._local_start(train, dimensions[0], name, ridge)
                return dimensions[0], Objective(name, own), rescaled(start, name, train)
            return dimensions[0], *without_validation(
                train, size, dimensions[0], name, ridge, self._stream
            )
        selection = Selection(folds, size, self._stream, self._progress)

        def candidate(dimension: int) -> Candidate:
            if local:
                start, own = self._local_start(train, dimension, name, ridge)
                names = _LOCAL_LOSSES if loss == "auto" else (loss,)
                tried = (selection.at_dimension(dimension, one, own, start) for one in names)
                found = min(tried, key=lambda one: one.score)
            else:
                found = selection.at_dimension(dimension, loss, ridge)
            return self._by_choices(found, tests) if choosing else found

        curve = dimension_curve(dimensions, open_ended, candidate)
        dimension = one_standard_error(curve)
        if choosing:
            self._report.dimension_curve = [
                {"n_components": d, "error": one.error, "standard_error": one.standard_error}
                for d, one in curve.items()
            ]
            self._report.notes.append(
                f"{dimension} is the fewest dimensions whose cross-validated error is within one "
                "standard error of the least."
            )
        chosen = curve[dimension]
        if self._lists is not None:
            return dimension, replace(chosen.objective, ridge=ridge or 0.0), None
        # Each fold had a start of its own, which makes restarts at next to no cost.
        return dimension, chosen.objective, best_of(chosen.points, chosen.objective, train)

    def _minimize(
        self, answers: Array | None, start: Array | None, dimension: int, tolerance: float
    ) -> Minimum:
        votes, size = self._distinct.votes(answers), len(self._items)
        if self._lists is None:
            assert start is not None
            self._progress.advance()
            points, summary = self._objective.minimize(votes, start, _EVALUATIONS, tolerance)
        else:
            lists = self._lists if answers is None else self._lists[answers > 0]
            if start is None:
                start = graph_start(lists, size, dimension, self._objective.loss, self._stream)
            points, summary = fit_lists(
                lists, votes, self._objective, start, self._stream, self._progress
            )
        return Minimum(points, summary.loss, summary.stop, votes)

    def _framed(self, points: Array) -> Array:
        return core.principal_frame(points)

    def _aligned(self, points: Array) -> Array:
        """A refit, in the frame of the map."""
        return Similarity.between(points, self._points)(points)

    def _describe(self) -> None:
        report, objective = self._report, self._objective
        report.method = f"fit, {objective.loss} loss, regularization {objective.ridge:.3g}"
        report.loss_name, report.regularization = objective.loss, objective.ridge

    def fit(
        self,
        dimensions: list[int],
        open_ended: bool,
        loss: str,
        ridge: float | None,
        init: Array | None,
    ) -> None:
        report, stage = self._report, self._progress.stage
        split = len(self._study) >= _LEAST_TO_SPLIT
        held_out = min(_HELD_OUT, 200_000 / len(self._study)) * split
        if not self._distinct.weights(
            self._fold_draws >= held_out
        ).any():  # all are votes on few questions
            held_out = 0
        with stage("selection"):
            dimension, self._objective, start = self._select(
                held_out, dimensions, open_ended, loss, ridge
            )
        if init is not None:
            start = rescaled(init, self._objective.loss, self._distinct.votes())
        with stage("check"):
            test, checked = self._fold_draws < held_out, None
            if self._distinct.weights(test).any():
                start = self._minimize(~test, start, dimension, 10 * _TOLERANCE)[0]
                report.held_out_error = 1 - self._agreement(test, start).share
                report.n_held_out, checked = int(test.sum()), start
        with stage("fit"):
            points, loss_value, report.stop_reason, self._votes = self._minimize(
                None, start, dimension, _TOLERANCE
            )
        if not points.var(axis=0).sum() > 1e-12:
            raise RuntimeError(
                "the fit collapsed to a single point: the answers cancel out, or regularization is"
                " too strong"
            )
        self._points = self._framed(points)
        with stage("calibration"):
            if checked is None:  # too few answers to spare any
                test, checked = np.ones(len(test), bool), self._points
            self._calibrate(np.flatnonzero(test), checked)
        # Centring lowers the ridge's share of the loss.
        centring = self._objective.ridge * len(points) * float((points.mean(axis=0) ** 2).sum())
        report.loss = loss_value - centring

    def _calibrate(self, answers: Array, points: Array) -> None:
        """On the points that did not see those answers, brought to the size of the final ones."""
        if self._lists is None and are_choices(self._study._choices):
            most = 1 + _ENOUGH_TO_CALIBRATE // self._study._shown.shape[1]
            choices = self._study[answers[:: 1 + len(answers) // most]]._choices
            sharpness = Utilities.of(choices, self._spread(points)).best_sharpness()
            sharpness *= compared_distance(points, self._votes) / self._objective.scale
            sharpness /= compared_distance(self._points, self._votes)
            self._objective = replace(self._objective, sharpness=sharpness)

    def _replicate(self, units: Array) -> Array:
        count = int(units.max()) + 1
        weights = np.bincount(self._stream.integers(count, count), minlength=count)[units]
        if not len(self._distinct.votes(weights).rows):
            return np.full(self._points.shape, np.nan)
        # A few answers allow a wide region, and a refit would stay wherever in it it began.
        start = self._points.copy()
        start[self._unsure] = start[self._stream.integers(len(start), len(self._unsure))]
        start[self._unsure] += 1e-3 * self._stream.jitter(len(self._unsure), start.shape[1])
        points, *_, votes = self._minimize(weights, start, start.shape[1], _TOLERANCE)
        points[np.bincount(votes.rows.ravel(), minlength=len(points)) == 0] = np.nan
        return self._aligned(points)

    def _spread(self, values: Array) -> Array:
        """With NaN for the items that have no answer."""
        full = np.full((self._study.n_items, *values.shape[1:]), np.nan)
        full[self._items] = values
        return full

    def result(self, replicates: int) -> Embedding:
        study, report, objective = self._study, self._report, self._objective
        points, samples = self._spread(self._points), None
        if replicates:
            with self._progress.stage("bootstrap", replicates, "refits"):
                units = np.arange(len(study))
                if study.participants is not None and len(set(study.participants.tolist())) > 1:
                    units = np.unique(study.participants, return_inverse=True)[1]
                sizes = np.bincount(units)
                report.n_resampled = max(float(sizes.sum() ** 2 / (sizes @ sizes)), 2.0)
                samples = np.stack(
                    [self._spread(self._replicate(units)) for _ in range(replicates)]
                )
        with self._progress.stage("diagnostics"):
            report.item_errors = self._spread(diagnostics.item_errors(self._votes, self._points))
            report.participants = diagnostics.participant_table(study, points)
            report.position_bias = diagnostics.first_option_bias(study, points)
            if study.kind not in ("neighbors", "dissimilarity"):
                report.noise_ceiling, report.n_repeated = study._choices.noise_ceiling(
                    study._questions
                )
        self._describe()
        report.n_attention_checks, report.n_unanswered = (
            study.n_attention_checks,
            study.n_unanswered,
        )
        unplaced = study.n_items - len(self._items)
        report.methods = methods_paragraph(study, report, points.shape[1], unplaced, replicates)
        report.seconds = self._progress.seconds
        return Embedding(points, report, study.labels, _objective=objective, _samples=samples)

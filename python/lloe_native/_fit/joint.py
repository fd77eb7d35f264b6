"""One joint fit of a study: selection, a held-out check, the points and their diagnostics."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .._model.choices import Agreement, View
from .._model.features import WITHOUT_FEATURES, FeatureMap, Features
from .._model.objective import LOSSES, Objective
from .._model.probability import Predictor, calibrated
from .._model.votes import Votes
from .._native import core
from .._util.arrays import dense_matrix
from .._util.labels import listed
from .._util.procrustes import Similarity
from .._util.progress import Progress
from .._util.random import Stream
from .._util.types import Array
from ..comparisons import Comparisons
from ..embedding import Embedding
from ..report import Report
from . import diagnostics
from .bootstrap import bootstrap
from .dimension import RULE, DimensionCurve
from .local import LOCAL_LOSSES, LOCAL_NOTE, is_local, local_start
from .methods import methods_paragraph
from .participants import participant_table
from .prepared import FOLDS, Prepared
from .selection import (
    LEAST_TO_VALIDATE,
    WEIGHT_RIDGE,
    Candidate,
    Fold,
    Selection,
    best_of,
    compared_distance,
    in_loss_units,
    rescaled,
    with_weights,
    without_validation,
)

# Of the questions, the share held out, and the most answers.
HELD_OUT, _MOST_HELD_OUT = 0.1, 200_000
# The fewest choices that make it worth doing. A ranking counts by its rows, up to so many.
_LEAST_TO_SPLIT, _MOST_ROWS_EACH = 200, 10
# A small gain from a dimension shows only on so many rows.
_ENOUGH_FOR_DIMENSIONS = 50_000
# So many held-out answers fix the mean confidence to within a few thousandths.
_ENOUGH_TO_CALIBRATE = 15_000
_EVALUATIONS, _TOLERANCE = 600, 3e-5


@dataclass(frozen=True)
class Settings:
    dimensions: list[int]
    open_ended: bool = False  # whether the search among them may stop early
    loss: str = "auto"
    ridge: float | None = None
    individual: bool = False
    features: Features | None = None

    @property
    def first_loss(self) -> str:
        return "logistic" if self.loss == "auto" else self.loss


class Minimum(NamedTuple):
    parameters: Array
    loss: float
    stop: str
    votes: Votes  # that were fitted


class JointFit:
    _places_every_item = False
    features_help = False  # whether they predict clearly better than the answers do alone

    def __init__(
        self, study: Comparisons, settings: Settings, seed: int, progress: Progress
    ) -> None:
        self._study, self._settings, self._progress = study, settings, progress
        self._stream = Stream(seed, "fit")
        self._report = report = Report(method="fit", seed=seed, n_comparisons=len(study))
        # Answers, each with points that did not see them: those of the folds, and the held-out
        # ones.
        self._validation: list[tuple[Votes, View]] = []
        self._checked: list[tuple[Votes, View]] = []
        self._local = False
        with progress.stage("prepare"):
            self.data = data = Prepared(study, seed, settings.individual, self._places_every_item)
            report.measure, report.chance = study._choices.measure, study._choices.chance
        if names := study._names(data.items[data.unsure]):
            report.notes.append(
                f"{len(names):,} item(s) have far fewer answers than the others, and are"
                f" placed only roughly: {listed(names)}"
            )
        rows = min(len(study.rows), _MOST_ROWS_EACH * len(study))
        self._amount = len(study) if study._choices.single.all() else rows
        self._people = len(data.participants[0]) if settings.individual else 0

    def given_start(self, init: Any) -> Array:
        shape = (self._study.n_items, self._settings.dimensions[0])
        points = (
            init._points_of(self._study)
            if isinstance(init, Embedding)
            else dense_matrix("init", init)
        )
        if points.shape != shape or np.isinf(points).any():
            raise ValueError(f"init must be finite, of shape {shape}, not {points.shape}")
        points = np.asarray(points[self.data.items], float)
        points = np.nan_to_num(points - np.nanmean(points, axis=0))
        points = in_loss_units(points, self.data.votes())
        return np.asarray(points + 1e-3 * self._stream.jitter(*points.shape))

    def _folds(self, held_out: float) -> list[Fold]:
        if len(self._settings.dimensions) == 1:
            return self.data.folds(held_out, most=self._most_folds)
        if not (folds := self.data.folds(held_out, _ENOUGH_FOR_DIMENSIONS)):
            raise ValueError("there are too few answers to choose n_components; give one")
        return folds

    def _chosen(self, selection: Selection, candidate: Callable[[int], Candidate]) -> Candidate:
        """`candidate(dimension)` is the best at that dimension."""
        settings = self._settings
        curve = DimensionCurve(
            settings.dimensions, settings.open_ended, candidate, selection.weights
        )
        chosen = curve.chosen()
        if len(settings.dimensions) > 1:
            for dimension, one in curve.candidates.items():
                found = Agreement.joined(
                    self.data.agreement(fold.tested, one.objective.view(own))
                    for fold, own in zip(selection.folds, one.parameters, strict=True)
                )
                self._report.dimension_curve.append(
                    {
                        "n_components": dimension,
                        "error": 1 - found.share,
                        "standard_error": found.standard_error,
                        "log_likelihood": -one.score,
                        "paired_error": curve.paired_error(dimension, chosen),
                    }
                )
            self._report.notes.append(f"The dimension, {chosen}, is {RULE}.")
        return curve.candidates[chosen]

    def _select(self, held_out: float) -> tuple[Objective, Array]:
        """The objective, and parameters to go on from."""
        data, settings = self.data, self._settings
        train = data.votes(data.draws >= held_out)
        searching = self._searches and min(self._amount, len(train.rows)) >= LEAST_TO_VALIDATE
        folds = self._folds(held_out) if searching or len(settings.dimensions) > 1 else []
        self._local = is_local(train, data.size, Stream(data.seed, "paths"))
        if not folds:
            objective, start = self._unvalidated(train, settings.dimensions[0])
            objective = replace(objective, participants=self._people, weight_ridge=WEIGHT_RIDGE)
            return objective, with_weights(start, self._people)
        selection = Selection(folds, data.size, self._stream, self._progress)

        def candidate(dimension: int) -> Candidate:
            found = self._candidate(selection, train, dimension)
            return selection.individual(found, self._people) if self._people else found

        chosen = self._chosen(selection, candidate)
        if settings.loss == "auto" and settings.ridge is None and not (self._local or self._people):
            chosen = selection.clustered(chosen)
        pairs = zip(folds, chosen.parameters, strict=True)
        self._validation = [(fold.test, chosen.objective.view(own)) for fold, own in pairs]
        # Each fold had a start of its own, which makes restarts at next to no cost.
        starts = chosen.parameters[: 1 if chosen.objective.features else None]
        return chosen.objective, best_of(starts, chosen.objective, train)

    @property
    def _most_folds(self) -> int:
        return FOLDS

    @property
    def _searches(self) -> bool:
        return self._settings.loss == "auto" or self._settings.individual

    def _unvalidated(self, train: Votes, dimension: int) -> tuple[Objective, Array]:
        name, ridge = self._settings.first_loss, self._settings.ridge
        if not self._local:
            return without_validation(train, self.data.size, dimension, name, ridge, self._stream)
        start, own = local_start(self.data, train, dimension, name, ridge, self._stream)
        return Objective(name, own), rescaled(start, name, train)

    def _candidate(self, selection: Selection, train: Votes, dimension: int) -> Candidate:
        settings, name = self._settings, self._settings.first_loss
        if not self._local:
            return selection.at_dimension(dimension, settings.loss, settings.ridge)
        start, own = local_start(self.data, train, dimension, name, settings.ridge, self._stream)
        names = LOCAL_LOSSES if settings.loss == "auto" else (name,)
        tried = (selection.at_dimension(dimension, one, own, start) for one in names)
        return min(tried, key=lambda one: one.score)

    def _minimize(
        self, answers: Array | None, start: Array, tolerance: float, drawn: Array | None = None
    ) -> Minimum:
        """To the answers with those weights; by default to all."""
        self._progress.advance()
        votes = self.data.votes(answers)
        found, summary = self.objective.minimize(votes, start, _EVALUATIONS, tolerance, drawn)
        return Minimum(found, summary.loss, summary.stop, votes)

    def _framed(self, parameters: Array) -> Array:
        if not self._people:
            return core.principal_frame(parameters)
        # The weights fix the axes, which may only be reordered and mirrored.
        points, logarithms = np.split(parameters, [-self._people])
        points = points - points.mean(axis=0)
        points *= np.sign(points[np.abs(points).argmax(axis=0), np.arange(points.shape[1])])
        return np.vstack([points, logarithms])[:, np.argsort(-points.var(axis=0), kind="stable")]

    def _aligned(self, points: Array) -> Array:
        """A refit, in the frame of the map."""
        return Similarity.between(points, self.view.points)(points)

    def _describe(self) -> None:
        report, objective = self._report, self.objective
        report.method = f"fit, {objective.loss} loss, regularization {objective.ridge:.3g}"
        report.loss_name, report.regularization = objective.loss, objective.ridge
        if self._local and not objective.features:
            report.notes.append(LOCAL_NOTE)
        if objective.features:
            report.method += " on the offsets from a function of the features"
        if objective.clustered:
            report.method += " towards each item's neighbours"
            report.clustered = True
        if self._people:
            report.method += f", and {objective.weight_ridge:.3g} on the participants' log weights"
            report.weight_regularization = objective.weight_ridge

    def _held_out_share(self, given: Array | None) -> float:
        if given is not None:
            self.data.hold_out(given, HELD_OUT)
        elif self._amount < _LEAST_TO_SPLIT:
            return 0
        share = HELD_OUT if given is not None else min(HELD_OUT, _MOST_HELD_OUT / len(self._study))
        # All may be votes on a few questions.
        return share if self.data.has_rows(self.data.draws >= share) else 0

    def _check(self, held_out: float, start: Array) -> Array:
        """Measures the error, and returns better parameters to go on from."""
        data, report = self.data, self._report
        self._held_out = test = data.draws < held_out
        found = self._minimize(~test, start, 10 * _TOLERANCE).parameters
        if not len((votes := data.votes(test)).rows):
            return found
        view = self.objective.view(found)
        agreement = data.agreement(test, view)
        report.held_out_error, report.standard_error = 1 - agreement.share, agreement.standard_error
        report.n_held_out = int(test.sum())
        self._checked = [(votes, view)]
        return found

    def train(self, init: Array | None = None, held: Array | None = None) -> Array:
        """Points from all but the held-out answers, which are those in `held` if that is given."""
        stage, held_out = self._progress.stage, self._held_out_share(held)
        with stage("selection"):
            self.objective, start = self._select(held_out)
        if init is not None:
            start = rescaled(init, self.objective.loss, self.data.votes())
            start, self._validation = with_weights(start, self._people), []
        with stage("check"):
            self._trained = self._check(held_out, start)
        return self.data.spread(self._trained[: self.data.size])

    def validation_margins(self) -> Array:
        """Of the rows that chose the objective, under the points that had not seen them."""
        return np.concatenate(
            [
                np.empty(0),
                *(
                    core.relative_margins(view.points, votes.rows)
                    for votes, view in self._validation
                ),
            ]
        )

    def fit(self, init: Array | None = None) -> None:
        self.train(init)
        self.finish()

    def finish(self) -> None:
        """Fits the held-out answers too."""
        report = self._report
        with self._progress.stage("fit"):
            found, loss, report.stop_reason, self._votes = self._minimize(
                None, self._trained, _TOLERANCE
            )
        points = found[: self.data.size]
        if not points.var(axis=0).sum() > 1e-12:
            raise RuntimeError(
                "the fit collapsed to a single point: the answers cancel out, or regularization is"
                " too strong"
            )
        self.parameters = self._framed(found)
        self.view = self.objective.view(self.parameters)
        # Centring lowers the ridge's share of the loss.
        centring = self.objective.ridge * len(points) * float((points.mean(axis=0) ** 2).sum())
        report.loss = loss - centring

    def _predictor(self) -> Predictor:
        names = self.data.participants[0].tolist() if self._people else []
        if not self._study._choices.have_likelihood.all():
            return Predictor(participants=names, weights=self.view.weights)
        # The folds' fits saw fewer answers, so they help only where the held-out ones are few. With
        # neither, those that were fitted must do.
        tests = self._checked + self._validation * (self._report.n_held_out < _ENOUGH_TO_CALIBRATE)
        tests = tests or [(self._votes, self.view)]
        # More answers make the points larger. On real studies a third of that is overconfidence.
        size = compared_distance(self.view.points, self._votes)
        growths = [size / compared_distance(view.points, self._votes) for _, view in tests]
        tests = [
            (votes, replace(view, points=view.points * growth ** (1 / 3)))
            for (votes, view), growth in zip(tests, growths, strict=True)
        ]
        # A loss that was named need not be the one that describes the answers.
        tried = (
            calibrated(loss, tests)
            for loss in sorted({"logistic", self.objective.loss} & set(LOSSES))
        )
        best = min(tried, key=lambda one: one.score)
        return Predictor(best.loss, best.sharpness, best.guesses, names, self.view.weights)

    def _for_placement(self) -> Objective:
        objective = self.objective
        if objective.loss == "ratio":  # a relative margin is about a difference over a distance
            scale = objective.scale / compared_distance(self.view.points, self.data.votes())
            return Objective("logistic", 0, objective.lapse, scale)
        # An offset's ridge would be too strong for a whole point.
        ridge = 0.5 / self.view.points.var() if objective.features else objective.ridge
        return Objective(objective.loss, float(ridge), scale=objective.scale)

    def _shared_refit(self, answers: Array) -> Array:
        """The map, without any weights, as those answers alone would have it."""
        if not self._people:
            return self._minimize(answers, self.parameters, 10 * _TOLERANCE).parameters
        shared, votes = replace(self.objective, participants=0), self.data.votes(answers)
        return shared.minimize(votes, self.view.points, _EVALUATIONS, 10 * _TOLERANCE)[0]

    def result(self, replicates: int) -> Embedding:
        study, data, report, stage = self._study, self.data, self._report, self._progress.stage
        points, samples = data.spread(self.view.points), None
        if replicates:
            with stage("bootstrap", replicates, "refits"):
                samples, report.n_resampled = bootstrap(
                    data, self.parameters, replicates, self.refit, self._stream
                )
        with stage("diagnostics"):
            predictor = self._predictor()
            report.item_errors = data.spread(diagnostics.item_errors(self._votes, self.view.points))
            del self._votes
            report.participants = participant_table(data, self._shared_refit, self._stream)
            report.position_bias = diagnostics.first_option_bias(study, points)
            if study.kind not in ("neighbors", "dissimilarity"):
                report.noise_ceiling, report.n_repeated = study._choices.noise_ceiling(
                    study._questions
                )
        self._describe()
        report.n_attention_checks = study.n_attention_checks
        report.n_unanswered = study.n_unanswered
        report.seconds = self._progress.seconds
        result = Embedding(
            points,
            report,
            study.labels,
            _objective=self._for_placement(),
            _predictor=predictor,
            _samples=samples,
        )
        if (features := self._settings.features) is not None:
            with stage("features"):
                result._function = self._function(features, points)
        unplaced = int(np.isnan(points[:, 0]).sum())
        report.methods = methods_paragraph(study, report, points.shape[1], unplaced, replicates)
        return result

    def _function(self, features: Features, points: Array) -> FeatureMap:
        report, objective = self._report, self.objective
        if len((held_out := self._study[self._held_out]).rows):
            report.feature_error = 1 - held_out._choices.agreement(View(features.own)).share
        if objective.features:
            report.feature_regularization = objective.ridge * objective.feature_ratio
        else:
            report.notes.append(WITHOUT_FEATURES)
            points[np.isnan(report.item_errors)] = np.nan  # the items without an answer
        return features.completed(points)

    def refit(
        self, answers: Array, start: Array | None = None, drawn: Array | None = None
    ) -> Array:
        """Points in the map's frame, from the answers with those weights; NaN without any."""
        start = self.parameters if start is None else start
        found, *_, votes = self._minimize(answers, start, _TOLERANCE, drawn)
        points = found[: self.data.size]
        if not self.objective.features:
            points[np.bincount(votes.rows.ravel(), minlength=len(points)) == 0] = np.nan
        return self._aligned(points)

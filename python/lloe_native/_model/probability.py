"""How a fitted map predicts choices, and with what probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from .._io.models import Stored, require
from .._native import core
from .._util.labels import positions
from .._util.procrustes import Similarity
from .._util.types import Array
from .choices import Choices, View
from .objective import LOSSES, Objective
from .votes import Entries, Votes


def _prediction(loss: str, lists: list[core.ComparisonList], view: View) -> core.Prediction:
    options = Objective(loss, 0).native(view.points.shape[1])
    return core.Prediction(lists, options, view.points, view.weights)


class Calibrated(NamedTuple):
    loss: str
    sharpness: float
    guesses: float
    log_likelihoods: Array  # of each distinct answer
    score: float  # minus their mean


def calibrated(loss: str, tests: Sequence[tuple[Votes, View]]) -> Calibrated:
    """The loss's likelihood, as it best predicts each set of answers from its view."""
    predictions = [_prediction(loss, votes.as_choices, view) for votes, view in tests]
    calibration = core.calibrate(predictions)
    found = np.concatenate([one.log_probabilities(*calibration) for one in predictions])
    weights = np.concatenate([votes.choice_weights for votes, _ in tests])
    return Calibrated(loss, *calibration, found, -float(np.average(found, weights=weights)))


@dataclass(frozen=True)
class Predictor:
    """The likelihood of a loss, calibrated on held-out answers, and the participants' weights."""

    loss: str = "logistic"
    sharpness: float = 0.0  # a factor on the options' costs; 0 if there are no probabilities
    guesses: float = 0.0  # the share of the answers that ignore the costs
    participants: list[Any] = field(default_factory=list)
    weights: Array = field(default_factory=lambda: np.empty((0, 0)))
    axes: Array | None = None  # from points that have been aligned back to those that were fitted

    def after(self, move: Similarity, dimension: int) -> Predictor:
        """For points of that dimension, once they have been moved."""
        back = move.rotation.T[:, :dimension] / move.scale
        return replace(self, axes=back if self.axes is None else back @ self.axes)

    def applied(self, choices: Choices, who: Array | None, points: Array) -> tuple[Choices, View]:
        """Anyone who has no weights gets ones."""
        points = points if self.axes is None else points @ self.axes
        if not self.participants or who is None:
            return choices, View(points)
        names, codes = np.unique(who, return_inverse=True)
        weights = np.vstack([self.weights, np.ones(points.shape[1])])
        own = weights[positions(names.tolist(), self.participants)]
        return replace(choices, who=codes.astype(np.int32)), View(points, own)

    def log_probabilities(self, choices: Choices, view: View) -> Array:
        """NaN for an answer about an item without a point."""
        size = len(choices.shown)
        entries = choices.entries(np.ones(size, bool)) or [Entries(choices.rows, choices.sources)]
        prediction = _prediction(
            self.loss,
            [one.block(choices.who).native for one in entries],
            View(np.nan_to_num(view.points), view.weights),
        )
        found = np.zeros(size)
        found[np.concatenate([one.sources[:, 0] for one in entries])] = (
            prediction.log_probabilities(self.sharpness, self.guesses)
        )
        found[np.append(np.isnan(view.points[:, 0]), False)[choices.shown].any(axis=1)] = np.nan
        return found.clip(max=0)

    def store(self, stored: Stored) -> None:
        names = ("loss", "sharpness", "guesses", "participants")
        stored.header["predictor"] = {name: getattr(self, name) for name in names}
        stored.arrays.update(weights=self.weights if self.participants else None, axes=self.axes)

    @classmethod
    def restore(cls, stored: Stored, dimension: int) -> Predictor:
        if (
            "predictor" not in stored.header
        ):  # before version 3, every loss had the logistic's costs
            old = stored.header["objective"] or {}
            return cls("logistic", old.get("sharpness", 0) * old.get("scale", 1))
        own = cls(**stored.header["predictor"])
        require(own.loss in LOSSES and own.sharpness >= 0 <= own.guesses < 1, "an unknown loss")
        axes = stored.array("axes", "f", dimension, None) if "axes" in stored.arrays else None
        if not own.participants:
            return replace(own, axes=axes)
        width = dimension if axes is None else axes.shape[1]
        weights = stored.array("weights", "f", len(own.participants), width)
        require((weights > 0).all(), "a participant's weights are not positive")
        return replace(own, weights=weights, axes=axes)

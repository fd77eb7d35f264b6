"""Learning in a few large batches: a fit to the answers so far, and the questions to ask next.

`Study` and `embed` with features share it. Triplets are the near ties of the rounds.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from .._fit.joint import JointFit, Settings
from .._fit.pipeline import joint_fit
from .._model.features import Features
from .._model.noise import Noise
from .._model.objective import Objective
from .._native import core
from .._util.geometry import random_margins, unit_scale
from .._util.progress import Progress
from .._util.random import Stream
from .._util.types import Array
from ..comparisons import Comparisons
from .questions import close_contests, completed, near_and_far, neighbours_of, shuffled_rows
from .rounds import Answers, Rounds, Start, quotas_for

KINDS = ("triplet", "odd_one_out", "ranking")
# Below this expected error the rounds' own loss fits triplets best, and above it a chosen one.
_ROUNDS_BELOW = 0.15
# Features then add nothing to so many triplets for each coordinate.
_AMPLE = 5
# With features, this share of the triplets is among near neighbours.
_LOCAL_SHARE = 0.4
_EVALUATIONS = 60


@dataclass(frozen=True)
class Knowledge:
    """What some answers have shown."""

    points: Array  # of unit size, with NaN for an item without a position
    noise: Noise
    by_features: bool  # whether the features are still of use

    @property
    def error(self) -> float:
        """That is expected on random triplets, lapses aside."""
        return self.noise.error(random_margins(self.points[np.isfinite(self.points[:, 0])]))


class _RoundsFit(JointFit):
    """Goes on from earlier points, with the noise that the answers since then have shown."""

    def __init__(
        self,
        study: Comparisons,
        settings: Settings,
        seed: int,
        progress: Progress,
        known: Knowledge,
        fresh: Array,
    ) -> None:
        super().__init__(study, settings, seed, progress)
        self._known, self._fresh, self.noise = known, fresh, known.noise

    def _select(self, held_out: float) -> tuple[Objective, Array]:
        data, train = self.data, self.data.draws >= held_out
        votes, fresh = data.votes(train), data.votes(train & self._fresh)
        start = _filled(self._known.points[data.items], self._stream)
        answers = Answers(votes.rows, votes.weights, np.zeros(len(votes.rows), bool))
        members = np.arange(data.size, dtype=np.int32)
        rounds = Rounds(
            members, self.noise, answers, Start(start), self._stream, core.QuestionSet()
        )
        rows = np.repeat(fresh.rows, fresh.weights.astype(int), axis=0)
        rounds.measure(Answers(rows, np.ones(len(rows)), np.zeros(len(rows), bool)))
        rounds.refit(_EVALUATIONS)
        self.noise = rounds.noise
        return rounds.objective()


def _filled(points: Array, stream: Stream) -> Array:
    return np.where(np.isnan(points), 0.1 * stream.jitter(*points.shape), points)


@dataclass(frozen=True)
class Learner:
    n_items: int
    dimension: int
    kind: str
    width: int  # the items in a question
    features: Features | None
    seed: int

    def prior(self) -> Knowledge | None:
        """Before any answer."""
        if self.features is None:
            return None
        return Knowledge(unit_scale(self.features.own_map(self.dimension)), Noise(), True)

    def learn(
        self,
        study: Comparisons,
        held: Array,
        fresh: Array,
        known: Knowledge | None,
        progress: Progress,
    ) -> tuple[Knowledge, JointFit]:
        """From the answers that are not `held`. The `fresh` ones came after what is `known`."""
        settings = Settings([self.dimension], features=self.features)
        if (
            study.kind == "triplet"
            and known
            and not known.by_features
            and known.error < _ROUNDS_BELOW
        ):
            job = _RoundsFit(study, settings, self.seed, progress, known, fresh)
            points = job.train(held=held)
            return Knowledge(_unit_sized(points), job.noise, False), job
        chosen = joint_fit(study, settings, self.seed, progress)
        points = chosen.train(held=held)
        # Without enough answers to measure it, the noise is taken to be large.
        found = Knowledge(
            _unit_sized(points),
            Noise(scale=1).fitted(chosen.validation_margins()),
            chosen.features_help,
        )
        if (
            len(study) >= _AMPLE * points.size
            and study.kind == "triplet"
            and found.error < _ROUNDS_BELOW
        ):
            found = replace(found, by_features=False)
        return found, chosen

    def random_questions(self, anchors: Array, stream: Stream) -> Array:
        return self._shown(completed(anchors[:, None], self.width, self.n_items, stream), stream)

    def _shown(self, rows: Array, stream: Stream) -> Array:
        """The options in a random order, so that a judge's favourite place biases nothing."""
        fixed = int(self.kind != "odd_one_out")
        return np.hstack([rows[:, :fixed], shuffled_rows(rows[:, fixed:], stream)]).astype(np.int32)

    def questions(
        self,
        count: int,
        known: Knowledge | None,
        asked: Array,
        taken: core.QuestionSet,
        stream: Stream,
    ) -> Array:
        """`asked` has the questions so far, and `taken` any triplets that should not come again.

        Triplets are fewer than `count` once nearly all have been taken.
        """
        leads = np.bincount(asked[:, 0], minlength=self.n_items)
        # Without features, the first points are too rough to choose questions by.
        many = asked.size >= 3 * self.n_items * max(4, self.dimension + 1)
        rough = known is None or not (known.by_features or many or known.error < _ROUNDS_BELOW)
        # In a random order, so that no item is favoured by its number.
        order = stream.sample(self.n_items, self.n_items)
        points = (
            np.zeros((self.n_items, 1)) if known is None or rough else _filled(known.points, stream)
        )
        if self.kind == "triplet":
            found = self._triplets(
                count, None if rough else known, points, order, leads, taken, stream
            )
        else:
            anchors = order.repeat(quotas_for(leads[order], count))
            if rough:
                found = completed(anchors[:, None], self.width, self.n_items, stream)
            else:
                choose = near_and_far if self.kind == "ranking" else close_contests
                found = choose(anchors, self.width, points, stream)
        return self._shown(found, stream)[stream.sample(len(found), len(found))]

    def _triplets(
        self,
        count: int,
        known: Knowledge | None,
        points: Array,
        order: Array,
        leads: Array,
        taken: core.QuestionSet,
        stream: Stream,
    ) -> Array:
        rounds = Rounds(
            order, known.noise if known else Noise(), Answers(), Start(points[order]), stream, taken
        )
        rounds.asked = leads[order]
        if known is None:
            return np.asarray(order[rounds.questions(count, math.inf)])
        found = [np.empty((0, 3), np.int32)]
        if known.by_features:
            found.append(
                rounds.questions(int(_LOCAL_SHARE * count), math.inf, neighbours_of(rounds.points))
            )
        found.append(rounds.questions(count - sum(map(len, found)), rounds.width(False)))
        return np.asarray(order[np.concatenate(found)])


def _unit_sized(points: Array) -> Array:
    placed = np.isfinite(points[:, 0])
    points[placed] = unit_scale(points[placed])
    return points

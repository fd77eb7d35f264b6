"""Joint refinement: rounds that ask what the points leave nearest to a tie, and refit."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace

import numpy as np

from .._ask.gateway import Gateway
from .._fit.selection import Fold, Selection, starting_points
from .._model.noise import Noise
from .._model.objective import Objective
from .._model.votes import Votes, answer_rows
from .._native import core
from .._place.from_comparisons import rescued
from .._util.geometry import approximate_neighbours, nearest_others, random_margins, unit_scale
from .._util.random import Stream
from .._util.types import Array

# A question's typical margin, in noise scales.
_WIDTH = 0.03
# The fit is sharper than fresh answers suggest, since their noise includes the points' own errors.
_SHARPNESS = 2.5
# Beyond this noise scale a prior helps: the scale-free loss flings some items away and crushes the
# rest. The prior's weight is this times the squared scale, as far as the scale can be measured.
_NEEDS_PRIOR, _RIDGE, _LARGEST_SCALE = 0.05, 0.75, 0.8
# Each round adds at least this share to the answers, so the time of all refits stays linear.
_GROWTH = 0.08
# A round has at least this many answers, and the noise is measured on at least the latest so many.
_SMALLEST_ROUND, _RECENT = 200, 1500
# A pilot of up to this many questions finds the noise scale before the first round is spent.
_PILOT = 4000
# As the expected error rises, the choice of loss and penalty comes to matter more than that of
# questions. The last answers are then random ones that validate it: this share of them for each
# unit of error above the floor, up to as many as `fit` uses.
_VALIDATION_SLOPE, _VALIDATION_FLOOR, _MOST_VALIDATION = 0.35, 0.05, 15_000
# Once the layout errs less than this, neighbours that lie this much nearer than even data would put
# them mean tight clusters. Far viewpoints cannot resolve those, and a sharp fit to their guesses
# inflates them: so half the questions go to near neighbours, and the fit is softer.
_LAYOUT_FOUND, _TIGHT, _TIGHT_SHARE, _TIGHT_SHARPNESS = 0.08, 0.3, 0.5, 1.5
# Lost items are looked for after so many rounds, at about the cost of two evaluations.
_RESCUE_EVERY = 3
_PLAIN = Objective("logistic", 0)
_NO_NEIGHBOURS = np.empty((0, 0), np.int32)


@dataclass(frozen=True)
class Answers:
    """Comparison rows, their weights, and which of them are among near neighbours."""

    rows: Array = field(default_factory=lambda: np.empty((0, 4), np.int32))
    weights: Array = field(default_factory=lambda: np.empty(0, np.float32))
    local: Array = field(default_factory=lambda: np.empty(0, bool))

    @classmethod
    def of(cls, questions: Array, codes: Array, local: bool = False) -> Answers:
        rows, weights = answer_rows(questions, codes)
        return cls(rows, weights, np.full(len(rows), local))

    def __add__(self, other: Answers) -> Answers:
        return Answers(
            *map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True))
        )

    def renumbered(self, numbers: Array) -> Answers:
        """Without the rows that name an item whose new number is negative."""
        rows = numbers[self.rows]
        kept = rows.min(axis=1, initial=0) >= 0
        return Answers(rows[kept], self.weights[kept], self.local[kept])

    @property
    def votes(self) -> Votes:
        return Votes(self.rows, self.weights)


@dataclass(frozen=True)
class Effort:
    """How to spend the questions that the gateway allows."""

    step: float  # the fewest for each item in a round
    local_share: float = 0.0
    neighbours: int = 16  # local questions are about so many of an item's nearest
    evaluations: int = 20  # of the loss, in each refit
    good_enough: float = 0.0  # an expected error at which to stop
    paid: bool = False  # whether answers are scarce enough to be worth more computing


@dataclass(frozen=True)
class Start:
    """Points to go on from, in a frame of about unit size."""

    points: Array
    strengths: Array | None = None  # of a proximal penalty that holds each where it is


@dataclass(frozen=True)
class Refined:
    points: Array
    noise: Noise
    answers: Answers
    loss: float
    rounds: int


def refine(
    gateway: Gateway,
    stream: Stream,
    members: Array,
    dimension: int,
    noise: Noise,
    effort: Effort,
    answers: Answers,
    start: Start | None,
) -> Refined:
    """Points for the members, from `answers` and the further questions that the stage allows."""
    rounds = _Rounds(gateway, stream, members, noise, effort, answers, start)
    if start is None:
        rounds.begin(dimension)
    count = rounds.run()
    return Refined(rounds.points, rounds.noise, rounds.answers, rounds.loss, count)


def measured_noise(gateway: Gateway, members: Array, points: Array, noise: Noise) -> Noise:
    """From near ties under fixed points, in two batches since the first must guess their width."""
    stream = gateway.stream("noise")
    rounds = _Rounds(gateway, stream, members, noise, Effort(1), Answers(), Start(points))
    for count in (gateway.remaining // 2,) * 2:
        rounds.ask_near_ties(count)
    return rounds.noise


def _crowding(points: Array) -> float:
    """The typical distance to a near neighbour, over that in evenly spread points of unit size."""
    (size, dimension), rows = points.shape, np.arange(min(len(points), 128))
    count = min(16, size // 4 + 1)
    reach = np.linalg.norm(
        points[rows] - points[nearest_others(points, rows, count)[:, -1]], axis=1
    )
    return float(np.median(reach) / (count / size) ** (1 / dimension))


def _quotas(asked: Array, count: int) -> Array:
    """Shares out questions so that the viewpoints with the fewest catch up."""
    order = np.argsort(asked, kind="stable")
    cost = np.arange(1, len(order) + 1) * asked[order] - np.cumsum(asked[order])
    filled = int(np.searchsorted(cost, count, side="right"))
    level, spare = divmod(count - int(cost[filled - 1]), filled)
    quotas = (asked[order[filled - 1]] + level - asked).clip(0)
    quotas[order[:spare]] += 1
    return np.asarray(quotas)


class _Rounds:
    def __init__(
        self,
        gateway: Gateway,
        stream: Stream,
        members: Array,
        noise: Noise,
        effort: Effort,
        answers: Answers,
        start: Start | None,
    ) -> None:
        self._gateway, self._stream, self._members, self._effort = gateway, stream, members, effort
        self._start = start or Start(np.zeros((len(members), 1)))
        self.points, self.noise, self.answers = self._start.points, noise, answers
        self.loss = math.nan
        self._tight = False
        self._recent = {False: np.empty(0), True: np.empty(0)}  # fresh margins: at large, and local
        self._asked = np.zeros(len(members), np.int64)  # questions from each viewpoint

    def _ask(self, count: int, width: float, neighbours: Array = _NO_NEIGHBOURS) -> Answers:
        gateway, members = self._gateway, self._members
        quotas = _quotas(self._asked, min(count, gateway.remaining))
        pool = int(np.clip(0.5 / width, 64, 1024))  # large enough to hold pairs this close
        questions = core.near_tie_questions(
            self.points,
            members,
            quotas,
            neighbours,
            width,
            pool,
            self._stream.seed(),
            gateway.asked,
        )
        fresh = Answers.of(questions, gateway.asker.ask(members[questions]), len(neighbours) > 0)
        self._asked += np.bincount(questions[:, 0], minlength=len(members))
        self.answers += fresh
        return fresh

    def _margins(self, answers: Answers) -> Array:
        return core.relative_margins(self.points, answers.rows[answers.weights == 1])

    def ask_near_ties(self, count: int, neighbours: Array = _NO_NEIGHBOURS) -> None:
        """The fresh answers also show how far the points can be trusted."""
        if count > 0:
            scale = self.noise.near_scale if len(neighbours) else self.noise.scale
            fresh = self._ask(count, _WIDTH * scale, neighbours)
            local = len(neighbours) > 0
            margins = self._margins(fresh)
            self._recent[local] = np.append(self._recent[local], margins)[
                -max(len(margins), _RECENT) :
            ]
            self.noise = self.noise.fitted(self._recent[local], local)

    def begin(self, dimension: int) -> None:
        """First points, from the answers in hand and random questions for items that have few."""
        size, stored = len(self._members), len(self.answers.rows)
        self._asked = np.bincount(self.answers.rows[:, [0, 1, 3]].ravel(), minlength=size) // 3
        self._ask(int((max(4, dimension + 1) - self._asked).clip(0).sum()), math.inf)
        votes = self.answers.votes
        if not len(votes.rows):
            raise self._gateway.no_order()
        points = starting_points(votes, size, dimension, self._stream, evaluations=60)
        points, summary = Objective("logistic", 0.02).minimize(votes, points, 60, 1e-3)
        self.points, self.loss = unit_scale(points), summary.loss
        self._gateway.progress.advance()
        # Lowers the noise scale gradually, because training error underestimates it.
        for step in range(16 if stored else 0):
            seen, scale = self.noise.fitted(self._margins(self.answers)), self.noise.scale
            if step and seen.scale > 0.9 * scale:
                break
            self.noise = replace(seen, scale=max(seen.scale, scale / 2 if step else 0))
            self._refit(30)

    def _in_logistic_units(self) -> Array:
        return np.asarray(self.points * _SHARPNESS / (self.noise.scale * math.sqrt(2)))

    def _refit(self, evaluations: int) -> None:
        noise, answers, strengths = self.noise, self.answers, self._start.strengths
        scale = noise.scale
        # The logistic loss has one scale, and would ignore questions among near neighbours.
        if scale > _NEEDS_PRIOR and strengths is None and self._effort.local_share < _TIGHT_SHARE:
            objective = Objective("logistic", _RIDGE * min(scale, _LARGEST_SCALE) ** 2, noise.lapse)
            points, summary = objective.minimize(
                answers.votes, self._in_logistic_units(), evaluations, 1e-4
            )
        else:
            sharpness = np.where(answers.local, 1 / noise.near_scale, 1 / scale)
            sharpness *= _TIGHT_SHARPNESS if self._tight else _SHARPNESS
            points, summary = core.fit_jointly(
                [core.ComparisonList(answers.rows, answers.weights, sharpness)],
                core.LossOptions(core.Loss.ratio, lapse=noise.lapse),
                self.points,
                evaluations,
                1e-4,
                core.ProximalPenalty(
                    *(() if strengths is None else (self._start.points, strengths))
                ),
            )
        self.points, self.loss = unit_scale(points) if strengths is None else points, summary.loss
        self._gateway.progress.advance()

    def _round(self, count: int, first: bool) -> None:
        size, effort = len(self._members), self._effort
        local = int(count * max(effort.local_share, _TIGHT_SHARE * self._tight)) if size > 60 else 0
        neighbours = _NO_NEIGHBOURS
        if local:
            neighbours = approximate_neighbours(self.points, min(size // 4, effort.neighbours))
        for share, options in ((count - local, _NO_NEIGHBOURS), (local, neighbours)):
            pilot = min(share // 4, _PILOT) * first
            self.ask_near_ties(pilot, options)
            self.ask_near_ties(share - pilot, options)

    def _validation(self, total: int, error: float) -> int:
        count = min(int(_VALIDATION_SLOPE * (error - _VALIDATION_FLOOR) * total), _MOST_VALIDATION)
        return count if self._effort.paid and count >= _SMALLEST_ROUND // 2 else 0

    def run(self) -> int:
        """Raises each viewpoint's questions, level by level. Returns the number of rounds."""
        gateway, effort, rounds = self._gateway, self._effort, 0
        total, level = gateway.remaining + len(self.answers.rows), self._asked.min()
        validation = self._validation(total, 0.25)  # a guess, until a round has measured it
        while (left := gateway.remaining - validation) > 0:
            level += max(effort.step, _GROWTH * level)
            count, before = math.ceil((level - self._asked).clip(0).sum()), gateway.spent
            if count < min(_SMALLEST_ROUND, effort.step * len(self._members)):
                continue
            self._round(left if left < 1.3 * count else count, first=rounds == 0)
            if gateway.spent == before:  # every question has been asked
                break
            rounds += 1
            self._refit(effort.evaluations)
            if self._start.strengths is None and rounds % _RESCUE_EVERY == 0:
                self.points = rescued(self.points, self.answers.votes, self.noise)
            error = self.noise.error(random_margins(self.points))
            if effort.paid and error < _LAYOUT_FOUND and not self._tight:
                self._tight = _crowding(self.points) < _TIGHT
            if error <= effort.good_enough:
                break
            validation = self._validation(total, error)
        self._refit(2 * effort.evaluations)
        if validation and gateway.remaining:
            self._select()
        return rounds

    def _select(self) -> None:
        """Lets the losses and penalties of `fit` compete with the rounds' own, on fresh answers."""
        train = self.answers.votes
        test = self._ask(self._gateway.remaining, math.inf).votes
        if len(test.rows):
            size, dimension = self.points.shape
            selection = Selection([Fold(train, test)], size, self._stream, self._gateway.progress)
            best = selection.at_dimension(dimension, "auto", None, self._in_logistic_units())
            if best.score < selection.judged(_PLAIN, [self.points]).score:
                votes = self.answers.votes
                points, summary = best.objective.minimize(votes, best.parameters[0], 100, 1e-4)
                self.points, self.loss = unit_scale(points), summary.loss
                return
        self._refit(self._effort.evaluations)

"""Joint refinement: rounds that ask what the points leave nearest to a tie, and refit."""

import math
from dataclasses import dataclass

import numpy as np

from .._ask.gateway import Gateway
from .._fit.selection import Fold, Selection, starting_points
from .._model.noise import Noise
from .._model.objective import Objective
from .._place.from_comparisons import rescued
from .._util.geometry import approximate_neighbours, random_margins, unit_scale
from .._util.random import Stream
from .._util.types import Array
from .rounds import NO_NEIGHBOURS, TIGHT_SHARE, Answers, Rounds, Start

# Each round adds at least this share to the answers, so the time of all refits stays linear.
_GROWTH = 0.08
# A round has at least this many answers.
_SMALLEST_ROUND = 200
# A pilot of up to this many questions finds the noise scale before the first round is spent.
_PILOT = 4000
# As the expected error rises, the choice of loss and penalty comes to matter more than that of
# questions. The last answers are then random ones that validate it: this share of them for each
# unit of error above the floor, up to as many as `fit` uses.
_VALIDATION_SLOPE, _VALIDATION_FLOOR, _MOST_VALIDATION = 0.35, 0.05, 15_000
# Lost items are looked for after so many rounds, at about the cost of two evaluations.
_RESCUE_EVERY = 3
_PLAIN = Objective("logistic", 0)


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
    rounds = _Asking(gateway, stream, members, noise, effort, answers, start)
    if start is None:
        rounds.begin(dimension)
    count = rounds.run()
    return Refined(rounds.points, rounds.noise, rounds.answers, rounds.loss, count)


def measured_noise(gateway: Gateway, members: Array, points: Array, noise: Noise) -> Noise:
    """From near ties under fixed points, in two batches since the first must guess their width."""
    stream = gateway.stream("noise")
    rounds = _Asking(gateway, stream, members, noise, Effort(1), Answers(), Start(points))
    for count in (gateway.remaining // 2,) * 2:
        rounds.ask_near_ties(count)
    return rounds.noise


class _Asking(Rounds):
    """Rounds whose questions go through the gateway."""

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
        super().__init__(members, noise, answers, start, stream, gateway.asked, effort.local_share)
        self._gateway, self._effort = gateway, effort

    def _ask(self, count: int, width: float, neighbours: Array = NO_NEIGHBOURS) -> Answers:
        gateway = self._gateway
        questions = self.questions(min(count, gateway.remaining), width, neighbours)
        codes = gateway.asker.ask(self._members[questions])
        self.answers += (fresh := Answers.of(questions, codes, len(neighbours) > 0))
        return fresh

    def ask_near_ties(self, count: int, neighbours: Array = NO_NEIGHBOURS) -> None:
        """The fresh answers also show how far the points can be trusted."""
        if count > 0:
            local = len(neighbours) > 0
            self.measure(self._ask(count, self.width(local), neighbours), local)

    def refit(self, evaluations: int) -> None:
        super().refit(evaluations)
        self._gateway.show(self._members, self.points)

    def begin(self, dimension: int) -> None:
        """First points, from the answers in hand and random questions for items that have few."""
        size, stored = len(self._members), len(self.answers.rows)
        self.asked = np.bincount(self.answers.rows[:, [0, 1, 3]].ravel(), minlength=size) // 3
        self._ask(int((max(4, dimension + 1) - self.asked).clip(0).sum()), math.inf)
        if not len(self.answers.rows):
            raise self._gateway.no_order()
        votes = self.answers.votes
        points = starting_points(votes, size, dimension, self._stream, evaluations=60)
        points, summary = Objective("logistic", 0.02).minimize(votes, points, 60, 1e-3)
        self.points, self.loss = unit_scale(points), summary.loss
        self._gateway.show(self._members, self.points)
        if stored:
            self.noise = self.noise.fitted(self._margins(self.answers))
            self.refit(30)
            self.sharpen(15)
            self.stand_in_for_fresh(self._gateway.remaining)

    def _round(self, count: int, first: bool) -> None:
        size, effort = len(self._members), self._effort
        local = int(count * max(effort.local_share, TIGHT_SHARE * self._tight)) if size > 60 else 0
        neighbours = NO_NEIGHBOURS
        if local:
            neighbours = approximate_neighbours(self.points, min(size // 4, effort.neighbours))
        for share, options in ((count - local, NO_NEIGHBOURS), (local, neighbours)):
            pilot = min(share // 4, _PILOT) * first
            self.ask_near_ties(pilot, options)
            self.ask_near_ties(share - pilot, options)

    def _validation(self, total: int, error: float) -> int:
        wanted = int(_VALIDATION_SLOPE * (error - _VALIDATION_FLOOR) * total)
        count = min(wanted, _MOST_VALIDATION, self._gateway.remaining)
        return count if self._effort.paid and count >= _SMALLEST_ROUND // 2 else 0

    def run(self) -> int:
        """Raises each viewpoint's questions, level by level. Returns the number of rounds."""
        gateway, effort, rounds = self._gateway, self._effort, 0
        total, level = gateway.remaining + len(self.answers.rows), float(self.asked.min())
        # A guess, until a round has measured it. After earlier calls there may be no room for one.
        error = self.noise.error(random_margins(self.points)) if len(gateway.earlier) else 0.25
        validation = self._validation(total, error)
        while (left := gateway.remaining - validation) > 0:
            level += max(effort.step, _GROWTH * level)
            count, before = math.ceil((level - self.asked).clip(0).sum()), gateway.spent
            if count < min(_SMALLEST_ROUND, effort.step * len(self._members)):
                continue
            self._round(left if left < 1.3 * count else count, first=rounds == 0)
            if gateway.spent == before:  # every question has been asked
                break
            rounds += 1
            self.refit(effort.evaluations)
            if self._start.strengths is None and rounds % _RESCUE_EVERY == 0:
                self.points = rescued(self.points, self.answers.votes, self.noise)
            error = self.noise.error(random_margins(self.points))
            if effort.paid:
                self._look_for_clusters(error)
            if error <= effort.good_enough:
                break
            validation = self._validation(total, error)
        self.refit(2 * effort.evaluations)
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
            best = selection.at_dimension(dimension, "auto", None, self.in_logistic_units())
            if best.score < selection.judged(_PLAIN, [self.points]).score:
                votes = self.answers.votes
                points, summary = best.objective.minimize(votes, best.parameters[0], 100, 1e-4)
                self.points, self.loss = unit_scale(points), summary.loss
                return
        self.refit(self._effort.evaluations)

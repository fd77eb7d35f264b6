"""Joint refinement: rounds of questions that the current points leave in doubt."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from .._ask.gateway import Run
from .._fit.selection import starting_points
from .._model.objective import Objective, Votes, answer_rows
from .._native import core
from .._util.geometry import nearest_others, unit_scale
from .._util.types import Array

# The typical margin of a question, and the inverse sharpness of the fit, in scales of doubt.
_WIDTH, _SOFTNESS = 0.07, 0.8
_EVALUATIONS = 14
# Beyond this scale of doubt, a fit needs a prior.
_VAGUE = 0.1
# For tight clusters: see `hold_clusters` and `refit`.
_TETHER, _FAR_SOFTNESS = 10, 8
_NO_NEIGHBOURS = np.empty((0, 0), np.int32)
_SCALES = np.geomspace(1e-5, 1, 101)
_LAPSES = np.array(
    [0, 0.003, 0.01, 0.02, 0.035, 0.05, 0.075, 0.1, 0.125, 0.15, 0.2, 0.25, 0.3, 0.4]
)


@dataclass(frozen=True)
class Doubt:
    """How answers depart from points: logistic in the relative margin, with outright lapses."""

    scale: float
    lapse: float = 0.0

    @classmethod
    def fitted(cls, margins: Array, lapse: float | None, scepticism: float) -> Doubt:
        """By maximum likelihood. A margin is positive where the points foretold the answer.

        If `lapse` is not given, any but zero must gain `scepticism` in log-likelihood.
        """
        bins = np.searchsorted(_SCALES, np.abs(margins)).clip(max=len(_SCALES) - 1)
        right, wrong = (
            np.bincount(bins, side, len(_SCALES)) for side in (margins > 0, margins <= 0)
        )
        lapses = (_LAPSES if lapse is None else np.array([lapse]))[:, None, None]
        # Axes: lapse, scale, bin.
        lead = (1 - 2 * lapses) * np.tanh(0.47 * _SCALES / _SCALES[:, None]) * (1 - 1e-4)
        likelihood = (np.log1p(lead) * right + np.log1p(-lead) * wrong).sum(axis=2)
        likelihood -= scepticism * (lapses[:, 0] > 0)
        best = np.unravel_index(likelihood.argmax(), likelihood.shape)
        return cls(float(_SCALES[best[1]]), float(lapses.ravel()[best[0]]))


class Refinement:
    """The answers gathered about some items, and points fitted to them."""

    def __init__(self, run: Run, members: Array, dimension: int, lapse: float) -> None:
        self._run, self.members, self._dimension = run, members, dimension
        self.points = np.empty((0, dimension))
        self.rows = np.empty((0, 4), np.int32)
        self._weights = np.empty(0, np.float32)
        self._is_local = np.empty(0, bool)
        self.asked = np.zeros(len(members), np.int64)  # questions from each viewpoint
        self.doubt, self.local_doubt = Doubt(0.05, lapse), Doubt(0.05, lapse)
        # The scales if nothing but the judge's own lapses may explain a wrong answer. Placement
        # needs these: a fitted lapse also absorbs misfit, which would leave it overconfident.
        self._lapse, self.blur, self.local_blur = lapse, math.nan, math.nan
        self._scepticism = 0 if lapse > 0 else 10
        self.loss = math.nan
        self._tether, self._reach = core.ProximalPenalty(), 0.0

    def add(self, questions: Array, answers: Array, local: bool = False) -> Array:
        """Keeps the answers, and returns the rows of those that have an order."""
        rows, weights = answer_rows(questions, answers)
        self.rows = np.concatenate([self.rows, rows])
        self._weights = np.concatenate([self._weights, weights])
        self._is_local = np.concatenate([self._is_local, np.full(len(rows), local)])
        self.asked += np.bincount(questions[:, 0], minlength=len(self.members))
        return np.asarray(rows[weights == 1])

    def supported(self) -> Array:
        """Which members the answers say enough about to have a position."""
        size = len(self.members)
        above = np.bincount(self.rows[:, :2].ravel(), minlength=size)
        either = above + np.bincount(self.rows[:, 3], minlength=size)
        return np.asarray((above > 0) & (either > min(self._dimension, size // 2 - 1)))

    def _quotas(self, count: int) -> Array:
        """Shares out questions so that the viewpoints with the fewest catch up."""
        ordered = np.sort(self.asked)
        cost = np.arange(1, len(ordered) + 1) * ordered - np.cumsum(ordered)
        filled = int(np.searchsorted(cost, count, side="right"))
        level, spare = divmod(count - int(cost[filled - 1]), filled)
        lowest = np.argsort(self.asked, kind="stable")[:filled]
        quotas = np.zeros(len(ordered), np.int64)
        quotas[lowest] = (
            ordered[filled - 1] + level - self.asked[lowest] + (np.arange(filled) < spare)
        )
        return quotas

    def ask(self, count: int, width: float, neighbours: Array = _NO_NEIGHBOURS) -> Array:
        run, size = self._run, len(self.members)
        points = self.points if len(self.points) else np.zeros((size, 1))
        pool = int(np.clip(0.5 / width, 64, 1024))
        questions = core.near_tie_questions(
            points,
            self.members,
            self._quotas(max(0, min(count, run.remaining))),
            neighbours,
            width,
            pool,
            run.stream("round").seed(),
            run.asked,
        )
        answers = run.asker.ask(self.members[questions])
        return self.add(questions, answers, local=len(neighbours) > 0)

    def start(self) -> None:
        """First points, from the answers alone."""
        votes, stream = Votes(self.rows, self._weights), self._run.stream("start")
        points = starting_points(votes, len(self.members), self._dimension, stream, evaluations=60)
        points, summary = Objective("logistic", 0.02).minimize(votes, points, 60, 1e-3)
        self.points, self.loss = unit_scale(points), summary.loss
        self._run.progress.advance()

    def _doubt_of(self, rows: Array, old: Doubt, lapse: float | None) -> Doubt:
        if len(rows) < 30:
            return old
        return Doubt.fitted(
            core.relative_margins(self.points, rows[:: 1 + len(rows) // 50_000]),
            lapse,
            self._scepticism,
        )

    def probe(self, count: int, neighbours: Array = _NO_NEIGHBOURS) -> None:
        """Asks near-tie questions, and learns from them how far the points can be trusted."""
        if count <= 0:
            return
        if len(neighbours):
            rows = self.ask(count, _WIDTH * self.local_doubt.scale, neighbours)
            self.local_doubt = self._doubt_of(rows, self.local_doubt, self.doubt.lapse)
            self.local_blur = self._doubt_of(rows, self.local_doubt, self._lapse).scale
        else:
            rows = self.ask(count, _WIDTH * self.doubt.scale)
            self.doubt = self._doubt_of(rows, self.doubt, None)
            self.blur = self._doubt_of(rows, self.doubt, self._lapse).scale

    def hold_clusters(self) -> None:
        """Readies points whose tight clusters are right from afar, but wrong inside.

        Near ties say nothing of a cluster's size, which would drift, so each item is tied loosely
        to where it is.
        """
        self.points = unit_scale(self.points)
        size = len(self.points)
        last = nearest_others(self.points, np.arange(size), min(16, size - 1))[:, -1]
        reach = np.linalg.norm(self.points - self.points[last], axis=1)
        self._reach = max(float(np.median(reach)), 1e-4)
        self._tether = core.ProximalPenalty(
            self.points, _TETHER / np.maximum(reach, self._reach / 10) ** 2
        )

    def refit(self, evaluations: int) -> None:
        # Far viewpoints must hold items less firmly than near ones, or what only the near ones
        # can see would not move.
        least = self.local_doubt.scale * min(_FAR_SOFTNESS * self._reach, 1)
        scale, lapse = max(self.doubt.scale, least), self.doubt.lapse
        if scale > _VAGUE and not self._reach:
            # Answers this vague would let the ratio loss fling some items away and crush the rest.
            start = unit_scale(self.points) / (_SOFTNESS * scale * math.sqrt(2))
            objective = Objective("logistic", scale / 2, lapse)
            points, summary = objective.minimize(
                Votes(self.rows, self._weights), start, evaluations, 1e-4
            )
        else:
            scales = np.where(self._is_local, self.local_doubt.scale, scale)
            comparisons = core.ComparisonList(self.rows, self._weights, 1 / (_SOFTNESS * scales))
            options = core.LossOptions(core.Loss.ratio, lapse=lapse)
            points, summary = core.fit_jointly(
                comparisons, options, self.points, evaluations, 1e-4, self._tether
            )
        self.points, self.loss = unit_scale(points), summary.loss
        self._run.progress.advance()

    def _settle(self) -> None:
        """Sharpens a first fit by the answers in hand, which flatter it: so only by small steps."""
        self.doubt = Doubt(1.0, self.doubt.lapse)
        for _ in range(16):
            seen = self._doubt_of(self.rows[self._weights == 1], self.doubt, self.doubt.lapse).scale
            if seen > 0.9 * self.doubt.scale:
                break
            self.doubt = Doubt(
                seen if self.doubt.scale == 1 else max(seen, self.doubt.scale / 2), self.doubt.lapse
            )
            self.refit(30)

    def run_rounds(self, total: int, rounds: int, local_share: float = 0.0) -> None:
        run, size = self._run, len(self.members)
        end = run.spent + min(total, run.remaining)
        if not len(self.points):
            stored = len(self.rows)
            # Random questions find the layout; a small budget goes on them alone.
            lacking = (max(total // 8 // size, 8) - self.asked).clip(0).sum()
            self.ask(min(total, int(lacking)), math.inf)
            self.start()
            if stored:
                self._settle()
        for left in range(rounds, 0, -1):
            count = (end - run.spent) // left
            if count <= 0:
                continue
            local = int(count * local_share) if size > 60 else 0
            neighbours = (
                nearest_others(
                    self.points, np.arange(size), min(size // 4, max(16, 3 * self._dimension))
                )
                if local
                else _NO_NEIGHBOURS
            )
            before = len(self.rows)
            for share, options in ((count - local, _NO_NEIGHBOURS), (local, neighbours)):
                # A pilot finds the right width before the first round's questions are spent.
                pilot = min(share // 4, 4000) if left == rounds else 0
                self.probe(pilot, options)
                self.probe(share - pilot, options)
            if len(self.rows) > before or left == 1:
                self.refit(_EVALUATIONS * (2 if left == 1 else 1))

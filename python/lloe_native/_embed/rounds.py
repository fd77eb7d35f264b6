"""The state of a joint refinement: it proposes near ties, takes in answers and refits."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from .._model.noise import Noise
from .._model.objective import Objective
from .._model.votes import Votes, answer_rows
from .._native import core
from .._util.geometry import nearest_others, unit_scale
from .._util.random import Stream
from .._util.types import Array

# A question's typical margin, in noise scales.
_WIDTH = 0.03
# The fit is sharper than fresh answers suggest, since their noise includes the points' own errors.
_SHARPNESS = 2.5
# Beyond this noise scale a prior helps: the scale-free loss flings some items away and crushes the
# rest. The prior's weight is this times the squared scale, as far as the scale can be measured.
_NEEDS_PRIOR, _RIDGE, _LARGEST_SCALE = 0.05, 0.75, 0.8
# The noise is measured on at least the latest so many answers.
_RECENT = 1500
# Once the layout errs less than this, neighbours that lie this much nearer than even data would put
# them mean tight clusters. Far viewpoints cannot resolve those, and a sharp fit to their guesses
# inflates them: so half the questions go to near neighbours, and the fit is softer.
_LAYOUT_FOUND, _TIGHT, TIGHT_SHARE, _TIGHT_SHARPNESS = 0.08, 0.3, 0.5, 1.5
NO_NEIGHBOURS = np.empty((0, 0), np.int32)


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
class Start:
    """Points to go on from, in a frame of about unit size."""

    points: Array
    strengths: Array | None = None  # of a proximal penalty that holds each where it is


def _crowding(points: Array) -> float:
    """The typical distance to a near neighbour, over that in evenly spread points of unit size."""
    (size, dimension), rows = points.shape, np.arange(min(len(points), 128))
    count = min(16, size // 4 + 1)
    reach = np.linalg.norm(
        points[rows] - points[nearest_others(points, rows, count)[:, -1]], axis=1
    )
    return float(np.median(reach) / (count / size) ** (1 / dimension))


def quotas_for(asked: Array, count: int) -> Array:
    """Shares out questions so that the viewpoints with the fewest catch up."""
    order = np.argsort(asked, kind="stable")
    cost = np.arange(1, len(order) + 1) * asked[order] - np.cumsum(asked[order])
    filled = int(np.searchsorted(cost, count, side="right"))
    level, spare = divmod(count - int(cost[filled - 1]), filled)
    quotas = (asked[order[filled - 1]] + level - asked).clip(0)
    quotas[order[:spare]] += 1
    return np.asarray(quotas)


class Rounds:
    def __init__(
        self,
        members: Array,
        noise: Noise,
        answers: Answers,
        start: Start | None,
        stream: Stream,
        taken: core.QuestionSet,
        local_share: float = 0.0,
    ) -> None:
        """`taken` has the questions that must not come again, by the items that `members` gives."""
        self._members, self._stream, self._taken = members, stream, taken
        self._start, self._local_share = start or Start(np.zeros((len(members), 1))), local_share
        self.points, self.noise, self.answers = self._start.points, noise, answers
        self.loss = math.nan
        self.asked = np.zeros(len(members), np.int64)  # questions from each viewpoint
        self._tight = False
        self._recent = {False: np.empty(0), True: np.empty(0)}  # fresh margins: at large, and local

    def width(self, local: bool) -> float:
        """The typical margin of a near tie."""
        return _WIDTH * (self.noise.near_scale if local else self.noise.scale)

    def questions(self, count: int, width: float, neighbours: Array = NO_NEIGHBOURS) -> Array:
        """Up to `count` new ones. An infinite width gives random ones."""
        pool = int(np.clip(0.5 / width, 64, 1024))  # large enough to hold pairs this close
        quotas, seed = quotas_for(self.asked, count), self._stream.seed()
        questions = core.near_tie_questions(
            self.points, self._members, quotas, neighbours, width, pool, seed, self._taken
        )
        self.asked += np.bincount(questions[:, 0], minlength=len(self._members))
        return questions

    def _margins(self, answers: Answers) -> Array:
        return core.relative_margins(self.points, answers.rows[answers.weights == 1])

    def measure(self, fresh: Answers, local: bool = False) -> None:
        """Answers that have not been fitted show how far the points can be trusted."""
        margins = self._margins(fresh)
        self._recent[local] = np.append(self._recent[local], margins)[-max(len(margins), _RECENT) :]
        self.noise = self.noise.fitted(self._recent[local], local)

    def stand_in_for_fresh(self, to_come: int) -> None:
        """Fitted answers make up the number, where too few are to come to measure the noise."""
        if to_come < _RECENT:
            self._recent[False] = self._margins(self.answers)[::-1][: _RECENT - to_come]

    def sharpen(self, steps: int) -> None:
        """Lowers the noise scale gradually, because training error underestimates it."""
        for _ in range(steps):
            seen, scale = self.noise.fitted(self._margins(self.answers)), self.noise.scale
            if seen.scale > 0.9 * scale:
                break
            self.noise = replace(seen, scale=max(seen.scale, scale / 2))
            self.refit(30)

    def in_logistic_units(self) -> Array:
        return np.asarray(self.points * _SHARPNESS / (self.noise.scale * math.sqrt(2)))

    def objective(self) -> tuple[Objective, Array]:
        """The one that suits the noise of questions at large, and the points in its units."""
        scale, lapse = self.noise.scale, self.noise.lapse
        # The logistic loss has one scale, and would ignore questions among near neighbours.
        if (
            scale > _NEEDS_PRIOR
            and self._start.strengths is None
            and self._local_share < TIGHT_SHARE
        ):
            ridge = _RIDGE * min(scale, _LARGEST_SCALE) ** 2
            return Objective("logistic", ridge, lapse), self.in_logistic_units()
        sharpness = _TIGHT_SHARPNESS if self._tight else _SHARPNESS
        return Objective("ratio", 0, lapse, sharpness / scale), self.points

    def refit(self, evaluations: int) -> None:
        noise, answers, strengths = self.noise, self.answers, self._start.strengths
        objective, start = self.objective()
        if objective.loss == "ratio":
            sharpness = objective.scale * np.where(answers.local, noise.scale / noise.near_scale, 1)
            points, summary = core.fit_jointly(
                [core.ComparisonList(answers.rows, answers.weights, sharpness)],
                objective.native(start.shape[1]),
                start,
                evaluations,
                1e-4,
                core.ProximalPenalty(
                    *(() if strengths is None else (self._start.points, strengths))
                ),
            )
        else:
            points, summary = objective.minimize(answers.votes, start, evaluations, 1e-4)
        self.points, self.loss = unit_scale(points) if strengths is None else points, summary.loss

    def _look_for_clusters(self, error: float) -> None:
        if error < _LAYOUT_FOUND and not self._tight:
            self._tight = _crowding(self.points) < _TIGHT

"""L-SOE: landmark rankings of a sample, and a descent that validation answers steer."""

import math
from dataclasses import dataclass

import numpy as np

from .._ask.gateway import Gateway
from .._ask.held_out import NEAR_COUNT
from .._model.reference import shell_count
from .._native import core
from .._util.geometry import nearest_others
from .._util.resources import require_memory
from .._util.types import Array

# The paper's number, unless the dimension needs more anchors.
_LANDMARKS = 100
# Up to this many items, every question is a landmark's, and none can be spared.
ALL_LANDMARKS = 20
# (evaluations, damping) of the first stages; the last pair repeats.
_STAGES = ((12, 2.0), (18, 1.0), (25, 0.5), (30, 0.3), (40, 0.3))
_MAX_EVALUATIONS = 1200
# A wide margin finds the layout, and narrower ones let uneven data keep its rankings.
_FIRST_MARGIN, _LAST_MARGIN = 0.4, 1e-4
# Errors below this are not worth a further stage.
_EXACT_ENOUGH = 1e-4
# Points that break more of their own rankings than this do not fit them.
MISFIT = 0.003
# Validation rankings steer the descent: so many of this length, and so many among neighbours.
_CHECK_VIEWPOINTS, _CHECK_LENGTH = 48, 128
NEAR_VIEWPOINTS = 256
# With fewer items than this besides the landmarks, the fitted rankings cover most pairs anyway.
_LEAST_TO_VALIDATE = 64
# A stage gains if it leaves this share of the error or, while the error is large, of the loss. It
# is slowing above the third share of the error, and overfits above the fourth.
_ERROR_GAIN, _LOSS_GAIN, _SLOWING, _OVERFITTING = 0.92, 0.95, 0.75, 1.15
# The gaps in the rankings leave an error of about this times d / m, however well they are fitted.
_GAP_ERROR = 0.033
# Up to so many coordinates a restart takes milliseconds. Below this error on the fitted rankings a
# local minimum is the likely cause, and one is worth a tenth of a second.
_CHEAP_RESTART, _NEARLY_FITS, _RESTART = 3000, 0.012, 25_000
# Above this error, so many gaps are tried that are wider than so many standard deviations.
_MIRRORED, _MIRRORS, _GAP = 0.001, 4, 0.15


def landmark_count(size: int, dimension: int) -> int:
    """Leaves a fifth of a small sample out, so that there are questions to check it with."""
    if size <= max(ALL_LANDMARKS, dimension + 2):
        return size
    return min(max(_LANDMARKS, shell_count(dimension) * 11 // 10), size * 4 // 5)


def sorting_cost(length: int) -> int:
    """A little over what sorting asks, on average."""
    return math.ceil(1.035 * math.lgamma(length + 1) / math.log(2)) + 1


def landmark_cost(size: int, landmarks: int) -> int:
    """Of ranking a sample and checking the fit."""
    spare = size - landmarks
    checks = min(_CHECK_VIEWPOINTS, spare) * sorting_cost(min(_CHECK_LENGTH, spare))
    checks += min(NEAR_VIEWPOINTS, size) * sorting_cost(NEAR_COUNT)
    return landmarks * sorting_cost(size - 1) + size * sorting_cost(landmarks) + checks


def require_landmark_memory(size: int, landmarks: int, dimension: int) -> None:
    require_memory(
        size * (45 * landmarks + 220 * dimension),
        f"L-SOE of {size:,} items with {landmarks} landmarks",
        "a smaller reference_size, which is the default of the other methods, needs far less",
    )


def sort_items(
    gateway: Gateway,
    rankings: core.Rankings,
    members: Array,
    newcomers: Array,
    share: float,
    first: int = 0,
) -> None:
    """Extends the rankings from `first` on, with at most that share of the remaining budget."""
    # The second bound ends the sort of a judge whose answers fit no order.
    allowance = min(
        int(gateway.remaining * share) // max(1, len(rankings) - first),
        100 * newcomers.shape[1] + 100,
    )
    rankings.extend(gateway.asker, members, newcomers, allowance, first)


def rank_from(
    gateway: Gateway, members: Array, viewpoints: Array, options: Array, share: float
) -> core.Rankings:
    rankings = core.Rankings()
    rankings.add_viewpoints(viewpoints)
    sort_items(gateway, rankings, members, options, share)
    return rankings


@dataclass(frozen=True)
class Descent:
    points: Array
    error: float
    loss: float
    stop: str
    margin: float


class LandmarkFit:
    """The rankings of a sample whose first items are the landmarks. The sample can grow."""

    def __init__(self, gateway: Gateway, dimension: int, landmarks: int) -> None:
        self._gateway, self._dimension, self.landmarks = gateway, dimension, landmarks
        self.by_landmark, self.by_item = core.Rankings(), core.Rankings()
        self.by_landmark.add_viewpoints(np.arange(landmarks))
        self._check = core.Rankings()
        self._stream = gateway.stream("landmark start")
        self.members = np.empty(0, np.int32)

    def rank(self, members: Array) -> None:
        """Adds the members beyond those already ranked."""
        gateway, old, size = self._gateway, len(self.members), len(members)
        self.members = members
        gateway.oracle.expect(members[: self.landmarks])
        own = self.landmarks * (sorting_cost(size) - sorting_cost(old))
        share = own / (own + (size - old) * sorting_cost(self.landmarks))
        sort_items(gateway, self.by_landmark, members, np.arange(old, size)[None], share)
        gateway.progress.advance()
        self.by_item.add_viewpoints(np.arange(old, size))
        sort_items(gateway, self.by_item, members, np.arange(self.landmarks)[None], 1, first=old)
        gateway.progress.advance()

    def supported(self) -> Array:
        """Which members the rankings say enough about to have a position."""
        size = len(self.members)
        either, above = (self.by_landmark.support(size) + self.by_item.support(size)).T
        return core.can_place(either, above > 0, self._dimension, self.landmarks)

    def ask_check(self) -> None:
        """Rankings among items that are no landmarks: the fit has seen none of their answers."""
        spare = len(self.members) - self.landmarks
        if spare >= _LEAST_TO_VALIDATE:
            stream = self._gateway.stream("check")
            viewpoints = self.landmarks + np.arange(min(_CHECK_VIEWPOINTS, spare))
            options = [self.landmarks + stream.sample(spare, _CHECK_LENGTH) for _ in viewpoints]
            self._check = rank_from(self._gateway, self.members, viewpoints, np.array(options), 0.5)

    def error(self, points: Array) -> float:
        """On the check; on the fitted rankings if those cover most of a small sample."""
        error = self._check.error(points)
        return self.by_item.error(points) if math.isnan(error) else error

    def fits(self, points: Array) -> bool:
        return self.by_item.error(points) <= MISFIT

    def solve(
        self, start: Array | None = None, margin: float = _FIRST_MARGIN, restarts: bool = True
    ) -> Descent:
        size, dimension = len(self.members), min(self._dimension, self.landmarks)
        if math.isnan(self.by_item.error(np.zeros((size, 1)))):
            raise self._gateway.no_order()
        warm = start is not None
        if start is None:
            start = self.spectral(dimension)
        best = self._descend(start[:, :dimension], margin, first_stage=3 if warm else 0)
        if (
            not warm
            and best.error > max(_MIRRORED, 2 * _GAP_ERROR * dimension / size)
            and size > 60
            and self.by_item.error(best.points) < 3 * _NEARLY_FITS
        ):
            best = self._unmirrored(best)
        # A fit can stick with a part folded, which a further dimension lets it undo.
        for extra in (1, 2, 3, 4):
            error = self.by_item.error(best.points)
            exact = best.error == 0 if size == self.landmarks else error <= MISFIT
            likely = error < _NEARLY_FITS or dimension <= 3 or size <= 30
            limit = _RESTART if error < _NEARLY_FITS else _CHEAP_RESTART
            if warm or exact or not (restarts and likely) or size * dimension * extra > limit:
                break
            wide = self._descend(
                self.spectral(dimension + extra), margin, stages=3 if size <= 200 else 6
            ).points
            again = self._descend(core.principal_frame(wide)[:, :dimension], margin / extra**2)
            hopeless = (
                again.error > 10 * MISFIT and again.error > _ERROR_GAIN * best.error and size > 30
            )
            best = min(best, again, key=lambda descent: descent.error)
            if hopeless:
                break
        padded = np.pad(best.points, ((0, 0), (0, self._dimension - dimension)))
        return Descent(padded, best.error, best.loss, best.stop, best.margin)

    def _unmirrored(self, best: Descent) -> Descent:
        """Clusters in a row hardly fix each other's handedness, and one can stick mirrored.

        So the row beyond each gap is mirrored in two planes, and each cluster is flattened onto
        the row, from where it grows back as the others say.
        """
        first = core.principal_frame(best.points)[:, 0]
        if 2 * first.var() < best.points.var(axis=0).sum():
            return best
        along = np.sort(first)[len(first) // 50 : -len(first) // 50]
        gaps = np.diff(along)
        widest = np.argsort(-gaps, kind="stable")[
            : min(_MIRRORS, (gaps > _GAP * along.std()).sum())
        ]
        pieces = np.searchsorted(np.sort(along[widest]), first)
        across = np.arange(best.points.shape[1])[1:]
        moves = [(pieces > gap, [axis], -1.0) for gap in range(len(widest)) for axis in across[-2:]]
        moves += [(pieces == k, across.tolist(), 0.01) for k in range(len(widest) + 1) if moves]
        stuck = best.error
        for turn, (rows, axes, factor) in enumerate(moves * 2):
            if turn == len(moves) and best.error > _SLOWING * stuck:
                break
            points, part = core.principal_frame(best.points), np.ix_(rows, axes)
            points[part] += (factor - 1) * (points[part] - points[part].mean(axis=0))
            best = min(best, self._descend(points, _FIRST_MARGIN), key=lambda one: one.error)
            if best.error <= _MIRRORED:
                break
        return best

    def spectral(self, dimension: int) -> Array:
        points = core.spectral_start(self.by_landmark, self.by_item, min(dimension, self.landmarks))
        # Points that coincide have no direction in which to part.
        size = np.sqrt(np.mean(points**2)) or 1.0
        noise = 0.1 if len(points) == self.landmarks else 1e-3
        return np.asarray(points + noise * size * self._stream.jitter(*points.shape))

    def _descend(
        self, points: Array, margin: float, first_stage: int = 0, stages: int = 100
    ) -> Descent:
        """Descends while that pays, then lowers the margin while that does."""
        best = Descent(points, math.inf, math.inf, "", margin)
        error_before, last_loss, spent, changed = math.inf, math.inf, 0, False
        stop = "evaluation limit"
        floor = _GAP_ERROR * self._dimension / len(points) if len(points) >= 1000 else 0
        for stage in range(first_stage, stages):
            evaluations, damping = _STAGES[min(stage, len(_STAGES) - 1)]
            points, summary = core.descend_lsoe(
                self.by_landmark,
                self.by_item,
                points,
                margin,
                damping,
                20 if changed else evaluations,
            )
            self._gateway.progress.advance()
            spent += summary.evaluations
            error = self.error(points)
            far_off = best.error > MISFIT and not changed
            gaining = error < _ERROR_GAIN * best.error or (
                far_off and summary.loss < _LOSS_GAIN * last_loss
            )
            # A loss this small is all but the margin met: the rankings have no more to give.
            settled = summary.loss < self.landmarks * margin**2 / len(points) and len(points) > 200
            slowing = error > _SLOWING * best.error
            overfitting = error > _OVERFITTING * best.error and best.error > 5 * MISFIT
            last_loss, changed = summary.loss, False
            if error < best.error:
                best = Descent(points, error, summary.loss, "", margin)
            if overfitting:
                stop = "validation error rose"
            elif settled and margin == _FIRST_MARGIN and error > _EXACT_ENOUGH:
                margin, changed = 1.5 * margin, True  # a wider margin centres the solution
                continue
            elif error <= _EXACT_ENOUGH or settled or (error <= floor and slowing):
                stop = "converged"
            elif spent >= _MAX_EVALUATIONS:
                stop = "evaluation limit"
            elif gaining and summary.stop == "evaluation limit":
                continue
            elif (
                best.error < _ERROR_GAIN * error_before or len(points) <= 30
            ) and margin > _LAST_MARGIN:
                error_before, margin, changed = best.error, margin / 4, True
                continue
            else:
                stop = "converged"
            break
        return Descent(best.points, best.error, best.loss, stop, best.margin)

    def near_check(self, points: Array) -> core.Rankings:
        """Some members' rankings of what the points say are their nearest neighbours."""
        size = len(self.members)
        viewpoints = np.arange(self.landmarks, min(size, self.landmarks + NEAR_VIEWPOINTS))
        if len(viewpoints) < NEAR_VIEWPOINTS // 2:
            return core.Rankings()
        options = nearest_others(points, viewpoints, NEAR_COUNT)
        return rank_from(self._gateway, self.members, viewpoints, options, 0.1)

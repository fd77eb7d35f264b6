"""The reference, by each of the plan's routes. Every function returns what it found."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from .._ask.gateway import Gateway
from .._lsoe.descent import LandmarkFit, rank_from
from .._lsoe.reference import landmark_reference, presented
from .._model.noise import Noise
from .._model.reference import UNLIMITED, Anchors, Reference, adaptive_questions
from .._native import core
from .._place.driver import Placement
from .._util.geometry import nearest_others, random_margins
from .._util.types import Array
from .plan import (
    UNFIT_ABOVE,
    UNRESOLVED_ABOVE,
    Plan,
    Request,
    given_anchors,
    growth_cost,
    placement_questions,
)
from .refinement import Effort, measured_noise, refine
from .rounds import Answers, Start

# The sample stops growing once a doubling leaves this share of the error.
_STALLED = 0.85
# A given reference suits shells up to this error.
_SHELLS_UP_TO = 0.01
# An axis is flat below this share of the mean variance, in a fit that errs at most so much.
_FLAT, _SHAPE_KNOWN = 0.1, 0.04
# Rounds stop at this error: without a budget that of the shells, and with one where it is too small
# to measure.
_GOOD_ENOUGH, _EXACT = 5e-4, 2e-5
# Without a budget time counts, and few large rounds are quicker than many small ones.
_FEW_ROUNDS = 16


@dataclass(frozen=True)
class Built:
    """A reference, and what making it showed."""

    reference: Reference
    stop_reason: str
    loss: float = math.nan
    landmarks: int = 0
    rounds: int | None = None  # None unless it was refined
    fits: bool = True  # whether the answers fit the dimension
    resolved: bool = True  # whether near neighbours are in order too
    error: float = math.nan  # of a reference from rankings, on validation answers
    placement: Placement | None = None  # once one has been set up for the reference
    loose: bool = False  # whether the answers leave the overall layout open
    by_features: bool = False  # whether the points have a prior from features
    answers: Answers = field(default_factory=Answers)  # for a later joint fit, in item numbers


def placement_of(gateway: Gateway, built: Built) -> Placement:
    return built.placement or Placement(built.reference, gateway.oracle)


def extended(
    gateway: Gateway, reference: Reference, members: Array, allowance: int = UNLIMITED
) -> Array:
    """Starting points for the members: placed, or near the centre if they cannot be."""
    points = Placement(reference, gateway.oracle).place(gateway.asker, members, allowance)
    lost = np.isnan(points[:, 0])
    points[lost] = 0.1 * gateway.stream("lost").jitter(int(lost.sum()), reference.dimension)
    return points


def by_sorting(
    gateway: Gateway, request: Request, plan: Plan, noise: Noise, sample: Callable[[int], Array]
) -> Built:
    """L-SOE on a sample, which doubles while that pays."""
    fit = LandmarkFit(gateway, request.dimension, plan.landmarks)
    fit.rank(sample(plan.size))
    fit.ask_check()
    descent = fit.solve()
    near = fit.near_check(descent.points).error(descent.points)
    fits = fit.fits(descent.points) and descent.error <= UNFIT_ABOVE
    while fits and (math.isnan(near) or near <= UNRESOLVED_ABOVE):
        size, before = len(fit.members), (descent.error, near)
        cost = growth_cost(request, plan, size, *before)
        if not 0 < 1.02 * cost <= gateway.remaining:
            break
        reference = landmark_reference(gateway, fit, descent, noise)
        members = sample(2 * size)
        start = extended(gateway, reference, members, gateway.remaining // size // 4)
        fit.rank(members)
        descent = fit.solve(start, descent.margin)
        near = fit.near_check(descent.points).error(descent.points)
        if not (descent.error <= _STALLED * before[0] or near < _STALLED * before[1]):
            break
    return Built(
        landmark_reference(gateway, fit, descent, noise, near),
        descent.stop,
        descent.loss,
        plan.landmarks,
        fits=fits,
        resolved=math.isnan(near) or near <= UNRESOLVED_ABOVE,
        error=descent.error,
        answers=Answers() if request.free else _ranking_answers(fit),
    )


def _ranking_answers(fit: LandmarkFit) -> Answers:
    """Pairs from each item's ranking of the landmarks, 1, 2, 4, 8 or 16 places apart."""
    viewpoints, offsets, order, tied = fit.by_item.arrays()
    owners, blocks = np.repeat(viewpoints, np.diff(offsets)), np.cumsum(tied == 0)
    near = np.arange(len(order))
    far = np.minimum(near + (1 << near % 5), len(order) - 1)
    rows = np.column_stack([owners, order, owners, order[far]])
    rows = fit.members[rows[(owners == owners[far]) & (blocks != blocks[far])]]
    return Answers(rows, np.ones(len(rows), np.float32), np.zeros(len(rows), bool))


def by_rounds(
    gateway: Gateway,
    request: Request,
    plan: Plan,
    noise: Noise,
    members: Array,
    answers: Answers,
    first: Reference | Array | None = None,
) -> Built:
    """A joint refinement, from the answers in hand and from a first reference or the members'
    points.
    """
    dimension, size, start = request.dimension, len(members), None
    gateway.oracle.expect(members)
    if isinstance(first, np.ndarray):
        start = Start(first)
    elif first is not None:
        allowance = min(gateway.remaining // size, adaptive_questions(dimension)) // 2
        points, noise = extended(gateway, first, members, allowance), first.noise
        start = Start(points)
        if not request.capped:
            gateway.allow(plan.reference)
    effort = Effort(
        step=max(1, dimension / 4, 0 if request.capped else plan.reference / size / _FEW_ROUNDS),
        local_share=plan.local_share,
        evaluations=20 if request.capped else 14,
        neighbours=max(16, 3 * dimension),
        good_enough=_GOOD_ENOUGH if len(gateway.earlier) and not request.capped else _EXACT,
        paid=request.capped or noise.contradictory,
    )
    numbers = np.full(request.n_items, -1, np.int32)
    numbers[members] = np.arange(size)
    stream, answers = gateway.stream("rounds"), answers.renumbered(numbers)
    refined = refine(gateway, stream, members, dimension, noise, effort, answers, start)
    kept = refined.answers.votes.placeable(size, dimension, size)
    reference = Reference(
        members[kept],
        presented(gateway, refined.points[kept]),
        refined.noise,
        Anchors.none(),
        *placement_questions(request, noise, plan),
    )
    # Exact points give the anchors' rankings for nothing, and shells are far faster.
    exact = refined.noise.error(random_margins(reference.points)) <= _GOOD_ENOUGH / 4
    affordable = size < request.n_items and plan.each >= 2 * request.shell_cost(size)
    if request.method == "lloe" or (exact and affordable and not noise.contradictory):
        reference = _with_fitted_anchors(reference, request.landmark_count)
    answers = refined.answers.renumbered(members) if plan.neighbour_pass else Answers()
    return Built(reference, "all rounds done", refined.loss, rounds=refined.rounds, answers=answers)


def is_flat(reference: Reference) -> bool:
    """Whether the shape is known, and most axes hold little of the variance."""
    variances = reference.points.var(axis=0)
    fits = reference.noise.error(random_margins(reference.points)) <= _SHAPE_KNOWN
    return bool(fits and np.median(variances) < _FLAT * variances.mean())


def from_given(
    gateway: Gateway, request: Request, plan: Plan, noise: Noise, items: Array, points: Array
) -> Built:
    """Measures how well the user's points fit and, for shells, ranks them from some anchors."""
    spent, size = gateway.spent, len(items)
    gateway.allow(min(2000, plan.reference // 25 if plan.landmarks else plan.reference))
    # A sample, since the rows may be sorted and each viewpoint costs a graph a search.
    sample = gateway.stream("sample").sample(size, 500)
    noise = measured_noise(gateway, items[sample], points[sample], noise)
    gateway.allow(plan.reference - (gateway.spent - spent))
    reference, error = Reference(items, points, noise), noise.error(random_margins(points))
    fits = error <= _SHELLS_UP_TO
    many = request.free and request.method == "auto" and not fits
    if not plan.landmarks and request.method == "lloe":
        reference = _with_fitted_anchors(reference, request.landmark_count)
    if not plan.landmarks or (request.method == "auto" and not fits and not many):
        return Built(reference, "the reference was given", fits=fits)
    shuffled = gateway.stream("order").sample(size, size)
    landmarks = core.farthest_first(points, plan.landmarks)
    if many:  # the farthest items would be the ones that fit worst
        landmarks = shuffled[: given_anchors(request, error)]
        reference = replace(
            reference, questions=adaptive_questions(request.dimension), shells=len(landmarks)
        )
    gateway.oracle.expect(items[landmarks])
    rankings = rank_from(gateway, items, landmarks, shuffled[None], 1)
    anchors = Anchors.of(rankings, points, np.ones(size, bool))
    reference = replace(reference, anchors=anchors, noise=replace(noise, lapse=0.0))
    return Built(reference, "the reference was given", landmarks=len(landmarks), fits=fits)


def _with_fitted_anchors(reference: Reference, count: int) -> Reference:
    """Shells without sorting: the rankings come from the points."""
    points, size, noise = reference.points, len(reference.items), reference.noise
    viewpoints = core.farthest_first(points, count)
    order = nearest_others(points, viewpoints, size - 1).ravel()
    offsets = np.arange(len(viewpoints) + 1) * (size - 1)
    anchors = Anchors(viewpoints, offsets, order, np.zeros(len(order), np.uint8))
    return replace(reference, anchors=anchors, noise=replace(noise, lapse=noise.flip_rate))

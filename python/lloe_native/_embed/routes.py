"""Builds the reference by whichever route suits the oracle, the method and the budget."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from .._ask.gateway import Run
from .._ask.probe import NO_ORDER, Opening
from .._lsoe.descent import Descent, LandmarkFit, landmark_cost, rank_from
from .._model.reference import (
    Anchors,
    Judge,
    Placement,
    Reference,
    adaptive_questions,
    least_questions,
    patience,
)
from .._native import core
from .._util.geometry import nearest_others, unit_scale
from .._util.types import Array
from ..report import Report
from . import plan
from .arguments import SHORT_SIGHTED, Request
from .refinement import Doubt, Refinement

# The reference doubles while spare answers show more error than this, overall or among neighbours.
_GROW_ABOVE, _GROW_ABOVE_NEAR = 0.0015, 0.0015
# Beyond this error on spare answers the points do not fit, even if they keep their rankings.
_UNFIT_ABOVE = 0.02
# Beyond this error among neighbours, far landmarks do not see inside the clusters.
_BLIND_ABOVE = 0.15
# Of the questions, those that then go to near neighbours.
_BLIND_SHARE = 0.6
# From the scale of a logistic to the standard deviation of the like Gaussian.
_PROBIT = 1.7
# Adaptive questions that take some seconds to answer and use.
_SMALL_JOB = 30_000_000
# Answers that a joint fit holds in about a gigabyte, and items for which a budget alone is reason.
_JOINT_JOB, _JOINT_ITEMS = 12_000_000, 15_000


def noise_from_error(run: Run, points: Array, error: float, options: Array | None = None) -> float:
    """The noise in relative margins that would make this share of questions come out wrong."""
    stream = run.stream("noise")
    if options is None:
        questions = stream.triplets(
            len(points), stream.integers(len(points), min(4000, 20 * len(points)))
        )
    else:
        questions = np.column_stack([np.arange(len(options)), options[:, 0], options[:, -1]])
    margins = np.abs(core.relative_margins(points, questions[:, [0, 1, 0, 2]]))
    margins = np.sort(margins[margins > 1e-6])
    # A narrow Gaussian flips 0.4 of the questions within one standard deviation of a tie.
    share = 2.5 * error if error >= 0 else 0.05
    known = min(max(share, 0.02), 0.9)
    return max(
        float(margins[int(known * len(margins))] if len(margins) else 1) * share / known, 1e-4
    )


class Strategy:
    """One call's choices. `sample` lists items in random order, the landmarks first."""

    def __init__(
        self, run: Run, request: Request, sample: Array, opening: Opening, report: Report
    ) -> None:
        self._run, self._request, self._sample, self._report = run, request, sample, report
        self._opening, self._lapse = opening, opening.wrong_rate

    def build(self) -> Reference:
        request, note = self._request, self._report.notes.append
        if self._lapse > 0:
            note(f"Answers contradict each other: about {self._lapse:.1%} are wrong.")
        if request.method == "lsoe" or (self._lapse == 0 and self._can_sort()):
            return self._by_sorting()
        if self._lapse == 0:
            note("The budget is too small for sorting.")
        reference = self._by_rounds(None, local_share=0.0 if self._run.capped else 0.2)
        return self._with_fitted_anchors(reference) if request.method == "lloe" else reference

    def from_given(self, points: Array) -> Reference:
        """Ranks the user's reference from some of its items."""
        run, size = self._run, len(points)
        judge = Judge(adaptive=True, lapse=self._lapse)
        affordable = (
            run.remaining >= self._request.sorting_budget() or self._request.method != "auto"
        )
        anchors = Anchors.none()
        refinement = Refinement(run, self._sample, points.shape[1], self._lapse)
        refinement.points = points
        # Near-tie questions show how well the points fit, at two widths since that is unknown.
        spare = run.remaining - (self._request.n_items - size) * least_questions(points.shape[1])
        for _ in range(2):
            refinement.probe(min(1000, max(spare, 0) // 50))
        noise = _PROBIT * float(np.fmax(refinement.blur, refinement.doubt.scale))
        judge = replace(judge, noise=noise, local_noise=4 * noise)
        if self._lapse == 0 and affordable:
            landmarks = core.farthest_first(points, self._request.n_landmarks)
            run.oracle.expect(self._sample[landmarks])
            shuffled = run.stream("order").sample(size, size)[None]
            rankings = rank_from(run, self._sample, landmarks, shuffled, 1)
            anchors = Anchors.of(rankings, points, np.ones(size, bool))
            fits = noise <= noise_from_error(run, points, 0.01)
            judge = replace(judge, adaptive=self._request.method == "auto" and not fits)
            self._report.n_landmarks = len(landmarks)
        self._report.stop_reason = "the reference was given"
        reference = Reference(self._sample, points, anchors, judge)
        noisy_shells = self._lapse > 0 and self._request.method == "lloe"
        return self._with_fitted_anchors(reference) if noisy_shells else reference

    def from_stored(self, questions: Array, answers: Array) -> Reference:
        """Fits the items of a journal's answers jointly, and goes on from there."""
        run, n_items, dimension = self._run, self._request.n_items, self._request.dimension
        counts = np.bincount(questions.ravel(), minlength=n_items)
        # New items are placed afterwards, unless the old ones are too few to guide them.
        few = np.count_nonzero(counts) < min(n_items // 2, self._request.first_size // 2) + 3
        members = np.flatnonzero((counts > 0) | few).astype(np.int32)
        refinement = Refinement(run, members, dimension, self._lapse)
        refinement.add(np.searchsorted(members, questions), answers)
        refinement.asked = counts[members] // 3
        self._report.notes.append(f"Started from the {len(answers):,} answers of earlier calls.")
        wanted = plan.round_questions(dimension) * (10 if run.capped else 1)
        for_new = (n_items - len(members)) * (run.cap // n_items) * run.capped
        total = min(max(0, run.remaining - for_new), int((wanted - refinement.asked).clip(0).sum()))
        refinement.run_rounds(
            total, self._round_count(total, len(members)), 0.0 if run.capped else 0.2
        )
        return self._refined(refinement, 0.2)

    def _can_sort(self) -> bool:
        """Rounds get more from a question than sorting does, but take far longer to compute."""
        request, budget = self._request, self._run.remaining
        if not self._run.capped or request.method != "auto":
            return True
        cost = landmark_cost(request.first_size, request.n_landmarks)
        certain = self._opening.unknown_rate == 0
        return budget >= 4 * cost or (certain and budget >= request.sorting_budget())

    def _by_sorting(self) -> Reference:
        run, request, report = self._run, self._request, self._report
        fit = LandmarkFit(run, request.dimension, request.n_landmarks)
        fit.rank(self._sample[: request.first_size])
        fit.ask_check()
        descent = fit.solve()
        near = fit.near_check(descent.points).error(descent.points)
        fits = fit.fits(descent.points) and descent.error <= _UNFIT_ABOVE
        while (
            fits
            and not near > _BLIND_ABOVE
            and self._may_grow(len(fit.members), descent.error, near)
        ):
            before = descent.error, near
            descent = self._grow(fit, descent)
            near = fit.near_check(descent.points).error(descent.points)
            if descent.error > 0.85 * before[0] and not near < 0.85 * before[1]:
                break
        reference = self._sorted(fit, descent, near)
        report.n_landmarks = fit.landmarks
        report.loss, report.stop_reason = descent.loss, descent.stop
        if fits and not near > _BLIND_ABOVE:
            report.notes.append(f"The answers fit {request.dimension} dimensions.")
            # A search without questions to spare would stop short at each "cannot tell".
            spare = run.remaining >= 2 * reference.shell_cost() * (
                request.n_items - len(fit.members)
            )
            if request.method == "auto" and self._opening.unknown_rate > 0.02 and not spare:
                return replace(reference, judge=replace(reference.judge, adaptive=True))
            return reference
        report.notes.append(
            "The landmarks are too far away to see inside the clusters."
            if fits
            else f"The answers do not fit {request.dimension} dimensions exactly."
        )
        # Adaptive questions could not find the neighbourhood of an item that they cannot see.
        unseen = self._opening.unknown_rate > SHORT_SIGHTED and len(fit.members) < request.n_items
        if request.method != "auto" or len(fit.members) == fit.landmarks or unseen:
            return reference
        return self._by_rounds(
            reference,
            local_share=_BLIND_SHARE if fits else max(0.05, self._opening.unknown_rate / 2),
        )

    def _may_grow(self, size: int, error: float, near: float) -> bool:
        request = self._request
        n_items, dimension = request.n_items, request.dimension
        if request.size or 2 * size > plan.largest_size(n_items, dimension, error <= _GROW_ABOVE):
            return False
        cost = landmark_cost(2 * size, request.n_landmarks) - landmark_cost(
            size, request.n_landmarks
        )
        cost += plan.shells_cost(n_items + size, 2 * size, dimension)
        return (
            error > _GROW_ABOVE or near > _GROW_ABOVE_NEAR
        ) and 1.02 * cost <= self._run.remaining

    def _grow(self, fit: LandmarkFit, descent: Descent) -> Descent:
        size = len(fit.members)
        members = self._sample[: 2 * size]
        start = self._extended(
            self._sorted(fit, descent, math.nan), members, self._run.remaining // len(members) // 2
        )
        fit.rank(members)
        return fit.solve(start, descent.margin)

    def _extended(self, reference: Reference, members: Array, allowance: int) -> Array:
        """Starting points for the members: placed, or near the centre if they cannot be."""
        points = Placement(reference, self._run.oracle).place(self._run.asker, members, allowance)
        lost = np.isnan(points[:, 0])
        points[lost] = 0.1 * self._run.stream("start").jitter(int(lost.sum()), reference.dimension)
        return points

    def _sorted(self, fit: LandmarkFit, descent: Descent, near: float) -> Reference:
        kept = fit.supported()
        points = _presented(descent.points, kept)
        noise = noise_from_error(self._run, points, descent.error)
        local = 4 * noise
        if near >= 0 and len(points) > 10:
            options = nearest_others(points, np.arange(min(256, len(points))), 8)[:, 3:]
            local = noise_from_error(self._run, points, near, options)
        anchors = Anchors.of(fit.by_landmark, descent.points, kept)
        return Reference(
            fit.members[kept], points, anchors, Judge(False, noise, local, self._lapse)
        )

    def _round_count(self, total: int, size: int) -> int:
        """Many small rounds get the most from a budget; few large ones are quicker."""
        per_round = max(3, self._request.dimension * 2 // 3) * size
        return int(np.clip(total // per_round, 4, 24 if self._run.capped else 16))

    def _round_budget(self, clustered: bool, from_scratch: bool) -> tuple[int, int]:
        """The size of a refined reference, and the questions for it."""
        request, budget = self._request, self._run.remaining
        n_items, size = request.n_items, request.refined_size(clustered)
        usual = int(plan.round_questions(request.dimension) * patience(self._lapse))
        # A question between free items informs all three, which noisy or few answers need.
        scarce = self._run.capped and from_scratch and n_items <= _JOINT_ITEMS
        together = (self._lapse > 0 or scarce) and request.method == "auto" and not request.size
        if (
            together
            and min(budget, n_items * usual * (10 if self._run.capped else 1)) <= _JOINT_JOB
        ):
            size = n_items
        if not self._run.capped:
            return size, size * usual
        if size == n_items:
            return size, min(budget, 10 * usual * size)
        size = request.size or max(request.first_size, min(size, n_items // 16))
        # The reference's errors reach every item, so it gets more than its share.
        average = budget // n_items
        others = (n_items - size) * max(least_questions(request.dimension), average * 2 // 3)
        return size, min(budget - others, size * min(2 * average, 10 * usual))

    def _by_rounds(self, start: Reference | None, local_share: float) -> Reference:
        run, dimension = self._run, self._request.dimension
        size, total = self._round_budget(local_share == _BLIND_SHARE, start is None)
        members = self._sample[:size]
        if size > len(members):
            members = np.append(members, np.setdiff1d(np.arange(size, dtype=np.int32), members))
        run.oracle.expect(members[: self._request.sample_size])
        refinement = Refinement(run, members, dimension, self._lapse)
        rounds = self._round_count(total, size)
        if start is not None:
            before = run.spent
            allowance = min(total // size // 2, adaptive_questions(dimension) // 2)
            refinement.points = self._extended(
                start, members, max(allowance, least_questions(dimension))
            )
            refinement.doubt = Doubt(start.judge.noise / _PROBIT)
            refinement.local_doubt = Doubt(start.judge.local_noise / _PROBIT)
            total -= (run.spent - before) * run.capped
            if local_share == _BLIND_SHARE:
                refinement.hold_clusters()
        refinement.run_rounds(total, rounds, local_share)
        self._report.notes.append(
            f"Refined {size:,} items jointly, in {rounds} rounds of near ties."
        )
        return self._refined(refinement, local_share)

    def _refined(self, refinement: Refinement, local_share: float) -> Reference:
        report, kept = self._report, refinement.supported()
        report.refined, report.loss, report.stop_reason = True, refinement.loss, "all rounds done"
        noise = _PROBIT * float(np.fmax(refinement.blur, refinement.doubt.scale))
        has_local = refinement.local_blur > 0
        local = _PROBIT * refinement.local_blur if has_local else 4 * noise
        usual = int(adaptive_questions(self._request.dimension) * patience(self._lapse))
        share = max(local_share, Judge.local_share)
        # Further questions go to near neighbours: where clusters need it, or the job is small.
        extra = (
            usual
            if share == _BLIND_SHARE
            else int(np.clip(_SMALL_JOB // self._request.n_items - usual, 0, 1.5 * usual))
        )
        extra *= self._lapse == 0 and has_local
        share = (share * usual + 0.7 * extra) / (usual + extra)
        judge = Judge(True, noise, local, self._lapse, share, usual + extra)
        return Reference(
            refinement.members[kept], _presented(refinement.points, kept), Anchors.none(), judge
        )

    def _with_fitted_anchors(self, reference: Reference) -> Reference:
        """Contradictory answers cannot be sorted, so the rankings come from the points."""
        points, size = reference.points, len(reference.items)
        viewpoints = core.farthest_first(points, self._request.n_landmarks)
        order = nearest_others(points, viewpoints, size - 1).ravel()
        offsets = np.arange(len(viewpoints) + 1) * (size - 1)
        anchors = Anchors(viewpoints, offsets, order, np.zeros(len(order), np.uint8))
        self._report.n_landmarks = len(viewpoints)
        self._report.notes.append("Shells come from a noise-tolerant search, and are widened.")
        return replace(reference, anchors=anchors, judge=replace(reference.judge, adaptive=False))


def _presented(points: Array, kept: Array) -> Array:
    """Centred, on principal axes, and with a root-mean-square norm of one."""
    if kept.sum() < 3:
        raise ValueError(f"{NO_ORDER}, or too nearly so to place three items")
    points = unit_scale(core.principal_frame(points[kept]))
    if not points.any():
        raise RuntimeError("the fit collapsed to a single point")
    return points

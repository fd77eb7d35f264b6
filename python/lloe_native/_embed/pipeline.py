"""`embed`: coordinates from an oracle."""

import warnings
import zlib
from dataclasses import astuple, replace
from typing import Any

import numpy as np

from .._ask.gateway import Gateway, Resume, through_gateway
from .._ask.held_out import checked_error, neighbour_error, random_questions, tied_cycles
from .._ask.probe import probe
from .._ask.regions import worst_region_error
from .._io.output import output_points, refuse_overwriting, written
from .._lsoe.descent import require_landmark_memory
from .._model.features import WITHOUT_FEATURES, FeatureMap, FeatureRows, Features
from .._model.noise import Noise
from .._model.reference import Reference, least_questions
from .._place.driver import fill, items_of, place_locally
from .._place.from_comparisons import polished
from .._util.progress import Progress
from .._util.random import seed_from
from .._util.resources import using_threads
from .._util.types import NO_CAP, Array, PathLike, Seed
from ..embedding import Embedding, finished
from ..oracles import Oracle, VectorOracle, as_oracle
from ..report import Report
from . import routes
from .arguments import checked_reference, checked_request
from .misfit import Trial, by_stress, if_clearly_unfit, with_best_steps
from .neighbor_pass import refine_neighbourhoods
from .patches import mended
from .plan import (
    Plan,
    Request,
    Stored,
    after_pilot,
    least_budget,
    misfit_sizes,
    plan_call,
    plan_checks,
    plan_pilot,
    replan,
    sorts,
    tries_stress_first,
    with_placement,
)
from .rounds import Answers
from .routes import Built
from .short_range import by_neighbours
from .with_features import by_features
lazy from .cluster import place_on_cluster

# Ties stand for "out of range" only if that leaves less than this share of the error.
_CLEARLY_BETTER = 0.6
_LOOSE = (
    "the items fall into groups that are out of each other's range, so the answers cannot fix the"
    " overall layout, and the held-out error does not test it"
)


def embed(
    oracle: Any,
    n_components: int,
    *,
    method: str = "auto",
    n_landmarks: int | None = None,
    reference_size: int | None = None,
    reference: tuple[Any, Any] | None = None,
    refine_neighbors: bool = False,
    features: Any = None,
    max_comparisons: int | None = None,
    journal: PathLike | None = None,
    out: PathLike | Array | None = None,
    client: Any = None,
    random_state: Seed = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Embedding:
    """Embeds the oracle's items in `n_components` dimensions, from comparisons alone.

    Args:
        oracle: One of the four oracles. A bare array stands for its VectorOracle.
        n_components: The dimension.
        method: "auto" refines where answers are wrong, do not fit or are scarce; "lsoe" fits all
            items jointly; "lloe" fits a reference and places the rest by shells.
        n_landmarks: The items that rank the whole reference; by default about a hundred.
        reference_size: The items that are fitted jointly; by default chosen from the answers.
        reference: (items, points) from any other method. The result keeps its coordinates.
        refine_neighbors: Whether to end with a joint pass over every item's near neighbours.
        features: A row of numbers for each item, as a prior; a DataFrame is matched by label. Any
            budget will then do, and `Embedding.transform` places new items with no question.
        max_comparisons: A budget to spend and never to exceed, a journal's answers included.
        journal: A file of answers. A rerun asks nothing that it holds.
        out: A .npy path or an array that receives the points.
        client: A dask.distributed.Client that places the items.
        random_state: A seed, or a NumPy generator to draw one from.
        n_jobs: Threads; by default all that the process may use.
        progress: Whether to show a bar; by default only on a terminal or in a notebook.

    Returns:
        An Embedding with a row for each item, and a report on its quality.
    """
    oracle = as_oracle(oracle)
    given = None if reference is None else checked_reference(reference, oracle, n_components)
    request = checked_request(
        oracle,
        n_components,
        method,
        n_landmarks,
        reference_size,
        given,
        refine_neighbors,
        max_comparisons,
        journal is not None,
        features is not None,
    )
    rows = (
        None if features is None else FeatureRows.for_items(features, oracle.labels, oracle.n_items)
    )
    if not request.by_features:
        require_landmark_memory(
            request.first_size, request.landmark_count, 0 if given else request.dimension
        )
    if client is not None and journal is not None:
        raise ValueError("a journal has one writer, so it cannot be used with a client")
    refuse_overwriting(None if isinstance(out, np.ndarray) else out, journal)
    resume = None
    if journal is not None:
        marks = given and [zlib.crc32(part.tobytes()) for part in given]
        replay = request.method != "auto" or bool(request.size and not request.capped)
        own_seed = isinstance(random_state, int | np.integer)
        settings = ["embed", *astuple(request)[:-1], marks, *([rows.digest()] if rows else [])]
        resume = Resume(journal, settings, replay, own_seed)

    shape, data = (request.n_items, request.dimension), getattr(oracle, "data", None)
    with using_threads(n_jobs), output_points(out, shape, data) as points:
        prior = None if rows is None else Features(rows)
        report, fitted, unplaced, function = through_gateway(
            oracle,
            lambda gateway: _Call(gateway, oracle, request, given, client, prior).run(points),
            request.cap,
            seed_from(random_state),
            Progress(progress),
            resume,
        )
    result = Embedding(
        written(out, points), report, oracle.labels, _reference=fitted, _function=function
    )
    if isinstance(oracle, VectorOracle):
        result._metric = oracle.metric
    return finished(result, unplaced)


class _Call:
    """The stages of one call: probe, reference, placement and checks."""

    def __init__(
        self,
        gateway: Gateway,
        oracle: Oracle,
        request: Request,
        given: tuple[Array, Array] | None,
        client: Any,
        features: Features | None,
    ) -> None:
        self._features = features
        self._gateway, self._oracle, self._request = gateway, oracle, request
        self._given, self._client, self._stored = given, client, Stored()
        self._mentions = np.empty(0, np.int64)  # of each item, in the earlier answers
        if len(gateway.earlier):
            self._mentions = np.bincount(gateway.earlier[:, :3].ravel(), minlength=request.n_items)
            known = self._mentions >= min(least_questions(request.dimension), request.n_items - 1)
            known[given[0] if given else []] = True
            self._stored = Stored(gateway.spent, int(known.sum()))
        if request.cap < (least := least_budget(request, self._stored)):
            raise ValueError(
                "the journal's answers count towards max_comparisons, which must be at least"
                f" {least} to place every item"
            )
        self._checks = plan_checks(request, self._stored)
        if request.capped:
            gateway.progress.count_answers(request.cap)
        gateway.allow_controls(self._checks.controls if request.capped else NO_CAP)

    def _free(self) -> int:
        """The questions that neither the checks nor an earlier stage have taken."""
        later = (
            self._checks.controls
            + self._checks.neighbours
            + self._checks.ties
            + self._checks.regions
        )
        return max(0, self._request.cap - self._gateway.spent - later)

    def _sample(self, count: int) -> Array:
        """Items in random order; of those that earlier answers name, the most named come first."""
        if len(self._mentions):
            order = self._gateway.stream("sample").sample(*self._mentions.shape * 2)
            return np.asarray(order[np.argsort(-self._mentions[order], kind="stable")[:count]])
        return self._gateway.stream("sample").sample(self._request.n_items, count)

    def run(self, points: Array) -> tuple[Report, Reference, Array, FeatureMap | None]:
        """Fills `points`. Also returns the rows without a position, and any features' function."""
        gateway, request, checks, stored = self._gateway, self._request, self._checks, self._stored
        stage, landmarks = gateway.progress.stage, np.empty(0, np.int32)
        with stage("probe"):
            gateway.allow(checks.probe)
            noise = probe(gateway, (request.cap - least_budget(request, stored)) // 4)
        with stage("check"):
            if sorts(request, noise, stored) and not request.given:
                landmarks = self._sample(request.first_size)[: request.landmark_count]
            gateway.allow(checks.held_out)
            held_out = random_questions(gateway, checks.held_out, landmarks)
            truth = gateway.asker.ask(held_out)
            ordered = np.abs(truth) == 1
            gateway.held_out = Answers.of(held_out[ordered], truth[ordered]).rows
            earlier = gateway.earlier[gateway.asked.insert(gateway.earlier[:, :3])]
        with stage("reference"):
            plan, built = self._build(noise, earlier)
            reference = built.reference
        with stage("placement", request.n_items, "items"):
            unplaced = self._place(built, plan, points)
            if len(earlier) and plan.size < request.n_items:
                others = np.setdiff1d(np.arange(request.n_items), reference.items)
                points[others] = polished(gateway, reference, others, points[others], held_out)
                unplaced = np.flatnonzero(np.isnan(points[:, 0]))
        if plan.neighbour_pass:
            with stage("neighbours"):
                gateway.allow(plan.neighbour_pass)
                pinned = reference.items[: None if request.given else 0]
                answers = built.answers if built.rounds is not None else Answers()
                refine_neighbourhoods(
                    gateway, points, reference.noise, answers, pinned, request.free
                )
                reference = replace(reference, points=np.array(points[reference.items], float))

        if built.loose:
            warnings.warn(_LOOSE, stacklevel=5)
        report = _report(request, plan, built, stored)
        function = None
        if self._features is not None:
            with stage("features"):
                function = self._features.completed(points)
                report.feature_error = checked_error(truth, self._features.own, held_out)[0]
            unplaced = unplaced[:0]
        with stage("check"):
            report.held_out_error, report.n_held_out = checked_error(truth, points, held_out)
            gateway.allow(checks.neighbours)
            report.neighbor_error = neighbour_error(gateway, points, landmarks)
            gateway.allow(checks.regions)
            report.worst_region_error = worst_region_error(gateway, points)
            gateway.allow(checks.ties)
            cycles = tied_cycles(gateway, points)
            report.wrong_answer_rate = reference.noise.wrong_rate(report.held_out_error, *cycles)
        report.seed = gateway.seed
        gateway.finish(report)
        return report, reference, unplaced, function

    def _build(self, noise: Noise, stored: Array) -> tuple[Plan, Built]:
        gateway, request = self._gateway, self._request
        earlier = Answers.of(stored[:, :3], stored[:, 3])
        plan = plan_call(
            request, noise, self._stored, self._free(), gateway.oracle.costly_viewpoints
        )
        if pilot := plan_pilot(request, noise, self._stored, plan):
            gateway.allow(pilot.reference)
            seen = routes.by_rounds(
                gateway, request, pilot, noise, self._sample(pilot.size), earlier
            )
            plan = after_pilot(request, noise, plan, self._free(), routes.is_flat(seen.reference))
        gateway.allow(plan.reference)
        if self._features is not None and request.by_features:
            built = by_features(gateway, request, plan, noise, self._features, stored)
        elif self._given:
            built = routes.from_given(gateway, request, plan, noise, *self._given)
            built = with_best_steps(gateway, built) if built.reference.has_misfit_anchors else built
        elif plan.landmarks:
            plan, built = self._from_rankings(plan, noise)
        else:
            built = routes.by_rounds(
                gateway, request, plan, noise, self._sample(plan.size), earlier
            )
        # Items that the reference could not keep are placed with the others.
        return with_placement(request, plan, len(built.reference.items), self._free()), built

    def _sorted(self, plan: Plan, noise: Noise) -> Built:
        self._gateway.asker.saturates = noise.saturated
        route = by_neighbours if noise.range_limited else routes.by_sorting
        return route(self._gateway, self._request, plan, noise, self._sample)

    def _from_rankings(self, plan: Plan, noise: Noise) -> tuple[Plan, Built]:
        """The shell route, with whatever its first fit shows that the data needs."""
        gateway, request = self._gateway, self._request
        if tries_stress_first(request, noise) and (
            unfit := if_clearly_unfit(gateway, request, noise, self._sample(plan.size))
        ):
            return plan, unfit
        built = self._sorted(plan, noise)
        if request.method != "auto":
            return plan, built
        if request.free and noise.saturated and (noise.range_limited or not built.fits):
            # Items at the floor of a similarity may also be equally far, as orthogonal vectors are.
            level = replace(noise, saturated=False, unknown_rate=0.0)
            trial, other = Trial(gateway, built.reference), self._sorted(plan, level)
            own, rival = (trial.error(routes.placement_of(gateway, one)) for one in (built, other))
            built = built if own < _CLEARLY_BETTER * rival else other
            noise = built.reference.noise
            gateway.asker.saturates = noise.saturated
        if noise.range_limited:
            return plan, built
        if request.free and not built.fits:
            size, *counts = misfit_sizes(request, built.error)
            start = routes.extended(gateway, built.reference, members := self._sample(size))
            built = by_stress(gateway, noise, members, start, *counts)
            built = with_best_steps(gateway, built)
        size, fits, resolved = len(built.reference.items), built.fits, built.resolved
        plan = replan(request, noise, plan, size, fits, resolved, self._free())
        if plan.landmarks and (request.capped or request.size):
            return plan, built
        if plan.landmarks:
            return plan, mended(gateway, request, built, self._sample)
        gateway.allow(plan.reference)
        members = self._sample(plan.size)
        refined = routes.by_rounds(
            gateway, request, plan, noise, members, built.answers, built.reference
        )
        return plan, replace(refined, landmarks=built.landmarks, fits=fits, resolved=resolved)

    def _place(self, built: Built, plan: Plan, points: Array) -> Array:
        gateway, reference, each = self._gateway, built.reference, plan.each
        placement = routes.placement_of(gateway, built)
        if self._client is not None and len(reference.items) < len(points):
            gateway.allow(self._free() - plan.neighbour_pass)
            placed = place_on_cluster(self._client, gateway, self._oracle, placement, each)
            return fill(points, placed, gateway.progress)
        return place_locally(
            points,
            lambda rows: placement.place(gateway.asker, items_of(rows), each),
            gateway.progress,
        )


def _report(request: Request, plan: Plan, built: Built, stored: Stored) -> Report:
    reference, noise = built.reference, built.reference.noise
    size = len(reference.items)
    shells = reference.uses_shells(plan.each) or (size == request.n_items and built.rounds is None)
    others, dimensions = request.n_items - size, f"{request.dimension} dimensions"
    cyclic = f"{noise.intransitive} of {noise.cycles}"
    how = "shells" if shells else "adaptive questions"
    plain = built.landmarks and built.fits and built.rounds is None
    notes = {
        f"Answers contradict each other, in {cyclic} three-way comparisons.": noise.contradictory,
        f"Started from the {stored.answers:,} answers of earlier calls.": stored.answers,
        f"The answers fit {dimensions}.": plain,
        f"The answers do not fit {dimensions} exactly.": not built.fits,
        f"Gave {len(reference.patches)} region(s) a reference of their own.": reference.patches,
        _LOOSE.capitalize() + ".": built.loose,
        f"Refined {size:,} items jointly, in {built.rounds} rounds of near ties.": built.rounds,
        WITHOUT_FEATURES: request.features and not built.by_features,
        f"Placed {others:,} further items by {how}.": others,
        "Refined every item jointly, among its near neighbours.": plan.neighbour_pass,
        "The budget had nothing to spare for refine_neighbors.": request.refine_neighbors
        and not plan.neighbour_pass,
    }
    return Report(
        method=request.method,
        route="shells" if shells else "rounds",
        loss=built.loss,
        stop_reason=built.stop_reason,
        notes=[note for note, applies in notes.items() if applies],
        reference_size=size,
        n_landmarks=built.landmarks or len(reference.anchors.viewpoints),
        refined=built.rounds is not None,
    )

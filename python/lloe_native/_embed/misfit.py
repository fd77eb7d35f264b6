"""Shells for data that does not fit, where questions are free: more anchors, and more rankings."""

from dataclasses import replace

import numpy as np

from .._ask.gateway import Gateway
from .._ask.held_out import error_rate, grouped, predict
from .._lsoe.descent import MISFIT, LandmarkFit, landmark_count
from .._lsoe.reference import presented
from .._lsoe.stress import fit_stress
from .._model.noise import Noise
from .._model.reference import UNLIMITED, Anchors, Reference, adaptive_questions
from .._native import core
from .._place.driver import Placement
from .._util.geometry import random_margins
from .._util.types import Array
from .plan import Request, misfit_sizes
from .routes import Built

# The numbers of steps that are tried, 0 for convergence, on so many items and questions.
_STEPS, _TRIAL_ITEMS, _TRIAL_QUESTIONS = (0, 5, 3, 2, 1), 800, 30_000


def by_stress(
    gateway: Gateway, noise: Noise, members: Array, start: Array, viewpoints: int, anchors: int
) -> Built:
    """The first `viewpoints` members rank all of them, and the first of those are the anchors."""
    dimension = start.shape[1]
    gateway.oracle.expect(members[:anchors])
    rankings, descent = fit_stress(gateway, members, viewpoints, start)
    either, above = rankings.support(len(members)).T
    kept = core.can_place(either, above > 0, dimension, viewpoints)
    points = presented(gateway, descent.points[kept])
    reference = Reference(
        members[kept],
        points,
        noise.explaining(descent.error, random_margins(points)),
        Anchors.of(rankings, descent.points, kept, anchors),
        questions=adaptive_questions(dimension),
        shells=anchors,
    )
    return Built(reference, descent.stop, descent.loss, anchors, fits=False, error=descent.error)


def if_clearly_unfit(
    gateway: Gateway, request: Request, noise: Noise, members: Array
) -> Built | None:
    """For a few items, the stress shows that they do not fit far sooner than L-SOE does."""
    if len(members) <= request.dimension:
        return None
    fit = LandmarkFit(gateway, request.dimension, landmark_count(len(members), request.dimension))
    fit.rank(members)
    if not fit.supported().all():
        return None
    built = by_stress(
        gateway, noise, members, fit.spectral(request.dimension), *misfit_sizes(request, 0)[1:]
    )
    return built if built.error > MISFIT else None


class Trial:
    """Random questions among some items outside a reference, to compare ways of placing them."""

    def __init__(self, gateway: Gateway, reference: Reference) -> None:
        stream = gateway.stream("trial")
        items = stream.sample(gateway.oracle.size, len(reference.items) + _TRIAL_ITEMS)
        # Where too few are outside, the reference's own make up the number.
        items = items[np.argsort(np.isin(items, reference.items), kind="stable")[:_TRIAL_ITEMS]]
        viewpoints = np.arange(len(items))[: 200 if gateway.oracle.costly_viewpoints else None]
        count = min(_TRIAL_QUESTIONS, 40 * len(items))
        self._questions = stream.triplets(len(items), grouped(viewpoints, count))
        self._asker, self._items = gateway.asker, items
        self._truth = gateway.asker.ask(items[self._questions])

    def error(self, placement: Placement) -> float:
        points = placement.place(self._asker, self._items, UNLIMITED)
        return error_rate(self._truth, predict(points, self._questions))[0]


def with_best_steps(gateway: Gateway, built: Built) -> Built:
    """Stopping early is better the worse the fit, as the start knows which anchors err together."""
    if len(built.reference.items) == gateway.oracle.size:
        return built
    trial, placement = Trial(gateway, built.reference), Placement(built.reference, gateway.oracle)
    best = min(map(placement.with_steps, _STEPS), key=trial.error)
    return replace(built, reference=best.reference, placement=best)

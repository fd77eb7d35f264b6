"""The reference of a budgeted call with features: all the items, fitted in a few batches."""

from dataclasses import replace

import numpy as np

from .._ask.gateway import Gateway
from .._lsoe.reference import presented
from .._model.features import Features
from .._model.noise import Noise
from .._model.reference import Anchors, Reference
from .._util.progress import Progress
from .._util.types import Array
from ..comparisons import Comparisons
from .learner import Learner
from .plan import Plan, Request, placement_questions
from .rounds import Answers
from .routes import Built, by_rounds

# The share of the questions that has been asked after each batch, and the smallest batch.
_BATCHES, _SMALLEST = (0.1, 0.25, 0.45, 0.7, 1.0), 200


def by_features(
    gateway: Gateway, request: Request, plan: Plan, noise: Noise, features: Features, earlier: Array
) -> Built:
    """`earlier` has rows of (a, b, c, answer). The usual rounds go on once features add nothing."""
    size, members = request.n_items, np.arange(request.n_items, dtype=np.int32)
    learner = Learner(size, request.dimension, "triplet", 3, features, gateway.seed)
    known, stream, prior, batches = learner.prior(), gateway.stream("batches"), True, 0
    assert known is not None
    total, rows, fitted = gateway.remaining, earlier, 0
    for share in (0, *_BATCHES):
        count = gateway.remaining - int((1 - share) * total)
        if count >= _SMALLEST or (share == 1 and count > 0):
            questions = learner.questions(count, known, rows[:, :3], gateway.asked, stream)
            rows = np.r_[rows, np.c_[questions, gateway.asker.ask(questions)]]
        if len(rows) == fitted or not len(study := Comparisons._from_codes(rows, size)):
            continue
        nothing, fitted, batches = np.zeros(len(study), bool), len(rows), batches + 1
        known, job = learner.learn(study, nothing, nothing, known, Progress(False))
        prior = job.objective.features is not None
        gateway.show(members, known.points)
        if not known.by_features and gateway.remaining:
            answers = Answers.of(rows[:, :3], rows[:, 3])
            noise = replace(noise, scale=known.noise.scale)
            return by_rounds(gateway, request, plan, noise, members, answers, known.points)
    if len(rows) >= _SMALLEST and not batches:
        raise gateway.no_order()
    noise = replace(noise, scale=known.noise.scale, lapse=known.noise.lapse)
    points = presented(gateway, known.points)
    reference = Reference(
        members, points, noise, Anchors.none(), *placement_questions(request, noise, plan)
    )
    return Built(reference, "all rounds done", rounds=batches, by_features=prior)

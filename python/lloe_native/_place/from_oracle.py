"""`Embedding.place` with an oracle."""

import zlib
from dataclasses import replace

import numpy as np

from .._ask.gateway import Gateway, Resume, through_gateway
from .._ask.held_out import LEAST_HELD_OUT, checked_error, grouped
from .._model.reference import UNLIMITED, Anchors, Reference, least_questions
from .._util import checks
from .._util.progress import Progress
from .._util.resources import require_memory
from .._util.types import NO_CAP, Array, PathLike
from ..oracles import Oracle
from ..report import Report
from .driver import Placement, place_locally
from .from_comparisons import polished

# Held-out questions, one for each item, up to this many.
_MOST_HELD_OUT = 5000


def from_oracle(
    oracle: Oracle,
    reference: Reference,
    members: Array,
    items: Array,
    budget: int | None,
    journal: PathLike | None,
    progress: Progress,
) -> tuple[Array, Report]:
    """`members` are the reference's numbers in this oracle."""
    new = np.setdiff1d(items, members).astype(np.int32)
    cap, least = (
        checks.optional_number("max_comparisons", budget, 0),
        least_questions(reference.dimension),
    )
    if cap is not None and cap < len(new) * least:
        raise ValueError(
            "max_comparisons is too small to place every item: it must be at least"
            f" {len(new) * least}"
        )
    require_memory(16 * len(items) * reference.dimension, "the result")
    if reference.has_misfit_anchors and (journal is not None or not oracle._native.built_in):
        reference = replace(reference, anchors=Anchors.none())
    resume = None
    if journal is not None:
        marks = [zlib.crc32(part.tobytes()) for part in (items, reference.points)]
        resume = Resume(journal, ["place", *marks], replay=True, about=new)
    cap = NO_CAP if cap is None else min(cap, NO_CAP - 1)
    placed, report = through_gateway(
        oracle, lambda gateway: _place(gateway, reference, members, new), cap, 0, progress, resume
    )
    known = np.concatenate([members, new])
    order = np.argsort(known)
    return placed[order[np.searchsorted(known[order], items)]], report


def _place(
    gateway: Gateway, reference: Reference, members: Array, new: Array
) -> tuple[Array, Report]:
    """Points for the members, then for the new items."""
    report, stage, size = Report(method="place"), gateway.progress.stage, len(members)
    each, spare = UNLIMITED, NO_CAP
    if gateway.cap < NO_CAP:
        # Up to two questions an item go on checks, however many items there are, so that an item's
        # position does not depend on its company.
        each = min(gateway.remaining // max(len(new), 1), UNLIMITED - 1)
        each -= min(2, max(0, each - least_questions(reference.dimension)) // 8)
        spare = gateway.remaining - each * len(new)
    count = min(len(new), _MOST_HELD_OUT, spare // 2)
    count *= count >= LEAST_HELD_OUT
    placement = Placement(reference, gateway.oracle, members)
    gateway.allow_controls(spare - count, placement.clear_questions)
    with stage("check"):
        stream = gateway.stream("held out")
        pairs = stream.triplets(size + 1, np.full(count, size))[:, 1:]
        rows = grouped(stream.sample(len(new), count), count)
        held_out = np.column_stack([new[rows], members[pairs]])
        truth = gateway.asker.ask(held_out)
    points = np.concatenate([reference.points, np.empty((len(new), reference.dimension))])
    with stage("placement", len(new), "items"):
        place_locally(
            points[size:],
            lambda rows: placement.place_new(gateway.asker, new[rows], each),
            gateway.progress,
        )
        # Under a budget, answers that earlier calls paid for must not go to waste.
        if gateway.journal and gateway.journal.begun_with and gateway.cap < NO_CAP:
            points[size:] = polished(
                gateway, replace(reference, items=members), new, points[size:], held_out
            )
    with stage("check"):
        local = np.column_stack([size + rows, pairs])
        report.held_out_error, report.n_held_out = checked_error(truth, points, local)
    report.route = "shells" if reference.uses_shells(each) else "rounds"
    gateway.finish(report)
    return points, report

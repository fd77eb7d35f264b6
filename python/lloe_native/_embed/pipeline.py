"""`embed`: coordinates from an oracle."""

from __future__ import annotations

import zlib
from contextlib import ExitStack
from dataclasses import astuple, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from .._ask.gateway import Run
from .._ask.held_out import checked_error, neighbour_error, reserve_random
from .._ask.probe import UnsoundOracleError, open_run
from .._io.output import output_points, refuse_overwriting, written
from .._lsoe.descent import require_landmark_memory
from .._model.reference import Placement, Reference
from .._native import LEVEL
from .._place.driver import allowance_for, place_locally
from .._util.progress import Progress
from .._util.random import seed_from
from .._util.resources import using_threads
from .._util.types import Array, PathLike, Seed
from .._version import __version__
from ..embedding import Embedding, finished
from ..oracles import CallbackOracle, Oracle, as_oracle
from ..report import Report
from . import plan
from .arguments import Request, checked_budget, checked_reference, checked_request
from .neighborhoods import refine_neighbourhoods
from .routes import Strategy

if TYPE_CHECKING:
    from .._ask.journal import Journal


def embed(
    oracle: Any,
    n_components: int,
    *,
    method: str = "auto",
    n_landmarks: int | None = None,
    reference_size: int | None = None,
    reference: tuple[Any, Any] | None = None,
    refine_neighbors: bool = False,
    max_comparisons: int | None = None,
    journal: PathLike | None = None,
    out: PathLike | Array | None = None,
    client: Any = None,
    random_state: Seed = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Embedding:
    """Embeds the oracle's items in `n_components` dimensions, from comparisons alone.

    oracle: one of the four oracles; a bare array stands for its VectorOracle.
    method: "auto" refines where answers are wrong, do not fit or are scarce; "lsoe" fits all items
        jointly; "lloe" fits a reference and places the rest by shells.
    n_landmarks, reference_size: by default chosen from the sizes and from spare answers.
    reference: (items, points) from any other method. The result keeps its coordinates.
    refine_neighbors: ends with a joint pass over every item's near neighbours.
    max_comparisons: a hard cap on questions, checks and a journal's stored answers included.
    journal: a file of answers; a rerun asks nothing that it holds.
    out: a .npy path or an array that receives the points.
    client: a dask.distributed.Client that places the items.
    """
    oracle = as_oracle(oracle)
    given = None if reference is None else checked_reference(reference, oracle, n_components)
    request = checked_request(oracle, n_components, method, n_landmarks, reference_size, given)
    require_landmark_memory(
        request.first_size, request.n_landmarks, 0 if given else request.dimension
    )
    cap = checked_budget(max_comparisons, request, given is not None)
    if client is not None and journal is not None:
        raise ValueError("a journal has one writer, so it cannot be used with a client")
    refuse_overwriting(None if isinstance(out, np.ndarray) else out, journal)
    seed, clock = seed_from(random_state), Progress(progress)
    shape = request.n_items, request.dimension

    with using_threads(n_jobs), ExitStack() as stack:
        points = stack.enter_context(output_points(out, shape, getattr(oracle, "data", None)))
        call = _Call(oracle, request, given, refine_neighbors, client)
        if journal is None:
            call.run(Run(oracle._native, cap, seed, clock), points)
        else:
            from .._ask.journal import open_journal

            book = stack.enter_context(open_journal(journal, oracle))
            stored_seed = book.seed(seed)
            own_seed = isinstance(random_state, int | np.integer)
            call.run_with(book, cap, seed if own_seed else stored_seed, clock, points)
    result = Embedding(written(out, points), call.report, oracle.labels, _reference=call.reference)
    return finished(result, call.unplaced)


class _Call:
    """The stages of one call: opening, reference, placement and check."""

    def __init__(
        self,
        oracle: Oracle,
        request: Request,
        given: tuple[Array, Array] | None,
        refine_neighbors: bool,
        client: Any,
    ) -> None:
        self._oracle, self._request, self._given = oracle, request, given
        self._refine_neighbors, self._client = refine_neighbors, client
        self._book: Journal | None = None
        self._earlier = np.empty((0, 4), np.int32)
        self.report = Report(method=request.method)
        self.reference: Reference
        self.unplaced = np.empty(0, np.int64)

    def run_with(
        self, book: Journal, cap: int | None, seed: int, clock: Progress, points: Array
    ) -> None:
        given = self._given and [zlib.crc32(part.tobytes()) for part in self._given]
        settings = [*astuple(self._request), given, self._refine_neighbors, cap, seed]
        self._book, self._earlier = book, book.begin(["embed", *settings, LEVEL, __version__])
        if cap is not None:
            if book.used > cap:
                raise ValueError(
                    "the journal's answers count towards max_comparisons, which must therefore "
                    f"be at least {book.used}"
                )
            book.limit(cap)
        # Without earlier answers, a call takes the very steps that it would without a journal.
        paid = (lambda: book.used) if book.used else None
        self.run(Run(book.native(), cap, seed, clock, paid), points)
        book.finish()
        self.report.n_comparisons, self.report.n_from_journal = book.used, book.reused

    def run(self, run: Run, points: Array) -> None:
        request, report, stage = self._request, self.report, run.progress.stage
        n_items = request.n_items
        sample = (
            self._given[0]
            if self._given
            else run.stream("sample").sample(n_items, request.sample_size)
        )
        # What placing every item does not need may go on checks.
        spare = max(0, run.cap - plan.least_budget(n_items, request.dimension))
        with stage("opening"):
            try:
                allowance = min(max(run.cap // 100, min(240, run.cap // 12)), spare // 4)
                paying = isinstance(self._oracle, CallbackOracle) and not len(self._earlier)
                opening = open_run(run, sample, allowance, insist=paying)
            except UnsoundOracleError:
                if self._book is not None:
                    self._book.discard_call()
                raise
        if not run.capped:
            request = request.for_sight(opening.unknown_rate)

        landmarks = sample[: 0 if self._given else request.n_landmarks]
        count = plan.held_out_count(n_items, min(run.cap, 4 * spare))
        near_count = plan.neighbour_count(n_items, count)
        held_out = reserve_random(run, n_items, count, landmarks)
        with stage("check"):
            truth = run.asker.ask(held_out)
        run.reserved = near_count

        with stage("reference"):
            strategy = Strategy(run, request, sample, opening, report)
            if self._given:
                self.reference = strategy.from_given(self._given[1])
            elif len(self._earlier):
                usable = self._earlier[run.asked.insert(self._earlier[:, :3])]
                self.reference = strategy.from_stored(usable[:, :3], usable[:, 3])
            else:
                self.reference = strategy.build()
        with stage("placement", n_items, "items"):
            self._place(run, points)
        if self._refine_neighbors:
            with stage("neighbours"):
                refine_neighbourhoods(run, points, self.reference.judge)
                self.reference = replace(
                    self.reference, points=np.array(points[self.reference.items], float)
                )
                report.notes.append("Refined every item jointly, among its near neighbours.")

        with stage("check"):
            run.reserved = 0
            report.held_out_error, report.n_held_out = checked_error(truth, points, held_out)
            report.neighbor_error = neighbour_error(run, points, near_count, landmarks)
        report.wrong_answer_rate = opening.wrong_rate_given(report.held_out_error)
        report.reference_size, report.seed = len(self.reference.items), run.seed
        report.n_comparisons, report.seconds = run.spent, run.progress.seconds

    def _place(self, run: Run, points: Array) -> None:
        reference = self.reference
        others = len(points) - len(reference.items)
        allowance = allowance_for(run, others, share=0.6 if self._refine_neighbors else 1)
        if self._client is not None and others:
            from .._place.cluster import place_on_cluster

            self.unplaced = place_on_cluster(
                self._client, run, self._oracle, reference, allowance, points
            )
        else:
            self.unplaced = place_locally(
                run, Placement(reference, run.oracle), None, allowance, points
            )
        if others:
            how = "shells" if reference.uses_shells(allowance) else "adaptive questions"
            self.report.notes.append(f"Placed {others:,} further items by {how}.")

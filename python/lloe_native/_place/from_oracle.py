"""`Embedding.place`: further items, from an oracle or from collected comparisons."""

from __future__ import annotations

import math
import zlib
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._ask.gateway import Run
from .._ask.held_out import LEAST_HELD_OUT, checked_error, grouped
from .._ask.probe import LEAST_OPENING, open_run
from .._model.objective import Objective, Votes, answer_rows
from .._model.reference import Placement, Reference, least_questions
from .._native import LEVEL
from .._util import checks
from .._util.progress import Progress
from .._util.resources import require_memory
from .._util.types import Array, PathLike
from .._version import __version__
from ..oracles import CallbackOracle, Oracle
from ..report import Report
from .driver import allowance_for, place_locally
from .from_comparisons import place_singly


@dataclass(frozen=True)
class OraclePlacing:
    reference: Reference
    members: Array  # the reference's numbers in this oracle
    oracle: Oracle
    items: Array
    objective: Objective

    def run(
        self, budget: int | None, journal: PathLike | None, progress: Progress
    ) -> tuple[Array, Report]:
        cap = checks.optional_number("max_comparisons", budget, 0)
        count = int((~np.isin(self.items, self.members)).sum())
        least = count * least_questions(self.reference.dimension)
        if cap is not None and cap < least:
            raise ValueError(
                f"max_comparisons is too small to place every item: it must be at least {least}"
            )
        require_memory(8 * len(self.items) * self.reference.dimension, "the result")
        with ExitStack() as stack:
            if journal is None:
                return self._place(Run(self.oracle._native, cap, 0, progress), count, least)
            from .._ask.journal import open_journal

            book = stack.enter_context(open_journal(journal, self.oracle))
            marks = [zlib.crc32(part.tobytes()) for part in (self.items, self.reference.points)]
            earlier = book.begin(["place", *marks, cap, LEVEL, __version__])
            # Of the journal's answers, those about these items count towards the cap.
            new = np.setdiff1d(self.items, self.members)
            own = int(np.isin(earlier[:, :3], new).any(axis=1).sum())
            if own and isinstance(self.oracle, CallbackOracle):
                own = min(own + LEAST_OPENING, book.used)
            before = book.used - own
            if cap is not None:
                book.limit(before + max(cap, own))
            points, report = self._place(
                Run(book.native(), cap, 0, progress),
                count,
                least,
                book.answers if own and cap else None,
            )
            book.finish()
            report.n_comparisons, report.n_from_journal = book.used - before, book.reused - before
            return points, report

    def _held_out(self, run: Run, new: Array, spare: int) -> Array:
        """From new items, about pairs from the reference."""
        count = min(len(new), 5000, spare // 20) if len(new) >= LEAST_HELD_OUT else 0
        size = len(self.members)
        stream = run.stream("held out")
        pairs = stream.triplets(size + 1, np.full(count, size))[:, 1:]
        viewpoints = grouped(new[stream.sample(len(new), count)], count)
        return np.column_stack([viewpoints, self.members[pairs]]).astype(np.int32)

    def _place(self, run: Run, count: int, least: int, stored: Any = None) -> tuple[Array, Report]:
        report, stage = Report(method="place"), run.progress.stage
        rows = np.flatnonzero(~np.isin(self.items, self.members))
        with stage("check"):
            if (
                isinstance(self.oracle, CallbackOracle)
                and count
                and run.cap - least >= 20 * LEAST_OPENING
            ):
                open_run(run, self.members, 0, insist=False)
            held_out = self._held_out(run, self.items[rows], run.cap - least)
            truth = run.asker.ask(held_out)
        points = np.empty((len(self.items), self.reference.dimension))
        with stage("placement", len(points), "items"):
            placement = Placement(self.reference, run.oracle, self.members)
            place_locally(run, placement, self.items, allowance_for(run, count), points)
            if stored is not None:
                run.asked.insert(held_out)
                answers = stored()
                points[rows] = self._polished(
                    answers[run.asked.insert(answers[:, :3])], rows, points
                )
        with stage("check"):
            named, local = np.unique(held_out, return_inverse=True)
            both = np.concatenate([self.items, self.members])
            order = np.argsort(both, kind="stable") if len(named) else both[:0]
            at = order[np.searchsorted(both[order], named)]
            chosen = np.where(
                (at < len(points))[:, None],
                points[at.clip(max=len(points) - 1)],
                self.reference.points[(at - len(points)).clip(0)],
            )
            report.held_out_error, report.n_held_out = checked_error(
                truth, chosen, local.reshape(-1, 3)
            )
        report.n_comparisons, report.seconds = run.spent, run.progress.seconds
        return points, report

    def _polished(self, answers: Array, rows: Array, points: Array) -> Array:
        """Takes in the answers that earlier calls paid for, which this one may not have asked."""
        size = len(self.members)
        new, first, back = np.unique(self.items[rows], return_index=True, return_inverse=True)
        numbers = np.full(
            max(self.oracle.n_items, int(answers[:, :3].max(initial=0)) + 1), -1, np.int32
        )
        numbers[self.members], numbers[new] = np.arange(size), size + np.arange(len(new))
        questions = numbers[answers[:, :3]]
        usable = questions.min(axis=1, initial=0) >= 0
        votes = Votes(*answer_rows(questions[usable], answers[usable, 3]))
        return np.asarray(
            place_singly(self.objective, self.reference.points, points[rows[first]], votes)[back]
        )


def objective_of(reference: Reference) -> Objective:
    """The loss that agrees with what a reference knows of its judge."""
    typical = math.sqrt(2 * reference.points.var(axis=0).sum())
    scale = 1.7 / (max(reference.judge.noise, 0.005) * typical)
    return Objective(
        "logistic", reference.dimension / (scale * typical) ** 2, reference.judge.lapse, scale
    )

"""The one way to an oracle. It holds the cap, the journal and the checks on fresh answers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._io.journal import writing_journal
from .._native import LEVEL, core
from .._util.progress import Progress
from .._util.random import Stream
from .._util.types import NO_CAP, Array, PathLike
from .._version import __version__
from ..oracles import DEFAULT_BATCH, CallbackOracle, Oracle
from ..report import Report, position_bias
from .journal import Journal, OverBudgetError
from .monitor import NO_ORDER, Controls, Monitor, UnsoundOracleError

# The bar shows an error once it rests on so many answers.
_SHOWN_FROM = 20


class Gateway:
    """One call's access to its oracle, with the seed and the clock that its stages share."""

    def __init__(
        self,
        oracle: Oracle,
        cap: int = NO_CAP,
        seed: int = 0,
        progress: Progress | None = None,
        journal: Journal | None = None,
    ) -> None:
        self.seed, self.progress, self.journal = seed, progress or Progress(False), journal
        self.asked = core.QuestionSet()
        self.oracle = oracle._native
        self.monitor: Monitor | None = None
        # The answers that this call starts from, as rows of (a, b, c, answer).
        self.earlier = np.empty((0, 4), np.int32) if journal is None else journal.earlier
        self.cap, self._limit = cap, cap
        # Rows of comparisons that no fit sees.
        self.held_out = np.empty((0, 4), np.int32)

        batch = getattr(oracle, "max_batch", None) or DEFAULT_BATCH
        answer = self._unchecked = _answers_of(oracle)
        if isinstance(oracle, CallbackOracle):
            self.monitor = Monitor()
            answer = _checked(answer, self.monitor)
            if journal is not None:
                *columns, codes = journal.rows(reached=False).T
                self.monitor.learn(columns, codes)
        if journal is not None:
            monitor = self.monitor  # the collector could not see a cycle through the core
            answer = journal.in_front_of(
                answer, lambda: cap - (monitor.controls_asked if monitor else 0)
            )
        if journal is not None or self.monitor is not None:
            answer = _counted(answer, self.progress)
            self.oracle = core.python_oracle(answer, oracle.n_items, batch, self.oracle)
        # With earlier answers some questions are free, and only the journal knows which.
        self.asker = core.Asker(self.oracle, NO_CAP if len(self.earlier) else cap)

    @property
    def spent(self) -> int:
        """Without the control questions, which have a share of their own."""
        return self.journal.used if self.journal and len(self.earlier) else self.asker.count

    @property
    def remaining(self) -> int:
        """Of what the current stage is allowed."""
        return max(0, self._limit - self.spent)

    def allow(self, questions: int) -> None:
        """Begins a stage that may ask so many."""
        self._limit = min(self.cap, self.spent + questions)

    def allow_controls(self, questions: int, known: Callable[[], Array] | None = None) -> None:
        """`known` gives questions that have an order, for a call that may see none."""
        if self.monitor is not None:
            self.monitor.controls = self.monitor.controls if known is None else known()
            room = self.cap - (self.journal.held if self.journal else 0)
            self.monitor.allowance = max(0, min(questions, room))

    def stream(self, name: str, shared: bool = False) -> Stream:
        """A shared stream is the same in every call on a journal, so its questions are stored."""
        return Stream(self.journal.seed if shared and self.journal else self.seed, name)

    def unasked(self, questions: Array) -> Array:
        """Those of the questions that this call has not taken before, which it now does."""
        return np.asarray(questions[self.asked.insert(questions)])

    def affordable(self, questions: Array) -> Array:
        """Which of the questions the stage can pay for, in turn. Earlier answers are free."""
        free = np.zeros(len(questions), bool)
        if self.journal and len(self.earlier):
            free = self.journal.holds(questions)
        return np.asarray(free | (np.cumsum(~free) <= self.remaining))

    def show(self, members: Array, points: Array) -> None:
        """Puts the answers so far on the bar, with the held-out error of these items' points."""
        self.progress.advance()
        if self.progress.shown:
            numbers = np.full(self.oracle.size, -1, np.int32)
            numbers[members] = np.arange(len(members))
            rows = numbers[self.held_out]
            rows = rows[rows.min(axis=1, initial=0) >= 0]
            wrong = core.relative_margins(points, rows) <= 0
            self.progress.answered(
                0, self.spent, wrong.mean() if len(rows) >= _SHOWN_FROM else np.nan
            )

    def no_order(self, detail: str = "") -> UnsoundOracleError:
        return UnsoundOracleError(NO_ORDER + detail, self.monitor.unordered if self.monitor else 0)

    def finish(self, report: Report) -> None:
        """Makes the last check of the answers, and writes down what was asked."""
        if self.monitor is not None:
            _put(self.monitor.finish(), self._unchecked)
            report.position_bias = position_bias(self.monitor.choices[0], sum(self.monitor.choices))
        report.n_comparisons, report.seconds = self.spent, self.progress.seconds
        if self.journal is not None:
            report.n_comparisons, report.n_from_journal = self.journal.used, self.journal.reused
        report.n_comparisons += self.monitor.controls_asked if self.monitor else 0


def _put(controls: Controls, answer: Callable[..., Array]) -> None:
    for questions, replies in controls:
        replies[:] = answer(*questions.T.astype(np.int64))


def _checked(answer: Callable[..., Array], monitor: Monitor) -> Callable[..., Array]:
    def checked(*questions: Array) -> Array:
        codes = answer(*questions)
        _put(monitor.check(questions, codes), answer)
        return codes

    return checked


def _counted(answer: Callable[..., Array], progress: Progress) -> Callable[..., Array]:
    def counted(*questions: Array) -> Array:
        codes = answer(*questions)
        progress.answered(len(codes))
        return codes

    return counted


def _answers_of(oracle: Oracle) -> Callable[[Array, Array, Array], Array]:
    if isinstance(oracle, CallbackOracle):
        return oracle._answerer()
    asker = core.Asker(oracle._native, NO_CAP)
    return lambda a, b, c: asker.ask(np.column_stack([a, b, c]))


@dataclass(frozen=True)
class Resume:
    """How a call takes up a journal."""

    path: PathLike
    settings: list[Any]  # a call with the same settings is the same call, and is replayed
    # Whether to ask as if there were no journal, which then answers what it can. This keeps a
    # method that cannot start from other calls' answers.
    replay: bool
    own_seed: bool = False
    about: Array | None = None  # if given, only answers about these items count


def through_gateway[Result](
    oracle: Oracle,
    work: Callable[[Gateway], Result],
    cap: int,
    seed: int,
    progress: Progress,
    resume: Resume | None,
) -> Result:
    """Runs `work`, which ends with the gateway's `finish`."""
    if resume is None:
        return work(Gateway(oracle, cap, seed, progress))
    with writing_journal(resume.path) as file:
        journal = Journal(file, str(resume.path), oracle, seed, resume.about)
        if resume.replay or not resume.own_seed:
            seed = journal.seed
        settings = [*resume.settings, cap, seed, LEVEL, __version__]
        try:
            with journal.call(settings, resume.replay, cap):
                return work(Gateway(oracle, cap, seed, progress, journal))
        except OverBudgetError:
            # The questions have left the stored ones, and the cap does not cover both.
            with journal.call(settings, False, cap, anew=True):
                return work(Gateway(oracle, cap, seed, progress, journal))

"""Drives a judge: so many calls in flight, each answer stored as it comes, and failures retried."""

import asyncio
import functools
import inspect
import math
import time
import warnings
from collections import deque
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from typing import Any

import numpy as np
import tenacity

from .._io.journal import Row
from .._io.study_file import StudyFile
from .._util.progress import Progress
from .._util.types import Array
from .answers import answer_bytes
from .design import Design
from .intake import Intake

# A question is tried so many times. Until the judge has answered once, a failure is more likely a
# mistake in it, and gets fewer.
_ATTEMPTS, _FIRST_ATTEMPTS = 7, 4
# The waits are random, up to 0.03, 0.12, 0.48, … seconds.
_FIRST_WAIT, _WAIT_GROWTH, _LONGEST_WAIT = 0.03, 4, 15
# One question may fail for reasons of its own. So many, with no answer between, are an outage.
_OUTAGE = 3
# The first two batches are this share of the questions, and each later one the second, or at least
# so many.
_FIRST_BATCH, _BATCH, _SMALLEST_BATCH = 0.2, 0.1, 50
# A judge that answers within so many seconds costs little to keep waiting for a fit.
_INSTANT = 0.005

# Gives so many questions, and the latest held-out error.
type Ask = Callable[[int], tuple[list[Row], float]]


class Run:
    def __init__(
        self,
        judge: Callable[..., Any],
        design: Design,
        ask: Ask,
        file: StudyFile,
        concurrency: int,
        progress: Progress,
    ) -> None:
        self._judge, self._design, self._ask = judge, design, ask
        self._intake = Intake(file, design, self._control)
        self._concurrency, self._progress = concurrency, progress
        self._queue: deque[Row] = deque()
        self._slots, self._changed = asyncio.Semaphore(concurrency), asyncio.Condition()
        self._given, self._done, self._ended = 0, 0, False
        self._call_seconds = _INSTANT  # a running mean
        self._failure: BaseException | None = None
        self._skipped: list[Exception] = []
        self._skipped_in_a_row = 0

    async def drive(self, count: int) -> None:
        with ExitStack() as stack, self._progress.stage("judge"):
            # One thread more, for the fits.
            self._threads = ThreadPoolExecutor(self._concurrency + 1)
            stack.callback(self._threads.shutdown, wait=False)
            # A few more workers than slots, so that one that waits to retry leaves none idle.
            workers = [self._work() for _ in range(self._concurrency * 5 // 4 + 1)]
            try:
                await asyncio.gather(*map(self._guarded, (self._supply(count), *workers)))
            finally:
                self._intake.store()
        if self._failure is not None:
            raise self._failure
        if self._skipped and not len(self._intake):
            raise self._skipped[0]
        if self._skipped:
            warnings.warn(
                (
                    f"the judge kept failing on {len(self._skipped):,} question(s), which stay"
                    f" open: {self._skipped[0]!r}"
                ),
                stacklevel=2,
            )

    async def _guarded(self, work: Coroutine[Any, Any, None]) -> None:
        """A failure stops new calls. Those in flight are paid for, and are still stored."""
        try:
            await work
        except Exception as error:
            self._failure = self._failure or error
            await self._notify()

    async def _notify(self) -> None:
        async with self._changed:
            self._changed.notify_all()

    async def _until(self, condition: Callable[[], object]) -> None:
        async with self._changed:
            await self._changed.wait_for(lambda: self._failure or condition())

    async def _supply(self, count: int) -> None:
        """With several calls in flight, the next batch is prepared while the last is answered."""
        loop, seconds = asyncio.get_running_loop(), math.inf
        while self._given < count and not self._failure:
            share = _BATCH if seconds < math.inf else _FIRST_BATCH
            size = max(int(count * share), _SMALLEST_BATCH, 4 * self._concurrency)
            if self._concurrency > 1 and seconds < math.inf and self._call_seconds > _INSTANT:
                size = max(size, int(3 * self._answers_in(seconds)))  # to outlast the next fit
            size = count - self._given if count - self._given < 1.5 * size else size
            started = time.monotonic()
            rows, error = await loop.run_in_executor(self._threads, self._ask, size)
            # The first batch needs no fit, so the time of the next is unknown.
            seconds = 1.5 * (time.monotonic() - started) if self._given else math.inf
            self._given += size
            self._queue.extend(rows)
            self._progress.answered(error=error)
            await self._notify()
            if self._given < count:
                await self._until(functools.partial(self._is_due, size, seconds))
        self._ended = True
        await self._notify()

    def _answers_in(self, seconds: float) -> float:
        return self._concurrency * (1 + seconds / self._call_seconds)

    def _is_due(self, size: int, seconds: float) -> bool:
        """Whether to prepare the next batch, which takes so long. The last had that size."""
        lead = min(self._answers_in(seconds), size / 2) if self._concurrency > 1 else 0
        return self._given - self._done <= lead

    async def _work(self) -> None:
        while True:
            await self._until(lambda: self._queue or self._ended)
            if self._failure or (self._ended and not self._queue):
                return
            if self._queue:
                await self._settle(self._queue.popleft())
                await self._intake.check()
                self._done += 1
                await self._notify()

    async def _settle(self, question: Row) -> None:
        def gives_up(state: tenacity.RetryCallState) -> bool:
            attempts = _ATTEMPTS if len(self._intake) else _FIRST_ATTEMPTS
            return bool(self._failure) or state.attempt_number >= attempts

        retrying = tenacity.AsyncRetrying(
            stop=gives_up,
            wait=tenacity.wait_random_exponential(_FIRST_WAIT, _LONGEST_WAIT, _WAIT_GROWTH),
            retry=tenacity.retry_if_exception_type(_JudgeError),
            reraise=True,
        )
        try:
            await retrying(self._attempt, question)
        except _JudgeError as failed:
            self._skipped.append(failed.args[0])
            self._skipped_in_a_row += 1
            if self._skipped_in_a_row >= _OUTAGE:
                self._failure = self._failure or failed.args[0]

    async def _attempt(self, question: Row) -> None:
        async with self._slots:
            if self._failure:
                return
            items, started = np.frombuffer(question[2], "<i4")[2:], time.monotonic()
            self._intake.add(question[0], items, await self._answer(items))
            seconds = time.monotonic() - started + 1e-6
            self._call_seconds += (seconds - self._call_seconds) / min(len(self._intake), 100)
            await asyncio.sleep(0)  # answers that have come together share one write
            self._intake.store()
            self._skipped_in_a_row = 0
            self._progress.answered(1)

    async def _control(self, items: Array) -> bytes:
        async with self._slots:
            with suppress(_JudgeError):
                return await self._answer(items)
        return b""

    async def _answer(self, items: Array) -> bytes:
        options = items.tolist()
        anchor = options.pop(0) if self._design.anchors else None
        try:
            return answer_bytes(await self._call(anchor, options), self._design)
        except Exception as error:
            raise _JudgeError(error) from None

    async def _call(self, *question: Any) -> Any:
        if inspect.iscoroutinefunction(self._judge):
            return await self._judge(*question)
        answer = await asyncio.get_running_loop().run_in_executor(
            self._threads, self._judge, *question
        )
        return await answer if inspect.isawaitable(answer) else answer


class _JudgeError(Exception):
    """Holds what the judge raised, apart from faults of our own, which are not retried."""


def run_to_end(work: Coroutine[Any, Any, None]) -> None:
    """In a loop on another thread, since this one may have a loop running, as in a notebook."""
    started: Future[tuple[asyncio.AbstractEventLoop, asyncio.Task[None]]] = Future()

    async def main() -> None:
        task = asyncio.ensure_future(work)
        started.set_result((asyncio.get_running_loop(), task))
        await task

    with ThreadPoolExecutor(1) as thread:
        ended = thread.submit(asyncio.run, main())
        try:
            ended.result()
        finally:
            loop, task = started.result()
            with suppress(RuntimeError):  # it has ended already
                loop.call_soon_threadsafe(task.cancel)

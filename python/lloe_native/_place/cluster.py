"""Placement on a dask.distributed cluster.

Data goes straight to the workers, and every task depends on it. So a lost worker cancels its tasks
rather than having the scheduler rerun them unseen, and each retry can be charged to the budget.
"""

from __future__ import annotations

import copy
import time
from collections import Counter, deque
from concurrent.futures import CancelledError
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._ask.gateway import Run
from .._model.reference import Placement, Reference, least_questions
from .._native import core
from .._util.arrays import MappedView, SparseRows
from .._util.checks import optional
from .._util.resources import using_threads
from .._util.types import NO_CAP, Array
from ..oracles import Oracle, VectorOracle
from ..placer import Placer
from .driver import chunks, store

# Chunks in flight for each of a worker's threads: one to work on, and one to follow it.
_QUEUE = 2
_ATTEMPTS = 4
_WAIT_FOR_WORKERS = 60


@dataclass
class _Job:
    """What a worker needs for any chunk: an oracle, or a Placer for rows sent with the task."""

    reference: Reference
    oracle: Any = None
    mapped: MappedView | None = None
    placer: Placer | None = None

    @classmethod
    def of(cls, oracle: Any, reference: Reference) -> _Job:
        mapped = MappedView.of(getattr(oracle, "data", None))
        if mapped is not None and not mapped.private:
            oracle = copy.copy(oracle)
            del oracle.data
            return cls(reference, oracle, mapped)
        if isinstance(oracle, VectorOracle):
            return cls(
                reference, placer=Placer(reference, oracle.data[reference.items], oracle.metric)
            )
        return cls(reference, oracle)

    @cached_property
    def _placement(self) -> Placement:
        if self.mapped is not None:
            self.oracle.data = self.mapped.open()
        return Placement(self.reference, self.oracle._native)

    def place(
        self, items: Array, rows: Array | SparseRows | None, allowance: int
    ) -> tuple[Array, int]:
        with using_threads(None):
            if self.placer is not None and rows is not None:
                return self.placer._place_rows(rows, allowance)
            placement = self._placement
            asker = core.Asker(self.oracle._native, NO_CAP)
            return placement.place_new(asker, items, allowance), asker.count


def _new_items(rows: slice, reference: Reference) -> Array:
    items = np.arange(rows.start, rows.stop, dtype=np.int32)
    return np.asarray(items[~np.isin(items, reference.items)])


def _place_chunk(job: _Job, chunk: slice, rows: Any, allowance: int) -> tuple[Array, int]:
    """The points of a whole chunk, the reference's included, and the questions asked."""
    reference = job.reference
    points = np.empty((chunk.stop - chunk.start, reference.dimension))
    inside = (reference.items >= chunk.start) & (reference.items < chunk.stop)
    points[reference.items[inside] - chunk.start] = reference.points[inside]
    items = _new_items(chunk, reference)
    points[items - chunk.start], count = job.place(items, rows, allowance)
    return points, count


class _Dispatcher:
    def __init__(
        self, client: Any, run: Run, oracle: Any, reference: Reference, allowance: int
    ) -> None:
        self._distributed = optional("distributed", "dask")
        self._client, self._run, self._oracle, self._reference = client, run, oracle, reference
        self._allowance = allowance
        self._job = _Job.of(oracle, reference)
        self._jobs: dict[str, Any] = {}  # by worker
        self._flying: dict[
            Any, tuple[slice, str, int]
        ] = {}  # future: chunk, worker, most questions
        self._waiting = deque(chunks(oracle.n_items, reference.dimension))
        self._failures: Counter[int] = Counter()

    def _send(self, data: Any, worker: str) -> Any:
        return self._client.scatter([data], workers=[worker], direct=True, hash=False, timeout=5)[0]

    def _submit(self, worker: str) -> None:
        chunk = self._waiting[0]
        items = _new_items(chunk, self._reference)
        if worker not in self._jobs:
            self._jobs[worker] = self._send(self._job, worker)
        rows = None if self._job.placer is None else self._send(self._oracle.data[items], worker)
        future = self._client.submit(
            _place_chunk,
            self._jobs[worker],
            chunk,
            rows,
            self._allowance,
            workers=[worker],
            pure=False,
        )
        usual = self._reference.expected_cost(self._allowance)
        most = len(items) * (self._allowance if self._run.capped else usual)
        self._flying[future] = self._waiting.popleft(), worker, most

    def _fill_queues(self) -> None:
        workers = self._client.nthreads()
        for depth in range(_QUEUE * max(workers.values(), default=0)):
            for worker, threads in workers.items():
                busy = sum(owner == worker for _, owner, _ in self._flying.values())
                if self._waiting and busy <= depth < _QUEUE * threads:
                    try:
                        self._submit(worker)
                    except OSError:  # it died under the transfer
                        self._jobs.pop(worker, None)
                        workers[worker] = 0

    def _retry(self, future: Any) -> None:
        """Nobody knows how far a lost chunk got, so all of its questions count."""
        chunk, worker, most = self._flying.pop(future)
        future.cancel()
        self._jobs.pop(worker, None)
        self._waiting.appendleft(chunk)
        self._failures[chunk.start] += 1
        if self._failures[chunk.start] == _ATTEMPTS:
            raise RuntimeError(
                f"items {chunk.start} to {chunk.stop} lost their worker {_ATTEMPTS} times"
            )
        self._run.asker.charge(most)
        if self._run.capped:
            free = self._run.remaining - sum(most for _, _, most in self._flying.values())
            items = sum(len(_new_items(rows, self._reference)) for rows in self._waiting)
            self._allowance = min(self._allowance, free // max(items, 1))
            if self._allowance < least_questions(self._reference.dimension):
                raise RuntimeError("a worker was lost, and max_comparisons does not cover a retry")

    def _collect(self, future: Any, points: Array) -> Array | None:
        lost = future.status in ("cancelled", "lost") or (
            future.status == "error"
            and isinstance(future.exception(), self._distributed.KilledWorker)
        )
        try:
            result = None if lost else self._client.gather(future, direct=True)
        except CancelledError:
            result = None
        if result is None:
            self._retry(future)
            return None
        chunk = self._flying.pop(future)[0]
        self._run.asker.charge(result[1])
        self._run.progress.advance(chunk.stop - chunk.start)
        return store(points, chunk, result[0])

    def place(self, points: Array) -> Array:
        unplaced, last_busy = [], time.monotonic()
        try:
            while self._waiting or self._flying:
                self._fill_queues()
                if self._flying:
                    last_busy = time.monotonic()
                elif time.monotonic() - last_busy > _WAIT_FOR_WORKERS:
                    raise RuntimeError(
                        f"no worker could be reached for {_WAIT_FOR_WORKERS} seconds"
                    )
                # Come back now and then, to give work to a worker that has just joined.
                for _ in range(25):
                    done = [future for future in self._flying if future.status != "pending"]
                    if done:
                        break
                    time.sleep(0.02)
                unplaced += [self._collect(future, points) for future in done]
        finally:
            self._client.cancel(list(self._flying))
        return np.sort(np.concatenate([rows for rows in unplaced if rows is not None]))


def place_on_cluster(
    client: Any, run: Run, oracle: Oracle, reference: Reference, allowance: int, points: Array
) -> Array:
    """Fills `points` for all of the oracle's items. Returns the unplaced rows."""
    return _Dispatcher(client, run, oracle, reference, allowance).place(points)

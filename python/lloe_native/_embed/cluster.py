"""Placement on a dask.distributed cluster.

Data goes straight to the workers, and every task depends on it. So a lost worker cancels its tasks
rather than having the scheduler rerun them unseen, and each retry can be charged to the budget.
"""

import copy
import time
import zlib
from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import CancelledError
from functools import cached_property
from typing import Any

import numpy as np

from .._ask.gateway import Gateway
from .._model.reference import UNLIMITED, Reference, least_questions
from .._place.driver import Placement, chunks, items_of
from .._util.arrays import MappedView, row_blocks
from .._util.checks import optional
from .._util.resources import using_threads
from .._util.types import NO_CAP, Array
from ..oracles import Oracle, VectorOracle
from ..placer import Placer
from ..report import Report

# Chunks in flight for each of a worker's threads: one to work on, and one to follow it.
_QUEUE = 2
_ATTEMPTS = 4
_WAIT_FOR_WORKERS = 60


def _checksum(rows: Array) -> int:
    total = 0
    for _, block in row_blocks(rows):
        total = zlib.crc32(np.ascontiguousarray(block).data, total)
    return total


class _Job:
    """What a worker needs for any chunk: an oracle, or a Placer for rows sent with the task."""

    def __init__(self, oracle: Any, reference: Reference, known: Array) -> None:
        self.reference, self.known, self.oracle, self.placer = reference, known, oracle, None
        self.mapped = MappedView.of(getattr(oracle, "data", None))
        if self.mapped is not None and not self.mapped.private:
            self.oracle, self.checksum = copy.copy(oracle), _checksum(self._some_of(oracle.data))
            del self.oracle.data
        elif isinstance(oracle, VectorOracle):
            self.placer = Placer(reference, oracle.data[reference.items], oracle.metric)
            self.oracle = self.mapped = None
        else:
            self.mapped = None

    def __getstate__(self) -> dict[str, Any]:
        """A worker that retires hands its data on."""
        return {name: value for name, value in vars(self).items() if name != "_opened"}

    def new_items(self, chunk: slice) -> Array:
        return np.setdiff1d(items_of(chunk), self.known, assume_unique=True)

    def _some_of(self, data: Array) -> Array:
        return np.asarray(data[self.reference.items[: 2**24 // data.shape[1] + 1]])

    def payload(self, oracle: Any, chunk: slice) -> Any:
        """What goes with a task: its rows, or their checksum if the worker maps them."""
        if self.placer is not None:
            return oracle.data[self.new_items(chunk)]
        return None if self.mapped is None else _checksum(oracle.data[chunk])

    def _require_same_file(self, same: bool) -> None:
        if self.mapped is not None and not same:
            raise ValueError(f"a worker finds other data at {self.mapped.path} than the client has")

    @cached_property
    def _opened(self) -> tuple[Any, Placement]:
        oracle = copy.copy(self.oracle)
        if self.mapped is not None:
            try:
                oracle.data = self.mapped.open()
            except TypeError, ValueError:  # the file is too short
                self._require_same_file(False)
            self._require_same_file(_checksum(self._some_of(oracle.data)) == self.checksum)
        return oracle, Placement(self.reference, oracle._native)

    def place(self, chunk: slice, payload: Any, allowance: int) -> tuple[Array, int]:
        """The points of the chunk's items outside the reference, and the questions asked."""
        with using_threads(None):
            if self.placer is not None:
                return self.placer._place_rows(payload, allowance)
            oracle, placement = self._opened
            self._require_same_file(payload is None or payload == _checksum(oracle.data[chunk]))
            gateway, report = Gateway(oracle), Report()
            gateway.allow_controls(
                NO_CAP if allowance == UNLIMITED else 0, placement.clear_questions
            )
            points = placement.place_new(gateway.asker, self.new_items(chunk), allowance)
            gateway.finish(report)
            return points, report.n_comparisons


class _Dispatcher:
    def __init__(
        self, client: Any, gateway: Gateway, oracle: Any, placement: Placement, allowance: int
    ) -> None:
        reference, self._known_points = placement.reference, placement.known_points
        self._distributed = optional("distributed", "dask")
        self._client, self._gateway, self._oracle = client, gateway, oracle
        self._reference, self._allowance = reference, allowance
        self._job = _Job(oracle, reference, placement.known_items)
        self._jobs: dict[str, Any] = {}  # by worker
        # For each future: its chunk, its worker and the most questions that it may ask.
        self._flying: dict[Any, tuple[slice, str, int]] = {}
        self._waiting = deque(chunks(oracle.n_items, reference.dimension))
        self._failures: Counter[int] = Counter()

    def _send(self, data: Any, worker: str) -> Any:
        return self._client.scatter([data], workers=[worker], direct=True, hash=False, timeout=5)[0]

    def _submit(self, worker: str) -> None:
        chunk, allowance = self._waiting[0], self._allowance
        if worker not in self._jobs:
            self._jobs[worker] = self._send(self._job, worker)
        payload = self._job.payload(self._oracle, chunk)
        if self._job.placer is not None:
            payload = self._send(payload, worker)
        future = self._client.submit(
            _Job.place, self._jobs[worker], chunk, payload, allowance, workers=[worker], pure=False
        )
        each = allowance if allowance < UNLIMITED else self._reference.expected_cost(allowance)
        most = each * len(self._job.new_items(chunk))
        self._flying[future] = self._waiting.popleft(), worker, most

    def _fill_queues(self, workers: dict[str, int]) -> None:
        for depth in range(_QUEUE * max(workers.values(), default=0)):
            for worker, threads in workers.items():
                busy = sum(owner == worker for _, owner, _ in self._flying.values())
                if self._waiting and busy <= depth < _QUEUE * threads:
                    try:
                        self._submit(worker)
                    except OSError:  # it left under the transfer, or that timed out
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
        self._gateway.asker.charge(most)
        if self._allowance < UNLIMITED:
            free = self._gateway.remaining - sum(most for _, _, most in self._flying.values())
            items = sum(len(self._job.new_items(rows)) for rows in self._waiting)
            self._allowance = min(self._allowance, free // max(items, 1))
            if self._allowance < least_questions(self._reference.dimension):
                raise RuntimeError("a worker was lost, and max_comparisons does not cover a retry")

    def _collect(self, future: Any) -> Iterator[tuple[slice, Array]]:
        lost = future.status in ("pending", "cancelled", "lost") or (
            future.status == "error"
            and isinstance(future.exception(), self._distributed.KilledWorker)
        )
        try:
            result = None if lost else self._client.gather(future, direct=True)
        except CancelledError:
            result = None
        if result is None:
            self._retry(future)
            return
        chunk, known = self._flying.pop(future)[0], self._job.known
        self._gateway.asker.charge(result[1])
        points = np.empty((chunk.stop - chunk.start, self._reference.dimension))
        inside = (known >= chunk.start) & (known < chunk.stop)
        points[known[inside] - chunk.start] = self._known_points[inside]
        points[self._job.new_items(chunk) - chunk.start] = result[0]
        yield chunk, points

    def _ended(self, workers: dict[str, int]) -> list[Any]:
        """A task that is pinned to a worker that has retired would wait for ever."""
        flying = self._flying.items()
        return [
            one for one, (_, owner, _) in flying if one.status != "pending" or owner not in workers
        ]

    def placed(self) -> Iterator[tuple[slice, Array]]:
        last_busy, demand = time.monotonic(), None
        try:
            while self._waiting or self._flying:
                workers = self._client.nthreads()
                self._fill_queues(workers)
                if self._flying:
                    last_busy, demand = time.monotonic(), None
                elif time.monotonic() - last_busy > _WAIT_FOR_WORKERS:
                    raise RuntimeError(
                        f"no worker could be reached for {_WAIT_FOR_WORKERS} seconds"
                    )
                elif demand is None:  # an adaptive cluster starts workers only for a waiting task
                    demand = self._client.submit(int, pure=False)
                # Come back now and then, to give work to a worker that has just joined.
                until = time.monotonic() + 0.5
                while not (ended := self._ended(workers)) and time.monotonic() < until:
                    time.sleep(0.02)
                for future in ended:
                    yield from self._collect(future)
        finally:
            self._client.cancel(list(self._flying))


def place_on_cluster(
    client: Any, gateway: Gateway, oracle: Oracle, placement: Placement, allowance: int
) -> Iterator[tuple[slice, Array]]:
    """The points of all the oracle's items, chunk by chunk in any order."""
    return _Dispatcher(client, gateway, oracle, placement, allowance).placed()

"""Takes a judge's fresh answers into a study: each is stored at once, and then checked."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable

import numpy as np

from .._ask.monitor import NO_ORDER, Monitor, UnsoundOracleError
from .._io.journal import Row
from .._io.study_file import StudyFile
from .._util.labels import listed
from .._util.types import FIRST, SECOND, UNKNOWN, Array
from .design import Design

# A judge that has not yet given an order is stopped after so many calls.
_SEARCH_FOR_ORDER = 200


class Intake:
    def __init__(
        self, file: StudyFile, design: Design, control: Callable[[Array], Awaitable[bytes]]
    ) -> None:
        """`control` puts a question's items to the judge, and gives the answer as it is stored."""
        self._file, self._design, self._control = file, design, control
        self._monitor = Monitor(
            [*range(design.anchors), *range(design.width)[::-1]][: design.width]
        )
        self._answers: list[Row] = []
        self._unchecked: deque[Array] = deque()  # the questions of the latest answers
        self._stored = self._checked = 0
        self._turn, self._stopped = asyncio.Lock(), False

    def __len__(self) -> int:
        return len(self._answers)

    def add(self, number: int, items: Array, answer: bytes) -> None:
        self._answers.append((number, "", answer))
        self._unchecked.append(items)

    def store(self) -> None:
        """Nothing that arrives after the judge was found broken is kept."""
        if self._stored < len(self) and not self._stopped:
            with self._file.writing():
                self._file.insert("answers", self._answers[self._stored :])
            self._stored = len(self)

    def _signs(self, answers: list[bytes]) -> Array:
        """Whether the option that was picked first stood in the first half or the second."""
        half = self._design.n_options / 2
        picks = (int.from_bytes(one[:4], "little") if one else None for one in answers)
        signs = [UNKNOWN if pick is None else FIRST if pick < half else SECOND for pick in picks]
        return np.array(signs, np.int8)

    async def check(self) -> None:
        """Callers wait while control questions are out, so a judge in doubt is paid for no more."""
        async with self._turn:
            while self._unchecked and not self._stopped:
                self._checked += 1
                try:
                    await self._check(self._unchecked.popleft(), self._answers[self._checked - 1])
                except UnsoundOracleError as error:
                    raise self._retracted(error.retract + 1 - len(error.sound)) from None

    async def _check(self, items: Array, answer: Row) -> None:
        monitor, signs = self._monitor, self._signs([answer[2]])
        for questions, replies in monitor.check(list(items[:, None]), signs):
            replies[:] = self._signs(await asyncio.gather(*map(self._control, questions)))
        if monitor.unordered >= _SEARCH_FOR_ORDER and not len(monitor.controls):
            raise UnsoundOracleError(NO_ORDER, monitor.unordered, signs)

    def _retracted(self, count: int) -> ValueError:
        """Takes back the last so many answers that were checked, and all since."""
        self._stopped, first = True, self._checked - count
        with self._file.writing():
            self._file.delete("answers", self._answers[first:])
        given = dict.fromkeys(data for *_, data in self._answers[first : self._checked])
        names = [np.frombuffer(data, "<i4").tolist() or None for data in given]
        return ValueError(
            f"the judge gave nothing but {listed(names)}, {count} times in a row, though the"
            " options"
            " are shuffled. Those questions stay open; repair the judge and run again"
        )

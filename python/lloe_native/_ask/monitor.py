"""Checks fresh answers, for `embed`, `place` and `Study.run`, so that a broken judge is stopped."""

import math
from collections.abc import Generator, Iterator, Sequence

import numpy as np

from .._util.types import FIRST, NO_CAP, SECOND, Array

NO_ORDER = 'the oracle gave no order: every answer was "equal" or "cannot tell"'
_OUTAGE = (
    f"{NO_ORDER} from some point on, even to questions that have one. If the judge is out of reach,"
    " run again once it is back"
)
# A streak is suspect once a sound judge would give it with a probability of e⁻²⁰.
_SUSPECT_NATS = 20
# A judge that favours one option 19 times in 20 gives so long a streak of it once in 30,000.
_ONE_SIDED = 200
# A judge still gives an order if more than this share of its answers have one.
_MOSTLY = 0.75
# With one sign never seen, this many of the other are enough to refuse a call that has ended.
_ONE_SIDED_AT_END = 12
# Control questions go out in both orders, in batches of these sizes until one passes.
_CONTROL_BATCHES = (2, 6, 8, 16)
# Fewer than this could all be questions on which a sound judge cannot tell.
_DECISIVE_CONTROLS = 8
# A sound batch ends in a longer run of one sign than this once in 4,000.
_SOUND_TAIL = 12


class UnsoundOracleError(ValueError):
    """The answers cannot mean what the contract says."""

    def __init__(self, message: str, suspect: int = 0, batch: Sequence[int] | Array = ()) -> None:
        """The latest `suspect` answers are in doubt, counting back from the `batch` in flight."""
        super().__init__(message)
        self.sound = np.array(batch[: max(0, len(batch) - suspect)], np.int8)
        self.retract = max(0, suspect - len(batch))


def _one_sided(sign: int, with_zeros: bool) -> str:
    missing = "negative" if sign == FIRST else "positive"
    if with_zeros:
        return (
            f"the oracle's latest numbers are never {missing}, even with the options swapped. Only"
            " their sign is read: negative means that b is nearer, positive that c is, and zero a"
            " tie. If a yes/no has become 1/0, return booleans or -1/+1"
        )
    return (
        f"the oracle always chose {'c' if sign == FIRST else 'b'}, even with the options swapped:"
        f" its latest answers are never {missing} or {sign == FIRST}. Only the sign of a number is"
        " read; return distance(a, b) - distance(a, c), or a boolean"
    )


# Control questions, and an array in which the caller puts the judge's replies to them.
Controls = Iterator[tuple[Array, Array]]


class Monitor:
    """Options are shown in a random order, so a sound judge keeps giving both signs.

    A long streak that lacks a sign may be a fault, or a run of questions that have no answer.
    Control questions, which are known to have one, tell which. The caller puts them to the judge,
    since it may have to await the replies.
    """

    def __init__(self, mirror: Sequence[int] = (0, 2, 1)) -> None:
        """`mirror` has a question's columns with the options in reverse order."""
        self._mirror, self.allowance = list(mirror), NO_CAP
        self.controls = np.empty((0, len(mirror)), np.int32)
        self.controls_asked = 0
        self._total, self._counts = 0, {FIRST: 0, SECOND: 0}
        # For each sign, the fresh answers since it was last given, and how many had an order.
        self._streaks = {FIRST: (0, 0), SECOND: (0, 0)}
        self._nats = _SUSPECT_NATS

    @property
    def choices(self) -> tuple[int, int]:
        """How often the first and the second option shown were chosen."""
        return self._counts[FIRST], self._counts[SECOND]

    @property
    def unordered(self) -> int:
        """The fresh answers since the last that had an order."""
        return min(self._streaks.values())[0]

    def learn(self, columns: Sequence[Array], codes: Array) -> None:
        """Takes in the rates of some answers, and those with an order as control questions."""
        self._total += len(codes)
        for sign in self._counts:
            self._counts[sign] += int(np.count_nonzero(codes == sign))
        if (lacking := max(_CONTROL_BATCHES) - len(self.controls)) > 0:
            rows = np.flatnonzero(np.abs(codes) == 1)[:lacking]
            self.controls = np.r_[self.controls, np.column_stack([one[rows] for one in columns])]

    def check(self, columns: Sequence[Array], codes: Array) -> Controls:
        """Of fresh answers to the questions with these columns."""
        self.learn(columns, codes)
        for sign, (length, ordered) in self._streaks.items():
            tail = codes[(last := codes.tobytes().rfind(sign % 256)) + 1 :]
            opposite = int(np.count_nonzero(tail == -sign))
            if last < 0:
                self._streaks[sign] = length + len(tail), ordered + opposite
            else:
                sound = opposite == len(tail) <= _SOUND_TAIL
                self._streaks[sign] = (0, 0) if sound else (len(tail), opposite)
        return self._check_streaks(codes)

    def finish(self) -> Controls:
        """A short call may end before its streak is long."""
        return self._check_streaks(np.empty(0, np.int8))

    def _check_streaks(self, batch: Array) -> Controls:
        for sign in (FIRST, SECOND):
            (length, ordered), count = self._streaks[sign], self._counts[sign]
            rate = (count + 1) / (self._total - length + 3)
            never = not len(batch) and length > 0 and count == 0
            # Until it is long enough to refuse, controls could not settle a streak of one sign.
            early = _MOSTLY * length <= ordered < _ONE_SIDED
            if not never and (early or -length * math.log1p(-rate) < self._nats):
                continue
            replies = yield from self._ask_controls(sign)
            if (replies == sign).any():
                # Doubled, so that a judge with many such streaks is seldom asked again.
                self._streaks[sign], self._nats = (0, 0), 2 * self._nats
                continue
            lost_order = (
                len(replies) >= _DECISIVE_CONTROLS and (replies != -sign).mean() >= 1 - _MOSTLY
            )
            limit = _ONE_SIDED_AT_END if never else _ONE_SIDED
            if lost_order and -sign not in replies:
                raise UnsoundOracleError(_OUTAGE, self.unordered, batch)
            if lost_order or ordered + np.count_nonzero(replies == -sign) >= limit:
                raise UnsoundOracleError(_one_sided(sign, ordered < length), length, batch)

    def _ask_controls(self, sign: int) -> Generator[tuple[Array, Array], None, Array]:
        both = np.hstack([self.controls, self.controls[:, self._mirror]])
        both, replies = both.reshape(-1, len(self._mirror)), np.empty(0, np.int8)
        for size in _CONTROL_BATCHES:
            size = min(size, self.allowance - self.controls_asked) // 2 * 2
            if not (size and len(both)) or (replies == sign).any():
                break
            questions = both.take(len(replies) + np.arange(size), axis=0, mode="wrap")
            self.controls_asked += size
            replies = np.append(replies, np.zeros(size, np.int8))
            yield questions, replies[-size:]
        return replies

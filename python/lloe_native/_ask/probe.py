"""The first questions, which show what kind of judge the oracle is."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._util.types import EQUAL, FIRST, SECOND, UNKNOWN, Array
from .gateway import Run

# Questions put in both orders, before any others.
_MIRRORED = 8
_CYCLES = 400
# Further questions for a callback that has ordered nothing so far.
_SEARCH_FOR_ORDER = 4000
LEAST_OPENING = 2 * _MIRRORED
NO_ORDER = 'the oracle gave no order: every answer was "equal" or "cannot tell"'


class UnsoundOracleError(ValueError):
    """The answers cannot mean what the contract says."""


@dataclass(frozen=True)
class Opening:
    wrong_rate: float  # estimated from contradictions
    unknown_rate: float

    def wrong_rate_given(self, held_out_error: float) -> float:
        """Where contradictions account for all of the held-out error, that is the surer figure."""
        explained = self.wrong_rate > 0 and held_out_error < 1.15 * self.wrong_rate + 0.02
        return held_out_error if explained else self.wrong_rate


def _cycle_count(n_items: int, allowance: int) -> int:
    return min(_CYCLES, 4 * n_items, allowance // 3) if n_items > 3 else 0


def opening_cost(n_items: int) -> int:
    return LEAST_OPENING + 3 * _cycle_count(n_items, 3 * _CYCLES)


def _require_both_signs(answers: Array) -> None:
    """Each ordered question went out in both orders, so a sound judge has given both answers."""
    first, second = (answers == FIRST).any(), (answers == SECOND).any()
    if first == second:
        return
    if (answers == EQUAL).any():
        raise UnsoundOracleError(
            f"the oracle's numbers are never {'positive' if first else 'negative'}, even with the "
            "options swapped. Only their sign is read: negative means that b is nearer, positive "
            "that c is, and zero a tie. If a yes/no has become 1/0, return booleans or -1/+1"
        )
    raise UnsoundOracleError(
        f"the oracle always chose {'b' if first else 'c'}, even with the options swapped: its "
        f"answers are never {'positive or False' if first else 'negative or True'}. Only the sign "
        "of a number is read; return distance(a, b) - distance(a, c), or a boolean"
    )


def _ordered(answers: Array) -> Array:
    return np.asarray(np.abs(answers) == 1)


def open_run(run: Run, sample: Array, allowance: int, insist: bool) -> Opening:
    """Asks about the sample. `insist` refuses an oracle that orders nothing, at little cost."""
    stream = run.stream("opening")
    size, limit = len(sample), run.asker.count + LEAST_OPENING + allowance

    def ask(questions: Array) -> Array:
        return run.asker.ask(sample[questions], vary_order=False)

    def draw(count: int) -> Array:
        # Few viewpoints, since each costs a graph a search.
        return stream.triplets(size, stream.integers(min(size, 32), count))

    def mirror(questions: Array) -> Array:
        return ask(np.concatenate([questions, questions[:, [0, 2, 1]]])).reshape(2, -1)

    mirrored = mirror(draw(_MIRRORED))

    # Three items ranked in a circle from one viewpoint are a contradiction.
    base = draw(_cycle_count(size, allowance // 2 if run.capped else allowance))
    third = stream.integers(size, len(base))
    circles = np.column_stack([base, third])[(base != third[:, None]).all(axis=1)]
    questions = np.concatenate([circles[:, [0, *pair]] for pair in ([1, 2], [2, 3], [3, 1])])
    answers = run.asker.ask(sample[questions])
    sides = answers.reshape(3, -1)
    unknown_rate = float((np.append(answers, mirrored) == UNKNOWN).mean())

    if insist and not (_ordered(answers).any() or _ordered(mirrored).any()):
        questions = draw(min(_SEARCH_FOR_ORDER, 8 * size, max(0, limit - run.asker.count) // 2))
        answers = ask(questions)
        if not _ordered(answers).any() and (len(questions) >= 16 or size <= 16):
            raise UnsoundOracleError(NO_ORDER)
    # One sign may be chance or noise: check again, on questions that are known to have an order.
    if not ((mirrored == FIRST).any() and (mirrored == SECOND).any()):
        again = questions[_ordered(answers)][: min(24, max(0, limit - run.asker.count) // 2)]
        mirrored = np.concatenate([mirrored, mirror(again)], axis=1)
    _require_both_signs(mirrored)

    complete = sides[:, _ordered(sides).all(axis=0)]
    circular = (np.abs(complete.sum(axis=0)) == 3).sum()
    both = mirrored[:, _ordered(mirrored).all(axis=0)]
    # With a share ε of wrong answers, ε(1 − ε) of the circles close, and twice that share of the
    # mirrored pairs disagree if the judge does not repeat itself.
    share = circular / max(1, complete.shape[1]) or (both[0] == both[1]).sum() / max(
        1, 2 * both.shape[1] + complete.shape[1]
    )
    return Opening(float(1 - np.sqrt(1 - 4 * min(share, 0.25))) / 2, unknown_rate)

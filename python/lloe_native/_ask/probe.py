"""Three-way comparisons, which show whether the oracle's answers contradict each other."""

import numpy as np

from .._model.noise import Noise
from .._util.types import EQUAL, FIRST, SECOND, UNKNOWN, Array
from .gateway import Gateway

# Enough to put a flip rate of a tenth within a fifth of itself.
_CYCLES = 400
# Each viewpoint costs a graph a search.
_VIEWPOINTS = 32
# Further questions for a callback that has ordered nothing so far, and the fewest that refuse it.
_SEARCH_FOR_ORDER, _ENOUGH_TO_REFUSE = 4000, 16
# Fewer ties at the far end than this could be chance.
_SATURATED_FROM = 8


def probe_cost(n_items: int) -> int:
    return 3 * min(_CYCLES, 4 * n_items) if n_items > 3 else 0


def ask_cycles(gateway: Gateway, quartets: Array) -> tuple[Array, int, int]:
    """Compares three options in pairs from a viewpoint, for as many rows as the stage can pay.

    Returns the answers, how many rows got three with an order, and how many of those are cyclic.
    """
    questions = quartets[:, [0, 1, 2, 0, 2, 3, 0, 3, 1]].reshape(-1, 3)
    paid = gateway.affordable(questions).reshape(-1, 3).all(axis=1)
    questions = questions[np.repeat(paid, 3)]
    # A graph searches once for a run of questions from one viewpoint.
    answers = gateway.asker.ask(questions[np.argsort(questions[:, 0], kind="stable")])
    answers = answers.reshape(-1, 3)
    complete = answers[(np.abs(answers) == 1).all(axis=1)]
    return answers, len(complete), int((np.abs(complete.sum(axis=1)) == 3).sum())


def probe(gateway: Gateway, spare: int) -> Noise:
    """A callback that orders nothing gets up to `spare` more questions, and is then refused."""
    stream, size = gateway.stream("probe", shared=True), gateway.oracle.size
    viewpoints, count = stream.sample(size, _VIEWPOINTS), probe_cost(size) // 3

    def draw(count: int) -> Array:
        return stream.triplets(size, np.resize(viewpoints, count))

    base, third = draw(count), stream.integers(size, count)
    quartets = np.column_stack([base, third])[(base != third[:, None]).all(axis=1)]
    answers, cycles, intransitive = ask_cycles(gateway, quartets)
    if gateway.monitor and answers.size and not (len(gateway.earlier) or 1 in np.abs(answers)):
        further = gateway.asker.ask(draw(min(_SEARCH_FOR_ORDER, 8 * size, spare)))
        if len(further) >= _ENOUGH_TO_REFUSE and 1 not in np.abs(further):
            raise gateway.no_order()
    gateway.asker.saturates = saturated = _saturated(answers)
    unknown = (answers == UNKNOWN) | ((answers == EQUAL) & saturated)
    rate = float(unknown.mean()) if answers.size else 0.0
    return Noise(cycles=cycles, intransitive=intransitive, unknown_rate=rate, saturated=saturated)


def _saturated(answers: Array) -> bool:
    """Whether two options that tie are all but always farther than the third.

    So it is where a similarity bottoms out, but not where distances are whole numbers.
    """
    tied = answers == EQUAL
    before, after = np.roll(answers, 1, axis=1)[tied], np.roll(answers, -1, axis=1)[tied]
    far = np.count_nonzero((before == FIRST) & (after == SECOND))
    near = np.count_nonzero((before == SECOND) & (after == FIRST))
    # With all but a few pairs out of range, hardly any row has an option within it.
    return (
        bool(far >= 10 * near + (_SATURATED_FROM if tied.mean() < 0.9 else 0))
        if tied.any()
        else False
    )

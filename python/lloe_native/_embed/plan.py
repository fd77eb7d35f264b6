"""Sizes and question counts, decided before any question is asked."""

from __future__ import annotations

from .._ask.held_out import LEAST_HELD_OUT
from .._ask.probe import LEAST_OPENING, opening_cost
from .._lsoe.descent import landmark_cost
from .._model.reference import least_questions, shell_count
from .._util import checks

_MOST_HELD_OUT = 20_000
# Up to this many items, every question is a landmark's, and none can be spared.
_ALL_LANDMARKS = 20


def landmark_count(size: int, dimension: int) -> int:
    """Leaves a fifth of a small sample out, so that there are questions to check it with."""
    wanted = max(100, shell_count(dimension) * 11 // 10)
    if size <= max(_ALL_LANDMARKS, dimension + 2):
        return size
    return min(wanted, size * 4 // 5) if size > 64 else size * 4 // 5


def first_size(n_items: int, dimension: int, landmarks: int | None = None) -> int:
    size = max(1000, 6 * (landmarks or landmark_count(n_items, dimension)))
    return n_items if n_items <= 1.5 * size else size


def largest_size(n_items: int, dimension: int, for_neighbours: bool = False) -> int:
    """Beyond this the reference would cost more than it gives the placement that it serves.

    Near neighbours gain little from a denser reference in many dimensions.
    """
    size = min(n_items // 8, 80_000 // max(dimension, 8))
    return min(size, 800_000 // dimension**2) if for_neighbours else size


def refined_size(n_items: int, dimension: int, clustered: bool) -> int:
    """Of a reference that is fitted in rounds. Each tight cluster needs its share of it."""
    size = max(max(min(n_items // 16, 6000), 2000) if clustered else 1500, 8 * dimension)
    return n_items if n_items <= 2 * size else size


def round_questions(dimension: int) -> int:
    """For each item of a reference that is fitted in rounds, where no budget says otherwise."""
    return 330 + 11 * dimension


def held_out_count(n_items: int, budget: int) -> int:
    count = min(_MOST_HELD_OUT, 10 * n_items, max(budget // 100, min(200, budget // 20)))
    return count if count >= LEAST_HELD_OUT and n_items > _ALL_LANDMARKS else 0


def neighbour_count(n_items: int, held_out: int) -> int:
    """Held-out questions among near neighbours."""
    count = min(held_out // 4, 2000)
    return count if count >= LEAST_HELD_OUT and n_items >= 200 else 0


def shells_cost(n_items: int, size: int, dimension: int) -> int:
    return (n_items - size) * shell_count(dimension) * (size - 1).bit_length()


def least_budget(n_items: int, dimension: int) -> int:
    every_question = n_items * (n_items - 1) * (n_items - 2) // 2
    return LEAST_OPENING + min(n_items * least_questions(dimension), every_question)


def estimate_comparisons(n_items: int, n_components: int) -> int:
    """About how many questions `embed` asks without a budget, of an oracle that fits the dimension.

    It is on the high side: it allows for a reference that grows for the sake of near neighbours.
    """
    n_items, dimension = checks.item_count(n_items), checks.components(n_components)
    size = first_size(n_items, dimension)
    landmarks = landmark_count(size, dimension)
    growth = 0
    while 2 * size <= largest_size(n_items, dimension, for_neighbours=True):
        growth += shells_cost(2 * size, size, dimension)
        size *= 2
    held_out = held_out_count(n_items, 2**62)
    checking = opening_cost(n_items) + held_out + neighbour_count(n_items, held_out)
    work = landmark_cost(size, landmarks) + growth + shells_cost(n_items, size, dimension)
    return max(checking + work, least_budget(n_items, dimension))

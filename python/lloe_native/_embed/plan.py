"""The plan of one call: its route, its sizes and each stage's share of the questions.

Everything here is a pure function of the request and of what has been found so far.
"""

import math
from dataclasses import dataclass, replace

from .._ask.held_out import LEAST_HELD_OUT, MOST_HELD_OUT
from .._ask.probe import probe_cost
from .._ask.regions import region_cost
from .._lsoe.descent import ALL_LANDMARKS, landmark_cost, landmark_count
from .._model.noise import Noise
from .._model.reference import (
    LOCAL_SHARE,
    MOST_QUESTIONS,
    UNLIMITED,
    adaptive_questions,
    least_questions,
    shell_count,
)
from .._util import checks
from .._util.types import NO_CAP

# The paper's reference size. With a hundred landmarks it leaves an error of about d / 30,000.
_FIRST_SIZE = 1000
# A range-limited oracle's reference is large enough that each item sees so many others, up to a
# size at which its rankings take seconds, or some tens of millions of paid questions.
_IN_SIGHT, _MOST_FREE, _MOST_PAID = 30, 30_000, 5000
# The questions that ranking an item takes when most are out of range.
_RANGE_QUESTIONS = 6
# The reference doubles while validation shows more error than this, overall or among neighbours.
GROW_ABOVE = 0.0015
# Beyond this error on validation answers the points do not fit, even if they keep their rankings.
UNFIT_ABOVE = 0.02
# Beyond this error among neighbours, far landmarks have left the clusters unresolved.
UNRESOLVED_ABOVE = 0.15
# Of the questions in rounds, those among near neighbours: where the data does not fit, and where
# only wrong answers stand in the way.
_MISFIT_SHARE, _NOISY_SHARE = 0.05, 0.2
# A reference of this size, fitted in rounds, errs far less than the items placed against it.
_ROUNDS_SIZE = 1500
# The answers that a joint fit holds in about a gigabyte.
_JOINT_ANSWERS = 12_000_000
# The path lengths that a graph may keep for the items of a joint fit, at 1 or 8 bytes each.
_KEPT_LENGTHS = 2**26
# A budget buys the items of a joint fit up to this many times the usual questions.
_MOST_ROUNDS = 10
# Adaptive questions that take some seconds; a smaller job can afford more for near neighbours.
_SMALL_JOB = 30_000_000
# From this many items on, a pilot fit of so many takes at most 3% of a budget. It needs so many
# questions for each item and dimension to show the shape of the data.
_PILOT_FROM, _PILOT_SIZE, _PILOT_QUESTIONS = 10_000, 300, 8
# Data that does not fit gets so many anchors for each dimension, times 1 + so many times L-SOE's
# error, within these bounds. Errors of different anchors then mostly cancel.
_ANCHORS, _MORE_ANCHORS, _FEWEST_ANCHORS, _MOST_ANCHORS = 6.5, 15, 96, 1024
# The entries of full rankings that a descent passes over in about 30 ms.
_STRESS_ENTRIES = 10_000_000
# Between these numbers of items the stress takes milliseconds.
_STRESS_FIRST = (30, 300)
# Control questions that every budget holds back, enough for a few false alarms and a true one.
_LEAST_CONTROLS = 16


@dataclass(frozen=True)
class Request:
    n_items: int
    dimension: int
    method: str = "auto"
    landmarks: int | None = None  # None where the user left it to us
    size: int | None = None
    given: bool = False  # whether the user brought the reference
    refine_neighbors: bool = False
    cap: int = NO_CAP
    built_in: bool = False  # whether the oracle is, with no journal in front of it
    features: bool = False  # whether the items have any

    @property
    def by_features(self) -> bool:
        """Whether they are a prior. They add nothing to more answers than a joint fit holds."""
        ample = self.cap >= max(
            _JOINT_ANSWERS, self.n_items * least_questions(self.dimension) + _LEAST_CONTROLS
        )
        return self.features and self.capped and not ample

    @property
    def free(self) -> bool:
        """Whether questions cost nothing but time."""
        return self.built_in and not self.capped

    @property
    def capped(self) -> bool:
        """A cap that no route could reach is only a guard, and changes nothing."""
        rounds = _MOST_ROUNDS * round_questions(self.dimension, Noise(cycles=1, intransitive=1))
        sorting = (
            self.sorting_cost(self.landmark_count)
            + _RANGE_QUESTIONS * min(self.first_size, _MOST_PAID) ** 2
        )
        return self.cap < min(self.n_items * rounds + 4 * sorting, NO_CAP)

    @property
    def first_size(self) -> int:
        """Of the sample that L-SOE starts with."""
        landmarks = self.landmarks or landmark_count(self.n_items, self.dimension)
        size = max(_FIRST_SIZE, 6 * landmarks)
        return self.size or (self.n_items if self.n_items <= 1.5 * size else size)

    @property
    def landmark_count(self) -> int:
        return self.landmarks or landmark_count(self.first_size, self.dimension)

    def sorting_cost(self, landmarks: int) -> int:
        """What the paper's method asks, with a reference that does not grow."""
        size = self.first_size
        return landmark_cost(size, landmarks) + (self.n_items - size) * self.shell_cost(size)

    def shell_cost(self, size: int) -> int:
        return shell_count(self.dimension) * (size - 1).bit_length()


@dataclass(frozen=True)
class Stored:
    """The answers of earlier calls that this one starts from."""

    answers: int = 0
    items: int = 0  # those that the answers say enough about to place


@dataclass(frozen=True)
class Checks:
    """The most questions for each check."""

    controls: int
    probe: int
    held_out: int
    neighbours: int
    ties: int
    regions: int


@dataclass(frozen=True)
class Plan:
    route: str  # "shells" or "rounds"
    size: int  # of the reference
    landmarks: int  # 0 unless the reference is sorted
    reference: int  # the most questions for it
    each: int  # the most for each placed item
    neighbour_pass: int
    local_share: float = 0.0  # of the questions in rounds


def least_budget(request: Request, stored: Stored = Stored()) -> int:
    n_items, each = request.n_items, least_questions(request.dimension)
    if request.by_features:
        return stored.answers
    if stored.answers:
        return stored.answers + (n_items - stored.items) * each
    every_question = n_items * (n_items - 1) * (n_items - 2) // 2
    least = min(n_items * each, every_question)
    if request.given:
        least = (n_items - request.first_size) * each
    if request.method != "auto":  # a twentieth more, since a sort's cost varies
        sorting = request.sorting_cost(request.landmark_count)
        least = max(least, sorting * 21 // 20 + probe_cost(n_items))
    return least + _LEAST_CONTROLS


def plan_checks(request: Request, stored: Stored = Stored()) -> Checks:
    """About 3% of a budget, out of what placing every item does not need."""
    n_items, cap = request.n_items, request.cap if request.capped else NO_CAP
    spare = max(0, cap - least_budget(request, stored))
    probe = min(probe_cost(n_items), max(cap // 200, min(120, cap // 24)))
    held_out = min(MOST_HELD_OUT, 10 * n_items, max(cap // 100, min(200, cap // 20)))
    if request.method == "auto" or stored.answers:
        probe, held_out = min(probe, spare // 8), min(held_out, spare // 4)
    else:  # the least budget covers these
        probe, held_out = probe_cost(n_items), min(held_out, cap // 50)
    held_out *= held_out >= LEAST_HELD_OUT and n_items > ALL_LANDMARKS
    neighbours = min(held_out // 4, 2000)
    neighbours *= neighbours >= LEAST_HELD_OUT and n_items >= 200
    ties = min(probe_cost(n_items), held_out, cap // 100)
    ties *= ties >= 3 * LEAST_HELD_OUT
    least = min(_LEAST_CONTROLS, spare // 4) if stored.answers else _LEAST_CONTROLS
    regions = min(region_cost(n_items), spare // 200) * (held_out > 0)
    return Checks(least + min(spare // 500, 1000), probe, held_out, neighbours, ties, regions)


def sorts(request: Request, noise: Noise, stored: Stored) -> bool:
    """Whether the reference comes from sorting, which takes little time and many questions."""
    if stored.answers or request.by_features or (noise.contradictory and request.method != "lsoe"):
        return False
    if request.method != "auto" or not request.capped:
        return True
    # Rounds get more from a budget, unless they would find little to compare, or sorting tells all.
    cost = request.sorting_cost(request.landmark_count)
    return (noise.range_limited or request.n_items <= ALL_LANDMARKS) and cost <= 0.9 * request.cap


def round_questions(dimension: int, noise: Noise) -> int:
    """For each item of a joint fit, where no budget says otherwise."""
    return int((330 + 11 * dimension) * noise.question_multiplier)


def _neighbour_pass(request: Request, noise: Noise, free: int, needed: int) -> int:
    """It takes only what is left once the map has all its usual questions."""
    n_items, dimension = request.n_items, request.dimension
    full = n_items * (90 + 5 * dimension) * request.refine_neighbors
    spare = free - max(
        needed, int(n_items * adaptive_questions(dimension) * noise.question_multiplier)
    )
    return min(full, spare) if 4 * spare >= full else 0


def _each(request: Request, size: int, questions: int) -> int:
    each = min(questions // max(request.n_items - size, 1), UNLIMITED - 1)
    return each if request.capped else UNLIMITED


def plan_call(request: Request, noise: Noise, stored: Stored, free: int, graph: bool) -> Plan:
    """Shares out the `free` questions, placement's first."""
    size = request.first_size
    if request.by_features:
        return Plan("rounds", request.n_items, 0, min(free, _JOINT_ANSWERS), 0, 0)
    if not sorts(request, noise, stored):
        local_share = 0.0 if request.capped else _NOISY_SHARE
        return _rounds(request, noise, stored, free, graph, local_share, jointly=True)
    landmarks = request.landmark_count
    cost = request.sorting_cost(landmarks)
    neighbour_pass = _neighbour_pass(request, noise, free, 2 * cost)
    free -= neighbour_pass
    # Twice the shells' cost lets their searches get round "cannot tell".
    placing = (request.n_items - size) * request.shell_cost(size)
    placing = min(2 * placing, placing * free // cost)
    each = _each(request, size, placing)
    return Plan("shells", size, landmarks, free - placing, each, neighbour_pass)


def _rounds(
    request: Request,
    noise: Noise,
    stored: Stored,
    free: int,
    graph: bool,
    local_share: float,
    jointly: bool,
) -> Plan:
    n_items, dimension = request.n_items, request.dimension
    neighbour_pass = _neighbour_pass(request, noise, free, 0)
    free -= neighbour_pass
    least = least_questions(dimension)
    usual = round_questions(dimension, noise)
    average = max(
        min((free + stored.answers) // n_items, usual * (MOST_QUESTIONS if request.capped else 1)),
        1,
    )

    size = max(_ROUNDS_SIZE, 8 * dimension, request.first_size)
    size = n_items if n_items <= 2 * size else size
    if jointly and request.method == "auto":
        # A question between free items informs all three, so as many are fitted as memory allows.
        held = min(_JOINT_ANSWERS // average, _KEPT_LENGTHS // n_items if graph else n_items)
        size = max(size, min(held, n_items), stored.items)
    size = request.size or size

    others = n_items - size
    each = min(average, free // max(others, 1))
    if request.given:  # a few questions measure the noise
        each = (free - min(2000, max(free - others * least, 0) // 25)) // max(others, 1)
    elif not stored.answers and each > least:
        # The reference's errors reach every item, so a small one gets up to twice its share.
        extra = min(size * average, _JOINT_ANSWERS - size * average, others * (each - least) // 8)
        each -= max(extra, 0) // max(others, 1)
    most = min(size * usual * _MOST_ROUNDS, _JOINT_ANSWERS) if request.capped else 0
    reference = min(free - others * each, max(most, size * average + size))
    each = _each(request, size, free - reference)
    return Plan("rounds", size, 0, reference, each, neighbour_pass, local_share)


def plan_pilot(request: Request, noise: Noise, stored: Stored, plan: Plan) -> Plan | None:
    """A small joint fit, to see whether a large one is the best use of a budget."""
    each = plan.reference // plan.size
    large = plan.size >= _PILOT_FROM and each >= _PILOT_QUESTIONS * request.dimension
    sortable = 4 * landmark_cost(request.first_size, request.landmark_count) <= request.cap
    if (
        not (large and sortable)
        or plan.landmarks
        or request.by_features
        or noise.contradictory
        or stored.answers
        or request.size
    ):
        return None
    return replace(plan, size=_PILOT_SIZE, reference=_PILOT_SIZE * each, neighbour_pass=0)


def after_pilot(request: Request, noise: Noise, plan: Plan, free: int, flat: bool) -> Plan:
    """A joint fit is slow to flatten axes along which the items hardly differ, as with fewer
    clusters than dimensions. The adaptive placer knows the covariance, and asks for less there.
    """
    if not flat:
        others = (request.n_items - plan.size) * plan.each
        return replace(plan, reference=min(plan.reference, free - others - plan.neighbour_pass))
    size, landmarks = request.first_size, request.landmark_count
    sorting = landmark_cost(size, landmarks) * 21 // 20
    each = _each(request, size, free - sorting - plan.neighbour_pass)
    return Plan("shells", size, landmarks, sorting, each, plan.neighbour_pass)


def growth_cost(request: Request, plan: Plan, size: int, error: float, near_error: float) -> int:
    """The questions that doubling L-SOE's sample adds, or 0 if it should not grow."""
    if request.size or not (error > GROW_ABOVE or near_error > GROW_ABOVE):
        return 0
    if 2 * size > _largest_size(request, for_neighbours=error <= GROW_ABOVE):
        return 0
    sorting = landmark_cost(2 * size, plan.landmarks) - landmark_cost(size, plan.landmarks)
    # Every placed item's searches get a step longer too.
    return (
        sorting + size * request.shell_cost(size) + request.n_items * shell_count(request.dimension)
    )


def _largest_size(request: Request, for_neighbours: bool) -> int:
    """Beyond this the reference would cost more than it gives the placement that it serves.

    Near neighbours gain little from a denser reference in many dimensions.
    """
    size = min(request.n_items // 8, 80_000 // max(request.dimension, 8))
    return min(size, 800_000 // request.dimension**2) if for_neighbours else size


def replan(
    request: Request, noise: Noise, plan: Plan, size: int, fits: bool, resolved: bool, free: int
) -> Plan:
    """After L-SOE on `size` items. Rounds take over if its points do not match the oracle."""
    short = free < 2 * request.n_items * least_questions(request.dimension)
    # Without a budget, patches resolve clusters.
    enough = fits and (resolved or not request.capped)
    if enough or request.free or request.method != "auto" or size <= plan.landmarks or short:
        return plan
    share = min(max(_MISFIT_SHARE, noise.unknown_rate / 2), 0.5)
    return _rounds(request, noise, Stored(), free, False, share, jointly=request.capped)


def tries_stress_first(request: Request, noise: Noise) -> bool:
    """Not in few dimensions, where it could take a fold for misfit."""
    small = _STRESS_FIRST[0] < request.n_items <= _STRESS_FIRST[1] and request.dimension > 3
    plain = request.method == "auto" and not (
        request.size or request.landmarks or noise.unknown_rate
    )
    return request.free and small and plain


def misfit_sizes(request: Request, error: float) -> tuple[int, int, int]:
    """With free questions: the reference's size, its items that rank it, and the anchors."""
    dimension = request.dimension
    anchors = int(
        max(_ANCHORS * (dimension + 1), _FEWEST_ANCHORS) * (1 + _MORE_ANCHORS * min(error, 0.3))
    )
    anchors = request.landmarks or min(anchors, max(_MOST_ANCHORS, 2 * shell_count(dimension)))
    size = max(_FIRST_SIZE, min(7 * anchors, 1750), 3 * anchors)
    size = request.size or (request.n_items if request.n_items <= 1.25 * size else size)
    viewpoints = min(size, max(_STRESS_ENTRIES // size, anchors))
    return size, viewpoints, min(anchors, size * 2 // 3 + 1)


def given_anchors(request: Request, error: float) -> int:
    """For a given reference that does not fit, and may be large."""
    most = max(2 * _STRESS_ENTRIES // request.first_size, request.landmark_count)
    return min(misfit_sizes(request, error)[2], most)


def short_range_size(request: Request, plan: Plan, visible: float) -> int:
    """Of the reference, if each item sees that share of the others."""
    size = min(int(_IN_SIGHT / max(visible, 1e-9)), _MOST_FREE if request.built_in else _MOST_PAID)
    size = max(size, request.first_size)
    size = request.n_items if request.n_items <= 1.5 * size else size
    return min(request.size or size, math.isqrt(plan.reference // _RANGE_QUESTIONS))


def with_placement(request: Request, plan: Plan, size: int, free: int) -> Plan:
    """Once the reference has `size` items, placement gets whatever that did not spend."""
    return replace(plan, size=size, each=_each(request, size, max(0, free - plan.neighbour_pass)))


def placement_questions(request: Request, noise: Noise, plan: Plan) -> tuple[float, int]:
    """For a reference from rounds: the local share and the usual number of adaptive questions."""
    usual = int(adaptive_questions(request.dimension) * noise.question_multiplier)
    # A small job can afford further questions, which go mostly to near neighbours.
    extra = min(max(_SMALL_JOB // request.n_items - usual, 0), usual * 3 // 2)
    extra *= plan.local_share > 0 and not noise.contradictory
    local = max(plan.local_share, LOCAL_SHARE) * usual + 0.7 * extra
    return local / (usual + extra), usual + extra


def estimate_comparisons(n_items: int, n_components: int) -> int:
    """About how many questions `embed` asks without a budget, of an oracle that fits the dimension.

    It is on the high side: it allows for a reference that grows for the sake of near neighbours.

    Args:
        n_items: The number of items.
        n_components: The dimension.

    Returns:
        The number of questions, checks included.
    """
    request = Request(checks.item_count(n_items), checks.components(n_components))
    size, growth, shares = request.first_size, 0, plan_checks(request)
    while 2 * size <= _largest_size(request, for_neighbours=True):
        growth += size * request.shell_cost(size)
        size *= 2
    work = replace(request, size=size).sorting_cost(request.landmark_count) + growth
    checking = shares.probe + shares.held_out + shares.neighbours + shares.ties + 2 * shares.regions
    return max(checking + work, least_budget(request))

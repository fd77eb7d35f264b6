"""`compare_groups`: a score test, which needs no refit for each permutation.

At the map of all the answers, each participant's gradient says where they would move the items.
Groups differ if their members' gradients point alike more than those of random groups do.
"""

import math
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._model.objective import Objective
from .._model.probability import calibrated
from .._read.studies import as_comparisons
from .._util import checks
from .._util.labels import listed, positions
from .._util.progress import Progress
from .._util.random import Stream, seed_from
from .._util.resources import require_memory, using_threads
from .._util.types import Array, Seed
from ..analyses import GroupComparison
from ..comparisons import Comparisons
from ..embedding import Embedding
from ..report import Report
from .joint import JointFit
from .pipeline import settings_for

# More participants than this are permuted in batches from one group.
_MOST_UNITS = 200
# So many numbers of permuted sums are held at once.
_BLOCK = 4_000_000
_LOGISTIC = Objective("logistic", 0)


def compare_groups(
    comparisons: Any,
    groups: Mapping[Any, Any],
    n_components: Any,
    *,
    n_permutations: int = 4999,
    random_state: Seed = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> GroupComparison:
    """Tests whether groups of participants have the same map, up to its scale.

    Args:
        comparisons: `Comparisons` with participants.
        groups: A dict or a Series from each participant to a group, or to None to leave them out.
        n_permutations: Of the participants among the groups.
        n_components, random_state, n_jobs, progress: As for `fit`.

    Returns:
        The p-value, each group's map, and the items in order of how much they differ.
    """
    count = checks.whole_number("n_permutations", n_permutations, 19, 10**6)
    study, names, group_of = _grouped(as_comparisons(comparisons), groups)
    settings, seed = settings_for(study, n_components), seed_from(random_state)
    with using_threads(n_jobs):
        job = JointFit(study, settings, seed, Progress(progress))
        job.fit()
        data, stream = job.data, Stream(seed, "permutations")
        people = np.unique(data.participants[1], return_inverse=True)[1]
        units = _units(group_of, stream)
        members = np.zeros(units.max() + 1, int)
        members[units] = group_of
        pulls = _pulls(job, units[people])
        maps = [data.spread(job.refit(group_of[people] == k)) for k in range(len(names))]
    shuffled = members[np.argsort(stream.uniform(count, len(members)), axis=1)]
    observed = _spread_of_sums(pulls, members[None])[0]
    # The groups as they are come first.
    shuffled, (totals, extremes) = np.vstack([members, shuffled]), np.empty((2, 1 + count))
    for first in range(0, 1 + count, step := 1 + _BLOCK // pulls[0].size):
        found = _spread_of_sums(pulls, shuffled[first : first + step])
        totals[first : first + step], extremes[first : first + step] = found.sum(1), found.max(1)
    # The sum sees many small differences, and the largest sees one item that has moved.
    either = np.minimum(_p_values(totals, totals), _p_values(extremes, extremes))
    by_item = _p_values(extremes, observed)
    stacked = np.stack(maps)[:, data.items]
    distances = np.fmax.reduce(np.linalg.norm(stacked[:, None] - stacked, axis=3), axis=(0, 1))
    order = np.argsort(-observed, kind="stable")
    return GroupComparison(
        float(np.mean(either <= either[0])),
        float(observed.sum()),
        count,
        dict(zip(names, np.bincount(group_of).tolist(), strict=True)),
        [
            {
                "item": name,
                "distance": float(distances[k]),
                "p_value": float(by_item[k]),
            }
            for name, k in zip(study._names(data.items[order]), order, strict=True)
        ],
        {
            name: Embedding(points, Report(method="compare_groups"), study.labels)
            for name, points in zip(names, maps, strict=True)
        },
        seed,
    )


def _p_values(permuted: Array, values: Array) -> Array:
    # A permutation that gives the same groups must count, whatever its rounding.
    return np.asarray(1 - np.searchsorted(np.sort(permuted), values * (1 - 1e-5)) / len(permuted))


def _grouped(study: Comparisons, groups: Any) -> tuple[Comparisons, list[Any], Array]:
    """The answers that have a group, the groups' names, and each participant's place among them."""
    if study.participants is None or study.kind == "neighbors":
        raise ValueError(
            "compare_groups needs choices or ratings with participants: name their column with"
            " `participant`, or give `participants`"
        )
    if not hasattr(groups, "items"):
        raise TypeError(f"groups must map participants to groups, not be a {type(groups).__name__}")
    given = list(groups.items())
    people, codes = np.unique(study.participants, return_inverse=True)
    places = positions(people.tolist(), [person for person, _ in given])
    if places.min(initial=0) < 0:
        raise ValueError(
            f"groups lacks the participant(s) {listed(people[places < 0].tolist())}; give them None"
            " to leave them out"
        )
    own = [given[place][1] for place in places]
    kept = np.array([str(group) not in ("None", "nan", "<NA>") for group in own], bool)
    own = [group for group, known in zip(own, kept, strict=True) if known]
    names = checks.distinct_labels(sorted(Counter(own), key=str)) or []
    if not 2 <= len(names) < len(own):
        raise ValueError(
            "compare_groups needs two or more groups, and more participants than groups; there are"
            f" {len(own)} in {len(names)}"
        )
    return study if kept.all() else study[kept[codes]], names, positions(own, names)


def _units(group_of: Array, stream: Stream) -> Array:
    """What each participant is permuted with."""
    order = np.lexsort((stream.uniform(len(group_of)), group_of))
    ranks = np.empty(len(order), int)
    ranks[order] = np.arange(len(order)) - np.searchsorted(group_of[order], group_of[order])
    batches = ranks // math.ceil(len(order) / _MOST_UNITS)
    return np.asarray(np.unique(group_of * len(order) + batches, return_inverse=True)[1])


def _pulls(job: JointFit, units: Array) -> Array:
    """Each unit's gradient, less the common one, with every item and every unit counting alike."""
    data, counts = job.data, np.bincount(units)
    require_memory(12 * len(counts) * job.view.points.size, "comparing the groups")
    points = job.view.points * calibrated("logistic", [(data.votes(), job.view)]).sharpness
    pulls = np.zeros((len(counts), *points.shape), np.float32)
    for unit, pull in enumerate(pulls):
        votes = data.votes(units == unit)
        # At the scale that suits this unit, as being noisier is not having another map.
        small, large = (_LOGISTIC.misfit(votes, scale * points)[1] for scale in (0.5, 1.0))
        change = np.vdot(large - small, points)
        pull[:] = large - (large - small) * (np.vdot(large, points) / change if change > 0 else 0)
    pulls -= (counts / counts.sum())[:, None, None] * pulls.sum(axis=0)
    for axes in ((0, 2), (1, 2), (0, 2)):
        pulls /= np.sqrt((pulls**2).sum(axis=axes, keepdims=True)) + 1e-20
    return np.asarray(pulls - pulls.mean(axis=0))


def _spread_of_sums(pulls: Array, members: Array) -> Array:
    """For each assignment of the units to groups, each item's sum of squares between the groups."""
    flat, found = pulls.reshape(len(pulls), -1), np.zeros((len(members), pulls.shape[1]))
    for group, size in enumerate(np.bincount(members[0])):
        sums = ((members == group).astype(np.float32) @ flat).reshape(-1, *pulls.shape[1:])
        found += np.einsum("pid,pid->pi", sums, sums) / size
    return found

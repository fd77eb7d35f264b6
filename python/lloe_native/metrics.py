"""The four measures of Anderton & Aslam (2019).

`truth` is an oracle or an array of true positions, and for `triplet_error` may be `Comparisons`.
`points` is an array or an Embedding. True ties are skipped; predicted ties and NaN rows are wrong.
"""

import math
from typing import Any

import numpy as np

from ._ask.held_out import error_rate, predict
from ._native import core
from ._util import checks
from ._util.arrays import dense_matrix
from ._util.procrustes import Similarity, widened
from ._util.random import Stream, seed_from
from ._util.resources import using_threads
from ._util.types import EQUAL, FIRST, NO_CAP, Array, Seed
from .comparisons import Comparisons
from .embedding import Embedding
from .oracles import Oracle, as_oracle, native_vectors
from .report import Report

__all__ = ["distance_error", "neighbor_recall", "top_heavy_error", "triplet_error"]


def _paired(truth: Any, points: Any) -> tuple[Oracle, Array]:
    oracle, rows = as_oracle(truth), dense_matrix("points", points)
    if len(rows) != checks.item_count(oracle.n_items):
        raise ValueError(f"points has {len(rows)} rows, but the truth has {oracle.n_items} items")
    return oracle, rows


def _random_triplets(oracle: Oracle, count: int, stream: Stream) -> Array:
    count = checks.whole_number("n_triplets", count, 1)
    # A graph answers a hundred questions from one viewpoint about as fast as one.
    run = 100 if oracle._native.costly_viewpoints and count >= 10_000 else 1
    viewpoints = np.repeat(stream.integers(oracle.n_items, -(-count // run)), run)[:count]
    return stream.triplets(oracle.n_items, viewpoints)


def triplet_error(
    truth: Any, points: Any, *, n_triplets: int = 100_000, random_state: Seed = 0
) -> float:
    """Returns the share of `n_triplets` uniformly random triplets that the points order wrongly."""
    if isinstance(truth, Comparisons):
        if isinstance(points, Embedding):
            return 1 - points.score(truth)
        rows = dense_matrix("points", points)
        if len(rows) < truth.n_items:
            raise ValueError(
                f"points has {len(rows)} rows, but the comparisons have {truth.n_items} items"
            )
        labels = truth.labels if len(rows) == truth.n_items else None
        return 1 - Embedding(rows, Report(), labels).score(truth)
    oracle, rows = _paired(truth, points)
    with using_threads(None):
        questions = _random_triplets(oracle, n_triplets, Stream(seed_from(random_state), "measure"))
        return error_rate(
            core.Asker(oracle._native, NO_CAP).ask(questions), predict(rows, questions)
        )[0]


def top_heavy_error(
    truth: Any, points: Any, *, n_triplets: int = 100_000, random_state: Seed = 0
) -> float:
    """Returns the error on `n_triplets` with a and c random, and b among those nearer than c."""
    oracle, rows = _paired(truth, points)
    stream, asker = Stream(seed_from(random_state), "measure"), core.Asker(oracle._native, NO_CAP)
    with using_threads(None):
        waiting, found = _random_triplets(oracle, n_triplets, stream), []
        # Draw b until it is nearer. A c that 4,000 draws cannot beat is all but a's nearest.
        for tries in 2 ** np.arange(12):
            if tries * len(waiting) > 20 * n_triplets:  # mostly ties: go on with a sample
                waiting = waiting[: 20 * n_triplets // tries]
            drawn = np.repeat(waiting, tries, axis=0)
            drawn[:, 1] = stream.integers(oracle.n_items, len(drawn))
            valid = (drawn[:, 1] != drawn[:, 0]) & (drawn[:, 1] != drawn[:, 2])
            nearer = np.zeros(len(drawn), bool)
            nearer[valid] = asker.ask(drawn[valid]) == FIRST
            hits = nearer.reshape(-1, tries)
            done = hits.any(axis=1)
            found.append(drawn[(np.arange(len(hits)) * tries + hits.argmax(axis=1))[done]])
            waiting = waiting[~done]
        questions = np.concatenate(found)
        return error_rate(np.full(len(questions), FIRST), predict(rows, questions))[0]


def distance_error(
    truth: Any, points: Any, *, scale: str = "rms", quantile: float | None = 0.5
) -> Any:
    """Measures how far items lie from their true positions, after Procrustes.

    Args:
        truth, points: True positions, and an array or an Embedding.
        scale: The unit. "rms" is the root-mean-square norm of the centred truth; "sum" is the
            paper's, in which the squared norms sum to one.
        quantile: By default the median; None for every item.

    Returns:
        The distance at that quantile, or every item's. A NaN row's is infinite.
    """
    checks.one_of("scale", scale, ("rms", "sum"))
    source = getattr(truth, "data", None) if isinstance(truth, Oracle) else truth
    if isinstance(truth, Comparisons) or (
        isinstance(truth, Oracle) and not hasattr(truth, "metric")
    ):
        raise TypeError("distance_error needs true positions: an array or a VectorOracle")
    target, rows = dense_matrix("truth", source), dense_matrix("points", points)
    if len(rows) != len(target):
        raise ValueError(f"points has {len(rows)} rows, but the truth has {len(target)} items")
    moved = Similarity.between(rows, target)(rows)
    moved -= widened(target, moved.shape[1])
    unit = np.sqrt(target.var(axis=0, dtype=float).sum() * (len(target) if scale == "sum" else 1))
    errors = np.nan_to_num(np.linalg.norm(moved, axis=1) / unit, nan=math.inf)
    return errors if quantile is None else float(np.quantile(errors, quantile, method="higher"))


def neighbor_recall(
    truth: Any, points: Any, k: int = 1, *, n_queries: int | None = None, random_state: Seed = 0
) -> float:
    """Measures how many of an item's nearest in the points are among its true nearest.

    Args:
        truth, points: As this module describes.
        k: The number of neighbours.
        n_queries: The items to try; by default all up to 5,000 items, and 200 at a million.
        random_state: The seed that chooses them.

    Returns:
        The share that are. An item tied with the true k-th counts.
    """
    oracle, rows = _paired(truth, points)
    size = oracle.n_items
    k = checks.whole_number("k", k, 1, size - 1)
    count = checks.optional_number("n_queries", n_queries, 1) or int(
        np.clip(1e8 // size, 200, 5000)
    )
    if oracle._native.costly_viewpoints and n_queries is None:
        count = min(count, 1000)
    queries = Stream(seed_from(random_state), "measure").sample(size, count)
    asker = core.Asker(oracle._native, NO_CAP)
    own = native_vectors(rows, rows[:0], "euclidean")
    with using_threads(None):
        _, true_cuts, true, _ = core.rank_nearest(asker, queries, k).arrays()
        # One more, to see whether the k-th is a predicted tie.
        _, cuts, found, tied = core.rank_nearest(core.Asker(own, NO_CAP), queries, k + 1).arrays()
        owners = np.repeat(np.arange(len(queries)), np.diff(cuts))
        known = np.diff(true_cuts) > 0
        if not known.any():
            return math.nan
        last = true[true_cuts[1:] - 1][owners]
        hits = np.isin(
            owners * size + found,
            np.repeat(np.arange(len(queries)), np.diff(true_cuts)) * size + true,
        )
        check = ~hits & known[owners]
        hits[check] = asker.ask(np.column_stack([queries[owners], found, last])[check]) == EQUAL
    # A block of predicted ties that the k-th place cuts through counts only if all of it is right.
    blocks = np.cumsum(tied == 0)
    beyond = np.arange(len(found)) - cuts[owners] >= k
    hits &= ~beyond & ~np.isin(blocks, blocks[beyond & ~hits])
    wanted = np.diff(true_cuts)
    return float(np.minimum(np.bincount(owners, hits, len(queries)), wanted).sum() / wanted.sum())

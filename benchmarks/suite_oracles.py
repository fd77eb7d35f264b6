"""Real oracles: wrong answers, budgets, many dimensions and uneven data."""

from collections.abc import Callable
from functools import partial
from typing import Any

import data
import lloe_native as lloe
import numpy as np
from baselines import paper_lsoe, paper_placement
from data import judge
from harness import (
    SHAPES,
    Array,
    Bench,
    ball,
    blobs,
    error,
    in_process_of_its_own,
    memory_mb,
    panels,
    random_triplets,
    timed,
)
from lloe_native.metrics import neighbor_recall
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist


def _beside_random(
    bench: Bench, name: str, truth: Any, dimension: int, each: int, *fault: Any
) -> tuple[float, float]:
    oracle, budget = (
        judge(np.asarray(truth, np.float32) if truth.dtype == np.uint8 else truth, *fault),
        each * len(truth),
    )
    ours = lloe.embed(
        oracle if fault else truth, dimension, max_comparisons=budget, random_state=bench.seed
    )
    random = lloe.fit(
        random_triplets(oracle, budget, bench.seed), dimension, random_state=bench.seed
    )
    errors = error(truth, ours), error(truth, random)
    bench.record(f"{name}, {each} an item", error=errors[0], random_triplets_error=errors[1])
    return errors


def budgets(bench: Bench) -> None:
    small, large = bench.size((1000, 20_000), (200, 3500))
    _beside_random(bench, "ball, d = 5", ball(small, 5, bench.seed), 5, 100)
    _beside_random(bench, "ball, d = 30", ball(small, 30, bench.seed), 30, 500)
    for shape, make in SHAPES.items():
        bench.embed(
            f"{shape}, {large:,} items, 400 an item",
            make(large, 30, bench.seed),
            30,
            max_comparisons=400 * large,
        )
    chosen = np.random.default_rng(bench.seed).choice(70_000, small, replace=False)
    _beside_random(bench, "Fashion-MNIST", data.fashion()[chosen], 30, 500)


def wrong_answers(bench: Bench) -> None:
    small, large = bench.size((1000, 5000), (200, 500))
    for shape, make in SHAPES.items():
        truth = make(large, 5, bench.seed)
        for method in ("auto", "lloe"):
            bench.embed(
                f"a tenth flipped, {shape}, d = 5, {method}",
                judge(truth, "flip", 0.1),
                5,
                truth,
                method=method,
            )
    _beside_random(
        bench, "a tenth flipped, ball, d = 30", ball(small, 30, bench.seed), 30, 500, "flip", 0.1
    )
    _beside_random(
        bench, "a tenth flipped, blobs, d = 5", blobs(small, 5, bench.seed), 5, 100, "flip", 0.1
    )
    for size, scale in ((small, 0.02), (small, 0.1), (small, 0.3), (large, 0.1)):
        _beside_random(
            bench,
            f"logistic {scale}, {size} items",
            ball(size, 5, bench.seed),
            5,
            200,
            "logistic",
            scale,
        )


def error_against_questions(bench: Bench) -> None:
    figure, axes = panels(1, 2)
    size, costs = bench.size((2000, (20, 40, 80, 160, 320)), (400, (20, 80)))
    for ax, (shape, make) in zip(axes[0], SHAPES.items(), strict=True):
        truth = make(size, 5, bench.seed)
        ours, random = zip(
            *(_beside_random(bench, shape, truth, 5, each) for each in costs), strict=True
        )
        paper = []
        for reference_size in (size // 16, size // 4):
            reference, asked = paper_lsoe(truth, reference_size, 5, bench.seed)
            placed, more = paper_placement(truth, reference, range(reference_size, size))
            paper.append(((asked + more) / size, error(truth, np.r_[reference, placed])))
            bench.record(
                f"{shape}, as written, m = {reference_size}",
                questions_per_item=paper[-1][0],
                error=paper[-1][1],
            )
        ax.loglog(costs, np.maximum(ours, 1e-5), "o-", label="embed")
        ax.loglog(costs, random, "s-", label="random triplets")
        ax.loglog(*zip(*paper, strict=True), "^-", label="LLOE as written")
        ax.set(
            title=f"{shape}, n = {size:,}, d = 5",
            xlabel="questions an item",
            ylabel="triplet error",
        )
        ax.set_xticks(costs, map(str, costs))
        ax.set_xticks([], minor=True)
        ax.legend()
    bench.save(figure, "error_against_questions")


def _wide(size: int, dimension: int, seed: int) -> dict[str, float]:
    truth = ball(size, dimension, seed)
    run = timed(lambda: lloe.embed(truth, dimension, random_state=seed))
    return {"seconds": run.seconds, "error": error(truth, run.value), "peak_mb": memory_mb("VmHWM")}


def many_dimensions(bench: Bench) -> None:
    size = bench.size(100_000, 3000)
    for dimension in bench.size((100, 300), (100,)):
        bench.record(
            f"ball, d = {dimension}",
            **in_process_of_its_own(__name__, "_wide", size, dimension, bench.seed),
        )


def clusters(bench: Bench) -> None:
    truth = blobs(bench.size(20_000, 1500), 30, bench.seed, cluster_std=0.1)
    points = bench.embed("10 tight blobs", truth, 30).points
    bench.record(
        "10 tight blobs",
        error_within=float(np.mean([error(truth[k::10], points[k::10]) for k in range(10)])),
    )
    for spacing in (np.linspace, np.geomspace):
        truth = blobs(
            bench.size(100_000, 20_000),
            10,
            bench.seed,
            centers=100,
            cluster_std=spacing(0.01, 1, 100),
        )
        name = f"100 blobs, spreads by {spacing.__name__}"
        bench.record(name, recall_of_10=neighbor_recall(truth, bench.embed(name, truth, 10), 10))


def _two_balls(sizes: tuple[int, int], dimension: int, apart: float, seed: int) -> Array:
    truth = ball(sum(sizes), dimension, seed)
    truth[sizes[0] :, 0] += apart
    return truth


def uneven(bench: Bench) -> None:
    """The worst of several seeds."""
    seeds = range(bench.seed, bench.seed + bench.size(8, 1))

    def worst(
        name: str, make: Callable[[int], Array], rows: slice, oracle: Any = lambda X: X
    ) -> None:
        errors = []
        for seed in seeds:
            truth = make(seed)
            points = lloe.embed(oracle(truth), truth.shape[1], random_state=seed).points
            errors.append(error(truth[rows], points[rows]))
        bench.record(name, worst_error=max(errors))

    def floored(truth: Array) -> lloe.Oracle:
        apart = cdist(truth, truth)
        return lloe.MatrixOracle(np.minimum(apart, np.quantile(apart[0::10], 0.05)))

    def short_sighted(truth: Array) -> lloe.Oracle:
        edges = KDTree(truth).sparse_distance_matrix(KDTree(truth), 0.06).tocsr()
        return lloe.GraphOracle(edges, max_depth=0.088)

    row, everything = np.repeat([0, 6, 12], 4000)[:, None] / 3**0.5, slice(None)
    worst(
        "inside 200 of 20,000, d = 3",
        partial(_two_balls, (19_800, 200), 3, 20),
        slice(19_800, None),
    )
    worst(
        "inside 1,000 of 20,000, d = 10",
        partial(_two_balls, (19_000, 1000), 10, 3),
        slice(19_000, None),
    )
    worst("three balls in a row", lambda seed: ball(12_000, 3, seed) + row, everything)
    worst("a similarity that bottoms out", partial(ball, 3000, 3), everything, floored)
    worst("a graph in which each sees 0.7%", partial(ball, 5000, 2), everything, short_sighted)


CASES = (
    budgets,
    wrong_answers,
    error_against_questions,
    many_dimensions,
    clusters,
    uneven,
)

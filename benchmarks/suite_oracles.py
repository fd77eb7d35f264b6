"""Real oracles: data that does not fit, wrong answers, budgets; and the paper's open problems."""

from __future__ import annotations

from typing import Any

import data
import lloe_native as lloe
import numpy as np
from baselines import landmark_mds, paper_lsoe, paper_placement, principal_components
from data import judge
from harness import (
    SHAPES,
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


def fashion(bench: Bench) -> None:
    for size in bench.size((70_000, 20_000), (2000,)):
        pixels = data.fashion()[:size]
        maps = {
            "PCA": principal_components(pixels, 30),
            "embed": bench.embed(f"{size:,} images", pixels, 30),
        }
        maps["refine_neighbors"] = bench.embed(
            f"{size:,} images, joint pass", pixels, 30, refine_neighbors=True
        )
        for name, points in maps.items():
            recall = neighbor_recall(pixels, points, 10, n_queries=1000)
            bench.record(
                f"{size:,} images, {name}", error=error(pixels, points), recall_of_10=recall
            )


def texts(bench: Bench) -> None:
    rows = data.glosses(bench.size(20_000, 2000))
    oracle = lloe.VectorOracle(rows, "cosine")
    bench.embed(f"{rows.shape[0]:,} WordNet definitions", oracle, 30)
    bench.record("LSA", error=error(oracle, principal_components(rows, 30)))


def graph(bench: Bench) -> None:
    edges = data.wordnet()
    oracle, dimension = lloe.GraphOracle(edges), bench.size(30, 5)
    bench.embed("WordNet's nouns", oracle, dimension, reference_size=bench.size(None, 300))
    landmarks = bench.size(1000, 100)
    bench.record(
        f"landmark MDS, {landmarks} landmarks",
        error=error(oracle, landmark_mds(edges, dimension, landmarks, bench.seed)),
    )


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


CASES = (
    budgets,
    wrong_answers,
    error_against_questions,
    fashion,
    texts,
    graph,
    many_dimensions,
    clusters,
)

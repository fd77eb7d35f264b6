"""The budget sweep: error from the least budget upward, and as the items grow in number."""

import lloe_native as lloe
import numpy as np
from data import fashion, judge
from harness import Array, Bench, ball, error, panels, random_triplets


def _data(name: str, size: int, dimension: int, seed: int) -> Array:
    if name == "Fashion-MNIST":
        return np.float32(fashion()[np.random.default_rng(seed).permutation(70_000)[:size]])
    if name == "ball":
        return ball(size, dimension, seed)
    width = 5 * dimension
    return np.random.default_rng(seed).normal(size=(size, width)) / np.arange(1, width + 1)


def _error(bench: Bench, truth: Array, oracle: object, dimension: int, each: int) -> float:
    budget = each * len(truth) + 16  # the least budget holds back sixteen control questions
    result = lloe.embed(oracle, dimension, max_comparisons=budget, random_state=bench.seed)
    return error(truth, result)


def rising(bench: Bench) -> None:
    """Beside `fit` on as many random triplets, where those are few enough to fit quickly."""
    cases = bench.size(
        [
            ("ball", 100, 2, 0, 1000),
            ("ball", 1000, 5, 0, 300),
            ("ball", 1000, 5, 0.1, 500),
            ("Fashion-MNIST", 1000, 30, 0, 1200),
            ("decaying spectrum", 10_000, 8, 0, 200),
            ("ball", 200_000, 3, 0, 120),
        ],
        [("ball", 100, 2, 0, 100), ("decaying spectrum", 300, 3, 0.1, 100)],
    )
    figure, axes = panels(2, len(cases) // 2)
    for ax, (name, size, dimension, flip, most) in zip(axes.flat, cases, strict=True):
        truth = _data(name, size, dimension, bench.seed)
        callback = judge(truth, "flip" if flip else "none", flip)
        costs = (
            np.geomspace(2 * (dimension + 1), most, 5 if size > 10_000 else 9).round().astype(int)
        )
        ours = [
            _error(bench, truth, callback if flip else truth, dimension, each) for each in costs
        ]
        random = [
            error(truth, lloe.fit(rows, dimension, n_items=size, random_state=bench.seed))
            for each in costs[costs * size <= 2_000_000]
            for rows in [random_triplets(callback, each * size, bench.seed)]
        ]
        title = f"{name}, n = {size:,}, d = {dimension}" + f", {flip:.0%} flipped" * (flip > 0)
        bench.record(
            title,
            questions_per_item=costs.tolist(),
            errors=ours,
            largest_rise=float(np.diff(ours).max()),
            worst_against_random=float(np.max(np.divide(ours[: len(random)], random))),
        )
        ax.loglog(costs, np.maximum(ours, 1e-5), "o-", label="embed")
        ax.loglog(costs[: len(random)], random, "s-", label="random triplets and fit")
        ax.set(xlabel="questions an item", ylabel="triplet error")
        ax.set_title(title, fontsize=10)
        ax.set_xticks(costs[::2], map(str, costs[::2]))
        ax.set_xticks([], minor=True)
    axes[0, 0].legend()
    bench.save(figure, "budget_sweep")


def growing(bench: Bench) -> None:
    """The same questions an item, on either side of the most that a joint fit holds."""
    sizes = bench.size((1000, 15_000, 15_001, 50_000, 120_000, 200_000), (300, 1000))
    for name, dimension, each in (("ball", 3, 32), ("decaying spectrum", 4, 100)):
        truths = (_data(name, size, dimension, bench.seed) for size in sizes)
        errors = [_error(bench, truth, truth, dimension, each) for truth in truths]
        step = float(np.max(np.divide(errors[1:], errors[:-1])))
        bench.record(f"{name}, {each} an item", items=sizes, errors=errors, largest_step=step)


CASES = (rising, growing)

"""Clean data that fits: the reference, the shells and the callback."""

import time

import lloe_native as lloe
import numpy as np
from baselines import paper_lsoe, paper_placement
from data import judge
from harness import SHAPES, Array, Bench, ball, error, in_process_of_its_own, memory_mb, timed


def _whole_call(shape: str, size: int, seed: int) -> dict[str, float]:
    truth = SHAPES[shape](size, 30, seed)
    run = timed(lambda: lloe.embed(truth, 30, random_state=seed, n_jobs=2))
    extra = memory_mb("VmHWM") - 2 * truth.nbytes / 1e6
    return {
        "seconds": run.seconds,
        "error": error(truth, run.value),
        "mb_beyond_input_and_output": extra,
    }


def million(bench: Bench) -> None:
    size = bench.size(1_000_000, 50_000)
    for shape in SHAPES:
        bench.record(
            f"{shape}, {size:,} items",
            **in_process_of_its_own(__name__, "_whole_call", shape, size, bench.seed),
        )


def against_the_paper(bench: Bench) -> None:
    size, sample = bench.size((301_000, 6000), (31_000, 2000))
    for shape, dimension in bench.size([("ball", 30), ("blobs", 30), ("ball", 5)], [("ball", 5)]):
        _both_phases(
            bench, f"{shape}, d = {dimension}", SHAPES[shape](size, dimension, bench.seed), sample
        )


def _both_phases(bench: Bench, name: str, truth: Array, sample: int) -> None:
    first, dimension, rest = truth[:1000], truth.shape[1], np.arange(1000, len(truth))
    paper = timed(lambda: paper_lsoe(first, 1000, dimension, bench.seed)[0])
    bench.record(
        f"L-SOE as written, {name}", seconds=paper.seconds, error=error(first, paper.value)
    )
    cold = timed(lambda: paper_placement(truth, paper.value, range(1000, sample))[0])
    bench.record(
        f"placement as written, {name}",
        items_per_cpu_second=(sample - 1000) / cold.seconds,
        error=error(truth[1000:sample], cold.value),
    )
    oracle, seconds = lloe.VectorOracle(truth), []
    for jobs in (1, 2):
        ours = timed(
            lambda jobs=jobs: lloe.embed(
                first, dimension, method="lsoe", random_state=bench.seed, n_jobs=jobs
            ),
            3,
        )
        bench.record(
            f"L-SOE, {name}, {jobs} threads", seconds=ours.seconds, error=error(first, ours.value)
        )
        placed = timed(lambda jobs=jobs, ours=ours: ours.value.place(oracle, rest, n_jobs=jobs), 3)
        seconds.append(placed.seconds)
    bench.record(
        f"placement, {name}",
        items_per_cpu_second=len(rest) / seconds[0],
        two_threads_against_one=seconds[0] / seconds[1],
        error=error(truth[1000:], placed.value),
    )


def lsoe(bench: Bench) -> None:
    seeds = range(bench.seed, bench.seed + bench.size(50, 3))
    for dimension in (2, 3, 5, 30):
        truths = {seed: ball(1000, dimension, seed) for seed in seeds}
        errors = [
            error(X, lloe.embed(X, dimension, method="lsoe", random_state=seed))
            for seed, X in truths.items()
        ]
        bench.record(f"ball, d = {dimension}, {len(seeds)} seeds", worst_error=max(errors))
    size = bench.size(20_000, 3000)
    bench.embed(f"ball, d = 30, {size:,} items", ball(size, 30, bench.seed), 30, method="lsoe")


def callback(bench: Bench) -> None:
    truth = ball(bench.size(100_000, 5000), 30, bench.seed)
    answer, spent = judge(truth).compare, []

    def compare(a: Array, b: Array, c: Array) -> Array:
        started = time.perf_counter()
        answers = answer(a, b, c)
        spent.append(time.perf_counter() - started)
        return answers

    run = timed(
        lambda: lloe.embed(lloe.CallbackOracle(compare, len(truth)), 30, random_state=bench.seed)
    )
    others = np.setdiff1d(range(len(truth)), run.value.reference_items)
    bench.record(
        f"{len(truth):,} items",
        own_ns_per_question=1e9 * (run.seconds - sum(spent)) / run.value.report.n_comparisons,
        calls=len(spent),
        questions_per_placed_item=run.value.place(truth, others).report.n_comparisons / len(others),
    )


def cannot_tell(bench: Bench) -> None:
    truth = ball(bench.size(20_000, 2500), 10, bench.seed)
    for fault in ("question", "pair"):
        bench.embed(f"30% by {fault}", judge(truth, fault, 0.3), 10, truth)


CASES = (million, against_the_paper, lsoe, callback, cannot_tell)

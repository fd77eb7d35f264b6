"""A judge who costs money: features, rankings, few batches and calls in flight."""

import asyncio
import tempfile
from collections.abc import Callable
from typing import Any

import data
import lloe_native as lloe
import numpy as np
from baselines import principal_components
from harness import (
    Array,
    Bench,
    ball,
    error,
    in_process_of_its_own,
    memory_mb,
    random_triplets,
    timed,
)
from scipy.spatial.distance import cdist
from suite_studies import things


def _unit(rows: Array) -> Array:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def _in_batches(
    answer: Callable[[Array], Array], sizes: list[int], *settings: Any, **options: Any
) -> lloe.Embedding:
    with tempfile.TemporaryDirectory() as folder:
        study = lloe.Study(f"{folder}/study", *settings, **options)
        for size in sizes:
            batch = study.ask(size)
            study.tell(batch.ids, answer(batch.items))
        return study.fit()


def features(bench: Bench) -> None:
    parts = (
        np.load(bench.study(f"things/{name}.npy")).astype(float) for name in ("clip", "word2vec")
    )
    rows, (train, test) = (
        np.hstack([_unit(part - part.mean(axis=0)) for part in parts]),
        things(bench),
    )
    noise = np.random.default_rng(bench.seed).normal(size=rows.shape)
    bench.record("THINGS, the features alone", accuracy=1 - error(test, rows))
    for count in bench.size((10_000, 30_000, 108_000), (10_000,)):
        runs = [
            timed(
                lambda own=own, count=count: lloe.fit(
                    train[:count], 20, features=own, random_state=bench.seed
                )
            )
            for own in (rows, None, noise)
        ]
        with_them, without, with_noise = (run.value.score(test) for run in runs)
        bench.record(
            f"THINGS, {count:,} answers",
            accuracy=with_them,
            seconds=runs[0].seconds,
            without=without,
            with_noise=with_noise,
        )


def texts(bench: Bench) -> None:
    """The judge is a larger model's cosine, with a bonus within a class of nouns, and noise."""
    rng, size = np.random.default_rng(bench.seed), bench.size(5000, 500)
    known = data.sentence_embeddings("all-mpnet-base-v2", 13)
    chosen = rng.permutation(len(known))[: size + size // 5]
    rows, classes = (
        data.sentence_embeddings()[::13][chosen],
        data.lexicographer_files()[::13][chosen],
    )
    likeness = known[chosen] @ known[chosen[:size]].T + 0.15 * (classes[:, None] == classes[:size])
    np.fill_diagonal(likeness, -1)

    def ranked(items: Array) -> Array:
        seen = likeness[items[:, :1], items[:, 1:]]
        return np.argsort(-seen - 0.03 * rng.normal(size=seen.shape), axis=1)

    def record(name: str, points: Array, **figures: float) -> None:
        for part, own in (("", np.arange(size // 5)), ("new_", np.arange(size, len(points)))):
            apart, truth = cdist(points[own], points[:size]), likeness[own]
            apart[truth == -1] = np.inf
            a, (b, c) = rng.integers(0, len(own), 100_000), rng.integers(0, size, (2, 100_000))
            figures[f"{part}error"] = float(
                np.mean((apart[a, b] < apart[a, c]) != (truth[a, b] > truth[a, c]))
            )
            found, wanted = apart.argsort(axis=1)[:, :10], (-truth).argsort(axis=1)[:, :10]
            figures[f"{part}recall"] = float(
                (found[:, :, None] == wanted[:, None]).sum() / found.size
            )
        bench.record(name, **figures)

    record("the features alone", rows)
    record(
        "their 128 principal components, at unit length", principal_components(rows, 128, unit=True)
    )
    options = {"features": rows[:size], "random_state": bench.seed}
    judge = lloe.CallbackOracle(lambda *abc: ranked(np.column_stack(abc))[:, 0] == 0, size)
    for name, call in {
        "rankings of 8": lambda: _in_batches(ranked, [size] * 4, size, 128, "ranking", **options),
        "triplets": lambda: _in_batches(
            lambda items: ranked(items)[:, 0], [size] * 4, size, 128, **options
        ),
        "triplets through embed": lambda: lloe.embed(
            judge, 128, max_comparisons=4 * size, **options
        ),
    }.items():
        run = timed(call)
        record(
            f"{4 * size:,} {name}",
            np.r_[run.value.points, run.value.transform(rows[size:])],
            seconds=run.seconds,
        )


def _many_items(size: int, seed: int) -> dict[str, float]:
    rng, rows = np.random.default_rng(seed), np.array(data.sentence_embeddings()[:size])
    # The judge weighs the features otherwise, and knows something that they lack.
    truth = _unit(rows @ (rng.normal(size=(384, 384)) * np.arange(1, 385) ** -0.5))
    truth = np.c_[truth, 0.25 * rng.normal(size=(size, 3))].astype(np.float32)
    with tempfile.TemporaryDirectory() as folder:
        study = lloe.Study(
            f"{folder}/study", size, 128, "ranking", features=rows, random_state=seed
        )
        for _ in range(2):
            batch = study.ask(size)
            apart = [
                np.linalg.norm(truth[batch.items[:, 0]] - truth[one], axis=1)
                for one in batch.items.T[1:]
            ]
            study.tell(
                batch.ids, np.argsort(apart + 0.02 * rng.normal(size=np.shape(apart)), axis=0).T
            )
        del study
        fit = timed(lambda: lloe.Study.open(f"{folder}/study").fit())
        ask = timed(lambda: lloe.Study.open(f"{folder}/study").ask(size // 2))
    return {
        "ask_seconds": ask.seconds,
        "fit_seconds": fit.seconds,
        "peak_mb": memory_mb("VmHWM"),
        "transformed_a_second": size / timed(lambda: fit.value.transform(rows), 3).seconds,
        "held_out_error": fit.value.report.held_out_error,
        "of_the_features": fit.value.report.feature_error,
    }


def many_items(bench: Bench) -> None:
    size = bench.size(50_000, 1000)
    data.sentence_embeddings()  # skips the case if they are missing
    bench.record(
        f"{size:,} items, {2 * size:,} rankings",
        **in_process_of_its_own(__name__, "_many_items", size, bench.seed),
    )


def five_batches(bench: Bench) -> None:
    size = bench.size(1000, 200)
    for dimension, each, fault, rate in (
        (5, 100, "none", 0),
        (5, 100, "flip", 0.1),
        (30, 500, "flip", 0.1),
        (5, 100, "logistic", 0.3),
    ):
        judge = data.judge(truth := ball(size, dimension, bench.seed), fault, rate)
        run = timed(
            lambda judge=judge, d=dimension, each=each: _in_batches(
                lambda items: (judge.compare(*items.T) > 0).astype(int),
                [size * each // 5] * 5,
                size,
                d,
                random_state=bench.seed,
            )
        )
        random = lloe.fit(
            random_triplets(judge, size * each, bench.seed), dimension, random_state=bench.seed
        )
        bench.record(
            f"d = {dimension}, {each} an item, {fault} {rate}",
            error=error(truth, run.value),
            random=error(truth, random),
            seconds=run.seconds,
        )


def in_flight(bench: Bench) -> None:
    """Three calls in a hundred fail, and take as long as the others."""
    rng, apart = np.random.default_rng(bench.seed), cdist(*[ball(500, 5, bench.seed)] * 2)
    for seconds, count in bench.size(
        ((1.0, 1000), (0.1, 5000), (0.05, 2000), (0.02, 10_000)), ((0.02, 1000),)
    ):

        async def judge(anchor: int, options: list[int], seconds: float = seconds) -> Array:
            await asyncio.sleep(seconds)
            if rng.random() < 0.03:
                raise ConnectionError
            return apart[anchor, options].argsort()

        with tempfile.TemporaryDirectory() as folder:
            study = lloe.Study(f"{folder}/study", 500, 5, "ranking", random_state=bench.seed)
            run = timed(lambda study=study, count=count: study.run(judge, count, concurrency=50))
        bench.record(
            f"{count:,} calls of {seconds} s",
            over_the_judges_time=run.seconds / (count / 0.97 * seconds / 50),
        )


CASES = (features, texts, many_items, five_batches, in_flight)

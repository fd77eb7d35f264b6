"""Every oracle, metric, kind of comparison, loss and command, small and large, on each level."""

import contextlib
import io
import os
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import lloe_native as lloe
import numpy as np
import pandas as pd
from data import judge
from harness import Array, Bench, ball, in_process_of_its_own, random_triplets, timed
from lloe_native import Comparisons
from lloe_native.cli import main
from scipy import sparse
from scipy.spatial.distance import cdist

Work = Iterator[tuple[str, Callable[[], Any]]]


def _nearest(truth: Array, count: int) -> Array:
    from sklearn.neighbors import NearestNeighbors

    return NearestNeighbors(n_neighbors=count).fit(truth).kneighbors(return_distance=False)


def _oracles(truth: Array) -> Work:
    size, dimension = truth.shape
    near = _nearest(truth, 10)
    oracles = {
        metric: lloe.VectorOracle(truth, metric) for metric in ("euclidean", "cosine", "manhattan")
    }
    oracles["float32"] = lloe.VectorOracle(np.float32(truth))
    oracles["Fortran order"] = lloe.VectorOracle(np.asfortranarray(truth))
    oracles["sparse"] = lloe.VectorOracle(sparse.csr_array(truth))
    oracles["graph"] = lloe.GraphOracle(
        sparse.csr_array((np.ones(near.size), near.ravel(), np.arange(size + 1) * 10), (size, size))
    )
    oracles["callback"] = judge(truth)
    if size <= 20_000:
        oracles["matrix"] = lloe.MatrixOracle(
            np.concatenate([np.float32(cdist(part, truth)) for part in np.array_split(truth, 20)])
        )
    for name, oracle in oracles.items():
        yield f"embed, {name}", partial(lloe.embed, oracle, dimension, random_state=0)


def _fits(truth: Array) -> Work:
    size, dimension = truth.shape
    rows = random_triplets(judge(truth), 30 * size, 0)
    for loss in ("auto", "soe", "ste", "tste", "ckl", "gnmds"):
        yield f"fit, {loss}", partial(lloe.fit, rows, dimension, loss=loss, random_state=0)
    shown = (
        np.arange(0, 10 * size)[:, None]
        + np.random.default_rng(0).integers(1, size // 6, (10 * size, 6)).cumsum(axis=1)
    ) % size
    apart = np.stack(
        [np.linalg.norm(truth[shown] - truth[shown[:, [k]]], axis=2) for k in range(4)], axis=2
    )
    spread = apart[:, :3, :3].sum(axis=2)
    kinds = {
        "quadruplets": partial(
            Comparisons.from_quadruplets, shown[:, :4], apart[:, 0, 1] < apart[:, 2, 3]
        ),
        "odd one out": partial(Comparisons.from_odd_one_out, shown[:, :3], spread.argmax(axis=1)),
        "most central": partial(Comparisons.from_most_central, shown[:, :3], spread.argmin(axis=1)),
        "rankings": partial(
            Comparisons.from_rankings, np.take_along_axis(shown, apart[:, :, 0].argsort(axis=1), 1)
        ),
        "dissimilarities": partial(Comparisons.from_dissimilarities, apart[:, 0, 1], shown[:, :2]),
        "neighbours": partial(Comparisons.from_neighbors, _nearest(truth, 15)),
    }
    for kind, build in kinds.items():
        yield (
            f"fit, {kind}",
            lambda build=build: lloe.fit(build(), dimension, loss="soe", random_state=0),
        )


def _commands(truth: Array) -> Work:
    size, dimension = truth.shape
    with tempfile.TemporaryDirectory() as folder:
        np.save(f"{folder}/X.npy", truth)
        pd.DataFrame(
            random_triplets(judge(truth), 30 * size, 0), columns=["head", "winner", "loser"]
        ).to_csv(f"{folder}/answers.csv", index=False)
        for line in (
            f"demo -n {size} -d {dimension}",
            f"embed @X.npy -d {dimension} -o @points.npy --placer @placer",
            "place @placer @X.npy -o @placed.csv",
            f"fit @answers.csv -d {dimension} --loss soe -o @points.csv",
            "score @points.csv @answers.csv",
            "plot @points.csv -o @map.png",
        ):
            yield (
                f"lloe {line.split()[0]}",
                partial(_command, [word.replace("@", f"{folder}/") for word in line.split()]),
            )


def _command(words: list[str]) -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        if main(words):
            raise RuntimeError(f"lloe {' '.join(words)} failed")


def _times(size: int, dimension: int, seed: int) -> dict[str, float]:
    truth = ball(size, dimension, seed)
    return {
        name: timed(call, 3 if size * dimension <= 1000 else 1).seconds
        for group in (_oracles, _fits, _commands)
        for name, call in group(truth)
    }


def _record(bench: Bench, dimension: int, sizes: tuple[int, ...], level: str) -> None:
    environment = os.environ | {"LLOE_CPU_LEVEL": level}
    times = [
        in_process_of_its_own(
            __name__, "_times", size, dimension, bench.seed, environment=environment
        )
        for size in sizes
    ]
    for name in times[0]:
        figures = {
            f"seconds_at_{size}": found[name]
            for size, found in zip(sizes, times, strict=True)
            if name in found
        }
        if len(figures) == 3:
            figures["growth"] = times[2][name] / times[1][name]
        bench.record(name, level=level, d=dimension, **figures)


def sizes(bench: Bench) -> None:
    """At 100 items, at a large size, and at ten times that."""
    for dimension, large in bench.size({2: 2000, 10: 1000, 30: 500, 100: 200}, {2: 200}).items():
        _record(bench, dimension, (100, large, 10 * large), lloe.cpu_level)


def levels(bench: Bench) -> None:
    ladder = ["baseline", "v3", "v4"]
    for level in ladder[: ladder.index(lloe.cpu_level) + 1]:
        _record(bench, *bench.size((30, (1000,)), (2, (100,))), level)


CASES = (sizes, levels)

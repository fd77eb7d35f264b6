"""Collected comparisons, beside cblearn."""

import json
import tempfile

import lloe_native as lloe
import numpy as np
import pandas as pd
from baselines import cblearn
from data import MissingDataError, judge
from harness import (
    Array,
    Bench,
    ball,
    blobs,
    error,
    in_process_of_its_own,
    memory_mb,
    random_triplets,
    timed,
)
from scipy.spatial import KDTree

LOSSES = ("soe", "ste", "tste", "ckl", "gnmds")


def _studies(bench: Bench) -> dict[str, tuple[Array, Array]]:
    """Training and test triplets, with every vote a row."""
    sparse = random_triplets(
        judge(blobs(400, 6, bench.seed, cluster_std=3), "logistic", 0.2), 57_000, bench.seed
    )
    found = {"simulated, 400 items and 7,000 answers": (sparse[:7000], sparse[7000:])}
    if bench.studies is None:
        return found

    def votes(part: str) -> Array:
        table = json.loads((bench.studies / f"material/answers_processed_{part}.json").read_text())
        return lloe.Comparisons.from_triplets(table["answers"], table["agreement"]).rows[
            :, [0, 1, 3]
        ]

    def faces(part: str) -> Array:
        path = bench.studies / "cfd_faces/cfd36_triplets_individual.csv"
        return lloe.read_comparisons(path, where={"sampleSet": part}).rows[:, [0, 1, 3]]

    columns = [*(f"triplet_object_{k}" for k in (1, 2, 3)), "chosen_center"]
    cars = lloe.read_comparisons(
        bench.studies / "cars/survey_data.csv", kind="most_central", columns=columns
    )
    train = np.random.default_rng(bench.seed).random(len(cars)) < 0.7
    found["faces"] = faces("train"), faces("test")
    found["cars"] = cars[train].rows[:, [0, 1, 3]], cars[~train].rows[:, [0, 1, 3]]
    if not bench.quick:
        found["material"] = votes("train"), votes("test")
    return found


def studies(bench: Bench) -> None:
    for name, (train, test) in _studies(bench).items():
        for dimension in bench.size((2, 10), (2,)):
            for loss in ("auto", *bench.size(LOSSES, ("ste",))):
                _one_loss(
                    bench,
                    f"{name}, d = {dimension}, {loss}",
                    train,
                    lloe.Comparisons.from_triplets(test),
                    dimension,
                    loss,
                )


def _one_loss(
    bench: Bench, name: str, train: Array, test: lloe.Comparisons, dimension: int, loss: str
) -> None:
    ours = timed(
        lambda: lloe.fit(train, dimension, loss=loss, random_state=bench.seed, n_jobs=1), 3
    )
    figures = {"accuracy": ours.value.score(test), "seconds": ours.seconds}
    if loss != "auto":
        try:
            points, seconds = cblearn(bench, train, loss, dimension)
            figures |= {
                "cblearn_accuracy": 1 - error(test, points),
                "cblearn_seconds": seconds,
                "speedup": seconds / ours.seconds,
            }
        except MissingDataError as missing:
            figures["cblearn"] = str(missing)
    bench.record(name, **figures)


def thirty_dimensions(bench: Bench) -> None:
    size = bench.size(1000, 200)
    truth = ball(size, 30, bench.seed)
    rows = random_triplets(judge(truth), 200 * size, bench.seed)
    for loss in ("soe", "auto"):
        run = timed(lambda loss=loss: lloe.fit(rows, 30, loss=loss, random_state=bench.seed), 3)
        bench.record(loss, seconds=run.seconds, error=error(truth, run.value))
    points, seconds = cblearn(bench, rows, "soe", 30, n_init=1)
    bench.record("cblearn, one start of SOE", seconds=seconds, error=error(truth, points))


def _large_fit(size: int, seed: int) -> dict[str, float]:
    truth = ball(size, 2, seed)
    rows = random_triplets(judge(truth), 100 * size, seed)
    run = timed(lambda: lloe.fit(rows, 2, random_state=seed))
    return {"seconds": run.seconds, "error": error(truth, run.value), "peak_mb": memory_mb("VmHWM")}


def large(bench: Bench) -> None:
    size = bench.size(50_000, 2000)
    bench.record(
        f"{100 * size:,} triplets",
        **in_process_of_its_own(__name__, "_large_fit", size, bench.seed),
    )


def neighbours(bench: Bench) -> None:
    truth = np.random.default_rng(bench.seed).random((bench.size(20_000, 2000), 2))
    lists = KDTree(truth).query(truth, 31)[1]
    for ordered in (False, True):
        study = lloe.Comparisons.from_neighbors(lists, ordered=ordered)
        run = timed(lambda study=study: lloe.fit(study, 2, random_state=bench.seed))
        bench.record(f"ordered={ordered}", seconds=run.seconds, error=error(truth, run.value))


def reading(bench: Bench) -> None:
    count = bench.size(5_000_000, 100_000)
    names = np.array([f"image_{k:05}.jpg" for k in range(50_000)], object)
    rows = names[np.random.default_rng(bench.seed).integers(0, len(names), (count, 3))]
    with tempfile.TemporaryDirectory() as folder:
        frame = pd.DataFrame(rows, columns=["head", "winner", "loser"])
        for size in (count // 10, count):
            frame[:size].to_csv(path := f"{folder}/study.csv", index=False)
            bench.record(
                f"{size:,} labelled rows",
                seconds=timed(lambda path=path: lloe.read_comparisons(path)).seconds,
                pandas_seconds=timed(lambda path=path: pd.read_csv(path, dtype="category")).seconds,
            )
        for k in range(files := bench.size(1000, 100)):
            frame[200 * k : 200 * (k + 1)].to_csv(f"{folder}/person_{k}.csv", index=False)
        run = timed(lambda: lloe.read_comparisons(f"{folder}/person_*.csv"))
        bench.record(f"{files:,} files of 200 rows", seconds=run.seconds)


CASES = (studies, thirty_dimensions, large, neighbours, reading)

"""Real data, which fits no dimension exactly, beside PCA and beside an earlier build."""

import contextlib
import io
import os
import tempfile
from pathlib import Path
from typing import Any

import data
import lloe_native as lloe
import numpy as np
from baselines import landmark_mds, principal_components
from harness import Bench, ball, error, in_process_of_its_own, memory_mb, timed
from lloe_native.metrics import neighbor_recall


def _oracle(source: str, size: int | None) -> Any:
    if source.endswith(".npy"):
        return lloe.VectorOracle(np.load(source, mmap_mode="r").reshape(-1, 784))
    name, _, form = source.partition(", ")
    if name == "WordNet":
        return lloe.GraphOracle(data.wordnet())
    if name == "TF-IDF":
        return lloe.VectorOracle(data.glosses(size or 20_000), "cosine")
    if name == "texts":
        return lloe.VectorOracle(data.sentence_embeddings()[:size], form)
    if name == "ball":
        return lloe.VectorOracle(ball(size or 20_000, 10, 0), form)
    pixels = data.fashion()[:size]
    if form == "matrix":
        unit = pixels / np.linalg.norm(pixels, axis=1, keepdims=True)
        return lloe.MatrixOracle(np.float32(1 - unit @ unit.T))
    return lloe.VectorOracle(pixels.astype(form))


def _quality(oracle: Any, points: Any) -> dict[str, float]:
    queries = 200 if oracle.n_items > 200_000 or isinstance(oracle, lloe.GraphOracle) else 1500
    recall = neighbor_recall(oracle, points, 10, n_queries=queries)
    return {"error": error(oracle, points), "recall_of_10": recall}


def _embed(
    source: str, size: int | None, dimension: int, options: dict[str, Any]
) -> dict[str, float]:
    oracle = _oracle(source, size)
    run = timed(lambda: lloe.embed(oracle, dimension, n_jobs=2, **options), 5 if size == 100 else 1)
    figures = {
        "seconds": run.seconds,
        "cpu_seconds": run.cpu_seconds,
        "peak_mb": memory_mb("VmHWM"),
    }
    return figures | _quality(oracle, run.value)


def _case(
    bench: Bench,
    source: str,
    dimension: int,
    size: int | None = None,
    pca: bool = True,
    **options: Any,
) -> None:
    oracle, options = _oracle(source, size), options | {"random_state": bench.seed}
    joint = "refine_neighbors" in options
    name = (
        f"{Path(source).stem}, {oracle.n_items:,} items, d = {dimension}" + ", joint pass" * joint
    )
    builds = {"": None}
    if bench.earlier and not (joint and oracle.n_items > bench.size(20_000, 0)):
        builds[", earlier build"] = os.environ | {"PYTHONPATH": str(bench.earlier)}
    for build, environment in builds.items():
        arguments = source, size, dimension, options
        bench.record(
            name + build,
            **in_process_of_its_own(__name__, "_embed", *arguments, environment=environment),
        )
    if pca and not joint:
        rows = data.glosses(size or 20_000) if source == "TF-IDF" else oracle.data
        run = timed(
            lambda: principal_components(
                rows, dimension, unit="texts" in source or source == "TF-IDF"
            )
        )
        bench.record(f"{name}, PCA", seconds=run.seconds, **_quality(oracle, run.value))


def images(bench: Bench) -> None:
    size = bench.size(None, 3000)
    _case(bench, "Fashion-MNIST, uint8", 30, size)
    _case(bench, "Fashion-MNIST, float32", 30, size, pca=False)
    _case(bench, "Fashion-MNIST, uint8", 30, size, refine_neighbors=True)
    for dimension in (2, 30):
        _case(bench, "Fashion-MNIST, uint8", dimension, 100)


def million_images(bench: Bench) -> None:
    with tempfile.TemporaryDirectory(dir=bench.folder) as folder:
        data.shifted_fashion(source := Path(folder, "shifted images.npy"), bench.size(15, 1))
        _case(bench, str(source), 30, out=f"{folder}/points.npy")
        _case(bench, str(source), 30, refine_neighbors=True)


def texts(bench: Bench) -> None:
    size = bench.size(None, 3000)
    _case(bench, "texts, cosine", 32, size)
    _case(bench, "texts, euclidean", 32, size, pca=False)
    _case(bench, "texts, cosine", 32, size, refine_neighbors=True)


def wider_texts(bench: Bench) -> None:
    for dimension in bench.size((64, 128), (64,)):
        _case(bench, "texts, cosine", dimension, bench.size(None, 3000))


def other_oracles(bench: Bench) -> None:
    _case(bench, "TF-IDF", 30, bench.size(None, 2000))
    _case(bench, "ball, manhattan", 10, bench.size(None, 2000), pca=False)
    _case(bench, "Fashion-MNIST, matrix", 30, bench.size(10_000, 1000), pca=False)
    _case(bench, "WordNet", 30, pca=False)
    edges, landmarks = data.wordnet(), bench.size(1000, 100)
    run = timed(lambda: landmark_mds(edges, 30, landmarks, bench.seed))
    bench.record(
        f"landmark MDS, {landmarks} landmarks",
        seconds=run.seconds,
        error=error(lloe.GraphOracle(edges), run.value),
    )


def interfaces(bench: Bench) -> None:
    """The same images through everything that users call."""
    from distributed import Client, LocalCluster
    from lloe_native.cli import main
    from lloe_native.sklearn import LLOE

    pixels, seed = data.fashion()[: bench.size(None, 3000)], bench.seed
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        Client(cluster) as client,
    ):
        np.save(source := f"{folder}/X.npy", pixels)
        model, out, saved = LLOE(30, random_state=seed), f"{folder}/out.npy", f"{folder}/placer"
        calls = {
            "embed": lambda: lloe.embed(pixels, 30, random_state=seed),
            "lloe embed": lambda: main(["embed", source, "-d", "30", "-o", out, "--placer", saved]),
            "lloe place": lambda: main(["place", saved, source, "-o", out]),
            "lloe place, to CSV": lambda: main(["place", saved, source, "-o", f"{folder}/out.csv"]),
            "LLOE.fit": lambda: model.fit(pixels),
            "LLOE.transform": lambda: model.transform(pixels),
            "Dask, two workers": lambda: lloe.embed(pixels, 30, client=client, random_state=seed),
        }
        for name, call in calls.items():
            with contextlib.redirect_stdout(io.StringIO()):
                seconds = timed(call, 3).seconds
            bench.record(name, seconds=seconds)
        placer, rows = lloe.load(saved), iter(pixels)
    bench.record(
        "a loaded Placer",
        items_per_cpu_second=len(pixels)
        / timed(lambda: placer.place(pixels, n_jobs=1), 3).cpu_seconds,
        microseconds_for_one=1e6 * timed(lambda: placer.place(next(rows)), 999).seconds,
    )


CASES = (images, million_images, texts, wider_texts, other_oracles, interfaces)

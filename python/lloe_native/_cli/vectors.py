"""The commands that embed and place vectors."""

import time
from argparse import Namespace

import numpy as np

import lloe_native as lloe

from .._util.labels import index_labels
from .._util.resources import thread_count
from ..oracles import AmbiguousArrayError, as_oracle
from .point_files import (
    POINTS,
    check_outputs,
    labels_path,
    read_features,
    read_vectors,
    write_points,
)


def demo(arguments: Namespace) -> None:
    size, dimension = arguments.items, arguments.dimensions
    print(
        f"Embedding {size:,} items ({arguments.data}) in {dimension} dimensions, from comparisons"
        " alone.",
        flush=True,
    )
    truth = getattr(lloe.datasets, arguments.data)(size, dimension, arguments.seed)
    started = time.perf_counter()
    result = lloe.embed(truth, dimension, random_state=arguments.seed, n_jobs=arguments.jobs)
    seconds = time.perf_counter() - started
    print(result.report)
    print(
        f"\n{seconds:.2f} seconds on {thread_count(arguments.jobs)} threads ({lloe.cpu_level}"
        f" build), held-out error {result.report.held_out_error:.4f}"
    )


def _oracle(arguments: Namespace) -> lloe.Oracle:
    data, kind = read_vectors(arguments.input), arguments.oracle
    if arguments.max_depth is not None and kind != "graph":
        raise ValueError("--max-depth needs --oracle graph")
    if kind in ("matrix", "graph"):
        if arguments.metric or arguments.placer:
            raise ValueError("--metric and --placer apply to vectors only")
        return (
            lloe.MatrixOracle(data)
            if kind == "matrix"
            else lloe.GraphOracle(data, arguments.max_depth)
        )
    if kind or arguments.metric:
        return lloe.VectorOracle(data, arguments.metric or "euclidean")
    try:
        return as_oracle(data)
    except AmbiguousArrayError:
        raise ValueError(
            f"{arguments.input} is square and symmetric with a zero diagonal: say what it holds"
            " with --oracle matrix, graph or vectors"
        ) from None


def embed(arguments: Namespace) -> None:
    others = [(path, ()) for path in (arguments.save, arguments.placer, arguments.journal)]
    check_outputs([arguments.input, arguments.features], (arguments.output, POINTS), *others)
    oracle, direct = _oracle(arguments), arguments.output.endswith(".npy")
    result = lloe.embed(
        oracle,
        arguments.dimensions,
        method=arguments.method,
        refine_neighbors=arguments.refine_neighbors,
        features=arguments.features and read_features(arguments.features),
        max_comparisons=arguments.max_comparisons,
        journal=arguments.journal,
        out=arguments.output if direct else None,
        random_state=arguments.seed,
        n_jobs=arguments.jobs,
    )
    if not direct:
        write_points(result, arguments.output)
    if arguments.save:
        result.save(arguments.save)
    if arguments.placer:
        result.placer(oracle).save(arguments.placer)
    print(result)


def place(arguments: Namespace) -> None:
    check_outputs(
        [arguments.placer, arguments.input],
        (labels_path(arguments.output), ()),
        (arguments.output, POINTS),
    )
    placer = lloe.load(arguments.placer)
    if isinstance(placer, lloe.Embedding) and placer._function is not None:
        features = read_features(arguments.input)
        points = np.atleast_2d(placer.transform(features, n_jobs=arguments.jobs))
        write_points(
            lloe.Embedding(points, lloe.Report(), index_labels(features)), arguments.output
        )
        print(f"Placed {len(points):,} items from their features.")
        return
    if not isinstance(placer, lloe.Placer):
        raise ValueError(
            f"{arguments.placer} is no placer; `lloe embed --placer` saves one, and so does a fit"
            " with --features"
        )
    data = read_vectors(arguments.input)
    data, direct = data[None] if data.ndim == 1 else data, arguments.output.endswith(".npy")
    points = placer.place(data, out=arguments.output if direct else None, n_jobs=arguments.jobs)
    if not direct:
        write_points(lloe.Embedding(points, lloe.Report()), arguments.output)
    print(f"Placed {len(points):,} items in {placer.n_components} dimensions.")

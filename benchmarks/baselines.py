"""What the library is measured against."""

import json
import os
import subprocess
import tempfile
from typing import Any

import numpy as np
from data import MissingDataError
from harness import HERE, Array, Bench
from lloe_native import Comparisons, stages
from scipy.optimize import minimize
from scipy.sparse.csgraph import dijkstra


def paper_lsoe(
    oracle: Any, size: int, dimension: int, seed: int, landmarks: int = 100
) -> tuple[Array, int]:
    """L-SOE as written, on the first items: adjacent triplets, a random start, 1,000 rounds.

    One start, where the paper takes the best of 20. The loss is the library's own vectorised
    kernel, so this is several times faster than the authors' code. Also returns the questions.
    """
    rankings = stages.rank_landmarks(oracle, range(min(landmarks, size)), range(size), n_jobs=1)

    triplets = Comparisons.from_triplets(rankings.triplets)

    def objective(flat: Array) -> tuple[float, Array]:
        value, gradient = stages.soe_loss(flat.reshape(size, dimension), triplets, 0.1, n_jobs=1)
        return value, gradient.ravel()

    start = 100 * np.random.default_rng([seed, 2]).random(size * dimension)
    found = minimize(
        objective, start, jac=True, method="L-BFGS-B", options={"maxiter": 1000, "ftol": 0}
    )
    return found.x.reshape(size, dimension), rankings.n_comparisons


def paper_placement(oracle: Any, reference: Array, items: Any) -> tuple[Array, int]:
    """Shells from 2(d + 1) anchors, and Eq. 2 from a cold start. Also returns the questions."""
    shells = stages.collect_shells(oracle, (range(len(reference)), reference), items, n_jobs=1)
    return stages.solve_shells(shells, n_jobs=1), shells.n_comparisons


def principal_components(rows: Any, dimension: int, unit: bool = False) -> Array:
    """PCA of dense rows or LSA of sparse ones. With `unit`, distance follows cosine."""
    from sklearn.decomposition import PCA, TruncatedSVD
    from sklearn.preprocessing import normalize

    if isinstance(rows, np.ndarray):
        points = PCA(dimension, svd_solver="covariance_eigh").fit_transform(np.float32(rows))
    else:
        points = TruncatedSVD(dimension, random_state=0).fit_transform(rows)
    return normalize(points) if unit else points


def landmark_mds(graph: Any, dimension: int, landmarks: int, seed: int) -> Array:
    """de Silva & Tenenbaum (2004), on true path lengths."""
    chosen = np.random.default_rng(seed).choice(graph.shape[0], landmarks, replace=False)
    squares = dijkstra(graph, directed=False, indices=chosen) ** 2
    among = squares[:, chosen]
    means = among.mean(axis=0)
    values, vectors = np.linalg.eigh((means + means[:, None] - among - means.mean()) / 2)
    return (means - squares.T) @ (vectors[:, -dimension:] / np.sqrt(values[-dimension:])) / 2


def cblearn(
    bench: Bench, triplets: Array, loss: str, dimension: int, **options: Any
) -> tuple[Array, float]:
    """Its points and CPU seconds. It pins NumPy 1.26, so it may live in another environment."""
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := f"{folder}/rows.npy", triplets)
        arguments = json.dumps({"n_components": dimension, "random_state": bench.seed, **options})
        done = subprocess.run(
            [bench.cblearn_python, HERE / "cblearn_peer.py", path, loss, arguments],
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise MissingDataError(
                f"needs cblearn; see --cblearn-python ({done.stderr.splitlines()[-1]})"
            )
        return np.load(path), float(done.stdout)

"""Truth that is independent of the library: plain NumPy, by brute force."""

import os
import subprocess
import sys

import lloe_native as lloe
import numpy as np

ball, blobs = lloe.datasets.ball, lloe.datasets.blobs


def distances(X):
    return np.linalg.norm(X[:, None] - X[None], axis=2)


def gaps(X, a, b, c):
    return np.linalg.norm(X[a] - X[b], axis=-1) - np.linalg.norm(X[a] - X[c], axis=-1)


def questions(n, count, seed=0):
    rows = np.random.default_rng(seed).integers(0, n, (count, 3))
    return rows[(np.diff(np.sort(rows), axis=1) > 0).all(axis=1)]


def error(X, points, count=30_000):
    """Against true positions; a NaN row counts as wrong."""
    a, b, c = questions(len(X), count, 99).T
    truth = np.sign(gaps(np.asarray(X, float), a, b, c))
    return np.mean((truth != np.sign(gaps(np.asarray(points), a, b, c)))[truth != 0])


def triplets(X, count, seed=0, noise=0.0):
    """Rows of (anchor, near, far)."""
    rows = questions(len(X), count, seed)
    blur = noise * np.random.default_rng(seed + 1).logistic(size=len(rows))
    swap = gaps(X, *rows.T) + blur > 0
    rows[swap] = rows[swap][:, [0, 2, 1]]
    return rows


def chance(*columns):
    """A uniform number that is fixed for each row of the columns."""
    mixed = sum(
        np.sin(column * factor)
        for column, factor in zip(columns, (12.9898, 78.233, 37.719), strict=False)
    )
    return (mixed * 43758.5453) % 1


class Judge:
    """A callback that keeps what it was asked. Its mistakes and gaps persist."""

    def __init__(self, X, flip=0.0, unknown=0.0, fail_after=None):
        self.X, self.flip, self.unknown, self.fail_after = X, flip, unknown, fail_after
        self.batches = []
        self.count = 0

    def __call__(self, a, b, c):
        if self.fail_after is not None and self.count >= self.fail_after:
            raise ConnectionError("the judge is away")
        self.batches.append(np.column_stack([a, b, c]))
        self.count += len(a)
        answers = gaps(self.X, a, b, c)
        if self.flip or self.unknown:
            luck = chance(a, np.minimum(b, c), np.maximum(b, c))
            answers = np.where(luck < self.flip, -answers, answers)
            answers[luck > 1 - self.unknown] = np.nan
        return answers

    @property
    def asked(self):
        return np.concatenate(self.batches or [np.empty((0, 3), int)])

    def oracle(self, **options):
        return lloe.CallbackOracle(self, len(self.X), **options)


def python(code, *arguments, **environment):
    """Starts a script that has NumPy, the library and these helpers."""
    prelude = "import sys, numpy as np, lloe_native as lloe\nfrom helpers import *\n"
    return subprocess.Popen(
        [sys.executable, "-c", prelude + code, *map(str, arguments)],
        env=os.environ
        | {"PYTHONPATH": os.pathsep.join([os.path.dirname(__file__), *sys.path])}
        | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def output_of(code, *arguments, **environment):
    process = python(code, *arguments, **environment)
    try:
        out, err = process.communicate(timeout=120)
    finally:
        process.kill()
    assert process.returncode == 0, err
    return out.strip()

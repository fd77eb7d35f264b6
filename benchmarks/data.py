"""Real data for the benchmarks, from Debian's packages, and imperfect judges."""

import gzip
import os
import re
from functools import cache
from pathlib import Path
from typing import Any

import lloe_native as lloe
import numpy as np
from scipy import sparse
from scipy.special import expit

type Array = np.ndarray[Any, Any]


class MissingDataError(Exception):
    """The benchmark is skipped, with this reason."""


def _installed(path: str, package: str) -> Path:
    if not Path(path).exists():
        raise MissingDataError(f"needs Debian's {package}")
    return Path(path)


@cache
def fashion() -> Array:
    folder = _installed("/usr/share/datasets/fashion-mnist", "dataset-fashion-mnist")
    parts = [
        gzip.decompress((folder / f"{part}-images-idx3-ubyte.gz").read_bytes())
        for part in ("train", "t10k")
    ]
    return np.concatenate(
        [np.frombuffer(part, np.uint8, offset=16).reshape(-1, 784) for part in parts]
    )


def shifted_fashion(path: Path, count: int = 15) -> Array:
    """Every image under so many shifts of up to two pixels, in a file."""
    images = fashion().reshape(-1, 28, 28)
    rows = np.lib.format.open_memmap(path, "w+", np.uint8, (count, *fashion().shape))
    shifts = [(down, across) for down in (0, -1, 1) for across in (0, -1, 1, -2, 2)]
    for part, shift in zip(rows, shifts, strict=False):
        part[:] = np.roll(images, shift, (1, 2)).reshape(-1, 784)
    rows.flush()
    return np.load(path, mmap_mode="r").reshape(-1, 784)


def sentence_embeddings(model: str = "all-MiniLM-L6-v2", step: int = 1) -> Array:
    """Of every so many of WordNet's nouns, each as "lemma: definition". The user's cache keeps
    them.
    """
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "lloe-benchmarks")
    if not (path := folder / (f"{model}.npy" if step == 1 else f"{model}-{step}.npy")).exists():
        try:
            from sentence_transformers import SentenceTransformer
        except ImportError:
            raise MissingDataError("needs sentence-transformers") from None
        texts = [
            f"{line.split()[4].replace('_', ' ')}: {line.partition('|')[2].split(';')[0].strip()}"
            for line in _synsets()[::step]
        ]
        encoder = SentenceTransformer(f"sentence-transformers/{model}")
        folder.mkdir(parents=True, exist_ok=True)
        np.save(path, encoder.encode(texts, batch_size=256, normalize_embeddings=True))
    return np.load(path)


def _synsets() -> list[str]:
    lines = _installed("/usr/share/wordnet/data.noun", "wordnet-base").read_text().splitlines()
    return [line for line in lines if not line.startswith(" ")]


def lexicographer_files() -> Array:
    """Each noun's broad class, such as animal or food."""
    return np.array([int(line.split()[1]) for line in _synsets()])


def wordnet() -> Any:
    """The nouns, with an edge from each to its hypernyms."""
    lines = _synsets()
    numbers = {line[:8]: number for number, line in enumerate(lines)}
    edges = [
        (number, numbers[parent])
        for number, line in enumerate(lines)
        for parent in re.findall(r" @i? (\d{8}) n ", line.partition("|")[0])
    ]
    return sparse.csr_array((np.ones(len(edges)), np.transpose(edges)), shape=(len(lines),) * 2)


def tfidf(texts: list[str]) -> Any:
    from sklearn.feature_extraction.text import TfidfVectorizer

    rows = TfidfVectorizer(min_df=2).fit_transform(texts)
    return rows[rows.getnnz(axis=1) > 0]


def fortunes() -> Any:
    folder = _installed("/usr/share/games/fortunes", "fortunes")
    files = sorted(path for path in folder.iterdir() if not path.suffix and path.is_file())
    return tfidf([text for path in files for text in path.read_text("latin-1").split("\n%\n")])


def glosses(count: int = 20_000) -> Any:
    """WordNet's definitions of nouns."""
    lines = _synsets()
    return tfidf([line.partition("|")[2] for line in lines[:: len(lines) // count][:count]])


def downloaded(name: str) -> Any:
    """MNIST or 20 Newsgroups, where there is a network."""
    from sklearn import datasets

    try:
        if name == "mnist":
            return datasets.fetch_openml("mnist_784", as_frame=False, n_retries=1).data.astype(
                np.uint8
            )
        return tfidf(datasets.fetch_20newsgroups(subset="all", n_retries=1).data)
    except OSError as error:
        raise MissingDataError(f"needs a network ({error})") from error


def _chance(*columns: Array) -> Array:
    """A fixed uniform number for each row of the columns."""
    mixed = np.zeros(len(columns[0]), np.uint64)
    for column in (*columns, 1, 2):
        mixed = (mixed + np.uint64(column)) * np.uint64(0xD1342543DE82EF95)
        mixed ^= mixed >> np.uint64(29)
    return (mixed >> np.uint64(11)) / 2.0**53


def judge(truth: Array, fault: str = "none", rate: float = 0.0) -> lloe.CallbackOracle:
    """A NumPy callback whose faults persist: asked again, it answers the same.

    flip: that share of questions is answered wrongly. logistic: errs more near a tie, on the scale
    of `rate` times a typical distance. question, pair: "cannot tell" for that share of either.
    """
    typical = np.sqrt(2 * truth.var(axis=0).sum())

    def compare(a: Array, b: Array, c: Array) -> Array:
        here = truth[a]
        to_b, to_c = truth[b] - here, truth[c] - here
        gap = np.sqrt(np.einsum("ij,ij->i", to_b, to_b)) - np.sqrt(
            np.einsum("ij,ij->i", to_c, to_c)
        )
        if fault == "none":
            return gap
        if fault == "pair":
            blind = [_chance(np.minimum(a, other), np.maximum(a, other)) < rate for other in (b, c)]
            return np.where(blind[0] | blind[1], np.nan, gap)
        limit = expit(-np.abs(gap) / (rate * typical)) if fault == "logistic" else rate
        struck = _chance(a, np.minimum(b, c), np.maximum(b, c)) < limit
        return np.where(struck, np.nan if fault == "question" else -gap, gap)

    return lloe.CallbackOracle(compare, len(truth))

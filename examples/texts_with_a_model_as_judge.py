"""Maps short texts with a pretrained cross-encoder as the judge, under a budget.

    pip install ".[plot]" sentence-transformers
    python examples/texts_with_a_model_as_judge.py [texts.csv] [--budget 3000]

A second run asks the model nothing, and one with a larger budget pays only for the difference.
The sample texts and their topics are model-written; the topics only colour the picture.
"""

import argparse
import csv
from functools import cache
from pathlib import Path

import lloe_native as lloe
import numpy as np
from sentence_transformers import CrossEncoder

parser = argparse.ArgumentParser(
    description="Maps the texts of a CSV file with columns topic, text."
)
parser.add_argument("texts", nargs="?", type=Path, default=Path(__file__).with_name("texts.csv"))
parser.add_argument("--model", default="cross-encoder/ms-marco-MiniLM-L6-v2")
parser.add_argument("--budget", type=int, default=3000)
parser.add_argument("--journal", default="texts.journal")
parser.add_argument("--picture", default="texts.png")
options = parser.parse_args()

with options.texts.open(newline="", encoding="utf-8-sig") as file:
    rows = list(csv.DictReader(file))
texts = [row["text"] for row in rows]
relevance: dict[tuple[int, int], float] = {}


@cache
def model() -> CrossEncoder:
    return CrossEncoder(options.model)


def compare(a: np.ndarray, b: np.ndarray, c: np.ndarray) -> np.ndarray:
    """True where the model finds b the more relevant to a."""
    pairs = list(zip(np.tile(a, 2).tolist(), np.append(b, c).tolist(), strict=True))
    if new := sorted(set(pairs) - relevance.keys()):
        scores = model().predict([(texts[query], texts[passage]) for query, passage in new])
        relevance.update(zip(new, scores, strict=True))
    to_b, to_c = np.reshape([relevance[pair] for pair in pairs], (2, -1))
    return to_b > to_c


oracle = lloe.CallbackOracle(compare, len(texts), max_batch=256, labels=texts, key=options.model)
result = lloe.embed(oracle, 2, max_comparisons=options.budget, journal=options.journal)
print(result)
result.plot(color=[row["topic"] for row in rows]).figure.savefig(options.picture, dpi=110)
print(f"The model scored {len(relevance):,} pairs. Wrote {options.picture}.")

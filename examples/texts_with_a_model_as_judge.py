"""Maps short texts with a reranking model as the judge, and sentence embeddings as features.

    pip install ".[plot]" sentence-transformers
    python examples/texts_with_a_model_as_judge.py [texts.csv] [--calls 300]

A second run asks the model nothing, and one with more calls pays only for the difference.
The sample texts and their topics are model-written; the topics only colour the picture.
"""

import argparse
import csv
from pathlib import Path

import lloe_native as lloe
import numpy as np
from sentence_transformers import CrossEncoder, SentenceTransformer

parser = argparse.ArgumentParser(description="Maps a CSV file with the columns topic and text.")
parser.add_argument("texts", nargs="?", type=Path, default=Path(__file__).with_name("texts.csv"))
parser.add_argument("--judge", default="cross-encoder/ms-marco-MiniLM-L6-v2")
parser.add_argument("--encoder", default="sentence-transformers/all-MiniLM-L6-v2")
parser.add_argument("--calls", type=int, default=300, help="each ranks eight texts")
parser.add_argument("--dimensions", type=int, default=16)
parser.add_argument("--journal", default="texts.journal")
parser.add_argument("--picture", default="texts.png")
parser.add_argument("--new", default="Fry the onions in butter.", help="a text to place afterwards")
options = parser.parse_args()

with options.texts.open(newline="", encoding="utf-8-sig") as file:
    topics = {row["text"]: row["topic"] for row in csv.DictReader(file)}
texts = list(topics)
encoder, reranker = SentenceTransformer(options.encoder), CrossEncoder(options.judge)


def judge(anchor: int, shown: list[int]) -> list[int]:
    """The positions of the texts shown, from the most relevant."""
    ranked = reranker.rank(texts[anchor], [texts[item] for item in shown])
    return [entry["corpus_id"] for entry in ranked]


# The file keeps the features, which another machine might compute with other last digits.
features = None if Path(options.journal).exists() else encoder.encode(texts)
study = lloe.Study(
    options.journal, texts, options.dimensions, "ranking", features=features, key=options.judge
)
study.run(judge, max(options.calls - len(study.comparisons), 0))
for row in study.history:
    print("{n_answers:>8,} calls: {held_out_error:.3f} ± {standard_error:.3f}".format(**row))

print(result := study.fit())
result.plot(color=topics).figure.savefig(options.picture, dpi=110)
point = result.transform(encoder.encode(options.new))
nearest = texts[int(np.linalg.norm(result.points - point, axis=1).argmin())]
print(f"With no call, {options.new!r} is placed beside {nearest!r}. Wrote {options.picture}.")

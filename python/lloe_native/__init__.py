"""Ordinal embedding: coordinates from answers to "is a nearer to b or to c?"."""

from ._native import LEVEL as cpu_level
from ._version import __version__

# Each name loads on first use, so that a server pays only for what it calls.
lazy from . import datasets, metrics, stages
lazy from . import sklearn as sklearn
lazy from ._embed.pipeline import embed
lazy from ._embed.plan import estimate_comparisons
lazy from ._fit.groups import compare_groups
lazy from ._fit.learning import learning_curve
lazy from ._fit.pipeline import fit
lazy from ._load import load
lazy from ._read.studies import read_comparisons
lazy from ._study.results import Questions
lazy from .analyses import GroupComparison, LearningCurve
lazy from .comparisons import Comparisons
lazy from .embedding import Embedding
lazy from .oracles import CallbackOracle, GraphOracle, MatrixOracle, Oracle, VectorOracle
lazy from .placer import Placer
lazy from .report import Report
lazy from .study import Study

__all__ = [
    "CallbackOracle",
    "Comparisons",
    "Embedding",
    "GraphOracle",
    "GroupComparison",
    "LearningCurve",
    "MatrixOracle",
    "Oracle",
    "Placer",
    "Questions",
    "Report",
    "Study",
    "VectorOracle",
    "__version__",
    "compare_groups",
    "cpu_level",
    "datasets",
    "embed",
    "estimate_comparisons",
    "fit",
    "learning_curve",
    "load",
    "metrics",
    "read_comparisons",
    "stages",
]


def __dir__() -> list[str]:
    return __all__

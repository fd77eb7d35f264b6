"""Ordinal embedding: coordinates from answers to "is a nearer to b or to c?"."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ._native import LEVEL as cpu_level
from ._version import __version__

if TYPE_CHECKING:
    from . import datasets, metrics, stages
    from ._embed.pipeline import embed
    from ._embed.plan import estimate_comparisons
    from ._fit.groups import compare_groups
    from ._fit.learning import learning_curve
    from ._fit.pipeline import fit
    from ._load import load
    from ._read.studies import read_comparisons
    from ._study.results import Questions
    from .analyses import GroupComparison, LearningCurve
    from .comparisons import Comparisons
    from .embedding import Embedding
    from .oracles import CallbackOracle, GraphOracle, MatrixOracle, Oracle, VectorOracle
    from .placer import Placer
    from .report import Report
    from .study import Study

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

# Each name loads on first use, so that a server pays only for what it calls.
_HOMES = {
    "_embed.pipeline": ["embed"],
    "_fit.pipeline": ["fit"],
    "_fit.groups": ["compare_groups"],
    "_fit.learning": ["learning_curve"],
    "analyses": ["GroupComparison", "LearningCurve"],
    "_embed.plan": ["estimate_comparisons"],
    "_read.studies": ["read_comparisons"],
    "comparisons": ["Comparisons"],
    "embedding": ["Embedding"],
    "_load": ["load"],
    "oracles": ["CallbackOracle", "GraphOracle", "MatrixOracle", "Oracle", "VectorOracle"],
    "placer": ["Placer"],
    "report": ["Report"],
    "_study.results": ["Questions"],
    "study": ["Study"],
}


def __getattr__(name: str) -> Any:
    if name in ("datasets", "metrics", "stages", "sklearn"):
        return import_module(f"{__name__}.{name}")
    for home, names in _HOMES.items():
        if name in names:
            return globals().setdefault(name, getattr(import_module(f"{__name__}.{home}"), name))
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__

"""`load`: any saved result."""

from typing import Any

from ._io.models import read_model
from ._util.types import PathLike
from .analyses import GroupComparison, LearningCurve
from .embedding import Embedding
from .placer import Placer

_KINDS: dict[str, Any] = {
    "embedding": Embedding,
    "placer": Placer,
    "groups": GroupComparison,
    "learning curve": LearningCurve,
}


def load(path: PathLike) -> Any:
    """Returns the result that was saved at `path`. It runs nothing from the file."""
    return read_model(path, lambda stored: _KINDS[stored.header["kind"]]._restore(stored))

"""`load`: any saved result."""

from __future__ import annotations

from ._io.models import Stored, read_model
from ._util.types import PathLike
from .embedding import Embedding
from .placer import Placer


def load(path: PathLike) -> Embedding | Placer:
    """Returns the `Embedding` or `Placer` saved at `path`. It runs nothing from the file."""

    def build(stored: Stored) -> Embedding | Placer:
        return (Placer if stored.header["kind"] == "placer" else Embedding)._restore(stored)

    return read_model(path, build)

"""Names for the arrays and arguments that many modules share."""

from __future__ import annotations

import os
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = "np.ndarray[Any, Any]"
PathLike: TypeAlias = "str | os.PathLike[str]"
Seed: TypeAlias = "int | np.random.Generator | np.random.RandomState | None"

# The codes of an oracle's answers.
FIRST, EQUAL, SECOND, UNKNOWN = -1, 0, 1, 2
NO_CAP = 2**62

"""Names for the arrays and arguments that many modules share."""

import os
from typing import Any

import numpy as np

type Array = np.ndarray[Any, Any]
type PathLike = str | os.PathLike[str]
type Seed = int | np.random.Generator | np.random.RandomState | None

# The codes of an oracle's answers.
FIRST, EQUAL, SECOND, UNKNOWN = -1, 0, 1, 2
NO_CAP = 2**62

import os

import lloe_native as lloe
import pytest
from helpers import ball

os.environ.setdefault("MPLBACKEND", "agg")


@pytest.fixture(scope="session")
def embedded():
    """3,500 true points, and an embedding of the first 3,000."""
    X = ball(3500, 4, 1)
    return X, lloe.embed(X[:3000], 4, random_state=1)

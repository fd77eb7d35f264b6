"""Random streams that are the same under every NumPy, and apart from NumPy's own."""

import os
import zlib

import numpy as np

from .._native import core
from .checks import whole_number
from .types import Array, Seed

# Up to this many numbers, shuffling all of them is as quick as drawing some.
_SHUFFLED_WHOLE = 4096


def seed_from(random_state: Seed) -> int:
    if random_state is None:
        return int.from_bytes(os.urandom(7), "little")
    if hasattr(random_state, "bytes"):
        return int.from_bytes(random_state.bytes(7), "little")
    return whole_number("random_state", random_state, 0, 2**64 - 1)


class Stream:
    """The draws of one seed for one purpose."""

    def __init__(self, seed: int, purpose: str) -> None:
        self._random = core.Random(seed, zlib.crc32(purpose.encode()))

    def seed(self) -> int:
        return self._random.bits()

    def uniform(self, *shape: int) -> Array:
        return self._random.uniform(int(np.prod(shape))).reshape(shape)

    def jitter(self, *shape: int) -> Array:
        """Values of mean zero and variance one."""
        return np.asarray((self.uniform(*shape) - 0.5) * 12**0.5)

    def integers(self, bound: int, *shape: int) -> Array:
        return (self.uniform(*shape) * bound).astype(np.int32)

    def sample(self, bound: int, count: int) -> Array:
        """Distinct numbers below `bound`, in random order, in memory that grows with `count`.

        From the same state, a larger count begins with a smaller one's numbers.
        """
        if bound <= _SHUFFLED_WHOLE:
            return np.argsort(self.uniform(bound), kind="stable")[:count].astype(np.int32)
        drawn = np.empty(0, np.int32)
        while len(drawn) < min(count, bound // 2):
            drawn = np.concatenate([drawn, self.integers(bound, min(2 * count, bound))])
            drawn = drawn[np.sort(np.unique(drawn, return_index=True)[1])][: bound // 2]
        if count > len(drawn):  # repeats would now be most of the draws
            rest = np.setdiff1d(np.arange(bound, dtype=np.int32), drawn, assume_unique=True)
            drawn = np.append(drawn, rest[np.argsort(self.uniform(len(rest)), kind="stable")])
        return drawn[:count]

    def triplets(self, n_items: int, viewpoints: Array) -> Array:
        """A question from each viewpoint about two other items."""
        first = self.integers(n_items - 1, len(viewpoints))
        second = self.integers(n_items - 2, len(viewpoints))
        second += second >= first
        options = np.column_stack([first, second])
        return np.column_stack([viewpoints, options + (options >= viewpoints[:, None])])


def scrambled(values: Array, salt: int = 0) -> Array:
    """A 64-bit hash of each value."""
    mixed = values.astype(np.uint64)
    mixed += np.uint64((salt + 1) * 0x9E3779B97F4A7C15 % 2**64)
    for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        mixed ^= mixed >> np.uint64(30)
        mixed *= np.uint64(factor)
    mixed ^= mixed >> np.uint64(31)
    return mixed

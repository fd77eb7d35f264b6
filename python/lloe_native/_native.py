"""Imports the build of the C++ core that suits this processor."""

import os
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import TYPE_CHECKING

__all__ = ["LEVEL", "core"]

_LEVELS = {"v4": 4, "v3": 3, "baseline": 1}
_SPINS = 2000


def _choose_level() -> str:
    wanted = os.environ.get("LLOE_CPU_LEVEL") or "v4"
    if wanted not in _LEVELS:
        raise ImportError(f"LLOE_CPU_LEVEL must be baseline, v3 or v4, not {wanted!r}")
    highest = min(_LEVELS[wanted], import_module("lloe_native._cpu").supported_level())
    for name, level in _LEVELS.items():
        if level <= highest and find_spec(f"lloe_native._core_{name}"):
            return name
    raise ImportError("this installation of lloe_native has no build that this processor may run")


def _load(level: str) -> ModuleType:
    """GCC's OpenMP reads its settings once, as it loads.

    By default a waiting thread spins for milliseconds. Where other programs use the cores, it then
    keeps a core from the thread that it waits for, at each of a fit's thousands of barriers.
    """
    ours = not {"GOMP_SPINCOUNT", "OMP_WAIT_POLICY"} & os.environ.keys()
    if ours:
        os.environ["GOMP_SPINCOUNT"] = str(_SPINS)
    try:
        return import_module(f"lloe_native._core_{level}")
    finally:
        if ours:
            del os.environ["GOMP_SPINCOUNT"]


LEVEL = _choose_level()

if TYPE_CHECKING:
    from . import _core as core
else:
    core = _load(LEVEL)

"""Saved models: a zip of .npy arrays and one JSON header. See docs/formats.md."""

import json
import os
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.format import read_array

from .._util.resources import require_memory
from .._util.types import Array, PathLike
from .output import atomic_file

_FORMAT, _VERSION = "lloe_native", 4


def require(condition: object, what: str) -> None:
    if not condition:
        raise ValueError(what)


@dataclass(frozen=True)
class Stored:
    """The contents of a file, whose arrays are checked as they are handed out."""

    header: dict[str, Any]
    arrays: dict[str, Any]

    def write(self, path: PathLike) -> None:
        header = {"format": _FORMAT, "version": _VERSION, **self.header}
        text = json.dumps(header, default=lambda number: number.item())
        arrays = {name: array for name, array in self.arrays.items() if array is not None}
        with atomic_file(path) as file:
            np.savez(file, header=np.frombuffer(text.encode(), np.uint8), **arrays)

    def array(self, name: str, kinds: str, *shape: int | None) -> Array:
        array: Array = self.arrays[name]
        fits = array.ndim == len(shape) and all(
            want in (None, got) for want, got in zip(shape, array.shape, strict=True)
        )
        require(fits and array.dtype.kind in kinds, f"{name} has the wrong type or shape")
        return array

    def indices(self, name: str, limit: int) -> Array:
        array = self.array(name, "i", None)
        require(((array >= 0) & (array < limit)).all(), f"{name} is out of range")
        return array

    def offsets(self, name: str, rows: int, total: int) -> Array:
        cuts = self.array(name, "i", rows + 1)
        rising = cuts[0] == 0 and cuts[-1] == total and (cuts[1:] >= cuts[:-1]).all()
        require(rising, f"{name} is out of order")
        return cuts


def read_model[Model](path: PathLike, build: Callable[[Stored], Model]) -> Model:
    """What `build` makes of the file. Any failure on the way is reported as damage."""
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                require_memory(sum(entry.file_size for entry in archive.infolist()), "the model")
                # Reading an array need not reach its member's end, where the checksum is tested.
                require(archive.testzip() is None, "a checksum does not match")
                arrays = {
                    name.removesuffix(".npy"): read_array(archive.open(name), allow_pickle=False)
                    for name in archive.namelist()
                }
            header = json.loads(arrays["header"].tobytes())
            require(header["format"] == _FORMAT, "its header is of another format")
            if header["version"] <= _VERSION:
                return build(Stored(header, arrays))
        except MemoryError:
            raise
        except Exception as error:  # damage surfaces as almost any type, from zipfile to json
            raise ValueError(
                f"{os.fspath(path)} is truncated, damaged or not a saved model"
                f" ({type(error).__name__}: {error})"
            ) from error
    raise ValueError(
        f"{os.fspath(path)} has format version {header['version']}, from a newer lloe_native; "
        f"this one reads up to version {_VERSION}. Upgrade to load it"
    )

"""Where points go: memory, a user's array, or a file that appears only once it is whole."""

import io
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, BinaryIO

import numpy as np

from .._util.arrays import MappedView, overlap
from .._util.resources import require_memory
from .._util.types import Array, PathLike


@contextmanager
def atomic_file(path: PathLike) -> Iterator[BinaryIO]:
    """A file that replaces `path` in one step at the end, or not at all."""
    target = os.path.realpath(path)
    folder = os.path.dirname(target)
    if not os.path.isdir(folder):
        raise FileNotFoundError(f"cannot write {os.fspath(path)}: its folder does not exist")
    if os.path.exists(target) and not os.path.isfile(target):
        raise ValueError(f"cannot write {os.fspath(path)}: it is not an ordinary file")
    partial = os.path.join(folder, f".lloe-{os.urandom(8).hex()}.partial")
    try:
        with open(partial, "xb+") as file:
            with suppress(FileNotFoundError):  # a private file stays private
                os.fchmod(file.fileno(), os.stat(target).st_mode & 0o777)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(partial, target)
        # The new name is on disk only once the folder is. Some folders cannot be read or synced.
        with suppress(OSError), ExitStack() as stack:
            stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
            os.fsync(descriptor)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(partial)


def written(out: Any, points: Array) -> Array:
    """What to hand back once `output_points` has ended: a finished file, mapped for reading."""
    return (
        points
        if out is None or isinstance(out, np.ndarray)
        else np.load(os.fspath(out), mmap_mode="r")
    )


def refuse_overwriting(output: PathLike | None, *inputs: PathLike | None) -> None:
    for other in inputs:
        if output and other and os.path.realpath(output) == os.path.realpath(other):
            raise ValueError(f"{os.fspath(output)} is also in use as another file of this call")


@contextmanager
def _mapped_npy(path: PathLike, shape: tuple[int, int]) -> Iterator[Array]:
    if not os.fspath(path).endswith(".npy"):
        raise ValueError(f"out must be an array or a path that ends in .npy, not {path!r}")
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f8", "fortran_order": False, "shape": shape}
    )
    with atomic_file(path) as file:
        size = header.tell() + 8 * shape[0] * shape[1]
        disk = os.fstatvfs(file.fileno())
        if size > disk.f_bavail * disk.f_frsize:
            raise OSError(f"out needs {size / 1e9:,.1f} GB, which its disk does not have free")
        # Reserved now, because a full disk would kill the process on a write to mapped memory.
        if hasattr(os, "posix_fallocate"):
            os.posix_fallocate(file.fileno(), 0, size)
        points = np.memmap(file, "<f8", "r+", header.tell(), shape)
        yield points
        points.flush()
        # Last, so that what a kill leaves behind cannot be read as an array.
        file.seek(0)
        file.write(header.getvalue())


@contextmanager
def output_points(out: Any, shape: tuple[int, int], source: object) -> Iterator[Array]:
    """The array to fill. `source` is the oracle's own array, which must come to no harm."""
    if out is None:
        require_memory(
            8 * shape[0] * shape[1], "the result", 'write it to a file with out="points.npy"'
        )
        yield np.empty(shape)
    elif isinstance(out, np.ndarray):
        if out.shape != shape or out.dtype.kind != "f" or not out.flags.writeable:
            raise ValueError(
                f"out must be a writable float array of shape {shape}, not {out.dtype} {out.shape}"
            )
        if out.itemsize > 8 or not out.dtype.isnative:
            raise ValueError(f"out must be float16, float32 or float64, not {out.dtype}")
        if isinstance(source, np.ndarray) and overlap(out, source):
            raise ValueError("out must not share memory or a file with the oracle's data")
        yield out
    else:
        mapped = MappedView.of(source)
        refuse_overwriting(out, mapped.path if mapped else None)
        with _mapped_npy(out, shape) as points:
            yield points

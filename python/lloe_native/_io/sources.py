"""The bytes of a study's file, unpacked within limits."""

import io
import lzma
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Any

from .._util.checks import optional
from .._util.resources import require_memory

# A study packs to about a twentieth of its size. An archive may unpack to so many bytes, plus so
# many times its own.
_UNPACKED, _PACKING = 2**27, 200
_CHUNK = 2**18  # stays in the cache while it is decoded
_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
# How other kinds of file begin.
_FORMATS = {
    b"PK\x03\x04": "a zip archive or a workbook, whose name must end in .zip or .xlsx",
    b"\xd0\xcf\x11\xe0": "an old Office file; a workbook's name must end in .xls",
    b"\x1f\x8b": "packed by gzip, as R's data files are; a packed table's name must end in .gz",
    b"PAR1": "Parquet, whose name must end in .parquet",
    b"\x93NUMPY": "a NumPy array, whose name must end in .npy",
    b"%PDF": "a PDF",
    b"$FL": "an SPSS file",
    b"<stata_dta>": "a Stata file",
    b"MATLAB": "a MATLAB file",
    b"RDX": "an R data file",
    b"\x89HDF": "an HDF5 file",
    b"ARROW1": "an Arrow or Feather file",
    b"\x80\x04": "a Python pickle",
    b"\x80\x05": "a Python pickle",
    b"\x89PNG": "a picture",
    b"\xff\xd8\xff": "a picture",
    b"7z\xbc\xaf": "a 7z archive",
    b"Rar!": "a RAR archive",
    b"{\\rtf": "rich text",
    b"<?xml": "XML",
    b"<!DOCTYPE": "a web page",
    b"<html": "a web page",
}


def require_unpackable(name: str, packed: int, unpacked: int) -> None:
    if unpacked > _UNPACKED + _PACKING * packed:
        raise ValueError(
            f"{name} unpacks to over {_UNPACKED >> 20} MB and {_PACKING} times its size, which is"
            " the limit; if it is a study, unpack it first"
        )
    require_memory(3 * unpacked, f"reading {name}")


class Source:
    """An open file. `suffix` is that of its contents, and so ".csv" for study.csv.gz."""

    def __init__(self, name: str, suffix: str, raw: IO[bytes], stream: Any) -> None:
        self.name, self.suffix, self._raw, self._stream = name, suffix, raw, stream

    def _chunks(self, stream: Any) -> Iterator[Any]:
        size = 0
        while chunk := stream.read(_CHUNK):
            require_unpackable(self.name, self._raw.tell(), size := size + len(chunk))
            yield chunk

    def binary(self) -> IO[bytes]:
        return (
            self._raw
            if self._stream is self._raw
            else io.BytesIO(b"".join(self._chunks(self._stream)))
        )

    def text(self, encoding: str) -> bytearray:
        """In UTF-8."""
        stream = io.BufferedReader(self._stream)
        start = stream.peek(16)
        if what := next((what for mark, what in _FORMATS.items() if start.startswith(mark)), None):
            raise ValueError(f"{self.name} is not a table of text, but {what}")
        data = bytearray()
        try:
            for chunk in self._chunks(io.TextIOWrapper(stream, encoding, newline="")):
                if "\0" in chunk:
                    raise UnicodeError("it holds NUL characters")
                data += (chunk if data else chunk.lstrip("\ufeff")).encode()
        except UnicodeError as error:
            raise ValueError(
                f"{self.name} is not {encoding.upper().removesuffix('-SIG')} text ({error}). Give"
                " its"
                ' encoding (--encoding), such as "cp1252" or "utf-16"; or save it as CSV UTF-8'
            ) from None
        except LookupError:
            raise ValueError(f"encoding must name a text encoding, not {encoding!r}") from None
        return data


def _only_member(archive: zipfile.ZipFile, name: str) -> str:
    """Besides the hidden files that macOS adds."""
    members = [
        one
        for one in archive.namelist()
        if not os.path.basename(one).startswith(".") and not one.endswith("/")
    ]
    if len(members) != 1:
        raise ValueError(
            f"{name} holds {len(members)} files, not one table; unpack it, and give the tables"
        )
    return members[0]


@contextmanager
def opened(name: str) -> Iterator[Source]:
    inner, suffix = os.path.splitext(name.lower())
    with ExitStack() as stack:
        stream: Any
        raw = stream = stack.enter_context(open(name, "rb"))
        try:
            if suffix == ".zip":
                archive = zipfile.ZipFile(raw)
                stream = archive.open(inner := _only_member(archive, name))
            elif suffix == ".xz":
                stream = stack.enter_context(lzma.open(raw))
            elif suffix in _CODECS:
                stream = optional("pyarrow", "files").input_stream(raw, _CODECS[suffix])
            yield Source(
                name, suffix if stream is raw else os.path.splitext(inner.lower())[1], raw, stream
            )
        except (
            zipfile.BadZipFile,
            lzma.LZMAError,
            zlib.error,
            EOFError,
            OSError,
            RuntimeError,
        ) as error:
            raise ValueError(
                f"{name} is damaged, or is not the {suffix} file that its name says ({error})"
            ) from None

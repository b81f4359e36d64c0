"""Compressed files."""

import bz2
import gzip
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import IO, Any

from rulebridge._support.diagnostics import RulebridgeError, count, listing, quote

PACKINGS = ("gz", "bz2", "xz", "zst", "zip")
#: What the libraries raise on a damaged file, besides `OSError`.
DAMAGE = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, NotImplementedError)


def split_name(name: str) -> tuple[str, str | None]:
    """The suffix and the packing that a file's name ends in: `csv` and `gz`."""
    *_, suffix, last = f"..{name}".lower().split(".")
    return (suffix, last) if last in PACKINGS else (last, None)


@contextmanager
def unpacking(file: IO[bytes], packing: str, path: str) -> Iterator[Any]:
    stream: Any
    if packing == "zip":
        archive = zipfile.ZipFile(file)
        try:
            stream = archive.open(only_member(archive, path))
        except RuntimeError:
            raise RulebridgeError(
                f"{path} is encrypted, or packed by a rare method", "unpack it first"
            ) from None
    elif packing == "zst":
        import pyarrow as pa

        stream = pa.CompressedInputStream(file, "zstd")
    else:
        stream = {"gz": gzip, "bz2": bz2, "xz": lzma}[packing].open(file)
    with stream:
        yield stream


def only_member(archive: zipfile.ZipFile, path: str) -> str:
    names = [
        name
        for name in archive.namelist()
        if not name.endswith("/") and not PurePosixPath(name).name.startswith(".")
    ]
    if len(names) != 1:
        raise RulebridgeError(
            f"{path} holds {count(len(names), 'file')}: {listing(map(quote, names), 5) or 'none'}",
            "unpack it and name the table; if it is a workbook, pass `--format xlsx`",
        )
    return names[0]


@contextmanager
def packed(file: IO[bytes], packing: str | None, member: str = "") -> Iterator[Any]:
    """A stream that packs into `file`, with the same bytes each time. `file` stays open."""
    if packing is None:
        yield file
    elif packing == "zip":
        with zipfile.ZipFile(file, "w") as archive, zip_member(archive, member) as stream:
            yield stream
    elif packing == "zst":
        yield _Frames(file)
    elif packing == "gz":
        with gzip.GzipFile("", "wb", 3, file, mtime=0) as zipped:
            yield zipped
    else:
        with bz2.open(file, "wb") if packing == "bz2" else lzma.open(file, "wb", preset=1) as own:
            yield own


def zip_member(archive: zipfile.ZipFile, name: str, *, huge: bool = True) -> IO[bytes]:
    entry = zipfile.ZipInfo(name)
    entry.compress_type, entry.create_system, entry.external_attr = zipfile.ZIP_DEFLATED, 0, 0x20
    entry._compresslevel = 1  # type: ignore[attr-defined]  # public only from Python 3.13
    return archive.open(entry, "w", force_zip64=huge)


class _Frames:
    """Zstandard, a frame for each write. pyarrow's own stream would close the file."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def write(self, data: bytes) -> None:
        import pyarrow as pa

        self._file.write(pa.compress(data, "zstd"))

"""Compressed files. pyarrow is imported only for Zstandard, so that this module loads quickly."""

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

_COMPRESSIONS = ("gz", "bz2", "xz", "zst", "zip")
#: What the libraries raise on a damaged file, besides `OSError`.
DAMAGE_ERRORS = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, NotImplementedError)


def split_name(name: str) -> tuple[str, str | None]:
    """The suffix and the compression that a file's name ends in, such as `csv` and `gz`."""
    rest, _, last = name.lower().rpartition(".")
    if last in _COMPRESSIONS:
        return rest.rpartition(".")[2], last
    return last, None


def decompressed(file: IO[bytes], compression: str, path: str) -> Any:
    """A stream to read from, which the caller closes."""
    if compression == "zip":
        archive = zipfile.ZipFile(file)
        try:
            return archive.open(only_member(archive, path))
        except RuntimeError:
            raise RulebridgeError(
                f"{path} is encrypted, or packed by a rare method", "unpack it first"
            ) from None
    if compression == "zst":
        import pyarrow as pa

        return pa.CompressedInputStream(file, "zstd")
    return {"gz": gzip, "bz2": bz2, "xz": lzma}[compression].open(file)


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
def compressing(file: IO[bytes], compression: str | None, member: str) -> Iterator[Any]:
    """A stream that compresses into `file`, with the same bytes each time. `file` stays open."""
    if compression is None:
        yield file
    elif compression == "zip":
        with zipfile.ZipFile(file, "w") as archive, zip_member(archive, member) as stream:
            yield stream
    elif compression == "zst":
        yield _ZstandardWriter(file)
    else:
        with _compressor(file, compression) as stream:
            yield stream


def _compressor(file: IO[bytes], compression: str) -> Any:
    if compression == "gz":
        return gzip.GzipFile("", "wb", compresslevel=3, fileobj=file, mtime=0)
    return bz2.open(file, "wb") if compression == "bz2" else lzma.open(file, "wb", preset=1)


def zip_member(archive: zipfile.ZipFile, name: str, *, huge: bool = True) -> IO[bytes]:
    """A new member that records neither the time nor the system."""
    entry = zipfile.ZipInfo(name)
    entry.compress_type, entry.create_system, entry.external_attr = zipfile.ZIP_DEFLATED, 0, 0x20
    entry._compresslevel = 1  # type: ignore[attr-defined]  # public only from Python 3.13
    return archive.open(entry, "w", force_zip64=huge)


class _ZstandardWriter:
    """Writes a frame for each call. pyarrow's own stream would close the file."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def write(self, data: bytes) -> None:
        import pyarrow as pa

        self._file.write(pa.compress(data, "zstd"))

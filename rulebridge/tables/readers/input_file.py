"""Where a table's bytes come from: files, folders, globs, standard input and file objects."""

import codecs
import glob
import io
import math
import os
import re
import sys
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any
from zipfile import ZipFile

from rulebridge._support.diagnostics import LINE_END, RulebridgeError, listing, log, quote
from rulebridge._support.files import PathLike, reporting
from rulebridge.tables import limits, readers
from rulebridge.tables.compression import DAMAGE_ERRORS, decompressed, only_member, split_name
from rulebridge.tables.options import ReadOptions

Origin = PathLike | IO[bytes] | IO[str]
#: What folders such as `year=2024` say of all rows of a file: keys and values.
Partition = tuple[tuple[str, str], ...]

_BLOCK_BYTES = 1 << 20
#: How the files of SQLite and DuckDB start. The latter have a checksum, a word and a version.
_DATABASE = re.compile(rb"SQLite format 3\0|.{8}DUCK..\0\0", re.DOTALL)
_WILDCARD = re.compile(r"[*?[]")
#: What Spark, Hadoop, Excel, macOS and git leave in a folder. None of it holds rows of the table.
_BOOKKEEPING = re.compile(
    r"(^|/)(_SUCCESS|_(common_)?metadata|_(started|committed)_\w*|\.DS_Store|\.git\w*)(/|$)"
    r"|(^|/)(~\$|\._)|\.crc$"
)


class Spool:
    """A stream that can be read only once, kept in a nameless file as far as it has been read."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self._copy = tempfile.TemporaryFile()  # noqa: SIM115
        self._size, self._ended = 0, False
        weakref.finalize(self, self._copy.close)

    def reader(self) -> IO[bytes]:
        """A new reader, at the start."""
        return io.BufferedReader(_Cursor(self))

    def reach(self, end: float) -> int:
        """Copy the stream at least up to `end`, if it is that long. Return the copy's size."""
        self._copy.seek(self._size)
        while self._size < end and not self._ended:
            data = self._stream.read(_BLOCK_BYTES)
            self._size += self._copy.write(data.encode() if isinstance(data, str) else data)
            self._ended = not data
        return self._size

    def read_at(self, start: int, buffer: Any) -> int:
        self.reach(start + len(buffer))
        self._copy.seek(start)
        return int(self._copy.readinto(buffer))  # type: ignore[attr-defined,unused-ignore]


class _Cursor(io.RawIOBase):
    """One reader's place in a spool."""

    def __init__(self, spool: Spool) -> None:
        self._spool, self._at = spool, 0

    def readable(self) -> bool:
        return True

    seekable = readable

    def readinto(self, buffer: Any) -> int:
        size = self._spool.read_at(self._at, buffer)
        self._at += size
        return size

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if whence == os.SEEK_END:
            start = self._spool.reach(math.inf)
        else:
            start = self._at if whence == os.SEEK_CUR else 0
        if start + offset < 0:
            raise OSError("seek before the start")
        self._at = start + offset
        return self._at


@dataclass(frozen=True)
class InputFile:
    """One file, which can be opened any number of times."""

    name: str
    home: Path | Spool
    options: ReadOptions
    suffix: str = ""
    compression: str | None = None
    partition: Partition = ()

    @property
    def is_plain(self) -> bool:
        """Whether the bytes lie on a disk as they are."""
        return isinstance(self.home, Path) and self.compression is None

    @contextmanager
    def open(self, *, seekable: bool = False) -> Iterator[IO[bytes]]:
        """The unpacked bytes."""
        with reporting("read", self.name), ExitStack() as stack:
            home = self.home
            file: Any = stack.enter_context(
                home.open("rb") if isinstance(home, Path) else home.reader()
            )
            try:
                if self.compression is not None:
                    file = stack.enter_context(decompressed(file, self.compression, self.name))
                    file = Spool(file).reader() if seekable else file
                yield file
            except (*DAMAGE_ERRORS, OSError) as error:
                if getattr(error, "errno", None):  # the system's error, and not the file's
                    raise
                raise self.damaged(self.compression or self.suffix, error) from None

    def damaged(self, format: str, cause: object) -> RulebridgeError:
        return RulebridgeError(
            f"{self.name} is cut short, damaged or no {format} file: {quote(cause)}",
            "get the file again, or name its true format with `--format`",
        )

    def size(self, most: int) -> int:
        """The number of unpacked bytes. Counting may stop anywhere past `most`."""
        if isinstance(self.home, Path) and self.compression is None:
            with reporting("read", self.name):
                return self.home.stat().st_size
        size = 0
        with self.open() as file:
            while size <= most and (block := file.read(_BLOCK_BYTES)):
                size += len(block)
        return size

    def blocks(self) -> Iterator[tuple[bytes, bool]]:
        """The text as UTF-8, in blocks of whole lines, each with whether it is the last.

        The last has at least the file's last few lines, and lacks its line ends.
        """
        rest = b""
        held_back = limits.PART_BYTES // 100
        for block in self.decoded():
            if len(rest) > limits.MAX_ROW_BYTES + held_back:
                raise RulebridgeError(
                    f"{self.name} has a row of more than {limits.MAX_ROW_BYTES // 10**6} MB",
                    "check that it is a table, and look for a quote that is never closed",
                )
            if len(rest) + len(block) < limits.PART_BYTES:
                rest += block
                continue
            end = _after_last(b"\n", block, held_back)
            if not end:
                rest, block = b"", rest + block
                end = _after_last(b"\n", block, held_back) or _after_last(b"\r", block, held_back)
            if end:
                yield b"".join([rest, memoryview(block)[:end]]), False
            rest = block[end:]
        yield rest.rstrip(b"\r\n"), True

    def lines(self) -> Iterator[tuple[int, str]]:
        """Each line without its end, and its number."""
        number = 1
        for block, last in self.blocks():
            text = block.decode()
            lines = LINE_END.split(text) if "\r" in text else text.split("\n")
            yield from enumerate(lines if last else lines[:-1], number)
            number += len(lines) - 1

    def decoded(self) -> Iterator[bytes]:
        """The text as UTF-8, in blocks of whole characters."""
        codec = codecs.lookup(self.options.encoding)
        decoder, done = codec.incrementaldecoder(), 0
        with self.open() as file:
            while True:
                raw = data = file.read(limits.PART_BYTES)
                if not done and _DATABASE.match(raw):
                    raise RulebridgeError(
                        f"{self.name} is a database, and not the file of one table",
                        "in Python, open it with `open_table`; unless its name ends in `.db`, "
                        "`.sqlite` or `.duckdb`, give it as `sqlite:///PATH` or `duckdb:///PATH`",
                    )
                is_within_character = bool(decoder.getstate()[0])
                if codec.name != "utf-8" or is_within_character or not raw.isascii():
                    try:
                        data = decoder.decode(raw, not raw).encode(errors="replace")
                    except UnicodeError as error:
                        line = self._line_at(done + getattr(error, "start", 0))
                        raise RulebridgeError(
                            f"{self.name}, line {line}: this is not {codec.name.upper()} text",
                            "save it as CSV UTF-8, or name its encoding, like `--encoding cp1252` "
                            "or `utf-16`; if it is no text, name its `--format`",
                        ) from None
                if b"\0" in data:
                    raise RulebridgeError(
                        f"{self.name} holds NUL characters, so it is not a text table",
                        "save it as CSV UTF-8, or pass `--encoding utf-16-le`, or its `--format`",
                    )
                if not raw:
                    return
                yield data if done else data.removeprefix(codecs.BOM_UTF8)
                done += len(raw)

    def _line_at(self, offset: int) -> int:
        with self.open() as file:
            sizes = (min(_BLOCK_BYTES, offset - start) for start in range(0, offset, _BLOCK_BYTES))
            return 1 + sum(file.read(size).count(b"\n") for size in sizes)


def _after_last(line_end: bytes, text: bytes, held_back: int) -> int:
    """The position after the last `line_end` that at least `held_back` bytes follow, or 0."""
    end = max(0, len(text.rstrip(b"\r\n")) - held_back)
    return text.rfind(line_end, 0, end) + 1


def input_files(origin: Origin, options: ReadOptions) -> tuple[str, list[InputFile]]:
    """What messages call the table, and its files in the order of their names."""
    if isinstance(origin, str) and origin == "-":
        return "standard input", [_input_file("standard input", Spool(sys.stdin.buffer), options)]
    if hasattr(origin, "read"):
        name = getattr(origin, "name", None)
        name = name if isinstance(name, str) else "the file"
        if isinstance(origin.read(0), str):
            options = replace(options, encoding="utf-8")
        # What `gzip.open` returns has the packed file's name.
        is_unpacked = not isinstance(origin, io.BufferedReader)
        return name, [_input_file(name, Spool(origin), options, is_unpacked=is_unpacked)]
    with reporting("read", origin):
        name, path = os.fspath(origin), Path(origin)
        if path.is_file():
            return name, [_input_file(name, path, options)]
        if not path.is_dir() and (path.exists() or not _WILDCARD.search(name)):
            pipe = path.open("rb")  # or the error for a file that is not there
            spool = Spool(pipe)
            weakref.finalize(spool, pipe.close)
            return name, [_input_file(name, spool, options)]
        return name, [
            replace(_input_file(str(file), file, options), partition=partition)
            for file, partition in _files_in(name, options)
        ]


def _files_in(name: str, options: ReadOptions) -> Iterator[tuple[Path, Partition]]:
    is_folder = Path(name).is_dir()
    if is_folder:
        root = Path(name)
        found = list(root.rglob("*"))
    else:
        root = Path(os.path.dirname(_WILDCARD.split(name)[0]))  # noqa: PTH120
        found = list(map(Path, glob.glob(name, recursive=True)))  # noqa: PTH207
    files, others = [], []
    for file in found:
        path = file.relative_to(root)
        # As in Spark and Hadoop, such names mark what is not part of the table, like `_temporary/`.
        is_hidden = any(part.startswith(("_", ".", "~$")) for part in path.parts)
        is_table = not is_folder or readers.is_table(file.name, options.format)
        if file.is_file() and is_table and not is_hidden:
            files.append(file)
        elif (file.is_file() or file.is_symlink()) and not _BOOKKEEPING.search(path.as_posix()):
            others.append(path.as_posix())
    if others:
        log.warning(
            f"{name}: passed over {listing(map(quote, sorted(others)))}; a file is read if its "
            "name ends as a table's does, and starts with neither `_` nor `.`"
        )
    if not files:
        raise RulebridgeError(f"there is no table in {name}", "check the path, or give `--format`")
    for file in sorted(files, key=_numbers_in_order):
        folders = (part.partition("=") for part in file.relative_to(root).parts[:-1])
        yield file, tuple((key, value) for key, equals, value in folders if key and equals)


def _numbers_in_order(file: Path) -> tuple[str, str]:
    """`part-2` comes before `part-10`."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), file.as_posix()), str(file)


def _input_file(
    name: str, home: Path | Spool, options: ReadOptions, *, is_unpacked: bool = False
) -> InputFile:
    suffix, compression = split_name(Path(name).name)
    if is_unpacked:
        compression = None
    if options.format is not None:
        suffix, given = split_name(options.format)
        if (suffix, compression) == ("xlsx", "zip"):  # a workbook is itself a zip file
            compression = None
        compression = given or compression
    elif compression == "zip":
        with InputFile(name, home, options, "zip").open() as file:
            suffix = split_name(only_member(ZipFile(file), name))[0]
    return InputFile(name, home, options, suffix, compression)

"""Reading and replacing users' files, with errors that name the file."""

import errno
import hashlib
import io
import itertools
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import IO

from rulebridge._support.caching import cache_path
from rulebridge._support.diagnostics import RulebridgeError, log, quote

PathLike = str | os.PathLike[str]


def read_bytes(path: PathLike, *, limit: int) -> bytes:
    """Read a file of at most `limit` bytes."""
    with reporting("read", path), Path(path).open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        data = b"" if size > limit else file.read(limit + 1)
    if max(size, len(data)) > limit:
        raise RulebridgeError(
            f"{path} is larger than the limit of {limit // 10**6:,} MB",
            "check that it is the right file, or split it",
        )
    return data


def read_text(path: PathLike, *, limit: int, advice: str) -> str:
    """`advice` says what to do if the file is not UTF-8."""
    data = read_bytes(path, limit=limit)
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise RulebridgeError(f"{path}, line {line}: this is not UTF-8 text", advice) from None


def resource(folder: str, name: str) -> str:
    """The text of a grammar or template that ships with the package."""
    try:
        home: Traversable = files(f"rulebridge.{folder}")
    except ModuleNotFoundError:  # Python was started in a checkout, where they stand one level up
        home = Path(__file__).parents[2] / folder
    return home.joinpath(*name.split("/")).read_text("utf-8")


def check_output(path: PathLike, *inputs: PathLike) -> None:
    """Refuse, before any work is done, an output that cannot be written or that is an input."""
    with reporting("write", path):
        Path(path).absolute().parent.stat()
        if Path(path).is_file() and any(
            Path(i).exists() and Path(path).samefile(i) for i in inputs
        ):
            raise RulebridgeError(
                f"{path} is both an input and the output", "choose another output"
            )


def replace(path: PathLike, data: bytes) -> None:
    """Write a file so that it holds either all of `data` or what it held before."""
    with replacing(path) as file:
        file.write(data)


def replace_keeping_copy(path: PathLike, data: bytes) -> None:
    """`replace` a file that may hold somebody's work. If it differs, it is kept as `NAME.bak`."""
    with replacing(path) as file:
        file.write(data)
        file.flush()
        if _digest_of_file(path) not in (None, _digest(data)):
            _keep_copy(Path(path))


def replace_export(path: PathLike, data: bytes) -> None:
    """The same, but keep no copy of a file that is still as this function last wrote it.

    Where the record of that is lost, or cannot be written, the file counts as edited.
    """
    # Paths share a bounded number of records. Two that meet cost a needless copy, and no more.
    record = cache_path(f"export.{_digest(os.fsencode(os.path.realpath(path)))[:3]}")
    written = ""
    with suppress(OSError):
        written = record.read_text("ascii", "replace")
    with reporting("read", path):
        is_unedited = _digest_of_file(path) == written
    if is_unedited:
        replace(path, data)
    else:
        replace_keeping_copy(path, data)
    with suppress(OSError):
        record.write_text(_digest(data), "ascii")


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _digest_of_file(path: PathLike) -> str | None:
    """None if there is no file, or nothing in it."""
    if not Path(path).is_file() or not Path(path).stat().st_size:
        return None
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _keep_copy(path: Path) -> None:
    """Under the first name that is free, or that holds the same already."""
    copies = (path.with_name(f"{path.name}.bak{number or ''}") for number in itertools.count())
    copy = next(c for c in copies if not c.exists() or _digest_of_file(c) == _digest_of_file(path))
    if not copy.exists():
        with path.open("rb") as old, replacing(copy, like=path) as new:
            shutil.copyfileobj(old, new)
    log.warning(f"the earlier {path} is kept as {copy}")


@contextmanager
def standard_output() -> Iterator[IO[bytes]]:
    """A stream that takes all that is written to it, or else raises an error."""
    if sys.stdout is None:
        raise RulebridgeError("cannot write the output: standard output is closed")
    stream: IO[bytes] = sys.stdout.buffer
    try:
        if isinstance(stream, io.FileIO):
            # Under PYTHONUNBUFFERED, a write may take only a part of its data, and raise nothing.
            with open(stream.fileno(), "wb", closefd=False) as buffered:
                yield buffered
        else:
            yield stream
            stream.flush()
    except BrokenPipeError:
        raise  # the reader has all that it wants, and a command ends quietly
    except OSError as error:
        sys.stdout = None  # or Python tries the write again at exit
        if sys.platform == "win32" and error.errno == errno.EINVAL:  # its word for a closed pipe
            raise SystemExit(1) from None
        raise RulebridgeError(f"cannot write the output: {error.strerror or error}") from None


@contextmanager
def replacing(path: PathLike, *, like: Path | None = None) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` if the block ends well, and else is removed.

    It keeps the old file's permissions, or takes those of `like`.
    """
    with reporting("write", path):
        if Path(path).exists() and not Path(path).is_file():
            # A device or a pipe cannot be swapped for another file.
            with Path(path).open("wb") as file:
                yield file
            return
        target = Path(os.path.realpath(path))
        if target.exists() and not os.access(target, os.W_OK):
            raise PermissionError(0, "the file is read-only")
        draft = target.with_name(f".rulebridge-{os.urandom(6).hex()}.tmp")
        try:
            with draft.open("xb") as file:
                if like or target.exists():
                    shutil.copymode(like or target, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def reporting(verb: str, path: PathLike) -> Iterator[None]:
    """The system's errors as our own."""
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise RulebridgeError(f"cannot {verb} {quote(path)}", "give the path of a file")
    try:
        yield
    except BrokenPipeError:
        raise  # the reader has all that it wants, and a command ends quietly
    except OSError as error:
        cause = (error.strerror or str(error)).lower()
        advice = {
            FileNotFoundError: "check the spelling of the path, and that its folder exists",
            IsADirectoryError: "give the path of a file, not of a folder",
        }.get(type(error), "check the path, its permissions and the disk")
        raise RulebridgeError(f"cannot {verb} {path}: {cause}", advice) from None

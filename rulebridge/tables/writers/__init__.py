"""Writing a table part by part. Each format is a module here, with a context manager `writer`."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path

from rulebridge._support import files
from rulebridge._support.diagnostics import RulebridgeError, listing
from rulebridge.tables.compression import packed, split_name
from rulebridge.tables.raw import RawTable
from rulebridge.tables.readers import SUFFIXES, UNREAD

Write = Callable[[RawTable], None]

WRITERS = {
    "csv": "delimited",
    "tsv": "delimited",
    "xlsx": "xlsx",
    "parquet": "parquet",
    "jsonl": "jsonl",
}
#: A table under such a name would be taken for something else.
_MISLEADING = (*UNREAD, "arff", "json", "names", "rules", "xlsm")


def output_format(path: files.PathLike | None, format: str | None) -> tuple[str | None, str | None]:
    """The format and the packing. No format stands for text with the input's separator."""
    suffix, packing = split_name(Path(path or "").name)
    if format is not None:
        suffix, given = split_name(format)
        packing = given or packing
    kind = SUFFIXES.get(suffix)
    if suffix in _MISLEADING or (format is not None and kind not in WRITERS):
        raise RulebridgeError(
            f"cannot write a table as {suffix}", f"choose from {listing(WRITERS)}"
        )
    if packing and kind in ("xlsx", "parquet"):
        raise RulebridgeError(f"{kind} is compressed already", f"leave out `.{packing}`")
    return kind if kind in WRITERS else None, packing


@contextmanager
def writing(path: files.PathLike | None, format: str | None = None) -> Iterator[Write]:
    """A function that takes each part. The file is replaced only when the block has ended well.

    Without a path, the table goes to standard output.
    """
    kind, packing = output_format(path, format)
    with ExitStack() as stack:
        opened = files.standard_output() if path is None else files.replacing(path)
        file = stack.enter_context(opened)
        member = Path(path or "table").stem
        member += "" if "." in member else f".{kind or 'csv'}"
        stream = stack.enter_context(packed(file, packing, member))
        module = import_module(f"{__name__}.{WRITERS[kind or 'csv']}")
        yield stack.enter_context(module.writer(stream, kind))

"""Writing a table part by part. Each format is a module here, with a context manager `writer`."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from rulebridge._support import files
from rulebridge._support.diagnostics import RulebridgeError, listing, quote
from rulebridge.tables.arrow import as_text, bytes_of, glued, is_number, replaced, spelled
from rulebridge.tables.compression import packed, split_name
from rulebridge.tables.raw import RawColumn, RawTable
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
        from rulebridge.tables.writers.xlsx import writer

        writers: Any = {"xlsx": writer, "parquet": _parquet_writer, "jsonl": _jsonl_writer}
        yield stack.enter_context(writers.get(kind, _delimited_writer)(stream, kind))


#: Arrow's text columns end at 2 GB, and names and markup can be many times the size of the cells.
_CELLS_AT_ONCE = 500_000


def slices(cells: RawTable) -> Iterator[slice]:
    step = max(1, _CELLS_AT_ONCE // len(cells.columns))
    return (slice(start, start + step) for start in range(0, len(cells), step))


def require_distinct(names: Sequence[str], format: str) -> None:
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise RulebridgeError(
            f"{format} cannot hold two columns called {quote(twice)}",
            "give each its own name, or pass `--rename-duplicates`",
        )


@contextmanager
def _delimited_writer(file: IO[bytes], format: str | None) -> Iterator[Write]:
    separator = ""

    def write(cells: RawTable) -> None:
        nonlocal separator
        if not separator:
            own = cells.separator
            separator = {"tsv": "\t", "csv": own.replace("\t", ","), None: own}[format]
            file.write(_lines([pa.chunked_array([[c.heading]]) for c in cells.columns], separator))
        file.write(_lines([as_text(column.cells) for column in cells.columns], separator))

    yield write


def _lines(columns: Sequence[pa.ChunkedArray], separator: str) -> bytes:
    sink = pa.BufferOutputStream()
    options = pa.csv.WriteOptions(include_header=False, delimiter=separator, quoting_style="none")
    try:
        pa.csv.write_csv(pa.table(list(columns), [""] * len(columns)), sink, options)
    except pa.ArrowInvalid:  # a cell needs quotes
        cells = [_protected(column.fill_null(""), separator) for column in columns]
        return bytes_of(glued(*cells[:-1], glued(cells[-1], "\n"), between=separator))
    return bytes(sink.getvalue())


def _protected(cells: pa.ChunkedArray, separator: str) -> pa.ChunkedArray:
    text = bytes_of(cells)
    if not any(mark in text for mark in (b'"', b"\r", b"\n", separator.encode())):
        return cells
    needs = pc.match_substring_regex(cells, f'["\r\n{re.escape(separator)}]')
    return pc.if_else(needs, glued('"', pc.replace_substring(cells, '"', '""'), '"'), cells)


@contextmanager
def _jsonl_writer(file: IO[bytes], format: str) -> Iterator[Write]:
    def write(cells: RawTable) -> None:
        require_distinct(cells.keys, "JSON Lines")
        keys = [f"{',' if i else '{'}{_json(name)}:" for i, name in enumerate(cells.keys)]
        for rows in slices(cells):
            values = (_values(column, rows).fill_null("null") for column in cells.columns)
            pieces = (piece for pair in zip(keys, values, strict=True) for piece in pair)
            file.write(bytes_of(glued(*pieces, "}\n")))

    yield write


def _values(column: RawColumn, rows: slice) -> pa.ChunkedArray:
    cells = column.cells[rows]
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    if column.originals is not None or pa.types.is_nested(cells.type):
        values = cells.to_pylist() if column.originals is None else column.originals[rows]
        return pa.chunked_array([pa.array(map(_json, values), pa.string())])
    if pa.types.is_floating(cells.type):
        return pc.if_else(pc.is_finite(cells), as_text(cells), None)
    if is_number(cells.type) or pa.types.is_boolean(cells.type):
        return as_text(cells)
    text = replaced(as_text(cells), r'["\\\x00-\x1f]', lambda cell: _json(cell)[1:-1])
    return glued('"', text, '"')


def _json(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=spelled)
    if "NaN" in text or "Infinity" in text:
        value = json.loads(text, parse_constant=lambda _: None)
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return text


@contextmanager
def _parquet_writer(file: IO[bytes], format: str) -> Iterator[Write]:
    opened: list[pq.ParquetWriter] = []

    def write(cells: RawTable) -> None:
        table = pa.table([column.cells for column in cells.columns], cells.keys)
        if not opened:
            require_distinct(cells.keys, "Parquet")
            opened.append(stack.enter_context(pq.ParquetWriter(file, table.schema)))
        opened[0].write_table(table)

    with ExitStack() as stack:
        yield write

"""Writing a table part by part, as CSV, TSV, JSON Lines, Parquet or a workbook. Text is UTF-8."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from rulebridge._support import files
from rulebridge._support.diagnostics import RulebridgeError, listing, quote
from rulebridge.tables.arrow import as_text, bytes_of, glued, text_cells
from rulebridge.tables.compression import compressing, split_name
from rulebridge.tables.raw import RawColumn, RawTable
from rulebridge.tables.readers import SUFFIXES, UNREAD
from rulebridge.tables.writers.json_cells import json_cells, json_text
from rulebridge.tables.writers.xlsx import workbook_writer

Write = Callable[[RawTable], None]

_FORMATS = ("csv", "tsv", "xlsx", "parquet", "jsonl")
#: A table under such a name would be taken for something else.
_MISLEADING = (*UNREAD, "arff", "json", "names", "rules", "xlsm")


def output_format(path: files.PathLike | None, format: str | None) -> tuple[str | None, str | None]:
    """The format and the compression. No format stands for text with the input's separator."""
    suffix, compression = split_name(Path(path or "").name)
    if format is not None:
        suffix, given = split_name(format)
        compression = given or compression
    kind = SUFFIXES.get(suffix)
    if suffix in _MISLEADING or (format is not None and kind not in _FORMATS):
        raise RulebridgeError(
            f"cannot write a table as {suffix}", f"choose from {listing(_FORMATS)}"
        )
    if compression and kind in ("xlsx", "parquet"):
        raise RulebridgeError(f"{kind} is compressed already", f"leave out `.{compression}`")
    return kind if kind in _FORMATS else None, compression


@contextmanager
def writing(path: files.PathLike | None, format: str | None = None) -> Iterator[Write]:
    """A function that takes each part. The file is replaced only when the block has ended well.

    Without a path, the table goes to standard output.
    """
    kind, compression = output_format(path, format)
    member = Path(path or "table").stem
    if "." not in member:
        member += f".{kind or 'csv'}"
    output = files.standard_output() if path is None else files.replacing(path)
    with output as file, compressing(file, compression, member) as stream:
        if kind in ("xlsx", "parquet"):
            with workbook_writer(stream) if kind == "xlsx" else _parquet_writer(stream) as write:
                yield write
        elif kind == "jsonl":
            yield partial(_write_json_lines, stream)
        else:
            yield _delimited_writer(stream, kind)


def _delimited_writer(file: IO[bytes], format: str | None) -> Write:
    separator = ""

    def write(part: RawTable) -> None:
        nonlocal separator
        if not separator:
            original = part.separator
            separator = {"tsv": "\t", "csv": original.replace("\t", ","), None: original}[format]
            file.write(_delimited([text_cells([c.heading]) for c in part.columns], separator))
        file.write(_delimited([as_text(column.cells) for column in part.columns], separator))

    return write


def _delimited(columns: Sequence[pa.ChunkedArray], separator: str) -> bytes:
    """pyarrow's writer would quote every cell of text, so it serves only where none needs that."""
    sink = pa.BufferOutputStream()
    options = pa.csv.WriteOptions(include_header=False, delimiter=separator, quoting_style="none")
    try:
        pa.csv.write_csv(pa.table(list(columns), [""] * len(columns)), sink, options)
    except pa.ArrowInvalid:
        cells = [_quoted_where_needed(column.fill_null(""), separator) for column in columns]
        cells[-1] = glued(cells[-1], "\n")
        return bytes_of(glued(*cells, between=separator))
    return bytes(sink.getvalue())


def _quoted_where_needed(cells: pa.ChunkedArray, separator: str) -> pa.ChunkedArray:
    text = bytes_of(cells)
    if not any(mark in text for mark in (b'"', b"\r", b"\n", separator.encode())):
        return cells
    needs_quotes = pc.match_substring_regex(cells, f'["\r\n{re.escape(separator)}]')
    return pc.if_else(needs_quotes, glued('"', pc.replace_substring(cells, '"', '""'), '"'), cells)


def _write_json_lines(file: IO[bytes], part: RawTable) -> None:
    keys = _distinct_headings(part, "JSON Lines")
    for rows in part.slices():
        pieces: list[Any] = []
        for key, column in zip(keys, part.columns, strict=True):
            opening = "," if pieces else "{"
            pieces += [f"{opening}{json_text(key)}:", _json_values(column, rows).fill_null("null")]
        file.write(bytes_of(glued(*pieces, "}\n")))


def _json_values(column: RawColumn, rows: slice) -> pa.ChunkedArray:
    if column.originals is not None:
        return text_cells(map(json_text, column.originals[rows]))
    return json_cells(column.cells[rows])


@contextmanager
def _parquet_writer(file: IO[bytes]) -> Iterator[Write]:
    """It writes a row group for each part."""
    import pyarrow.parquet as pq

    writer = None

    def write(part: RawTable) -> None:
        nonlocal writer
        names = _distinct_headings(part, "Parquet")
        table = pa.table([column.cells for column in part.columns], names)
        if writer is None:
            writer = stack.enter_context(pq.ParquetWriter(file, table.schema))
        writer.write_table(table)

    with ExitStack() as stack:
        yield write


def _distinct_headings(part: RawTable, format: str) -> list[str]:
    """The headings as they came, for a format in which each column needs one of its own."""
    names = [column.heading or name for column, name in zip(part.columns, part.names, strict=True)]
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise RulebridgeError(
            f"{format} cannot hold two columns called {quote(twice)}",
            "give each its own name, or pass `--rename-duplicates`",
        )
    return names

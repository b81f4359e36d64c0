"""CSV and TSV in UTF-8. pyarrow's own writer would put every cell of text in quotes."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from rulebridge.tables.arrow import as_text, glued
from rulebridge.tables.buffers import bytes_of
from rulebridge.tables.raw import RawTable
from rulebridge.tables.writers import Write


@contextmanager
def writer(file: IO[bytes], format: str | None) -> Iterator[Write]:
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

"""CSV and TSV files as cells of text: the separator, the header and the rows."""

import csv
import io
import re
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from rulebridge.diagnostics import LINE_END, RulebridgeError, count, log, quote, shorten
from rulebridge.files import PathLike, read_text
from rulebridge.tables.header import find_header, find_separator
from rulebridge.tables.places import find_column

MAX_BYTES = 2_000_000_000

_HEAD_LINES = 200
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n|$)")
_EXCEL_HINT = re.compile(r"sep=(.)(?:\r\n|\r|\n)", re.IGNORECASE)
_END = "\0end"


@dataclass(frozen=True)
class Cells:
    """A file's cells as they came. `lines` is the line that each row starts on."""

    path: str
    separator: str
    header: list[str]
    columns: list[pa.ChunkedArray]
    lines: pd.Index

    @cached_property
    def names(self) -> list[str]:
        return [name.strip() or f"Unnamed: {index}" for index, name in enumerate(self.header)]

    def resolve(self, name: str) -> str:
        """The header's spelling of `name`, which may be in another letter case."""
        alike = [own for own in self.names if own.casefold() == name.casefold()]
        if len(alike) == 1 and name != alike[0]:
            log.warning(f"took column {quote(alike[0])} for {quote(name)}")
            return alike[0]
        return self.names[find_column(name, self.names, self.path)]

    def column(self, name: str) -> pa.ChunkedArray:
        return self.columns[find_column(name, self.names, self.path)]


def read_cells(path: PathLike, *, separator: str | None = None, encoding: str = "utf-8") -> Cells:
    """Read a file, without any title above its header and without empty rows and columns."""
    text = read_text(
        path,
        limit=MAX_BYTES,
        encoding=encoding,
        advice="save it as CSV UTF-8, or name its encoding, like `--encoding cp1252` or `utf-16`",
    ).removeprefix("\ufeff")
    if "\0" in text:
        raise RulebridgeError(
            f"{path} holds NUL characters, so it is not a text table",
            "save it as CSV UTF-8, or pass `--encoding utf-16-le`",
        )
    lines = [m[0] for m in islice(_LINE.finditer(text), _HEAD_LINES)]
    hint = _EXCEL_HINT.match(lines[0])
    head = ["", *lines[1:]] if hint else lines
    separator = _checked(separator or (hint[1] if hint else find_separator(head)))
    header, header_end = find_header(head, separator, str(path))
    data = bytearray(text, "utf-8", "replace")
    del text, data[: len("".join(lines[:header_end]).encode(errors="replace"))]
    columns, numbers = _read_body(data, separator, len(header), str(path), header_end + 1)

    used = [i for i, name in enumerate(header) if name.strip() or _filled(columns[i]).any()]
    # In a table of one column, an empty row is a missing value.
    filled = np.full(len(numbers), len(header) == 1)
    for index in used:
        if not filled.all():
            filled |= _filled(columns[index])
    if not filled.all():
        log.warning(f"{path}: skipped {count(int((~filled).sum()), 'empty row')}")
    return Cells(
        str(path),
        separator,
        [header[index] for index in used],
        [columns[index] if filled.all() else columns[index].filter(filled) for index in used],
        pd.Index(numbers[filled], name="line"),
    )


def _filled(column: pa.ChunkedArray) -> np.ndarray:
    return np.asarray(pc.not_equal(pc.utf8_trim_whitespace(column), ""))


def _well_quoted(text: str, separator: str) -> bool:
    try:
        return bool(
            list(csv.reader(io.StringIO(text, newline=""), delimiter=separator, strict=True))
        )
    except csv.Error as error:
        return "field limit" in str(error)


def _checked(separator: str) -> str:
    separator = {"tab": "\t", "\\t": "\t"}.get(separator, separator)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
        raise RulebridgeError(
            f"{quote(separator)} cannot be a separator", "give one character, such as `;`, or `tab`"
        )
    return separator


def _read_body(
    data: bytearray, separator: str, width: int, path: str, first_line: int
) -> tuple[list[pa.ChunkedArray], np.ndarray]:
    """The columns below the header, and the line that each row starts on."""
    blank: list[int] = []
    ragged: list[pa.csv.InvalidRow] = []

    def on_ragged(row: pa.csv.InvalidRow) -> str:
        if row.text.replace(separator, "").strip():
            ragged.append(row)
            return "error"
        blank.append(row.number - 1)
        return "skip"

    def unclosed(line: int) -> RulebridgeError:
        return RulebridgeError(
            f"{path}, line {line}: a quote is opened and not closed in its cell",
            'close it, or write a quote inside a quoted cell as ""',
        )

    # pyarrow lets an open quote swallow the rest of the file. It then swallows this row too.
    while data.endswith((b"\n", b"\r")):
        data.pop()
    data += b"\n" if data else b""
    data += (_END + separator * (width - 1)).encode()
    names = [str(index) for index in range(width)]
    try:
        table = pa.csv.read_csv(
            pa.BufferReader(data),
            pa.csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 22),
            pa.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_ragged,
            ),
            pa.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        if not ragged:
            raise RulebridgeError(
                f"{path} has a row of more than 4 MB", "look for a quote that is never closed"
            ) from None
        bad = ragged[0]
        start = LINE_END.split(bad.text, maxsplit=1)[0]
        line = first_line + LINE_END.split(data.decode()).index(start, bad.number - 1)
        if _END in bad.text:
            raise unclosed(line) from None
        raise RulebridgeError(
            f"{path}, line {line}: this row has {count(bad.actual_columns, 'cell')}, "
            f"but the header has {width}: {quote(shorten(start, 50))}",
            f"give every column a name, every row a cell for each, and quote cells that hold "
            f"{quote(separator)}",
        ) from None

    columns = table.columns
    numbers = np.delete(np.arange(table.num_rows + len(blank)), blank) + first_line
    if data.count(b"\n") >= table.num_rows + len(blank):
        breaks = sum(np.asarray(pc.count_substring(column, "\n")) for column in columns)
        numbers += np.cumsum(breaks) - breaks
        marks = sum(np.asarray(pc.count_substring(column, separator)) for column in columns)
        # A cell that has swallowed rows holds just the separators that they had.
        for row in np.flatnonzero((breaks > 0) & (marks == breaks * (width - 1)))[: width > 1]:
            if separator == "\t" or not _well_quoted(data.decode(), separator):
                raise unclosed(numbers[row])
            log.warning(f"{path}, line {numbers[row]}: a quoted cell holds what look like rows")
    if columns[0][-1].as_py() != _END:
        raise unclosed(numbers[-1])
    return [column[:-1] for column in columns], numbers[:-1]

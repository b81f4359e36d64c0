"""CSV and TSV files as cells of text: the separator, the header and the rows."""

import csv
import re
from collections import Counter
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
from rulebridge.tables.places import find_column

MAX_BYTES = 2_000_000_000

_SEPARATORS = ",\t;|"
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
    try:
        separator = _checked(separator or (hint[1] if hint else _find_separator(head)))
        header, header_end = _find_header(head, separator, str(path))
    except csv.Error as error:
        raise RulebridgeError(f"{path} is not a table: {error}", "check its quotes") from None
    data = bytearray(text, "utf-8", "replace")
    del text, data[: len("".join(lines[:header_end]).encode(errors="replace"))]
    columns, numbers = _read_body(data, separator, len(header), str(path), header_end + 1)

    used = [i for i, name in enumerate(header) if name.strip() or _filled(columns[i]).any()]
    filled = np.zeros(len(numbers), dtype=bool)
    for index in used:
        if not filled.all():
            filled |= _filled(columns[index])
    return Cells(
        str(path),
        separator,
        [header[index] for index in used],
        [columns[index] if filled.all() else columns[index].filter(filled) for index in used],
        pd.Index(numbers[filled], name="line"),
    )


def _filled(column: pa.ChunkedArray) -> np.ndarray:
    return np.asarray(pc.not_equal(pc.utf8_trim_whitespace(column), ""))


def _checked(separator: str) -> str:
    separator = {"tab": "\t", "\\t": "\t"}.get(separator, separator)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
        raise RulebridgeError(
            f"{quote(separator)} cannot be a separator", "give one character, such as `;`, or `tab`"
        )
    return separator


def _rows(lines: list[str], separator: str) -> list[tuple[list[str], int]]:
    """The rows that are not blank, each with the line that it ends on."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")
    return [(row, reader.line_num) for row in reader if "".join(row).strip()]


def _usual_width(rows: list[tuple[list[str], int]]) -> tuple[int, int]:
    """The commonest number of cells in a row, and how many rows have it."""
    widths = Counter(len(row) for row, _ in rows)
    return max(widths.items(), key=lambda item: (item[1], item[0] > 1), default=(0, 0))


def _find_separator(lines: list[str]) -> str:
    """The separator that cuts the most rows into the same number of cells."""

    def fit(separator: str) -> tuple[bool, int, int]:
        width, rows = _usual_width(_rows(lines, separator))
        return width > 1, rows, width

    return max(_SEPARATORS, key=fit)


def _find_header(lines: list[str], separator: str, path: str) -> tuple[list[str], int]:
    """The first row that is no title, and the line that it ends on."""
    rows = _rows(lines, separator)
    if not rows:
        raise RulebridgeError(f"{path} is empty", "a table needs a header line, and rows below it")
    width, _ = _usual_width(rows)
    used = sorted({i for row, _ in rows if len(row) == width for i in _positions(row)})

    def is_title(row: list[str]) -> bool:
        if row[0].startswith("#") and len(row) != width:
            return True
        filled = _positions(row)
        if len(used) < 2 or filled[-1] >= used[-1]:
            return False
        # Two cells, like `Exported on,2024-01-31`, could be a header that lacks one name.
        return len(filled) == 1 or (len(filled) == 2 and len(used) > 3)

    position = next((i for i, (row, _) in enumerate(rows) if not is_title(row)), 0)
    header, end = rows[position]
    if position:
        log.warning(f"{path}: the header is on line {end}; the text above it was skipped")
    if _positions(header)[-1] == used[-1]:
        header = (header + [""] * width)[:width]
    return header, end


def _positions(row: list[str]) -> list[int]:
    return [index for index, cell in enumerate(row) if cell.strip()]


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
            f"{path}, line {line}: a quote is opened and never closed",
            'close it, or write a quote inside a quoted cell as ""',
        )

    # pyarrow lets an open quote swallow the rest of the file. It then swallows this row too.
    if data and not data.endswith((b"\n", b"\r")):
        data += b"\n"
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
        row = ragged[0]
        start = LINE_END.split(row.text, maxsplit=1)[0]
        line = first_line + LINE_END.split(data.decode()).index(start, row.number - 1)
        if _END in row.text:
            raise unclosed(line) from None
        raise RulebridgeError(
            f"{path}, line {line}: this row has {count(row.actual_columns, 'cell')}, "
            f"but the header has {width}: {quote(shorten(start, 50))}",
            f"give every row a cell for each column, and quote cells that hold {quote(separator)}",
        ) from None

    columns = table.columns
    numbers = np.delete(np.arange(table.num_rows + len(blank)), blank) + first_line
    if data.count(b"\n") >= table.num_rows + len(blank):
        breaks = sum(np.asarray(pc.count_substring(column, "\n")) for column in columns)
        numbers += np.cumsum(breaks) - breaks
    if columns[0][-1].as_py() != _END:
        raise unclosed(numbers[-1])
    return [column[:-1] for column in columns], numbers[:-1]

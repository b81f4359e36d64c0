"""CSV and TSV files as cells of text: the separator, the header and the rows."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from rulebridge._support.diagnostics import LINE_END, RulebridgeError, count, log, quote, shorten
from rulebridge.tables import limits
from rulebridge.tables.raw import RawColumn, RawTable, lines_index, without_formula_quotes
from rulebridge.tables.readers.extra_rows import (
    HEAD_ROWS,
    HeadRow,
    find_header,
    note_skipped,
    usual_width,
)
from rulebridge.tables.readers.input_file import InputFile

#: On a tie the earlier wins: a comma stands in many names and numbers, and a tab in none.
_SEPARATORS = "\t;|,"
_LINE = re.compile(rb"[^\r\n]*+(?:\r\n|\r|\n|$)")
_EXCEL_HINT = re.compile(r"sep=(.)(?:\r\n|\r|\n)", re.IGNORECASE)
#: After its first few lines, only so much of a file is searched for the header.
_FEW_LINES, _HEAD_BYTES = 20, 1_000_000


def read(file: InputFile) -> Iterator[RawTable]:
    """The rows, without any title above the header, and without blank lines."""
    text = DelimitedText(file)
    return text.rows_after(text.header_line, text.header)


class DelimitedText:
    """A file whose first lines have been read. `first_rows` are those below its `header`."""

    def __init__(self, file: InputFile) -> None:
        self._file, self._blocks = file, _blocks_with_skipped_lines_blank(file)
        self._first_block, self._has_one_block = next(self._blocks)
        most = HEAD_ROWS + min(sum(map(len, file.options.skipped)), 10_000)
        self._lines = [
            line[0].decode()
            for index, line in enumerate(islice(_LINE.finditer(self._first_block), most))
            if index < _FEW_LINES or line.start() < _HEAD_BYTES
        ]
        hint = _EXCEL_HINT.match(self._lines[0])
        lines = ["", *self._lines[1:]] if hint else self._lines
        separator = file.options.separator or (hint[1] if hint else _find_separator(lines))
        self._separator = _checked(separator)
        rows = _head_rows(lines, self._separator)
        header, self.header_line = find_header(rows, file.name)
        self.header: list[str] = without_formula_quotes(pa.array(header)).to_pylist()
        self.first_rows = [row for row in rows if row.line > self.header_line]
        if _has_row_names(self.header, self.first_rows, lines):
            log.warning(f"{file.name}: took each row's first cell for its name, as R writes it")
            self.header.insert(0, "")

    def rows_after(self, line: int, header: list[str]) -> Iterator[RawTable]:
        path = self._file.name
        limits.check_columns(len(header), path)
        start = len("".join(self._lines[:line]).encode())
        blocks = chain([(self._first_block[start:], self._has_one_block)], self._blocks)
        parser, open_row = _BlockParser(path, self._separator, len(header), line + 1), b""
        for block, is_last in blocks:
            data = open_row + block
            if is_last and block:
                data += b"\n"
            first_line = parser.line
            table, lines, open_row = parser.parse(data)
            if open_row and (is_last or len(open_row) > limits.MAX_ROW_BYTES):
                raise parser.unclosed_error(parser.line)
            columns = list(map(RawColumn, header, table.columns))
            has_unused = any(column.is_unused for column in columns)
            part = RawTable(
                path, columns, lines, self._separator, open_ended=has_unused, is_last=is_last
            )
            yield self._without_blank_lines(part, data, first_line)

    def _without_blank_lines(self, part: RawTable, data: bytes, first_line: int) -> RawTable:
        """The parser makes the same row of a blank line as of `,,`.

        In a table of one column, a blank line is how a missing value is written, so it stays.
        """
        empty = part.empty_rows()
        if not len(empty):
            return part
        lines = part.lines[empty].tolist()
        if len(part.columns) == 1:
            is_blank = [self._file.options.skips(line) for line in lines]
        else:
            texts, separator = data.splitlines(), self._separator.encode()
            is_blank = [separator not in texts[line - first_line] for line in lines]
        return part.without(empty[is_blank])


def _blocks_with_skipped_lines_blank(file: InputFile) -> Iterator[tuple[bytes, bool]]:
    """Like `InputFile.blocks`. The other lines keep their numbers."""
    skipped, first_line = file.options.skipped, 1
    for block, is_last in file.blocks():
        last_line = first_line + _count_line_ends(block) if skipped else 0
        if any(numbers.start <= last_line and numbers.stop > first_line for numbers in skipped):
            lines = block.splitlines(keepends=True)
            for numbers in skipped:
                start = max(numbers.start - first_line, 0)
                indices = range(start, min(numbers.stop - first_line, len(lines)))
                if indices:
                    text = lines[start].decode().strip()
                    note_skipped(file.name, f"line {first_line + start}", text, len(indices))
                for index in indices:
                    lines[index] = lines[index].removeprefix(lines[index].rstrip(b"\r\n"))
            block = b"".join(lines)
        yield block, is_last
        first_line = last_line


def _count_line_ends(data: bytes) -> int:
    lone_returns = data.count(b"\r") - data.count(b"\r\n") if b"\r" in data else 0
    return data.count(b"\n") + lone_returns


def _find_separator(lines: list[str]) -> str:
    """The separator that cuts the most rows into the same number of cells."""
    best, most_rows = ",", 0
    for separator in _SEPARATORS:
        width, rows = usual_width(_head_rows(lines, separator))
        if width > 1 and rows > most_rows:
            best, most_rows = separator, rows
    return best


def _checked(separator: str) -> str:
    separator = {"tab": "\t", "\\t": "\t"}.get(separator, separator)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
        raise RulebridgeError(
            f"{quote(separator)} cannot be a separator", "give one character, such as `;`, or `tab`"
        )
    return separator


def _head_rows(lines: list[str], separator: str) -> list[HeadRow]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")
    rows = []
    with suppress(csv.Error):  # a cell is too long for this module; the rows above it will do
        for cells in reader:
            if "".join(cells).strip():
                rows.append(HeadRow(cells, reader.line_num))
    return rows


def _has_row_names(header: list[str], rows: list[HeadRow], lines: list[str]) -> bool:
    """R's `write.table` starts each row with a quoted name, and gives that column no heading."""
    names = {row.cells[0] for row in rows}
    return 0 < len(rows) == len(names) and all(
        len(row.cells) == len(header) + 1 and lines[row.line - 1].startswith(f'"{row.cells[0]}"')
        for row in rows
    )


@dataclass
class _BlockParser:
    """Parses one block after another. `line` is where the next row starts."""

    path: str
    separator: str
    width: int
    line: int

    def parse(self, data: bytes) -> tuple[pa.Table, pd.Index, bytes]:
        """The rows, their lines, and the last row's text if a quote in it is still open."""
        if b'"' in data:
            return self._parse_carefully(self._without_padding(data))
        try:
            table = self._read_csv(data, None)
        except pa.ArrowInvalid:
            return self._parse_carefully(data)
        self.line += table.num_rows
        return table, pd.RangeIndex(self.line - table.num_rows, self.line, name="line"), b""

    def unclosed_error(self, line: int) -> RulebridgeError:
        return RulebridgeError(
            f"{self.path}, line {line}: a quote is opened and not closed in its cell",
            'close it, or write a quote inside a quoted cell as ""',
        )

    def _parse_carefully(self, data: bytes) -> tuple[pa.Table, pd.Index, bytes]:
        """For a block that may have cells of several lines, or rows of another width."""
        # This makes a last row with too many cells, alone or after closing a quote that is open.
        sentinel = '\0"' + self.separator * self.width
        blank: list[int] = []
        ragged: list[pa.csv.InvalidRow] = []

        def on_ragged(row: pa.csv.InvalidRow) -> str:
            if row.text.replace(self.separator, "").strip():
                ragged.append(row)
            else:
                blank.append(row.number - 1)
            return "error" if ragged and "\0" not in row.text else "skip"

        try:
            table = self._read_csv(data + sentinel.encode(), on_ragged)
        except pa.ArrowInvalid:
            raise self._ragged_error(ragged[0], data) from None
        open_row = ragged[0].text.removesuffix(sentinel).encode()
        line_count = table.num_rows + len(blank)
        lines = np.delete(np.arange(line_count), blank) + self.line
        if _count_line_ends(data) - _count_line_ends(open_row) > line_count:
            breaks = _occurrences(table, LINE_END.pattern)
            lines += np.cumsum(breaks) - breaks
            line_count += int(breaks.sum())
            # A cell that has swallowed rows holds just the separators that they had.
            separators = _occurrences(table, re.escape(self.separator))
            suspects = lines[(breaks > 0) & (separators == breaks * (self.width - 1))]
            if len(suspects) and self.width > 1:
                line = suspects[0]
                if self.separator == "\t" or not self._is_well_quoted(data.removesuffix(open_row)):
                    raise self.unclosed_error(line)
                log.warning(f"{self.path}, line {line}: a quoted cell holds what look like rows")
        self.line += line_count
        return table, lines_index(lines), open_row

    def _read_csv(self, data: bytes, on_ragged: object) -> pa.Table:
        """Only one thread can number the rows that it hands to `on_ragged`."""
        names = [str(index) for index in range(self.width)]
        block_size = len(data) + 4 if on_ragged else max(1 << 21, len(data) // 4)
        if data.startswith(codecs.BOM_UTF8):  # it is part of a cell, and the parser drops one
            data = codecs.BOM_UTF8 + data
        return pa.csv.read_csv(
            pa.BufferReader(data),
            pa.csv.ReadOptions(
                column_names=names, use_threads=on_ragged is None, block_size=block_size
            ),
            pa.csv.ParseOptions(
                delimiter=self.separator,
                newlines_in_values=on_ragged is not None,
                ignore_empty_lines=False,
                invalid_row_handler=on_ragged,
            ),
            pa.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )

    def _without_padding(self, data: bytes) -> bytes:
        """`1, "a, b"` as `1,"a, b"`. The parser takes a quote after padding for text."""
        mark = re.escape(self.separator.encode())
        if self.separator == " " or b' "' not in data or not re.search(mark + b' +"', data):
            return data
        cell_start = rb"(?<![^%s\r\n])" % mark
        quoted = rb'("(?:[^"]++|"")*+"?)'
        padded = rb' ++("(?:[^"\r\n]++|"")*+") *+(?=[%s\r\n])' % mark
        return re.sub(rb"%s(?:%s|%s)" % (cell_start, quoted, padded), rb"\1\2", data)

    def _ragged_error(self, row: pa.csv.InvalidRow, data: bytes) -> RulebridgeError:
        start = LINE_END.split(row.text, maxsplit=1)[0]
        line = self.line + LINE_END.split(data.decode()).index(start, row.number - 1)
        return RulebridgeError(
            f"{self.path}, line {line}: this row has {count(row.actual_columns, 'cell')}, "
            f"but the header has {self.width}: {quote(shorten(start, 50))}",
            f"give every column a name, every row a cell for each, and quote cells that hold "
            f"{quote(self.separator)}; if this is a note and no row, add `--skip-rows {line}`",
        )

    def _is_well_quoted(self, data: bytes) -> bool:
        text = io.StringIO(data.decode(), newline="")
        try:
            for _ in csv.reader(text, delimiter=self.separator, strict=True):
                pass
        except csv.Error as error:
            return "field limit" in str(error)
        return True


def _occurrences(table: pa.Table, pattern: str) -> np.ndarray:
    """For each row, how often its cells hold the pattern."""
    counts = (pc.count_substring_regex(column, pattern) for column in table.columns)
    return np.asarray(sum(map(np.asarray, counts)))

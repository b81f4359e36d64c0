"""CSV and TSV files as cells of text: the separator, the header and the rows."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from rulebridge._support.diagnostics import LINE_END, RulebridgeError, count, log, quote, shorten
from rulebridge.tables import limits
from rulebridge.tables.columns import note_skipped
from rulebridge.tables.inference.evidence import unwrapped
from rulebridge.tables.options import ReadOptions
from rulebridge.tables.raw import RawColumn, RawTable, lines_index
from rulebridge.tables.readers.extra_rows import HEAD, Rows, find_header, find_separator, rows_of
from rulebridge.tables.readers.input_file import InputFile

_LINE = re.compile(rb"[^\r\n]*+(?:\r\n|\r|\n|$)")
_EXCEL_HINT = re.compile(r"sep=(.)(?:\r\n|\r|\n)", re.IGNORECASE)
#: No more of a file's first lines is looked at, once there are a few.
_HEAD_BYTES = 1_000_000


def read(source: InputFile) -> Iterator[RawTable]:
    """Without any title above the header, and without blank lines."""
    top = Top(source)
    return top.rows_after(top.end, top.header)


class Top:
    """A file's first lines. Its `header` ends on line `end`, and `below` has the next rows."""

    def __init__(self, source: InputFile) -> None:
        self._source, self._blocks = source, _with_skipped_lines_blank(source)
        self._first, self._last = next(self._blocks)
        skipped = sum(map(len, source.options.skipped))
        matches = enumerate(islice(_LINE.finditer(self._first), HEAD + min(skipped, 10_000)))
        self._lines = [m[0].decode() for i, m in matches if i < 20 or m.start() < _HEAD_BYTES]
        hint = _EXCEL_HINT.match(self._lines[0])
        head = ["", *self._lines[1:]] if hint else self._lines
        given = source.options.separator
        self._separator = _checked(given or (hint[1] if hint else find_separator(head)))
        rows = rows_of(head, self._separator)
        self.header, self.end = find_header(rows, source.name)
        self.header = unwrapped(pa.array(self.header)).to_pylist()
        self.below = [row for row in rows if row[1] > self.end]
        if _has_row_names(self.header, self.below, head):
            log.warning(f"{source.name}: took each row's first cell for its name, as R writes it")
            self.header = ["", *self.header]

    def rows_after(self, line: int, header: list[str]) -> Iterator[RawTable]:
        path, start = self._source.name, len("".join(self._lines[:line]).encode())
        limits.check_columns(len(header), path)
        body, open_row = _Body(path, self._separator, len(header), line + 1), b""
        for block, last in chain([(self._first[start:], self._last)], self._blocks):
            data, first_line = open_row + block + b"\n" * (last and bool(block)), body.line
            table, lines, open_row = body.parse(data)
            if open_row and (last or len(open_row) > limits.MAX_ROW_BYTES):
                raise body.unclosed(body.line)
            columns = [RawColumn(*pair) for pair in zip(header, table.columns, strict=True)]
            unused = any(not c.heading.strip() and not c.filled().any() for c in columns)
            cells = RawTable(path, columns, lines, self._separator, open_ended=unused, is_last=last)
            yield _without_blank_lines(cells, data, first_line, self._source.options)


def _with_skipped_lines_blank(source: InputFile) -> Iterator[tuple[bytes, bool]]:
    """`InputFile.blocks`. The other lines keep their numbers."""
    options, first = source.options, 1
    for block, last in source.blocks():
        end = first + _line_ends(block) if options.skip_rows else 0
        if any(own.start <= end and own.stop > first for own in options.skipped):
            lines = block.splitlines(keepends=True)
            for own in options.skipped:
                indices = range(max(own.start - first, 0), min(own.stop - first, len(lines)))
                if indices:
                    text = lines[indices[0]].decode().strip()
                    note_skipped(source.name, f"line {first + indices[0]}", text, len(indices))
                for index in indices:
                    lines[index] = lines[index][len(lines[index].rstrip(b"\r\n")) :]
            yield b"".join(lines), last
        else:
            yield block, last
        first = end


def _without_blank_lines(
    cells: RawTable, data: bytes, first_line: int, options: ReadOptions
) -> RawTable:
    """The parser makes the same row of a blank line as of `,,`.

    In a table of one column, a blank line is how a missing value is written, so it stays.
    """
    empty = cells.empty_rows()
    if not len(empty):
        return cells
    lines = cells.lines[empty].tolist()
    if len(cells.columns) == 1:
        is_blank = [options.skips(line) for line in lines]
    else:
        texts, separator = data.splitlines(), cells.separator.encode()
        is_blank = [separator not in texts[line - first_line] for line in lines]
    return cells.take(np.delete(np.arange(len(cells)), empty[is_blank]))


def _line_ends(data: bytes) -> int:
    returns = data.count(b"\r") - data.count(b"\r\n") if b"\r" in data else 0
    return data.count(b"\n") + returns


def _has_row_names(header: list[str], rows: Rows, lines: list[str]) -> bool:
    """R's `write.table` starts each row with a quoted name, and gives that column no heading."""
    return 0 < len(rows) == len({row[0] for row, _ in rows}) and all(
        len(row) == len(header) + 1 and lines[end - 1].startswith(f'"{row[0]}"')
        for row, end in rows
    )


def _checked(separator: str) -> str:
    separator = {"tab": "\t", "\\t": "\t"}.get(separator, separator)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
        raise RulebridgeError(
            f"{quote(separator)} cannot be a separator", "give one character, such as `;`, or `tab`"
        )
    return separator


@dataclass
class _Body:
    """Parses one block after another. `line` is where the next row starts."""

    path: str
    separator: str
    width: int
    line: int

    def parse(self, data: bytes) -> tuple[pa.Table, pd.Index, bytes]:
        """The rows, their lines, and the last row's text if a quote in it is still open."""
        if b'"' in data:
            return self._carefully(self._unpadded(data))
        try:
            table = self._table(data, None)
        except pa.ArrowInvalid:
            return self._carefully(data)
        self.line += table.num_rows
        return table, pd.RangeIndex(self.line - table.num_rows, self.line, name="line"), b""

    def unclosed(self, line: int) -> RulebridgeError:
        return RulebridgeError(
            f"{self.path}, line {line}: a quote is opened and not closed in its cell",
            'close it, or write a quote inside a quoted cell as ""',
        )

    def _carefully(self, data: bytes) -> tuple[pa.Table, pd.Index, bytes]:
        # This makes a row with too many cells, alone or after closing a quote that is open.
        end = '\0"' + self.separator * self.width
        blank: list[int] = []
        ragged: list[pa.csv.InvalidRow] = []

        def on_ragged(row: pa.csv.InvalidRow) -> str:
            if row.text.replace(self.separator, "").strip():
                ragged.append(row)
            else:
                blank.append(row.number - 1)
            return "error" if ragged and "\0" not in row.text else "skip"

        try:
            table = self._table(data + end.encode(), on_ragged)
        except pa.ArrowInvalid:
            raise self._ragged(ragged[0], data) from None
        open_row = ragged[0].text.removesuffix(end).encode()
        rows = table.num_rows + len(blank)
        lines = np.delete(np.arange(rows), blank) + self.line
        if _line_ends(data) - _line_ends(open_row) > rows:
            breaks = self._occurrences(table, LINE_END.pattern)
            lines += np.cumsum(breaks) - breaks
            rows += int(breaks.sum())
            # A cell that has swallowed rows holds just the separators that they had.
            marks = self._occurrences(table, re.escape(self.separator)) == breaks * (self.width - 1)
            for line in lines[(breaks > 0) & marks][: self.width > 1]:
                if self.separator == "\t" or not self._well_quoted(data.removesuffix(open_row)):
                    raise self.unclosed(line)
                log.warning(f"{self.path}, line {line}: a quoted cell holds what look like rows")
        self.line += rows
        return table, lines_index(lines), open_row

    def _table(self, data: bytes, on_ragged: object) -> pa.Table:
        """Only one thread can number the rows that it hands to `on_ragged`."""
        names = [str(index) for index in range(self.width)]
        # The parser would take these bytes at the start of a block for a byte-order mark.
        guard = b"\xef\xbb\xbf" * data.startswith(b"\xef\xbb\xbf")
        return pa.csv.read_csv(
            pa.BufferReader(guard + data),
            pa.csv.ReadOptions(
                column_names=names,
                use_threads=on_ragged is None,
                block_size=len(data) + 4 if on_ragged else max(1 << 21, len(data) // 4),
            ),
            pa.csv.ParseOptions(
                delimiter=self.separator,
                newlines_in_values=on_ragged is not None,
                ignore_empty_lines=False,
                invalid_row_handler=on_ragged,
            ),
            pa.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )

    def _unpadded(self, data: bytes) -> bytes:
        """`1, "a, b"` as `1,"a, b"`. The parser takes a quote after padding for text."""
        mark = re.escape(self.separator.encode())
        if self.separator == " " or b' "' not in data or not re.search(mark + b' +"', data):
            return data
        quoted = rb'("(?:[^"]++|"")*+"?)'
        padded = rb' ++("(?:[^"\r\n]++|"")*+") *+(?=[%s\r\n])' % mark
        return re.sub(rb"(?<![^%s\r\n])(?:%s|%s)" % (mark, quoted, padded), rb"\1\2", data)

    def _ragged(self, row: pa.csv.InvalidRow, data: bytes) -> RulebridgeError:
        start = LINE_END.split(row.text, maxsplit=1)[0]
        line = self.line + LINE_END.split(data.decode()).index(start, row.number - 1)
        return RulebridgeError(
            f"{self.path}, line {line}: this row has {count(row.actual_columns, 'cell')}, "
            f"but the header has {self.width}: {quote(shorten(start, 50))}",
            f"give every column a name, every row a cell for each, and quote cells that hold "
            f"{quote(self.separator)}; if this is a note and no row, add `--skip-rows {line}`",
        )

    def _well_quoted(self, data: bytes) -> bool:
        text = io.StringIO(data.decode(), newline="")
        try:
            return all(True for _ in csv.reader(text, delimiter=self.separator, strict=True))
        except csv.Error as error:
            return "field limit" in str(error)

    @staticmethod
    def _occurrences(table: pa.Table, pattern: str) -> np.ndarray:
        counts = (pc.count_substring_regex(column, pattern) for column in table.columns)
        return np.asarray(sum(map(np.asarray, counts)))

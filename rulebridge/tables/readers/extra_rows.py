"""Rows of a sheet or a text file that are no cases.

A title above the header is skipped. Totals and a repeated header are known for sure, and are
marked. Units or questions below the header are not, so the user is asked.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulebridge._support.diagnostics import RulebridgeError, log, quote, shorten
from rulebridge.tables import numerals
from rulebridge.tables.arrow import first_texts, spelled
from rulebridge.tables.columns import name_row
from rulebridge.tables.dates import could_be_date
from rulebridge.tables.options import ReadOptions
from rulebridge.tables.raw import RawTable
from rulebridge.tables.readers.totals import TotalFinder, may_hold_total

#: How many of a file's first rows tell how it is laid out.
HEAD_ROWS = 200
#: At most so many rows below the header are suspected of belonging to it.
_MOST_HEADINGS = 4
#: In a column of categories, so many rows share a value on average.
_ROWS_PER_VALUE = 5
#: So many of a file's first rows are kept, to tell how large a total must be.
_TOP_ROWS = 1000


class HeadRow(NamedTuple):
    """One of a file's first rows that is not blank, and the line that it ends on."""

    cells: list[str]
    line: int

    def filled(self) -> list[int]:
        return [index for index, cell in enumerate(self.cells) if cell.strip()]


def usual_width(rows: list[HeadRow]) -> tuple[int, int]:
    """The commonest number of cells in a row, and how many rows have it."""
    widths = Counter(len(row.cells) for row in rows)
    return max(widths.items(), key=lambda item: (item[1], item[0] > 1), default=(0, 0))


def find_header(rows: list[HeadRow], path: str, noun: str = "line") -> HeadRow:
    """The first row that is no title."""
    if not rows:
        raise RulebridgeError(f"{path} is empty", "a table needs a header line, and rows below it")
    width, usual_rows = usual_width(rows)
    # Columns that are mostly empty may be notes beside the table.
    filled = Counter(chain.from_iterable(row.filled() for row in rows if len(row.cells) == width))
    used = sorted(index for index, cells in filled.items() if cells > usual_rows / 3) or [0]

    def is_title(row: HeadRow) -> bool:
        if row.cells[0].startswith("#") and len(row.cells) != width:
            return True
        positions = row.filled()
        if len(used) < 2 or positions[-1] >= used[-1]:
            return False
        # Two cells, like `Exported on,2024-01-31`, could be a header that lacks one name.
        return len(positions) == 1 or (len(positions) == 2 and len(used) > 3)

    header = next((row for row in rows if not is_title(row)), rows[0])
    if all(cell.strip().lstrip("-").isdigit() for cell in header.cells):
        header = rows[0]  # that is data, so the row above it is the header
    if header is not rows[0]:
        log.warning(f"{path}: the header is on {noun} {header.line}; the text above it was skipped")
    if used[-1] <= header.filled()[-1] < width:
        return HeadRow((header.cells + [""] * width)[:width], header.line)
    return header


def note_skipped(path: str, place: str, text: str, rows: int) -> None:
    """Show the first of so many `rows` that `--skip-rows` has met."""
    log.warning(f"{path}: skipped {_first_of(rows, place, text)}")


def with_extra_rows_marked(
    read: Callable[[], Iterator[RawTable]], options: ReadOptions
) -> Iterator[RawTable]:
    """The parts of one file, each with its `is_case`. `read` gives the parts."""
    totals, summed_parts = TotalFinder(options), 0
    top: RawTable | None = None
    for number, part in enumerate(read()):
        part = _without_spacers(part)
        part = _marked(part, _repeated_headers(part), "repeats the header")
        if top is None:
            _refuse_headings(part.cases(), options)
        # To add up every column takes time, so it waits for a part that may hold a total.
        is_summing = number == summed_parts and (totals.has_found_any or number > 1)
        if is_summing or may_hold_total(part, top, options):
            if summed_parts < number:
                for earlier in islice(read(), summed_parts, number):
                    totals.find(earlier)
            part = _marked(part, totals.find(part), "holds the sums of rows above it")
            summed_parts = number + 1
        if top is None and len(part) and not part.is_last:
            top = part.take(np.arange(min(len(part), _TOP_ROWS)))
        _note_empty_rows(part)
        yield part


def _describe_rows(table: RawTable, rows: list[int]) -> str:
    texts = [(spelled(column.cells[rows[0]].as_py()) or "").strip() for column in table.columns]
    place = name_row(table.lines, table.lines[rows[0]])
    return _first_of(len(rows), place, shorten(table.separator.join(texts), 50))


def _first_of(rows: int, place: str, text: str) -> str:
    more = f" and {rows - 1:,} more" if rows > 1 else ""
    return f"{place} ({quote(text)}){more}"


def _marked(table: RawTable, rows: list[int], reason: str) -> RawTable:
    if not rows:
        return table
    log.warning(
        f"{table.path}: a row that {reason} is no case, so it is not answered, scored or learned "
        f"from: {_describe_rows(table, rows)}"
    )
    is_case = np.ones(len(table), bool) if table.is_case is None else table.is_case.copy()
    is_case[rows] = False
    return replace(table, is_case=is_case)


def _without_spacers(table: RawTable) -> RawTable:
    """Drop each empty row of a sheet, and the `,,` that a spreadsheet saves below a table."""
    if len(table.columns) <= 1:
        return table
    empty = table.empty_rows()
    if table.lines.name == "line":
        is_trailing = empty == np.arange(len(table) - len(empty), len(table))
        empty = empty[is_trailing & table.is_last]
    if not len(empty):
        return table
    log.warning(
        f"{table.path}: passed over what is empty, {_describe_rows(table, empty.tolist())}; "
        "`--skip-rows 0` takes every row for a case"
    )
    return table.without(empty)


def _note_empty_rows(table: RawTable) -> None:
    """They may be spacers or units that the user has not thought of as rows."""
    rows = table.rows_without_values.tolist() if len(table.columns) > 1 else []
    if rows:
        log.warning(
            f"{table.path}: a row with no value counts as a case in which all are missing: "
            f"{_describe_rows(table, rows)}; `--skip-rows` leaves rows out"
        )


def _repeated_headers(table: RawTable) -> list[int]:
    """The rows that equal the header, as where files were joined end to end."""
    named = [column for column in table.columns if column.heading.strip()]
    if not named or not all(column.is_text for column in named):
        return []
    same = np.ones(len(table), bool)
    for column in named:
        same &= np.asarray(pc.equal(column.cells, column.heading).fill_null(False))
        if not same.any():
            return []
    # One or two names may be values too, unless one of them stands among numbers.
    others = table.take(np.flatnonzero(~same)[:HEAD_ROWS])
    has_quantities = any(_are_quantities(first_texts(c.cells, HEAD_ROWS)) for c in others.columns)
    return np.flatnonzero(same).tolist() if len(named) > 2 or has_quantities else []


def _refuse_headings(table: RawTable, options: ReadOptions) -> None:
    """Stop if the first rows are unlike the others, as units and a survey's questions are."""
    for count in range(min(_MOST_HEADINGS, len(table) - 2), 0, -1):
        if not _are_headings(table, count, options):
            continue
        first, last = table.lines[0], table.lines[count] - 1
        lines = ",".join([*options.skip_rows, str(first) if first == last else f"{first}-{last}"])
        raise RulebridgeError(
            f"{table.path}: the rows right below the header are unlike the others: "
            f"{_describe_rows(table, list(range(count)))}",
            f"if they hold units, questions or the like, pass `--skip-rows {lines}` "
            f'(in Python, `skip_rows="{lines}"`); if they are cases, pass `--skip-rows 0`',
        )


def _are_headings(table: RawTable, count: int, options: ReadOptions) -> bool:
    """Whether each of the first `count` rows fits no column, and has words out of place in two."""
    misplaced_words = np.zeros(count, int)
    for column in table.columns:
        texts = first_texts(column.cells, HEAD_ROWS)
        top, below = texts[:count], texts[count:]
        if numerals.is_numeral(top).any():
            return False
        has_word = ~numerals.is_placeholder(top) & ~np.isin(top.to_pylist(), options.missing)
        values = set(below.to_pylist())
        is_category = len(values) * _ROWS_PER_VALUE <= len(below) and values != {""}
        if is_category or _are_quantities(below):
            fits = [cell in values or could_be_date(cell) for cell in top.to_pylist()]
            if (has_word & fits).any():
                return False
            misplaced_words += has_word
    return bool((misplaced_words >= 2).all())


def _are_quantities(cells: pa.Array) -> bool:
    """Whether the cells that have a value are all numbers, or all dates."""
    present = cells.filter(~numerals.is_placeholder(cells))
    if not len(present):
        return False
    return bool(numerals.is_numeral(present).all()) or all(map(could_be_date, present.to_pylist()))

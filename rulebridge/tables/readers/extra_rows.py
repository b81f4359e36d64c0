"""Rows of a sheet or a text file that are no cases.

Totals and a repeated header are known for sure, and are marked. Units or questions below the
header are not, so the user is asked.
"""

import csv
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulebridge._support.diagnostics import RulebridgeError, log, quote, shorten
from rulebridge.tables import dates, numerals
from rulebridge.tables.arrow import as_text, spelled
from rulebridge.tables.columns import name_row
from rulebridge.tables.options import ReadOptions
from rulebridge.tables.raw import RawColumn, RawTable
from rulebridge.tables.readers.totals import Totals, may_hold_total

#: At most so many rows below the header are suspected of belonging to it.
_MOST_HEADINGS = 4
#: In a column of categories, so many rows share a value on average.
_ROWS_PER_VALUE = 5
_TOP_ROWS = 1000


def marked(read: Callable[[], Iterator[RawTable]], options: ReadOptions) -> Iterator[RawTable]:
    """The parts of one file, with the rows marked that are no cases. `read` gives the parts."""
    totals, summed = Totals(options), 0
    top: RawTable | None = None
    for number, part in enumerate(read()):
        cells = _without_spacers(part)
        cells = _marking(cells, _repeated_headers(cells), "repeats the header")
        if top is None:
            _refuse_headings(cells.cases(), options)
        # To add up every column takes time, so it waits for a part that may hold a total.
        is_summing = number == summed and (totals.has_found_any or number > 1)
        if is_summing or may_hold_total(cells, top, options):
            for earlier in islice(read(), summed, number) if summed < number else ():
                totals.find(earlier)
            cells = _marking(cells, totals.find(cells), "holds the sums of rows above it")
            summed = number + 1
        if top is None and len(cells) and not cells.is_last:
            top = cells.take(np.arange(min(len(cells), _TOP_ROWS)))
        _note_empty_rows(cells)
        yield cells


def _describe_rows(cells: RawTable, rows: list[int]) -> str:
    """The first of `rows` with its place, and how many more there are."""
    texts = ((spelled(column.cells[rows[0]].as_py()) or "").strip() for column in cells.columns)
    shown = quote(shorten(cells.separator.join(texts), 50))
    more = f" and {len(rows) - 1:,} more" if len(rows) > 1 else ""
    return f"{name_row(cells.lines, cells.lines[rows[0]])} ({shown}){more}"


def _marking(cells: RawTable, rows: list[int], reason: str) -> RawTable:
    if not rows:
        return cells
    log.warning(
        f"{cells.path}: a row that {reason} is no case, so it is not answered, scored or learned "
        f"from: {_describe_rows(cells, rows)}"
    )
    is_case = np.ones(len(cells), bool) if cells.is_case is None else cells.is_case.copy()
    is_case[rows] = False
    return replace(cells, is_case=is_case)


def _without_spacers(cells: RawTable) -> RawTable:
    """A sheet's empty row is its blank line, and a spreadsheet saves `,,` below a table."""
    empty = cells.empty_rows() if len(cells.columns) > 1 else np.array([], np.intp)
    if cells.lines.name == "line":
        is_trailing = empty == np.arange(len(cells) - len(empty), len(cells))
        empty = empty[is_trailing & cells.is_last]
    if not len(empty):
        return cells
    log.warning(
        f"{cells.path}: passed over what is empty, {_describe_rows(cells, empty.tolist())}; "
        "`--skip-rows 0` takes every row for a case"
    )
    return cells.take(np.delete(np.arange(len(cells)), empty))


def _note_empty_rows(cells: RawTable) -> None:
    """They may be spacers or units that the user has not thought of as rows."""
    if len(cells.columns) > 1 and len(rows := cells.empty_rows(["-"])):
        log.warning(
            f"{cells.path}: a row with no value counts as a case in which all are missing: "
            f"{_describe_rows(cells, rows.tolist())}; `--skip-rows` leaves rows out"
        )


def _repeated_headers(cells: RawTable) -> list[int]:
    """As where files were joined end to end."""
    named = [column for column in cells.columns if column.heading.strip()]
    same = np.ones(len(cells), bool)
    for column in named:
        if not (column.is_text and same.any()):
            return []
        same &= np.asarray(pc.equal(column.cells, column.heading).fill_null(False))
    if not (named and same.any()):
        return []
    # One or two names may be values too, unless one of them stands among numbers.
    others = cells.take(np.flatnonzero(~same)[:HEAD])
    has_quantities = any(_are_quantities(_first_cells(column)) for column in others.columns)
    return np.flatnonzero(same).tolist() if len(named) > 2 or has_quantities else []


def _refuse_headings(cells: RawTable, options: ReadOptions) -> None:
    """Stop if the first rows are unlike the others, as units and a survey's questions are."""
    counts = range(min(_MOST_HEADINGS, len(cells) - 2), 0, -1)
    count = next((count for count in counts if _are_headings(cells, count, options)), 0)
    if not count:
        return
    first, last = cells.lines[0], cells.lines[count] - 1
    lines = ",".join([*options.skip_rows, str(first) if first == last else f"{first}-{last}"])
    raise RulebridgeError(
        f"{cells.path}: the rows right below the header are unlike the others: "
        f"{_describe_rows(cells, list(range(count)))}",
        f"if they hold units, questions or the like, pass `--skip-rows {lines}` "
        f'(in Python, `skip_rows="{lines}"`); if they are cases, pass `--skip-rows 0`',
    )


def _are_headings(cells: RawTable, count: int, options: ReadOptions) -> bool:
    """Whether each of the first `count` rows fits no column below it, and is foreign to two."""
    foreign = np.zeros(count, int)
    for column in cells.columns:
        texts = _first_cells(column)
        top, below = texts[:count], texts[count:]
        if numerals.is_numeral(top).any():
            return False
        has_word = ~numerals.is_placeholder(top) & ~np.isin(top.to_pylist(), options.missing)
        values = set(below.to_pylist())
        is_category = len(values) * _ROWS_PER_VALUE <= len(below) and values != {""}
        if is_category or _are_quantities(below):
            fits = [cell in values or dates.could_be_date(cell, None) for cell in top.to_pylist()]
            if (has_word & fits).any():
                return False
            foreign += has_word
    return bool((foreign >= 2).all())


def _first_cells(column: RawColumn) -> pa.Array:
    return pc.utf8_trim_whitespace(as_text(column.cells[:HEAD]).fill_null("")).combine_chunks()


def _are_quantities(cells: pa.Array) -> bool:
    """Whether the cells that have a value are all numbers, or all dates."""
    present = cells.filter(~numerals.is_placeholder(cells))
    if not len(present):
        return False
    are_dates = (dates.could_be_date(cell, None) for cell in present.to_pylist())
    return bool(numerals.is_numeral(present).all()) or all(are_dates)


#: On a tie the earlier wins: a comma stands in many names and numbers, and a tab in none.
_SEPARATORS = "\t;|,"
#: How many lines are looked at.
HEAD = 200
Rows = list[tuple[list[str], int]]


def find_separator(lines: list[str]) -> str:
    """The separator that cuts the most rows into the same number of cells."""
    fits = {separator: _usual_width(rows_of(lines, separator)) for separator in _SEPARATORS}
    cutting = (separator for separator in _SEPARATORS if fits[separator][0] > 1)
    return max(cutting, key=lambda separator: fits[separator][1], default=",")


def find_header(rows: Rows, path: str, noun: str = "line") -> tuple[list[str], int]:
    """The first row that is no title, and the line that it ends on."""
    if not rows:
        raise RulebridgeError(f"{path} is empty", "a table needs a header line, and rows below it")
    width, usual = _usual_width(rows)
    # Columns that are mostly empty may be notes beside the table.
    filled = Counter(index for row, _ in rows if len(row) == width for index in _positions(row))
    used = sorted(index for index, cells in filled.items() if cells > usual / 3) or [0]

    def is_title(row: list[str]) -> bool:
        if row[0].startswith("#") and len(row) != width:
            return True
        own = _positions(row)
        if len(used) < 2 or own[-1] >= used[-1]:
            return False
        # Two cells, like `Exported on,2024-01-31`, could be a header that lacks one name.
        return len(own) == 1 or (len(own) == 2 and len(used) > 3)

    position = next((index for index, (row, _) in enumerate(rows) if not is_title(row)), 0)
    if all(cell.strip().lstrip("-").isdigit() for cell in rows[position][0]):
        position = 0  # that is data, so the row above it is the header
    header, end = rows[position]
    if position:
        log.warning(f"{path}: the header is on {noun} {end}; the text above it was skipped")
    if used[-1] <= _positions(header)[-1] < width:
        header = (header + [""] * width)[:width]
    return header, end


def rows_of(lines: list[str], separator: str) -> Rows:
    """The rows that are not blank, each with the line that it ends on."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")
    rows: Rows = []
    with suppress(csv.Error):  # a cell too long for this module; the rows above it will do
        rows.extend((row, reader.line_num) for row in reader if "".join(row).strip())
    return rows


def _usual_width(rows: Rows) -> tuple[int, int]:
    """The commonest number of cells in a row, and how many rows have it."""
    widths = Counter(len(row) for row, _ in rows)
    return max(widths.items(), key=lambda item: (item[1], item[0] > 1), default=(0, 0))


def _positions(row: list[str]) -> list[int]:
    return [index for index, cell in enumerate(row) if cell.strip()]

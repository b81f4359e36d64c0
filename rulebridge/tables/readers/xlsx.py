"""One sheet of an Excel workbook. A formula counts as its saved value, and an error as missing."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date, datetime, time
from itertools import islice, product
from typing import Any, NamedTuple
from zipfile import ZipFile

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from rulebridge._support.diagnostics import RulebridgeError, count, listing, log, quote, suggest
from rulebridge._support.xmltree import XmlError
from rulebridge.tables import numerals
from rulebridge.tables.arrow import spelled
from rulebridge.tables.raw import Formatting, RawColumn, RawTable, lines_index, of_values
from rulebridge.tables.readers.extra_rows import HEAD_ROWS, HeadRow, find_header, note_skipped
from rulebridge.tables.readers.input_file import InputFile
from rulebridge.tables.readers.xlsx_xml import Place, SheetDetails, check_size, details_of

_Rows = list[list[Any]]


class _Merged(NamedTuple):
    """The first and the last row and column of merged cells, from 0."""

    top: int
    left: int
    bottom: int
    right: int


def read(file: InputFile) -> Iterator[RawTable]:
    rows, details, merged = _load_sheet(file)
    for (row, column), number in details.long_numbers.items():
        if type(_cell(rows, row, column)) is float:
            rows[row][column] = number
    _fill_down(rows, merged)
    kept = _unskipped_rows(rows, file)
    header, first_row = _header(rows, kept, merged, file.name)
    body = [row for row in kept if row >= first_row]
    _refuse_unsaved(details.unsaved, first_row - 1, file)
    _fill_across(rows, [area for area in merged if area.top >= first_row], header)

    percent_rows: dict[int, set[int]] = {}
    for row, column in details.percent:
        percent_rows.setdefault(column, set()).add(row)
    columns = []
    by_column = zip(*(rows[row] for row in body), strict=True) if body else [()] * len(header)
    for index, (heading, cells) in enumerate(zip(header, by_column, strict=True)):
        formatting = Formatting(from_1904=details.from_1904)
        if index in percent_rows:
            formatting = _with_percent(formatting, cells, body, percent_rows[index])
        typed = _column(heading, cells, file.options.decimal)
        columns.append(replace(typed, formatting=formatting))
    yield RawTable(file.name, columns, lines_index(np.add(body, 1), "row"), loose_types=True)


def _load_sheet(file: InputFile) -> tuple[_Rows, SheetDetails, list[_Merged]]:
    """The cells from A1 on, what else is known of them, and the merged cells that hold a value."""
    with file.open(seekable=True) as stream:
        archive = ZipFile(stream)
        check_size(archive, file.name)
        stream.seek(0)
        try:
            book = CalamineWorkbook.from_filelike(stream)
            name = _sheet_name(book, file)
            details = details_of(archive, name)
            sheet = book.get_sheet_by_name(name, load_merged_cells=details.has_merged_cells)
            rows = sheet.to_python(skip_empty_area=False)
        except RulebridgeError:
            raise
        except (CalamineError, XmlError, LookupError, ValueError) as error:
            raise file.damaged("xlsx", error) from None
    ranges = sheet.merged_cell_ranges if details.has_merged_cells else []
    merged = [
        _Merged(top, left, min(bottom, len(rows) - 1), min(right, len(rows[0]) - 1))
        for (top, left), (bottom, right) in ranges
        if _cell(rows, top, left) != ""
    ]
    covered = sum((area.bottom - area.top + 1) * (area.right - area.left + 1) for area in merged)
    if merged and covered > len(rows) * len(rows[0]):
        raise file.damaged("xlsx", "its merged cells overlap")
    return rows, details, merged


def _cell(rows: _Rows, row: int, column: int) -> Any:
    return rows[row][column] if 0 <= row < len(rows) and 0 <= column < len(rows[row]) else ""


def _texts(cells: list[Any]) -> list[str]:
    return [spelled(cell) or "" for cell in cells]


def _fill_down(rows: _Rows, merged: list[_Merged]) -> None:
    for area in merged:
        for row in range(area.top + 1, area.bottom + 1):
            rows[row][area.left] = rows[area.top][area.left]


def _fill_across(rows: _Rows, merged: list[_Merged], header: list[str]) -> None:
    named = [column for column, heading in enumerate(header) if heading.strip()]
    for area in merged:
        columns = [column for column in named if area.left <= column <= area.right]
        # A cell that spans the whole table is a heading or a note, and no value of each column.
        if len(columns) < len(named):
            for row, column in product(range(area.top, area.bottom + 1), columns):
                rows[row][column] = rows[area.top][area.left]


def _unskipped_rows(rows: _Rows, file: InputFile) -> Sequence[int]:
    if not file.options.skipped:
        return range(len(rows))
    for numbers in file.options.skipped:
        first = max(numbers.start, 1)
        if skipped := rows[first - 1 : numbers.stop - 1]:
            note_skipped(file.name, f"row {first}", ",".join(_texts(skipped[0])), len(skipped))
    return [row for row in range(len(rows)) if not file.options.skips(row + 1)]


def _header(
    rows: _Rows, kept: Sequence[int], merged: list[_Merged], path: str
) -> tuple[list[str], int]:
    """The headings, and the position of the next row. Of merged header rows, the last counts."""
    candidates = (HeadRow(_texts(rows[row]), row + 1) for row in kept)
    head = list(islice((row for row in candidates if row.filled()), HEAD_ROWS))
    end = find_header(head, path, "row").line
    end = max([end] + [area.bottom + 1 for area in merged if area.top < end])
    return _texts(rows[end - 1]), end


def _refuse_unsaved(formulas: list[Place], header: int, file: InputFile) -> None:
    rows = [row + 1 for row, _ in formulas if row >= header and not file.options.skips(row + 1)]
    if rows:
        raise RulebridgeError(
            f"{file.name} has {count(len(rows), 'formula')} with no saved result, "
            f"the first in row {min(rows)}",
            "open the workbook in a spreadsheet, recalculate it, and save it first",
        )


def _with_percent(
    formatting: Formatting, cells: Sequence[Any], rows: list[int], percent_rows: set[int]
) -> Formatting:
    numbers = {row: cell for row, cell in zip(rows, cells, strict=True) if type(cell) is float}
    has_percent = not percent_rows.isdisjoint(numbers)
    # 0 is the same with and without `%`.
    has_plain = any(number for row, number in numbers.items() if row not in percent_rows)
    return replace(formatting, has_percent=has_percent, is_mixed=has_percent and has_plain)


def _sheet_name(book: CalamineWorkbook, file: InputFile) -> str:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    wanted = file.options.sheet
    if wanted is None:
        shown = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
        if len(shown) > 1:
            # A sheet of one column or of one row, beside a wider table, is a page of notes.
            used = (book.get_sheet_by_name(name, load_merged_cells=False) for name in shown)
            sizes = {sheet.name: min(sheet.height, sheet.width, 2) for sheet in used}
            shown = [name for name in shown if sizes[name] == max(sizes.values())]
            if len(shown) == 1:
                log.warning(f"{file.name}: read {quote(shown[0])}, its only sheet with a table")
        if len(shown) != 1:
            raise RulebridgeError(
                f"{file.name} has {count(len(names), 'sheet')}: {listing(map(quote, names))}",
                "name the one that holds the table with `--sheet NAME`",
            )
        return shown[0]
    choices = {str(number): name for number, name in enumerate(names, 1)}
    choices |= {name.casefold(): name for name in names}
    if str(wanted).casefold() not in choices:
        raise RulebridgeError(
            f"there is no sheet {quote(wanted)} in {file.name}", suggest(wanted, names, "sheets")
        )
    return choices[str(wanted).casefold()]


def _column(heading: str, cells: Sequence[Any], decimal: str | None) -> RawColumn:
    values = [None if cell == "" else cell for cell in cells] if "" in cells else cells
    kinds = set(map(type, values))
    if {date, datetime} <= kinds:
        values = [datetime.combine(v, time()) if type(v) is date else v for v in values]
    column = of_values(heading, values)
    if pa.types.is_floating(column.cells.type):
        numbers = numerals.whole_if_possible(np.asarray(column.cells.fill_null(0)))
        if numbers.dtype.kind == "i":  # Excel has only floats
            return replace(column, cells=column.cells.cast(pa.int64()))
    if {str, float} <= kinds:
        # Real numbers must be spelled with the mark of those that are stored as text.
        texts = {value for value in values if isinstance(value, str)}
        if decimal == "," or (not decimal and any(numerals.proves(text, ",") for text in texts)):
            values = [str(spelled(v)).replace(".", ",") if type(v) is float else v for v in values]
            return replace(column, cells=of_values(heading, values).cells)
    return column

"""One sheet of an Excel workbook. A formula counts as its saved value, and an error as missing."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date, datetime, time
from itertools import islice
from typing import Any
from zipfile import ZipFile

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from rulebridge._support.diagnostics import RulebridgeError, count, listing, log, quote, suggest
from rulebridge._support.xmltree import XmlError
from rulebridge.tables import numerals
from rulebridge.tables.arrow import spelled
from rulebridge.tables.columns import note_skipped
from rulebridge.tables.raw import Formatting, RawColumn, RawTable, lines_index, of_values
from rulebridge.tables.readers.extra_rows import HEAD, find_header
from rulebridge.tables.readers.input_file import InputFile
from rulebridge.tables.readers.xlsx_xml import Details, Place, check_size, details_of

#: The first and the last cell of a merged range.
_Range = tuple[Place, Place]


def read(source: InputFile) -> Iterator[RawTable]:
    rows, details, merged = _sheet(source)
    options = source.options
    for (row, column), number in details.long_numbers.items():
        if type(_cell(rows, row, column)) is float:
            rows[row][column] = number
    _fill_down(rows, merged)
    kept = [row for row in range(len(rows)) if not (options.skip_rows and options.skips(row + 1))]
    for own in options.skipped:
        if skipped := rows[max(own.start - 1, 0) : own.stop - 1]:
            text = ",".join(spelled(cell) or "" for cell in skipped[0])
            note_skipped(source.name, f"row {max(own.start, 1)}", text, len(skipped))
    header, end = _header(rows, kept, merged, source.name)
    body = [row for row in kept if row >= end]
    _refuse_unsaved(details.unsaved, end - 1, source)
    _fill_across(rows, [own for own in merged if own[0][0] >= end], header)

    percent_rows: dict[int, set[int]] = {}
    for row, column in details.percent:
        percent_rows.setdefault(column, set()).add(row)
    columns = []
    values = zip(*(rows[row] for row in body), strict=True) if body else [()] * len(header)
    for index, (heading, cells) in enumerate(zip(header, values, strict=True)):
        formatting = _formatting(cells, body, percent_rows.get(index, set()), details)
        columns.append(replace(_column(heading, cells, options.decimal), formatting=formatting))
    yield RawTable(source.name, columns, lines_index(np.add(body, 1), "row"), loose_types=True)


def _sheet(source: InputFile) -> tuple[list[list[Any]], Details, list[_Range]]:
    """The cells from A1 on, what else is known of them, and the merged ranges that hold a value."""
    with source.open(seekable=True) as file:
        archive = ZipFile(file)
        check_size(archive, source.name)
        file.seek(0)
        try:
            book = CalamineWorkbook.from_filelike(file)
            name = _sheet_name(book, source)
            details = details_of(archive, name)
            sheet = book.get_sheet_by_name(name, load_merged_cells=details.has_merged_cells)
            rows = sheet.to_python(skip_empty_area=False)
        except RulebridgeError:
            raise
        except (CalamineError, XmlError, LookupError, ValueError) as error:
            raise source.damaged("xlsx", error) from None
    ranges = sheet.merged_cell_ranges if details.has_merged_cells else []
    merged = [
        (first, (min(bottom, len(rows) - 1), min(right, len(rows[0]) - 1)))
        for first, (bottom, right) in ranges
        if _cell(rows, *first) != ""
    ]
    covered = sum(
        (bottom - top + 1) * (right - left + 1) for (top, left), (bottom, right) in merged
    )
    if merged and covered > len(rows) * len(rows[0]):
        raise source.damaged("xlsx", "its merged cells overlap")
    return rows, details, merged


def _cell(rows: list[list[Any]], row: int, column: int) -> Any:
    return rows[row][column] if 0 <= row < len(rows) and 0 <= column < len(rows[row]) else ""


def _fill_down(rows: list[list[Any]], merged: list[_Range]) -> None:
    for (top, left), (bottom, _) in merged:
        for row in range(top + 1, bottom + 1):
            rows[row][left] = rows[top][left]


def _fill_across(rows: list[list[Any]], merged: list[_Range], header: list[str]) -> None:
    """A cell that spans the whole table is a heading or a note, and no value of each column."""
    named = [column for column, heading in enumerate(header) if heading.strip()]
    for (top, left), (bottom, right) in merged:
        columns = [column for column in named if left <= column <= right]
        for column in columns if len(columns) < len(named) else ():
            for row in range(top, bottom + 1):
                rows[row][column] = rows[top][left]


def _header(
    rows: list[list[Any]], kept: list[int], merged: list[_Range], path: str
) -> tuple[list[str], int]:
    """The headings, and the number of their row. Of a header of merged rows, the last counts."""

    def texts(row: int) -> list[str]:
        return [spelled(cell) or "" for cell in rows[row]]

    filled = ((own, row + 1) for row in kept if "".join(own := texts(row)).strip())
    _, end = find_header(list(islice(filled, HEAD)), path, "row")
    end = max([end, *(bottom + 1 for (top, _), (bottom, _) in merged if top < end)])
    return texts(end - 1), end


def _refuse_unsaved(formulas: list[Place], header: int, source: InputFile) -> None:
    rows = [row + 1 for row, _ in formulas if row >= header and not source.options.skips(row + 1)]
    if rows:
        raise RulebridgeError(
            f"{source.name} has {count(len(rows), 'formula')} with no saved result, "
            f"the first in row {min(rows)}",
            "open the workbook in a spreadsheet, recalculate it, and save it first",
        )


def _formatting(
    cells: Sequence[Any], rows: list[int], percent_rows: set[int], details: Details
) -> Formatting:
    numbers = (
        (row in percent_rows, cell)
        for row, cell in zip(rows if percent_rows else (), cells, strict=False)
        if type(cell) is float
    )
    # 0 is the same with and without `%`.
    shown = {is_percent for is_percent, number in numbers if is_percent or number}
    return Formatting(True in shown, shown == {True, False}, details.from_1904)


def _sheet_name(book: CalamineWorkbook, source: InputFile) -> str:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names, wanted = [sheet.name for sheet in sheets], source.options.sheet
    if wanted is None:
        shown = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
        if len(shown) > 1:
            # A sheet of one column or of one row, beside a wider table, is a page of notes.
            used = (book.get_sheet_by_name(name, load_merged_cells=False) for name in shown)
            sizes = {sheet.name: min(sheet.height, sheet.width, 2) for sheet in used}
            shown = [name for name in shown if sizes[name] == max(sizes.values())]
            if len(shown) == 1:
                log.warning(f"{source.name}: read {quote(shown[0])}, its only sheet with a table")
        if len(shown) != 1:
            raise RulebridgeError(
                f"{source.name} has {count(len(names), 'sheet')}: {listing(map(quote, names))}",
                "name the one that holds the table with `--sheet NAME`",
            )
        return shown[0]
    choices = {str(number): name for number, name in enumerate(names, 1)}
    choices |= {name.casefold(): name for name in names}
    if str(wanted).casefold() not in choices:
        raise RulebridgeError(
            f"there is no sheet {quote(wanted)} in {source.name}", suggest(wanted, names, "sheets")
        )
    return choices[str(wanted).casefold()]


def _column(heading: str, cells: Sequence[Any], decimal: str | None) -> RawColumn:
    values = [None if cell == "" else cell for cell in cells] if "" in cells else cells
    kinds = set(map(type, values))
    if {date, datetime} <= kinds:
        values = [datetime.combine(v, time()) if type(v) is date else v for v in values]
    column = of_values(heading, values)
    if pa.types.is_floating(column.cells.type):
        numbers = np.asarray(column.cells.fill_null(0))
        if (np.abs(numbers) < 2**53).all() and (numbers % 1 == 0).all():  # Excel has only floats
            return replace(column, cells=column.cells.cast(pa.int64()))
    if {str, float} <= kinds:
        # Real numbers must be spelled with the mark of those that are stored as text.
        texts = {value for value in values if isinstance(value, str)}
        if decimal == "," or (not decimal and any(numerals.proves(text, ",") for text in texts)):
            own = [str(spelled(v)).replace(".", ",") if type(v) is float else v for v in values]
            return replace(column, cells=of_values(heading, own).cells)
    return column

"""Sheets of text as an Excel workbook that looks tidy and has the same bytes each time."""

import io
import math
import zipfile
from collections import Counter
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from textwrap import wrap
from typing import Any, cast

from openpyxl import Workbook
from openpyxl.cell import Cell
from openpyxl.styles import Alignment, Border, Font, NamedStyle, PatternFill, Side
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.worksheet.properties import PageSetupProperties
from openpyxl.worksheet.worksheet import Worksheet
from openpyxl.writer.excel import ExcelWriter

from rulebridge._support.diagnostics import RulebridgeError, quote

#: Excel's limits. It counts a cell's length in UTF-16 units.
MAX_CELL, MAX_COLUMNS, MAX_TITLE = 32_767, 16_384, 31
#: The earliest time that a zip file can hold.
_EPOCH = datetime(1980, 1, 1)
#: In characters. A sheet that is wider prints on several pages across.
_PAGE_WIDTH = 260
_PADDING = 4
#: In points.
_LINE_HEIGHT, _MAX_HEIGHT = 15, 409
#: Keeps Excel from flagging each number as "stored as text". openpyxl has no way to say it.
_NO_FLAGS = (
    b'<ignoredErrors><ignoredError sqref="A1:XFD1048576" numberStoredAsText="1" '
    b'twoDigitTextYear="1"/></ignoredErrors></worksheet>'
)
_RULED = Side("thin", color="D9D9D9")


@dataclass(frozen=True)
class ColumnStyle:
    #: The name of the cell style in Excel.
    name: str
    heading_fill: str
    color: str = "000000"
    bold: bool = False

    @property
    def heading_name(self) -> str:
        return f"{self.name} heading"


INPUT = ColumnStyle("Condition", "DDE7F3")
WORKED_OUT = ColumnStyle("Worked out", "FCF0D6")
OUTPUT = ColumnStyle("Output", "DFEEDA")
ANSWER = ColumnStyle("Answer", "DFEEDA", bold=True)
ASIDE = ColumnStyle("Aside", "EDEDED", "595959")


@dataclass(frozen=True)
class SheetColumn:
    heading: str
    style: ColumnStyle = INPUT
    #: The least and greatest width in characters. Longer text wraps.
    widths: tuple[int, int] = (9, 30)
    #: A drop-down list, as a formula: a range, or `"a,b"`.
    choices: str | None = None


@dataclass(frozen=True)
class TextSheet:
    title: str
    columns: Sequence[SheetColumn]
    #: Each row's texts by heading. Only the headings of `columns` are shown.
    rows: Sequence[Mapping[str, str]]
    #: How many columns stay in view when the sheet is scrolled.
    frozen: int = 0
    #: What each printed page says at its top.
    caption: str = ""
    #: The positions among `rows` of those that open a section.
    sections: Container[int] = ()
    has_green_tab: bool = False


def workbook(sheets: Sequence[TextSheet]) -> bytes:
    book = Workbook()
    book.remove(book.worksheets[0])
    for style in (INPUT, WORKED_OUT, ANSWER, OUTPUT, ASIDE):
        book.add_named_style(_cell_style(style))
        book.add_named_style(_heading_style(style))
    for content in sheets:
        _fill(book.create_sheet(content.title), content)
    book.properties.creator = "rulebridge"
    book.properties.created = book.properties.modified = _EPOCH
    timed, timeless = io.BytesIO(), io.BytesIO()
    # `Workbook.save` would stamp the time of day on it.
    ExcelWriter(book, zipfile.ZipFile(timed, "w")).save()
    with zipfile.ZipFile(timed) as parts, zipfile.ZipFile(timeless, "w") as archive:
        for name in parts.namelist():
            entry = zipfile.ZipInfo(name)
            entry.create_system = 0
            part = parts.read(name).replace(b"</worksheet>", _NO_FLAGS)
            archive.writestr(entry, part, zipfile.ZIP_DEFLATED)
    return timeless.getvalue()


def _fill(sheet: Worksheet, content: TextSheet) -> None:
    if len(content.columns) > MAX_COLUMNS:
        message = f"the sheet {content.title} would need more than Excel's {MAX_COLUMNS:,} columns"
        raise RulebridgeError(message, "export to another target")
    total_width, lines_in_row = 0, Counter[int]()
    for number, column in enumerate(content.columns, start=1):
        letter = get_column_letter(number)
        texts = [str(column.heading), *(row.get(column.heading, "") for row in content.rows)]
        longest = max(len(line) for text in texts for line in text.split("\n"))
        width = min(max(longest + _PADDING, column.widths[0]), column.widths[1])
        total_width += width
        # Empty cells, and the rows that an expert adds, take the column's style.
        sheet.column_dimensions[letter].width = width
        # openpyxl has no public way to give a column a named style.
        sample = Cell(sheet, 1, number)
        sample.style = column.style.name
        cast(Any, sheet.column_dimensions[letter])._style = cast(Any, sample)._style
        for row, text in enumerate(texts, start=1):
            if row == 1:
                _write(sheet, row, number, text, column.style.heading_name)
            elif row - 2 in content.sections:
                _write(sheet, row, number, text, ANSWER.heading_name)
            elif text:
                _write(sheet, row, number, text, column.style.name)
            if len(text) > width - _PADDING or "\n" in text:
                lines = sum(len(wrap(line, width - _PADDING)) or 1 for line in text.split("\n"))
                lines_in_row[row] = max(lines_in_row[row], lines)
        if column.choices:
            # The list does not refuse other text. The reader checks that.
            choices = DataValidation("list", formula1=column.choices, allow_blank=True)
            choices.add(f"{letter}2:{letter}{len(content.rows) + 1000}")
            sheet.add_data_validation(choices)
    # LibreOffice does not fit rows to their wrapped text on opening.
    for row, needed in lines_in_row.items():
        sheet.row_dimensions[row].height = min(needed * _LINE_HEIGHT, _MAX_HEIGHT)
    if content.has_green_tab:
        sheet.sheet_properties.tabColor = "70AD47"
    sheet.freeze_panes = f"{get_column_letter(content.frozen + 1)}2"
    _set_up_printing(sheet, content, pages_across=math.ceil(total_width / _PAGE_WIDTH))


def _cell_style(style: ColumnStyle) -> NamedStyle:
    return NamedStyle(
        style.name,
        font=Font("Calibri", 11, b=style.bold, color=style.color),
        alignment=Alignment("left", "center", wrap_text=True, indent=1),
        border=Border(left=_RULED, right=_RULED, bottom=_RULED),
        number_format="@",
    )


def _heading_style(style: ColumnStyle) -> NamedStyle:
    heading = _cell_style(ColumnStyle(style.heading_name, style.heading_fill, bold=True))
    heading.fill = PatternFill("solid", fgColor=style.heading_fill)
    underline = Side("thin", color="595959")
    heading.border = Border(left=_RULED, right=_RULED, top=_RULED, bottom=underline)
    return heading


def _write(sheet: Worksheet, row: int, column: int, text: str, style: str) -> None:
    if len(text) > MAX_CELL // 2 and len(text.encode("utf-16-le")) > 2 * MAX_CELL:
        raise RulebridgeError(
            f"cell {get_column_letter(column)}{row} of the sheet {sheet.title} would be longer "
            f"than Excel's limit of {MAX_CELL:,} characters: {quote(text)}",
            "shorten it, split the rule, or declare a long list of values as `text`",
        )
    cell = sheet.cell(row, column, text or None)
    # openpyxl takes `=1+1` for a formula, and `#N/A` for an error.
    cell.data_type = "s"
    # Setting font, alignment and format for each cell is much slower.
    cell.style = style
    if text.startswith(("=", "+", "-", "@")):
        cell.quotePrefix = True


def _set_up_printing(sheet: Worksheet, content: TextSheet, pages_across: int) -> None:
    sheet.sheet_properties.pageSetUpPr = PageSetupProperties(fitToPage=True)
    sheet.page_setup.orientation = "landscape"
    sheet.page_setup.fitToWidth, sheet.page_setup.fitToHeight = pages_across, 0
    sheet.page_margins.left = sheet.page_margins.right = 0.5
    sheet.print_title_rows = "1:1"
    if content.frozen and pages_across > 1:
        sheet.print_title_cols = f"A:{get_column_letter(content.frozen)}"
    assert sheet.oddHeader is not None
    assert sheet.oddFooter is not None
    # An `&` starts a code there.
    sheet.oddHeader.left.text = (content.caption or content.title).replace("&", "&&")
    sheet.oddFooter.right.text = "Page &P of &N"

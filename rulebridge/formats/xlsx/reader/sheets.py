"""A workbook's sheets as text, and the mistakes that are found in their cells.

It uses openpyxl, since calamine does not tell what is struck through, hidden or noted on a cell.
"""

import codecs
import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import dataclass, field
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any, NamedTuple, TypeVar, cast
from xml.parsers import expat

from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils import get_column_letter, range_boundaries
from openpyxl.worksheet.worksheet import Worksheet

from rulebridge._support.diagnostics import RulebridgeError, quote
from rulebridge.formats.reading.source import Source
from rulebridge.formats.xlsx.cells import fold
from rulebridge.language.spelling import Misspelt
from rulebridge.language.syntax import MAX_MISTAKES
from rulebridge.model import Domain
from rulebridge.tables.readers.xlsx_xml import is_percent_format

T = TypeVar("T")

#: The most that a workbook may unpack to, in bytes.
MAX_UNPACKED = 100_000_000
#: The most cells that merged and linked ranges may cover. openpyxl makes an object for each.
MAX_COVERED = 500_000
#: How the files start that Excel 97 to 2003 wrote, and those that have a password.
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"
#: Other zip files, by a part that gives them away.
_OTHER_ARCHIVES = {
    "content.xml": "an OpenDocument file, such as an .ods spreadsheet",
    "xl/workbook.bin": "a binary .xlsb workbook",
    "Index/Document.iwa": "a spreadsheet of Apple's Numbers",
}
_CONVERT = "open it in a spreadsheet program, and save it as .xlsx; a new suffix is not enough"
_NO_FORMULAS = "type the value itself, or a formula of the rules as text, without a leading `=`"
_RETYPE = "format the cell as text, and type it again"


class SheetCell(NamedTuple):
    #: A real number, date or boolean is spelt as in rule text.
    text: str
    row: int
    column: int
    #: Why it cannot be read, and what to do.
    flaw: tuple[str, str] | None = None
    is_date: bool = False
    #: Whether it is merged with cells to its right.
    wide: bool = False


#: The cells that are filled in, by column, from left to right.
SheetRow = dict[int, SheetCell]


def first_cell(row: SheetRow) -> SheetCell:
    return next(iter(row.values()))


class Mistakes:
    """Gathers the bad cells of a workbook, so that one run reports them all."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._sheets: dict[Sheet, int] = {}
        self._found: dict[tuple[int, int, int], str] = {}

    def __len__(self) -> int:
        return len(self._found)

    def add(self, sheet: "Sheet", cell: SheetCell, message: str, help: str) -> None:
        """Only the first mistake in each cell is kept."""
        position = self._sheets.setdefault(sheet, len(self._sheets)), cell.row, cell.column
        self._found.setdefault(position, str(self._source.error(sheet.place(cell), message, help)))
        if len(self) >= MAX_MISTAKES:
            self.raise_any(f"stopped after {MAX_MISTAKES} mistakes")

    def raise_any(self, *last: str) -> None:
        if self._found:
            found = [message for _, message in sorted(self._found.items())]
            raise RulebridgeError("\n\n".join([*found, *last]))


@dataclass(eq=False)
class Sheet:
    title: str
    hidden: bool
    #: The sheets of a workbook share these.
    mistakes: Mistakes
    #: The rows that are not empty, in order. Rows and columns count from 1.
    rows: dict[int, SheetRow] = field(default_factory=dict)
    hidden_rows: set[int] = field(default_factory=set)
    #: The row and column of each cell that has a double line on its left.
    double_lines: set[tuple[int, int]] = field(default_factory=set)
    #: Excel's own notes on cells, by row.
    notes: dict[int, list[str]] = field(default_factory=dict)

    @property
    def has_table(self) -> bool:
        """A sheet of one column or of one row holds only notes."""
        return sum(len(row) > 1 for row in self.rows.values()) > 1

    def headed(self, required: Set[str]) -> int | None:
        """The row that has these headings, if only titles stand above it."""
        for number, row in self.rows.items():
            if required <= {fold(cell.text) for cell in row.values()}:
                return number
            if len(row) > 1:
                break
        return None

    def records(self, headings: Sequence[str]) -> Iterator[tuple[int, dict[str, SheetCell]]]:
        """Each row by heading, with its number. The first two headings must be there."""
        top = self.headed(set(headings[:2]))
        if top is None:
            help = f"put {', '.join(map(quote, headings))} in the first row"
            self.report(SheetCell("", 1, 1), "the headings are not at the top", help)
            return
        found: dict[int, str] = {}
        for column, cell in self.rows[top].items():
            if fold(cell.text) in set(headings) - set(found.values()):
                found[column] = fold(cell.text)
        for number, row in self.rows.items():
            if number > top:
                for column in row.keys() - found.keys():
                    message = "this cell is under none of the sheet's headings"
                    self.report(row[column], message, "move it to the column `comment`")
                yield number, {found[c]: cell for c, cell in row.items() if c in found}

    def rows_above(self, top: int) -> list[SheetRow]:
        return [row for number, row in self.rows.items() if number < top]

    def place(self, cell: SheetCell) -> str:
        return f"sheet {quote(self.title)}, cell {get_column_letter(cell.column)}{cell.row}"

    def place_of_row(self, number: int) -> str:
        return f"sheet {quote(self.title)}, row {number}"

    def report(self, cell: SheetCell, message: str, help: str) -> None:
        self.mistakes.add(self, cell, message, help)

    def read(
        self, cell: SheetCell | None, reader: Callable[[str], T], domain: Domain | None = None
    ) -> T | None:
        """What `reader` makes of a cell's text. An empty cell or a mistake gives None.

        `domain` is that of the cell's column, if it is known.
        """
        if cell is None:
            return None
        try:
            if cell.flaw:
                raise Misspelt(*cell.flaw)
            if cell.is_date and domain not in (None, Domain.DATE):
                raise Misspelt(
                    f"this cell holds the date {cell.text}, which Excel may have made of what was "
                    "typed",
                    _RETYPE,
                )
            return reader(cell.text)
        except Misspelt as error:
            self.report(cell, *error.args)
            return None


def read_sheets(source: Source, mistakes: Mistakes) -> list[Sheet]:
    try:
        _refuse_other_formats(source)
        _check_size(source)
        with warnings.catch_warnings():
            # They are about charts and styles that openpyxl could not save again.
            warnings.simplefilter("ignore")
            reader = ExcelReader(io.BytesIO(source.data), rich_text=True, keep_links=False)
            reader.read()
        # openpyxl passes over a sheet whose part is gone.
        if len(reader.parser.sheets) > len(reader.wb.sheetnames):
            raise ValueError("a sheet is missing")
        return [_sheet(worksheet, mistakes) for worksheet in reader.wb.worksheets]
    except RulebridgeError:
        raise
    # zipfile, the XML parsers and openpyxl raise errors of a dozen kinds on a damaged file.
    except Exception as error:
        message = f"this is not an Excel workbook, or it is damaged ({quote(error)})"
        raise source.error(None, message, "save it again as .xlsx") from None


def _refuse_other_formats(source: Source) -> None:
    data = source.data
    if data.startswith(_COMPOUND_FILE):
        if "EncryptedPackage".encode("utf-16-le") in data:
            help = "open it, remove the password, and save it again as .xlsx"
            raise source.error(None, "this workbook is protected by a password", help)
        kind = "an old .xls workbook, in the format of Excel 97 to 2003"
    elif data.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            parts = set(archive.namelist())
        kind = next((own for part, own in _OTHER_ARCHIVES.items() if part in parts), "")
    elif not data.strip():
        raise source.error(None, "this file is empty", "save it again as .xlsx")
    elif data.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"<"):
        kind = "a web page or an XML file"
    else:
        is_text = b"\0" not in data[:4096] or data.startswith(codecs.BOM_UTF16_LE)
        kind = "plain text, such as a CSV file" if is_text else ""
    if kind:
        raise source.error(None, f"this is {kind}, and not an .xlsx workbook", _CONVERT)


def _check_size(source: Source) -> None:
    """Refuse what a small file could blow up to, before openpyxl builds it."""
    covered = 0

    def count(tag: str, attributes: dict[str, str]) -> None:
        nonlocal covered
        if "ref" in attributes and tag.endswith(("mergeCell", "hyperlink", "comment")):
            left, top, right, bottom = range_boundaries(attributes["ref"])
            width, height = (right or 2**14) - (left or 1), (bottom or 2**20) - (top or 1)
            covered += (abs(width) + 1) * (abs(height) + 1)
            if covered > MAX_COVERED:
                message = f"merged or linked ranges cover more than {MAX_COVERED:,} cells"
                raise source.error(None, message, "unmerge them")

    def refuse_entities(*_: object) -> None:
        message = "its XML declares a document type, which no spreadsheet program does"
        raise source.error(None, message, "save it again as .xlsx")

    with zipfile.ZipFile(io.BytesIO(source.data)) as archive:
        # zipfile reads no more of a part than the size that is stated here.
        if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED:
            message = f"it unpacks to more than the limit of {MAX_UNPACKED // 10**6} MB"
            raise source.error(None, message, "copy the rules alone into a new workbook")
        for part in archive.infolist():
            parser = expat.ParserCreate()
            parser.StartElementHandler, parser.StartDoctypeDeclHandler = count, refuse_entities
            with archive.open(part) as content:
                try:
                    parser.ParseFile(content)
                except expat.ExpatError:
                    if part.filename.endswith((".xml", ".rels")):
                        raise


def _sheet(worksheet: Worksheet, mistakes: Mistakes) -> Sheet:
    sheet = Sheet(worksheet.title, worksheet.sheet_state != "visible", mistakes)
    cells: dict[tuple[int, int], SheetCell] = {}
    # `iter_rows` would make a cell for each gap, up to the farthest one that has a style.
    for (row, column), found in cast(Any, worksheet)._cells.items():
        if found.comment:
            sheet.notes.setdefault(row, []).append(found.comment.text)
        if found.value is not None and str(found.value).strip():
            cells[row, column] = _cell(found)
            for side, at in ((found.border.left, column), (found.border.right, column + 1)):
                if side is not None and side.style == "double":
                    sheet.double_lines.add((row, at))
    filled_rows = {row for row, _ in cells}
    for merged in worksheet.merged_cells.ranges:
        if first := cells.get((merged.min_row, merged.min_col)):
            # A row that holds nothing of its own only makes the row above it higher.
            for row in filled_rows.intersection(range(merged.min_row, merged.max_row + 1)):
                cells[row, merged.min_col] = first._replace(wide=merged.max_col > merged.min_col)
    for (row, column), cell in sorted(cells.items()):
        sheet.rows.setdefault(row, {})[column] = cell
    sheet.hidden_rows = {row for row, shape in worksheet.row_dimensions.items() if shape.hidden}
    return sheet


def _cell(found: Any) -> SheetCell:
    value, flaw, struck = found.value, None, found.font.strike
    # Excel stores the carriage return of pasted text as this code.
    text = str(value).replace("_x000D_\n", "\n")
    if isinstance(value, CellRichText):
        runs = (run for run in value if str(run).strip())
        struck = any(run.font.strike if isinstance(run, TextBlock) else struck for run in runs)
    if found.data_type == "f" and text in ("=TRUE()", "=FALSE()"):
        # LibreOffice saves a boolean so.
        text = text[1:-2].lower()
    elif found.data_type in ("f", "e"):
        what = "a formula of Excel's own" if found.data_type == "f" else f"the error {quote(text)}"
        flaw = f"this cell holds {what}", _NO_FORMULAS
    elif isinstance(value, bool):
        text = text.lower()
    elif isinstance(value, int | float):
        text, flaw = _number(value, found.number_format)
    elif isinstance(value, date) and (not isinstance(value, datetime) or value.time() == time()):
        text = value.isoformat()[:10]
    elif found.data_type == "d":
        flaw = f"{quote(text)} is a time", "write a day as YYYY-MM-DD, or format the cell as text"
    if struck:
        message = f"{quote(text)} has text that is struck through, which may or may not count"
        flaw = message, "delete the text or its row, or remove the line"
    return SheetCell(text, found.row, found.column, flaw, found.data_type == "d")


def _number(value: float, number_format: str) -> tuple[str, tuple[str, str] | None]:
    """The number with what its format adds to its meaning, and its flaw if it has one."""
    if abs(value) >= 1e15:
        return str(value), ("Excel keeps only 15 digits of a number as long as this", _RETYPE)
    text = str(int(value)) if value == int(value) else str(value)
    # A format's own conditions, such as `[<100]`, are not shown.
    if re.search(r"[<>≤≥≠]|0\W?\+", re.sub(r"\[[^\]]*\]", "", number_format)):
        return text, ("this number's format shows a sign that the cell does not hold", _RETYPE)
    if is_percent_format(number_format):
        return f"{Decimal(text).scaleb(2):f}%", None
    if re.fullmatch("0+", number_format) and text.isdigit():
        # A code that is shown as 01234.
        return text.zfill(len(number_format)), None
    return text, None

"""The sheet of formulas: a row for each `let` line."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from rulebridge.formats.xlsx import FORMULA_HEADINGS
from rulebridge.formats.xlsx.cells import read_comments, read_name
from rulebridge.formats.xlsx.reader.sheets import Sheet, SheetCell
from rulebridge.formats.xlsx.reader.syntax import checked_formula


@dataclass(frozen=True)
class FormulaRow:
    name: str
    #: Rule text, whose names and types are still to be checked.
    text: str
    sheet: Sheet
    name_cell: SheetCell
    cell: SheetCell
    comments: list[str]
    #: The decision that it follows in a rule file. That changes no answer.
    listed_after: str | None


def read_formulas(sheet: Sheet, comments: list[str]) -> Iterator[FormulaRow]:
    """A row without a formula is a comment on the next. Those at the end are left in `comments`."""
    for number, row in sheet.records(FORMULA_HEADINGS):
        name_cell, cell, comment, listed_after = map(row.get, FORMULA_HEADINGS)
        is_section = name_cell is not None and name_cell.wide
        for remark in (name_cell if is_section else None, comment):
            comments += sheet.read(remark, read_comments) or []
        for note in sheet.notes.get(number, ()):
            comments += read_comments(note)
        if name_cell and cell:
            name = sheet.read(name_cell, read_name)
            text = sheet.read(cell, partial(checked_formula, may_be_condition=True))
            if name and text:
                previous = sheet.read(listed_after, read_name)
                yield FormulaRow(name, text, sheet, name_cell, cell, comments.copy(), previous)
            comments.clear()
        elif (lone := name_cell or cell) and not is_section:
            help = "fill in the columns `name` and `formula`, or delete the row"
            sheet.report(lone, "this row is not complete", help)

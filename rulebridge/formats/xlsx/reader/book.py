"""A workbook's sheets as text, and the mistakes found in their cells."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from openpyxl.utils import get_column_letter

from rulebridge._support.diagnostics import RulebridgeError, quote
from rulebridge.formats.reading.source import Source
from rulebridge.language.spelling import Misspelt
from rulebridge.language.syntax import MAX_MISTAKES

T = TypeVar("T")


class Cell(NamedTuple):
    #: A real number, date or boolean is spelt as in rule text.
    text: str
    row: int
    column: int
    #: Why it cannot be read, and what to do.
    flaw: tuple[str, str] | None = None
    is_date: bool = False
    #: Whether it is merged with cells to its right.
    wide: bool = False


Row = dict[int, Cell]


@dataclass(eq=False)
class Page:
    title: str
    hidden: bool
    #: Only what is filled in, by row and column from 1, in order.
    rows: dict[int, Row] = field(default_factory=dict)
    hidden_rows: set[int] = field(default_factory=set)
    #: The row and column of each cell that has a double line on its left.
    double_lines: set[tuple[int, int]] = field(default_factory=set)
    #: Excel's own notes on cells, by row.
    notes: dict[int, list[str]] = field(default_factory=dict)

    @property
    def has_table(self) -> bool:
        """A sheet of one column or of one row is a page of notes."""
        return sum(len(row) > 1 for row in self.rows.values()) > 1

    def place(self, row: int, column: int | None = None) -> str:
        within = f"row {row}" if column is None else f"cell {get_column_letter(column)}{row}"
        return f"sheet {quote(self.title)}, {within}"


class Mistakes:
    """Gathers the bad cells, so that one run reports them all."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._pages: dict[Page, int] = {}
        self._found: dict[tuple[int, int, int], str] = {}

    def __len__(self) -> int:
        return len(self._found)

    def add(self, page: Page, cell: Cell, message: str, help: str) -> None:
        key = self._pages.setdefault(page, len(self._pages)), cell.row, cell.column
        place = page.place(cell.row, cell.column)
        self._found.setdefault(key, str(self._source.error(place, message, help)))
        if len(self) >= MAX_MISTAKES:
            self.raise_any(f"stopped after {MAX_MISTAKES} mistakes")

    def read(self, page: Page, cell: Cell | None, reader: Callable[[str], T]) -> T | None:
        """What `reader` makes of a cell. None for an empty one, or a mistake."""
        if cell is None:
            return None
        try:
            if cell.flaw:
                raise Misspelt(*cell.flaw)
            return reader(cell.text)
        except Misspelt as error:
            self.add(page, cell, *error.args)
            return None

    def raise_any(self, *last: str) -> None:
        if self._found:
            found = [message for _, message in sorted(self._found.items())]
            raise RulebridgeError("\n\n".join([*found, *last]))

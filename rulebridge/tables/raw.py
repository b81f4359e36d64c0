"""Rows of a file as they came, whatever its format."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rulebridge._support.diagnostics import RulebridgeError, quote
from rulebridge.model import Domain
from rulebridge.tables import numerals
from rulebridge.tables.arrow import is_text, readable, spelled


@dataclass(frozen=True)
class Declared:
    """What a file says about a column of text. By default nothing, and the cells decide."""

    domain: Domain | None = None
    #: The categories, as they are spelled. `()` stands for those that occur.
    values: tuple[str, ...] | None = None
    ordered: bool = False
    date_format: str | None = None
    #: Text in a format that has numbers and booleans of its own, but no dates.
    quoted: bool = False
    #: Not to be learned from.
    ignored: bool = False


UNDECLARED, TEXT = Declared(), Declared(Domain.TEXT)


@dataclass(frozen=True)
class Formatting:
    """How a sheet shows the numbers of a column."""

    #: Whether some are shown as percentages, 0.15 as 15%, and whether others then are not.
    has_percent: bool = False
    is_mixed: bool = False
    #: Whether a number that stands for a day counts from 1904.
    from_1904: bool = False


@dataclass(frozen=True)
class RawColumn:
    heading: str
    #: Text, unless the format has types.
    cells: pa.ChunkedArray
    declared: Declared = UNDECLARED
    #: Where values of several types have become text in `cells`, those values.
    originals: Sequence[Any] | None = None
    formatting: Formatting = Formatting()

    @property
    def is_text(self) -> bool:
        return is_text(self.cells.type)

    def filled(self) -> np.ndarray:
        if not self.is_text:
            return np.asarray(self.cells.is_valid())
        return np.asarray(pc.not_equal(pc.utf8_trim_whitespace(self.cells), "").fill_null(False))

    def take(self, rows: np.ndarray) -> "RawColumn":
        originals = self.originals and [self.originals[row] for row in rows.tolist()]
        return replace(self, cells=self.cells.take(rows), originals=originals)


@dataclass(frozen=True)
class RawTable:
    """`lines` has the line that each row starts on, or its number if the format has no lines."""

    path: str
    columns: Sequence[RawColumn]
    lines: pd.Index
    separator: str = ","
    #: Whether later rows of the file may bring other columns or types.
    open_ended: bool = False
    #: Whether a cell's type is only what a spreadsheet made of the keys that were pressed.
    loose_types: bool = False
    #: Whether no more rows of the file follow.
    is_last: bool = True
    #: False for each total or repeated header. None if there is no such row.
    is_case: np.ndarray | None = None

    @classmethod
    def of_arrow(cls, table: pa.Table, path: str, first_row: int = 1) -> "RawTable":
        columns = [
            RawColumn(name, cells, _declared(name, cells.type))
            for name, cells in zip(table.column_names, map(readable, table.columns), strict=True)
        ]
        rows = pd.RangeIndex(first_row, first_row + table.num_rows, name="row")
        return cls(path, columns, rows)

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def size(self) -> int:
        """The bytes that it takes in memory."""
        return sum(column.cells.nbytes for column in self.columns)

    @cached_property
    def names(self) -> list[str]:
        return [own.heading.strip() or f"Unnamed: {i}" for i, own in enumerate(self.columns)]

    @property
    def keys(self) -> list[str]:
        """The headings as they came, for a format in which each column needs one."""
        return [own.heading or name for own, name in zip(self.columns, self.names, strict=True)]

    def take(self, rows: np.ndarray) -> "RawTable":
        columns = [column.take(rows) for column in self.columns]
        is_case = None if self.is_case is None else self.is_case[rows]
        return replace(self, columns=columns, lines=self.lines[rows], is_case=is_case)

    def cases(self) -> "RawTable":
        """Without totals and repeated headers."""
        if self.is_case is None:
            return self
        return replace(self.take(np.flatnonzero(self.is_case)), is_case=None)

    def empty_rows(self, marks: Sequence[str] = ()) -> np.ndarray:
        """The positions of the rows in which each cell is empty, or is one of `marks`."""
        rows = np.arange(len(self))
        for column in self.columns:
            own = column if len(rows) == len(self) else column.take(rows)
            is_empty = ~own.filled()
            if marks and own.is_text:
                is_empty |= np.asarray(pc.is_in(own.cells, pa.array(marks, own.cells.type)))
            rows = rows[is_empty]
            if not len(rows):
                break
        return rows


def _declared(name: str, kind: pa.DataType) -> Declared:
    """Rules cannot test lists, bytes or durations, and should not test pandas' row numbers."""
    untestable = (
        pa.types.is_nested,
        pa.types.is_binary,
        pa.types.is_large_binary,
        pa.types.is_duration,
    )
    ignored = name.startswith("__index_level_") or any(test(kind) for test in untestable)
    return Declared(Domain.TEXT if is_text(kind) else None, ignored=ignored)


def lines_index(lines: Any, noun: str = "line") -> pd.Index:
    return pd.Index(np.asarray(lines, np.int64), name=noun)


def of_values(heading: str, values: Sequence[Any], declared: Declared = UNDECLARED) -> RawColumn:
    """Python values in their own type if they share one, and else as text.

    `declared` is for a column that is all text.
    """
    kinds = set(map(type, values)) - {type(None)}
    if not kinds & {dict, list} and (len(kinds) <= 1 or kinds == {int, float}):
        try:
            cells = pa.chunked_array([pa.array(values)])
        except (OverflowError, pa.ArrowInvalid):  # a whole number too large
            pass
        else:
            return RawColumn(heading, cells, declared if str in kinds else UNDECLARED)
    text = pa.chunked_array([pa.array(map(spelled, values), pa.string())])
    nested = Declared(Domain.TEXT, ignored=True)
    return RawColumn(heading, text, nested if kinds & {dict, list} else UNDECLARED, values)


def percent_as_shown(column: RawColumn, path: str) -> RawColumn:
    """A sheet's column of percent cells as a text file would have it."""
    _refuse_mixed(column, path)
    values = column.originals or column.cells.to_pylist()
    numbers = [value if type(value) in (int, float) else np.nan for value in values]
    shifted = numerals.shifted(np.array(numbers, float), 2).tolist()
    texts = [
        spelled(value) if np.isnan(number) else f"{spelled(number)}%"
        for value, number in zip(values, shifted, strict=True)
    ]
    cells = pa.chunked_array([pa.array(texts, pa.string())])
    return replace(column, cells=cells, originals=texts, formatting=Formatting())


def _refuse_mixed(column: RawColumn, path: str) -> None:
    if column.formatting.is_mixed:
        raise RulebridgeError(
            f"{path}: column {quote(column.heading)} mixes percent cells and plain numbers",
            "write all its numbers in one unit",
        )

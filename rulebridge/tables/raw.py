"""Rows of a file as they came, whatever its format, before their types are inferred."""

from collections.abc import Iterator, Sequence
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
from rulebridge.tables.arrow import in_common_layout, is_text, spelled, taken, text_cells

_CELLS_AT_ONCE = 500_000
#: Rules cannot test lists, bytes or durations.
_UNTESTABLE_TYPES = (
    pa.types.is_nested,
    pa.types.is_binary,
    pa.types.is_large_binary,
    pa.types.is_duration,
)


@dataclass(frozen=True)
class Declared:
    """What a file says about a column of text. By default it says nothing, and the cells decide."""

    domain: Domain | None = None
    #: The categories, as they are spelled. `()` stands for those that occur.
    values: tuple[str, ...] | None = None
    ordered: bool = False
    date_format: str | None = None
    #: Whether it is text in a format that has numbers and booleans of its own, but no dates.
    quoted: bool = False
    #: Whether it is not to be learned from.
    ignored: bool = False


UNDECLARED = Declared()
TEXT = Declared(Domain.TEXT)
IGNORED_TEXT = Declared(Domain.TEXT, ignored=True)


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

    @property
    def is_unused(self) -> bool:
        """Whether it has neither a heading nor a value."""
        return not self.heading.strip() and not self.filled().any()

    def filled(self) -> np.ndarray:
        """For each cell, whether it holds more than white space."""
        if not self.is_text:
            return np.asarray(self.cells.is_valid())
        return np.asarray(pc.not_equal(pc.utf8_trim_whitespace(self.cells), "").fill_null(False))

    def take(self, rows: np.ndarray) -> "RawColumn":
        originals = self.originals and [self.originals[row] for row in rows.tolist()]
        return replace(self, cells=taken(self.cells, rows), originals=originals)

    def refuse_mixed_percent(self, path: str) -> None:
        if self.formatting.is_mixed:
            raise RulebridgeError(
                f"{path}: column {quote(self.heading)} mixes percent cells and plain numbers",
                "write all its numbers in one unit",
            )


@dataclass(frozen=True)
class RawTable:
    """All rows of a file, or a part of them."""

    path: str
    columns: Sequence[RawColumn]
    #: The line that each row starts on, or its number if the format has no lines.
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
        columns = list(map(_of_arrow, table.column_names, table.columns))
        return cls(path, columns, pd.RangeIndex(first_row, first_row + table.num_rows, name="row"))

    def __len__(self) -> int:
        return len(self.lines)

    @cached_property
    def names(self) -> list[str]:
        return [column.heading.strip() or f"Unnamed: {i}" for i, column in enumerate(self.columns)]

    def take(self, rows: np.ndarray) -> "RawTable":
        columns = [column.take(rows) for column in self.columns]
        is_case = None if self.is_case is None else self.is_case[rows]
        return replace(self, columns=columns, lines=self.lines[rows], is_case=is_case)

    def without(self, rows: np.ndarray) -> "RawTable":
        return self.take(np.delete(np.arange(len(self)), rows))

    def slices(self) -> Iterator[slice]:
        """The rows in batches to write, since Arrow's text ends at 2 GB and markup is long."""
        step = max(1, _CELLS_AT_ONCE // len(self.columns))
        return (slice(start, start + step) for start in range(0, len(self), step))

    def cases(self) -> "RawTable":
        """The rows without totals and repeated headers."""
        if self.is_case is None:
            return self
        return replace(self.take(np.flatnonzero(self.is_case)), is_case=None)

    @cached_property
    def rows_without_values(self) -> np.ndarray:
        """The positions of the rows in which each cell is empty or a dash."""
        return self._blank_among(np.arange(len(self)), mark="-")

    def empty_rows(self) -> np.ndarray:
        """The positions of the rows in which each cell is empty."""
        return self._blank_among(self.rows_without_values)

    def _blank_among(self, rows: np.ndarray, mark: str | None = None) -> np.ndarray:
        for column in self.columns:
            if not len(rows):
                break
            rest = column if len(rows) == len(self) else column.take(rows)
            is_blank = ~rest.filled()
            if mark and rest.is_text:
                is_blank |= np.asarray(pc.equal(rest.cells, mark).fill_null(False))
            rows = rows[is_blank]
        return rows


def _of_arrow(name: str, cells: pa.ChunkedArray) -> RawColumn:
    cells = in_common_layout(cells)
    is_pandas_index = name.startswith("__index_level_")
    ignored = is_pandas_index or any(has_type(cells.type) for has_type in _UNTESTABLE_TYPES)
    domain = Domain.TEXT if is_text(cells.type) else None
    return RawColumn(name, cells, Declared(domain, ignored=ignored))


def lines_index(lines: Any, noun: str = "line") -> pd.Index:
    return pd.Index(np.asarray(lines, np.int64), name=noun)


def of_values(heading: str, values: Sequence[Any], declared: Declared = UNDECLARED) -> RawColumn:
    """Python values in their own type if they share one, and else as text.

    `declared` applies only if all the values are text.
    """
    kinds = set(map(type, values)) - {type(None)}
    is_nested = dict in kinds or list in kinds
    if not is_nested and (len(kinds) <= 1 or kinds == {int, float}):
        try:
            cells = pa.chunked_array([pa.array(values)])
        except (OverflowError, pa.ArrowInvalid):  # a whole number is too large
            pass
        else:
            return RawColumn(heading, cells, declared if str in kinds else UNDECLARED)
    cells = text_cells(map(spelled, values))
    return RawColumn(heading, cells, IGNORED_TEXT if is_nested else UNDECLARED, values)


def percent_as_shown(column: RawColumn, path: str) -> RawColumn:
    """A sheet's column of percent cells as a text file would have it: 0.15 as `15%`."""
    column.refuse_mixed_percent(path)
    values = column.originals or column.cells.to_pylist()
    fractions = [value if type(value) in (int, float) else np.nan for value in values]
    percentages = numerals.shifted(np.array(fractions, float), 2).tolist()
    texts = [
        spelled(value) if np.isnan(percentage) else f"{spelled(percentage)}%"
        for value, percentage in zip(values, percentages, strict=True)
    ]
    return replace(column, cells=text_cells(texts), originals=texts, formatting=Formatting())


def without_formula_quotes(cells: pa.Array) -> pa.Array:
    """`="00420"` as `00420`. Programs write a code that way so that Excel keeps it as text."""
    if not pc.any(pc.match_substring(cells, '="')).as_py():
        return cells
    return pc.replace_substring_regex(cells, r'^\s*="([^"]*)"\s*$', r"\1")

"""The table cut into bins, and the terms that can be made of them."""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulebridge.learning.training.candidates import ranks
from rulebridge.learning.training.compiled import bare_kernel
from rulebridge.learning.training.dataset import Dataset
from rulebridge.learning.training.rounding import roundest
from rulebridge.model import Attribute, Kind
from rulebridge.tables.columns import Categories, Column, Floats

Codes = NDArray[np.uint8]
Mask = NDArray[np.bool_]
Singles = NDArray[np.float32]

#: The shares of the rows after which an ordered column is cut: evenly, and finely in both tails.
_TAIL = np.array([1 / 512, 1 / 128, 1 / 64])
_QUANTILES = np.concatenate([_TAIL, np.arange(1, 32) / 32, 1 - _TAIL[::-1]])
#: Rules can name this many of a column's values, the commonest. With two more, a code fits a byte.
_MOST_VALUES = 254
#: A linear term holds its column between bounds that leave out at most this share at either end.
_CLIPPED = 0.005
_USUAL_COLUMNS = 25


class Form(IntEnum):
    AT_MOST = 0
    ABOVE = 1
    IN = 2
    NOT_IN = 3
    MISSING = 4
    PRESENT = 5


_OPPOSITES = (Form.ABOVE, Form.AT_MOST, Form.NOT_IN, Form.IN, Form.PRESENT, Form.MISSING)


class Literal(NamedTuple):
    """A test on a column. `bins` are the last bin below a cut, or the bins of a set of values."""

    column: int
    form: Form
    bins: tuple[int, ...] = ()

    @property
    def opposite(self) -> "Literal":
        return Literal(self.column, _OPPOSITES[self.form], self.bins)

    @property
    def is_cut(self) -> bool:
        return self.form <= Form.ABOVE


Literals = tuple[Literal, ...]


class Term(NamedTuple):
    """1 where all its sorted `literals` hold, or there the value of the column `linear`."""

    literals: Literals
    linear: int | None = None

    @property
    def columns(self) -> set[int]:
        tested = {literal.column for literal in self.literals}
        return tested if self.linear is None else tested | {self.linear}


@dataclass(frozen=True)
class Bins:
    """One column's bins. The missing values have one more, the last."""

    attribute: Attribute
    #: Whether the bins have an order. False and true have one.
    is_ordered: bool
    #: The highest value of each ordered bin, or each other bin's category. -1 is all rare ones.
    tops: Floats
    missing_rows: int

    @property
    def size(self) -> int:
        return len(self.tops)


class Line(NamedTuple):
    """What makes a column safe to multiply: a value for missing cells, and bounds."""

    usual: float
    low: float
    high: float

    @classmethod
    def of(cls, ordered: Floats) -> "Line":
        """Round numbers near the middle and near both ends of a column's sorted values."""
        shares = np.array([0.45, 0.55, 0, _CLIPPED, 1 - _CLIPPED, 1])
        near = ordered[np.rint(shares * (len(ordered) - 1)).astype(np.intp)].tolist()
        inner = near[4] - near[3]
        low = roundest(max(near[2], near[3] - inner / 4), near[3])
        high = roundest(near[4], min(near[5], near[4] + inner / 4))
        return cls(roundest(near[0], near[1]), low, high)

    def values(self, cells: Floats) -> Floats:
        return np.clip(np.where(np.isnan(cells), self.usual, cells), self.low, self.high)


class Grid:
    def __init__(self, data: Dataset, *, has_lines: bool) -> None:
        self.data, self._has_lines = data, has_lines
        #: Each column's (down) bin in each row (across).
        self.codes: Codes = np.empty((len(data.attributes), len(data)), np.uint8)
        self.columns: list[Bins] = []
        #: The columns that a linear term may use.
        self.lines: dict[int, Line] = {}
        for index, attribute in enumerate(data.attributes):
            self.columns.append(self._binned(index, attribute, data.columns[attribute.name]))
        self.codes_by_row = np.ascontiguousarray(self.codes.T)
        self.sizes = np.array([own.size for own in self.columns], np.int64)
        self.is_ordered = np.array([own.is_ordered for own in self.columns], bool)
        #: Where each column's bins start in a histogram of all columns; last, where those end.
        self.starts = np.append(0, np.cumsum(self.sizes + 1))
        #: The wider a table is, the fewer of its columns can be expected to matter.
        self.sparsity = max(1.0, len(self.columns) / _USUAL_COLUMNS)
        self._rows: dict[Literals, Mask] = {(): np.ones(len(data), bool)}

    def _binned(self, index: int, attribute: Attribute, column: Column) -> Bins:
        if not attribute.takes_direction:
            assert isinstance(column, Categories)
            return self._by_category(index, attribute, column)
        cells = ranks(column)
        ordered = np.sort(cells)
        present = ordered[: np.searchsorted(ordered, np.nan)]
        tops = _tops(present)
        _place_in_bins(cells, tops, self.codes[index])
        if self._has_lines and attribute.kind is Kind.NUMBER and len(tops) > 2:
            line = Line.of(present)
            if -1e100 < line.low < line.high < 1e100:
                self.lines[index] = line
        return Bins(attribute, True, tops, len(cells) - len(present))

    def _by_category(self, index: int, attribute: Attribute, column: Categories) -> Bins:
        totals = column.totals()
        named = column.commonest(min(_MOST_VALUES, int(np.count_nonzero(totals))))
        tops = named if totals[named].sum() == totals.sum() else np.append(named, -1)
        bin_of = np.full(len(column.values) + 1, len(named), np.uint8)
        bin_of[named] = np.arange(len(named))
        bin_of[-1] = len(tops)
        self.codes[index] = bin_of.take(column.codes)
        return Bins(attribute, False, tops.astype(float), len(column) - totals.sum())

    def name(self, column: int) -> str:
        return self.columns[column].attribute.name

    def rows(self, literals: Literals) -> Mask:
        """Where all of them hold. The caller must not change the result."""
        rows = self._rows.get(literals)
        if rows is None:
            if len(literals) == 1:
                rows = self._passing(literals[0])
            else:
                rows = self.rows(literals[:-1]) & self.rows(literals[-1:])
            self._rows[literals] = rows
        return rows

    def _passing(self, literal: Literal) -> Mask:
        codes, missing = self.codes[literal.column], self.columns[literal.column].size
        if literal.form is Form.AT_MOST:
            return np.asarray(codes <= literal.bins[0])
        if literal.form is Form.ABOVE:
            return np.asarray((codes > literal.bins[0]) & (codes < missing))
        passes = np.full(missing + 1, literal.form in (Form.NOT_IN, Form.PRESENT))
        passes[list(literal.bins)] = literal.form is Form.IN
        passes[missing] = literal.form is Form.MISSING
        return np.asarray(passes.take(codes))


def _tops(present: Floats) -> Floats:
    """The highest value of each bin of some sorted values."""
    ends = np.flatnonzero(present[1:] != present[:-1])
    if len(ends) > len(_QUANTILES):
        # A quantile within a run of equal values gives a cut at each end of the run that is long.
        after = np.searchsorted(ends, (_QUANTILES * len(present)).astype(np.intp))
        lengths = np.diff(ends, prepend=-1, append=len(present) - 1)
        before = np.flatnonzero(lengths[1:] > len(present) / 32)
        ends = ends[np.union1d(np.minimum(after, len(ends) - 1), before)]
    return np.append(present[ends], present[-1:])


@bare_kernel
def _place_in_bins(cells: Floats, tops: Floats, codes: Codes) -> None:
    """Counting the tops below each cell is quicker than a search, as no branch depends on it."""
    for row in range(len(cells)):
        cell, below = cells[row], 0
        for index in range(len(tops)):
            below += not cell <= tops[index]
        codes[row] = below

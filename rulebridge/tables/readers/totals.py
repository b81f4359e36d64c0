"""Finding totals and subtotals by their numbers alone.

A total is a row in which each number is the sum of the rows above it, back to the last total. A
case can be such a row by chance, as 3 is after 1 and 2. So each match gets rough odds against
chance, and counts only if those are high, alone or together with the totals that follow it.
"""

from dataclasses import dataclass

import numpy as np

from rulebridge.tables import numerals
from rulebridge.tables.arrow import first_texts, is_number, to_numpy
from rulebridge.tables.columns import Floats
from rulebridge.tables.inference.evidence import PROBE, TextColumn
from rulebridge.tables.options import ReadOptions
from rulebridge.tables.raw import RawColumn, RawTable

#: The odds that make a total sure: anywhere, in the last row, and after another sure total.
_SURE, _SURE_AT_END, _SURE_AGAIN = 20_000, 100, 10
#: What it adds to the odds that a row lacks a number or a cell that all rows above it have.
_GAP = 10
#: The odds of a total that adds up several subtotals.
_OF_SUBTOTALS = 100
#: The numbers of a table are related, so each further term gives at most these odds.
_PER_TERM = 30
#: Each match of a series might have stood in about so many rows, which lowers the odds.
_PLACES = 3
#: The odds are worked out from so many rows above a match, and for so many matches.
_RECENT_ROWS, _MOST_MATCHES = 100, 20
#: How many levels of totals there may be above the subtotals.
_LEVELS = 3
#: What a cell holds. A total often holds less than a case.
_NOTHING, _WORD, _NUMBER = 0, 1, 2


def may_hold_total(table: RawTable, top: RawTable | None, options: ReadOptions) -> bool:
    """A quick test for a part that no total has come before. One column mostly settles it.

    In a later part, a total is at least as large as the sum of the file's first rows, `top`.
    """
    rows, has_number = np.arange(len(table)), np.zeros(len(table), bool)
    for index, column in enumerate(table.columns):
        is_whole = top is None or len(rows) == len(table)
        numbers = _numbers_in(column if is_whole else column.take(rows), table.separator, options)
        if numbers is None:
            continue
        if top is None:
            terms = np.nan_to_num(numbers)
            sums_above = np.cumsum(terms) - terms
            numbers = numbers[rows]
            fits = _are_equal(numbers, sums_above[rows]) | np.isnan(numbers)
        else:
            first = _numbers_in(top.columns[index], top.separator, options)
            least = 0 if first is None else abs(np.nansum(first))
            fits = (np.abs(numbers) >= least) | np.isnan(numbers)
        rows, numbers = rows[fits], numbers[fits]
        has_number[rows[np.abs(numbers) > 0]] = True
        if not len(rows):
            return False
    return bool(has_number[rows].any())


@dataclass(frozen=True)
class _Rows:
    """Rows (down) by columns (across). `numbers` has 0 where a cell holds no number."""

    numbers: Floats
    contents: np.ndarray

    @classmethod
    def of(cls, table: RawTable, options: ReadOptions) -> "_Rows":
        shape = len(table), len(table.columns)
        numbers, contents = np.zeros(shape), np.full(shape, _NOTHING, np.int8)
        for index, column in enumerate(table.columns):
            contents[column.filled(), index] = _WORD
            values = _numbers_in(column, table.separator, options)
            if values is not None:
                contents[~np.isnan(values), index] = _NUMBER
                numbers[:, index] = np.nan_to_num(values)
        return cls(numbers, contents)

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: slice | np.ndarray) -> "_Rows":
        return _Rows(self.numbers[rows], self.contents[rows])

    def __add__(self, later: "_Rows") -> "_Rows":
        return _Rows(
            np.vstack([self.numbers, later.numbers]), np.vstack([self.contents, later.contents])
        )

    def match(self, sums: Floats) -> np.ndarray:
        """For each row, whether all its numbers equal `sums`."""
        fits = _are_equal(self.numbers, sums) | (self.contents != _NUMBER)
        return np.asarray(fits.all(axis=1))


@dataclass(frozen=True)
class _Group:
    """The rows since the last total: their sums, their number, and the last of them."""

    sums: Floats
    size: int
    recent: _Rows

    @classmethod
    def of(cls, rows: _Rows) -> "_Group":
        return cls(rows.numbers.sum(axis=0), len(rows), rows[-_RECENT_ROWS:])

    def extended(self, rows: _Rows) -> "_Group":
        recent = (self.recent + rows[-_RECENT_ROWS:])[-_RECENT_ROWS:]
        return _Group(self.sums + rows.numbers.sum(axis=0), self.size + len(rows), recent)

    def odds(self, total: _Rows) -> float:
        """The odds against a case having the group's sums, as the one row `total` has."""
        odds = self.odds_of_gaps(total)
        for column in np.flatnonzero(total.numbers[0]):
            odds *= _odds_of_sum(self.recent.numbers[:, column], self.size)
            if odds >= _SURE**2:
                break
        return odds

    def odds_of_gaps(self, total: _Rows) -> float:
        return _GAP if (total.contents[0] < self.recent.contents.min(axis=0)).any() else 1


class TotalFinder:
    """Finds the totals of one file, whose parts it must be given in their order."""

    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        self.has_found_any = False
        #: The rows since the last total, and the group that it closed.
        self._open: _Group | None = None
        self._closed: _Group | None = None
        #: For each higher level, the sums and the number of the groups since its last total.
        self._levels: list[tuple[Floats | float, int]] = [(0.0, 0)] * _LEVELS

    def find(self, table: RawTable) -> list[int]:
        """The positions of the totals in the next part."""
        rows = _Rows.of(table, self._options)
        positions = np.flatnonzero((rows.contents == _NUMBER).any(axis=1))
        rows = rows[positions]
        at_start = self._open or _Group.of(rows[:0])
        group, start, odds = at_start, 0, 1.0
        sure: list[int] = []
        unsure: list[int] = []
        while odds > 1 / _SURE:
            found = self._next_total(group, rows[start:])
            if found is None:
                break
            distance, odds_of_match = found
            unsure.append(start + distance)
            group = _Group.of(rows[:0])
            start += distance + 1
            odds *= odds_of_match
            if odds >= self._needed_odds(is_at_end=table.is_last and start == len(rows)):
                self.has_found_any = True
                sure += unsure
                unsure, odds = [], 1.0
            else:
                odds /= _PLACES
        if self.has_found_any:
            self._open = group.extended(rows[start:])
        else:  # any matches were cases after all
            self._open, self._closed = at_start.extended(rows), None
            self._levels = [(0.0, 0)] * _LEVELS
        return [int(positions[row]) for row in sure]

    def _needed_odds(self, *, is_at_end: bool) -> float:
        if self.has_found_any:
            return _SURE_AGAIN
        return _SURE_AT_END if is_at_end else _SURE

    def _next_total(self, group: _Group, rows: _Rows) -> tuple[int, float] | None:
        """Find the row that most likely closes `group`. Return its position and its odds."""
        if not group.size and (higher := self._higher_total(rows)):
            return 0, higher
        matches = self._matches(group, rows)[-_MOST_MATCHES:].tolist()
        if not matches:
            return None
        odds = {row: group.extended(rows[:row]).odds(rows[row : row + 1]) for row in matches}
        # Of several that are sure, the first counts.
        best = max(matches, key=lambda row: min(odds[row], _SURE))
        self._closed = group.extended(rows[:best])
        self._levels = [(sums + self._closed.sums, groups + 1) for sums, groups in self._levels]
        return best, odds[best]

    def _matches(self, group: _Group, rows: _Rows) -> np.ndarray:
        """The rows that hold the sums of `group` and of the rows between.

        Among known subtotals the next one is near, so the search ends soon after a match.
        """
        reach = _RECENT_ROWS if self.has_found_any else len(rows)
        while True:
            near = rows[:reach]
            fits = near.match(group.sums + np.cumsum(near.numbers, axis=0) - near.numbers)
            if not group.size:
                fits[:1] = False
            if not self.has_found_any:
                fits &= near.numbers.any(axis=1)
            if reach >= len(rows) or fits[: reach // 2].any():
                return np.flatnonzero(fits)
            reach *= 4

    def _higher_total(self, rows: _Rows) -> float | None:
        """The odds of the first row, if it adds up the subtotals that stand above it."""
        first = rows[:1]
        if self._closed is None or not first.numbers.any():
            return None
        gaps = self._closed.odds_of_gaps(first)
        for level, (sums, groups) in enumerate(self._levels):
            # What repeats a single subtotal may well be the first case of the next group.
            is_likely = groups > 1 or gaps > 1 or len(rows) == 1
            if groups and is_likely and first.match(np.asarray(sums))[0]:
                self._levels[: level + 1] = [(0.0, 0)] * (level + 1)
                return gaps * (_OF_SUBTOTALS if groups > 1 else 1)
        return None


def _odds_of_sum(numbers: Floats, rows: int) -> float:
    """The odds against one number being the sum of `rows` rows that end with `numbers`."""
    terms = numbers[numbers != 0]
    millionths = np.round(np.minimum(np.abs(terms), 1e12) * 1e6).astype(np.int64)
    if len(terms) < 2 or not millionths.any():
        return 1
    # In steps of 100, the sum 600 is one of only 6 values.
    steps = millionths / np.gcd.reduce(millionths)
    if terms.min() < 0 < terms.max():
        # Such a sum stays among the numbers, so any of the rows could have matched.
        odds = steps.max() / rows
    else:
        # Each further term halves the chance that a case is as large as the sum.
        odds = steps.sum() * 2.0 ** (len(terms) - 2)
    return float(min(odds, float(_PER_TERM) ** (len(terms) - 1)))


def _are_equal(numbers: Floats, sums: Floats) -> np.ndarray:
    """Apart from the rounding errors of a sum of floats."""
    return np.asarray(np.abs(numbers - sums) <= 1e-6 + 1e-11 * np.abs(numbers))


def _numbers_in(column: RawColumn, separator: str, options: ReadOptions) -> Floats | None:
    """NaN for each cell that is no number, or too large to add. None for a column of others."""
    if is_number(column.cells.type):
        numbers = to_numpy(column.cells).astype(float)
    elif not column.is_text or _starts_with_words(column):
        return None
    else:
        text = TextColumn(column, options)
        plain = text.plain_numbers
        numbers = _spelled_numbers(text, separator) if plain is None else plain
    return np.where(np.abs(numbers) < 1e100, numbers, np.nan)


def _starts_with_words(column: RawColumn) -> bool:
    first = first_texts(column.cells, PROBE)
    return not (numerals.is_numeral(first).any() or numerals.is_placeholder(first).all())


def _spelled_numbers(text: TextColumn, separator: str) -> Floats:
    """With the decimal mark that fits the most cells, or else the one that goes with the file."""
    codes, cells = text.encoded
    marks = text.options.decimal or (",." if separator == ";" else ".,")
    mark = max(marks, key=lambda mark: numerals.is_numeral(cells, mark).sum())
    return numerals.to_numbers(cells, mark).take(codes)

"""Whether a target is classes or an amount, and what a learner needs of an amount."""

from enum import Enum, auto
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from rulebridge._support.diagnostics import RulebridgeError, log, quote
from rulebridge.model import Attribute, Kind
from rulebridge.tables import numerals
from rulebridge.tables.columns import Categories, Floats, distinct_cells, point_at, read_column

MAX_CLASSES = 1000
#: With more values than this, a column may well be something else.
MANY_CLASSES = 20
#: Samples and folds take the same share of each of so many bands of an amount.
BANDS = 10
#: Numbered classes have at least this many rows each, while an amount thins out towards its ends.
_FEWEST_ROWS = 5
#: The squares of larger amounts would not add up to a finite number.
_LARGEST = 1e100


class Amounts(Enum):
    """Which targets a learner takes for amounts, unless the user has called them categories."""

    NONE = auto()
    #: Numbers with too many values for classes.
    PLAIN = auto()
    #: Numbers with more than two values.
    NUMBERS = auto()
    ALL = auto()


class _Values:
    """The different values of a target."""

    def __init__(self, series: pd.Series) -> None:
        codes, cells = distinct_cells(series, str(series.name))
        self._rows = np.bincount(codes[codes >= 0], minlength=len(cells))
        self._cells = cells
        if len(cells) <= 2 * MAX_CLASSES:  # among more, a few placeholders make no difference
            is_value = (self._rows > 0) & ~numerals.is_placeholder(_texts(cells))
            self._rows, self._cells = self._rows[is_value], list(compress(cells, is_value))
        self.count = len(self._cells)

    @property
    def are_numbers(self) -> bool:
        """A few words among numbers are slips, which reading them as numbers will point at."""
        texts = _texts(self._cells[:: self.count // 100 + 1])
        return bool(np.mean(numerals.is_numeral(texts)) >= 0.9)

    @property
    def are_codes(self) -> bool:
        """Whether they run from 0 or 1 without a gap, and none is rare."""
        if self.count > MAX_CLASSES or self._rows.min() < _FEWEST_ROWS:
            return False
        texts = {str(cell).removesuffix(".0") for cell in self._cells}
        return any(texts == {str(first + n) for n in range(self.count)} for first in (0, 1))


def _texts(cells: list[Any]) -> pa.Array:
    return pa.array([str(cell).strip() for cell in cells], pa.large_string())


def is_amount(series: pd.Series, taken: Amounts) -> bool:
    if taken in (Amounts.NONE, Amounts.ALL):
        return taken is Amounts.ALL
    values = _Values(series)
    if taken is Amounts.NUMBERS:
        return values.count > 2 and values.are_numbers
    return values.count > MANY_CLASSES and values.are_numbers and not values.are_codes


def require_classes(target: str, series: pd.Series, labels: Categories, *, declared: bool) -> None:
    """Refuse ids and amounts. `declared` says that the user has called the values categories."""
    classes, rows = len(labels.values), len(labels)
    if classes <= MANY_CLASSES:
        return
    fault = (
        f"column {quote(target)} has {classes:,} different values in {rows:,} rows, "
        "so it does not look like classes"
    )
    if not declared and is_amount(series, Amounts.PLAIN):
        raise RulebridgeError(
            fault,
            "only the learner `points` predicts an amount; if the numbers are codes of classes, "
            f'say so with `--nominal "{target}"` (in Python, `nominal=`)',
        )
    if classes > min(MAX_CLASSES, 0.9 * rows):
        raise RulebridgeError(
            fault,
            f"rules choose among classes (at most {MAX_CLASSES:,}): group the values into a few "
            "bands, or choose another target",
        )
    if not declared and _Values(series).are_numbers:
        log.warning(f"took the {classes:,} numbers in column {quote(target)} for codes of classes")


def read_amounts(target: str, series: pd.Series) -> Floats:
    amounts = np.asarray(read_column(series, Attribute(target, Kind.NUMBER)))
    if (too_large := np.abs(amounts) > _LARGEST).any():
        raise RulebridgeError(
            f"column {quote(target)} has {point_at(series, too_large)}, which is no amount",
            "correct those cells, or make them missing",
        )
    return amounts


def bands_of(amounts: Floats) -> Categories:
    """Each row's band, from the lowest amounts up. Equal amounts are in one band."""
    present = np.sort(amounts[~np.isnan(amounts)])
    edges = present[np.arange(1, BANDS) * len(present) // BANDS] if len(present) else present
    codes = np.where(np.isnan(amounts), -1, np.searchsorted(edges, amounts))
    return Categories(codes, tuple(range(BANDS)))

"""Refusing a table on which the rounding of long whole numbers could change an answer."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from rulebridge._support.diagnostics import RulebridgeError, quote
from rulebridge.model import Domain, Model, Op
from rulebridge.model.long_numbers import LONG, too_long
from rulebridge.runtime.block import Inputs
from rulebridge.tables.columns import name_row
from rulebridge.tables.comparisons import compared_columns

#: No id has more digits than 128 bits give.
_BEYOND_IDS = 2.0**128


def refuse_rounded(model: Model, columns: Inputs, cells: Mapping[str, pd.Series]) -> None:
    """`columns` have been read from `cells`."""
    for name, threshold in model.long_numbers:
        # Any other cell is on the right side of the threshold, however it was rounded.
        if np.any(columns[name] == float(threshold)):
            raise too_long(name, threshold)
    for left, op, right in compared_columns(model, Domain.NUMBER):
        numbers = np.asarray(columns[left])
        rows = np.flatnonzero(numbers == columns[right])
        sizes = np.abs(numbers[rows])
        rows = rows[(sizes >= LONG) & (sizes < _BEYOND_IDS)]
        if not len(rows):
            continue
        first, second = cells[left].iloc[rows], cells[right].iloc[rows]
        for label, one, other in zip(first.index, first.tolist(), second.tolist(), strict=True):
            # Floats may have been rounded already. Those that are tested for order are amounts.
            has_float = isinstance(one, float) or isinstance(other, float)
            if op in (Op.EQ, Op.NE) if has_float else str(one) != str(other):
                raise RulebridgeError(
                    f"a rule compares {quote(left)} with {quote(right)}, whose numbers in "
                    f"{name_row(first.index, label)} are too long to be told from their neighbours",
                    "for ids, declare both attributes as `text`; for amounts, of which 15 digits "
                    f"are enough, test {quote(f'{left} - {right} {op} 0')}",
                )

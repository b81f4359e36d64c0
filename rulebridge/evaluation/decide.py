"""Which rule decides each row."""

from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rulebridge.ast import And, AtLeast, Between, Compare, Missing, Model, Normal, OneOf, Op, Or
from rulebridge.ast import Test as AnyTest
from rulebridge.tables.columns import Categories, Column, as_float, missing_in, read_column
from rulebridge.tables.frames import series_of

Mask = NDArray[np.bool_]

#: Rows are taken in blocks that stay in the processor's cache.
_BLOCK = 1 << 16
_ORDER = {Op.LT: np.less, Op.LE: np.less_equal, Op.GT: np.greater, Op.GE: np.greater_equal}


def read_inputs(model: Model, frame: pd.DataFrame) -> dict[str, Column]:
    """The columns that `model` tests, checked against their types."""
    return {
        name: read_column(series, model.attribute[name], model.inputs[name])
        for name, series in series_of(frame, model.inputs).items()
    }


def decide(
    model: Model, columns: Mapping[str, Column], size: int
) -> NDArray[np.unsignedinteger[Any]]:
    """For each row, the position of the first rule that fires, or the number of rules if none."""
    positions = np.zeros(size, np.min_scalar_type(len(model.rules)))
    tables: dict[OneOf, Mask] = {}
    for start in range(0, size, _BLOCK):
        rows = slice(start, start + _BLOCK)
        passed = positions[rows]
        block = _Block({name: columns[name][rows] for name in model.inputs}, len(passed), tables)
        undecided = np.ones(len(passed), dtype=bool)
        for condition in model.conditions:
            np.greater(undecided, block.holds(condition), out=undecided)
            if not undecided.any():
                break
            passed += undecided.view(np.uint8)
    return positions


class _Block:
    """Conditions on a stretch of rows. Rules share tests, so each is worked out once."""

    def __init__(self, columns: Mapping[str, Column], size: int, tables: dict[OneOf, Mask]) -> None:
        self._columns = columns
        self._size = size
        self._tables = tables
        self._tests: dict[AnyTest, Mask] = {}

    def holds(self, condition: Normal) -> Mask:
        match condition:
            case And(parts):
                return reduce(np.logical_and, map(self.holds, parts))
            case Or(parts):
                return reduce(np.logical_or, map(self.holds, parts), np.zeros(self._size, bool))
            case AtLeast(needed, members):
                weighed = (self.holds(m.condition) * np.int32(m.weight) for m in members)
                return np.asarray(sum(weighed) >= needed)
            case Between():
                return self.holds(And(condition.sides))
            case Compare() | OneOf() | Missing():
                if (mask := self._tests.get(condition)) is None:
                    mask = self._test(condition)
                    if len(self._tests) < 1024:
                        self._tests[condition] = mask
                return mask
        raise AssertionError(f"not in normal form: {condition}")

    def _test(self, test: Compare | OneOf | Missing) -> Mask:
        column = self._columns[test.attribute]
        if isinstance(test, Missing):
            missing = missing_in(column)
            return ~missing if test.negated else missing
        if isinstance(column, Categories):
            assert isinstance(test, OneOf)
            return self._table(test, column).take(column.codes)
        if isinstance(test, Compare):
            return np.asarray(_ORDER[test.op](column, as_float(test.value)))
        listed = np.isin(column, [as_float(value) for value in test.values])
        return ~(listed | np.isnan(column)) if test.negated else listed

    def _table(self, test: OneOf, column: Categories) -> Mask:
        """The test's result for each category, and last, at -1, for a missing value."""
        if test not in self._tables:
            wanted = set(test.values)
            values = (float(value) if type(value) is int else value for value in column.values)
            self._tables[test] = np.array([*((v in wanted) != test.negated for v in values), False])
        return self._tables[test]

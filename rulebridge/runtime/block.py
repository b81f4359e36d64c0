"""Conditions and distances on a stretch of rows."""

from collections.abc import Iterator, Mapping
from functools import reduce
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from rulebridge.model import (
    And,
    AtLeast,
    Between,
    Compare,
    Inline,
    Missing,
    Normal,
    OneOf,
    Op,
    Or,
    Similarity,
    Term,
    Test,
    TextTest,
    Value,
)
from rulebridge.model.distances import cost_of
from rulebridge.model.formulas import (
    Absent,
    Call,
    Choice,
    Day,
    Formula,
    Function,
    Negative,
    Number,
    Operation,
    Reference,
    scaled_rounding,
)
from rulebridge.runtime.arithmetic import OPERATIONS
from rulebridge.tables.columns import Categories, Column, Floats, as_float, missing_in

Mask = NDArray[np.bool_]
Inputs = Mapping[str, Column]
#: For a test, the categories that it last met, and its result for each.
Tables = dict[OneOf | TextTest, tuple[tuple[Value, ...], Mask]]

#: Rows are taken in blocks that stay in the processor's cache.
BLOCK_SIZE = 1 << 17
#: Comparing with so many values in turn is quicker than looking each cell up.
_FEW = 8
_ORDER = {Op.LT: np.less, Op.LE: np.less_equal, Op.GT: np.greater, Op.GE: np.greater_equal}


def blocks(columns: Inputs, size: int, start: int = 0) -> Iterator[tuple[slice, "Block"]]:
    """The rows from `start` up to `size`."""
    tables: Tables = {}
    for first in range(start, size, BLOCK_SIZE):
        rows = slice(first, min(first + BLOCK_SIZE, size))
        own = {name: column[rows] for name, column in columns.items()}
        yield rows, Block(own, rows.stop - first, tables)


class Block:
    """Rules share tests and terms, so each is worked out once. Callers must not change results."""

    def __init__(self, columns: Inputs, size: int, tables: Tables) -> None:
        self.columns = columns
        self.size = size
        self._tables = tables
        self._tests: dict[Test, Mask] = {}
        self._terms: dict[Term, Floats | float] = {}

    def holds(self, condition: Normal, among: Mask | None = None) -> Mask:
        """Outside the rows `among`, the result may be anything."""
        match condition:
            case Compare() | OneOf() | Missing():
                if (mask := self._tests.get(condition)) is not None:
                    return mask
                mask = self._test(condition)
                if len(self._tests) * max(self.size, 1000) < 1 << 26:
                    self._tests[condition] = mask
                return mask
            case And(parts):
                for part in parts:
                    mask = self.holds(part, among)
                    among = mask if among is None else among & mask
                    if not np.count_nonzero(among):
                        break
                assert among is not None
                return among
            case Between():
                low, high = condition.sides
                return self.holds(low) & self.holds(high)
            case Or(parts):
                masks = (self.holds(part, among) for part in parts)
                return reduce(np.logical_or, masks, np.zeros(self.size, bool))
            case AtLeast(needed, members):
                weighed = (self.holds(m.condition, among) * np.int32(m.weight) for m in members)
                return np.asarray(sum(weighed) >= needed)
        raise AssertionError(f"not in normal form: {condition}")

    def value(self, formula: Formula) -> Floats | float:
        """A formula's value in each row, or one number if it is a constant."""
        # On a single row, `match` would take longer than the arithmetic.
        if isinstance(formula, Number):
            return float(formula.value)
        if isinstance(formula, Reference):
            return np.asarray(self.columns[formula.attribute])
        if isinstance(formula, Operation):
            return reduce(OPERATIONS[formula.operator], map(self.value, formula.operands))
        if isinstance(formula, Call):
            if len(formula.arguments) == 1:
                return cast(Floats, OPERATIONS[formula.function](self.value(*formula.arguments)))
            if formula.function is Function.ROUND:
                return self.value(scaled_rounding(formula))
            return reduce(OPERATIONS[formula.function], map(self.value, formula.arguments))
        if isinstance(formula, Choice):
            values = self.value(formula.otherwise)
            for condition, value in reversed(formula.cases):
                values = np.where(self.holds(condition), self.value(value), values)
            return values
        if isinstance(formula, Negative):
            return -self.value(formula.operand)
        if isinstance(formula, Day | Absent):
            return as_float(formula.value) if isinstance(formula, Day) else np.nan
        raise AssertionError(f"cannot evaluate {formula}")

    def number(self, given: Value) -> Floats | float:
        """The number or date that a rule gives: a constant, or the column of an `Inline`."""
        return np.asarray(self.columns[given]) if isinstance(given, Inline) else as_float(given)

    def distance(self, rule: Similarity) -> Floats:
        """The value of `distance_of(rule)`, from terms that other rules may share."""
        distance = np.zeros(self.size)
        for term in rule.terms:
            if (costs := self._terms.get(term)) is None:
                costs = self.value(cost_of(term))
                if len(self._terms) * self.size < 1 << 24:
                    self._terms[term] = costs
            distance += costs
        if rule.required is None:
            return distance
        return np.where(self.holds(rule.required), distance, rule.total)

    def relative_similarity(self, rule: Similarity) -> Floats:
        """As the formula of that name, which needs two quotients where this takes one."""
        margin = rule.reach - rule.threshold.denominator * self.distance(rule)
        if rule.reach == 0:
            return np.where(margin == 0, 1.0, margin / rule.floor)
        return margin / np.where(margin >= 0, rule.reach, rule.floor or rule.reach)

    def _test(self, test: Compare | OneOf | Missing) -> Mask:
        column = self.columns[test.attribute]
        if isinstance(test, Missing):
            missing = missing_in(column)
            return ~missing if test.negated else missing
        if isinstance(column, Categories):
            assert isinstance(test, OneOf)
            return self.passes(test)
        if isinstance(test, Compare):
            return np.asarray(_ORDER[test.op](column, as_float(test.value)))
        listed = one_of(column, [as_float(value) for value in test.values])
        return ~(listed | np.isnan(column)) if test.negated else listed

    def passes(self, test: OneOf | TextTest) -> Mask:
        """The rows that pass a test of categories. One with a missing value does not."""
        column: Any = self.columns[test.attribute]
        if type(column) is Categories:
            return _looked_up(self._table(test, column), column.codes)
        # It is `Texts`, whose module would load Arrow.
        if isinstance(test, TextTest):
            return cast(Mask, column.matches(test.match, test.text))
        listed: Mask = column.among(test.values)
        return ~(listed | column.missing()) if test.negated else listed

    def _table(self, test: OneOf | TextTest, column: Categories) -> Mask:
        """The test's result for each category, and last, at -1, for a missing value."""
        listed, table = self._tables.get(test, (None, None))
        if table is None or listed is not column.values:
            if isinstance(test, TextTest):
                results = [test.match.holds(str(value), test.text) for value in column.values]
            else:
                wanted = set(test.values)
                values = (float(value) if type(value) is int else value for value in column.values)
                results = [(value in wanted) != test.negated for value in values]
            table = np.array([*results, False])
            self._tables[test] = column.values, table
        return table


def _looked_up(table: Mask, codes: NDArray[Any]) -> Mask:
    """`table[codes]`. If few codes pass the test, or few fail it, it compares with those."""
    if len(codes) > 1000:
        for result in (True, False):
            found = np.flatnonzero(table == result)
            if len(found) <= _FEW:
                listed = one_of(codes, np.where(found == len(table) - 1, -1, found).tolist())
                return listed if result else ~listed
    return table.take(codes)


def one_of(cells: NDArray[Any], values: list[Any]) -> Mask:
    if 0 < len(values) <= _FEW:
        return np.asarray(reduce(np.logical_or, (cells == value for value in values)))
    return np.isin(cells, values)

"""Conditions and distances on a stretch of rows."""

from collections.abc import Iterator, Mapping
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from rulebridge.ast import (
    And,
    AtLeast,
    Between,
    Compare,
    Gap,
    Missing,
    Normal,
    OneOf,
    Op,
    Or,
    Similarity,
    Term,
    Test,
)
from rulebridge.tables.columns import Categories, Column, Floats, as_float, missing_in

Mask = NDArray[np.bool_]

#: Rows are taken in blocks that stay in the processor's cache.
_SIZE = 1 << 16
_ORDER = {Op.LT: np.less, Op.LE: np.less_equal, Op.GT: np.greater, Op.GE: np.greater_equal}


def blocks(columns: Mapping[str, Column], size: int) -> Iterator[tuple[slice, "Block"]]:
    tables: dict[OneOf, Mask] = {}
    for start in range(0, size, _SIZE):
        rows = slice(start, min(start + _SIZE, size))
        yield (
            rows,
            Block({n: column[rows] for n, column in columns.items()}, rows.stop - start, tables),
        )


class Block:
    """Rules share tests and terms, so each is worked out once. Callers must not change results."""

    def __init__(self, columns: Mapping[str, Column], size: int, tables: dict[OneOf, Mask]) -> None:
        self._columns = columns
        self.size = size
        self._tables = tables
        self._tests: dict[Test, Mask] = {}
        self._terms: dict[Term, Floats] = {}

    def holds(self, condition: Normal) -> Mask:
        match condition:
            case And(parts):
                return reduce(np.logical_and, map(self.holds, parts))
            case Or(parts):
                return reduce(np.logical_or, map(self.holds, parts), np.zeros(self.size, bool))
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

    def distance(self, rule: Similarity) -> Floats:
        distance = np.zeros(self.size)
        for term in rule.terms:
            if (costs := self._terms.get(term)) is None:
                costs = self._term(term)
                if len(self._terms) * self.size < 1 << 24:
                    self._terms[term] = costs
            distance += costs
        if rule.required is None:
            return distance
        return np.where(self.holds(rule.required), distance, rule.total)

    def relative_similarity(self, rule: Similarity) -> Floats:
        margin = rule.reach - rule.threshold.denominator * self.distance(rule)
        if rule.reach == 0:
            return np.where(margin == 0, 1.0, margin / rule.floor)
        return margin / np.where(margin >= 0, rule.reach, rule.floor or rule.reach)

    def _term(self, term: Term) -> Floats:
        costs = np.full(self.size, float(term.weight))
        for condition, cost in reversed(term.cases):
            own = self._gap(cost) if isinstance(cost, Gap) else cost
            costs = np.where(self.holds(condition), own, costs)
        return costs

    def _gap(self, gap: Gap) -> Floats:
        values = np.asarray(self._columns[gap.attribute])
        nearest = np.full(self.size, gap.widest)
        for low, high in gap.intervals:
            sides = [low - values] if low > -np.inf else []
            sides += [values - high] if high < np.inf else []
            nearest = np.minimum(nearest, reduce(np.maximum, sides, np.zeros(self.size)))
        return np.asarray(gap.weight * nearest / gap.widest)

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

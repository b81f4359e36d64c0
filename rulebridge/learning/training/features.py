"""A table as features, `attribute = value`, for methods that know only categories.

Numbers and dates are cut into bands. A missing cell has no feature.
"""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulebridge.learning.training.bitsets import Layout
from rulebridge.learning.training.candidates import Candidates, category_family
from rulebridge.learning.training.cuts import SortedColumn
from rulebridge.learning.training.dataset import Dataset
from rulebridge.learning.training.kernels import Literals
from rulebridge.learning.training.rounding import as_value, below
from rulebridge.model import Attribute, Between, Compare, Condition, Op, Test, all_of
from rulebridge.tables.columns import Categories, Floats

#: A number column with no more values than this may matter only together with others.
FEW_VALUES = 5


@dataclass(frozen=True)
class Parts:
    """A column split into parts, with the test for each."""

    column: Categories
    tests: list[Test]


def categories(attribute: Attribute, column: Categories) -> Parts:
    return Parts(column, [Compare(attribute.name, Op.EQ, value) for value in column.values])


def few_values(attribute: Attribute, column: Floats, most: int) -> Categories | None:
    """A number or date column as categories, if it has at most `most` values."""
    values = np.unique(column[~np.isnan(column)])
    if len(values) > most:
        return None
    codes = np.where(np.isnan(column), -1, np.searchsorted(values, column))
    return Categories(codes, tuple(as_value(attribute, value) for value in values.tolist()))


def bands(attribute: Attribute, values: Floats, ordered: SortedColumn, cuts: NDArray[Any]) -> Parts:
    """The bands between `cuts`. The outer ones are open, and with no cut there is no band."""
    lows, highs = ordered.values[cuts], ordered.values[cuts + 1]
    tops = [below(attribute, *gap) for gap in zip(lows.tolist(), highs.tolist(), strict=True)]
    if not tops:
        return Parts(Categories(np.full(len(values), -1), ()), [])
    name = attribute.name
    tests: list[Test] = [tops[0]]
    for lower, upper in pairwise(tops):
        tests.append(Between(name, lower.value, lower.op.negated.mirrored, upper.op, upper.value))
    tests.append(Compare(name, tops[-1].op.negated, tops[-1].value))
    codes = np.where(np.isnan(values), -1, np.searchsorted(lows, values))
    return Parts(Categories(codes, tuple(range(len(tests)))), tests)


def parts_of(data: Dataset, attribute: Attribute) -> Parts:
    """Categories as they are, and numbers cut by MDL.

    If MDL finds no cut in a column of only a few values, each value is a band of its own.
    """
    column = data.columns[attribute.name]
    if isinstance(column, Categories):
        return categories(attribute, column)
    ordered = SortedColumn(column, data.labels, data.costs)
    cuts = ordered.entropy_cuts()
    keep_all = not len(cuts) and len(ordered.all_cuts) < FEW_VALUES
    return bands(attribute, column, ordered, ordered.all_cuts if keep_all else cuts)


class Features(Candidates):
    """Candidates that are all features: column by column, and within a column value by value."""

    def __init__(self, data: Dataset, parts: dict[str, Parts] | None = None) -> None:
        self.parts = parts or {a.name: parts_of(data, a) for a in data.attributes}
        coded = replace(data, columns={name: own.column for name, own in self.parts.items()})
        super().__init__(coded, Layout.of(data.labels, data.costs), not_equal=False)
        self.add(
            category_family(a, self.parts[a.name].column, data.labels, data.costs)
            for a in data.attributes
        )

    def condition(self, literals: Literals) -> Condition:
        tests = []
        for literal in literals.tolist():
            family, code = self.tests[literal >> 1]
            tests.append(self.parts[family.attribute.name].tests[int(code)])
        return all_of(tests)

    def of_row(self, row: int) -> Literals:
        """The features that a row has."""
        passes = self.space.bits[self.layout.word[row]] & self.layout.bit[row]
        return 2 * np.flatnonzero(passes)[1:]

"""The tests that a learner may choose from, each with the rows that pass it."""

from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulebridge._support.diagnostics import log, quote
from rulebridge.learning.training.bitsets import Bits, Layout
from rulebridge.learning.training.cuts import candidate_cuts
from rulebridge.learning.training.dataset import Dataset
from rulebridge.model import MAX_LISTED, Attribute
from rulebridge.tables.columns import Categories, Column, Floats, missing_in

#: Of a column with more values than this, only those that tell most are tested.
MAX_VALUES = 2000
#: A table with more columns than this gets fewer cuts for each.
_WIDE = 250
#: In a column of many values, one with fewer rows than this is rare.
_FEW_ROWS = 8


class Form(Enum):
    PRESENT = auto()
    EQUAL = auto()
    AT_MOST = auto()


@dataclass(frozen=True, eq=False)
class Family:
    """Tests of one form on one attribute. `points` are its cuts, or its categories' codes."""

    attribute: Attribute
    form: Form
    points: Floats
    #: Whether no other point would split the rows in a new way.
    complete: bool = False
    #: Whether the tests are offered as they are, and negated.
    signs: tuple[bool, bool] = (True, True)


class SearchSpace(NamedTuple):
    """What the kernels see.

    Test 0 holds for every row. Literal `2 * t` is test `t`, and `2 * t + 1` its negation.
    """

    #: The rows (down, by word) that pass each test (across).
    bits: Bits
    #: The same, transposed.
    passing: Bits
    word_class: NDArray[np.int64]
    word_weight: Floats
    #: For each test, the test that holds wherever its attribute is present.
    known: NDArray[np.int64]
    #: For each test, the first test of its family.
    family: NDArray[np.int64]
    #: For each test, one past the last test of its family.
    end: NDArray[np.int64]
    #: For each literal, the condition that it belongs to, or -1 if it is not offered. The literals
    #: that can join in one set share a number; any other is a condition by itself.
    group: NDArray[np.int64]


class Candidates:
    """The candidate tests on one table."""

    def __init__(self, data: Dataset, layout: Layout, *, not_equal: bool) -> None:
        self.data = data
        self.layout = layout
        self.families: list[Family] = []
        #: What each test after the first asks.
        self.tests: dict[int, tuple[Family, float]] = {}
        self.everyone = layout.everyone()
        zero = np.zeros(1, np.int64)
        self.space = SearchSpace(
            bits=self.everyone[:, None],
            passing=self.everyone[None, :],
            word_class=layout.word_class,
            word_weight=layout.word_weight,
            known=zero,
            family=zero,
            end=zero + 1,
            group=np.full(2, -1),
        )
        self._not_equal = not_equal
        #: For each attribute, its test for being present, and the first of its cuts.
        self._present: dict[str, int] = {}
        self._cuts: dict[str, int] = {}

    def of_class(self, label: int) -> Bits:
        return np.asarray(self.everyone * (self.layout.word_class == label))

    def by_class(self, rows: Bits, classes: int) -> Floats:
        """The weight of `rows` in each class."""
        return np.bincount(self.layout.word_class, self.layout.weigh(rows), classes).astype(float)

    def add(self, families: Iterable[Family]) -> None:
        """Offer more tests. Those already there keep their numbers."""
        old = self.space
        bits, known, firsts, group = [old.bits], [old.known], [old.family], [old.group]
        for family in families:
            first, name, size = len(self.tests) + 1, family.attribute.name, len(family.points)
            self.families.append(family)
            self.tests |= {first + i: (family, p) for i, p in enumerate(family.points.tolist())}
            bits.append(self._rows(family, self._codes(family)))
            known.append(np.full(size, self._present.get(name, 0)))
            firsts.append(np.full(size, first))
            group.append(self._groups(family, first).ravel())
            if family.form is Form.PRESENT:
                self._present[name] = first
            elif family.form is Form.AT_MOST and size:
                self._cuts.setdefault(name, first)
        family_of = np.concatenate(firsts)
        joined = np.ascontiguousarray(np.hstack(bits))
        self.space = old._replace(
            bits=joined,
            passing=np.ascontiguousarray(joined.T),
            known=np.concatenate(known),
            family=family_of,
            end=np.searchsorted(family_of, family_of, "right"),
            group=np.concatenate(group),
        )

    def around(self, name: str, cut: float) -> Bits:
        """The rows between the nearest of an attribute's first cuts on either side of `cut`."""
        first, passing = self._cuts[name], self.space.passing
        points = self.tests[first][0].points
        low, high = np.searchsorted(points, cut) - 1, np.searchsorted(points, cut, "right")
        rows = passing[first + high if high < len(points) else self.space.known[first]]
        return np.asarray(rows & ~passing[first + low] if low >= 0 else rows)

    def mixed(self, layout: Layout, sources: Mapping[str, NDArray[np.intp]]) -> "Candidates":
        """The same tests on made-up rows, each of whose cells comes from a row in `sources`."""
        codes = (self._without_rare(own).take(sources[own.attribute.name]) for own in self.families)
        return self._with_codes(layout, codes)

    def laid_out(self, layout: Layout) -> "Candidates":
        """The same tests on the same rows, with other classes or weights."""
        return self._with_codes(layout, map(self._codes, self.families))

    def _with_codes(self, layout: Layout, codes: Iterable[NDArray[Any]]) -> "Candidates":
        other = copy(self)
        other.families, other.tests = list(self.families), dict(self.tests)
        other.layout, other.everyone = layout, layout.everyone()
        bits = np.hstack([other.everyone[:, None], *map(other._rows, self.families, codes)])
        other.space = self.space._replace(
            bits=bits,
            passing=np.ascontiguousarray(bits.T),
            word_class=layout.word_class,
            word_weight=layout.word_weight,
        )
        return other

    def _without_rare(self, family: Family) -> NDArray[Any]:
        """Made-up rows would repeat a rare value until it seemed to tell something."""
        codes, size = self._codes(family), len(family.points)
        if family.form is not Form.EQUAL or size <= MAX_LISTED:
            return codes
        return np.where(np.bincount(codes, self.data.observations)[codes] < _FEW_ROWS, size, codes)

    def _codes(self, family: Family) -> NDArray[Any]:
        """For each row, the first of the family's tests that it passes, or one past the last."""
        column, size = self.data.columns[family.attribute.name], len(family.points)
        if family.form is Form.PRESENT:
            return missing_in(column)
        if family.form is Form.AT_MOST:
            return np.searchsorted(family.points, ranks(column))
        assert isinstance(column, Categories)
        position = np.full(len(column.values) + 1, size)
        position[family.points.astype(np.intp)] = np.arange(size)
        return position.take(column.codes)

    def _rows(self, family: Family, codes: NDArray[Any]) -> Bits:
        bits = self.layout.split(codes, len(family.points) + 1)[:, :-1]
        return np.bitwise_or.accumulate(bits, axis=1) if family.form is Form.AT_MOST else bits

    def _groups(self, family: Family, first: int) -> NDArray[np.int64]:
        """The entries of `SearchSpace.group` for each test (down) and its negation (across)."""
        literals = 2 * first + np.arange(2 * len(family.points)).reshape(-1, 2)
        if family.form is Form.EQUAL:
            literals[:] = literals[:1]
            # With two values, `= b` says what `!= a` does, and reads better.
            if not self._not_equal or (family.complete and len(family.points) <= 2):
                literals[:, 1] = -1
        return np.where(family.signs, literals, -1)


def ranks(column: Column) -> Floats:
    """Numbers as they are, and ordered categories as their positions."""
    if isinstance(column, Categories):
        return np.where(column.codes < 0, np.nan, column.codes)
    return column


def first_families(
    data: Dataset, sample: Dataset, labels: NDArray[np.intp], weights: Floats
) -> Iterator[Family]:
    """`is missing`, each category, and the cuts of each ordered column, as `sample` suggests."""
    whole, wide = len(sample) == len(data), len(data.attributes) > _WIDE
    for attribute in data.attributes:
        if missing_in(data.columns[attribute.name]).any():
            yield Family(attribute, Form.PRESENT, np.zeros(1))
        column = sample.columns[attribute.name]
        if attribute.has_order:
            cuts, complete = candidate_cuts(ranks(column), labels, weights, wide=wide)
            yield Family(attribute, Form.AT_MOST, cuts, complete and whole)
        elif isinstance(column, Categories) and len(column.values) <= MAX_LISTED:
            yield category_family(attribute, column, labels, weights)
        elif isinstance(column, Categories):
            # `!=` a rare value would be `is not missing`, and learn that value's rows for free.
            every = category_family(attribute, column, labels, weights)
            rows = column.totals(sample.observations)
            common = np.flatnonzero(rows >= max(_FEW_ROWS, rows.sum() / 200)).astype(float)
            yield replace(every, signs=(True, False))
            yield Family(attribute, Form.EQUAL, common, signs=(False, True))


def category_family(
    attribute: Attribute, column: Categories, labels: NDArray[np.intp], weights: Floats
) -> Family:
    """A test for each category, or for the `MAX_VALUES` that tell most about the class."""
    size = len(column.values)
    if size <= MAX_VALUES:
        return Family(attribute, Form.EQUAL, np.arange(float(size)), complete=True)
    log.warning(
        f"column {quote(attribute.name)} has {size:,} values, "
        f"of which rules can name only the {MAX_VALUES:,} that tell most about the class"
    )
    # Each value's part in the likelihood ratio of the table of values and classes.
    codes = column.codes + np.intp(1)
    _, cell = np.unique(codes * (labels.max() + 1) + labels, return_inverse=True)
    seen, of_value, of_class = (np.bincount(key, weights)[key] for key in (cell, codes, labels))
    ratio = np.ones(len(seen))
    np.divide(seen * weights.sum(), of_value * of_class, out=ratio, where=weights > 0)
    told = np.bincount(codes, weights * np.log(ratio), size + 1)[1:]
    best = np.argsort(-np.round(told, 6), kind="stable")[:MAX_VALUES]
    return Family(attribute, Form.EQUAL, np.sort(best).astype(float))

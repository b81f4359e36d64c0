"""The tests that a learner may choose from, each with the rows that pass it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulebridge.ast import Attribute
from rulebridge.diagnostics import log, quote
from rulebridge.encoding.bitsets import Bits, Layout
from rulebridge.encoding.cuts import candidate_cuts
from rulebridge.encoding.dataset import Dataset
from rulebridge.tables.columns import Categories, Column, Floats, missing_in

#: Of a column with more values than this, only the commonest are tested.
MAX_VALUES = 2000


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


class Space(NamedTuple):
    """What the kernels see.

    Test 0 holds for every row. Literal `2 * t` is test `t`, and `2 * t + 1` its negation.
    """

    #: The rows (down, by word) that pass each test (across).
    bits: Bits
    word_class: NDArray[np.int64]
    word_weight: Floats
    #: For each test, the test that holds wherever its attribute is present.
    known: NDArray[np.int64]
    #: For each test, the first test of its family.
    family: NDArray[np.int64]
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
        self.everyone = layout.split(np.zeros(len(data), np.intp), 1)[:, 0]
        zero = np.zeros(1, np.int64)
        self.space = Space(
            self.everyone[:, None],
            layout.word_class,
            layout.word_weight,
            zero,
            zero,
            np.full(2, -1),
        )
        self._not_equal = not_equal
        self._present: dict[str, int] = {}

    def members(self, label: int) -> Bits:
        """The rows of one class."""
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
            bits.append(self._rows(family))
            known.append(np.full(size, self._present.get(name, 0)))
            firsts.append(np.full(size, first))
            group.append(self._groups(family, first).ravel())
            if family.form is Form.PRESENT:
                self._present[name] = first
        self.space = old._replace(
            bits=np.ascontiguousarray(np.hstack(bits)),
            known=np.concatenate(known),
            family=np.concatenate(firsts),
            group=np.concatenate(group),
        )

    def _rows(self, family: Family) -> Bits:
        column, size = self.data.columns[family.attribute.name], len(family.points)
        if family.form is Form.PRESENT:
            return self.layout.split(missing_in(column), 2)[:, :1]
        if family.form is Form.EQUAL:
            assert isinstance(column, Categories)
            position = np.full(len(column.values) + 1, size)
            position[family.points.astype(np.intp)] = np.arange(size)
            return self.layout.split(position[column.codes], size + 1)[:, :size]
        bands = self.layout.split(np.searchsorted(family.points, ranks(column)), size + 1)
        return np.bitwise_or.accumulate(bands[:, :size], axis=1)

    def _groups(self, family: Family, first: int) -> NDArray[np.int64]:
        literals = 2 * first + np.arange(2 * len(family.points)).reshape(-1, 2)
        if family.form is Form.EQUAL:
            literals[:] = literals[:1]
            # With two values, `= b` says what `!= a` does, and reads better.
            if not self._not_equal or (family.complete and len(family.points) <= 2):
                literals[:, 1] = -1
        return literals


def ranks(column: Column) -> Floats:
    """Numbers as they are, and ordered categories as their positions."""
    if isinstance(column, Categories):
        return np.where(column.codes < 0, np.nan, column.codes)
    return column


def first_families(
    data: Dataset, sample: Dataset, labels: NDArray[np.intp], weights: Floats
) -> Iterator[Family]:
    """`is missing`, each category, and the cuts of each ordered column, as `sample` suggests."""
    whole = len(sample) == len(data)
    for attribute in data.attributes:
        if missing_in(data.columns[attribute.name]).any():
            yield Family(attribute, Form.PRESENT, np.zeros(1))
        column = sample.columns[attribute.name]
        if attribute.has_order:
            cuts, complete = candidate_cuts(ranks(column), labels, weights)
            yield Family(attribute, Form.AT_MOST, cuts, complete and whole)
        elif isinstance(column, Categories):
            yield category_family(attribute, column, weights)


def category_family(attribute: Attribute, column: Categories, weights: Floats) -> Family:
    if len(column.values) > MAX_VALUES:
        log.warning(
            f"column {quote(attribute.name)} has {len(column.values):,} values, "
            f"of which rules can name only the {MAX_VALUES:,} commonest"
        )
    commonest = column.commonest(MAX_VALUES, weights).astype(float)
    return Family(attribute, Form.EQUAL, commonest, len(column.values) <= MAX_VALUES)

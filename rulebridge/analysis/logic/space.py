"""All possible rows, as variables.

The values that rules name cut each attribute into cells, inside which no test can tell one value
from another. A row is a cell of each attribute, or none where its value is missing.
"""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from itertools import groupby, pairwise
from typing import cast

from rulebridge._support.diagnostics import free_name
from rulebridge.analysis.logic.circuit import FALSE, Bits, Circuit, Lit
from rulebridge.model import (
    And,
    AtLeast,
    Attribute,
    Between,
    Compare,
    Domain,
    Kind,
    Missing,
    Model,
    Normal,
    OneOf,
    Op,
    Or,
    Value,
    canonical,
    tests_in,
    values_in,
)


@dataclass(frozen=True, slots=True)
class Cell:
    """One named value, the numbers or days between two of them, or all text that is not named."""

    #: A value that is easy to read.
    example: Value
    #: The values that lie next to the cells below and above.
    lowest: Value
    highest: Value


class Axis:
    """One attribute's cells. Those of numbers and dates rise."""

    def __init__(self, circuit: Circuit, attribute: Attribute, named: Iterable[Value]) -> None:
        self._circuit, self.attribute = circuit, attribute
        listed = (False, True) if attribute.domain is Domain.BOOLEAN else attribute.values
        values = dict.fromkeys(map(canonical, (*listed, *named)))
        self.cells = list(_cells(attribute.domain, list(values)))
        #: The cell of each named value.
        self.position = {c.example: i for i, c in enumerate(self.cells) if c.example in values}
        #: The k-th says that there is a value, in cell k or a later one.
        self.from_cell = [*(circuit.variable() for _ in self.cells), FALSE]
        for lower, higher in pairwise(self.from_cell):
            circuit.require(lower, -higher)

    @property
    def present(self) -> Lit:
        return self.from_cell[0]

    @cached_property
    def named(self) -> dict[int, Value]:
        """The reverse of `position`."""
        return {cell: value for value, cell in self.position.items()}

    def within(self, cells: range) -> list[Lit]:
        """Literals that together say that the value is in one of `cells`."""
        return [self.from_cell[cells.start], -self.from_cell[cells.stop]]

    def passing(self, test: Compare) -> range:
        cut = self.position[test.value] + (test.op in (Op.LE, Op.GT))
        return range(cut) if test.op in (Op.LT, Op.LE) else range(cut, len(self.cells))

    def holds(self, test: Compare | OneOf | Missing) -> Lit:
        circuit = self._circuit
        if isinstance(test, Missing):
            return self.present if test.negated else -self.present
        if isinstance(test, Compare):
            return circuit.all_of(self.within(self.passing(test)))
        among = self.among(self.position[value] for value in test.values)
        return circuit.all_of([self.present, -among]) if test.negated else among

    def compares(self, op: Op, value: Value) -> Lit:
        """For a named value, and `=` or an order test."""
        name, value = self.attribute.name, canonical(value)
        return self.holds(OneOf(name, (value,)) if op is Op.EQ else Compare(name, op, value))

    def among(self, cells: Iterable[int]) -> Lit:
        """The value is in one of `cells`. The cell after the last stands for a missing value."""
        chosen, missing = set(cells), len(self.cells)
        choices = [
            self._circuit.all_of(self.within(run)) for run in runs(sorted(chosen - {missing}))
        ]
        if missing in chosen:
            choices.append(-self.present)
        return self._circuit.any_of(choices)

    def cell_of(self, value: Value | None) -> int:
        if value is None:
            return len(self.cells)
        value = canonical(value)
        if self.attribute.domain in (Domain.BOOLEAN, Domain.TEXT):
            return self.position.get(value, len(self.cells) - 1)
        # The cell below zero offers a `highest` that stops a little short of its true end.
        cell = bisect_left(self.cells, value, key=lambda cell: cell.highest)
        return cell - (self.cells[cell].example in self.position and value not in self.position)

    def tied_to(self, twin: "Axis") -> Lit:
        """A literal to assume where this axis and its copy must be in the same cell."""
        tied = self._circuit.variable()
        for own, other in zip(self.from_cell[:-1], twin.from_cell[:-1], strict=True):
            self._circuit.require(-tied, -own, other)
            self._circuit.require(-tied, own, -other)
        return tied

    def solved(self) -> int | None:
        """The cell in the last solution."""
        reached = bisect_left(self.from_cell, True, key=lambda lit: not self._circuit.value(lit))
        return reached - 1 if reached else None


class Space:
    """The rows that some models can tell apart. They must agree on each attribute's domain.

    Two spaces in one `circuit` are two rows.
    """

    #: Whether any cell of one axis goes with any cell of another, as those of columns do.
    is_free = True

    def __init__(self, *models: Model, circuit: Circuit | None = None) -> None:
        self.circuit = circuit or Circuit()
        attributes = {name: declaration(name, models) for model in models for name in model.tested}
        named: dict[str, list[Value]] = defaultdict(list)
        for model in models:
            for name in model.tested:
                named[name] += model.attribute[name].values
            for rule in model.rules:
                for test in tests_in(rule.condition):
                    named[test.attribute] += values_in(test)
        self.axes = {name: Axis(self.circuit, a, named[name]) for name, a in attributes.items()}
        self._known: dict[Normal, Lit] = {}

    def holds(self, condition: Normal) -> Lit:
        match condition:
            case And(parts):
                return self.circuit.all_of(map(self.holds, parts))
            case Or(parts):
                return self.circuit.any_of(map(self.holds, parts))
            case AtLeast():
                return self.circuit.at_least(self.points(condition), condition.needed)
            case Between():
                return self.holds(And(condition.sides))
            case Compare() | OneOf() | Missing():
                if condition not in self._known:
                    self._known[condition] = self.axes[condition.attribute].holds(condition)
                return self._known[condition]
        raise AssertionError(f"not in normal form: {condition}")

    def points(self, condition: AtLeast) -> Bits:
        return self.circuit.total((m.weight, self.holds(m.condition)) for m in condition.members)

    @cached_property
    def usual_tests(self) -> list[Normal]:
        """What makes a row an ordinary one: each value is there, and is a declared one."""
        declared = (
            OneOf(name, tuple(map(canonical, axis.attribute.values)))
            for name, axis in self.axes.items()
            if axis.attribute.values
        )
        return [*(Missing(name, negated=True) for name in self.axes), *declared]

    @cached_property
    def usual(self) -> list[Lit]:
        return list(map(self.holds, self.usual_tests))

    @cached_property
    def never_missing(self) -> set[str]:
        """The attributes that have a value in every row. No column does."""
        return set()

    def occurs(self, assumptions: list[Lit]) -> bool | None:
        """Whether `assumptions` hold on some row, or None if that is undecided."""
        return self.circuit.possible(assumptions)

    def example(self, assumptions: list[Lit]) -> dict[str, Value | None] | None:
        """A row on which `assumptions` hold, as ordinary as they allow."""
        wishes = [wish for wish in self.usual if wish not in assumptions]
        while (found := self.circuit.solve(assumptions + wishes)) is False:
            blamed = self.circuit.blamed()
            conflicting = [wish for wish in wishes if wish in blamed]
            if not conflicting:
                break
            wishes.remove(conflicting[-1])
        return self.row() if found else None

    def row(self) -> dict[str, Value | None]:
        """The last solution."""
        cells = {name: axis.solved() for name, axis in self.axes.items()}
        return {n: None if i is None else self.axes[n].cells[i].example for n, i in cells.items()}


def runs(cells: Iterable[int]) -> Iterator[range]:
    """Split rising numbers into unbroken stretches."""
    for _, group in groupby(enumerate(cells), lambda pair: pair[1] - pair[0]):
        run = [cell for _, cell in group]
        yield range(run[0], run[-1] + 1)


def declaration(name: str, models: Iterable[Model]) -> Attribute:
    """Of the models' declarations, the one in whose terms the most tests can be written."""
    reading = (model for model in models if name in model.inputs)
    best = max(
        reading,
        key=lambda model: (
            model.inputs[name] is not Domain.ANY,
            model.attribute[name].kind in (Kind.NUMBER, Kind.DATE),
            bool(model.attribute[name].values),
        ),
    )
    return best.attribute[name]


def _cells(domain: Domain, named: list[Value]) -> Iterator[Cell]:
    if domain is Domain.TEXT:
        named = [*named, free_name("other", cast(set[str], set(named)))]
    if domain in (Domain.BOOLEAN, Domain.TEXT):
        yield from (Cell(value, value, value) for value in named)
        return
    for low, high in pairwise([None, *sorted(named), None]):
        if domain is Domain.DATE:
            yield from _days(cast(date | None, low), cast(date | None, high))
        else:
            yield from _numbers(cast(float | None, low), cast(float | None, high))
        if high is not None:
            yield Cell(high, high, high)


def _days(after: date | None, before: date | None) -> Iterator[Cell]:
    if after != date.max and before != date.min:
        first = after + timedelta(1) if after else date.min
        last = before - timedelta(1) if before else date.max
        if first <= last:
            yield Cell(first if after else last if before else date(2000, 1, 1), first, last)


def _numbers(above: float | None, below: float | None) -> Iterator[Cell]:
    low = -math.inf if above is None else math.nextafter(above, math.inf)
    high = math.inf if below is None else math.nextafter(below, -math.inf)
    if low > high:
        return
    # Not every engine can compute with the doubles that lie next to zero.
    low = 1e-100 if above == 0 and high > 1e-100 else low
    high = -1e-100 if below == 0 and low < -1e-100 else high
    if above is None or below is None:
        aim = above + 1 if above is not None else below - 1 if below is not None else 0
        # Much that is measured cannot be negative.
        aim = max(aim, 0) if above is None and high >= 0 else aim
    else:
        aim = above / 2 + below / 2
    rounded = (round(float(aim), digits) for digits in range(18))
    example = next((x for x in rounded if low <= x <= high), high if above is None else low)
    yield Cell(canonical(example), low, high)

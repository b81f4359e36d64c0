"""A row to try and its purpose, and the cases that take no account of other rules."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from rulebridge.analysis.logic import Axis, Space
from rulebridge.language.spelling import spell
from rulebridge.model import (
    Between,
    Compare,
    Domain,
    Like,
    Model,
    Op,
    Row,
    Test,
    Value,
    canonical,
    domain_of,
    normalise,
    tests_in,
    values_in,
)

#: The other way to be missing.
BLANKS: Mapping[Domain, Value] = {Domain.NUMBER: math.nan, Domain.TEXT: ""}


@dataclass(frozen=True, slots=True)
class Case:
    row: Row
    purpose: str
    #: What the engine gets, if that is not the row that the rules get.
    held: Row | None = None

    @property
    def key(self) -> str:
        """What equal rows share. NaN does not equal itself, but its spelling does."""
        return repr([item for item in self.row.items() if item[1] is not None])


@dataclass(frozen=True)
class Cases:
    cases: list[Case]
    #: False if the limit, or a question too hard for the solver, left some out.
    complete: bool
    #: The situations of a whole rule base for which no row was found.
    unmet: tuple[str, ...] = ()
    #: Those that were met only in rows where a mistake would change no observed value.
    hidden: tuple[str, ...] = ()


def rule_name(model: Model, position: int) -> str:
    return f"rule {spell(model.names[position])}"


def fitted(row: Row, domains: Mapping[str, Domain]) -> Row:
    """A row that was built for other rules, with only the values that have these types."""
    return {
        name: value
        for name, value in row.items()
        if value is not None and domain_of(value) is domains.get(name) and not _is_blank(value)
    }


def _is_blank(value: Value) -> bool:
    return value == "" or (isinstance(value, float) and math.isnan(value))


def fitting_row(model: Model, space: Space, position: int) -> Row:
    """A row that meets the rule's condition, or as many of its members as can be met."""
    condition = model.rules[position].condition
    parts = [t.condition for t in condition.traits] if isinstance(condition, Like) else [condition]
    wanted = [space.holds(normalise(part, model.attribute)) for part in parts]
    if not space.circuit.solve(wanted):
        space.circuit.solve([literal for literal in wanted if space.circuit.solve([literal])])
    return space.row()


def nearby_cases(model: Model, space: Space, rows: Mapping[int, Row]) -> Iterator[Case]:
    """Each rule's row, then those with one value at a boundary of a test, then with one missing."""
    for position, row in rows.items():
        yield Case(row, f"a row that fits {rule_name(model, position)}")
    for absent in (False, True):
        for position, row in rows.items():
            purpose = f"a row near {rule_name(model, position)}"
            for test in tests_in(model.rules[position].condition):
                for value in [None] if absent else _boundary(space.axes[test.attribute], test):
                    yield Case({**row, test.attribute: value}, purpose)


def _boundary(axis: Axis, test: Test) -> Iterator[Value]:
    """Each value that the test names, and its neighbour across the boundary."""
    if isinstance(test, Between):
        yield from (value for side in test.sides for value in _boundary(axis, side))
        return
    downward = isinstance(test, Compare) and test.op in (Op.LT, Op.GE)
    for value in map(canonical, values_in(test)):
        cell = axis.position[value]
        yield value
        yield (
            axis.cells[cell - 1].highest
            if downward
            else axis.cells[(cell + 1) % len(axis.cells)].lowest
        )

"""Gauges: readings of a row that keep their state over stretches of an input, and jump between."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from rulebridge.model import (
    Chain,
    Condition,
    Has,
    Kind,
    Let,
    Model,
    Predicate,
    Relation,
    Test,
    TextTest,
    Value,
    normalise,
    tests_in,
    values_in,
)
from rulebridge.model.formulas import (
    Call,
    Formula,
    Function,
    Number,
    Operation,
    Operator,
    Reference,
    parts_of,
)
from rulebridge.runtime.block import Block
from rulebridge.tables.columns import Floats, as_float

#: The two sides of a comparison.
Sides = tuple[Formula, Formula]


@dataclass(frozen=True)
class Gauge:
    #: What it measures. Equal subjects give equal states.
    subject: object
    uses: tuple[str, ...] = field(compare=False)
    read: Callable[[Block], Floats] = field(compare=False)
    #: Whether it is the sign of a difference, which passes 0 on its way from -1 to 1.
    is_sign: bool = field(default=False, compare=False)

    def states(self, block: Block) -> Floats:
        """Infinity stands for a missing reading, since it equals itself."""
        readings = self.read(block)
        return np.where(np.isnan(readings), np.inf, readings)


def values_in_block(formula: Formula, block: Block) -> Floats:
    with np.errstate(all="ignore"):
        return np.zeros(block.size) + block.value(formula)


def difference(sides: Sides) -> Formula:
    return Operation(Operator.SUBTRACT, sides)


def names_in(formula: Formula) -> tuple[str, ...]:
    return Let("", Kind.NUMBER, formula).uses


def sign_gauge(sides: Sides) -> Gauge:
    gap = difference(sides)
    return Gauge(sides, names_in(gap), lambda block: np.sign(values_in_block(gap, block)), True)


def step_gauge(formula: Formula) -> Gauge:
    """For a formula that moves in jumps, as `floor` does."""
    return Gauge(formula, names_in(formula), lambda block: values_in_block(formula, block))


def truth_gauge(chain: Chain, test: Test) -> Gauge:
    """1 where the test is true, -1 where it is false, and 0 where it is unknown."""
    true, false = (normalise(test, chain.attribute, negate) for negate in (False, True))
    return Gauge(test, (test.attribute,), lambda b: b.holds(true).astype(float) - b.holds(false))


def tests_of(steps: Iterable[Let | Model]) -> Iterator[Test]:
    for step in steps:
        if isinstance(step, Model):
            yield from step.tests
        elif isinstance(step.definition, Condition):
            yield from tests_in(step.definition)


def formulas_of(steps: Iterable[Let | Model]) -> Iterator[tuple[Let, Formula]]:
    """Each whole formula, with the step that it stands in."""
    for step in steps:
        if isinstance(step, Model) or isinstance(step.definition, Condition | TextTest | Has):
            continue
        if isinstance(step.definition, Relation):
            yield from ((step, step.definition.left), (step, step.definition.right))
        else:
            yield step, step.definition


def predicate_of(chain: Chain, test: Test) -> Predicate | None:
    """What the test stands for, if it is a relation, a text test or `has`."""
    giver = chain.giver.get(test.attribute)
    if isinstance(giver, Let) and isinstance(giver.definition, Predicate):
        return giver.definition
    return None


def compared_in(chain: Chain, test: Test) -> list[Sides]:
    """The numbers or dates that a test compares: one pair for each of its thresholds."""

    def is_amount(name: str) -> bool:
        return chain.attribute[name].kind in (Kind.NUMBER, Kind.DATE)

    def constant(value: Value) -> Formula:
        return Number(as_float(value))

    if isinstance(relation := predicate_of(chain, test), Relation):
        sides = (relation.left, relation.right)
        return [sides] if all(map(is_amount, names_in(difference(sides)))) else []
    if not is_amount(test.attribute):
        return []
    return [(Reference(test.attribute), constant(value)) for value in values_in(test)]


def corners_of(formula: Formula) -> list[Sides]:
    """Where its outermost operation turns or has no value."""
    match formula:
        case Operation(Operator.DIVIDE, (_, *divisors)):
            return [(divisor, Number(0)) for divisor in divisors]
        case Call(Function.ABS, (argument,)):
            return [(argument, Number(0))]
        case Call(Function.MIN | Function.MAX, arguments):
            return list(combinations(arguments[:4], 2))
    return []


def gauges_before(chain: Chain, tests: Sequence[Test]) -> list[Gauge]:
    """Those of the tests, and of each comparison and corner in the steps that lead to them."""
    steps = chain.before(test.attribute for test in tests)
    compared = [own for test in (*tests, *tests_of(steps)) for own in compared_in(chain, test)]
    parts = (part for _, formula in formulas_of(steps) for part in parts_of(formula))
    compared += (corner for part in parts for corner in corners_of(part))
    # A class can also change where no test does: at a border under `closest`, or inside a list.
    classes = (truth_gauge(chain, test) for test in tests if not compared_in(chain, test))
    return list(dict.fromkeys([*map(sign_gauge, compared), *classes]))

"""PMML's operations on numbers, as formulas that answer as JPMML does.

They differ from those of rule text in three ways. Integers stay integers. `min`, `max`, `sum` and
`product` pass over a missing value. And a divisor of zero gives infinity, which tests then see.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

from rulebridge.formats.reading.formulas import (
    attribute_of,
    call,
    ceiling,
    choice,
    compare,
    constant_in,
    missing,
    negative,
    operation,
)
from rulebridge.formats.reading.lowering import Truth
from rulebridge.formats.reading.source import Misfit
from rulebridge.model import Condition, Missing, Op
from rulebridge.model.formulas import Absent, Formula, Function, Number, Operator
from rulebridge.model.tidy import NEVER, always_if, both, complement, either, tidy
from rulebridge.model.value_set import SimpleTest, passes

#: From the narrowest to the widest. An operation gives the wider type of its operands.
NUMBER_TYPES = ("integer", "float", "double")
INTEGER, DOUBLE = frozenset(["integer"]), frozenset(["double"])
#: The type of a date that an export holds as the number 20240131.
DAY = frozenset(["day"])


@dataclass(frozen=True)
class Computed:
    formula: Formula
    #: PMML's names. There are several if the branches of an `if` differ.
    types: frozenset[str] = DOUBLE
    #: Where the file gets infinity, and minus infinity. The formula is missing there.
    above: Condition = NEVER
    below: Condition = NEVER

    @property
    def infinite(self) -> Condition:
        return either([self.above, self.below])

    @property
    def is_number(self) -> bool:
        return self.types.issubset(NUMBER_TYPES)

    def where(self, test: SimpleTest) -> Condition:
        """Where it passes a test whose values are of its own domain."""
        value = constant_in(self.formula)
        finite: Condition = replace(test, attribute=attribute_of(self.formula))
        if value is not None or isinstance(self.formula, Absent):
            finite = always_if(passes(test, value))
        if self.infinite == NEVER:
            return finite
        if isinstance(test, Missing) and not test.negated:
            return both([finite, complement(self.infinite)])
        ends = ((math.inf, self.above), (-math.inf, self.below))
        return either([finite, *(rows for end, rows in ends if passes(test, end))])

    def giving(self, formula: Formula, unless: Condition) -> "Computed":
        """With a formula that fills in missing values, but must not fill in infinite ones."""
        return replace(self, formula=choice(unless, Absent(), formula))


def applied(left: Computed, operator: Operator, right: Computed) -> Computed:
    types = _result_types([left, right])
    formula = operation(left.formula, operator, right.formula)
    if operator is Operator.MULTIPLY and left.formula == Number(-1):
        formula = negative(right.formula)
    if operator is Operator.DIVIDE and "integer" in types:
        return Computed(_truncated(formula, types), types)
    if operator is not Operator.DIVIDE and left.infinite == right.infinite == NEVER:
        return Computed(formula, types)
    if operator is Operator.DIVIDE:
        formula = choice(both([right.infinite, _present(left)]), 0, formula)
    ends = (_infinite(left, operator, right, upward) for upward in (True, False))
    return Computed(formula, types, *ends)


def _result_types(operands: Sequence[Computed]) -> frozenset[str]:
    if not all(own.is_number for own in operands):
        raise Misfit("this does arithmetic on text or on a date", "give it numbers")
    types = INTEGER
    for own in operands:
        types = frozenset(max(a, b, key=NUMBER_TYPES.index) for a in types for b in own.types)
    if "float" in types:
        raise in_32_bits("this")
    return types


def _types_of_those_present(operands: Sequence[Computed]) -> frozenset[str]:
    """A double that is missing, and so passed over, does not widen the result."""
    constants = [own for own in operands if isinstance(own.formula, Number)]
    return frozenset().union(*(_result_types([own, *constants]) for own in operands))


def in_32_bits(what: str) -> Misfit:
    message = f"{what} is a `float` of 32 bits, and the formulas of rules work on 64"
    return Misfit(message, "change that dataType to `double`, which may move the last digits")


def _truncated(quotient: Formula, types: frozenset[str]) -> Formula:
    """A quotient of integers loses its fraction."""
    if types != INTEGER:
        message = "this drops the fraction on some rows only, where both sides are integers"
        raise Misfit(message, "give one side the dataType `double`")
    positive = call(Function.FLOOR, call(Function.MAX, quotient, 0))
    return operation(positive, Operator.ADD, ceiling(call(Function.MIN, quotient, 0)))


def _infinite(left: Computed, operator: Operator, right: Computed, upward: bool) -> Condition:
    """Where an operation gives infinity or, unless `upward`, minus infinity."""

    def end(own: Computed, is_upper: bool) -> Condition:
        return own.above if is_upper else own.below

    def has_sign(own: Computed, is_positive: bool) -> Condition:
        finite = compare(own.formula, Op.GT if is_positive else Op.LT, 0).true
        return either([finite, end(own, is_positive)])

    if operator in (Operator.ADD, Operator.SUBTRACT):
        first, second = end(left, upward), end(right, upward == (operator is Operator.ADD))
        ways = [[first, _present(right)], [second, _present(left)], [first, second]]
    elif operator is Operator.MULTIPLY:
        pairs = ((left, right), (right, left))
        ways = [[end(a, s), has_sign(b, s == upward)] for a, b in pairs for s in (True, False)]
    else:
        ways = [
            [compare(right.formula, Op.EQ, 0).true, has_sign(left, upward)],
            [end(left, upward), compare(right.formula, Op.GT, 0).true],
            [end(left, not upward), compare(right.formula, Op.LT, 0).true],
        ]
    return tidy(either(map(both, ways)))


def _present(own: Computed) -> Condition:
    return complement(missing(own.formula))


def extreme(function: Function, operands: Sequence[Computed]) -> Computed:
    """`min` or `max` of those that are not missing."""
    formulas = [own.formula for own in operands]
    fillers = [own for own in formulas if isinstance(own, Number)][:1] or formulas
    filled = (filled_from(own, fillers) for own in formulas)
    result = Computed(call(function, *filled), _types_of_those_present(operands))
    # An infinity at the other end is passed over like a missing value, unless it stands alone.
    wins = either(own.below if function is Function.MIN else own.above for own in operands)
    others = either(own.above if function is Function.MIN else own.below for own in operands)
    alone = tidy(both([others, complement(wins), *map(missing, formulas)]))
    above, below = (alone, wins) if function is Function.MIN else (wins, alone)
    return replace(result.giving(result.formula, wins), above=above, below=below)


def filled_from(formula: Formula, fillers: Sequence[Formula]) -> Formula:
    if isinstance(formula, Number):
        return formula
    return call(Function.IF_MISSING, formula, *(own for own in fillers if own != formula))


def aggregate(operator: Operator, operands: Sequence[Computed]) -> Computed:
    """`sum` or `product` of those that are not missing."""
    neutral = Number(0 if operator is Operator.ADD else 1)
    filled = (replace(own, formula=filled_from(own.formula, [neutral])) for own in operands)
    total = reduce(lambda left, right: applied(left, operator, right), filled)
    lacking = both(missing(own.formula) for own in operands)
    total = replace(total, types=_types_of_those_present(operands))
    return total.giving(total.formula, either([lacking, *(own.infinite for own in operands)]))


def rounded_up_from_half(formula: Formula) -> Formula:
    """PMML's `round`. `floor(x + 0.5)` would round 0.49999999999999994 up."""
    halves = call(Function.FLOOR, operation(2, Operator.MULTIPLY, formula))
    return call(Function.FLOOR, operation(operation(halves, Operator.ADD, 1), Operator.DIVIDE, 2))


def related(left: Computed, op: Op, right: Computed) -> Truth:
    if not (left.is_number and right.is_number) and left.types != right.types:
        raise Misfit("this compares values of two types", "rules convert no types: use one")
    holds = compare(left.formula, op, right.formula)
    sides = {True: [holds.true], False: [holds.false]}
    lefts = {math.inf: left.above, -math.inf: left.below, 0: _present(left)}
    rights = {math.inf: right.above, -math.inf: right.below, 0: _present(right)}
    for first, second in ((a, b) for a in lefts for b in rights if a or b):
        sides[op.holds(first, second)].append(both([lefts[first], rights[second]]))
    return Truth(either(sides[True]), either(sides[False]))

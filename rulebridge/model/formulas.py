"""Formulas: arithmetic on doubles, in the order written.

Every target works a formula out by the same operations in the same order, so that all agree to
the last bit. Nothing may reassociate one. A missing operand gives a missing result, and so does a
division by zero. The distances of `policy closest` are built so that they meet neither.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from enum import IntEnum, StrEnum
from typing import Any

from rulebridge.model.attributes import Attribute, Domain
from rulebridge.model.normal import Normal


class Precedence(IntEnum):
    """How tightly a formula binds. An operand that binds too loosely needs brackets."""

    CHOICE = 0
    SUM = 1
    PRODUCT = 2
    SIGN = 3
    ATOM = 4


class Operator(StrEnum):
    ADD = "+"
    SUBTRACT = "-"
    MULTIPLY = "*"
    DIVIDE = "/"


class Function(StrEnum):
    ABS = "abs"
    MIN = "min"
    MAX = "max"
    FLOOR = "floor"
    #: To the nearest whole number, with halves away from zero. With digits, see `scaled_rounding`.
    ROUND = "round"
    #: The second date minus the first.
    DAYS = "days"
    #: The difference of the years, less 1 if the second date's month and day come earlier.
    YEARS = "years"
    #: The first argument or, where that is missing, the second.
    IF_MISSING = "if_missing"

    @property
    def picks_an_argument(self) -> bool:
        """Such a function takes numbers or dates, and gives the same."""
        return self in (Function.MIN, Function.MAX, Function.IF_MISSING)


@dataclass(frozen=True, slots=True)
class _Node:
    #: The code that a reader has translated into this formula, for an error to point at.
    origin: Any = field(default=None, compare=False, repr=False, kw_only=True)


@dataclass(frozen=True, slots=True)
class Number(_Node):
    """An `int` is written without a decimal point. SQL must not divide by one."""

    value: float


@dataclass(frozen=True, slots=True)
class Day(_Node):
    value: date


@dataclass(frozen=True, slots=True)
class Absent(_Node):
    """The missing number of `otherwise missing`."""


@dataclass(frozen=True, slots=True)
class Reference(_Node):
    """An attribute's value. As an operand or argument, it is a number or a date."""

    attribute: str


@dataclass(frozen=True, slots=True)
class Negative(_Node):
    operand: Formula


@dataclass(frozen=True, slots=True)
class Operation(_Node):
    """Two or more operands, taken from left to right, so that a long sum is no deep tree."""

    operator: Operator
    operands: tuple[Formula, ...]


@dataclass(frozen=True, slots=True)
class Call(_Node):
    function: Function
    arguments: tuple[Formula, ...]


@dataclass(frozen=True, slots=True)
class Choice(_Node):
    """The value of the first case whose condition holds. Only distances have one."""

    cases: tuple[tuple[Normal, Formula], ...]
    otherwise: Formula


@dataclass(frozen=True, slots=True)
class Replaced(_Node):
    """`operand`, or `new` where that equals `old`. SQL has no variable to test an operand in."""

    operand: Formula
    old: Formula
    new: Formula


Formula = Number | Day | Absent | Reference | Negative | Operation | Call | Choice | Replaced


def precedence_of(formula: Formula) -> Precedence:
    if isinstance(formula, Operation):
        return Precedence.SUM if formula.operator in "+-" else Precedence.PRODUCT
    if isinstance(formula, Choice):
        return Precedence.CHOICE
    if isinstance(formula, Negative) or (isinstance(formula, Number) and formula.value < 0):
        return Precedence.SIGN
    return Precedence.ATOM


def extended(left: Formula, operator: Operator, right: Formula) -> Operation:
    if isinstance(left, Operation) and left.operator is operator:
        return Operation(operator, (*left.operands, right))
    return Operation(operator, (left, right))


def sum_of(terms: Sequence[Formula]) -> Formula:
    if len(terms) > 1:
        return Operation(Operator.ADD, tuple(terms))
    return terms[0] if terms else Number(0)


def scaled_rounding(call: Call) -> Formula:
    """`round(x, 2)` as `round(x * 100) / 100`, and `round(x, -2)` as `round(x / 100) * 100`."""
    value, digits = call.arguments
    assert isinstance(digits, Number)
    if digits.value == 0:
        return Call(Function.ROUND, (value,))
    scale = Number(10 ** abs(int(digits.value)))
    there, back = Operator.MULTIPLY, Operator.DIVIDE
    if digits.value < 0:
        there, back = back, there
    return Operation(back, (Call(Function.ROUND, (Operation(there, (value, scale)),)), scale))


def parts_of(formula: Formula) -> Iterator[Formula]:
    """A formula of rule text, and then each formula inside it, from left to right."""
    yield formula
    for inner in inner_formulas(formula):
        yield from parts_of(inner)


def inner_formulas(formula: Formula) -> tuple[Formula, ...]:
    """The operands or arguments of a formula of rule text."""
    match formula:
        case Negative(operand):
            return (operand,)
        case Operation(_, inner) | Call(_, inner):
            return inner
    return ()


def map_references(formula: Formula, change: Callable[[str], Formula]) -> Formula:
    """A formula of rule text, with another formula in place of each name."""
    match formula:
        case Reference(name):
            return change(name)
        case Negative(operand):
            return Negative(map_references(operand, change))
        case Operation(operator, operands):
            return Operation(operator, tuple(map_references(own, change) for own in operands))
        case Call(function, arguments):
            return Call(function, tuple(map_references(own, change) for own in arguments))
    return formula


def domain_of_formula(formula: Formula, attributes: Mapping[str, Attribute]) -> Domain:
    match formula:
        case Reference(name):
            return attributes[name].domain
        case Call(function, arguments) if function.picks_an_argument:
            return domain_of_formula(arguments[0], attributes)
    return Domain.DATE if isinstance(formula, Day) else Domain.NUMBER

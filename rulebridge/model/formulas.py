"""Formulas: arithmetic on doubles, in the order written.

Every target works a formula out by the same operations in the same order, so that all agree to
the last bit. Nothing may reassociate one.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum, StrEnum
from typing import Any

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


@dataclass(frozen=True, slots=True)
class _Node:
    #: The code that a reader has translated into this formula, for an error to point at.
    origin: Any = field(default=None, compare=False, repr=False, kw_only=True)


@dataclass(frozen=True, slots=True)
class Number(_Node):
    """An `int` is written without a decimal point. SQL must not divide by one."""

    value: float


@dataclass(frozen=True, slots=True)
class Reference(_Node):
    """The value of a number attribute. A `Choice` around it sees to it that there is one."""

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
    """`abs` of one number, or `min` or `max` of two or more."""

    function: Function
    arguments: tuple[Formula, ...]


@dataclass(frozen=True, slots=True)
class Choice(_Node):
    """The value of the first case whose condition holds."""

    cases: tuple[tuple[Normal, Formula], ...]
    otherwise: Formula


@dataclass(frozen=True, slots=True)
class Replaced(_Node):
    """`operand`, or `new` where that equals `old`. SQL has no variable to test an operand in."""

    operand: Formula
    old: Formula
    new: Formula


Formula = Number | Reference | Negative | Operation | Call | Choice | Replaced


def precedence_of(formula: Formula) -> Precedence:
    if isinstance(formula, Operation):
        return Precedence.SUM if formula.operator in "+-" else Precedence.PRODUCT
    if isinstance(formula, Choice):
        return Precedence.CHOICE
    if isinstance(formula, Negative) or (isinstance(formula, Number) and formula.value < 0):
        return Precedence.SIGN
    return Precedence.ATOM


def sum_of(terms: Sequence[Formula]) -> Formula:
    if len(terms) > 1:
        return Operation(Operator.ADD, tuple(terms))
    return terms[0] if terms else Number(0)

"""Conditions: tests on one attribute, and the connectives that join them.

A test on a missing value is unknown, as in SQL, and a rule fires only when its condition is true.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from fractions import Fraction
from typing import Any

from rulebridge.model.attributes import Value


class Op(StrEnum):
    EQ = "="
    NE = "!="
    LT = "<"
    LE = "<="
    GT = ">"
    GE = ">="

    @property
    def negated(self) -> Op:
        """`x < 1` is false when `x >= 1` is true."""
        return _NEGATED[self]

    @property
    def mirrored(self) -> Op:
        """`1 < x` says the same as `x > 1`."""
        return _MIRRORED.get(self, self)

    @property
    def is_lower_bound(self) -> bool:
        return self in (">", ">=")

    @property
    def is_upper_bound(self) -> bool:
        return self in ("<", "<=")

    def holds(self, left: Any, right: Any) -> bool:
        return bool(_FUNCTIONS[self](left, right))


_NEGATED = {Op.EQ: Op.NE, Op.NE: Op.EQ, Op.LT: Op.GE, Op.LE: Op.GT, Op.GT: Op.LE, Op.GE: Op.LT}
_MIRRORED = {Op.LT: Op.GT, Op.LE: Op.GE, Op.GT: Op.LT, Op.GE: Op.LE}
_FUNCTIONS = {op: getattr(operator, op.name.lower()) for op in Op}


@dataclass(frozen=True, slots=True)
class Compare:
    """`age >= 30`."""

    attribute: str
    op: Op
    value: Value


@dataclass(frozen=True, slots=True)
class Between:
    """`18 <= age < 30`. Each operator is `<` or `<=`."""

    attribute: str
    low: Value
    low_op: Op
    high_op: Op
    high: Value

    @staticmethod
    def of(lower: Compare, upper: Compare) -> Between:
        return Between(lower.attribute, lower.value, lower.op.mirrored, upper.op, upper.value)

    @property
    def sides(self) -> tuple[Compare, Compare]:
        return (
            Compare(self.attribute, self.low_op.mirrored, self.low),
            Compare(self.attribute, self.high_op, self.high),
        )


@dataclass(frozen=True, slots=True)
class OneOf:
    """`job in {clerk, nurse}`, or `not in`. Neither holds for a missing value."""

    attribute: str
    values: tuple[Value, ...]
    negated: bool = False

    @property
    def shortest(self) -> Compare | OneOf:
        """The same test, with `=` or `!=` if the set has one value."""
        if len(self.values) != 1:
            return self
        return Compare(self.attribute, Op.NE if self.negated else Op.EQ, self.values[0])


@dataclass(frozen=True, slots=True)
class Missing:
    """`age is missing`, or `is not missing`: the one test that is never unknown."""

    attribute: str
    negated: bool = False


@dataclass(frozen=True, slots=True)
class And:
    parts: tuple[Condition, ...]


@dataclass(frozen=True, slots=True)
class Or:
    parts: tuple[Condition, ...]


@dataclass(frozen=True, slots=True)
class Not:
    part: Condition


@dataclass(frozen=True, slots=True)
class Member:
    condition: Condition
    weight: int = 1


@dataclass(frozen=True, slots=True)
class AtLeast:
    """`at least 3 of (a: 2, b, c)`: the weights of the true members reach `needed`."""

    needed: int
    members: tuple[Member, ...]


Test = Compare | Between | OneOf | Missing
Condition = Test | And | Or | Not | AtLeast


@dataclass(frozen=True, slots=True)
class Trait:
    """A member of `like`: a condition on one attribute. A weight of None is `required`."""

    condition: Condition
    weight: int | None = 1

    @property
    def attribute(self) -> str:
        return next(tests_in(self.condition)).attribute


@dataclass(frozen=True, slots=True)
class Like:
    """`like (shape = round: required, size >= medium: 2) by 2/3`: a whole rule's graded condition.

    An `exemplar` is a row kept as a rule: `=` tests, with weights and a threshold of 1.
    """

    traits: tuple[Trait, ...]
    threshold: Fraction = Fraction(1)
    exemplar: bool = False


def conjuncts(condition: Condition) -> tuple[Condition, ...]:
    """The reverse of `all_of`."""
    return condition.parts if isinstance(condition, And) else (condition,)


def all_of(parts: Sequence[Condition]) -> Condition:
    return parts[0] if len(parts) == 1 else And(tuple(parts))


def any_of(parts: Sequence[Condition]) -> Condition:
    return parts[0] if len(parts) == 1 else Or(tuple(parts))


def split_ranges(parts: Iterable[Condition]) -> list[Condition]:
    """The parts of an `and`, with each range as its two bounds."""
    split: list[Condition] = []
    for part in parts:
        split += part.sides if isinstance(part, Between) else [part]
    return split


def tests_in(condition: Condition | Like) -> Iterator[Test]:
    """Yield the tests of `condition` from left to right."""
    match condition:
        case And(parts) | Or(parts):
            for part in parts:
                yield from tests_in(part)
        case Not(part):
            yield from tests_in(part)
        case AtLeast() | Like():
            for member in condition.traits if isinstance(condition, Like) else condition.members:
                yield from tests_in(member.condition)
        case _:
            yield condition


def values_in(test: Test) -> tuple[Value, ...]:
    match test:
        case Compare(_, _, value):
            return (value,)
        case Between(_, low, _, _, high):
            return low, high
    return test.values if isinstance(test, OneOf) else ()


def map_tests(condition: Condition, change: Callable[[Test], Condition]) -> Condition:
    match condition:
        case And(parts) | Or(parts):
            return type(condition)(tuple(map_tests(part, change) for part in parts))
        case Not(part):
            return Not(map_tests(part, change))
        case AtLeast(needed, members):
            changed = (Member(map_tests(m.condition, change), m.weight) for m in members)
            return AtLeast(needed, tuple(changed))
    return change(condition)

"""Turning another language's `and`, `or`, `not` and sums into conditions.

Languages differ on what a test gives for a missing value: NULL, false, or an error. So an
expression is not read as one condition, but as the rows where it is true and those where it is
false. A reader says what those are for a single test, and the rest follows here.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from enum import Enum, auto
from itertools import islice
from typing import Any, Generic, NamedTuple, TypeVar

from rulebridge.model import And, AtLeast, Condition, Member, Missing, Op, Or, all_of, tests_in
from rulebridge.model.conditions import any_of
from rulebridge.model.tidy import ALWAYS, NEVER, both, complement, either, falls_short, negation

T = TypeVar("T")

#: True, false or, for None, unknown.
State = bool | None
#: In one comparison, once the choices inside it are spelt out.
MOST_TESTS = 20_000


class Connective(Enum):
    AND = auto()
    OR = auto()
    NOT = auto()
    XOR = auto()
    #: The first operand that is not unknown decides.
    FIRST_KNOWN = auto()


def lower(
    connective: Connective,
    operands: Sequence[T],
    wanted: State,
    where: Callable[[T, Any], Condition],
    *,
    stop_early: bool = False,
) -> Condition:
    """Where a connective gives the `wanted` state, given `where` an operand has some state.

    `where` is asked only for the states that are needed, so it may report on what it is asked.
    With `stop_early`, it is not asked about the operands after a constant that decides.
    """
    if connective is Connective.NOT:
        return where(operands[0], None if wanted is None else not wanted)
    if connective is Connective.XOR:
        return _odd(operands, wanted, where)
    if connective is Connective.FIRST_KNOWN:
        return _first_known(operands, wanted, where)
    # One operand in this state is enough to decide.
    decisive = connective is Connective.OR
    parts = (where(operand, wanted) for operand in operands)
    if wanted is None:
        if (some_unknown := either(parts)) == NEVER:
            return NEVER
        decided = lower(connective, operands, decisive, where, stop_early=stop_early)
        return both([some_unknown, complement(decided)])
    if stop_early:
        return either(parts) if wanted == decisive else both(parts)
    return any_of(list(parts)) if wanted == decisive else all_of(list(parts))


def _odd(operands: Sequence[T], wanted: State, where: Callable[[T, State], Condition]) -> Condition:
    """Taken by halves, `xor` grows with the square of its length and no faster."""
    if wanted is None or len(operands) == 1:
        return either(where(operand, wanted) for operand in operands)
    left, right = operands[: len(operands) // 2], operands[len(operands) // 2 :]
    return either(
        both([_odd(left, state, where), _odd(right, state != wanted, where)])
        for state in (True, False)
    )


def _first_known(
    operands: Sequence[T], wanted: State, where: Callable[[T, State], Condition]
) -> Condition:
    if wanted is None:
        return both(where(operand, None) for operand in operands)

    def decided_by(position: int) -> Condition:
        unknown = [where(earlier, None) for earlier in operands[:position]]
        return both([*unknown, where(operands[position], wanted)])

    return either(map(decided_by, range(len(operands))))


class Truth(NamedTuple):
    """Where an expression is true and where it is false, for a language that needs both at once."""

    true: Condition
    false: Condition

    @staticmethod
    def constant(holds: bool) -> Truth:
        return Truth(ALWAYS, NEVER) if holds else Truth(NEVER, ALWAYS)

    @staticmethod
    def of(test: Condition) -> Truth:
        """As in rule text, where a test on a missing value is neither true nor false."""
        return Truth(test, negation(test))

    @staticmethod
    def joined(connective: Connective, operands: Sequence[Truth]) -> Truth:
        return Truth(
            lower(connective, operands, True, Truth.where),
            lower(connective, operands, False, Truth.where),
        )

    @staticmethod
    def of_sum(terms: Sequence[tuple[Truth, int]], op: Op, bound: float) -> Truth:
        """An order test on the total weight of the terms that are true."""
        needed = _needed(op, bound)
        members = tuple(Member(term.true, weight) for term, weight in terms)
        failing = (term.false for term, _ in terms)
        reached = Truth(AtLeast(needed, members), falls_short(needed, members, failing))
        return reached if op.is_lower_bound else ~reached

    def __invert__(self) -> Truth:
        return Truth(self.false, self.true)

    def where(self, wanted: bool) -> Condition:
        return self.true if wanted else self.false

    def on_missing(self, attribute: str, holds: bool) -> Truth:
        """The same test, in a language that gives it an answer on a missing value."""
        if holds:
            return Truth(Or((self.true, Missing(attribute))), self.false)
        return Truth(self.true, Or((self.false, Missing(attribute))))


def compare_sum(members: Iterable[Member], op: Op, bound: float, base: int = 0) -> Condition:
    """Where `base`, plus the weights of the members that hold, passes a comparison."""
    members = tuple(members)
    if op in (Op.EQ, Op.NE):
        equal = And(tuple(compare_sum(members, side, bound, base) for side in (Op.GE, Op.LE)))
        return equal if op is Op.EQ else complement(equal)
    reached = AtLeast(_needed(op, bound) - base, members)
    return reached if op.is_lower_bound else complement(reached)


def _needed(op: Op, bound: float) -> int:
    """The least whole number that lies above the cut which an order test makes."""
    return math.ceil(bound) if op in (Op.GE, Op.LT) else math.floor(bound) + 1


def count_tests(condition: Condition) -> int:
    """It stops just past `MOST_TESTS`, since shared parts can make the true number vast."""
    return sum(1 for _ in islice(tests_in(condition), MOST_TESTS + 1))


class Budget(Generic[T]):
    """A limit on steps. Expressions that use each other twice would double the work each time."""

    def __init__(self, for_the_file: int, too_large: Callable[[T], Exception]) -> None:
        self._steps = 100_000 + for_the_file
        self._too_large = too_large

    def spend(self, place: T) -> None:
        self._steps -= 1
        if self._steps < 0:
            raise self._too_large(place)

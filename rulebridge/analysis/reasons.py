"""A case's leading reasons: the rules of a sum that added most towards its answer.

`explain` ranks them for one row, and `reason_steps` adds steps that rank them in any export.
"""

from enum import StrEnum
from numbers import Integral
from typing import cast

from rulebridge._support.diagnostics import RulebridgeError, quote
from rulebridge.model import (
    FIRST,
    SUM,
    Compare,
    Condition,
    Missing,
    Model,
    Op,
    tests_in,
)
from rulebridge.model.derived import written_names

#: The code for the reasons grows with the square of their number.
MOST_REASONS = 20


class Side(StrEnum):
    """Which way a sum had to move for an answer."""

    HIGHER = "higher"
    LOWER = "lower"
    #: The rules do not say, so it is the way that the sum has moved from its start.
    FROM_START = "from start"
    #: The answer does not rest on the sum.
    NEITHER = "neither"


_SIDES = {Op.GT: Side.HIGHER, Op.GE: Side.HIGHER, Op.LT: Side.LOWER, Op.LE: Side.LOWER}
_OPPOSITES = {Side.HIGHER: Side.LOWER, Side.LOWER: Side.HIGHER}


def require_reason_count(number: object) -> None:
    is_whole = isinstance(number, Integral) and not isinstance(number, bool)
    if not (is_whole and 1 <= cast(int, number) <= MOST_REASONS):
        raise RulebridgeError(
            f"`reasons` cannot be {quote(number)}", f"give a whole number from 1 to {MOST_REASONS}"
        )


def sum_behind(model: Model) -> Model | None:
    """The main decision if it is a sum, or else the one sum that its rules test."""
    main = model.chain.main
    if main.policy is SUM:
        return main
    tested = written_names(tuple(test.attribute for test in main.tests))
    sums = [own for own in model.chain.decisions if own.policy is SUM and own.name in tested]
    return sums[0] if len(sums) == 1 and main.policy is FIRST else None


def require_sum(model: Model) -> Model:
    if (total := sum_behind(model)) is None:
        raise RulebridgeError(
            f"{quote(model.name)} has no leading reasons",
            "they need a decision under `policy sum`, or one under `policy first` that tests one "
            "such sum; choose it with `--decision NAME` or `decision(name)`",
        )
    return total


def sides_of(main: Model, total: str) -> list[Side]:
    """For each outcome of a decision that tests the sum `total`."""

    def side_of(condition: Condition) -> Side:
        sides = {
            _SIDES.get(test.op, Side.FROM_START)
            if isinstance(test, Compare) and test.attribute == total
            else Side.FROM_START
            for test in tests_in(condition)
            if total in written_names((test.attribute,)) and not isinstance(test, Missing)
        }
        if not sides:
            return Side.NEITHER
        return sides.pop() if len(sides) == 1 else Side.FROM_START

    sides = list(map(side_of, main.conditions))
    if main.default is not None:
        failed = set(sides) - {Side.NEITHER}
        only = failed.pop() if len(failed) == 1 else Side.FROM_START
        sides.append(_OPPOSITES.get(only, Side.FROM_START))
    return sides

"""Whole numbers that a 64-bit float cannot tell from their neighbours, such as long ids."""

from collections.abc import Iterable
from typing import TypeGuard

from rulebridge._support.diagnostics import RulebridgeError, quote
from rulebridge.model.attributes import Value
from rulebridge.model.conditions import Compare, OneOf, Op, Test, values_in

#: From here on, two whole numbers can be the same float.
LONG = 2**53


def is_long(value: Value) -> TypeGuard[int]:
    """A number with a point or an exponent never is: to write it so is to accept the rounding."""
    return type(value) is int and abs(value) >= LONG


def refuse_rounding(tests: Iterable[Test]) -> None:
    """Refuse a test for one long number, and a long threshold that would have to be moved."""
    for test in tests:
        is_equality = isinstance(test, OneOf) or (
            isinstance(test, Compare) and test.op in (Op.EQ, Op.NE)
        )
        for value in filter(is_long, values_in(test)):
            if is_equality or float(value) != value:
                raise too_long(test.attribute, value)


def too_long(attribute: str, value: int) -> RulebridgeError:
    return RulebridgeError(
        f"a rule compares {quote(attribute)} with {value}, and a number that long cannot be told "
        "from its neighbours",
        f'for ids, declare the attribute as `text` and write "{value}" in quotes; '
        f"for amounts, of which 15 digits are enough, write {float(value):.14e}",
    )

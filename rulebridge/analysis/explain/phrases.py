"""Tests in plain words."""

from collections.abc import Iterable
from datetime import date

from rulebridge.language.spelling import spell
from rulebridge.model import Between, Compare, Condition, Missing, OneOf, Op

_EQUALITY = {Op.EQ: "", Op.NE: "anything but "}
_AMOUNTS = {Op.LT: "below ", Op.LE: "at most ", Op.GT: "above ", Op.GE: "at least "}
_DAYS = {Op.LT: "before ", Op.LE: "on or before ", Op.GT: "after ", Op.GE: "on or after "}
_MOST_VALUES = 8


def edit_text(test: Condition) -> str:
    """`income were above 2500`."""
    assert isinstance(test, Compare | Between | OneOf | Missing)
    return f"{spell(test.attribute)} were {_values_text(test)}"


def series(words: Iterable[str], last: str) -> str:
    """`a, b or c`."""
    *others, final = words
    return f"{', '.join(others)} {last} {final}" if others else final


def _values_text(test: Compare | Between | OneOf | Missing) -> str:
    match test:
        case Missing(_, negated):
            return "given" if negated else "missing"
        case Compare(_, op, value):
            return (_EQUALITY | (_DAYS if isinstance(value, date) else _AMOUNTS))[op] + spell(value)
        case Between(_, low, Op.LE, Op.LE, high):
            return f"from {spell(low)} to {spell(high)}"
        case Between():
            return " but ".join(map(_values_text, test.sides))
    words = [spell(value) for value in test.values]
    if len(words) > _MOST_VALUES + 1:
        words[_MOST_VALUES:] = [f"one of {len(words) - _MOST_VALUES:,} others"]
    listed = series(words, "or")
    return f"anything but {listed}" if test.negated else listed

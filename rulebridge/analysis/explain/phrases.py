"""Changes in words."""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence
from datetime import date

from rulebridge._support.diagnostics import listing
from rulebridge.analysis.explain.parts import Change, Edit
from rulebridge.language.printer import print_result
from rulebridge.language.spelling import spell
from rulebridge.model import (
    Between,
    Compare,
    Condition,
    Missing,
    OneOf,
    Op,
)

#: A change spells out its needs for so many attributes that were not asked.
_MOST_UNASKED = 2


def change_text(change: Change, unasked: Container[str]) -> str:
    answer = change.goal or print_result(change.answer)
    if change.goal and change.edits:
        answer += f" ({print_result(change.answer)})"
    if not change.edits:
        return (
            f"{answer}: no change {'gives it' if change.proven else 'was found, but one may exist'}"
        )
    text = f"{answer}, if {_edits_text([e for e in change.edits if e.attribute not in unasked])}"
    needs = [edit for edit in change.edits if edit.attribute in unasked]
    if len(needs) > _MOST_UNASKED or any(edit.sampled for edit in needs):
        names = names_text([spell(edit.attribute) for edit in needs])
        some, were = ("values", "were") if needs[1:] else ("value", "was")
        text += f", for some {some} of {names}, which {were} not asked"
    elif needs:
        text += f", provided that {_edits_text(needs)}"
    return text if change.proven else f"{text} (not proven smallest)"


def _edits_text(edits: Sequence[Edit]) -> str:
    texts = [edit.text for edit in edits]
    return ", and ".join(texts) if any(" or " in text for text in texts) else series(texts, "and")


def names_text(names: Sequence[str]) -> str:
    return series(names, "and") if len(names) <= 6 else listing(names, 5)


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

"""Rows, answers and rules in a reviewer's messages."""

from collections.abc import Iterable, Mapping

from rulebridge.ast import Model, Value
from rulebridge.diagnostics import listing, quote
from rulebridge.text.spelling import spell

#: A value, or None for a missing one, for each attribute that the rules test.
Witness = dict[str, Value | None]


def row_text(row: Mapping[str, Value | None]) -> str:
    cells = (
        f"{spell(name)} is missing" if value is None else f"{spell(name)} = {spell(value)}"
        for name, value in row.items()
    )
    return ", ".join(cells) or "any row"


def answer_text(label: Value | None) -> str:
    return "no answer" if label is None else spell(label)


def names_text(model: Model, positions: Iterable[int]) -> str:
    return listing((quote(model.names[position]) for position in positions), 8)

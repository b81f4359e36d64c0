"""Rows, answers and rules in a reviewer's messages."""

from collections.abc import Iterable, Mapping
from itertools import starmap

from rulebridge._support.diagnostics import listing, quote
from rulebridge.language.spelling import spell, value_text
from rulebridge.model import Decision, Value

#: A value, or None for a missing one, for each column that the rules read.
Witness = dict[str, Value | None]

NO_REAL_ROW = "the formulas allow no proof, and the search found no row that settles it"


def row_text(row: Mapping[str, Value | None]) -> str:
    return ", ".join(starmap(value_text, row.items())) or "any row"


def answer_text(label: Value | None) -> str:
    return "no answer" if label is None else spell(label)


def names_text(model: Decision, positions: Iterable[int]) -> str:
    return listing((quote(model.names[position]) for position in positions), 8)

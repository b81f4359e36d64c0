"""Rows, answers and rules in a reviewer's messages."""

from collections.abc import Iterable, Mapping
from itertools import starmap

from rulebridge._support.diagnostics import listing, quote
from rulebridge.language.printer import print_result
from rulebridge.language.spelling import value_text
from rulebridge.model import Decision, Result, Value

#: A value, or None for a missing one, for each column that the rules read.
Witness = dict[str, Value | None]

GRADED = "logic cannot reason about the distances of `policy closest`"
NO_REAL_ROW = "the formulas allow no proof, and the search found no row that settles it"


def row_text(row: Mapping[str, Value | None]) -> str:
    return ", ".join(starmap(value_text, row.items())) or "any row"


def answer_text(answer: Result) -> str:
    return "no answer" if answer is None else print_result(answer)


def names_text(model: Decision, positions: Iterable[int]) -> str:
    return listing((quote(model.names[position]) for position in positions), 8)

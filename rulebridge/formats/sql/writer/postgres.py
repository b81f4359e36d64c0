"""PostgreSQL."""

import math
from typing import ClassVar

from rulebridge.formats.sql import vocabulary
from rulebridge.formats.sql.vocabulary import negligible
from rulebridge.formats.sql.writer.standard import Sql
from rulebridge.model import Domain, Gap, Similarity, Term
from rulebridge.model.distances import cost_of, distance_of, relative_similarity
from rulebridge.model.formulas import (
    Call,
    Choice,
    Formula,
    Function,
    Number,
    Operation,
    Replaced,
)


class Postgres(vocabulary.Postgres, Sql):
    lateral = True
    types: ClassVar = {
        Domain.NUMBER: "any number type",
        Domain.TEXT: "text, varchar or an enum",
        Domain.BOOLEAN: "boolean",
        Domain.DATE: "date or a timestamp",
    }

    def name_fault(self, name: str) -> str | None:
        # PostgreSQL would cut it, and might then read another column.
        return "is longer than 63 bytes" if len(name.encode()) > 63 else super().name_fault(name)

    def fraction(self, number: float) -> str:
        # Beside a float8, a NUMERIC literal converts to the nearest double.
        return repr(number)

    def number(self, value: float) -> str:
        # NUMERIC literals would add and divide as decimals.
        return f"{self.literal(value)}::float8" if isinstance(value, float) else self.literal(value)

    def score_formula(self, rule: Similarity) -> Formula:
        """PostgreSQL raises an error for a quotient that underflows, where others give 0."""
        distance = distance_of(rule, _cost_without_underflow)
        # Any other score divides the margin, which is never that small.
        if rule.reach == 0 and any(_may_vanish(term, rule.floor) for term in rule.terms):
            distance = _flushed(distance, rule.floor)
        return relative_similarity(rule, distance)

    def quoted(self, text: str) -> str:
        if "\\" not in text:
            return super().quoted(text)
        # In a plain string, what a backslash means depends on `standard_conforming_strings`.
        return "E" + super().quoted(text.replace("\\", "\\\\"))


def _cost_without_underflow(term: Term) -> Formula:
    cost = cost_of(term)
    if _may_vanish(term, 1):
        match cost:
            case Choice(((present, Operation(divide, (nearest, Number(widest)))),), weight):
                quotient = Operation(divide, (_flushed(nearest, widest), Number(widest)))
                return Choice(((present, quotient),), weight)
    return cost


def _may_vanish(term: Term, divisor: int) -> bool:
    """Only around 0 are doubles so dense that a gap can be next to nothing."""
    _, gap = term.cases[0]
    if not isinstance(gap, Gap):
        return False
    ends = (end for interval in gap.intervals for end in interval)
    return any(math.ulp(end) / 2 / gap.widest / divisor < 1e-320 for end in ends)


def _flushed(dividend: Formula, divisor: float) -> Formula:
    """0 in place of a dividend whose quotient would round to 0. It must not be negative."""
    least = Number(negligible(divisor))
    if least.value == 0:
        return dividend
    return Replaced(Call(Function.MAX, (dividend, least)), least, Number(0))

"""PostgreSQL."""

import math
from typing import ClassVar

from rulebridge.formats.sql import vocabulary
from rulebridge.formats.sql.vocabulary import FLUSHED, negligible
from rulebridge.formats.sql.writer.standard import Sql
from rulebridge.model import Domain, Gap, Similarity, Term


class Postgres(vocabulary.Postgres, Sql):
    lateral = True
    types: ClassVar = {
        Domain.NUMBER: "any number type",
        Domain.TEXT: "text, varchar or an enum",
        Domain.BOOLEAN: "boolean",
        Domain.DATE: "date or a timestamp",
        Domain.ANY: "any type",
    }

    def name_fault(self, name: str) -> str | None:
        # PostgreSQL would cut it, and might then read another column.
        return "is longer than 63 bytes" if len(name.encode()) > 63 else super().name_fault(name)

    def fraction(self, number: float) -> str:
        # Beside a float8, a NUMERIC literal converts to the nearest double.
        return repr(number)

    def addend(self, number: float) -> str:
        return self.literal(number) + "::float8" * isinstance(number, float)

    def cost(self, term: Term) -> str:
        gap = term.cases[0][1]
        if not isinstance(gap, Gap) or not _may_vanish(gap, 1):
            return super().cost(term)
        nearest, _, widest = self._gap(gap).rpartition(" / ")
        quotient = f"{_flushed(nearest, gap.widest)} / {widest}"
        return self.choice([(self.has_number(gap.attribute), quotient)], str(term.weight))

    def dividend(self, distance: str, rule: Similarity) -> str:
        costs = (cost for term in rule.terms for _, cost in term.cases)
        at_risk = any(isinstance(cost, Gap) and _may_vanish(cost, rule.floor) for cost in costs)
        return _flushed(distance, rule.floor) if at_risk else distance

    def quoted(self, text: str) -> str:
        # In a plain string, what a backslash means depends on `standard_conforming_strings`.
        return "E" * ("\\" in text) + super().quoted(text.replace("\\", "\\\\"))


def _may_vanish(gap: Gap, divisor: int) -> bool:
    """Only around 0 are doubles so dense that a gap can be next to nothing."""
    ends = (end for interval in gap.intervals for end in interval)
    return any(math.ulp(end) / 2 / gap.widest / divisor < 1e-320 for end in ends)


def _flushed(distance: str, divisor: float) -> str:
    """PostgreSQL raises an error for a quotient that underflows, where other engines give 0."""
    least = negligible(divisor)
    return FLUSHED.format(distance, least) if least else distance

"""PostgreSQL."""

import math
from typing import ClassVar

from rulebridge.formats.sql import vocabulary
from rulebridge.formats.sql.vocabulary import negligible
from rulebridge.formats.sql.writer.standard import Sql
from rulebridge.model import Domain, Similarity
from rulebridge.model.formulas import (
    Call,
    Choice,
    Formula,
    Function,
    Negative,
    Number,
    Operation,
    Operator,
    Replaced,
    map_operands,
)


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

    def number(self, value: float) -> str:
        # NUMERIC literals would add and divide as decimals.
        return f"{self.literal(value)}::float8" if isinstance(value, float) else self.literal(value)

    def score_formula(self, rule: Similarity) -> Formula:
        return _without_underflow(super().score_formula(rule))

    def quoted(self, text: str) -> str:
        if "\\" not in text:
            return super().quoted(text)
        # In a plain string, what a backslash means depends on `standard_conforming_strings`.
        return "E" + super().quoted(text.replace("\\", "\\\\"))


def _without_underflow(score: Formula) -> Formula:
    """PostgreSQL raises an error for a quotient that underflows, where other engines give 0."""
    changed = map_operands(score, _without_underflow)
    match changed:
        case Operation(Operator.DIVIDE, (dividend, Number(divisor))):
            if negligible(divisor) and _smallest(score) < 1e-320:
                flushed = _flushed(dividend, Number(negligible(divisor)))
                return Operation(Operator.DIVIDE, (flushed, Number(divisor)))
    return changed


def _flushed(distance: Formula, least: Number) -> Formula:
    """0 in place of a distance that is no more than `least`."""
    if isinstance(distance, Negative):
        return Negative(_flushed(distance.operand, least))
    return Replaced(Call(Function.MAX, (distance, least)), least, Number(0))


def _smallest(part: Formula) -> float:
    """A lower bound on the size of a part of a score, where that is not 0."""
    match part:
        case Number(value):
            return abs(value) or math.inf
        case Negative(operand):
            return _smallest(operand)
        case Operation(Operator.SUBTRACT, (Number(end), _) | (_, Number(end))):
            # Only around 0 are doubles so dense that a gap can be next to nothing.
            return math.ulp(end) / 2
        case Operation(Operator.DIVIDE, (dividend, Number(divisor))):
            return _smallest(dividend) / divisor
        case Operation(_, operands) | Call(_, operands):
            return min(map(_smallest, operands))
        case Choice(cases, otherwise):
            return min(_smallest(otherwise), *(_smallest(value) for _, value in cases))
    return 0

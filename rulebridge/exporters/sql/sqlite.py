"""SQLite."""

import math
from collections.abc import Mapping
from fractions import Fraction
from typing import ClassVar

from rulebridge.ast import (
    And,
    AtLeast,
    Domain,
    Missing,
    Model,
    Normal,
    OneOf,
    Or,
    Policy,
    Value,
)
from rulebridge.exporters.sql.standard import LONGEST_CHAIN, Sql
from rulebridge.exporters.writer import Terms


class Sqlite(Sql):
    language = "SQLite"
    # SQLite takes a double-quoted name that is no column for text, where backticks fail.
    identifier_quotes = "``"
    functions: ClassVar[Mapping[str, str]] = {}
    date_form = "'{0}'"
    types: ClassVar[Mapping[Domain, str]] = {
        Domain.NUMBER: "INTEGER or REAL, with no words such as NA",
        Domain.TEXT: "TEXT",
        Domain.BOOLEAN: "1 or 0 (or 'true' or 'false')",
        Domain.DATE: "TEXT that starts with YYYY-MM-DD",
        Domain.ANY: "any type",
    }
    # The shell's `.import` stores an empty cell as '' in any column, and all cells as text in a
    # table that it creates. NULLIF also sheds a NOCASE collation.
    casts: ClassVar[Mapping[Domain, str]] = {
        Domain.NUMBER: "CAST(NULLIF({0}, '') AS REAL)",
        Domain.TEXT: "NULLIF({0}, '')",
        Domain.DATE: "substr(NULLIF({0}, ''), 1, 10)",
    }
    blanks: ClassVar[Mapping[Domain, str]] = {}

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        room = {Policy.FIRST: 60, Policy.VOTE: 40, Policy.CLOSEST: 20}[model.policy]
        self.limit_depth(_parser_depth, room)

    def literal(self, value: Value) -> str:
        # TRUE would mean the column of that name, if the table had one.
        return super().literal(int(value) if isinstance(value, bool) else value)

    def missing(self, test: Missing) -> Terms:
        return [f"NULLIF({self.identifier(test.attribute)}, '') IS {'NOT ' * test.negated}NULL"]

    def one_of(self, test: OneOf) -> Terms:
        if self.model.inputs[test.attribute] is not Domain.BOOLEAN:
            return super().one_of(test)
        spellings = "1, 'true'" if test.values[0] else "0, 'false'"
        return [f"{self.identifier(test.attribute)} COLLATE NOCASE IN ({spellings})"]

    def fraction(self, number: float) -> str:
        # SQLite 3.40 rounds a literal twice. That misreads one that lies nearly halfway between
        # two doubles, and very small ones.
        if 0 < abs(number) < 1e-200:
            return f"({self.fraction(number * 2.0**500)} * {self.fraction(2.0**-500)})"
        error = abs(Fraction(repr(number)) - Fraction(number))
        spacing = math.ulp(math.nextafter(number, 0))
        return repr(number) if error < 0.49 * spacing or not error else f"{number:.17e}"

    def character(self, code: int) -> str:
        return f"char({code})"


def _parser_depth(condition: Normal) -> int:
    """How many of the 100 places on SQLite 3.40's parser stack the connectives can take."""
    match condition:
        case And(parts) | Or(parts):
            return 3 + 3 * (len(parts) > LONGEST_CHAIN) + max(map(_parser_depth, parts), default=0)
        case AtLeast(_, members):
            deepest = max(_parser_depth(member.condition) for member in members)
            return 6 + 3 * (len(members) > LONGEST_CHAIN) + deepest
    return 0

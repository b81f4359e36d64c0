"""SQLite."""

import math
from fractions import Fraction
from typing import ClassVar

from rulebridge.formats.sql import vocabulary
from rulebridge.formats.sql.vocabulary import TYPED
from rulebridge.formats.sql.writer.standard import LONGEST_CHAIN, Places, Sql
from rulebridge.formats.writing.writer import Terms
from rulebridge.model import (
    CLOSEST,
    FIRST,
    And,
    AtLeast,
    Between,
    Compare,
    Domain,
    Missing,
    Model,
    Normal,
    OneOf,
    Or,
)


class Sqlite(vocabulary.Sqlite, Sql):
    # SQLite takes a double-quoted name that is no column for text, where backticks fail.
    identifier_quotes = "``"
    functions: ClassVar = {}
    date_form = "'{0}'"
    # TRUE would mean the column of that name, if the table had one.
    truths: ClassVar = {True: "1", False: "0"}
    renames_duplicates = True
    types: ClassVar = {
        Domain.NUMBER: "INTEGER, REAL or plain digits as TEXT; text such as NA or 1,200 is missing",
        Domain.TEXT: "TEXT",
        Domain.BOOLEAN: "1 or 0 (or 'true' or 'false')",
        Domain.DATE: "TEXT that starts with YYYY-MM-DD",
    }

    def __init__(self, model: Model, places: Places | None = None) -> None:
        super().__init__(model, places)
        # The rest of the parser's stack is taken by the code around a condition.
        room = {FIRST: 60, CLOSEST: 20}.get(model.policy, 40)
        self.limit_depth(_parser_depth, room - 10 if places else room)

    def _typed(self, name: str) -> str:
        return TYPED[self.model.inputs[name]].format(self.column(name))

    def _guard(self, test: Compare | Between | OneOf) -> Terms:
        """A cast makes 12 of `12,000`, 0 of a word, and a day of `45000` or `12:30`."""
        is_cast = self.model.tested[test.attribute] in (Domain.NUMBER, Domain.DATE)
        return [self._typed(test.attribute)] if is_cast and not self.is_step(test.attribute) else []

    def compare(self, test: Compare) -> Terms:
        return super().compare(test) + self._guard(test)

    def between(self, test: Between) -> Terms:
        return super().between(test) + self._guard(test)

    def missing(self, test: Missing) -> Terms:
        if self.model.tested[test.attribute] in TYPED and not self.is_step(test.attribute):
            typed = self._typed(test.attribute)
            return [typed if test.negated else f"({typed}) IS NOT 1"]
        return super().missing(test)

    def one_of(self, test: OneOf) -> Terms:
        if self.model.tested[test.attribute] is not Domain.BOOLEAN or self.is_step(test.attribute):
            return super().one_of(test) + self._guard(test)
        # A column without a type keeps the text '1' apart from the number.
        spellings = "1, '1', 'true'" if test.values[0] else "0, '0', 'false'"
        return [f"{self.column(test.attribute)} COLLATE NOCASE IN ({spellings})"]

    def fraction(self, number: float) -> str:
        if number.is_integer() and abs(number) < 2**53:
            return repr(number)
        # SQLite 3.40 rounds a literal twice. That misreads one that lies nearly halfway between
        # two doubles, and very small ones.
        if 0 < abs(number) < 1e-200:
            return f"({self.fraction(number * 2.0**500)} * {self.fraction(2.0**-500)})"
        error = abs(Fraction(repr(number)) - Fraction(number))
        spacing = math.ulp(math.nextafter(number, 0))
        return repr(number) if error < 0.49 * spacing else f"{number:.17e}"

    def character(self, code: int) -> str:
        return f"char({code})"


def _parser_depth(condition: Normal) -> int:
    """How many of the 100 places on SQLite 3.40's parser stack the connectives can take."""
    match condition:
        case And(parts) | Or(parts):
            own = 6 if len(parts) > LONGEST_CHAIN else 3
            return own + max(map(_parser_depth, parts), default=0)
        case AtLeast(_, members):
            own = 9 if len(members) > LONGEST_CHAIN else 6
            return own + max(_parser_depth(member.condition) for member in members)
    return 0

"""PostgreSQL."""

from collections.abc import Mapping
from typing import ClassVar

from rulebridge.ast import Domain
from rulebridge.exporters.sql.standard import Sql


class Postgres(Sql):
    language = "PostgreSQL"
    without_compiling = "SET jit = off"
    types: ClassVar[Mapping[Domain, str]] = {
        Domain.NUMBER: "any number type",
        Domain.TEXT: "text, varchar or an enum",
        Domain.BOOLEAN: "boolean",
        Domain.DATE: "date or a timestamp",
        Domain.ANY: "any type",
    }
    casts: ClassVar[Mapping[Domain, str]] = {
        Domain.NUMBER: "{0}::float8",
        Domain.TEXT: '{0}::text COLLATE "C"',
        Domain.DATE: "{0}::date",
        Domain.ANY: "CASE WHEN pg_typeof({0}) IN ('real'::regtype, 'float8', 'numeric') "
        "THEN NULLIF({0}::text, 'NaN') ELSE {0}::text END",
    }
    blanks: ClassVar[Mapping[Domain, str]] = {**Sql.blanks, Domain.NUMBER: "NULLIF({0}, 'NaN')"}

    @staticmethod
    def folded(name: str) -> str:
        return name

    def name_fault(self, name: str) -> str | None:
        # PostgreSQL would cut it, and might then read another column.
        return "is longer than 63 bytes" if len(name.encode()) > 63 else super().name_fault(name)

    def fraction(self, number: float) -> str:
        # Beside a float8, a NUMERIC literal converts to the nearest double.
        return repr(number)

    def addend(self, number: float) -> str:
        return self.literal(number) + "::float8" * isinstance(number, float)

    def quoted(self, text: str) -> str:
        # In a plain string, what a backslash means depends on `standard_conforming_strings`.
        return "E" * ("\\" in text) + super().quoted(text.replace("\\", "\\\\"))

"""The parts of a database's queries: its columns, as typed expressions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa

from rulebridge.formats.sql.writer import DIALECTS
from rulebridge.formats.sql.writer.standard import Sql
from rulebridge.model import Domain, Model, Target
from rulebridge.tables import numerals
from rulebridge.tables.arrow import is_number


@dataclass(frozen=True)
class Expression:
    sql: str
    type: pa.DataType

    @property
    def domain(self) -> Domain:
        if is_number(self.type):
            return Domain.NUMBER
        if pa.types.is_date(self.type) or pa.types.is_timestamp(self.type):
            return Domain.DATE
        return Domain.BOOLEAN if pa.types.is_boolean(self.type) else Domain.TEXT

    def array(self, cells: Sequence[Any]) -> pa.Array:
        """Convert a driver's values. Some give a boolean as a number, or a date as text."""
        if self.type in (pa.bool_(), pa.date32()):
            return pa.array(cells).cast(self.type)
        return pa.array(cells, self.type)

    def exact(self, writer: Sql) -> "Expression":
        """As the export reads it: a double, a day, or text that no collation makes equal."""
        if pa.types.is_integer(self.type) or self.domain is Domain.BOOLEAN:
            return self
        # MySQL's export needs no cast for numbers.
        casts = {Domain.NUMBER: "({0} + 0e0)", **writer.casts}
        types = {Domain.NUMBER: pa.float64(), Domain.DATE: pa.date32(), Domain.TEXT: pa.string()}
        return Expression(f"({casts[self.domain].format(self.sql)})", types[self.domain])

    def without(self, missing: Sequence[str], writer: Sql) -> "Expression":
        """NULL in place of the cells that the user calls missing."""
        values: list[Any] = list(missing) if self.domain is Domain.TEXT else []
        if self.domain is Domain.NUMBER and missing:
            cells = pa.array(missing, pa.string())
            numbers = cells.filter(numerals.is_numeral(cells, "."))
            values = numerals.to_numbers(numbers, ".").tolist()
        if not values:
            return self
        listed = f"{self.sql} IN ({writer.literals(values)})"
        return replace(self, sql=f"(CASE WHEN {listed} THEN NULL ELSE {self.sql} END)")


@dataclass(frozen=True)
class Conversion:
    """Another way to read a column, which is right if no row meets the condition `misfit`."""

    expression: Expression
    misfit: str
    #: Whether to try it where no rules say what the column holds.
    likely: bool = False


@dataclass(frozen=True)
class DatabaseColumn:
    #: The cells as they are stored, and as rules see them.
    stored: Expression
    read: Expression
    conversions: Mapping[Domain, Conversion] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        stored: Expression,
        writer: Sql,
        missing: Sequence[str] = (),
        *,
        likely_boolean: bool = False,
    ) -> "DatabaseColumn":
        read = stored.exact(writer).without(missing, writer)
        return cls(stored, read, boolean_conversion(read, likely=likely_boolean))


def boolean_conversion(number: Expression, *, likely: bool = False) -> dict[Domain, Conversion]:
    """A column of numbers may hold booleans as 1 and 0."""
    if number.domain is not Domain.NUMBER:
        return {}
    truth = Expression(f"({number.sql} <> 0)", pa.bool_())
    return {Domain.BOOLEAN: Conversion(truth, f"{number.sql} NOT IN (0, 1)", likely)}


def in_calendar(column: str) -> str:
    """For PostgreSQL and DuckDB, where a date can be `infinity` or before the year 1."""
    last, first = "'9999-12-31'", "'0001-01-01'"
    return (
        f"(CASE WHEN {column}::date > {last} THEN {last} WHEN {column}::date < {first} "
        f"THEN {first} ELSE {column} END)"
    )


def plain_writer(dialect: str) -> Sql:
    """A writer without rules, for names and literals."""
    return DIALECTS[dialect](Model(Target("class", (0,)), (), attributes=()))

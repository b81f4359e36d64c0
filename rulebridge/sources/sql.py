"""The parts of a database's queries: its columns as typed expressions, and the rules as a query."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulebridge._support.diagnostics import RulebridgeError
from rulebridge.formats import FORMATS
from rulebridge.formats.sql.writer import DIALECTS
from rulebridge.formats.sql.writer.columns import Added
from rulebridge.formats.sql.writer.standard import Sql
from rulebridge.model import Condition, Domain, Like, Model, Target, Test, map_tests
from rulebridge.runtime.decide import Positions
from rulebridge.tables import numerals
from rulebridge.tables.arrow import is_number

#: Engines take long to plan more conditions than this, or give up.
_MOST_CONDITIONS = 2000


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


class Scoring:
    """The SQL export of a model, on columns called `c0`, `c1`, ... in the order of its inputs.

    Under those names, no dialect has to refuse a column or can mistake one for another.
    """

    def __init__(self, model: Model, dialect: str) -> None:
        FORMATS["sql"].support.require(model, "SQL")
        self.writer = DIALECTS[dialect](_renamed(model))
        self.added = Added.by(self.writer)
        self.rule = self.writer.identifier(self.added.rule)
        #: By the value of the column `rule`.
        self.positions = {None: len(model.rules)} | {
            name: position for position, name in enumerate(self.writer.model.names)
        }

    @classmethod
    def if_possible(cls, model: Model, dialect: str) -> "Scoring | None":
        """None for rules that are too large, or whose SQL would not answer as they do."""
        if model.condition_count > _MOST_CONDITIONS or model.long_numbers:
            return None
        try:
            scoring = cls(model, dialect)
            scoring.query("")
        except RulebridgeError:
            return None
        return scoring

    def query(self, rows: str, *, rule: bool = True, probabilities: bool = False) -> str:
        """The columns of the query `rows`, and those that the export adds."""
        return self.writer.render(
            "sql",
            source=f"({rows})",
            view=None,
            added=self.added,
            as_subquery=False,
            guarded=(),
            header=(),
            remarks=defaultdict(list),
            heaviest_caption="",
            with_rule=rule,
            with_probabilities=probabilities,
        )

    def counting(self, rows: str, total: str) -> str:
        """The query for the `total` of `rows` by rule and by the column `truth`."""
        keys = f"{self.rule}, truth"
        # More groups than this mean so many labels that they are refused anyway.
        most = len(self.positions) * (len(self.writer.model.target.classes) + 2000)
        groups = f"({self.query(rows)}) AS scored GROUP BY {keys} LIMIT {most}"
        return f"SELECT {keys}, {total} FROM {groups}"

    def positions_in(self, rules: pa.Array) -> Positions:
        """The positions of the rules that the export's column `rule` names."""
        names = pa.array(self.writer.model.names, pa.string())
        return np.asarray(pc.index_in(rules, names).fill_null(self.positions[None]))


def _renamed(model: Model) -> Model:
    """The model with its inputs called `c0`, `c1`, ..., and without the names of its rules."""
    alias = {name: f"c{index}" for index, name in enumerate(model.inputs)}

    def test(node: Test) -> Condition:
        return replace(node, attribute=alias[node.attribute])

    def condition(node: Condition | Like) -> Condition | Like:
        if not isinstance(node, Like):
            return map_tests(node, test)
        traits = (replace(t, condition=map_tests(t.condition, test)) for t in node.traits)
        return replace(node, traits=tuple(traits))

    renamed = replace(
        model,
        attributes=tuple(replace(model.attribute[name], name=alias[name]) for name in alias),
        rules=tuple(replace(r, condition=condition(r.condition), name=None) for r in model.rules),
        expectations=(),
    )
    return replace(renamed, counted=None) if model.has_probabilities else renamed

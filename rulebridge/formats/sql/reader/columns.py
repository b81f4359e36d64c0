"""Tests on columns: their names and types, and the values on which SQL and rules differ.

A blank is a value that rules take for missing and SQL does not: empty text, or NaN.
"""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from enum import Enum

from sqlglot import exp

from rulebridge._support.diagnostics import listing, quote
from rulebridge.formats.reading.columns import Columns
from rulebridge.formats.reading.draft import Draft
from rulebridge.formats.reading.float32 import float32
from rulebridge.formats.reading.source import Refused, Source
from rulebridge.formats.sql.reader.guards import MARK
from rulebridge.formats.sql.reader.nodes import Node, edge, outside
from rulebridge.formats.sql.reader.script import Script
from rulebridge.formats.sql.reader.values import WrappedColumn
from rulebridge.formats.sql.vocabulary import DIALECTS
from rulebridge.model import (
    Compare,
    Condition,
    Domain,
    Missing,
    Model,
    OneOf,
    Op,
    Test,
    Value,
    domain_of,
    map_tests,
    values_in,
)
from rulebridge.model.retyping import as_domain
from rulebridge.model.tidy import NEVER, always_if, tidy
from rulebridge.model.value_set import SimpleTest, passes


class Names:
    """One spelling for each column: that of the tags or the data, or else the first in the file."""

    def __init__(self, script: Script, draft: Draft) -> None:
        self._columns = draft.columns
        self._known = {*draft.source.columns, *draft.columns.declared}
        self._dialect, self._sure = script.dialect, script.sure
        self._folded = DIALECTS[script.dialect if script.sure else "postgres"].folded
        #: The spellings so far of each name in small letters.
        self._alike: dict[str, list[str]] = {}
        for name in (*draft.source.columns, *draft.columns.declared):
            self._alike.setdefault(name.lower(), []).append(name)
        #: By a name as it is written, and whether it is quoted.
        self._spelt: dict[tuple[str, bool], str] = {}

    def of(self, column: Node) -> str:
        """A column that the user's data lacks is refused here, where it is first named."""
        identifier = column.this
        if not isinstance(identifier, exp.Identifier) or column.args.get("catalog"):
            raise Refused(column, "this is not a column", "name one column")
        written = identifier.this, bool(identifier.args.get("quoted"))
        if written not in self._spelt:
            self._spelt[written] = self._spelling(*written)
            self._columns.use(Missing(self._spelt[written]), edge(column))
        return self._spelt[written]

    def _spelling(self, name: str, quoted: bool) -> str:
        alike = self._alike.setdefault(name.lower(), [])
        if quoted:
            best = name
            matches = [
                other
                for other in alike
                if self._folded(other) == self._folded(name) or (other, False) in self._spelt
            ]
            if not matches and not self._sure:
                matches = [other for other in alike if other in self._known]
        else:
            best = {"postgres": name.lower(), "snowflake": name.upper()}.get(self._dialect, name)
            matches = alike
        if not matches:
            alike.append(name)
            return name
        return best if best in matches else matches[0]


class Discrepancy(Enum):
    """A way in which plain SQL answers otherwise than rules. An export guards against them all."""

    EMPTY_TEXT = (
        (Domain.TEXT, Domain.ANY),
        tuple(DIALECTS),
        "rules take empty text in {} for missing, and this SQL does not",
    )
    NAN = (
        (Domain.NUMBER,),
        ("duckdb", "postgres", "spark", "bigquery", "snowflake"),
        "rules take NaN in {} for missing, and this SQL does not",
    )
    EMPTY_CELL = (
        (Domain.NUMBER, Domain.DATE, Domain.BOOLEAN),
        ("sqlite",),
        "rules take an empty cell in {} for missing; in SQLite it may be '', which is not NULL",
    )
    COLLATION = (
        (Domain.TEXT,),
        ("mysql", "tsql"),
        "rules compare {} exactly; MySQL and SQL Server may ignore letter case and final spaces",
    )
    TIME_OF_DAY = (
        (Domain.DATE,),
        tuple(DIALECTS),
        "rules count a timestamp in {} as its day, and this SQL takes noon for later than that day",
    )
    FLOAT32 = (
        (Domain.NUMBER,),
        ("duckdb",),
        "if {} is a FLOAT, DuckDB rounds the number beside it to 32 bits, and rules do not",
    )
    NUMBER_AS_TRUTH = (
        (Domain.BOOLEAN,),
        ("sqlite", "duckdb", "mysql", "spark", "snowflake"),
        "{} is read as true or false, though this SQL takes any number there",
    )

    def __init__(
        self, domains: tuple[Domain, ...], dialects: tuple[str, ...], message: str
    ) -> None:
        #: The types of column, and the databases, in which it arises.
        self.domains, self.dialects = domains, dialects
        self.message = message


class Discrepancies:
    """Those that the file's tests meet, to be reported as caveats."""

    def __init__(self, script: Script) -> None:
        # A file that names no database is standard SQL, which has only those that all share.
        dialects = {script.dialect} if script.sure else set(DIALECTS)
        self._possible = {each for each in Discrepancy if dialects.issubset(each.dialects)}
        self._nan_passes = {op for dialect in dialects for op in DIALECTS[dialect].nan_passes}
        #: For each discrepancy, its columns and where each is first tested.
        self._found: dict[Discrepancy, dict[str, Node]] = {}
        #: Those about blanks in this condition, which the rest of it may yet guard against.
        self._pending: list[tuple[Discrepancy, str, Node]] = []
        #: This condition's tests that fail on NULL and on every blank, by their `id`.
        self._guards: dict[int, SimpleTest] = {}

    def see(self, column: WrappedColumn, test: SimpleTest, node: Node) -> SimpleTest:
        """Record the values on which the database may judge `test` otherwise. Returns `test`."""
        blanks = [] if column.hides_blanks else self._on_blanks(column, test)
        self._pending += [(each, column.name, node) for each in blanks]
        if not blanks and not passes(test, None):
            self._guards[id(test)] = test
        if isinstance(test, OneOf) and not column.is_exact:
            self.add(Discrepancy.COLLATION, column.name, node)
        if column.domain is None and not isinstance(test, Missing):
            if isinstance(test, OneOf) or test.op in (Op.GT, Op.LE):
                self.add(Discrepancy.TIME_OF_DAY, column.name, node)
            if any(isinstance(v, int | float) and float32(v) != v for v in values_in(test)):
                self.add(Discrepancy.FLOAT32, column.name, node)
        return test

    def _on_blanks(self, column: WrappedColumn, test: SimpleTest) -> list[Discrepancy]:
        """Those for the blanks that do not fare as NULL does."""
        is_unequal = isinstance(test, Missing) or (isinstance(test, OneOf) and test.negated)
        found = []
        if is_unequal and column.domain is not Domain.NUMBER:
            found.append(Discrepancy.EMPTY_TEXT)
        if is_unequal or (isinstance(test, Compare) and test.op in self._nan_passes):
            found.append(Discrepancy.NAN)
        if _tells_empty_cell(column, test):
            found.append(Discrepancy.EMPTY_CELL)
        return [each for each in found if each in self._possible]

    def add(self, discrepancy: Discrepancy, name: str, node: Node) -> None:
        if discrepancy in self._possible:
            self._found.setdefault(discrepancy, {}).setdefault(name, node)

    def mark(self) -> int:
        """The point from which `drop_all` or `drop_guarded` is to look."""
        return len(self._pending)

    def drop_all(self, mark: int) -> None:
        del self._pending[mark:]

    def drop_guarded(self, mark: int, conjuncts: Iterable[Condition]) -> None:
        """Where one part of an AND keeps out a column's blanks, the other parts need not."""
        guards = (self._guards.get(id(part)) for part in conjuncts)
        guarded = {guard.attribute for guard in guards if guard}
        self._pending[mark:] = [
            (each, name, node) for each, name, node in self._pending[mark:] if name not in guarded
        ]

    def end_condition(self, empty_as_null: Collection[str]) -> None:
        """In the columns that are given, the condition treats '' as it treats NULL."""
        for discrepancy, name, node in self._pending:
            if name not in empty_as_null or discrepancy is Discrepancy.NAN:
                self.add(discrepancy, name, node)
        self._pending, self._guards = [], {}

    def report(self, source: Source, model: Model) -> None:
        for discrepancy, places in self._found.items():
            names = [name for name in places if model.tested.get(name) in discrepancy.domains]
            if names:
                message = discrepancy.message.format(listing(map(quote, names), 5))
                source.caveat(edge(places[names[0]]), message)


def _tells_empty_cell(column: WrappedColumn, test: SimpleTest) -> bool:
    """In SQLite, a cast makes 0 of ''. Without one, it is above all numbers and below all days."""
    if isinstance(test, Missing):
        return True
    if column.domain is Domain.NUMBER:
        return passes(test, 0)
    if isinstance(test, OneOf):
        return test.negated
    return isinstance(test.value, int | float) == test.op.is_lower_bound


class ColumnTests:
    """Makes each test on a column, with its values typed and its discrepancies recorded."""

    def __init__(self, columns: Columns, discrepancies: Discrepancies) -> None:
        self._columns, self._discrepancies = columns, discrepancies
        #: Columns that this condition compares with ''.
        self._emptied: dict[str, Node] = {}

    def missing(self, column: WrappedColumn, node: Node) -> Condition:
        return self._discrepancies.see(column, Missing(column.name), node)

    def truth(self, column: WrappedColumn, wanted: bool, node: Node) -> Condition:
        """A column that stands as a condition. Any number but 0 is true."""
        domain = self._domain(column)
        if domain is Domain.NUMBER:
            return self.among(column, [0], wanted, node)
        if domain is None:
            self._discrepancies.add(Discrepancy.NUMBER_AS_TRUTH, column.name, node)
        return self.among(column, [wanted], False, node)

    def among(
        self, column: WrappedColumn, values: Sequence[Value], negated: bool, node: Node
    ) -> Condition:
        typed = tuple(self._typed(column, value, node) for value in values)
        if "" in typed and column.hides_blanks:
            typed = tuple(value for value in typed if value != "")
        elif "" in typed:
            self._emptied[column.name] = node
        return self._discrepancies.see(column, OneOf(column.name, typed, negated), node)

    def compared(self, column: WrappedColumn, op: Op, value: Value, node: Node) -> Condition:
        if op in (Op.EQ, Op.NE):
            return self.among(column, [value], op is Op.NE, node)
        value = as_domain(self._typed(column, value, node), Domain.DATE)
        if isinstance(value, str) and not isinstance(as_domain(value[:10], Domain.DATE), str):
            message = (
                f"{quote(column.name)} is compared with a time of day, and rules know only days"
            )
            raise Refused(node, message, "write the date alone, as 'YYYY-MM-DD'")
        if isinstance(value, str):
            message = f"{quote(column.name)} is put in alphabetical order, which rules do not know"
            raise Refused(node, message, "list the values with IN, or write a date as 'YYYY-MM-DD'")
        return self._discrepancies.see(column, Compare(column.name, op, value), node)

    def settled(self, condition: Condition) -> Condition:
        """A whole condition that names '' can be kept if it treats that as it treats NULL."""
        for name, node in self._emptied.items():
            if _given(condition, name, "") != _given(condition, name, None):
                raise Refused(
                    node,
                    f"this tells empty text from NULL in {quote(name)}, and rules take both for "
                    "missing",
                    f"treat them alike, as in NULLIF({name}, '') IS NULL",
                )
        if self._emptied:
            condition = map_tests(condition, _without_empty_text)
        self._discrepancies.end_condition(empty_as_null=self._emptied)
        self._emptied = {}
        return condition

    def _domain(self, column: WrappedColumn) -> Domain | None:
        known = self._columns.known(column.name)
        return column.domain or (known.domain if known else None)

    def _typed(self, column: WrappedColumn, value: Value, node: Node) -> Value:
        if column.marked:
            if not (isinstance(value, str) and value.endswith(MARK)):
                message = f"the column is given a final `{MARK}` here, and the value has none"
                raise Refused(node, message, f"add it, as in N'clerk{MARK}'")
            return value.removesuffix(MARK)
        if isinstance(value, float) and not math.isfinite(value):
            raise outside(node, "a test against a finite number")
        if isinstance(value, bool) and self._domain(column) is Domain.NUMBER:
            return int(value)
        if column.domain is None:
            return value
        value = as_domain(value, column.domain)
        if domain_of(value) is not column.domain:
            raise outside(node, "a test, since the cast does not suit the value")
        return value


def _given(condition: Condition, name: str, value: str | None) -> Condition:
    """What is left of a condition where one column is NULL or empty."""

    def decided(test: Test) -> Condition:
        if test.attribute != name:
            return test
        if isinstance(test, Missing | OneOf):
            return always_if(passes(test, value))
        return NEVER

    return tidy(map_tests(condition, decided))


def _without_empty_text(test: Test) -> Condition:
    if isinstance(test, OneOf):
        return replace(test, values=tuple(value for value in test.values if value != ""))
    return test

"""Tests on columns: their types, and the values on which SQL and rules differ.

A blank is a value that rules take for missing and SQL does not: empty text, or NaN.
"""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from enum import Enum

from rulebridge._support.diagnostics import listing, quote
from rulebridge.formats.reading import formulas
from rulebridge.formats.reading.columns import Columns
from rulebridge.formats.reading.float32 import float32
from rulebridge.formats.reading.source import Refused, Source
from rulebridge.formats.sql.reader.constants import without_midnight
from rulebridge.formats.sql.reader.guards import MARK
from rulebridge.formats.sql.reader.nodes import Node
from rulebridge.formats.sql.reader.places import BeyondRules, edge, misfits_at, outside
from rulebridge.formats.sql.reader.script import Script
from rulebridge.formats.sql.reader.values import WrappedColumn
from rulebridge.formats.sql.vocabulary import DIALECTS
from rulebridge.model import (
    Attribute,
    Compare,
    Condition,
    Domain,
    Inline,
    Kind,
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
from rulebridge.model.formulas import Formula, Reference
from rulebridge.model.retyping import as_domain
from rulebridge.model.tidy import NEVER, always_if, tidy
from rulebridge.model.value_set import SimpleTest, passes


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
    LIKE = (
        (Domain.TEXT,),
        ("sqlite",),
        "rules test {} in its exact letter case, and SQLite's LIKE ignores that",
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
    """Collects the discrepancies that affect the file's tests, to report them as caveats."""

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
        #: Other caveats, each with its first place.
        self._others: dict[str, Node] = {}

    def caveat(self, message: str, node: Node) -> None:
        self._others.setdefault(message, node)

    def see_value(self, column: WrappedColumn, node: Node) -> None:
        """Record the discrepancies of a column in a formula, a comparison or an answer."""
        if not column.hides_blanks:
            for each in (Discrepancy.EMPTY_TEXT, Discrepancy.NAN, Discrepancy.EMPTY_CELL):
                self.add(each, column.name, node)
        if column.domain is None and not column.is_computed:
            self.add(Discrepancy.TIME_OF_DAY, column.name, node)

    @contextmanager
    def apart(self) -> Iterator[None]:
        """For a condition of its own, which may stand inside a formula in another."""
        outer = self._pending, self._guards
        self._pending, self._guards = [], {}
        try:
            yield
        finally:
            self._pending, self._guards = outer

    def see(self, column: WrappedColumn, test: SimpleTest, node: Node) -> SimpleTest:
        """Record the values on which the database may judge `test` otherwise. Returns `test`."""
        blanks = [] if column.hides_blanks else self._on_blanks(column, test)
        self._pending += [(each, column.name, node) for each in blanks]
        if not blanks and not passes(test, None):
            self._guards[id(test)] = test
        if isinstance(test, OneOf) and not column.is_exact:
            self.add(Discrepancy.COLLATION, column.name, node)
        if column.domain is None and not (column.is_computed or isinstance(test, Missing)):
            if isinstance(test, OneOf) or test.op in (Op.GT, Op.LE):
                self.add(Discrepancy.TIME_OF_DAY, column.name, node)
            if any(isinstance(v, int | float) and float32(v) != v for v in values_in(test)):
                self.add(Discrepancy.FLOAT32, column.name, node)
        return test

    def _on_blanks(self, column: WrappedColumn, test: SimpleTest) -> list[Discrepancy]:
        """The discrepancies for each blank on which the test gives another result than on NULL."""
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

    def report(self, source: Source, model: Model) -> None:
        for message, node in self._others.items():
            source.caveat(edge(node), message)
        domains = {
            **model.inputs,
            **{n: a.domain for n, a in model.chain.attribute.items() if n in model.chain.giver},
        }
        for discrepancy, places in self._found.items():
            names = [name for name in places if domains.get(name) in discrepancy.domains]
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

    def __init__(self, columns: Columns, discrepancies: Discrepancies, dialect: str) -> None:
        # SQLite compares a time as text.
        self._has_timestamps = dialect != "sqlite"
        self._columns, self._discrepancies = columns, discrepancies
        #: Columns that this condition compares with ''.
        self._with_empty: dict[str, Node] = {}

    @contextmanager
    def apart(self) -> Iterator[None]:
        """All that is read inside this is `settled` together."""
        outer, self._with_empty = self._with_empty, {}
        try:
            with self._discrepancies.apart():
                yield
                self._discrepancies.end_condition(empty_as_null=self._with_empty)
        finally:
            self._with_empty = outer

    def operand(self, column: WrappedColumn, node: Node, *, has_blanks: bool = True) -> Formula:
        """A test that no blank passes does not ask whether the column `has_blanks`."""
        if isinstance(column.name, Inline):
            assert isinstance(column.name.definition, Formula)
            return column.name.definition
        if has_blanks:
            self._discrepancies.see_value(column, node)
        is_open = not (column.is_computed or self._columns.known(column.name))
        if is_open and column.domain not in (None, Domain.ANY):
            self._columns.declared[column.name] = Attribute(column.name, Kind(column.domain))
        return Reference(column.name)

    def related(self, left: WrappedColumn, op: Op, right: WrappedColumn, node: Node) -> Condition:
        if left.marked != right.marked:
            raise Refused(node, f"only one side is given a final `{MARK}` here", "add it to both")
        if not (left.is_exact or right.is_exact):
            for side in (left, right):
                self._discrepancies.add(Discrepancy.COLLATION, side.name, node)
        with misfits_at(node):
            return formulas.compare(self.operand(left, node), op, self.operand(right, node)).true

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
            self._with_empty[column.name] = node
        return self._discrepancies.see(column, OneOf(column.name, typed, negated), node)

    def compared(self, column: WrappedColumn, op: Op, value: Value, node: Node) -> Condition:
        if op in (Op.EQ, Op.NE):
            return self.among(column, [value], op is Op.NE, node)
        value = self._typed(column, value, node)
        if isinstance(value, str):
            value = as_domain(
                without_midnight(value) if self._has_timestamps else value, Domain.DATE
            )
        if isinstance(value, str) and not isinstance(as_domain(value[:10], Domain.DATE), str):
            message = f"{quote(column.name)} is compared with a time of day, which rules lack"
            raise BeyondRules(node, message, "write the date alone, as 'YYYY-MM-DD'")
        if isinstance(value, str):
            message = f"{quote(column.name)} is put in alphabetical order, which rules do not know"
            raise BeyondRules(
                node, message, "list the values with IN, or write a date as 'YYYY-MM-DD'"
            )
        return self._discrepancies.see(column, Compare(column.name, op, value), node)

    def settled(self, condition: Condition) -> Condition:
        """A whole condition that names '' can be kept if it treats that as it treats NULL."""
        for name, node in self._with_empty.items():
            if _assuming(condition, name, "") != _assuming(condition, name, None):
                message = f"this tells empty text from NULL in {quote(name)}, and rules do not"
                help = f"treat them alike, as in NULLIF({name}, '') IS NULL"
                raise BeyondRules(node, message, help)
        return map_tests(condition, _without_empty_text) if self._with_empty else condition

    def _domain(self, column: WrappedColumn) -> Domain | None:
        known = None if column.is_computed else self._columns.known(column.name)
        # A cast to BOOLEAN makes true of any number but 0.
        if known and column.domain in (None, Domain.BOOLEAN):
            return known.domain
        return column.domain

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


def _assuming(condition: Condition, name: str, value: str | None) -> Condition:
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

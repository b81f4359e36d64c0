"""The type of each column, which decides what a test on it means."""

import ast
from datetime import date
from functools import cached_property
from itertools import pairwise

from rulebridge._support.diagnostics import listing, quote
from rulebridge.formats.python.reader.scope import ColumnExpression, Scope
from rulebridge.formats.reading.columns import Columns
from rulebridge.formats.reading.source import Refused, Source
from rulebridge.model import Attribute, Domain, Kind, Value, canonical, domain_of
from rulebridge.model.retyping import as_domain


class Types:
    def __init__(self, columns: Columns, scope: Scope, function: ast.FunctionDef) -> None:
        self._columns, self._scope, self._function = columns, scope, function
        self._used: dict[str, Domain] = {}
        #: Whether the code has a column's days as `date` or as ISO text.
        self._days: dict[str, type] = {}
        self._guessed: list[str] = []
        #: Columns of days in which the code does not rule out a time of day.
        self._timed: dict[str, None] = {}

    def declare(self, name: str, domain: Domain) -> None:
        """What the code makes sure of overrules a tag."""
        known = self._columns.known(name)
        if known is None or known.domain is not domain:
            self._columns.declared[name] = Attribute(name, Kind(domain.value))

    def has_levels(self, name: str) -> bool:
        attribute = self._columns.known(name)
        return bool(attribute and attribute.values)

    def _known(self, column: ColumnExpression) -> Domain | None:
        if column.domain or column.name in self._used:
            return column.domain or self._used[column.name]
        attribute = self._columns.known(column.name)
        return attribute.domain if attribute else None

    def use(self, column: ColumnExpression, domain: Domain, node: ast.expr) -> None:
        known = self._known(column)
        if known not in (None, domain):
            raise Refused(
                node,
                f"{quote(column.name)} holds {known} values, but is tested as {domain} here",
                "compare it with a value of its own type",
            )
        self._used[column.name] = domain

    def comparand(
        self, column: ColumnExpression, value: Value, node: ast.expr, *, ordered: bool = False
    ) -> Value:
        """The value as rules have it. Python finds values of two types unequal; rules refuse."""
        known, written = self._known(column), type(value)
        if known is Domain.BOOLEAN and value in (0, 1):
            value = bool(value)
        elif not column.domain:
            day = as_domain(value, Domain.DATE)
            if day is not value and (known or self._compared.get(column.name)) is Domain.DATE:
                value = day
        self.use(column, domain_of(value), node)
        if isinstance(value, date):
            self.declare(column.name, Domain.DATE)
            if Domain.DATE not in (column.domain, column.likely):
                self._timed[column.name] = None
            if not column.domain and self._days.setdefault(column.name, written) is not written:
                message = f"{quote(column.name)} is tested both as text and as a date"
                raise Refused(node, message, "write all its days in one way")
        if ordered and isinstance(value, str | bool):
            how = "text by the alphabet" if isinstance(value, str) else "False and True as numbers"
            help = f"list the values of {quote(column.name)} that you mean, after `in`"
            raise Refused(node, f"Python orders {how}, which rules do not", help)
        if isinstance(value, int) and float(value) != value:
            help = "rules compare numbers as 64-bit floats: use text for a long code"
            raise Refused(node, "this number is too long to be compared exactly", help)
        return canonical(value)

    def for_truth(self, column: ColumnExpression) -> Domain:
        """The type of a column that stands alone as a condition."""
        domain = self._known(column) or self._compared.get(column.name) or column.likely
        if domain is None:
            self._guessed.append(column.name)
            domain = Domain.BOOLEAN
        self._used[column.name] = domain
        self.declare(column.name, domain)
        return domain

    @cached_property
    def _compared(self) -> dict[str, Domain]:
        """What the function compares each column with, also further down."""
        found: dict[str, Domain] = {}
        for node in ast.walk(self._function):
            if isinstance(node, ast.Compare):
                ordered = isinstance(node.ops[0], ast.Lt | ast.LtE | ast.Gt | ast.GtE)
                for pair in pairwise([node.left, *node.comparators]):
                    self._note(found, *pair, ordered=ordered)
            elif isinstance(node, ast.Match):
                for part in (part for case in node.cases for part in ast.walk(case.pattern)):
                    if isinstance(part, ast.MatchValue):
                        self._note(found, node.subject, part.value, ordered=False)
        return found

    def _note(
        self, found: dict[str, Domain], left: ast.expr, right: ast.expr, *, ordered: bool
    ) -> None:
        try:
            column, values = self._meaning_ahead(left), self._meaning_ahead(right)
        except Refused:
            return
        if not isinstance(column, ColumnExpression):
            column, values = values, column
        for value in values if isinstance(values, tuple) else [values]:
            if isinstance(column, ColumnExpression) and isinstance(value, Value):
                # ISO text sorts as its days do.
                if ordered and isinstance(as_domain(value, Domain.DATE), date):
                    found[column.name] = Domain.DATE
                found.setdefault(column.name, domain_of(value))

    def _meaning_ahead(self, node: ast.expr) -> object:
        """A name that is only set further down stands for what it will be set to."""
        if isinstance(node, ast.Name) and node.id not in self._scope.bound:
            node = self._scope.assigned.get(node.id, node)
        return self._scope.meaning(node)

    def report(self, source: Source) -> None:
        if self._guessed:
            names = listing(map(quote, self._guessed))
            source.caveat(
                None, f"read as true or false, as the code does not show the type: {names}"
            )
        if self._timed:
            names = listing(map(quote, self._timed))
            message = f"rules count a timestamp in {names} as its day, and the code does not"
            source.caveat(None, message)

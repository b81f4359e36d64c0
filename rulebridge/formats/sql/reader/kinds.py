"""What the code shows of an expression's type. SQL's arithmetic depends on it."""

from collections.abc import Sequence
from enum import IntEnum

from sqlglot import exp

from rulebridge.formats.sql.reader.constants import WHOLE_TYPES, cast_domain, constant, numeric
from rulebridge.formats.sql.reader.guards import guarded
from rulebridge.formats.sql.reader.names import Names
from rulebridge.formats.sql.reader.nodes import (
    CASTS,
    Meaning,
    Node,
    Role,
    Type,
    arguments,
    bare,
    called,
    meaning_of,
    operands,
)
from rulebridge.formats.sql.reader.script import Script
from rulebridge.formats.sql.reader.shapes import fallbacks, is_predicate, results
from rulebridge.formats.sql.vocabulary import DIALECTS
from rulebridge.model import Domain


class Kind(IntEnum):
    """Where two meet in an expression, it has the later one."""

    NULL = 0
    TRUTH = 1
    #: Whole numbers that the code spells out, and sums of them.
    POINTS = 2
    WHOLE = 3
    #: Such as a column, which may hold whole numbers, decimals or anything else.
    UNKNOWN = 4
    DECIMAL = 5
    DOUBLE = 6
    DATE = 7


_OF_DOMAIN = {Domain.NUMBER: Kind.DOUBLE, Domain.DATE: Kind.DATE, Domain.BOOLEAN: Kind.TRUTH}
_OF_THEIR_OPERAND = exp.Neg, exp.Abs, exp.Floor, exp.Ceil, exp.Round, exp.Nanvl, exp.Sign


class Kinds:
    def __init__(self, script: Script, names: Names) -> None:
        self._script, self._names = script, names
        self._dialect = DIALECTS[script.dialect]
        #: With each node, which keeps its id from being used again.
        self._known: dict[int, tuple[Node, Kind]] = {}

    def of(self, node: Node) -> Kind:
        node = bare(node)
        if node is None or type(node) is exp.Null:
            return Kind.NULL
        if id(node) not in self._known:
            self._known[id(node)] = node, self._worked_out(node)
        return self._known[id(node)][1]

    def is_span(self, node: Node) -> bool:
        """Whether it takes one date from another. The type of one of them may be unknown."""
        if type(node) is not exp.Sub or type(bare(node.expression)) is exp.Interval:
            return False
        return set(map(self.of, arguments(node))) - {Kind.UNKNOWN} == {Kind.DATE}

    def _worked_out(self, node: Node) -> Kind:
        kind = type(node)
        if meaning := meaning_of(node):
            return self._of_name(meaning)
        if (guard := guarded(node, self._script)) and guard[0].domain in _OF_DOMAIN:
            return _OF_DOMAIN[guard[0].domain]
        if kind is exp.Boolean or is_predicate(node):
            return Kind.TRUTH
        if isinstance(node, CASTS):
            return self._of_cast(node)
        if type(constant(node)) is int:
            return Kind.POINTS
        if kind is exp.Literal and not node.is_string:
            form = "1e0" if "e" in node.this.lower() else "1.0"
            return Kind.DOUBLE if form in self._dialect.double_literals else Kind.DECIMAL
        if kind in _OF_THEIR_OPERAND:
            return max(Kind.WHOLE, self.of(node.this))
        if kind is exp.DateDiff:
            return Kind.WHOLE
        if called(node) == "JULIANDAY":
            return Kind.DOUBLE
        if kind in (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.SafeDivide):
            return self._of_operation(node)
        if kind in (exp.Least, exp.Greatest):
            return max(Kind.WHOLE, self._of_any(arguments(node)))
        return self._of_any([node.this] if kind is exp.Nullif else fallbacks(node) or results(node))

    def _of_name(self, meaning: Meaning) -> Kind:
        if meaning.role is Role.STEP:
            kind = self.of(meaning.node)
            return Kind.WHOLE if kind is Kind.POINTS else kind
        if (domain := self._names.domain_of(meaning)) in (Domain.DATE, Domain.BOOLEAN):
            return _OF_DOMAIN[domain]
        return Kind.UNKNOWN

    def _of_any(self, nodes: Sequence[Node]) -> Kind:
        found = set(map(self.of, nodes)) - {Kind.NULL}
        kind = max(found, default=Kind.UNKNOWN)
        # SQLite gives each value as it is, where others convert them all to one type.
        is_mixed = kind is Kind.DOUBLE and len(found) > 1 and self._script.dialect == "sqlite"
        return Kind.UNKNOWN if is_mixed else kind

    def _of_cast(self, node: Node) -> Kind:
        if (domain := cast_domain(node)) or not isinstance(node, exp.Cast):
            return _OF_DOMAIN.get(domain or Domain.DATE, Kind.UNKNOWN)
        if node.to.this in WHOLE_TYPES:
            is_spelt_out = node.this.is_string or self.of(node.this) <= Kind.POINTS
            return Kind.POINTS if is_spelt_out else Kind.WHOLE
        return Kind.DECIMAL if node.to.this is Type.DECIMAL else Kind.UNKNOWN

    def _of_operation(self, node: Node) -> Kind:
        if self.is_span(node):
            return Kind.WHOLE
        parts = list(operands(node, type(node)))
        kind = max(Kind.POINTS, *map(self.of, parts))
        is_multiple = type(node) is exp.Mul and sum(numeric(own) is None for own in parts) == 1
        if type(node) in (exp.Add, exp.Sub) or is_multiple:
            return kind
        if type(node) is exp.Mul or not self._script.sure or self._dialect.drops_remainders:
            return max(kind, Kind.WHOLE)
        return Kind.DOUBLE if self._dialect.divides_as_doubles else max(kind, Kind.DECIMAL)

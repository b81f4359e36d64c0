"""What the code shows of an expression's type. SQL's arithmetic depends on it."""

from enum import IntEnum

from sqlglot import exp

from rulebridge.formats.sql.reader.guards import guarded
from rulebridge.formats.sql.reader.names import Names
from rulebridge.formats.sql.reader.nodes import (
    WHOLE_TYPES,
    Node,
    Role,
    Type,
    arguments,
    bare,
    called,
    cast_domain,
    fallbacks,
    is_predicate,
    meaning_of,
    operands,
    results,
)
from rulebridge.formats.sql.reader.script import Script
from rulebridge.formats.sql.vocabulary import DIALECTS
from rulebridge.model import Domain


class Kind(IntEnum):
    """Where two meet in an expression, it has the later one."""

    NULL = 0
    TRUTH = 1
    WHOLE = 2
    #: Such as a column, which may hold whole numbers, decimals or anything else.
    UNKNOWN = 3
    DECIMAL = 4
    DOUBLE = 5
    DATE = 6


_OF_DOMAIN = {Domain.NUMBER: Kind.DOUBLE, Domain.DATE: Kind.DATE, Domain.BOOLEAN: Kind.TRUTH}
_OF_THEIR_OPERAND = (
    exp.Neg,
    exp.Abs,
    exp.Floor,
    exp.Ceil,
    exp.Round,
    exp.Nullif,
    exp.Nanvl,
    exp.Sign,
)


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

    def _worked_out(self, node: Node) -> Kind:
        kind = type(node)
        if meaning := meaning_of(node):
            if meaning.role is Role.STEP:
                return self.of(meaning.node)
            domain = self._names.domain_of(meaning)
            if domain in (Domain.DATE, Domain.BOOLEAN):
                return _OF_DOMAIN[domain]
            return Kind.WHOLE if type(meaning.node) is exp.Count else Kind.UNKNOWN
        if (guard := guarded(node, self._script)) and guard[0].domain in _OF_DOMAIN:
            return _OF_DOMAIN[guard[0].domain]
        if kind is exp.Boolean or is_predicate(node):
            return Kind.TRUTH
        if kind is exp.Literal and not node.is_string:
            return self._of_literal(node.this)
        if isinstance(node, exp.Cast | exp.Date | exp.TsOrDsToDate):
            return self._of_cast(node)
        if kind in _OF_THEIR_OPERAND:
            return self.of(node.this)
        if kind is exp.DateDiff:
            return Kind.WHOLE
        if called(node) == "JULIANDAY":
            return Kind.DOUBLE
        if kind in (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.SafeDivide):
            return self._of_operation(node)
        picked = arguments(node) if kind in (exp.Least, exp.Greatest) else fallbacks(node)
        found = set(map(self.of, picked or results(node))) - {Kind.NULL}
        # SQLite gives each value as it is, where others convert them all to one type.
        is_as_it_is = self._script.dialect == "sqlite" and Kind.DATE not in found
        return (min if is_as_it_is else max)(found, default=Kind.UNKNOWN)

    def _of_literal(self, digits: str) -> Kind:
        if digits.isdigit():
            return Kind.WHOLE
        form = "1e0" if "e" in digits.lower() else "1.0"
        return Kind.DOUBLE if form in self._dialect.double_literals else Kind.DECIMAL

    def _of_cast(self, node: Node) -> Kind:
        if (domain := cast_domain(node)) or not isinstance(node, exp.Cast):
            return _OF_DOMAIN.get(domain or Domain.DATE, Kind.UNKNOWN)
        if node.to.this in WHOLE_TYPES:
            return Kind.WHOLE
        return Kind.DECIMAL if node.to.this is Type.DECIMAL else Kind.UNKNOWN

    def _of_operation(self, node: Node) -> Kind:
        if type(node) is exp.Sub and {self.of(own) for own in arguments(node)} == {Kind.DATE}:
            return Kind.WHOLE
        kind = max(Kind.WHOLE, *map(self.of, operands(node, type(node))))
        if type(node) in (exp.Div, exp.SafeDivide) and self._script.sure:
            if self._dialect.divides_as_doubles:
                return Kind.DOUBLE
            return kind if self._dialect.drops_remainders else max(kind, Kind.DECIMAL)
        return kind

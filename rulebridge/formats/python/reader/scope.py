"""What an expression stands for, at some statement of a function."""

from __future__ import annotations

import ast
import sys
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import date
from math import nan
from typing import TYPE_CHECKING, Any

from rulebridge._support.diagnostics import quote
from rulebridge.formats.python.reader.arithmetic import FUNCTIONS, Arithmetic
from rulebridge.formats.python.reader.conditions import ConditionReader, is_condition
from rulebridge.formats.python.reader.defaults import Defaults
from rulebridge.formats.python.reader.facts import Known, Nonzero, known_from
from rulebridge.formats.python.reader.meanings import (
    Added,
    Arm,
    Choice,
    Given,
    Listed,
    Meaning,
    Node,
    Row,
    Table,
    Test,
    Varying,
    content,
    is_blank,
    is_constant,
    is_number,
    latest,
    wrappers,
)
from rulebridge.formats.python.reader.module import Imported, undefined
from rulebridge.formats.python.reader.syntax import shown
from rulebridge.formats.reading.lowering import count_tests
from rulebridge.formats.reading.source import Misfit, Refused
from rulebridge.model import Condition, Domain, Value, domain_of
from rulebridge.model.formulas import Reference
from rulebridge.model.tidy import ALWAYS

if TYPE_CHECKING:
    from rulebridge.formats.python.reader.file import File

_NANS = ("math.nan", "numpy.nan", "numpy.NaN", "pandas.NA")
_FLOAT = "builtins.float"
_COLLECTIONS = frozenset(f"builtins.{name}" for name in ("frozenset", "set", "tuple", "list"))
_DATES = {"datetime.date": date, "datetime.date.fromisoformat": date.fromisoformat}
#: Each use of a name repeats its tests, so names for names could multiply them without end.
_MOST_NAMED_TESTS = 1000


class Scope(ABC):
    """There are no loops, so each expression is read once in each call of its function."""

    def __init__(self, file: File, function: ast.FunctionDef | None, known: Known) -> None:
        self.file, self.module = file, file.module
        #: What the local names stand for, at the statement that is being read.
        self.bound: dict[str, Meaning] = {}
        self.known = known
        #: Whether a named number is to become a `let`.
        self.keeps_names = True
        #: An assignment anywhere in a function hides the module's name in all of it.
        self._locals = file.module.names_in(function).local if function else Counter[str]()
        self._meanings: dict[ast.expr, Meaning] = {}

    @abstractmethod
    def called(self, node: ast.Call, function: ast.FunctionDef) -> Meaning:
        """What a call of one of the module's own functions gives."""

    def path(self, node: ast.expr) -> str | None:
        """Where a name, or a name with dots, was imported from."""
        match node:
            case ast.Name(name):
                found = self.bound.get(name) if name in self._locals else self.module.meaning(name)
                return found.path if isinstance(found, Imported) else None
            case ast.Attribute(owner, name) if path := self.path(owner):
                return f"{path}.{name}"
        return None

    def own_function(self, node: ast.expr) -> ast.FunctionDef | None:
        is_global = isinstance(node, ast.Name) and node.id not in self._locals
        return self.module.functions.get(getattr(node, "id", "")) if is_global else None

    @contextmanager
    def where(self, condition: Condition) -> Iterator[None]:
        before = self.known
        self.known |= known_from(condition)
        yield
        self.known = before

    def assured(self, value: Varying) -> Varying:
        """With what is known of it here."""
        is_present = value.is_present or value.name in self.known
        # A default may be 0.
        is_kept = is_present or all(map(is_blank, value.blanks))
        is_nonzero = value.is_nonzero or (is_kept and Nonzero(value.name) in self.known)
        if (is_present, is_nonzero) == (value.is_present, value.is_nonzero):
            return value
        return replace(value, is_present=is_present, is_nonzero=is_nonzero)

    def given(self, node: ast.expr) -> Given:
        found = self.lazy(node)
        if isinstance(inner := latest(found), Varying) and isinstance(inner.formula, Reference):
            found = self.assured(inner)
        elif isinstance(inner, Test) and count_tests(inner.truth.true) > _MOST_NAMED_TESTS:
            message = f"this name stands for over {_MOST_NAMED_TESTS:,} tests"
            raise Refused(node, message, "write them where they are used")
        return Given(found, node)

    def lazy(self, node: ast.expr) -> Meaning:
        """Its meaning, in which no variable has been made a step yet."""
        if node not in self._meanings:
            self.file.budget.spend(node)
            try:
                self._meanings[node] = self._read(node)
            except Misfit as error:
                raise Refused(node, *error.args) from None
        return self._meanings[node]

    def resolved(self, lazy: Meaning, node: Node) -> Meaning:
        return self.file.steps.resolved(lazy, node)

    def meaning(self, node: ast.expr) -> Meaning:
        """A constant, a `Varying`, a `Test`, a `Row`, a `Table` or a tuple."""
        return self.resolved(self.lazy(node), node)

    def test(self, node: ast.expr) -> Test:
        try:
            return ConditionReader(self).read(node)
        except Misfit as error:
            raise Refused(node, *error.args) from None

    def named_number(self, lazy: Meaning) -> Varying | None:
        """The `let` for a constant number that has a name."""
        named = [given for given in wrappers(lazy) if given.name]
        if not (named and self.keeps_names and is_number(latest(lazy))):
            return None
        return self.file.steps.let(named[-1])

    def domain(self, lazy: Meaning) -> Domain | None:
        """Its likely type, as far as that shows without making a step of it."""
        match found := latest(lazy):
            case Varying():
                return self.file.types.likely(found)
            case Test():
                return Domain.BOOLEAN
            case Added(is_list=False):
                return Domain.NUMBER
            case Choice([first, *_]):
                return self.domain(first.then)
        return domain_of(found) if is_constant(found) and found is not None else None

    def value(self, node: ast.expr) -> Value | None:
        found = content(self.lazy(node))
        if not isinstance(found, Value | None):
            help = "write a number, text in quotes, True, False, or date(2024, 1, 31)"
            raise Refused(node, f"{shown(node)} is not a plain value", help)
        return found

    def plain(self, node: ast.expr) -> Value:
        if (found := self.value(node)) is None:
            raise Refused(node, f"{shown(node)} is not a value", "write one")
        return found

    def text(self, node: ast.expr) -> str:
        if not isinstance(found := self.meaning(node), str) or not found:
            raise Refused(node, f"{shown(node)} is not a name", "write one in quotes")
        return found

    def number(self, node: ast.expr) -> float:
        found: float = self.meaning(node)
        if not is_number(found):
            raise Refused(node, f"{shown(node)} is not a number", "write one")
        return found

    def weight(self, node: ast.expr, least: int = 1) -> int:
        return whole_weight(self.lazy(node), node, least)

    def is_nan(self, node: ast.expr) -> bool:
        """Whether this is `np.nan` or the like."""
        return self._float_of(node) == "nan" or self.path(node) in _NANS

    def _is_infinite(self, node: ast.expr) -> bool:
        return "inf" in self._float_of(node) or self.path(node) in ("math.inf", "numpy.inf")

    def _float_of(self, node: ast.expr) -> str:
        """The text in `float("...")`, if this is such a call."""
        match node:
            case ast.Call(called, [ast.Constant(str(text))]) if self.path(called) == _FLOAT:
                return text.lower()
        return ""

    def _read(self, node: ast.expr) -> Meaning:
        match node:
            case ast.Constant(int() | float() as size) if size > sys.float_info.max:
                raise Refused(node, "this number is too large", "stay within 1e308")
            case ast.Constant(str() | int() | float() | None as value):
                return value
            case _ if self.is_nan(node):
                return nan
            case _ if self._is_infinite(node):
                raise Refused(node, "rules have no infinity", "write a large number, such as 1e300")
            case ast.Name():
                return self.variable(node)
            case ast.Tuple(members):
                return tuple(map(self.member, members))
            case ast.List(members) | ast.Set(members):
                return Listed(map(self.member, members))
            case ast.Dict():
                return self._table(node)
            case ast.Subscript(owner, key):
                return self._item(node, owner, key)
            case ast.Attribute(ast.BinOp(end, ast.Sub(), start), "days"):
                return Arithmetic(self).days(node, end, start)
            case ast.Attribute(ast.Name() as owner, name) if not self.path(owner):
                if self.is_row(owner) and self.file.rows_have_fields:
                    return column(name)
            case ast.BoolOp(ast.Or()) if (
                found := Defaults(self).either(node)
            ) is not NotImplemented:
                return found
            case _ if is_condition(self, node):
                return self.test(node)
            case ast.IfExp():
                return Defaults(self).filled_by(node) or self._conditional(node)
            case ast.Call():
                return self._call(node)
            case ast.BinOp() | ast.UnaryOp():
                return Arithmetic(self).expression(node)
            case ast.JoinedStr():
                message = f"rules cannot put text together, as {shown(node)} does"
                raise Refused(node, message, "write a fixed text")
        message = f"{shown(node)} is neither a column nor a plain value"
        raise Refused(node, message, "use one of those, or work it out as a column of its own")

    def _table(self, node: ast.Dict) -> Table:
        items: dict[Value | None, Meaning] = {}
        for key, value in zip(node.keys, node.values, strict=True):
            if key:
                items[self.value(key)] = self.member(value)
            elif isinstance(other := content(self.lazy(value)), Table):
                items |= other.items
            else:
                raise Refused(value, f"the keys of {shown(value)} are not known", "write them out")
        return Table(items)

    def member(self, node: ast.expr) -> Meaning:
        found = self.lazy(node)
        is_single = isinstance(inner := latest(found), Varying) and not inner.is_list
        return self.given(node).meaning if is_single else found

    def variable(self, node: ast.Name) -> Meaning:
        name = node.id
        if name not in self._locals:
            return self.file.constant(node)
        found = self.bound.get(name)
        if name not in self.bound or isinstance(found, Imported):
            message = f"{quote(name)} has no one value at this point"
            raise Refused(node, message, "set it above this line, for all rows that get here")
        assert isinstance(found, Given)
        if not found.is_set:
            message = f"{quote(name)} may not have been set here"
            raise Refused(node, message, "add an `else`, or set it first")
        return found

    def _conditional(self, node: ast.IfExp) -> Meaning:
        arms, before = [], self.known
        rest: ast.expr = node
        while isinstance(rest, ast.IfExp):
            truth = self.test(rest.test).truth
            with self.where(truth.true):
                arms.append(Arm(truth.true, self.given(rest.body)))
            self.known |= known_from(truth.false)
            rest = rest.orelse
        arms.append(Arm(ALWAYS, self.given(rest)))
        self.known = before
        return Choice(arms, sure=True)

    def is_row(self, node: ast.expr) -> bool:
        return isinstance(node, ast.Name) and isinstance(content(self.bound.get(node.id)), Row)

    def _item(self, node: ast.expr, owner: ast.expr, key: ast.expr) -> Meaning:
        if self.is_row(owner):
            return column(self.text(key))
        found = self.lazy(owner)
        if isinstance(table := content(found), Table):
            if isinstance(chosen := self.meaning(key), Varying):
                if not (chosen.classes and chosen.classes <= table.items.keys()):
                    message = f"the code raises an error on a key that {shown(owner)} lacks; in "
                    self.file.doubts.add(message + "the rules, the value is missing there", node)
                return self._looked_up(node, table, key, nan)
        elif not isinstance(table, tuple | Choice):
            message = f"{shown(node)} is neither a column nor a plain value"
            raise Refused(node, message, "only a row, a tuple or a dict can be indexed")
        return self.file.steps.part(found, self.value(key), node)

    def _looked_up(self, node: ast.expr, table: Table, key: ast.expr, other: Meaning) -> Meaning:
        if is_constant(found := self.meaning(key)):
            return table.items.get(found, other)
        arms = []
        for own, value in table.items.items():
            test = ast.copy_location(ast.Compare(key, [ast.Eq()], [ast.Constant(own)]), node)  # type: ignore[arg-type]
            arms.append(Arm(self.test(test).truth.true, Given(value, node)))
        if other is nan and self.domain(Choice(arms)) is not Domain.NUMBER:
            other = None
        return Choice([*arms, Arm(ALWAYS, Given(other, node))], sure=True)

    def _call(self, node: ast.Call) -> Meaning:
        path = self.path(node.func)
        if function := self.own_function(node.func):
            return self.called(node, function)
        match node:
            case ast.Call(ast.Attribute(owner, "get"), [key, *rest], []) if len(rest) <= 1:
                if self.is_row(owner):
                    return column(self.text(key)).with_default(self._default(rest))
                if not path and isinstance(table := content(self.lazy(owner)), Table):
                    return self._looked_up(node, table, key, self.lazy(rest[0]) if rest else None)
            case ast.Call(_, [], []) if path in _COLLECTIONS:
                return Listed()
            case ast.Call(_, [members], []) if path in _COLLECTIONS:
                if isinstance(values := self.meaning(members), tuple):
                    return Listed(values)
            case ast.Call(_, [], words) if path == "builtins.dict" and all(w.arg for w in words):
                return Table({word.arg: self.member(word.value) for word in words})
            case _ if path in FUNCTIONS:
                return Arithmetic(self).function(node, str(path))
            case _ if path in _DATES:
                make: Any = _DATES[str(path)]
                named = {str(word.arg): self.value(word.value) for word in node.keywords}
                try:
                    return make(*map(self.value, node.args), **named)
                except (TypeError, ValueError, OverflowError):
                    message = f"{shown(node)} is not a day of the calendar"
                    raise Refused(node, message, "write it like date(2024, 1, 31)") from None
        self.require_defined(node)
        help = "work it out beforehand, as a column of its own"
        raise Refused(node, f"rules cannot hold the call {shown(node)}", help)

    def _default(self, nodes: Sequence[ast.expr]) -> Value | None:
        return self.value(nodes[0]) if nodes else None

    def require_defined(self, code: Node) -> None:
        for node in ast.walk(code):
            match node:
                case ast.Name(name, ast.Load()) if name not in self._locals:
                    if not self.module.is_defined(name):
                        raise undefined(node)


def column(name: str, likely: Domain | None = None) -> Varying:
    return Varying(Reference(name), likely=likely, is_column=True)


def whole_weight(lazy: Meaning, node: ast.AST, least: int = 1) -> int:
    if type(found := content(lazy)) is not int or found < least:
        message = f"the weight in {shown(node)} is not a whole number from {least} up"
        raise Refused(node, message, "rules have only whole weights: scale them all up")
    return found

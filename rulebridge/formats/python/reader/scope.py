"""What an expression stands for, at some statement of a function."""

from __future__ import annotations

import ast
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import date
from math import nan
from typing import TYPE_CHECKING, Any

from rulebridge._support.diagnostics import quote
from rulebridge.formats.python.reader.arithmetic import Arithmetic
from rulebridge.formats.python.reader.conditions import ConditionReader, is_condition
from rulebridge.formats.python.reader.defaults import filled_by, first_or_second
from rulebridge.formats.python.reader.facts import Known, known_from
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
    is_constant,
    is_number,
    latest,
    wrappers,
)
from rulebridge.formats.python.reader.module import Imported
from rulebridge.formats.python.reader.syntax import arguments, defaults, shown, unfit_call
from rulebridge.formats.reading.lowering import count_tests
from rulebridge.formats.reading.source import Misfit, Refused
from rulebridge.model import Condition, Domain, Value, domain_of
from rulebridge.model.formulas import Absent, Day, Function, Number, Reference
from rulebridge.model.tidy import ALWAYS

if TYPE_CHECKING:
    from rulebridge.formats.python.reader.file import File

_NANS = ("math.nan", "numpy.nan", "numpy.NaN", "pandas.NA")
_COLLECTIONS = frozenset(f"builtins.{name}" for name in ("frozenset", "set", "tuple", "list"))
_DATES = {"datetime.date": date, "datetime.date.fromisoformat": date.fromisoformat}
#: Each use of a name repeats its tests, so names for names could multiply them without end.
_MOST_NAMED_TESTS = 1000
_MOST_CALLERS = 30


class Scope:
    """There are no loops, so each expression is read once in each call of its function."""

    def __init__(self, file: File, function: ast.FunctionDef | None, known: Known) -> None:
        self.file, self.module, self.function = file, file.module, function
        #: What the local names stand for, at the statement that is being read.
        self.bound: dict[str, Meaning] = {}
        self.known = known
        #: Whether a named number is to become a `let`.
        self.keeps_names = True
        #: An assignment anywhere in a function hides the module's name in all of it.
        self.locals = file.module.locals[function] if function else Counter[str]()
        self._meanings: dict[ast.expr, Meaning] = {}

    def path(self, node: ast.expr) -> str | None:
        """Where a name, or a name with dots, was imported from."""
        match node:
            case ast.Name(name):
                found = self.bound.get(name) if name in self.locals else self.module.meaning(name)
                return found.path if isinstance(found, Imported) else None
            case ast.Attribute(owner, name) if path := self.path(owner):
                return f"{path}.{name}"
        return None

    @contextmanager
    def where(self, condition: Condition) -> Iterator[None]:
        before = self.known
        self.known |= known_from(condition)
        yield
        self.known = before

    def assured(self, value: Varying) -> Varying:
        """With what is known of it here."""
        return replace(value, is_present=True) if value.name in self.known else value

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
                found = self._read(node)
            except Misfit as error:
                raise Refused(node, *error.args) from None
            match found:
                case Varying(Absent(), [blank, *_]):
                    found = blank
                case Varying(Number(constant) | Day(constant)):
                    found = constant
            self._meanings[node] = found
        return self._meanings[node]

    def meaning(self, node: ast.expr) -> Meaning:
        """A constant, a `Varying`, a `Test`, a `Row`, a `Table` or a tuple."""
        return self.file.steps.resolved(self.lazy(node), node)

    def test(self, node: ast.expr) -> Test:
        return ConditionReader(self).read(node)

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
            case Added(start=Given()):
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

    def text(self, node: ast.expr) -> str:
        if not isinstance(found := self.meaning(node), str) or not found:
            raise Refused(node, f"{shown(node)} is not a name", "write one in quotes")
        return found

    def is_nan(self, node: ast.expr) -> bool:
        """Whether this is `np.nan` or the like."""
        match node:
            case ast.Call(called, [ast.Constant(str(text))]) if text.lower() == "nan":
                return self.path(called) == "builtins.float"
        return self.path(node) in _NANS

    def _read(self, node: ast.expr) -> Meaning:
        match node:
            case ast.Constant(int() | float() as size) if size > sys.float_info.max:
                raise Refused(node, "this number is too large", "stay within 1e308")
            case ast.Constant(str() | int() | float() | None as value):
                return value
            case _ if self.is_nan(node):
                return nan
            case ast.Name(name):
                return (
                    self.variable(name, node) if name in self.locals else self.file.constant(node)
                )
            case ast.Tuple(members):
                return tuple(map(self.member, members))
            case ast.List(members) | ast.Set(members):
                return Listed(map(self.member, members))
            case ast.Dict(keys, values) if None not in keys:
                pairs = zip(filter(None, keys), values, strict=True)
                return Table({self.value(key): self.member(value) for key, value in pairs})
            case ast.Subscript(owner, key):
                return self._item(node, owner, key)
            case ast.Attribute(ast.BinOp(end, ast.Sub(), start), "days"):
                arithmetic = Arithmetic(self)
                dates = [arithmetic.operand(self.lazy(d), node, Domain.DATE) for d in (start, end)]
                return arithmetic.formula(Function.DAYS, Domain.DATE, dates, node)
            case ast.Attribute(ast.Name() as owner, name) if not self.path(owner):
                if self.is_row(owner) and self.file.rows_have_fields:
                    return column(name)
            case ast.BoolOp(ast.Or()) if chosen := first_or_second(self, node):
                return chosen
            case _ if is_condition(self, node):
                return self.test(node)
            case ast.IfExp():
                return filled_by(self, node) or self._conditional(node)
            case ast.Call():
                return self._call(node)
            case ast.BinOp(left, operator, right):
                return Arithmetic(self).binary(node, self.lazy(left), operator, right)
            case ast.UnaryOp(ast.USub()):
                return Arithmetic(self).negated(node)
            case ast.UnaryOp(ast.UAdd(), ast.Constant(int() | float()) as number):
                return self.lazy(number)
            case ast.JoinedStr():
                message = f"rules cannot put text together, as {shown(node)} does"
                raise Refused(node, message, "write a fixed text")
        message = f"{shown(node)} is neither a column nor a plain value"
        raise Refused(node, message, "use one of those, or work it out as a column of its own")

    def member(self, node: ast.expr) -> Meaning:
        found = self.lazy(node)
        is_single = isinstance(inner := latest(found), Varying) and not inner.is_list
        return self.given(node).meaning if is_single else found

    def variable(self, name: str, node: Node) -> Given:
        found = self.bound.get(name)
        if not (isinstance(found, Given) and found.is_set):
            message = f"{quote(name)} may not have been set here"
            raise Refused(node, message, "set it above this line, for all rows that get here")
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
        if isinstance(table := content(found), Table) and not is_constant(self.meaning(key)):
            message = f"the code raises an error on any key that {shown(owner)} lacks; in the "
            self.file.doubts.add(message + "rules, the value is missing there", node)
            return self._looked_up(node, table, key, nan)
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
        path, functions = self.path(node.func), self.module.functions
        match node:
            case ast.Call(ast.Name(name)) if name in functions and name not in self.locals:
                return self._called(node, functions[name])
            case ast.Call(ast.Attribute(owner, "get"), [key, *rest], []) if len(rest) <= 1:
                if self.is_row(owner):
                    return column(self.text(key)).with_default(self.value(*rest) if rest else None)
                if not path and isinstance(table := content(self.lazy(owner)), Table):
                    return self._looked_up(node, table, key, self.lazy(rest[0]) if rest else None)
            case ast.Call(_, [members], []) if path in _COLLECTIONS:
                if isinstance(values := self.meaning(members), tuple):
                    return Listed(values)
            case ast.Call(_, _, []) if formula := Arithmetic(self).function(node, str(path)):
                return formula
            case _ if path in _DATES:
                make: Any = _DATES[str(path)]
                named = {str(word.arg): self.value(word.value) for word in node.keywords}
                try:
                    return make(*map(self.value, node.args), **named)
                except (TypeError, ValueError, OverflowError):
                    message = f"{shown(node)} is not a day of the calendar"
                    raise Refused(node, message, "write it like date(2024, 1, 31)") from None
        root = getattr(node.func, "value", node.func)
        if isinstance(root, ast.Name) and root.id not in self.locals:
            self.module.require_defined(root)
        raise unfit_call(node)

    def _called(self, node: ast.Call, function: ast.FunctionDef) -> Meaning:
        """What a call of one of the module's own functions gives."""
        file = self.file
        if function.name in file.helpers:
            return file.helpers[function.name](self, node)
        if function in file.callers or len(file.callers) > _MOST_CALLERS:
            message = f"{quote(function.name)} calls itself, or is too many calls deep"
            raise Refused(node, message, "write its steps out")
        bound = {name: file.top.lazy(own) for name, own in defaults(function).items()}
        bound |= {name: self.member(own) for name, own in arguments(node, function).items()}
        key = function, *((name, type(own), own) for name, own in bound.items())
        if key not in file.calls or not file.calls[key][0] <= self.known:
            frame = file.frame(file, function, self.known)
            frame.bound = {name: Given(own, node) for name, own in bound.items()}
            file.callers.append(function)
            answer = frame.result()
            file.callers.pop()
            # A function that only returns a number gives it no name worth a `let`.
            name = None if is_constant(content(answer)) else function.name.strip("_") or None
            file.calls[key] = self.known, Given(answer, node, name=name)
        return file.calls[key][1]


def column(name: str, likely: Domain | None = None) -> Varying:
    return Varying(Reference(name), likely=likely, is_column=True)

"""What an expression inside a function stands for: a column, or a plain value."""

import ast
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from enum import IntEnum
from math import nan
from typing import Any

from rulebridge._support.diagnostics import quote
from rulebridge.formats.python.reader.module import (
    COLLECTIONS,
    DATES,
    Module,
    parameters,
    undefined,
)
from rulebridge.formats.python.reader.syntax import assignment, shown, statements_in
from rulebridge.formats.reading.lowering import Truth
from rulebridge.formats.reading.source import Refused
from rulebridge.model import Domain, Value, domain_of

#: Functions that ask for a missing value, and their answer on one.
PANDAS = {
    "pandas.isna": True,
    "pandas.isnull": True,
    "pandas.notna": False,
    "pandas.notnull": False,
}
ASKS_FOR_NAN = {**PANDAS, "math.isnan": True, "numpy.isnan": True}
_NANS = ("math.nan", "numpy.nan", "numpy.NaN", "pandas.NA")
_SAME: dict[type, bool] = {ast.Is: True, ast.Eq: True, ast.IsNot: False, ast.NotEq: False}
#: Stands for any value that is not missing.
_PRESENT = object()


class Blank(IntEnum):
    """The ways in which a row can lack a value. Rules do not tell them apart, but code can."""

    NONE = 0
    ABSENT = 1
    EMPTY = 2
    NAN = 3


@dataclass(frozen=True)
class ColumnExpression:
    """An expression that gives a column's value, and perhaps a default where that is missing."""

    name: str
    #: What the expression gives for each `Blank`.
    blanks: tuple[object, ...] = (None, None, "", nan)
    #: The type that the code itself makes sure of, and the one that it only suggests.
    domain: Domain | None = None
    likely: Domain | None = None

    def with_default(self, default: Value | None) -> "ColumnExpression":
        likely = self.likely or (None if default is None else domain_of(default))
        return replace(self, blanks=(None, default, "", nan), likely=likely)


@dataclass(frozen=True)
class Named:
    """A condition in a local variable. `a and b` need not give True or False itself."""

    truth: Truth
    is_bool: bool


class Row:
    """The parameter that holds all columns."""


class Scope:
    def __init__(self, module: Module, function: ast.FunctionDef | None = None) -> None:
        self.module = module
        #: What the local names stand for, at the statement that is being read.
        self.bound: dict[str, Any] = {}
        #: An export's functions that check a value: the type, and what a missing value becomes.
        self.checkers: Mapping[str, tuple[Domain | None, object]] = {}
        self.rows_have_fields = False
        #: An assignment anywhere in a function hides the module's name in all of it.
        self.assigned: dict[str, ast.expr] = {}
        self._locals: set[str] = set()
        if function:
            self.assigned = dict(filter(None, map(assignment, statements_in(function.body))))
            self._locals = {*self.assigned, *(each.arg for each in parameters(function))}
        self.outer: Scope = Scope(module) if function else self
        self._constants: dict[str, Any] = {}

    def path(self, node: ast.expr) -> str | None:
        root = node
        while isinstance(root, ast.Attribute):
            root = root.value
        return None if getattr(root, "id", None) in self._locals else self.module.path(node)

    def meaning(self, node: ast.expr) -> Any:
        """A `ColumnExpression`, `Named` or `Row`, a value, None, or a tuple of values."""
        match node:
            case ast.Name(name):
                return self.bound[name] if name in self.bound else self._global(node)
            case ast.Constant(int() | float() as size) if size > sys.float_info.max:
                raise Refused(node, "this number is too large", "stay within 1e308")
            case ast.Constant(str() | int() | float() | None as value):
                return value
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                if type(number := self.meaning(operand)) in (int, float):
                    return -number if isinstance(sign, ast.USub) else number
            case ast.Tuple(members) | ast.List(members) | ast.Set(members):
                return tuple(map(self.value, members))
            case ast.Subscript(row, key) if self._is_row(row):
                return ColumnExpression(self.text(key))
            case ast.Attribute(row, name) if self._is_row(row) and self.rows_have_fields:
                return ColumnExpression(name)
            case ast.BoolOp(ast.Or(), [first, second]):
                if column := self._filled(self.meaning(first), self.meaning(second)):
                    return column
            case ast.IfExp() if column := self._filled_by(node):
                return column
            case ast.Call():
                return self._call(node)
            case ast.BinOp(op=ast.BitAnd() | ast.BitOr()):
                message = "`&` and `|` join pandas columns, not the conditions of one row"
                raise Refused(node, message, "write `and` and `or`")
            case ast.BinOp():
                help = "compare one column with a plain value; work out anything else beforehand"
                raise Refused(node, f"rules have no arithmetic such as {shown(node)}", help)
        message = f"{shown(node)} is neither a column nor a plain value"
        raise Refused(node, message, "use one of those, or work it out as a column of its own")

    def value(self, node: ast.expr) -> Value | None:
        found = self.meaning(node)
        if not isinstance(found, Value | None):
            help = "write a number, text in quotes, True, False, or date(2024, 1, 31)"
            raise Refused(node, f"{shown(node)} is not a plain value", help)
        return found

    def text(self, node: ast.expr) -> str:
        if not isinstance(found := self.meaning(node), str) or not found:
            raise Refused(node, f"{shown(node)} is not a name", "write one in quotes")
        return found

    def number(self, node: ast.expr) -> float:
        found: float = self.meaning(node)
        if type(found) not in (int, float):
            raise Refused(node, f"{shown(node)} is not a number", "write one")
        return found

    def weight(self, node: ast.expr, least: int = 1) -> int:
        if type(found := self.meaning(node)) is not int or found < least:
            message = f"{shown(node)} is not a whole number from {least} up"
            raise Refused(node, message, "rules have only whole weights: scale them all up")
        return found

    def is_nan(self, node: ast.expr) -> bool:
        """Whether this is `np.nan` or the like."""
        match node:
            case ast.Call(function, [ast.Constant(str(text))], []):
                return self.path(function) == "builtins.float" and text.lower() == "nan"
        return self.path(node) in _NANS

    def _filled_by(self, node: ast.IfExp) -> ColumnExpression | None:
        """`0 if x is None else x`, or the same the other way round."""
        if ast.IfExp in (type(node.body), type(node.orelse)):
            return None
        for kept, filler in (node.orelse, node.body), (node.body, node.orelse):
            with suppress(Refused):
                column = self.meaning(kept)
                value = self.value(filler) if isinstance(column, ColumnExpression) else None
                # The answer of the test that leads to the filler.
                fills = filler is node.body
                if value is None or self._holds_on(_PRESENT, node.test, column) == fills:
                    continue
                blanks = tuple(
                    value if self._holds_on(blank, node.test, column) == fills else blank
                    for blank in column.blanks
                )
                likely = column.likely or domain_of(value)
                return ColumnExpression(column.name, blanks, column.domain, likely)
        return None

    def _holds_on(self, cell: object, test: ast.expr, column: ColumnExpression) -> bool:
        """The answer of a test that only asks whether `column` is missing."""
        match test:
            case ast.UnaryOp(ast.Not(), operand):
                return not self._holds_on(cell, operand, column)
            case ast.BoolOp(connective, operands):
                answers = [self._holds_on(cell, each, column) for each in operands]
                return any(answers) if isinstance(connective, ast.Or) else all(answers)
            case ast.Compare(left, [op], [ast.Constant(None | "" as blank)]):
                if type(op) in _SAME and self.meaning(left) == column:
                    return (cell == blank) == _SAME[type(op)]
            case ast.Call(function, [argument], []) if self.meaning(argument) == column:
                if (path := self.path(function)) in ASKS_FOR_NAN:
                    return (cell is None or cell != cell) == ASKS_FOR_NAN[path]
        raise Refused(test, f"{shown(test)} is no test for a missing value", "write `x is None`")

    def is_function(self, node: ast.expr) -> bool:
        """Whether this names one of the module's own functions."""
        name = getattr(node, "id", None)
        return name in self.module.functions and name not in self._locals

    def _is_defined(self, name: str) -> bool:
        return name in self._locals or self.module.meaning(name) is not None

    def _is_row(self, node: ast.expr) -> bool:
        return isinstance(node, ast.Name) and isinstance(self.bound.get(node.id), Row)

    def _global(self, node: ast.Name) -> Any:
        if node.id in self._locals:
            message = f"{quote(node.id)} has no one value at this point"
            raise Refused(node, message, "set it once, above this line and outside any `if`")
        if self.outer is not self:
            return self.outer.meaning(node)
        if node.id not in self._constants:
            found = self.module.meaning(node.id)
            if found is None:
                raise undefined(node)
            if not isinstance(found, ast.expr):
                message = f"this file does not give {quote(node.id)} a plain value"
                raise Refused(node, message, "write the value here, or set it at the top")
            self._constants[node.id] = self.meaning(found)
        return self._constants[node.id]

    @staticmethod
    def _filled(column: object, filler: object) -> ColumnExpression | None:
        """`x or 0`. With `x or 5`, a value that is there, 0, would change too."""
        if not isinstance(column, ColumnExpression) or not isinstance(filler, Value):
            return None
        domain = domain_of(filler)
        if (filler and not isinstance(filler, str | date)) or column.domain not in (None, domain):
            return None
        return ColumnExpression(
            column.name, tuple(blank or filler for blank in column.blanks), domain
        )

    def _call(self, node: ast.Call) -> Any:
        path = self.path(node.func)
        match node:
            case ast.Call(ast.Attribute(row, "get"), [key, *rest], []) if self._is_row(row):
                if len(rest) <= 1:
                    column = ColumnExpression(self.text(key))
                    return column.with_default(self.value(rest[0]) if rest else None)
            case ast.Call(ast.Name(name), [given, *rest], []) if name in self.checkers:
                domain, blank = self.checkers[name]
                if not self.is_function(node.func):
                    raise undefined(ast.copy_location(ast.Name(name), node))
                column = self.meaning(given)
                # A function that checks a type is also given the column's name, for its message.
                others = [self.value(each) for each in rest]
                fits = len(others) == (1 if domain else 0)
                if (
                    fits
                    and isinstance(column, ColumnExpression)
                    and column.domain in (None, domain)
                ):
                    return self._checked(node, column, domain, blank)
            case ast.Call(_, [], []) if path in COLLECTIONS:
                return ()
            case ast.Call(_, [members], []) if path in COLLECTIONS:
                if isinstance(values := self.meaning(members), tuple):
                    return values
            case _ if path in DATES:
                make: Any = date if path == "datetime.date" else date.fromisoformat
                named = {str(word.arg): self.value(word.value) for word in node.keywords}
                try:
                    return make(*map(self.value, node.args), **named)
                except (TypeError, ValueError, OverflowError):
                    message = f"{shown(node)} is not a day of the calendar"
                    raise Refused(node, message, "write it like date(2024, 1, 31)") from None
        root = node.func.value if isinstance(node.func, ast.Attribute) else node.func
        if isinstance(root, ast.Name) and not self._is_defined(root.id):
            raise undefined(root)
        help = "work it out beforehand, as a column of its own"
        raise Refused(node, f"rules cannot hold the call {shown(node)}", help)

    @staticmethod
    def _checked(
        node: ast.Call, column: ColumnExpression, domain: Domain | None, blank: object
    ) -> ColumnExpression:
        """The column after one of an export's checks, which turns what is missing into `blank`."""
        given = [
            each for each in column.blanks if isinstance(each, Value) and each not in ("", nan)
        ]
        if domain and any(domain_of(each) is not domain for each in given):
            message = f"the default for {quote(column.name)} is not of the column's type"
            raise Refused(node, message, "leave the default out")
        blanks = tuple(each if each in given else blank for each in column.blanks)
        return ColumnExpression(column.name, blanks, domain)

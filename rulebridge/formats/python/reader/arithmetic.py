"""Python's arithmetic as formulas. NaN passes through it as a missing number does in rules."""

from __future__ import annotations

import ast
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import date
from functools import reduce
from typing import TYPE_CHECKING

from rulebridge.formats.python.reader.facts import Nonzero
from rulebridge.formats.python.reader.meanings import (
    Blank,
    Entry,
    Meaning,
    Node,
    Test,
    Varying,
    content,
    entries_of,
    is_blank,
    is_number,
)
from rulebridge.formats.python.reader.syntax import shown
from rulebridge.formats.reading import formulas
from rulebridge.formats.reading.formulas import call, choice, formula_of, negative, operation
from rulebridge.formats.reading.lowering import Truth
from rulebridge.formats.reading.source import Refused
from rulebridge.model import Domain
from rulebridge.model.formulas import Absent, Formula, Function, Operator
from rulebridge.model.tidy import ALWAYS

if TYPE_CHECKING:
    from rulebridge.formats.python.reader.scope import Scope

OPERATORS = {
    ast.Add: Operator.ADD,
    ast.Sub: Operator.SUBTRACT,
    ast.Mult: Operator.MULTIPLY,
    ast.Div: Operator.DIVIDE,
}
_EXTREMES = {"builtins.min": Function.MIN, "builtins.max": Function.MAX}
_OF_ONE_NUMBER: Mapping[str, Callable[[Formula], Formula]] = {
    "builtins.float": lambda x: x,
    "builtins.abs": lambda x: call(Function.ABS, x),
    "builtins.round": formulas.half_to_even,
    "builtins.int": formulas.truncated,
    "math.floor": lambda x: call(Function.FLOOR, x),
    "math.ceil": formulas.ceiling,
}


def computed(formula: Formula, *operands: Varying, domain: Domain = Domain.NUMBER) -> Varying:
    """A formula that has a value wherever these operands do."""
    blank = math.nan if domain is Domain.NUMBER else None
    is_present = bool(operands) and all(operand.is_present for operand in operands)
    return Varying(formula, (blank,) * len(Blank), domain, is_present=is_present)


class Arithmetic:
    def __init__(self, scope: Scope) -> None:
        self._scope, self._file = scope, scope.file

    def required(self, value: Varying, node: Node) -> Varying:
        """An operand of something that raises an error on None."""
        if not value.is_present and value.blanks[Blank.NONE] is None:
            self._file.doubts.raises_on_none(value.name, node)
            default = value.blanks[Blank.ABSENT]
            value = replace(value, blanks=(default, *value.blanks[1:]))
        return self._file.steps.filled(value, node)

    def operand(
        self, lazy: Meaning, node: Node, domain: Domain = Domain.NUMBER, *, takes_none: bool = False
    ) -> Varying:
        """A number or a date, as a formula. A condition counts as 1 or 0."""
        found = self._scope.named_number(lazy) or self._file.steps.resolved(lazy, node)
        if isinstance(found, Test) and domain is Domain.NUMBER:
            return replace(
                computed(choice(self._file.steps.boolean(found, node).true, 1, 0)), is_present=True
            )
        if isinstance(found, Varying) and not found.is_list:
            self._file.types.use(found, domain, node)
            steady = self._file.steps.filled if takes_none else self.required
            return steady(self._scope.assured(found), node)
        if isinstance(found, date if domain is Domain.DATE else int | float) and found == found:
            return Varying(formula_of(found), domain=domain, is_present=True)
        if found is None and not takes_none:
            self._file.doubts.add("the code raises an error on None, and the rules do not", node)
        if found is None or found != found:
            return computed(Absent(), domain=domain)
        help = "a formula can work on numbers, and take the days between two dates"
        raise Refused(node, f"{shown(node)} needs a {domain}, and has something else", help)

    def negated(self, node: ast.UnaryOp) -> Meaning:
        if is_number(inner := self._scope.lazy(node.operand)):
            return -inner
        number = self.operand(inner, node)
        return computed(negative(number.formula), number)

    def binary(self, node: Node, left: Meaning, op: ast.operator, right: ast.expr) -> Varying:
        if type(op) not in (*OPERATORS, ast.FloorDiv, ast.Mod, ast.Pow):
            help = "use `+`, `-`, `*` and `/`; join one row's conditions with `and`, `or` and `not`"
            raise Refused(node, f"rules have no operator as in {shown(node)}", help)
        first = self.operand(left, node)
        if isinstance(op, ast.Div):
            return self._quotient(node, first, right)
        if type(op) in OPERATORS:
            second = self.operand(self._scope.lazy(right), node)
            formula = operation(first.formula, OPERATORS[type(op)], second.formula)
            return computed(formula, first, second)
        other = self._scope.meaning(right)
        if isinstance(op, ast.Pow) and other == 2:
            self._file.doubts.add(formulas.SQUARE_CAVEAT, node)
            return computed(operation(first.formula, Operator.MULTIPLY, first.formula), first)
        if isinstance(op, ast.Pow) or not is_number(other) or other % 1 or other < 1:
            help = "write `** 2`, or `//` or `%` with a whole number from 1 up"
            raise Refused(node, f"rules cannot work out {shown(node)}", help)
        # With a whole divisor, no quotient is rounded up to a whole number.
        times = call(Function.FLOOR, operation(first.formula, Operator.DIVIDE, other))
        if isinstance(op, ast.FloorDiv):
            return computed(times, first)
        whole = operation(other, Operator.MULTIPLY, times)
        return computed(operation(first.formula, Operator.SUBTRACT, whole), first)

    def _quotient(self, node: Node, first: Varying, right: ast.expr) -> Varying:
        """`a / (b or nan)` is the division of rules, which gives a missing number for a zero."""
        scope, is_guarded = self._scope, False
        match right:
            case ast.BoolOp(ast.Or(), [divisor, last]) if scope.is_nan(last):
                right, is_guarded = divisor, True
            case _ if scope.is_nan(right):
                right, is_guarded = ast.copy_location(ast.Constant(0), right), True
        second = self.operand(scope.lazy(right), node, takes_none=is_guarded)
        quotient = operation(first.formula, Operator.DIVIDE, second.formula)
        if self._is_nonzero(right, second):
            return computed(quotient, first, second)
        if not is_guarded:
            message = f"the code raises an error if {shown(right)} is 0; in the rules, the "
            self._file.doubts.add(message + "quotient is missing there", node)
        return computed(quotient)

    def _is_nonzero(self, node: ast.expr, divisor: Varying) -> bool:
        match node:
            case ast.BoolOp(ast.Or(), [*_, ast.Constant(last)]):
                return bool(last)
        if formulas.is_kept_positive(divisor.formula):
            return True
        found = self._scope.meaning(node)
        if isinstance(found, Varying) and (found.is_present or all(map(is_blank, found.blanks))):
            return Nonzero(found.name) in self._scope.known
        return is_number(found) and found != 0

    def function(self, node: ast.Call, path: str) -> Varying | None:
        """The call, if it is one that a formula can stand for."""
        if path not in (*_OF_ONE_NUMBER, *_EXTREMES, "builtins.len", "builtins.sum"):
            return None
        arguments = list(map(self._scope.lazy, node.args))
        if len(arguments) == 1 and (entries := entries_of(arguments[0], node)):
            return self._total(node, path, entries)
        if path in _EXTREMES and len(arguments) > 1:
            # Python's `min` and `max` pass on a NaN that comes first, and overlook any other.
            first, *others = (self.operand(own, node) for own in arguments)
            rest = (own.formula if own.is_present else _or_else(own, first) for own in others)
            return computed(call(_EXTREMES[path], first.formula, *rest), first)
        if path == "builtins.round" and len(arguments) == 2 and type(content(arguments[1])) is int:
            message = "with digits, `round` may take a half towards zero, and rules take it away"
            self._file.doubts.add(message, node)
            number = self.operand(arguments[0], node)
            return computed(call(Function.ROUND, number.formula, content(arguments[1])), number)
        if path not in _OF_ONE_NUMBER or len(arguments) != 1:
            return None
        number = self.operand(arguments[0], node)
        if not (number.is_present or path in ("builtins.float", "builtins.abs")):
            message = f"{shown(node.func)} raises an error on NaN; in the rules, its result is "
            self._file.doubts.add(message + "missing there", node)
        return computed(_OF_ONE_NUMBER[path](number.formula), number)

    def _total(self, node: ast.Call, path: str, entries: Sequence[Entry]) -> Varying | None:
        """The `len` or the `sum` of a list."""
        if path not in ("builtins.len", "builtins.sum"):
            return None
        terms = [self.operand(1 if path == "builtins.len" else own.given, node) for own in entries]
        if path == "builtins.sum" and len(terms) > 2:
            self._file.doubts.add("`sum` is read as `+`, whose last digit may differ", node)
        parts = (
            choice(e.condition or ALWAYS, t.formula, 0) for e, t in zip(entries, terms, strict=True)
        )
        return computed(reduce(lambda a, b: operation(a, Operator.ADD, b), parts), *terms)

    def formula(
        self, function: Function, domain: Domain, arguments: Sequence[Meaning], node: Node
    ) -> Varying:
        """Code that does just what a function of rule text does, on operands of this type."""
        takes_none = domain is Domain.DATE
        operands = [self.operand(own, node, domain, takes_none=takes_none) for own in arguments]
        formula = call(function, *(own.formula for own in operands))
        needed = operands[-1:] if function is Function.IF_MISSING else operands
        is_span = function in (Function.DAYS, Function.YEARS)
        return computed(formula, *needed, domain=Domain.NUMBER if is_span else domain)

    def points(self, node: ast.expr) -> list[tuple[Truth, int]]:
        """The members of `sum([a, 2 * b])` or `a + b`, if they are conditions with weights."""
        scope, members = self._scope, list[ast.expr]()
        match node:
            case ast.Call(function, [ast.List(listed) | ast.Tuple(listed)], []):
                members = listed if scope.path(function) == "builtins.sum" else []
            case ast.BinOp(_, ast.Add()):
                while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
                    members.append(node.right)
                    node = node.left
                members = [node, *reversed(members)]
        terms = [self._weighted(member) for member in members]
        domains = {scope.domain(scope.lazy(test)) for test, _ in terms}
        if domains - {None} != {Domain.BOOLEAN}:
            return []
        return [
            (self._file.steps.boolean(scope.test(test), test), weight) for test, weight in terms
        ]

    def _weighted(self, node: ast.expr) -> tuple[ast.expr, int]:
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult):
            for factor, test in (node.left, node.right), (node.right, node.left):
                weight = content(self._scope.lazy(factor))
                if type(weight) is int and weight >= 0:
                    return test, weight
        return node, 1


def _or_else(value: Varying, other: Varying) -> Formula:
    return call(Function.IF_MISSING, value.formula, other.formula)

"""The ways in which code puts another value in place of a missing one."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from typing import TYPE_CHECKING

from rulebridge.formats.python.reader.arithmetic import Arithmetic, computed
from rulebridge.formats.python.reader.conditions import ASKS_FOR_NAN, is_condition
from rulebridge.formats.python.reader.meanings import (
    Arm,
    Choice,
    Meaning,
    Varying,
    is_blank,
    is_constant,
    latest,
)
from rulebridge.formats.reading.formulas import call
from rulebridge.model import Domain, Value, domain_of
from rulebridge.model.formulas import Function
from rulebridge.model.tidy import ALWAYS

if TYPE_CHECKING:
    from rulebridge.formats.python.reader.scope import Scope

_SAME: dict[type, bool] = {ast.Is: True, ast.Eq: True, ast.IsNot: False, ast.NotEq: False}
#: Stands for any value that is not missing.
_PRESENT = object()


class Defaults:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    def either(self, node: ast.BoolOp) -> Meaning:
        """`x or y` as a value. If it is rather a condition, the result is `NotImplemented`."""
        scope, (left, right, *more) = self._scope, node.values
        if any(is_condition(scope, own) and not _is_or(own) for own in node.values):
            return NotImplemented
        if more:
            right = ast.copy_location(ast.BoolOp(node.op, [right, *more]), node)
        first, second = scope.meaning(left), latest(scope.lazy(right))
        if is_constant(first) and not isinstance(first, bool):
            return scope.lazy(left if first else right)
        if not isinstance(first, Varying) or first.is_list:
            return NotImplemented
        domain = scope.file.types.known(first) or scope.domain(second) or first.likely
        # With `x or 5`, a value that is there, 0, changes too.
        is_zero = is_constant(second) and second is not None and not second
        is_word = isinstance(second, str | date | None) and domain in (Domain.TEXT, Domain.DATE)
        if (is_zero or is_word) and (second is None or domain_of(second) is domain):
            return replace(
                first, blanks=tuple(own or second for own in first.blanks), domain=domain
            )
        if domain in (None, Domain.BOOLEAN):
            return NotImplemented
        if domain is Domain.DATE:
            arithmetic = Arithmetic(scope)
            days = [arithmetic.operand(d, node, domain, takes_none=True) for d in (first, second)]
            formula = call(Function.IF_MISSING, *(day.formula for day in days))
            return computed(formula, days[-1], domain=domain)
        scope.file.types.use(first, domain, node)
        holds = scope.test(left).truth.true
        with scope.where(holds):
            kept = scope.given(left)
        return Choice([Arm(holds, kept), Arm(ALWAYS, scope.given(right))], sure=True)

    def filled_by(self, node: ast.IfExp) -> Varying | None:
        """`0 if x is None else x`, or the same the other way round."""
        scope = self._scope
        asked = list(self._asked(node.test))
        if None in asked or len({ast.dump(own) for own in asked if own}) != 1:
            return None
        for kept, filler in (node.orelse, node.body), (node.body, node.orelse):
            if ast.dump(kept) != ast.dump(asked[0] or node) or not self._is_plain(filler):
                continue
            column, value = scope.meaning(kept), latest(scope.lazy(filler))
            # The answer of the test that leads to the filler.
            fills = filler is node.body
            if not isinstance(column, Varying) or not isinstance(value, Value | None):
                continue
            domain = None if value is None or is_blank(value) else domain_of(value)
            fits = domain is None or scope.file.types.known(column) in (None, domain)
            if fits and self._holds_on(_PRESENT, node.test) != fills:
                blanks = tuple(
                    value if self._holds_on(blank, node.test) == fills else blank
                    for blank in column.blanks
                )
                is_nonzero = column.is_nonzero and bool(value)
                likely = column.likely or domain
                return replace(column, blanks=blanks, likely=likely, is_nonzero=is_nonzero)
        return None

    def _is_plain(self, node: ast.expr) -> bool:
        """Whether it can be read before it is known which rows get to it."""
        match node:
            case ast.UnaryOp(_, ast.Constant()) | ast.Constant() | ast.Name():
                return True
            case ast.Call(function) if self._scope.path(function) == "datetime.date":
                return True
        return self._scope.is_nan(node)

    def _asked(self, test: ast.expr) -> Iterator[ast.expr | None]:
        """What each part of a test asks to be missing, or None if it asks something else."""
        match test:
            case ast.UnaryOp(ast.Not(), operand):
                yield from self._asked(operand)
            case ast.BoolOp(_, operands):
                for operand in operands:
                    yield from self._asked(operand)
            case ast.Compare(left, [op], [ast.Constant(None | "")]) if type(op) in _SAME:
                yield left
            case ast.Call(function, [argument], []) if self._scope.path(function) in ASKS_FOR_NAN:
                yield argument
            case _:
                yield None

    def _holds_on(self, cell: object, test: ast.expr) -> bool:
        match test:
            case ast.UnaryOp(_, operand):
                return not self._holds_on(cell, operand)
            case ast.BoolOp(connective, operands):
                answers = [self._holds_on(cell, each) for each in operands]
                return any(answers) if isinstance(connective, ast.Or) else all(answers)
            case ast.Compare(_, [op], [ast.Constant(blank)]):
                return (cell == blank) == _SAME[type(op)]
        assert isinstance(test, ast.Call)
        return (cell is None or cell != cell) == ASKS_FOR_NAN[str(self._scope.path(test.func))]


def _is_or(node: ast.expr) -> bool:
    return isinstance(node, ast.BoolOp) and isinstance(node.op, ast.Or)

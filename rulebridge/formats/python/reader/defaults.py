"""The ways in which code puts another value in place of a missing one."""

from __future__ import annotations

import ast
from dataclasses import replace
from datetime import date
from typing import TYPE_CHECKING

from rulebridge.formats.python.reader.arithmetic import Arithmetic
from rulebridge.formats.python.reader.conditions import ASKS_FOR_NAN, is_condition
from rulebridge.formats.python.reader.meanings import Arm, Choice, Given, Varying, is_blank, latest
from rulebridge.model import Domain, Value, domain_of
from rulebridge.model.formulas import Function
from rulebridge.model.tidy import ALWAYS

if TYPE_CHECKING:
    from rulebridge.formats.python.reader.scope import Scope

_SAME: dict[type, bool] = {ast.Is: True, ast.Eq: True, ast.IsNot: False, ast.NotEq: False}
#: Stands for any value that is not missing.
_PRESENT = object()


def first_or_second(scope: Scope, node: ast.BoolOp) -> Given | Varying | Choice | None:
    """`x or y` as a value, unless it is rather a condition."""
    left, right, *more = node.values
    if any(is_condition(scope, own) and not isinstance(own, ast.BoolOp) for own in node.values):
        return None
    if more:
        right = ast.copy_location(ast.BoolOp(node.op, [right, *more]), node)
    first, second = scope.meaning(left), latest(scope.lazy(right))
    if isinstance(first, Value | None) and not isinstance(first, bool):
        return Given(scope.lazy(left if first else right), node)
    if not isinstance(first, Varying) or first.is_list:
        return None
    domain = scope.file.types.known(first) or scope.domain(second) or first.likely
    # With `x or 5`, a value that is there, 0, changes too.
    is_zero = isinstance(second, Value) and not second
    is_word = isinstance(second, str | date | None) and domain in (Domain.TEXT, Domain.DATE)
    if (is_zero or is_word) and (second is None or domain_of(second) is domain):
        return replace(first, blanks=tuple(own or second for own in first.blanks), domain=domain)
    if domain in (None, Domain.BOOLEAN):
        return None
    if domain is Domain.DATE:
        return Arithmetic(scope).formula(Function.IF_MISSING, domain, [first, second], node)
    scope.file.types.use(first, domain, node)
    holds = scope.test(left).truth.true
    with scope.where(holds):
        kept = scope.given(left)
    return Choice([Arm(holds, kept), Arm(ALWAYS, scope.given(right))], sure=True)


def filled_by(scope: Scope, node: ast.IfExp) -> Varying | None:
    """`0 if x is None else x`, or the same the other way round."""
    for kept, filler, fills in (node.orelse, node.body, True), (node.body, node.orelse, False):
        if _holds(scope, node.test, kept, _PRESENT) in (None, fills):
            continue
        column, value = scope.meaning(kept), latest(scope.lazy(filler))
        if not isinstance(column, Varying) or not isinstance(value, Value | None):
            return None
        domain = None if value is None or is_blank(value) else domain_of(value)
        if domain is None or scope.file.types.known(column) in (None, domain):
            blanks = (
                value if _holds(scope, node.test, kept, blank) == fills else blank
                for blank in column.blanks
            )
            return replace(column, blanks=tuple(blanks), likely=column.likely or domain)
    return None


def _holds(scope: Scope, test: ast.expr, subject: ast.expr, cell: object) -> bool | None:
    """Its answer where `subject` is `cell`. None is for a test of more than that it is missing."""
    match test:
        case ast.UnaryOp(ast.Not(), operand):
            answer = _holds(scope, operand, subject, cell)
            return None if answer is None else not answer
        case ast.BoolOp(connective, operands):
            answers = [_holds(scope, own, subject, cell) for own in operands]
            joined = any(answers) if isinstance(connective, ast.Or) else all(answers)
            return None if None in answers else joined
        case ast.Compare(asked, [op], [ast.Constant(None | "" as blank)]) if type(op) in _SAME:
            answer = (cell == blank) == _SAME[type(op)]
        case ast.Call(function, [asked], []) if (path := scope.path(function)) in ASKS_FOR_NAN:
            answer = (cell is None or cell != cell) == ASKS_FOR_NAN[str(path)]
        case _:
            return None
    return answer if ast.dump(asked) == ast.dump(subject) else None

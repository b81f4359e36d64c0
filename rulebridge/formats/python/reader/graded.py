"""A call of `_relative`, under `policy closest`, as the similarity that it works out."""

import ast
from fractions import Fraction

from rulebridge.formats.python.reader.conditions import Conditions, Known
from rulebridge.formats.python.reader.scope import ColumnExpression, Scope
from rulebridge.formats.python.reader.syntax import shown
from rulebridge.formats.reading.graded import not_a_distance, read_cost
from rulebridge.formats.reading.source import Refused
from rulebridge.model import Domain, Similarity
from rulebridge.model.formulas import (
    Call,
    Choice,
    Formula,
    Function,
    Number,
    Operation,
    Operator,
    Reference,
)

_PARAMETERS = ("distances", "total", "by", "required")
_OPERATORS = {
    ast.Add: Operator.ADD,
    ast.Sub: Operator.SUBTRACT,
    ast.Mult: Operator.MULTIPLY,
    ast.Div: Operator.DIVIDE,
}
_FUNCTIONS: dict[str | None, Function] = {f"builtins.{name}": name for name in Function}


class Graded:
    def __init__(self, scope: Scope, conditions: Conditions) -> None:
        self._scope, self._conditions = scope, conditions

    def similarity(self, node: ast.expr) -> Similarity:
        match self._arguments(node):
            case {
                "distances": ast.List(costs),
                "total": total,
                "by": ast.Tuple([above, below]),
                **rest,
            }:
                test = rest.get("required")
                found = Similarity(
                    None if test is None else self._conditions.read(test, Known()),
                    tuple(read_cost(self._formula(cost)) for cost in costs),
                    self._threshold(above, below),
                )
                if self._scope.weight(total) != found.total:
                    message = "`total` is not the sum of the weights after `else`"
                    raise Refused(total, message, f"write total={found.total}")
                return found
        help = "write it like `_relative([0 if x == 1 else 1], total=1, by=(1, 1))`"
        raise Refused(node, f"cannot read the score {shown(node)}", help)

    def _arguments(self, node: ast.expr) -> dict[str, ast.expr]:
        """Those of a call of `_relative`, by name. Any other code has none."""
        match node:
            case ast.Call(ast.Name("_relative"), args, words) if self._scope.is_function(node.func):
                given = dict(zip(_PARAMETERS, args, strict=False))
                given |= {word.arg: word.value for word in words if word.arg in _PARAMETERS}
                if len(given) == len(args) + len(words):
                    return given
        return {}

    def _threshold(self, above: ast.expr, below: ast.expr) -> Fraction:
        denominator = self._scope.weight(below)
        threshold = Fraction(self._scope.weight(above, least=0), denominator)
        if threshold > 1:
            raise Refused(above, "the threshold `by` is above 1", "lower it")
        if threshold.denominator != denominator:
            message = "this threshold is not in lowest terms, so it rounds as no rule does"
            raise Refused(above, message, f"write by={threshold.as_integer_ratio()}")
        return threshold

    def _formula(self, node: ast.expr) -> Formula:
        match node:
            case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
                operands = self._formula(left), self._formula(right)
                return Operation(_OPERATORS[type(operator)], operands, origin=node)
            case ast.BinOp():
                raise not_a_distance(node)
            case ast.Call(called, args, []) if self._scope.path(called) in _FUNCTIONS:
                function = _FUNCTIONS[self._scope.path(called)]
                return Call(function, tuple(map(self._formula, args)), origin=node)
            case ast.IfExp():
                cases = []
                rest: ast.expr = node
                while isinstance(rest, ast.IfExp):
                    condition = self._conditions.read(rest.test, Known())
                    cases.append((condition, self._formula(rest.body)))
                    rest = rest.orelse
                return Choice(tuple(cases), self._formula(rest), origin=node)
        if isinstance(column := self._scope.meaning(node), ColumnExpression):
            self._conditions.types.use(column, Domain.NUMBER, node)
            return Reference(column.name, origin=node)
        return Number(self._scope.number(node), origin=node)

"""A call of `_relative`, under `policy closest`, as the similarity that it works out."""

import ast
from fractions import Fraction

from rulebridge.formats.python.reader.arithmetic import OPERATORS
from rulebridge.formats.python.reader.meanings import Varying, is_blank
from rulebridge.formats.python.reader.scope import Scope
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
    Reference,
)

_PARAMETERS = ("distances", "total", "by", "required")
_FUNCTIONS: dict[str | None, Function] = {f"builtins.{name}": name for name in Function}


class Graded:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    def similarity(self, node: ast.Call) -> Similarity:
        match self._arguments(node):
            case {
                "distances": ast.List(costs),
                "total": total,
                "by": ast.Tuple([above, below]),
                **rest,
            }:
                test = rest.get("required")
                # A member of `like` tests one attribute, so its thresholds stand in place.
                self._scope.keeps_names = not costs
                found = Similarity(
                    None if test is None else self._scope.test(test).truth.true,
                    tuple(read_cost(self._formula(cost)) for cost in costs),
                    self._threshold(above, below),
                )
                self._scope.keeps_names = True
                if self._scope.weight(total) != found.total:
                    message = "`total` is not the sum of the weights after `else`"
                    raise Refused(total, message, f"write total={found.total}")
                return found
        help = "write it like `_relative([0 if x == 1 else 1], total=1, by=(1, 1))`"
        raise Refused(node, f"cannot read the score {shown(node)}", help)

    @staticmethod
    def _arguments(node: ast.Call) -> dict[str, ast.expr]:
        given = dict(zip(_PARAMETERS, node.args, strict=False))
        given |= {word.arg: word.value for word in node.keywords if word.arg in _PARAMETERS}
        return given if len(given) == len(node.args) + len(node.keywords) else {}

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
            case ast.BinOp(left, operator, right) if type(operator) in OPERATORS:
                operands = self._formula(left), self._formula(right)
                return Operation(OPERATORS[type(operator)], operands, origin=node)
            case ast.BinOp():
                raise not_a_distance(node)
            case ast.Call(called, args, []) if self._scope.path(called) in _FUNCTIONS:
                function = _FUNCTIONS[self._scope.path(called)]
                return Call(function, tuple(map(self._formula, args)), origin=node)
            case ast.IfExp():
                cases = []
                rest: ast.expr = node
                while isinstance(rest, ast.IfExp):
                    condition = self._scope.test(rest.test).truth.true
                    cases.append((condition, self._formula(rest.body)))
                    rest = rest.orelse
                return Choice(tuple(cases), self._formula(rest), origin=node)
        if isinstance(column := self._scope.meaning(node), Varying):
            if not all(map(is_blank, column.blanks)):
                raise not_a_distance(node, "an attribute without a default")
            self._scope.file.types.use(column, Domain.NUMBER, node)
            return Reference(column.name, origin=node)
        return Number(self._scope.number(node), origin=node)

"""A call of `_relative`, under `policy closest`, as the similarity that it works out."""

import ast
import math
from fractions import Fraction

from rulebridge.formats.python.reader.conditions import Conditions, Known
from rulebridge.formats.python.reader.scope import Column, Scope
from rulebridge.formats.python.reader.syntax import Unreadable, shown
from rulebridge.model import Condition, Domain, Gap, Missing, Similarity, Term

_PARAMETERS = ("distances", "total", "by", "required")


class Graded:
    def __init__(self, scope: Scope, conditions: Conditions) -> None:
        self._scope, self._conditions = scope, conditions

    def similarity(self, node: ast.expr) -> Similarity:
        given: dict[str | None, ast.expr] = {}
        match node:
            case ast.Call(ast.Name("_relative"), args, words) if self._scope.is_function(node.func):
                given |= dict(zip(_PARAMETERS, args, strict=False))
                given |= {word.arg: word.value for word in words if word.arg in _PARAMETERS}
                given = given if len(given) == len(args) + len(words) else {}
        match given:
            case {"distances": ast.List(costs), "total": total, "by": ast.Tuple([above, below])}:
                test = given.get("required")
                found = Similarity(
                    None if test is None else self._conditions.read(test, Known()),
                    tuple(map(self._term, costs)),
                    self._threshold(above, below),
                )
                if self._scope.weight(total) != found.total:
                    message = "`total` is not the sum of the weights after `else`"
                    raise Unreadable(total, message, f"write total={found.total}")
                return found
        help = "write it like `_relative([0 if x == 1 else 1], total=1, by=(1, 1))`"
        raise Unreadable(node, f"cannot read the score {shown(node)}", help)

    def _threshold(self, above: ast.expr, below: ast.expr) -> Fraction:
        denominator = self._scope.weight(below)
        threshold = Fraction(self._scope.weight(above, least=0), denominator)
        if threshold > 1:
            raise Unreadable(above, "the threshold `by` is above 1", "lower it")
        if threshold.denominator != denominator:
            message = "this threshold is not in lowest terms, so it rounds as no rule does"
            raise Unreadable(above, message, f"write by={threshold.as_integer_ratio()}")
        return threshold

    def _term(self, node: ast.expr) -> Term:
        cases: list[tuple[Condition, float | Gap]] = []
        rest = node
        while isinstance(rest, ast.IfExp):
            condition = self._conditions.read(rest.test, Known())
            if isinstance(rest.body, ast.BinOp):
                gap = self._gap(rest.body)
                if cases or condition != Missing(gap.attribute, negated=True):
                    raise _no_distance(node)
                return Term(((condition, gap),), self._scope.weight(rest.orelse))
            cases.append((condition, self._scope.number(rest.body)))
            rest = rest.orelse
        if not cases:
            raise _no_distance(node)
        return Term(tuple(cases), self._scope.weight(rest))

    def _gap(self, node: ast.expr) -> Gap:
        match node:
            case ast.BinOp(ast.BinOp(factor, ast.Mult(), nearest), ast.Div(), widest):
                weight = self._scope.weight(factor)
            case ast.BinOp(nearest, ast.Div(), widest):
                weight = 1
            case _:
                raise _no_distance(node)
        match self._arguments(nearest, "min"):
            case [*gaps, cap] if self._scope.number(cap) == self._scope.number(widest):
                found = [self._interval(gap) for gap in gaps]
                if len({name for name, _ in found}) == 1:
                    intervals = tuple(sorted(interval for _, interval in found))
                    return Gap(found[0][0], intervals, self._scope.number(widest), weight)
        raise _no_distance(node)

    def _interval(self, node: ast.expr) -> tuple[str, tuple[float, float]]:
        """`abs(x - 3)`, or `max(1 - x, x - 5, 0)` with either end left out."""
        match self._arguments(node, "abs"), self._arguments(node, "max"):
            case [difference], _:
                name, _, point = self._difference(difference)
                return name, (point, point)
            case _, [*differences, zero] if self._scope.number(zero) == 0:
                sides = list(map(self._difference, differences))
                ends = {is_upper: end for _, is_upper, end in sides}
                if len(ends) == len(sides) and len({name for name, *_ in sides}) == 1:
                    return sides[0][0], (ends.get(False, -math.inf), ends.get(True, math.inf))
        raise _no_distance(node)

    def _difference(self, node: ast.expr) -> tuple[str, bool, float]:
        """The column, whether it stands first, and the number."""
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Sub):
            for one, other in (node.left, node.right), (node.right, node.left):
                if isinstance(column := self._scope.meaning(one), Column):
                    self._conditions.types.use(column, Domain.NUMBER, node)
                    return column.name, one is node.left, float(self._scope.number(other))
        raise _no_distance(node)

    def _arguments(self, node: ast.expr, function: str) -> list[ast.expr]:
        match node:
            case ast.Call(called, args, []) if self._scope.path(called) == f"builtins.{function}":
                return args
        return []


def _no_distance(node: ast.expr) -> Unreadable:
    help = "keep the form that it was exported in, or make this change in the rules"
    return Unreadable(node, f"{shown(node)} is not a distance that a rule can have", help)

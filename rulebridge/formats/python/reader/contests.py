"""The votes and the scores that an export lists under `policy vote` and `policy closest`."""

import ast
from collections.abc import Iterator, Sequence

from rulebridge._support.diagnostics import quote
from rulebridge.formats.python.reader.arithmetic import OPERATORS
from rulebridge.formats.python.reader.meanings import (
    Contender,
    Entry,
    Given,
    Meaning,
    Varying,
    content,
    is_blank,
    is_constant,
    is_number,
    latest,
)
from rulebridge.formats.python.reader.scope import Scope
from rulebridge.formats.python.reader.syntax import arguments, shown
from rulebridge.formats.reading.constants import require_total, threshold, whole
from rulebridge.formats.reading.graded import not_a_distance, read_cost
from rulebridge.formats.reading.source import Refused, refused_at
from rulebridge.model import VOTE, Domain, Policy, Similarity, Value
from rulebridge.model.formulas import Call, Choice, Formula, Function, Number, Operation, Reference
from rulebridge.model.tidy import ALWAYS

_FUNCTIONS: dict[str | None, Function] = {f"builtins.{name}": name for name in Function}


def contenders(
    policy: Policy,
    entries: Sequence[Entry],
    classes: Sequence[Value],
    width: int,
    returned: Sequence[int | None],
) -> Iterator[Contender]:
    """A vote is a class, a weight and a name. A score is a class, a name and a similarity.

    Outputs follow, up to `width` fields. `returned` says which of them the function gives.
    """
    for condition, given in entries:
        fields, node = content(given), given.node
        what = "a weight and its name" if policy is VOTE else "its name and `_relative(...)`"
        misfit = Refused(
            node, f"a rule here must give a class, {what}", "write it as the others are"
        )
        if not isinstance(fields, tuple) or len(fields) != width:
            raise misfit
        label, second, third = map(latest, fields[:3])
        if not is_constant(label) or is_blank(label):
            raise misfit
        results = tuple(None if position is None else fields[position] for position in returned)
        result = Given(results if len(results) > 1 else results[0], node, given.comments)
        if policy is not VOTE:
            if condition is not None or not isinstance(third, Similarity):
                raise misfit
            yield Contender(third, result, second, 1)
        elif label in classes:
            with refused_at(node):
                weight = whole(content(second), "a weight")
            yield Contender(condition or ALWAYS, result, third, weight)
        else:
            message = f"the module fails on a vote for {quote(label)}"
            raise Refused(node, message, "add that class to `CLASSES`, and to any list of them")


class Graded:
    """Reads a call of `_relative` as the similarity that it works out."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    def similarity(self, node: ast.Call) -> Similarity:
        match arguments(node, self._scope.module.functions["_relative"]):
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
                    threshold(self._number(above), self._number(below)),
                )
                self._scope.keeps_names = True
                require_total(found, self._number(total))
                return found
        help = "write it like `_relative([0 if x == 1 else 1], total=1, by=(1, 1))`"
        raise Refused(node, f"cannot read the score {shown(node)}", help)

    def _number(self, node: ast.expr) -> Meaning:
        return content(self._scope.lazy(node))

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
        if not is_number(column):
            raise not_a_distance(node)
        return Number(column, origin=node)

"""The formulas of rule text as Apply elements. A date is a number such as 20240131."""

import re
from collections.abc import Sequence
from functools import reduce

from rulebridge._support.diagnostics import quote
from rulebridge.formats.pmml.vocabulary import ANCHORS, DIVIDE, HELPERS, OPERATORS, SPECIAL
from rulebridge.formats.pmml.writer.expressions import Expressions
from rulebridge.model import Condition, Has, Let, Relation, TextTest
from rulebridge.model.formulas import (
    Call,
    Day,
    Formula,
    Function,
    Number,
    Operation,
    Operator,
    Reference,
    inner_formulas,
)

#: Each operand of a long sum is a level of XML, and parsers stop at 256.
_MOST_LEVELS = 120


class Formulas(Expressions):
    def definition(self, let: Let) -> str:
        """The value of a `let`, or of a formula or predicate inside a rule."""
        match definition := let.definition:
            case Relation(left, op, right):
                return self._if_known(OPERATORS[op], [self.formula(left), self.formula(right)])
            case TextTest(name, match, text):
                before, after = ANCHORS[match]
                pattern = before + re.sub(f"[{SPECIAL}]", r"\\\g<0>", text) + after
                return self._if_known(
                    "matches", [self.formula(Reference(name)), self.constant(pattern)]
                )
        if isinstance(definition, Condition):
            sides = self.model.chain.as_decision(let).conditions
            true, false = (self.all_of(self.terms(side)) for side in sides)
            return self.call(
                "if", [true, self.constant(True), self.call("if", [false, self.constant(False)])]
            )
        assert not isinstance(definition, Relation | TextTest | Has)
        if _levels(definition) > _MOST_LEVELS:
            reason = f"would nest the formula {quote(let.name)} over {_MOST_LEVELS} levels deep"
            raise self.refusal(reason, "give parts of it names of their own, with `let`")
        return self.formula(definition)

    def _if_known(self, function: str, operands: Sequence[str]) -> str:
        """A test that is missing where an operand is. By itself, it would fail there."""
        variable = (own for own in dict.fromkeys(operands) if not own.startswith("<Constant"))
        guards = [self.call("isNotMissing", [own]) for own in variable]
        test = self.element("Apply", operands, function=function, mapMissingTo="false")
        return self.call("if", [self.all_of(guards), test]) if guards else test

    def helper(self, name: str, *arguments: str) -> str:
        self.helpers.add(name)
        return self.call(name, arguments)

    def spelt(self, formula: Formula) -> str:
        match formula:
            case Reference(name):
                return self.reference(self.fields.tested(name))
            case Day(day):
                return self.helper("day", self.constant(day.isoformat()))
            case Operation(operator, (first, *others)):
                code = self.formula(first)
                for other in others:
                    code = self._applied(operator, code, other)
                return code
            case Call(function, (only,)):
                return self.helper(HELPERS[function], self.formula(only))
            case Call(function, arguments) if function is not Function.ROUND:
                codes = map(self.formula, arguments)
                return reduce(
                    lambda left, right: self.helper(HELPERS[function], left, right), codes
                )
        return super().spelt(formula)

    def _applied(self, operator: Operator, left: str, right: Formula) -> str:
        if operator is Operator.DIVIDE and not (isinstance(right, Number) and right.value):
            return self.helper(DIVIDE, left, self.formula(right))
        return self.call(operator, [left, self.formula(right)])

    def negative(self, operand: str) -> str:
        return self.call("*", [self.number(-1), operand])


def _levels(formula: Formula) -> int:
    """At most how deep its elements nest, as each of them takes two operands."""
    inner = inner_formulas(formula)
    return len(inner) + max(map(_levels, inner), default=0)

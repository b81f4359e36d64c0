"""How JavaScript spells the formulas and statements of a whole rule base."""

from collections.abc import Sequence

from rulebridge.formats.javascript.writer import JavaScript
from rulebridge.formats.writing.module import Group, Statement
from rulebridge.formats.writing.steps import StepWriter
from rulebridge.formats.writing.writer import Terms, claim, pascal_case
from rulebridge.model import Attribute, Domain, Has, Model, Similarity, TextTest, Value
from rulebridge.model.derived import TextMatch
from rulebridge.model.formulas import Formula, Function

_HELPERS = {
    Function.ROUND: "roundHalfAway",
    Function.DAYS: "daysBetween",
    Function.YEARS: "yearsBetween",
    Function.IF_MISSING: "ifMissing",
}
_HELPERS_FOR_DATES = {Function.MIN: "earliestDay", Function.MAX: "latestDay"}
_METHODS = {
    TextMatch.STARTS: "startsWith",
    TextMatch.ENDS: "endsWith",
    TextMatch.CONTAINS: "includes",
}


class JavaScriptSteps(StepWriter, JavaScript):
    nan = "NaN"
    unused = ""
    reserved = JavaScript.reserved.union(
        _HELPERS.values(),
        _HELPERS_FOR_DATES.values(),
        ("closestRule", "everyStep", "orNull", "rule", "scores", "similarity", "votes"),
        ("winningVote",),
    )

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        taken = set(self.variable.values())
        self._functions = {
            own.name: claim("decide" + pascal_case([self.variable[own.name]]), taken)
            for own in self.chain.decisions
        }

    def function(self, function: Function, arguments: Sequence[Formula], of_dates: bool) -> str:
        spelt = list(map(self.formula, arguments))
        helper = (_HELPERS_FOR_DATES if of_dates else _HELPERS).get(function)
        return self.helper(helper, spelt) if helper else self.call(function, spelt)

    def number(self, value: float) -> str:
        return self.comparand(value)

    def comparand(self, value: Value) -> str:
        """The rules hold a number as a double too, so one that is rounded is no error here."""
        if isinstance(value, int) and abs(value) > 2**53:
            return self.literal(float(value))
        return self.literal(value)

    def matches(self, test: TextTest, negated: bool) -> str:
        call = f"{self.variable[test.attribute]}.{_METHODS[test.match]}({self.literal(test.text)})"
        return f"!{call}" if negated else call

    def has(self, test: Has, negated: bool) -> str:
        call = f"{self.variable[test.attribute]}.includes({self.comparand(test.value)})"
        return f"!{call}" if negated else call

    def function_name(self, decision: Model) -> str:
        return self._functions[decision.name]

    def line(self, depth: int, statement: Statement) -> str:
        return self.wrap(depth, *statement, ";")

    def branch(self, terms: Terms, body: Sequence[str]) -> list[str]:
        return self.if_block(terms, body)

    def assign(self, names: Sequence[str], code: str, *, changes: bool = False) -> Statement:
        left = f"[{', '.join(names).rstrip(', ')}]" if len(names) > 1 else names[0]
        return Statement(f"{'let' if changes else 'const'} {left} = ", code)

    def empty_list(self, variable: str, items: Sequence[Attribute]) -> Statement:
        return self.assign([variable], "[]")

    def append(self, variable: str, item: str) -> Statement:
        return Statement("", self.enclosed(f"{variable}.push(", item, ")"))

    def is_empty(self, variable: str) -> str:
        return f"{variable}.length === 0"

    def group(self, values: Sequence[str]) -> str:
        return self.listed("[", values, "]")

    def or_none(self, code: str, domain: Domain) -> str:
        return self.helper("orNull", [code])

    def winner(self, votes: str) -> str:
        classes = self.listed("[", self.each_literal(self.model.target.classes), "]")
        return self.helper("winningVote", [votes, classes])

    def closest(self, scores: str) -> str:
        return self.helper("closestRule", [scores])

    def relative_similarity(self, rule: Similarity) -> str:
        fields = [
            self.listed("distances: [", self.costs(rule), "]"),
            f"total: {rule.total}",
            f"by: [{rule.threshold.numerator}, {rule.threshold.denominator}]",
        ]
        if rule.required is not None:
            fields.append(self.all_of(self.required(rule), "required: "))
        return Group("relativeSimilarity({", fields, ",", "})")

    def type_of(self, name: str) -> str:
        """That of a variable, for JSDoc."""
        domain = self.domain[name]
        if domain is Domain.ANY:
            return "unknown"
        if self.chain.attribute[name].is_list:
            return f"({self.types[domain]} | null)[]"
        return "boolean | null" if domain is Domain.BOOLEAN else self.types[domain]

    def key(self, name: str) -> str:
        """As a plain key, `__proto__` would set the object's prototype."""
        literal = self.literal(str(name))
        return f"[{literal}]" if str(name) == "__proto__" else literal

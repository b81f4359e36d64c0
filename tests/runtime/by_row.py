"""The meaning of a rule base as the manual states it, in plain Python and one row at a time.

It shares only the syntax tree with the evaluator. It does not know `policy closest`.
"""

import math
import operator
from functools import reduce

from rulebridge.model import Attribute, Condition, Has, Inline, Let, Relation, TextTest, tests_in
from rulebridge.model.formulas import Absent, Day, Negative, Number, Operation, Reference
from tests.runtime.test_evaluation import ORDER, truth

COMPARISONS = ORDER | {"=": operator.eq, "!=": operator.ne}
MATCHES = {"starts with": str.startswith, "ends with": str.endswith, "contains": operator.contains}


def rounded(x, digits=0):
    if digits > 0:
        return rounded(x * 10**digits) / 10**digits
    if digits < 0:
        return rounded(x / 10**-digits) * 10**-digits
    whole = math.floor(abs(x))
    return math.copysign(whole + (abs(x) - whole >= 0.5), x)


FUNCTIONS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": lambda a, b: a / b if b else None,
    "abs": abs,
    "min": min,
    "max": max,
    "floor": lambda x: float(math.floor(x)),
    "round": rounded,
    "days": lambda a, b: float((b - a).days),
    "years": lambda a, b: float(b.year - a.year - ((b.month, b.day) < (a.month, a.day))),
}


def applied(function, *arguments):
    return None if None in arguments else function(*arguments)


class Case:
    def __init__(self, model, row):
        self.model, self.row, self.known = model, row, {}
        steps = [*model.steps, model.main]
        self.giver = {given.name: (step, given) for step in steps for given in step.gives}

    def results(self):
        return {name: self.value(name, None) for name in self.giver}

    def value(self, name, inside):
        """`inside` is the decision that asks, to which its own name means a column."""
        if isinstance(name, Inline):
            return self.formula(name.definition, inside)
        if name == inside or name not in self.giver:
            return None if self.row[name] == "" else self.row[name]
        step, _ = self.giver[name]
        if name not in self.known and isinstance(step, Let):
            self.known[name] = self.formula(step.definition, None)
        elif name not in self.known:
            self.known |= self.decided(step)
        return self.known[name]

    def truth(self, condition, inside):
        row, attributes = {}, {}
        for name in (test.attribute for test in tests_in(condition)):
            row[name] = self.value(name, inside)
            if isinstance(name, Inline):
                attributes[name] = Attribute(name, name.kind)
            elif name == inside or name not in self.giver:
                attributes[name] = self.model.attribute[name]
            else:
                attributes[name] = self.giver[name][1]
        return {0: False, 0.5: None, 1: True}[truth(condition, row, attributes)]

    def formula(self, formula, inside):
        def of(part):
            return self.formula(part, inside)

        if isinstance(formula, Condition):
            return self.truth(formula, inside)
        match formula:
            case Number(number):
                return float(number)
            case Day(day):
                return day
            case Absent():
                return None
            case Reference(name):
                value = self.value(name, inside)
                return float(value) if type(value) is int else value
            case Negative(operand):
                return applied(operator.neg, of(operand))
            case Operation(symbol, operands):
                return reduce(lambda a, b: applied(FUNCTIONS[symbol], a, b), map(of, operands))
            case Relation(left, op, right):
                return applied(COMPARISONS[op], of(left), of(right))
            case TextTest(name, match, text):
                return applied(MATCHES[match], self.value(name, inside), text)
            case Has(name, item):
                return item in self.value(name, inside)
        arguments = list(map(of, formula.arguments))
        if formula.function == "if_missing":
            return next((own for own in arguments if own is not None), None)
        return applied(FUNCTIONS[formula.function], *arguments)

    def decided(self, decision):
        name = decision.name

        def given(outcome, wanted):
            own = outcome.label if wanted == name else dict(outcome.outputs).get(wanted)
            return self.value(own, name) if isinstance(own, Inline) else own

        rules = [rule for rule in decision.rules if self.truth(rule.condition, name)]
        if decision.policy == "sum":
            if not rules and decision.default:
                return {name: given(decision.default, name)}
            start = decision.start_value
            start = self.value(start, name) if isinstance(start, Inline) else float(start)
            terms = (given(rule, name) for rule in rules)
            return {name: reduce(lambda a, b: applied(operator.add, a, b), terms, start)}
        if decision.policy == "vote" and rules:
            winner = max(
                decision.target.classes,
                key=lambda label: sum(rule.weight for rule in rules if rule.label == label),
            )
            rules = [max((r for r in rules if r.label == winner), key=lambda r: r.weight)]
        outcomes = rules or ([decision.default] if decision.default else [])
        lists = {own.name: [given(o, own.name) for o in outcomes] for own in decision.gives}
        if decision.policy == "all":
            return lists
        return {wanted: own[0] if own else None for wanted, own in lists.items()}

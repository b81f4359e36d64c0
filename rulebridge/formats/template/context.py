"""Copying a model into the records that a user's template sees."""

import math
from collections.abc import Mapping
from typing import Any

from jinja2 import StrictUndefined

from rulebridge import model as tree
from rulebridge.formats.python.writer import Python
from rulebridge.formats.template.filters import KEYWORDS, identifiers
from rulebridge.formats.template.records import (
    Attribute,
    Case,
    Decision,
    Formula,
    Gap,
    Graded,
    Let,
    Node,
    Probability,
    Rule,
    Term,
)
from rulebridge.formats.writing.writer import claim, variables
from rulebridge.language.printer import print_condition, print_definition
from rulebridge.model import Value, formulas
from rulebridge.model.derived import Predicate
from rulebridge.model.rule_base import STALE_COUNTS

#: A template fails only if it uses one of these, and can ask `is defined` first.
_STALE = StrictUndefined(hint=STALE_COUNTS)
_NOT_COUNTED = StrictUndefined(hint="the rules of this decision give no probabilities")
_NO_LABEL = StrictUndefined(hint="this rule gives a formula and no constant; see its `gives`")


def context_of(model: tree.Model) -> Mapping[str, Any]:
    copier, chain = _Copier(model), model.chain
    steps = {
        step.name: copier.let(step) if isinstance(step, tree.Let) else copier.decision(step)
        for step in chain.steps
    }
    main = steps[chain.main.name]
    assert isinstance(main, Decision)
    return {
        "target": model.target.name,
        "classes": main.classes,
        "class_type": main.attribute.type,
        "policy": main.policy,
        "attributes": tuple(copier.columns.values()),
        "rules": main.rules,
        "default": main.default,
        "header": model.header,
        "footer": model.footer,
        "is_classifier": model.is_classifier,
        "outputs": main.outputs,
        "steps": tuple(steps.values()),
        "lets": tuple(step for step in steps.values() if isinstance(step, Let)),
        "decisions": tuple(step for step in steps.values() if isinstance(step, Decision)),
        "results": tuple(copier.attribute[name] for name in chain.results),
    }


class _Copier:
    def __init__(self, model: tree.Model) -> None:
        self.chain = chain = model.chain
        self.names_to_quote = model.attribute if model.is_classifier else model.needs_quotes
        variable = identifiers(model.attribute, reserved=KEYWORDS)
        self.columns = {
            name: _attribute(declared, variable[name], name in model.inputs, is_column=True)
            for name, declared in model.attribute.items()
        }
        #: The columns, and all that the steps give.
        self.attribute = dict(self.columns)
        taken, used = set(variable.values()), {name for s in chain.steps for name in s.uses}
        for name, wanted in variables(chain.giver, Python.join_words, KEYWORDS).items():
            given = chain.attribute[name]
            self.attribute[name] = _attribute(
                given, claim(wanted, taken), name in used, is_column=False
            )

    def let(self, let: tree.Let) -> Let:
        shared = (
            str(let.name),
            self.attribute[let.name],
            print_definition(let, self.names_to_quote),
            isinstance(let.name, tree.Inline),
            tuple(let.comments),
        )
        if isinstance(let.definition, tree.Condition):
            true, false = map(self.node, self.chain.as_decision(let).conditions)
            return Let(*shared, when_true=true, when_false=false)
        if isinstance(let.definition, Predicate):
            return Let(*shared, self.predicate(let.definition))
        return Let(*shared, self.formula(let.definition))

    def predicate(self, test: Predicate) -> Formula:
        if isinstance(test, tree.Relation):
            sides = (self.formula(test.left), self.formula(test.right))
            return Formula("compare", test.op.value, sides, type="boolean")
        attribute = self.attribute[test.attribute]
        if isinstance(test, tree.Has):
            return Formula("has", attribute=attribute, value=test.value, type="boolean")
        return Formula("match", test.match.value, (), attribute, test.text, "boolean")

    def formula(self, formula: formulas.Formula) -> Formula:
        type = formulas.domain_of_formula(formula, self.chain.attribute).value
        parts = formulas.inner_formulas(formula)
        match formula:
            case formulas.Number(value) | formulas.Day(value):
                return Formula("constant", value=value, type=type)
            case formulas.Absent():
                return Formula("missing")
            case formulas.Reference(name):
                return Formula("name", attribute=self.attribute[name], type=type)
            case formulas.Negative():
                return Formula("negative", parts=tuple(map(self.formula, parts)))
            case formulas.Operation(operator):
                return Formula("operation", operator.value, tuple(map(self.formula, parts)))
            case formulas.Call(formulas.Function.ROUND, (_, _)):
                return self.formula(formulas.scaled_rounding(formula))
            case formulas.Call(function):
                return Formula("call", function.value, tuple(map(self.formula, parts)), type=type)
        raise AssertionError(f"not a formula of rule text: {formula}")

    def given(self, value: Value | None, type: str) -> Formula:
        if isinstance(value, tree.Inline):
            return Formula("name", attribute=self.attribute[value], type=type)
        return Formula("missing" if value is None else "constant", value=value, type=type)

    def decision(self, model: tree.Model) -> Decision:
        outcomes = tuple(self.rule(model, position) for position in range(len(model.outcomes)))
        target, *outputs = (self.attribute[given.name] for given in model.gives)
        probability = None
        if model.probability is not None:
            argument = self.attribute[model.probability.argument]
            probability = Probability(model.probability.label, argument)
        return Decision(
            name=str(model.name),
            attribute=target,
            outputs=tuple(outputs),
            classes=model.target.classes,
            policy=str(model.policy),
            rules=outcomes[: len(model.rules)],
            default=None if model.default is None else outcomes[-1],
            start=self.given(model.start_value, "number") if model.policy is tree.SUM else None,
            probability=probability,
            comments=model.remarks,
        )

    def rule(self, model: tree.Model, position: int) -> Rule:
        outcome = model.outcomes[position]
        counted = dict(outcome.counts)
        values = {model.name: outcome.label, **dict(outcome.outputs)}
        shared = (
            model.names[position],
            position + 1,
            _NO_LABEL if isinstance(outcome.label, tree.Inline) else outcome.label,
            tuple(self.given(values.get(own.name), own.domain.value) for own in model.gives),
            tuple(outcome.comments),
            tuple(counted.get(label, 0) for label in model.target.classes),
            _probabilities(model, outcome),
        )
        if isinstance(outcome, tree.Default):
            return Rule(*shared)
        is_graded = model.policy.is_graded
        return Rule(
            *shared,
            weight=outcome.weight,
            locked=outcome.locked,
            text=print_condition(outcome.condition, self.names_to_quote),
            condition=None if is_graded else self.node(model.conditions[position]),
            graded=self.graded(model.similarities[position]) if is_graded else None,
        )

    def node(self, condition: tree.Normal) -> Node:
        match condition:
            case tree.Compare(name, op, value):
                return Node("compare", self.attribute[name], op.value, value)
            case tree.Between():
                return self.node(tree.And(condition.sides))
            case tree.OneOf(name, values, negated):
                return Node("in", self.attribute[name], values=values, negated=negated)
            case tree.Missing(name, negated):
                return Node("missing", self.attribute[name], negated=negated)
            case tree.And(parts):
                return Node("and", parts=tuple(map(self.node, parts)))
            case tree.Or(parts):
                return Node("or" if parts else "never", parts=tuple(map(self.node, parts)))
            case tree.AtLeast(needed, members):
                return Node(
                    "at_least",
                    parts=tuple(self.node(member.condition) for member in members),
                    weights=tuple(member.weight for member in members),
                    needed=needed,
                )
        raise AssertionError(f"not in normal form: {condition}")

    def graded(self, rule: tree.Similarity) -> Graded:
        return Graded(
            required=None if rule.required is None else self.node(rule.required),
            terms=tuple(
                Term(term.weight, tuple(self.case(*case) for case in term.cases))
                for term in rule.terms
            ),
            total=rule.total,
            scale=rule.threshold.denominator,
            reach=rule.reach,
            floor=rule.floor,
        )

    def case(self, condition: tree.Normal, cost: float | tree.Gap) -> Case:
        if not isinstance(cost, tree.Gap):
            return Case(self.node(condition), float(cost))
        intervals = tuple((_bound(low), _bound(high)) for low, high in cost.intervals)
        gap = Gap(self.attribute[cost.attribute], intervals, float(cost.widest))
        return Case(self.node(condition), gap=gap)


def _bound(end: float) -> float | None:
    return end if math.isfinite(end) else None


def _attribute(
    declared: tree.Attribute, variable: str, tested: bool, *, is_column: bool
) -> Attribute:
    return Attribute(
        name=str(declared.name),
        variable=variable,
        type=declared.domain.value,
        kind=declared.kind.value,
        values=declared.values,
        range=declared.range,
        tested=tested,
        comments=tuple(declared.comments),
        question=declared.question,
        is_column=is_column,
        is_list=declared.is_list,
    )


def _probabilities(
    model: tree.Model, outcome: tree.Rule | tree.Default
) -> tuple[float, ...] | StrictUndefined:
    if model.probability is not None or not model.picks_a_class:
        return _NOT_COUNTED
    return model.probabilities(outcome) if model.has_probabilities else _STALE

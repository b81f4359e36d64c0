"""The step of rule text that says what an imported decision says: a `let`, if that will do."""

from collections.abc import Container, Mapping
from dataclasses import replace
from typing import TypeVar

from rulebridge._support.diagnostics import free_name
from rulebridge.formats.reading.formulas import formula_of, with_plain_formulas, without_guards
from rulebridge.formats.reading.overlap import are_equivalent
from rulebridge.model import (
    FIRST,
    Attribute,
    Comments,
    Compare,
    Condition,
    Decision,
    Default,
    Inline,
    Kind,
    Let,
    Op,
    Output,
    Rule,
    Target,
    Value,
    normalise,
)
from rulebridge.model.formulas import Formula, Reference
from rulebridge.model.tidy import ALWAYS, complement, tidy

_Outcome = TypeVar("_Outcome", Rule, Default)


def as_let(decision: Decision, scope: Mapping[str, Attribute]) -> Let | None:
    """The `let` with the same value in every row, if there plainly is one."""
    if decision.policy is not FIRST or decision.outputs or decision.expectations:
        return None
    kind = decision.target.kind
    definition: Formula | Condition | None = None
    match decision.outcomes:
        case [Default(Inline(definition=Reference(name)))] if kind is Kind.BOOLEAN:
            definition = Compare(name, Op.EQ, True)
        case [Rule(label=True) as true, Rule(label=False) as false]:
            if _are_opposites(true.plain, false.plain, scope):
                kind, definition = Kind.BOOLEAN, true.plain
        case [Rule(label=True) as true, Default(label=False)]:
            if _are_opposites(true.plain, _elsewhere(true.plain, scope), scope):
                kind, definition = Kind.BOOLEAN, true.plain
        case [only] if kind in (Kind.NUMBER, Kind.DATE):
            definition = _unconditional(only, scope)
    if definition is None:
        return None
    comments = (*decision.remarks, *(line for own in decision.outcomes for line in own.comments))
    return Let(decision.name, kind, definition, Comments(comments))


def _are_opposites(true: Condition, false: Condition, scope: Mapping[str, Attribute]) -> bool:
    """`a > b` and `a <= b` are two names to the solver, so both sides are spelt alike first."""
    opposite = normalise(true, scope, negate=True)
    return are_equivalent(with_plain_formulas(opposite), false, scope)


def _elsewhere(true: Condition, scope: Mapping[str, Attribute]) -> Condition:
    return with_plain_formulas(complement(normalise(true, scope)))


def _unconditional(
    outcome: Rule | Default, scope: Mapping[str, Attribute]
) -> Formula | Condition | None:
    """Its formula, unless it asks for more than that the formula has a value."""
    label = outcome.label
    formula = label.definition if isinstance(label, Inline) else formula_of(label)
    assert isinstance(formula, Formula)
    asked = ALWAYS if isinstance(outcome, Default) else tidy(normalise(outcome.plain, scope))
    return formula if without_guards(asked, formula) == ALWAYS else None


def as_output(decision: Decision, taken: Container[str]) -> Decision:
    """A target cannot copy text or work out a date. An output can, beside a target that counts."""
    cases: tuple[Value, ...] = tuple(range(1, len(decision.outcomes) + 1))

    def moved(outcome: _Outcome, case: Value) -> _Outcome:
        given = ((decision.name, outcome.label), *outcome.outputs)
        return replace(outcome, label=case, outputs=given)

    return replace(
        decision,
        target=Target(free_name(f"{decision.name}_case", taken), cases),
        rules=tuple(map(moved, decision.rules, cases)),
        default=decision.default and moved(decision.default, cases[-1]),
        outputs=(Output(Attribute(decision.name, decision.target.kind)), *decision.outputs),
    )

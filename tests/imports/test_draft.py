import pytest
from hypothesis import given

import rulebridge as rb
from rulebridge.ast import And, Compare, Missing, OneOf, Op, Or, Policy
from rulebridge.importers import Source
from rulebridge.importers.branches import Branch, add_branches
from rulebridge.importers.draft import Draft, Outcome
from rulebridge.ast.tidy import ALWAYS, complement, tidy
from rulebridge.text import tags
from tests.imports.checks import assert_came_back
from tests.strategies import models_with_rows


@given(models_with_rows())
def test_the_normal_form_and_the_tags_hold_all_that_matters(case):
    model, rows = case
    draft = Draft(Source("file"))
    draft.declare(enumerate(tags.declarations(model)))
    normal = model.similarities if model.policy is Policy.CLOSEST else model.conditions
    for position, outcome in enumerate(model.outcomes):
        found = Outcome(
            outcome.label,
            position,
            tags.remarks(model, position, named=False),
            weight=getattr(outcome, "weight", 1),
        )
        draft.default(found) if outcome is model.default else draft.rule(normal[position], found)

    assert_came_back(rb.RuleSet(draft.finish(model.policy)), rb.RuleSet(model), rows)


@given(models_with_rows(Policy.FIRST))
def test_the_complement_holds_exactly_where_the_condition_does_not(case):
    model, rows = case
    draft = Draft(Source("file"))
    draft.columns.declared |= model.attribute
    draft.rule(complement(model.conditions[0]), Outcome("no", 1))
    opposite = rb.RuleSet(draft.finish()).fired(rows).notna()

    assert opposite.tolist() == (rb.RuleSet(model).fired(rows) != model.names[0]).tolist()


def rules_of(*branches):
    draft = Draft(Source("file"))
    add_branches(draft, branches)
    return str(rb.RuleSet(draft.finish())).split("policy first\n\n")[1].splitlines()


X, Y = Compare("x", Op.GT, 1), OneOf("y", ("a",))


def test_an_inner_decision_without_an_else_gives_no_answer_or_falls_through():
    inner, last = [Branch(Y, Outcome("p", 1))], Branch(ALWAYS, Outcome("q", 2))

    assert rules_of(Branch(X, inner, falls_through=True), last) == [
        "if x > 1 and y = a then p",
        "otherwise q",
    ]
    assert rules_of(Branch(X, inner), last)[1] == "if x <= 1 or x is missing then q"


def test_guards_and_repeats_go():
    guarded = And((Missing("x", True), X, Compare("x", Op.LE, 9), Compare("x", Op.LT, 5)))
    either = Or((Y, Compare("y", Op.EQ, "b")))

    assert rules_of(Branch(And((guarded, either)), Outcome("p", 1))) == [
        "if 1 < x < 5 and y in {a, b} then p"
    ]
    assert tidy(And((X, Or(())))) == Or(())


def test_a_mistake_is_shown_at_its_place_in_the_users_file():
    draft = Draft(Source("my.sql", "first line\n  second line\n"))
    draft.rule(X, Outcome("p", 1))
    draft.rule(OneOf("x", ("old",)), Outcome("p", 2))

    with pytest.raises(rb.RulebridgeError, match=r"(?s)`x` holds a number.*my.sql:2:3"):
        draft.finish()

"""The cases that `verify` builds, and the logic beneath them, against brute force."""

import math
import random
from itertools import product
from unittest.mock import patch

import pytest
from hypothesis import assume, given, note
from hypothesis import strategies as st

import rulebridge as rb
from rulebridge.analysis.cases import cases_for
from rulebridge.analysis.logic import Circuit, ListLogic, Space, VoteLogic, list_search
from rulebridge.analysis.logic.circuit import constant
from rulebridge.model import FIRST, VOTE, Or, normalise
from rulebridge.model import tests_in as leaves
from rulebridge.runtime import Decisions
from tests.helpers.mutants import mutants
from tests.helpers.strategies import models, models_with_rows

EXACT = [FIRST, VOTE]


def labels(model, rows):
    return Decisions.of_rows(model, rows).answers()


@given(st.lists(st.tuples(st.integers(1, 40), st.booleans()), max_size=9), st.integers(0, 200))
def test_sums_and_comparisons(weighed, bound):
    circuit = Circuit()
    inputs = [circuit.variable() for _ in weighed]
    total = circuit.total((weight, x) for (weight, _), x in zip(weighed, inputs, strict=True))
    right = sum(weight for weight, on in weighed if on)
    gates = [circuit.equal(total, constant(right)), circuit.at_least(total, bound)]

    assert circuit.solve(x if on else -x for (_, on), x in zip(weighed, inputs, strict=True))
    assert [circuit.value(gate) for gate in gates] == [True, right >= bound]


@pytest.mark.parametrize("policy", EXACT)
@given(data=st.data())
def test_the_logic_answers_as_the_evaluator_does(policy, data):
    model = data.draw(models(policy))
    space, rng = Space(model), random.Random(0)
    rules = (ListLogic if policy is FIRST else VoteLogic)(space, model)
    answer = rules.answer
    rows, solved = [], []
    for _ in range(20):
        cells = {axis: rng.randrange(-1, len(axis.cells)) for axis in space.axes.values()}
        fixed = (a.within(range(c, c + 1)) if c >= 0 else [-a.present] for a, c in cells.items())
        assert space.circuit.solve(literal for literals in fixed for literal in literals)
        code = sum(space.circuit.value(digit) << place for place, digit in enumerate(answer))
        for end in ("example", "lowest", "highest"):
            rows.append(
                {a.attribute.name: getattr(a.cells[c], end) for a, c in cells.items() if c >= 0}
            )
            solved.append([None, *model.target.classes][code])

    assert rb.RuleSet(model).predict(rows).tolist() == solved


@given(models_with_rows())
def test_built_rows_are_read_as_a_users_are(case):
    model, rows = case

    assert labels(model, rows) == rb.RuleSet(model).predict(rows).tolist()


def every_kind_of_row(*some):
    axes = Space(*some).axes
    cells = [[None, *(cell.example for cell in axis.cells)] for axis in axes.values()]
    return [dict(zip(axes, row, strict=True)) for row in product(*cells)]


def without_random_rows(model):
    built = cases_for(model, 20_000)
    assert built.complete
    return [case.row for case in built.cases if case.purpose != "a random row"]


@pytest.mark.parametrize(("policy", "short"), [(FIRST, 0), (FIRST, 99), (VOTE, 99)])
@given(data=st.data())
def test_every_slip_that_changes_any_answer_changes_that_of_a_case(policy, short, data):
    model = data.draw(models(policy))
    note(str(rb.RuleSet(model)))
    # A test that no value can pass, or fail, is not in the normal form and so not in any export.
    tests = [test for rule in model.rules for test in leaves(rule.condition)]
    assume(all(normalise(t, model.attribute, no) != Or(()) for t in tests for no in (False, True)))
    with patch.object(list_search, "_SHORT_LIST", short):
        rows = without_random_rows(model)
    right = labels(model, rows)

    for kind, mutant in mutants(model):
        if labels(mutant, rows) == right:
            everything = every_kind_of_row(model, mutant)
            same = labels(mutant, everything) == labels(model, everything)
            assert same, f"a slip in the {kind} went unseen:\n{rb.RuleSet(mutant)}"


def test_a_threshold_is_tried_beyond_the_rule_that_hides_it():
    model = rb.parse(
        "if x <= 10 and y = a then no\nif x > 5 and y = a then yes\notherwise no"
    ).model

    found = {case.purpose: case.row for case in cases_for(model, 999).cases}

    assert {"x": math.nextafter(10, 11), "y": "a"} in found.values()
    assert "the threshold of `x > 5` in rule r2" not in found


def test_ties_are_built():
    rules = rb.parse(
        "policy vote\nif x = 1 then a weight 7\nif y = 2 then b weight 3\nif z = 3 then b weight 4"
    )

    assert {"x": 1, "y": 2, "z": 3} in without_random_rows(rules.model)


def test_under_closest_slips_that_many_random_rows_show_are_caught():
    model = rb.parse("""
        attribute shape: {round, square, flat}
        attribute size: small < medium < large
        attribute bounce: number 0..40
        attribute mass: number 0..10
        policy closest
        if like (shape = round: required, bounce > 10, size >= medium: 2) by 2/3 then ball
        if like (mass <= 2, bounce < 25: 3, size = small) by 1/2 then marble
        exemplar (shape = square, bounce = 3, size = small, mass = 6.5) then box
        exemplar (shape = flat, bounce = 30, size = large, mass = 1) then disc
    """).model
    rng = random.Random(1)
    many = [
        {
            a.name: rng.uniform(*a.range) if a.range else rng.choice(a.values)
            for a in model.attributes
        }
        for _ in range(3000)
    ]
    rows = [case.row for case in cases_for(model, 20_000).cases]
    right, widely_right = labels(model, rows), labels(model, many)

    shown = [mutant for _, mutant in mutants(model) if labels(mutant, many) != widely_right]

    assert len(shown) > 80
    assert [str(rb.RuleSet(m)) for m in shown if labels(m, rows) == right] == []


def test_the_limit_is_kept_and_reported():
    model = rb.parse("".join(f"if x < {n} then c{n}\n" for n in range(100))).model

    few, again = cases_for(model, 40), cases_for(model, 40)

    assert len(few.cases) <= 40
    assert not few.complete
    assert [case.key for case in few.cases] == [case.key for case in again.cases]

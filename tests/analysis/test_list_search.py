"""The search that long lists get gives what the solver gives."""

import random
from collections import Counter
from itertools import combinations
from unittest.mock import patch

import pytest
from hypothesis import given

import rulebridge as rb
from rulebridge.analysis.cases.probes import ListProbes
from rulebridge.analysis.logic import Space, list_search
from rulebridge.model import FIRST
from rulebridge.runtime import Decisions
from tests.helpers.mutants import mutants
from tests.helpers.strategies import models


def both_ways(work, *arguments):
    """The result with the search, and that with the solver alone."""
    with patch.object(list_search, "_SHORT_LIST", 0):
        searched = work(*arguments)
    with patch.object(list_search, "_SHORT_LIST", 10**6):
        return searched, work(*arguments)


def crowded_list(seed, size=45):
    """Its rules overlap a lot. Some are no boxes, some are locked, and some can never fire."""
    rng = random.Random(seed)

    def test():
        name, low = rng.choice("xyz"), rng.randrange(20)
        forms = [
            f"{low} <= {name} < {low + rng.randint(1, 8)}",
            f"{name} > {low}",
            f"({name} <= {low} or {name} is missing)",
            f"c {rng.choice(['=', '!='])} {rng.choice('uvw')}",
            f"({name} < {low} or c = u)",
        ]
        return rng.choices(forms, [8, 2, 2, 3, seed % 2])[0]

    def rule():
        condition = " and ".join(test() for _ in range(rng.randint(2, 4)))
        lock = "locked " if seed % 4 == 3 and rng.random() < 0.1 else ""
        return f"{lock}if {condition} then k{rng.randrange(3)}\n"

    default = "otherwise k0\n" if seed % 3 else ""
    return rb.parse("".join(rule() for _ in range(size)) + default)


def built(model):
    return list(ListProbes(Space(model), model).cases())


def purposes(model):
    return Counter(case.purpose for case in built(model))


def findings(rules):
    return [(finding.code, finding.line) for finding in rb.check(rules)]


def simplified(rules):
    return str(rb.simplify(rules))


@pytest.mark.parametrize("work", [findings, simplified, lambda rules: purposes(rules.model)])
@given(models(FIRST))
def test_any_short_list_gives_the_same(work, model):
    searched, solved = both_ways(work, rb.RuleSet(model))

    assert searched == solved


@pytest.mark.parametrize("work", [findings, simplified, lambda rules: purposes(rules.model)])
@pytest.mark.parametrize(("seed", "steps"), [(0, 500), (1, 500), (2, 500), (3, 500), (4, 3)])
def test_a_crowded_list_gives_the_same(work, seed, steps, monkeypatch):
    monkeypatch.setattr(list_search, "_STEPS", steps)

    searched, solved = both_ways(work, crowded_list(seed))

    assert searched
    assert searched == solved


@pytest.mark.parametrize("seed", range(1, 6))
def test_what_a_finding_says_of_other_rules_and_of_its_example_is_true(seed):
    rules = crowded_list(seed, 80)
    model, space = rules.model, Space(rules.model)
    fires = dict(zip(model.names, map(space.holds, model.conditions), strict=False))
    dead = [each for each in rb.check(rules) if each.code in ("shadowed", "redundant")]

    def takes_all(name, takers):
        return not space.occurs([fires[name], *(-fires[taker] for taker in takers)])

    assert len(dead) > 5
    for finding in dead:
        cells = {name: axis.cell_of(finding.witness[name]) for name, axis in space.axes.items()}
        assert space.circuit.solve(space.axes[name].among([cell]) for name, cell in cells.items())
        firing = [name for name, own in fires.items() if space.circuit.value(own)]
        assert finding.rule in firing
        if finding.code == "redundant":
            assert [*firing, "otherwise"][:2] == [finding.rule, *finding.related]
        else:
            assert takes_all(finding.rule, finding.related)
            fewer = combinations(finding.related, len(finding.related) - 1)
            assert not any(takes_all(finding.rule, some) for some in fewer)


@pytest.mark.parametrize("step", ["let x = a + b", "target x: number\npolicy sum\nif a > 0 then b"])
def test_a_list_that_tests_a_step_has_the_same_findings(step):
    rules = rb.parse(f"{step}\n\ntarget answer\n{crowded_list(2, 20)}")

    searched, solved = both_ways(findings, rules)

    assert searched == solved != []


def test_bands_in_any_order_are_joined_alike():
    bands = [f"if {i} <= x < {i + 1} then k{i * i // 7 % 3}\n" for i in range(60)]
    random.Random(0).shuffle(bands)
    rules = rb.parse("".join(["first: if x = 70 then k1\n", *bands, "if x = 80 then k1\n"]))

    searched, solved = both_ways(simplified, rules)

    assert searched == solved != str(rules)


def test_its_cases_catch_the_slips_that_those_of_the_solver_do():
    model = crowded_list(1, 9).model

    def caught():
        rows = [case.row for case in built(model)]
        right = Decisions.of_rows(model, rows).answers()
        return [Decisions.of_rows(own, rows).answers() != right for _, own in mutants(model)]

    searched, solved = both_ways(caught)

    assert sum(searched) > 50
    assert searched == solved


def test_a_long_list_of_boxes_takes_the_solver_one_question():
    rules = "".join(f"if {i} <= x < {i + 3} and y > {i % 7} then k{i % 3}\n" for i in range(100))
    model = rb.parse(rules).model
    space = Space(model)

    with patch.object(space.circuit, "possible", wraps=space.circuit.possible) as asked:
        cases = list(ListProbes(space, model).cases())

    assert len(cases) > 1000
    assert asked.call_count == 1

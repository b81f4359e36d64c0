"""On random rule bases, no row contradicts a proof, and the evaluator bears out every example."""

import itertools
import math
import random
from dataclasses import replace

import numpy as np
import pytest

import rulebridge as rb
from rulebridge.analysis.logic.chain import Reasoner, flat_decision
from rulebridge.analysis.logic.chain.intervals import Interval, interval_of
from rulebridge.model import Let
from rulebridge.model.formulas import Formula
from rulebridge.runtime import Decisions
from rulebridge.runtime.block import Block
from rulebridge.runtime.steps import results_of_rows
from tests.helpers.bases import random_base, random_rows
from tests.helpers.edits import edited

SEEDS = range(20)
DEAD = ("impossible", "shadowed", "redundant")
#: The thresholds of a small base lie within 0..3, so these rows meet every case that it has.
GRID = [
    {"x": x, "y": y, "c": c}
    for x, y in itertools.product([None, *(n / 2 for n in range(-1, 8))], repeat=2)
    for c in ("p", "q", "other", None)
]


def values(model, rows):
    chain, line = model.chain, model.flat.probability
    keys = {str(key): key for key in chain.results} | ({"log_odds": line.argument} if line else {})
    found = results_of_rows(model, rows, keys.values())
    return {name: list(found[key]) for name, key in keys.items()}


def results_of(model, decision, rows):
    found = values(model, rows)
    return [found[given.name] for given in decision.gives]


def with_rules(model, decision, rules):
    changed = replace(decision, rules=tuple(rules))
    if decision.name == model.name:
        return replace(model, rules=changed.rules)
    return replace(model, steps=tuple(changed if s is decision else s for s in model.steps))


def can_lose_a_rule(decision):
    """Under `closest` even a rule that is met by no row may be the nearest."""
    return len(decision.outcomes) > 1 and not decision.policy.is_graded


def needless_on(model, rows):
    """The rules whose deletion changes no result of their decision on these rows."""
    found = set()
    for decision in model.decisions:
        before = results_of(model, decision, rows)
        for at in range(len(decision.rules) if can_lose_a_rule(decision) else 0):
            without = with_rules(model, decision, decision.rules[:at] + decision.rules[at + 1 :])
            if results_of(without, decision, rows) == before:
                found.add((decision.name, decision.names[at]))
    return found


def dead_rules(findings):
    return {(f.decision, f.rule) for f in [*findings, *findings.notes] if f.code in DEAD}


def small_base(seed):
    """Steps that logic encodes exactly: a condition, a list, a sum, a vote and outputs."""
    rng = random.Random(seed)
    tests = [f"{name} {op} {n}" for name in "xy" for op in ("<", ">=", "=") for n in (0, 1, 3)]
    tests += ["c = p", "c != q", "x is missing"]

    def condition():
        return rng.choice([" and ", " and ", " or "]).join(rng.sample(tests, rng.choice([1, 2])))

    def rules(*effects):
        lines = [f"if {condition()} then {rng.choice(effects)}" for _ in range(rng.randint(2, 4))]
        default = rng.choice(effects).split(" weight")[0]
        return lines + ([f"otherwise {default}"] if rng.random() < 0.5 else [])

    lines = ["attribute x: number", "attribute y: number", "attribute c: {p, q}"]
    lines.append(f"let b = {condition()}")
    tests += ["b = true", "b = false", "b is missing"]
    lines += ["target flags: {f, g}", "policy all", *rules("f", "g")]
    tests += ["flags has f", "not flags has g"] * 3
    lines += ["target score: number", "policy sum", "start 1", *rules("2", "-3", "1", "0")]
    tests += ["score > 2", "score <= 0", "score = 1", "score < 0.5"] * 2
    lines += ["target v: {u, w}", "policy vote", "output n: number"]
    lines += rules("u with n = 1", "u with n = 2", "w weight 2 with n = 1", "w")
    tests += ["v = u", "v is missing", "n = 1", "n > 1"] * 3
    lines += ["target main: {yes, no}", "output why: text"]
    return "\n".join(lines + rules("yes", "no with why = one", "no with why = two"))


@pytest.mark.parametrize("seed", [*SEEDS, 122])
def test_without_formulas_check_and_diff_give_just_what_brute_force_does(seed):
    old = rb.parse(text := small_base(seed))
    findings = rb.check(old)

    assert findings.decided
    assert dead_rules(findings) == needless_on(old.model, GRID)

    new = edited(text, random.Random(seed))
    # An edit may move a threshold by a half or by one, so the grid is made finer and wider.
    numbers = [None, *(n / 4 for n in range(-5, 18))]
    rows = [{**row, "x": x, "y": y} for row in GRID[:4] for x in numbers for y in numbers]
    before, after = values(old.model, rows), values(new.model, rows)
    found = rb.diff(old, new)

    assert {own.name: own.equivalent for own in found.results} == {
        name: before[name] == after[name] for name in before
    }
    assert found.equivalent == all(before[name] == after[name] for name in ("main", "why"))


@pytest.mark.parametrize("seed", SEEDS)
def test_every_real_row_satisfies_the_clauses(seed):
    model = rb.parse(random_base(seed)).model
    reasoner = Reasoner(model)
    sample = reasoner.search.tried[0]
    for variable in range(2, 60):  # Questions make the solver learn arithmetic.
        reasoner.circuit.possible([variable if variable % 3 else -variable])

    for index in range(60):
        assert reasoner.circuit.possible(reasoner.search.cells_on(sample, index))


@pytest.mark.parametrize("seed", SEEDS)
def test_bounds_on_a_formula_hold_even_where_it_overflows(seed):
    model, rng = rb.parse(random_base(seed)).model, random.Random(seed)
    extremes = [-math.inf, -1e308, -2.5, -5e-324, 0, 5e-324, 0.1, 3, 1e308, math.inf]
    for let in model.chain.steps:
        if isinstance(let, Let) and isinstance(let.definition, Formula):
            kinds = {name: model.chain.attribute[name].kind for name in let.uses}
            if not set(kinds.values()) <= {"number", "date"}:
                continue
            for _ in range(20):
                choices = {"number": extremes, "date": [-9000, 0, 59, 11016, 11017, 20000]}
                drawn = {name: rng.choices(choices[kind], k=3) for name, kind in kinds.items()}
                known = {name: Interval(min(own), max(own)) for name, own in drawn.items()}
                columns = {name: np.array(own, float) for name, own in drawn.items()}
                low, high, may_be_missing = interval_of(let.definition, known)
                with np.errstate(all="ignore"):
                    found = np.zeros(3) + Block(columns, 3, {}).value(let.definition)
                assert all(may_be_missing if math.isnan(x) else low <= x <= high for x in found)


@pytest.mark.parametrize("seed", SEEDS)
def test_no_row_needs_a_rule_that_check_calls_dead(seed):
    rules = rb.parse(random_base(seed))
    findings = rb.check(rules)
    tried = {own.name for own in rules.model.decisions if can_lose_a_rule(own)}
    dead = {(decision, rule) for decision, rule in dead_rules(findings) if decision in tried}

    assert dead <= needless_on(rules.model, random_rows(rules.model, seed, 300))
    for finding in findings:
        if finding.code == "gap":
            assert values(rules.model, [finding.witness])[finding.decision] == [None]
        if finding.code == "shadowed" and finding.witness is not None:
            flat = flat_decision(rules.model, finding.decision)
            tested = Decisions.of_rows(rules.model.decision(finding.decision), [finding.witness])
            condition = flat.conditions[flat.names.index(finding.rule)]
            assert Block(tested.tested, 1, {}).holds(condition).all()


@pytest.mark.parametrize("seed", SEEDS)
def test_no_row_contradicts_diff(seed):
    old = rb.parse(text := random_base(seed))
    new = edited(text, random.Random(seed)) or old
    rows = random_rows(old.model, seed, 300)
    before, after = values(old.model, rows), values(new.model, rows)

    found = rb.diff(old, new, regions=3)

    for own in found.results:
        if own.equivalent:
            assert before[own.name] == after[own.name]
        elif own.equivalent is False:
            shown = [values(side.model, [own.witness])[own.name][0] for side in (old, new)]
            assert shown == [own.old, own.new]
            assert own.old != own.new
    for region in found.regions:
        shown = [values(side.model, [region.witness])[old.target][0] for side in (old, new)]
        assert shown == [region.old, region.new]
    assert str(found)
    assert found._repr_html_()


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("small", [False, True])
def test_simplify_keeps_every_value(seed, small):
    old = rb.parse(small_base(seed) if small else random_base(seed))
    rows = GRID if small else random_rows(old.model, seed, 300)

    new = rb.simplify(old)

    assert values(new.model, rows) == values(old.model, rows)
    if small:
        left = [f.decision for f in rb.check(new) if f.code == "impossible"]
        assert all(new.decision(name).model.default is None for name in left)


@pytest.mark.parametrize("seed", SEEDS)
def test_moving_a_rule_within_its_range_changes_no_result(seed):
    rules = rb.parse(small_base(seed))
    rules = rules.decision(["flags", "score", "v", "main"][seed % 4])
    model, graph = rules.model, rules.graph()
    before = results_of(model, model.main, GRID)

    for node in graph.nodes.values():
        for place in (node["earliest"], node["latest"]):
            moved = list(model.rules)
            moved.insert(place, moved.pop(node["position"]))
            assert results_of(with_rules(model, model.main, moved), model.main, GRID) == before

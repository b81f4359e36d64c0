import math
from datetime import date

import pytest

import rulebridge as rb
from rulebridge.analysis.crossings import candidates, crossings
from rulebridge.analysis.crossings.lines import TINY
from rulebridge.model import Kind
from rulebridge.runtime.steps import results_of_rows
from tests.helpers.bases import CREDIT, random_base, random_rows

ROW = {"income": 1000, "debt": 500, "born": date(2004, 2, 29), "applied": date(2026, 1, 10)}


def sides(text, row, name, tests=None):
    return [(each.below, each.above) for each in crossings(rb.parse(text).model, row, name, tests)]


def after(number):
    return math.nextafter(number, math.inf)


def test_each_threshold_is_found_through_its_formula():
    assert sides(CREDIT, ROW, "debt") == [(400, after(400)), (3000, after(3000))]


def test_an_age_changes_on_the_birthday():
    assert sides(CREDIT, ROW, "applied") == [
        (date(2025, 2, 28), date(2025, 3, 1)),
        (date(2029, 2, 28), date(2029, 3, 1)),
    ]


def test_a_test_on_an_earlier_decision_changes_where_that_does():
    low_score = rb.parse(CREDIT).model.flat.tests[1]
    assert sides(CREDIT, ROW, "debt", [low_score]) == [(400, after(400))]
    assert sides(CREDIT, ROW | {"born": date(1980, 1, 1)}, "debt", [low_score]) == []


def test_a_zero_divisor_is_a_crossing():
    assert sides("if 1 / x > 0 then a", {}, "x") == [(-TINY, 0), (0, TINY)]


def test_a_narrow_stretch_between_two_scanned_values_is_found():
    (_, low), (high, _) = sides("if abs(x * 7 - 5000) < 0.07 then a", {}, "x")
    assert (low, high) == pytest.approx((4999.93 / 7, 5000.07 / 7), rel=1e-12)


def test_an_equality_has_a_crossing_on_either_side():
    (_, low), (high, _) = sides("if x * 4 = y + 1 then a", {"y": 70}, "x")
    assert low == high == 17.75


def test_text_candidates_pass_and_fail_each_test():
    model = rb.parse('if a starts with "x_" then p\nif a = `b` then q').model
    found = candidates(model, {"b": "Oslo"}, "a")
    assert {"x_~", "~x_", "X_", "xx", "Oslo", "oSLO", "other"} <= set(found)


@pytest.mark.parametrize("seed", range(15))
def test_a_condition_changes_only_at_a_crossing(seed):
    model = rb.parse(random_base(seed)).model
    chain, rows = model.chain, random_rows(model, seed, 40)
    tested = {test.attribute for decision in chain.decisions for test in decision.tests}
    truths = [name for name in tested if chain.attribute[name].kind is Kind.BOOLEAN]
    for name in model.inputs:
        if model.attribute[name].kind in (Kind.NUMBER, Kind.DATE):
            edges = [each.above for each in crossings(model, rows[0], name)]
            values = [row[name] for row in rows if row[name] is not None]
            results = results_of_rows(model, [rows[0] | {name: v} for v in values], truths)
            seen = {}
            for value, *state in zip(values, *results.values(), strict=True):
                stretch = sum(edge <= value for edge in edges)
                assert seen.setdefault(stretch, state) == state

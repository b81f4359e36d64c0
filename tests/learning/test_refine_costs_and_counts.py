"""`refine` and `simplify --tolerance` keep to the costs, and `refine` leaves no count stale."""

import json
import random
import re
from dataclasses import replace

import pytest
from click.testing import CliRunner
from hypothesis import example, given, settings

import rulebridge as rb
from rulebridge.cli import main
from rulebridge.model import FIRST, VOTE
from tests.helpers.small import ROWS, answers, seeds, some_model
from tests.learning.test_refine import applicants
from tests.learning.test_weights import risky


@pytest.fixture(scope="module")
def table():
    return risky(4000, 0, share=-2)


@pytest.fixture(scope="module")
def costly(table):
    return rb.learn(table, "y", class_weight={"bad": 6})


def without(rules, *words):
    return rb.parse(re.sub(rf"(?m)^({'|'.join(words)}) .*\n", "", str(rules)))


def recall(rules):
    return rules.evaluate(risky(5000, 9, share=-2)).recall["bad"]


def counts(rules):
    return [dict(outcome.counts) for outcome in rules.model.outcomes]


def test_refine_keeps_to_the_recorded_costs(costly, table):
    for rows in (table, risky(4000, 1, share=-2)):
        refined = rb.refine(costly, rows)

        assert refined.model.costs == costly.model.costs
        assert recall(refined) > recall(costly) - 0.1 > 0.45


def test_refine_records_the_costs_that_it_is_given(costly, table):
    refined = rb.refine(costly, table, class_weight={"bad": 1})

    assert re.findall("(?m)^costs .*", str(refined)) == ["costs [bad 1, good 1]"]
    assert recall(refined) < recall(costly) / 2


def test_costs_may_name_a_class_that_the_new_rows_lack(costly, table):
    refined = rb.refine(costly, table[table.y == "good"][:20], class_weight={"bad": 9})

    assert "costs [bad 9]" in str(refined)


def test_the_command_reports_by_the_costs(costly, table, tmp_path):
    costly.save(tmp_path / "r.rules")
    table.to_csv(tmp_path / "t.csv", index=False)
    command = ["refine", str(tmp_path / "r.rules"), str(tmp_path / "t.csv"), "--json"]

    dearer = CliRunner().invoke(main, [*command, "--class-weight", "bad=30"])
    equal = CliRunner().invoke(main, [*command, "--class-weight", "bad=1"])

    report = json.loads(dearer.stdout)
    before, after = report["held_out_cost"]
    assert after < before
    assert report["held_out_accuracy"][1] < report["held_out_accuracy"][0]
    assert f"cost per row on held-out rows {before:.3g} → {after:.3g}" in dearer.stderr
    assert not re.search("accuracy|did not pay", dearer.stderr)
    assert re.search(r"recall of `bad` [6-8]\d\.\d% → [0-2]?\d\.\d%", equal.stderr)


@pytest.mark.parametrize("revise", [rb.refine, lambda r, t: rb.simplify(r, t, tolerance=0.005)])
def test_older_rules_that_state_no_costs_lose_no_recall_unasked(revise, costly, table):
    old = without(costly, "costs", "counted")

    with pytest.raises(rb.RulebridgeError, match=r"recall of `bad` would fall"):
        revise(old, table)
    assert recall(revise(rb.parse(f"{old}costs [bad 6]\n"), table)) > recall(costly) - 0.1


def test_older_rules_are_refined_where_no_recall_is_at_stake():
    old = without(rb.learn(applicants(0), "decision"), "counted")

    assert str(rb.refine(old, applicants(1))) == str(old)
    assert "income < 3000" in str(rb.refine(old, applicants(1, floor=3000)))


def test_rules_learned_with_row_weights_need_them_again(table):
    weighted = table.assign(w=(table.y == "bad") * 5 + 1)
    rules = rb.learn(weighted, "y", weights="w")

    with pytest.raises(rb.RulebridgeError, match="`--weights`"):
        rb.refine(rules, weighted)
    with pytest.raises(rb.RulebridgeError, match="row weights"):
        rb.simplify(rules, weighted, tolerance=0.01)
    assert recall(rb.refine(rules, weighted, weights="w")) > recall(rules) - 0.1
    assert recall(rb.refine(rules.recount(table), table)) < recall(rules) / 2


def test_a_tolerance_is_a_share_of_the_costs(costly, table):
    def cost(rules):
        wrong = rules.predict(table) != table.y
        return (wrong * weights).sum() / weights.sum()

    weights = table.y.map({"bad": 6, "good": 1})

    shorter = rb.simplify(costly, table, tolerance=0.02)

    assert shorter.condition_count < costly.condition_count
    assert cost(shorter) <= cost(costly) + 0.02
    assert shorter.model.costs == costly.model.costs


def test_a_tolerance_keeps_the_rule_for_a_rare_class():
    table = risky(5000, 0, share=-5.5)
    rules = rb.parse("target y\nif x0 > 1.5 then bad\notherwise good").recount(table)

    assert rb.simplify(rules, table, tolerance=0.001) == rules


def test_only_outcomes_that_decide_other_rows_are_counted_again():
    learned, table = rb.learn(applicants(0), "decision"), applicants(1, floor=3000)

    refined = rb.refine(learned, table)

    assert counts(refined) == [counts(learned)[0], *counts(refined.recount(table))[1:]]
    assert counts(refined)[0] != counts(refined.recount(table))[0]
    assert refined.predict_proba(table).notna().all(axis=None)


@pytest.mark.parametrize("floor", [2000, 3000])
def test_refining_renews_counts_that_an_edit_made_stale(floor):
    table = applicants(1, floor=floor)
    edited = rb.learn(applicants(0), "decision").add("locked if age < 18 then no", before=0)

    refined = rb.refine(edited, table)

    assert edited.model.has_stale_counts
    assert not refined.model.has_stale_counts
    assert counts(refined) == [{}, *counts(refined.recount(table))[1:]]


def test_counts_without_a_checksum_get_none_unless_they_are_taken_again():
    old, table = without(rb.learn(applicants(0), "decision"), "counted"), applicants(1, floor=3000)

    assert str(rb.refine(old, table)) == str(rb.refine(old, table).recount(table))
    assert rb.refine(old.lock(0), table).model.counted is None


@pytest.mark.parametrize("dropped", ["nothing", "counted"])
def test_a_locked_rule_that_gains_rows_keeps_its_counts_as_stale_ones(dropped, notes):
    text = "target decision\nif age > 60 then yes\nlocked if late > 3 then no\notherwise yes\n"
    rules, table = without(rb.parse(text).recount(applicants(0)), dropped), applicants(1)

    refined = rb.refine(rules, table)

    assert re.search("locked.*", str(rules)).group() in str(refined)
    assert refined.model.has_stale_counts
    assert "the lock keeps the old counts" in notes.text


@pytest.mark.parametrize("policy", [FIRST, VOTE])
@settings(max_examples=settings().max_examples // 2)
@given(seeds)
@example(rng=random.Random(29481))
def test_no_count_is_stale_under_a_fresh_checksum(policy, rng):
    model, truth = some_model(rng, policy, locks=rng.random() < 0.5), some_model(rng, FIRST)
    table = ROWS.assign(y=answers(truth).replace("none", "no"))
    rules = rb.RuleSet(replace(model, expectations=())).recount(table)

    refined = rb.parse(str(rb.refine(rules, table)))

    if refined.model.has_stale_counts:
        assert any(rule.locked and rule.counts for rule in refined)
    else:
        assert counts(refined) == counts(refined.recount(table))

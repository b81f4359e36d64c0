import json
from dataclasses import replace

import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given

import rulebridge as rb
from rulebridge.cli import main
from rulebridge.language.printer import print_statement
from rulebridge.model import CLOSEST, POLICIES
from tests.helpers.mutants import mutants
from tests.helpers.small import answer, answers, holds, seeds, some_model
from tests.helpers.strategies import models_with_rows

OLD = "if job = clerk and age < 21 then refer\nif age < 18 then decline\notherwise approve"


def rows_in(model, region):
    declared = "".join(f"{print_statement(a, model)}\n" for a in model.attributes)
    text = region.condition or "x is missing or x is not missing"
    (rule,) = rb.parse(f"{declared}if {text} then yes")
    return holds(model, rule.condition)


@pytest.mark.parametrize("policies", [("first", "first"), ("vote", "vote"), ("first", "vote")])
@given(seeds)
def test_the_proof_and_the_regions_are_those_of_brute_force(policies, rng):
    old = some_model(rng, POLICIES[policies[0]])
    slips = [m for kind, m in mutants(old) if kind != "threshold"]
    new = replace(rng.choice(slips), policy=POLICIES[policies[1]])
    before, after = answers(old), answers(new)

    found = rb.diff(rb.RuleSet(old), rb.RuleSet(new), regions=999)

    assert (found.equivalent, found.undecided) == (before.equals(after), None)
    covered = pd.Series(False, before.index)
    for region in found.regions:
        inside = rows_in(old, region)
        assert set(before[inside]) == {region.old or "none"}
        assert set(after[inside]) == {region.new or "none"}
        assert (answer(old, region.witness), answer(new, region.witness)) == (
            region.old,
            region.new,
        )
        covered |= inside
    assert covered.equals(before != after)


@given(models_with_rows(), seeds)
def test_a_verdict_on_any_two_models_is_true(case, rng):
    model, rows = case
    old, new = (
        rb.RuleSet(model),
        rb.RuleSet(replace(model, rules=tuple(rng.sample(model.rules, len(model.rules))))),
    )

    found = rb.diff(old, new)

    if found.equivalent is False:
        assert old.predict(found.witness)[0] != new.predict(found.witness)[0]
    elif found.equivalent:
        assert old.predict(rows).tolist() == new.predict(rows).tolist()
    else:
        assert (model.policy, "undecided" in str(found)) == (CLOSEST, True)
    json.dumps(found.to_dict(), default=str)


def test_a_region_reads_as_a_condition():
    found = rb.diff(rb.parse(OLD), rb.parse(OLD.replace("21", "18")))

    assert list(map(str, found.regions)) == ["job = clerk and 18 <= age < 21: refer → approve"]
    assert found.witness["job"] == "clerk"


def test_spelling_order_and_names_that_change_nothing_are_equivalent():
    new = "a: if not (age >= 18 or job is missing) and job != clerk then decline\n" + OLD

    found = rb.diff(rb.parse(OLD), rb.parse(new))

    assert (found.equivalent, found.witness, found.regions) == (True, None, ())
    assert [(change.kind, change.rule) for change in found.changes] == [("added", "a")]


def test_changed_rules():
    old = rb.parse(
        "if a > 1 then x\nif b > 1 then y\nif c > 1 then x\nif d > 1 then y\notherwise x"
    )
    new = rb.parse("if d > 1 then y\nif a > 1 then x [x 9]\nif b > 2 then y\notherwise y")

    assert sorted((c.kind, c.rule) for c in rb.diff(old, new).changes) == [
        ("changed", "otherwise"),
        ("changed", "r3"),
        ("moved", "r1"),
        ("removed", "r3"),
    ]


def test_the_order_of_classes_settles_ties():
    rules = "policy vote\nif x > 1 then a\nif y > 1 then b"

    assert rb.diff(rb.parse(rules), rb.parse("target class: {b, a}\n" + rules)).equivalent is False


def test_data_gives_flips_and_accuracy():
    data = {"job": ["clerk"] * 4, "age": [19, 20, 30, 10], "class": ["approve"] * 3 + ["decline"]}

    effect = rb.diff(rb.parse(OLD), rb.parse(OLD.replace("21", "18")), data).effect

    assert (effect.flips, effect.accuracy) == ({("refer", "approve"): 2}, (0.25, 0.75))


def test_one_and_iso_text_are_compared_with_true_and_a_date_but_prove_nothing():
    rules = rb.parse("if ok = true and d = 2024-01-01 then a")

    alike = rb.diff(rules, rb.parse('if d = "2024-01-01" and ok = 1 then a'))

    assert alike.equivalent is None
    assert "`ok` holds true or false in the old rules and numbers in the new" in alike.undecided
    assert rb.diff(rules, rb.parse('if d = "2024-01-02" and ok = 1 then a')).equivalent is False
    with pytest.raises(rb.RulebridgeError, match="`d` holds dates in the old rules, and text"):
        rb.diff(rules, rb.parse("if d = today then a"))


def test_rules_that_read_a_percent_cell_differently_are_not_equivalent():
    number, percent, fraction = (
        rb.parse(f"attribute rate: {type}\nif rate > 1 then a")
        for type in ("number", "percent", "fraction")
    )

    assert rb.diff(number, percent).equivalent is True
    assert "15% in `rate`" in rb.diff(percent, fraction).undecided
    assert rb.diff(fraction, number).equivalent is None


def test_no_proof_is_claimed_under_closest_or_past_the_limit():
    text = "attribute x: number 0..9\npolicy closest\n"
    text += "exemplar (x = 1) then a\nexemplar (x = 7) then b\n"
    graded = rb.parse(text)
    head = "target class: {c0, c1}\npolicy vote\n"
    lines = [f"if x{n} > 0 then c{n % 2} weight {n}\n" for n in range(1, 15)]

    assert rb.diff(graded, rb.parse("# same\n" + text)).equivalent is True
    assert rb.diff(graded, rb.parse(text.replace("7", "7.01"))).equivalent is False
    assert rb.diff(graded, rb.parse(text + "exemplar (x = 8) then b")).equivalent is None
    forward = rb.parse(head + "".join(lines))
    tenfold = rb.parse(head + "".join(line.replace("\n", "0\n") for line in lines))
    assert rb.diff(forward, tenfold, effort=1e-6).equivalent is None
    assert rb.diff(forward, tenfold).equivalent is True


def test_the_command_takes_any_format(tmp_path):
    rules, deployed = tmp_path / "a.rules", tmp_path / "a.sql"
    rules.write_text(OLD)

    def run(sql, *more):
        deployed.write_text(sql)
        return CliRunner().invoke(main, ["diff", str(rules), str(deployed), *more])

    sql = rb.parse(OLD).export("sql", dialect="postgres")
    same, edited = run(sql), run(sql.replace("21", "25"), "--json")

    assert (same.exit_code, edited.exit_code, run("CASE WHEN").exit_code) == (0, 1, 2)
    assert same.stdout == "equivalent: the two answer alike on every possible row\n"
    assert json.loads(edited.stdout)["regions"][0]["where"] == "job = clerk and 21 <= age < 25"


def test_a_changed_declaration_is_shown_as_that():
    text = "attribute g: low < mid < high\nif g >= mid then yes"

    (change,) = rb.diff(rb.parse(text), rb.parse(text.replace("mid < high", "high < mid"))).changes

    assert (change.rule, change.new) == ("g", "attribute g: low < high < mid")

"""Rules on new rows that have no labels: shares, shifts, and the exit status."""

import json

import numpy as np
import pandas as pd
import pytest

import rulebridge as rb
from rulebridge.runtime.shift import Shift
from tests.cli.test_commands import cli
from tests.helpers.risk import AMOUNT, LIST, POINTS, POLICY, edited, loans, unlabelled

TRAINING = loans(4000, 1)
COUNTED = {
    name: rules.recount(TRAINING)
    for name, rules in {"list": LIST, "points": POINTS, "policy": POLICY, "amount": AMOUNT}.items()
}
each_kind = pytest.mark.parametrize("rules", COUNTED.values(), ids=COUNTED)
NEW = unlabelled(3000, 2)
#: From April, the feed has no debts.
BROKEN = NEW.assign(debt=NEW.debt.where(NEW.applied < "2026-04-01"))


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(rules, table, line):
        rules.save("a.rules")
        table.to_csv("t.csv", index=False)
        return cli(line)

    return run


def test_the_index_is_the_textbook_one():
    shift = Shift.between(np.array([5000.0, 3000, 2000]), np.array([300.0, 300, 400]), 0.1)

    assert shift.psi == pytest.approx(-0.2 * np.log(0.3 / 0.5) + 0.2 * np.log(0.4 / 0.2))
    assert (shift.limit, shift.is_past_limit) == (0.1, True)


@each_kind
def test_healthy_rows_raise_no_alarm_however_few(rules):
    for seed, size in enumerate([1, 3, 10, 10, 30, 30, 100, 1000]):
        table = loans(size, 100 + seed)

        assert not rules.evaluate(table, by="applied").shifted
        assert rb.check(rules, table) == rb.check(rules)


@each_kind
def test_a_broken_month_fails_the_run(rules, run):
    assert run(rules, NEW, "evaluate a.rules t.csv --by applied").exit_code == 0

    done = run(rules, BROKEN, "evaluate a.rules t.csv --by applied --json")

    groups = {own["group"]: own for own in json.loads(done.stdout)["groups"]}
    assert done.exit_code == 1
    assert list(groups) == ["2026-01", "2026-02", "2026-03", "2026-04"]
    assert [own["shifted"] for own in groups.values()] == [False, False, False, True]
    assert [own["missing"]["debt"] for own in groups.values()] == [0, 0, 0, 1]


def test_dates_in_any_spelling_go_by_month_and_codes_stay_text(run):
    table = NEW.assign(applied=NEW.applied.dt.strftime("%d/%m/%Y"), branch=["007", "010"] * 1500)

    for by, first in {"applied": "2026-01", "branch": "007"}.items():
        done = run(LIST, table, f"evaluate a.rules t.csv --by {by} --json")

        assert json.loads(done.stdout)["groups"][0]["group"] == first


def test_an_input_of_the_targets_name_is_not_taken_for_outcomes():
    rules = rb.parse("target x: {true, false}\nattribute x: number\nif x > 1 then true")

    assert rules.evaluate({"x": [0.5, 2]}).shares.tolist() == [0.5, 0.5]


def test_the_limit_can_be_stated_and_labelled_rows_fail_only_on_request(run):
    rules, older = COUNTED["points"], loans(3000, 2).query("age >= 28")

    assert "note: the shift (PSI) of `young`" in run(rules, older, "evaluate a.rules t.csv").stdout
    limits = ("", "--max-shift 0.1", "--max-shift 2")
    assert [cli(f"evaluate a.rules t.csv {own}").exit_code for own in limits] == [0, 1, 0]


def test_a_rule_of_the_sum_is_named_though_the_answers_keep_their_shares():
    rules, table = COUNTED["points"], NEW.assign(home=NEW.home.replace("rent", "tenant"))

    scores = rules.evaluate(table)

    assert (scores.shift.decision, scores.shift.rule, scores.shifted) == ("score", "r5", True)
    assert not scores.shifts[-1].is_past_limit
    assert scores.unknown["home"] == pytest.approx((NEW.home == "rent").mean())
    assert {each.code for each in rb.check(rules, table)} == {"shift", "unused", "unknown-value"}


def test_groups_of_an_input_differ_without_an_alarm():
    scores = COUNTED["points"].evaluate(NEW, by="home")

    assert scores.groups["rent"].shares["score", "r5"] == 1
    assert not scores.shifted


def test_missing_and_mixed_cells_are_groups_too():
    table = NEW[:4].assign(batch=pd.Series([2, "b", None, 2.0], dtype=object))

    groups = LIST.evaluate(table, by="batch").groups

    assert {name: own.rows for name, own in groups.items()} == {2: 2, "b": 1, None: 1}


def test_a_rare_new_value_is_a_note_and_a_near_miss_is_a_finding():
    for value, codes in {"boat": [], "Rent": ["unknown-value"]}.items():
        table = NEW[:500].assign(home=[value, *NEW.home[1:500]])

        assert [each.code for each in rb.check(COUNTED["points"], table)] == codes


def test_the_rows_of_a_sum_outlast_new_points_but_not_new_conditions_or_places():
    def is_watched(rules):
        return "score" not in rules.evaluate(NEW).uncounted

    rules = COUNTED["points"]
    rows = f"{(TRAINING.age < 30).sum()} {(TRAINING.home == 'rent').sum()} of 4000"

    assert rows in str(rules)
    assert is_watched(edited(rules, "then 23", "then 30").formatted())
    assert not is_watched(edited(rules, "age < 30", "age < 31"))
    assert not is_watched(rules.move("young", decision="score"))
    assert not is_watched(edited(rules, "of 4000", "of 3"))


@pytest.mark.parametrize("name", ["a.py", "a.xlsx", "a.dmn"])
def test_the_rows_of_a_sum_come_back_from_an_export(name, tmp_path):
    rules = COUNTED["points"]
    rules.export(output=tmp_path / name)

    assert rb.load(tmp_path / name).evaluate(NEW).shifts == rules.evaluate(NEW).shifts


def test_rows_with_no_answer_are_watched_where_they_were_counted():
    rules = rb.parse("if debt > 4 then refer").recount(NEW)

    assert not rules.evaluate(unlabelled(500, 3)).shifted
    assert rules.evaluate(NEW.assign(debt=NEW.debt / 2)).shifted


def test_counts_by_class_are_not_renewed_without_classes():
    with pytest.raises(rb.RulebridgeError, match="no row has a label"):
        COUNTED["list"].recount(NEW)


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ("--max-shift 0.2", "lacking or stale"),
        ("--max-shift -1", "from 0 up"),
        ("--max-shift nan", "from 0 up"),
        ("--by aplied", "`applied`"),
        ("--by id", "more than 1,000 different values"),
        ("--target outcome", "no column `outcome`"),
    ],
)
def test_bad_options_are_refused(options, says, run):
    done = run(LIST, NEW.assign(id=NEW.index), f"evaluate a.rules t.csv {options}")

    assert (done.exit_code, done.stdout) == (2, "")
    assert says in done.stderr

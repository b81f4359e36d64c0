"""`refine` on sums: scorecards and amounts."""

import json

import numpy as np
import pytest
from click.testing import CliRunner

import rulebridge as rb
from rulebridge.cli import main
from tests.helpers.risk import AMOUNT, POINTS, edited, loans

TABLE, NEW = loans(6000, 1), loans(20_000, 2)
IGNORED = {"ignore": ["applied", "loss"]}
LEARNED = rb.learn(loans(6000, 0), "outcome", learner="points", **IGNORED)


def drifted(table):
    """Those who live with their family have become a far worse risk."""
    is_worse = (table.home == "family") & (np.arange(len(table)) % 3 == 0)
    return table.assign(outcome=table.outcome.mask(is_worse, "bad"))


def changed_lines(old, new):
    return [line for line in str(new).splitlines() if line not in str(old).splitlines()]


def test_rules_that_still_fit_stay_as_they_are(notes):
    assert str(rb.refine(LEARNED, TABLE)) == str(LEARNED)
    assert "left out what the rules do not declare: `applied`, `loss`" in notes.text


def test_a_drift_gets_few_changes_and_new_counts():
    new = rb.refine(LEARNED, drifted(TABLE))

    assert new.evaluate(drifted(NEW)).log_loss < LEARNED.evaluate(drifted(NEW)).log_loss - 0.03
    assert (
        1 <= sum(" then " in line and "[" not in line for line in changed_lines(LEARNED, new)) <= 6
    )
    assert str(new.recount(drifted(TABLE))) == str(new)


def test_wrong_points_are_corrected_in_their_line_and_comments_stay():
    old = edited(POINTS, "young: if age < 30 then 23", "young: if age < 30 then -20  # a guess")

    new = rb.refine(old, TABLE, **IGNORED)

    (line,) = (line for line in str(new).splitlines() if "age <" in line)
    assert line.startswith("young: if age < 30 then ")
    assert line.endswith("  # a guess")
    assert 15 < int(line.split()[6]) < 30


def test_a_locked_rule_keeps_its_points_and_is_not_written_again():
    line = "locked young: if age < 30 then -20"
    old = edited(POINTS, "young: if age < 30 then 23", line)

    new = rb.refine(old, TABLE, **IGNORED)

    assert line in str(new)
    young, older = (new.decide(NEW.assign(age=age))["score"] for age in (29, 30))
    assert (young - older == -20).all()


def test_a_score_may_fall_with_the_risk_and_need_no_declarations():
    old = rb.parse("""target score: number
policy sum
if debt > 4 then -1
target outcome: {bad, good}
probability good = logistic(score)
if score < 0 then bad
otherwise good
""")

    new = rb.refine(old, TABLE, **IGNORED)

    assert new.evaluate(NEW).log_loss < POINTS.evaluate(NEW).log_loss + 0.01


def test_directions_hold_against_the_data():
    old = edited(POINTS, "probability", "aim positive = bad, increasing = [debt]\nprobability")

    new = rb.refine(old, TABLE.assign(debt=12 - TABLE.debt), **IGNORED)

    assert new != old
    assert [note.code for note in rb.check(new).notes] == ["proven"]


@pytest.mark.parametrize(
    "rules",
    [
        "if score >= 470 then bad\notherwise good",
        "if debt > 11 then bad\nif age > 70 then good\nif score < 470 then good\notherwise bad",
    ],
)
def test_the_cut_off_moves_to_meet_the_aim(rules):
    old = edited(POINTS, "if score >= 490 then bad\notherwise good", rules)
    old = edited(old, "probability", "aim positive = bad, flag_share = 0.1\nprobability")

    new = rb.refine(old, TABLE, **IGNORED)

    assert 0.04 < new.evaluate(NEW).operating_point.share <= 0.1
    assert str(rb.refine(new, TABLE, **IGNORED)) == str(new)


def test_an_amount_and_its_formulas():
    old = edited(edited(AMOUNT, "if age < 30 then 45\n", ""), "98 * debt", "300 + 100 * debt")

    new = rb.refine(old, TABLE, ignore=["applied", "outcome"])

    assert "100 * debt" in str(new)
    assert new.evaluate(NEW).rmse < 41


def test_an_expect_line_that_would_break_stops_it(notes):
    old = rb.parse(f"{POINTS}expect score = 425 when debt = 1, age = 50, home = family\n")

    assert rb.refine(old, drifted(TABLE), **IGNORED) is old
    assert "changed nothing" in notes.text


@pytest.mark.parametrize(
    ("old", "new", "options", "message"),
    [
        ("then 17", "then 17\notherwise 0", {}, "`otherwise` line"),
        ("/ 28.85", "* score", {}, "not a straight line"),
        ("probability", "# ", {"decision": "score", "target": "outcome"}, "is no amount"),
        ("", "", {"class_weight": {"bad": 3}}, "do not change points"),
        ("", "", {"target": "home"}, "know no class"),
    ],
)
def test_what_cannot_be_refined(old, new, options, message):
    with pytest.raises(rb.RulebridgeError, match=message):
        rb.refine(edited(POINTS, old, new), TABLE, **options)


@pytest.mark.parametrize(("target", "figure"), [("outcome", "log_loss"), ("loss", "rmse")])
def test_the_commands_give_the_figures_that_fit(target, figure, tmp_path):
    def run(*words):
        done = CliRunner().invoke(main, [*map(str, words), "--json"], catch_exceptions=False)
        return json.loads(done.stdout), done.stderr

    old, new, rules = tmp_path / "old.csv", tmp_path / "new.csv", tmp_path / "r.rules"
    TABLE.to_csv(old, index=False)
    drifted(TABLE).assign(loss=TABLE.loss + 60 * (TABLE.home == "own")).to_csv(new, index=False)
    other = "loss" if target == "outcome" else "outcome"
    flags = ["--learner", "points", "--ignore", other, "--increasing", "debt,applied", "-o", rules]
    flags += ["--positive", "bad"] if target == "outcome" else []

    learned, said = run("learn", old, "--target", target, *flags)
    refined, _ = run("refine", rules, new)

    expected = rb.load(rules).evaluate(NEW)
    assert learned["held_out_figures"][figure] == pytest.approx(getattr(expected, figure), rel=0.06)
    assert ("AUC" if target == "outcome" else "RMSE") in said
    assert learned["conditions"] == rb.load(rules).condition_count
    before, after = refined["held_out_figures"][figure]
    assert after < before * 0.95


def test_learn_says_what_points_would_reach_where_a_list_ranks_poorly(tmp_path):
    TABLE.drop(columns="loss").to_csv(tmp_path / "t.csv", index=False)

    done = CliRunner().invoke(main, ["learn", str(tmp_path / "t.csv"), "--target", "outcome"])

    assert "`--learner points` would reach an AUC of 0.7" in done.stderr

"""AUC, lift, the operating point and the error of a number, against scikit-learn's."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

import rulebridge as rb
from tests.cli.test_commands import cli
from tests.helpers.risk import AMOUNT, LIST, POINTS, POLICY, edited, loans

TABLE = loans(1500, 1)
IS_BAD = TABLE.outcome == "bad"
VOTES = edited(LIST, "if debt > 7", "policy vote\nif debt > 7")


@settings(max_examples=15)
@given(st.sampled_from([POINTS, LIST, VOTES]), st.integers(0, 1000))
def test_two_classes_are_ranked_by_their_probabilities(rules, seed):
    rules, table = rules.recount(TABLE), loans(300, seed)
    truth, chance = table.outcome == "bad", rules.predict_proba(table)["bad"]
    flagged = rules.predict(table) == "bad"

    scores = rules.evaluate(table)

    assert scores.positive == "bad"
    assert scores.auc == pytest.approx(metrics.roc_auc_score(truth, chance))
    assert scores.log_loss == pytest.approx(metrics.log_loss(truth, chance))
    assert scores.operating_point.recall == pytest.approx(metrics.recall_score(truth, flagged))
    assert scores.lift == pytest.approx(truth[flagged].mean() / truth.mean())


def test_rules_without_counts_rank_by_their_answers_and_say_so():
    scores = LIST.evaluate(TABLE)

    assert scores.auc == pytest.approx(metrics.roc_auc_score(IS_BAD, LIST.predict(TABLE) == "bad"))
    assert np.isnan(scores.log_loss)
    assert "from the answers alone, as the rules have no counts" in str(scores)


def test_the_positive_class_can_be_named():
    scores = POINTS.evaluate(TABLE, positive="good")

    assert scores.auc == pytest.approx(POINTS.evaluate(TABLE).auc)
    assert scores.operating_point.recall == scores.recall["good"]
    with pytest.raises(rb.RulebridgeError, match="no class `bda`"):
        POINTS.evaluate(TABLE, positive="bda")


def test_all_other_labels_are_the_rest():
    rules = rb.parse('target y: {a, "not a"}\nif x > 1 then a\notherwise "not a"')

    scores = rules.evaluate({"x": [2, 2, 0, 0], "y": ["a", "b", "c", "b"]})

    assert scores.confusion.to_numpy().tolist() == [[1, 0], [1, 2]]


def test_each_rule_of_a_sum_has_its_share_and_its_rate():
    scores, is_young = POINTS.evaluate(TABLE), TABLE.age < 30

    assert scores.shares["score", "young"] == pytest.approx(is_young.mean())
    assert scores.rates["score", "young"] == pytest.approx(IS_BAD[is_young].mean())


def test_the_error_of_a_number_leaves_out_rows_without_a_true_value(notes):
    table = TABLE.assign(loss=TABLE.loss.where(TABLE.index >= 10))
    truth, answers = TABLE.loss[10:], AMOUNT.predict(TABLE)[10:]

    scores = AMOUNT.evaluate(table)

    assert scores.r2 == pytest.approx(metrics.r2_score(truth, answers))
    assert scores.mae == pytest.approx(metrics.mean_absolute_error(truth, answers))
    assert scores.rmse == pytest.approx(metrics.mean_squared_error(truth, answers) ** 0.5)
    assert str(scores).startswith(f"R\u00b2 {scores.r2:.3f}, RMSE")
    assert "left out 10 rows" in notes.text


@pytest.mark.parametrize(("outcomes", "positive"), [(TABLE.outcome, "bad"), (IS_BAD * 1, "1")])
def test_a_policy_has_outcome_rates_and_no_accuracy(outcomes, positive):
    scores = POLICY.evaluate(TABLE.assign(outcome=outcomes), "outcome")

    assert scores.positive == positive
    assert scores.rules.loc["r1", "rate"] == pytest.approx(IS_BAD[TABLE.debt > 7].mean())
    assert scores.answers.loc["decline", "rows"] == (TABLE.debt > 7).sum()
    assert scores.to_dict()["accuracy"] is None
    assert "accuracy 0" not in str(scores)


@pytest.mark.parametrize("rules", [POINTS, LIST, VOTES, POLICY, AMOUNT], ids=lambda r: r.target)
@pytest.mark.parametrize("rows", [1, 2, 40])
def test_every_view_copes_with_few_rows(rules, rows):
    target = "outcome" if rules is POLICY else None
    for by in (None, "applied"):
        scores = rules.recount(TABLE).evaluate(TABLE[:rows], target, by=by)

        assert "nan" not in str(scores) + scores._repr_html_()
        assert json.loads(json.dumps(scores.to_dict(), allow_nan=False))["rows"] == rows


def test_diff_says_what_became_of_the_rows_that_change():
    changed = TABLE.debt.between(6, 7, "right") & (TABLE.age >= 30)
    bad, rows = IS_BAD[changed].sum(), changed.sum()

    effect = rb.diff(POLICY, edited(POLICY, "> 7", "> 6"), TABLE, target="outcome").effect

    assert effect.outcomes["approve", "decline"] == {"bad": bad, "good": rows - bad}
    assert effect.accuracy is None
    assert f"approve \u2192 decline: {rows}; in truth bad in {bad} of {rows}" in str(effect)


def test_diff_gives_the_figures_of_both_sides():
    new = edited(POINTS, ">= 490", ">= 470")

    figures = rb.diff(POINTS, new, TABLE).effect.figures

    assert figures["auc"] == (POINTS.evaluate(TABLE).auc,) * 2
    assert figures["recall"] == tuple(own.evaluate(TABLE).recall["bad"] for own in (POINTS, new))


def test_stale_counts_do_not_pass_for_a_loss_in_ranking():
    old = LIST.recount(TABLE)

    effect = rb.diff(old, edited(old, "debt > 7", "debt > 7.0001"), TABLE).effect

    assert effect.flipped == 0
    assert effect.figures["auc"][0] == effect.figures["auc"][1]
    assert "log_loss" not in effect.figures


def test_diff_gives_the_errors_of_a_number():
    new, is_young = edited(AMOUNT, "then 45", "then 500"), TABLE.age < 30

    effect = rb.diff(AMOUNT, new, TABLE).effect

    assert effect.figures["r2"] == tuple(own.evaluate(TABLE).r2 for own in (AMOUNT, new))
    errors = [own.evaluate(TABLE[is_young]).mae for own in (AMOUNT, new)]
    assert effect.error_of_changed == pytest.approx(errors)


def test_refine_reports_the_ranking_on_held_out_rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.drop(columns="loss").to_csv("t.csv", index=False)
    rb.parse("target outcome: {bad, good}\nif age > 73 then bad\notherwise good").save("a.rules")

    done = cli("refine a.rules t.csv --json")

    before, after = json.loads(done.stdout)["held_out_figures"]["auc"]
    assert before < 0.52 < after
    assert f"AUC {before:.3f} \u2192 {after:.3f}" in done.stderr

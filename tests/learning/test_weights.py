"""Class weights, row weights and copied rows: a weight is a cost, and no evidence."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

import rulebridge as rb
from rulebridge.cli import main
from rulebridge.learning.learners import LEARNERS
from rulebridge.learning.training.dataset import encode
from rulebridge.learning.training.leakage import folds_of
from tests.learning.test_learn import lines, normal


def risky(rows, seed, share=-3.3):
    """About 5% `bad`, with a risk that rises smoothly with two of 20 columns."""
    table, rng = normal(rows, 20, seed), np.random.default_rng(seed + 1000)
    chance = 1 / (1 + np.exp(-share - 0.8 * table.x0 - 0.4 * table.x1))
    table["amount"] = rng.integers(100, 3000, rows)
    return table.assign(y=np.where(rng.random(rows) < chance, "bad", "good"))


def coarse(rows, seed=0):
    """Twelve kinds of row, of which one is mostly `yes`."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"a": rng.choice(list("pqrs"), rows), "b": rng.choice(list("uvw"), rows)})
    is_yes = ((table.a == "p") & (table.b == "u")) ^ (rng.random(rows) < 0.1)
    return table.assign(y=np.where(is_yes, "yes", "no"))


def noise(rows, columns, values, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.integers(0, values, (rows, columns))).add_prefix("x")
    return table.assign(y=rng.choice(["a", "b"], rows))


@pytest.fixture
def learn(tmp_path):
    """Runs the command on a table, and gives its report and its notes."""

    def run(table, *flags):
        table.to_csv(tmp_path / "t.csv", index=False)
        command = ["learn", str(tmp_path / "t.csv"), "--target", "y", "--json", *flags]
        result = CliRunner().invoke(main, command)
        assert result.exit_code == 0, result.stderr
        return json.loads(result.stdout), result.stderr

    return run


@pytest.mark.parametrize("seed", range(2))
def test_rules_change_smoothly_with_a_class_weight(seed):
    table, test = risky(8000, seed), risky(10_000, 99)

    learned = [rb.learn(table, "y", class_weight={"bad": w}) for w in (6, 7, 8, 10, 14, 20)]

    recalls = [rules.evaluate(test).recall["bad"] for rules in learned]
    assert all(1 <= len(rules) <= 10 for rules in learned)
    assert np.diff(recalls).min() > -0.06
    assert recalls[-1] > recalls[0] + 0.25


@pytest.mark.parametrize("options", [{}, {"positive": "bad"}])
def test_balanced_weights_give_no_rule_on_a_few_rows(options):
    test = risky(10_000, 99, share=-4)
    for seed in range(3):
        rules = rb.learn(risky(5000, seed, share=-4), "y", class_weight="balanced", **options)

        assert min(dict(rule.counts)[rule.label] for rule in rules) > 3
        assert rules.evaluate(test).recall.mean() > 0.58


def test_a_class_weight_makes_no_rules_of_noise():
    for seed in range(4):
        table = normal(3000, 10, seed).assign(y=np.arange(3000) % 20 == 0)

        assert len(rb.learn(table, "y", class_weight="balanced")) == 0


@pytest.mark.parametrize("learner", LEARNERS)
def test_the_rules_record_their_costs(learner):
    table = pd.DataFrame({"x": list("aaaaaaabbb"), "y": ["no"] * 7 + ["yes"] * 3})

    def line(class_weight):
        text = str(rb.learn(table, "y", learner=learner, class_weight=class_weight))
        return [line for line in text.splitlines() if line.startswith("costs")]

    assert line(None) == []
    assert line({"yes": 4.0}) == ["costs [yes 4]"]
    assert line({"yes": 1}) == ["costs [no 1, yes 1]"]
    assert line("balanced") == ["costs [yes 2.33]"]


def test_the_recorded_costs_give_the_balanced_rules_again():
    table = risky(3000, 0)
    rules = rb.learn(table, "y", class_weight="balanced")

    assert rb.learn(table, "y", class_weight=dict(rules.model.costs.by_class)) == rules


def test_the_command_scores_by_the_class_weights(learn):
    report, said = learn(risky(3000, 0), "--class-weight", "bad=15")

    assert 0.4 < report["held_out_cost"] < 0.75
    assert f"errors cost {report['held_out_cost']:.3g} per held-out row" in said


@settings(max_examples=8)
@given(st.floats(1e-9, 1e9), st.sampled_from([risky(1500, 0, share=-1), coarse(400)]))
def test_scaling_all_weights_changes_nothing(scale, table):
    weights = np.arange(len(table)) % 7 + 1
    X, y = table.drop(columns="y"), table.y

    rules = rb.learn(table, "y", weights=weights)

    assert len(rules) > 0
    assert str(rb.learn(table, "y", weights=weights * scale)) == str(rules)
    assert lines(rb.RuleListClassifier().fit(X, y, weights * scale).rules_) == lines(rules)


def test_equal_weights_are_no_weights(loans):
    for weight in (1 / 2000, 3, 5000):
        assert rb.learn(loans, "decision", weights=[weight] * 2000) == rb.learn(loans, "decision")


@pytest.mark.parametrize("weight", [1e-6, 5, 1e6, 1e12])
def test_one_weight_does_not_change_how_the_others_are_read(weight, loans, notes):
    weights = np.random.default_rng(0).integers(100, 3000, len(loans)).astype(float)
    rules = rb.learn(loans, "decision", weights=weights)
    weights[7] = weight

    other = rb.learn(loans, "decision", weights=weights)

    assert len(other) == len(rules) == 4
    assert (other.predict(loans) == rules.predict(loans)).mean() > 0.995
    assert min(sum(dict(rule.counts).values()) for rule in other) > 30
    assert "the weights were read as relative" in notes.text
    assert ("gave less weight to 1 row" in notes.text) == (weight >= 1e6)


def test_counts_give_what_repeated_rows_do(loans, notes):
    cells = coarse(2000).value_counts().rename("n").reset_index()
    for table in (cells, loans.rename(columns={"decision": "y"}).assign(n=loans.id % 3)):
        table = table.drop(columns="id", errors="ignore")
        repeated = table.loc[table.index.repeat(table.n)].drop(columns="n")
        fitted = rb.RuleListClassifier(weights_are_counts=True)
        fitted.fit(table.drop(columns=["y", "n"]), table.y, sample_weight=table.n)

        rules = rb.learn(table, "y", weights="n", weights_are_counts=True)

        assert len(rules) > 0
        assert rules == rb.learn(repeated, "y") == fitted.rules_
    assert "read as counts of repeated rows" in notes.text


def test_counted_rows_are_dealt_out_among_the_folds(learn):
    table = coarse(2000)
    cells = table.value_counts().rename("n").reset_index()

    counted, _ = learn(cells, "--weights", "n", "--weights-are-counts")

    assert counted["held_out_accuracy"] == pytest.approx(learn(table)[0]["held_out_accuracy"])


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"weights_are_counts": True}, "needs weights"),
        ({"weights_in_rules": True}, "needs weights"),
        ({"weights": "age", "weights_are_counts": "yes"}, "True or False"),
        ({"weights": [0.5] * 2000, "weights_are_counts": True}, "not all of them are whole"),
    ],
)
def test_a_bad_way_to_read_weights_is_explained(loans, options, says):
    with pytest.raises(rb.RulebridgeError, match=says):
        rb.learn(loans, "decision", **options)


def test_the_column_of_weights_can_stay_in_the_rules(learn):
    table = risky(500, 0).assign(y=lambda own: (own.amount > 2000) & (own.x0 > 0))

    assert "amount" not in learn(table, "--weights", "amount")[0]["text"]
    assert "amount >" in learn(table, "--weights", "amount", "--weights-in-rules")[0]["text"]


@pytest.mark.parametrize(("columns", "values", "times"), [(6, 100, 10), (6, 100, 2), (14, 2, 10)])
def test_copied_noise_is_neither_learned_nor_scored_as_learned(columns, values, times, learn):
    table = pd.concat([noise(100, columns, values)] * times).sample(frac=1, random_state=0)

    report, said = learn(table)
    memorised, _ = learn(table, "--learner", "fcls", "--min-coverage", "1")

    assert report["rules"] == 0
    assert "equal rows were held out together" in said
    assert said.count("counts as evidence only once") == 1
    assert "gives the class away" not in said
    assert memorised["training_accuracy"] > 0.98
    assert memorised["held_out_accuracy"] < 0.65


def test_noise_that_is_copied_unevenly_is_not_learned():
    table = noise(200, 6, 100)

    assert len(rb.learn(table.loc[table.index.repeat(table.index % 3 * 6 + 1)], "y")) == 0


def test_real_rows_of_dependent_columns_are_not_taken_for_copies():
    rng = np.random.default_rng(0)
    kinds = noise(150, 12, 4).assign(y=lambda own: (own.x0 + own.x1 + own.x2) > 4)
    table = kinds.sample(5000, replace=True, weights=rng.lognormal(0, 1.5, 150), random_state=0)

    assert rb.learn(table, "y").evaluate(table).accuracy > 0.995


def test_an_oversampled_class_is_not_learned_by_heart():
    table = normal(2000, 6).assign(y=np.arange(2000) % 20 == 0)

    assert len(rb.learn(pd.concat([table, *[table[table.y]] * 9]), "y")) == 0


def test_copies_of_a_large_table_give_the_rules_of_one():
    table = risky(5000, 0, share=-1)[["x0", "x1", "x2", "y"]]

    rules = rb.learn(pd.concat([table] * 10), "y")

    assert 0 < rules.condition_count <= rb.learn(table, "y").condition_count + 3


def test_refine_does_not_learn_copied_noise(tmp_path):
    pd.concat([noise(200, 6, 100)] * 10).to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / "r.rules").write_text("target y\notherwise a\n")
    command = ["refine", str(tmp_path / "r.rules"), str(tmp_path / "t.csv"), "--json"]

    eager = json.loads(CliRunner().invoke(main, [*command, "--simplicity", "0.1"]).stdout)

    assert eager["rules"][1] > 5
    assert eager["held_out_accuracy"][1] < 0.62


def test_rows_that_repeat_by_chance_are_evidence_and_are_held_out_singly(learn):
    table = coarse(1000).assign(name=lambda own: own.a + "-name")
    clean = table.assign(y=np.where((table.a == "p") & (table.b == "u"), "yes", "no"))

    report, said = learn(clean)

    assert (report["rules"], report["held_out_accuracy"]) == (1, 1)
    assert "held out together" not in said


@given(st.integers(1, 40), st.integers(1, 5), st.sampled_from([2, 1000]), st.integers(2, 7))
def test_each_row_is_held_out_once(rows, most, values, folds):
    counts = np.arange(rows) % most + 1
    data = encode(noise(rows, 3, values), "y", weights=counts, weights_are_counts=True)

    assert np.allclose(sum(folds_of(data, folds)), 1)

"""Small inputs on which similar tools have gone wrong. `run` is the library and every export."""

import math
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

import rulebridge as rb
from rulebridge.learning.learners import LEARNERS
from rulebridge.model import Kind
from tests.helpers import engines


def column(name, *values):
    return [{name: value} for value in values]


@pytest.mark.parametrize(
    ("condition", "values", "answers"),
    [
        ("x <= 5", [4, 5, 6], "aab"),
        ("2 < x < 4", [2, 3, 4], "bab"),
        ("2 <= x < 4", [2, 3, 4], "aab"),
        ("2 < x <= 4", [2, 3, 4], "baa"),
        ("2 <= x <= 4", [2, 3, 4], "aaa"),
        ("x <= 0.1", [float(np.float32(0.1)), 0.1], "ba"),
        ("x != red", [None, "", "tan"], "bba"),
        ("x > 3", [None, math.nan], "bb"),
        ("not x > 3", [None, math.nan, 3], "bba"),
        ("x = red", ["teal", "Red", "red"], "bba"),
        ('x in {"Bath, UK", "O\'Fallon"}', ["Bath", "Bath, UK", "O'Fallon"], "baa"),
        ("x = 70", [70.0, 70, 70.5], "aab"),
        ("x in {70, 80.0}", [70.0, 80, 75], "aab"),
    ],
)
def test_boundary_missing_unseen_and_quoted_values(run, condition, values, answers, capfd):
    rules = rb.parse(f"if {condition} then a\notherwise b")

    assert run(rules, column("x", *values)) == list(answers)
    assert capfd.readouterr() == ("", "")


def test_a_set_with_a_comma_in_a_value_still_has_two_members():
    rules = rb.parse('if city in {"Bath, UK", "O\'Fallon"} then a')

    assert rb.parse(str(rb.RuleSet(rules.model))).model.rules[0].condition.values == (
        "Bath, UK",
        "O'Fallon",
    )


def test_a_close_threshold_survives_printing(run):
    rules = rb.parse("if x < 7.000001 then a\notherwise b")
    reloaded = rb.parse(str(rb.RuleSet(rules.model)))

    assert run(rules, [{"x": 7}]) == run(reloaded, [{"x": 7}]) == ["a"]


def test_a_32_bit_float_is_widened():
    rules, narrow = rb.parse("if x <= 0.1 then a\notherwise b"), np.float32(0.1)

    assert rules.predict(pd.DataFrame({"x": np.array([narrow])})).tolist() == ["b"]
    assert (
        engines.library(rules, [{"x": narrow}]) == engines.python(rules, [{"x": narrow}]) == ["b"]
    )


def test_missing_is_not_zero(run):
    rules = rb.parse("if x is missing then m\nif x <= 0 then z")

    assert run(rules, column("x", 0, None)) == ["z", "m"]


def test_rules_learned_without_blanks_take_blanks(run):
    rules = rb.learn({"x": range(20), "y": ["a" if x > 14 else "b" for x in range(20)]}, "y")

    assert run(rules, column("x", None, math.nan)) == [rules.model.default.label] * 2


def test_an_empty_cell_in_a_text_column_is_missing(tmp_path):
    (tmp_path / "t.csv").write_text("c,y\n" + "u,a\n,m\nv,a\n" * 10)

    rules = rb.learn(rb.read_table(tmp_path / "t.csv"), "y")

    assert rules.model.attribute["c"].values == ("u", "v")
    assert rules.predict(column("c", "u", None, "v")).tolist() == ["a", "m", "a"]


@pytest.mark.parametrize(
    "create", ["CREATE TABLE t (x REAL, n INTEGER, c TEXT, ok INTEGER, d TEXT);", ""]
)
def test_sql_answers_as_predict_on_a_file_that_the_sqlite_shell_imported(tmp_path, create):
    engines.require(shutil.which("sqlite3"), "the sqlite3 shell")
    lines = ["10,,,,", ",2,,,", ",,v,,", ",,,TRUE,", ",,,,2023-05-01", "1.5,1,u,false,", ",1,,,"]
    (tmp_path / "t.csv").write_text("x,n,c,ok,d\n" + "\n".join(lines))
    rules = rb.parse(
        "if x > 5.5 then a\nif n != 1 then b\nif c != u then c\nif ok = true then d\n"
        "if d < 2024-01-01 then e\nif x is missing then m\notherwise z"
    )
    script = f"{create}\n.import --csv {'--skip 1' if create else ''} t.csv t\n"
    script += f"SELECT {rules.export('sql')} FROM t;"

    done = subprocess.run(["sqlite3"], input=script, cwd=tmp_path, capture_output=True, text=True)

    assert (
        done.stdout.split()
        == rules.predict(rb.read_table(tmp_path / "t.csv")).tolist()
        == list("abcdezm")
    )


@pytest.mark.parametrize("learner", LEARNERS)
def test_values_beyond_the_training_range(run, learner, request):
    if learner == "points" and request.node.callspec.params["run"] in ("mysql", "spark", "jpmml"):
        pytest.skip("one expression, or one PMML model, cannot hold a score and its cut-off")
    rules = rb.learn({"x": range(1, 11), "y": list("aaaaabbbbb")}, "y", learner=learner)

    assert run(rules, column("x", -99, 1e9)) == ["a", "b"]


def test_awkward_column_names_and_classes_learn_reload_and_run(run):
    names = ["paid=True", "class", "2nd try", "order", "not"]
    table = pd.DataFrame(np.random.default_rng(0).integers(0, 2, (400, 5)), columns=names)
    table["y"] = np.where(table.all(axis=1), "<10", ">=10")

    rules = rb.parse(str(rb.learn(table, "y")))

    assert list(rules.model.inputs) == names
    assert run(rules, engines.rows_of(table)) == table["y"].tolist()


def test_rules_and_predictions_speak_of_values_not_codes():
    table = pd.DataFrame({"home": ["rent", "own", "own"] * 9, "y": ["no", "yes", "yes"] * 9})

    rules = rb.learn(table.astype("category"), "y")

    assert "if home = rent then no" in str(rules)
    assert rules.predict(table).tolist() == table["y"].tolist()


@pytest.mark.parametrize("read", [rb.read_table, pd.read_csv])
def test_three_words_among_a_thousand_numbers_are_named(tmp_path, read):
    cells = ["unknown" if n in (5, 50, 500) else n * 1.5 for n in range(1000)]
    pd.DataFrame({"pay": cells, "y": ["a", "b"] * 500}).to_csv(tmp_path / "t.csv", index=False)

    with pytest.raises(rb.RulebridgeError, match=r"`pay`.*row 5, .*row 50, .*row 500\n.*--missing"):
        rb.learn(read(tmp_path / "t.csv"), "y")
    table = rb.read_table(tmp_path / "t.csv", missing=["unknown"])
    assert rb.learn(table, "y").model.attribute["pay"].kind is Kind.NUMBER


def test_the_heavier_vote_wins_and_a_tie_goes_to_the_class_declared_first(run):
    rules = "policy vote\nif x > 0 then a weight 3\nif x > 1 then a weight 3\n"
    rules += "if x = 2 then b weight 9\nif x = 3 then b weight 6\n"

    assert run(rb.parse("target y: {a, b}\n" + rules), column("x", 2, 3, 0)) == ["b", "a", None]
    assert run(rb.parse("target y: {b, a}\n" + rules), column("x", 2, 3, 1)) == ["b", "b", "a"]


def test_a_deleted_rule_stays_deleted(tmp_path):
    lines = ["if x > 3 then a\n", "if x > 2 then b\n", "if x > 1 then c\n"]
    del lines[1]

    rb.parse("".join(lines)).save(tmp_path / "r.rules")

    assert [rule.label for rule in rb.load(tmp_path / "r.rules")] == ["a", "c"]


def test_forty_rows_give_one_rule():
    table = pd.DataFrame({"x": range(1, 41), "y": ["a"] * 20 + ["b"] * 20})

    rules = rb.learn(table, "y")

    assert (len(rules), rules.condition_count, rules.evaluate(table).accuracy) == (1, 1, 1)


@pytest.mark.parametrize("counter", ["Id", "", "customer_id", "RowNumber", "CUSTOMERID", "...1"])
def test_identifiers_are_not_used_but_distinct_measurements_are(tmp_path, counter, notes):
    rng = np.random.default_rng(0)
    lines = [f"{n},person {n},{n // 100 * 3 + rng.normal():.6f},{n // 100}" for n in range(200)]
    (tmp_path / "t.csv").write_text(f"{counter},name,height,y\n" + "\n".join(lines))

    rules = rb.learn(rb.read_table(tmp_path / "t.csv"), "y")

    assert list(rules.model.attribute) == list(rules.model.inputs) == ["height"]
    assert f"only identifies rows: `{counter or 'Unnamed: 0'}`, `name`" in notes.text


def test_no_rule_has_more_conditions_than_allowed():
    table = pd.DataFrame(np.random.default_rng(0).random((600, 3)) < 0.7, columns=list("pqr"))
    table["y"] = table.p & table.q & table.r

    for options in ({}, {"positive": True}):
        rules = rb.learn(table, "y", max_conditions=2, **options)
        assert len(rules)
        assert all(len(getattr(rule.condition, "parts", "1")) <= 2 for rule in rules)


def test_rows_of_weight_zero_change_nothing(loans):
    flipped = loans.assign(decision=loans["decision"].to_numpy()[::-1], job="pirate")
    weights = [1] * len(loans) + [0] * len(loans)

    both = rb.learn(pd.concat([loans, flipped]), "decision", weights=weights)

    assert str(both) == str(rb.learn(loans, "decision"))


def test_a_second_fit_owes_nothing_to_the_first(loans):
    X, y = loans.drop(columns="decision"), loans["decision"]
    used = rb.RuleListClassifier().fit(np.eye(4), [0, 1, 0, 1]).fit(X, y)
    fresh = rb.RuleListClassifier().fit(X, y)

    assert str(used.rules_) == str(fresh.rules_)
    assert used.classes_.tolist() == fresh.classes_.tolist()

import importlib.util
import math
import random
import sqlite3
import subprocess
import sys
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rulebridge as rb
from rulebridge.ast import Policy
from tests import engines
from tests.strategies import models_with_rows
from tests.test_text import RELEASED

TARGETS = ["sql", "python", "prolog", "clips"]


@pytest.mark.parametrize("engine", engines.EXPORTS)
@pytest.mark.parametrize("policy", Policy)
@given(data=st.data())
def test_every_export_equals_predict(engine, policy, data):
    model, rows = data.draw(models_with_rows(policy))
    rules = rb.RuleSet(model)

    assert engines.get(engine)(rules, rows) == rules.predict(rows).tolist()


@given(models_with_rows())
def test_the_python_export_gives_the_same_probabilities_and_rule(case):
    model, rows = case
    rules = rb.RuleSet(model)
    module = engines.python_module(rules)

    for row, name, shares in zip(
        rows, rules.fired(rows), rules.predict_proba(rows).to_numpy(), strict=True
    ):
        if model.policy is Policy.CLOSEST:
            assert module["typicality"](row) == rules.typicality(row)[0]
        assert module["explain"](row)["rule"] == name
        assert module["predict_proba"](row) == (
            name and dict(zip(rules.classes, shares, strict=True))
        )


def test_a_default_alone_is_a_constant(run):
    assert run(rb.parse("# note\notherwise yes  # always"), [{}]) == ["yes"]


def test_a_column_may_be_called_true(run):
    assert run(rb.parse('if "true" = 0 then true'), [{"true": 0}]) == [True]


def test_a_rule_that_cannot_hold_is_passed_over(run):
    rules = rb.parse("attribute r: low < high\nif r < low then a\nif not r < low then b")

    assert run(rules, [{"r": "low"}, {"r": "other"}, {}]) == ["b", "b", None]


def test_thresholds_read_back_as_the_same_double(run):
    rng = random.Random(0)
    cuts = sorted({9.800427, *(round(rng.uniform(0, 10), rng.randint(1, 17)) for _ in range(300))})
    rules = rb.parse("".join(f"if x <= {cut!r} then {i}\n" for i, cut in enumerate(cuts)))
    rows = [{"x": x} for cut in cuts for x in (cut, math.nextafter(cut, 99))]

    *answers, _ = (n for i in range(len(cuts)) for n in (i, i + 1))
    assert run(rules, rows) == [*answers, None]


def test_long_lists_chains_and_sets(run):
    tests = [f"x = {n}" for n in range(1200)]
    rules = rb.parse(
        f"if {' or '.join(tests)} then 1\n"
        f"if at least 1200 of ({', '.join(tests).replace('=', '>')}) and x < 2000 then 2\n"
        f"if c in {{{', '.join(f'v{n}' for n in range(3000))}}} then 3\n"
        + "".join(f"if x = {n} then {n}\n" for n in range(3000, 5000))
    )

    assert run(rules, [{"x": 1199}, {"x": 1200}, {"c": "v2999"}, {"x": 4999}]) == [1, 2, 3, 4999]


@pytest.mark.parametrize(
    ("layer", "depth"),
    [("x > 0 and (x < 0 or {})", 10), ("at least 1 of (x < 0, {})", 10)],
)
def test_deep_conditions_run_or_are_refused(run, layer, depth):
    condition = "x in {1, 2}"
    for _ in range(depth):
        condition = layer.format(condition)

    assert run(rb.parse(f"if {condition} then a"), [{"x": 1}, {"x": 3}]) == ["a", None]
    with pytest.raises(rb.RulebridgeError, match="SQLite cannot read a condition as deeply nested"):
        rb.parse(f"if {layer.format(condition)} then a").export("sql")


@pytest.mark.parametrize("target", TARGETS)
def test_names_and_comments_reach_the_export(target):
    code = rb.load(RELEASED).export(target)

    for text in ("large", "Required by the regulator.", "in euros", "Every construct of format 1"):
        assert text in code


@pytest.mark.parametrize(
    ("text", "target", "says"),
    [
        ("if a > 1 and A > 1 then x", "sql", "`a` and `A` for the same"),
        ('if a = "x\\u0000" then x', "sql", "cannot hold the character"),
        ('if a = "x\\u0000" then x', "prolog", "cannot hold the character"),
        ('if a = "x\\b" then x', "clips", "cannot hold the character"),
        ("if a = 1 then 0.5\notherwise 9007199254740993", "sql", "would round the class"),
        ("otherwise a", "cobol", "choose from `sql`"),
    ],
)
def test_what_a_target_cannot_hold_is_refused(text, target, says):
    with pytest.raises(rb.RulebridgeError, match=says):
        rb.parse(text).export(target)


def test_an_option_of_another_target_is_refused():
    with pytest.raises(rb.RulebridgeError, match="python export has no option `dialect`"):
        rb.parse("otherwise a").export("python", dialect="duckdb")


def test_sqlite_fails_on_an_absent_column_and_ignores_a_columns_collation():
    db = sqlite3.connect(":memory:")
    db.executescript(
        "CREATE TABLE t (c TEXT COLLATE NOCASE); INSERT INTO t VALUES ('RED'), ('red')"
    )
    query = rb.parse("if c in {red, blue} then a").export("sql", table="main.t")

    assert db.execute(query).fetchall() == [("RED", None), ("red", "a")]
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        db.execute(rb.parse("if d != red then a").export("sql", table="t"))


@pytest.mark.parametrize(
    ("column", "cells", "condition"),
    [
        ("FLOAT", "(0.05), (0.1)", "c <= 0.1"),
        ("DECIMAL(9, 2)", "(0.1), (0.11)", "c <= 0.1"),
        ("BIGINT", "(9007199254740993), (1)", "c = 9007199254740992"),
        ("TEXT COLLATE NOCASE", "('red'), ('RED')", "c = red"),
        ("TEXT COLLATE NOCASE", "('RED'), ('red')", "c not in {red, blue}"),
        ("ENUM ('red', 'tan')", "('red'), ('tan')", "c in {red, blue}"),
        ("BOOLEAN", "(true), (false)", "c = yes"),
        ("BOOLEAN", "(true), (false)", "c != f"),
        ("TEXT COLLATE NOCASE", "('yes'), ('YES')", "c = yes"),
        ("ENUM ('no', 'maybe')", "('maybe'), ('no')", "c not in {yes, no}"),
        ("TIMESTAMP", "('2024-01-01 23:59'), ('2024-01-02')", "c <= 2024-01-01"),
        ("DOUBLE", "('NaN'), ('inf')", "c is missing"),
        ("TEXT", "(''), ('nan')", "c is missing"),
    ],
)
def test_duckdb_column_types(column, cells, condition):
    engines.get("duckdb")
    import duckdb

    db = duckdb.connect()
    db.execute(f"CREATE TABLE t (c {column}); INSERT INTO t VALUES {cells}")
    case = rb.parse(f"if {condition} then a\notherwise b").export("sql", dialect="duckdb")

    assert db.execute(f"SELECT {case} FROM t").fetchall() == [("a",), ("b",)]


@pytest.mark.parametrize("engine", ["library", "python", "sqlite", "prolog", "clips"])
def test_an_iso_timestamp_counts_as_the_day_that_it_shows(engine):
    rules = rb.parse("if d = 2024-01-01 then a\nif d > 2024-01-01 then b")
    rows = [{"d": "2024-01-01T23:30:00-08:00"}, {"d": "2024-01-02 00:00"}, {"d": ""}]

    assert engines.get(engine)(rules, rows) == ["a", "b", None]


WRONG = [("x > 1", "old"), ("x = a", 1), ("x = true", "yes"), ("x < 2024-01-01", "3/4/2026")]


@pytest.mark.parametrize(("condition", "value"), WRONG)
def test_python_raises_on_a_wrong_type(condition, value):
    with pytest.raises(ValueError, match="'x' must be"):
        engines.python(rb.parse(f"if {condition} then a\notherwise b"), [{"x": value}])


@pytest.mark.parametrize(("condition", "value"), WRONG)
def test_prolog_raises_on_a_wrong_type(condition, value):
    engines.get("prolog")
    goal = f"catch(classify([x={value!r}], _), error(type_error(_, _), _), print(refused))"

    assert engines.swipl_goal(rb.parse(f"if {condition} then a\notherwise b"), goal) == "refused"


@pytest.mark.parametrize(("condition", "value"), WRONG)
def test_clips_marks_a_wrong_type_that_its_template_did_not_stop(condition, value, capfd):
    engines.get("clips")
    environment = engines.clips_environment(rb.parse(f"if {condition} then a\notherwise b"))

    environment.build(f"(defglobal ?*x* = {value!r})".replace("'", '"'))
    environment.eval("(assert (case (id 7) (x ?*x*)))")
    environment.run()

    assert [fact["class"] for fact in environment.find_template("case").facts()] == ["ERROR"]
    assert "case 7 has a value of the wrong type" in capfd.readouterr().out


def test_clips_refuses_text_in_a_number_slot():
    engines.get("clips")
    import clips

    environment = engines.clips_environment(rb.parse("if x > 1 then a"))

    with pytest.raises(clips.CLIPSError):
        environment.assert_string('(case (x "old"))')


def test_clips_answers_many_cases_at_once_under_any_strategy():
    engines.get("clips")
    import clips

    environment = engines.clips_environment(
        rb.parse("if x > 9 then a\nif x > 5 then b\notherwise c")
    )
    environment.strategy = clips.Strategy.RANDOM
    for x in range(12):
        environment.assert_string(f"(case (id {x}) (x {x}))")
    environment.run()

    answers = {fact["id"]: fact["class"] for fact in environment.find_template("case").facts()}
    assert "".join(answers[x] for x in range(12)) == "ccccccbbbbaa"


def test_prolog_does_not_confirm_a_later_rules_class():
    engines.get("prolog")
    rules = rb.parse("big: if x > 9 then a\nif x > 5 then b")
    goal = "\\+ classify([x=10], b), \\+ classify([x=_], _), classify([x=10], C, R), print(C-R)"

    assert engines.swipl_goal(rules, goal) == "a-big"


def test_python_takes_values_from_numpy_and_pandas():
    rules = rb.parse("if x > 1 then a\nif d = 2024-01-01 then b\nif ok = true then c\notherwise z")
    rows = [
        {"x": np.int64(2)},
        {"x": pd.NA, "d": datetime(2024, 1, 1, 23)},
        {"x": np.float32("nan"), "d": pd.NaT, "ok": np.True_},
        {"ok": pd.NA, "d": np.datetime64("2024-01-01T10:00")},
    ]

    assert engines.python(rules, rows) == engines.library(rules, rows) == ["a", "b", "c", "b"]


@pytest.mark.parametrize("path", sorted(RELEASED.parent.glob("*.rules")), ids=lambda p: p.stem)
def test_the_python_export_passes_ruff_and_strict_mypy(path, tmp_path):
    (tmp_path / "exported.py").write_bytes(rb.load(path).export("python").encode())

    for tool, *flags in (["ruff", "check"], ["mypy", "--strict"]):
        engines.require(importlib.util.find_spec(tool), tool)
        command = [sys.executable, "-m", tool, *flags, "exported.py"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout


def test_python_runs_without_any_package(tmp_path):
    (tmp_path / "claims.py").write_bytes(rb.load(RELEASED).export("python").encode())
    code = "import claims; print(claims.predict({'amount': 1e6}))"

    done = subprocess.run([sys.executable, "-S", "-c", code], cwd=tmp_path, capture_output=True)

    assert done.stdout.split() == [b"inspect"]

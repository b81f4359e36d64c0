"""Leading reasons, in `explain` and in the exports."""

import json
import sqlite3
from itertools import product

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

import rulebridge as rb
from rulebridge.analysis.reason_steps import with_reasons
from rulebridge.cli import main
from tests.helpers import engines

SCORE = """\
attribute age: number
attribute debt: number
attribute late: boolean

target score: number
policy sum
start 500
young: if age < 25 then 20
if debt > 1000 or debt is missing then 35
arrears: if late = true then 35
settled: if age >= 40 then -30
if debt < 100 then -10
"""
CUT_OFF = """
target risk: {bad, good}
probability bad = logistic((score - 500) / 20)
if age < 18 then bad
if score >= 540 then bad
otherwise good
"""
BANDS = """
target action: {decline, refer, approve}
output limit: number
if not score < 570 then decline
if 490 <= score < 540 then refer with limit = 100
if score + age < 520 then approve with limit = 2 * debt
"""
AMOUNT = """\
attribute age: number
attribute debt: number
attribute late: boolean

target price: number
policy sum
start if_missing(age, 30)
by_debt: if debt is not missing then 0.02 * (debt - 1000)
by_age: if age > 18 then 40 - age
arrears: if late = true then 20
if age >= 40 then -20
"""
BASES = {"cut-off": SCORE + CUT_OFF, "bands": SCORE + BANDS, "sum": SCORE, "amount": AMOUNT}
ROWS = [
    {"age": age, "debt": debt, "late": late}
    for age, debt, late in product([17, 20, 30, 60, None], [0, 500, 2000, None], [True, False])
]


def reasons(text, **row):
    return [(reason.name, reason.points) for reason in rb.parse(text).explain(row).reasons]


def explained(rules, row, number):
    names = [reason.name for reason in rules.explain(row, reasons=number).reasons]
    return names + [None] * (number - len(names))


def test_they_are_the_rules_that_added_most_towards_the_answer():
    text = SCORE + CUT_OFF

    assert reasons(text, age=20, debt=2000, late=True) == [
        ("r2", 35),
        ("arrears", 35),
        ("young", 20),
    ]
    assert reasons(text, age=60, debt=0, late=True) == [("settled", -30), ("r5", -10)]


def test_the_side_follows_the_test_of_the_score_and_not_the_class():
    text = SCORE + "target risk: {bad, good}\nif score < 530 then bad\notherwise good\n"

    assert reasons(text, age=60, debt=0, late=True) == [("settled", -30), ("r5", -10)]
    assert reasons(text, age=60, debt=2000, late=True) == [("r2", 35), ("arrears", 35)]


def test_a_knock_out_rule_is_its_own_reason():
    assert reasons(SCORE + CUT_OFF, age=17, debt=2000, late=True) == []


def test_a_band_and_a_bare_sum_go_by_the_way_that_the_sum_has_moved():
    assert reasons(SCORE + BANDS, age=20, debt=0, late=False) == [("young", 20)]
    assert reasons(SCORE, age=60, debt=0, late=True) == [("settled", -30), ("r5", -10)]


def test_a_formula_counts_by_its_value_and_after_an_equal_constant():
    assert reasons(AMOUNT, age=20, debt=2500, late=True) == [
        ("by_debt", 30),
        ("arrears", 20),
        ("by_age", 20),
    ]


def test_the_command_shows_them_and_the_probability(tmp_path):
    (path := tmp_path / "risk.rules").write_text(SCORE + CUT_OFF)
    arguments = ["explain", str(path), "age=20", "debt=500", "late=yes", "--reasons", "1"]

    text = CliRunner().invoke(main, arguments).stdout
    data = json.loads(CliRunner().invoke(main, [*arguments, "--json"]).stdout)

    assert text.startswith(
        "Conclusion: risk = bad\n  probability of bad = 94.0%\n\n"
        "Leading reasons:\n  1. arrears (+35): late = true\n\n"
    )
    assert data["reasons"] == [{"name": "arrears", "points": 35, "condition": "late = true"}]
    row = {"age": 20, "debt": 500, "late": True}
    assert data["probability"]["value"] == rb.load(path).predict_proba(row)["bad"][0]


def test_a_probability_can_be_missing():
    text = "target y: {a, b}\nprobability a = logistic(x)\nif x > 0 then a\notherwise b\n"

    assert "probability of a is missing" in str(rb.parse(text).explain({"x": None}))
    assert "probability of a = <0.1%" in str(rb.parse(text).explain({"x": -1e6}))


def test_a_consultation_gives_none_while_the_score_is_open(tmp_path):
    (path := tmp_path / "risk.rules").write_text(SCORE + CUT_OFF)

    text = CliRunner().invoke(main, ["consult", str(path), "age=20", "late=yes"]).stdout

    assert "Conclusion: risk = bad" in text
    assert "Leading reasons" not in text
    assert "probability" not in text


@pytest.mark.parametrize("base", BASES)
@pytest.mark.parametrize("engine", ["sqlite", "duckdb", "python", "node", "swipl"])
def test_exports_give_the_reasons_of_explain(engine, base, expected):
    rules = rb.parse(BASES[base])
    options = {"table": "cases"} if engines.TARGET_OF[engine] == "sql" else {}
    code = engines.export(engine, rules, reasons=3, **options)

    answers = engines.started(engine).run(with_reasons(rules.model, 3), code, ROWS)

    assert [[own.values[f"reason_{n}"] for n in (1, 2, 3)] for own in answers] == expected[base]
    assert any(all(own) for own in expected[base]) or base == "bands"


@pytest.fixture(scope="module")
def expected():
    parsed = {name: rb.parse(text) for name, text in BASES.items()}
    return {name: [explained(rules, row, 3) for row in ROWS] for name, rules in parsed.items()}


def test_a_query_gains_just_those_columns():
    database = sqlite3.connect(":memory:")
    database.execute("CREATE TABLE loans AS SELECT 20 AS age, 500 AS debt, 1 AS late")

    found = database.execute(rb.parse(SCORE + CUT_OFF).export("sql", table="loans", reasons=3))

    row = dict(zip([column[0] for column in found.description], found.fetchone(), strict=True))
    database.close()
    assert row == {"age": 20, "debt": 500, "late": 1, "prediction": "bad"} | {
        "reason_1": "arrears",
        "reason_2": "young",
        "reason_3": None,
    }


def test_the_commands_export_and_verify_them(tmp_path):
    (path := tmp_path / "risk.rules").write_text(SCORE + CUT_OFF)
    code = tmp_path / "risk.py"

    def run(*arguments):
        return CliRunner().invoke(main, [*map(str, arguments), "--reasons", "2"]).exit_code

    assert run("export", path, "-o", code) == 0
    assert run("verify", path, "--file", code) == 0
    path.write_text(SCORE.replace("young:", "youth:") + CUT_OFF)
    assert run("verify", path, "--file", code) == 1


def test_a_name_that_is_taken_gives_way(notes):
    rules = rb.parse("attribute reason_1: text\nattribute leading_1: text\n" + SCORE)

    decided = rb.RuleSet(with_reasons(rules.model, 1)).decide({"age": 20, "debt": 500})

    assert decided["reason_1_2"][0] == "young"
    assert "that reason is `reason_1_2`" in notes.text


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("if x > 1 then a\notherwise b", {"reasons": 2}, "`class` has no leading reasons"),
        (SCORE, {"reasons": 0}, "from 1 to 20"),
        (SCORE, {"reasons": True}, "from 1 to 20"),
        (SCORE, {"reasons": 2, "to": "pmml"}, "cannot hold the steps"),
        (SCORE, {"reasons": 2, "to": "sql"}, "needs a whole query"),
        ("target x: number\npolicy sum\nif x > 1 then 5", {"reasons": 1}, "its own name"),
    ],
)
def test_what_cannot_have_reasons_is_refused(text, options, message):
    with pytest.raises(rb.RulebridgeError, match=message):
        rb.parse(text).export(**{"to": "python"} | options)


TESTS = st.sampled_from(["a > 0", "b <= 1", "a < 0 or b > 0", "b is missing", "a > b"])
TERMS = st.sampled_from(["0", "1", "-1", "2", "-2", "0.5", "a", "-b", "a - b", "a / b"])
MAINS = st.sampled_from(
    [
        "",
        "otherwise 7\n",
        "target y\nif s > 1 then high\nif a = 2 then out\nif s < -1 then low\notherwise mid\n",
        "target y\nif s is missing then out\nif s <= 0 then low\n",
    ]
)


@settings(max_examples=20)
@given(st.lists(st.tuples(TESTS, TERMS), min_size=1, max_size=6), MAINS, st.randoms())
def test_the_steps_agree_with_explain_and_change_no_answer(terms, ending, random):
    lines = "".join(f"if {test} then {term}\n" for test, term in terms)
    declared = "attribute a: number\nattribute b: number\n"
    rules = rb.parse(f"{declared}target s: number\npolicy sum\n{lines}{ending}")
    cells = [-2, -1, 0, 1, 2, None]
    rows = [{"a": random.choice(cells), "b": random.choice(cells)} for _ in range(5)]

    added = rb.parse(str(rb.RuleSet(with_reasons(rules.model, 3))))

    found = added.decide(rows)[["reason_1", "reason_2", "reason_3"]].to_numpy().tolist()
    assert found == [explained(rules, row, 3) for row in rows]
    assert added.predict(rows).equals(rules.predict(rows))

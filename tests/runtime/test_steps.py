"""Whole rule bases on tables in memory."""

import gc
import math
import tracemalloc
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import rulebridge as rb
from rulebridge.runtime import Decisions, inputs, results, steps
from rulebridge.tables import texts
from tests.helpers import by_hand
from tests.helpers.bases import CREDIT, random_base, random_rows
from tests.runtime.whole import records

ROW = {
    "income": 1000,
    "debt": 500,
    "born": date(2004, 5, 1),
    "applied": date(2026, 1, 10),
    "email": "ann@mail.com",
}
DECIDED = {
    "burden": 0.5,
    "age": 21,
    "score": 545,
    "flags": [],
    "decision": "refer",
    "reason": "Low score",
    "limit": None,
}


def value(formula, **row):
    rules = rb.parse(f"let v = {formula}\ntarget t: {{a}}\notherwise a")
    return records(rules.decide(row))[0]["v"]


@pytest.mark.parametrize("seed", range(80))
def test_one_row_a_few_and_many_are_decided_alike(seed, monkeypatch):
    rules = rb.parse(random_base(seed))
    rows = random_rows(rules.model, seed, 30)
    found = records(rules.decide(rows))

    assert [records(rules.decide(row))[0] for row in rows[:4]] == found[:4]
    assert records(rules.predict(rows).to_frame("p")) == [{"p": r[rules.target]} for r in found]

    # The ways that large tables take.
    monkeypatch.setattr(steps, "BLOCK_SIZE", 11)
    monkeypatch.setattr(results, "_FEW_ROWS", 0)
    monkeypatch.setattr(texts, "PROBE", 3)
    monkeypatch.setattr(inputs, "_LEAST_ROWS", 0)
    monkeypatch.setattr(inputs, "_LEAST_ROWS_IF_NAMED", 0)
    assert records(rules.decide(rows)) == found


@pytest.mark.parametrize(
    "form",
    [
        dict,
        pd.Series,
        lambda row: [row],
        lambda row: {name: [cell] for name, cell in row.items()},
        lambda row: {name: str(cell) for name, cell in row.items()},
        lambda row: row | {"born": "2004-05-01", "applied": "2026-01-10T23:59:00"},
        lambda row: pd.DataFrame([row]).astype({"born": "M8[ns]", "applied": "M8[s]"}),
        lambda row: pd.DataFrame([row]).convert_dtypes(dtype_backend="pyarrow"),
        lambda row: pd.DataFrame([row]).to_records(index=False),
        lambda row: pa.Table.from_pylist([row]),
        pl.DataFrame,
        pl.LazyFrame,
    ],
)
def test_decide_takes_each_kind_of_table(form):
    decided = rb.parse(CREDIT).decide(form(ROW))

    assert records(decided) == [DECIDED]
    assert list(decided) == list(DECIDED)


@pytest.mark.parametrize("rows", [0, 1, 3])
def test_the_index_is_the_tables_and_the_types_do_not_depend_on_the_rows(rows):
    table, rules = pd.DataFrame([ROW] * 3, index=["b", "a", "b"])[:rows], rb.parse(CREDIT)

    decided = rules.decide(table)

    assert "".join(dtype.kind for dtype in decided.dtypes) == "fffOOOf"
    for each in (rules, rules.decision("score"), rules.decision("flags")):
        for answers in (each.decide(table), each.predict(table), each.fired(table)):
            assert answers.index.equals(table.index)
    assert rules.decide([]).shape == (0, 7)


def test_a_result_can_be_changed_without_changing_another():
    table = pd.DataFrame({"x": np.full(20_000, 2.0)})
    rules = rb.parse("let y = x\nlet z = y\ntarget t: {a}\npolicy all\nif z > 1 then a")

    decided = rules.decide(table)
    decided["t"][0].append("b")
    decided.loc[0, "y"] = 5

    assert (decided["t"][1], decided["z"][0], table["x"][0]) == (["a"], 2, 2)
    assert gc.isenabled()


def test_numbers_and_lists_have_their_rules_and_nothing_that_needs_a_class():
    rules, row = rb.parse(CREDIT), ROW | {"debt": 4000}
    score, flags = rules.decision("score"), rules.decision("flags")

    assert (score.predict(row)[0], score.fired(row)[0]) == (545, ["r1", "r2"])
    assert (flags.predict(row)[0], flags.fired(row)[0]) == (["stretched"], ["r2"])
    for each, noun in [(score, "a number"), (flags, "a list")]:
        with pytest.raises(rb.RulebridgeError, match=f"gives {noun}"):
            each.predict_proba([row])
    assert score.evaluate([row | {"score": 540}]).mae == 5


def test_a_logistic_gives_the_probabilities():
    rules = rb.parse("target t: {good, bad}\nprobability bad = logistic(x / 2)\nif k > 0 then bad")

    shares = rules.predict_proba({"x": [2, -1e4, None, 2], "k": [1, 1, 1, 0]})

    assert shares["bad"][:2].tolist() == [pytest.approx(1 / (1 + math.exp(-1))), 0]
    assert shares["good"][1] == 1
    assert shares[2:].isna().all(axis=None)


@pytest.mark.parametrize("points", [(32_000, 767), (32_000, 768), (-32_000, -769), (0.1, 0.2)])
def test_a_sum_is_exact_whatever_its_size(points):
    rules = rb.parse(
        "target t: number\npolicy sum\nif x > 0 then {}\nif x > 1 then {}".format(*points)
    )

    assert rules.predict({"x": [0, 1, 2]}).tolist() == [0, points[0], sum(points)]


@pytest.mark.parametrize("size", [8, 9, 64, 65, 300])
def test_many_rules_are_listed_in_order(size):
    lines = "\n".join(f"if x >= {i} then {i}" for i in range(size))
    cells = np.arange(12_000) % (size + 1) - 1

    lists = rb.parse(f"target t: number\npolicy all\n{lines}").predict({"x": cells})

    assert lists[: size + 1].tolist() == [list(range(n)) for n in range(size + 1)]


@pytest.mark.parametrize("unit", ["s", "ns"])
@pytest.mark.parametrize("first", ["1700-01-01", "1887-11-11", "1887-11-12", "1968-01-01"])
def test_years_on_many_timestamps(first, unit):
    born = pd.Series(pd.date_range(f"{first} 23:00", periods=1500).as_unit(unit))
    born[7] = pd.NaT
    expected = [2001 - d.year - ((d.month, d.day) > (2, 28)) for d in born]

    ages = rb.parse("target t: number\notherwise years(born, 2001-02-28)").predict({"born": born})

    np.testing.assert_array_equal(ages, expected)


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("x + 1", math.inf),
        ("1 / x", 0),
        ("round(-x)", -math.inf),
        ("min(x, 5)", 5),
        ("x - x", None),
        ("x * 0", None),
        ("x / 0", None),
        ("x > 2 * x", False),
    ],
)
def test_an_infinite_cell_is_a_number(formula, expected):
    assert value(formula, x=math.inf) == expected


def test_an_infinite_term_counts_only_where_its_rule_fires():
    rules = rb.parse("target t: number\npolicy sum\nif k > 0 then x\nif k >= 0 then 1")

    assert rules.predict({"x": [math.inf] * 2, "k": [0, 1]}).tolist() == [1, math.inf]


def test_a_row_may_hold_the_results_of_an_earlier_run(notes):
    rules = rb.parse(CREDIT)

    for stale in ({"flags": []}, {"flags": ["young", "young"], "score": 1}, {"burden": 0}):
        assert records(rules.decide(ROW | stale)) == [DECIDED]
        assert rules.decision("score").predict(ROW | stale).tolist() == [545]
    assert notes.messages == []


@pytest.mark.parametrize("form", [dict, lambda row: [row, row]])
def test_a_step_that_is_given_in_place_of_its_inputs_gets_a_note(form, notes):
    rules = rb.parse("let debts = debt + loan\nif debts > 5 then high\notherwise low")

    assert rules.predict(form({"debts": 9}))[0] == "low"
    assert notes.messages[0].startswith("the rules work out `debts` from other columns")


def test_predict_needs_only_the_columns_of_the_main_decision():
    rules = rb.parse("let unused = b * 2\nif a > 1 then yes")
    table = pd.DataFrame({"a": [2]})

    assert rules.predict(table)[0] == "yes"
    with pytest.raises(rb.RulebridgeError, match="no column `b`"):
        rules.decide(table)


def test_a_long_chain_holds_few_of_its_steps_at_a_time():
    lets = "\n".join(f"let v{i + 1} = v{i} + 1" for i in range(300))
    rules, table = rb.parse(f"{lets}\nif v300 = 300 then yes"), {"v0": np.zeros(20_000)}
    rules.predict({"v0": 0})

    tracemalloc.start()
    answers = rules.predict(table)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert set(answers) == {"yes"}
    assert peak < 20 * table["v0"].nbytes


TEXT_RULES = """\
attribute a: text
attribute b: text
let starts = a starts with "é"
let holds = a contains "1."
let same = a = b
let named = a not in {"x7", "É 3"}
let absent = a is missing
target all: {one}
output copies: text
policy all
if b ends with "3" then one with copies = a
target t: {u, v}
output copy: text
if a ends with "2" then u with copy = b
if b contains "4" then v with copy = "four"
otherwise v with copy = a
"""


@pytest.mark.parametrize("dtype", [object, "string[pyarrow]", "string[python]", "category"])
@pytest.mark.parametrize("other", [lambda i: f"x{i - i % 2}", lambda i: f"x{i % 9}"])
def test_text_that_seldom_repeats(dtype, other, monkeypatch, notes):
    monkeypatch.setattr(steps, "BLOCK_SIZE", 500)
    forms = ["x{}", "é {}", "{}.", "X{} ", "x{}"]
    rows = [{"a": forms[i % 5].format(i), "b": other(i)} for i in range(1300)]
    rows += [{"a": a, "b": b} for a in ("", None, "x7", " X7", "é 3") for b in ("", None, "x7")]
    rules, table = rb.parse(TEXT_RULES), pd.DataFrame(rows, dtype=dtype)

    assert records(rules.decide(table)) == [by_hand.decide(rules.model, row) for row in rows]
    assert "in 6 of 1,315 rows: ` X7` (3 rows), `é 3` (3 rows)" in notes.messages[0]
    decisions = Decisions.of_part(rules.model, table)
    assert isinstance(decisions.columns["a"], texts.Texts) == (dtype != "category")
    assert [row["a"] for row in decisions.rows()] == [row["a"] or None for row in rows]


@pytest.mark.parametrize(("odd", "ends"), [(15, True), ("\ud8005", True), (b"5", False)])
def test_other_cells_among_varied_text_count_as_in_a_short_column(odd, ends):
    cells = pd.Series([*(f"a{i}" for i in range(2500)), odd], dtype=object)
    rules = rb.parse('if a ends with "5" then true\notherwise false')

    assert rules.predict({"a": cells}).iloc[-1] == rules.predict({"a": cells[-2:]}).iloc[-1] == ends

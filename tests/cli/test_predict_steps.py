"""`predict` and `evaluate` with whole rule bases."""

import csv
import io
import json
import sqlite3
from contextlib import closing
from datetime import date
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import rulebridge as rb
from rulebridge.tables import limits
from tests.cli.test_commands import cli
from tests.helpers.bases import CREDIT, random_base, random_rows
from tests.runtime.whole import records

HEADER = "income,debt,born,applied,email"
ROWS = ["1000,500,2004-05-01,2026-01-10,a@b.c", "0,9,2010-01-01,2026-01-10,x@example.org"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(CREDIT, HEADER, *ROWS)


def write(rules, *lines):
    Path("r.rules").write_text(rules)
    Path("t.csv").write_text("".join(f"{line}\n" for line in lines))


def added(options="", table="t.csv"):
    done = cli(f"predict r.rules {table} {options}")
    return [row[5:] for row in csv.reader(io.StringIO(done.stdout))]


@pytest.mark.parametrize("table", ["t.csv", "t.db"])
def test_outputs_follow_the_prediction_and_steps_come_last(table):
    with closing(sqlite3.connect("t.db")) as database:
        pd.read_csv("t.csv").to_sql("t", database, index=False)

    assert added("", table) == [
        ["prediction", "reason", "limit", "rule"],
        ["refer", "Low score", "", "r2"],
        ["decline", "Throwaway address", "0", "r1"],
    ]
    assert [row[4:] for row in added("--steps", table)] == [
        ["burden", "age", "score", "flags", "decision"],
        ["0.5", "21", "545", "[]", "refer"],
        ["", "16", "580", '["young","stretched","throwaway"]', "decline"],
    ]


def test_a_number_or_a_list_can_be_the_prediction():
    assert added("--decision score") == [
        ["prediction", "rule"],
        ["545", '["r1","r2"]'],
        ["580", '["r2"]'],
    ]
    assert added("--decision flags --steps")[:2] == [
        ["prediction", "rule", "age", "flags"],
        ["[]", "[]", "21", "[]"],
    ]


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ("predict r.rules t.csv --decision score --probabilities", "has no probabilities"),
        ("predict r.rules t.csv --decision scor", "did you mean `score`?"),
        ("evaluate r.rules t.csv --decision flags --target age", "`flags` gives a list"),
    ],
)
def test_what_has_no_meaning_is_refused(line, says):
    done = cli(line)

    assert (done.exit_code, done.stdout) == (2, "")
    assert says in done.stderr


def as_json(value):
    return json.loads(json.dumps(value, default=date.isoformat))


@pytest.mark.parametrize("seed", range(12))
def test_each_format_holds_what_decide_gives(seed, monkeypatch):
    monkeypatch.setattr(limits, "PART_BYTES", 1500)
    rules = rb.parse(random_base(seed))
    rules.save("r.rules")
    pq.write_table(pa.Table.from_pylist(random_rows(rules.model, seed, 30)), "t.parquet")
    expected = records(rules.decide(rb.open_table("t.parquet", case="keep")))
    columns = [*pq.read_schema("t.parquet").names, "prediction", "rule"]

    for suffix in ("parquet", "jsonl", "csv"):
        done = cli(f"predict r.rules t.parquet --steps --case keep -o out.{suffix}")
        assert done.exit_code == 0, done.stderr
    stored = pq.read_table("out.parquet").to_pylist()
    lines = list(map(json.loads, Path("out.jsonl").read_text().split("\n")[:-1]))
    with Path("out.csv").open(newline="") as file:
        texts = list(csv.DictReader(file))

    for row, typed, line, text in zip(expected, stored, lines, texts, strict=True):
        assert typed["prediction"] == row[rules.target]
        for name, value in row.items():
            heading = f"{name}_2" if name in columns else name
            assert (typed[heading], line[heading]) == (value, as_json(value))
            cell = text[heading] or None
            is_json = isinstance(value, list | int | float)
            assert (json.loads(cell) if is_json else cell) == as_json(value)


def test_a_step_replaces_a_stale_column_but_not_the_true_classes():
    write(CREDIT, f"score,{HEADER},decision,limit", f"1,{ROWS[0]},approve,7")

    done = cli("predict r.rules t.csv --steps --to jsonl")
    row = json.loads(done.stdout)

    assert (row["score"], row["limit"]) == (545, None)
    assert (row["decision"], row["decision_2"]) == ("approve", "refer")
    assert "`limit`, `score`, so the table's own columns are left out" in done.stderr
    assert "the new one is `decision_2`" in done.stderr
    assert json.loads(cli("predict r.rules t.csv --to jsonl").stdout)["score"] == 1


def test_no_name_comes_twice_and_a_column_that_the_rules_read_stays():
    rules = (
        "attribute level: number\nlet rule = 3\nlet rule_2 = 4\n"
        "target level: number\notherwise level + 1\n"
        "target t: {a}\noutput prediction: number\notherwise a with prediction = level"
    )
    write(rules, "level", "1")

    assert cli("predict r.rules t.csv --steps").stdout.splitlines() == [
        "level,prediction,prediction_2,rule,rule_3,rule_2,level_2,t",
        "1,a,2,otherwise,3,4,2,a",
    ]


def test_a_decimal_comma_is_kept_outside_lists():
    write("let h = x / 2\ntarget t: number\npolicy all\nif x > 0 then h", "x;y", "2,5;a")

    lines = cli("predict r.rules t.csv --steps").stdout.splitlines()

    assert lines[1] == '2,5;a;[1.25];"[""r1""]";1,25;[1.25]'


def test_a_sheet_has_numbers_dates_and_text_that_is_no_formula():
    rules = (
        "attribute a: text\nattribute d: date\nlet day = d\nlet n = 1 / 4\n"
        "target l: {x}\npolicy all\notherwise x\n"
        "target t: {y}\noutput copy: text\noutput own: text\n"
        'otherwise y with copy = a, own = "=1+1"'
    )
    write(rules, "a,d", "=2+2,2024-01-31")

    cli("predict r.rules t.csv --steps -o out.xlsx")
    header, cells = openpyxl.load_workbook("out.xlsx").active.rows
    found = {
        name.value: (cell.data_type, cell.value) for name, cell in zip(header, cells, strict=True)
    }

    assert [found[name] for name in ("copy", "own", "l", "n")] == [
        ("s", "=2+2"),
        ("s", "=1+1"),
        ("s", '["x"]'),
        ("n", 0.25),
    ]
    assert found["day"][1].date() == date(2024, 1, 31)


def test_a_repeated_header_gets_no_list():
    write(CREDIT, HEADER, ROWS[0], HEADER, ROWS[0])

    lines = cli("predict r.rules t.csv --decision flags --to jsonl").stdout.splitlines()

    assert [json.loads(line)["prediction"] for line in lines] == [[], None, []]


def test_evaluate_updates_only_the_chosen_decision():
    rules = (
        "let ratio = a / b\n\ntarget risk: {high, low}\nif ratio > 1 then high\notherwise low\n\n"
        "target action: {stop, go}\nif risk = high and c > 0 then stop  [stop 9]\notherwise   go\n"
    )
    write(rules, "a,b,risk", "4,2,high", "3,2,low", "1,2,low")

    done = cli("evaluate r.rules t.csv --decision risk --update")
    text = Path("r.rules").read_text()

    assert "2 of 3 rows" in done.stdout
    assert text.partition("target action")[2] == rules.partition("target action")[2]
    risk = rb.load("r.rules").decision("risk")
    assert dict(risk.model.rules[0].counts) == {"high": 1, "low": 1}
    assert not risk.model.has_stale_counts


def test_evaluate_works_out_an_earlier_decision_that_the_table_has_too():
    rules = (
        "let unused = z\ntarget risk: {high}\nif a > 1 then high\n"
        "target action: {stop, go}\nif risk = high then stop\notherwise go\n"
    )
    write(rules, "a,risk,action", "2,,stop", "0,high,go")

    assert "2 of 2 rows" in cli("evaluate r.rules t.csv --update").stdout
    assert not rb.load("r.rules").model.has_stale_counts


def test_a_query_without_rows_still_gets_the_header():
    with closing(sqlite3.connect("t.db")) as database:
        pd.read_csv("t.csv").to_sql("t", database, index=False)

    (header,) = added("--steps --query 'SELECT * FROM t WHERE debt < 0'", "t.db")

    assert header[-2:] == ["flags", "decision"]


def test_a_decision_picks_one_of_several_case_columns_of_a_query():
    write("otherwise x\n", "a", "1", "5")
    Path("q.sql").write_text(
        "SELECT CASE WHEN a > 2 THEN 'big' ELSE 'small' END AS size,\n"
        "  CASE WHEN a > 0 THEN 'up' ELSE 'down' END AS trend FROM t"
    )

    lines = cli("predict q.sql t.csv --decision size").stdout.splitlines()

    assert lines == ["a,prediction,rule", "1,small,otherwise", "5,big,r1"]

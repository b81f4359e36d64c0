"""Tables that hold what the rules do not expect: other spellings, other values, long ids."""

import shlex
import sqlite3
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from click.testing import CliRunner

import rulebridge as rb
from rulebridge.cli import main
from rulebridge.tables import limits

HOMES = "attribute home: {own, rent}\nif home = own then yes\notherwise no\n"
COUNTRIES = "if billing != shipping then review\notherwise ok\n"
#: Each command that reads a table for rules.
COMMANDS = [
    "predict r.rules {} -o out.csv",
    "evaluate r.rules {}",
    "check r.rules --data {}",
    "diff r.rules r.rules --data {}",
    "report r.rules --data {} -o out.html",
    "simplify r.rules --data {} -o out.rules",
    "verify r.rules --to python --data {}",
    "refine r.rules {} -o out.rules",
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(command, rules, columns, name="t.csv"):
    Path("r.rules").write_text(rules)
    frame = pd.DataFrame(columns)
    if name.endswith(".db"):
        with closing(sqlite3.connect(name)) as database:
            frame.to_sql("t", database, index=False, if_exists="replace")
    elif name.endswith(".parquet"):
        frame.to_parquet(name)
    else:
        frame.to_csv(name, index=False)
    return CliRunner().invoke(main, shlex.split(command.format(name)), catch_exceptions=False)


def predictions(result):
    return [line.split(",")[-2] for line in result.stdout.splitlines()[1:]]


@pytest.mark.parametrize("name", ["t.csv", "t.db"])
@pytest.mark.parametrize("command", [*COMMANDS, "explain r.rules --data {} --row 1"])
def test_a_bare_word_that_is_a_column_and_no_cell_stops_a_command(command, name):
    done = run(command, COUNTRIES, {"billing": ["DE"], "shipping": ["DE"], "class": ["ok"]}, name)

    assert (done.exit_code, done.stdout) == (2, "")
    assert "the table has a column of that name" in done.stderr
    assert not list(Path().glob("out.*"))


@pytest.mark.parametrize("form", [dict, pd.Series, lambda row: [row], pl.DataFrame])
def test_it_stops_python_too(form):
    with pytest.raises(rb.RulebridgeError, match="in backticks, as `shipping`"):
        rb.parse(COUNTRIES).predict(form({"billing": "DE", "shipping": "DE"}))


@pytest.mark.parametrize(
    ("rules", "cell"),
    [
        (COUNTRIES.replace("shipping", '"shipping"'), "DE"),
        ("attribute billing: {DE, shipping}\n" + COUNTRIES, "DE"),
        (COUNTRIES, "shipping"),
    ],
)
def test_quotes_a_declaration_or_a_cell_settle_it_and_fmt_keeps_that(rules, cell):
    table = pd.DataFrame({"billing": ["FR", cell], "shipping": "FR"})

    for each in (rb.parse(rules), rb.parse(rules).formatted()):
        assert each.predict(table)[0] == "review"


def test_imported_text_is_never_taken_for_a_column():
    rules = rb.parse("CASE WHEN billing <> 'shipping' THEN 'review' END", "sql")

    assert rules.predict({"billing": "DE", "shipping": "DE"})[0] == "review"


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(
    ("name", "cell"), [("t.csv", "OWN"), ("t.parquet", "own  "), ("t.db", "Own ")]
)
def test_a_value_that_occurs_only_in_another_form_stops_a_command(command, name, cell):
    columns = {"home": [cell, "rent"], "class": ["yes", "no"]}

    done = run(command, HOMES, columns, name)

    assert (done.exit_code, done.stdout) == (2, "")
    assert f"such as `{cell}`" in done.stderr
    assert run(f"{command} --case keep", HOMES, columns, name).exit_code in (0, 1)


@pytest.mark.parametrize(("case", "first"), [("merge", "yes"), ("keep", "no")])
@pytest.mark.parametrize(("name", "cell"), [("t.csv", "OWN"), ("t.parquet", " own  ")])
def test_merge_and_keep_do_as_they_say(case, first, name, cell):
    done = run(f"predict r.rules {{}} --case {case}", HOMES, {"home": [cell, "rent"]}, name)

    assert predictions(done) == [first, "no"]


@pytest.mark.parametrize("name", ["t.csv", "t.db"])
def test_classes_in_another_letter_case_stop_evaluate(name):
    columns = {"home": ["own", "rent"], "class": ["Yes", "No"]}

    done = run("evaluate r.rules {} --update", HOMES, columns, name)

    assert done.exit_code == 2
    assert Path("r.rules").read_text() == HOMES


@pytest.mark.parametrize(("last", "status", "rows"), [("own", 0, 3001), ("rent", 2, 0)])
def test_all_parts_of_a_file_have_a_say_before_an_answer_is_written(
    last, status, rows, monkeypatch
):
    monkeypatch.setattr(limits, "PART_BYTES", 2000)

    done = run("predict r.rules {}", HOMES, {"home": ["OWN"] * 3000 + [last], "n": 1})

    assert (done.exit_code, len(predictions(done))) == (status, rows)
    assert ("3,000 of 3,001 rows" in done.stderr) == (status == 0)


@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "t.db"])
@pytest.mark.parametrize("command", ["predict r.rules {}", "evaluate r.rules {}"])
def test_unknown_values_and_empty_columns_are_reported_with_counts(command, name):
    rules = "attribute age: number\n" + HOMES.replace("then", "or age > 60 then")
    homes = ["own", "onw", "onw", "OWN", "rent"]

    done = run(command, rules, {"home": homes, "age": float("nan"), "class": "no"}, name)

    assert done.exit_code == 0
    assert done.stderr.splitlines() == [
        "note: column `home` has a value that the rules do not know in 3 of 5 rows: "
        "`onw` (2 rows), `OWN` (1 row); text compares exactly, so `OWN` is not `own`",
        "note: column `age` is empty in all 5 rows",
    ]


def test_a_frame_is_answered_exactly_with_the_same_report(notes):
    rules = rb.parse("if home = own then yes\notherwise no")

    assert rules.predict({"home": ["OWN", "other"]}).tolist() == ["no", "no"]
    assert rules.predict({"home": "Own"})[0] == "no"
    assert [message.rpartition("so ")[2] for message in notes.messages] == [
        "`OWN` is not `own`",
        "`Own` is not `own`",
    ]


def test_an_expected_table_gets_no_note(notes):
    rb.parse(HOMES).predict(pd.DataFrame({"home": pd.Categorical(["own", None], ["own", "x"])}))

    assert notes.messages == []


@pytest.mark.parametrize("key", ["Income", "incme", "INCOME ", "icnome"])
@pytest.mark.parametrize("form", [dict, pd.Series, lambda row: [{"income": 1}, row]])
def test_a_misspelt_key_is_an_error(form, key):
    with pytest.raises(rb.RulebridgeError, match="did you mean `income`"):
        rb.parse("if income > 1000 then yes").predict(form({key: 5000}))


@pytest.mark.parametrize("key", ["id", "month_2", "shipping_country", "y"])
def test_another_key_is_passed_over(key):
    rules = rb.parse(
        "if paid > 0 or month_1 > 0 or x > 0 or billing_country = DE then yes\notherwise no"
    )

    assert rules.predict({key: 1})[0] == "no"


def test_the_target_as_an_input_is_a_finding_unless_it_is_declared():
    text = (
        "target state: {hot, stop, ok}\nif t > 9 then hot\nif state = hot then stop\notherwise ok"
    )
    declared = rb.parse("attribute t: number\nattribute state: text\n" + text)

    assert [(f.code, f.rule) for f in rb.check(rb.parse(text))] == [("target-as-input", "r2")]
    assert rb.parse(text).predict({"state": "hot"})[0] == "stop"
    assert rb.check(declared) == []


LONG = 2**53 + 1


@pytest.mark.parametrize(
    "condition", [f"id = {LONG}", f"id = {LONG - 1}", f"id not in {{1, {-LONG}}}", f"id >= {LONG}"]
)
def test_rules_on_a_long_number_load_but_are_never_rounded(condition):
    rules = rb.parse(f"if {condition} then block\notherwise allow")

    assert condition in str(rules.formatted())
    for use in (
        lambda: rules.predict({"id": LONG}),
        lambda: rules.export("sql"),
        lambda: rules.export("python"),
        lambda: rb.diff(rules, rules),
    ):
        with pytest.raises(rb.RulebridgeError, match="declare the attribute as `text`"):
            use()


@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "t.db"])
def test_a_cell_that_may_be_on_either_side_of_a_long_threshold_is_refused(name):
    rules = f"if id > {LONG - 1} then block\notherwise allow"

    assert predictions(run("predict r.rules {}", rules, {"id": [5, 2 * LONG]}, name)) == [
        "allow",
        "block",
    ]
    assert run("predict r.rules {}", rules, {"id": [5, LONG]}, name).exit_code == 2


@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "t.db"])
def test_long_ids_are_exact_as_text(name):
    rules = f'attribute id: text\nif id = "{LONG}" then block\notherwise allow'

    done = run("predict r.rules {}", rules, {"id": [LONG - 1, LONG, 7]}, name)

    assert predictions(done) == ["allow", "block", "allow"]


def test_a_long_id_that_has_become_a_float_is_refused():
    rules = rb.parse(f'if id = "{LONG - 1}" then block\notherwise allow')

    assert rules.predict({"id": [Decimal(LONG), LONG - 1]}).tolist() == ["allow", "block"]
    with pytest.raises(rb.RulebridgeError, match="should hold text"):
        rules.predict({"id": [float(LONG)]})

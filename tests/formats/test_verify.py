import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

import rulebridge as rb
from rulebridge.cli import main
from rulebridge.formats import ENGINES
from rulebridge.formats.running import Engine, EngineError, MissingEngineError, find
from tests.helpers import engines
from tests.helpers.mutants import mutants

TEXT = """
target decision: {approve, refer, decline}
attribute age: number
attribute income: number
attribute job: {clerk, manager, student}
attribute applied: date
attribute city: text
minors: if age < 18 then decline
if job in {clerk, manager} and income >= 2500.5 then approve [approve 9, refer 1]
if income > 900 and applied <= 2024-01-31 then refer
otherwise decline
"""
RULES = rb.parse(TEXT)


@pytest.fixture
def shared(monkeypatch):
    """`verify` borrows the engines that are running, so that each starts only once."""

    class Borrowed:
        def __init__(self, target, name):
            self.engine = engines.started(name or next(iter(ENGINES[target])))

        def __enter__(self):
            return self.engine

        def __exit__(self, *_):
            pass

    monkeypatch.setattr("rulebridge.formats.verify.find", Borrowed)


def deployed(tmp_path, code, name="deployed"):
    (tmp_path / name).write_bytes(code.encode())
    return tmp_path / name


@pytest.mark.parametrize("engine", engines.EXPORTS)
def test_each_engine_starts_agrees_and_cleans_up(engine, monkeypatch):
    engines.require(not find(engines.TARGET_OF[engine], engine).lacks(), engine)
    folders = []
    original = Engine.__exit__
    monkeypatch.setattr(
        Engine, "__exit__", lambda e, *a: (folders.append(e.folder), original(e, *a))[1]
    )
    data = pd.DataFrame({"age": [17, None], "income": 3000, "job": "clerk", "applied": None})

    result = rb.verify(RULES, engines.TARGET_OF[engine], engine=engine, data=data)

    assert result.ok, result
    assert (result.rows, result.skipped, result.unreached, result.complete) == (2, 0, (), True)
    assert result.cases > 100
    assert [folder.exists() for folder in folders] == [False]


def slips():
    """Of each kind, the slips that change a class; the quick test of built cases has them all."""
    rng = random.Random(0)
    pools = {"age": [17.5, 18, 18.5, 30], "income": [899, 900, 900.5, 2499, 2500.5, 2501, None]}
    pools |= {"job": ["clerk", "manager", "student"], "applied": ["2024-01-31", "2024-02-01"]}
    rows = [{name: rng.choice(pool) for name, pool in pools.items()} for _ in range(500)]
    right = RULES.predict(rows).tolist()
    changed = [
        (k, m) for k, m in mutants(RULES.model) if rb.RuleSet(m).predict(rows).tolist() != right
    ]
    ordered = sorted(changed, key=lambda pair: pair[0])
    return {kind: [m for _, m in own] for kind, own in groupby(ordered, lambda pair: pair[0])}


@pytest.mark.usefixtures("shared")
@pytest.mark.parametrize("engine", engines.EXPORTS)
def test_a_deployed_file_with_one_slip_fails(engine, tmp_path):
    by_kind = slips()
    assert by_kind.keys() == {"threshold", "operator", "value", "class", "order", "deleted"}

    for kind, own in by_kind.items():
        for mutant in own if engine == "sqlite" else random.Random(engine).sample(own, 1):
            file = deployed(tmp_path, engines.export(engine, rb.RuleSet(mutant)))

            result = rb.verify(RULES, engines.TARGET_OF[engine], engine=engine, file=file)

            assert not result.ok, kind
            first = result.mismatches[0]
            assert first.expected.label == RULES.predict(dict(first.row))[0]
            assert first.actual.label == rb.RuleSet(mutant).predict(dict(first.row))[0]
            assert first.actual.label != first.expected.label


def test_a_mismatch_shows_the_row_both_answers_and_the_rule(tmp_path):
    rules = rb.parse("minors: if age < 18 then decline\notherwise approve")
    file = deployed(tmp_path, rules.export("python").replace("age < 18.0", "age <= 18.0"))

    assert str(rb.verify(rules, "python", file=file)).splitlines()[:4] == [
        "mismatch: the threshold of `age < 18` in rule minors",
        "  row:    age = 18",
        "  rules:  approve, by otherwise",
        "  Python: decline, by rule minors",
    ]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("otherwise", "if city is not missing and age > 500 then refer\notherwise"),
        ("age < 18", "age < 18 and city is missing"),
    ],
)
def test_what_only_the_deployed_file_tests_is_tried_too(old, new, tmp_path):
    file = deployed(tmp_path, rb.parse(TEXT.replace(old, new)).export("sql"))

    assert not rb.verify(RULES, "sql", file=file).ok


def test_stale_probabilities_fail_and_other_rule_names_do_not(tmp_path):
    renamed = rb.parse(TEXT.replace("minors", "young")).export("python")
    stale = rb.parse(TEXT.replace("approve 9", "approve 8")).export("python")

    assert rb.verify(RULES, "python", file=deployed(tmp_path, renamed)).ok
    result = rb.verify(RULES, "python", file=deployed(tmp_path, stale))
    assert {mismatch.differs_in for mismatch in result.mismatches} == {"probabilities"}


def test_a_fresh_export_must_name_the_right_rule(monkeypatch):
    wrong = rb.parse(TEXT.replace("minors", "young")).export("python")
    monkeypatch.setattr(rb.RuleSet, "export", lambda *_: wrong)

    assert {mismatch.differs_in for mismatch in rb.verify(RULES, "python").mismatches} == {"rule"}


def test_the_files_own_rules_give_cases(tmp_path):
    other = replace(RULES.model, rules=(*rb.parse("if age = 41.37 then refer"), *RULES))

    (mismatch,) = rb.verify(
        RULES, "sql", file=deployed(tmp_path, rb.RuleSet(other).export("sql"))
    ).mismatches

    assert mismatch.row["age"] == 41.37


def test_the_users_rows_find_what_no_case_can(tmp_path):
    file = deployed(tmp_path, "CASE WHEN hex(x) = hex(41.5) THEN 'b' WHEN x > 1 THEN 'a' END")
    data = pd.DataFrame({"x": [30, 41.5]}, index=["first", "second"])

    (mismatch,) = rb.verify(rb.parse("if x > 1 then a"), "sql", file=file, data=data).mismatches

    assert (mismatch.purpose, mismatch.row) == ("row second of the data", {"x": 41.5})


@pytest.mark.parametrize(
    ("target", "options", "old", "new"),
    [
        ("sql", {}, "date(substr(`applied`, 1, 10))", "`applied`"),
        (
            "sql",
            {"table": "t", "probabilities": True},
            "WHEN 'minors' THEN 1.0",
            "WHEN 'x' THEN 1.0",
        ),
        ("python", {}, '{"prediction": answer', '{"prediction": "approve"'),
        ("prolog", {}, "Answer),\n    !,", "Answer),"),
    ],
    ids=["time of day", "probabilities", "explain", "cut"],
)
def test_damage_around_the_rules_is_caught(target, options, old, new, tmp_path):
    engines.started(next(iter(ENGINES[target])))
    code = RULES.export(target, **options)
    assert old in code

    assert not rb.verify(RULES, target, file=deployed(tmp_path, code.replace(old, new))).ok


@pytest.mark.skipif(os.name != "posix", reason="signals")
@pytest.mark.parametrize(("dialect", "sent"), [("sqlite", "SIGINT"), ("postgres", "SIGHUP")])
def test_a_signal_stops_a_query_that_never_ends(dialect, sent, tmp_path):
    engines.started(dialect)
    endless = "(WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT 1 FROM n) SELECT max(i) FROM n)"
    rules, file = deployed(tmp_path, "otherwise 1", "r.rules"), deployed(tmp_path, endless)
    command = [sys.executable, "-m", "rulebridge", "verify", rules, "--to", "sql", "--file", file]
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch).chmod(0o755)
        process = subprocess.Popen(
            [*command, "--dialect", dialect], env=os.environ | {"TMPDIR": scratch}
        )
        try:
            while process.poll() is None and not any(Path(scratch).iterdir()):
                time.sleep(0.05)
            time.sleep(2)
            process.send_signal(getattr(signal, sent))
            assert process.wait(60) == 128 + getattr(signal, sent)
        finally:
            process.kill()
        assert not any(Path(scratch).iterdir())


def test_an_error_on_a_row_is_a_mismatch(tmp_path):
    file = deployed(tmp_path, "def predict(row):\n    return 'a' if row['x'] > 1 else 'b'\n")

    result = rb.verify(rb.parse("if x > 1 then a\notherwise b"), "python", file=file)

    assert {mismatch.row["x"] for mismatch in result.mismatches} == {None}
    assert "an error" in str(result)


CASE = "CASE WHEN age < 18 THEN 'no' ELSE 'yes' END"


@pytest.mark.parametrize(
    "code",
    [
        f"\ufeff-- a note\r\n{CASE};\r\n",
        f"{CASE} AS anything",
        f"select id_free.age, {CASE} from warehouse.sales.people id_free",
        f"SELECT {CASE} AS class, 1 AS other FROM people",
        f"WITH known AS (SELECT * FROM main.people) SELECT *, {CASE} AS prediction FROM known",
        f"SELECT *, {CASE} AS prediction FROM people ORDER BY age DESC",
        f"DROP VIEW IF EXISTS v;\nCREATE VIEW main.v AS SELECT *, {CASE} AS verdict FROM people;",
        f"SELECT set_config('a', '', false);\nCREATE VIEW v AS SELECT {CASE} AS class FROM people;",
        f"CREATE TABLE answers AS SELECT {CASE} AS prediction FROM `my people`",
    ],
)
def test_sql_as_it_is_deployed(code, tmp_path):
    rules = rb.parse("if age < 18 then no\notherwise yes")

    assert rb.verify(rules, "sql", file=deployed(tmp_path, code)).ok
    assert not rb.verify(rules, "sql", file=deployed(tmp_path, code.replace("<", "<="))).ok


@pytest.mark.parametrize(
    ("code", "says"),
    [
        ("", "holds no queries"),
        (f"SELECT {CASE} FROM a; SELECT {CASE} FROM b", "holds 2 queries"),
        (f"SELECT {CASE} FROM a JOIN b USING (id)", "reads `a`, `b`"),
        (f"SELECT {CASE} FROM a ORDER BY age", "sorts its rows"),
        (f"SELECT {CASE} FROM a WHERE age > 5", "answers for"),
        (f"SELECT {CASE} AS x, {CASE} AS y FROM a", "which column has the answer"),
        ("CASE WHEN agee < 18 THEN 'no' END", "no such column: agee"),
        ("CASE WHEN age < 18 THEN 'no", "cannot read the SQL"),
        ("SELECT CASE WHEN age < FROM", "cannot read the SQL"),
    ],
)
def test_sql_that_cannot_be_checked_is_an_error_that_names_the_file(code, says, tmp_path):
    rules = rb.parse("if age < 18 then no\notherwise yes")

    with pytest.raises(rb.RulebridgeError, match=f"(?s)deployed: .*{says}"):
        rb.verify(rules, "sql", file=deployed(tmp_path, code))


@pytest.mark.usefixtures("shared")
def test_a_deployed_export_runs_in_the_dialect_that_its_header_names(tmp_path):
    code = RULES.export("sql", dialect="postgres", table="s.t", view="s.v", probabilities=True)

    result = rb.verify(RULES, "sql", file=deployed(tmp_path, code))

    assert (result.ok, result.engine) == (True, "PostgreSQL")


@pytest.mark.usefixtures("shared")
def test_rows_that_an_engine_cannot_hold_are_counted():
    rules = rb.parse("if x > 1 then a")

    result = rb.verify(rules, "sql", dialect="mysql", data={"x": [2, float("inf")]})

    assert (result.ok, result.rows, result.skipped) == (True, 1, 1)


def test_a_missing_engine_says_how_to_install_it(monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda *_, **__: None)

    with pytest.raises(MissingEngineError, match=r"(?s)SWI-Prolog.*help: .*swi-prolog"):
        rb.verify(RULES, "prolog")
    with pytest.raises(MissingEngineError, match=r"(?s)PostgreSQL.*apt-get install postgresql"):
        rb.verify(RULES, "sql", dialect="postgres")


def test_a_file_that_does_not_load_is_no_pass(tmp_path):
    with pytest.raises(EngineError, match=r"(?s)deployed: Python failed.*SyntaxError"):
        rb.verify(RULES, "python", file=deployed(tmp_path, "def predict(row)"))


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ({"to": "sql", "dialect": "snowflake"}, "no engine here that runs Snowflake"),
        ({"to": "sql", "dialect": "mysql", "engine": "duckdb"}, "does not run MySQL"),
        ({"to": "prolog", "engine": "yap"}, "choose from `swipl`, `gprolog`"),
        ({"to": "cobol"}, "choose from `sql`"),
        ({"to": "sql", "file": "x.sql", "table": "t"}, "no effect on a deployed file"),
        ({"to": "sql", "file": "absent.sql"}, "cannot read absent.sql"),
        ({"to": "sql", "cases": 0}, "whole number from 1"),
        ({"to": "sql", "data": pd.DataFrame({"age": [1]})}, "no column `income`"),
    ],
)
def test_bad_arguments(arguments, says):
    with pytest.raises(rb.RulebridgeError, match=says):
        rb.verify(RULES, **arguments)


def test_the_command(tmp_path, loans, loans_csv):
    rules, path = rb.learn(loans, "decision"), tmp_path / "loans.rules"
    rules.save(path)
    file = deployed(tmp_path, rules.export("sql").replace("<= 2000", "<= 1800"))

    def run(*arguments):
        return CliRunner().invoke(main, ["verify", str(path), *map(str, arguments)])

    fine = run("--to", "sql", "--table", "t", "--probabilities", "--data", loans_csv)
    wrong = run("--to", "sql", "--file", file, "--data", loans_csv, "--json")

    assert (fine.exit_code, wrong.exit_code, run("--to", "sql", "--file", "absent").exit_code) == (
        0,
        1,
        2,
    )
    assert fine.stdout.startswith("ok: the export in SQLite answers as the rules do")
    assert "2,000 rows of data" in fine.stdout
    report = json.loads(wrong.stdout, parse_constant=pytest.fail)
    assert not report["ok"]
    assert 1800 < report["mismatches"][0]["row"]["income"] <= 2000
    assert "runs that file" in " ".join(run("--help").stdout.split())


MESSY = """attribute x: number
attribute job: text
attribute ok: boolean
attribute day: date
if x > 10 and job = clerk and ok = true and day > 2024-01-01 then a
otherwise b
"""
CLEAN = {"x": "12000.5", "job": "clerk", "ok": "true", "day": "2024-01-31"}


def messy_file(tmp_path, name, cell):
    rows = [CLEAN, CLEAN | {name: cell}, dict.fromkeys(CLEAN, "") | {"job": "other"}]
    if cell in ("15%", "31.01.2024"):
        rows[0] = CLEAN | {name: ""}  # a column has one format
    pd.DataFrame(rows).to_csv(tmp_path / "data.csv", index=False)
    return tmp_path / "data.csv"


@pytest.mark.usefixtures("shared")
@pytest.mark.parametrize("engine", engines.EXPORTS)
def test_cells_that_predict_cleans_up_are_reported(engine, tmp_path):
    def verified(name, cell):
        data, to = messy_file(tmp_path, name, cell), engines.TARGET_OF[engine]
        return rb.verify(rb.parse(MESSY), to, engine=engine, data=data, cases=1)

    assert verified("x", " 1e3").cleaned == ()
    cells = [("x", "12,000.5"), ("x", "15%"), ("ok", "yes"), ("day", "31.01.2024")]
    for name, cell in [*cells, ("job", "clerk ")]:
        result = verified(name, cell)

        assert [(c.column, c.count, c.written, c.place) for c in result.cleaned] == [
            (name, 1, cell, "line 3")
        ]
        assert f"`{cell}` in line 3" in str(result)
        # All engines keep text as it is, and SQLite takes any text.
        assert result.ok == (name != "job" and engine != "sqlite")
        assert result.ok or f"`{name}` is written `{cell}`" in result.mismatches[0].purpose
    result = verified("x", "N/A")
    assert (result.ok, len(result.cleaned)) == (True, 0 if engine == "sqlite" else 1)


def test_the_command_reports_what_its_options_clean_up(tmp_path):
    rb.parse("if x < 5 then a\notherwise b").save(tmp_path / "a.rules")
    (tmp_path / "a.csv").write_text("id;x\n1;-999\n2;1.250\n3;2\n")
    command = ["verify", f"{tmp_path}/a.rules", "--to", "python", "--data", f"{tmp_path}/a.csv"]

    result = CliRunner().invoke(main, [*command, "--missing", "-999", "--decimal", ",", "--json"])

    report = json.loads(result.stdout)
    assert (result.exit_code, report["mismatch_count"]) == (1, 2)
    assert report["cleaned"] == [
        {"column": "x", "count": 2, "written": "-999", "place": "line 2", "read": None}
    ]


@pytest.mark.parametrize("suffix", ["parquet", "xlsx", "jsonl"])
def test_typed_cells_need_no_clean_up(suffix, tmp_path):
    table = pd.DataFrame({"x": [0.1, None], "job": "clerk", "ok": [True, False]})
    table = table.astype({"x": "float32"}).assign(day=pd.Timestamp("2024-01-31 10:00"))
    path = tmp_path / f"a.{suffix}"
    if suffix == "jsonl":
        table.to_json(path, orient="records", lines=True, date_format="iso")
    else:
        (table.to_excel if suffix == "xlsx" else table.to_parquet)(path, index=False)

    result = rb.verify(rb.parse(MESSY), "python", data=path, cases=1)

    assert (result.ok, result.rows, result.cleaned) == (True, 2, ())

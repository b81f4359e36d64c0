"""An import that leaves something out, or may differ from its file, is never proven equivalent."""

import json
import math
import sqlite3
from datetime import datetime
from itertools import product

import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier, export_text

import rulebridge as rb
from rulebridge.cli import main
from tests.formats.dmn.test_reader import document, row
from tests.formats.sql.test_handwritten import Analyst
from tests.helpers import engines
from tests.helpers.expert import changed, exported

RULES = rb.parse("if x < 5 then a\notherwise b")
CASE = "CASE WHEN x < 5 THEN 'a' ELSE 'b' END"


def verdict(rules):
    """Against the same rules as text, so that only a caveat can stand in the way of a proof."""
    return rb.diff(rb.parse(str(rules)), rules)


def assert_undecided(rules, says):
    found = verdict(rules)
    assert found.equivalent is None
    assert says in found.undecided


# The mechanism


def test_a_caveat_is_a_note_and_stays_through_edits(notes):
    back = rb.parse(f"SELECT {CASE} FROM t\nWHERE y > 1", "sql", filename="q.sql")

    assert list(back.caveats) == notes.messages
    assert back.caveats[0].startswith("q.sql, line 2: the query also chooses")
    longer = back.add("if x < 4 then a")
    counted = back.recount({"x": [1], "class": ["a"]})
    for edited in (longer, back.lock(0), back.formatted(), counted, rb.simplify(longer)):
        assert edited.caveats == back.caveats
        assert rb.diff(RULES, edited).equivalent is None
        assert rb.diff(edited, RULES).equivalent is None


def test_a_difference_is_still_shown_but_not_as_the_whole():
    found = rb.diff(RULES, rb.parse(f"SELECT {CASE.replace('5', '6')} FROM t LIMIT 3", "sql"))

    assert (found.equivalent, found.witness) == (False, {"x": 5.5})
    assert "not exact" in found.undecided


def test_the_command_and_its_page_claim_no_proof(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    RULES.save("a.rules")
    (tmp_path / "all.sql").write_text(f"SELECT {CASE} FROM t")
    (tmp_path / "some.sql").write_text(f"SELECT {CASE} FROM t WHERE x < 9")

    def run(*arguments):
        return CliRunner().invoke(main, ["diff", "a.rules", *arguments])

    text, as_json, page = (run("some.sql", *more) for more in ([], ["--json"], ["--html"]))

    assert [run("all.sql").exit_code, *(r.exit_code for r in (text, as_json, page))] == [0, 1, 1, 1]
    assert text.stdout.startswith("undecided: ")
    assert json.loads(as_json.stdout)["equivalent"] is None
    assert "the query also chooses" in page.stdout
    assert "This is proven" not in page.stdout


def test_a_page_keeps_the_caveats_of_rules_that_it_retypes_or_unlists():
    flag = rb.parse("if ok = true then a")
    listed = '-- @attribute mail: {"a@b.cc", "d@e.ff"}\n'

    assert "This is proven" not in rb.diff_report(flag, rb.parse("if ok = 1 then a"))
    some = rb.parse(f"{listed}SELECT {CASE} FROM t LIMIT 1", "sql")
    assert "the query also chooses" in rb.diff_report(RULES, some)


def test_check_does_not_call_a_file_with_caveats_decided():
    findings = rb.check(rb.parse(f"SELECT {CASE} FROM t LIMIT 1", "sql"))

    assert (list(findings), findings.decided) == ([], False)


def test_a_proof_is_about_the_named_database_or_else_standard_sql(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rb.parse("if job = clerk then a").save("a.rules")
    (tmp_path / "a.sql").write_text("CASE WHEN job = 'clerk' THEN 'a' END")

    def status(*options):
        return CliRunner().invoke(main, ["diff", "a.rules", "a.sql", *options]).exit_code

    assert [status(), status("--dialect", "mysql"), status("--dialect", "postgres")] == [0, 1, 0]


# SQL


@pytest.mark.parametrize(
    ("query", "dialect"),
    [
        ("SELECT {case} FROM t WHERE y > 1", None),
        ("SELECT DISTINCT {case} FROM t", None),
        ("SELECT DISTINCT ON (y) {case} FROM t", "postgres"),
        ("SELECT {case} FROM t GROUP BY x", None),
        ("SELECT {case} FROM t GROUP BY ALL", "duckdb"),
        ("SELECT {case} FROM t HAVING y > 1", None),
        ("SELECT {case} FROM t LIMIT 5", None),
        ("SELECT {case} FROM t OFFSET 5", None),
        ("SELECT {case} FROM t FETCH FIRST 5 ROWS ONLY", "postgres"),
        ("SELECT TOP 5 {case} FROM t", "tsql"),
        ("SELECT {case} FROM t QUALIFY row_number() OVER (PARTITION BY y) = 1", "duckdb"),
        ("SELECT {case} FROM t TABLESAMPLE SYSTEM (10)", "postgres"),
        ("SELECT {case} FROM t USING SAMPLE 10", "duckdb"),
        ("SELECT {case} FROM t WITH (READPAST)", "tsql"),
        ("SELECT {case} FROM t FOR UPDATE SKIP LOCKED", "postgres"),
        ("SELECT {case} FROM t, u", None),
        ("SELECT {case} FROM t LEFT JOIN u USING (k)", None),
        ("SELECT {case} AS c, count(*) FROM t", "sqlite"),
        ("SELECT {case} AS c, total(y) FROM t", "sqlite"),
        ("SELECT {case} AS c, unnest(tags) FROM t", "postgres"),
        ("SELECT {case} AS c, generate_series(1, y) FROM t", "postgres"),
        ("SELECT {case} AS c, explode(tags) FROM t", "spark"),
        ("(SELECT {case} FROM t) LIMIT 5", None),
        ("SELECT {case} FROM (SELECT * FROM t WHERE y > 1) s", None),
        ("SELECT {case} FROM ((SELECT * FROM t) LIMIT 5) s", None),
        ("SELECT {case} FROM (SELECT x, max(y) FROM t) s", "sqlite"),
        ("SELECT {case} FROM (SELECT * FROM t) s TABLESAMPLE (10 PERCENT)", "spark"),
        ("WITH a AS (SELECT DISTINCT x FROM t), b AS (SELECT * FROM a) SELECT {case} FROM b", None),
        ("WITH a AS (SELECT {case} AS c FROM t GROUP BY 1) SELECT c FROM a", None),
        ("CREATE VIEW v AS SELECT {case} AS c FROM t WHERE y > 1", None),
    ],
)
def test_a_query_that_changes_the_rows_is_undecided(query, dialect):
    assert_undecided(rb.parse(query.format(case=CASE), "sql", dialect=dialect), "chooses, joins")


@pytest.mark.parametrize(
    "query",
    [
        "{case}",
        "SELECT *, upper(name) AS shown, {case} AS c FROM s.t ORDER BY 1",
        "SELECT sum(y) OVER (), (SELECT max(y) FROM u WHERE y > 1), {case} AS c FROM t",
        "WITH unused AS (SELECT DISTINCT y FROM u) SELECT {case} FROM (SELECT x FROM t) s",
    ],
)
def test_a_query_that_keeps_the_rows_is_proven(query):
    assert rb.diff(RULES, rb.parse(query.format(case=CASE), "sql")).equivalent is True


@pytest.mark.parametrize(
    ("when", "dialect", "says"),
    [
        ("x > 1", "postgres", "NaN in `x`"),
        ("job <> 'a'", None, "empty text in `job`"),
        ("x > 1", None, None),
        ("x > 1", "sqlite", "an empty cell in `x`"),
        ("CAST(x AS REAL) < 1", "sqlite", "an empty cell in `x`"),
        ("x < 1 OR NOT x = CAST(x AS NUMERIC)", "sqlite", "an empty cell in `x`"),
        ("x < 1 OR x IS NULL", "spark", "NaN in `x`"),
        ("NOT x BETWEEN 1 AND 2", "duckdb", "NaN in `x`"),
        ("x <> 1", "bigquery", "NaN in `x`"),
        ("x < 0.1", "duckdb", "32 bits"),
        ("job <> 'a'", "postgres", "empty text in `job`"),
        ("CAST(job AS VARCHAR) = 'a'", "tsql", "letter case"),
        ("day <= DATE '2024-01-31'", "postgres", "timestamp in `day`"),
        ("day < '2024-01-31'", "sqlite", "an empty cell in `day`"),
        ("kids", "sqlite", "`kids` is read as true or false"),
        ("x > 1", "mysql", None),
        ("x > 1", "bigquery", None),
        ("x > 1 AND y < 0 AND x < 2", "postgres", None),
        ("x BETWEEN 1 AND 2", None, None),
        ("NULLIF(x::float8, 'NaN') > 1", "postgres", None),
        ("NULLIF(job, '') <> 'a'", "postgres", None),
        ("job IS NULL OR job = ''", "postgres", None),
        ("day >= DATE '2024-01-31'", "postgres", None),
        ("CAST(day AS DATE) = '2024-01-31'", "postgres", None),
        ("owner", "postgres", None),
    ],
)
def test_a_value_that_the_database_takes_otherwise(when, dialect, says):
    back = rb.parse(f"CASE WHEN {when} THEN 'a' END", "sql", dialect=dialect)

    if says:
        assert_undecided(back, says)
    else:
        assert verdict(back).equivalent is True


@pytest.mark.parametrize("dialect", ["sqlite", "duckdb"])
def test_where_the_database_differs_on_a_blank_there_is_a_caveat(dialect):
    db = (sqlite3 if dialect == "sqlite" else pytest.importorskip("duckdb")).connect(":memory:")
    blank = "" if dialect == "sqlite" else math.nan
    cells = list(product([0, 1.5, 3, blank], [0, blank], ["p", ""], [True, False]))
    db.execute("CREATE TABLE cases (x DOUBLE, y DOUBLE, t TEXT, b BOOLEAN)")
    db.executemany("INSERT INTO cases VALUES (?, ?, ?, ?)", cells)
    if dialect == "duckdb":
        db.execute("UPDATE cases SET x = COALESCE(x, 'NaN'), y = COALESCE(y, 'NaN')")
    rows = [dict(zip("xytb", own, strict=True)) for own in cells]
    types = {"x": "number", "y": "number", "t": "text", "b": "boolean"}
    declared = "".join(f"-- @attribute {name}: {type}\n" for name, type in types.items())
    proven = 0
    for seed in range(300):
        when = Analyst(seed, dialect).condition(seed % 3)
        code = f"SELECT CASE WHEN {when} THEN 'a' ELSE 'b' END FROM cases ORDER BY rowid"
        back = rb.parse(declared + code, "sql", dialect=dialect)
        if not back.caveats:
            proven += 1
            assert engines.library(back, rows) == [a for (a,) in db.execute(code).fetchall()], code
    db.close()
    assert proven > 50


# Python, CLIPS and Prolog


@pytest.mark.parametrize(
    ("parameter", "test", "cell"),
    [
        ("x", "x < 5", None),
        ("x=0", "x < 5", None),
        ("x", "x is None or x < 5", math.nan),
        ("x", "(x or 0) < 5", math.nan),
        ("x", "x is None or x == 'a'", ""),
        ("x", "pd.isna(x) or x == 'a'", ""),
        ("x", "x is not None and x <= '2024-01-31'", "2024-01-31T12:00"),
        ("x", "x == date(2024, 1, 31)", datetime(2024, 1, 31, 12)),
    ],
)
def test_python_that_differs_on_some_cell_is_undecided(parameter, test, cell):
    code = "import pandas as pd\nfrom datetime import date\n"
    code += f"def f({parameter}):\n    return 'yes' if {test} else 'no'\n"
    exec(code, module := {})
    back = rb.parse(code, "python")
    try:
        theirs = module["f"](cell)
    except TypeError:
        theirs = "an error"

    assert back.predict([{"x": cell}])[0] != theirs
    assert_undecided(back, "`x`")


@pytest.mark.parametrize(
    "test", ["x is not None and x < 5", "pd.isna(x) or x < 5", "x != 'a'", "not x or x == 'a'"]
)
def test_python_that_treats_all_blanks_alike_is_proven(test):
    code = f"import pandas as pd\ndef f(x):\n    return 'yes' if {test} else 'no'\n"

    assert verdict(rb.parse(code, "python")).equivalent is True


def test_numberp_lets_nan_through_in_clips():
    rules = rb.parse("if amps > 50 then service\notherwise monitor")
    code = changed(rules.export("clips"), "(is-number ?amps)", "(numberp ?amps)")
    back, rows = rb.parse(code, "clips"), [{"amps": math.nan}]

    (answer,) = engines.started("clips").run(rules.model, code, rows)

    assert (answer.label, back.predict(rows)[0]) == ("service", "monitor")
    assert rb.diff(rules, back).equivalent is None


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ("(is-number ?age)", "TRUE", "raises an error on nil"),
        ("(is-number ?age)", "(neq ?age nil)", "NaN from nil"),
        ('(one-of ?job "clerk" "manager")', '(eq ?job "clerk")', "a symbol from a string"),
        ('(one-of ?job "clerk" "manager")', "(stringp ?job)", "a symbol from a string"),
        ("(type NUMBER LEXEME)", "(type INTEGER LEXEME)", "bars values"),
    ],
)
def test_clips_that_minds_how_a_value_is_written(old, new, says):
    assert_undecided(rb.parse(changed(exported("clips"), old, new), "clips"), says)


def test_what_clips_prints_changes_no_answer(notes):
    action = '(modify ?case (decision "decline"))'
    back = rb.parse(changed(exported("clips"), action, f'(printout t "no") {action}'), "clips")

    assert "what a rule prints" in notes.text
    assert verdict(back).equivalent is True


def test_prolog_that_an_engine_may_run_otherwise():
    code = exported("prolog", "vote")
    apart = code + "voting_rule(new, C, refer, 9) :- value(C, job, clerk).\n"

    assert_undecided(rb.parse(apart, "prolog"), "GNU Prolog")
    assert_undecided(rb.parse(changed(code, "default_class(refer).", ""), "prolog"), "an error")


# DMN, PMML and other tools' models


@pytest.mark.parametrize(
    ("rows", "policy", "says"),
    [
        ([["not(< 5)", "-", '"a"']], "FIRST", "does not hold for null"),
        ([["-", "null", '"a"']], "FIRST", "empty text"),
        ([["< 0.10000000000000000001", "-", '"a"']], "FIRST", "more digits"),
        ([["< 5", "-", '"a"'], ["< 9", "-", '"a"']], "UNIQUE", "both fit"),
        ([["< 5", "-", '"a"'], ["< 9", "-", '"a"']], "ANY", None),
        ([["< 0.1", '"why?"', '"a"'], [">= 0.1", "-", '"a"']], "UNIQUE", None),
    ],
)
def test_a_decision_table(rows, policy, says):
    back = rb.parse(document(["x", "t"], *(row(*cells) for cells in rows), policy=policy), "dmn")

    if says:
        assert_undecided(back, says)
    else:
        assert verdict(back).equivalent is True


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ('<Value value="NaN" property="missing"/>', "", "NaN"),
        ('dataType="double"', 'dataType="integer"', "no fraction"),
        ('"string">\n      <Value value="" property="missing"/>', '"string">', "empty text"),
        ('criterion="firstHit"', 'criterion="weightedMax"', "JPMML answers otherwise"),
        ('criterion="firstHit"', 'criterion="weightedSum"', "a tie goes"),
        ('Field name="x"/>', 'Field name="x" missingValueTreatment="returnInvalid"/>', "fails"),
    ],
)
def test_pmml(old, new, says):
    code = rb.parse("if x < 5 and t != p then a\notherwise b").export("pmml")

    assert_undecided(rb.parse(changed(code, old, new), "pmml"), says)


def test_pmml_fails_on_an_input_that_no_rule_tests():
    field = '<DataField name="t" optype="categorical"><Value value="p"/></DataField>'
    code = changed(RULES.export("pmml"), "</DataDictionary>", f"{field}</DataDictionary>")
    code = changed(code, "</MiningSchema>", '<MiningField name="t"/></MiningSchema>')

    assert_undecided(rb.parse(code, "pmml"), "a value outside")


def test_scikit_learn():
    table = pd.DataFrame({"x": [1.0, 2, 3, 4], "job": list("pqpq")})
    tree = DecisionTreeClassifier().fit(table[["x"]], list("aabb"))

    def after(step, column):
        columns = make_column_transformer((step, [column]))
        model = make_pipeline(columns, DecisionTreeClassifier()).fit(table, list("abab"))
        return rb.from_sklearn(model)

    assert verdict(rb.from_sklearn(tree)).equivalent is True
    assert verdict(after(OneHotEncoder(handle_unknown="ignore"), "job")).equivalent is True
    assert_undecided(after(OneHotEncoder(), "job"), "fails on a new or missing value in `job`")
    assert_undecided(after(StandardScaler(), "x"), "64-bit")
    assert_undecided(rb.parse(export_text(tree), "sklearn"), "thresholds are rounded")


def test_printed_rules():
    jrip = "JRIP rules:\n\n(x <= 1.5) => y=a (2.0/0.0)\n => y=b (2.0/0.0)\n\nNumber of Rules : 2\n"

    assert_undecided(rb.parse(jrip, "weka"), "six decimals")
    assert_undecided(rb.parse("[[job=clerk]]", "wittgenstein"), "pos_class")

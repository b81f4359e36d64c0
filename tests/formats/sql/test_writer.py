import re
import sqlite3
from contextlib import contextmanager

import pytest
import sqlglot
from hypothesis import given, reject
from hypothesis import strategies as st
from sqlglot import exp

import rulebridge as rb
from rulebridge.formats import ENGINES
from rulebridge.formats.sql.writer import DIALECTS
from rulebridge.model import tests_in as leaves
from tests.helpers import engines
from tests.helpers.engines import DATABASES, SQL
from tests.helpers.imports import assert_came_back
from tests.helpers.strategies import models

UNTESTED = [name for name in DIALECTS if name not in ENGINES["sql"]]


@contextmanager
def table(dialect, column, cells):
    database = engines.started(dialect)
    database.create("typed", f"n INT, c {column}")
    try:
        values = ", ".join(f"({n}, {cell})" for n, cell in enumerate(cells))
        database.query(f"INSERT INTO typed VALUES {values}")
        yield database
    finally:
        database.query("DROP TABLE typed")


# In each, the condition holds for the first cell and for no other.
EVERYWHERE = [
    ("DECIMAL(9, 2)", ["0.1", "0.11"], "c <= 0.1"),
    ("DECIMAL(9, 2)", ["0.1", "0.11", "NULL"], "c in {0.1, 0.2}"),
    ("BIGINT", ["9007199254740993", "1"], "c = 9.007199254740992e15"),
    ("INT", ["3", "2", "NULL"], "c > 2.5"),
    ("VARCHAR(9)", ["'red'", "'RED'", "'red '", "'réd'", "''"], "c in {red, blue}"),
    ("VARCHAR(9)", ["' '", "''", "'red'", "NULL"], "c != red"),
    ("VARCHAR(9)", ["''", "' '", "'nan'", "'NaN'"], "c is missing"),
    ("INT", ["NULL", "0"], "c is missing"),
]
STAMPS = ["TIMESTAMP '2024-01-01 23:59:00'", "TIMESTAMP '2024-01-02 00:00:00'"]
NAN = "CAST('NaN' AS DOUBLE)"
COLUMNS = {
    "sqlite": [
        ("TEXT COLLATE NOCASE", ["'red'", "'RED'"], "c in {red, blue}"),
        ("TEXT", ["'2024-01-01T23:30-08:00'", "'2024-01-02 00:00'", "''"], "c <= 2024-01-01"),
        ("TEXT", ["'10'", "'5'", "''"], "c > 5.5"),
        ("", ["' +1e1 '", "'10 kg'", "x'3130'"], "c = 10"),
        ("", ["'1'", "'0'", "'yes'"], "c = true"),
        ("NUMERIC", ["7", "8", "'other'"], 'c in {"7", some}'),
        ("NUMERIC", ["'2023-12-31'", "45000", "2024"], "c < 2024-01-01"),
    ],
    "duckdb": [
        ("FLOAT", ["0.05", "0.1"], "c <= 0.1"),
        ("TEXT COLLATE NOCASE", ["'red'", "'RED'"], "c = red"),
        ("TEXT COLLATE NOCASE", ["'RED'", "'red'"], "c not in {red, blue}"),
        ("ENUM ('red', 'tan')", ["'red'", "'tan'"], "c in {red, blue}"),
        ("BOOLEAN", ["true", "false"], "c = yes"),
        ("BOOLEAN", ["true", "false"], "c != f"),
        ("TEXT COLLATE NOCASE", ["'yes'", "'YES'"], "c = yes"),
        ("ENUM ('no', 'maybe')", ["'maybe'", "'no'"], "c not in {yes, no}"),
        ("TIMESTAMP", STAMPS, "c <= 2024-01-01"),
        ("DOUBLE", ["'NaN'", "'inf'"], "c is missing"),
    ],
    "postgres": [
        ("real", ["0.5", "0.1"], "c in {0.1, 0.5}"),
        ("numeric", ["2", "'NaN'"], "c > 1"),
        ("numeric", ["'NaN'", "1"], "c is missing"),
        ("real", ["'NaN'", "'Infinity'"], "c is missing"),
        ("char(5)", ["'red'", "'tan'"], "c = red"),
        ("colour", ["'red'", "'tan'"], "c in {red, blue}"),
        ("timestamp", STAMPS, "c <= 2024-01-01"),
    ],
    "mysql": [
        ("FLOAT", ["0.5", "0.1"], "c in {0.1, 0.5}"),
        ("FLOAT", ["0.05", "0.1"], "c <= 0.1"),
        ("VARCHAR(9) CHARACTER SET latin1", ["'é'", "'É'", "'e'"], "c = é"),
        ("VARCHAR(9)", ["'😀'", "'😎'"], 'c = "😀"'),
        ("ENUM('2', '1')", ["'1'", "'2'"], 'c in {"1", blue}'),
        ("DATETIME", STAMPS, "c <= 2024-01-01"),
    ],
    "spark": [
        ("FLOAT", ["0.05", "0.1"], "c <= 0.1"),
        ("DOUBLE", ["2", NAN], "c > 1"),
        ("DOUBLE", [NAN, "1"], "c is missing"),
        ("DOUBLE", ["-0.0D", "0.5"], f"c in {set(range(20))}"),
        ("STRING COLLATE UTF8_LCASE", ["'red'", "'RED'"], "c in {red, blue}"),
        ("TIMESTAMP", STAMPS, "c <= 2024-01-01"),
    ],
}


@pytest.mark.parametrize("dialect", DATABASES)
def test_columns_of_the_types_that_users_have(dialect):
    if dialect == "postgres":
        engines.started(dialect).query("CREATE TYPE colour AS ENUM ('red', 'tan')")
    for column, cells, condition in EVERYWHERE + COLUMNS[dialect]:
        case = rb.parse(f"if {condition} then a\notherwise b").export("sql", dialect=dialect)

        with table(dialect, column, cells) as database:
            _, answers = database.query(f"SELECT {case} FROM typed ORDER BY n")

        assert answers == [("a",)] + [("b",)] * (len(cells) - 1), (column, condition)


@pytest.mark.parametrize("dialect", DATABASES)
def test_distances_on_a_whole_number_column_do_not_round(dialect):
    rules = rb.parse(
        "attribute c: number 0..30000\npolicy closest\n"
        "exemplar (c = 0) then a\nexemplar (c = 30000) then b"
    )
    column = "INT UNSIGNED" if dialect == "mysql" else "INT"

    with table(dialect, column, [15000, 15001]) as database:
        case = rules.export("sql", dialect=dialect)
        assert database.query(f"SELECT {case} FROM typed ORDER BY n")[1] == [("a",), ("b",)]


@pytest.mark.parametrize(
    ("dialect", "setting", "undo"),
    [
        ("mysql", "SET sql_mode = 'ANSI,NO_BACKSLASH_ESCAPES'", "SET sql_mode = DEFAULT"),
        ("mysql", "SET NAMES latin1", "SET NAMES utf8mb4"),
        ("mysql", "SET NAMES utf8mb4 COLLATE utf8mb4_unicode_ci", "SET NAMES utf8mb4"),
        ("postgres", "SET standard_conforming_strings = off", "RESET standard_conforming_strings"),
    ],
)
def test_strings_do_not_depend_on_the_connections_settings(dialect, setting, undo):
    rules = rb.parse('if c = "é\\\\" then a\nif c = b then "ü\\\\"\notherwise z')
    case = rules.export("sql", dialect=dialect)

    with table(dialect, "VARCHAR(9)", ["'é\\\\'" if dialect == "mysql" else "'é\\'"]) as database:
        database.query(setting)
        try:
            assert database.query(f"SELECT {case} FROM typed")[1] == [("a",)]
        finally:
            database.query(undo)


@pytest.mark.parametrize("dialect", SQL)
def test_comments_and_values_stay_text(dialect):
    rules = rb.parse(
        '# ends in \\\nif c = "${env:HOME}" then "${x}"  # it\'s ${x} */ ; \\\n'
        'if c = "\'; DROP TABLE cases; --" then "%s :name ?"\notherwise z'
    )
    rows = [{"c": "${env:HOME}"}, {"c": "'; DROP TABLE cases; --"}, {"c": "other"}]

    assert engines.get(dialect)(rules, rows) == ["${x}", "%s :name ?", "z"]


@pytest.mark.parametrize("dialect", DATABASES)
def test_a_view_gives_the_class_the_rule_and_the_probabilities(dialect):
    rules = rb.parse('A: if c > 5 then "😀" ["😀" 3]\na: if c > 1 then low')

    with table(dialect, "INT", [9, 2, 0]) as database:
        options = {"table": "typed", "view": "answered", "probabilities": True}
        database.query(rules.export("sql", dialect=dialect, **options))
        names, rows = database.query("SELECT * FROM answered ORDER BY n")
        database.query("DROP VIEW answered")

    by_class = ["1", "2"] if dialect == "mysql" else ["😀", "low"]
    assert names == ["prediction", *(f"probability_{each}" for each in by_class), "rule", "n", "c"]
    assert rows == [
        ("😀", 0.875, 0.125, "A", 0, 9),
        ("low", 0, 1, "a", 1, 2),
        (None, None, None, None, 2, 0),
    ]


SQLITE_TESTS = [
    *("c < 5", "c > 5", "c >= -1", "-1 < c < 1", "c = 0", "c != 3", "c not in {0, 3}"),
    *("c is missing or c > 5", "c > 2024-01-01", "c is missing or c < 2024-01-01"),
    *("c = false", "c is missing or c = true"),
]


@pytest.mark.parametrize("column", ["TEXT", "REAL", "INTEGER", "NUMERIC", ""])
@pytest.mark.parametrize("policy", ["first", "vote", "closest"])
def test_sqlite_takes_text_of_another_type_for_missing(policy, column):
    words = [
        "''",
        "'NA'",
        "'NaN'",
        "' n/a '",
        "'-'",
        "'--'",
        "'?'",
        "'None'",
        "'n.a.'",
        "'#DIV/0!'",
        *("'12,000'", "'1,500'", "'50 cents'", "'15%'", "'-3 '||x'c2a0'", "'0x10'", "'7-'"),
        *("'31.01.2024'", "'2024-02-30'", "'12:30'", "'now'", "'yes'"),
    ]
    for test in SQLITE_TESTS:
        rules = rb.parse(f"policy {policy}\nif {test} then a\notherwise b")
        expected = engines.library(rules, [{"c": None}]) * (len(words) + 1)
        for options in ({}, {"rule": True}):
            query = rules.export("sql", table="typed", **options)
            with table("sqlite", column, ["NULL", *words]) as database:
                names, rows = database.query(query)
                assert [row[names.index("prediction")] for row in rows] == expected, test


@pytest.mark.parametrize("widest", [1, 2, 3, 100, 12.5, 1e100])
def test_postgres_takes_a_distance_that_underflows_for_zero(widest):
    rules = rb.parse(
        f"attribute x: number 0..{widest}\nattribute y: number 0..9\npolicy closest\n"
        "exemplar (x = 0, y = 1) then a\nif like (x <= 0: 3) by 1/2 then b"
    )
    rows = [{"x": x, "y": 2} for x in (0, 5e-324, 1e-323, 3e-322, 1e-300, 1e-200, 0.5)]
    rows += [row | {"y": 1} for row in rows]

    assert engines.get("postgres")(rules, rows) == engines.get("duckdb")(rules, rows)
    assert rb.parse(engines.export("postgres", rules), "sql").model.similarities == (
        rules.model.similarities
    )


def test_no_table_hides_a_column_in_bigquery():
    rules = rb.parse("if income > 1 and given > 1 and decided > 1 then a")

    plain, named = (
        rules.export("sql", dialect="bigquery", table="income", rule=rule) for rule in (False, True)
    )

    assert "AS prediction\nFROM `income` AS given_2\n" in plain
    assert "FROM `income` AS given_2\n) AS decided_2\n" in named


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cells", "condition"),
    [
        ("NUMERIC '0.1', NUMERIC '0.11', NULL", "c in {0.1, 0.2}"),
        ("BIGNUMERIC '0.1', BIGNUMERIC '0.11'", "c <= 0.1"),
        ("9007199254740993, 1", "c = 9.007199254740992e15"),
        ("CAST('nan' AS FLOAT64), CAST('inf' AS FLOAT64)", "c is missing"),
        ("'', ' ', 'nan'", "c is missing"),
        ("NULL, TRUE, FALSE", "c is missing"),
        ("COLLATE('red', 'und:ci'), 'RED'", "c in {red, blue}"),
        (", ".join(STAMPS), "c <= 2024-01-01"),
        (", ".join(STAMPS).replace("TIMESTAMP", "DATETIME"), "c <= 2024-01-01"),
    ],
)
def test_columns_of_bigquerys_types(cells, condition):
    case = rb.parse(f"if {condition} then a\notherwise b").export("sql", dialect="bigquery")

    query = f"SELECT {case} FROM UNNEST([{cells}]) AS c WITH OFFSET AS n ORDER BY n"
    _, (first, *others) = engines.started("bigquery").query(query)

    assert (first, set(others)) == (("a",), {("b",)})


@pytest.mark.slow
def test_deployed_views_and_clashes_in_zetasql():
    engine, rules = engines.started("bigquery"), rb.parse("if x > 1 then a\notherwise b")
    query = "SELECT *, IF(x > 1, 'a', 'b') AS prediction FROM `my-project.d.t`"

    view = f"CREATE OR REPLACE VIEW `my-project.d.v` OPTIONS (description = 'AS') AS {query}"
    assert [answer.label for answer in engine.run(rules.model, view, [{"x": 2}, {}])] == ["a", "b"]
    with pytest.raises(rb.RulebridgeError, match="a view that lists its columns"):
        engine.run(rules.model, f"CREATE VIEW d.v (n, x, prediction) AS {query}", [{}])
    with pytest.raises(rb.RulebridgeError, match="the data has a column `Prediction`"):
        engine.check_beside(rules.model, query, ["Prediction"])


def test_a_view_that_is_too_long_for_bigquery_is_refused():
    rules = rb.parse("\n".join(f"if x = {'v' * 1000}{n} then a" for n in range(300)))

    assert rules.export("sql", dialect="bigquery", table="d.t")
    with pytest.raises(rb.RulebridgeError, match="a view of up to 262,144 characters"):
        rules.export("sql", dialect="bigquery", table="d.t", view="d.v")


#: What sqlcmd, and what SnowSQL or the Snowflake CLI, would change.
CHANGED = {"tsql": r"[^\0-~]|\$\(", "snowflake": r"[^\0-~]|&|<%|\{[#%{]|\$\$"}
RISKY = ["indépendant", "R&D", "a&&b", "$(HOME)", "<% x %>", "{# x #}", "$$", "😀é", "[U+00E9]"]


@pytest.mark.parametrize("policy", ["first", "vote", "closest"])
@pytest.mark.parametrize("dialect", CHANGED)
def test_no_client_changes_a_value_a_class_or_a_comment(dialect, policy):
    quoted = [f'"{text}"' for text in RISKY]
    rules = rb.parse(
        f"# {' '.join(RISKY)}\n\ntarget é\nattribute c: {{{', '.join(quoted)}}}\npolicy {policy}\n"
        + "".join(f"{q}: if c = {q} then {q}  # {q}\n" for q in quoted)
    )

    for options in ({}, {"table": "t", "rule": True})[: 1 if policy == "vote" else 2]:
        code = rules.export("sql", dialect=dialect, **options)

        assert not re.search(CHANGED[dialect], code)
        assert_came_back(rb.parse(code, "sql"), rules, [{"c": text} for text in RISKY])


def test_a_name_beyond_ascii_makes_sqlcmd_read_a_query_as_utf_8():
    rules = rb.parse("if größe > 1 then a")
    query = rules.export("sql", dialect="tsql", table="t")

    assert query.startswith("\ufeff-- ")
    assert rb.parse(query, "sql") == rules
    assert rules.export("sql", dialect="tsql").startswith("-- ")


def test_snowflake_numbers_the_columns_of_classes_that_its_clients_would_change():
    code = rb.parse('otherwise "R&D"').export(
        "sql", dialect="snowflake", table="t", probabilities=True
    )

    assert "&" not in code
    assert '"PROBABILITY_1"' in code


@pytest.mark.parametrize("dialect", SQL)
def test_empty_text_has_a_literal(dialect):
    literal = DIALECTS[dialect](rb.parse("otherwise a").model).literal("")

    assert engines.started(dialect).query(f"SELECT {literal}")[1] == [("",)]


def test_added_columns_avoid_the_attributes():
    code = rb.parse("if Prediction > 1 and rule = x then a").export("sql", table="t", rule=True)

    assert "AS prediction_2" in code
    assert "AS `rule_2`" in code


def test_sqlite_fails_on_an_absent_column():
    db = sqlite3.connect(":memory:")
    db.execute("CREATE TABLE t (c TEXT)")

    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        db.execute(rb.parse("if d != red then a").export("sql", table="main.t"))


@pytest.mark.parametrize(
    ("dialect", "line"),
    [
        ("mysql", "WHEN `x` > 1 AND `y` <= 2 AND `z` BETWEEN 1 AND 2 THEN"),
        ("postgres", """WHEN NULLIF("x"::float8, 'NaN') > 1\n   AND "y"::float8 <= 2\n"""),
        ("spark", "AND double(`z`) BETWEEN 1 AND 2"),
        ("bigquery", "WHEN CAST(`x` AS FLOAT64) > 1"),
    ],
)
def test_a_guard_goes_only_where_the_dialect_needs_it(dialect, line):
    rules = rb.parse("if x > 1 and y <= 2 and 1 <= z <= 2 then approve")

    assert line in rules.export("sql", dialect=dialect)


@pytest.mark.parametrize(
    ("dialect", "text", "says"),
    [
        ("postgres", f"if {'é' * 32} > 1 then a", "longer than 63 bytes"),
        ("mysql", f"if {'x' * 65} > 1 then a", "longer than 64"),
        ("mysql", 'if "x " > 1 then a', "ends in white space"),
        ("mysql", 'if "😀" > 1 then a', "beyond U"),
        ("mysql", "if é > 1 and É > 1 then a", "for the same"),
        ("spark", 'if "${x}" > 1 then a', "for a variable"),
        ("bigquery", 'if "w (kg)" > 1 then a', "BigQuery forbids"),
        ("bigquery", 'if "≤50K" > 1 then a', "BigQuery forbids"),
        ("tsql", 'if "$(x)" > 1 then a', "for a variable"),
        ("tsql", 'if "a\\nGO\\nb" > 1 then a', "control character"),
        ("tsql", f"if c = {'x' * 4000}é then a", "would cut"),
        ("snowflake", 'if "R&D" > 1 then a', "for a variable"),
        ("tsql", "if x > 5e-324 then a", "as small as"),
        ("tsql", f"if {'at least 1 of (' * 9}x > 1{')' * 9} then a", "deeply nested"),
    ],
)
def test_what_a_dialect_cannot_hold_is_refused(dialect, text, says):
    with pytest.raises(rb.RulebridgeError, match=says):
        rb.parse(text).export("sql", dialect=dialect)


@pytest.mark.parametrize(
    ("options", "says"),
    [({"view": "v"}, "needs a whole query"), ({"table": "main."}, "names no table")],
)
def test_bad_options_are_refused(options, says):
    with pytest.raises(rb.RulebridgeError, match=says):
        rb.parse("otherwise a").export("sql", **options)


@pytest.mark.parametrize("dialect", UNTESTED)
def test_a_dialect_that_is_not_run_says_so(dialect, notes):
    rules = rb.parse("otherwise a")

    assert "rulebridge has not run it" in rules.export("sql", dialect=dialect)
    assert "has never been run" in notes.text


@pytest.mark.parametrize("dialect", UNTESTED)
@given(models(), st.sampled_from([{}, {"view": "s.v", "probabilities": True}]))
def test_a_dialect_that_is_not_run_parses_with_its_names_intact(dialect, model, options):
    try:
        code = rb.RuleSet(model).export("sql", dialect=dialect, table="s.t", **options)
    except rb.RulebridgeError:
        reject()

    (tree,) = sqlglot.parse(code.removeprefix("\ufeff"), dialect)

    conditions = [c for position in range(len(model.rules)) for c in model.conditions_of(position)]
    folded = DIALECTS[dialect].folded
    tested = {folded(test.attribute) for condition in conditions for test in leaves(condition)}
    assert tested <= {folded(column.name) for column in tree.find_all(exp.Column)}

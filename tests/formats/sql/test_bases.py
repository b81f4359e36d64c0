"""Whole rule bases, in the real databases."""

import json
import math
from contextlib import contextmanager
from datetime import date
from itertools import product

import jinja2
import numpy as np
import pandas as pd
import pytest
import sqlglot
from hypothesis import settings

import rulebridge as rb
from rulebridge.formats import ENGINES
from rulebridge.formats.sql.writer import DIALECTS
from rulebridge.runtime import Decisions
from rulebridge.sources.sql import plain_writer
from tests.helpers import engines
from tests.helpers.bases import random_base, random_rows
from tests.helpers.engines import DATABASES, SQL

QUICK = [name for name in ENGINES["sql"] if name not in engines.SLOW]
BIGQUERY = pytest.param("bigquery", marks=pytest.mark.slow)
SEEDS = range(settings().max_examples // 4)

CREDIT = rb.parse("""
attribute income: number ask "What is the monthly income?"
attribute debt: number
attribute email: text
let burden = debt / income

target score: number
policy sum
start 600
if burden > 0.4 then -35

target flags: {stretched, throwaway}
policy all
if debt > 3 * income then stretched
if email ends with "@example.org" then throwaway

target decision: {approve, refer, decline}
output reason: text
output limit: number
if flags has throwaway then decline with reason = "Throwaway address", limit = 0
if score < 570 then refer with reason = "Low score"
otherwise approve with limit = min(4 * income, 20000)
""")


def base_for(dialect, seed):
    """BigQuery forbids a dot in a name."""
    text = random_base(seed)
    return rb.parse(text.replace("a.b", "a-b") if dialect == "bigquery" else text)


def plain(value):
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    return value.isoformat() if isinstance(value, date) else value


def assert_agrees(dialect, rules, rows):
    """In every step, the deciding rule and the probabilities."""
    model, expected = rules.model, Decisions.of_rows(rules.model, rows)
    options = {"rule": True, "probabilities": model.has_probabilities}
    given = engines.answers(dialect, rules, rows, table="t", steps=True, **options)
    for name, values in () if model.is_classifier else expected.values().items():
        assert [plain(answer.values[name]) for answer in given] == plain(list(values)), name
    assert [answer.rule for answer in given] == expected.names().tolist()
    if model.has_probabilities:
        shares = [[(a.probabilities or {}).get(c) for c in model.target.classes] for a in given]
        np.testing.assert_allclose(np.array(shares, float), expected.probabilities(), atol=1e-12)


@contextmanager
def table(dialect, columns, *rows):
    database = engines.started(dialect)
    database.create("loans", columns)
    try:
        database.query(f"INSERT INTO loans VALUES {', '.join(f'({row})' for row in rows)}")
        yield database
    finally:
        database.query("DROP TABLE loans")


def records(database, sql):
    names, rows = database.query(sql)
    assert len(set(names)) == len(names)
    return [dict(zip(names, row, strict=True)) for row in rows]


@pytest.mark.parametrize("dialect", SQL)
def test_random_bases_agree_in_every_step(dialect):
    for seed in SEEDS[: len(SEEDS) // 7] if dialect == "spark" else SEEDS:
        rules = base_for(dialect, seed)
        print(seed)
        assert_agrees(dialect, rules, random_rows(rules.model, seed, 60))


@pytest.mark.parametrize("dialect", ["sqlite", "duckdb", "postgres", BIGQUERY])
def test_random_bases_agree_as_one_expression(dialect):
    for seed in SEEDS:
        rules = base_for(dialect, seed)
        rows = random_rows(rules.model, seed, 60)
        expected = Decisions.of_rows(rules.model, rows).values()[rules.model.chain.main.name]
        labels = [answer.label for answer in engines.answers(dialect, rules, rows)]
        assert plain(labels) == plain(list(expected)), seed


@pytest.mark.parametrize("dialect", [name for name in DIALECTS if name not in ENGINES["sql"]])
def test_the_dialects_without_an_engine_can_be_parsed(dialect):
    for seed in SEEDS:
        rules = rb.parse(random_base(seed))
        names = [*rules.model.inputs, *rules.model.chain.results]
        if any(map(plain_writer(dialect).name_fault, names)):
            continue
        options = {"rule": True, "probabilities": rules.model.has_probabilities, "steps": True}
        code = rules.export("sql", dialect=dialect, table="d.t", view="d.v", **options)
        assert sqlglot.parse_one(code.lstrip("\ufeff"), dialect).key == "create"
        if dialect != "snowflake":
            sqlglot.parse_one(f"SELECT {rules.export('sql', dialect=dialect)}", dialect)


@pytest.mark.parametrize("dialect", SQL)
def test_arithmetic_is_that_of_doubles(dialect):
    rules = rb.parse("""
        attribute x: number
        attribute y: number
        let quotient = x / y
        let rounded = round(x)
        let cents = round(x, 2)
        let whole = floor(-x)
        let least = min(x, y, 3)
        let nothing = if_missing(x - x, 7)
        let close = whole + 0.25 > whole
        target items: number
        policy all
        if x is not missing then x / 3
        if y is not missing then y
    """)
    numbers = [0.49999999999999994, 0.5, -2.5, 1.005, 0.1 + 0.2, 2.0**52 + 1, 1e22, -1e-7, 1e200]
    numbers += np.random.default_rng(0).lognormal(0, 20, 200).tolist()
    rows = [{"x": x, "y": y} for x in numbers for y in (0.0, -0.0, 7.0, None)]
    if engines.started(dialect).takes(math.inf):
        rows += [{"x": math.inf, "y": -math.inf}, {"x": -math.inf, "y": 1.0}]
    assert_agrees(dialect, rules, [*rows, {"x": math.nan, "y": 1.0}])


@pytest.mark.parametrize("dialect", QUICK)
def test_whole_numbers_and_decimals_divide_as_doubles(dialect):
    rules = rb.parse("target share: number\nif a / b > 0 then a / b + c / 3")
    with table(dialect, "a INT, b INT, c DECIMAL(9, 2)", "1, 3, 0.1") as database:
        (row,) = records(database, rules.export("sql", dialect=dialect, table="loans"))
    assert row["prediction"] == 1 / 3 + 0.1 / 3


@pytest.mark.parametrize("dialect", SQL)
def test_text_stays_text_and_is_tested_exactly(dialect):
    rules = rb.parse(r"""
        attribute a: text
        attribute b: text
        let starts = a starts with "é%"
        let ends = a ends with "_ "
        let holds = a contains "{0}'\\😀"
        let same = a = b
        target copies: {"x\"\\", "null"}
        policy all
        output said: text
        if a is not missing then "x\"\\" with said = a
        if b = "null" then "null"
        target copy: {yes}
        output first: text
        otherwise yes with first = a
        target again: {yes, no}
        if first in {"null", "é%"} or first = b or said has "[1]" then yes
        otherwise no
    """)
    texts = ["é%", "É%", "e%", "éx", "a_ ", "a_", "ab ", "{0}'\\😀", "{0}'\\😎", "null", "[1]"]
    texts += ['"\n\t', " ", "", None]
    assert_agrees(dialect, rules, [{"a": a, "b": b} for a in texts for b in texts])


@pytest.mark.parametrize(
    ("dialect", "query"), [*product(["sqlite", "duckdb"], [True, False]), ("mysql", True)]
)
def test_a_column_that_ignores_case_is_still_tested_exactly(dialect, query):
    rules = rb.parse('let red = c starts with "r"\nif red = true then yes\notherwise no')
    kind = "VARCHAR(9)" if dialect == "mysql" else "TEXT COLLATE NOCASE"
    code = rules.export("sql", dialect=dialect, table="loans" if query else None)
    with table(dialect, f"n INT, c {kind}", "1, 'red'", "2, 'RED'", "3, 'red'") as database:
        rows = records(database, code if query else f"SELECT n, {code} AS prediction FROM loans")
    assert {row["n"]: row["prediction"] for row in rows} == {1: "yes", 2: "no", 3: "yes"}


@pytest.mark.parametrize("dialect", SQL)
def test_years_and_days_follow_the_calendar(dialect):
    rules = rb.parse("""
        let age = years(born, min(seen, 2030-01-01))
        let lived = days(born, seen)
        target adult: {yes, no}
        output since: date
        if age >= 18 then yes with since = if_missing(seen, born)
    """)
    days = [date(2004, 2, 29), date(2022, 2, 28), date(2022, 3, 1), date(1900, 3, 1), None]
    assert_agrees(dialect, rules, [{"born": a, "seen": b} for a in days for b in days])


@pytest.mark.parametrize("dialect", SQL)
def test_logistic_does_not_overflow(dialect):
    text = "target risk: {good, bad}\nprobability bad = logistic(x)\nif y is missing then bad"
    numbers = [0.0, 1.5, -699.0, 705.0, -705.0, 800.0, -800.0, 1e300, -1e300, None]
    assert_agrees(dialect, rb.parse(text), [*({"x": x} for x in numbers), {"x": 1.0, "y": "a"}])


def doubling(length):
    """Each step uses the one before three times."""
    lets = (f"let x{n + 1} = x{n} + x{n} - x{n} + 1" for n in range(length))
    return rb.parse("\n".join([*lets, f"if x{length} > {length} then yes", "otherwise no"]))


@pytest.mark.parametrize("dialect", SQL)
def test_a_long_chain_is_not_copied_into_its_uses(dialect):
    rules = doubling(55)
    code = rules.export("sql", dialect=dialect, table="t")
    assert len(code) < 30_000
    # An engine may copy a step into a filter that it moves down.
    filtered = f"SELECT * FROM (\n{code}) AS scored WHERE prediction <> 'maybe'"
    given = engines.started(dialect).run(rules.model, filtered, [{"x0": 1}, {"x0": 0}, {}])
    assert [answer.label for answer in given] == ["yes", "no", "no"]


@pytest.mark.parametrize("dialect", QUICK)
def test_a_step_does_not_take_on_the_collation_of_a_test_in_it(dialect):
    rules = rb.parse("""
        target letter: {a, A}
        if known = true then a
        target capital: {yes, no}
        if letter = A then yes
        otherwise no
    """)
    assert_agrees(dialect, rules, [{"known": True}])


@pytest.mark.parametrize("dialect", QUICK)
def test_deep_formulas_and_long_sums_fit_the_parser(dialect):
    formula = "x"
    for _ in range(12):
        formula = f"round(1 + 3 / max({formula}, y), 3)"
    points = "\n".join(f"if x > {n % 7} then {n / 10}" for n in range(1100))
    rules = rb.parse(f"target total: number\npolicy sum\nstart {formula}\n{points}")
    rows = [{"x": 3.5, "y": 1.0}, {"x": 9.0, "y": -2.0}]
    given = engines.answers(dialect, rules, rows, table="t")
    assert [answer.label for answer in given] == rules.predict(rows).tolist()


def test_a_chain_beyond_the_engine_is_refused():
    with pytest.raises(rb.RulebridgeError, match="MySQL takes up to 60 layers"):
        doubling(61).export("sql", dialect="mysql", table="t")


@pytest.mark.parametrize("dialect", DATABASES)
def test_a_query_adds_the_outputs_and_no_other_step(dialect):
    columns = "income INT, debt INT, email VARCHAR(30), score INT, step1_score INT, step1 INT"
    with table(dialect, columns, "1000, 500, 'a@example.com', 900, 900, 900") as database:
        (row,) = records(database, CREDIT.export("sql", dialect=dialect, table="loans"))
    own = {"income": 1000, "debt": 500, "email": "a@example.com"}
    own |= dict.fromkeys(["score", "step1_score", "step1"], 900)
    assert row == own | {"prediction": "refer", "reason": "Low score", "limit": None}


@pytest.mark.parametrize("dialect", DATABASES)
@pytest.mark.parametrize("view", [None, "scored"])
def test_a_step_takes_the_name_of_a_column_or_the_query_fails(dialect, view):
    code = CREDIT.export("sql", dialect=dialect, table="loans", view=view, steps=True)
    with table(dialect, "income INT, debt INT, email VARCHAR(9), Score INT", "1, 4, '', 9") as db:
        if dialect not in ("sqlite", "duckdb"):
            with pytest.raises(rb.RulebridgeError, match=r"(?i)score"):
                db.query(code)
            return
        if view:
            db.query(code)
        (row,) = records(db, "SELECT * FROM scored" if view else code)
        db.query("DROP VIEW IF EXISTS scored")
    assert (row["score"], json.loads(row["flags"])) == (565, ["stretched"])
    assert "Score" not in row


@pytest.mark.parametrize("dialect", SQL)
def test_a_view_has_every_step(dialect):
    row = {"income": 1.0, "debt": 4.0, "email": "é@example.org"}
    (answer,) = engines.answers(dialect, CREDIT, [row], table="d.t", view="d.v", steps=True)
    assert answer.values == CREDIT.decide([row]).iloc[0].to_dict()


@pytest.mark.parametrize("dialect", QUICK)
def test_names_that_a_database_would_confuse_get_columns_of_their_own(dialect):
    rules = rb.parse("""
        attribute given: number
        attribute grade: text
        let rule = given + 1
        let Rule = given + 2
        let prediction = given + 3
        let step1 = rule * Rule
        target grade: {a, b}
        if grade = a and step1 > prediction then b
        otherwise a
    """)
    assert_agrees(dialect, rules, [{"given": n, "grade": "a"} for n in (0.0, 1.0)])


@pytest.mark.parametrize("dialect", ["mysql", "spark", "snowflake"])
def test_a_dialect_without_subqueries_asks_for_a_table(dialect):
    with pytest.raises(rb.RulebridgeError, match="inside one expression") as caught:
        CREDIT.export("sql", dialect=dialect)
    assert "--table" in str(caught.value)
    assert "SELECT" not in rb.parse("policy sum\nif a > 1 then 2").export("sql", dialect=dialect)


@pytest.mark.parametrize("name", ["{{ ref('loans') }}", '{{source("bank", "loans")}}'])
@pytest.mark.parametrize("more", ["", "let y = x + 1\n"])
def test_a_dbt_model_has_no_jinja_but_its_table(name, more):
    text = '# {% if %} {# {{{\nif `{{ c }}` = "{{ 1 + 1 }}" then "{%"\notherwise "{#}}"'
    rules = rb.parse(more + text)
    code = rules.export("sql", table=name)
    assert f"FROM {name}" in code
    names = dict.fromkeys(["ref", "source"], lambda *parts: f"`{parts[-1]}`")
    rendered = jinja2.Template(code, keep_trailing_newline=True).render(names)
    assert rendered == rules.export("sql", table="loans")
    (answer,) = engines.started("sqlite").run(rules.model, code, [{"{{ c }}": "{{ 1 + 1 }}"}])
    assert answer.label == "{%"
    assert more or rb.parse(code, format="sql").model == rules.model


def test_other_jinja_is_not_taken_for_a_name():
    with pytest.raises(rb.RulebridgeError, match="only `--table` takes Jinja"):
        CREDIT.export("sql", table="{{ this }}")


def test_steps_need_a_table_and_a_name_points_to_view():
    with pytest.raises(rb.RulebridgeError, match="`steps` needs a whole query"):
        CREDIT.export("sql", steps=True)
    with pytest.raises(rb.RulebridgeError, match="--name") as caught:
        CREDIT.export("sql", name="credit")
    assert "--view" in str(caught.value)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_questions_and_an_ordered_target_come_back(dialect):
    rules = rb.parse(
        'target risk: low < high\nattribute age: number ask "How \\"old\\", in ${years} & é?"\n'
        "if age < 18 then high\notherwise low"
    )
    back = rb.parse(rules.export("sql", dialect=dialect, table="t"), format="sql").model
    assert (back.target, back.attributes) == (rules.model.target, rules.model.attributes)


@pytest.mark.parametrize("dialect", QUICK)
def test_verify_finds_a_clash_only_with_a_column_that_the_query_adds(dialect):
    row = {"income": 1.0, "debt": 2.0, "email": "a", "score": 3.0, "burden": 1.0}
    options = {"dialect": dialect, "table": "t", "cases": 20}
    assert rb.verify(CREDIT, "sql", data=pd.DataFrame([row]), **options).ok
    clashing = pd.DataFrame([row | {"reason": "mine"}])
    if dialect in ("sqlite", "duckdb"):
        assert rb.verify(CREDIT, "sql", data=clashing, **options).ok
    else:
        with pytest.raises(rb.RulebridgeError, match="the data has a column `reason`"):
            rb.verify(CREDIT, "sql", data=clashing, **options)

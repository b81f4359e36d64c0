"""SQL that people write."""

import random
import sqlite3
from itertools import product

import pandas as pd
import pytest

import rulebridge as rb
from tests.helpers import engines


def read(code, **options):
    return rb.parse(code, "sql", **options)


def rules_of(code, **options):
    return str(read(code, **options)).split("policy first\n\n")[1].splitlines()


class Analyst:
    """Writes a random CASE over the numbers x and y, the text t and the boolean b."""

    def __init__(self, seed, dialect):
        self.rng, self.iif = random.Random(seed), "IIF" if dialect == "sqlite" else "IF"

    def pick(self, *options):
        chosen = self.rng.choice(options)
        return chosen() if callable(chosen) else chosen

    def constant(self, column):
        usual = ["'p'", "'q'", "'r'"] if column == "t" else ["-1", "0", "1", "1.5", "2"]
        return self.pick(*usual * 3, "NULL")

    def value(self, column, depth):
        if not depth:
            return self.pick(column, column.upper(), f"cases.{column}")
        inner, other = self.value(column, depth - 1), self.constant(column)
        return self.pick(
            inner,
            inner,
            f"COALESCE({inner}, {other})",
            f"IFNULL({inner}, {self.value(column.replace('x', 'y'), 0)})",
            f"NULLIF({inner}, {other})",
            lambda: f"{self.iif}({self.condition(0)}, {inner}, {other})",
        )

    def test(self, depth):
        column, no = self.pick("x", "y", "t"), self.pick("", "NOT ")
        value, (a, b) = self.value(column, depth), (self.constant(column) for _ in "ab")
        op = self.pick("=", "<>", "!=", *["<", "<=", ">", ">="] * (column != "t"))
        return self.pick(
            f"{value} {op} {a}",
            f"{a} {op} {value}",
            f"{value} {no}IN ({a}, {b})",
            f"{value} IS {no}NULL",
            f"{value} IS {no}DISTINCT FROM {a}",
            "b" if column == "t" else f"{value} {no}BETWEEN {a} AND {b}",
        )

    def points(self, depth):
        when = self.condition(depth)
        return self.pick(
            f"CASE WHEN {when} THEN {self.pick(1, 2, -1)} {self.pick('ELSE 0', 'ELSE 1', '')} END",
            f"2 * {self.iif}({when}, 1, 0)",
            f"CAST(NOT ({when}) AS INTEGER)",
        )

    def condition(self, depth):
        if not depth:
            return self.test(0)
        a, b, no = self.condition(depth - 1), self.condition(depth - 1), self.pick("", "NOT ")
        op = self.pick(">=", ">", "<", "<=", "=", "<>")
        return self.pick(
            self.test(depth),
            self.test(depth),
            f"{a} AND {b}",
            f"({a} OR {b})",
            f"NOT ({a})",
            f"({a}) IS {no}{self.pick('TRUE', 'FALSE', 'NULL')}",
            f"COALESCE({a}, {self.pick('TRUE', 'FALSE')})",
            f"CASE WHEN {a} THEN {b} ELSE b END",
            lambda: (
                f"{self.points(depth - 1)} {self.pick('+', '-')} {self.points(0)} "
                f"{op} {self.pick(0, 1, 1.5, 2)}"
            ),
        )

    def answer(self, depth):
        return self.pick("'a'", "'b'", "'c'", "NULL", *[lambda: self.case(depth - 1)] * depth)

    def case(self, depth):
        column, count = self.pick("x", "t"), self.pick(1, 2, 3)
        operand = self.pick("", "", self.value(column, 1))
        whens = " ".join(
            f"WHEN {self.constant(column) if operand else self.condition(self.pick(0, 1, 2))} "
            f"THEN {self.answer(depth)}"
            for _ in range(count)
        )
        case = f"CASE {operand} {whens} {self.pick('', f'ELSE {self.answer(depth)}')} END"
        return self.pick(case, case, case, f"COALESCE({case}, 'd')", f"NULLIF({case}, 'a')")


@pytest.mark.parametrize("dialect", ["sqlite", "duckdb"])
def test_three_valued_logic_is_that_of_the_database(dialect):
    db = (sqlite3 if dialect == "sqlite" else pytest.importorskip("duckdb")).connect(":memory:")
    cells = list(
        product([-1, 0, 1, 1.5, 3, None], [0, 2, None], ["p", "q", None], [True, False, None])
    )
    db.execute("CREATE TABLE cases (x DOUBLE, y DOUBLE, t TEXT, b BOOLEAN)")
    db.executemany("INSERT INTO cases VALUES (?, ?, ?, ?)", cells)
    rows, compared = [dict(zip("xytb", row, strict=True)) for row in cells], 0
    declared = "-- @attribute x: number\n-- @attribute y: number\n-- @attribute t: text\n"
    for seed in range(200):
        code = f"SELECT {Analyst(seed, dialect).case(1)} AS band FROM cases ORDER BY rowid"
        expected = [answer for (answer,) in db.execute(code).fetchall()]
        if any(expected):
            compared += 1
            assert engines.library(read(declared + code, dialect=dialect), rows) == expected, code
    db.close()
    assert compared > 100


@pytest.mark.parametrize(
    ("sql", "rule"),
    [
        ("18 <= age AND age < 30", "18 <= age < 30"),
        ("age NOT BETWEEN 1 AND 2", "age < 1 or age > 2"),
        ("job IN ('a', NULL, 'b')", "job in {a, b}"),
        ("COALESCE(debt, 0) > 5", "debt > 5"),
        ("NVL(debt, 0) < 5", "debt is missing or debt < 5"),
        ("ISNULL([the debt], 0) > 5 * 1000", '"the debt" > 5000'),
        ("COALESCE(x > 1, FALSE)", "x > 1"),
        ("NULLIF(x, -1) < 5", "x != -1 and x < 5"),
        ("NOT owner", "owner = false"),
        ("owner IS NOT TRUE", "owner != true or owner is missing"),
        ("job IS DISTINCT FROM 'a'", "job != a or job is missing"),
        ("job IS NULL OR job = ''", "job is missing"),
        ("COALESCE(job, '') = ''", "job is missing"),
        ("job <> ''", "job is not missing"),
        ("day >= '2024-01-31'", "day >= 2024-01-31"),
        ("CAST(day AS DATE) = '2024-01-31'", "day = 2024-01-31"),
        ("day < DATE '2024-01-31'", "day < 2024-01-31"),
        ("Age > .5 OR AGE < -1e3", "Age > 0.5 or Age < -1000.0"),
        ("IIF(x > 1, 2, 0) + IIF(y = 1, 1, 0) > 1", "at least 2 of (x > 1: 2, y = 1)"),
    ],
)
def test_a_condition_reads_as_a_person_would_write_it(sql, rule):
    assert rules_of(f"CASE WHEN {sql} THEN 'p' END") == [f"if {rule} then p"]


@pytest.mark.parametrize(
    "code",
    [
        "{case} AS band",
        "SELECT id, {case} band FROM s.loans l ORDER BY 1;",
        "SET ANSI_NULLS ON\nGO\nSELECT band = {case} FROM [loans] l\nGO",
        "DROP VIEW IF EXISTS v; CREATE OR REPLACE VIEW v AS (SELECT *, {case} AS band FROM l);",
        "WITH Base AS (SELECT * FROM loans) SELECT {case} AS band FROM base l",
        "WITH loans AS (SELECT age, id FROM loans) SELECT {case} AS band FROM loans l",
        "SELECT * FROM (SELECT {case} AS band FROM loans l) AS banded",
        "WITH a AS (SELECT {case} AS b FROM loans l) SELECT id, b AS band FROM a",
    ],
)
def test_a_case_is_found_in_its_query(code, notes):
    code = code.format(case="CASE WHEN l.age < 18 THEN 'minor' ELSE 'adult' END")

    assert read(code).target == "band"
    assert rules_of(code) == ["if age < 18 then minor", "otherwise adult"]
    assert notes.text == ""


def test_a_subquery_may_rename_columns_and_fill_them_in():
    code = """WITH a AS (SELECT years AS age, COALESCE(owed, 0) AS debt FROM t)
        SELECT CASE WHEN age > 1 AND debt < 5 THEN 1 END FROM a"""

    assert rules_of(code) == ["if years > 1 and (owed is missing or owed < 5) then 1"]


def test_one_of_several_cases_must_be_named():
    code = "SELECT IF(x > 1, 'a', 'b') AS one,\nIF(y > 1, 'c', NULL) AS two FROM t"

    assert rules_of(code, target="TWO") == ["if y > 1 then c"]
    with pytest.raises(rb.RulebridgeError, match=r"(?s)`one`.*`two`.*--target"):
        read(code)


def test_the_data_gives_spelling_and_types():
    data = pd.DataFrame({"Age": [1.5], "Owner": [True], "Kids": [2]})

    assert rules_of("CASE WHEN AGE > 1 AND owner = 1 AND kids THEN 'a' END", data=data) == [
        "if Age > 1 and Owner = true and Kids != 0 then a"
    ]
    with pytest.raises(rb.RulebridgeError, match=r"(?s)no column `agee`.*<rules>:2:6"):
        read("CASE\nWHEN agee > 1 THEN 'a' END", data=data)


def test_numbers_compare_by_size_whatever_order_is_declared():
    code = "-- @attribute x: 3 < 1 < 2\nCASE WHEN x > 1 THEN 'a' END"

    assert engines.library(read(code), [{"x": 3}, {"x": 1}]) == ["a", None]


def test_comments_go_by_their_place():
    rules = read(
        """/* Bands.
            * By risk. */
        SELECT id,  -- the key
          CASE
            -- above
            WHEN x > 1  -- within
              THEN TRUE  -- beside
            /* before */ WHEN x > 0 THEN FALSE /* after */
            ELSE FALSE  -- the rest
          END AS band
        FROM t  -- the end"""
    )

    assert rules.model.header == ("Bands.", "By risk.", "the key")
    assert [list(outcome.comments) for outcome in rules.model.outcomes] == [
        ["above", "within", "beside"],
        ["before", "after"],
        ["the rest"],
    ]
    assert rules.model.footer == ("the end",)


@pytest.mark.parametrize(
    ("code", "dialect", "says"),
    [
        ("SELECT IF(x > 1, 1, 0) FROM t\nWHERE y LIKE 'a%'", None, "line 2: the query also"),
        ("SELECT IF(a.x > 1, 1, 0) FROM a\nJOIN b ON a.k = b.k", None, "line 2: the query also"),
        ("CASE WHEN job <> 'a' THEN 1 END", None, "empty text in `job`"),
        ("CASE WHEN job = 'a' THEN 1 END", "mysql", "may ignore letter case"),
        ("CASE WHEN x > 1 THEN 1\nWHEN x = NULL THEN 2 END", None, "line 2: a comparison"),
        ("CASE WHEN x NOT IN (1, NULL) THEN 1 END", None, "line 1: a comparison"),
    ],
)
def test_what_may_surprise_gets_a_note(code, dialect, says, notes):
    read(code, dialect=dialect)

    assert says in notes.text


@pytest.mark.parametrize(
    ("when", "says"),
    [
        ("my_function(job) = 'a'", "cannot read"),
        ('job = "clerk"', "a column or text"),
        ("CAST(job AS VARCHAR(2)) = 'ab'", "cuts text"),
        ("CAST(x AS TEXT) = 1", "does not suit"),
        ("18 <= age < 30", "chain of comparisons"),
        ("x > ?", "cannot read"),
        ("job = 'a\\b'", "backslash"),
        ("x = 'old'", "holds a number"),
        ("x IN (1,, 2)", "missing before"),
        ("job IN ('a' 'b')", "missing before"),
        ("x BETWEEN 1 2", "has no AND"),
        ("x > 2 'b' WHEN x > 3", "has no THEN"),
        ("x >> ", "not valid SQL"),
        ("x > 1 /*! AND y > 1 */", "MySQL runs"),
        ("x > 1 THEN job WHEN x > 2", "text of a column"),
        ("x > 1 THEN 1e999 WHEN x > 2", "as a class"),
        ("date(" * 40 + "x" + ")" * 40, "too many conversions"),
        ("(" * 300 + "x" + ")" * 300, "levels deep"),
    ],
)
def test_what_rules_cannot_say_is_refused_with_its_line(when, says):
    with pytest.raises(rb.RulebridgeError, match=rf"(?s){says}.*<rules>:3:"):
        read(f"CASE\nWHEN x > 0 THEN 'a'\nWHEN {when} THEN 'b'\nEND")


@pytest.mark.parametrize(
    ("code", "says"),
    [
        ("", "no SQL"),
        ("-- only this", "no SQL"),
        ("hello", "no CASE"),
        ("12", "no CASE"),
        ("SELECT a FROM t", "no column of this query"),
        ("UPDATE t SET a = {case}", "cannot read"),
        ("WITH q (x) AS (SELECT y FROM t) SELECT {case} FROM q", "renames the columns"),
        ("SELECT {case} FROM a; SELECT 1", "more than one statement"),
        ("SELECT {case} FROM (SELECT *, COALESCE(x, 0) AS x FROM t)", "several columns"),
    ],
)
def test_a_query_that_cannot_be_followed_is_refused(code, says):
    with pytest.raises(rb.RulebridgeError, match=says):
        read(code.format(case="CASE WHEN x > 1 THEN 'a' END"))


def test_a_named_dialect_settles_quotes_and_backslashes():
    code = r"""CASE WHEN `job` = "a\\b" THEN 'c' END  # why"""

    assert rules_of(code, dialect="mysql") == ["# why", r'if job = "a\\b" then c']
    with pytest.raises(rb.RulebridgeError, match="number of the year"):
        read("IIF(CAST(day AS DATE) > '2024-01-01', 1, 0)", dialect="sqlite")
    with pytest.raises(rb.RulebridgeError, match="SQL dialect"):
        read(code, dialect="oracle")


def test_long_chains_and_deep_nests_are_read():
    chain = " OR ".join(f"x = {n}" for n in range(3000))
    nest = "".join(f"IF(x < {n}, {n}, " for n in range(150)) + "NULL" + ")" * 150

    assert read(f"CASE WHEN {chain} THEN 1 END").condition_count == 1
    assert len(read(nest)) == 150


def test_a_small_file_that_spells_out_to_a_huge_one_is_refused():
    steps = "".join(f", t{n + 1} AS (SELECT COALESCE(x, x) AS x FROM t{n})" for n in range(40))

    with pytest.raises(rb.RulebridgeError, match="too involved"):
        read(f"WITH t0 AS (SELECT x FROM t){steps} SELECT IF(x > 1, 1, 0) FROM t40")

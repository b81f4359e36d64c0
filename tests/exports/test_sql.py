import sqlite3

import pytest

import rulebridge as rb
from tests import engines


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

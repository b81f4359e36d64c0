"""Every source answers and counts as the rules do in memory."""

import math
import re
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import assume, given, note, settings

import rulebridge as rb
from rulebridge.model import CLOSEST, PICKING_POLICIES
from rulebridge.sources.source import TableSource
from rulebridge.sources.sql import plain_writer
from rulebridge.tables import limits
from tests.helpers.strategies import models_with_rows
from tests.sources.stores import ARROW, DATABASES, SPARK, answers, figures, made, spark, stored


def holdable(kind, policy, cell):
    if not isinstance(cell, float):
        return cell
    # PostgreSQL raises an error where a distance underflows.
    tiny = (kind, policy) == ("postgres", CLOSEST) and abs(cell) < 1e-100
    return None if tiny or (kind == "mysql" and not math.isfinite(cell)) else cell


@pytest.mark.parametrize("policy", PICKING_POLICIES.values())
@pytest.mark.parametrize("kind", [*DATABASES, "parquet", SPARK])
def test_a_source_answers_and_counts_as_predict_does(kind, policy, monkeypatch):
    monkeypatch.setattr(limits, "PART_BYTES", 1)  # so that a file is counted in parts
    if kind != "parquet":  # nothing may be counted outside the database
        monkeypatch.delattr(TableSource, "tally")

    @settings(max_examples=max(settings().max_examples // (20 if kind == "spark" else 6), 3))
    @given(models_with_rows(policy))
    def agrees(case):
        model, rows = case
        rules, classes = rb.RuleSet(model), model.target.classes
        note(str(rules))
        names = [*model.attribute, "truth"]
        if kind in DATABASES:
            writer = plain_writer(kind)
            assume(not any(map(writer.name_fault, names)))
            assume(len(set(map(writer.folded, names))) == len(names))
        assume(kind != "parquet" or all(name == name.strip() for name in names))
        assume(kind != "postgres" or not re.search(r"\de-[1-3]\d\d", str(rules)))
        assume(all(float(c) == c for c in classes if isinstance(c, int)))

        def array(cells, domain):
            cells = [float(c) if type(c) is int else c for c in cells]
            return pa.array([holdable(kind, policy, cell) for cell in cells], ARROW[domain])

        columns = {a.name: array([row[a.name] for row in rows], a.domain) for a in model.attributes}
        labels = [(*classes, None)[i % (len(classes) + 1)] for i in range(len(rows))]
        table = pa.table(columns | {"truth": array(labels, model.target.domain)})
        assume(table["truth"].null_count < len(rows))
        source = stored(kind, table)

        for method in ("predict", "fired"):
            assert answers(rules, source, method) == answers(rules, table, method)
        shares = np.array(answers(rules, source, "predict_proba"), float)
        np.testing.assert_allclose(shares, rules.predict_proba(table), atol=1e-12)
        assert figures(rules.evaluate(source, "truth")) == figures(rules.evaluate(table, "truth"))

    agrees()


#: The engine, a column's type, its cells in SQL, a condition, and whether each cell meets that.
TRAPS = [
    ("mysql", "VARCHAR(9) COLLATE utf8mb4_general_ci", "'a';'A';'a ';'á';''", "x = a", "10000"),
    ("mysql", "VARCHAR(9) CHARACTER SET latin1", "'é';'e';'';NULL", 'x != "é"', "0100"),
    ("mysql", "VARCHAR(9)", "' ';'';NULL", "x is missing", "011"),
    ("mysql", "FLOAT", "0.1;0.05", "x > 0.1", "10"),
    ("mysql", "DECIMAL(30, 25)", "0.1000000000000000000000001;0.2", "x > 0.1", "01"),
    ("mysql", "BOOLEAN", "1;0;NULL", "x = true", "100"),
    ("mysql", "BOOLEAN", "1;0;5", "x > 0.5", "101"),
    ("mysql", "BIT(1)", "1;0", "x = false", "01"),
    ("mysql", "BIGINT UNSIGNED", "18446744073709551615;3", "x > 5", "10"),
    ("mysql", "YEAR", "2024;1999", "x > 69", "11"),
    ("mysql", "ENUM('b', 'a')", "'a';'b'", "x = a", "10"),
    ("mysql", "DATETIME", "'2024-01-01 23:59:59';'0000-00-00'", "x <= 2024-01-01", "10"),
    ("mysql", "VARCHAR(9)", "'10';'9.5';''", "x > 9.7", "100"),
    ("postgres", "real", "0.1;0.05;'NaN'", "x > 0.1", "100"),
    ("postgres", "numeric", "0.1000000000000000000000001;0.2;'NaN'", "x > 0.1", "010"),
    ("postgres", "numeric(4, 2)", "0.1;'NaN'", "x is missing", "01"),
    ("postgres", "char(3)", "'a';'A';''", "x != a", "010"),
    ("postgres", "date", "'infinity';'-infinity';NULL", "x > 2024-01-01", "100"),
    ("postgres", "timestamp", "'2024-01-01 23:59';'infinity'", "x = 2024-01-01", "10"),
    ("postgres", "boolean", "true;false", "x > 0.5", "10"),
    ("postgres", "smallint", "1;0;NULL", "x = true", "100"),
    ("postgres", "int[]", "'{1}';NULL", "x is missing", "01"),
    ("duckdb", "FLOAT", "0.1;0.05;'NaN'", "x > 0.1", "100"),
    ("duckdb", "VARCHAR COLLATE NOCASE", "'a';'A';''", "x = a", "100"),
    ("duckdb", "DECIMAL(18, 3)", "0.1;0.101", "x > 0.1", "01"),
    ("duckdb", "HUGEINT", "1;2", "x > 1", "01"),
    ("duckdb", "ENUM('b', 'a')", "'a';'b'", "x = a", "10"),
    ("duckdb", "DATE", "'infinity';'2020-01-01'", "x > 2024-01-01", "10"),
    ("duckdb", "TIMESTAMP_NS", "'2024-01-01 23:59';NULL", "x = 2024-01-01", "10"),
    ("sqlite", "TEXT COLLATE NOCASE", "'a';'A';''", "x = a", "100"),
    ("sqlite", "TEXT", "'10';'5';''", "x > 5.5", "100"),
    ("sqlite", "", "10;'10';2.5;''", "x > 5.5", "1100"),
    ("sqlite", "", "2;2.0;'2';'a'", 'x = "2"', "1110"),
    ("sqlite", "", "1;'true';'FALSE';0;NULL", "x = true", "11000"),
    ("sqlite", "TEXT", "'2024-01-01T23:59+09:00';'2024-01-02';''", "x <= 2024-01-01", "100"),
    ("sqlite", "REAL", "NULL;NULL", "x > 1", "00"),
]


def one_column(kind, type, cells, labels=None):
    cells = cells.split(";")
    rows = (f"({cell}, {label})" for cell, label in zip(cells, labels or "0" * 9, strict=False))
    create = f"CREATE TABLE {{t}} (x {type}, class INTEGER)"
    return made(kind, create, *(f"INSERT INTO {{t}} VALUES {row}" for row in rows))


@pytest.mark.parametrize(("kind", "type", "cells", "condition", "holds"), TRAPS)
def test_a_column_is_read_as_the_rules_mean_it(kind, type, cells, condition, holds):
    rules = rb.parse(f"if {condition} then 1\notherwise 0")
    table = one_column(kind, type, cells, holds)

    assert rules.predict(table).tolist() == list(map(int, holds))
    assert rules.evaluate(table).accuracy == 1
    with table.opened() as source:
        fetched = source.frame(rules.model.inputs)
        stored_rows = [rows for rows, _ in source.answered(rules.model, with_columns=False)]
    assert rules.predict(fetched).tolist() == list(map(int, holds))
    assert sum(map(len, stored_rows)) == len(holds)


@pytest.mark.parametrize(
    ("kind", "type", "cells", "condition", "fault"),
    [
        ("sqlite", "REAL", "1;'3 kg';3", "x > 1", "should hold numbers, but has `3 kg`"),
        ("sqlite", "TEXT", "'2024-01-01';'2024-02-30'", "x > 2024-01-01", "`2024-02-30` in row 2"),
        ("mysql", "TEXT", "'1';'a'", "x = 0", "should hold numbers, but has `a` in row 2"),
        ("mysql", "BOOLEAN", "1;2", "x = true", "should hold true or false, but has `2`"),
        ("postgres", "int", "1;2", "x = a", "should hold text"),
    ],
)
def test_a_cell_of_the_wrong_type_is_an_error(kind, type, cells, condition, fault):
    rules, table = rb.parse(f"if {condition} then 1\notherwise 0"), one_column(kind, type, cells)
    for run in (rules.predict, rules.evaluate):
        with pytest.raises(rb.RulebridgeError, match=fault):
            run(table)


@pytest.mark.parametrize("kind", DATABASES)
def test_cells_can_be_called_missing(kind):
    table = made(
        kind,
        "CREATE TABLE {t} (x INTEGER, y TEXT)",
        "INSERT INTO {t} VALUES (-99, 'n/a'), (1, 'N/A'), (-99, 'b')",
        missing=["-99", "n/a"],
    )
    rules = rb.parse("if y is missing then y\nif x is missing then x\notherwise none")
    assert rules.predict(table).tolist() == ["y", "none", "x"]


def test_a_timestamp_counts_as_its_day_in_the_connections_zone(monkeypatch):
    table = one_column("postgres", "timestamptz", "'2024-01-01 20:00+00'")
    rules = rb.parse("if x = 2024-01-02 then next\notherwise same")
    for zone, answer in [("UTC", "same"), ("Asia/Tokyo", "next")]:
        monkeypatch.setenv("PGTZ", zone)
        with table.opened() as source:
            ((rows, decisions),) = source.answered(rules.model, with_columns=False)
        assert decisions.answers() == rules.predict(rows).tolist() == [answer]


def test_a_files_timestamp_counts_as_its_day_in_its_own_zone(monkeypatch):
    monkeypatch.setattr(limits, "PART_BYTES", 1)
    moments = pd.to_datetime(["2024-01-02 01:00", "2024-01-01 23:00"]).tz_localize("Asia/Tokyo")
    table = stored("parquet", pd.DataFrame({"x": moments, "class": [1, 0]}))
    assert rb.parse("if x = 2024-01-02 then 1\notherwise 0").evaluate(table).accuracy == 1


def test_rules_that_the_dialect_refuses_are_run_on_the_fetched_rows():
    condition = "x > 1"
    for depth in range(14):
        condition = f"(x = {depth + 10} or (x > 0 and {condition}))"
    rules = rb.parse(f"if {condition} then 1\notherwise 0")
    with pytest.raises(rb.RulebridgeError, match="deeply nested"):
        rules.export("sql")
    assert rules.evaluate(one_column("sqlite", "REAL", "1;2", "01")).accuracy == 1


@pytest.mark.parametrize("kind", DATABASES)
def test_rules_without_a_condition_and_tables_without_a_row(kind):
    assert rb.parse("otherwise a").predict(one_column(kind, "REAL", "1;2")).tolist() == ["a", "a"]
    empty, rules = made(kind, "CREATE TABLE {t} (x REAL, class TEXT)"), rb.parse("if x > 1 then a")
    assert rules.predict(empty).tolist() == []
    with pytest.raises(rb.RulebridgeError, match="no rows"):
        rules.evaluate(empty)
    with pytest.raises(rb.RulebridgeError, match="no rows"):
        rb.learn(empty, "class")


@pytest.mark.slow
def test_spark_answers_lazily_and_keeps_the_frame_as_it_is():
    rules = rb.parse('if "a.b" > 1 and "${x}" = "{y}" and day < 2024-01-01 then yes\notherwise no')
    names = ["a.b", "${x}", "day", "prediction", "twice", "twice"]
    rows = [("2", "{y}", "2023-01-01", 1, [1], 2), ("", "{Y}", None, 1, [2], 3)]
    frame = spark().createDataFrame(rows).toDF(*names).cache()
    frame.count()
    tracker = spark().sparkContext.statusTracker()
    jobs = tracker.getJobIdsForGroup()

    result = rules.fired(rules.predict(frame))

    assert tracker.getJobIdsForGroup() == jobs
    assert result.columns == [*names, "prediction_2", "rule"]
    assert list(map(tuple, result.collect())) == [
        (*rows[0], "yes", "r1"),
        (*rows[1], "no", "otherwise"),
    ]
    assert frame.storageLevel.useMemory
    assert spark().catalog.listTables() == []


@pytest.mark.slow
def test_spark_gives_each_added_column_a_name_of_its_own():
    rules = rb.parse("if x > 1 then a\notherwise a_2")
    frame = spark().createDataFrame([(2, 0)], ["x", "Probability_A"])

    added = rules.predict_proba(frame).columns[2:]

    assert added == ["probability_a_3", "probability_a_2"]


@pytest.mark.slow
def test_spark_fails_on_a_cell_of_the_wrong_type():
    frame = spark().createDataFrame([("old", 1, date(2024, 1, 1))], "x string, y int, z date")
    with pytest.raises(Exception, match="column `x` should hold numbers, but has old"):
        rb.parse("if x > 1 then a").predict(frame).collect()
    with pytest.raises(rb.RulebridgeError, match="column `y` should hold text, but has numbers"):
        rb.parse("if y = b then a").predict(frame)


@pytest.mark.slow
def test_spark_widens_floats_and_sheds_collations():
    frame = spark().sql("SELECT float(0.1) AS x, 'A' COLLATE UTF8_LCASE AS y, 0.1 AS z, 1 AS class")
    rules = rb.parse("if x > 0.1 and y != a and z = 0.1 then 1\notherwise 0")
    assert answers(rules, frame) == [1]
    assert rules.evaluate(frame).accuracy == 1

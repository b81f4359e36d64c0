"""Putting rows into each kind of source. A store gives what `learn` and `evaluate` take."""

import json
import os
import sqlite3
import tempfile
from contextlib import closing
from functools import cache
from itertools import count
from pathlib import Path
from urllib.parse import quote

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import rulebridge as rb
from rulebridge.formats.running import find
from rulebridge.model import Domain
from rulebridge.sources.sql import plain_writer
from tests.helpers import engines

DATABASES = ["sqlite", "duckdb", "postgres", "mysql"]
SPARK = pytest.param("spark", marks=pytest.mark.slow)
ARROW = {
    Domain.NUMBER: pa.float64(),
    Domain.TEXT: pa.string(),
    Domain.BOOLEAN: pa.bool_(),
    Domain.DATE: pa.date32(),
}
_numbers = count()


@cache
def folder():
    return Path(engines.RUNNING.enter_context(tempfile.TemporaryDirectory()))


@cache
def spark():
    engine = find("sql", "spark")
    engines.require(not engine.lacks(), engine.lacks())
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    from pyspark.sql import SparkSession

    settings = {
        "spark.ui.enabled": False,
        "spark.ui.showConsoleProgress": False,
        "spark.sql.shuffle.partitions": 2,
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.warehouse.dir": str(folder() / "warehouse"),
    }
    session = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
    return engines.RUNNING.enter_context(session)


def url(kind, user=None):
    """Of the server that the tests share."""
    home = quote(str(engines.started(kind).folder))
    if kind == "postgres":
        return f"postgresql://{user or 'rulebridge'}@:5432/postgres?host={home}"
    return f"mysql://{user or 'root'}@localhost/cases?unix_socket={home}/socket"


def created(kind, *statements):
    """Run statements in which `{t}` is a new table. Returns where that is, and its name."""
    name = f"t{next(_numbers)}"
    statements = [statement.replace("{t}", name) for statement in statements]
    if kind in ("postgres", "mysql"):
        for statement in statements:
            engines.started(kind).query(statement)
        return url(kind), name
    path = folder() / f"{name}.{kind}"
    with closing(sqlite3.connect(path) if kind == "sqlite" else duckdb.connect(path)) as connection:
        for statement in statements:
            connection.execute(statement)
        connection.commit()
    return f"{kind}:///{path}", name


def made(kind, *statements, **options):
    where, name = created(kind, *statements)
    return rb.open_table(where, table=name, **options)


def located(kind, table):
    """Store a frame or an Arrow table. Returns where it is, and its name in a database."""
    if isinstance(table, pd.DataFrame):
        table = pa.Table.from_pandas(table, preserve_index=False)
    if kind in ("parquet", "csv"):
        path = folder() / f"t{next(_numbers)}.{kind}"
        if kind == "csv":
            table.to_pandas().to_csv(path, index=False)
        else:
            pq.write_table(table, path, row_group_size=1000)
        return str(path), None
    engine, writer = find("sql", kind), plain_writer(kind)
    declared = (f"{writer.identifier(f.name)} {_type(engine, f.type)}" for f in table.schema)
    where, name = created(kind, f"CREATE TABLE {{t}} ({', '.join(declared)})")
    if kind in ("postgres", "mysql"):
        engines.started(kind).fill(name, table)
    else:
        driver = sqlite3 if kind == "sqlite" else duckdb
        with closing(driver.connect(where.split("///", 1)[1])) as engine.connection:
            engine.fill(name, table.rename_columns([f"c{i}" for i in range(table.num_columns)]))
            engine.connection.commit()
    return where, name


def stored(kind, table):
    if kind != "spark":
        where, name = located(kind, table)
        return rb.open_table(where, table=name, case="keep")
    if isinstance(table, pd.DataFrame):
        table = pa.Table.from_pandas(table, preserve_index=False)
    return spark().createDataFrame(table)


def _type(engine, kind):
    if pa.types.is_integer(kind):
        return "BIGINT"
    if pa.types.is_timestamp(kind):
        return engine.timestamp
    if pa.types.is_boolean(kind):
        return "BOOLEAN"
    if pa.types.is_floating(kind):
        return "REAL" if engine.dialect == "sqlite" else engine.types[Domain.NUMBER]
    return engine.types[Domain.DATE if pa.types.is_date(kind) else Domain.TEXT]


def answers(rules, table, method="predict"):
    """As a list, in the order of the rows."""
    result = getattr(rules, method)(table)
    if not hasattr(result, "sparkSession"):
        return result.to_numpy().tolist()
    added = [row[len(table.columns) :] for row in result.collect()]
    return [list(row) if method == "predict_proba" else row[0] for row in added]


def figures(scores):
    """An evaluation as plain data, without the last digits, which depend on the order of sums."""
    text = json.dumps(scores.to_dict(), default=str)
    return json.loads(text, parse_float=lambda own: f"{float(own):.9g}")

"""Spark, in a process of its own, so that it does not join a session that the user has open."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from rulebridge.formats.running.engine import absent, absent_java
from rulebridge.formats.running.worker import Worker
from rulebridge.formats.sql.engines.database import Database, Result
from rulebridge.model import Domain

#: Settings that would take the session to the user's cluster or metastore.
_LEADING_ELSEWHERE = (
    *("SPARK_REMOTE", "SPARK_API_MODE", "SPARK_CONNECT_MODE_ENABLED", "PYSPARK_GATEWAY_PORT"),
    *("PYSPARK_SUBMIT_ARGS", "HADOOP_CONF_DIR", "YARN_CONF_DIR"),
)


class Spark(Database):
    title = "Spark"
    dialect = "spark"
    install = "run `pip install pyspark`, and install Java 17 or later"
    errors = ()
    timestamp = "TIMESTAMP_NTZ"
    types = Database.types | {Domain.TEXT: "STRING"}

    def lacks(self) -> str | None:
        return absent("pyspark") or absent_java()

    def start(self) -> None:
        env = {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_CONF_DIR": str(self.folder)}
        self._worker = Worker(self, f"{__name__}:session", env)

    def query(self, sql: str) -> Result:
        result: Result = self._worker(sql)
        return result

    def create(self, table: str, columns: str) -> None:
        self.query(f"CREATE TABLE {table} ({columns}) USING parquet")

    def fill(self, table: str, cells: pa.Table) -> None:
        pq.write_table(cells, self.folder / "cells.parquet")
        self.query(f"INSERT INTO {table} SELECT * FROM parquet.`{self.folder / 'cells.parquet'}`")


@contextmanager
def session() -> Iterator[Callable[[str], Result]]:
    for name in _LEADING_ELSEWHERE:
        os.environ.pop(name, None)
    from pyspark.sql import SparkSession

    settings: dict[str, bool | float | int | str | None] = {
        "spark.sql.parquet.datetimeRebaseModeInWrite": "CORRECTED",
        # The worker runs in the private folder.
        "spark.driver.extraJavaOptions": f'"-Djava.io.tmpdir={Path.cwd().as_posix()}"',
        "spark.ui.enabled": False,
        "spark.ui.showConsoleProgress": False,
        "spark.driver.memory": "2g",
        "spark.sql.catalogImplementation": "in-memory",
    }
    with SparkSession.builder.master("local[1]").config(map=settings).getOrCreate() as spark:

        def query(sql: str) -> Result:
            frame = spark.sql(sql)
            return frame.columns, [tuple(row) for row in frame.collect()]

        yield query

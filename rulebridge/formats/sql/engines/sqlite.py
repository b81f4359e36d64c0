"""SQLite, as Python's own module has it."""

import sqlite3
import time
from contextlib import closing

import pyarrow as pa

from rulebridge.formats.running.engine import TIME_LIMIT
from rulebridge.formats.sql.engines.database import Database, Result, records
from rulebridge.formats.sql.vocabulary import TYPED
from rulebridge.model import Domain, Value


class Sqlite(Database):
    title = "SQLite"
    dialect = "sqlite"
    install = "use a Python that was built with it"
    timestamp = "TEXT"
    errors = (sqlite3.Error,)
    types = Database.types | {
        Domain.NUMBER: "NUMERIC",
        Domain.BOOLEAN: "INTEGER",
        Domain.DATE: "TEXT",
    }

    def lacks(self) -> None:
        return None

    def start(self) -> None:
        self.connection = self.cleanup.enter_context(closing(sqlite3.connect(":memory:")))

    def loaded(self, text: str, domain: Domain) -> Value | None:
        """Any column takes any text, and the export's own test tells whether that is missing."""
        if domain not in TYPED:
            return super().loaded(text, domain)
        typed = TYPED[domain].format("cell")
        asked = f"SELECT {typed} FROM (SELECT CAST(? AS TEXT) AS cell)"
        if not self.connection.execute(asked, [text]).fetchone()[0]:
            return None
        return super().loaded(text[:10] if domain is Domain.DATE else text, domain)

    def query(self, sql: str) -> Result:
        # While it waits for this, Python also gets to see Ctrl-C.
        deadline = time.monotonic() + TIME_LIMIT
        self.connection.set_progress_handler(lambda: time.monotonic() > deadline, 100_000)
        return super().query(sql)

    def fill(self, table: str, cells: pa.Table) -> None:
        as_text = [
            f.with_type(pa.string()) if pa.types.is_temporal(f.type) else f for f in cells.schema
        ]
        marks = ", ".join("?" * cells.num_columns)
        rows = records(cells.cast(pa.schema(as_text)))
        self.connection.executemany(f"INSERT INTO {table} VALUES ({marks})", rows)

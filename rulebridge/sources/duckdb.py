"""A DuckDB file."""

from collections.abc import Iterator, Sequence
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import pyarrow as pa

from rulebridge.model import Domain
from rulebridge.sources.database import Database, batch_rows
from rulebridge.sources.sql import DatabaseColumn, Expression, in_calendar


class DuckDb(Database):
    dialect = "duckdb"
    errors = (duckdb.Error, OSError)
    catalogue = "SHOW TABLES"

    def connect(self) -> None:
        folder = self.cleanup.enter_context(TemporaryDirectory(prefix="rulebridge-"))
        # It fetches no extension, and does not spill beside the user's files.
        config: dict[str, Any] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "temp_directory": folder,
        }
        path = str(self.address.path)
        try:
            connection = duckdb.connect(path, read_only=True, config=config)
            self.connection = self.cleanup.enter_context(connection)
        except duckdb.ConnectionException:
            self._attach(path, config)
        self.connection.execute("SET enable_progress_bar = false")
        # Otherwise it keeps all that it has read, up to most of the machine's memory.
        self.connection.execute("SET memory_limit = '1GB'")

    def _attach(self, path: str, config: dict[str, Any]) -> None:
        """Read a file that this process has open already, and leave that one's settings alone."""
        duckdb.connect(path, read_only=True).close()  # fails if it is open for writing
        self.connection = self.cleanup.enter_context(duckdb.connect(config=config))
        self.connection.execute(f"ATTACH {self.writer.literal(path)} (READ_ONLY)")
        ((name,),) = self.ask("SELECT database_name FROM duckdb_databases() WHERE readonly")
        self.connection.execute(f"USE {self.writer.identifier(name)}")

    def subquery(self, query: str) -> str:
        # On its own, a query cannot close the bracket around it and go on to a statement.
        self.guarded(self.connection.extract_statements, query)
        return query

    def inspect(self) -> list[str]:
        self._schema = self._reader(f"SELECT * FROM {self.relation} LIMIT 0", 1).schema
        return list(self._schema.names)

    def columns(self, names: Sequence[str]) -> Iterator[DatabaseColumn]:
        for name in names:
            sql, kind = self.writer.identifier(name), self._schema.field(name).type
            stored = Expression(sql, kind)
            is_plain = pa.types.is_primitive(kind) or pa.types.is_decimal(kind)
            if not is_plain or pa.types.is_interval(kind):  # a file could not hold it as it is
                stored = Expression(f"{sql}::TEXT", pa.string())
            elif stored.domain is Domain.DATE:
                stored = Expression(in_calendar(sql), kind)
            yield DatabaseColumn.of(stored, self.writer, self.missing)

    def ask(self, sql: str) -> list[tuple[Any, ...]]:
        result = self.guarded(self.connection.execute, f"RESET threads; {sql}")
        return list(self.guarded(result.fetchall))

    def batches(self, sql: str, fields: Sequence[Expression]) -> Iterator[list[pa.Array]]:
        # On several threads, a join or a grouping gives its rows in no fixed order.
        self.connection.execute("SET threads = 1")
        reader = self.guarded(self._reader, sql, batch_rows(fields))
        while (batch := self.guarded(next, reader, None)) is not None:
            yield [array.cast(f.type) for array, f in zip(batch.columns, fields, strict=True)]

    def _reader(self, sql: str, rows: int) -> pa.RecordBatchReader:
        result = self.connection.sql(sql)
        if hasattr(result, "to_arrow_reader"):  # from DuckDB 1.5 on
            return result.to_arrow_reader(rows)
        return result.fetch_arrow_reader(rows)

"""A DuckDB file."""

from collections.abc import Iterator, Sequence
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import pyarrow as pa

from rulebridge.sources.database import BATCH, Database
from rulebridge.sources.sql import DatabaseColumn, Expression, in_calendar

#: The types that a file can hold as they are. The others are read as their text.
_KEPT = (pa.types.is_primitive, pa.types.is_decimal)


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
        connection = duckdb.connect(str(self.address.path), read_only=True, config=config)
        self.connection = self.cleanup.enter_context(connection)
        self.connection.execute("SET enable_progress_bar = false")
        # Otherwise it keeps all that it has read, up to most of the machine's memory.
        self.connection.execute("SET memory_limit = '1GB'")

    def subquery(self, query: str) -> str:
        # On its own, a query cannot close the bracket around it and go on to a statement.
        self.guarded(self.connection.extract_statements, query)
        return query

    def inspect(self) -> list[str]:
        self._schema = self._reader(f"SELECT * FROM {self.relation} LIMIT 0", 1).schema
        return list(self._schema.names)

    def columns(self, names: Sequence[str]) -> Iterator[DatabaseColumn]:
        for name in names:
            sql, own = self.writer.identifier(name), self._schema.field(name).type
            if pa.types.is_interval(own) or not any(is_kept(own) for is_kept in _KEPT):
                sql, own = f"{sql}::TEXT", pa.string()
            is_day = pa.types.is_date(own) or pa.types.is_timestamp(own)
            stored = Expression(in_calendar(sql) if is_day else sql, own)
            yield DatabaseColumn.of(stored, self.writer, self.missing)

    def ask(self, sql: str) -> list[tuple[Any, ...]]:
        return list(
            self.guarded(lambda: self.connection.execute(f"RESET threads; {sql}").fetchall())
        )

    def batches(self, sql: str, fields: Sequence[Expression]) -> Iterator[list[pa.Array]]:
        # On several threads, a join or a grouping gives its rows in no fixed order.
        self.connection.execute("SET threads = 1")
        reader = self.guarded(self._reader, sql, 1 + BATCH // len(fields))
        while (batch := self.guarded(next, reader, None)) is not None:
            yield [array.cast(f.type) for array, f in zip(batch.columns, fields, strict=True)]

    def _reader(self, sql: str, rows: int) -> pa.RecordBatchReader:
        result = self.connection.sql(sql)
        # The second is its name before DuckDB 1.5.
        return (getattr(result, "to_arrow_reader", None) or result.fetch_arrow_reader)(rows)

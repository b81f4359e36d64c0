"""PostgreSQL."""

import os
from collections.abc import Container, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import count
from typing import Any

import pyarrow as pa

from rulebridge.formats.sql.engines.postgres import connect
from rulebridge.sources.database import Server
from rulebridge.sources.sql import DatabaseColumn, Expression, in_calendar

_TYPES = {
    "bool": pa.bool_(),
    "int2": pa.int16(),
    "int4": pa.int32(),
    "int8": pa.int64(),
    "float4": pa.float32(),
    "float8": pa.float64(),
    "numeric": pa.float64(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us"),
}
_TLS_FILES = ("sslrootcert", "sslcert", "sslkey")
#: By `sslrootcert`, unless that names a file.
_TLS_MODES = {None: "require", "system": "verify-full"}
#: They last as long as the transaction, so that a pooled connection goes back as it came.
_SETTINGS = (
    "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY",
    "SET LOCAL jit = off",
    "SET LOCAL extra_float_digits = 3",
    "SET LOCAL DateStyle = ISO",
    # Otherwise the scan of a large table starts where the last one stopped.
    "SET LOCAL synchronize_seqscans = off",
    "SET LOCAL cursor_tuple_fraction = 1",
)


class Postgres(Server):
    dialect = "postgres"
    driver = ("psycopg", '"psycopg[binary]"')
    catalogue = (
        "SELECT relname FROM pg_class WHERE relkind IN ('r', 'v', 'm', 'f', 'p') "
        "AND pg_table_is_visible(oid) AND relnamespace <> 'pg_catalog'::regnamespace"
    )
    _cursors = count()

    def connect(self) -> None:
        from psycopg.pq import Conninfo

        settings = self.address.checked([o.keyword.decode() for o in Conninfo.get_defaults()])
        if not settings.keys().isdisjoint(_TLS_FILES) and not _has_tls_mode(settings):
            # Where TLS fails, libpq's default goes on in plain text.
            settings["sslmode"] = _TLS_MODES.get(settings.get("sslrootcert"), "verify-ca")
        self.connection = self.cleanup.enter_context(closing(connect(**settings)))
        self.connection.execute("; ".join(_SETTINGS))

    def stream(self, sql: str) -> Any:
        # A cursor takes one query and nothing else, and never runs it in parallel.
        cursor = self.connection.cursor(f"rulebridge_{next(self._cursors)}")
        self.cleanup.callback(self._close, cursor)
        return cursor.execute(sql)

    def _close(self, cursor: Any) -> None:
        self.connection.close()
        cursor.close()

    def inspect(self) -> list[str]:
        described = self.stream(f"SELECT * FROM {self.relation} LIMIT 0").description or ()
        self._described = {column.name: column for column in described}
        return [column.name for column in described]

    def columns(self, names: Sequence[str]) -> Iterator[DatabaseColumn]:
        for name in names:
            sql, described = self.writer.identifier(name), self._described[name]
            known = self.connection.adapters.types.get(described.type_code)
            kind = known.name if known and known.oid == described.type_code else ""
            column = DatabaseColumn.of(self._expression(sql, kind), self.writer, self.missing)
            # Rules read a decimal as a float, but it is passed on with all its digits.
            yield replace(column, stored=_decimal(sql, described)) if kind == "numeric" else column

    def _expression(self, sql: str, kind: str) -> Expression:
        if kind == "timestamptz":
            zone = str(self.connection.info.timezone)
            return Expression(in_calendar(sql), pa.timestamp("us", zone))
        if kind not in _TYPES:
            return Expression(f"{sql}::text", pa.string())
        return Expression(in_calendar(sql) if kind in ("date", "timestamp") else sql, _TYPES[kind])


def _has_tls_mode(settings: Container[str]) -> bool:
    """Whether the user has chosen one, or a service that may have one."""
    in_url = "sslmode" in settings or "service" in settings
    return in_url or "PGSSLMODE" in os.environ or "PGSERVICE" in os.environ


def _decimal(sql: str, described: Any) -> Expression:
    """As text if no decimal type holds all that the column can."""
    digits, scale = described.precision, described.scale
    if digits is None or not 0 <= scale <= digits <= 38:
        return Expression(f"{sql}::text", pa.string())
    return Expression(f"NULLIF({sql}, 'NaN')", pa.decimal128(digits, scale))

"""MySQL and MariaDB."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from rulebridge.formats.sql.engines.mysql import connect
from rulebridge.sources.columns import DatabaseColumn, Expression
from rulebridge.sources.mysql_settings import settings_of
from rulebridge.sources.server import Server
from rulebridge.sources.source import STEP, TICKETS

_BINARY = 63


class MySql(Server):
    dialect = "mysql"
    driver = ("pymysql", "pymysql")
    catalogue = "SELECT table_name FROM information_schema.tables WHERE table_schema = DATABASE()"

    def connect(self) -> None:
        self.connection = connect(**settings_of(self.address))
        self.cleanup.callback(self._close)
        for statement in (
            "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY",
            "START TRANSACTION WITH CONSISTENT SNAPSHOT",
            # The server would hang up on a reader that pauses for a minute.
            "SET SESSION net_write_timeout = 86400",
        ):
            self.ask(statement)

    def _close(self) -> None:
        # The driver would first fetch all the rest of an unfinished result.
        if result := self.connection._result:
            result.unbuffered_active = False
        if self.connection.open:
            self.connection.close()

    def cause(self, error: Exception) -> str:
        return str(error.args[-1] if error.args else error)

    def subquery(self, query: str) -> str:
        # The order of a subquery is ignored, unless it has a limit.
        sorts = re.search(r"(?is)\border\s+by\b(?!.*\b(limit|fetch|offset)\b)", query)
        return f"{query}\nLIMIT {2**63 - 1}" if sorts else query

    def stream(self, sql: str) -> Any:
        from pymysql.cursors import SSCursor

        cursor = self.connection.cursor(SSCursor)
        cursor.execute(sql)
        return cursor

    def sampling(self, fields: Sequence[Expression], limit: str) -> str:
        # To number the rows, the server would first copy them all. A seeded RAND repeats itself.
        return f"{self.select(fields)} WHERE RAND({STEP}) * {TICKETS} < {limit}"

    def inspect(self) -> list[str]:
        cursor = self.connection.cursor()
        cursor.execute(f"SELECT * FROM {self.relation} LIMIT 0")
        # The standard description tells neither a blob from text, nor that a number has no sign.
        self._described = {field.name: field for field in cursor._result.fields}
        return list(self._described)

    def columns(self, names: Sequence[str]) -> Iterator[DatabaseColumn]:
        from pymysql.constants import FIELD_TYPE

        for name in names:
            described = self._described[name]
            # BOOLEAN is another name for TINYINT(1).
            is_truth = described.length == 1 and described.type_code in (
                FIELD_TYPE.TINY,
                FIELD_TYPE.BIT,
            )
            stored = _stored(self.writer.identifier(name), described)
            yield DatabaseColumn.of(stored, self.writer, self.missing, likely_boolean=is_truth)


def _stored(sql: str, described: Any) -> Expression:
    from pymysql.constants import FIELD_TYPE as T
    from pymysql.constants import FLAG

    kind, scale = described.type_code, described.scale
    if kind == T.BIT or (kind == T.LONGLONG and described.flags & FLAG.UNSIGNED):
        return Expression(f"CAST({sql} AS UNSIGNED)", pa.uint64())
    if kind in (T.TINY, T.SHORT, T.INT24, T.LONG, T.LONGLONG):
        return Expression(sql, pa.int64())
    if kind == T.YEAR:  # beside a YEAR, 69 would mean 2069
        return Expression(f"({sql} + 0)", pa.int64())
    if kind in (T.FLOAT, T.DOUBLE):
        # A FLOAT would arrive rounded to six digits.
        return Expression(f"({sql} + 0e0)", pa.float32() if kind == T.FLOAT else pa.float64())
    if kind in (T.DECIMAL, T.NEWDECIMAL):
        return Expression(
            sql, (pa.decimal128(38, scale) if described.length <= 38 else pa.decimal256(76, scale))
        )
    if kind in (T.DATE, T.DATETIME, T.TIMESTAMP):
        # `0000-00-00` stands for no date.
        dated = f"(CASE WHEN YEAR({sql}) * MONTH({sql}) * DAY({sql}) > 0 THEN {sql} END)"
        return Expression(dated, pa.date32() if kind == T.DATE else pa.timestamp("us"))
    is_blob = described.charsetnr == _BINARY and kind not in (T.TIME, T.JSON)
    return Expression(f"HEX({sql})" if is_blob else f"CONVERT({sql} USING utf8mb4)", pa.string())

"""ZetaSQL, Google's reference evaluator of the language that BigQuery speaks.

It stores nothing, so the rows go along with each query. It runs in a process of its own, since a
query in it cannot be interrupted.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date, datetime, timedelta
from functools import cache
from typing import Any

import pyarrow as pa
import sqlglot
from sqlglot.tokenizer_core import TokenType

from rulebridge._support.diagnostics import RulebridgeError, quote
from rulebridge.formats.running.engine import absent
from rulebridge.formats.running.worker import Worker
from rulebridge.formats.sql.engines.database import Result, SqlEngine, cells_of, records
from rulebridge.formats.sql.engines.statement import ROW_NUMBER, Statement
from rulebridge.formats.sql.writer.standard import Sql
from rulebridge.model import Domain, Row

#: Optional parts of the language that BigQuery has. The others stay off, so that SQL which needs
#: one of them fails here too.
_FEATURES = (
    *("ANNOTATION_FRAMEWORK", "COLLATION_SUPPORT", "CIVIL_TIME", "NUMERIC_TYPE", "BIGNUMERIC_TYPE"),
    *("JSON_TYPE", "DECIMAL_ALIAS", "SELECT_STAR_EXCEPT_REPLACE", "WITH_ON_SUBQUERY"),
    *("IS_DISTINCT", "ANALYTIC_FUNCTIONS", "QUALIFY", "SAFE_FUNCTION_CALL"),
    "ADDITIONAL_STRING_FUNCTIONS",
)
_TYPES = {
    pa.int64(): "INT64",
    pa.float64(): "DOUBLE",
    pa.bool_(): "BOOL",
    pa.string(): "STRING",
    pa.date32(): "DATE",
    pa.timestamp("us"): "TIMESTAMP",
}
_EPOCH = date(1970, 1, 1)


class ZetaSql(SqlEngine):
    title = "ZetaSQL"
    dialect = "bigquery"
    install = 'run `pip install "zetasql~=0.1.5"`'

    def lacks(self) -> str | None:
        return absent("zetasql")

    def start(self) -> None:
        self._worker = Worker(self, f"{__name__}:session")

    def query(self, sql: str, tables: Mapping[str, pa.Table] | None = None) -> Result:
        """Run one query. As in BigQuery, no two of its columns may have the same name."""
        names, rows = self._worker(sql, tables or {})
        folded = [name.lower() for name in names]
        for name in names:
            if folded.count(name.lower()) > 1:
                raise self.failure(f"the result has two columns that are called {quote(name)}")
        return names, rows

    def _result(
        self, writer: Sql, statement: Statement, columns: Mapping[str, Domain], rows: Sequence[Row]
    ) -> Result:
        cells = cells_of(columns, rows).rename_columns([ROW_NUMBER, *columns])
        sql = statement.sql if statement.creates is None else _query_of(statement.sql)
        return self.query(sql, {statement.table.strip("`"): cells})


def _query_of(view: str) -> str:
    """What stands after `CREATE VIEW name AS`."""
    tokens = sqlglot.tokenize(view, "bigquery")
    kinds = [token.token_type for token in tokens]
    end = kinds.index(TokenType.ALIAS)
    if TokenType.L_PAREN in kinds[:end]:
        before = tokens[kinds.index(TokenType.L_PAREN) - 1]
        if before.text.upper() != "OPTIONS":
            raise RulebridgeError(
                "ZetaSQL cannot run a view that lists its columns", "name them in its query"
            )
    return view[tokens[end].end + 1 :]


@contextmanager
def session() -> Iterator[Callable[[str, Mapping[str, pa.Table]], Result]]:
    # The package's classes wrap each cell in several objects, so this fills in the messages itself.
    from wasmtime import Trap
    from zetasql.core import ZetaSqlLocalService
    from zetasql.wasi._pb2.zetasql.local_service import local_service_pb2 as messages

    service = cache(ZetaSqlLocalService)
    language = {
        "product_mode": "PRODUCT_EXTERNAL",
        "enabled_language_features": [f"FEATURE_{name}" for name in _FEATURES],
    }

    def query(sql: str, tables: Mapping[str, pa.Table]) -> Result:
        request = messages.EvaluateQueryRequest(
            sql=sql,
            options={"language_options": language, "default_timezone": "UTC"},
            simple_catalog={"builtin_function_options": {"language_options": language}},
        )
        for name, cells in tables.items():
            _add_table(request, name, cells)
        try:
            response = service().wasm_client.call_grpc_func(
                "ZetaSqlLocalService_EvaluateQuery", request, messages.EvaluateQueryResponse
            )
        except Trap as trap:
            service.cache_clear()  # its memory is in no known state
            raise RulebridgeError(
                f"this build of it gave up ({str(trap).strip().splitlines()[-1].strip()})",
                "it takes a CASE of about 600 rules, which is no limit of BigQuery's; run the "
                "export there on some of your rows, and compare that with `predict`",
            ) from None
        names = [column.name for column in response.prepared.columns]
        return names, [tuple(map(_value, row.cell)) for row in response.content.table_data.row]

    yield query


def _add_table(request: Any, name: str, cells: pa.Table) -> None:
    table = request.simple_catalog.table.add(name=name)
    for field in cells.schema:
        table.column.add(name=field.name, type={"type_kind": f"TYPE_{_TYPES[field.type]}"})
    content = request.table_content[name].table_data
    content.SetInParent()
    fields = [f"{_TYPES[kind].lower()}_value" for kind in cells.schema.types]
    for record in records(cells):
        row = content.row.add()
        for field, value in zip(fields, record, strict=True):
            is_day = isinstance(value, date) and not isinstance(value, datetime)
            row.cell.add(**{field: (value - _EPOCH).days if is_day else value})


def _value(cell: Any) -> Any:
    field = cell.WhichOneof("value")
    if field == "date_value":
        return _EPOCH + timedelta(cell.date_value)
    if field in ("int64_value", "double_value", "bool_value", "string_value"):
        return getattr(cell, field)
    # Any other type is that of a column which is only passed on, or else is a mismatch.
    return None if field is None else str(cell).strip()

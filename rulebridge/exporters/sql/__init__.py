"""SQL: one expression over bare column names, or a query around it."""

from collections.abc import Mapping

from rulebridge.ast import Model
from rulebridge.diagnostics import choose, require_text
from rulebridge.exporters.sql.duckdb import DuckDb
from rulebridge.exporters.sql.sqlite import Sqlite
from rulebridge.exporters.sql.standard import Sql

DIALECTS: Mapping[str, type[Sql]] = {"sqlite": Sqlite, "duckdb": DuckDb}


def export_sql(model: Model, *, dialect: str = "sqlite", table: str | None = None) -> str:
    """The bare expression or, given `table` (`name` or `schema.name`), a whole query."""
    require_text(table=table)
    writer = choose(dialect, DIALECTS, "SQL dialect")(model)
    source = table and ".".join(map(writer.identifier, table.split(".")))
    return writer.render("sql", source=source)

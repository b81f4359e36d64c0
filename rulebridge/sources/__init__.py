"""Tables that stay where they are: files of any size, databases and Spark frames.

Each kind is a `source.TableSource`, in a module of its own that is imported when it is opened. The
databases and Spark share `database`, which runs the queries, `sql`, which reads the columns in
them, and `scoring`, which adds the rules.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, fields
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from rulebridge._support.diagnostics import RulebridgeError, listing, quote, require_text, suggest
from rulebridge.sources.address import Address, address_of
from rulebridge.tables.options import ReadOptions, as_names

if TYPE_CHECKING:
    import pandas as pd

    from rulebridge._support.files import PathLike
    from rulebridge.model import Model
    from rulebridge.sources.database import Database
    from rulebridge.sources.source import TableSource
    from rulebridge.tables.table_file import TableFile

_OPTIONS = [field.name for field in fields(ReadOptions)]
_DATABASES = {
    "sqlite": "sqlite:Sqlite",
    "duckdb": "duckdb:DuckDb",
    "postgres": "postgres:Postgres",
    "mysql": "mysql:MySql",
}


@dataclass(frozen=True)
class Handle:
    """Where a table is, and how to read it. It holds no connection: each use opens its own."""

    where: Address | PathLike
    options: ReadOptions
    table: str | None = None
    query: str | None = None

    @contextmanager
    def reader(self) -> Iterator[TableFile | Database]:
        if isinstance(self.where, Address):
            kind = resolve_name(f"{__name__}.{_DATABASES[self.where.kind]}")
            with kind(self.where, self.options.missing) as database:
                database.case = self.options.case
                database.open(self.table, self.query)
                yield database
        else:
            from rulebridge.tables.table_file import open_file

            yield open_file(self.where, self.options)

    @contextmanager
    def opened(self) -> Iterator[TableSource]:
        from rulebridge.sources.files import as_source

        with self.reader() as table:
            yield as_source(table)

    def frame_for(self, models: Sequence[Model]) -> pd.DataFrame:
        """All of the table, read as `models` declare, for a function that needs it in memory."""
        with self.reader() as table:
            return table.all_columns(models)

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        import pyarrow as pa

        table = pa.Table.from_pandas(self.frame_for([]), preserve_index=False)
        return table.__arrow_c_stream__(requested_schema)


def open_table(
    where: PathLike, *, table: str | None = None, query: str | None = None, **options: Any
) -> Handle:
    """A table of any size, for `learn`, `refine` and a rule set's methods. No row is read yet.

    Parameters
    ----------
    where
        A file, folder or glob; a SQLite or DuckDB file; or a URL that starts with `sqlite://`,
        `duckdb://`, `postgresql://` or `mysql://`. A database is only read.
    table, query
        In a database, the table (`name` or `schema.name`) or a SELECT. One that has a single table
        needs neither.
    **options
        Those of `read_table` that say how a file is written. A database takes only `missing`
        and `case="keep"`.
    """
    for name in options:
        if name not in _OPTIONS:
            raise RulebridgeError(
                f"there is no option {quote(name)}", suggest(name, _OPTIONS, "options")
            )
    options |= {name: as_names(options.get(name)) for name in ("missing", "dates", "skip_rows")}
    return handle(where, ReadOptions(**options), table, query)


def handle(
    where: PathLike, options: ReadOptions, table: str | None = None, query: str | None = None
) -> Handle:
    require_text(table=table, query=query)
    address = address_of(where)
    if address is None:
        if table is not None or query is not None:
            raise RulebridgeError(
                "`--table` and `--query` are for a database, and this is none",
                "give a URL such as `sqlite:///loans.db`; `--sheet` chooses a workbook's sheet",
            )
        return Handle(where, options)
    if table is not None and query is not None:
        raise RulebridgeError("the rows come from a table or a query", "give only one of the two")
    allowed = ReadOptions(missing=options.missing, case="keep" if options.case else None)
    given = [name for name in _OPTIONS if getattr(options, name) != getattr(allowed, name)]
    if given:
        raise RulebridgeError(
            f"a database is not read with {listing(map(quote, given))}",
            "leave that out; a query can convert a column",
        )
    return Handle(address, options, table, query)


def is_spark(table: object) -> bool:
    modules = map(sys.modules.get, ["pyspark.sql.dataframe", "pyspark.sql.connect.dataframe"])
    return any(module and isinstance(table, module.DataFrame) for module in modules)


def is_elsewhere(table: object) -> bool:
    """Whether it is a path, a URL, a `Handle` or a Spark frame, and no table in memory."""
    return isinstance(table, Handle | str | os.PathLike) or is_spark(table)


def opened(table: Any) -> AbstractContextManager[TableSource]:
    if is_spark(table):
        from rulebridge.sources.spark import Spark

        return Spark(table)
    return (table if isinstance(table, Handle) else open_table(table)).opened()

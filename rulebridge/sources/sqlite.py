"""A SQLite file. Any cell can have any type there, so a column's cells decide what it holds."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import count
from pathlib import PurePath
from typing import Any

import pyarrow as pa

from rulebridge._support.diagnostics import RulebridgeError, quote
from rulebridge.formats.sql.vocabulary import TYPED
from rulebridge.model import Domain
from rulebridge.model.scalars import ISO_DAY
from rulebridge.sources.database import Database, ticket
from rulebridge.sources.sql import Conversion, DatabaseColumn, Expression, boolean_conversion
from rulebridge.tables.numerals import PLACEHOLDERS

#: A result can have 2,000 columns.
_AT_ONCE = 500


class Sqlite(Database):
    dialect = "sqlite"
    is_loose = True
    errors = (sqlite3.Error,)
    catalogue = (
        "SELECT name FROM sqlite_master "
        "WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
    )

    def connect(self) -> None:
        assert self.address.path is not None
        uri = read_only_uri(self.address.path.resolve())
        self.connection = self.cleanup.enter_context(
            closing(sqlite3.connect(uri, uri=True, isolation_level=None))
        )
        # While it waits for a query, Python then gets to see Ctrl-C.
        self.connection.set_progress_handler(lambda: False, 1_000_000)
        self.connection.create_function("rulebridge_text", 1, _text, deterministic=True)
        self.connection.execute("BEGIN")

    def inspect(self) -> list[str]:
        # Only a view tells the declared types of a query's columns. This one is not in the file.
        self.connection.execute(f"CREATE TEMP VIEW rulebridge AS SELECT * FROM {self.relation}")
        types = [row[2] for row in self.ask("PRAGMA temp.table_info(rulebridge)")]
        # A view renames a column that is called `true` or `false`.
        columns = self.connection.execute(f"SELECT * FROM {self.relation} LIMIT 0").description
        self._declared = dict(zip((column[0] for column in columns), types, strict=True))
        return list(self._declared)

    def sampling(self, fields: Sequence[Expression], limit: str) -> str:
        # This takes a fifth of the time of `row_number()`, which copies each row.
        self.connection.create_function("rulebridge_row", 0, count(1).__next__)
        return f"{self.select(fields)} WHERE {ticket('rulebridge_row()')} < {limit}"

    def columns(self, names: Sequence[str]) -> Iterator[DatabaseColumn]:
        for start in range(0, len(names), _AT_ONCE):
            some = names[start : start + _AT_ONCE]
            cells = list(map(self._cell, some))
            # Numbers sort before text, and text before blobs, so the greatest cell tells the type.
            maxima = ", ".join(f"max({cell})" for cell in cells)
            (greatest,) = self.ask(f"SELECT {maxima} FROM {self.relation}")
            follow_ups = ", ".join(map(_follow_up, cells, greatest))
            (found,) = self.ask(f"SELECT {follow_ups} FROM {self.relation} LIMIT 1") or [greatest]
            for name, cell, most, answer in zip(some, cells, greatest, found, strict=True):
                if isinstance(most, int | float):
                    yield self._number_column(name, cell, has_floats=bool(answer))
                else:
                    yield self._text_column(name, cell, least=answer, most=most)

    def _converted(self, name: str, wanted: Domain | None) -> Expression:
        field = super()._converted(name, wanted)
        if wanted is Domain.NUMBER and field.domain is not Domain.NUMBER:
            misfit = self._columns[name].conversions[Domain.NUMBER].misfit
            ((cell,),) = self.ask(f"SELECT {field.sql} FROM {self.relation} WHERE {misfit} LIMIT 1")
            raise RulebridgeError(
                f"column {quote(name)} of {self.path} should hold numbers, but has {quote(cell)}, "
                "which is no number to SQLite and so is missing to the SQL export",
                "correct such cells; if that text does stand for no value, name it in `--missing`",
            )
        return field

    def _cell(self, name: str) -> str:
        """NULLIF also sheds the column's collation and affinity."""
        cell = f"NULLIF({self.writer.identifier(name)} COLLATE BINARY, '')"
        for kind in (pa.string(), pa.float64()):
            cell = Expression(cell, kind).without(self.missing, self.writer).sql
        return cell

    def _is_declared_boolean(self, name: str) -> bool:
        return "BOOL" in self._declared[name].upper()

    def _number_column(self, name: str, cell: str, *, has_floats: bool) -> DatabaseColumn:
        if has_floats:
            number = Expression(f"CAST({cell} AS REAL)", pa.float64())
        else:
            number = Expression(cell, pa.int64())
        conversions = boolean_conversion(number, likely=self._is_declared_boolean(name))
        return DatabaseColumn(number, number, conversions)

    def _text_column(self, name: str, cell: str, least: Any, most: Any) -> DatabaseColumn:
        is_text = most is None or (isinstance(least, str) and isinstance(most, str))
        text = Expression(cell if is_text else f"rulebridge_text({cell})", pa.string())
        day, word = f"substr({text.sql}, 1, 10)", f"lower({text.sql})"
        conversions = {
            Domain.DATE: Conversion(
                Expression(day, pa.date32()),
                f"date({day}, '+0 days') IS NOT {day} OR {day} < '0001' "
                f"OR substr({text.sql}, 11, 1) NOT IN ('', ' ', 'T')",
                likely=all(ISO_DAY.match(str(end)) for end in (least, most)),
            ),
            Domain.BOOLEAN: Conversion(
                Expression(f"({word} IN ('1', 'true'))", pa.bool_()),
                f"{word} NOT IN ('0', '1', 'false', 'true')",
                likely=self._is_declared_boolean(name),
            ),
            Domain.NUMBER: _as_numbers(cell),
        }
        stored = self.writer.identifier(name)
        if self.missing or not is_text:
            stored = f"rulebridge_text({stored})"
        return DatabaseColumn(Expression(stored, pa.string()), text, conversions)


def read_only_uri(path: PurePath) -> str:
    """SQLite takes no host in a URI, so that of a Windows network share goes into the path."""
    uri = path.as_uri()
    if not uri.startswith("file:///"):
        uri = uri.replace("file://", "file:////", 1)
    return f"{uri}?mode=ro"


def _as_numbers(cell: str) -> Conversion:
    """Text is a number where it is one to the export, and a placeholder such as NA is missing.

    The export takes any other text for missing too. Here that is a misfit, since it may be a
    number that is written for people, such as `12,000`.
    """
    is_number = TYPED[Domain.NUMBER].format(cell)
    placeholders = ", ".join(f"'{word}'" for word in PLACEHOLDERS)
    return Conversion(
        Expression(f"(CASE WHEN {is_number} THEN CAST({cell} AS REAL) END)", pa.float64()),
        f"NOT ({is_number}) AND lower(trim({cell})) NOT IN ({placeholders})",
    )


def _follow_up(cell: str, most: Any) -> str:
    """The SQL that asks of numbers whether any is a float, and of text for its least cell."""
    if isinstance(most, int):
        return f"max(typeof({cell}) = 'real')"
    return f"min({cell})" if isinstance(most, str) else "1"


def _text(cell: Any) -> str | None:
    """A cell of a column of mixed types. SQLite's own cast would round a number."""
    if isinstance(cell, bytes):
        return cell.hex()
    return repr(cell).removesuffix(".0") if isinstance(cell, int | float) else cell

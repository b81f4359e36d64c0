"""The columns of a whole table, to which each of its parts is fitted."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from urllib.parse import unquote

import pyarrow as pa

from rulebridge._support.diagnostics import RulebridgeError, free_name, listing, log, quote
from rulebridge.tables import limits
from rulebridge.tables.arrow import as_text, is_text
from rulebridge.tables.raw import UNDECLARED, Declared, RawColumn, RawTable

#: A name, and how many columns before this one have it too.
_Key = tuple[str, int]


@dataclass(frozen=True)
class _ColumnType:
    heading: str
    type: pa.DataType
    declared: Declared

    def united(self, later: "_ColumnType") -> "_ColumnType":
        """The type that holds the cells of both."""
        if pa.types.is_null(self.type):
            return later
        if pa.types.is_null(later.type) or later == self:
            return self
        declared = self.declared
        if declared != later.declared:
            declared = Declared(ignored=declared.ignored or later.declared.ignored)
        if self.type == later.type:
            return replace(self, declared=declared)
        schemas = [pa.schema([("", self.type)]), pa.schema([("", later.type)])]
        try:
            kind = pa.unify_schemas(schemas, promote_options="permissive").types[0]
        except pa.ArrowException:
            kind = pa.string()
        return _ColumnType(self.heading, kind, declared if is_text(kind) else UNDECLARED)


class Schema:
    def __init__(
        self, parts: Iterable[RawTable], *, may_differ: bool, rename_duplicates: bool
    ) -> None:
        """With `may_differ`, a part may lack columns that others have."""
        types: dict[_Key, _ColumnType] = {}
        used: set[_Key] = set()
        first_path, first_names = "", None
        for part in parts:
            columns = _by_key(part)
            names = {key for key in columns if key[0]}
            if first_names is None:
                first_path, first_names = part.path, names
            elif names != first_names and not may_differ:
                odd = listing(sorted(quote(name) for name, _ in names ^ first_names), 5)
                raise RulebridgeError(
                    f"{part.path} and {first_path} are not parts of one table: only one has {odd}",
                    "name one file, or a glob that finds only files with the same columns",
                )
            for key, column in columns.items():
                found = _ColumnType(column.heading, column.cells.type, column.declared)
                types[key] = types[key].united(found) if key in types else found
                if not column.is_unused:
                    used.add(key)
            limits.check_columns(len(types), part.path)
        self._types = {key: types[key] for key in types if key in used}
        if rename_duplicates:
            self._rename_duplicates()

    def _rename_duplicates(self) -> None:
        taken = {name for name, _ in self._types}
        for (name, earlier), kind in self._types.items():
            if name and earlier:
                new_name = free_name(name, taken)
                self._types[name, earlier] = replace(kind, heading=new_name)
                taken.add(new_name)
                log.warning(f"another column is called {quote(name)}; it is now {new_name}")

    def fit(self, part: RawTable) -> RawTable:
        found = _by_key(part)
        columns = [_fitted(found.get(key), kind, part) for key, kind in self._types.items()]
        return replace(part, columns=columns)


def with_partition(part: RawTable, partition: Iterable[tuple[str, str]]) -> RawTable:
    """Add the columns that Spark and Hive write only into the names of folders."""
    added = []
    for key, value in partition:
        text = "" if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        if unquote(key) not in part.names:
            added.append(RawColumn(unquote(key), pa.chunked_array([pa.repeat(text, len(part))])))
    return replace(part, columns=[*part.columns, *added]) if added else part


def _by_key(part: RawTable) -> dict[_Key, RawColumn]:
    columns, seen = {}, Counter[str]()
    for column in part.columns:
        name = column.heading.strip()
        columns[name, seen[name]] = column
        seen[name] += 1
    return columns


def _fitted(column: RawColumn | None, kind: _ColumnType, part: RawTable) -> RawColumn:
    heading = kind.heading
    if column is None or pa.types.is_null(column.cells.type):
        return RawColumn(heading, pa.chunked_array([pa.nulls(len(part), kind.type)]), kind.declared)
    if column.heading != heading or column.declared != kind.declared:
        column = replace(column, heading=heading, declared=kind.declared)
    if column.cells.type == kind.type:
        return column
    if is_text(kind.type) and not column.is_text:
        text = as_text(column.cells).cast(kind.type)
        return replace(column, cells=text, originals=column.cells.to_pylist())
    try:
        return replace(column, cells=column.cells.cast(kind.type), originals=None)
    except pa.ArrowException:
        raise RulebridgeError(
            f"{part.path}: column {quote(heading)} holds {column.cells.type} values that would "
            f"change as {kind.type}, which it holds elsewhere",
            "write the column in one type throughout",
        ) from None

"""The columns of a whole table, to which each of its parts is fitted."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from urllib.parse import unquote

import pyarrow as pa

from rulebridge._support.diagnostics import RulebridgeError, free_name, listing, log, quote
from rulebridge.tables import limits
from rulebridge.tables.arrow import as_text, is_text
from rulebridge.tables.raw import UNDECLARED, Declared, RawColumn, RawTable

#: A name, and how many columns before this one have it too.
_Key = tuple[str, int]


@dataclass(frozen=True)
class Field:
    heading: str
    type: pa.DataType
    declared: Declared
    used: bool


@dataclass(frozen=True)
class Layout:
    fields: dict[_Key, Field]
    rename_duplicates: bool

    @classmethod
    def of(cls, parts: Iterable[RawTable], *, any_keys: bool, rename_duplicates: bool) -> "Layout":
        """With `any_keys`, a part may lack columns that others have."""
        fields: dict[_Key, Field] = {}
        first, named = "", None
        for cells in parts:
            columns = dict(_keyed(cells))
            names = {key for key in columns if key[0]}
            if named is None:
                first, named = cells.path, names
            elif names != named and not any_keys:
                odd = listing(sorted(quote(name) for name, _ in names ^ named), 5)
                raise RulebridgeError(
                    f"{cells.path} and {first} are not parts of one table: only one has {odd}",
                    "name one file, or a glob that finds only files with the same columns",
                )
            for key, column in columns.items():
                used = bool(key[0] or column.filled().any())
                own = Field(column.heading, column.cells.type, column.declared, used)
                fields[key] = _both(fields.get(key, own), own)
            limits.check_columns(len(fields), cells.path)
        return cls({key: own for key, own in fields.items() if own.used}, rename_duplicates)

    @cached_property
    def headings(self) -> list[str]:
        taken = {name for name, _ in self.fields}
        headings = []
        for (name, earlier), field in self.fields.items():
            headings.append(field.heading)
            if name and earlier and self.rename_duplicates:
                headings[-1] = free_name(name, taken)
                taken.add(headings[-1])
                log.warning(f"another column is called {quote(name)}; it is now {headings[-1]}")
        return headings

    def fit(self, cells: RawTable) -> RawTable:
        own = dict(_keyed(cells))
        columns = [
            _fitted(own.get(key), heading, field, cells)
            for heading, (key, field) in zip(self.headings, self.fields.items(), strict=True)
        ]
        return replace(cells, columns=columns)


def with_partition(cells: RawTable, partition: Iterable[tuple[str, str]]) -> RawTable:
    """With the columns that Spark and Hive write only into the names of folders."""
    added = [
        RawColumn(name, pa.chunked_array([pa.repeat(text, len(cells))]))
        for key, value in partition
        if (name := unquote(key)) not in cells.names
        for text in ["" if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)]
    ]
    return replace(cells, columns=[*cells.columns, *added]) if added else cells


def _keyed(cells: RawTable) -> Iterator[tuple[_Key, RawColumn]]:
    seen = Counter[str]()
    for column in cells.columns:
        name = column.heading.strip()
        yield (name, seen[name]), column
        seen[name] += 1


def _both(first: Field, second: Field) -> Field:
    used = first.used or second.used
    if pa.types.is_null(first.type) or pa.types.is_null(second.type):
        return replace(second if pa.types.is_null(first.type) else first, used=used)
    declared = first.declared
    if declared != second.declared:
        declared = Declared(ignored=declared.ignored or second.declared.ignored)
    if first.type == second.type:
        return replace(first, declared=declared, used=used)
    schemas = [pa.schema([("", own.type)]) for own in (first, second)]
    try:
        kind = pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except pa.ArrowException:
        kind = pa.string()
    return Field(first.heading, kind, declared if is_text(kind) else UNDECLARED, used)


def _fitted(column: RawColumn | None, heading: str, field: Field, cells: RawTable) -> RawColumn:
    if column is None or pa.types.is_null(column.cells.type):
        return RawColumn(
            heading, pa.chunked_array([pa.nulls(len(cells), field.type)]), field.declared
        )
    column = replace(column, heading=heading, declared=field.declared)
    if column.cells.type == field.type:
        return column
    if is_text(field.type) and not column.is_text:
        text = as_text(column.cells).cast(field.type)
        return replace(column, cells=text, originals=column.cells.to_pylist())
    try:
        return replace(column, cells=column.cells.cast(field.type), originals=None)
    except pa.ArrowException:
        raise RulebridgeError(
            f"{cells.path}: column {quote(heading)} holds {column.cells.type} values that would "
            f"change as {field.type}, which it holds elsewhere",
            "write the column in one type throughout",
        ) from None

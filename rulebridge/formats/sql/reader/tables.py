"""The tables of a query: the columns that each SELECT gives, and what it does to rows."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

from sqlglot import exp

from rulebridge.formats.reading.source import Refused
from rulebridge.formats.sql.reader.constants import WHOLE_TYPES, numeric
from rulebridge.formats.sql.reader.nodes import Node, Type, called
from rulebridge.formats.sql.reader.places import TooLarge
from rulebridge.formats.sql.reader.shapes import results
from rulebridge.formats.sql.vocabulary import LAYER

_MOST_TABLES = 2000
#: The parts of a SELECT, a subquery or a table that leave its rows as they are. `Tables` follows
#: FROM, WITH and each JOIN by itself.
_HARMLESS = {
    *("this", "db", "catalog", "alias", "expressions", "from_", "with_", "joins", "laterals"),
    *("into", "order", "sort", "cluster", "distribute", "windows", "hint"),
}
#: The types of an export's columns in JSON_TABLE. Any other may round or cut.
_JSON_TYPES = {Type.DOUBLE, Type.LONGTEXT, Type.INT, Type.BIGINT, Type.DATE}

#: The common table expressions in sight, each with those that it sees.
_Sight = Mapping[str, tuple[Node, Any]]


class Gives(IntEnum):
    """Whether a table has a column. The file does not say which ones a stored table has."""

    NO = 0
    MAYBE = 1
    SURELY = 2


@dataclass(eq=False)
class Item:
    """A column that a SELECT spells out. Its name is empty if it has none."""

    name: str
    node: Node
    table: Table

    @property
    def passes_on(self) -> bool:
        """Whether it is a source's column under the same name."""
        return type(self.node) is exp.Column and self.node.name.lower() == self.name.lower()


@dataclass(eq=False)
class Table:
    title: str
    #: A stored table may have any column. So may one that is not followed, such as a UNION.
    is_stored: bool = False
    #: Whether it reads no table, and so works on the row of the query around it.
    is_one_row: bool = False
    is_lateral: bool = False
    #: Whether more than one of its sources has rows of its own.
    joins: bool = False
    items: list[Item] = field(default_factory=list)
    #: The items, and the tables that it reads, by their names in small letters.
    named: dict[str, list[Item]] = field(default_factory=dict)
    sources: dict[str, Table] = field(default_factory=dict)
    #: For each `*`, the source that it names, if any, and the columns that it leaves out.
    stars: list[tuple[str, set[str]]] = field(default_factory=list)
    #: The sources whose columns an outer join or a grouping may turn into NULL.
    padded: set[str] = field(default_factory=set)
    #: The columns of its USING clauses.
    shared: set[str] = field(default_factory=set)
    #: The parts by which it may not give one row for each row of its source.
    row_changes: list[Node] = field(default_factory=list)
    sight: _Sight = field(default_factory=dict)
    _gives: dict[str, Gives] = field(default_factory=dict)

    def add(self, name: str, node: Node) -> None:
        self.items.append(Item(name, node, self))
        self.named.setdefault(name.lower(), []).append(self.items[-1])

    def gives(self, name: str) -> Gives:
        if self.is_stored:
            return Gives.MAYBE
        if name not in self._gives:
            passed = (self.sources[alias].gives(name) for alias in self.starred(name))
            own = Gives.SURELY if name in self.named else Gives.NO
            self._gives[name] = max([own, *passed])
        return self._gives[name]

    def starred(self, name: str) -> list[str]:
        """The sources from which a `*` would take a column of this name."""
        return [
            alias
            for alias in self.sources
            if any(own in ("", alias) and name not in dropped for own, dropped in self.stars)
        ]

    def result(self) -> list[Item]:
        """Its items, and those that a `*` takes from its sources."""
        found: list[Item] = []
        seen: set[Table] = set()
        pending: list[tuple[Table, set[str]]] = [(self, set())]
        while pending:
            table, left_out = pending.pop(0)
            if table not in seen:
                seen.add(table)
                found += [item for item in table.items if item.name.lower() not in left_out]
                pending += [
                    (source, left_out | dropped)
                    for own, dropped in table.stars
                    for alias, source in table.sources.items()
                    if own in ("", alias)
                ]
        return found


class Tables:
    """Each SELECT is one `Table`, however often the query reads it."""

    def __init__(self) -> None:
        #: By the id of the SELECT, each before those that it reads.
        self.built: dict[int, Table] = {}

    def of(self, query: Node, sight: _Sight, title: str = "") -> Table:
        if id(query) in self.built:
            return self.built[id(query)]
        if len(self.built) >= _MOST_TABLES:
            raise TooLarge(query, f"this query has over {_MOST_TABLES:,} SELECTs", "split it")
        table = self.built[id(query)] = Table(title)
        while True:
            table.row_changes += _clauses_on_rows(query)
            for cte in query.ctes if isinstance(query, exp.Query) else ():
                sight = {**sight, cte.alias.lower(): (cte, sight)}
            if not isinstance(query, exp.Subquery):
                break
            query = query.this
        table.sight = sight
        if isinstance(query, exp.Select):
            self._add_sources(table, query)
            _add_columns(table, query.expressions)
            return table
        table.is_stored = True
        table.row_changes.append(query)
        if isinstance(query, exp.SetOperation):
            for branch in (query.this, query.expression):
                self.of(branch, sight, title)
        return table

    def named(self, name: str, sight: _Sight) -> Table:
        cte, before = sight[name]
        return _unless_renamed(self.of(cte.this, before, cte.alias), cte)

    def _add_sources(self, table: Table, select: Node) -> None:
        first, joins = select.args.get("from_"), select.args.get("joins") or []
        for clause in [*([first] if first else []), *joins, *(select.args.get("laterals") or ())]:
            node = clause if isinstance(clause, exp.Lateral) else clause.this
            alias = _alias(node)
            source = self._beside(node, alias, table) or self._source(node, table)
            sides = {"RIGHT": [*table.sources], "LEFT": [alias], "FULL": [*table.sources, alias]}
            table.padded.update(sides.get(clause.text("side").upper(), ()))
            table.shared.update(own.name.lower() for own in clause.args.get("using") or ())
            if clause is not first and not (source.is_one_row and _is_plain_join(clause)):
                table.row_changes.append(clause)
            elif source.is_one_row:
                table.padded.discard(alias)
                table.row_changes += source.row_changes[:1]
            table.sources[alias if alias not in table.sources else str(len(table.sources))] = source
        if (group := select.args.get("group")) and _makes_totals(group):
            table.padded.update(table.sources)
        with_rows = sum(not source.is_one_row for source in table.sources.values())
        table.is_one_row, table.joins = not with_rows, with_rows > 1
        for source in table.sources.values():
            if source.is_lateral:
                source.joins = table.joins

    def _source(self, node: Node, reader: Table) -> Table:
        source: Table | None
        if isinstance(node, exp.Subquery):
            source = self.of(node, reader.sight, node.alias)
        elif not (isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier)):
            if LAYER.fullmatch(_alias(node)):
                raise Refused(node, "cannot follow the steps here", "keep this as it was exported")
            reader.row_changes.append(node)
            return Table(node.alias, is_stored=True)
        else:
            reader.row_changes += _clauses_on_rows(node)
            is_named = not node.db and node.name.lower() in reader.sight
            source = self.named(node.name.lower(), reader.sight) if is_named else None
        if source is None or node.args.get("pivots") or node.args.get("joins"):
            reader.row_changes += node.args.get("joins") or ()
            return Table(node.name, is_stored=True)
        return _unless_renamed(source, node)

    def _beside(self, node: Node, title: str, reader: Table) -> Table | None:
        """A lateral table that only adds columns to each row."""
        if (columns := _lateral_columns(node)) is None:
            return None
        table = Table(title, is_one_row=True, is_lateral=True, sight=reader.sight)
        table.sources, table.padded = dict(reader.sources), reader.padded
        for name, value in columns:
            table.add(name, value)
        self.built[id(node)] = table
        return table


def _alias(source: Node) -> str:
    """BigQuery's UNNEST has its own as that of a column."""
    return str(source.alias_or_name or "".join(source.alias_column_names)).lower()


def _add_columns(table: Table, columns: Sequence[Node]) -> None:
    for column in columns:
        if (star := _star_in(column)) is None:
            table.add(_name_of(column), column.unalias())
            continue
        dropped = {own.name.lower() for own in star.args.get("except_") or ()}
        for own in star.args.get("replace") or ():
            dropped.add(own.alias.lower())
            table.add(own.alias, own.unalias())
        for own in star.args.get("rename") or ():
            dropped.add(own.unalias().name.lower())
            table.add(own.alias, own.unalias())
        table.stars.append((column.text("table").lower(), dropped))


def _star_in(column: Node) -> Node | None:
    """DuckDB's exports have theirs inside COLUMNS."""
    if isinstance(column, exp.Columns):
        return column.find(exp.Star)
    star = column.this if isinstance(column, exp.Column) else column
    return star if isinstance(star, exp.Star) else None


def _name_of(column: Node) -> str:
    if isinstance(column, exp.Cast) and isinstance(column.this, exp.Column):
        return str(column.this.name)  # as PostgreSQL calls it
    return str(column.alias_or_name) if isinstance(column, exp.Alias | exp.Column) else ""


def _unless_renamed(table: Table, node: Node) -> Table:
    if node.alias_column_names and not table.is_stored:
        raise Refused(node, "this list renames the columns", "name them with AS instead")
    return table


def _lateral_columns(node: Node) -> list[tuple[str, Node]] | None:
    """Those of `LATERAL (SELECT ..)` or `APPLY`, or of the table functions that stand for it."""
    inner = node.this
    if isinstance(node, exp.Unnest) and len(node.expressions) == 1 and not node.args.get("offset"):
        return _only_struct(node.expressions[0])
    if isinstance(inner, exp.JSONTable):
        return _json_columns(inner)
    if not isinstance(node, exp.Lateral) or node.alias_column_names:
        return None
    if isinstance(inner, exp.Inline):
        return _only_struct(inner.this)
    select = inner.unnest() if isinstance(inner, exp.Subquery) else None
    if not isinstance(select, exp.Select) or select.args.get("from_"):
        return None
    if any(_clauses_on_rows(select)) or any(map(_star_in, select.expressions)):
        return None
    return [(_name_of(column), column.unalias()) for column in select.expressions]


def _only_struct(array: Node) -> list[tuple[str, Node]] | None:
    match array.expressions if isinstance(array, exp.Array) else None:
        case [exp.Struct(expressions=fields)] if all(type(f) is exp.PropertyEQ for f in fields):
            return [(own.name, own.expression) for own in fields]
    return None


def _json_columns(call: Node) -> list[tuple[str, Node]] | None:
    if called(call.this) != "JSON_ARRAY" or call.text("path") != "$":
        return None
    values, columns = call.this.expressions, []
    for column in call.args["schema"].expressions:
        path, kind = re.fullmatch(r"\$\[(\d{1,9})\]", column.text("path")), column.args.get("kind")
        if not (path and int(path[1]) < len(values) and kind and kind.this in _JSON_TYPES):
            return None
        value = values[int(path[1])]
        has_fractions = any(isinstance(numeric(own), float) for own in results(value))
        if has_fractions and kind.this in WHOLE_TYPES:
            return None
        columns.append((column.name, value))
    return columns


def _is_plain_join(clause: Node) -> bool:
    """Whether it pairs each row with each."""
    if isinstance(clause, exp.Lateral):
        return True
    on, kind = clause.args.get("on"), clause.text("kind").upper()
    goes_by_names = clause.args.get("using") or clause.args.get("method")
    return (
        not goes_by_names and on in (None, exp.true()) and kind in ("", "CROSS", "INNER", "OUTER")
    )


def _makes_totals(group: Node) -> bool:
    return bool(group.find(exp.Rollup, exp.Cube, exp.GroupingSets) or group.args.get("totals"))


def _clauses_on_rows(node: Node) -> Iterator[Node]:
    """Such as WHERE, GROUP BY, DISTINCT, LIMIT and TABLESAMPLE, and whatever else is not known."""
    for key, clause in node.args.items():
        if clause and key not in _HARMLESS and not _keeps_every_row(clause):
            yield clause if isinstance(clause, exp.Expr) else node


def _keeps_every_row(clause: Node) -> bool:
    """A fence, or an export's guard: `WHERE NOT EXISTS (SELECT a, b FROM .. WHERE 1 = 0)`."""
    match clause:
        case exp.Limit() | exp.Offset():
            # Exports have these to keep an engine from merging two layers.
            idle = "ALL" if type(clause) is exp.Limit else "0"
            return clause.text("expression").upper() == idle and not clause.args.get("offset")
        case exp.Where(this=exp.Not(this=exp.Exists(this=exp.Select() as select))):
            parts = {key for key, value in select.args.items() if value}
            return (
                parts == {"expressions", "from_", "joins", "where"}
                and all(isinstance(column, exp.Column) for column in select.expressions)
                and select.args["where"].this.sql(comments=False) == "1 = 0"
            )
    return False

"""A query: the column that decides, the columns that it reads, and what it does to rows."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import count
from typing import Any, NamedTuple

from sqlglot import exp

from rulebridge._support.diagnostics import listing, quote
from rulebridge.formats.reading.draft import Draft
from rulebridge.formats.reading.source import Refused
from rulebridge.formats.sql.reader.nodes import MEANS, Node, bare, decides, too_large
from rulebridge.formats.sql.reader.script import Script
from rulebridge.formats.sql.vocabulary import DIALECTS

PREDICTION = re.compile(r"(?i)prediction(_\d+)?")
RULE = re.compile(r"(?i)rule(_\d+)?")
_BESIDE_PREDICTION = re.compile(rf"{RULE.pattern}|(?s:(probability|votes)_.*)")
#: SQL Server's tools write these above a view.
_USUAL_SETTINGS = ("SET ANSI_NULLS ON", "SET QUOTED_IDENTIFIER ON")
_MOST_TABLES = 200
_PASS_ON = "select the columns from one table, under their own names"
#: The parts of a SELECT, a subquery or a table that leave its rows as they are. `Query` follows
#: FROM, WITH and each JOIN by itself.
_HARMLESS = {
    *("this", "db", "catalog", "alias", "expressions", "from_", "with_", "joins", "into"),
    *("order", "sort", "cluster", "distribute", "windows", "hint"),
}
#: Functions that make one row of many, or many of one.
_RESHAPING = (exp.AggFunc, exp.UDTF, exp.GenerateSeries)


@dataclass(frozen=True, eq=False)
class _Select:
    """A SELECT, and what it reads from: by lower-case name, a subquery or None for a table."""

    select: Node
    sources: Mapping[str, "_Select | None"]


class _Selected(NamedTuple):
    """A column of a SELECT. Its name is empty if it has none."""

    name: str
    node: Node
    scope: _Select


class Query:
    def __init__(self, script: Script, draft: Draft) -> None:
        self._draft = draft
        #: The parts of the query by which it may not give one row for each row of its table.
        self.row_changes: list[Node] = []
        self._origins: dict[str, str] = {}
        #: By a node's id, its size once each column is replaced by what it stands for.
        self._sizes: dict[int, int] = {}
        self._largest = 100_000 + 10 * len(script.tokens)
        self._tables = count(1)
        statement = _statement(script)
        if isinstance(statement, exp.Query) and not _is_score_table(statement):
            self.name, self.decision = self._decision(self._scope(statement, {}))
        else:
            self.name, self.decision = statement.alias, bare(statement.unalias())
            for column in self.decision.find_all(exp.Column):
                self._note_table(column)

    def _scope(self, query: Node, named: Mapping[str, tuple[Node, Any]]) -> _Select:
        """`named` has the common table expressions in sight, each with those that it sees."""
        select = query.unnest()
        if not isinstance(select, exp.Select) or select.args.get("laterals"):
            raise Refused(select, "only a plain SELECT can be read", _PASS_ON)
        if not select.args.get("from_"):
            raise Refused(select, "this SELECT has no FROM", "check that the file is complete")
        named = dict(named)
        for cte in select.ctes:
            named[cte.alias.lower()] = (cte, dict(named))
        self.row_changes += _row_changes(query)
        sources: dict[str, _Select | None] = {}
        for clause in (select.args["from_"], *select.args.get("joins", ())):
            table, sight = clause.this, named
            if next(self._tables) > _MOST_TABLES:
                raise Refused(table, "this query reads too many tables", _PASS_ON)
            if beside := _lateral(clause):
                self.row_changes += _row_changes(beside)
                sources[table.alias.lower()] = _Select(beside, dict(sources))
                continue
            if isinstance(clause, exp.Join):
                self.row_changes.append(clause)
            self.row_changes += _clauses_on_rows(table)
            inner: Node = None
            if isinstance(table, exp.Subquery):
                inner = table
            elif isinstance(table, exp.Table) and not table.db and table.name.lower() in named:
                inner, sight = named[table.name.lower()]
            renames = table.alias_column_names or (inner and inner.alias_column_names)
            reshapes = table.args.get("pivots") or table.args.get("joins")
            if renames or reshapes or not isinstance(table, exp.Table | exp.Subquery):
                raise Refused(table, "cannot follow the columns through this", _PASS_ON)
            sources[table.alias_or_name.lower()] = inner and self._scope(inner.this, sight)
        return _Select(select, sources)

    def _decision(self, scope: _Select) -> tuple[str, Node]:
        columns = list(self._columns(scope))
        wanted = (self._draft.source.target or "").lower()
        found = [each for each in columns if wanted and each.name.lower() == wanted]
        if not found:
            found = [each for each in columns if decides(self._followed(each))]
        # An export's other columns decide too, but its prediction stands for them all.
        predictions = [each for each in columns if PREDICTION.fullmatch(each.name)]
        others = [each.name for each in found if not PREDICTION.fullmatch(each.name)]
        is_export = len(predictions) == 1 and all(map(_BESIDE_PREDICTION.fullmatch, others))
        if is_export and wanted not in map(str.lower, others):
            found = predictions
        if not found:
            message = "no column of this query is a CASE"
            raise Refused(scope.select, message, "name the column that decides with --target")
        if len(found) > 1:
            names = listing([quote(each.name or "(unnamed)") for each in found], 8)
            help = "name the one to read with --target"
            raise Refused(found[1].node, f"several columns decide something: {names}", help)
        (decision,) = found
        self._link(decision.node, decision.scope)
        return decision.name, bare(decision.node)

    def _columns(self, scope: _Select) -> Iterator[_Selected]:
        """The columns that a SELECT spells out, or that its `*` takes from a subquery."""
        for column in scope.select.expressions:
            if not _is_star(column):
                name = column.alias_or_name if isinstance(column, exp.Alias | exp.Column) else ""
                yield _Selected(name, column.unalias(), scope)
                continue
            star = column.find(exp.Star)
            if any(value for key, value in star.args.items() if key != "except_"):
                raise Refused(column, "cannot follow the columns through this `*`", _PASS_ON)
            dropped = {each.name.lower() for each in star.args.get("except_") or ()}
            for name, inner in scope.sources.items():
                if inner and column.text("table").lower() in ("", name):
                    for each in self._columns(inner):
                        if each.name.lower() not in dropped:
                            yield each

    def _followed(self, column: _Selected) -> Node:
        """The expression that a column stands for, through any number of subqueries."""
        while isinstance(column.node, exp.Column):
            definition = self._definition(column.node, column.scope)
            if definition is None:
                break
            column = definition
        return column.node

    def _definition(self, column: Node, scope: _Select) -> _Selected | None:
        """What a subquery has under the name of a column."""
        name, table = column.name.lower(), column.table.lower()
        if table and table not in scope.sources:
            message = f"{quote(column.table)} is no table of this query"
            raise Refused(column, message, "select a field of a structure as a column first")
        found = [
            each
            for source, inner in scope.sources.items()
            if inner and table in ("", source)
            for each in self._columns(inner)
            if each.name.lower() == name
        ]
        if len(found) > 1:
            raise Refused(column, f"several columns are called {quote(column.name)}", _PASS_ON)
        return found[0] if found else None

    def _link(self, node: Node, scope: _Select) -> None:
        """Point each column in `node` at what it stands for."""
        if id(node) in self._sizes:
            return
        aliases = {
            each.alias.lower(): each.this
            for each in scope.select.expressions
            if isinstance(each, exp.Alias) and each.this is not node
        }
        definitions: dict[tuple[str, str], _Selected | None] = {}
        size = 0
        for column in node.walk():
            size += 1
            if type(column) is not exp.Column:
                continue
            key = column.table, column.name
            if key not in definitions:
                definitions[key] = self._checked(column, scope, aliases)
            if found := definitions[key]:
                column.meta[MEANS] = found.node
                size += self._sizes[id(found.node)]
        if size > self._largest:
            raise too_large(node)
        self._sizes[id(node)] = size

    def _checked(
        self, column: Node, scope: _Select, aliases: Mapping[str, Node]
    ) -> _Selected | None:
        """The definition of a column, once it is clear that the name can mean nothing else."""
        name = quote(column.name)
        if found := self._definition(column, scope):
            _, node, own = found
            self._link(node, own)
            if isinstance(bare(node), exp.Column) and bare(node).name == column.name:
                return found
            if _mentions(node, column.name) and any(map(_is_star, own.select.expressions)):
                raise Refused(node, f"several columns are called {name}", "rename this one")
            if not isinstance(bare(node), exp.Column) and _adds_nulls(scope, own):
                message = f"{name} is worked out before an outer join or a grouping"
                raise Refused(column, message, "work it out in the same SELECT as the CASE")
            return found
        sibling = None if column.table else aliases.get(column.name.lower())
        known = self._draft.columns.known(column.name)
        if sibling and not known and not _mentions(sibling, column.name):
            message = f"{name} may be a column of the table, or the one that this SELECT makes"
            raise Refused(column, message, "write it with its table, or make it in a subquery")
        if len(scope.sources) > 1:
            self._note_table(column)
        return None

    def _note_table(self, column: Node) -> None:
        """Rules know a column by its name alone."""
        table = column.table.lower()
        if table and self._origins.setdefault(column.name.lower(), table) != table:
            message = f"two tables have a column called {quote(column.name)}"
            raise Refused(column, message, "join them in a table with distinct names first")


def _statement(script: Script) -> Node:
    settings = [DIALECTS[script.dialect].without_compiling or "", *_USUAL_SETTINGS]

    def is_harmless(statement: Node) -> bool:
        if isinstance(statement, exp.Set | exp.Command):
            return _words(statement.sql(comments=False)) in map(_words, settings)
        return isinstance(statement, exp.Drop | exp.Use | exp.Semicolon)

    statements = [each for each in script.statements if not is_harmless(each)]
    if not statements:
        raise Refused(None, "there is no CASE here", "check the file and its format")
    if len(statements) > 1:
        help = "keep only the query or view that decides"
        raise Refused(statements[1], "there is more than one statement", help)
    (statement,) = statements
    if isinstance(statement, exp.Create) and isinstance(statement.expression, exp.Query):
        if statement.this.expressions:
            raise Refused(statement, "this list renames the columns", "name them with AS instead")
        return statement.expression
    return statement


def _lateral(clause: Node) -> Node | None:
    """The SELECT of `, LATERAL (SELECT ..)`, if it only adds columns to each row."""
    table = clause.this
    if not isinstance(table, exp.Lateral) or table.alias_column_names:
        return None
    select = table.this.unnest()
    parts = [key for node in (clause, select) for key, value in node.args.items() if value]
    adds = parts == ["this", "expressions"] and not any(map(_is_star, select.expressions))
    return select if adds and isinstance(select, exp.Select) else None


def _words(code: str) -> list[str]:
    return re.findall(r"\w+", code.lower())


def _is_score_table(query: Node) -> bool:
    """Transact-SQL's bare expression for the highest score is a subquery."""
    source = query.unnest().args.get("from_")
    return isinstance(query, exp.Subquery) and bool(source) and isinstance(source.this, exp.Values)


def _is_star(column: Node) -> bool:
    return isinstance(column.this if isinstance(column, exp.Column) else column, exp.Star)


def _mentions(node: Node, name: str) -> bool:
    return any(column.name.lower() == name.lower() for column in node.find_all(exp.Column))


def _adds_nulls(scope: _Select, inner: _Select) -> bool:
    """Whether a column of `inner` may turn NULL on its way up to `scope`."""
    if scope is inner:
        return False
    clauses = scope.select.args
    joins = clauses.get("joins", ())
    outer_sides = {join.side for join in joins if join.side}
    for position, source in enumerate(scope.sources.values()):
        if source and inner in _within(source):
            # A left join never pads the first table.
            padded = bool(outer_sides - {"LEFT"} if position == 0 else outer_sides)
            return padded or bool(clauses.get("group")) or _adds_nulls(source, inner)
    return False


def _within(scope: _Select) -> Iterator[_Select]:
    yield scope
    for source in scope.sources.values():
        if source:
            yield from _within(source)


def _row_changes(query: Node) -> Iterator[Node]:
    """What may change the rows in one SELECT and its brackets, but not in what it reads from."""
    while isinstance(query, exp.Subquery):
        yield from _clauses_on_rows(query)
        query = query.this
    yield from _clauses_on_rows(query)
    for column in query.expressions:
        # A function that the parser does not know may be of either kind.
        kinds = _RESHAPING if decides(column) else (*_RESHAPING, exp.Anonymous)
        for node in column.walk(prune=_gives_one_value):
            if isinstance(node, kinds):
                yield node


def _clauses_on_rows(node: Node) -> Iterator[Node]:
    """Such as WHERE, GROUP BY, DISTINCT, LIMIT and TABLESAMPLE, and whatever else is not known."""
    for key, clause in node.args.items():
        if clause and key not in _HARMLESS and not _keeps_every_row(clause):
            yield clause if isinstance(clause, exp.Expr) else node


def _keeps_every_row(clause: Node) -> bool:
    """An export's guard on names: `WHERE NOT EXISTS (SELECT a, b FROM .. WHERE 1 = 0)`."""
    match clause:
        case exp.Where(this=exp.Not(this=exp.Exists(this=exp.Select() as select))):
            parts = {key for key, value in select.args.items() if value}
            return (
                parts == {"expressions", "from_", "joins", "where"}
                and all(isinstance(column, exp.Column) for column in select.expressions)
                and select.args["where"].this.sql(comments=False) == "1 = 0"
            )
    return False


def _gives_one_value(node: Node) -> bool:
    return isinstance(node, exp.Window | exp.Subquery | exp.Select)

"""What each name in an expression stands for. Only what is asked for is linked."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from sqlglot import exp

from rulebridge._support.diagnostics import quote
from rulebridge.formats.reading.draft import Draft
from rulebridge.formats.reading.source import Refused
from rulebridge.formats.sql.reader.constants import TIMESTAMPS, cast_domain, constant
from rulebridge.formats.sql.reader.nodes import CASTS, MEANS, Meaning, Node, Role, Type
from rulebridge.formats.sql.reader.places import TooLarge, shown, too_large
from rulebridge.formats.sql.reader.script import Script
from rulebridge.formats.sql.reader.shapes import is_clock
from rulebridge.formats.sql.reader.tables import Gives, Item, Table, Tables
from rulebridge.formats.sql.vocabulary import DIALECTS, LAYER

#: A definition of these alone only tidies a column, and is no step.
_TIDYING = (exp.Column, exp.Paren, exp.Coalesce, exp.Nullif, exp.Null, exp.DataType, exp.Identifier)
#: Values that come from other rows.
_BEYOND_THE_ROW = (
    *(exp.AggFunc, exp.Window, exp.Filter),
    *(exp.WithinGroup, exp.IgnoreNulls, exp.RespectNulls),
)
#: The longest chain of definitions that use each other.
_DEEPEST = 1000


class Found(NamedTuple):
    """Where a name leads: to an item, or else to a stored column."""

    item: Item | None
    #: The last column on the way, which has the spelling of a stored one.
    column: Node
    #: The alias of each joined table on the way.
    route: tuple[str, ...]
    is_padded: bool = False
    #: Whether the file does not say which of several joined tables has it.
    is_vague: bool = False
    #: Whether what stands before its name is no table, as with a field of a structure.
    is_field: bool = False
    #: Whether it is an alias in the same SELECT, which a stored column of that name would hide.
    is_doubtful: bool = False


class Links:
    """`role_of` gives the role of an item that is part of an export, and None for any other."""

    def __init__(
        self, script: Script, draft: Draft, tables: Tables, role_of: Callable[[Item], Role | None]
    ) -> None:
        self._script, self._columns, self._tables = script, draft.columns, tables
        self._role_of = role_of
        #: The table whose row is read by those that have no rows of their own.
        self.outer: Table | None = None
        self._defined: dict[tuple[Item, tuple[str, ...]], Meaning] = {}
        self._linked: set[Item] = set()
        self._largest = 100_000 + 10 * len(script.tokens)
        self._depth = 0
        self.has_lateral_aliases = not script.sure or DIALECTS[script.dialect].has_lateral_aliases

    def followed(self, item: Item) -> Item:
        """The item that defines a column, through any renamings."""
        while self._role_of(item) is not Role.STEP:
            node = item.node.unnest() if type(item.node) is exp.Paren else item.node
            inner = self._scalar(node, item.table)
            if type(node) is exp.Column:
                inner = self._found(node, item, ()).item
            if inner is None:
                break
            item = inner
        return item

    def defined(self, item: Item, route: tuple[str, ...] = ()) -> Meaning:
        """An item's meaning, with each name in it linked. If that fails, it has a `fault`."""
        if (item, route) in self._defined:
            return self._defined[item, route]
        # A table that is joined twice gives two values.
        node = item.node.copy() if item in self._linked else item.node
        self._linked.add(item)
        meaning = self._defined[item, route] = Meaning(item.name, node, Role.STEP, route, item)
        if self._depth > _DEEPEST or len(self._defined) > self._largest // 10:
            raise too_large(node)
        self._depth += 1
        try:
            self._link(meaning, item)
            meaning.role = self._role_of(item) or (Role.INLINE if _only_tidies(node) else Role.STEP)
        except TooLarge:
            raise
        except Refused as refusal:
            meaning.fault = refusal
        self._depth -= 1
        return meaning

    def _link(self, meaning: Meaning, item: Item) -> None:
        known: dict[object, Meaning] = {}
        for node in meaning.node.walk(bfs=False, prune=_is_one_value):
            meaning.size += 1
            self._script.check(node)
            if isinstance(node, exp.Cast) and node.to.this is Type.FLOAT and not self._script.sure:
                node.to.set("this", Type.DOUBLE)
                meaning.caveats["in some databases this cast rounds to 32 bits"] = node
            if type(node) is exp.Column:
                key = node.db, node.table, node.name, node.this.args.get("quoted")
                if key not in known:
                    known[key] = self._meaning(node, item, meaning)
                found = known[key]
            elif inner := self._scalar(node, item.table):
                found = self.defined(inner, meaning.route)
                found.role = Role.STEP if found.fault else Role.INLINE
            elif is_clock(node):
                name = "current_date" if type(node) is exp.CurrentDate else "current_timestamp"
                found = Meaning(name, node, Role.INPUT)
                found.fault = Refused(node, "rules have no clock, and know only days", "")
            elif is_beyond_the_row(node):
                found = Meaning(shown(node, None), node, Role.INPUT, meaning.route)
                found.fault = Refused(node, "rules see one row alone", "")
            else:
                continue
            node.meta[MEANS] = found
            meaning.uses[found] = None
            meaning.size += found.size if found.role is Role.INLINE else 0
        if meaning.size > self._largest:
            raise too_large(meaning.node)

    def _scalar(self, node: Node, table: Table) -> Item | None:
        """The column of a subquery that works on the row around it."""
        if type(node) is not exp.Subquery or is_score_table(node):
            return None
        inner = self._tables.of(node, table.sight)
        if not inner.is_one_row or inner.stars or len(inner.items) != 1 or inner.row_changes:
            return None
        if not table.is_one_row:
            self.outer = table
        return inner.items[0]

    def _meaning(self, column: Node, item: Item, user: Meaning) -> Meaning:
        if not isinstance(column.this, exp.Identifier):
            raise Refused(column, "this is not a column", "name one column")
        found = self._found(column, item, user.route)
        if found.is_doubtful and not self._columns.source.columns:
            message = (
                f"{quote(column.name)} is read as the column that this SELECT makes, though the "
                "database would prefer one of that name in the table"
            )
            user.caveats[message] = column
        if found.item is None:
            parts = found.column.parts if found.is_field else [found.column]
            name = ".".join(part.name for part in parts)
            return Meaning(name, found.column, Role.INPUT, found.route, is_vague=found.is_vague)
        if not found.is_padded:
            return self.defined(found.item, found.route)
        meaning = Meaning(found.item.name, found.item.node, Role.INPUT, found.route, found.item)
        meaning.fault = Refused(column, "it is worked out before an outer join or ROLLUP", "")
        return meaning

    def _found(self, column: Node, item: Item, route: tuple[str, ...]) -> Found:
        """Follow a column of `item` until something defines it."""
        found = self._step_down(Found(item, column, route))
        while found.item and type(found.item.node) is exp.Column:
            if self._role_of(found.item) is Role.STEP:
                break
            below = self._step_down(found._replace(column=found.item.node))
            found = below._replace(is_doubtful=below.is_doubtful or found.is_doubtful)
        return found

    def _step_down(self, start: Found) -> Found:
        assert start.item is not None
        table, column = start.item.table, start.column
        name, qualifier = column.name.lower(), column.table.lower()
        if not table.sources and not table.is_one_row:  # an expression without a query
            return Found(None, column, (qualifier,) if qualifier else (), is_vague=not qualifier)
        aliases = [qualifier] if qualifier else list(table.sources)
        if _best(table, aliases, name)[0] is Gives.NO and table.is_one_row and self.outer:
            table = self.outer
            aliases = [qualifier] if qualifier else list(table.sources)
        if qualifier and qualifier not in table.sources:
            if LAYER.fullmatch(qualifier):
                message = f"{quote(column.table)} is no table of this query"
                raise Refused(column, message, "check that the file is complete")
            return Found(None, column, start.route, is_field=True)
        gives = _best(table, aliases, name)[0]
        if not qualifier and (sibling := self._lateral_alias(start.item, column, gives)):
            return start._replace(item=sibling, is_doubtful=bool(gives))
        return _within(table, aliases, start)

    def _lateral_alias(self, item: Item, column: Node, gives: Gives) -> Item | None:
        """An earlier column of the same SELECT, unless a source is known to have the name."""
        earlier = item.table.named.get(column.name.lower())
        if not (earlier and self.has_lateral_aliases) or gives is Gives.SURELY:
            return None
        sibling, items = earlier[0], item.table.items
        if mentions(sibling.node, column.name) or item not in items[items.index(sibling) + 1 :]:
            return None
        known = {name.lower() for name in self._columns.all_known()}
        return None if gives and column.name.lower() in known else sibling


def needed(roots: Iterable[Meaning]) -> list[Meaning]:
    """These and all that they use, each after those that it uses."""
    found: dict[Meaning, None] = {}

    def visit(meaning: Meaning) -> None:
        if meaning not in found:
            for used in () if meaning.fault or meaning.role is Role.INPUT else meaning.uses:
                visit(used)
            found[meaning] = None

    for root in roots:
        visit(root)
    return list(found)


def _within(table: Table, aliases: Sequence[str], start: Found) -> Found:
    """Look for a column in some sources of a table, and on through each `*`."""
    column, route, is_padded = start.column, start.route, start.is_padded
    name = column.name.lower()
    while True:
        gives, best = _best(table, aliases, name)
        if name in table.shared and len(best) > 1:
            if best[0] in table.padded:
                return Found(None, column, route)
            del best[1:]
        if gives is Gives.SURELY and len(best) > 1:
            raise _ambiguous(column)
        if len(best) != 1:
            return Found(None, column, route, is_vague=True)
        source = table.sources[best[0]]
        route += (best[0],) if table.joins and not source.is_one_row else ()
        is_padded = is_padded or best[0] in table.padded
        if source.is_stored:
            return Found(None, column, route)
        table, aliases = source, source.starred(name)
        if items := table.named.get(name):
            is_repeat = aliases and not items[0].passes_on and mentions(items[0].node, name)
            if is_repeat or any(own.node != items[0].node for own in items[1:]):
                raise _ambiguous(items[0].node, column)
            return start._replace(item=items[0], route=route, is_padded=is_padded)


def _best(table: Table, aliases: Iterable[str], name: str) -> tuple[Gives, list[str]]:
    """The sources that are likeliest to have a column."""
    giving = {
        alias: table.sources[alias].gives(name) for alias in aliases if alias in table.sources
    }
    gives = max(giving.values(), default=Gives.NO)
    return gives, [alias for alias, own in giving.items() if own is gives and own]


def _ambiguous(place: Node, column: Node = None) -> Refused:
    message = f"several columns are called {quote((column or place).name)}"
    return Refused(place, message, "rename one, or write it with its table")


def mentions(node: Node, name: str) -> bool:
    return any(column.name.lower() == name.lower() for column in node.find_all(exp.Column))


def is_score_table(query: Node) -> bool:
    """Transact-SQL's expression for the highest score is a subquery."""
    source = query.unnest().args.get("from_")
    return isinstance(query, exp.Subquery) and bool(source) and isinstance(source.this, exp.Values)


def is_beyond_the_row(node: Node) -> bool:
    """With two arguments, `min` and `max` are SQLite's functions of one row."""
    has_two = isinstance(node, exp.Min | exp.Max) and (node.expressions or node.args.get("count"))
    return isinstance(node, _BEYOND_THE_ROW) and not has_two


def _is_one_value(node: Node) -> bool:
    if isinstance(node, exp.Subquery | exp.Select):
        return not is_score_table(node if isinstance(node, exp.Subquery) else node.parent or node)
    return type(node) is exp.Column or isinstance(node, exp.Order) or is_beyond_the_row(node)


def _only_tidies(node: Node) -> bool:
    def is_constant(part: Node) -> bool:
        return not isinstance(part, _TIDYING) and constant(part) is not None

    def tidies(part: Node) -> bool:
        if isinstance(part, CASTS):
            return bool(cast_domain(part)) or (
                type(part) is exp.Cast and part.to.this in TIMESTAMPS
            )
        return isinstance(part, _TIDYING)

    return all(tidies(part) or is_constant(part) for part in node.walk(prune=is_constant))

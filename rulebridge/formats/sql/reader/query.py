"""A query: the column that decides, the steps that it needs, and what it does to rows."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from sqlglot import exp

from rulebridge._support.diagnostics import listing, quote
from rulebridge.formats.reading.draft import Draft
from rulebridge.formats.reading.source import Refused
from rulebridge.formats.sql.reader.comments import StepTag
from rulebridge.formats.sql.reader.links import Links, is_score_table, needed
from rulebridge.formats.sql.reader.nodes import Meaning, Node, Role
from rulebridge.formats.sql.reader.places import edge
from rulebridge.formats.sql.reader.script import Script
from rulebridge.formats.sql.reader.shapes import decides
from rulebridge.formats.sql.reader.tables import Item, Table, Tables
from rulebridge.formats.sql.vocabulary import DIALECTS, LAYER, PART

PREDICTION = re.compile(r"(?i)prediction(_\d+)?")
RULE = re.compile(r"(?i)rule(_\d+)?")
_BESIDE_PREDICTION = re.compile(rf"{RULE.pattern}|(?s:(probability|votes)_.*)")
#: SQL Server's tools write these above a view.
_USUAL_SETTINGS = ("SET ANSI_NULLS ON", "SET QUOTED_IDENTIFIER ON")
#: Functions that make one row of many, or many of one.
_RESHAPING = (exp.AggFunc, exp.UDTF, exp.GenerateSeries)
_MOST_LISTED = 40


class Query:
    def __init__(self, script: Script, draft: Draft, tags: Sequence[StepTag]) -> None:
        self._wanted = (draft.source.target or "").lower()
        self._tables = Tables()
        self._links = Links(script, draft, self._tables, self._role_of)
        self._has_title = script.title is not None
        self._root = root = self._outermost(_statement(script))
        #: The tables that reach the result. Subqueries in its columns are not among them.
        self._read_from = list(self._tables.built.values())
        self._result = root.result()
        predictions = [item for item in self._result if PREDICTION.fullmatch(item.name)]
        is_expression = root.is_one_row or not (root.sources or root.is_stored)
        # In SQLite's exports, only subqueries read the layers.
        ctes = [
            self._tables.named(name, root.sight) for name in root.sight if LAYER.fullmatch(name)
        ]
        self._layers = {own: None for own in (*ctes, *self._read_from) if _is_layer(own)}
        # A step of an export may be called `prediction_2`.
        is_clear = len(predictions) == 1 or self._has_title or self._layers
        self._prediction = predictions[0] if predictions and is_clear else None
        has_layers = self._layers and (self._prediction or is_expression)
        #: Whether it is the export of a whole rule base.
        self.is_base = bool(has_layers or (self._has_title and tags))
        #: The tag above each step of such an export.
        self.tags = self._placed(tags) if self.is_base else {}
        self._links.has_lateral_aliases &= not self.is_base
        if self.is_base and self._prediction:
            column = self._prediction
            self._links.outer = column.table
        else:
            column = root.items[0] if is_expression and len(root.items) == 1 else self._chosen()
        #: The name of the column that decides, and its meaning.
        self.name, self.main = column.name, self._defined(column)
        self.main.role = Role.STEP
        #: The steps of an export, which are read whether or not the main decision uses them.
        self.others = list(self._exported_steps()) if self.is_base else []

    def _outermost(self, statement: Node) -> Table:
        if not isinstance(statement, exp.Query) or is_score_table(statement):
            table = Table("")
            table.add(statement.alias, statement.unalias())
            return table
        if isinstance(statement, exp.Select) and not statement.args.get("from_"):
            raise Refused(statement, "this SELECT has no FROM", "check that the file is complete")
        return self._tables.of(statement, {})

    def _placed(self, tags: Sequence[StepTag]) -> dict[Item, StepTag]:
        items = (i for t in (self._root, *self._tables.built.values()) for i in t.items)
        starts = {place.start: item for item in items if (place := edge(item.node))}
        offsets = sorted(starts)
        following = ((bisect_left(offsets, tag.offset), tag) for tag in tags)
        return {starts[offsets[at]]: tag for at, tag in following if at < len(offsets)}

    def _role_of(self, item: Item) -> Role | None:
        """An export says which of its names are steps."""
        if not self.is_base:
            is_export = self._has_title or self._prediction
            return Role.INLINE if is_export and _BESIDE_PREDICTION.fullmatch(item.name) else None
        if item in self.tags:
            return Role.STEP
        if item.table in self._layers and not item.passes_on:
            return Role.INLINE if own_name(item).lower().startswith(PART) else Role.STEP
        return None

    def _exported_steps(self) -> Iterator[Meaning]:
        added = self._prediction.table.items if self._prediction else []
        in_layers = (item for layer in self._layers for item in layer.items)
        for item in [*(own for own in in_layers if self._role_of(own) is Role.STEP), *added]:
            if item not in self.tags and item in added and _BESIDE_PREDICTION.fullmatch(item.name):
                continue
            defining = self._links.followed(item)
            if type(defining.node) is exp.Column and self._role_of(defining) is not Role.STEP:
                continue
            meaning = self._links.defined(defining)
            meaning.role = Role.STEP
            if item in added and item is not self._prediction:
                meaning.name = item.name
            elif defining.table in self._layers:
                meaning.name = own_name(defining)
            yield meaning

    def is_optional(self, step: Meaning) -> bool:
        """Whether it may become an input, if rules cannot work it out."""
        is_exported = step.item in self.tags or (self.is_base and step.item.table in self._layers)
        return step is not self.main and not is_exported

    def probabilities(self) -> list[tuple[str, Meaning]]:
        """The columns of an export that hold them, each without its prefix."""
        return [
            (item.name.partition("_")[2], self._defined(item))
            for item in (self._prediction.table.items if self._prediction else ())
            if item.name.lower().startswith("probability_") and item not in self.tags
        ]

    def _chosen(self) -> Item:
        """The column that the user names, or else the only CASE that feeds no other."""
        wanted = self._wanted
        if wanted and not any(wanted in table.named for table in self._read_from):
            # It may be in a CTE that only a WHERE reads, or nothing.
            for name in self._root.sight:
                self._tables.named(name, self._root.sight)
            self._read_from = list(self._tables.built.values())
        inner = [item for table in self._read_from for item in table.items]
        for items in (self._result, inner) if wanted else ():
            named = [own for own in items if wanted in (own.name.lower(), full_name(own).lower())]
            if found := self._deciding(named) or (named if items is inner else []):
                return self._only(found, found)
        found = self._deciding(self._result)
        # An export's other columns decide too, but its prediction stands for them all.
        others = (own.name for own in found if own is not self._prediction)
        if self._prediction and all(map(_BESIDE_PREDICTION.fullmatch, others)):
            return self._prediction
        if not (every := self._deciding([*found, *inner])):
            raise self._no_case(inner)
        found = found or every
        if len(found) > 1 and not wanted:
            used = needed(use for own in found for use in self._defined(own).uses)
            fed = {meaning.item for meaning in used}
            found = [own for own in found if self._links.followed(own) not in fed]
        return self._only(found, every)

    def _defined(self, item: Item) -> Meaning:
        return self._links.defined(self._links.followed(item))

    def _deciding(self, items: Iterable[Item]) -> list[Item]:
        """Those that are a CASE. Of several that are the same one, the first."""
        found: dict[object, Item] = {}
        for item in items:
            with suppress(Refused):
                if decides((defining := self._links.followed(item)).node):
                    # The branches of a UNION may repeat a column word for word.
                    found.setdefault((defining.table.title, defining.name, defining.node), item)
        return list(found.values())

    def _only(self, found: Sequence[Item], every: Sequence[Item]) -> Item:
        if len(found) == 1:
            return found[0]
        counts = Counter(own.name.lower() for own in every)
        names = [
            full_name(self._links.followed(own)) if counts[own.name.lower()] > 1 else own.name
            for own in every
        ]
        listed = listing([quote(name or "(unnamed)") for name in names], _MOST_LISTED)
        help = "name the one to read with --target"
        raise Refused(found[1].node, f"several columns decide something: {listed}", help)

    def _no_case(self, items: Sequence[Item]) -> Refused:
        if inside := next(filter(None, (item.node.find(exp.Case) for item in items)), None):
            message = "this CASE stands inside an aggregate or a window function"
            return Refused(inside, message, "give it a column of its own in a CTE")
        place = items[0].node if items else None
        help = "name the column that decides with --target"
        return Refused(place, "no column of this query is a CASE", help)

    def row_changes(self, read: Iterable[Meaning]) -> Iterator[Node]:
        """The parts of the query by which it may not give one row for each row of its table."""
        understood = {meaning.item for meaning in read if meaning.role is not Role.INPUT}
        for table in self._read_from:
            yield from table.row_changes
            for item in table.items:
                # A function that the parser does not know may be of either kind.
                is_known = self.is_base or item in understood or decides(item.node)
                kinds = _RESHAPING if is_known else (*_RESHAPING, exp.Anonymous)
                parts = item.node.walk(prune=_gives_one_value)
                yield from (node for node in parts if isinstance(node, kinds))


def own_name(item: Item) -> str:
    """Without the name of its layer, which some exports put before it."""
    return re.sub(rf"(?i)^{re.escape(item.table.title)}_", "", item.name)


def _is_layer(table: Table) -> bool:
    """People call their CTEs `step1` too, but not all the columns in them."""
    own = [item for item in table.items if not item.passes_on]
    is_marked = table.is_one_row or any(own_name(item) != item.name for item in own)
    return bool(LAYER.fullmatch(table.title)) and is_marked


def full_name(item: Item) -> str:
    return f"{item.table.title}.{item.name}" if item.table.title else item.name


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


def _words(code: str) -> list[str]:
    return re.findall(r"\w+", code.lower())


def _gives_one_value(node: Node) -> bool:
    return isinstance(node, exp.Window | exp.Subquery | exp.Select)

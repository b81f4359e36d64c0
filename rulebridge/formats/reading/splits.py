"""A tree of two-way splits as a rule for each leaf, with that leaf's counts.

A rule has one condition for each column on its path, so it can be read, moved or deleted without
regard to the others. `simplify` makes a short list of them.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from rulebridge.formats.reading.decisions import Outcome
from rulebridge.formats.reading.draft import Draft
from rulebridge.model import And, Compare, Condition, Missing, OneOf, Or, Value
from rulebridge.model.tidy import ALWAYS, tidy
from rulebridge.model.value_set import ValueSet, passes

#: One value of a column. None is the missing one.
Point = Value | None


@dataclass(frozen=True)
class Split:
    """`goes_left` and `others` give None where the tree refuses a row, so any side will do."""

    column: str
    #: Positions in the list of nodes, after this one's.
    left: int
    right: int
    #: For a missing value, and for each value that the tree singles out in this column.
    goes_left: Callable[[Point], bool | None]
    #: The same for all other values, or the upper bound of those that go left.
    others: Compare | bool | None


Node = Split | Outcome


class _Others(Enum):
    """What a node's rules must do with the values that the tree does not single out."""

    TAKE = auto()
    LEAVE = auto()
    #: The tree refuses them.
    EITHER = auto()


@dataclass(frozen=True)
class _Region:
    """The values of one column that a node's rules must take, and those that they must leave."""

    column: str
    taken: tuple[Point, ...]
    barred: tuple[Point, ...] = ()
    others: _Others = _Others.TAKE
    #: The range to which the path has narrowed the others. Those outside it must be left.
    span: ValueSet = ValueSet(starts_inside=True)  # noqa: RUF009

    @property
    def is_empty(self) -> bool:
        return not self.taken and self.others is not _Others.TAKE

    def side(self, split: Split, ways: Sequence[bool | None], *, left: bool) -> "_Region":
        """What goes one way at a split. `ways` says whether each of `taken` goes left."""
        going: dict[bool | None, list[Point]] = {True: [], False: [], None: []}
        for point, way in zip(self.taken, ways, strict=True):
            going[way].append(point)
        others, span = self.others, self.span
        if others is _Others.TAKE:
            others, span = self._others_after(split.others, left=left)
        barred = (*self.barred, *going[not left])
        return _Region(self.column, tuple(going[left]), barred, others, span)

    def _others_after(self, way: Compare | bool | None, *, left: bool) -> tuple[_Others, ValueSet]:
        if way is None:
            return _Others.EITHER, self.span
        # scikit-learn sends only the missing value right with the threshold infinity.
        if isinstance(way, Compare) and passes(way, math.inf) == passes(way, -math.inf):
            way = passes(way, math.inf)
        if not isinstance(way, Compare):
            return _Others.TAKE if way is left else _Others.LEAVE, self.span
        span = self.span & (ValueSet.of(way) if left else ~ValueSet.of(way))
        return (_Others.LEAVE, self.span) if span.is_empty else (_Others.TAKE, span)

    def condition(self) -> Condition:
        bounds = self.span.bounds(self.column)
        taken, barred = _present(self.taken), _present(self.barred)
        if bounds:
            barred = tuple(value for value in barred if value in self.span)
        if not (barred or bounds or self.others is _Others.LEAVE):
            return Missing(self.column, negated=True) if None in self.barred else ALWAYS
        parts: list[Condition] = []
        may_list_barred = self.others is _Others.EITHER and not bounds
        if self.others is _Others.TAKE or (may_list_barred and len(barred) < len(taken)):
            exclusions = [OneOf(self.column, barred, negated=True)] if barred else []
            parts.append(And((*bounds, *exclusions)))
            taken = tuple(value for value in taken if value not in self.span) if bounds else ()
        if taken:
            parts.append(OneOf(self.column, taken))
        if None in self.taken:
            parts.append(Missing(self.column))
        return Or(tuple(parts))


def add_tree(draft: Draft, nodes: Sequence[Node], points: Mapping[str, Sequence[Value]]) -> None:
    """The last leaf is the default. `points` are the values that splits single out, by column."""
    *rules, (_, last) = _rules(nodes, points)
    for condition, outcome in rules:
        draft.rule(condition, outcome)
    draft.default(last)


def _rules(
    nodes: Sequence[Node], points: Mapping[str, Sequence[Value]]
) -> Iterator[tuple[Condition, Outcome]]:
    # A stack, since a tree may be deeper than Python's recursion limit.
    pending: list[tuple[int, dict[str, _Region]]] = [(0, {})]
    while pending:
        position, path = pending.pop()
        node = nodes[position]
        if isinstance(node, Outcome):
            counts = tuple((label, as_count(rows)) for label, rows in node.counts if rows)
            condition = tidy(And(tuple(region.condition() for region in path.values())))
            yield condition, replace(node, counts=counts)
            continue
        name = node.column
        region = path.get(name) or _Region(name, (*points.get(name, ()), None))
        ways = list(map(node.goes_left, region.taken))
        for child, left in ((node.right, False), (node.left, True)):
            own = region.side(node, ways, left=left)
            if not own.is_empty:
                pending.append((child, path | {name: own}))


def _present(points: tuple[Point, ...]) -> tuple[Value, ...]:
    return tuple(point for point in points if point is not None)


def as_count(rows: float) -> float:
    """Without the noise that arithmetic on shares and weights leaves."""
    rows = float(f"{rows:.12g}")
    return int(rows) if rows.is_integer() else float(f"{rows:.7g}")

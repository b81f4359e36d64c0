"""A tree of two-way splits as a rule for each leaf, with that leaf's counts.

A rule has one condition for each column on its path, so it can be read, moved or deleted without
regard to the others. `simplify` makes a short list of them.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import compress, filterfalse
from typing import Any, cast

from rulebridge.formats.reading.draft import Draft, Outcome
from rulebridge.model import And, Compare, Condition, Missing, OneOf, Op, Or, Value
from rulebridge.model.tidy import ALWAYS, tidy

#: One value of a column. None is the missing one.
Point = Value | None
#: A place on the number line: just below a number, or just above it.
_Cut = tuple[float, bool]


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
    INSIDE = auto()
    BARRED = auto()
    #: The tree refuses them.
    FREE = auto()


@dataclass(frozen=True)
class _Region:
    """The values of one column that a node's rules must take, and those that they must leave."""

    column: str
    inside: tuple[Point, ...]
    barred: tuple[Point, ...] = ()
    others: _Others = _Others.INSIDE
    #: The others are barred where these fail.
    bounds: tuple[Compare, ...] = ()
    #: The cuts between which they lie, as `bounds` say.
    above: _Cut = (-math.inf, False)
    below: _Cut = (math.inf, True)

    @property
    def is_empty(self) -> bool:
        return not self.inside and self.others is not _Others.INSIDE

    def side(
        self, others: Compare | bool | None, ways: Sequence[bool | None], *, left: bool
    ) -> "_Region":
        """What goes one way at a split. `ways` are those of `inside`."""
        taken, rest = (
            tuple(compress(self.inside, [way is side for way in ways])) for side in (left, not left)
        )
        own = replace(self, inside=taken, barred=self.barred + rest)
        if self.others is not _Others.INSIDE:
            return own
        if isinstance(others, Compare):
            cut = cast(float, others.value), others.op is Op.LE
            if self.above < cut < self.below:
                kept = [bound for bound in self.bounds if _is_upper(bound) != left]
                if left:
                    return replace(own, bounds=(*kept, others), below=cut)
                return replace(
                    own, bounds=(*kept, replace(others, op=others.op.negated)), above=cut
                )
            others = cut >= self.below
        if others is None:
            return replace(own, others=_Others.FREE)
        return own if others is left else replace(own, others=_Others.BARRED)

    def condition(self) -> Condition:
        inside, barred = _present(self.inside), _present(self.barred)
        if self.bounds:
            barred = tuple(filter(self._in_bounds, barred))
        bars_a_value = barred or self.bounds or self.others is _Others.BARRED
        if not bars_a_value:
            return Missing(self.column, negated=True) if None in self.barred else ALWAYS
        parts: list[Condition] = []
        if self.others is _Others.INSIDE or (
            self.others is _Others.FREE and not self.bounds and len(barred) < len(inside)
        ):
            parts.append(And((*self.bounds, *[OneOf(self.column, barred, True)] * bool(barred))))
            inside = tuple(filterfalse(self._in_bounds, inside)) if self.bounds else ()
        parts += [OneOf(self.column, inside)] * bool(inside)
        return Or((*parts, *[Missing(self.column)] * (None in self.inside)))

    def _in_bounds(self, point: Any) -> bool:
        return all(bound.op.holds(point, bound.value) for bound in self.bounds)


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
        ways = list(map(node.goes_left, region.inside))
        for child, left in ((node.right, False), (node.left, True)):
            if not (own := region.side(node.others, ways, left=left)).is_empty:
                pending.append((child, path | {name: own}))


def _present(points: tuple[Point, ...]) -> tuple[Value, ...]:
    gap = points.index(None) if None in points else len(points)
    return cast(tuple[Value, ...], points[:gap] + points[gap + 1 :])


def _is_upper(bound: Compare) -> bool:
    return bound.op in (Op.LT, Op.LE)


def as_count(rows: float) -> float:
    """Without the noise that arithmetic on shares and weights leaves."""
    rows = float(f"{rows:.12g}")
    return int(rows) if rows.is_integer() else float(f"{rows:.7g}")

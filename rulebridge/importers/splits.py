"""A tree of two-way splits as a short first-match list.

The rules of one side of a split come first, so those of the other side need not mention it. Each
rule then has one condition for each column, however often its path tests that column.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import compress, filterfalse
from typing import Any, cast

from rulebridge.ast import And, Compare, Condition, Missing, OneOf, Op, Or, Value, tests_in
from rulebridge.ast.tidy import ALWAYS, tidy
from rulebridge.importers.draft import Draft, Outcome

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
    #: Earlier rules have taken them, or they do not occur.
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
    #: The cuts between which they lie, whether `bounds` say so or earlier rules see to it.
    above: _Cut = (-math.inf, False)
    below: _Cut = (math.inf, True)

    @property
    def is_empty(self) -> bool:
        return not self.inside and self.others is not _Others.INSIDE

    def sides(
        self, others: Compare | bool | None, ways: Sequence[bool | None], *, left_first: bool
    ) -> tuple["_Region", "_Region"]:
        """The side whose rules come first, and the other one. `ways` are those of `inside`."""
        taken, rest = (
            tuple(compress(self.inside, [way is side for way in ways]))
            for side in (left_first, not left_first)
        )
        first = replace(self, inside=taken, barred=self.barred + rest)
        second = replace(self, inside=rest)
        if self.others is not _Others.INSIDE:
            return first, second
        if isinstance(others, Compare):
            cut = cast(float, others.value), others.op is Op.LE
            if self.above < cut < self.below:
                kept = [own for own in self.bounds if _is_upper(own) != left_first]
                if left_first:
                    return replace(first, bounds=(*kept, others), below=cut), replace(
                        second, above=cut
                    )
                lower = replace(others, op=others.op.negated)
                return replace(first, bounds=(*kept, lower), above=cut), replace(second, below=cut)
            others = cut >= self.below
        if others is None:
            return replace(first, others=_Others.FREE), replace(second, others=_Others.FREE)
        if others is left_first:
            return first, replace(second, others=_Others.FREE)
        return replace(first, others=_Others.BARRED), second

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
        return all(
            bound.op in (Op.LE, Op.GE)
            if point == bound.value
            else (point < bound.value) == _is_upper(bound)
            for bound in self.bounds
        )


def add_tree(draft: Draft, nodes: Sequence[Node], points: Mapping[str, Sequence[Value]]) -> None:
    """Add a rule for each leaf. `points` are the values that the splits single out, by column."""
    for condition, outcome in _rules(*_pruned(nodes), points):
        if condition == ALWAYS:
            draft.default(outcome)
        else:
            draft.rule(condition, outcome)


def _pruned(nodes: Sequence[Node]) -> tuple[list[Node], list[int]]:
    """With each subtree of one class as a leaf, and the number of leaves under each node."""
    pruned, leaves = list(nodes), [1] * len(nodes)
    for position, node in reversed(list(enumerate(nodes))):
        if not isinstance(node, Split):
            continue
        left, right = pruned[node.left], pruned[node.right]
        if isinstance(left, Outcome) and isinstance(right, Outcome) and left.label == right.label:
            counts: Counter[Value] = Counter()
            for leaf in (left, right):
                counts.update(cast(dict[Value, int], dict(leaf.counts)))
            pruned[position] = replace(left, counts=tuple(counts.items()))
        else:
            leaves[position] = leaves[node.left] + leaves[node.right]
    return pruned, leaves


def _rules(
    nodes: Sequence[Node], leaves: Sequence[int], points: Mapping[str, Sequence[Value]]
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
        orders = [
            list(zip(children, region.sides(node.others, ways, left_first=left_first), strict=True))
            for left_first, children in (
                (True, (node.left, node.right)),
                (False, (node.right, node.left)),
            )
        ]
        order = min(orders, key=lambda sides: _cost(sides[0][1], leaves[sides[0][0]]))
        pending += [(child, path | {name: own}) for child, own in order[::-1] if not own.is_empty]


def _cost(region: _Region, rules: int) -> tuple[int, int, int]:
    """The tests that it takes to put a side first. Of equals, the plainer one is cheaper."""
    tests = list(tests_in(region.condition()))
    return rules * len(tests), len(tests), sum(getattr(test, "negated", 0) for test in tests)


def _present(points: tuple[Point, ...]) -> tuple[Value, ...]:
    gap = points.index(None) if None in points else len(points)
    return cast(tuple[Value, ...], points[:gap] + points[gap + 1 :])


def _is_upper(bound: Compare) -> bool:
    return bound.op in (Op.LT, Op.LE)


def as_count(rows: float) -> float:
    """Without the noise that arithmetic on shares and weights leaves."""
    rows = float(f"{rows:.12g}")
    return int(rows) if rows.is_integer() else float(f"{rows:.7g}")

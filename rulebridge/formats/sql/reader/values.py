"""What an expression may come to, case by case, and the conditions that follow from that."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from sqlglot import exp

from rulebridge.formats.reading.absorption import both
from rulebridge.formats.sql.reader.nodes import Node, Refused, cast_domain, outside, too_large
from rulebridge.model import (
    And,
    AtLeast,
    Condition,
    Domain,
    Member,
    Op,
    Or,
    Value,
    domain_of,
    tests_in,
)
from rulebridge.model.retyping import as_domain
from rulebridge.model.tidy import ALWAYS, NEVER, complement

#: In one comparison, once the CASEs inside it are spelt out.
MOST_TESTS = 20_000
_WHOLE = {exp.DataType.Type.INT, exp.DataType.Type.BIGINT}


@dataclass(frozen=True, slots=True)
class Cell:
    """A column's value, and what the code around the column makes of it."""

    name: str
    #: What it is cast to.
    domain: Domain | None = None
    hides_blanks: bool = False
    marked: bool = False
    #: Whether its text compares exactly, whatever the column's collation.
    is_exact: bool = False


@dataclass(frozen=True, slots=True)
class Points:
    """`base`, and the weights of the members that hold."""

    base: int
    members: tuple[Member, ...]

    def compared(self, op: Op, bound: float) -> Condition:
        reaches = AtLeast(math.ceil(bound) - self.base, self.members)
        exceeds = AtLeast(math.floor(bound) + 1 - self.base, self.members)
        if op in (Op.GE, Op.GT):
            return reaches if op is Op.GE else exceeds
        if op is Op.EQ:
            return And((reaches, complement(exceeds)))
        return complement(self.compared(op.negated, bound))


#: None is NULL.
Leaf = Cell | Points | Value | None
#: The first case whose condition holds gives the value. The last one always holds.
Cases = Sequence[tuple[Condition, Leaf]]


def within(condition: Condition, cases: Cases) -> Cases:
    return [(both([condition, own]), leaf) for own, leaf in cases]


def where(cases: Cases, test: Callable[[Leaf], Condition], node: Node) -> Condition:
    """True exactly where the value passes `test`."""
    if len(cases) == 1:
        return test(cases[0][1])
    passed_over: list[Condition] = []
    ways: list[Condition] = []
    room = MOST_TESTS
    for condition, leaf in cases:
        passes = test(leaf)
        if (way := both([*passed_over, condition, passes]) if passes != NEVER else NEVER) != NEVER:
            ways.append(way)
            if (room := room - _size(way)) < 0:
                raise too_large(node)
        if passes != ALWAYS:
            if _size(condition) > MOST_TESTS:
                raise too_large(node)
            passed_over.append(complement(condition))
    return ways[0] if len(ways) == 1 else Or(tuple(ways))


def total(addends: Iterable[tuple[int, Cases]], node: Node) -> Cases:
    """The sum of some multiples of whole numbers. One NULL makes it NULL."""
    base, members, nulls = 0, [], []
    for factor, cases in addends:
        nulls.append(where(cases, lambda leaf: ALWAYS if leaf is None else NEVER, node))
        amounts = {}
        for _, leaf in cases:
            if isinstance(leaf, int) or (isinstance(leaf, float) and leaf.is_integer()):
                amounts[leaf] = factor * int(leaf)
            elif leaf is not None:
                raise outside(node, "a sum of whole points")
        base += (least := min(amounts.values(), default=0))
        members += [
            Member(where(cases, _is(own), node), amount - least)
            for own, amount in amounts.items()
            if amount > least
        ]
    unknown = [(null, None) for null in nulls if null != NEVER]
    return [*unknown, (ALWAYS, Points(base, tuple(members)))]


def cast(leaf: Leaf, node: Node) -> Leaf:
    domain = cast_domain(node)
    if isinstance(leaf, Cell):
        if domain and leaf.domain in (None, domain):
            return replace(leaf, domain=domain)
    elif isinstance(leaf, int | Points) and isinstance(node, exp.Cast) and node.to.this in _WHOLE:
        return leaf if isinstance(leaf, Points) else int(leaf)
    elif leaf is None or (
        not isinstance(leaf, Points) and domain and domain_of(as_domain(leaf, domain)) is domain
    ):
        return leaf
    raise Refused(node, "this cast may change the value", "leave it out, or cast in the table")


def _is(value: Leaf) -> Callable[[Leaf], Condition]:
    return lambda leaf: ALWAYS if leaf == value else NEVER


def _size(condition: Condition) -> int:
    return sum(1 for _ in islice(tests_in(condition), MOST_TESTS + 1))

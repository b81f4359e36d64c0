"""What an expression may come to, case by case, and the conditions that follow from that."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from sqlglot import exp

from rulebridge.formats.reading.lowering import MOST_TESTS, count_tests
from rulebridge.formats.reading.source import Refused
from rulebridge.formats.sql.reader.constants import WHOLE_TYPES, cast_domain
from rulebridge.formats.sql.reader.nodes import Node
from rulebridge.formats.sql.reader.places import outside, too_large
from rulebridge.model import Condition, Domain, Member, Value, domain_of
from rulebridge.model.conditions import any_of
from rulebridge.model.retyping import as_domain
from rulebridge.model.tidy import ALWAYS, NEVER, always_if, both, complement


@dataclass(frozen=True, slots=True)
class WrappedColumn:
    """The value of a column, a step or a formula, and what the code around it makes of it."""

    name: str
    #: What it is cast to. With ANY, it only tells whether the value is missing.
    domain: Domain | None = None
    #: Whether empty text and NaN are turned into NULL.
    hides_blanks: bool = False
    #: Whether a mark is put after its text, so that final spaces count.
    marked: bool = False
    #: Whether its text compares exactly, whatever the column's collation.
    is_exact: bool = False
    #: Whether it is a step or a formula, whose value is as it is in rules.
    is_computed: bool = False

    def within(self, guard: "WrappedColumn") -> "WrappedColumn":
        return replace(
            self,
            domain=guard.domain,
            hides_blanks=self.hides_blanks or guard.hides_blanks,
            marked=guard.marked,
            is_exact=self.is_exact or guard.is_exact,
        )


@dataclass(frozen=True, slots=True)
class Points:
    """A sum: `base`, plus the weights of the members that hold."""

    base: int
    members: tuple[Member, ...]


#: None is NULL.
Leaf = WrappedColumn | Points | Value | None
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
    size = 0
    for condition, value in cases:
        passes = test(value)
        way = NEVER if passes == NEVER else both([*passed_over, condition, passes])
        if way != NEVER:
            ways.append(way)
            size += count_tests(way)
            if size > MOST_TESTS:
                raise too_large(node)
        # Where a case always passes, later ones need not keep its rows out.
        if passes != ALWAYS:
            if count_tests(condition) > MOST_TESTS:
                raise too_large(node)
            passed_over.append(complement(condition))
    return any_of(ways)


def total(addends: Iterable[tuple[int, Cases]], node: Node) -> Cases:
    """The sum of some multiples of whole numbers. One NULL makes it NULL."""
    base = 0
    members: list[Member] = []
    nulls: list[tuple[Condition, Leaf]] = []
    for factor, cases in addends:
        if (is_null := _where_equal(cases, None, node)) != NEVER:
            nulls.append((is_null, None))
        amounts = {}
        for _, leaf in cases:
            if isinstance(leaf, int) or (isinstance(leaf, float) and leaf.is_integer()):
                amounts[leaf] = factor * int(leaf)
            elif leaf is not None:
                raise outside(node, "a sum of whole points")
        # Weights must be positive, so each counts from the least amount.
        least = min(amounts.values(), default=0)
        base += least
        for value, amount in amounts.items():
            if amount > least:
                members.append(Member(_where_equal(cases, value, node), amount - least))
    return [*nulls, (ALWAYS, Points(base, tuple(members)))]


def _where_equal(cases: Cases, value: Leaf, node: Node) -> Condition:
    return where(cases, lambda leaf: always_if(leaf == value), node)


def cast(leaf: Leaf, node: Node) -> Leaf:
    """The value after a cast, which must leave it as it is."""
    domain = cast_domain(node)
    is_to_whole = isinstance(node, exp.Cast) and node.to.this in WHOLE_TYPES
    if leaf is None:
        return None
    if isinstance(leaf, WrappedColumn):
        if domain and leaf.domain in (None, domain):
            return replace(leaf, domain=domain)
    elif isinstance(leaf, Points):
        if is_to_whole or domain is Domain.NUMBER:
            return leaf
    elif isinstance(leaf, int) and (is_to_whole or domain is Domain.NUMBER):
        return int(leaf)
    elif domain and domain_of(as_domain(leaf, domain)) is domain:
        return as_domain(leaf, domain)
    raise Refused(node, "this cast may change the value", "leave it out, or cast in the table")

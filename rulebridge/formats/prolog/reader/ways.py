"""The ways in which a goal may succeed, in the order that Prolog finds them.

A goal is never false or unknown. In each row, it succeeds once for each way whose tests hold.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from rulebridge.formats.prolog.reader.terms import Term, Variable, subterms
from rulebridge.formats.prolog.reader.values import Bindings, Unsure, shape
from rulebridge.formats.reading.formulas import divisors, formulas_in, without_guards
from rulebridge.formats.reading.lowering import MOST_TESTS, count_tests
from rulebridge.formats.reading.overlap import first_overlap, space_of
from rulebridge.formats.reading.source import Misfit
from rulebridge.model import Condition, Inline, Missing, OneOf, Predicate, Test, map_tests
from rulebridge.model.tidy import ALWAYS, NEVER, always_if, both, complement, either, tidy


@dataclass(frozen=True, eq=False)
class Unless:
    """Holds where the tests of an earlier way, which a cut or an `->` commits to, do not."""

    tests: Tests
    #: What holds before both.
    before: Tests

    @cached_property
    def condition(self) -> Condition:
        present = {t.attribute for t in self.before if isinstance(t, Missing) and t.negated}

        def settled(test: Test) -> Condition:
            if isinstance(test, Missing) and _is_present(test.attribute, present):
                return always_if(test.negated)
            return test

        return tidy(map_tests(complement(plain(joined(self.tests))), settled))


Tests = tuple[Condition | Unless, ...]


class Way(NamedTuple):
    """One success of a goal: the tests that a row must pass, and the variables that are bound."""

    tests: Tests
    bound: Bindings
    #: This is no success. It says that where its tests hold, a cut bars the ways after it.
    is_cut: bool = False

    def where(self, condition: Condition) -> list[Way]:
        if condition == NEVER:
            return []
        return [self if condition == ALWAYS else Way((*self.tests, condition), self.bound)]

    def binding(self, variable: Variable, value: Term) -> Way:
        return Way(self.tests, {**self.bound, variable: value})

    def since(self, start: Way) -> Tests:
        return self.tests[len(start.tests) :]


START = Way((), {})


def _is_present(name: str, present: set[str]) -> bool:
    """Whether a name or a comparison has a value wherever the `present` names have."""
    if not isinstance(name, Inline) or not isinstance(name.definition, Predicate):
        return name in present
    divides = any(any(divisors(formula)) for formula in formulas_in(name.definition))
    return not divides and present.issuperset(name.as_let.uses)


def joined(tests: Tests) -> Condition:
    return both(test.condition if isinstance(test, Unless) else test for test in tests)


def plain(condition: Condition) -> Condition:
    """Without the guards that its formulas imply."""
    return without_guards(tidy(_limited(condition)))


def _limited(condition: Condition) -> Condition:
    """Helpers that each use the next one twice would double a condition at each level."""
    if count_tests(condition) > MOST_TESTS:
        raise Misfit(f"written out, this has more than {MOST_TESTS:,} tests", "simplify it")
    return condition


def after_cuts(ways: Iterable[Way], start: Way) -> list[Way]:
    """The successes among `ways`, each kept from the rows in which a cut before it was passed."""
    barred: Tests = ()
    successes = []
    for way in ways:
        if not way.is_cut:
            tests = (*start.tests, *barred, *way.since(start)) if barred else way.tests
            successes.append(Way(tests, way.bound))
        elif not way.since(start):
            break
        else:
            barred += (Unless(way.since(start), start.tests),)
    return successes


def first(ways: Sequence[Way], start: Way) -> list[Way]:
    """Keep each way from the rows in which an earlier one holds, as once/1 does."""
    if len(ways) < 2 or _listing([way.since(start) for way in ways]):
        return list(ways)
    cut = (each for way in ways for each in (way, way._replace(is_cut=True)))
    return after_cuts(cut, start)


def failing(ways: Sequence[Way], start: Way) -> list[Way]:
    """The way on from `start` where none of `ways` holds."""
    if not ways:
        return [start]
    tests = _any_of([way.since(start) for way in ways])
    return [Way((*start.tests, Unless(tests, start.tests)), start.bound)] if tests else []


def succeeding(ways: Sequence[Way], start: Way) -> Condition:
    """Where one of `ways` holds, given that `start` does."""
    return joined(_any_of([way.since(start) for way in ways])) if ways else NEVER


def in_turn(each: Sequence[Tests]) -> list[Tests]:
    """Drop each `Unless` that the order implies, in a list where the first that holds decides."""
    return [kept for kept, _ in _shortened(each)]


def _shortened(each: Sequence[Tests]) -> Iterator[tuple[Tests, int]]:
    """Yield the tests without each `Unless` of an earlier member, and how many those were.

    Ways that branched from one another share their test objects, so identity is enough.
    """
    earlier: set[tuple[int, ...]] = set()
    for tests in each:
        kept: Tests = ()
        excluded = set()
        for test in tests:
            if isinstance(test, Unless) and (other := tuple(map(id, kept + test.tests))) in earlier:
                excluded.add(other)
            else:
                kept += (test,)
        earlier.add(tuple(map(id, kept)))
        yield kept, len(excluded)


def _any_of(each: Sequence[Tests]) -> Tests:
    """Join alternatives with `or`. The tests that they all start with stay in front."""
    if len(each) == 1:
        return each[0]
    each = in_turn(each)
    shared = next(
        (n for n, tests in enumerate(zip(*each, strict=False)) if len(set(map(id, tests))) > 1),
        min(map(len, each)),
    )
    rest = [tests[shared:] for tests in each]
    condition = _listing(rest) or _limited(either(map(joined, rest)))
    return each[0][:shared] if condition == ALWAYS else (*each[0][:shared], condition)


def _listing(each: Sequence[Tests]) -> OneOf | None:
    """One test for them all, if each asks one attribute for values of its own, as a table does."""
    sets = [own[0] for own in each if len(own) == 1 and isinstance(own[0], OneOf)]
    if len(sets) < len(each) or any(s.negated or s.attribute != sets[0].attribute for s in sets):
        return None
    values = tuple(value for own in sets for value in own.values)
    return OneOf(sets[0].attribute, values) if len(set(values)) == len(values) else None


def are_exclusive(each: Sequence[Tests]) -> bool:
    """Whether no row passes two of them. Where that cannot be proven, it is taken that one does."""
    excluded = (count for _, count in _shortened(each))
    if all(count == position for position, count in enumerate(excluded)) or _listing(each):
        return True
    # Each formula and each step is taken as a column of its own.
    columns: dict[str, str] = {}

    def as_column(test: Test) -> Condition:
        return replace(test, attribute=columns.setdefault(test.attribute, f"c{len(columns)}"))

    space, normal = space_of([map_tests(tidy(joined(own)), as_column) for own in each])
    return first_overlap(space.circuit, list(enumerate(map(space.holds, normal)))) is None


def merged(ways: list[Way], start: Way, later: Sequence[Term], counted: bool) -> list[Way]:
    """Merge neighbouring ways that agree on the variables in the `later` terms.

    Where each success is `counted`, they must also exclude each other.
    """
    if len(ways) < 2:
        return ways
    groups = _agreeing(ways)
    if len(groups) > 1:
        used = {part for term in later for part in subterms(term) if isinstance(part, Variable)}
        groups = _agreeing(
            way._replace(bound={**start.bound, **_reached(used, way.bound)}) for way in ways
        )
    result: list[Way] = []
    for group, bound in groups:
        each = [way.since(start) for way in group]
        if len(group) == 1 or (counted and not are_exclusive(each)):
            result += group
        else:
            result.append(Way((*start.tests, *_any_of(each)), bound))
    return result


def _reached(used: Iterable[Variable], bound: Bindings) -> Bindings:
    """Keep only the bindings that the `used` variables lead to."""
    kept: dict[Variable, Term] = {}
    waiting = list(used)
    while waiting:
        variable = waiting.pop()
        if variable in bound and variable not in kept:
            kept[variable] = bound[variable]
            waiting += (part for part in subterms(bound[variable]) if isinstance(part, Variable))
    return kept


def _agreeing(ways: Iterable[Way]) -> list[tuple[list[Way], Bindings]]:
    """Group the neighbours whose bindings do not conflict. A cut stands alone."""
    groups: list[tuple[list[Way], Bindings]] = []
    for way in ways:
        if groups and not way.is_cut and not groups[-1][0][0].is_cut:
            group, bound = groups[-1]
            if all(agree(bound[v], way.bound[v]) for v in bound.keys() & way.bound.keys()):
                group.append(way)
                groups[-1] = group, one_or_other(bound, way.bound)
                continue
        groups.append(([way], way.bound))
    return groups


def agree(one: Term, other: Term) -> bool:
    values = [own.value if isinstance(own, Unsure) else own for own in (one, other)]
    return values[0] is values[1] or shape(values[0]) == shape(values[1])


def one_or_other(one: Bindings, other: Bindings) -> Bindings:
    """What is known of the variables when either may be the case."""
    known = {**one, **other}
    for variable, value in known.items():
        if variable not in one or variable not in other:
            known[variable] = value if isinstance(value, Unsure) else Unsure(variable, value)
        elif not agree(one[variable], value):
            known[variable] = Unsure(variable, None)
        elif isinstance(one[variable], Unsure):
            known[variable] = one[variable]
    return known

"""From the distances that code works out, back to the `like` rule that has them."""

import math
from collections import defaultdict
from collections.abc import Mapping

from rulebridge._support.diagnostics import quote
from rulebridge.model import (
    And,
    Attribute,
    Between,
    Compare,
    Condition,
    Gap,
    Kind,
    Like,
    Missing,
    OneOf,
    Op,
    Or,
    Similarity,
    Term,
    Trait,
    all_of,
    canonical,
    conjuncts,
    normalise,
    similarity,
    tests_in,
)
from rulebridge.model.tidy import ALWAYS, NEVER, tidy


class NoSuchRule(Exception):
    """No rule has these distances. The arguments are the cause and a hint."""


def like_from(code: Similarity, attributes: Mapping[str, Attribute]) -> Condition | Like:
    """The rule whose normal form is `code`. An edit may have left numbers that fit no rule."""
    required = ALWAYS if code.required is None else tidy(code.required)
    if not code.terms and (code.threshold or required == ALWAYS):
        return required  # it too scores 1 where it holds, and -1 elsewhere
    by_attribute: dict[frozenset[str], list[Condition]] = defaultdict(list)
    for part in conjuncts(required):
        by_attribute[frozenset(test.attribute for test in tests_in(part))].append(part)
    traits = [_crisp(all_of(parts), None, attributes) for parts in by_attribute.values()]
    traits += [_trait(term, attributes) for term in code.terms]
    cells = all(t.weight == 1 and _is_cell(t.condition) for t in traits)
    return Like(tuple(traits), code.threshold, exemplar=cells and code.threshold == 1)


def _is_cell(condition: Condition) -> bool:
    return isinstance(condition, OneOf) and len(condition.values) == 1 and not condition.negated


def _trait(term: Term, attributes: Mapping[str, Attribute]) -> Trait:
    first, cost = term.cases[0]
    if cost == 0 and len(term.cases) == 1:
        return _crisp(tidy(first), term.weight, attributes)
    trait = Trait(_allowed(cost) if isinstance(cost, Gap) else tidy(first), term.weight)
    name = _attribute(trait.condition)
    if isinstance(cost, Gap) and attributes[name].range is None:
        help = f"bring back the comment that declares it, like `@attribute {name}: number 0..100`"
        raise NoSuchRule(f"the range of {quote(name)} is not declared", help)
    (right,) = similarity(Like((trait,)), attributes).terms or (None,)
    if right is None or _costs(right, attributes) != _costs(term, attributes):
        scale = right and right.cases[0][1]
        wanted = f"use {scale.widest!r} for the widest gap, or " if isinstance(scale, Gap) else ""
        raise NoSuchRule(
            f"the distances for {quote(name)} do not fit its declared range or levels",
            f"{wanted}make this change in the rules and export them again",
        )
    return trait


def _crisp(condition: Condition, weight: int | None, attributes: Mapping[str, Attribute]) -> Trait:
    """A member that holds or does not. A test for missing values keeps it from being graded."""
    if condition in (ALWAYS, NEVER):
        return Trait(condition, weight)
    attribute = attributes[_attribute(condition)]
    terms = similarity(Like((Trait(condition),)), attributes).terms
    graded = any(len(term.cases) > 1 or term.cases[0][1] != 0 for term in terms)
    unranged = attribute.kind is Kind.NUMBER and attribute.range is None
    guarded = any(isinstance(test, Missing) for test in tests_in(condition))
    if not guarded and (not terms or (weight and (graded or unranged))):
        condition = And((Missing(attribute.name, negated=True), condition))
    return Trait(condition, weight)


def _attribute(condition: Condition) -> str:
    if len(names := {test.attribute for test in tests_in(condition)}) != 1:
        raise NoSuchRule("each part of a distance must test one attribute", "split this part")
    return names.pop()


def _costs(term: Term, attributes: Mapping[str, Attribute]) -> object:
    """A term, apart from how its conditions are spelt."""

    def listed(condition: Condition) -> object:
        normal = normalise(tidy(condition), attributes)
        return set(normal.values) if isinstance(normal, OneOf) else normal

    (_, first), *further = term.cases
    return first, [(listed(condition), cost) for condition, cost in further], term.weight


def _allowed(gap: Gap) -> Condition:
    """A strict bound is at distance 0 from its own value, so all come back inclusive."""

    def interval(low: float, high: float) -> Condition:
        if low == high:
            return OneOf(gap.attribute, (canonical(low),))
        if low == -math.inf:
            return Compare(gap.attribute, Op.LE, canonical(high))
        if high == math.inf:
            return Compare(gap.attribute, Op.GE, canonical(low))
        return Between(gap.attribute, canonical(low), Op.LE, Op.LE, canonical(high))

    return tidy(Or(tuple(interval(*each) for each in gap.intervals)))

"""From the arithmetic of an export under `closest`, back to the `like` rule that has it.

A reader translates its syntax into a formula. The functions here take that apart into a
`Similarity`, and `like_from` finds the rule once the attributes are known.
"""

import math
import sys
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction
from typing import Any

from rulebridge._support.diagnostics import quote
from rulebridge.formats.reading.source import Misfit, Refused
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
from rulebridge.model.distances import relative_similarity
from rulebridge.model.formulas import (
    Call,
    Choice,
    Formula,
    Function,
    Negative,
    Number,
    Operation,
    Operator,
    Reference,
    Replaced,
)
from rulebridge.model.tidy import ALWAYS, NEVER, tidy

EXPORT_AGAIN = "make this change in the rules, and export them again"


def not_a_distance(origin: Any, expected: str = "the form that it was exported in") -> Refused:
    message = f"this is not a distance that a rule can have: expected {expected}"
    return Refused(origin, message, f"write it like its neighbours, or {EXPORT_AGAIN}")


def read_score(score: Formula) -> Similarity:
    """The reverse of `relative_similarity`."""
    match score:
        case Replaced(Operation(Operator.DIVIDE, (Negative(distance), _))):
            rule = read_distance(distance, Fraction(1))
        case Call(Function.MIN | Function.MAX, (covered, uncovered)):
            rule, distance = _read_quotient(covered)
            if _read_quotient(uncovered)[0] != rule:
                message = "the distance is written twice in this score, and the two differ"
                raise Refused(uncovered.origin, message, "make the same change in both places")
        case _:
            rule, distance = _read_quotient(score)
    if score != relative_similarity(rule, distance):
        raise _numbers_do_not_fit(score, rule.total)
    return rule


def _read_quotient(quotient: Formula) -> tuple[Similarity, Formula]:
    """The rule and the distance in `(reach - scale * distance) / divisor`."""
    match quotient:
        case Operation(
            Operator.DIVIDE,
            (
                Operation(
                    Operator.SUBTRACT, (reach, Operation(Operator.MULTIPLY, (scale, distance)))
                ),
                _,
            ),
        ):
            rule = _read_sum(distance)
            threshold = 1 - Fraction(round(_number(reach) / rule.total), _whole(scale))
            if not 0 <= threshold < 1:
                raise _numbers_do_not_fit(quotient, rule.total)
            return _with_threshold(rule, threshold), distance
    raise not_a_distance(quotient.origin, "a margin over a divisor")


def read_distance(distance: Formula, threshold: Fraction) -> Similarity:
    """The reverse of `distance_of`."""
    return _with_threshold(_read_sum(distance), threshold)


def _read_sum(distance: Formula) -> Similarity:
    """A rule with this distance, and a threshold of 1."""
    match distance:
        case Choice(((required, Operation(Operator.ADD) | Choice() as terms),), total):
            rule = Similarity(required, _read_terms(terms), Fraction(1))
            if total != Number(rule.total):
                raise _numbers_do_not_fit(total, rule.total)
            return rule
    return Similarity(None, _read_terms(distance), Fraction(1))


def _with_threshold(rule: Similarity, threshold: Fraction) -> Similarity:
    """A plain condition has the same distance as one member of weight 1 that holds or does not."""
    match rule:
        case Similarity(None, (Term(((condition, 0),), 1),)):
            if threshold == 1 or len(_attributes_in(condition)) > 1:
                return Similarity(condition, (), threshold)
    return replace(rule, threshold=threshold)


def _read_terms(total: Formula) -> tuple[Term, ...]:
    match total:
        case Number(0):
            return ()
        case Operation(Operator.ADD, (first, *others)):
            # Only the first operand may be a sum: elsewhere, one would be rounded differently.
            return *_read_terms(first), *map(read_cost, others)
    return (read_cost(total),)


def read_cost(cost: Formula) -> Term:
    """The reverse of `cost_of`."""
    match cost:
        case Choice(((guard, Operation(Operator.DIVIDE, (nearest, widest))),), weight):
            gap = _read_gap(nearest, _number(widest))
            present = Missing(gap.attribute, negated=True)
            if tidy(guard) != present:
                expected = f"a test that {quote(gap.attribute)} is not missing"
                raise not_a_distance(cost.origin, expected)
            return Term(((present, gap),), _whole(weight))
        case Choice(cases, weight) if cases:
            return Term(tuple((test, _number(value)) for test, value in cases), _whole(weight))
    raise not_a_distance(cost.origin, "a choice of costs that ends in a weight")


def _read_gap(nearest: Formula, widest: float) -> Gap:
    """`weight * min(gap, ..., widest)`, where a weight of 1 may be left out."""
    weight = 1
    match nearest:
        case Operation(Operator.MULTIPLY, (factor, nearest)):
            weight = _whole(factor)
    match nearest:
        case Call(Function.MIN, (*gaps, Number(limit))) if limit == widest:
            found = [_read_interval(gap) for gap in gaps]
            names = {name for name, _ in found}
            if len(names) == 1:
                return Gap(names.pop(), tuple(sorted(ends for _, ends in found)), widest, weight)
    raise not_a_distance(nearest.origin, f"the least of {widest!r} and gaps from one attribute")


def _read_interval(gap: Formula) -> tuple[str, tuple[float, float]]:
    """`abs(x - point)`, or `max(low - x, x - high, 0)` without a side that is open."""
    match gap:
        case Call(Function.ABS, (difference,)):
            name, low, high = _read_side(difference)
            point = high if low == -math.inf else low
            return name, (point, point)
        case Call(Function.MAX, (*differences, Number(0))) if differences:
            names, lows, highs = zip(*map(_read_side, differences), strict=True)
            if len(set(names)) == 1 and max(lows) <= min(highs):
                return names[0], (max(lows), min(highs))
    raise not_a_distance(gap.origin, "the size of a difference, or the greatest of some and 0")


def _read_side(difference: Formula) -> tuple[str, float, float]:
    """An attribute, and the ends of the interval in which a difference is not above 0."""
    match difference:
        case Operation(Operator.SUBTRACT, (Reference(name), high)):
            return name, -math.inf, _number(high)
        case Operation(Operator.SUBTRACT, (low, Reference(name))):
            return name, _number(low), math.inf
    raise not_a_distance(difference.origin, "the difference of an attribute and a number")


def _number(formula: Formula) -> float:
    if not isinstance(formula, Number) or not abs(formula.value) <= sys.float_info.max:
        raise not_a_distance(formula.origin, "a finite number")
    return float(formula.value)


def _whole(formula: Formula) -> int:
    number = _number(formula)
    if not 1 <= number < 2**63 or number % 1:
        raise Refused(formula.origin, "this must be a whole number above 0", EXPORT_AGAIN)
    return int(number)


def _numbers_do_not_fit(formula: Formula, total: int) -> Refused:
    message = f"the numbers in this score do not fit its weights, which add up to {total}"
    return Refused(formula.origin, message, EXPORT_AGAIN)


def like_from(code: Similarity, attributes: Mapping[str, Attribute]) -> Condition | Like:
    """The rule whose normal form is `code`. An edit may have left numbers that fit no rule."""
    match code:
        case Similarity(None, (Term(((condition, 0),), 1),)) if code.threshold < 1:
            # One required member has this distance too. It is the one meant if, with a weight, the
            # member would need a test for missing values to keep it from being graded.
            if _crisp(tidy(condition), 1, attributes).condition != tidy(condition):
                code = Similarity(condition, (), code.threshold)
    required = ALWAYS if code.required is None else tidy(code.required)
    if not code.terms and (code.threshold or required == ALWAYS):
        return required  # it too scores 1 where it holds, and -1 elsewhere
    by_attribute: dict[frozenset[str], list[Condition]] = defaultdict(list)
    for part in conjuncts(required):
        by_attribute[_attributes_in(part)].append(part)
    traits = [_crisp(all_of(parts), None, attributes) for parts in by_attribute.values()]
    traits += [_trait(term, attributes) for term in code.terms]
    is_row = all(trait.weight == 1 and _is_cell(trait.condition) for trait in traits)
    return Like(tuple(traits), code.threshold, exemplar=is_row and code.threshold == 1)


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
        raise Misfit(f"the range of {quote(name)} is not declared", help)
    expected = similarity(Like((trait,)), attributes).terms
    if expected and _comparable(expected[0], attributes) == _comparable(term, attributes):
        return trait
    help = "make this change in the rules and export them again"
    if expected and isinstance(gap := expected[0].cases[0][1], Gap):
        help = f"use {gap.widest!r} for the widest gap, or {help}"
    message = f"the distances for {quote(name)} do not fit its declared range or levels"
    raise Misfit(message, help)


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


def _attributes_in(condition: Condition) -> frozenset[str]:
    return frozenset(test.attribute for test in tests_in(condition))


def _attribute(condition: Condition) -> str:
    names = _attributes_in(condition)
    if len(names) != 1:
        raise Misfit("each part of a distance must test one attribute", "split this part")
    return min(names)


def _comparable(term: Term, attributes: Mapping[str, Attribute]) -> object:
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

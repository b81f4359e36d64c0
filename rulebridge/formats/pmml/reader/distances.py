"""A rule under `closest`, from the call of `relative` that scores it."""

import math
from fractions import Fraction

from rulebridge._support.diagnostics import quote
from rulebridge._support.xmltree import Element
from rulebridge.formats.pmml.reader.calls import Calls
from rulebridge.formats.pmml.reader.fields import MISSING
from rulebridge.formats.pmml.reader.schema import content
from rulebridge.model import Condition, Gap, Missing, Similarity, Term
from rulebridge.model.tidy import tidy


def similarity_of(calls: Calls, score: Element) -> Similarity:
    distance, *numbers = calls.arguments(score, "relative", 4)
    # `relative` calls it.
    calls.predicates.verify(Element("Apply", {"function": "scale"}, score.line, []))
    total, p, q = (calls.whole(x, least) for x, least in zip(numbers, (1, 0, 1), strict=True))
    if p > q or math.gcd(p, q) > 1:
        raise calls.unexpected(numbers[1], "a threshold from 0 to 1, in its lowest terms")
    required = None
    if calls.is_call(distance, "if"):
        condition, then, otherwise = calls.arguments(distance, "if", 3)
        # With a number after `then`, this is a term. One that is all or nothing means the same.
        is_plain = then.tag == "Constant" and calls.constant(then) == 0 and total == 1
        if is_plain or not (then.tag == "Constant" or calls.is_call(then, "/")):
            if calls.constant(otherwise) != total:
                raise calls.unexpected(otherwise, f"the rule's total weight, {total}")
            required, distance = _condition(calls, condition), then
    is_empty = distance.tag == "Constant" and calls.constant(distance) == 0
    terms = () if is_empty else tuple(_term(calls, term) for term in _addends(calls, distance))
    graded = Similarity(required, terms, Fraction(p, q))
    if graded.total != total:
        raise calls.unexpected(numbers[0], f"the sum of the rule's weights, {graded.total}")
    return graded


def _condition(calls: Calls, element: Element) -> Condition:
    return calls.predicates.state(element, True)


def _addends(calls: Calls, element: Element) -> list[Element]:
    """In the order in which they are added, which only a sum that comes first keeps."""
    arguments = content(element)
    if not calls.is_call(element, f"add{len(arguments)}"):
        return [element]
    return [*_addends(calls, arguments[0]), *arguments[1:]]


def _term(calls: Calls, element: Element) -> Term:
    choices = [calls.arguments(each, "if", 3) for each in calls.terms(element, "min")]
    weights = {calls.whole(otherwise, 1) for *_, otherwise in choices}
    if len(weights) != 1:
        raise calls.unexpected(element, "cases that all end in the same weight")
    cases: list[tuple[Condition, float | Gap]] = []
    for test, then, _ in choices:
        condition = _condition(calls, test)
        cost = calls.constant(then) if then.tag == "Constant" else _gap(calls, then)
        if isinstance(cost, Gap) and tidy(condition) != Missing(cost.attribute, negated=True):
            raise calls.unexpected(test, f"a test that {quote(cost.attribute)} is not missing")
        cases.append((condition, cost))
    return Term(tuple(cases), weights.pop())


def _gap(calls: Calls, element: Element) -> Gap:
    nearest, divisor = calls.arguments(element, "/", 2)
    weight, widest = 1, calls.constant(divisor)
    if calls.is_call(nearest, "*"):
        factor, nearest = calls.arguments(nearest, "*", 2)
        weight = calls.whole(factor, 1)
    gaps = calls.terms(nearest, "min")
    if len(gaps) < 2 or calls.constant(gaps.pop()) != widest:
        raise calls.unexpected(nearest, f"the least of some gaps and {widest!r}")
    references: list[Element] = []
    intervals = tuple(_interval(calls, gap, references) for gap in gaps)
    name, *others = dict.fromkeys(map(calls.reference, references))
    attribute = calls.file.draft.columns.declared.get(name)
    if others or not attribute or calls.predicates.where(references[0], MISSING) != Missing(name):
        raise calls.unexpected(nearest, "gaps from the value of one plain input")
    if attribute.range is None:
        help = 'give its DataField an `<Extension name="range" value="0..100"/>`'
        raise calls.file.error(element, f"the range of {quote(name)} is not declared", help)
    return Gap(name, intervals, widest, weight)


def _interval(calls: Calls, gap: Element, references: list[Element]) -> tuple[float, float]:
    """`abs(x - point)`, or `max(low - x, x - high, 0)` without the side that is open."""
    if calls.is_call(gap, "abs"):
        value, point = calls.arguments(calls.arguments(gap, "abs", 1)[0], "-", 2)
        references.append(value)
        return float(calls.constant(point)), float(calls.constant(point))
    sides = calls.terms(gap, "max")
    if len(sides) < 2 or calls.constant(sides.pop()) != 0:
        raise calls.unexpected(gap, "the greatest of some differences and 0")
    low, high = -math.inf, math.inf
    for left, right in (calls.arguments(side, "-", 2) for side in sides):
        if left.tag == "Constant":
            low = max(low, float(calls.constant(left)))
        else:
            high = min(high, float(calls.constant(right)))
        references.append(right if left.tag == "Constant" else left)
    return low, high

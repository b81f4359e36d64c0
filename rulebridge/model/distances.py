"""The arithmetic of `policy closest`, as formulas. `Similarity` explains the quantities."""

import math
from collections.abc import Callable
from functools import lru_cache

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
    sum_of,
)
from rulebridge.model.similarity import Gap, Similarity, Term


def cost_of(term: Term) -> Formula:
    """What one member adds to the distance."""
    cases = tuple((condition, _case_cost(cost)) for condition, cost in term.cases)
    return Choice(cases, Number(term.weight))


def distance_of(rule: Similarity, cost: Callable[[Term], Formula] = cost_of) -> Formula:
    distance = sum_of([cost(term) for term in rule.terms])
    if rule.required is None:
        return distance
    return Choice(((rule.required, distance),), Number(rule.total))


def relative_similarity(rule: Similarity, distance: Formula) -> Formula:
    """The rule's score from -1 to 1, as one expression in its distance."""
    reach, floor = Number(float(rule.reach)), Number(float(rule.floor))
    if rule.reach == 0:
        shortfall = Operation(Operator.DIVIDE, (Negative(distance), floor))
        return Replaced(shortfall, Number(0), Number(1))
    scaled = Operation(Operator.MULTIPLY, (Number(float(rule.threshold.denominator)), distance))
    margin = Operation(Operator.SUBTRACT, (reach, scaled))
    covered = Operation(Operator.DIVIDE, (margin, reach))
    if rule.floor in (0, rule.reach):
        return covered
    # The margin's sign decides its divisor, and so which of the two quotients is the right one.
    uncovered = Operation(Operator.DIVIDE, (margin, floor))
    return Call(Function.MIN if rule.reach > rule.floor else Function.MAX, (covered, uncovered))


def _case_cost(cost: float | Gap) -> Formula:
    if isinstance(cost, Gap):
        return _gap_cost(cost)
    return Number(int(cost) if cost % 1 == 0 else cost)


# Exemplars repeat their members, and the evaluator asks again for each stretch of rows.
@lru_cache(maxsize=1 << 14)
def _gap_cost(cost: Gap) -> Formula:
    value, widest = Reference(cost.attribute), Number(cost.widest)
    gaps = [_gap_to_interval(value, low, high) for low, high in cost.intervals]
    nearest: Formula = Call(Function.MIN, (*gaps, widest))
    if cost.weight != 1:
        nearest = Operation(Operator.MULTIPLY, (Number(cost.weight), nearest))
    return Operation(Operator.DIVIDE, (nearest, widest))


def _gap_to_interval(value: Formula, low: float, high: float) -> Formula:
    sides = []
    if low > -math.inf:
        sides.append(Operation(Operator.SUBTRACT, (Number(low), value)))
    if high < math.inf:
        sides.append(Operation(Operator.SUBTRACT, (value, Number(high))))
    if low == high:
        return Call(Function.ABS, (sides[1],))
    return Call(Function.MAX, (*sides, Number(0)))

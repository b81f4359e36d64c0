"""What a rule base gives in the arithmetic that DMN prescribes: decimals of 34 digits.

feelin computes in doubles, as the rules do. So only this can tell `verify` on which rows an engine
such as Drools or Camunda would answer otherwise.
"""

import math
import operator
from collections.abc import Callable, Mapping
from datetime import date, datetime
from decimal import ROUND_FLOOR, ROUND_HALF_UP, Context, Decimal, localcontext
from functools import lru_cache, reduce
from typing import Any

from rulebridge.model import (
    ALL,
    SUM,
    VOTE,
    And,
    AtLeast,
    Between,
    Compare,
    Condition,
    Has,
    Inline,
    Let,
    Missing,
    Model,
    Normal,
    OneOf,
    Or,
    Relation,
    Row,
    TextTest,
)
from rulebridge.model.derived import Predicate
from rulebridge.model.formulas import (
    Call,
    Day,
    Formula,
    Function,
    Negative,
    Number,
    Operation,
    Operator,
    Reference,
    parts_of,
)


def computes(model: Model) -> bool:
    """Whether it has arithmetic, in which decimals and doubles can part."""
    for step in model.chain.steps:
        if isinstance(step, Model):
            if step.policy is SUM:
                return True
        elif not isinstance(step.definition, Condition | TextTest | Has):
            own = step.definition
            sides = (own.left, own.right) if isinstance(own, Relation) else (own,)
            if any(_is_inexact(part) for side in sides for part in parts_of(side)):
                return True
    return False


def _is_inexact(formula: Formula) -> bool:
    rounds = isinstance(formula, Call) and formula.function is Function.ROUND
    return rounds or isinstance(formula, Operation)


def results_in_decimals(model: Model, row: Row) -> dict[str, Any] | None:
    """Each let, target and output, with a number as the nearest double. FEEL has no infinity."""
    if any(value in (math.inf, -math.inf) for value in row.values()):
        return None
    values: dict[str, Any] = {name: _exact(row.get(name)) for name in model.inputs}
    with localcontext(Context(prec=34)):
        for step in model.chain.steps:
            if isinstance(step, Let):
                values[step.name] = _let(step, model, values)
            else:
                values |= _decide(step, values)
    return {str(name): _plain(values[name]) for name in model.chain.results}


@lru_cache(maxsize=4096, typed=True)
def _exact(value: Any) -> Any:
    """A double is written, and passed, as the shortest decimal that reads back as it."""
    if value in (None, "") or value != value:
        return None
    if isinstance(value, datetime):
        return value.date()
    return value if isinstance(value, str | bool | date) else Decimal(str(value))


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_plain, value))
    return float(value) if isinstance(value, Decimal) else value


def _let(let: Let, model: Model, values: Mapping[str, Any]) -> Any:
    if isinstance(let.definition, Condition):
        true, false = (_holds(own, values) for own in model.chain.as_decision(let).conditions)
        return true if true or false else None
    if isinstance(let.definition, Predicate):
        return _truth(let.definition, values)
    return _value(let.definition, values)


def _truth(predicate: Predicate, values: Mapping[str, Any]) -> bool | None:
    if isinstance(predicate, Relation):
        left, right = _value(predicate.left, values), _value(predicate.right, values)
        return None if left is None or right is None else predicate.op.holds(left, right)
    whole = values[predicate.attribute]
    if isinstance(predicate, Has):
        return _exact(predicate.value) in whole
    return None if whole is None else predicate.match.holds(whole, predicate.text)


def _rounded(value: Decimal, digits: Decimal = Decimal(0)) -> Decimal:
    return value.scaleb(digits).to_integral_value(ROUND_HALF_UP).scaleb(-digits)


def _years(start: date, end: date) -> Decimal:
    return Decimal(end.year - start.year - ((end.month, end.day) < (start.month, start.day)))


_OPERATIONS: Mapping[Operator | Function, Callable[..., Any]] = {
    Operator.ADD: operator.add,
    Operator.SUBTRACT: operator.sub,
    Operator.MULTIPLY: operator.mul,
    Operator.DIVIDE: operator.truediv,
    Function.ABS: abs,
    Function.MIN: min,
    Function.MAX: max,
    Function.FLOOR: lambda value: value.to_integral_value(ROUND_FLOOR),
    Function.ROUND: _rounded,
    Function.DAYS: lambda start, end: Decimal((end - start).days),
    Function.YEARS: _years,
}


def _value(formula: Formula, values: Mapping[str, Any]) -> Any:
    match formula:
        case Number(constant) | Day(constant):
            return _exact(constant)
        case Reference(name):
            return values[name]
        case Negative(operand):
            return None if (own := _value(operand, values)) is None else -own
        case Operation(sign, operands):
            found = [_value(own, values) for own in operands]
            is_missing = None in found or (sign is Operator.DIVIDE and 0 in found[1:])
            return None if is_missing else reduce(_OPERATIONS[sign], found)
        case Call(function, arguments):
            found = [_value(own, values) for own in arguments]
            if function is Function.IF_MISSING:
                return found[1] if found[0] is None else found[0]
            return None if None in found else _OPERATIONS[function](*found)
    return None


def _holds(condition: Normal, values: Mapping[str, Any]) -> bool:
    match condition:
        case And(parts):
            return all(_holds(part, values) for part in parts)
        case Or(parts):
            return any(_holds(part, values) for part in parts)
        case AtLeast(needed, members):
            return sum(m.weight for m in members if _holds(m.condition, values)) >= needed
        case Between():
            return _holds(And(condition.sides), values)
        case Missing(name, negated):
            return (values[name] is None) != negated
        case Compare(name, op, constant):
            return values[name] is not None and op.holds(values[name], _exact(constant))
        case OneOf(name, listed, negated):
            return values[name] is not None and (values[name] in map(_exact, listed)) != negated
    raise AssertionError(f"not in normal form: {condition}")


def _decide(decision: Model, values: Mapping[str, Any]) -> dict[str, Any]:
    def given(value: Any) -> Any:
        return values[value] if isinstance(value, Inline) else _exact(value)

    pairs = zip(decision.rules, decision.conditions, strict=True)
    fired = [rule for rule, condition in pairs if _holds(condition, values)]
    if fired and decision.policy is VOTE:
        winner = VOTE.answer(fired, decision.target)
        fired = [max((r for r in fired if r.label == winner), key=lambda rule: rule.weight)]
    outcomes = fired or decision.outcomes[len(decision.rules) :]
    rows = [{decision.name: own.label, **dict(own.outputs)} for own in outcomes]
    lists = {own.name: [given(row.get(own.name)) for row in rows] for own in decision.gives}
    if decision.policy is SUM:
        start = [given(decision.start_value)] if fired or not outcomes else []
        terms = [*start, *lists[decision.name]]
        return {decision.name: None if None in terms else reduce(operator.add, terms)}
    if decision.policy is ALL:
        return lists
    return {name: items[0] if items else None for name, items in lists.items()}

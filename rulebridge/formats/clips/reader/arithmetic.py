"""Arithmetic: that of CLIPS, which raises an error where rules give a missing value, and `calc`."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from math import inf
from operator import add, mul, sub, truediv

from rulebridge._support.diagnostics import quote
from rulebridge.formats.clips.reader.forms import String
from rulebridge.formats.clips.reader.scope import Caveat, Functions, Scope
from rulebridge.formats.clips.reader.values import Datum, Held, atom, common_kind, unfit
from rulebridge.formats.clips.vocabulary import NEGATIVE
from rulebridge.formats.reading import formulas
from rulebridge.formats.reading.formulas import call, compare, formula_of, negative, operation
from rulebridge.formats.reading.source import Misfit
from rulebridge.model import Domain, Op
from rulebridge.model.formulas import Absent, Formula, Function, Operator

_OPERATIONS: dict[str, Callable[[float, float], float]]
_OPERATIONS = {"+": add, "-": sub, "*": mul, "/": truediv, "min": min, "max": max}


def operand(scope: Scope, datum: Datum) -> Held:
    """One of `calc` or `compared`: a number, a day or nil."""
    match datum:
        case int() | float():
            return Held(formula_of(datum), type(datum), True, datum)
        case String(text):
            return Held(formula_of(text), String, True)
        case "nil":
            return Held(Absent(), float)
        case Held(is_list=False):
            return datum
    raise unfit(datum, "a number or a day")


def number(scope: Scope, datum: Datum) -> Held:
    """An operand of a function of CLIPS that takes only numbers."""
    held = scope.typed(operand(scope, datum), Domain.NUMBER)
    if not scope.has(held):
        scope.warn(Caveat.UNGUARDED)
    return held


def _operation(name: str, scope: Scope, *data: Datum) -> Datum:
    operands = [number(scope, datum) for datum in data]
    divisors = operands[1:] if name == "/" else []
    for own in divisors:
        is_safe = own.constant or formulas.is_kept_positive(own.formula)
        if not is_safe and not scope.excludes(compare(own.formula, Op.EQ, 0).true):
            scope.warn(Caveat.ZERO)
    constants = [own.constant for own in operands if own.constant is not None]
    is_fixed = len(constants) == len(operands) and all(own.constant for own in divisors)
    fixed = reduce(_OPERATIONS[name], constants) if is_fixed else None
    if fixed is not None and (scope.folds or not any(isinstance(own, Held) for own in data)):
        return fixed
    kind = float if name == "/" else common_kind(own.kind for own in operands)
    return Held(_formula(name, [own.formula for own in operands]), kind, True, fixed)


def _formula(name: str, operands: Sequence[Formula]) -> Formula:
    if name not in tuple(Operator):
        return call(Function(name), *operands)
    return reduce(lambda left, right: operation(left, Operator(name), right), operands)


def _unary(name: str, scope: Scope, datum: Datum) -> Datum:
    held = number(scope, datum)
    if name == "float":
        return Held(held.formula, float, True)
    if name == "abs":
        return Held(call(Function.ABS, held.formula), held.kind, True)
    if name == "round":
        scope.warn(Caveat.ROUND)
        return Held(call(Function.ROUND, held.formula), int, True)
    if held.constant is not None:
        return int(held.constant)
    return Held(formulas.truncated(held.formula), int, True)


def _div(scope: Scope, left: Datum, right: Datum) -> Datum:
    """It cuts both operands to whole numbers first. For the left one, that changes nothing."""
    return _unary("integer", scope, _operation("/", scope, left, _unary("integer", scope, right)))


def _square(scope: Scope, base: Datum, exponent: Datum) -> Datum:
    if exponent != 2:
        raise Misfit("rules have no powers but the square", "write it out as a product")
    scope.warn(Caveat.SQUARE)
    return _unary("float", scope, _operation("*", scope, base, base))


def _calc(scope: Scope, operator: Datum, *data: Datum) -> Held:
    name, operands = str(atom(operator, "an operator")), [operand(scope, own) for own in data]
    parts, domain = [own.formula for own in operands], Domain.NUMBER
    there = [own for own in operands if not isinstance(own.formula, Absent)]
    if any(own.kind is None and not scope.has(own) for own in there):
        scope.warn(Caveat.STRICT)
    match name, len(data):
        case "min" | "max" | "if_missing", _:
            return Held(_formula(name, parts), common_kind(own.kind for own in there))
        case "days" | "years", 2:
            scope.reading.program.require("deffunction day-number", scope.visit.construct)
            domain = Domain.DATE
        case ("abs" | "floor", 1) | ("round", 1 | 2):
            pass
        case _ if (name, len(data)) != (NEGATIVE, 1) and not (name in _OPERATIONS and data[1:]):
            help = "it takes + - * /, negative, abs, floor, round, min, max, days and years"
            raise Misfit(f"cannot read `calc` with {quote(name)} and {len(data)} operands", help)
    for own in there:
        scope.typed(own, domain)
    return Held(negative(parts[0]) if name == NEGATIVE else _formula(name, parts), float)


FUNCTIONS: Functions = {
    **{name: (partial(_operation, name), 2, inf) for name in _OPERATIONS},
    **{name: (partial(_unary, name), 1, 1) for name in ("abs", "round", "float", "integer")},
    "div": (_div, 2, 2),
    "**": (_square, 2, 2),
    "calc": (_calc, 2, inf),
    "if-missing": (lambda scope, *data: _calc(scope, "if_missing", *data), 2, 2),
}

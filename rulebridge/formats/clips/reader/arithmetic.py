"""Arithmetic: that of CLIPS, which raises an error where rules give a missing value, and `calc`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from math import inf
from operator import add, mul, sub, truediv

from rulebridge._support.diagnostics import quote
from rulebridge.formats.clips.reader.forms import String
from rulebridge.formats.clips.reader.scope import Functions, Note, Scope
from rulebridge.formats.clips.reader.values import (
    FLOAT,
    INTEGER,
    NUMBER,
    STRING,
    Cases,
    Datum,
    Held,
    atom,
    plain,
    unfit,
)
from rulebridge.formats.clips.vocabulary import NEGATIVE
from rulebridge.formats.reading.formulas import (
    call,
    choice,
    formula_of,
    negative,
    operation,
)
from rulebridge.formats.reading.source import Misfit
from rulebridge.model import Condition, Domain, Missing
from rulebridge.model.formulas import (
    Absent,
    Call,
    Formula,
    Function,
    Number,
    Operation,
    Operator,
    Reference,
)
from rulebridge.model.tidy import tidy

_OPERATIONS: dict[str, Callable[[float, float], float]] = {
    "+": add,
    "-": sub,
    "*": mul,
    "/": truediv,
    "min": min,
    "max": max,
}


def number(scope: Scope, datum: Datum) -> Held:
    """An operand of a function of CLIPS that takes only numbers."""
    match datum:
        case int() | float():
            return Held(formula_of(datum), frozenset({type(datum)}), True, datum)
        case Held():
            if not scope.has(scope.typed(datum, Domain.NUMBER)):
                scope.note(Note.UNGUARDED)
            return datum
        case "nil":
            scope.note(Note.UNGUARDED)
            return Held(Absent(), NUMBER, True)
        case Cases(parts):
            return Held(_chosen(scope, parts, number), NUMBER, True)
    raise unfit(datum, "a number")


def _chosen(
    scope: Scope, parts: Sequence[tuple[Condition, Datum]], read: Callable[[Scope, Datum], Held]
) -> Formula:
    """Make one formula of a number that depends on tests. A default becomes `if_missing`."""
    scope.reading.budget.spend(scope.visit.construct)
    values = [scope.without_choices(read(scope.assuming(when), own)).formula for when, own in parts]
    for (when, _), value, other in zip(parts, values, values[::-1], strict=True):
        is_guard = isinstance(value, Reference) and tidy(when) == Missing(value.attribute, True)
        if is_guard and len(parts) == 2:
            return call(Function.IF_MISSING, value, other)
    formula = values.pop()
    for (when, _), value in reversed(list(zip(parts, values, strict=False))):
        formula = choice(when, value, formula)
    return formula


def accumulated(scope: Scope, when: Condition, new: Datum, old: Datum) -> Held | None:
    """Read `(if TEST then (bind ?sum (+ ?sum N)))` as one more term, which is 0 if it fails."""
    if not (isinstance(new, Held) and isinstance(old, Held | int | float)):
        return None
    before = old.formula if isinstance(old, Held) else formula_of(old)
    match new.formula:
        case Operation(Operator.ADD | Operator.SUBTRACT as sign, (*_, term)):
            is_number = not isinstance(old, Held) or scope.has(old)
            if is_number and new.formula == operation(before, sign, term):
                return Held(operation(before, sign, choice(when, term, 0)), NUMBER, True)
    return None


def _operation(name: str, scope: Scope, *data: Datum) -> Datum:
    operands = [number(scope, datum) for datum in data]
    if name == "/":
        _note_zeros(scope, operands[1:])
    constants = [own.constant for own in operands if own.constant is not None]
    is_fixed = len(constants) == len(operands) and not (name == "/" and 0 in constants[1:])
    fixed = reduce(_OPERATIONS[name], constants) if is_fixed else None
    if scope.folds and fixed is not None:
        return fixed
    is_whole = all(own.kinds == INTEGER for own in operands)
    kinds = INTEGER if is_whole else NUMBER
    if name == "/":
        kinds = FLOAT
    return Held(_formula(name, [own.formula for own in operands]), kinds, True, fixed)


def _formula(name: str, operands: Sequence[Formula]) -> Formula:
    if name not in tuple(Operator):
        return call(Function(name), *operands)
    return reduce(lambda left, right: operation(left, Operator(name), right), operands)


def _note_zeros(scope: Scope, divisors: Sequence[Held]) -> None:
    if not all(own.constant or _is_never_zero(scope, own.formula) for own in divisors):
        scope.note(Note.ZERO)


def _is_never_zero(scope: Scope, formula: Formula) -> bool:
    match formula:
        case Number(value):
            return value != 0
        case Operation(Operator.MULTIPLY | Operator.DIVIDE, factors):
            if all(_is_never_zero(scope, factor) for factor in factors):
                return True
        case Call(Function.MAX, arguments):
            if any(isinstance(own, Number) and own.value > 0 for own in arguments):
                return True
    name = Held(formula).name
    return bool(scope.reading.meanings.get(name)) or scope.excludes(name, 0)


def _truncated(formula: Formula) -> Formula:
    """The whole number that is next towards zero."""
    if isinstance(formula, Number):
        return Number(int(formula.value))
    above, below = (
        call(Function.FLOOR, call(Function.MAX, own, 0)) for own in (formula, negative(formula))
    )
    return operation(above, Operator.SUBTRACT, below)


def _integer(scope: Scope, datum: Datum) -> Held:
    held = number(scope, datum)
    if held.kinds == INTEGER:
        return held
    fixed = None if held.constant is None else int(held.constant)
    return Held(_truncated(scope.without_choices(held).formula), INTEGER, True, fixed)


def _div(scope: Scope, left: Datum, right: Datum) -> Held:
    """It cuts both operands to whole numbers first. For the left one, that changes nothing."""
    divisor = _integer(scope, right)
    _note_zeros(scope, [divisor])
    quotient = operation(number(scope, left).formula, Operator.DIVIDE, divisor.formula)
    return _integer(scope, Held(quotient, FLOAT, True))


def _mod(scope: Scope, left: Datum, right: Datum) -> Held:
    """The remainder has the sign of the left operand."""
    dividend, divisor = (scope.without_choices(number(scope, own)) for own in (left, right))
    times = _integer(scope, _operation("/", scope, dividend, divisor))
    whole = operation(times.formula, Operator.MULTIPLY, divisor.formula)
    return Held(operation(dividend.formula, Operator.SUBTRACT, whole), NUMBER, True)


def _round(scope: Scope, datum: Datum) -> Held:
    scope.note(Note.ROUND)
    return Held(call(Function.ROUND, number(scope, datum).formula), INTEGER, True)


def _abs(scope: Scope, datum: Datum) -> Held:
    held = number(scope, datum)
    return Held(call(Function.ABS, held.formula), held.kinds or NUMBER, True)


def _float(scope: Scope, datum: Datum) -> Held:
    held = number(scope, datum)
    fixed = None if held.constant is None else float(held.constant)
    return Held(held.formula, FLOAT, True, fixed)


def _power(scope: Scope, base: Datum, exponent: Datum) -> Datum:
    """Only a square is sure to round as a product does."""
    if plain(exponent) != 2:
        raise Misfit("rules have no powers but the square", "write it out as a product")
    return _float(scope, _operation("*", scope, base, base))


def operand(scope: Scope, datum: Datum) -> Held:
    """One of `calc` or `compared`: a number, a day or nil."""
    match datum:
        case int() | float():
            return number(scope, datum)
        case String(text):
            return Held(formula_of(text), STRING, True)
        case "nil":
            return Held(Absent(), FLOAT)
        case Held(is_list=False):
            if datum.kinds is None and not scope.has(datum):
                scope.note(Note.STRICT)
            return datum
        case Cases(parts):
            return Held(_chosen(scope, parts, operand), NUMBER)
    raise unfit(datum, "a number or a day")


def _calc(scope: Scope, operator: Datum, *data: Datum) -> Held:
    name, operands = str(atom(operator, "an operator")), [operand(scope, datum) for datum in data]
    formulas = [own.formula for own in operands]
    match name, len(data):
        case "min" | "max", _:
            return _picked(scope, Function(name), operands)
        case ("days" | "years", 2):
            scope.reading.program.require("deffunction day-number", scope.visit.construct)
            domain, formula = Domain.DATE, _formula(name, formulas)
        case _, 1 if name == NEGATIVE:
            domain, formula = Domain.NUMBER, negative(formulas[0])
        case ("abs" | "floor", 1) | ("round", 1 | 2):
            domain, formula = Domain.NUMBER, _formula(name, formulas)
        case "+" | "-" | "*" | "/", count if count > 1:
            domain, formula = Domain.NUMBER, _formula(name, formulas)
        case _:
            help = "it takes + - * /, negative, abs, floor, round, min, max, days and years"
            raise Misfit(f"cannot read `calc` with {quote(name)} and {len(data)} operands", help)
    for own in operands:
        if not isinstance(own.formula, Absent):
            scope.typed(own, domain)
    return Held(formula, FLOAT)


def _picked(scope: Scope, function: Function, operands: Sequence[Held]) -> Held:
    kinds = frozenset[type]().union(*(own.kinds or NUMBER for own in operands))
    return Held(call(function, *(own.formula for own in operands)), kinds)


def _if_missing(scope: Scope, value: Datum, other: Datum) -> Datum:
    held = _picked(scope, Function.IF_MISSING, [operand(scope, value), operand(scope, other)])
    return replace(held, is_sure=isinstance(plain(other), int | float | String))


FUNCTIONS: Functions = {
    **{name: (partial(_operation, name), 2, inf) for name in "+-*/"},
    **{name: (partial(_operation, name), 1, inf) for name in ("min", "max")},
    "div": (_div, 2, 2),
    "mod": (_mod, 2, 2),
    "**": (_power, 2, 2),
    "abs": (_abs, 1, 1),
    "round": (_round, 1, 1),
    "float": (_float, 1, 1),
    "integer": (_integer, 1, 1),
}
HELPERS: Functions = {
    "calc": (_calc, 2, inf),
    "if-missing": (_if_missing, 2, 2),
}

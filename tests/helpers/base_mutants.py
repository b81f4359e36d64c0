"""Whole rule bases that differ from a given one by one slip."""

from dataclasses import replace
from datetime import date, timedelta

import numpy as np

from rulebridge.model import (
    And,
    AtLeast,
    Between,
    Compare,
    Condition,
    Inline,
    Kind,
    Let,
    Like,
    Missing,
    Model,
    Not,
    OneOf,
    Op,
    Or,
    Relation,
    Start,
    TextMatch,
    TextTest,
)
from rulebridge.model.formulas import Call, Day, Function, Negative, Number, Operation, Operator
from rulebridge.runtime.results import Lists
from rulebridge.runtime.steps import columns_of_rows, run_steps
from rulebridge.tables.columns import Categories

_SLIPPED_OP = {Op.LT: Op.LE, Op.LE: Op.LT, Op.GT: Op.GE, Op.GE: Op.GT, Op.EQ: Op.NE, Op.NE: Op.EQ}
_SLIPPED_SIGN = dict(zip(Operator, map(Operator, "-+/*"), strict=True))
_SLIPPED_FUNCTION = {
    Function.MIN: Function.MAX,
    Function.MAX: Function.MIN,
    Function.FLOOR: Function.ROUND,
    Function.ROUND: Function.FLOOR,
    Function.IF_MISSING: Function.MAX,
}


def base_mutants(model):
    """Yield the kind of slip, and the model with it."""
    for position, step in enumerate(model.steps):
        for kind, other in _let(step) if isinstance(step, Let) else _decision(step):
            yield kind, replace(model, steps=_put(model.steps, position, other))
    for kind, other in _decision(model.main):
        yield kind, Model.of(other, attributes=model.attributes, steps=model.steps)


class Trial:
    """Some rows, and what a model gives on them for the keys `names`."""

    def __init__(self, model, rows, names):
        self._names, self._size = names, len(rows)
        self._columns = columns_of_rows(model, rows)
        self._domains = [model.chain.attribute[name].domain for name in names]
        self._right = self._results(model)

    def shows(self, mutant):
        pairs = zip(self._results(mutant), self._right, self._domains, strict=True)
        return not all(_same(*pair) for pair in pairs)

    def _results(self, model):
        found = run_steps(model.chain, self._columns, self._size, self._names).results
        return [found[name] for name in self._names]


def _same(first, second, domain):
    if isinstance(first, Lists):
        return list(first.rows(domain)) == list(second.rows(domain))
    if isinstance(first, Categories):
        values = tuple(dict.fromkeys(first.values + second.values))
        return np.array_equal(first.recoded(values).codes, second.recoded(values).codes)
    return np.array_equal(first, second, equal_nan=True)


def _put(items, position, *new):
    return (*items[:position], *new, *items[position + 1 :])


def _each(items, slips):
    for position, item in enumerate(items):
        for kind, other in slips(item):
            yield kind, _put(items, position, other)


def _field(node, name, slips):
    return ((kind, replace(node, **{name: other})) for kind, other in slips(getattr(node, name)))


def _let(let):
    return _field(
        let, "definition", _condition if isinstance(let.definition, Condition) else _formula
    )


def _decision(decision):
    def outcome(own):
        for kind, label in _value(own.label, decision.target.classes):
            yield kind, replace(own, label=label)
        for position, (name, value) in enumerate(own.outputs):
            yield "output", replace(own, outputs=_put(own.outputs, position))
            for _, other in _value(value, ()) if isinstance(value, Inline) else ():
                yield "output", replace(own, outputs=_put(own.outputs, position, (name, other)))

    def rule(own):
        yield from _field(own, "condition", _condition)
        yield from outcome(own)
        if decision.policy.is_weighted:
            yield "weight", replace(own, weight=own.weight + 1)

    rules = decision.rules
    yield from _field(decision, "rules", lambda rules: _each(rules, rule))
    if decision.default is not None:
        yield from _field(decision, "default", outcome)
    if decision.start is not None:
        for kind, value in _value(decision.start.value, ()):
            yield kind, replace(decision, start=Start(value))
    for n in range(len(rules) - 1):
        swapped = (*rules[:n], rules[n + 1], rules[n], *rules[n + 2 :])
        yield "order", replace(decision, rules=swapped)


def _value(value, classes):
    if isinstance(value, Inline):
        for kind, other in _formula(value.definition):
            yield kind, Inline(f"{value} slipped", other, value.kind)
    elif classes:
        yield "class", classes[classes.index(value) - 1]
    elif not isinstance(value, str | bool):
        yield "constant", value + (timedelta(1) if isinstance(value, date) else 1)


def _condition(node):
    match node:
        case And(parts) | Or(parts):
            yield "operator", (Or if isinstance(node, And) else And)(parts)
            yield from _field(node, "parts", lambda parts: _each(parts, _condition))
        case Not():
            yield from _field(node, "part", _condition)
        case AtLeast() | Like():
            name = "traits" if isinstance(node, Like) else "members"
            yield from _field(
                node, name, lambda own: _each(own, lambda m: _field(m, "condition", _condition))
            )
        case Missing() | OneOf():
            yield "comparison", replace(node, negated=not node.negated)
        case Between():
            for name in ("low_op", "high_op"):
                yield "comparison", replace(node, **{name: _SLIPPED_OP[getattr(node, name)]})
        case Compare(name, op, value):
            yield "comparison", Compare(name, _SLIPPED_OP[op], value)
            if isinstance(name, Inline) and name.kind is not Kind.BOOLEAN:
                yield from _field(node, "value", lambda value: _value(value, ()))
    if isinstance(getattr(node, "attribute", None), Inline):
        yield from _field(node, "attribute", lambda name: _value(name, ()))


def _formula(node):
    match node:
        case Number() | Day():
            yield from _field(node, "value", lambda value: _value(value, ()))
        case Negative(operand):
            yield "operator", operand
            yield from _field(node, "operand", _formula)
        case Operation(sign, operands):
            yield "operator", Operation(_SLIPPED_SIGN[sign], operands)
            yield from _field(node, "operands", lambda own: _each(own, _formula))
        case Call(Function.ABS, (argument,)):
            yield "function", argument
            yield from _field(node, "arguments", lambda own: _each(own, _formula))
        case Call(function, arguments):
            if function is Function.YEARS:
                days = Operation(Operator.DIVIDE, (Call(Function.DAYS, arguments), Number(365.25)))
                yield "function", Call(Function.FLOOR, (days,))
            elif function is Function.DAYS:
                yield "function", Call(function, arguments[::-1])
            else:
                kept = arguments[:1] if function is Function.ROUND else arguments
                yield "function", Call(_SLIPPED_FUNCTION[function], kept)
            yield from _field(node, "arguments", lambda own: _each(own, _formula))
        case Relation(_, op, _):
            yield "comparison", replace(node, op=_SLIPPED_OP[op])
            yield from _field(node, "left", _formula)
            yield from _field(node, "right", _formula)
        case TextTest(_, match, text):
            yield from (("text", replace(node, match=m)) for m in TextMatch if m is not match)
            if text.swapcase() != text:
                yield "text", replace(node, text=text.swapcase())

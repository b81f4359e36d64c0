"""Models that differ from a given one by one slip."""

import math
from dataclasses import replace
from datetime import date, timedelta
from fractions import Fraction
from itertools import permutations

from rulebridge.model import (
    VOTE,
    And,
    AtLeast,
    Between,
    Compare,
    Kind,
    Like,
    Missing,
    Not,
    OneOf,
    Op,
    Or,
)


def mutants(model):
    """Yield the kind of slip, and the model with it."""
    rules = model.rules
    for position, rule in enumerate(rules):
        changed = [
            (kind, replace(rule, condition=condition))
            for kind, condition in _conditions(rule.condition, model.attribute)
        ]
        changed += [("class", replace(rule, label=c)) for c in _others(model, rule.label)]
        if model.policy is VOTE:
            weights = {1, rule.weight - 1, rule.weight + 1, rule.weight + 4} - {0, rule.weight}
            changed += [("weight", replace(rule, weight=weight)) for weight in sorted(weights)]
        for kind, other in changed:
            yield kind, replace(model, rules=_put(rules, position, other))
        if len(rules) > 1:
            yield "deleted", replace(model, rules=_put(rules, position))
    for start, end in permutations(range(len(rules)), 2):
        rest = _put(rules, start)
        yield "order", replace(model, rules=(*rest[:end], rules[start], *rest[end:]))
    for label in _others(model, model.default.label) if model.default else ():
        yield "class", replace(model, default=replace(model.default, label=label))


def _others(model, label):
    return [other for other in model.target.classes if other != label]


def _put(items, position, *new):
    return (*items[:position], *new, *items[position + 1 :])


def _conditions(condition, attributes):
    def inside(field, wrapped=False):
        items = getattr(condition, field)
        for position, item in enumerate(items):
            for kind, other in _conditions(item.condition if wrapped else item, attributes):
                other = replace(item, condition=other) if wrapped else other
                yield kind, replace(condition, **{field: _put(items, position, other)})

    match condition:
        case And() | Or():
            yield from inside("parts")
        case AtLeast():
            yield from inside("members", wrapped=True)
        case Like(traits, threshold, exemplar):
            if not exemplar:
                yield "threshold", replace(condition, threshold=threshold * Fraction(9, 10))
            for position, trait in enumerate(traits):
                heavier = replace(trait, weight=(trait.weight or 0) + 1)
                yield "weight", replace(condition, traits=_put(traits, position, heavier))
            yield from inside("traits", wrapped=True)
        case Not(part):
            yield from ((kind, Not(other)) for kind, other in _conditions(part, attributes))
        case Missing(name, negated):
            yield "operator", Missing(name, not negated)
        case OneOf(name, values, negated):
            yield "operator", OneOf(name, values, not negated)
            for value in attributes[name].values:
                toggled = tuple(v for v in (*values, value) if (v in values) != (v == value))
                if toggled:
                    yield "value", OneOf(name, toggled, negated)
        case Between():
            yield from _conditions(And(condition.sides), attributes)
        case Compare(name, op, value):
            attribute = attributes[name]
            for other in Op if attribute.has_order else (Op.EQ, Op.NE):
                if other is not op:
                    yield "operator", Compare(name, other, value)
            for other in attribute.values:
                if other != value:
                    yield "value", Compare(name, op, other)
            for other in (
                _moved(value)
                if attribute.kind in (Kind.NUMBER, Kind.DATE) and op not in (Op.EQ, Op.NE)
                else ()
            ):
                yield "threshold", Compare(name, op, other)


def _moved(value):
    if isinstance(value, date):
        return [value + timedelta(days) for days in (-30, -1, 1, 30)]
    nudged = [math.nextafter(value, side) for side in (-math.inf, math.inf)] if value else []
    return [x for x in (*nudged, value - 2.5, value + 1) if math.isfinite(x)]

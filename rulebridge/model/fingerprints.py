"""Fingerprints: what a step works out, whatever it and the steps before it are called.

They enter the checksum of a file's counts, so the way that they are worked out must never change.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from rulebridge.model.attributes import Attribute, Value, domain_of
from rulebridge.model.checksum import stable_text
from rulebridge.model.conditions import map_tests
from rulebridge.model.derived import Has, Inline, Predicate, Relation, TextTest
from rulebridge.model.formulas import (
    Absent,
    Call,
    Day,
    Formula,
    Negative,
    Number,
    Operation,
    Reference,
)
from rulebridge.model.normal import Normal, canonical
from rulebridge.model.similarity import Gap, Similarity

if TYPE_CHECKING:
    from rulebridge.model.rule_base import Model

Attributes = Mapping[str, Attribute]


def by_fingerprint(conditions: Iterable[Normal], attributes: Attributes) -> list[Normal]:
    """The conditions with each step's fingerprint in place of its name."""
    names = {name: own.fingerprint for name, own in attributes.items() if own.fingerprint}
    if not names:
        return list(conditions)
    return [
        map_tests(condition, lambda t: replace(t, attribute=names.get(t.attribute, t.attribute)))
        for condition in conditions
    ]


def of_formula(formula: Formula | Predicate, attributes: Attributes) -> str:
    """A `let` that names a part of a formula leaves the fingerprint of the whole as it was."""

    def of(part: Formula) -> str:
        return of_formula(part, attributes)

    match formula:
        case Reference(name):
            return attributes[name].fingerprint or _digest("column", name)
        case Number(value) | Day(value):
            return _of_constant(value)
        case Absent():
            return _digest("missing")
        case Negative(operand):
            return _digest("negative", of(operand))
        case Operation(operator, operands):
            so_far = of(operands[0])
            for operand in operands[1:]:
                so_far = _digest(operator, so_far, of(operand))
            return so_far
        case Call(function, arguments):
            return _digest(function, *map(of, arguments))
        case Relation(left, op, right):
            return _digest(op, of(left), of(right))
        case TextTest(name, match, text):
            return _digest(match, of(Reference(name)), text)
        case Has(name, value):
            return _digest("has", of(Reference(name)), _of_constant(value))
    raise AssertionError(f"not a formula of rule text: {formula}")


def of_decision(flat: Model) -> list[str]:
    """Those of its target and of each output."""

    def of(value: Value | None) -> str | None:
        if isinstance(value, Inline):
            return flat.attribute[value].fingerprint
        return None if value is None else _of_constant(value)

    if flat.policy.is_graded:
        rules: list[object] = [_graded(rule, flat.attribute) for rule in flat.similarities]
    else:
        rules = list(map(stable_text, by_fingerprint(flat.conditions, flat.attribute)))
    votes: list[object] = []
    if flat.policy.is_weighted:
        votes = [*map(of, flat.target.classes), *((of(r.label), r.weight) for r in flat.rules)]
    deciding = _digest(flat.policy, rules, votes, of(flat.start_value))
    return [_digest(deciding, *map(of, flat.given_by_outcomes(own.name))) for own in flat.gives]


def _graded(rule: Similarity, attributes: Attributes) -> object:
    def text(condition: Normal) -> str:
        return stable_text(by_fingerprint([condition], attributes)[0])

    def distance(cost: float | Gap) -> object:
        if not isinstance(cost, Gap):
            return float(cost)
        ends = [float(end) for interval in cost.intervals for end in interval]
        return [of_formula(Reference(cost.attribute), attributes), ends, float(cost.widest)]

    terms = [[t.weight, [(text(c), distance(cost)) for c, cost in t.cases]] for t in rule.terms]
    return [rule.required and text(rule.required), terms, str(rule.threshold)]


def _of_constant(value: Value) -> str:
    return _digest(domain_of(value), str(canonical(value)))


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]

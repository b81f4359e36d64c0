"""What a user's template sees. docs/reference/formats/templates.md promises each of these fields.

They are copies of the model's, so that the model may change and a template reaches no method of it.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from jinja2 import StrictUndefined

from rulebridge import model as tree
from rulebridge.formats.template.filters import KEYWORDS, identifiers
from rulebridge.language import print_condition
from rulebridge.model import Value
from rulebridge.model.rule_base import STALE_COUNTS

#: A template fails only if it uses this, and can ask `is defined` first.
_NO_PROBABILITIES = StrictUndefined(hint=STALE_COUNTS)


@dataclass(frozen=True, slots=True)
class Attribute:
    name: str
    variable: str
    type: str
    kind: str
    values: tuple[Value, ...]
    range: tuple[float, float] | None
    tested: bool
    comments: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Node:
    """A condition in normal form. Its `kind` says which of the other fields count."""

    kind: str
    attribute: Attribute | None = None
    operator: str | None = None
    value: Value | None = None
    values: tuple[Value, ...] = ()
    negated: bool = False
    parts: tuple[Node, ...] = ()
    weights: tuple[int, ...] = ()
    needed: int | None = None


@dataclass(frozen=True, slots=True)
class Gap:
    attribute: Attribute
    intervals: tuple[tuple[float | None, float | None], ...]
    widest: float


@dataclass(frozen=True, slots=True)
class Case:
    """It has either a `cost` or a `gap`."""

    condition: Node
    cost: float | None = None
    gap: Gap | None = None


@dataclass(frozen=True, slots=True)
class Term:
    weight: int
    cases: tuple[Case, ...]


@dataclass(frozen=True, slots=True)
class Graded:
    required: Node | None
    terms: tuple[Term, ...]
    total: int
    scale: int
    reach: int
    floor: int


@dataclass(frozen=True, slots=True)
class Rule:
    """A rule, or the default."""

    name: str
    label: Value
    comments: tuple[str, ...]
    counts: tuple[float, ...]
    probabilities: tuple[float, ...] | StrictUndefined
    weight: int = 1
    locked: bool = False
    text: str = ""
    condition: Node | None = None
    graded: Graded | None = None


def context_of(model: tree.Model) -> Mapping[str, Any]:
    copier = _Copier(model)
    outcomes = tuple(map(copier.rule, range(len(model.outcomes))))
    return {
        "target": model.target.name,
        "classes": model.target.classes,
        "class_type": model.target.domain.value,
        "policy": str(model.policy),
        "attributes": tuple(copier.attribute.values()),
        "rules": outcomes[: len(model.rules)],
        "default": None if model.default is None else outcomes[-1],
        "header": model.header,
        "footer": model.footer,
    }


class _Copier:
    def __init__(self, model: tree.Model) -> None:
        self.model = model
        variable = identifiers(model.attribute, reserved=KEYWORDS)
        self.attribute = {
            name: Attribute(
                name=name,
                variable=variable[name],
                type=declared.domain.value,
                kind=declared.kind.value,
                values=declared.values,
                range=declared.range,
                tested=name in model.tested,
                comments=tuple(declared.comments),
            )
            for name, declared in model.attribute.items()
        }

    def rule(self, position: int) -> Rule:
        model = self.model
        outcome = model.outcomes[position]
        counted = dict(outcome.counts)
        shared = (
            model.names[position],
            outcome.label,
            tuple(outcome.comments),
            tuple(counted.get(label, 0) for label in model.target.classes),
            model.probabilities(outcome) if model.has_probabilities else _NO_PROBABILITIES,
        )
        if isinstance(outcome, tree.Default):
            return Rule(*shared)
        is_graded = model.policy.is_graded
        return Rule(
            *shared,
            weight=outcome.weight,
            locked=outcome.locked,
            text=print_condition(outcome.condition, model.attribute),
            condition=None if is_graded else self.node(model.conditions[position]),
            graded=self.graded(model.similarities[position]) if is_graded else None,
        )

    def node(self, condition: tree.Normal) -> Node:
        match condition:
            case tree.Compare(name, op, value):
                return Node("compare", self.attribute[name], op.value, value)
            case tree.Between():
                return self.node(tree.And(condition.sides))
            case tree.OneOf(name, values, negated):
                return Node("in", self.attribute[name], values=values, negated=negated)
            case tree.Missing(name, negated):
                return Node("missing", self.attribute[name], negated=negated)
            case tree.And(parts):
                return Node("and", parts=tuple(map(self.node, parts)))
            case tree.Or(parts):
                return Node("or" if parts else "never", parts=tuple(map(self.node, parts)))
            case tree.AtLeast(needed, members):
                return Node(
                    "at_least",
                    parts=tuple(self.node(member.condition) for member in members),
                    weights=tuple(member.weight for member in members),
                    needed=needed,
                )
        raise AssertionError(f"not in normal form: {condition}")

    def graded(self, rule: tree.Similarity) -> Graded:
        return Graded(
            required=None if rule.required is None else self.node(rule.required),
            terms=tuple(
                Term(term.weight, tuple(self.case(*case) for case in term.cases))
                for term in rule.terms
            ),
            total=rule.total,
            scale=rule.threshold.denominator,
            reach=rule.reach,
            floor=rule.floor,
        )

    def case(self, condition: tree.Normal, cost: float | tree.Gap) -> Case:
        if not isinstance(cost, tree.Gap):
            return Case(self.node(condition), float(cost))
        intervals = tuple((_bound(low), _bound(high)) for low, high in cost.intervals)
        gap = Gap(self.attribute[cost.attribute], intervals, float(cost.widest))
        return Case(self.node(condition), gap=gap)


def _bound(end: float) -> float | None:
    return end if math.isfinite(end) else None

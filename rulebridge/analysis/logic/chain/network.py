"""The values of one rule base or two, each with an axis.

A value is known by its fingerprint, so two that are worked out alike share an axis, whatever they
are called.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace
from datetime import date
from functools import cached_property

from networkx.utils import UnionFind

from rulebridge.analysis.logic.chain.intervals import interval_of, point
from rulebridge.analysis.logic.chain.lemmas import LearningCircuit, Ruler
from rulebridge.analysis.logic.space import Axis, declaration
from rulebridge.language.printer import print_formula
from rulebridge.model import (
    SUM,
    Attribute,
    Condition,
    Domain,
    Has,
    Inline,
    Kind,
    Let,
    Model,
    Relation,
    Value,
    canonical,
    values_in,
)
from rulebridge.model.fingerprints import of_formula
from rulebridge.model.formulas import Formula, Reference, domain_of_formula
from rulebridge.tables.columns import EPOCH, as_float

#: The fingerprint of a column or of a step's result.
Key = str


class Side:
    """One rule base. Its steps are those of its chain, and a let for each side of a relation."""

    def __init__(self, model: Model) -> None:
        self.model, self.chain = model, model.chain
        self.attribute = dict(self.chain.attribute)
        self.key = {name: of_formula(Reference(name), self.attribute) for name in model.attribute}
        self._columns = set(self.key.values())
        self.key |= {name: self._key_of(self.attribute[name]) for name in self.chain.giver}
        #: A let of a condition is a decision here.
        self.steps: list[Let | Model] = []
        #: The lets that the chain lacks.
        self.added: list[Let] = []
        for step in self.chain.steps:
            if isinstance(step, Let) and isinstance(step.definition, Relation):
                self.sides_of(step.definition)
            is_condition = isinstance(step, Let) and isinstance(step.definition, Condition)
            self.steps.append(
                self.chain.as_decision(step) if isinstance(step, Let) and is_condition else step
            )

    def _key_of(self, result: Attribute) -> Key:
        """Two outputs that no rule sets have one fingerprint, even if their types differ."""
        assert result.fingerprint is not None
        is_a_column = result.fingerprint in self._columns
        return result.fingerprint if is_a_column else f"{result.fingerprint} {result.domain}"

    def sides_of(self, relation: Relation) -> tuple[str, str]:
        return self._name_of(relation.left), self._name_of(relation.right)

    def _name_of(self, formula: Formula) -> str:
        if isinstance(formula, Reference):
            return formula.attribute
        kind = Kind(domain_of_formula(formula, self.attribute).value)
        name = Inline(print_formula(formula), formula, kind)
        if name not in self.attribute:
            fingerprint = of_formula(formula, self.attribute)
            self.attribute[name] = Attribute(name, kind, fingerprint=fingerprint)
            self.key[name] = self._key_of(self.attribute[name])
            self.steps.append(name.as_let)
            self.added.append(name.as_let)
        return name

    def items_of(self, name: str) -> tuple[Value | None, ...]:
        """What each outcome of the decision that gives this list puts in it."""
        decision = self.chain.giver[name]
        assert isinstance(decision, Model)
        return decision.given_by_outcomes(name)


class Network:
    def __init__(self, models: Sequence[Model], *, are_twins: bool = False) -> None:
        """Twins are two models that differ only in the name of a column.

        Each value then has the same cells in both, and the cell of each number tells its sign.
        """
        self.circuit = LearningCircuit()
        self.sides = [Side(model) for model in models]
        #: The columns that any step reads, by name.
        self.inputs = {name: side.key[name] for side in self.sides for name in side.model.inputs}
        #: The values that are the same in every row.
        self.constants: dict[Key, Value] = {}
        self._named: dict[Key, list[Value]] = defaultdict(list)
        # Values that are compared, or copied one from the other, are cut into the same cells.
        self._alike: UnionFind[Key] = UnionFind()
        attributes = {key: declaration(name, models) for name, key in self.inputs.items()}
        for side in self.sides:
            for name, attribute in side.attribute.items():
                if attribute.fingerprint and not attribute.is_list:
                    attributes.setdefault(side.key[name], attribute)
                known = attributes.get(side.key[name])
                if known is not None and known.domain is attribute.domain:
                    self._named[side.key[name]] += attribute.values
            for step in side.steps:
                self._survey(side, step)
        for key, attribute in attributes.items():
            if are_twins and attribute.domain is Domain.NUMBER:
                self._named[key].append(0)
        for old, new in self._twins() if are_twins else self.namesakes():
            keys = self.sides[0].key[old], self.sides[1].key[new]
            if all(key in attributes for key in keys):
                self._alike.union(*keys)
        shared: dict[Key, list[Value]] = defaultdict(list)
        for key, values in self._named.items():
            shared[self._alike[key]] += values
        self.axes = {
            key: Axis(self.circuit, attribute, shared[self._alike[key]])
            for key, attribute in attributes.items()
        }

    def namesakes(self) -> Iterator[tuple[str, str]]:
        """The names of two rule bases that stand for each other, and hold values of one type."""
        if len(self.sides) != 2:
            return
        old, new = self.sides
        pairs = [(name, name) for name in new.attribute if name in old.attribute]
        for first, second in [*pairs, (old.chain.main.name, new.chain.main.name)]:
            if old.attribute[first].domain is new.attribute[second].domain:
                yield first, second

    def _twins(self) -> Iterator[tuple[str, str]]:
        first, second = self.sides
        return zip(first.attribute, second.attribute, strict=True)

    def axis(self, side: Side, name: str) -> Axis:
        """The axis of a value, under the name that one rule base has for it."""
        axis = copy(self.axes[side.key[name]])
        own = side.attribute[name]
        is_alike = own.domain is axis.attribute.domain
        axis.attribute = own if is_alike else replace(axis.attribute, name=name)
        return axis

    @cached_property
    def rulers(self) -> dict[Key, Ruler]:
        """For each axis of numbers or dates."""
        measured = (Domain.NUMBER, Domain.DATE)
        return {
            k: Ruler(axis) for k, axis in self.axes.items() if axis.attribute.domain in measured
        }

    def constant(self, side: Side, given: Value | None) -> Value | None:
        """What an outcome gives, with a constant in place of an `Inline` that is one."""
        return self.constants.get(side.key[given], given) if isinstance(given, Inline) else given

    def _survey(self, side: Side, step: Let | Model) -> None:
        """Note the values at which a step needs axes to be cut."""
        key = side.key
        if isinstance(step, Model):
            for test in step.tests:
                self._named[key[test.attribute]] += values_in(test)
            for given in step.gives if not step.policy.is_collecting else ():
                for value in step.given_by_outcomes(given.name):
                    if isinstance(value, Inline):
                        self._alike.union(key[given.name], key[value])
                    elif value not in (None, ""):
                        self._named[key[given.name]].append(value)
            if step.policy is SUM and isinstance(step.default_label, Inline):
                self._alike.union(key[step.name], key[step.default_label])
            elif step.policy is SUM and step.default_label is not None:
                self._named[key[step.name]].append(step.default_label)
        elif isinstance(step.definition, Relation):
            self._alike.union(*(key[name] for name in side.sides_of(step.definition)))
        elif isinstance(step.definition, Has):
            for item in side.items_of(step.definition.attribute):
                if isinstance(item, Inline):
                    self._named[key[item]].append(step.definition.value)
        elif isinstance(step.definition, Formula):
            self._fold(side, step, step.definition)

    def _fold(self, side: Side, let: Let, formula: Formula) -> None:
        """Note the value of a formula of constants."""
        if any(side.key[name] not in self.constants for name in let.uses):
            return
        known = {name: point(as_float(self.constants[side.key[name]])) for name in let.uses}
        low, high, may_be_missing = interval_of(formula, known)
        if low == high and math.isfinite(low) and not may_be_missing:
            value = date.fromordinal(int(low) + EPOCH) if let.kind is Kind.DATE else canonical(low)
            self.constants[side.key[let.name]] = value
            self._named[side.key[let.name]].append(value)

"""The clauses that tie each step's axis to what it comes from. Every real row satisfies them."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import cast

from rulebridge.analysis.logic.chain.intervals import Interval, combined, hull, interval_of, point
from rulebridge.analysis.logic.chain.lemmas import Computed, Ruler
from rulebridge.analysis.logic.chain.network import Key, Network, Side
from rulebridge.analysis.logic.circuit import FALSE, TRUE, Lit
from rulebridge.analysis.logic.roles import Roles, adds_up_exactly
from rulebridge.analysis.logic.space import Axis, Space
from rulebridge.model import (
    SUM,
    Attribute,
    Domain,
    Has,
    Inline,
    Kind,
    Let,
    Model,
    Op,
    Relation,
    TextMatch,
    TextTest,
    Value,
    canonical,
)
from rulebridge.model.formulas import Formula, Operator, Reference
from rulebridge.tables.columns import as_float


@dataclass(frozen=True)
class Points:
    """A sum of whole numbers: `least`, plus each weight whose literal holds."""

    least: int
    weighed: list[tuple[int, Lit]]


class Ties:
    def __init__(self, network: Network) -> None:
        self._network, self._circuit, self._axes = network, network.circuit, network.axes
        #: The values that the clauses do not settle, with the values that each comes from.
        self.loose: dict[Key, list[Key]] = {}
        #: The two sides of each relation.
        self.relations: dict[Key, tuple[Key, Key]] = {}
        #: For each text, its tests, and the key of each test.
        self.text_tests: dict[Key, dict[Key, TextTest]] = defaultdict(dict)
        #: For each result of a decision that is not graded, where each outcome has a part in it.
        self.parts: dict[Key, list[Lit]] = {}
        #: Each sum of whole numbers, where some rule fires or there is no default.
        self.points: dict[Key, Points] = {}
        self._orders: dict[tuple[Key, Key], tuple[Lit, Lit, Lit]] = {}
        done = set(network.inputs.values())
        for side in network.sides:
            for step in side.steps:
                keys = {side.key[given.name] for given in step.gives}
                if not keys <= done:
                    self._tie(side, step)
                done |= keys
        for tests in self.text_tests.values():
            self._relate_text_tests(tests)

    def agree(self, where: Lit, first: Axis, second: Axis) -> None:
        """Where the literal holds, the two have the same value."""
        self._same(where, first.present, second.present)
        has_order = first.attribute.domain in (Domain.NUMBER, Domain.DATE)
        for value in first.position:
            for op in (Op.GE, Op.GT) if has_order else (Op.EQ,):
                if value in second.position:
                    self._same(where, first.compares(op, value), second.compares(op, value))

    def _same(self, where: Lit, first: Lit, second: Lit) -> None:
        self._circuit.require(-where, -first, second)
        self._circuit.require(-where, first, -second)

    def _tie(self, side: Side, step: Let | Model) -> None:
        key = side.key[step.name]
        if isinstance(step, Model):
            self._decision(side, step)
        elif isinstance(definition := step.definition, Relation):
            left, right = (side.key[name] for name in side.sides_of(definition))
            self._relation(key, left, definition.op, right)
        elif isinstance(definition, TextTest):
            self._text_test(key, side.key[definition.attribute], definition)
        elif isinstance(definition, Has):
            self._truth(key, self._has(side, definition), TRUE)
        elif key in self._network.constants:
            self._circuit.require(self._axes[key].compares(Op.EQ, self._network.constants[key]))
        elif isinstance(definition, Formula) and not isinstance(definition, Reference):
            self._formula(side, step, definition)

    def _truth(self, key: Key, true: Lit, present: Lit) -> None:
        self._same(TRUE, self._axes[key].present, present)
        self._same(present, self._axes[key].compares(Op.EQ, True), true)

    def _formula(self, side: Side, let: Let, formula: Formula) -> None:
        key, rulers, names = side.key[let.name], self._network.rulers, let.uses
        self.loose[key] = [side.key[name] for name in names]
        self._circuit.computed.append(
            Computed(
                rulers[key],
                [rulers[operand] for operand in self.loose[key]],
                lambda bounds: interval_of(formula, dict(zip(names, bounds, strict=True))),
            )
        )

    def _relation(self, key: Key, left: Key, op: Op, right: Key) -> None:
        self.loose[key], self.relations[key] = [left, right], (left, right)
        if (left, right) not in self._orders:
            order = self._orders[left, right] = self._order(self._axes[left], self._axes[right])
            self._orders[right, left] = order[::-1]
        cases = zip((-1, 0, 1), self._orders[left, right], strict=True)
        self._truth(
            key,
            self._circuit.any_of(case for sign, case in cases if op.holds(sign, 0)),
            self._circuit.all_of([self._axes[left].present, self._axes[right].present]),
        )

    def _order(self, left: Axis, right: Axis) -> tuple[Lit, Lit, Lit]:
        """Literals for less, equal and greater. The two axes name the same values."""
        if left is right:
            return FALSE, TRUE, FALSE
        circuit = self._circuit
        less, greater = circuit.variable(), circuit.variable()
        circuit.require(-less, -greater)
        equal = circuit.all_of([-less, -greater])
        self.agree(circuit.all_of([equal, left.present, right.present]), left, right)
        for value in left.position:
            circuit.require(-left.compares(Op.EQ, value), -right.compares(Op.EQ, value), equal)
        if left.attribute.domain in (Domain.NUMBER, Domain.DATE):
            for high, low, order in ((left, right, greater), (right, left, less)):
                for reached, other in zip(high.from_cell, low.from_cell, strict=True):
                    circuit.require(-reached, other, -low.present, order)
        return less, equal, greater

    def _text_test(self, key: Key, subject: Key, test: TextTest) -> None:
        self.loose[key], self.text_tests[subject][key] = [subject], test
        text, own = self._axes[subject], self._axes[key]
        self._same(TRUE, own.present, text.present)
        for value, cell in text.position.items():
            result = own.compares(Op.EQ, test.match.holds(str(value), test.text))
            self._circuit.require(-text.among([cell]), result)

    def _relate_text_tests(self, tests: dict[Key, TextTest]) -> None:
        true = {key: self._axes[key].compares(Op.EQ, True) for key in tests}
        for (first, own), (second, other) in permutations(tests.items(), 2):
            is_alike = own.match is other.match
            if other.match.holds(own.text, other.text):
                if is_alike or other.match is TextMatch.CONTAINS:
                    self._circuit.require(-true[first], true[second])
                continue
            share_an_end = is_alike and own.match is not TextMatch.CONTAINS
            if share_an_end and not own.match.holds(other.text, own.text):
                self._circuit.require(-true[first], -true[second])

    def _has(self, side: Side, has: Has) -> Lit:
        def is_it(item: Value | None) -> Lit:
            if isinstance(item, Inline):
                return self._axes[side.key[item]].compares(Op.EQ, has.value)
            return TRUE if item is not None and canonical(item) == canonical(has.value) else FALSE

        items = zip(self.parts[side.key[has.attribute]], side.items_of(has.attribute), strict=True)
        return self._circuit.any_of(self._circuit.all_of([p, is_it(item)]) for p, item in items)

    def _decision(self, side: Side, decision: Model) -> None:
        circuit = self._circuit
        if decision.policy_in_effect.is_graded:
            # Some outcome decides, but logic cannot tell which.
            parts = [circuit.variable() for _ in decision.outcomes]
            circuit.require(*parts)
            for given in decision.gives:
                self.loose[side.key[given.name]] = [side.key[name] for name in decision.uses]
        else:
            space = Space(circuit=circuit)
            space.axes = {name: self._axes[side.key[name]] for name in decision.uses}
            parts = Roles(space, decision).parts
            self.parts |= {side.key[given.name]: parts for given in decision.gives}
        if decision.policy is SUM:
            self._sum(side, decision, parts)
        elif not decision.policy.is_collecting:
            for given in decision.gives:
                axis = self._axes[side.key[given.name]]
                circuit.require(*parts, -axis.present)
                for part, value in zip(parts, decision.given_by_outcomes(given.name), strict=True):
                    self._gives(side, part, axis, value)

    def _gives(self, side: Side, where: Lit, axis: Axis, value: Value | None) -> None:
        if isinstance(value, Inline):
            self.agree(where, axis, self._axes[side.key[value]])
        else:
            cell = axis.cell_of(None if value == "" else value)
            self._circuit.require(-where, axis.among([cell]))

    def _sum(self, side: Side, decision: Model, parts: list[Lit]) -> None:
        key, circuit = side.key[decision.name], self._circuit
        axis, fires, adds_up = self._axes[key], parts[: len(decision.rules)], TRUE
        if decision.default is not None:
            self._gives(side, parts[-1], axis, decision.default.label)
            adds_up = -parts[-1]
        written = [decision.start_value, *(rule.label for rule in decision.rules)]
        terms = [self._network.constant(side, term) for term in written]
        if not adds_up_exactly(terms):
            self.loose[key] = [side.key[name] for name in decision.uses]
            circuit.computed.append(self._inexact_sum(side, key, written, fires, adds_up))
            return
        start, *points = (int(cast(float, term)) for term in terms)
        weighed = [(abs(n), own if n > 0 else -own) for n, own in zip(points, fires, strict=True)]
        least = start + sum(n for n in points if n < 0)
        self.points[key] = Points(least, sorted(weighed))
        total = circuit.total(self.points[key].weighed)
        circuit.require(-adds_up, axis.present)
        for value in axis.position:
            number = as_float(value)
            for op, needed in ((Op.GE, math.ceil(number)), (Op.GT, math.floor(number) + 1)):
                self._same(
                    adds_up, axis.compares(op, value), circuit.at_least(total, needed - least)
                )

    def _inexact_sum(
        self, side: Side, key: Key, terms: list[Value], fires: list[Lit], adds_up: Lit
    ) -> Computed:
        """The operands are the terms that are formulas, and then whether each term is added."""
        formulas = list(dict.fromkeys(term for term in terms if isinstance(term, Inline)))
        operands = [self._network.rulers[side.key[formula]] for formula in formulas]
        for own in (TRUE, *fires):
            truth = Axis(self._circuit, Attribute("", Kind.BOOLEAN), ())
            self._circuit.require(truth.present)
            self._same(TRUE, truth.compares(Op.EQ, True), own)
            operands.append(Ruler(truth))

        def bounds(known: Sequence[Interval]) -> Interval:
            of_formula, total = dict(zip(formulas, known, strict=False)), point(0)
            for term, added in zip(terms, known[len(formulas) :], strict=True):
                number = of_formula[term] if isinstance(term, Inline) else point(as_float(term))
                if added.high:
                    addend = number if added.low else hull([number, point(0)])
                    total = combined(Operator.ADD, total, addend)
            return total

        return Computed(self._network.rulers[key], operands, bounds, adds_up)

"""Which way each value moves when one column is raised, as far as the form of the rules tells.

Rounding to a double keeps the order of numbers, so what is said of a formula holds to the last
bit, unless a number is infinite.
"""

import math
from collections import defaultdict
from collections.abc import Container, Iterable
from datetime import date
from typing import NamedTuple, cast

from rulebridge.analysis.logic.chain.intervals import Interval, interval_of
from rulebridge.analysis.logic.circuit import FALSE, TRUE, Circuit, Lit
from rulebridge.model import (
    SUM,
    And,
    AtLeast,
    Attribute,
    Compare,
    Domain,
    Inline,
    Kind,
    Let,
    Missing,
    Model,
    Normal,
    OneOf,
    Op,
    Or,
    Relation,
    Value,
    canonical,
)
from rulebridge.model.formulas import (
    Call,
    Formula,
    Function,
    Negative,
    Operation,
    Operator,
    Reference,
)
from rulebridge.tables.columns import as_float


class Trend(NamedTuple):
    """Literals for what is known of a value in a low row and in a high one.

    `up` says that it is missing in both, or is no lower in the high row. `down` is the reverse.
    """

    up: Lit
    down: Lit

    @property
    def reversed(self) -> "Trend":
        return Trend(self.down, self.up)


STEADY, RISING, UNKNOWN = Trend(TRUE, TRUE), Trend(TRUE, FALSE), Trend(FALSE, FALSE)

_ANY_NUMBER = Interval(-math.inf, math.inf, may_be_missing=True)
_ANY_DAY = Interval(as_float(date.min), as_float(date.max), may_be_missing=True)


class Signs(NamedTuple):
    """Literals for what is known of a number in both rows, wherever it is present."""

    not_negative: Lit
    not_positive: Lit
    not_zero: Lit


def levels_of(attribute: Attribute) -> list[Value]:
    """Those of an ordered attribute or a boolean, from the lowest. Any other has none."""
    if attribute.kind is Kind.BOOLEAN:
        return [False, True]
    return list(map(canonical, attribute.values)) if attribute.kind is Kind.ORDERED else []


class FormulaTrends:
    """The trends of formulas, given those of their names. A subclass knows about decisions."""

    def __init__(self, circuit: Circuit, model: Model, name: str) -> None:
        """`name` is that of the column that is raised."""
        column = model.attribute[name]
        self.circuit, self.column = circuit, column
        self._trends: dict[str, Trend] = defaultdict(lambda: STEADY)
        levels = levels_of(column)
        # To a formula, levels are the numbers that they are written as.
        has_own_order = column.domain is Domain.TEXT or levels != sorted(levels)
        self._trends[column.name] = UNKNOWN if has_own_order else RISING
        self._bounds: dict[str, Interval] = defaultdict(lambda: _ANY_NUMBER)
        for own, attribute in model.chain.attribute.items():
            if attribute.domain is Domain.DATE:
                self._bounds[own] = _ANY_DAY

    def of_name(self, name: str) -> Trend:
        return self._trends[name]

    def _of_value(self, value: Value | None) -> Trend:
        """That of what an outcome gives."""
        return self._trends[value] if isinstance(value, Inline) else STEADY

    def _all(self, trends: Iterable[Trend]) -> Trend:
        ups, downs = zip(STEADY, *trends, strict=True)
        return Trend(self.circuit.all_of(ups), self.circuit.all_of(downs))

    def _any(self, trends: Iterable[Trend]) -> Trend:
        ups, downs = zip(UNKNOWN, *trends, strict=True)
        return Trend(self.circuit.any_of(ups), self.circuit.any_of(downs))

    def _where(self, literal: Lit, trend: Trend) -> Trend:
        return self._all([Trend(literal, literal), trend])

    def _steady_with(self, trends: Iterable[Trend]) -> Trend:
        """That of any function of values that have these trends."""
        return self._where(self.circuit.all_of(self._all(trends)), STEADY)

    def _of_let(self, let: Let) -> Trend:
        definition = let.definition
        if isinstance(definition, Formula):
            self._bounds[let.name] = interval_of(definition, self._bounds)
            return self._of_formula(definition)
        if isinstance(definition, Relation) and definition.op not in (Op.EQ, Op.NE):
            left, right = self._of_formula(definition.left), self._of_formula(definition.right)
            lead = self._all([left, right.reversed])
            return lead if definition.op.is_lower_bound else lead.reversed
        return self._steady_with(map(self.of_name, let.uses))

    def _of_formula(self, formula: Formula) -> Trend:
        of = self._of_formula
        match formula:
            case Reference(name):
                return self._trends[name]
            case Negative(operand):
                return of(operand).reversed
            case Operation(Operator.SUBTRACT, (first, *others)):
                return self._all([of(first), *(of(own).reversed for own in others)])
            case Call(Function.DAYS | Function.YEARS, (start, end)):
                return self._all([of(start).reversed, of(end)])
            case Call(Function.ABS, (argument,)):
                return self._scaled(of(argument), self._signs(argument))
            case Operation(Operator.MULTIPLY | Operator.DIVIDE as operator, operands):
                return self._of_product(operator, operands)
            case Operation(_, operands) | Call(_, operands):
                # Sums and all other functions rise with each operand.
                return self._all(map(of, operands))
        return STEADY

    def _of_product(self, operator: Operator, operands: tuple[Formula, ...]) -> Trend:
        """By the product rule: each factor's move, scaled by the other factor."""
        trend = self._of_formula(operands[0])
        for position, factor in enumerate(operands[1:], start=1):
            own, signs = self._of_formula(factor), self._signs(factor)
            if operator is Operator.DIVIDE:
                has_one_sign = self.circuit.any_of([signs.not_negative, signs.not_positive])
                avoids_zero = self.circuit.all_of([has_one_sign, signs.not_zero])
                own = self._any([self._steady_with([own]), self._where(avoids_zero, own.reversed)])
            earlier = self._signs(Operation(operator, operands[:position]))
            trend = self._all([self._scaled(trend, signs), self._scaled(own, earlier)])
        return trend

    def _scaled(self, trend: Trend, signs: Signs) -> Trend:
        kept = self._where(signs.not_negative, trend)
        turned = self._where(signs.not_positive, trend.reversed)
        return self._any([self._steady_with([trend]), kept, turned])

    def _signs(self, formula: Formula) -> Signs:
        low, high, _ = interval_of(formula, self._bounds)
        known = low >= 0, high <= 0, low > 0 or high < 0
        return Signs(*(TRUE if own else FALSE for own in known))


class Structure(FormulaTrends):
    """The quick proof that every term moves the right way. Its literals are all constants."""

    def __init__(self, model: Model, column: str) -> None:
        super().__init__(Circuit(), model, column)
        for step in model.chain.steps:
            trend = self._of_let(step) if isinstance(step, Let) else self._of_decision(step)
            for given in step.gives:
                self._trends[given.name] = trend

    def of_answer(self, decision: Model, classes: Container[Value]) -> Trend:
        """Of whether it answers one of `classes`: their rules must rise, and the others fall."""
        if decision.policy.is_graded:
            return self.of_name(decision.name)
        trends = (self._of_condition(own, decision) for own in decision.conditions)
        return self._all(
            trend if rule.label in classes else trend.reversed
            for rule, trend in zip(decision.rules, trends, strict=True)
        )

    def _of_decision(self, decision: Model) -> Trend:
        if decision.policy is not SUM or decision.default is not None:
            return self._steady_with(map(self.of_name, decision.uses))
        terms = [self._of_value(decision.start_value)]
        for rule, condition in zip(decision.rules, decision.conditions, strict=True):
            fires = self._of_condition(condition, decision)
            if isinstance(rule.label, Inline):
                terms += [self._steady_with([fires]), self._of_value(rule.label)]
            elif rule.label != 0:
                terms.append(fires if cast(float, rule.label) > 0 else fires.reversed)
        return self._all(terms)

    def _of_condition(self, condition: Normal, decision: Model) -> Trend:
        """Of whether it holds."""
        match condition:
            case And(parts) | Or(parts):
                return self._all(self._of_condition(part, decision) for part in parts)
            case AtLeast(_, members):
                return self._all(self._of_condition(m.condition, decision) for m in members)
        name = condition.attribute  # type: ignore[union-attr]
        trend = self._trends[name]
        if isinstance(condition, Missing):
            return STEADY if name == self.column.name or trend != UNKNOWN else UNKNOWN
        if isinstance(condition, Compare):
            return trend if condition.op.is_lower_bound else trend.reversed
        if isinstance(condition, OneOf) and (levels := levels_of(decision.attribute[name])):
            trend = RISING if name == self.column.name else trend
            passes = [(level in condition.values) != condition.negated for level in levels]
            if passes == sorted(passes):
                return trend
            if passes == sorted(passes, reverse=True):
                return trend.reversed
        return self._steady_with([trend])


def directions_of_names(model: Model, names: Iterable[str]) -> dict[str, int]:
    """For those of `names` that the aim's columns move: 1 or -1 for the way of the positive class.

    It is 0 where the form of the rules does not tell, or two columns disagree.
    """
    ways: dict[str, set[int]] = {name: set() for name in names}
    for column, sign in model.aim.directions.items() if model.aim else ():
        structure = Structure(model, column)
        for name, own in ways.items():
            trend = RISING if name == column else structure.of_name(name)
            if trend != STEADY:
                own.add({RISING: sign, RISING.reversed: -sign}.get(trend, 0))
    return {name: own.pop() if len(own) == 1 else 0 for name, own in ways.items() if own}

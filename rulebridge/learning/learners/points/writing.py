"""A fitted score as rules that people read: whole points, or an amount's round coefficients."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import cast

import numpy as np

from rulebridge._support.diagnostics import free_name
from rulebridge.language.formulas import inline_of
from rulebridge.learning.learners.points.finish import Fit, Part
from rulebridge.learning.learners.points.grid import Line
from rulebridge.learning.training.dataset import Dataset
from rulebridge.learning.training.rounding import as_number, with_ranges
from rulebridge.model import (
    SUM,
    Condition,
    Default,
    Inline,
    Kind,
    Let,
    Model,
    Rule,
    Start,
    Target,
    Value,
    all_of,
)
from rulebridge.model.formulas import (
    Call,
    Formula,
    Function,
    Number,
    Operation,
    Operator,
    Reference,
    extended,
)
from rulebridge.tables.columns import Floats

#: The score at even odds, and the points for a unit of log odds: 20 points double the odds.
EVEN_ODDS, POINTS = 500, 28.85


@dataclass(frozen=True)
class Scale:
    """A rule's number is `zero + unit * score`, rounded to so many decimal `places`."""

    zero: float
    unit: float
    places: int = 0

    @classmethod
    def of_amounts(cls, amounts: Floats, weights: Floats) -> "Scale":
        """On this scale the amounts have a variance of 1, which the rounding hardly touches."""
        mean = float(amounts[0] + np.average(amounts - amounts[0], weights=weights))
        spread = math.sqrt(np.average((amounts - mean) ** 2, weights=weights))
        if not spread:
            return cls(mean, 1.0, places=15)
        return cls(mean, spread, places=-math.floor(math.log10(spread / 200)))

    @classmethod
    def of_log_odds(cls, zero: float, unit: float) -> "Scale":
        """Points are whole, unless one of them would be more than a tenth of the log odds."""
        return cls(zero, unit, places=max(0, math.ceil(math.log10(10 / abs(unit)))))

    def rounded(self, number: float) -> float:
        return as_number(round(float(number), self.places) + 0.0)

    def scores(self, numbers: Floats) -> Floats:
        return (numbers - self.zero) / self.unit


POINT_SCALE = Scale(EVEN_ODDS, POINTS)


def unused_name(wanted: str, data: Dataset, others: Iterable[str] = ()) -> str:
    """A name that nothing else has in any letter case, since SQL ignores that."""
    taken = {name.lower() for name in (*data.columns, *data.left_out, data.target.name, *others)}
    return wanted if wanted.lower() not in taken else free_name(wanted.lower(), taken)


class Sum:
    """A fit with its numbers as they are written."""

    def __init__(self, fit: Fit, scale: Scale, data: Dataset) -> None:
        self._scale, self._data, self._lines = scale, data, fit.lines
        self._names: dict[str, str] = {}
        for column in fit.lines:
            self._names[column] = unused_name(f"{column}_bounded", data, self._names.values())
        #: What the rules and the start add up to in each row.
        self.totals = np.zeros(len(data))
        start, *parts = fit.parts
        written = [(part, self._value(part)) for part in parts]
        kept = [(part, value) for part, value in written if value != 0]
        self._rules = tuple(Rule(condition_of(part), value) for part, value in kept)
        self._rows = [float(data.weights @ part.rows) for part, _ in kept]
        self._start = self._value(start, scale.zero)

    def model(self, name: str) -> Model:
        """Each linear column gets a `let`, with a value for missing cells and with bounds."""
        lets = tuple(
            _bounded(own, column, self._lines[column]) for column, own in self._names.items()
        )
        total = float(self._data.weights.sum())
        model = Model(
            Target(name, (), Kind.NUMBER),
            self._rules,
            # A decision needs a rule or an `otherwise` line.
            None if self._rules else Default(self._start),
            SUM,
            start=Start(self._start),
            attributes=self._data.attributes,
            steps=lets,
        )
        return model.with_counted_rows(self._rows or [total], total)

    def _value(self, part: Part, zero: float = 0) -> Value:
        unit = self._scale.unit
        slopes = {name: float(f"{unit * own:.3g}") for name, (own, _) in part.slopes.items()}
        # The constant makes up for the rounding of the slopes.
        at_centres = sum(slopes[name] * centre for name, (_, centre) in part.slopes.items())
        constant = self._scale.rounded(zero + unit * part.constant - at_centres)
        self.totals += constant * part.rows
        for name, slope in slopes.items():
            cells = np.asarray(self._data.columns[name])
            self.totals += slope * part.rows * self._lines[name].values(cells)
        return _linear(constant, {self._names[name]: slope for name, slope in slopes.items()})


def condition_of(part: Part) -> Condition:
    return all_of(with_ranges(part.tests))


def _linear(constant: float, slopes: Mapping[str, float]) -> Value:
    """`120 + 3.5 * size - 2 * age`."""
    if not slopes:
        return constant
    formula: Formula | None = Number(constant) if constant else None
    for name, slope in slopes.items():
        factor = as_number(slope if formula is None else abs(slope))
        term = Operation(Operator.MULTIPLY, (Number(factor), Reference(name)))
        operator = Operator.ADD if slope > 0 else Operator.SUBTRACT
        formula = term if formula is None else extended(formula, operator, term)
    assert formula is not None
    return inline_of(formula)


def plus(value: Value, change: float) -> Value:
    """A rule's number, or the constant at the front of its formula, with `change` added."""

    def added(number: float) -> float:
        return as_number(float(Decimal(repr(number)) + Decimal(repr(change))))

    def shifted(formula: Formula) -> Formula:
        match formula:
            case Number(constant):
                return Number(added(constant))
            case Operation(Operator.ADD | Operator.SUBTRACT as operator, (first, *later)):
                return Operation(operator, (shifted(first), *later))
        return Operation(Operator.ADD, (Number(change), formula))

    if not change:
        return value
    if isinstance(value, Inline):
        return inline_of(shifted(cast(Formula, value.definition)))
    return added(cast(float, value))


def _bounded(name: str, column: str, line: Line) -> Let:
    formula: Formula = Reference(column)
    steps = ((Function.IF_MISSING, line.usual), (Function.MAX, line.low), (Function.MIN, line.high))
    for function, value in steps:
        formula = Call(function, (formula, Number(as_number(value))))
    return Let(name, Kind.NUMBER, formula)

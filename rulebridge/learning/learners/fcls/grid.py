"""The table as FCLS searches it: a few values for each attribute, and whole-number distances.

A search works on a `GridRule`. Only the finished rule is measured by the evaluator's distances.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulebridge.learning.training.cuts import SortedColumn
from rulebridge.learning.training.dataset import Dataset
from rulebridge.learning.training.features import (
    FEW_VALUES,
    Features,
    Parts,
    bands,
    categories,
    few_values,
)
from rulebridge.learning.training.rounding import as_number, as_value, roundest
from rulebridge.model import (
    Attribute,
    Between,
    Compare,
    Condition,
    Kind,
    Like,
    Missing,
    OneOf,
    Op,
    Or,
    Trait,
    Value,
)
from rulebridge.model.long_numbers import LONG
from rulebridge.tables.columns import Categories, Floats

Ints = NDArray[np.int64]

#: A weight that stands for `required`. A weight of 0 means that there is no condition.
REQUIRED = -1
_MAX_VALUES = 64
_BANDS = 8
#: A smaller share of missing cells is not worth an `or .. is missing` in the rules.
_OFTEN_MISSING = 0.1


class Shape(NamedTuple):
    """The attributes, for the kernels. Attribute `a` has the values `first[a]` to `first[a + 1]`.

    Value 0 is "missing". Values are numbered as the tests of `Features` are.
    """

    first: Ints
    #: Whether a condition is one range, and whether the distance from it grows with the gap.
    ordered: NDArray[np.bool_]
    graded: NDArray[np.bool_]
    #: Where each value's band starts, where its rows lie on average, and where it ends.
    low: Floats
    middle: Floats
    high: Floats
    #: A distance of 1 is this many units.
    unit: int


@dataclass(frozen=True, eq=False)
class GridRule:
    """The values that a rule allows, each attribute's weight, and the most distance it covers."""

    allowed: NDArray[np.bool_]
    weights: Ints
    limit: int = 0

    @property
    def total(self) -> int:
        return max(1, int(self.weights[self.weights > 0].sum()))


class Grid:
    """The attributes that have at least two values, and each row's value of each."""

    def __init__(self, data: Dataset, *, fill: bool) -> None:
        """With `fill`, a category that is often missing is taken to have its usual value there."""
        #: For each attribute that is filled in, the code of that value.
        self._usual: dict[str, int] = {}
        self.data = replace(data, attributes=tuple(_with_range(data, a) for a in data.attributes))
        parts, places = {}, [np.zeros((3, 1))]
        for attribute in self.data.attributes:
            own, own_places = _split(data, attribute)
            if fill and (usual := _usual_code(data, attribute, own.column)) is not None:
                self._usual[attribute.name] = usual
                codes = np.where(own.column.codes < 0, usual, own.column.codes)
                own = replace(own, column=Categories(codes, own.column.values))
            if len(own.tests) > 1:
                parts[attribute.name] = own
                places.append(own_places)
        self.attributes = tuple(a for a in self.data.attributes if a.name in parts)
        self.features = Features(replace(data, attributes=self.attributes), parts)
        first = np.cumsum([1, *(len(own.tests) for own in parts.values())])
        ordered = np.array([a.has_order for a in self.attributes], bool)
        graded = np.array([a.kind in (Kind.NUMBER, Kind.ORDERED) for a in self.attributes], bool)
        low, middle, high = np.hstack(places)
        has_fractions = (graded & (np.diff(first) > 2)).any()
        self.shape = Shape(first, ordered, graded, low, middle, high, 6 if has_fractions else 1)
        #: Each attribute's (down) value in each row (across).
        self.values = np.zeros((len(parts), len(data)), np.int32)
        for index, own in enumerate(parts.values()):
            self.values[index] = np.where(own.column.codes < 0, 0, own.column.codes + first[index])

    def span(self, index: int) -> slice:
        return slice(self.shape.first[index], self.shape.first[index + 1])

    def everything(self) -> GridRule:
        allowed = np.arange(self.shape.first[-1]) > 0
        return GridRule(allowed, np.zeros(len(self.attributes), np.int64))

    def like(self, rule: GridRule) -> Like:
        """The rule's condition, with weights in lowest terms and a threshold of 1."""
        divisor = math.gcd(*rule.weights[rule.weights > 0].tolist())
        traits = [
            Trait(self._test(index, rule), None if weight == REQUIRED else weight // divisor)
            for index, weight in enumerate(rule.weights.tolist())
            if weight
        ]
        return Like(tuple(traits))

    def _test(self, index: int, rule: GridRule) -> Condition:
        attribute, span = self.attributes[index], self.span(index)
        name, chosen = attribute.name, np.flatnonzero(rule.allowed[span]).tolist()
        listed = self.features.parts[name].column.values
        if not attribute.has_order:
            test = OneOf(name, tuple(listed[code] for code in chosen)).shortest
            return Or((test, Missing(name))) if self._usual.get(name) in chosen else test

        def end(places: Floats, code: int) -> Value:
            ordered = attribute.kind is Kind.ORDERED
            return listed[code] if ordered else as_value(attribute, float(places[span][code]))

        low, high = end(self.shape.low, chosen[0]), end(self.shape.high, chosen[-1])
        if chosen[0] == 0:
            return Compare(name, Op.LE, high)
        if chosen[-1] == len(listed) - 1:
            return Compare(name, Op.GE, low)
        if low == high and not (isinstance(low, float) and abs(low) >= LONG):
            return Compare(name, Op.EQ, low)
        return Between(name, low, Op.LE, Op.LE, high)


def as_categories(data: Dataset) -> Dataset | None:
    """The table with its scales of a few whole steps as plain categories; None if it has none."""
    scales = {}
    for attribute in data.attributes:
        column = data.columns[attribute.name]
        if isinstance(column, Categories):
            steps = column if attribute.kind is Kind.ORDERED else None
        else:
            steps = few_values(attribute, column, FEW_VALUES)
            steps = steps if steps and all(type(v) is int for v in steps.values) else None
        if steps is not None and 2 < len(steps.values) <= FEW_VALUES:
            scales[attribute.name] = steps
    if not scales:
        return None
    attributes = tuple(
        Attribute(a.name, Kind.NOMINAL, scales[a.name].values) if a.name in scales else a
        for a in data.attributes
    )
    return replace(data, attributes=attributes, columns={**data.columns, **scales})


def _usual_code(data: Dataset, attribute: Attribute, column: Categories) -> int | None:
    """That of the commonest value, if the attribute has no order and is often missing.

    A graded distance cannot be 0 for a missing value, so those with an order are left as they are.
    """
    if attribute.has_order or not 0 < len(column.values) < _MAX_VALUES:
        return None
    if np.average(column.codes < 0, weights=data.weights) <= _OFTEN_MISSING:
        return None
    return int(np.argmax(column.totals(data.weights).round(9)))


def _with_range(data: Dataset, attribute: Attribute) -> Attribute:
    if attribute.kind is not Kind.NUMBER:
        return attribute
    column = np.asarray(data.columns[attribute.name])
    finite = column[np.isfinite(column)] if np.isfinite(column).any() else np.zeros(1)
    low, high = map(as_number, (float(finite.min()), float(finite.max())))
    return replace(attribute, range=(low, high))


def _split(data: Dataset, attribute: Attribute) -> tuple[Parts, Floats]:
    """An attribute's values, and the low, middle and high (down) of each (across)."""
    column = data.columns[attribute.name]
    if isinstance(column, Categories):
        if attribute.kind is not Kind.ORDERED:
            kept = column.commonest(_MAX_VALUES)
            column = column.recoded(tuple(column.values[code] for code in kept))
        positions = np.arange(len(column.values), dtype=float)
        return categories(attribute, column), np.tile(positions, (3, 1))

    ordered = SortedColumn(column, data.labels, data.costs)
    cuts = np.union1d(ordered.quantile_cuts(_BANDS), ordered.entropy_cuts(at_most=_BANDS))
    parts = bands(attribute, column, ordered, cuts)
    if not len(cuts):
        return parts, np.zeros((3, 0))
    # A strict bound is at distance 0 from its own value, so each band is closed at both ends.
    gaps = list(zip(ordered.values[cuts].tolist(), ordered.values[cuts + 1].tolist(), strict=True))
    if attribute.kind is Kind.NUMBER:
        gaps = [
            (roundest(a, math.nextafter(b, a)), roundest(math.nextafter(a, b), b)) for a, b in gaps
        ]
    highs, lows = zip(*gaps, strict=True)
    least, most = attribute.range or (ordered.values[0], ordered.values[-1])
    pieces = np.split(ordered.values.clip(max(least, -1e150), min(most, 1e150)), cuts + 1)
    middles = [piece.mean() for piece in pieces]
    return parts, np.array([[least, *lows], middles, [*highs, most]], float)

"""The values that each attribute of a row could take instead, and how far off they are.

A point is a changed row: for each attribute, the position of its value among its options. Of two
points, the smaller changes fewer attributes; then its longest move is shorter, then its next.
"""

import math
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from rulebridge.analysis.explain.case import PartialRow
from rulebridge.analysis.logic import Axis, Space
from rulebridge.model import Gap, Kind, Model, Value, canonical
from rulebridge.runtime.decide import decide
from rulebridge.tables.columns import Column, Floats, as_float, column_of

#: One point, or one in each row.
Points = NDArray[np.intp]

#: A move that is too short to measure is still a move.
_LEAST = 1e-300
#: The evaluator is handed at most so many cells at once, and so many rows times tests.
_MOST_CELLS, _MOST_WORK = 4_000_000, 100_000_000


@dataclass(frozen=True)
class Options:
    """The values that one attribute could take, nearest first.

    The first is the row's own, unless that was not asked.
    """

    axis: Axis
    values: tuple[Value | None, ...]
    cells: tuple[int, ...]
    #: 0 for no change, and infinite for a value that is missing, undeclared or out of range.
    distances: Floats
    #: Whether values differ inside a cell, so that these are only a sample.
    graded: bool

    @property
    def name(self) -> str:
        return self.axis.attribute.name

    @cached_property
    def column(self) -> Column:
        return column_of(self.values, self.axis.attribute)

    def __len__(self) -> int:
        return len(self.values)


class Moves:
    def __init__(
        self,
        case: PartialRow,
        space: Space,
        fixed: Container[str],
        *,
        unusual: bool,
        graded: Container[str] | None = None,
    ) -> None:
        self.case, self.model, self.space = case, case.model, space
        graded = graded_names(self.model) if graded is None else graded
        self.options = [
            _options(case, axis, fixed=name in fixed, unusual=unusual, graded=name in graded)
            for name, axis in space.axes.items()
        ]
        self.limit_work(self.model.condition_count)

    def limit_work(self, tests: int) -> None:
        #: How many points may be evaluated at once.
        self.room = min(_MOST_CELLS // (len(self.options) + 20), _MOST_WORK // (tests + 1))

    def columns(self, points: Points) -> dict[str, Column]:
        return {each.name: each.column[points[:, i]] for i, each in enumerate(self.options)}

    def answers(self, points: Points) -> NDArray[np.intp]:
        """Each point's class, by its place among the classes, or -1 for no answer."""
        model = self.model
        places = [*(model.target.classes.index(o.label) for o in model.outcomes), -1]
        return np.array(places).take(decide(model, self.columns(points), len(points)))

    def sizes(self, points: Points) -> Floats:
        """For each point: how many attributes it changes, then their distances, longest first."""
        distances = np.column_stack(
            [each.distances[points[:, i]] for i, each in enumerate(self.options)]
        )
        counts = np.count_nonzero(distances, axis=1)
        longest = -np.sort(-distances, axis=1)[:, : counts.max(initial=0)]
        return np.column_stack([counts, longest])

    def smallest(self, points: Points, most: int = 1) -> Points:
        """Return the `most` smallest distinct points. On a tie, the earlier comes first."""
        ranked = points[np.lexsort(self.sizes(points).T[::-1])]
        distinct = {point.tobytes(): point for point in ranked[: most * 50]}
        return np.array(list(distinct.values())[:most], np.intp).reshape(-1, len(self.options))

    def drawn(self, number: int, rng: np.random.Generator) -> Points:
        return rng.integers([len(each) for each in self.options], size=(number, len(self.options)))


def is_usual(axis: Axis, cell: int) -> bool:
    """Whether a cell has values that the attribute's declaration allows for."""
    attribute = axis.attribute
    if cell == len(axis.cells):
        return False
    if attribute.range is not None:
        own = axis.cells[cell]
        return as_float(own.lowest) <= attribute.range[1] and (
            as_float(own.highest) >= attribute.range[0]
        )
    return not attribute.values or axis.cells[cell].example in axis.position


def graded_names(model: Model) -> set[str]:
    rules = model.similarities if model.policy.is_graded else ()
    costs = (cost for rule in rules for term in rule.terms for _, cost in term.cases)
    return {cost.attribute for cost in costs if isinstance(cost, Gap)}


def _options(case: PartialRow, axis: Axis, *, fixed: bool, unusual: bool, graded: bool) -> Options:
    name = axis.attribute.name
    asked, own = name not in case.unasked, case.row.get(name)
    home, distance = axis.cell_of(own), _measure(axis, own)
    found = [(0.0, own, home)] if asked else []
    for value, cell, low, high in () if fixed and asked else _values(axis, graded):
        if asked and (value == own if graded else cell == home):
            continue
        if is_usual(axis, cell):
            found.append((max(distance(low, high), _LEAST) if asked else 0.0, value, cell))
        elif unusual:
            found.append((math.inf, value, cell))
    distances, values, cells = zip(*sorted(found, key=lambda option: option[0]), strict=True)
    return Options(axis, values, cells, np.array(distances), graded and len(found) > 1)


def _values(axis: Axis, graded: bool) -> Iterator[tuple[Value | None, int, Value, Value]]:
    """Each value with its cell, and the lowest and highest values that it stands for."""
    extent = axis.attribute.range
    for index, cell in enumerate(axis.cells):
        value = cell.example
        if extent is not None and is_usual(axis, index):
            value = canonical(min(max(as_float(value), extent[0]), extent[1]))
        yield (value, index, value, value) if graded else (value, index, cell.lowest, cell.highest)
    for value in _steps(*extent) if graded and extent else ():
        if value != axis.cells[index := axis.cell_of(value)].example:
            yield value, index, value, value
    yield None, len(axis.cells), math.nan, math.nan


def _steps(low: float, high: float) -> list[Value]:
    """From 20 to 200 round numbers across a range."""
    digits = -math.floor(math.log10(max((high - low) / 20, 1e-300)))
    first, last = math.ceil(low * 10.0**digits), math.floor(high * 10.0**digits)
    return [canonical(round(step / 10.0**digits, digits)) for step in range(first, last + 1)]


def _measure(axis: Axis, own: Value | None) -> Callable[[Value, Value], float]:
    """The distance to a stretch of values, as a share of the attribute's extent."""
    attribute = axis.attribute
    if own is not None and attribute.kind in (Kind.NUMBER, Kind.DATE):
        named = [as_float(value) for value in axis.position] or [0.0]
        start = as_float(own)
        if math.isinf(start):
            start = float(np.clip(start, min(named) - 1, max(named) + 1))
        # One threshold has no extent of its own.
        ends = attribute.range or [*named, start, start - 365 if isinstance(own, date) else 0]
        half = max(ends) / 2 - min(ends) / 2 or 0.5

        def distance(low: Value, high: Value) -> float:
            # Halving each term keeps the difference of two huge numbers finite.
            gap = max(as_float(low) / 2 - start / 2, start / 2 - as_float(high) / 2)
            return min(gap / half, 1 / _LEAST)

        return distance
    rank = {canonical(level): i for i, level in enumerate(attribute.values)}
    if attribute.kind is Kind.ORDERED and own is not None and canonical(own) in rank:
        place = rank[canonical(own)]
        return lambda level, _: abs(rank[level] - place) / (len(rank) - 1)
    return lambda low, high: 1.0

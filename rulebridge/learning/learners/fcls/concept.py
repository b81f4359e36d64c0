"""The rules and exemplars found so far, and how they classify the training rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulebridge.learning.training.dataset import Dataset
from rulebridge.learning.training.rounding import as_value
from rulebridge.model import Compare, Like, Missing, Op, Trait, similarity
from rulebridge.model.long_numbers import LONG
from rulebridge.runtime.block import Block
from rulebridge.tables.columns import Categories, Floats

Mask = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Entry:
    label: int
    condition: Like
    covers: NDArray[np.intp]


class Concept:
    """With a `default` class, that answers the rows which no entry covers."""

    def __init__(self, data: Dataset, default: int | None = None) -> None:
        self.data, self.default = data, default
        self.entries: list[Entry] = []
        #: Whether an entry of its own class covers each row.
        self.covered = np.zeros(len(data), bool)
        self.sizes = data.class_totals()
        self._attributes = {attribute.name: attribute for attribute in data.attributes}
        self._block = Block(data.columns, len(data), {})
        self._costs = data.costs
        self._best = np.full(len(data), -np.inf)
        self._nearest = np.full(len(data), -1)

    def scores(self, condition: Like) -> Floats:
        return self._block.relative_similarity(similarity(condition, self._attributes))

    def add(self, label: int, condition: Like, scores: Floats | None = None) -> None:
        scores = self.scores(condition) if scores is None else scores
        self.entries.append(Entry(label, condition, np.flatnonzero(scores >= 0)))
        self.covered |= (scores >= 0) & (self.data.labels == label)
        self._nearest[scores > self._best] = label
        np.maximum(self._best, scores, out=self._best)

    def wrong(self) -> Mask:
        if self.default is None:
            return np.asarray(self._nearest != self.data.labels)
        return np.asarray(np.where(self._best < 0, self.default, self._nearest) != self.data.labels)

    def error(self) -> float:
        return float((self._costs * self.wrong()).sum() / self._costs.sum())

    def with_threshold(
        self, like: Like, label: int, merit: Callable[[Any, Any], Any], *, exact: bool, lower: bool
    ) -> Like | None:
        """`like` with the threshold of the best `merit(right, wrong)`; None if all are below 0.

        Distances that are not `exact` whole numbers get a threshold inside a gap between rows.
        Without `lower`, the threshold is 1.
        """
        rule = similarity(like, self._attributes)
        levels, level = np.unique(self._block.distance(rule).round(9), return_inverse=True)
        own = self.data.labels == label
        right = np.bincount(level, self._costs * (own & ~self.covered)).cumsum()
        merits = merit(right, np.bincount(level, self._costs * ~own).cumsum())
        merits = np.where((levels < rule.total) & (lower | (levels == 0)), merits, -1)
        if merits[best := int(np.argmax(merits))] < 0:
            return None
        inside = 1 - Fraction(levels[best]) / rule.total
        if exact or not lower:
            return replace(like, threshold=inside)
        outside = 1 - Fraction(np.append(levels, rule.total)[best + 1]) / rule.total
        simple = (
            ((inside + outside) / 2).limit_denominator(n)
            for n in (2, 4, 10, 30, 100, 10**3, 10**4, 10**6)
        )
        margin = (inside - outside) / 10
        fitting = (t for t in simple if outside + margin < t < inside - margin)
        return replace(like, threshold=next(fitting, Fraction(1)))

    def keep_exemplar(self, row: int) -> None:
        """Keep a row as an exemplar, unless rows just like it mostly have another class."""
        traits = []
        for attribute in self.data.attributes:
            column = self.data.columns[attribute.name]
            if isinstance(column, Categories):
                value = column.values[column.codes[row]] if column.codes[row] >= 0 else None
            else:
                # A longer number would equal its neighbours too.
                is_exact = abs(column[row]) < LONG
                value = as_value(attribute, float(column[row])) if is_exact else None
            if value is not None:
                traits.append(Trait(Compare(attribute.name, Op.EQ, value)))
        like, label = Like(tuple(traits), exemplar=True), int(self.data.labels[row])
        if not traits:
            like = Like(tuple(Trait(Missing(name)) for name in self._attributes))
        scores = self.scores(like)
        taken = np.flatnonzero((scores == 1) & (self._best < 1))
        gain = (self.data.labels[taken] == label) * 1.0 - ~self.wrong()[taken]
        if (gain * self._costs[taken]).sum() > 0:
            self.add(label, like, scores)

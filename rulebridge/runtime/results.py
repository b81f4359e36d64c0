"""What a step gives for many rows: a column, or a list for each row."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import NDArray

from rulebridge.model import Attribute, Domain, Result, Value
from rulebridge.runtime.block import Mask
from rulebridge.tables.columns import Categories, Column, as_float, joined, values_of


@dataclass(frozen=True, slots=True)
class Lists:
    """A row's list has the item of each outcome that fires on it."""

    fired: Sequence[Mask]
    #: For each outcome: a constant, None for a missing item, or a column.
    items: Sequence[Value | Column | None]
    size: int

    def has(self, value: Value) -> Mask:
        found = np.zeros(self.size, bool)
        for mask, item in zip(self.fired, self.items, strict=True):
            if isinstance(item, Categories):
                found |= mask & (item.recoded((value,)).codes == 0)
            elif isinstance(item, np.ndarray):
                found |= mask & (item == as_float(value))
            elif item == value:
                found |= mask
        return found

    def entries(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The row and the outcome of each item of each list, in order."""
        fired = np.array(self.fired, bool).reshape(len(self.fired), self.size)
        return np.divmod(np.flatnonzero(fired.T), len(self.fired) or 1)

    def rows(self, domain: Domain) -> list[list[Value | None]]:
        """A new list for each row."""
        rows, outcomes = self.entries()
        constants = (None if is_column(item) else item for item in self.items)
        items = np.fromiter(constants, object).take(outcomes)
        for outcome, item in enumerate(self.items):
            if is_column(item):
                places = np.flatnonzero(outcomes == outcome)
                items[places] = values_of(item[rows[places]], domain)
        ends = np.cumsum(np.bincount(rows, minlength=self.size)).tolist()
        flat = items.tolist()
        return [flat[start:end] for start, end in pairwise([0, *ends])]


Results = Column | Lists


def results_of(results: Results, attribute: Attribute) -> Sequence[Result]:
    """Each row's value, of a built-in type."""
    if isinstance(results, Lists):
        return list(map(tuple, results.rows(attribute.domain)))
    return values_of(results, attribute.domain)


def concatenated(parts: Sequence[Any]) -> Any:
    """The results of one step on several stretches of rows, as one."""
    first = parts[0]
    if len(parts) == 1 or not (is_column(first) or isinstance(first, Lists)):
        return first
    if isinstance(first, Lists):
        fired = [np.concatenate(own) for own in zip(*(p.fired for p in parts), strict=True)]
        items = [concatenated(own) for own in zip(*(p.items for p in parts), strict=True)]
        return Lists(fired, items, sum(part.size for part in parts))
    if not isinstance(first, Categories):
        return np.concatenate(parts)
    if all(part.values == first.values for part in parts):
        return Categories(np.concatenate([part.codes for part in parts]), first.values)
    return reduce(joined, parts)


def is_column(item: object) -> TypeGuard[Column]:
    return isinstance(item, Categories | np.ndarray)

"""What a step gives for many rows: a column, or a list for each row."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import compress
from typing import Any, TypeGuard

import numpy as np

from rulebridge.model import Attribute, Domain, Result, Value
from rulebridge.runtime.block import Mask
from rulebridge.tables.columns import Categories, Column, as_float, joined, values_of


@dataclass(frozen=True, slots=True)
class Lists:
    """A row's list has the item of each outcome that fires on it."""

    fired: Sequence[Mask]
    #: For each outcome: a constant, None for a missing item, or a column.
    items: Sequence[Value | Column | None]

    def has(self, value: Value) -> Mask:
        found = np.zeros(len(self.fired[0]), bool)
        for mask, item in zip(self.fired, self.items, strict=True):
            if isinstance(item, Categories):
                found |= mask & (item.recoded((value,)).codes == 0)
            elif isinstance(item, np.ndarray):
                found |= mask & (item == as_float(value))
            elif item == value:
                found |= mask
        return found

    def rows(self, domain: Domain) -> list[tuple[Value | None, ...]]:
        size = len(self.fired[0])
        items: list[Sequence[Any]] = [
            values_of(own, domain) if _is_column(own) else [own] * size for own in self.items
        ]
        fired = np.stack(self.fired, axis=1).tolist()
        return list(map(tuple, map(compress, zip(*items, strict=True), fired)))


Results = Column | Lists


def results_of(results: Results, attribute: Attribute) -> Sequence[Result]:
    """Each row's value, of a built-in type."""
    if isinstance(results, Lists):
        return results.rows(attribute.domain)
    return values_of(results, attribute.domain)


def concatenated(parts: Sequence[Any]) -> Any:
    """The results of one step on several stretches of rows, as one."""
    first = parts[0]
    if len(parts) == 1 or not (_is_column(first) or isinstance(first, Lists)):
        return first
    if isinstance(first, Lists):
        fired = [np.concatenate(own) for own in zip(*(p.fired for p in parts), strict=True)]
        return Lists(
            fired, [concatenated(own) for own in zip(*(p.items for p in parts), strict=True)]
        )
    if not isinstance(first, Categories):
        return np.concatenate(parts)
    if all(part.values == first.values for part in parts):
        return Categories(np.concatenate([part.codes for part in parts]), first.values)
    return reduce(joined, parts)


def _is_column(item: object) -> TypeGuard[Column]:
    return isinstance(item, Categories | np.ndarray)

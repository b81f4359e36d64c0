"""What a step gives for many rows: a column, or a list for each row."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import pairwise
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import NDArray

from rulebridge._support.garbage_collection import collector_paused
from rulebridge.model import Attribute, Domain, Result, Value
from rulebridge.runtime.block import Mask
from rulebridge.tables.columns import Categories, Column, as_float, values_of

_FEW_ROWS = 10_000


@dataclass(frozen=True)
class Lists:
    """A row's list has the item of each outcome that fires on it."""

    fired: Sequence[Mask]
    #: For each outcome: a constant, None for a missing item, or a column.
    items: Sequence[Value | Column | None]
    size: int

    @cached_property
    def _by_constant(self) -> dict[Value | None, list[Mask]]:
        masks: dict[Any, list[Mask]] = {}
        for mask, item in zip(self.fired, self.items, strict=True):
            if not is_column(item):
                masks.setdefault(item, []).append(mask)
        return masks

    @cached_property
    def _computed(self) -> list[tuple[Mask, Column]]:
        pairs = zip(self.fired, self.items, strict=True)
        return [(mask, item) for mask, item in pairs if is_column(item)]

    def has(self, value: Value) -> Mask:
        masks = list(self._by_constant.get(value, ()))
        for mask, item in self._computed:
            is_value = (
                item.among([value]) if isinstance(item, Categories) else item == as_float(value)
            )
            masks.append(mask & is_value)
        return reduce(np.logical_or, masks) if masks else np.zeros(self.size, bool)

    def entries(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The row and the outcome of each item of each list, in order."""
        fired = np.array(self.fired, bool).reshape(len(self.fired), self.size)
        return np.divmod(np.flatnonzero(fired.T), len(self.fired) or 1)

    def rows(self, domain: Domain) -> NDArray[np.object_]:
        """A new list for each row."""
        with collector_paused():
            if self._computed or self.size <= _FEW_ROWS or len(self.fired) > 64:
                return self._built(domain)
            # Rows share a few patterns of rules that fire, and to copy a list is quick.
            codes, examples = self._patterns()
            lists = Lists([mask[examples] for mask in self.fired], self.items, len(examples))
            shared = lists._built(domain).take(codes).tolist()
            return np.fromiter(map(list.copy, shared), object, self.size)

    def _patterns(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """For each row the number of its pattern, and for each pattern a row that has it."""
        import pandas as pd

        bits = np.zeros(self.size, np.min_scalar_type(2 ** len(self.fired) - 1))
        for mask in self.fired:
            bits += bits
            bits |= mask
        codes, patterns = pd.factorize(bits)
        examples = np.empty(len(patterns), np.intp)
        examples[codes] = np.arange(self.size)
        return codes, examples

    def _built(self, domain: Domain) -> NDArray[np.object_]:
        rows, outcomes = self.entries()
        constants = (None if is_column(item) else item for item in self.items)
        items = np.fromiter(constants, object).take(outcomes)
        for outcome, item in enumerate(self.items):
            if is_column(item):
                places = np.flatnonzero(outcomes == outcome)
                items[places] = objects_of(item[rows[places]], domain)
        ends = np.cumsum(np.bincount(rows, minlength=self.size)).tolist()
        flat = items.tolist()
        lists = (flat[start:end] for start, end in pairwise([0, *ends]))
        return np.fromiter(lists, object, self.size)


Results = Column | Lists


def results_of(results: Results, attribute: Attribute) -> Sequence[Result]:
    """Each row's value, of a built-in type."""
    if isinstance(results, Lists):
        return list(map(tuple, results.rows(attribute.domain)))
    return values_of(results, attribute.domain)


def objects_of(results: Results, domain: Domain) -> NDArray[np.object_]:
    """Each row's value or list, of a built-in type, and None where it is missing."""
    if isinstance(results, Lists):
        return results.rows(domain)
    if isinstance(results, Categories):
        return results.objects()
    if domain is Domain.DATE:
        return results.astype("M8[D]").astype(object)
    return np.fromiter(values_of(results, domain), object, len(results))


def concatenated(parts: Sequence[Any]) -> Any:
    """The results of one step on several stretches of rows, as one."""
    first = parts[0]
    if len(parts) == 1 or not (is_column(first) or isinstance(first, Lists)):
        return first
    if isinstance(first, Lists):
        fired = [np.concatenate(own) for own in zip(*(p.fired for p in parts), strict=True)]
        items = [concatenated(own) for own in zip(*(p.items for p in parts), strict=True)]
        return Lists(fired, items, sum(part.size for part in parts))
    return first.followed_by(parts[1:]) if isinstance(first, Categories) else np.concatenate(parts)


def is_column(item: object) -> TypeGuard[Column]:
    return isinstance(item, (Categories, np.ndarray))

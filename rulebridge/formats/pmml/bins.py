"""The bins of a scorecard's Characteristic, in which the first that holds a value takes it."""

from bisect import bisect_left, bisect_right
from typing import Any

from rulebridge.model import And, AtLeast, Condition, Or, domain_of, tests_in, values_in
from rulebridge.model.value_set import Cut, Range, ValueSet

#: A cut behind a rank, which puts the two unbounded ends around all cuts.
_Edge = tuple[int, Any]
_LOWEST, _HIGHEST = (0, None), (2, None)


def binned(condition: Condition) -> str | None:
    """The one attribute that a condition is a bin of, if a `ValueSet` can hold it."""
    tests = list(tests_in(condition))
    names = {test.attribute for test in tests}
    domains = {domain_of(value) for test in tests for value in values_in(test)}
    return names.pop() if len(names) == 1 and len(domains) < 2 and not _counts(condition) else None


def _counts(condition: Condition) -> bool:
    if isinstance(condition, And | Or):
        return any(map(_counts, condition.parts))
    return isinstance(condition, AtLeast)


class Unclaimed:
    """The values that no bin has taken yet. A bin costs little, however many came before it."""

    def __init__(self) -> None:
        #: A range begins at each even position, and ends at the next.
        self._edges: list[_Edge] = [_LOWEST, _HIGHEST]
        self._has_missing = True

    def take(self, values: ValueSet) -> tuple[list[Range], bool]:
        """The ranges of these values that were still there, and whether the missing value was."""
        edges, taken = self._edges, []
        for start, end in values.ranges():
            low, high = (1, start) if start else _LOWEST, (1, end) if end else _HIGHEST
            first, last = bisect_right(edges, low), bisect_left(edges, high)
            taken += _with_ends(low, first, edges[first:last], high, last)
            first, last = bisect_left(edges, low), bisect_right(edges, high)
            edges[first:last] = _with_ends(low, first, [], high, last)
        takes_missing = values.has_missing and self._has_missing
        self._has_missing &= not takes_missing
        cuts: list[Cut | None] = [cut for _, cut in taken]
        return list(zip(cuts[::2], cuts[1::2], strict=True)), takes_missing

    def take_whole(self, values: ValueSet) -> bool:
        """Whether all of these values were still there."""
        return self.take(values) == (values.ranges(), values.has_missing)


def _with_ends(low: _Edge, first: int, inner: list[_Edge], high: _Edge, last: int) -> list[_Edge]:
    """An end at an odd position lies inside a range, and so cuts it."""
    return [*([low] if first % 2 else []), *inner, *([high] if last % 2 else [])]

"""The concepts of a context, and their order (Ganter and Wille, "Formal Concept Analysis").

A concept is a set of rows (its extent) with all the features that they share (its intent). Both
are integers, with one bit for each row or feature.
"""

import heapq
from dataclasses import dataclass
from functools import cached_property

from rulebridge._support.diagnostics import RulebridgeError
from rulebridge.learning.lattice.context import Context

MAX_CONCEPTS = 200_000
#: On tall or wide tables, memory and time set the limit: concepts times rows, or times features.
_MAX_ROW_BITS = 500_000_000
_MAX_FEATURE_CHECKS = 30_000_000
#: The rows of all extents together, when they are held as sets.
MAX_MEMBERS = 20_000_000


@dataclass(frozen=True)
class Concepts:
    """Those with at least `least` rows, by falling size. An edge leads to one with fewer rows."""

    context: Context
    least: int
    extents: list[int]
    intents: list[int]
    edges: list[tuple[int, int]]

    def __len__(self) -> int:
        return len(self.extents)

    @cached_property
    def is_cut(self) -> bool:
        """Whether a concept with rows is left out."""
        if self.least <= 1 or not self.extents:
            return not self.extents
        return any(
            0 < (extent & feature).bit_count() < self.least
            for extent in reversed(self.extents)
            for feature in self.context.features.values()
        )

    def require_room_for_sets(self) -> None:
        if sum(map(int.bit_count, self.extents)) > MAX_MEMBERS:
            raise _too_large(
                f"its extents hold over {MAX_MEMBERS:,} rows", self.context, self.least
            )


def concepts_of(context: Context, least: int, most: int | None) -> Concepts:
    """The concepts with at least `least` rows, or as many more rows as leaves at most `most`."""
    features, rows = list(context.features.values()), len(context)
    limit = min(MAX_CONCEPTS, _MAX_ROW_BITS // rows, _MAX_FEATURE_CHECKS // (1 + len(features)))
    if most is not None:
        least = _support(features, rows, least, min(most, limit))
    common = [(position, own) for position, own in enumerate(features) if own.bit_count() >= least]
    queue = [(1 << rows) - 1] if rows >= least else []
    known = {extent: extent for extent in queue}
    intents: dict[int, int] = {}
    #: The extents that one more feature leads to, with how many features do.
    children: dict[int, dict[int, int]] = {}
    for extent in queue:
        intent = 0
        ways: dict[int, int] = {}
        for position, feature in common:
            child = extent & feature
            if child == extent:
                intent |= 1 << position
            elif (same := known.get(child)) is not None:
                ways[same] = ways.get(same, 0) + 1
            elif child.bit_count() >= least:
                known[child], ways[child] = child, 1
                queue.append(child)
        intents[extent], children[extent] = intent, ways
        if len(queue) > limit:
            raise _too_large(f"it has more than {len(queue) - 1:,} concepts", context, least)

    extents = sorted(intents, key=int.bit_count, reverse=True)
    number = {extent: node for node, extent in enumerate(extents)}
    # Lindig (2000): a child is a neighbour when each feature that it adds leads to it.
    edges = [
        (number[extent], number[child])
        for extent in extents
        for child, times in children[extent].items()
        if times == (intents[child] ^ intents[extent]).bit_count()
    ]
    return Concepts(context, least, extents, [intents[extent] for extent in extents], edges)


def _support(features: list[int], rows: int, least: int, most: int) -> int:
    """The lowest support from `least` up that at most `most` concepts reach.

    The largest concepts are opened first, so the support rises early and the rest is never met.
    """
    top, by_size = (1 << rows) - 1, sorted(((f.bit_count(), f) for f in features), reverse=True)
    waiting, seen, largest = [(-rows, top)], {top}, [rows]
    while waiting and -waiting[0][0] >= least:
        _, extent = heapq.heappop(waiting)
        for support, feature in by_size:
            if support < least:
                break
            child = extent & feature
            if (size := child.bit_count()) >= least and child not in seen:
                seen.add(child)
                heapq.heappush(waiting, (-size, child))
                heapq.heappush(largest, size)
                if len(largest) > most:
                    least = max(least, heapq.heappop(largest) + 1)
    return least


def _too_large(cause: str, context: Context, least: int) -> RulebridgeError:
    advised = max(2 * least, len(context) // 10)
    return RulebridgeError(
        f"this lattice is too large: {cause}",
        f"keep only the larger concepts, with `min_support={advised}` or more; "
        "for a picture, `max_nodes=100` finds the support",
    )

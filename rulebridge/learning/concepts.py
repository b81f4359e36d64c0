"""A table as a formal context, and its concepts (Ganter and Wille, "Formal Concept Analysis").

A context says which rows have which features. A concept is a set of rows (its extent) with all the
features that they share (its intent). Both are Python integers, with one bit for each row or
feature, since those are fast keys.
"""

import heapq
import math
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pandas as pd

from rulebridge._support.diagnostics import RulebridgeError, listing, log, quote
from rulebridge.learning.training.cuts import SortedColumn
from rulebridge.learning.training.dataset import Dataset, encode
from rulebridge.learning.training.features import Parts, bands, categories, few_values, parts_of
from rulebridge.learning.training.rounding import as_value
from rulebridge.model import Attribute, Compare, Normal, Op, Test, Value
from rulebridge.model.privacy import is_plain_category
from rulebridge.runtime.block import Block
from rulebridge.tables.attributes import usable_attributes
from rulebridge.tables.columns import Categories, Column, distinct_cells
from rulebridge.tables.frames import names_of, series_of, set_aside

#: Without a target, a number column with up to this many values gives a feature for each.
_FEW_VALUES = 10
_MAX_CONCEPTS = 200_000
#: On tall or wide tables, memory and time set the limit: concepts times rows, or times features.
_MAX_ROW_BITS = 500_000_000
_MAX_FEATURE_CHECKS = 30_000_000
#: The rows of all extents together, when they are held as sets.
_MAX_MEMBERS = 20_000_000


@dataclass(frozen=True)
class Context:
    #: Where the rows stood in the table.
    positions: np.ndarray
    #: The rows that have each feature, and those of each class.
    features: Mapping[Test, int]
    classes: Mapping[Value, int]
    #: Given a target, the table in which a learner finds these same features.
    data: Dataset | None

    def __len__(self) -> int:
        return len(self.positions)

    def extents(self, conditions: Iterable[Normal]) -> Iterator[int]:
        """The rows that meet each condition of a learner's."""
        assert self.data is not None
        block = Block(self.data.columns, len(self), {})
        return (_as_integer(block.holds(condition)) for condition in conditions)

    def counts(self, extent: int) -> dict[Value, int]:
        """How many rows `extent` has of each class that it has at all."""
        counts = {label: (extent & rows).bit_count() for label, rows in self.classes.items()}
        return {label: rows for label, rows in counts.items() if rows}


def context_of(
    frame: pd.DataFrame, target: str | None, ignored: Sequence[str], nominal: Sequence[str]
) -> Context:
    ignored = [*ignored, *_private_columns(frame, {target, *ignored, *nominal})]
    if target is None:
        series_of(frame, (*ignored, *nominal))  # refuses a name that the table lacks
        if not len(frame):
            raise RulebridgeError("the table has no rows", "add some")
        unused = {*ignored, *(name for name in set_aside(frame) if name not in nominal)}
        used = series_of(frame, (name for name in names_of(frame) if name not in unused))
        attributes, columns = usable_attributes(used, nominal, np.ones(len(frame)))
        parts = {a: _unsupervised(a, columns[a.name]) for a in attributes}
        return Context(np.arange(len(frame)), dict(_features(parts, columns)), {}, None)

    data = encode(frame, target, ignore=ignored, nominal=nominal)
    parts = {attribute: parts_of(data, attribute) for attribute in data.attributes}
    if idle := [quote(attribute.name) for attribute, own in parts.items() if not own.tests]:
        log.warning(f"no cut tells the classes apart, so there is no feature for {listing(idle)}")
    classes = {c: _as_integer(data.labels == code) for code, c in enumerate(data.target.classes)}
    return Context(data.source_rows, dict(_features(parts, data.columns)), classes, data)


def _private_columns(frame: pd.DataFrame, chosen: Container[str | None]) -> list[str]:
    """A lattice shows every value of a column of text, so that must be a plain category."""
    private = []
    for name, series in series_of(frame, (n for n in names_of(frame) if n not in chosen)).items():
        if series.dtype.kind == "O":
            texts = [cell for cell in distinct_cells(series, name)[1] if isinstance(cell, str)]
            if not is_plain_category(list(dict.fromkeys(texts))):
                private.append(name)
    if private:
        log.warning(
            f"left out {listing(map(quote, private))}, whose values are many or may be private; "
            "`--nominal` brings a column in"
        )
    return private


def _unsupervised(attribute: Attribute, column: Column) -> Parts:
    if isinstance(column, Categories):
        return categories(attribute, column)
    if few := few_values(attribute, column, _FEW_VALUES):
        return categories(attribute, few)
    ordered = SortedColumn(column, np.zeros(len(column), np.intp), np.ones(len(column)))
    return bands(attribute, column, ordered, ordered.quantile_cuts(4))


def _features(
    parts: Mapping[Attribute, Parts], columns: Mapping[str, Column]
) -> Iterator[tuple[Test, int]]:
    """A band that holds one value goes by that value: `legs = 4`, not `2 < legs <= 4`."""
    for attribute, own in parts.items():
        codes, cells = own.column.codes, columns[attribute.name]
        for code in np.unique(codes[codes >= 0]).tolist():
            test, rows = own.tests[code], codes == code
            if not isinstance(cells, Categories):
                low, high = float(cells[rows].min()), float(cells[rows].max())
                if low == high and math.isfinite(low):
                    test = Compare(attribute.name, Op.EQ, as_value(attribute, low))
            yield test, _as_integer(rows)


def _as_integer(flags: np.ndarray) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


def members(sets: Sequence[int], names: Sequence[Any]) -> Iterator[list[Any]]:
    """Each integer as the `names` of its bits."""
    width, lookup = len(names) // 8 + 1, np.fromiter(names, object, len(names))
    step = 1 + 2**20 // width
    for start in range(0, len(sets), step):
        batch = sets[start : start + step]
        packed = np.frombuffer(b"".join(bits.to_bytes(width, "little") for bits in batch), np.uint8)
        flags = np.unpackbits(packed, bitorder="little").view(bool)
        found = lookup[np.flatnonzero(flags) % (8 * width)].tolist()
        for first, end in pairwise(accumulate(map(int.bit_count, batch), initial=0)):
            yield found[first:end]


@dataclass(frozen=True)
class Concepts:
    """The concepts with at least `least` rows, by falling size. Edges lead to smaller ones."""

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
        if sum(map(int.bit_count, self.extents)) > _MAX_MEMBERS:
            cause = f"its extents hold over {_MAX_MEMBERS:,} rows"
            raise _too_large(cause, self.context, self.least)


def concepts_of(context: Context, least: int, most: int | None) -> Concepts:
    """The concepts with at least `least` rows, or as many more rows as leaves at most `most`."""
    features, rows = list(context.features.values()), len(context)
    limit = min(_MAX_CONCEPTS, _MAX_ROW_BITS // rows, _MAX_FEATURE_CHECKS // (1 + len(features)))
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
    top = (1 << rows) - 1
    by_size = sorted(((feature.bit_count(), feature) for feature in features), reverse=True)
    waiting, seen, largest = [(-rows, top)], {top}, [rows]
    while waiting and -waiting[0][0] >= least:
        _, extent = heapq.heappop(waiting)
        for support, feature in by_size:
            if support < least:
                break
            child = extent & feature
            size = child.bit_count()
            if size >= least and child not in seen:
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

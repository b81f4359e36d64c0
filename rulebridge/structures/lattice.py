"""The concept lattice of a table (Ganter and Wille, "Formal Concept Analysis").

A concept is a set of rows (its extent) with all the features that they share (its intent). Sets are
Python integers here, one bit for each row or feature, since those are fast keys.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import networkx as nx
import numpy as np

from rulebridge.ast import Attribute, Compare, Op, Value
from rulebridge.collector import collector_paused
from rulebridge.diagnostics import RulebridgeError, count, quote
from rulebridge.encoding import schema
from rulebridge.encoding.cuts import Sorted
from rulebridge.encoding.dataset import Dataset, encode
from rulebridge.encoding.features import Parts, bands, categories, few_values, parts_of
from rulebridge.tables.columns import Categories, Column
from rulebridge.tables.frames import Table, as_frame, names_of, series_of
from rulebridge.tables.reading import as_names
from rulebridge.text import print_condition

MAX_CONCEPTS = 200_000
#: On tall or wide tables, memory and time set the limit: concepts times rows, or times features.
_MAX_ROW_BITS = 500_000_000
_MAX_FEATURE_CHECKS = 30_000_000
#: The rows of all extents together.
MAX_MEMBERS = 20_000_000
#: A number column with up to this many values gives a feature for each.
_FEW_VALUES = 10

Feature = tuple[str, Value]


@dataclass(frozen=True, repr=False)
class Lattice:
    """`graph` is the Hasse diagram. Each edge leads to a concept with fewer rows and more features.

    The nodes are numbered from 0, the top, by falling size of extent. Each has:

    - `extent`: a frozenset of the index labels of its rows;
    - `intent`: a frozenset of (column, value) pairs, where a band's value is its test as text;
    - given a target, `counts` of its rows by class, and `label`: their class, or None if mixed.
    """

    graph: nx.DiGraph[int]

    def __len__(self) -> int:
        return len(self.graph)

    def __repr__(self) -> str:
        return f"<Lattice of {count(len(self), 'concept')}, {count(self.graph.size(), 'edge')}>"


@collector_paused()
def lattice(
    table: Table,
    target: str | None = None,
    *,
    min_support: float = 0,
    noise: float = 0.0,
    ignore: Iterable[str] | None = None,
    nominal: Iterable[str] | None = None,
) -> Lattice:
    """The concepts of a table, from the top (all rows) to the bottom (all features).

    Parameters
    ----------
    target
        A column of classes. It gives no features, but labels the concepts.
    min_support
        Keep only concepts with this many rows or, if below 1, this share of the rows.
    noise
        The share of a concept's rows that may be of another class than its label.
    ignore, nominal
        As in `learn`. A number column with more than 10 values is cut into bands: by MDL if there
        is a target, and else into quartiles.
    """
    for name, value, limit in (("min_support", min_support, math.inf), ("noise", noise, 0.5)):
        if not isinstance(value, Real) or not 0 <= float(value) < limit:
            raise RulebridgeError(
                f"`{name}` cannot be {quote(value)}", f"give 0 or more, below {limit}"
            )
    frame = as_frame(table)
    ignored, forced = as_names(ignore), as_names(nominal)
    if target is None:
        series_of(frame, (*ignored, *forced))
        if not len(frame):
            raise RulebridgeError("the table has no rows", "add some")
        used = series_of(frame, (name for name in names_of(frame) if name not in ignored))
        data, index, (attributes, columns) = (
            None,
            frame.index,
            schema.usable(used, forced, np.ones(len(frame))),
        )
    else:
        data = encode(frame, str(target), ignore=ignored, nominal=forced)
        index, attributes, columns = (
            frame.index[data.source_rows],
            data.attributes,
            dict(data.columns),
        )
    if not index.is_unique:
        raise RulebridgeError("the table's index repeats a label", "call `reset_index(drop=True)`")

    features = dict(f for a in attributes for f in _features(a, columns[a.name], data))
    least = math.ceil(min_support * len(index) - 1e-9) if min_support < 1 else min_support
    intents, children = _concepts(list(features.values()), len(index), least)
    extents = sorted(intents, key=int.bit_count, reverse=True)
    number = {extent: node for node, extent in enumerate(extents)}
    nodes: list[dict[str, Any]] = [
        {"extent": rows, "intent": shared}
        for rows, shared in zip(
            _as_sets(extents, index.tolist()),
            _as_sets([intents[extent] for extent in extents], list(features)),
            strict=True,
        )
    ]
    if data is not None:
        _label(nodes, extents, data, float(noise))

    graph: nx.DiGraph[int] = nx.DiGraph()
    graph.add_nodes_from(enumerate(nodes))
    # Lindig (2000): a child is a neighbour when each feature that it adds leads to it.
    graph.add_edges_from(
        (number[extent], number[child])
        for extent in extents
        for child, ways in children[extent].items()
        if ways == (intents[child] ^ intents[extent]).bit_count()
    )
    return Lattice(graph)


def _features(
    attribute: Attribute, column: Column, data: Dataset | None
) -> Iterator[tuple[Feature, int]]:
    parts = _parts(attribute, column, data)
    for code in np.unique(parts.column.codes[parts.column.codes >= 0]).tolist():
        test = parts.tests[code]
        value = (
            test.value if isinstance(test, Compare) and test.op is Op.EQ else print_condition(test)
        )
        yield (attribute.name, value), _as_integer(parts.column.codes == code)


def _parts(attribute: Attribute, column: Column, data: Dataset | None) -> Parts:
    if isinstance(column, Categories):
        return categories(attribute, column)
    if few := few_values(attribute, column, _FEW_VALUES):
        return categories(attribute, few)
    if data is not None:
        return parts_of(data, attribute)
    ordered = Sorted(column, np.zeros(len(column), np.intp), np.ones(len(column)))
    return bands(attribute, column, ordered, ordered.quantile_cuts(4))


def _concepts(
    features: Sequence[int], rows: int, least: float
) -> tuple[dict[int, int], dict[int, dict[int, int]]]:
    """Each extent's intent, and the extents that one more feature leads to, with how many do."""
    limit = min(MAX_CONCEPTS, _MAX_ROW_BITS // rows, _MAX_FEATURE_CHECKS // (1 + len(features)))
    queue = [(1 << rows) - 1] if rows >= least else []
    known, members = {extent: extent for extent in queue}, rows
    intents: dict[int, int] = {}
    children: dict[int, dict[int, int]] = {}
    for extent in queue:
        intent = 0
        ways: dict[int, int] = {}
        for position, feature in enumerate(features):
            child = extent & feature
            if child == extent:
                intent |= 1 << position
            elif (same := known.get(child)) is not None:
                ways[same] = ways.get(same, 0) + 1
            elif (size := child.bit_count()) >= least:
                known[child], ways[child], members = child, 1, members + size
                queue.append(child)
        intents[extent], children[extent] = intent, ways
        if len(queue) > limit or members > MAX_MEMBERS:
            advised = max(2 * math.ceil(least), rows // 10)
            raise RulebridgeError(
                f"this lattice is too large: it has more than {len(queue) - 1:,} concepts",
                f"keep only the larger ones, with `min_support={advised}` or more",
            )
    return intents, children


def _label(nodes: list[dict[str, Any]], extents: list[int], data: Dataset, noise: float) -> None:
    classes = {
        label: _as_integer(data.labels == code) for code, label in enumerate(data.target.classes)
    }
    for node, extent in zip(nodes, extents, strict=True):
        counts = {label: n for label, rows in classes.items() if (n := (extent & rows).bit_count())}
        enough = (1 - noise) * extent.bit_count() - 1e-9
        node["counts"] = counts
        node["label"] = next((label for label, n in counts.items() if n >= enough), None)


def _as_integer(flags: np.ndarray) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


def _as_sets(sets: Sequence[int], names: list[Any]) -> Iterator[frozenset[Any]]:
    """Each integer as the set of the `names` of its bits."""
    width, lookup = len(names) // 8 + 1, np.fromiter(names, object, len(names))
    step = 1 + 2**20 // width
    for start in range(0, len(sets), step):
        batch = sets[start : start + step]
        packed = np.frombuffer(b"".join(bits.to_bytes(width, "little") for bits in batch), np.uint8)
        flags = np.unpackbits(packed, bitorder="little").view(bool)
        members, end = lookup[np.flatnonzero(flags) % (8 * width)].tolist(), 0
        for bits in batch:
            yield frozenset(members[end : (end := end + bits.bit_count())])

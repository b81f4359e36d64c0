"""A table as a formal context: which rows have which features.

Sets of rows are Python integers, with one bit for each row, since those are fast keys.
"""

import math
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rulebridge._support.diagnostics import RulebridgeError, listing, log, quote
from rulebridge.learning.training.cuts import Sorted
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
        return {c: n for c, rows in self.classes.items() if (n := (extent & rows).bit_count())}


def context_of(
    frame: pd.DataFrame, target: str | None, ignored: Sequence[str], nominal: Sequence[str]
) -> Context:
    ignored = [*ignored, *_private_columns(frame, {target, *ignored, *nominal})]
    if target is None:
        series_of(frame, (*ignored, *nominal))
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
    ordered = Sorted(column, np.zeros(len(column), np.intp), np.ones(len(column)))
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
        found, end = lookup[np.flatnonzero(flags) % (8 * width)].tolist(), 0
        for bits in batch:
            yield found[end : (end := end + bits.bit_count())]

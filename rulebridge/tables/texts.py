"""A column of text whose cells seldom repeat, such as addresses or ids."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rulebridge.model import TextMatch, Value
from rulebridge.tables.arrow import empty_as_null, is_text
from rulebridge.tables.columns import Categories, looks
from rulebridge.tables.frames import PROBE, factorize_text

_MATCHES = {
    TextMatch.STARTS: pc.starts_with,
    TextMatch.ENDS: pc.ends_with,
    TextMatch.CONTAINS: pc.match_substring,
}
_ASCII_SPACES = "".join(filter(str.isspace, map(chr, range(128))))


class Texts(Categories):
    """The cells stay in Arrow and are tested there. Only `codes` and `values` list them.

    To list a million different cells takes a hundred times as long as to test them.
    """

    #: Large strings, with null for a missing value.
    cells: pa.ChunkedArray

    def __init__(self, cells: pa.ChunkedArray) -> None:
        object.__setattr__(self, "cells", cells)

    @staticmethod
    def if_varied(series: pd.Series) -> Texts | None:
        """None for a column whose cells repeat, and for one that has other than text."""
        array: Any = series.array
        if not (series.dtype == object or hasattr(array, "__arrow_array__")):
            return None
        try:
            # Cells from all over the column, since a sorted one may start with gaps.
            step = len(array) // PROBE
            sample = pa.array(array[::step][:PROBE] if step > 1 else array, from_pandas=True)
            if not is_text(sample.type) or len(sample.unique()) < len(sample) / 2:
                return None
            cells = pa.array(
                np.asarray(array) if series.dtype == object else array, from_pandas=True
            )
        except (pa.ArrowException, UnicodeError, OverflowError):
            return None
        if not is_text(cells.type):
            return None
        chunks = cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])
        return Texts(empty_as_null(chunks.cast(pa.large_string())))

    @cached_property
    def _listed(self) -> Categories:
        codes, values = factorize_text(self.cells) if len(self) else (np.zeros(0, np.int32), [])
        return Categories(codes, tuple(values))

    @property
    def codes(self) -> NDArray[np.signedinteger[Any]]:
        return self._listed.codes

    @property
    def values(self) -> tuple[Value, ...]:
        return self._listed.values

    def __reduce__(self) -> tuple[Any, ...]:
        return Texts, (self.cells,)

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, rows: Any) -> Categories:
        if isinstance(rows, slice):
            return Texts(self.cells[rows])
        return Texts(self.cells.take(np.arange(len(self))[rows]))

    def missing(self) -> NDArray[np.bool_]:
        return _mask(self.cells.is_null()) if self.cells.null_count else np.zeros(len(self), bool)

    def objects(self) -> NDArray[np.object_]:
        return np.asarray(self.cells.to_numpy())

    def among(self, values: Collection[Value]) -> NDArray[np.bool_]:
        return _mask(pc.is_in(self.cells, pa.array(list(values), pa.large_string())))

    def matches(self, match: TextMatch, text: str) -> NDArray[np.bool_]:
        return _mask(_MATCHES[match](self.cells, text))

    def equals(self, other: Categories) -> NDArray[np.bool_]:
        return _mask(pc.equal(self.cells, cells_of(other)))

    def where(self, mask: NDArray[np.bool_], other: Categories) -> Categories:
        return Texts(pc.if_else(mask, self.cells, cells_of(other)))

    def followed_by(self, others: Sequence[Categories]) -> Categories:
        chunks = [chunk for part in (self, *others) for chunk in cells_of(part).chunks]
        return Texts(pa.chunked_array(chunks, pa.large_string()))

    def like(self, values: Collection[Value]) -> NDArray[np.bool_]:
        """The rows that look like one of `values`."""
        wanted = pa.array([looks(value) for value in values], pa.large_string())
        return _mask(pc.is_in(looks_of(self.cells), wanted))


def cells_of(column: Categories) -> pa.ChunkedArray:
    """The rows of any column of text."""
    if isinstance(column, Texts):
        return column.cells
    codes = pa.array(column.codes, mask=column.missing())
    return pa.chunked_array([pa.array(column.values, pa.large_string()).take(codes)])


def looks_of(cells: pa.ChunkedArray) -> pa.Array:
    """`looks` of each cell. Arrow gives the same for ASCII text."""
    flat = cells.combine_chunks()
    found = pc.ascii_lower(pc.ascii_trim(flat, _ASCII_SPACES))
    is_other = pc.invert(pc.string_is_ascii(flat)).fill_null(False)
    others = pa.array(map(looks, flat.filter(is_other).to_pylist()), flat.type)
    return pc.replace_with_mask(found, is_other, others) if len(others) else found


def _mask(truths: pa.Array | pa.ChunkedArray) -> NDArray[np.bool_]:
    """Null counts as false."""
    return np.asarray(truths.fill_null(False) if truths.null_count else truths, bool)

"""Columns of text put together as bytes, without a Python string for each cell."""

from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from rulebridge._support.diagnostics import RulebridgeError, quote
from rulebridge.tables.cells import Cells

#: Arrow's text columns end at 2 GB, and names and markup can be many times the size of the cells.
_CELLS_AT_ONCE = 500_000


def slices(cells: Cells) -> Iterator[slice]:
    step = max(1, _CELLS_AT_ONCE // len(cells.columns))
    return (slice(start, start + step) for start in range(0, len(cells), step))


def glued(*pieces: Any, between: str = "") -> pa.ChunkedArray:
    """Row by row. A piece is a column or one text, and null in any makes the row null."""
    return pc.binary_join_element_wise(*pieces, between)


def replaced(cells: pa.ChunkedArray, pattern: str, change: Any) -> pa.ChunkedArray:
    """With `change` applied to the few cells in which `pattern` is found."""
    found = pc.match_substring_regex(cells, pattern).fill_null(False).combine_chunks()
    if not found.true_count:
        return cells
    changed = pa.array(map(change, cells.filter(found).to_pylist()), pa.string())
    return pa.chunked_array([pc.replace_with_mask(cells.combine_chunks(), found, changed)])


def require_distinct(names: Sequence[str], format: str) -> None:
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise RulebridgeError(
            f"{format} cannot hold two columns called {quote(twice)}",
            "give each its own name, or pass `--rename-duplicates`",
        )

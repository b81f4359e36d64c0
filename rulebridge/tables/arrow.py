"""Arrow's columns as pandas has them."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rulebridge.model.long_numbers import LONG
from rulebridge.tables.cells import is_number, readable


def to_pandas(cells: pa.ChunkedArray) -> Any:
    """An array that has the same values. An ordered dictionary stays ordered."""
    cells = readable(cells)
    kind = cells.type
    if pa.types.is_date(kind):
        cells = cells.cast(pa.timestamp("s"))
    elif pa.types.is_decimal(kind):
        # Arrow's own cast to a float is not always the nearest one.
        whole = not kind.scale and kind.precision > 15
        return _whole_decimals(cells) if whole else to_pandas(_floats(cells))
    elif pa.types.is_dictionary(kind) and any(c.dictionary.null_count for c in cells.chunks):
        return to_pandas(cells.cast(kind.value_type))
    elif cells.null_count and pa.types.is_boolean(kind):
        return pd.BooleanDtype().__from_arrow__(cells)  # type: ignore[attr-defined]
    elif cells.null_count and pa.types.is_integer(kind) and has_long_numbers(cells):
        return pd.arrays.ArrowExtensionArray(cells)
    return to_numpy(cells) if is_number(cells.type) else cells.to_pandas().array


def has_long_numbers(numbers: pa.ChunkedArray) -> bool:
    """Whether any is so large that a float cannot tell it from the next whole number."""
    if pa.types.is_floating(numbers.type):
        numbers = numbers.cast(pa.float64())
        numbers = numbers.filter(pc.is_finite(numbers))
    return any(abs(end or 0) >= LONG for end in pc.min_max(numbers).as_py().values())


def to_numpy(numbers: pa.ChunkedArray) -> np.ndarray:
    """A copy that may be changed, made in one step. Null becomes NaN."""
    chunks = numbers.chunks or [pa.array([], numbers.type)]
    return np.concatenate([chunk.to_numpy(zero_copy_only=False) for chunk in chunks])


def _floats(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    return cells.cast(pa.string()).cast(pa.float64())


def _whole_decimals(cells: pa.ChunkedArray) -> Any:
    try:
        return to_pandas(cells.cast(pa.int64()))
    except pa.ArrowInvalid:
        return cells.to_pandas().array

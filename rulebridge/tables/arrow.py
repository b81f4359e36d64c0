"""Arrow's columns as pandas has them."""

import json
from collections.abc import Iterator
from datetime import datetime, time
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rulebridge.model.long_numbers import LONG
from rulebridge.tables import numerals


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


def is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def readable(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Without the layouts that most of Arrow's functions lack."""
    kind = cells.type
    if pa.types.is_string_view(kind):
        return cells.cast(pa.large_string())
    if pa.types.is_run_end_encoded(kind):
        return readable(pc.run_end_decode(cells))
    if pa.types.is_dictionary(kind) and (
        pa.types.is_string_view(kind.value_type) or pa.types.is_unsigned_integer(kind.index_type)
    ):
        values = pa.large_string() if pa.types.is_string_view(kind.value_type) else kind.value_type
        return cells.cast(pa.dictionary(pa.int32(), values, kind.ordered))
    return cells


def spelled(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool | dict | list):
        return json.dumps(value, ensure_ascii=False, default=spelled)
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e16:
        return str(int(value))
    if isinstance(value, datetime) and value.time() == time() and value.tzinfo is None:
        return value.date().isoformat()
    return value.hex() if isinstance(value, bytes) else str(value)


def as_text(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Cells of any type as text. Null stays null."""
    kind = cells.type
    if pa.types.is_dictionary(kind):
        return as_text(cells.cast(kind.value_type))
    if pa.types.is_timestamp(kind):
        return pc.replace_substring_regex(cells.cast(pa.string()), r"\.0+($|[Z+-])", r"\1")
    if is_text(kind) or is_number(kind) or pa.types.is_boolean(kind) or pa.types.is_date(kind):
        return cells.cast(pa.string())
    return pa.chunked_array([pa.array(map(spelled, cells.to_pylist()), pa.string())])


def is_number(kind: pa.DataType) -> bool:
    return bool(
        pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    )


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


def buffers(cells: pa.ChunkedArray) -> Iterator[tuple[pa.Array, np.ndarray, np.ndarray]]:
    """Each chunk, where its cells start and the last ends, and the bytes up to there."""
    kind = np.int64 if pa.types.is_large_string(cells.type) else np.int32
    for chunk in filter(len, cells.chunks):
        _, offsets, data = chunk.buffers()
        starts = np.frombuffer(offsets, kind, len(chunk) + 1, chunk.offset * kind().nbytes)
        yield chunk, starts, np.frombuffer(data or b"", np.uint8)[: starts[-1]]


def bytes_of(cells: pa.ChunkedArray) -> bytes:
    """The cells one after another."""
    return b"".join(data[starts[0] :].data for _, starts, data in buffers(cells))


def empty_as_null(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if any((starts[1:] == starts[:-1]).any() for _, starts, _ in buffers(cells)):
        return pc.if_else(pc.equal(cells, ""), None, cells)
    return cells


def has_point(cells: pa.ChunkedArray) -> bool:
    return any((data[starts[0] :] == ord(".")).any() for _, starts, data in buffers(cells))


def may_need_cleaning(cells: pa.ChunkedArray) -> bool:
    """Whether a cell may have padding or the form `="..."`, to judge by its ends."""
    for _, starts, data in buffers(cells):
        for places in (starts[:-1], starts[1:] - 1) if len(data) else ():
            ends = data.take(places, mode="clip")
            if ((ends <= ord('"')) | (ends > ord("~"))).any():
                return True
    return False


def has_codes(cells: pa.ChunkedArray, values: np.ndarray) -> bool:
    """`numerals.has_codes`, for cells that are known to spell `values`."""
    done = 0
    for chunk, starts, data in buffers(cells):
        own, done = values[done : done + len(chunk)], done + len(chunk)
        rows = np.flatnonzero(own == np.floor(own))
        lengths = starts[rows + 1] - starts[rows]
        suspects = rows[(lengths > 15) | ((data[starts[rows]] == ord("0")) & (lengths > 1))]
        if len(suspects) and numerals.has_codes(chunk.take(suspects)):
            return True
    return False


def oddly_spelled(numbers: pa.ChunkedArray) -> pa.ChunkedArray:
    """Of cells that are numbers and not empty, all that might lose a digit or a sign as a float."""
    chunks = []
    for chunk, starts, data in buffers(numbers):
        first = starts[:-1] + (data[starts[:-1]] == ord("-"))
        lead, second, last = (
            data.take(at, mode="clip") for at in (first, first + 1, starts[1:] - 1)
        )
        begins_well = (lead > ord("0")) | ((lead == ord("0")) & (second == ord(".")))
        usual = begins_well & (last > ord("0")) & (np.diff(starts) <= 15)
        has_letters = (data[starts[0] :] > ord("9")).any()
        chunks.append(chunk if has_letters else chunk.filter(~usual))
    return pa.chunked_array(chunks, numbers.type)

"""Working on Arrow's columns, without a Python object for each cell where that can be helped."""

import json
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, time
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rulebridge.model.long_numbers import LONG


def is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def is_text_dictionary(kind: pa.DataType) -> bool:
    return pa.types.is_dictionary(kind) and is_text(kind.value_type)


def is_number(kind: pa.DataType) -> bool:
    return bool(
        pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    )


def has_long_numbers(cells: pa.ChunkedArray) -> bool:
    """Whether any cell is a number that a float cannot tell from the next whole number."""
    if not is_number(cells.type):
        return False
    if pa.types.is_floating(cells.type):
        cells = cells.cast(pa.float64())
        cells = cells.filter(pc.is_finite(cells))
    return any(abs(end or 0) >= LONG for end in pc.min_max(cells).as_py().values())


def in_common_layout(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Convert the layouts that most of Arrow's functions do not support."""
    kind = cells.type
    if pa.types.is_string_view(kind):
        return cells.cast(pa.large_string())
    if pa.types.is_run_end_encoded(kind):
        return in_common_layout(pc.run_end_decode(cells))
    if pa.types.is_dictionary(kind) and pa.types.is_string_view(kind.value_type):
        return cells.cast(pa.dictionary(pa.int32(), pa.large_string(), kind.ordered))
    if pa.types.is_dictionary(kind) and pa.types.is_unsigned_integer(kind.index_type):
        return cells.cast(pa.dictionary(pa.int32(), kind.value_type, kind.ordered))
    return cells


def without_dictionary(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    return cells.cast(cells.type.value_type) if pa.types.is_dictionary(cells.type) else cells


def to_pandas(cells: pa.ChunkedArray) -> Any:
    """A numpy or pandas array that has the same values. An ordered dictionary stays ordered."""
    cells = in_common_layout(cells)
    kind = cells.type
    if pa.types.is_date(kind):
        return cells.cast(pa.timestamp("s")).to_pandas().array
    if pa.types.is_decimal(kind):
        return _decimals_to_pandas(cells)
    if pa.types.is_dictionary(kind) and any(c.dictionary.null_count for c in cells.chunks):
        return to_pandas(without_dictionary(cells))
    if cells.null_count and pa.types.is_boolean(kind):
        return pd.BooleanDtype().__from_arrow__(cells)  # type: ignore[attr-defined]
    if cells.null_count and pa.types.is_integer(kind) and has_long_numbers(cells):
        return pd.arrays.ArrowExtensionArray(cells)
    return to_numpy(cells) if is_number(kind) else cells.to_pandas().array


def _decimals_to_pandas(cells: pa.ChunkedArray) -> Any:
    if cells.type.scale or cells.type.precision <= 15:
        # Arrow's own cast does not always give the nearest float.
        return to_numpy(cells.cast(pa.string()).cast(pa.float64()))
    try:
        return to_pandas(cells.cast(pa.int64()))
    except pa.ArrowInvalid:
        return cells.to_pandas().array


def to_numpy(numbers: pa.ChunkedArray) -> np.ndarray:
    """A writable copy, in which null is NaN."""
    chunks = numbers.chunks or [pa.array([], numbers.type)]
    arrays = [chunk.to_numpy(zero_copy_only=False) for chunk in chunks]
    return np.concatenate(
        arrays, out=pooled_array(len(numbers), np.result_type(*{array.dtype for array in arrays}))
    )


def pooled_array(size: int, dtype: np.dtype[Any]) -> np.ndarray:
    """`np.empty` in Arrow's memory, which is used again. Numpy asks the system for fresh pages."""
    return np.frombuffer(pa.allocate_buffer(size * dtype.itemsize), dtype)


def taken(cells: pa.ChunkedArray, rows: np.ndarray) -> pa.ChunkedArray:
    """`cells.take(rows)`. Arrow would join all chunks first, even for a few rows."""
    is_in_order = len(rows) > 0 and rows[0] >= 0 and (rows[1:] >= rows[:-1]).all()
    if cells.num_chunks < 2 or not is_text(cells.type) or not is_in_order:
        return cells.take(rows)
    starts = np.cumsum([0, *map(len, cells.chunks[:-1])])
    groups = np.split(rows, np.searchsorted(rows, starts[1:]))
    pieces = [
        chunk.take(group - start)
        for chunk, group, start in zip(cells.chunks, groups, starts, strict=True)
        if len(group)
    ]
    return pa.chunked_array(pieces)


def spelled(value: Any) -> str | None:
    """A Python value as the text that a file would have for it."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool | dict | list):
        return json.dumps(value, ensure_ascii=False, default=spelled)
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e16:
        return str(int(value))
    if isinstance(value, datetime) and value.time() == time() and value.tzinfo is None:
        return value.date().isoformat()
    return value.hex() if isinstance(value, bytes) else str(value)


def text_cells(texts: Iterable[str | None]) -> pa.ChunkedArray:
    return pa.chunked_array([pa.array(texts, pa.string())])


def as_text(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Cells of any type as text. Null stays null."""
    cells = without_dictionary(cells)
    kind = cells.type
    if pa.types.is_timestamp(kind):
        return pc.replace_substring_regex(cells.cast(pa.string()), r"\.0+($|[Z+-])", r"\1")
    if is_text(kind) or is_number(kind) or pa.types.is_boolean(kind) or pa.types.is_date(kind):
        return cells.cast(pa.string())
    return text_cells(map(spelled, cells.to_pylist()))


def first_texts(cells: pa.ChunkedArray, rows: int) -> pa.Array:
    """The first cells as text without padding. A null is empty."""
    return pc.utf8_trim_whitespace(as_text(cells[:rows]).fill_null("")).combine_chunks()


def glued(*pieces: Any, between: str = "") -> pa.ChunkedArray:
    """Join text row by row. A piece is a column or a string, and a null makes its row null."""
    return pc.binary_join_element_wise(*pieces, between)


def replaced(cells: pa.ChunkedArray, pattern: str, change: Callable[[str], str]) -> pa.ChunkedArray:
    """Apply `change` to the few cells in which `pattern` is found."""
    found = pc.match_substring_regex(cells, pattern).fill_null(False).combine_chunks()
    if not found.true_count:
        return cells
    changed = pa.array(map(change, cells.filter(found).to_pylist()), pa.string())
    return pa.chunked_array([pc.replace_with_mask(cells.combine_chunks(), found, changed)])


def text_buffers(cells: pa.ChunkedArray) -> Iterator[tuple[pa.Array, np.ndarray, np.ndarray]]:
    """Each chunk, with its offsets and its bytes. Cell i is `data[offsets[i] : offsets[i + 1]]`."""
    kind = np.int64 if pa.types.is_large_string(cells.type) else np.int32
    for chunk in filter(len, cells.chunks):
        _, offsets, data = chunk.buffers()
        offsets = np.frombuffer(offsets, kind, len(chunk) + 1, chunk.offset * kind().nbytes)
        yield chunk, offsets, np.frombuffer(data or b"", np.uint8)[: offsets[-1]]


def bytes_of(cells: pa.ChunkedArray) -> bytes:
    """The cells of text one after another."""
    return b"".join(data[offsets[0] :].data for _, offsets, data in text_buffers(cells))


def empty_as_null(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    return _null_unless(cells, _is_filled)


def words_as_null(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Null for each cell that does not end in a digit."""
    return _null_unless(cells, _ends_in_digit)


def _is_filled(offsets: np.ndarray, _: np.ndarray) -> np.ndarray:
    return np.asarray(offsets[1:] != offsets[:-1])


def _ends_in_digit(offsets: np.ndarray, data: np.ndarray) -> np.ndarray:
    fits = _is_filled(offsets, data)
    if len(data):
        last = data.take(offsets[1:] - 1)
        fits &= (last >= ord("0")) & (last <= ord("9"))
    return fits


def _null_unless(
    cells: pa.ChunkedArray, keeps: Callable[[np.ndarray, np.ndarray], np.ndarray]
) -> pa.ChunkedArray:
    """`keeps` gets the offsets and bytes of each chunk. They are not copied."""
    chunks = []
    for chunk, offsets, data in text_buffers(cells):
        is_kept = keeps(offsets, data)
        if chunk.null_count:
            is_kept &= np.asarray(chunk.is_valid())
        if not is_kept.all():
            validity = np.packbits(is_kept, bitorder="little")
            buffers = [pa.py_buffer(validity), pa.py_buffer(offsets), chunk.buffers()[2]]
            chunk = pa.Array.from_buffers(chunk.type, len(chunk), buffers)
        chunks.append(chunk)
    return pa.chunked_array(chunks) if chunks else cells

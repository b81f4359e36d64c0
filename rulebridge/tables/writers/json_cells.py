"""Cells as JSON text. JSON has no dates, which become ISO text, and no NaN, which becomes null."""

import json
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from rulebridge.tables.arrow import (
    as_text,
    glued,
    is_number,
    is_text,
    replaced,
    spelled,
    text_cells,
    without_dictionary,
)


def json_cells(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """The result is null, or the text `null`, where JSON has no value."""
    cells = without_dictionary(cells)
    kind = cells.type
    if pa.types.is_list(kind) and (is_text(kind.value_type) or is_number(kind.value_type)):
        return pa.chunked_array(map(_arrays, cells.chunks), pa.string())
    if pa.types.is_nested(kind):
        return text_cells(map(json_text, cells.to_pylist()))
    if pa.types.is_floating(kind):
        return pc.if_else(pc.is_finite(cells), as_text(cells), None)
    if is_number(kind) or pa.types.is_boolean(kind):
        return as_text(cells)
    escaped = replaced(as_text(cells), r'["\\\x00-\x1f]', lambda cell: json_text(cell)[1:-1])
    return glued('"', escaped, '"')


def _arrays(lists: pa.ListArray) -> pa.Array:
    # A slice of lists still holds the items of all the others.
    start, stop = lists.offsets[0].as_py(), lists.offsets[-1].as_py()
    items = json_cells(pa.chunked_array([lists.values[start:stop]])).fill_null("null")
    offsets = pc.subtract(lists.offsets, lists.offsets[0])
    texts = pa.ListArray.from_arrays(offsets, items.combine_chunks(), mask=lists.is_null())
    return glued("[", pc.binary_join(texts, ","), "]")


def json_text(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=spelled)
    if "NaN" in text or "Infinity" in text:
        value = json.loads(text, parse_constant=lambda _: None)
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return text

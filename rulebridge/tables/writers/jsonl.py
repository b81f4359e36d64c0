"""JSON Lines in UTF-8. JSON has no dates, which become ISO text, and no NaN, which becomes null."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc

from rulebridge.tables.arrow import as_text, glued, is_number, replaced, spelled
from rulebridge.tables.buffers import bytes_of
from rulebridge.tables.raw import RawColumn, RawTable
from rulebridge.tables.writers import Write
from rulebridge.tables.writers.text import require_distinct, slices


@contextmanager
def writer(file: IO[bytes], format: str) -> Iterator[Write]:
    def write(cells: RawTable) -> None:
        require_distinct(cells.keys, "JSON Lines")
        keys = [f"{',' if i else '{'}{_json(name)}:" for i, name in enumerate(cells.keys)]
        for rows in slices(cells):
            values = (_values(column, rows).fill_null("null") for column in cells.columns)
            pieces = (piece for pair in zip(keys, values, strict=True) for piece in pair)
            file.write(bytes_of(glued(*pieces, "}\n")))

    yield write


def _values(column: RawColumn, rows: slice) -> pa.ChunkedArray:
    cells = column.cells[rows]
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    if column.originals is not None or pa.types.is_nested(cells.type):
        values = cells.to_pylist() if column.originals is None else column.originals[rows]
        return pa.chunked_array([pa.array(map(_json, values), pa.string())])
    if pa.types.is_floating(cells.type):
        return pc.if_else(pc.is_finite(cells), as_text(cells), None)
    if is_number(cells.type) or pa.types.is_boolean(cells.type):
        return as_text(cells)
    text = replaced(as_text(cells), r'["\\\x00-\x1f]', lambda cell: _json(cell)[1:-1])
    return glued('"', text, '"')


def _json(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=spelled)
    if "NaN" in text or "Infinity" in text:
        value = json.loads(text, parse_constant=lambda _: None)
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return text

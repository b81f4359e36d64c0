"""Cells of text as a CSV or TSV file. pyarrow's own writer would put every one in quotes."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulebridge.ast import Value


def text_column(values: Sequence[Value], positions: np.ndarray) -> pa.Array:
    """`values[position]` as a cell for each position. One past the end gives an empty cell."""
    cells = [str(value).lower() if isinstance(value, bool) else str(value) for value in values]
    return pa.array([*cells, ""], pa.string()).take(positions)


def write_cells(header: Sequence[str], columns: Sequence[pa.Array], separator: str) -> bytes:
    """UTF-8 text, with quotes only where a cell needs them."""
    batches = pa.table(list(columns), list(header)).to_batches()
    blocks = [[pa.array([name]) for name in header], *(b.columns for b in batches if b.num_rows)]
    return b"".join(_lines(block, separator) for block in blocks)


def _lines(columns: Sequence[pa.Array], separator: str) -> bytes:
    text = _joined(columns, separator)
    rows, marks = len(columns[0]), len(columns[0]) * (len(columns) - 1)
    plain = text.count(b"\n") == rows and text.count(separator.encode()) == marks
    if plain and b'"' not in text and b"\r" not in text:
        return text
    return _joined([_protected(column, separator) for column in columns], separator)


def _joined(columns: Sequence[pa.Array], separator: str) -> bytes:
    rows = pc.binary_join_element_wise(*columns, separator)
    whole = pc.binary_join(pa.ListArray.from_arrays([0, len(rows)], rows), "\n")
    return bytes(whole[0].as_buffer()) + b"\n"


def _protected(cells: pa.Array, separator: str) -> pa.Array:
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
    return pc.if_else(
        pc.match_substring_regex(cells, f'["\r\n{re.escape(separator)}]'), quoted, cells
    )

"""Lines of values between commas, with `?` for a missing one, as ARFF and C4.5 have them."""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rulebridge._support.diagnostics import RulebridgeError
from rulebridge.tables import limits
from rulebridge.tables.raw import lines_index

_CELLS_AT_ONCE = 200_000

#: Takes a line's number and text.
Split = Callable[[int, str], list[str | None]]


def read_rows(
    lines: Iterator[tuple[int, str]], width: int, path: str, split: Split, special: str
) -> tuple[list[pa.ChunkedArray], pd.Index]:
    """The columns and their lines. `split` is needed only where the pattern `special` is found."""
    limits.check_columns(width, path)
    numbers: list[int] = []
    texts: list[pa.Array] = []
    while batch := list(islice(lines, 1 + _CELLS_AT_ONCE // width)):
        numbers += (number for number, _ in batch)
        texts.append(pa.array([text for _, text in batch], pa.string()))
        limits.check_cells(len(numbers), width, path, "keep the attributes that matter")
    blocks, done = [], 0
    for text in texts:
        is_special = pc.any(pc.match_substring_regex(text, special)).as_py()
        if is_special or (cells := _plain(text, width)) is None:
            rows = map(split, numbers[done : done + len(text)], text.to_pylist())
            cells = pa.array([cell for row in rows for cell in row], pa.string())
        blocks.append(cells)
        done += len(text)
    flat = pa.chunked_array(blocks, pa.string()).cast(pa.large_string()).combine_chunks()
    columns = [flat.take(np.arange(i, len(flat), width)).cast(pa.string()) for i in range(width)]
    return [pa.chunked_array([column]) for column in columns], lines_index(numbers)


def wrong_width(path: str, line: int, cells: int, width: int, source: str) -> RulebridgeError:
    return RulebridgeError(
        f"{path}, line {line}: this row has {cells:,} values, but {source} declares {width:,}",
        "give every row a value for each attribute, with `?` for a missing one",
    )


def _plain(lines: pa.Array, width: int) -> pa.Array | None:
    rows = pc.split_pattern(lines, ",")
    if (np.diff(rows.offsets) != width).any():
        return None
    cells = pc.utf8_trim_whitespace(rows.flatten())
    return pc.if_else(pc.equal(cells, "?"), None, cells)

"""What ARFF and C4.5 share: lines of values between commas, with `?` for a missing one."""

import re
from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulebridge._support.diagnostics import RulebridgeError
from rulebridge.tables import limits
from rulebridge.tables.raw import Declared, RawColumn, RawTable, lines_index
from rulebridge.tables.readers.input_file import InputFile

_CELLS_AT_ONCE = 200_000

#: The number and the text of each line.
Lines = Iterator[tuple[int, str]]
#: The name of each column, and what the file declares of it.
Declarations = list[tuple[str, Declared]]


def uncommented_lines(file: InputFile, mark: str, before_comment: re.Pattern[str]) -> Lines:
    """The lines that hold more than a comment, which starts with `mark`."""
    for number, text in file.lines():
        match = before_comment.match(text) if mark in text else None
        if code := (match[0] if match else text).strip():
            yield number, code


def read_rows(
    lines: Lines,
    declarations: Declarations,
    path: str,
    split: Callable[[int, str], list[str | None]],
    special: str,
) -> RawTable:
    """Arrow splits the lines. Where the pattern `special` is found, the format's `split` does."""
    width = len(declarations)
    limits.check_columns(width, path)
    numbers: list[int] = []
    batches: list[pa.Array] = []
    while batch := list(islice(lines, 1 + _CELLS_AT_ONCE // width)):
        numbers += (number for number, _ in batch)
        batches.append(pa.array([text for _, text in batch], pa.string()))
        limits.check_cells(len(numbers), width, path, "keep the attributes that matter")
    chunks, done = [], 0
    for texts in batches:
        is_special = pc.any(pc.match_substring_regex(texts, special)).as_py()
        cells = None if is_special else _plain_cells(texts, width)
        if cells is None:
            rows = map(split, numbers[done : done + len(texts)], texts.to_pylist())
            cells = pa.array([cell for row in rows for cell in row], pa.string())
        chunks.append(cells)
        done += len(texts)
    all_cells = pa.chunked_array(chunks, pa.string()).cast(pa.large_string()).combine_chunks()
    columns = []
    for position, (name, declared) in enumerate(declarations):
        cells = all_cells.take(np.arange(position, len(all_cells), width)).cast(pa.string())
        columns.append(RawColumn(name, pa.chunked_array([cells]), declared))
    return RawTable(path, columns, lines_index(numbers))


def check_width(row: list[str | None], width: int, place: str, declarer: str) -> None:
    if len(row) != width:
        raise RulebridgeError(
            f"{place}: this row has {len(row):,} values, but {declarer} declares {width:,}",
            "give every row a value for each attribute, with `?` for a missing one",
        )


def _plain_cells(lines: pa.Array, width: int) -> pa.Array | None:
    """All cells, row after row. None if a line has another number of them."""
    rows = pc.split_pattern(lines, ",")
    if (np.diff(rows.offsets) != width).any():
        return None
    cells = pc.utf8_trim_whitespace(rows.flatten())
    return pc.if_else(pc.equal(cells, "?"), None, cells)

"""JSON Lines, or a JSON array: an object for each row. A key that it lacks is a missing value."""

import io
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import accumulate, chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json

from rulebridge._support.diagnostics import RulebridgeError, quote
from rulebridge.model.long_numbers import LONG
from rulebridge.tables import limits
from rulebridge.tables.raw import UNDECLARED, Declared, RawColumn, RawTable, lines_index, of_values
from rulebridge.tables.readers.input_file import InputFile

_QUOTED = Declared(quoted=True)
_NOT_BRACKETS = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[^][{}"]++')
_SPACE = re.compile(r"[ \t\r\n]*+")
_AFTER_ITEM = re.compile(r"[ \t\r\n]*+([],])")
#: It only finds where an item of an array ends, so it converts no number.
_ITEM_FINDER = json.JSONDecoder(parse_int=len, parse_float=len)
#: How many lines of a block tell its keys and types.
_PROBE = 200


def read(file: InputFile) -> Iterator[RawTable]:
    is_array = next(file.decoded(), b"").lstrip().startswith(b"[")
    noun = "row" if is_array else "line"
    first_line, is_empty = 1, True
    for block, is_last in _array_as_lines(file) if is_array else file.blocks():
        line_count = block.count(b"\n") + (1 if is_last else 0)
        lines: Sequence[int] | np.ndarray = np.arange(first_line, first_line + line_count)
        columns = _parse_flat_block(block, line_count, file.name)
        if not columns:
            rows = _parse_rows(block, first_line, file.name, noun)
            columns, lines = _columns_of(list(rows.values()), file.name), list(rows)
        first_line += line_count
        is_empty = is_empty and not columns
        yield RawTable(file.name, columns, lines_index(lines, noun), open_ended=True)
    if is_empty:
        raise RulebridgeError(f"{file.name} is empty", 'write a row on each line: {"age": 30}')


def _parse_flat_block(block: bytes, line_count: int, path: str) -> list[RawColumn] | None:
    """Have Arrow parse the usual block: on each line, one object of plain values of steady types.

    That is five times as fast. Any other block gives None.
    """
    if b"[" in block or block.count(b"{") != line_count or re.search(rb"\n[^{]", block):
        return None
    head = b"\n".join(block[: limits.PART_BYTES // 8].split(b"\n", _PROBE)[:-1]) or block
    try:
        first_columns = _columns_of(list(_parse_rows(head, 1, path, "line").values()), path)
    except RulebridgeError:  # it is raised again, with the right line
        return None
    # Left to itself, Arrow would make timestamps of some text, and floats of long whole numbers.
    types = {column.heading: column.cells.type for column in first_columns}
    types = {name: pa.string() if pa.types.is_null(t) else t for name, t in types.items()}
    widened = {name: pa.float64() if pa.types.is_integer(t) else t for name, t in types.items()}
    for schema in (pa.schema(types), pa.schema(widened)):
        try:
            table = pa.json.read_json(
                io.BytesIO(block),
                pa.json.ReadOptions(block_size=1 << 21),
                pa.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error"),
            )
        except pa.ArrowException:
            continue
        columns = list(map(_narrowed, types, types.values(), table.columns))
        if table.num_rows == line_count and not any(map(_may_be_rounded, columns)):
            return columns
    return None


def _narrowed(name: str, kind: pa.DataType, cells: pa.ChunkedArray) -> RawColumn:
    if cells.null_count == len(cells):
        return RawColumn(name, pa.chunked_array([pa.nulls(len(cells))]))
    with suppress(pa.ArrowInvalid):  # it does need the wider type
        cells = cells.cast(kind)
    return RawColumn(name, cells, _QUOTED if pa.types.is_string(cells.type) else UNDECLARED)


def _may_be_rounded(column: RawColumn) -> bool:
    cells = column.cells
    return pa.types.is_floating(cells.type) and bool((np.abs(np.asarray(cells)) >= LONG).any())


def _parse_rows(block: bytes, first_line: int, path: str, noun: str) -> dict[int, dict[str, Any]]:
    """The objects, by their lines."""
    rows = {}
    keys: set[str] = set()
    for line, text in enumerate(block.splitlines(), first_line):
        if text.strip():
            rows[line] = _parse_row(text, f"{path}, {noun} {line}")
            keys.update(rows[line])
            limits.check_columns(len(keys), path)
    limits.check_cells(len(rows), len(keys), path, "use the same keys on each line")
    return rows


def _columns_of(rows: list[dict[str, Any]], path: str) -> list[RawColumn]:
    names = dict.fromkeys(chain.from_iterable(rows))
    try:
        "".join(names).encode()
        return [of_values(name, [row.get(name) for row in rows], _QUOTED) for name in names]
    except UnicodeError:
        raise RulebridgeError(
            f"{path} has half of a character, like \\ud83d", "write the file again as UTF-8"
        ) from None


def _parse_row(text: bytes, place: str) -> dict[str, Any]:
    if text.count(b"[") + text.count(b"{") > limits.MAX_NESTING:
        steps = (1 if bracket in b"[{" else -1 for bracket in _NOT_BRACKETS.sub(b"", text))
        if any(depth > limits.MAX_NESTING for depth in accumulate(steps)):
            raise RulebridgeError(
                f"{place}: this is nested more than {limits.MAX_NESTING} deep",
                "give each value that matters its own key",
            )
    advice = "write one whole object on each line, or one array of objects"
    try:
        row = _DECODER.decode(text.decode())
    except ValueError as error:
        cause = getattr(error, "msg", str(error))
        raise RulebridgeError(
            f"{place}: this is not a row of JSON Lines: {cause}", advice
        ) from None
    if not isinstance(row, dict):
        raise RulebridgeError(f"{place}: this is not a JSON object", advice)
    return row


def _object_of_distinct_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    row = dict(pairs)
    if len(row) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"it has the key {quote(key)} twice")
    return row


_DECODER = json.JSONDecoder(object_pairs_hook=_object_of_distinct_keys)


def _array_as_lines(file: InputFile) -> Iterator[tuple[bytes, bool]]:
    """An array of any length as JSON Lines, in blocks like those of `InputFile.blocks`."""
    text, done = "", 0
    last_mark = ""  # the bracket or comma that was read last
    for block in file.decoded():
        text += block.decode()
        start, lines = 0, []
        if not last_mark:
            last_mark, start = "[", text.index("[") + 1
        while last_mark != "]" and (found := _next_item(text, start)):
            item, last_mark, start = found
            lines.append(item.replace("\n", " ").replace("\r", " ") + "\n")
        text = text[start:].lstrip()
        done += len(lines)
        if lines:
            yield "".join(lines).encode(), False
        if len(text) > limits.MAX_ROW_BYTES:
            break
    is_closed = last_mark == "]" and not text
    is_empty = last_mark == "[" and text == "]"
    if not (is_closed or is_empty):
        raise RulebridgeError(
            f"{file.name}, row {done + 1}: the JSON array is cut short or broken here",
            f"write one array of objects, each of at most {limits.MAX_ROW_BYTES // 10**6} MB",
        )
    yield b"", True


def _next_item(text: str, start: int) -> tuple[str, str, int] | None:
    """Its text, the comma or bracket after it, and where that ends. None if it is not all there."""
    if space := _SPACE.match(text, start):
        start = space.end()
    try:
        _, end = _ITEM_FINDER.raw_decode(text, start)
    except (ValueError, RecursionError):
        return None
    after = _AFTER_ITEM.match(text, end)
    return (text[start:end], after[1], after.end()) if after else None

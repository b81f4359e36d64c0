"""JSON Lines, or a JSON array: an object for each row. A key that it lacks is a missing value."""

import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json

from rulebridge._support.diagnostics import RulebridgeError, quote
from rulebridge.tables import limits
from rulebridge.tables.raw import UNDECLARED, Declared, RawColumn, RawTable, lines_index, of_values
from rulebridge.tables.readers.input_file import InputFile

_QUOTED = Declared(quoted=True)
_NOT_BRACKETS = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[^][{}"]++')
#: How many lines of a block tell its keys and types.
_PROBE = 200


def read(source: InputFile) -> Iterator[RawTable]:
    line, empty = 1, True
    is_array = next(source.decoded(), b"").lstrip().startswith(b"[")
    noun, blocks = ("row", as_lines(source)) if is_array else ("line", source.blocks())
    for block, last in blocks:
        count = block.count(b"\n") + last
        if (columns := _flat(block, count, source.name)) is not None:
            lines: Any = np.arange(line, line + count)
        else:
            columns, lines = _any(block, line, source.name, noun)
        line, empty = line + count, empty and not columns
        yield RawTable(source.name, columns, lines_index(lines, noun), open_ended=True)
    if empty:
        raise RulebridgeError(f"{source.name} is empty", 'write a row on each line: {"age": 30}')


def _flat(block: bytes, count: int, path: str) -> list[RawColumn] | None:
    """The usual block, in which each line has one object of plain values of steady types."""
    if b"[" in block or block.count(b"{") != count or re.search(rb"\n[^{]", block):
        return None
    head = b"\n".join(block[: limits.PART_BYTES // 8].split(b"\n", _PROBE)[:-1]) or block
    # Arrow would make timestamps of some text, and floats of whole numbers that are too long.
    fields = [(c.heading, c.cells.type) for c in _any(head, 1, path, quiet=True)[0]]
    schema = pa.schema((n, pa.string() if pa.types.is_null(t) else t) for n, t in fields)
    for types in (schema, pa.schema(_widened(field) for field in schema)):
        try:
            table = pa.json.read_json(
                io.BytesIO(block),
                pa.json.ReadOptions(block_size=1 << 21),
                pa.json.ParseOptions(explicit_schema=types, unexpected_field_behavior="error"),
            )
        except pa.ArrowException:
            continue
        columns = [_column(*pair) for pair in zip(schema, table.columns, strict=True)]
        if table.num_rows == count and all(map(_is_exact, columns)):
            return columns or None
    return None


def _widened(field: pa.Field) -> pa.Field:
    return field.with_type(pa.float64()) if pa.types.is_integer(field.type) else field


def _column(field: pa.Field, cells: pa.ChunkedArray) -> RawColumn:
    if cells.null_count == len(cells):
        return RawColumn(field.name, pa.chunked_array([pa.nulls(len(cells))]))
    with suppress(pa.ArrowInvalid):  # it did need the wider type
        cells = cells.cast(field.type)
    return RawColumn(field.name, cells, _QUOTED if pa.types.is_string(cells.type) else UNDECLARED)


def _is_exact(column: RawColumn) -> bool:
    cells = column.cells
    return not (pa.types.is_floating(cells.type) and (np.abs(np.asarray(cells)) >= 2**53).any())


def _any(
    block: bytes, first: int, path: str, noun: str = "line", *, quiet: bool = False
) -> tuple[list[RawColumn], list[int]]:
    rows: list[dict[str, Any]] = []
    lines: list[int] = []
    names: dict[str, Any] = {}
    for line, text in enumerate(block.splitlines(), first):
        if text.strip():
            try:
                rows.append(_row(text, f"{path}, {noun} {line}"))
            except RulebridgeError:
                if quiet:
                    return [], []
                raise
            lines.append(line)
            names |= rows[-1]
            limits.check_columns(len(names), path)
    limits.check_cells(len(rows), len(names), path, "use the same keys on each line")
    try:
        "".join(names).encode()
        return [of_values(n, [row.get(n) for row in rows], _QUOTED) for n in names], lines
    except UnicodeError:
        raise RulebridgeError(
            f"{path} has half of a character, like \\ud83d", "write the file again as UTF-8"
        ) from None


def _row(text: bytes, place: str) -> dict[str, Any]:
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


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(row := dict(pairs)) < len(pairs):
        twice = next(key for (key, _), own in zip(pairs, [*row, None], strict=False) if key != own)
        raise ValueError(f"it has the key {quote(twice)} twice")
    return row


_DECODER = json.JSONDecoder(object_pairs_hook=_object)

_SPACE = re.compile(r"[ \t\r\n]*+")
_AFTER = re.compile(r"[ \t\r\n]*+([],])")
#: It only finds where a row ends, so it converts no number.
_ROW_FINDER = json.JSONDecoder(parse_int=len, parse_float=len)


def as_lines(source: InputFile) -> Iterator[tuple[bytes, bool]]:
    """Like `InputFile.blocks`."""
    text, mark, done = "", "", 0
    for block in source.decoded():
        text, start, rows = text + block.decode(), 0, []
        if not mark:
            mark, start = "[", text.index("[") + 1
        while mark != "]" and (row := _next_row(text, start)):
            own, mark, start = row
            rows.append(own.replace("\n", " ").replace("\r", " ") + "\n")
        text, done = text[start:].lstrip(), done + len(rows)
        if rows:
            yield "".join(rows).encode(), False
        if len(text) > limits.MAX_ROW_BYTES:
            break
    if (mark, text) not in (("]", ""), ("[", "]")):
        raise RulebridgeError(
            f"{source.name}, row {done + 1}: the JSON array is cut short or broken here",
            f"write one array of objects, each of at most {limits.MAX_ROW_BYTES // 10**6} MB",
        )
    yield b"", True


def _next_row(text: str, start: int) -> tuple[str, str, int] | None:
    """Its text, the comma or bracket after it, and where that ends. None if it is not all there."""
    start += len(_SPACE.match(text, start)[0])  # type: ignore[index]
    try:
        end = _ROW_FINDER.raw_decode(text, start)[1]
    except (ValueError, RecursionError):
        return None
    after = _AFTER.match(text, end)
    return (text[start:end], after[1], after.end()) if after else None

"""Which columns of a text file can have a type in a format that has types, and lose nothing."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulebridge.model import Domain
from rulebridge.tables.arrow import as_text, empty_as_null, text_buffers
from rulebridge.tables.raw import RawColumn, RawTable

_TYPES = (pa.int64(), pa.float64(), pa.bool_(), pa.date32())
#: Numbers that lose nothing, though Arrow spells them otherwise: `5.0`, `0.0000001`, `1e-05`.
_SAME_DIGITS = r"^-?((0|[1-9]\d{0,14})(\.0)?|0\.0+\d{0,14}[1-9]|[1-9](\.\d{1,16})?e[+-]\d+)$"
_NUMBER = r"^-?(0|[1-9]\d{0,14})(\.\d+)?([eE][+-]?\d+)?$"


def lossless_types(
    parts: Iterable[RawTable], domains: Mapping[str, Domain], *, decimal: str
) -> dict[int, pa.DataType]:
    """By position. Only in a column that is declared a number is `6.50` the same as `6.5`."""
    all_types = [kind for kind in _TYPES if decimal == "." or kind != pa.float64()]
    fitting: dict[int, list[pa.DataType]] = {}
    for part in parts:
        for position, column in enumerate(part.columns):
            domain = domains.get(part.names[position], column.declared.domain)
            candidates = fitting.get(position, all_types)
            if not candidates or not _is_untyped(column) or domain is Domain.TEXT:
                fitting[position] = []
                continue
            cells = empty_as_null(column.cells).drop_null()
            if len(cells):
                fitting[position] = [
                    kind
                    for kind in candidates
                    # A long cast that fails is slow, so the first cells are tried first.
                    if _loses_nothing(cells[:50], kind, domain)
                    and _loses_nothing(cells, kind, domain)
                ]
        if len(fitting) == len(part.columns) and not any(fitting.values()):
            break
    return {position: kinds[0] for position, kinds in fitting.items() if kinds}


def retyped(part: RawTable, types: Mapping[int, pa.DataType]) -> RawTable:
    """Give the columns their `lossless_types`. An empty cell of a text file becomes null."""
    columns = list(part.columns)
    for position, column in enumerate(part.columns):
        if _is_untyped(column):
            cells = empty_as_null(column.cells).cast(types.get(position, pa.string()))
            columns[position] = RawColumn(column.heading, cells)
    return replace(part, columns=columns)


def _is_untyped(column: RawColumn) -> bool:
    declared = column.declared
    has_type = declared.quoted or declared.domain is Domain.TEXT or column.originals is not None
    return column.is_text and not has_type


def _loses_nothing(cells: pa.ChunkedArray, kind: pa.DataType, domain: Domain | None) -> bool:
    try:
        values = cells.cast(kind)
    except pa.ArrowInvalid:
        return False
    if kind != pa.float64():
        return _all(pc.equal(as_text(values), cells))
    cells = _oddly_spelled(cells)
    values = cells.cast(kind)
    changed = cells.filter(pc.not_equal(as_text(values), cells))
    harmless = _NUMBER if domain is Domain.NUMBER else _SAME_DIGITS
    return _all(pc.is_finite(values)) and _all(pc.match_substring_regex(changed, harmless))


def _all(flags: pa.ChunkedArray) -> bool:
    return bool(pc.all(flags, min_count=0).as_py())


def _oddly_spelled(numbers: pa.ChunkedArray) -> pa.ChunkedArray:
    """Of cells that are numbers, those that might lose a digit or a sign as a float."""
    chunks = []
    for chunk, offsets, data in text_buffers(numbers):
        starts = offsets[:-1] + (data[offsets[:-1]] == ord("-"))
        first, second = data.take(starts, mode="clip"), data.take(starts + 1, mode="clip")
        last = data[offsets[1:] - 1]
        begins_well = (first > ord("0")) | ((first == ord("0")) & (second == ord(".")))
        is_usual = begins_well & (last > ord("0")) & (np.diff(offsets) <= 15)
        has_letters = (data[offsets[0] :] > ord("9")).any()
        chunks.append(chunk if has_letters else chunk.filter(~is_usual))
    return pa.chunked_array(chunks, numbers.type)

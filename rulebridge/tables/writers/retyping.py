"""Which columns of a text file can have a type in a format that has types, and lose nothing."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from rulebridge.model import Domain
from rulebridge.tables.arrow import as_text, empty_as_null, oddly_spelled
from rulebridge.tables.raw import RawColumn, RawTable

_TYPES = (pa.int64(), pa.float64(), pa.bool_(), pa.date32())
#: Numbers that lose nothing, though Arrow spells them otherwise: `5.0`, `0.0000001`, `1e-05`.
_SAME_DIGITS = r"^-?((0|[1-9]\d{0,14})(\.0)?|0\.0+\d{0,14}[1-9]|[1-9](\.\d{1,16})?e[+-]\d+)$"
_NUMBER = r"^-?(0|[1-9]\d{0,14})(\.\d+)?([eE][+-]?\d+)?$"


def lossless_types(
    parts: Iterable[RawTable], domains: Mapping[str, Domain], *, decimal: str
) -> dict[int, pa.DataType]:
    """By position. Only in a column that is declared a number is `6.50` the same as `6.5`."""
    fitting: dict[int, list[pa.DataType]] = {}
    types = [kind for kind in _TYPES if decimal == "." or kind != pa.float64()]
    for cells in parts:
        for position, (name, column) in enumerate(zip(cells.names, cells.columns, strict=True)):
            domain = domains.get(name, column.declared.domain)
            if not _is_untyped(column) or domain is Domain.TEXT:
                fitting[position] = []
            elif fitting.get(position) != [] and len(
                own := empty_as_null(column.cells).drop_null()
            ):
                kinds = fitting.get(position, types)
                fitting[position] = [k for k in kinds if _fits(own, k, domain is Domain.NUMBER)]
        if len(fitting) == len(cells.columns) and not any(fitting.values()):
            break
    return {position: kinds[0] for position, kinds in fitting.items() if kinds}


def retyped(cells: RawTable, types: Mapping[int, pa.DataType]) -> RawTable:
    """An empty cell of a text file becomes null too."""
    columns = [
        RawColumn(own.heading, empty_as_null(own.cells).cast(types.get(position, pa.string())))
        if _is_untyped(own)
        else own
        for position, own in enumerate(cells.columns)
    ]
    return replace(cells, columns=columns)


def _is_untyped(column: RawColumn) -> bool:
    declared = column.declared
    has_type = declared.quoted or declared.domain is Domain.TEXT or column.originals is not None
    return column.is_text and not has_type


def _fits(cells: pa.ChunkedArray, kind: pa.DataType, is_number: bool) -> bool:
    for part in (cells[:50], cells):
        try:
            values = part.cast(kind)
        except pa.ArrowInvalid:
            return False
        is_float = kind == pa.float64()
        if is_float:
            part = oddly_spelled(part)
            values = part.cast(kind)
            if not pc.all(pc.is_finite(values), min_count=0).as_py():
                return False
        changed = part.filter(pc.not_equal(as_text(values), part))
        if is_float:
            same = pc.match_substring_regex(changed, _NUMBER if is_number else _SAME_DIGITS)
            changed = changed.filter(pc.invert(same))
        if len(changed):
            return False
    return True

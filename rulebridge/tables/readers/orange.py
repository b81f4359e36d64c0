"""Orange's `.tab`: rows of names, types and flags, or names like `cD#class`. Else plain TSV."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from rulebridge._support.diagnostics import log, quote
from rulebridge.model import Domain
from rulebridge.tables.raw import TEXT, UNDECLARED, Declared, RawColumn, RawTable
from rulebridge.tables.readers.delimited import DelimitedText
from rulebridge.tables.readers.input_file import InputFile

_TYPES = {
    **dict.fromkeys(["c", "continuous", "n", "numeric"], Declared(Domain.NUMBER)),
    **dict.fromkeys(["d", "discrete", "categorical"], Declared(values=())),
    **dict.fromkeys(["s", "string", "text"], TEXT),
    **dict.fromkeys(["t", "time"], UNDECLARED),  # it may hold dates, times of day or seconds
}
_IGNORING_FLAGS = {"m", "meta", "i", "ignore", "w", "weight"}
_FLAGS = {*_IGNORING_FLAGS, "c", "class"}
#: A flag, a type and a name.
_PREFIXED = re.compile(r"(?=\w)([cmi]?)([CDST]?)#(.+)")
_MISSING = ("?", "~", ".", "NA", "nan", "")


class _Header(NamedTuple):
    names: list[str]
    declared: list[Declared]
    last_line: int


def read(file: InputFile) -> Iterator[RawTable]:
    text = DelimitedText(file)
    header = _header_of_three_rows(text) or _header_of_one_row(text)
    if header is None:
        yield from text.rows_after(text.header_line, text.header)
        return
    for part in text.rows_after(header.last_line, header.names):
        yield replace(part, columns=list(map(_column, part.columns, header.declared)))


def _header_of_three_rows(text: DelimitedText) -> _Header | None:
    if len(text.first_rows) < 2:
        return None
    width = len(text.header)
    type_row, flag_row = text.first_rows[:2]
    types = _padded(type_row.cells, width)
    flags = [
        {word.lower() for word in _words(cell) if "=" not in word}
        for cell in _padded(flag_row.cells, width)
    ]
    used_flags = set[str]().union(*flags)
    known = [kind.lower() for kind in types if kind.lower() in _TYPES]
    unknown = [kind for kind in types if len(_words(kind)) == 1 and kind.lower() not in _TYPES]
    # A letter may be a value in plain TSV, but `discrete` or `class` below a header is not.
    has_flag_word = any(len(flag) > 1 for flag in used_flags & _FLAGS)
    has_type_word = "continuous" in known or "discrete" in known
    is_sure = (has_flag_word or has_type_word) and len(known) > len(unknown)
    # The row of flags may be an empty line or be left out.
    last_line = flag_row.line
    has_empty_line = flag_row.line > type_row.line + 1
    if not has_flag_word and (has_empty_line or (is_sure and not used_flags <= _FLAGS)):
        flags, used_flags = [set()] * width, set()
        last_line = type_row.line + 1 if has_empty_line else type_row.line
    all_fit = not unknown and used_flags <= _FLAGS and bool(used_flags or known)
    if not (is_sure or all_fit):
        return None
    for kind in unknown:
        log.warning(f"{quote(kind)} is no type of Orange's, so the cells decide that column's")
    return _Header(text.header, list(map(_declared, types, flags)), last_line)


def _header_of_one_row(text: DelimitedText) -> _Header | None:
    names, declared, prefix_letters = [], [], 0
    for heading in text.header:
        match = _PREFIXED.fullmatch(heading.strip())
        flag, kind, name = match.groups() if match else ("", "", heading)
        names.append(name)
        declared.append(_declared(kind, {flag}))
        prefix_letters += len(flag + kind)
    # One `C#` may well be part of a name.
    return _Header(names, declared, text.header_line) if prefix_letters > 1 else None


def _declared(kind: str, flags: set[str]) -> Declared:
    """`kind` is the name of a type, or a list of values."""
    words = _words(kind)
    values = tuple(dict.fromkeys(words)) if len(words) > 1 else None
    declared = _TYPES.get(kind.lower(), Declared(values=values))
    return replace(declared, ignored=bool(flags & _IGNORING_FLAGS))


def _padded(cells: list[str], width: int) -> list[str]:
    return [cell.strip() for cell in cells[:width]] + [""] * (width - len(cells))


def _words(cell: str) -> list[str]:
    return [word.replace("\\ ", " ") for word in re.split(r"(?<!\\) ", cell) if word]


def _column(column: RawColumn, declared: Declared) -> RawColumn:
    cells = pc.utf8_trim_whitespace(column.cells)
    # A value that is declared is no gap, and in free text only `?` is one.
    gaps = ["?"] if declared.domain is Domain.TEXT else _MISSING
    missing = pa.array([gap for gap in gaps if gap not in (declared.values or ())], pa.string())
    return RawColumn(column.heading, pc.if_else(pc.is_in(cells, missing), None, cells), declared)

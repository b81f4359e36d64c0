"""Orange's `.tab`: rows of names, types and flags, or names like `cD#class`. Else plain TSV."""

import re
from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from rulebridge._support.diagnostics import log, quote
from rulebridge.model import Domain
from rulebridge.tables.raw import TEXT, UNDECLARED, Declared, RawColumn, RawTable
from rulebridge.tables.readers.delimited import Top
from rulebridge.tables.readers.input_file import InputFile

_TYPES = {
    spelling: declared
    for spellings, declared in (
        ("c continuous n numeric", Declared(Domain.NUMBER)),
        ("d discrete categorical", Declared(values=())),
        ("s string text", TEXT),
        ("t time", UNDECLARED),  # it may hold dates, times of day or seconds
    )
    for spelling in spellings.split()
}
_ASIDE = {"m", "meta", "i", "ignore", "w", "weight"}
_FLAGS = {*_ASIDE, "c", "class"}
_SPELLED_FLAGS = {flag for flag in _FLAGS if len(flag) > 1}
_PREFIXED = re.compile(r"(?=\w)([cmi]?)([CDST]?)#(.+)")
_MISSING = ("?", "~", ".", "NA", "nan", "")

#: The names, their types, and the last line of the header.
_Header = tuple[list[str], list[Declared], int]


def read(source: InputFile) -> Iterator[RawTable]:
    top = Top(source)
    names, types, end = _three_rows(top) or _one_row(top) or (top.header, None, top.end)
    for cells in top.rows_after(end, names):
        if types is not None:
            pairs = zip(cells.columns, types, strict=True)
            cells = replace(cells, columns=[_column(*pair) for pair in pairs])
        yield cells


def _three_rows(top: Top) -> _Header | None:
    if len(top.below) < 2:
        return None
    width, first, end = len(top.header), top.below[0][1], top.below[1][1]
    kinds, marks = ([c.strip() for c in row + [""] * width][:width] for row, _ in top.below[:2])
    flags = [{word.lower() for word in _words(cell) if "=" not in word} for cell in marks]
    used = set[str]().union(*flags)
    named = [kind.lower() for kind in kinds if kind.lower() in _TYPES]
    strays = [k for k in kinds if len(_words(k)) == 1 and k.lower() not in _TYPES]
    # A letter may be a value in plain TSV, but `discrete` or `class` below a header is not.
    flagged = bool(used & _SPELLED_FLAGS)
    is_sure = bool(flagged or {"continuous", "discrete"} & {*named}) and len(named) > len(strays)
    # The row of flags may be an empty line or be left out.
    if not flagged and (end > first + 1 or (is_sure and not used <= _FLAGS)):
        flags, used, end = [set()] * width, set(), first + (end > first + 1)
    if not (is_sure or (not strays and used <= _FLAGS and (used or named))):
        return None
    for stray in strays:
        log.warning(f"{quote(stray)} is no type of Orange's, so the cells decide that column's")
    return top.header, list(map(_declared, kinds, flags)), end


def _declared(kind: str, flags: set[str]) -> Declared:
    values = tuple(dict.fromkeys(_words(kind))) if len(_words(kind)) > 1 else None
    own = _TYPES.get(kind.lower()) or Declared(values=values)
    return replace(own, ignored=bool(flags & _ASIDE))


def _one_row(top: Top) -> _Header | None:
    matches = [_PREFIXED.fullmatch(name.strip()) for name in top.header]
    # One `C#` may well be part of a name.
    if sum(len(match[1] + match[2]) for match in matches if match) < 2:
        return None
    parts = [m.groups() if m else ("", "", n) for m, n in zip(matches, top.header, strict=True)]
    types = [
        replace(_TYPES.get(kind.lower(), UNDECLARED), ignored=flag in _ASIDE)
        for flag, kind, _ in parts
    ]
    return [name for *_, name in parts], types, top.end


def _words(cell: str) -> list[str]:
    return [word.replace("\\ ", " ") for word in re.split(r"(?<!\\) ", cell) if word]


def _column(column: RawColumn, declared: Declared) -> RawColumn:
    cells = pc.utf8_trim_whitespace(column.cells)
    # A value that is declared is no gap, and in free text only `?` is one.
    gaps = ["?"] if declared.domain is Domain.TEXT else _MISSING
    missing = pa.array([gap for gap in gaps if gap not in (declared.values or ())], pa.string())
    return RawColumn(column.heading, pc.if_else(pc.is_in(cells, missing), None, cells), declared)

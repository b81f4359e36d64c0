"""Weka's ARFF, dense or sparse. liac-arff refuses dates, and SciPy text and sparse rows."""

import re
from collections.abc import Iterator
from dataclasses import replace

from rulebridge._support.diagnostics import RulebridgeError, log, quote
from rulebridge.model import Domain
from rulebridge.tables.arrow import text_cells
from rulebridge.tables.raw import TEXT, Declared, RawColumn, RawTable
from rulebridge.tables.readers.comma_rows import (
    Declarations,
    Lines,
    check_width,
    read_rows,
    uncommented_lines,
)
from rulebridge.tables.readers.input_file import InputFile

_QUOTED = r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_BEFORE_COMMENT = re.compile(rf"(?:{_QUOTED}|[^%])*+")
_BETWEEN_COMMAS = re.compile(rf"(?:^|,)\s*+((?:{_QUOTED})(?=\s*(?:,|$))|[^,]*)")
_WORD = re.compile(rf"{_QUOTED}|[^\s,]+")
#: In a sparse row, an index and a value, or else whatever stands there.
_PAIR = re.compile(rf"\s*+(\d{{1,9}})\s+({_QUOTED}|[^,]+)\s*(?:,|$)|(.+)")
_WEIGHT = re.compile(r"[,\s]\{\s*([\d.eE+-]+)\s*\}$")
_ESCAPE = re.compile(r"\\(?:([0-3][0-7]{2}|[0-7]{1,2})|u(?i:((?!d[89a-f])[0-9a-f]{4}))|(.))")
_LETTERS = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))
#: Java's letters for the parts of a date, longest first.
_DATE_PARTS = {
    "yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m", "dd": "%d",
    "d": "%d", "EEEE": "%A", "EEE": "%a", "HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "mm": "%M",
    "ss": "%S", "SSS": "%f", "a": "%p", "Z": "%z", "XXX": "%z", "X": "%z", "z": "%Z",
}  # fmt: skip


def read(file: InputFile) -> Iterator[RawTable]:
    path = file.name
    lines = uncommented_lines(file, "%", _BEFORE_COMMENT)
    declarations = _declarations(lines, path)
    defaults = [_sparse_default(declared) for _, declared in declarations]
    weights: dict[int, str] = {}

    def split(number: int, text: str) -> list[str | None]:
        if text.endswith("}") and (weight := _WEIGHT.search(text)):
            weights[number] = weight[1]
            text = text[: weight.start()].rstrip(", \t")
        place = f"{path}, line {number}"
        if text.startswith("{"):
            return _sparse_row(text, defaults, place)
        row = _dense_row(text, len(declarations))
        check_width(row, len(declarations), place, "the header")
        return row

    table = read_rows(lines, declarations, path, split, special="['\"{]")
    if weights:
        log.warning(f"{path} gives its rows weights; `--weights row_weight` uses them")
        cells = text_cells([weights.get(number, "1") for number in table.lines])
        column = RawColumn("row_weight", cells, Declared(Domain.NUMBER, ignored=True))
        table = replace(table, columns=[*table.columns, column])
    yield table


def _declarations(lines: Lines, path: str) -> Declarations:
    """Read the header, up to `@data`."""
    declarations: Declarations = []
    for number, text in lines:
        if declarations and text.lower() == "@data":
            return declarations
        if match := _ATTRIBUTE.fullmatch(text):
            # The type may start on the next line, and a list of values may go on for several.
            pieces = [match[2] or next(lines, (0, ""))[1]]
            while pieces[0].startswith("{") and not pieces[-1].endswith("}"):
                pieces.append(next(lines, (0, "}"))[1])
            declared = _declared(" ".join(pieces), f"{path}, line {number}")
            declarations.append((_unquoted(match[1]), declared))
        elif not text.lower().startswith("@relation"):
            raise RulebridgeError(
                f"{path}, line {number}: expected `@attribute` or `@data`, not {quote(text)}",
                "correct the header, or name the file's true `--format`",
            )
    raise RulebridgeError(f"{path} has no `@data` line", "check that the file is whole")


def _declared(kind: str, place: str) -> Declared:
    if kind.startswith("{"):
        listed = kind[1:-1].strip()
        values = map(_unquoted, (_BETWEEN_COMMAS if "," in listed else _WORD).findall(listed))
        return Declared(values=tuple(dict.fromkeys(filter(None, values))))
    word, *rest = kind.split(None, 1) or [""]
    if word.lower().partition("[")[0] in ("numeric", "real", "integer"):
        return Declared(Domain.NUMBER)
    if word.lower() == "string":
        return TEXT
    if word.lower() == "date":
        return Declared(Domain.DATE, date_format=_date_format(rest[0], place) if rest else None)
    raise RulebridgeError(
        f"{place}: cannot read an attribute of type {quote(word)}",
        "the types are numeric, string, date and a list of values in braces",
    )


def _date_format(java: str, place: str) -> str:
    def part(match: re.Match[str]) -> str:
        if match[0].startswith("'"):
            return match[0][1:-1]
        if match[0] not in _DATE_PARTS:
            raise RulebridgeError(
                f"{place}: cannot read {quote(match[0])} in a date format", "use yyyy-MM-dd"
            )
        return _DATE_PARTS[match[0]]

    return re.sub(r"'[^']*'|([A-Za-z])\1*", part, _unquoted(java).replace("%", "%%"))


def _dense_row(text: str, width: int) -> list[str | None]:
    """Commas separate values. So does white space, if commas alone give too few."""
    quoted = "'" in text or '"' in text
    cells = _BETWEEN_COMMAS.findall(text) if quoted else text.split(",")
    if len(cells) != width:
        words = _WORD.findall(text)
        cells = words if len(words) == width else cells
    return list(map(_value, cells))


def _sparse_default(declared: Declared) -> str | None:
    """What a sparse row leaves out is 0, or the value that is declared first."""
    if declared.values:
        return declared.values[0]
    return "0" if declared.domain is Domain.NUMBER else None


def _sparse_row(text: str, defaults: list[str | None], place: str) -> list[str | None]:
    row = defaults.copy()
    for index, cell, stray in _PAIR.findall(text[1:].removesuffix("}").strip()):
        if stray or int(index) >= len(row) or not text.endswith("}"):
            raise RulebridgeError(
                f"{place}: cannot read {quote(stray or f'{index} {cell}')} in a sparse row",
                f"write `{{INDEX VALUE, ...}}`, with indices from 0 to {len(row) - 1}",
            )
        row[int(index)] = _value(cell)
    return row


def _value(cell: str) -> str | None:
    return None if cell.strip() == "?" else _unquoted(cell)


def _unquoted(cell: str) -> str:
    cell = cell.strip()
    if len(cell) < 2 or cell[0] != cell[-1] or cell[0] not in "'\"":
        return cell
    return _ESCAPE.sub(_unescaped, cell[1:-1]) if "\\" in cell else cell[1:-1]


def _unescaped(match: re.Match[str]) -> str:
    """The escapes of Java's `StreamTokenizer`, and the `\\u` that Weka and liac-arff add."""
    octal, code, other = match.groups()
    if other:
        return _LETTERS.get(other, other)
    return chr(int(octal, 8) if octal else int(code, 16))

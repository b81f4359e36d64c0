"""Weka's ARFF, dense or sparse. liac-arff refuses dates, and SciPy text and sparse rows."""

import re
from collections.abc import Iterator

import pyarrow as pa

from rulebridge._support.diagnostics import RulebridgeError, log, quote
from rulebridge.model import Domain
from rulebridge.tables.raw import TEXT, Declared, RawColumn, RawTable
from rulebridge.tables.readers.comma_rows import read_rows, wrong_width
from rulebridge.tables.readers.input_file import InputFile

_QUOTED = r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_CODE = re.compile(rf"(?:{_QUOTED}|[^%])*+")
_BETWEEN_COMMAS = re.compile(rf"(?:^|,)\s*+((?:{_QUOTED})(?=\s*(?:,|$))|[^,]*)")
_WORD = re.compile(rf"{_QUOTED}|[^\s,]+")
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


def read(source: InputFile) -> Iterator[RawTable]:
    path = source.name
    lines = ((number, code) for number, text in source.lines() if (code := _code(text)))
    attributes = list(_attributes(lines, path))
    # What a sparse row leaves out is 0, or the value that is declared first.
    zeros = [
        own.values[0] if own.values else "0" if own.domain is Domain.NUMBER else None
        for _, own in attributes
    ]
    width, weights = len(attributes), dict[int, str]()

    def split(number: int, text: str) -> list[str | None]:
        if text.endswith("}") and (weight := _WEIGHT.search(text)):
            weights[number], text = weight[1], text[: weight.start()].rstrip(", \t")
        if text.startswith("{"):
            return _sparse(text, zeros, f"{path}, line {number}")
        if len(row := _values(text, width)) != width:
            raise wrong_width(path, number, len(row), width, "the header")
        return row

    cells, numbers = read_rows(lines, width, path, split, "['\"{]")
    columns = [RawColumn(n, own, kind) for (n, kind), own in zip(attributes, cells, strict=True)]
    if weights:
        log.warning(f"{path} gives its rows weights; `--weights row_weight` uses them")
        own = pa.chunked_array([[weights.get(number, "1") for number in numbers]])
        columns.append(RawColumn("row_weight", own, Declared(Domain.NUMBER, ignored=True)))
    yield RawTable(path, columns, numbers)


def _code(line: str) -> str:
    """Without its comment."""
    match = _CODE.match(line) if "%" in line else None
    return (match[0] if match else line).strip()


def _attributes(lines: Iterator[tuple[int, str]], path: str) -> Iterator[tuple[str, Declared]]:
    found = False
    for number, text in lines:
        if found and text.lower() == "@data":
            return
        if match := _ATTRIBUTE.fullmatch(text):
            kind, found = [match[2] or next(lines, (0, ""))[1]], True
            while kind[0].startswith("{") and not kind[-1].endswith("}"):
                kind.append(next(lines, (0, "}"))[1])
            yield _unquoted(match[1]), _declared(" ".join(kind), f"{path}, line {number}")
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


def _values(text: str, width: int) -> list[str | None]:
    """Commas separate values. So does white space, if commas alone give too few."""
    quoted = "'" in text or '"' in text
    cells = _BETWEEN_COMMAS.findall(text) if quoted else text.split(",")
    if len(cells) != width and len(words := _WORD.findall(text)) == width:
        cells = words
    return list(map(_value, cells))


def _sparse(text: str, zeros: list[str | None], place: str) -> list[str | None]:
    row = zeros.copy()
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
    return _LETTERS.get(other, other) if other else chr(int(octal, 8) if octal else int(code, 16))

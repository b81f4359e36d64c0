"""C4.5 and C5.0: rows in `.data` or `.test`, and their columns in `.names` beside it.

Many a `.names` file is only a description. Its `.data` is then read as CSV.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from rulebridge._support.diagnostics import RulebridgeError, log, quote
from rulebridge.model import Domain
from rulebridge.tables import limits
from rulebridge.tables.raw import Declared, RawColumn, RawTable
from rulebridge.tables.readers import delimited
from rulebridge.tables.readers.comma_rows import read_rows, wrong_width
from rulebridge.tables.readers.input_file import InputFile

_CODE = re.compile(r"(?:[^|\\]++|\\.?)*+")
_ITEM = re.compile(r"(?:^|,)((?:[^,\\]++|\\.?)*+)")
_NAMED = re.compile(r"((?:[^:\\]++|\\.)++):(.*)")
#: A full stop ends an entry unless a word goes on after it.
_STOP = re.compile(r"(?<!\\)\.(?:\s+|$)")
_UNUSED = Declared(Domain.TEXT, ignored=True)
_TYPES = {
    "continuous": Declared(Domain.NUMBER),
    "date": Declared(Domain.DATE),
    "timestamp": Declared(Domain.DATE),
    "time": Declared(Domain.TEXT),
    "ignore": _UNUSED,
    "label": _UNUSED,
}


def read(source: InputFile) -> Iterator[RawTable]:
    names, data = pair_of(source)
    try:
        attributes = _attributes(names)
        _row(*next(_rows(data), (0, "," * (len(attributes) - 1))), len(attributes), data, names)
    except RulebridgeError as error:
        if source.suffix in ("names", "c45"):
            raise
        if Path(names.name).exists():
            log.warning(f"read {source.name} as CSV, since {str(error).splitlines()[0]}")
        yield from delimited.read(source)
        return
    split = partial(_row, width=len(attributes), data=data, names=names)
    cells, lines = read_rows(_rows(data), len(attributes), data.name, split, r"\\|\.$|\s\s|\t")
    columns = [RawColumn(n, own, kind) for (n, kind), own in zip(attributes, cells, strict=True)]
    yield RawTable(data.name, columns, lines)


def pair_of(source: InputFile) -> tuple[InputFile, InputFile]:
    """The names and the rows, whichever `source` is."""

    def beside(suffix: str) -> InputFile:
        path = Path(source.name)
        stem = Path(path.stem).stem if source.packing else path.stem
        path = path.with_name(f"{stem}.{suffix.upper() if path.suffix.isupper() else suffix}")
        return replace(source, name=str(path), home=path, suffix=suffix, packing=None)

    if source.name.lower().endswith(".names"):
        return source, beside("data")
    return beside("names"), source


def _rows(source: InputFile) -> Iterator[tuple[int, str]]:
    """The lines that hold more than a comment."""
    for number, text in source.lines():
        match = _CODE.match(text) if "|" in text else None
        if code := (match[0] if match else text).strip():
            yield number, code


def _row(number: int, text: str, width: int, data: InputFile, names: InputFile) -> list[str | None]:
    cells = _items(text if text.endswith("\\.") else text.removesuffix("."))
    if len(cells) != width:
        raise wrong_width(data.name, number, len(cells), width, names.name)
    return [None if cell == "?" else cell for cell in cells]


def _items(text: str) -> list[str]:
    if "\\" in text:
        return list(map(_word, _ITEM.findall(text)))
    cells = text.split(",")
    return [" ".join(cell.split()) for cell in cells] if " " in text or "\t" in text else cells


def _word(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", " ".join(text.split()))


def _entries(source: InputFile) -> Iterator[tuple[int, str]]:
    """An entry ends at a full stop, or with a line that leaves no list open."""
    start, held = 0, list[str]()
    for number, text in _rows(source):
        start = start if held else number
        held.append(text)
        if not text.endswith((",", ":")):
            yield from ((start, entry) for entry in _STOP.split(" ".join(held)) if entry)
            held = []


def _attributes(source: InputFile) -> list[tuple[str, Declared]]:
    classes: list[str] = []
    attributes: list[tuple[str, Declared]] = []
    for number, entry in _entries(source):
        match = None if entry.startswith(";") else _NAMED.fullmatch(entry)
        if not match and not attributes:
            classes = _items(entry)  # published files have free text above their classes
        elif not match or not classes or match[2].startswith("="):
            raise RulebridgeError(
                f"{source.name}, line {number}: cannot read {quote(entry)}",
                "list the classes, and then each attribute like `age: continuous.`; "
                "formulas are not read",
            )
        else:
            attributes.append((_word(match[1]), _declared(match[2].strip())))
            limits.check_columns(len(attributes), source.name)
    if not attributes:
        raise RulebridgeError(f"{source.name} declares no attribute", "write `age: continuous.`")
    taken = dict(attributes)
    if len(classes) == 1 and classes[0] in taken:  # C5.0 names the column of the classes
        return attributes
    name = "class_2" if "class" in taken else "class"
    return [*attributes, (name, Declared(values=tuple(dict.fromkeys(classes))))]


def _declared(kind: str) -> Declared:
    if kind.lower() in _TYPES:
        return _TYPES[kind.lower()]
    if re.fullmatch(r"discrete \d+", kind):
        return Declared(values=())
    listed = kind.removeprefix("[ordered]")
    return Declared(values=tuple(dict.fromkeys(_items(listed))), ordered=listed != kind)

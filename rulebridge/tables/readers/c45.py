"""C4.5 and C5.0: rows in `.data` or `.test`, and their columns in `.names` beside it.

Many a `.names` file is only a description. Its `.data` is then read as CSV.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from rulebridge._support.diagnostics import RulebridgeError, log, quote
from rulebridge.model import Domain
from rulebridge.tables import limits
from rulebridge.tables.raw import IGNORED_TEXT, TEXT, Declared, RawTable
from rulebridge.tables.readers import delimited
from rulebridge.tables.readers.comma_rows import (
    Declarations,
    Lines,
    check_width,
    read_rows,
    uncommented_lines,
)
from rulebridge.tables.readers.input_file import InputFile

_BEFORE_COMMENT = re.compile(r"(?:[^|\\]++|\\.?)*+")
_ITEM = re.compile(r"(?:^|,)((?:[^,\\]++|\\.?)*+)")
_NAMED = re.compile(r"((?:[^:\\]++|\\.)++):(.*)")
#: A full stop ends an entry unless a word goes on after it.
_STOP = re.compile(r"(?<!\\)\.(?:\s+|$)")
_TYPES = {
    "continuous": Declared(Domain.NUMBER),
    "date": Declared(Domain.DATE),
    "timestamp": Declared(Domain.DATE),
    "time": TEXT,
    "ignore": IGNORED_TEXT,
    "label": IGNORED_TEXT,
}


def read(file: InputFile) -> Iterator[RawTable]:
    names, data = pair_of(file)

    def split(number: int, text: str) -> list[str | None]:
        items = _items(text if text.endswith("\\.") else text.removesuffix("."))
        row = [None if item == "?" else item for item in items]
        check_width(row, len(declarations), f"{data.name}, line {number}", names.name)
        return row

    try:
        declarations = _declarations(names)
        if first_row := next(_lines(data), None):
            split(*first_row)
    except RulebridgeError as error:
        if file.suffix in ("names", "c45"):
            raise
        if Path(names.name).exists():
            log.warning(f"read {file.name} as CSV, since {str(error).splitlines()[0]}")
        yield from delimited.read(file)
    else:
        yield read_rows(_lines(data), declarations, data.name, split, special=r"\\|\.$|\s\s|\t")


def pair_of(file: InputFile) -> tuple[InputFile, InputFile]:
    """The file of names and the file of rows, whichever of them `file` is."""

    def beside(suffix: str) -> InputFile:
        path = Path(file.name)
        stem = Path(path.stem).stem if file.compression else path.stem
        path = path.with_name(f"{stem}.{suffix.upper() if path.suffix.isupper() else suffix}")
        return replace(file, name=str(path), home=path, suffix=suffix, compression=None)

    if file.name.lower().endswith(".names"):
        return file, beside("data")
    return beside("names"), file


def _lines(file: InputFile) -> Lines:
    return uncommented_lines(file, "|", _BEFORE_COMMENT)


def _items(text: str) -> list[str]:
    if "\\" in text:
        return list(map(_word, _ITEM.findall(text)))
    cells = text.split(",")
    return [" ".join(cell.split()) for cell in cells] if " " in text or "\t" in text else cells


def _word(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", " ".join(text.split()))


def _entries(file: InputFile) -> Lines:
    """An entry ends at a full stop, or with a line that leaves no list open."""
    start, held = 0, list[str]()
    for number, text in _lines(file):
        if not held:
            start = number
        held.append(text)
        if not text.endswith((",", ":")):
            yield from ((start, entry) for entry in _STOP.split(" ".join(held)) if entry)
            held = []


def _declarations(file: InputFile) -> Declarations:
    classes: list[str] = []
    attributes: Declarations = []
    for number, entry in _entries(file):
        match = None if entry.startswith(";") else _NAMED.fullmatch(entry)
        if not match and not attributes:
            classes = _items(entry)  # published files have free text above their classes
        elif not match or not classes or match[2].startswith("="):
            raise RulebridgeError(
                f"{file.name}, line {number}: cannot read {quote(entry)}",
                "list the classes, and then each attribute like `age: continuous.`; "
                "formulas are not read",
            )
        else:
            attributes.append((_word(match[1]), _declared(match[2].strip())))
            limits.check_columns(len(attributes), file.name)
    if not attributes:
        raise RulebridgeError(f"{file.name} declares no attribute", "write `age: continuous.`")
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

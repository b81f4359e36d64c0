"""What a workbook's XML says of a sheet, beyond the values that calamine reads (ECMA-376, 18)."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from zipfile import ZipFile

from rulebridge._support.diagnostics import RulebridgeError
from rulebridge._support.xmltree import Element, parse_xml
from rulebridge.tables import limits

#: A cell's row and column, both from 0.
Place = tuple[int, int]

_BLOCK = 1 << 20
#: The most bytes of a part that is held as a tree, such as the styles.
_MAX_TREE = 50_000_000
#: The column of a cell beyond Z that holds a value.
_FAR_CELL = re.compile(rb""" r=["']([A-Z]{2,})\d+["'][^>]*+(?<!/)>""")
_ROW = re.compile(rb""" r=["'][A-Z]*(\d{1,9})""")
_REFERENCE = re.compile(rb"""[^>]*?\sr=["']([A-Z]{0,3})(\d{1,9})""")
_PREFIX = re.compile(rb"<(\w+:)worksheet")
_CELL = re.compile(rb"<c[\s>/]")
_FORMULA = re.compile(rb"<f[\s>/]")
#: A formula whose result is absent, empty or 0.
_BARE_FORMULA = re.compile(
    rb"<f(?:\s[^>]*+)?(?:(?<=/)>|/>|>[^<]*+</f>)"
    rb"\s*+(?P<value><v\s*/>|<v>(?P<zero>0?)</v>)?\s*+</c>"
)
_TEXT_RESULT = re.compile(rb"""[^>]*?\st=["']str["']""")
_LONG_NUMBER = re.compile(rb"<v>(-?\d{16,300})</v>")
#: The built-in number formats `0%` and `0.00%`.
_PERCENT_FORMATS = ("9", "10")
#: The parts of a number format that are shown as they are, or not at all.
_LITERALS = re.compile(r'"[^"]*"|[\\_*].|\[[^]]*]')


@dataclass
class SheetDetails:
    #: Whether days are counted from 1904, as on early Macs.
    from_1904: bool = False
    has_merged_cells: bool = False
    #: The cells that are shown as percentages.
    percent: list[Place] = field(default_factory=list)
    #: The formulas that have never been worked out.
    unsaved: list[Place] = field(default_factory=list)
    #: Whole numbers with more digits than a float keeps.
    long_numbers: dict[Place, int] = field(default_factory=dict)


def details_of(archive: ZipFile, sheet_name: str) -> SheetDetails:
    """A damaged workbook gives a `LookupError`, a `ValueError` or an `XmlError`."""
    book_part = _related_parts(archive, "")["officeDocument"]
    book, parts = _tree(archive, book_part), _related_parts(archive, book_part)
    sheets = {sheet.get("name"): sheet for sheet in book.findall("sheets", "sheet")}
    # The names of attributes start with their namespace in braces.
    attributes = {k.rpartition("}")[2]: value for k, value in sheets[sheet_name].attributes.items()}
    styles = _percent_styles(_tree(archive, parts["styles"])) if "styles" in parts else []
    percent = re.compile(rb""" s=["'](?:%s)["']""" % "|".join(styles).encode())
    patterns = [_BARE_FORMULA, _LONG_NUMBER] + ([percent] if styles else [])

    details = SheetDetails(from_1904=_is_set(book, "workbookPr", "date1904"))
    formulas, zeros, row = 0, [], -1
    for block in _blocks(archive, parts[attributes["id"]]):
        details.has_merged_cells |= b"<mergeCell" in block
        formulas += len(_FORMULA.findall(block))
        present = [pattern for pattern in patterns if pattern.search(block)]
        texts = block.split(b"<row")[1:]
        if not present and texts and _REFERENCE.match(texts[-1]):
            texts = texts[-1:]  # it tells the row's number, and the others tell nothing
        for text in texts:
            reference = _REFERENCE.match(text)
            row = int(reference[2]) - 1 if reference else row + 1
            for match, start, column in _found_in_row(text, present):
                if match.re is percent:
                    details.percent.append((row, column))
                elif match.re is _LONG_NUMBER:
                    details.long_numbers[row, column] = int(match[1])
                elif match["zero"]:
                    zeros.append((row, column))
                elif not (match["value"] and _TEXT_RESULT.match(text, start)):
                    details.unsaved.append((row, column))
    # XlsxWriter saves 0 for each formula, and asks that all be worked out on opening.
    if len(zeros) == formulas and _is_set(book, "calcPr", "fullCalcOnLoad"):
        details.unsaved += zeros
    return details


def _found_in_row(
    text: bytes, patterns: list[re.Pattern[bytes]]
) -> Iterator[tuple[re.Match[bytes], int, int]]:
    """Each match that is in a cell, with where that cell starts, and its column."""
    for pattern in patterns:
        for match in pattern.finditer(text):
            end = match.start() + 1
            start = max(text.rfind(b"<c ", 0, end), text.rfind(b"<c>", 0, end))
            if start < 0:
                continue
            if reference := _REFERENCE.match(text, start):
                yield match, start, _column_number(reference[1]) - 1
            else:
                yield match, start, len(_CELL.findall(text, 0, start))


def _blocks(archive: ZipFile, part: str) -> Iterator[bytes]:
    """A sheet's XML in blocks of whole rows, without any prefix before its tags."""
    with archive.open(part) as file:
        text = file.read(_BLOCK)
        prefix = match[1] if (match := _PREFIX.search(text)) else b""
        while text:
            more = file.read(max(_BLOCK, len(text) // 2))
            end = max(text.rfind(b"<" + prefix + b"row"), 0) if more else len(text)
            block, text = text[:end], text[end:] + more
            if prefix:
                block = block.replace(b"<" + prefix, b"<").replace(b"</" + prefix, b"</")
            yield block


def is_percent_format(number_format: str) -> bool:
    """Whether a number format multiplies by 100 and shows `%`."""
    return "%" in _LITERALS.sub("", number_format)


def _percent_styles(styles: Element) -> list[str]:
    """The numbers of the cell styles that multiply by 100 and show `%`."""
    is_percent = dict.fromkeys(_PERCENT_FORMATS, True)
    for custom in styles.findall("numFmts", "numFmt"):
        is_percent[custom.get("numFmtId")] = is_percent_format(custom.get("formatCode"))
    formats = enumerate(style.get("numFmtId") for style in styles.findall("cellXfs", "xf"))
    return [str(number) for number, format in formats if is_percent.get(format)]


def _related_parts(archive: ZipFile, part: str) -> dict[str, str]:
    """The parts that `part` refers to, by the id of each reference and by its type."""
    folder, name = posixpath.split(part)
    members = {member.lower().replace("\\", "/"): member for member in archive.namelist()}
    listed = members[posixpath.join(folder, "_rels", f"{name}.rels").lower()]
    parts = {}
    for link in _tree(archive, listed).children:
        path = posixpath.normpath(posixpath.join(folder, link.get("Target"))).lstrip("/")
        if member := members.get(path.lower()):
            parts[link.get("Id")] = parts[posixpath.basename(link.get("Type"))] = member
    return parts


def _tree(archive: ZipFile, part: str) -> Element:
    if archive.getinfo(part).file_size > _MAX_TREE:
        raise ValueError(f"{part} has more than {_MAX_TREE // 10**6} MB")
    return parse_xml(archive.read(part).decode("utf-8-sig"))[0]


def _is_set(book: Element, tag: str, flag: str) -> bool:
    return any(element.get(flag) in ("1", "true") for element in book.findall(tag))


def _column_number(letters: bytes) -> int:
    """A is 1, and AA is 27."""
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))


def check_size(archive: ZipFile, path: str) -> None:
    """calamine holds every cell between the first and the last, and crashes if it cannot."""
    if sum(member.file_size for member in archive.infolist()) > limits.MAX_BYTES:
        raise limits.too_large(path)
    for member in archive.infolist():
        if "worksheets/" not in member.filename or not member.filename.endswith(".xml"):
            continue
        rows, letters, rest = 0, {b"Z"}, b""
        with archive.open(member) as sheet:
            while block := sheet.read(1 << 22):
                text = rest + block
                rest = block[-500:]  # a cell may lie across two blocks
                last_value = max(text.rfind(b"v></"), text.rfind(b"is></"), 0)
                if row := _ROW.match(text, max(0, text.rfind(b" r=", 0, last_value))):
                    rows = max(rows, int(row[1]))
                letters.update(_FAR_CELL.findall(text))
        last_column = max(letters, key=lambda name: (len(name), name))
        columns = _column_number(last_column[:4])
        # A cell that holds anything takes many bytes.
        if rows * columns > max(limits.MAX_CELLS // 10, member.file_size):
            raise RulebridgeError(
                f"{path} has a sheet that reaches row {rows:,} and is nearly empty",
                "delete the stray cells far from the table",
            )
        limits.check_cells(rows, columns, path, "save it as CSV")

"""NormDiscrete, Discretize and MapValues, which choose a constant by one field's value."""

from collections.abc import Iterator
from dataclasses import dataclass

from rulebridge._support.diagnostics import quote
from rulebridge._support.xmltree import Element
from rulebridge.formats.pmml.reader.fields import Fields
from rulebridge.formats.pmml.reader.values import within
from rulebridge.model import Condition, Op


@dataclass(frozen=True)
class Lookup:
    field: str
    #: Tests that are yet to be put to the field. PMML has it that no two of them hold at once.
    rows: list[tuple[Condition, str]]
    #: The results for any other value, and for a missing one. None is a missing result.
    otherwise: str | None
    if_missing: str | None


def lookup(fields: Fields, element: Element) -> Lookup:
    key = fields.file.one(element, "FieldColumnPair") if element.tag == "MapValues" else element
    name, settings = fields.file.needed(key, "field"), element.attributes
    otherwise = "0" if element.tag == "NormDiscrete" else settings.get("defaultValue")
    return Lookup(name, list(_rows(fields, element, key)), otherwise, settings.get("mapMissingTo"))


def _rows(fields: Fields, element: Element, key: Element) -> Iterator[tuple[Condition, str]]:
    file = fields.file

    def equals(text: str) -> Condition:
        return fields.test(key.get("field"), Op.EQ, [text], element)

    def cell(row: Element, column: str) -> str:
        for each in row.children:
            if each.tag.rpartition("}")[2] == column.rpartition(":")[2]:
                return each.text
        raise file.error(row, f"this row has no {quote(column)}", "add it")

    if element.tag == "NormDiscrete":
        yield equals(file.needed(element, "value")), "1"
    for bin in element.findall("DiscretizeBin"):
        yield within(file, file.one(bin, "Interval")), file.needed(bin, "binValue")
    for row in element.findall("InlineTable", "row"):
        yield equals(cell(row, key.get("column"))), cell(row, element.get("outputColumn"))

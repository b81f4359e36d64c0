"""NormDiscrete, Discretize and MapValues: constants that are chosen by the value of one field."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, cast

from rulebridge._support.diagnostics import quote
from rulebridge._support.xmltree import Element
from rulebridge.formats.pmml.reader.values import within
from rulebridge.formats.reading.absorption import Simple, both, either
from rulebridge.model import Condition, Missing, Op, map_tests
from rulebridge.model.tidy import ALWAYS, negation

if TYPE_CHECKING:
    from rulebridge.formats.pmml.reader.expressions import Expressions


def lookup(expressions: Expressions, element: Element, test: Simple) -> Condition:
    """Where the constant that is chosen passes a test."""
    file = expressions.file
    key = file.one(element, "FieldColumnPair") if element.tag == "MapValues" else element
    name = file.needed(key, "field")

    def passes(text: str | None) -> bool:
        return expressions.fixed(element, text, test) == ALWAYS

    rows = list(_rows(expressions, element, key))
    otherwise = "0" if element.tag == "NormDiscrete" else element.attributes.get("defaultValue")
    if passes(otherwise):
        barred = (negation(case) for case, text in rows if not passes(text))
        chosen = both([Missing("", negated=True), *barred])
    else:
        chosen = either(case for case, text in rows if passes(text))
    if passes(element.attributes.get("mapMissingTo")):
        chosen = either([chosen, Missing("")])
    return map_tests(chosen, lambda each: expressions.field(name, cast(Simple, each), element))


def _rows(
    expressions: Expressions, element: Element, key: Element
) -> Iterator[tuple[Condition, str]]:
    """PMML has it that no two of them hold at once."""
    file, name = expressions.file, key.get("field")

    def equals(text: str) -> Condition:
        return expressions.test(name, Op.EQ, [text], element)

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

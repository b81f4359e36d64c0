"""What the PMML writer and reader share: operators, and the normal form of helpers."""

import re

from rulebridge._support.xmltree import Element
from rulebridge.formats.checksums import checksum
from rulebridge.model import Op

OPERATORS = {
    Op.EQ: "equal",
    Op.NE: "notEqual",
    Op.LT: "lessThan",
    Op.LE: "lessOrEqual",
    Op.GT: "greaterThan",
    Op.GE: "greaterOrEqual",
}


def element_checksum(element: Element) -> str:
    """It is blind to layout, Extensions, the order of attributes and the spelling of numbers."""
    return checksum(_normal_form(element))


def _normal_form(element: Element) -> str:
    text: str | float = element.text.strip()
    if re.fullmatch(r"-?[0-9]++\.?[0-9]*", element.text.strip()):
        text = float(text)
    children = [_normal_form(child) for child in element.children if child.tag != "Extension"]
    return f"{element.tag} {sorted(element.attributes.items())!a} {text!a} [{' '.join(children)}]"

"""What the PMML writer and reader share: operators, functions, and the normal form of helpers."""

import re

from rulebridge._support.xmltree import Element
from rulebridge.formats.checksums import checksum
from rulebridge.model import Op, TextMatch
from rulebridge.model.formulas import Function

OPERATORS = {
    Op.EQ: "equal",
    Op.NE: "notEqual",
    Op.LT: "lessThan",
    Op.LE: "lessOrEqual",
    Op.GT: "greaterThan",
    Op.GE: "greaterOrEqual",
}
OPS = {name: op for op, name in OPERATORS.items()}
#: The functions that an export defines. PMML's own fail on a missing value, or pass over it.
HELPERS = {
    Function.ABS: "absolute",
    Function.MIN: "least",
    Function.MAX: "greatest",
    Function.FLOOR: "roundDown",
    Function.ROUND: "roundHalfAway",
    Function.DAYS: "days",
    Function.YEARS: "years",
    Function.IF_MISSING: "ifMissing",
}
#: Those of the helpers, for a file from which a tool has stripped the Extensions.
HELPER_CHECKSUMS = (
    "divide: e001fa; absolute: 88e636; least: fa8e72; greatest: 75c536; ifMissing: 936e05; "
    "roundDown: f4c80e; roundHalfAway: 4b931a; years: d7c8a8; isoDate: 4569e2; "
    "daysSince1970: 9892a6; days: f44798;"
)
#: The helper whose quotient is missing where the divisor is zero.
DIVIDE = "divide"
#: What stands before and after the text in the pattern of `matches`. `$` would allow a line end.
ANCHORS = {TextMatch.STARTS: ("^", ""), TextMatch.ENDS: ("", r"\z"), TextMatch.CONTAINS: ("", "")}
#: The characters that need a backslash in a pattern.
SPECIAL = r"][\\.^$*+?(){}|"
#: The points that make a score missing. JPMML fails on points that are themselves missing.
NO_POINTS = "NaN"


def element_checksum(element: Element) -> str:
    """It is blind to layout, Extensions, the order of attributes and the spelling of numbers."""
    return checksum(_normal_form(element))


def _normal_form(element: Element) -> str:
    text: str | float = element.text.strip()
    if re.fullmatch(r"-?[0-9]++\.?[0-9]*", element.text.strip()):
        text = float(text)
    children = [_normal_form(child) for child in element.children if child.tag != "Extension"]
    return f"{element.tag} {sorted(element.attributes.items())!a} {text!a} [{' '.join(children)}]"

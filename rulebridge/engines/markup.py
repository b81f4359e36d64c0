"""What the engines of the XML targets share."""

from rulebridge.ast import Value
from rulebridge.engines.engine import Engine
from rulebridge.xmltree import Element, XmlError, parse_xml


def parsed(code: str, engine: Engine) -> tuple[Element, str]:
    """The root and its namespace."""
    try:
        return parse_xml(code)
    except XmlError as error:
        raise engine.failure(f"{error.cause} (line {error.line})") from None


def sendable(value: Value | None) -> Value | None:
    """A whole number that is too long for Java or JavaScript, as the double that rules see."""
    return float(value) if isinstance(value, int) and abs(value) > 2**53 else value

"""What the engines of the XML targets share."""

from rulebridge._support.xmltree import Element, XmlError, parse_xml
from rulebridge.formats.running.engine import Engine
from rulebridge.model import Value


def parsed(code: str, engine: Engine) -> tuple[Element, str]:
    """The root and its namespace."""
    try:
        return parse_xml(code)
    except XmlError as error:
        raise engine.failure(f"{error.cause} (line {error.line})") from None


def sendable(value: Value | None) -> Value | None:
    """A whole number that is too long for Java or JavaScript, as the double that rules see."""
    return float(value) if isinstance(value, int) and abs(value) > 2**53 else value

"""What the engines of the XML targets share."""

from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser

from rulebridge.ast import Value
from rulebridge.engines.engine import Engine


def parse_xml(code: str, engine: Engine) -> Element:
    """Without a DOCTYPE there are no entities, so nothing outside `code` is ever read."""

    class Builder(TreeBuilder):
        def doctype(self, *_: object) -> None:
            raise engine.failure("the file has a DOCTYPE, which is not read")

    parser = XMLParser(target=Builder())
    try:
        parser.feed(code)
        root: Element = parser.close()
    except (ParseError, UnicodeError) as error:
        raise engine.failure(f"the file is not XML: {error}") from None
    return root


def sendable(value: Value | None) -> Value | None:
    """A whole number that is too long for Java or JavaScript, as the double that rules see."""
    return float(value) if isinstance(value, int) and abs(value) > 2**53 else value

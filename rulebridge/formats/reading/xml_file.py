"""What the readers of PMML and DMN share: errors at elements, notes, comments and a draft."""

from collections.abc import Iterable, Mapping

from rulebridge._support.diagnostics import RulebridgeError, quote, suggest
from rulebridge._support.xmltree import Element, XmlError, parse_xml
from rulebridge.formats.reading.draft import Draft
from rulebridge.formats.reading.source import Source

#: For each element whose content matters: its attributes, and its children.
Vocabulary = Mapping[str, tuple[frozenset[str], frozenset[str]]]


def vocabulary(entries: Mapping[str, str], shared: str) -> Vocabulary:
    """An entry reads `attributes / children`. Every element may also have what `shared` lists."""
    shared_attributes, shared_children = shared.split("/")
    known = {}
    for tag, entry in entries.items():
        attributes, children = entry.split("/")
        known[tag] = (
            frozenset(attributes.split() + shared_attributes.split()),
            frozenset(children.split() + shared_children.split()),
        )
    return known


class XmlFile:
    def __init__(self, source: Source, known: Vocabulary) -> None:
        try:
            self.root, self.namespace = parse_xml(source.text)
        except XmlError as error:
            raise source.error(error.line, error.cause, error.help) from None
        self.source, self.draft, self._known = source, Draft(source), known

    def error(self, element: Element, message: str, help: str) -> RulebridgeError:
        return self.source.error(element.line, message, help)

    def note(self, element: Element, message: str) -> None:
        self.source.note_once(element.line, message)

    def caveat(self, element: Element, message: str) -> None:
        self.source.caveat(element.line, message)

    def check(self, top: Element) -> None:
        """Refuse unknown names, since a misspelt one would silently drop a rule or a setting."""
        waiting = [top]
        while waiting:
            element = waiting.pop()
            attributes, children = self._known[element.tag]
            for name in element.attributes:
                if name not in attributes and "}" not in name:
                    message = f"the attribute {quote(name)} of {element.tag} is not supported"
                    help = suggest(name, sorted(attributes), "supported ones")
                    raise self.error(element, message, help)
            for child in element.children:
                if child.tag not in children:
                    message = f"{quote(child.tag)} is not supported in {element.tag}"
                    help = suggest(child.tag, sorted(children), "supported elements")
                    raise self.error(child, message, help)
                if child.tag in self._known:
                    waiting.append(child)
            if element.children and element.text and not element.text.isspace():
                message = f"{element.tag} holds the stray text {quote(element.text.strip())}"
                raise self.error(element, message, "delete it, or repair the tag that it was")

    def one(self, parent: Element, tag: str) -> Element:
        found = parent.findall(tag)
        if len(found) != 1:
            message = f"this {parent.tag} has {len(found)} {tag} elements"
            raise self.error(parent, message, "give it exactly one")
        return found[0]

    def needed(self, element: Element, attribute: str) -> str:
        if attribute not in element.attributes:
            raise self.error(element, f"this {element.tag} has no `{attribute}`", "add it")
        return element.attributes[attribute]

    def choice(self, element: Element, attribute: str, *choices: str) -> str:
        """An attribute's value, which is the first choice if it is absent."""
        value = element.get(attribute, choices[0])
        if value not in choices:
            message = f"{attribute}={quote(value)} is not supported"
            raise self.error(element, message, suggest(value, filter(None, choices), "choices"))
        return value

    def take_comments(self, element: Element, *, inner: bool = True) -> list[str]:
        """The lines of the XML comments before an element and in it. Each is given out once."""
        found: list[str] = []
        for each in element.walk() if inner else [element]:
            found += each.above
            each.above = ()
            if inner:
                found += each.closing
                each.closing = ()
        return [line for comment in found for line in lines_of(comment)]

    def declare(self, tags: Iterable[tuple[Element, str]]) -> None:
        self.draft.declare((element.line, line) for element, line in tags)


def lines_of(text: str) -> list[str]:
    """Text in an element or a comment, without the indentation that a tool has given it."""
    return [line.strip() for line in text.strip().split("\n")]

"""XML as a small tree with line numbers and comments.

A DOCTYPE is refused. Without one there are no entities, so nothing outside the text is ever read.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from xml.parsers import expat

MAX_DEPTH = 256


class XmlError(Exception):
    def __init__(self, line: int, cause: str, help: str) -> None:
        super().__init__(cause)
        self.line, self.cause, self.help = line, cause, help


@dataclass(slots=True, eq=False)
class Element:
    """A name in the root's namespace stands bare. Any other has its namespace and `}` before it."""

    tag: str
    attributes: dict[str, str]
    line: int
    children: list["Element"]
    text: str = ""
    #: The comments just before the element, and those just before its end tag.
    above: tuple[str, ...] = ()
    closing: tuple[str, ...] = ()

    def get(self, name: str, default: str = "") -> str:
        return self.attributes.get(name, default)

    def find(self, tag: str) -> "Element | None":
        return next((child for child in self.children if child.tag == tag), None)

    def findall(self, *path: str) -> list["Element"]:
        """The children with the first tag, then their children with the second, and so on."""
        found = [self]
        for tag in path:
            found = [child for parent in found for child in parent.children if child.tag == tag]
        return found

    def findtext(self, *path: str) -> str:
        return next((element.text for element in self.findall(*path)), "")

    def walk(self) -> Iterator["Element"]:
        """The element and all inside it, in the order of the text."""
        waiting = [self]
        while waiting:
            element = waiting.pop()
            yield element
            waiting += element.children[::-1]


def parse_xml(text: str) -> tuple[Element, str]:
    """The root and its namespace. Comments after the root count as its closing ones."""
    parser = expat.ParserCreate(namespace_separator="}")
    parser.buffer_text = True
    stack, comments, prefix = [Element("", {}, 1, [])], list[str](), ""
    pieces: list[list[str]] = [[]]

    def start(name: str, attributes: dict[str, str]) -> None:
        nonlocal prefix
        if len(stack) == 1:
            prefix = name[: name.rfind("}") + 1]
        elif len(stack) > MAX_DEPTH:
            cause = f"elements are nested over {MAX_DEPTH} deep"
            raise XmlError(parser.CurrentLineNumber, cause, "simplify the model")
        element = Element(name.removeprefix(prefix), attributes, parser.CurrentLineNumber, [])
        if comments:
            element.above = tuple(comments)
            comments.clear()
        stack[-1].children.append(element)
        stack.append(element)
        pieces.append([])

    def end(_: str) -> None:
        element = stack.pop()
        element.text = "".join(pieces.pop())
        if comments:
            element.closing = tuple(comments)
            comments.clear()

    def doctype(*_: object) -> None:
        cause = "the file has a DOCTYPE, which is not read"
        raise XmlError(parser.CurrentLineNumber, cause, "delete it, and spell out its entities")

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler = lambda piece: pieces[-1].append(piece)
    parser.CommentHandler, parser.StartDoctypeDeclHandler = comments.append, doctype
    try:
        parser.Parse(text, True)
    except (expat.ExpatError, UnicodeError) as error:
        reason = expat.ErrorString(error.code) if isinstance(error, expat.ExpatError) else error
        help = "check that it is the right file, and that it was saved or copied in full"
        raise XmlError(parser.ErrorLineNumber, f"the file is not XML: {reason}", help) from None
    finally:
        # These two refer to the parser, which would keep the tree until the next collection.
        parser.StartElementHandler = parser.StartDoctypeDeclHandler = None
    (root,) = stack[0].children
    root.closing += tuple(comments)
    return root, prefix[:-1]

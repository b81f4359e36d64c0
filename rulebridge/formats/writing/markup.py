"""What the XML targets share: quoting, and classes that a double must hold."""

import re
from collections.abc import Container, Sequence

from rulebridge.formats.writing.writer import Writer
from rulebridge.model import Model

_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}


class XmlWriter(Writer):
    """User text goes only into elements and attributes. An XML comment cannot hold `--`."""

    forbidden = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.refuse_rounded_classes()

    def text(self, text: str) -> str:
        """An element's content, on one line. A parser would change raw tabs and line ends."""
        return "".join(
            _ENTITIES.get(char, char) if char.isprintable() else f"&#{ord(char)};"
            for char in self.holdable(text)
        )

    def quoted(self, text: str) -> str:
        """An attribute's value, with its quotes."""
        return '"' + self.text(text).replace('"', "&quot;") + '"'

    def element(self, tag: str, children: Sequence[str] = (), /, **attributes: str) -> str:
        start = tag + "".join(f" {name}={self.quoted(value)}" for name, value in attributes.items())
        if not children:
            return f"<{start}/>"
        return "\n".join([f"<{start}>", *children]).replace("\n", "\n  ") + f"\n</{tag}>"


def unused(name: str, taken: Container[str]) -> str:
    """`name`, with underscores added until it is free."""
    while name in taken:
        name += "_"
    return name

"""The text around a node, and the room that it takes."""

import textwrap
import unicodedata
from dataclasses import dataclass

from rulebridge._support.diagnostics import shorten
from rulebridge.model import Between, Compare, Op, Test
from rulebridge.pages.pictures.diagram import Node, plain

FONT, LINE = 11, 13
_MOST_FEATURES, _MOST_NAMES = 3, 3
_WRAP, _LONGEST = 16, 40
#: In ems, rounded up from DejaVu Sans, which is the widest of the usual fonts.
_WIDTHS = {
    **dict.fromkeys("ijlI.,:;'| \u00a0", 0.35),
    **dict.fromkeys('frt-()[]/\\!"', 0.45),
    **dict.fromkeys("<>=+#&~^\u2264\u2265w", 0.85),
    **dict.fromkeys("mMW@%", 1.0),
}


@dataclass(frozen=True)
class Line:
    text: str
    bold: bool = False

    @property
    def width(self) -> float:
        """An SVG cannot ask its viewer's font, so this estimate errs on the wide side."""
        return FONT * (1.16 if self.bold else 1) * sum(map(_ems, self.text))


def feature_lines(node: Node) -> list[Line]:
    """Each column's name above its value, which halves the width."""
    if not node.rows:
        return []
    shown = node.features[: _MOST_FEATURES - (len(node.features) > _MOST_FEATURES)]
    lines = [
        Line(line, bold)
        for test in shown
        for text, bold in ((plain(test.attribute), False), (_value(test), True))
        for line in _wrapped(text)
    ]
    more = len(node.features) - len(shown)
    return lines + [Line(f"+{more:,} more")] * (more > 0)


def name_lines(node: Node) -> list[Line]:
    shown = node.names[: _MOST_NAMES - (len(node.names) > _MOST_NAMES)]
    more = len(node.names) - len(shown)
    return [Line(shorten(name, _WRAP)) for name in shown + [f"+{more} more"] * (more > 0)]


def _value(test: Test) -> str:
    signs = {Op.LE: "\u2264", Op.GE: "\u2265"}
    bounds = test.sides if isinstance(test, Between) else [test]
    return ", ".join(
        f"{signs.get(bound.op, bound.op)}\u00a0{plain(bound.value)}"
        for bound in bounds
        if isinstance(bound, Compare)
    )


def _wrapped(text: str) -> list[str]:
    """Long names are often words joined by underscores, where a line may end too."""
    if len(text) <= _WRAP:
        return [text]
    words = shorten(text, _LONGEST).replace("_", "_\n")
    lines = textwrap.wrap(words, _WRAP, replace_whitespace=False)
    return [line.replace("\n", "") for line in lines]


def _ems(char: str) -> float:
    if char.isascii() or char in _WIDTHS:
        return _WIDTHS.get(char, 0.8 if char.isupper() else 0.64)
    return 1.25 if unicodedata.east_asian_width(char) in "WF" else 0.9

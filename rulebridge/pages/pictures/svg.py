"""A lattice as SVG. It has no style sheet, script or id, so that it can stand inside any page."""

import math
import textwrap
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeVar

from rulebridge._support.colours import is_dark
from rulebridge._support.diagnostics import RulebridgeError, count, shorten
from rulebridge._support.templating import render_html
from rulebridge.language import print_condition
from rulebridge.language.spelling import spell
from rulebridge.model import Between, Compare, Op, Test
from rulebridge.pages.pictures.diagram import Diagram, Node, plain
from rulebridge.pages.pictures.layout import Box, lay_out

T = TypeVar("T")

_FONT, _LEADING = 11, 13
#: The most features, and the most names of rows, that stand at one node.
_MOST_LISTED = 3
_WRAP, _LONGEST_LABEL = 16, 40
#: In ems, rounded up from DejaVu Sans, which is the widest of the usual fonts.
_WIDTHS = {
    **dict.fromkeys("ijlI.,:;'| \u00a0", 0.35),
    **dict.fromkeys('frt-()[]/\\!"', 0.45),
    **dict.fromkeys("<>=+#&~^\u2264\u2265w", 0.85),
    **dict.fromkeys("mMW@%", 1.0),
}
_MAX_NODES = 5000
_MARGIN, _PADDING, _RING = 24, 4, 5
_MOST_CLASSES, _FIRST_RULES, _LONGEST = 40, 5, 120


@dataclass(frozen=True)
class _Line:
    text: str
    bold: bool = False

    @property
    def width(self) -> float:
        return text_width(self.text, _FONT * (1.16 if self.bold else 1))


def text_width(text: str, font: float) -> float:
    """An SVG cannot ask its viewer's font, so this estimate errs on the wide side."""
    return font * sum(map(_ems, text))


def _feature_lines(node: Node) -> list[_Line]:
    """Each column's name above its value, which halves the width."""
    if not node.rows:
        return []
    shown, more = _abridged(node.features)
    lines = []
    for test in shown:
        lines += [_Line(line) for line in _wrapped(plain(test.attribute))]
        lines += [_Line(line, bold=True) for line in _wrapped(_value(test))]
    return lines + more


def _name_lines(node: Node) -> list[_Line]:
    shown, more = _abridged(node.names)
    return [_Line(shorten(name, _WRAP)) for name in shown] + more


def _abridged(items: list[T]) -> tuple[list[T], list[_Line]]:
    """The items that a node has room for, and a line that counts the others if there are any."""
    if len(items) <= _MOST_LISTED:
        return items, []
    shown = items[: _MOST_LISTED - 1]
    return shown, [_Line(f"+{len(items) - len(shown):,} more")]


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
    words = shorten(text, _LONGEST_LABEL).replace("_", "_\n")
    lines = textwrap.wrap(words, _WRAP, replace_whitespace=False)
    return [line.replace("\n", "") for line in lines]


def _ems(char: str) -> float:
    if char.isascii() or char in _WIDTHS:
        return _WIDTHS.get(char, 0.8 if char.isupper() else 0.64)
    return 1.25 if unicodedata.east_asian_width(char) in "WF" else 0.9


@dataclass(frozen=True)
class _Symbol:
    """A node: a card of features, a disc with the number of rows, a rule's tag, names of rows."""

    node: Node
    features: list[_Line]
    names: list[_Line]

    @property
    def radius(self) -> int:
        return 9 + 3 * max(2, len(_short(self.node.rows)))

    @property
    def card_width(self) -> int:
        return math.ceil(max((line.width + 2 * _PADDING for line in self.features), default=0))

    @property
    def card_height(self) -> int:
        return _LEADING * len(self.features) + _PADDING if self.features else 0

    @property
    def tag_width(self) -> int:
        return math.ceil(_Line(self.node.rule, True).width + 2 * _PADDING) if self.node.rule else 0

    @property
    def rim(self) -> float:
        """A chosen node has a ring around its disc."""
        return self.radius + 3 if self.node.rule else self.radius

    @property
    def foot(self) -> float:
        """Where the names of rows begin."""
        return self.rim + _LEADING - 1 if self.node.rule else self.rim

    @property
    def box(self) -> Box:
        names = [line.width for line in self.names]
        width = max(2 * self.rim, self.card_width, self.tag_width, *names)
        return Box(width, self.rim + self.card_height, self.foot + (_LEADING + 1) * len(self.names))

    @property
    def arcs(self) -> Iterator[tuple[object, float, float]]:
        """Each class with the start and the length of its part of the ring."""
        start, unit = 0.0, 2 * math.pi * (self.radius - _RING / 2) / self.node.rows
        for label, rows in self.node.counts.items():
            yield label, round(start, 2), round(rows * unit, 2)
            start += rows * unit


def to_svg(diagram: Diagram) -> str:
    if len(diagram.nodes) > _MAX_NODES:
        raise RulebridgeError(
            f"an SVG picture takes up to {_MAX_NODES:,} concepts, not {len(diagram.nodes):,}",
            "lower `max_nodes`, or write GraphML",
        )
    symbols = [_Symbol(node, _feature_lines(node), _name_lines(node)) for node in diagram.nodes]
    layout = lay_out([symbol.box for symbol in symbols], diagram.edges)
    key, rules = _key(diagram), _rules(diagram)
    lines = [*diagram.caption, *key, *(text for *_, text in rules)]
    width = max(layout.width, *(_Line(text).width + 50 for text in lines))
    return render_html(
        "lattice/svg.j2",
        diagram=diagram,
        symbols=symbols,
        layout=layout,
        key=key,
        rules=rules,
        swatches=list(_swatches(diagram, width)),
        width=math.ceil(width),
        margin=_MARGIN,
        ring=_RING,
        font=_FONT,
        leading=_LEADING,
        short=_short,
        is_dark=is_dark,
        zip=zip,
    )


def _short(rows: int) -> str:
    if rows < 10_000:
        return str(rows)
    return f"{rows // 1000}k" if rows < 10**6 else f"{rows / 10**6:.1f}M"


def _key(diagram: Diagram) -> list[str]:
    nodes = diagram.nodes
    key = ["A node counts the rows that have every feature boxed at it or on a path up from it."]
    if any(node.names for node in nodes):
        key.append("They are named at it or on a path down from it.")
        if any(name.startswith("#") for node in nodes for name in node.names):
            key[-1] += " #1 is the first row."
    if diagram.colours:
        key.append(
            "A filled node has a class. A hollow one is mixed, and its ring shows the shares."
        )
    if any(node.rule and node.label is None for node in nodes):
        key.append("A mixed node can be chosen once earlier rules have taken its other rows.")
    return key


def _rules(diagram: Diagram) -> list[tuple[str, bool, str]]:
    """The marked rules and the first few others: the name, whether it is marked, and the text."""
    model = diagram.rules
    if model is None:
        return []
    marked, lines = {node.rule for node in diagram.nodes}, []
    for position, (name, rule) in enumerate(zip(model.names, model.rules, strict=False)):
        if name in marked or position < _FIRST_RULES:
            condition = shorten(print_condition(rule.plain, model.attribute), _LONGEST)
            text = f"if {condition} then {shorten(spell(rule.label), 40)}"
            if name not in marked:
                text += " (below the cut)"
            lines.append((name, name in marked, text))
    if more := len(model.rules) - len(lines):
        lines.append(("", False, f"and {count(more, 'more rule')} below the cut"))
    if model.default is not None:
        lines.append(("", False, f"otherwise {shorten(spell(model.default.label), 40)}"))
    return lines


def _swatches(diagram: Diagram, width: float) -> Iterator[tuple[int, int, str | None, str]]:
    """The legend's entries, as x, line, colour and text."""
    if diagram.target is None:
        return
    entries: list[tuple[str | None, str]] = [(None, f"{shorten(diagram.target, 40)}:")]
    entries += [(colour, shorten(plain(label), 40)) for label, colour in diagram.colours.items()]
    more = len(diagram.colours) - _MOST_CLASSES
    if more > 0:
        entries[-more:] = [(None, f"and {more:,} more")]
    x = line = 0
    for colour, text in entries:
        own = math.ceil(_Line(text).width) + (30 if colour else 10)
        if x + own > min(width, 1200):
            x, line = 0, line + 1
        yield x, line, colour, text
        x += own

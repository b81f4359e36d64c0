"""Where lark's tokens and trees stand in the text."""

import re
from typing import Any, Protocol

from lark import Token

from rulebridge._support.diagnostics import LINE_END, Span

#: The brackets at a statement's end, which its tree does not keep.
_CLOSING = re.compile(r"(?:(?:[\s\ufeff]|#[^\r\n]*+)*+[)}\[\]])*+")


class Node(Protocol):
    """A lark tree. The grammar says which of its children are tokens, trees or None."""

    data: str
    children: list[Any]


def span_of(first: Token, last: Token | None = None) -> Span:
    return Span(first.start_pos or 0, (last or first).end_pos or 0)


def edge(node: Node | Token, side: int) -> Token:
    """The first (`side` 0) or last (-1) token that a node has kept."""
    while not isinstance(node, Token):
        node = [child for child in node.children if _has_tokens(child)][side]
    return node


def statement_span(text: str, node: Node) -> Span:
    closing = _CLOSING.match(text, edge(node, -1).end_pos or 0)
    assert closing is not None
    return Span(edge(node, 0).start_pos or 0, closing.end())


def on_one_line(text: str, first: Token, second: Token) -> bool:
    return not LINE_END.search(text, first.end_pos or 0, second.start_pos or 0)


def _has_tokens(child: Node | Token | None) -> bool:
    return child is not None and (isinstance(child, Token) or bool(child.children))

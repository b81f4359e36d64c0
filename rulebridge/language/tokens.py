"""The tokens of rule text, and where they and their trees stand in it."""

import re
from collections.abc import Iterator
from typing import Any, Protocol

from lark import Token
from lark.common import LexerConf
from lark.lexer import Lexer

from rulebridge._support.diagnostics import LINE_END, Span
from rulebridge.language.spelling import STEP_WORDS

_COLON = re.compile(r"(?:[\s\ufeff]|#[^\r\n]*+)*+:")
_STEP_TYPES = frozenset(word.upper() for word in STEP_WORDS)
#: The brackets at a statement's end, which its tree does not keep.
_CLOSING = re.compile(r"(?:(?:[\s\ufeff]|#[^\r\n]*+)*+[)}\[\]])*+")


class Node(Protocol):
    """A lark tree. The grammar says which of its children are tokens, trees or None."""

    data: str
    children: list[Any]


def span_of(first: Token, last: Token | None = None) -> Span:
    return Span(first.start_pos or 0, (last or first).end_pos or 0)


def whole_span(node: Node | Token) -> Span:
    return span_of(edge(node, 0), edge(node, -1))


def items_in(node: Node) -> list[Any]:
    """What stands between the brackets of a list, a call or a group."""
    return node.children[2 if node.data == "call" else 1 : -1]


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


class Unclosed(Exception):
    """A quote or backtick that is never closed, which is the only text that is no token."""

    def __init__(self, start: int) -> None:
        self.start = start


class Scanner(Lexer):
    """Finds the grammar's tokens twice as fast as lark's own lexer, which also counts lines."""

    def __init__(self, conf: LexerConf) -> None:
        terminals = sorted(conf.terminals, key=lambda each: -each.priority)
        #: The type of each keyword and sign.
        self._fixed = {t.pattern.value: t.name for t in terminals if t.pattern.type == "str"}
        patterns = {t.name: t.pattern.to_regexp() for t in terminals if t.pattern.type == "re"}
        ignored = "|".join(patterns.pop(name) for name in conf.ignore)
        named = "|".join(f"(?P<{name}>{pattern})" for name, pattern in patterns.items())
        self._token = re.compile(rf"(?:{ignored})*+(?:{named}|(?P<sign>.)|\Z)")

    def lex(self, text: Any, parser_state: Any = None) -> Iterator[Token]:
        fixed, new = self._fixed.get, str.__new__
        for match in self._token.finditer(text):
            if (kind := match.lastgroup) is None:
                return
            token = new(Token, value := match[kind])
            token.start_pos, token.end_pos = match.span(kind)
            if value in ('"', "`"):
                raise Unclosed(match.start(kind))
            token.type, token.value = fixed(value.lower(), kind), value
            if token.type in _STEP_TYPES and _COLON.match(text, token.end_pos):
                token.type = "BARE"
            token.line = token.column = token.end_line = token.end_column = None
            yield token

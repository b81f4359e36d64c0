"""The grammar's tokens, found twice as fast as by lark's own lexer, which also counts lines."""

import re
from collections.abc import Iterator
from typing import Any

from lark import Token
from lark.common import LexerConf
from lark.lexer import Lexer


class Unclosed(Exception):
    """A quote that is never closed, which is the only text that is no token."""

    def __init__(self, start: int) -> None:
        self.start = start


class Scanner(Lexer):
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
            if value == '"':
                raise Unclosed(match.start(kind))
            token.type, token.value = fixed(value.lower(), kind), value
            token.line = token.column = token.end_line = token.end_column = None
            yield token

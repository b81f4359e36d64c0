"""Running a grammar over a file, and keeping the comments that it skips."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedToken

from rulebridge._support.caching import cache_path
from rulebridge._support.diagnostics import LINE_END, Span, quote
from rulebridge._support.files import resource
from rulebridge.formats.reading.source import Source

_LINE_MARK = re.compile(r"(?:%+|;+) ?")
_BLOCK_MARGIN = re.compile(r"^\s*(?:\*+(?: |$))?")


class Comment(NamedTuple):
    """One line of a comment, without its marks. `span` is the whole comment."""

    span: Span
    text: str


def parse(
    source: Source, grammar: str, builder: Transformer[Token, Any], help: str
) -> tuple[Any, list[Comment]]:
    """What `builder` makes of each statement, and the comments. `help` is for a syntax error."""
    skipped: list[Token] = []
    parser = Lark(
        resource("grammars", grammar),
        parser="lalr",
        lexer="basic",
        transformer=builder,
        lexer_callbacks={"COMMENT": skipped.append},
        cache=str(cache_path(grammar)),
    )
    try:
        built = parser.parse(source.text).children
    except UnexpectedCharacters as error:
        start = error.pos_in_stream or 0
        opens = source.text.startswith(("'", '"', "/*"), start)
        message = "this is never closed" if opens else f"{quote(error.char)} cannot stand here"
        raise source.error(Span(start, start + 1), message, help, "syntax") from None
    except UnexpectedToken as error:
        message = f"{quote(error.token)} cannot stand here"
        if error.token.type == "$END":
            message = "the file ends in the middle of a statement"
            help = f"check that the file is whole, and {help}"
        start = error.token.start_pos or 0
        raise source.error(Span(start, start + 1), message, help, "syntax") from None
    return built, [line for token in skipped for line in _lines(token)]


def _lines(token: Token) -> Iterator[Comment]:
    span = Span(token.start_pos or 0, token.end_pos or 0)
    if mark := _LINE_MARK.match(token):
        yield Comment(span, token[mark.end() :].rstrip())
        return
    for line in LINE_END.split(token[2:-2].strip("*").strip()):
        yield Comment(span, _BLOCK_MARGIN.sub("", line).rstrip())

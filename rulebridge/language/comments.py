"""Giving each comment to the statement that it describes."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from functools import cache

from rulebridge._support.diagnostics import LINE_END, Span
from rulebridge.language.tokens import Node, edge, statement_span
from rulebridge.model import Comments

_COMMENT = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|`[^`\\]*(?:\\.[^`\\]*)*`|#[ ]?([^\r\n]*)')


def attach(
    text: str, statements: Sequence[Node]
) -> tuple[tuple[str, ...], list[Comments], tuple[str, ...]]:
    """Return the file's opening comments, each statement's own, and the closing ones.

    A comment inside a statement or at the end of its line belongs to it, and any other to the
    next statement. The opening comments are those that a blank line sets off from the first
    statement.
    """
    if "#" not in text:
        return (), [Comments()] * len(statements), ()
    starts = [edge(statement, 0).start_pos or 0 for statement in statements]
    end_of = cache(lambda index: statement_span(text, statements[index]).end)
    above: list[list[str]] = [[] for _ in range(len(statements) + 1)]
    beside: dict[int, str] = {}
    header: list[str] = []
    for match in _COMMENT.finditer(text):
        if match[1] is None:
            continue
        comment, previous = match[1].rstrip(), bisect_right(starts, match.start()) - 1
        if previous < 0:
            above[0].append(comment)
            if _blank_line_at(text, match.end()):
                header += above[0]
                above[0].clear()
        elif match.start() < (end := end_of(previous)):
            above[previous].append(comment)
        elif LINE_END.search(text, end, match.start()):
            above[previous + 1].append(comment)
        else:
            beside[previous] = comment
    own = [Comments(tuple(above[index]), beside.get(index)) for index in range(len(statements))]
    return tuple(header), own, tuple(above[-1])


def comments_in(text: str, span: Span) -> list[str]:
    """The comments as they are written. `span` must not start inside a string or a comment."""
    found = _COMMENT.finditer(text, span.start, span.end)
    return [match[0].rstrip() for match in found if match[1] is not None]


def _blank_line_at(text: str, position: int) -> bool:
    return bool(re.compile(r"(?>\r\n|\r|\n)[ \t]*[\r\n]").match(text, position))

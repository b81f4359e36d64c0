"""Comments, which belong to a rule or to the file by where they stand."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sqlglot import TokenType
from sqlglot.tokenizer_core import Token

from rulebridge._support.diagnostics import LINE_END, Span
from rulebridge.formats import tags
from rulebridge.formats.reading.draft import Draft
from rulebridge.formats.reading.source import Refused
from rulebridge.formats.sql.reader.nodes import Node, edge
from rulebridge.formats.sql.vocabulary import DIALECTS, is_own_comment

_COMMENT = re.compile(r"(?:--|#|//) ?([^\n]*)|/\*(.*?)\*/", re.S)
_DEPTH = {TokenType.L_PAREN: 1, TokenType.R_PAREN: -1}


@dataclass(frozen=True)
class Comment:
    """One line of a comment, without its marks."""

    text: str
    span: Span
    #: Whether it ends a line that has code.
    beside: bool


def comments_in(text: str, tokens: Sequence[Token], dialect: str) -> list[Comment]:
    """All that stands between the tokens, apart from an export's own remarks."""
    found = []
    starts, ends = [0, *(t.end + 1 for t in tokens)], [*(t.start for t in tokens), len(text)]
    for start, end in zip(starts, ends, strict=True):
        if end - start < 2:
            continue
        # A comment before this point ends the line of the previous token.
        line_end = text.find("\n", start, end)
        if line_end < 0:
            line_end = end if end == len(text) else start
        for comment in _COMMENT.finditer(text, start, end):
            span = Span(*comment.span())
            if re.match(r"/\*M?!", comment[0]):
                raise Refused(span, "MySQL runs what is in this comment", "write it as plain code")
            for line in _lines(comment):
                # The dot keeps Spark from joining the next line to the comment.
                line = line[:-2] if dialect == "spark" and line.endswith("\\ .") else line
                line = DIALECTS[dialect].read_remark(line)
                found.append(Comment(line, span, 0 < start <= span.start < line_end))
    return [comment for comment in found if not is_own_comment(comment.text)]


def _lines(comment: re.Match[str]) -> Iterator[str]:
    if comment[2] is None:
        yield comment[1].rstrip()
        return
    first, *others = LINE_END.split(comment[2])
    if all(line.lstrip()[:1] in ("*", "") for line in others):
        others = [line.lstrip().removeprefix("*") for line in others]
    lines = [first, *others]
    yield from "\n".join(line.strip() for line in lines).strip("\n").split("\n")


class Margins:
    """Hands each comment to the header, a declaration, an outcome or the footer."""

    def __init__(self, draft: Draft, comments: Sequence[Comment], tokens: Sequence[Token]) -> None:
        self._draft, self._tokens = draft, tokens
        #: The comment lines at each offset where a copy of an outcome ends.
        self._anchors: dict[int, list[str]] = {}
        #: The lines of an outcome, and those of one copy of it.
        self._copies: list[tuple[list[str], list[str]]] = []
        opening = [comment for comment in comments if comment.span.start < tokens[0].start]
        tagged = [n for n, comment in enumerate(opening) if tags.is_declaration(comment.text)]
        first, after = (tagged[0], tagged[-1] + 1) if tagged else (len(opening), len(opening))
        later = comments[len(opening) :]
        declaring = opening[first:after] + [c for c in later if tags.is_declaration(c.text)]
        draft.declare((comment.span, comment.text) for comment in declaring)
        draft.header += tags.unescaped(comment.text for comment in opening[:first])
        draft.footer += tags.unescaped(comment.text for comment in opening[after:])
        self._later = [comment for comment in later if not tags.is_declaration(comment.text)]

    def of(self, *copies: Node) -> list[str]:
        """The lines, which `share_out` fills in, of an outcome that ends with each of these."""
        lines: list[str] = []
        for copy in copies:
            if end := edge(copy, last=True):
                self._anchors[end.end] = []
                self._copies.append((lines, self._anchors[end.end]))
        return lines

    def share_out(self, decision: Node) -> None:
        """Give each comment to the outcome that it stands beside or, failing that, above."""
        text = self._draft.source.text
        ends = sorted(self._anchors)
        start = self._start(decision)
        for comment in self._later:
            at = comment.span.start
            following = bisect_right(ends, at)
            if comment.beside and following and text.find("\n", ends[following - 1], at) < 0:
                self._anchors[ends[following - 1]].append(comment.text)
            elif following < len(ends) and (at > start or ends[following] < start):
                self._anchors[ends[following]].append(comment.text)
            elif comment.text.split()[:1] not in (["@rule"], ["@position"]):
                margin = self._draft.header if at < start else self._draft.footer
                margin += tags.unescaped([comment.text])
        for lines, own in self._copies:
            earlier = set(lines)
            lines += [line for line in own if line not in earlier]

    def _start(self, decision: Node) -> int:
        """Where the column that decides begins."""
        first = edge(decision)
        index = bisect_left(self._tokens, first.start if first else 0, key=lambda t: t.start)
        start = depth = 0
        for position, token in enumerate(self._tokens[:index], start=1):
            depth += _DEPTH.get(token.token_type, 0)
            if token.token_type is TokenType.SELECT:
                start, depth = position, 0
            elif token.token_type is TokenType.COMMA and not depth:
                start = position
        return self._tokens[start].start

"""Comments, which belong to a rule or to the file by where they stand."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from sqlglot import TokenType
from sqlglot.tokenizer_core import Token

from rulebridge._support.diagnostics import LINE_END, Span
from rulebridge.formats import tags
from rulebridge.formats.reading.draft import Draft
from rulebridge.formats.reading.source import Refused
from rulebridge.formats.sql.reader.nodes import Node
from rulebridge.formats.sql.reader.places import edge
from rulebridge.formats.sql.vocabulary import DIALECTS, is_own_comment
from rulebridge.language.spelling import Misspelt, read

_COMMENT = re.compile(r"(?:--|#|//) ?([^\r\n]*)|/\*(.*?)\*/", re.S)
_NAME = r""""(?:[^"\\]|\\.)*"|[^\s":]+"""
_STEP_TAG = re.compile(rf"\s*@(?:(let|target) ({_NAME})(?: = |: |$)|(output) ({_NAME})$)")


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
        line_end = end if end == len(text) else start
        if first := LINE_END.search(text, start, end):
            line_end = first.start()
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


class StepTag(NamedTuple):
    """The tag that names the column below it: a `let`, a `target` or an `output`."""

    offset: int
    kind: str
    name: str


class Margins:
    """Hands each comment to the header, a declaration, an outcome or the footer."""

    def __init__(self, draft: Draft, comments: Sequence[Comment], tokens: Sequence[Token]) -> None:
        self._draft, self._tokens = draft, tokens
        #: The comment lines at each offset where a copy of an outcome ends.
        self._anchors: dict[int, list[str]] = {}
        #: The lines of an outcome, and those of one copy of it.
        self._copies: list[tuple[list[str], list[str]]] = []
        self.step_tags: list[StepTag] = []
        #: What is to be done once each outcome has its comments.
        self.afterwards: list[Callable[[], None]] = []
        self._later: list[Comment] = []
        opening = [comment for comment in comments if comment.span.start < tokens[0].start]
        tagged = [n for n, comment in enumerate(opening) if tags.is_declaration(comment.text)]
        first, after = (tagged[0], tagged[-1] + 1) if tagged else (len(opening), len(opening))
        declaring = opening[first:after]
        for _, run in groupby(comments[len(opening) :], key=self._next_token):
            declaring += self._declaring(list(run))
        draft.declare((comment.span, comment.text) for comment in declaring)
        draft.header += tags.unescaped(comment.text for comment in opening[:first])
        draft.footer += tags.unescaped(comment.text for comment in opening[after:])

    def _next_token(self, comment: Comment) -> int:
        return bisect_left(self._tokens, comment.span.start, key=lambda token: token.start)

    def _declaring(self, run: Sequence[Comment]) -> list[Comment]:
        """Of the comments between two tokens, the tags, with the lines above those of a step."""
        named = {own: found for own in run if (found := _STEP_TAG.match(own.text))}
        for comment, found in named.items():
            name = found[2] or found[4]
            with suppress(Misspelt):
                name = str(read(name)) if name.startswith('"') else name
            self.step_tags.append(StepTag(comment.span.start, found[1] or found[3], name))
        tagged = [n for n, own in enumerate(run) if tags.is_declaration(own.text)]
        declaring = []
        for position, own in enumerate(run):
            is_above = named and tagged and position < tagged[-1] and not own.beside
            if is_above or position in tagged:
                declaring.append(own)
            elif own not in named:
                self._later.append(own)
        return declaring

    def of(self, *copies: Node) -> list[str]:
        """The lines, which `share_out` fills in, of an outcome that ends with each of these."""
        lines: list[str] = []
        for copy in copies:
            if end := edge(copy, last=True):
                self._copies.append((lines, self._anchors.setdefault(end.end, [])))
        return lines

    def share_out(self, decision: Node, *, is_base: bool) -> None:
        """Give each comment to the outcome that it stands beside or, failing that, above.

        In a file that is no whole rule base, those above the main `decision` are the header.
        """
        text, ends = self._draft.source.text, sorted(self._anchors)
        columns = list(self._column_starts())
        token_ends = [token.end + 1 for token in self._tokens]
        first = edge(decision)
        main = columns[bisect_left(token_ends, first.end if first else 0)]
        for comment in self._later:
            at, index = comment.span.start, self._next_token(comment)
            following = bisect_right(ends, at)
            start = (
                columns[bisect_left(token_ends, ends[following])] if following < len(ends) else None
            )
            # A subquery's bracket and SELECT may stand between a comment and the column in it.
            is_next = start == index or (is_base and start == index + 2)
            is_above = is_next and not comment.beside and (is_base or start != main)
            if comment.beside and following and not LINE_END.search(text, ends[following - 1], at):
                self._anchors[ends[following - 1]].append(comment.text)
            elif start is not None and (index > start or is_above):
                self._anchors[ends[following]].append(comment.text)
            elif comment.text.split()[:1] not in (["@rule"], ["@position"]):
                margin = self._draft.header if index <= main else self._draft.footer
                margin += tags.unescaped([comment.text])
        for lines, own in self._copies:
            earlier = set(lines)
            lines += [line for line in own if line not in earlier]
        for task in self.afterwards:
            task()

    def _column_starts(self) -> Iterator[int]:
        """For each token, the position of the first token of its column in a SELECT or a layer."""
        # For each open bracket: that position, and whether a comma there starts another column.
        levels, previous = [(0, False)], ""
        for position, token in enumerate(self._tokens):
            yield levels[-1][0]
            kind = token.token_type
            if kind is TokenType.L_PAREN:
                is_list = previous in ("STRUCT", "JSON_ARRAY")
                levels.append((position + 1 if is_list else levels[-1][0], is_list))
            elif kind is TokenType.R_PAREN and len(levels) > 1:
                levels.pop()
            elif kind is TokenType.SELECT or (kind is TokenType.COMMA and levels[-1][1]):
                levels[-1] = position + 1, True
            previous = token.text.upper()

"""Giving each comment of a file to what it describes, and reading the tags among them."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from rulebridge._support.diagnostics import LINE_END, Span
from rulebridge.formats import tags
from rulebridge.formats.checksums import Checksums
from rulebridge.formats.reading.draft import Draft
from rulebridge.formats.reading.expert.parsing import Comment
from rulebridge.language.spelling import Misspelt
from rulebridge.model import Attribute, Comments

_TITLE = re.compile(r"Decision rules for (.*), exported by rulebridge\.")
#: The one other line of ours that names the target, and so has no fixed checksum.
_USAGE = re.compile(r"Assert a case and \(run\): the rules fill the slot \S+\.")
_BLANK_LINE = re.compile(r"(?>\r\n|\r|\n)[ \t]*[\r\n]")


class Remarks:
    """A comment inside a statement or at the end of its line belongs to it, any other to the next.

    Those that neither a rule nor an attribute takes open or close the rule text.
    """

    def __init__(
        self,
        draft: Draft,
        comments: Sequence[Comment],
        checksums: Checksums,
        statements: Sequence[Span],
    ) -> None:
        self._draft, self._text = draft, draft.source.text
        #: The target's name, as the opening comment has it.
        self.title: str | None = None
        self._declarations: list[Comment] = []
        self._own: dict[Span | None, list[Comment]] = defaultdict(list)
        self._rule_starts: list[int] = []
        starts = [span.start for span in statements]
        for comment in self._without_declarations(comments, checksums):
            self._own[self._owner(comment, statements, starts)].append(comment)
        draft.declare(self._declarations)

    def _owner(
        self, comment: Comment, statements: Sequence[Span], starts: Sequence[int]
    ) -> Span | None:
        following = bisect_right(starts, comment.span.start)
        if following > 0:
            previous = statements[following - 1]
            if not LINE_END.search(self._text, previous.end, comment.span.start):
                return previous
        return statements[following] if following < len(statements) else None

    def _without_declarations(
        self, comments: Sequence[Comment], checksums: Checksums
    ) -> Iterator[Comment]:
        """The user's comments and the `@rule` tags. A declaration keeps the lines just above it."""
        run: list[Comment] = []
        end, ours = 0, False
        for comment in comments:
            gap = self._text[end : comment.span.start]
            joined = not gap.strip() and not _BLANK_LINE.search(gap)
            if title := _TITLE.fullmatch(comment.text):
                self.title = title[1]
            if comment.text:
                ours = bool(title or _USAGE.fullmatch(comment.text))
                ours = ours or checksums.has_comment(comment.text)
            else:
                # An empty line goes with the line above it.
                ours = ours and joined
            tag = comment.text.split()[0] if tags.is_declaration(comment.text) else None
            if ours or not joined or tag == "@target":
                yield from run
                run = []
            if tag:
                self._declarations += [*run, comment]
                run = []
            elif not ours:
                run.append(comment)
            end = comment.span.end
        yield from run

    def declare(
        self, attributes: Sequence[tuple[Attribute, Span]], questions: Mapping[str, str]
    ) -> None:
        """Put the code's own attributes first. A tag adds to one only where they agree.

        `questions` are those that the code's dialogue asks, by the attribute's name.
        """
        tagged = self._draft.columns.declared
        merged = {}
        for own, span in attributes:
            tag = tagged.get(own.name, own)
            comments = Comments((*tag.comments, *self.of(span)))
            attribute = tag if tag.domain is own.domain else own
            # A dialogue lists the values that it offers. An order that the tag gives them stays.
            if own.values and set(own.values) != set(attribute.values):
                attribute = own
            question = questions.get(own.name, attribute.question)
            merged[own.name] = replace(attribute, comments=comments, question=question)
        self._draft.columns.declared = merged

    def of_rules(self, rules: Sequence[tuple[str | None, Span]]) -> dict[Span, list[str]]:
        """The comment lines of each named statement. A `@rule` tag follows the name in it."""
        named = dict(rules)
        lines: dict[Span, list[str]] = {span: [] for _, span in rules}
        for name, span in rules:
            for comment in self._own.pop(span, ()):
                meant = _tagged_name(comment) or name
                is_apart = _BLANK_LINE.search(self._text, comment.span.end, span.start)
                if meant == name:
                    lines[span].append(comment.text)
                elif meant in named:
                    lines[named[meant]].append(comment.text)
                elif not is_apart:
                    # A tag that names no rule is from one that was renamed or, if apart, deleted.
                    lines[span].append(comment.text)
        self._rule_starts += (span.start for span in lines)
        return lines

    def of(self, statement: Span) -> list[str]:
        """The user's comments on a statement that is no rule, such as a formula."""
        return tags.unescaped(comment.text for comment in self._own.pop(statement, ()))

    def close(self) -> None:
        """Give the comments that nothing has taken to the header and the footer."""
        first = min(self._rule_starts, default=0)
        for comment in (c for own in self._own.values() for c in own if not _tagged_name(c)):
            end = self._draft.header if comment.span.start < first else self._draft.footer
            end += tags.unescaped([comment.text])


def _tagged_name(comment: Comment) -> str | None:
    if "@rule" not in comment.text:
        return None
    try:
        caption, _ = tags.read_caption([comment.text])
    except Misspelt:
        return None  # the draft reports it
    return caption.name if caption else None

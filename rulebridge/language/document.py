"""Rule text with its layout. An edit rewrites the characters that it concerns, and no others."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property

from rulebridge._support.diagnostics import LINE_END, RulebridgeError, Span, quote
from rulebridge.language.comments import comments_in
from rulebridge.language.printer import (
    Statement,
    print_counted,
    print_counts,
    print_decision,
    print_statement,
)
from rulebridge.language.sections import SHARED, sections
from rulebridge.language.spelling import spell, spell_rule_name
from rulebridge.language.syntax import parse_statements
from rulebridge.language.tokens import Node, edge, span_of, statement_span, whole_span
from rulebridge.model import Counted, Counts, Default, Model, Rule, Step, Value

#: What to write in place of a stretch of the text.
Edit = tuple[Span, str]

_REST_OF_LINE = re.compile(r"[^\S\r\n]*(?:#[^\r\n]*)?(?:\r\n|\r|\n)")
_GAP = re.compile(r"(?:\s|#[^\r\n]*+)*+")
_COMMENT_LINE = re.compile(r"[^\S\r\n]*#[^\r\n]*(?:\r\n|\r|\n)")


class Document:
    """Each method returns the new text. Rules are known by their position in their decision.

    `decision` is the position of that one among the file's decisions.
    """

    def __init__(self, text: str, decision: int = -1) -> None:
        self._decision = decision
        ending = LINE_END.search(text)
        self._newline = ending[0] if ending else "\n"
        # While it is being edited, the last line has an end like the others.
        self._unended = not text.endswith(("\r", "\n"))
        self._text = text + self._newline if self._unended else text
        self._start = int(text.startswith("\ufeff"))

    @cached_property
    def _statements(self) -> list[Node]:
        return parse_statements(self._text, "<rules>")

    @property
    def _outcomes(self) -> list[Node]:
        return self._by_kind["rule"]

    @cached_property
    def _index(self) -> dict[int, int]:
        return {id(node): index for index, node in enumerate(self._statements)}

    @cached_property
    def _by_kind(self) -> dict[str, list[Node]]:
        kinds: dict[str, list[Node]] = defaultdict(list)
        own = set(sections(self._statements)[self._decision])
        for position, node in enumerate(self._statements):
            if position in own or node.data in SHARED:
                kinds["rule" if node.data == "default" else node.data].append(node)
        return kinds

    @property
    def declares_attributes(self) -> bool:
        return bool(self._by_kind["attribute"])

    def span(self, kind: str, position: int) -> Span:
        """Where a statement stands, by the name of its tree. The last "rule" is the default."""
        return statement_span(self._text, self._by_kind[kind][position])

    def add(self, position: int, rule: str) -> str:
        """Insert a rule, with any comments of its own, so that it has this position."""
        _one_rule(rule)
        return self._edited(self._insertion(position, self._lines(rule)))

    def remove(self, position: int) -> str:
        return self._edited((self._block(position), ""))

    def move(self, position: int, before: int) -> str:
        if before in (position, position + 1):
            return self._edited()
        block = self._block(position)
        lines = self._text[block.start : block.end]
        if not lines.endswith(("\r", "\n")):
            lines += self._newline
        return self._edited((block, ""), self._insertion(before, lines))

    def replace(self, position: int, rule: str) -> str:
        """The comments stay. So do the name and the lock, unless `rule` has either."""
        old, new = self._outcomes[position], _one_rule(rule)
        span, own = statement_span(self._text, old), statement_span(rule, new)
        if not any(new.children[:2]):
            span = Span(edge(old.children[2], 0).start_pos or 0, span.end)
        outside = [
            *comments_in(rule, Span(0, own.start)),
            *comments_in(rule, Span(own.end, len(rule))),
        ]
        written = self._lines(rule[own.start : own.end]).rstrip("\r\n")
        return self._edited(*self._rewrite(old, span, written, outside))

    def rename(self, position: int, name: str | None) -> str:
        node = self._outcomes[position]
        title, start = node.children[1], edge(node.children[2], 0).start_pos or 0
        if title is not None and name is not None:
            return self._edited((span_of(title), spell_rule_name(name)))
        span = Span(start if title is None else title.start_pos, start)
        return self._edited(
            *self._rewrite(node, span, f"{spell_rule_name(name)}: " if name else "")
        )

    def lock(self, position: int, locked: bool) -> str:
        node = self._outcomes[position]
        keyword, title, head, *_ = node.children
        if locked == (keyword is not None):
            return self._edited()
        rest = (title or edge(head, 0)).start_pos or 0
        span = Span(rest if locked else keyword.start_pos, rest)
        return self._edited(*self._rewrite(node, span, "locked " if locked else ""))

    def with_default(self, label: Value | None) -> str:
        """The default keeps its counts, since it still takes the same rows."""
        last = self._outcomes[-1]
        if last.data != "default":
            line = "" if label is None else f"otherwise {spell(label)}{self._newline}"
            return self._edited(self._insertion(len(self._outcomes), line))
        if label is None:
            return self.remove(len(self._outcomes) - 1)
        return self._edited((whole_span(last.children[1]), spell(label)))

    def with_counts(self, changed: Iterable[tuple[int, Counts]], counted: Counted) -> str:
        edits = [edit for each in changed for edit in self._recounted(*each)]
        return self._edited(*self._stated("counted", print_counted(counted)), *edits)

    def with_target(self, line: str) -> str:
        """Put in a `target` line, or put this one in place of the one that is there."""
        for node in self._by_kind["target"]:
            return self._edited(*self._rewrite(node, statement_span(self._text, node), line))
        start = self._extent(self._statements[0]).start
        return self._edited((Span(start, start), line + self._newline))

    def _stated(self, kind: str, line: str) -> list[Edit]:
        """`line` in place of the one statement of its kind, or else above the rules."""
        if nodes := self._by_kind[kind]:
            return self._rewrite(nodes[0], statement_span(self._text, nodes[0]), line)
        if nodes := self._by_kind["costs"] or self._by_kind["aim"] or self._by_kind["policy"]:
            return [self._inserted(self._extent(nodes[0]).end, self._lines(line))]
        return [self._insertion(0, self._lines(line))]

    def _recounted(self, position: int, counts: Counts) -> list[Edit]:
        node = self._outcomes[position]
        start = whole_span(next(own for own in node.children[-2::-1] if own is not None)).end
        end = statement_span(self._text, node).end
        if not counts:
            return self._rewrite(node, Span(start, end), "")
        written = f" {print_counts(counts)}" if start == end else print_counts(counts)
        if gap := _GAP.match(self._text, start, end):
            start = gap.end()
        return self._rewrite(node, Span(start, end), written)

    def _rewrite(self, node: Node, span: Span, new: str, more: Sequence[str] = ()) -> list[Edit]:
        """Comments inside `span` move to lines above the statement."""
        start = statement_span(self._text, node).start
        above = "".join(line + self._newline for line in (*comments_in(self._text, span), *more))
        return [(Span(start, start), above), (span, new)]

    def _block(self, position: int) -> Span:
        return self._extent(self._outcomes[position])

    def _extent(self, node: Node) -> Span:
        """A statement's lines, with the comment lines right above them."""
        text, span, index = self._text, statement_span(self._text, node), self._index[id(node)]
        floor = statement_span(text, self._statements[index - 1]).end if index else self._start
        starts = [end.end() for end in LINE_END.finditer(text, floor, span.start)]
        if index == 0:
            starts.insert(0, floor)
        rest = _REST_OF_LINE.match(text, span.end)
        if not starts:  # another statement stands before it on the line, and keeps the line's end
            return Span(span.start, span.end + len(rest[0].rstrip("\r\n") if rest else ""))
        start = starts.pop()
        while starts and _COMMENT_LINE.match(text, starts[-1]):
            start = starts.pop()
        return Span(start, rest.end() if rest else span.end)

    def _insertion(self, position: int, lines: str) -> Edit:
        """Below the rule before, so that a comment that heads what follows stays with that."""
        at = self._block(position - 1).end if position else self._block(0).start
        return self._inserted(at, lines)

    def _inserted(self, at: int, lines: str) -> Edit:
        mid_line = at > self._start and self._text[at - 1] not in "\r\n"
        return Span(at, at), self._newline + lines if mid_line and lines else lines

    def _lines(self, text: str) -> str:
        return "".join(line + self._newline for line in LINE_END.split(text.strip()))

    def _edited(self, *edits: Edit) -> str:
        pieces, done = [], 0
        for span, new in sorted(edits, key=lambda edit: (edit[0].start, edit[0].end)):
            pieces += [self._text[done : span.start], new]
            done = span.end
        text = "".join([*pieces, self._text[done:]])
        return re.sub(r"(\r\n|\r|\n)\Z", "", text) if self._unended else text


def _one_rule(text: str) -> Node:
    statements = parse_statements(text, "<the new rule>") if isinstance(text, str) else []
    if [node.data for node in statements] != ["rule"]:
        raise RulebridgeError(
            f"{quote(text)} is not one rule", "write it like `if age < 18 then decline`"
        )
    return statements[0]


class Revision(Document):
    """Brings rule text up to date with a model that was worked out from it."""

    def to(self, old: Model, new: Model, origins: Sequence[int | None]) -> str:
        """The text of `new`, in which only the statements that differ from `old` are rewritten.

        `origins` has, for each new outcome, its position among the old ones, in rising order.
        """
        edits = [*self._declarations(old, new)]
        kept = {origin for origin in origins if origin is not None}
        done = 0
        for outcome, origin in zip(new.outcomes, origins, strict=True):
            if origin is None:
                lines = [*(f"# {line}" for line in outcome.comments), print_statement(outcome, new)]
                at = len(old.outcomes) if isinstance(outcome, Default) else done
                edits.append(self._insertion(at, self._lines("\n".join(lines))))
                continue
            done, before = origin + 1, old.outcomes[origin]
            if replace(before, counts=outcome.counts) != outcome:
                edits += self._restated(self._outcomes[origin], outcome, new)
            elif before.counts != outcome.counts:
                edits += self._recounted(origin, outcome.counts)
        for position, gone in enumerate(old.outcomes):
            if position not in kept:
                edits += self._removed(position, gone, old)
        return self._edited(*edits)

    def with_decision(self, old: Model, new: Model, steps: tuple[Step, ...]) -> str:
        """With `steps` and the main decision of `new` at the end, and its attributes declared."""
        edits = self._attributes(old, new)
        start = self._extent(self._statements[0]).start
        if not self.declares_attributes:
            lines = "".join(self._lines(print_statement(own, new)) for own in new.attributes)
            edits.append(self._inserted(start, lines + self._newline))
        if old.outcomes and not self._by_kind["target"]:
            first = self._statements[sections(self._statements)[0][0]]
            line = self._lines(print_statement(old.target, old))
            edits.append(self._inserted(self._extent(first).start, line))
        end = Span(len(self._text), len(self._text))
        added = self._lines(print_decision(new, steps))
        return self._edited(*edits, (end, self._newline + added))

    def _restated(self, node: Node, statement: Statement, model: Model) -> list[Edit]:
        return self._rewrite(
            node, statement_span(self._text, node), print_statement(statement, model)
        )

    def _removed(self, position: int, outcome: Rule | Default, model: Model) -> list[Edit]:
        """An expert's comments stay, and say what they were about."""
        block = self._block(position)
        if not (comments := comments_in(self._text, block)):
            return [(block, "")]
        lines = [*comments, f"# removed: {print_statement(replace(outcome, counts=()), model)}", ""]
        return [(block, "".join(line + self._newline for line in lines))]

    def _declarations(self, old: Model, new: Model) -> list[Edit]:
        """Text that leaves classes or types to follow from use goes on doing so, where it can."""
        edits: list[Edit] = []
        for node in self._by_kind["target"]:
            if new.target != old.target:
                edits += self._restated(node, new.target, new)
        is_named_in_vain = new.positive not in (None, *(own.label for own in new.outcomes))
        if not self._by_kind["target"] and (new.target.name != old.target.name or is_named_in_vain):
            start = self._extent(self._statements[0]).start
            edits.append((Span(start, start), self._lines(print_statement(new.target, new))))
        if new.start not in (None, old.start):
            edits += self._stated("base", print_statement(new.start, new))
        if new.aim not in (None, old.aim):
            edits += self._stated("aim", print_statement(new.aim, new))
        if new.costs not in (None, old.costs):
            edits += self._stated("costs", print_statement(new.costs, new))
        if new.counted not in (None, old.counted):
            edits += self._stated("counted", print_statement(new.counted, new))
        return edits + self._attributes(old, new)

    def _attributes(self, old: Model, new: Model) -> list[Edit]:
        edits: list[Edit] = []
        if nodes := self._by_kind["attribute"]:
            for node, before, after in zip(nodes, old.attributes, new.attributes, strict=False):
                edits += self._restated(node, after, new) if before != after else []
            end = self._extent(nodes[-1]).end
            for attribute in new.attributes[len(nodes) :]:
                edits.append(self._inserted(end, self._lines(print_statement(attribute, new))))
        return edits

"""Bringing rule text up to date with a model that was worked out from it."""

from collections.abc import Sequence
from dataclasses import replace

from rulebridge._support.diagnostics import Span
from rulebridge.language.comments import comments_in
from rulebridge.language.document import Document, Edit
from rulebridge.language.printer import Statement, print_statement
from rulebridge.language.tokens import Node, statement_span
from rulebridge.model import Default, Model, Rule


class Revision(Document):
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
        if not self._by_kind["target"] and new.target.name != old.target.name:
            start = self._extent(self._statements[0]).start
            edits.append((Span(start, start), self._lines(print_statement(new.target, new))))
        if new.costs not in (None, old.costs):
            edits += self._stated("costs", print_statement(new.costs, new))
        if new.counted not in (None, old.counted):
            edits += self._stated("counted", print_statement(new.counted, new))
        if nodes := self._by_kind["attribute"]:
            for node, before, after in zip(nodes, old.attributes, new.attributes, strict=False):
                edits += self._restated(node, after, new) if before != after else []
            end = self._extent(nodes[-1]).end
            for attribute in new.attributes[len(nodes) :]:
                edits.append(self._inserted(end, self._lines(print_statement(attribute, new))))
        return edits

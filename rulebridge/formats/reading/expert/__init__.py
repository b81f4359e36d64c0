"""What the readers of Prolog and CLIPS, the two expert-system languages, have in common."""

from collections.abc import Iterator
from contextlib import contextmanager

from rulebridge._support.diagnostics import Span
from rulebridge.formats.reading.source import Misfit, Source

#: How deeply a condition may be nested in code. One level of rule text can take three.
MAX_DEPTH = 130


class Nesting:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._depth = 0

    @contextmanager
    def into(self, span: Span) -> Iterator[None]:
        """Go one level deeper into a condition, and report a `Misfit` there."""
        self._depth += 1
        with self._source.at(span):
            if self._depth > MAX_DEPTH:
                raise Misfit(f"this is nested more than {MAX_DEPTH} deep", "split the rule")
            yield
        self._depth -= 1

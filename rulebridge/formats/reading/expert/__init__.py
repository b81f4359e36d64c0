"""What the readers of Prolog and CLIPS, the two expert-system languages, have in common."""

from collections.abc import Iterator
from contextlib import contextmanager

from rulebridge._support.diagnostics import Span
from rulebridge.formats.reading.lowering import Budget
from rulebridge.formats.reading.source import Misfit, Source

#: How deeply a condition may be nested in code. One level of rule text can take three.
_MAX_DEPTH = 130


class NestedBudget(Budget[Span]):
    """A limit on the steps that reading a file may take, and on how deeply they are nested."""

    def __init__(self, source: Source) -> None:
        message, help = "written out as rules, this would be too large", "simplify it"
        super().__init__(len(source.text), lambda place: source.error(place, message, help))
        self._depth = 0

    @contextmanager
    def inside(self, place: Span) -> Iterator[None]:
        """Spend a step on going one level deeper."""
        self.spend(place)
        if self._depth == _MAX_DEPTH:
            raise Misfit(f"this is nested more than {_MAX_DEPTH} deep", "split the rule")
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1

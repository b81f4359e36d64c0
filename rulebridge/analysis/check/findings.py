"""What `check` reports."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from rulebridge._support.diagnostics import Diagnostic, Span, count
from rulebridge._support.notebook import cell
from rulebridge.analysis.wording import Witness, row_text
from rulebridge.language.highlighting import highlighted


@dataclass(frozen=True)
class Remark:
    """A finding or note, before it has its line. `at` is a statement's kind and its position."""

    code: str
    at: tuple[str, int]
    message: str
    help: str
    witness: Witness | None = None
    related: tuple[int, ...] = ()
    is_note: bool = False
    raised: Witness | None = None


@dataclass(frozen=True)
class Finding:
    code: str
    #: The name of the rule concerned, if there is one, and those of others that play a part.
    rule: str | None
    related: tuple[str, ...]
    line: int
    message: str
    help: str
    #: A row that shows it.
    witness: Witness | None
    #: The decision in which the line stands. An `attribute` or `let` line stands in none.
    decision: str | None = None
    #: For a broken direction, the `witness` with a higher value in that one column.
    raised: Witness | None = None


class Findings(list[Finding]):
    """What is wrong, in the order of the text. `notes` are worth knowing, but are no faults."""

    def __init__(
        self, text: str, placed: Iterable[tuple[Finding, Span, bool]], decisions: int = 1
    ) -> None:
        self._has_several_decisions = decisions > 1
        self._text, self._placed = text, sorted(placed, key=lambda each: each[1].start)
        super().__init__(finding for finding, _, is_note in self._placed if not is_note)
        self.notes = [finding for finding, _, is_note in self._placed if is_note]

    @property
    def decided(self) -> bool:
        """Whether every question was settled for all possible rows."""
        return all(note.code != "undecided" for note in self.notes)

    def to_dict(self) -> dict[str, Any]:
        return {
            "ok": not self,
            "decided": self.decided,
            "findings": [vars(finding) for finding in self],
            "notes": [vars(note) for note in self.notes],
        }

    def render(self, filename: str = "<rules>") -> str:
        parts = []
        for finding, span, is_note in self._placed:
            rows = {"example": finding.witness, "raised": finding.raised}
            example = "".join(
                f"\n{title}: {row_text(row)}" for title, row in rows.items() if row is not None
            )
            shown = Diagnostic(finding.code, finding.message, span, finding.help + example)
            parts.append(shown.render(self._text, filename, "note" if is_note else "warning"))
        return "\n\n".join([*parts, f"{filename}: {self._total()}"])

    def _total(self) -> str:
        total = count(len(self), "finding") if self else "no findings"
        return total if self.decided else f"{total}, but not all is decided"

    def __str__(self) -> str:
        return self.render()

    def _repr_html_(self) -> str:
        # Faults come first, so that a cut takes notes before them.
        entries = [
            (finding, self._text[span.start : span.end], is_note)
            for finding, span, is_note in sorted(self._placed, key=lambda each: each[2])
        ]
        shown = {"entries": entries, "total": self._total(), "ok": not self and self.decided}
        shown["several"] = self._has_several_decisions
        return cell("findings", **shown, code=highlighted, row=row_text)

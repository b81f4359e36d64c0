"""What `diff` reports."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from rulebridge._support.diagnostics import count
from rulebridge._support.notebook import cell
from rulebridge.analysis.diff.changes import Change
from rulebridge.analysis.diff.regions import Region
from rulebridge.analysis.wording import Witness, answer_text, row_text
from rulebridge.language.highlighting import highlighted
from rulebridge.model import Value

_MOST_CHANGES = 30


@dataclass(frozen=True)
class Effect:
    """What the change does to the rows of a table."""

    rows: int
    #: Rows by their old and their new answer, where those differ; the commonest first.
    flips: Mapping[tuple[Value | None, Value | None], int]
    #: Old and new, if the table has the classes.
    accuracy: tuple[float, float] | None

    @property
    def flipped(self) -> int:
        return sum(self.flips.values())

    def __str__(self) -> str:
        lines = [f"{self.flipped:,} of {count(self.rows, 'row')} in the data change their answer"]
        lines += [
            f"  {answer_text(a)} \u2192 {answer_text(b)}: {n:,}" for (a, b), n in self.flips.items()
        ]
        if self.accuracy is not None:
            old, new = self.accuracy
            lines.append(f"accuracy {old:.1%} \u2192 {new:.1%} ({100 * (new - old):+.1f} points)")
        return "\n".join(lines)


@dataclass(frozen=True, repr=False)
class Difference:
    #: True is a proof for all possible rows, False comes with a `witness`, and None is undecided.
    equivalent: bool | None
    witness: Witness | None
    regions: tuple[Region, ...]
    #: Why `equivalent` is None or `regions` do not cover the whole difference, and what was tried.
    undecided: str | None
    changes: tuple[Change, ...]
    effect: Effect | None

    def to_dict(self) -> dict[str, Any]:
        effect = self.effect and {
            "rows": self.effect.rows,
            "flipped": self.effect.flipped,
            "flips": [{"old": a, "new": b, "rows": n} for (a, b), n in self.effect.flips.items()],
            "accuracy": self.effect.accuracy,
        }
        listed = {name: list(map(vars, getattr(self, name))) for name in ("regions", "changes")}
        return {**vars(self), **listed, "effect": effect}

    def __repr__(self) -> str:
        edits = list(map(str, self.changes[:_MOST_CHANGES]))
        if (more := len(self.changes) - _MOST_CHANGES) > 0:
            edits.append(f"and {count(more, 'more change')}")
        verdict = []
        if self.equivalent:
            verdict.append("equivalent: the two answer alike on every possible row")
        elif self.equivalent is False:
            verdict.append("the answers differ:")
            for region in self.regions:
                verdict += [f"  {region}", f"    example: {row_text(region.witness)}"]
            if not self.regions and self.witness is not None:
                verdict.append(f"  example: {row_text(self.witness)}")
        if self.undecided:
            verdict.append(self.undecided)
        parts = ["\n".join(edits), "\n".join(verdict), str(self.effect or "")]
        return "\n\n".join(filter(None, parts))

    def _repr_html_(self) -> str:
        return cell("difference", found=self, code=highlighted, row=row_text, answer=answer_text)

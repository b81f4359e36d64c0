"""What `diff` reports: the verdict, the regions where the answers differ, and the rows affected."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from rulebridge._support.diagnostics import count, listing
from rulebridge._support.notebook import cell
from rulebridge.analysis.diff.effect import Effect
from rulebridge.analysis.diff.regions import Region
from rulebridge.analysis.diff.rule_changes import RuleChange
from rulebridge.analysis.wording import Witness, answer_text, row_text
from rulebridge.language.highlighting import highlighted
from rulebridge.language.printer import print_result
from rulebridge.language.spelling import spell
from rulebridge.model import Result

_MOST_CHANGES = 30


@dataclass(frozen=True)
class Compared:
    """One let, target or output of two rule bases."""

    name: str
    #: "answer" or "output" for the main decision, on which the verdict rests, and else "step".
    role: str
    equivalent: bool | None
    #: A made-up row on which it differs, and its two values there.
    witness: Witness | None = None
    old: Result = None
    new: Result = None

    def __str__(self) -> str:
        if self.witness is None:
            return f"{spell(self.name)} differs on a row of the data"
        return f"{spell(self.name)}: {print_result(self.old)} \u2192 {print_result(self.new)}"


@dataclass(frozen=True, repr=False)
class Difference:
    #: True is a proof for all possible rows, False comes with a `witness`, and None is undecided.
    equivalent: bool | None
    witness: Witness | None
    regions: tuple[Region, ...]
    #: Why `equivalent` is None or `regions` do not cover the whole difference, and what was tried.
    undecided: str | None
    changes: tuple[RuleChange, ...]
    effect: Effect | None
    #: Each result that was compared. There are none for two plain classifiers.
    results: tuple[Compared, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        effect = self.effect and self.effect.to_dict()
        lists = ("regions", "changes", "results")
        listed = {name: list(map(vars, getattr(self, name))) for name in lists}
        return {**vars(self), **listed, "effect": effect}

    def _differing(self, *roles: str) -> list[Compared]:
        """The results in these roles that differ, apart from an answer that regions describe."""
        shown = (own for own in self.results if own.role != "answer" or not self.regions)
        return [own for own in shown if own.role in roles and own.equivalent is False]

    def _summary(self) -> list[str]:
        """A line each for the results that are proven the same, and those that are undecided."""
        lines = []
        for verdict, words in ((True, "the same on every possible row"), (None, "undecided for")):
            if names := [spell(own.name) for own in self.results if own.equivalent is verdict]:
                lines.append(f"{words}{':' if verdict else ''} {listing(names, 20)}")
        return lines

    def __repr__(self) -> str:
        edits = list(map(str, self.changes[:_MOST_CHANGES]))
        if (more := len(self.changes) - _MOST_CHANGES) > 0:
            edits.append(f"and {count(more, 'more change')}")
        verdict = []
        if self.equivalent:
            verdict.append("equivalent: the two answer alike on every possible row")
        elif self.equivalent is False:
            verdict.append("the answers differ:")
            shown: list[Region | Compared] = [*self.regions, *self._differing("answer", "output")]
            verdict += _entries(shown)
            if self.witness is not None and all(each.witness is None for each in shown):
                verdict.append(f"  example: {row_text(self.witness)}")
        if self.undecided:
            verdict.append(self.undecided)
        if steps := self._differing("step"):
            verdict += ["other steps that differ:", *_entries(steps)]
        parts = ["\n".join(edits), "\n".join(verdict + self._summary()), str(self.effect or "")]
        return "\n\n".join(filter(None, parts))

    def _repr_html_(self) -> str:
        return cell(
            "difference",
            found=self,
            differing=self._differing("answer", "output", "step"),
            summary=self._summary(),
            code=highlighted,
            row=row_text,
            answer=answer_text,
            result=print_result,
        )


def _entries(found: Iterable[Region | Compared]) -> list[str]:
    lines = []
    for each in found:
        lines.append(f"  {each}")
        if each.witness is not None:
            lines.append(f"    example: {row_text(each.witness)}")
    return lines

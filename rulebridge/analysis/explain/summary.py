"""`Explanation`, as data, as text and in a notebook."""

import sys
from dataclasses import dataclass, field, fields, is_dataclass
from datetime import date
from math import isinf
from typing import Any

from rulebridge._support.controls import visible
from rulebridge.analysis.explain.parts import (
    Change,
    ProbabilityResult,
    Reason,
    RuleResult,
    TestResult,
    Working,
)
from rulebridge.analysis.explain.sections import TEST, conclusion, outputs, sections
from rulebridge.model import Policy, Result, Value

#: So many rules are shown in one list.
_MOST_RULES = 8


@dataclass(frozen=True)
class StepResult:
    """How a `let` or an earlier decision came to its value."""

    name: str
    value: Result
    #: False, with no value, where that hangs on what was not asked.
    settled: bool = True
    #: What it may then be, as far as that is known: `from 565 to 600`.
    possible: str | None = None
    #: Of a `let`. If that is a condition, it has `tests` too.
    working: Working | None = None
    tests: tuple[TestResult, ...] = ()
    #: Of a decision. It has no steps and no changes of its own.
    decision: "Explanation | None" = None


@dataclass(frozen=True, repr=False)
class Explanation:
    """Why one row gets its answer. `str` gives the text, and `to_dict` all the data."""

    target: str
    #: None if no rule answers.
    answer: Result
    policy: Policy
    #: The value of each input that the rules use, or None where it is missing.
    row: dict[str, Value | None]
    #: The rule that decides. After a consultation, one that is known to give the answer.
    rule: RuleResult | None = None
    #: Under `first`, the earlier rules. Under the other policies, all other rules.
    others: tuple[RuleResult, ...] = ()
    #: One for each other class, each way that a number can move, or each item of a list.
    changes: tuple[Change, ...] = ()
    #: Under `vote`, each class's total.
    tally: dict[Value, int] | None = None
    #: Under `closest`, the rule that the row is most like, even if `otherwise` decides.
    closest: RuleResult | None = None
    nearest_exemplar: RuleResult | None = None
    fixed: tuple[str, ...] = ()
    #: What a consultation had no need to ask. These are not in `row`.
    unasked: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    outputs: dict[str, Result] = field(default_factory=dict)
    #: Under `sum` and `all`, the rules that have a part in the answer. They are not in `others`.
    fired: tuple[RuleResult, ...] = ()
    #: Under `sum`, unless `otherwise` answers.
    start: Working | None = None
    #: The lets and the other decisions, each before those that it uses.
    steps: tuple[StepResult, ...] = ()
    #: Of the sum behind the answer, the rules that added towards it, from the greatest down.
    reasons: tuple[Reason, ...] = ()
    #: If the decision has a `probability` line, and gives an answer.
    probability: ProbabilityResult | None = None

    @property
    def values(self) -> dict[str, Result]:
        """Each let, target and output that is settled, as `RuleSet.decide` gives it."""
        values: dict[str, Result] = {}
        for step in reversed(self.steps):
            values |= {step.name: step.value} if step.settled else {}
            values |= step.decision.outputs if step.decision else {}
        return values | {self.target: self.answer} | self.outputs

    @property
    def similarity(self) -> float | None:
        """To the closest rule, from 0 to 1."""
        return None if self.closest is None else self.closest.similarity

    @property
    def typicality(self) -> float | None:
        """From -1 to 1, as `RuleSet.typicality` gives it."""
        return None if self.closest is None else self.closest.relative_similarity

    def to_dict(self) -> dict[str, Any]:
        """Everything, in JSON's types."""
        derived = {"similarity": self.similarity, "typicality": self.typicality}
        return {**_plain(self), **derived, "values": _plain(self.values)}

    def render(self, *, all_rules: bool = False) -> str:
        """The text. A long list of rules is cut to those that came nearest, unless `all_rules`."""
        lines = [conclusion(self), *(f"  {output}" for output in outputs(self))]
        lines += [f"note: {note}" for note in self.notes]
        for section in sections(self, sys.maxsize if all_rules else _MOST_RULES):
            indent = "  " if section.is_nested else ""
            lines += [] if section.is_nested else [""]
            lines.append(f"{indent}{section.title}: {section.code}".rstrip())
            for head, text in section.lines:
                lines.append(f"{indent}  {head}: {text}" if head else f"{indent}  {text}")
        return visible("\n".join(lines))

    def __repr__(self) -> str:
        return self.render()

    def _repr_html_(self) -> str:
        from rulebridge._support.notebook import cell
        from rulebridge.language.highlighting import highlighted

        return cell(
            "explanation",
            conclusion=conclusion(self),
            outputs=outputs(self),
            notes=self.notes,
            sections=sections(self, _MOST_RULES),
            highlighted=highlighted,
            tests=TEST,
        )


def _plain(data: Any) -> Any:
    if is_dataclass(data):
        return {own.name: _plain(getattr(data, own.name)) for own in fields(data)}
    if isinstance(data, dict):
        return {_plain(key): _plain(value) for key, value in data.items()}
    if isinstance(data, tuple):
        return [_plain(item) for item in data]
    as_text = isinstance(data, str | date) or (isinstance(data, float) and isinf(data))
    return str(data) if as_text else data

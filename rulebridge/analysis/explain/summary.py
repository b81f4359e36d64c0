"""`Explanation`, as data, as text and in a notebook."""

from dataclasses import dataclass, fields, is_dataclass
from datetime import date
from math import isinf
from typing import Any

from rulebridge._support.controls import visible
from rulebridge.analysis.explain.parts import Change, RuleResult
from rulebridge.analysis.explain.sections import TEST, conclusion, sections
from rulebridge.model import Policy, Value

#: So many rules are shown in one list.
_MOST_RULES = 8


@dataclass(frozen=True, repr=False)
class Explanation:
    """Why one row gets its answer. `str` gives the text, and `to_dict` all the data."""

    target: str
    #: None if no rule answers.
    answer: Value | None
    policy: Policy
    #: The value of each attribute that the rules test, or None where it is missing.
    row: dict[str, Value | None]
    #: The rule that decides. After a consultation, one that is known to give the answer.
    rule: RuleResult | None = None
    #: Under `first`, the earlier rules. Under the other policies, all other rules.
    others: tuple[RuleResult, ...] = ()
    #: One for each other class.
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
        return {**_plain(self), "similarity": self.similarity, "typicality": self.typicality}

    def render(self, *, all_rules: bool = False) -> str:
        """The text. A long list of rules is cut to those that came nearest, unless `all_rules`."""
        lines = [conclusion(self), *(f"note: {note}" for note in self.notes)]
        for section in sections(self, len(self.others) + 1 if all_rules else _MOST_RULES):
            lines += ["", f"{section.title}: {section.code}".rstrip()]
            lines += [f"  {head}: {text}" if head else f"  {text}" for head, text in section.lines]
        return visible("\n".join(lines))

    def __repr__(self) -> str:
        return self.render()

    def _repr_html_(self) -> str:
        from rulebridge._support.notebook import cell
        from rulebridge.language.highlighting import highlighted

        return cell(
            "explanation",
            conclusion=conclusion(self),
            notes=self.notes,
            sections=sections(self, _MOST_RULES),
            highlighted=highlighted,
            tests=TEST,
        )


def _plain(data: Any) -> Any:
    if is_dataclass(data):
        return {field.name: _plain(getattr(data, field.name)) for field in fields(data)}
    if isinstance(data, dict):
        return {_plain(key): _plain(value) for key, value in data.items()}
    if isinstance(data, tuple):
        return [_plain(item) for item in data]
    as_text = isinstance(data, str | date) or (isinstance(data, float) and isinf(data))
    return str(data) if as_text else data

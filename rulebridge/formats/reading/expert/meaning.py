"""The rules that a reader has found, and what their tests and scores come to."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from rulebridge._support.diagnostics import Span
from rulebridge.formats.reading.decisions import DecisionDraft, Outcome
from rulebridge.formats.reading.expert.remarks import Remarks
from rulebridge.formats.reading.source import Source
from rulebridge.model import (
    FIRST,
    And,
    Condition,
    Outputs,
    Policy,
    Similarity,
    Test,
    Value,
)
from rulebridge.model.tidy import ALWAYS, tidy


@dataclass(frozen=True)
class Found:
    """A rule takes part where `condition` holds. Under `closest` it then has a score."""

    name: str | None
    span: Span
    label: Value
    condition: Condition
    weight: int = 1
    score: Similarity | float | None = None
    comments: tuple[str, ...] = ()
    outputs: Outputs = ()

    @property
    def is_unconditional(self) -> bool:
        return _may_be_constant(self.condition) and tidy(self.condition) == ALWAYS


def _may_be_constant(condition: Condition) -> bool:
    """A quick look that spares most rules a `tidy`."""
    if isinstance(condition, And):
        return all(map(_may_be_constant, condition.parts))
    return not isinstance(condition, Test)


def add_rules(
    draft: DecisionDraft, remarks: Remarks, policy: Policy, rules: Sequence[Found]
) -> None:
    """`rules` are in order of priority. Under `vote`, the default has no weight."""
    rules = list(_named_once(rules))
    comments = remarks.of_rules([(rule.name, rule.span) for rule in rules])
    defaults: list[Outcome] = []
    has_default = any(rule.score == 0 for rule in rules)
    for rule in rules:
        lines = [*comments.pop(rule.span, ()), *rule.comments]
        outcome = Outcome(
            rule.label, rule.span, lines, rule.name, weight=rule.weight or 1, outputs=rule.outputs
        )
        if policy is FIRST and rule.is_unconditional:
            draft.default(outcome)
        elif rule.is_unconditional and (rule.weight == 0 or rule.score == 0):
            defaults.append(outcome)
        elif policy.is_graded:
            draft.rule(_similarity(draft.source, rule, has_default, bool(defaults)), outcome)
        else:
            draft.rule(rule.condition, outcome)
    for outcome in defaults:
        draft.default(outcome)


def _named_once(rules: Sequence[Found]) -> Iterator[Found]:
    """Of the rules that come from one statement, only the first keeps its name and comments."""
    seen: set[tuple[Span, str | None]] = set()
    for rule in rules:
        yield replace(rule, name=None, comments=()) if (rule.span, rule.name) in seen else rule
        seen.add((rule.span, rule.name))


def _similarity(source: Source, rule: Found, has_default: bool, after_default: bool) -> Similarity:
    score = Similarity(None, (), Fraction(1)) if rule.score == 1 else rule.score
    if not isinstance(score, Similarity):
        message = "a fixed score must be 1, or 0 for a default that tests nothing"
        raise source.error(rule.span, message, "work out the score as the other rules do")
    if after_default and score.threshold < 1 and (score.terms or not score.threshold):
        message = (
            "this rule comes after the default, which wins a row that is just at its threshold"
        )
        raise source.error(rule.span, message, "put it before the default")
    if rule.is_unconditional:
        return score
    # A rule that takes no part is as good as one that scores -1, if the default beats both.
    if not has_default or not score.threshold:
        message = "this rule has no score where its tests fail, and every rule needs one"
        raise source.error(rule.span, message, "make those tests a required part of its score")
    return replace(score, required=And((rule.condition, score.required or ALWAYS)))

"""The rules that a reader has found, and what their tests and scores come to."""

from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fractions import Fraction

from rulebridge.ast import (
    And,
    Condition,
    Domain,
    Missing,
    Or,
    Policy,
    Similarity,
    Test,
    Value,
    domain_of,
    map_tests,
)
from rulebridge.ast.tidy import ALWAYS, NEVER, tidy
from rulebridge.diagnostics import Span, quote
from rulebridge.importers.columns import as_domain
from rulebridge.importers.draft import Draft, Outcome
from rulebridge.importers.expert.remarks import Remarks
from rulebridge.importers.source import Source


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

    @property
    def is_unconditional(self) -> bool:
        return _may_be_constant(self.condition) and tidy(self.condition) == ALWAYS


def _may_be_constant(condition: Condition) -> bool:
    """A quick look that spares most rules a `tidy`."""
    if isinstance(condition, And):
        return all(map(_may_be_constant, condition.parts))
    return not isinstance(condition, Test)


def add_rules(draft: Draft, remarks: Remarks, policy: Policy, rules: Sequence[Found]) -> None:
    """`rules` are in order of priority. Under `vote`, the default has no weight."""
    comments = dict(remarks.of_rules([(rule.name, rule.span) for rule in rules]))
    defaults: list[Outcome] = []
    has_default = any(rule.score == 0 for rule in rules)
    for rule in rules:
        lines = [*comments.pop(rule.span, ()), *rule.comments]
        outcome = Outcome(rule.label, rule.span, lines, rule.name, weight=rule.weight or 1)
        if policy is Policy.FIRST and rule.is_unconditional:
            draft.default(outcome)
        elif rule.is_unconditional and 0 in (rule.weight, rule.score):
            defaults.append(outcome)
        elif policy is Policy.CLOSEST:
            draft.rule(_similarity(draft.source, rule, has_default, bool(defaults)), outcome)
        else:
            draft.rule(rule.condition, outcome)
    for outcome in defaults:
        draft.default(outcome)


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


def given(condition: Condition, present: Container[str]) -> Condition:
    """The condition, for rows in which some attributes are known to have a value."""

    def settled(test: Test) -> Condition:
        if isinstance(test, Missing) and test.attribute in present:
            return ALWAYS if test.negated else NEVER
        return test

    return tidy(map_tests(condition, settled))


def joined(connective: type[And | Or], parts: Sequence[Condition]) -> Condition:
    return parts[0] if len(parts) == 1 else connective(tuple(parts))


class Misfit(Exception):
    """A constant that its place cannot take. The arguments are the cause and a hint."""


def cell(name: str, domain: Domain, constant: Value) -> Value:
    """A constant as the value of an attribute."""
    value = as_domain(constant, domain) if domain is Domain.DATE else constant
    if domain_of(value) is not domain:
        raise Misfit(
            f"{quote(name)} is of the type {domain}, so it cannot be compared with {quote(value)}",
            "write a date as YYYY-MM-DD"
            if domain is Domain.DATE
            else "check the value and the type",
        )
    if isinstance(value, int) and abs(value) < 2**1023 and float(value) != value:
        raise Misfit(f"a 64-bit float cannot hold {quote(value)}", f"write {float(value)!r}")
    return value


def whole(constant: object, what: str, least: int = 1) -> int:
    if type(constant) is not int or not least <= constant < 2**63:
        raise Misfit(f"{what} must be a whole number of {least} or more", "write it in digits")
    return constant


def real(constant: object, what: str) -> float:
    if not isinstance(constant, int | float) or not abs(constant) < 2**1023:
        raise Misfit(f"{what} must be a finite number", "write it in digits")
    return constant


def threshold(p: object, q: object) -> Fraction:
    fraction = Fraction(whole(p, "each part of a threshold", 0), whole(q, "its second part"))
    if fraction > 1:
        raise Misfit("a threshold cannot be above 1", "write it as a fraction from 0 to 1")
    return fraction


def gap_ends(low: object, high: object) -> tuple[float, float]:
    """The ends of a range. None stands for an open one."""
    return (
        float("-inf") if low is None else real(low, "the end of a range"),
        float("inf") if high is None else real(high, "the end of a range"),
    )


@contextmanager
def placed(source: Source, span: Span) -> Iterator[None]:
    """Report a `Misfit` at this place."""
    try:
        yield
    except Misfit as error:
        raise source.error(span, *error.args) from None

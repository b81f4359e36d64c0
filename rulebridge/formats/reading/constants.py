"""Constants in code, checked for the place that they stand in, and the members of `like`."""

import math
from collections.abc import Iterable, Sequence
from fractions import Fraction

from rulebridge._support.diagnostics import quote
from rulebridge.formats.reading.source import Misfit
from rulebridge.model import (
    And,
    Condition,
    Domain,
    Gap,
    Missing,
    Similarity,
    Term,
    Value,
    domain_of,
)
from rulebridge.model.retyping import as_domain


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


def like(members: Sequence[Condition | Term], p: object, q: object) -> Similarity:
    """A rule with the threshold p/q. A member that is a plain condition is required."""
    required = And(tuple(each for each in members if not isinstance(each, Term)))
    terms = tuple(each for each in members if isinstance(each, Term))
    return Similarity(required, terms, threshold(p, q))


def threshold(p: object, q: object) -> Fraction:
    fraction = Fraction(whole(p, "each part of a threshold", 0), whole(q, "its second part"))
    if fraction > 1:
        raise Misfit("a threshold cannot be above 1", "write it as a fraction from 0 to 1")
    if fraction.denominator != q:
        message = "this threshold is not in lowest terms, so it rounds as no rule does"
        raise Misfit(message, f"write {fraction.numerator} and {fraction.denominator}")
    return fraction


def require_total(rule: Similarity, total: object) -> None:
    if rule.total != whole(total, "the total weight"):
        message = f"the weights of this rule add up to {rule.total}, not {total}"
        raise Misfit(message, f"write {rule.total} in its place")


def near(name: str, ranges: Iterable[Sequence[object]], widest: object, weight: object) -> Term:
    """A member that grades a number. Each range has two ends, of which either may be `open`."""

    def end(constant: object, if_open: float) -> float:
        return if_open if constant == "open" else real(constant, "the end of a range")

    intervals = tuple((end(low, -math.inf), end(high, math.inf)) for low, high in ranges)
    gap = Gap(name, intervals, real(widest, "a gap"), whole(weight, "a weight"))
    return Term(((Missing(name, negated=True), gap),), gap.weight)

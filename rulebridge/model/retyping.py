"""Give a value the type of its attribute, where a language has written it in another type."""

from dataclasses import replace

from rulebridge.model import (
    Attribute,
    Between,
    Compare,
    Domain,
    OneOf,
    Test,
    Value,
    canonical,
    domain_of,
)
from rulebridge.model.scalars import TRUTH_WORDS, parse_day


def as_domain(value: Value, domain: Domain) -> Value:
    """Languages without dates or booleans write ISO text, and 1 and 0 or the words."""
    if domain is Domain.DATE and isinstance(value, str):
        return parse_day(value) or value
    if domain is Domain.BOOLEAN and value in (0, 1, *TRUTH_WORDS):
        return TRUTH_WORDS[value] if isinstance(value, str) else bool(value)
    return value


def typed_test(test: Test, attribute: Attribute) -> Test:
    """With its values as the attribute has them."""

    def typed(value: Value) -> Value:
        value = as_domain(value, attribute.domain)
        # Code holds a long whole number as the double that it counts as.
        is_long = isinstance(value, int | float) and abs(value) >= 2**53
        same = (own for own in attribute.values if canonical(own) == canonical(value))
        return next(same, value) if is_long else value

    match test:
        case Compare():
            return replace(test, value=typed(test.value))
        case Between():
            return replace(test, low=typed(test.low), high=typed(test.high))
        case OneOf():
            distinct = {(domain_of(value), value): value for value in map(typed, test.values)}
            return replace(test, values=tuple(distinct.values()))
    return test

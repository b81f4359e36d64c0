"""Which lists of values may leave the training table, and a model without the others.

An `attribute` line that lists a column's values copies them into every export and report. That is
right for `{own, rent}`, and a leak for a column of e-mail addresses.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

from rulebridge._support.diagnostics import listing, log, quote
from rulebridge.model.attributes import Attribute, Domain, Kind, Value
from rulebridge.model.conditions import Like
from rulebridge.model.rule_base import Model
from rulebridge.model.similarity import Similarity

#: A plain category has at most so many values.
FEW_VALUES = 20

_IDENTIFIER = re.compile(
    r"""
    (?! \d{4}-\d\d-\d\d $ )                         # no date, but
    (?: [^\s@]+ @ [^\s@]+ \. \w+                    # an e-mail address
    | [a-z]+ :// \S+                                # a URL
    | \d{1,3} (\. \d{1,3}){3}                       # an IP address
    | [A-Za-z]{0,4} [-_ ]? \d{7,} [A-Za-z]?         # an account or customer number
    | [+(]? \d{1,4} (\)? [-. ] \(? \d{2,5}){2,}     # a number in groups, as for a telephone
    | [A-Z]{2} \d\d ([ ]? [A-Z\d]){11,}             # an IBAN
    | (?=.*\d) [\da-fA-F-]{16,}                     # a UUID or a hash
    )
    """,
    re.VERBOSE,
)
_FULL_NAME = re.compile(r"[A-Z\u00c0-\u00de]\S+,?( \S+)? [A-Z\u00c0-\u00de]\S+")
#: So many values of two capitalised words may still be regions or grades.
_FEW_NAMES = 5


def is_plain_category(values: Sequence[Value]) -> bool:
    """Whether the values are few, and look neither like identifiers nor like people's names."""
    if len(values) > FEW_VALUES or _mostly(_IDENTIFIER, values):
        return False
    return len(values) <= _FEW_NAMES or not _mostly(_FULL_NAME, values)


def without_private_values(model: Model) -> Model:
    """The model as it may be shipped. It gives the same answers.

    In rules with counts, the lists came from a table, so only those of plain categories stay. In
    others somebody typed them, so only lists of identifiers go.
    """
    is_learned = any(outcome.counts for each in model.decisions for outcome in each.outcomes)
    private = [
        attribute.name
        for attribute in model.attributes
        if attribute.kind is Kind.NOMINAL
        and (
            not is_plain_category(attribute.values)
            if is_learned
            else _mostly(_IDENTIFIER, attribute.values)
        )
        and _can_be_unlisted(attribute, model)
    ]
    if not private:
        return model
    log.warning(
        f"left out the list of values of {listing(map(quote, private))}, which may be private; "
        "no answer depends on it"
    )
    attributes = (unlisted(a) if a.name in private else a for a in model.attributes)
    return replace(model, attributes=tuple(attributes))


def unlisted(attribute: Attribute) -> Attribute:
    """A nominal attribute as plain `text`, `number` or `date`."""
    return replace(attribute, kind=Kind(attribute.domain.value), values=())


def _mostly(pattern: re.Pattern[str], values: Sequence[Value]) -> bool:
    texts = (str(value)[:200] for value in values)
    return 2 * sum(bool(pattern.fullmatch(text)) for text in texts) > len(values)


def _can_be_unlisted(attribute: Attribute, model: Model) -> bool:
    """Whether the list has a value that no rule names, and plays no part in a distance."""
    if attribute.name not in model.inputs:
        return True
    if len(model.named_values[attribute.name]) == len(attribute.values):
        return False
    if not any(isinstance(rule.condition, Like) for each in model.decisions for rule in each.rules):
        return True
    attributes = (unlisted(a) if a is attribute else a for a in model.attributes)
    bare = replace(model, attributes=tuple(attributes))
    return attribute.domain is Domain.TEXT and _distances(bare) == _distances(model)


def _distances(model: Model) -> list[tuple[Similarity, ...]]:
    return [each.similarities for each in model.chain.decisions if each.policy.is_graded]

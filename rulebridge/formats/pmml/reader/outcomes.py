"""What a SimpleRule says besides its predicate, and a RuleSet's default."""

from rulebridge._support.xmltree import Element
from rulebridge.formats import tags
from rulebridge.formats.pmml.reader.fields import Fields, extensions
from rulebridge.formats.reading.draft import Outcome


def outcome_of(fields: Fields, rule: Element, *parts: Element) -> Outcome | None:
    """None for a rule that gives no answer. `parts` are derived fields that belong to it."""
    if (label := fields.target.label(rule, "score")) is None:
        return None
    comments = [
        line
        for element in (*parts, rule)
        for line in (*fields.file.take_comments(element), *extensions(element, "comment"))
    ]
    return Outcome(
        label,
        (*parts, rule)[0].line,
        [*tags.escaped(comments), *extensions(rule, "tag")],
        rule.get("id") or None,
        fields.target.counts(rule),
        locked="true" in extensions(rule, "locked"),
    )


def fallback(fields: Fields, rule_set: Element) -> Outcome | None:
    label = fields.target.label(rule_set, "defaultScore") if rule_set.get("defaultScore") else None
    return None if label is None else Outcome(label, rule_set.line)

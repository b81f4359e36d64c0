"""PMML 3 and 4: a Scorecard, or a RuleSetModel or TreeModel that classifies."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from rulebridge._support.xmltree import Element
from rulebridge.formats.pmml.reader.fields import Fields
from rulebridge.formats.pmml.reader.predicates import Predicates
from rulebridge.formats.pmml.reader.schema import KNOWN, drop_our_comments, extensions, the_model
from rulebridge.formats.pmml.reader.scorecard import add_scorecard
from rulebridge.formats.pmml.reader.tree import add_tree
from rulebridge.formats.pmml.reader.values import number
from rulebridge.formats.pmml.reader.winners import Winners
from rulebridge.formats.reading.absorption import readable
from rulebridge.formats.reading.branches import Branch, add_branches
from rulebridge.formats.reading.decisions import Outcome
from rulebridge.formats.reading.source import Source
from rulebridge.formats.reading.xml_file import XmlFile, lines_of
from rulebridge.language.conditions import MAX_TOTAL_WEIGHT
from rulebridge.model import FIRST, SUM, VOTE, Condition, Model, Policy, Value
from rulebridge.model.tidy import ALWAYS, both

__all__ = ["read_pmml"]


@dataclass(frozen=True)
class _Rule:
    element: Element
    condition: Condition
    outcome: Outcome | None


def read_pmml(source: Source) -> Model:
    file = XmlFile(source, KNOWN)
    root, draft, model = file.root, file.draft, the_model(file)
    drop_our_comments(root)
    draft.header += file.take_comments(root, inner=False)
    for header in root.findall("Header"):
        draft.header += file.take_comments(header)
        draft.header += [x for note in header.findall("Annotation") for x in lines_of(note.text)]
        file.declare((header, line) for line in extensions(header, "tag"))
    predicates = Predicates(Fields(file, model))
    policy: Policy = FIRST
    classes: list[Value] = []
    if model.tag == "TreeModel":
        add_tree(predicates, model)
    elif model.tag == "Scorecard":
        policy = SUM
        add_scorecard(predicates, model)
    else:
        policy, classes = _add_rule_set(predicates, file.one(model, "RuleSet"))
    draft.footer += [*file.take_comments(root), *extensions(root, "comment")]
    return draft.finish(policy, predicates.fields.target.name, classes)


def _add_rule_set(predicates: Predicates, rule_set: Element) -> tuple[Policy, list[Value]]:
    """Read a RuleSet by the first of its selection methods.

    Returns the policy, and the order in which the rules themselves settle a tie.
    """
    file = predicates.file
    method = rule_set.find("RuleSelectionMethod") or file.one(rule_set, "RuleSelectionMethod")
    file.needed(method, "criterion")
    criterion = file.choice(method, "criterion", "firstHit", "weightedMax", "weightedSum")
    if criterion == "firstHit" and (winners := Winners(predicates, rule_set)).are_picked():
        return winners.add()
    rules = list(_rules(predicates, rule_set, ALWAYS))
    default = predicates.fields.target.fallback(rule_set)
    if criterion == "weightedSum":
        _add_votes(predicates, method, rules)
        if default:
            file.draft.default(default)
        return VOTE, []
    if criterion == "weightedMax":
        rules.sort(key=lambda rule: -_weight(predicates, rule.element))
        file.caveat(
            method,
            "the heaviest rule decides, as the PMML standard says; JPMML answers otherwise, as it "
            "compares the confidences of each class's heaviest rule",
        )
    branches = [Branch(rule.condition, rule.outcome) for rule in rules]
    if default and all(branch.condition != ALWAYS for branch in branches):
        branches.append(Branch(ALWAYS, default))
    add_branches(file.draft, branches)
    return FIRST, []


def _rules(predicates: Predicates, parent: Element, outer: Condition) -> Iterator[_Rule]:
    for child in parent.children:
        if child.tag in ("SimpleRule", "CompoundRule"):
            condition = both([outer, predicates.truth(predicates.of(child), True)])
            if child.tag == "CompoundRule":
                yield from _rules(predicates, child, condition)
            else:
                yield _Rule(child, readable(condition), predicates.fields.target.outcome(child))


def _weight(predicates: Predicates, rule: Element) -> Fraction:
    given = number(predicates.file, rule, "weight") if "weight" in rule.attributes else 1
    return Fraction(str(given))


def _add_votes(predicates: Predicates, method: Element, rules: Sequence[_Rule]) -> None:
    """Weights are scaled alike, until all are whole."""
    file = predicates.file
    weights = [_weight(predicates, rule.element) for rule in rules]
    scale = math.lcm(*(weight.denominator for weight in weights))
    if sum(weights) * scale > MAX_TOTAL_WEIGHT:
        message = f"as whole numbers, these weights would add up to over {MAX_TOTAL_WEIGHT:,}"
        raise file.error(method, message, "round them to fewer digits")
    for rule, weight in zip(rules, weights, strict=True):
        if rule.outcome is None or weight <= 0:
            message = "a rule that votes needs a class, and a weight above 0"
            raise file.error(rule.element, message, "give it those, or delete it")
        file.draft.rule(rule.condition, replace(rule.outcome, weight=int(weight * scale)))
    scaled = f"weights are multiplied by {scale:,}, and " if scale > 1 else ""
    file.caveat(
        method,
        f"{scaled}a tie goes to the class declared first, as the PMML standard says; JPMML gives "
        "it to the class whose rule fires first",
    )

"""DMN 1.1 to 1.5: one decision table with one output, or our own tables for `vote`."""

from rulebridge._support.diagnostics import listing, quote
from rulebridge._support.xmltree import Element
from rulebridge.formats.dmn.reader.feel import Node, literals
from rulebridge.formats.dmn.reader.inputs import Inputs, description, original
from rulebridge.formats.dmn.reader.table import KNOWN, Table
from rulebridge.formats.dmn.reader.votes import add_votes
from rulebridge.formats.reading.branches import Branch, add_branches
from rulebridge.formats.reading.decisions import Outcome
from rulebridge.formats.reading.hit_policies import Hit, HitPolicy
from rulebridge.formats.reading.source import Source
from rulebridge.formats.reading.xml_file import XmlFile
from rulebridge.model import FIRST, VOTE, Condition, Missing, Model, Policy, Value
from rulebridge.model.tidy import ALWAYS, either

__all__ = ["read_dmn"]


def read_dmn(source: Source) -> Model:
    file = XmlFile(source, KNOWN)
    root, draft = file.root, file.draft
    if root.tag != "definitions" or "/DMN/" not in file.namespace:
        message = f"this is {quote(root.tag)} in the namespace {quote(file.namespace)}, not DMN"
        raise file.error(root, message, "check the file's format")
    decision = _the_decision(file)
    draft.header += [*file.take_comments(root, inner=False), *description(root)]
    draft.header += [*file.take_comments(decision, inner=False), *description(decision)]
    table = Table(Inputs(file), decision)
    variable = decision.get("name")
    labels = [decision.get("label"), table.output.get("label")]
    target = table.output.get("name") or original(variable, labels) or variable or None
    allowed = _allowed(table, decision)
    draft.list_classes(target or "class", tuple(allowed))
    policy: Policy = FIRST
    classes: list[Value] = []
    if needed := _needed(file, decision):
        policy, classes = VOTE, add_votes(table, needed)
    else:
        _add_rows(table, allowed)
    draft.footer += [*file.take_comments(root), *description(table.element)]
    model = draft.finish(policy, target, classes)
    new = [o.label for o in model.outcomes if allowed and o.label not in allowed]
    if new:
        message = f"an engine may fail to answer {listing(map(quote, dict.fromkeys(new)), 5)}, "
        file.caveat(table.output, message + "which the file does not list among the allowed values")
    return model


def _links(decision: Element) -> list[Element]:
    return decision.findall("informationRequirement", "requiredDecision")


def _the_decision(file: XmlFile) -> Element:
    """The one that the user has named as the target, or else the one that no other needs."""
    decisions, wanted = file.root.findall("decision"), file.source.target
    needed = {link.get("href").rpartition("#")[2] for each in decisions for link in _links(each)}
    found = [
        each for each in decisions if wanted and wanted in (each.get("name"), each.get("label"))
    ]
    found = found or [each for each in decisions if each.get("id") not in needed]
    if len(found) != 1:
        names = listing(quote(each.get("name")) for each in found)
        help = f"name one as the target: {names}" if found else "check that it is the right file"
        raise file.error(file.root, f"the file has {len(found)} final decisions", help)
    return found[0]


def _needed(file: XmlFile, decision: Element) -> dict[str, Element]:
    """The decisions that this one requires, by name. They may require no others."""
    decisions = {each.get("id"): each for each in file.root.findall("decision")}
    needed = {}
    for link in _links(decision):
        other = decisions.get(link.get("href").rpartition("#")[2])
        if other is None or _links(other):
            message = "the decision that is required here is missing, or requires others in turn"
            raise file.error(link, message, "import a single table")
        needed[other.get("name")] = other
    return needed


def _allowed(table: Table, decision: Element) -> list[Value]:
    """The classes that the file lists, if it does."""
    typed = [table.output, *decision.findall("variable")]
    lists = table.output.findall("outputValues")
    lists += [tests for each in typed for tests in table.inputs.allowed(each)]
    return list(dict.fromkeys(literals(table.text(lists[0])))) if lists else []


def _add_rows(table: Table, ranking: list[Value]) -> None:
    file = table.file
    policy = HitPolicy(file.source, table.policy, table.element.line)
    policy.require_one_class()
    elements = {Hit(r.condition, r.result, r.element.line): r.element for r in table.rows()}
    rows = policy.ordered(list(elements), ranking, _limits(table))
    branches = []
    for row in rows:
        outcome = None if row.result is None else table.outcome(elements[row], row.result)
        branches.append(Branch(row.condition, outcome))
    if entry := table.output.find("defaultOutputEntry"):
        label = table.constant(entry)
        if label is not None and all(row.condition != ALWAYS for row in rows):
            branches.append(Branch(ALWAYS, Outcome(label, entry.line)))
    add_branches(file.draft, branches)


def _limits(table: Table) -> list[Condition]:
    """Rows that must not overlap may do so on values that the file does not allow."""
    if table.policy not in ("UNIQUE", "ANY"):
        return []
    inputs = table.inputs
    return [
        either([Missing(name), table.condition(Node("name", [variable]), tests)])
        for variable, name in inputs.attributes.items()
        for tests in inputs.limits.get(name, ())
    ]

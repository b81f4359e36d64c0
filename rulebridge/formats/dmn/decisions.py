"""A DMN file's decisions as plain data, in an order in which they can be made."""

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Any

from rulebridge._support.diagnostics import quote
from rulebridge._support.xmltree import Element

_BASE_TYPES = {"Any", "boolean", "date", "number", "string"}
_HIT_POLICIES = {
    *("FIRST", "UNIQUE", "ANY", "PRIORITY", "RULE ORDER", "COLLECT"),
    *("COLLECT SUM", "COLLECT MIN", "COLLECT MAX", "COLLECT COUNT"),
}


class UnreadableError(Exception):
    """The file is not DMN, or uses a part of it that is not supported."""


def plan(root: Element, namespace: str, label: str, name: str) -> dict[str, Any]:
    """The inputs and decisions that lead to the decision of this label or name, which is last."""
    if root.tag != "definitions" or not namespace.endswith("/MODEL/"):
        raise UnreadableError("the file is not DMN 1.2 or later")
    for element in root.walk():
        if "feel" not in (language := element.get("expressionLanguage", "feel")).lower():
            raise UnreadableError(f"the language {quote(language)} is not supported")
    decisions = root.findall("decision")
    found = [d for d in decisions if d.get("label") == label]
    found = found or [d for d in decisions if d.get("name") == name]
    if len(found) != 1:
        raise UnreadableError(f"the file must have one decision called {quote(name)}")
    nodes = {f"#{node.get('id')}": node for node in [*decisions, *root.findall("inputData")]}
    items = {item.get("name"): item for item in root.findall("itemDefinition")}
    needs: dict[Element, list[Element]] = {}
    while found:
        if (node := found.pop()) not in needs:
            needs[node] = _needed(node, nodes)
            found += needs[node]
    try:
        order = list(TopologicalSorter(needs).static_order())
    except CycleError:
        raise UnreadableError("its decisions need each other in a circle") from None
    return {
        "inputs": [_variable(node, items) for node in order if node not in decisions],
        "decisions": [
            {
                **_variable(node, items),
                "scope": [other.get("name") for other in needs[node]],
                **_logic(node, items),
            }
            for node in order
            if node in decisions
        ],
    }


def _needed(node: Element, nodes: Mapping[str, Element]) -> list[Element]:
    if node.find("knowledgeRequirement") is not None:
        raise UnreadableError("business knowledge models and decision services are not supported")
    required = (link for each in node.findall("informationRequirement") for link in each.children)
    links = [link.get("href") for link in required if link.get("href")]
    for link in links:
        if link not in nodes:
            raise UnreadableError(f"{quote(link)} is needed, and is not in the file")
    return [nodes[link] for link in links]


def _variable(node: Element, items: Mapping[str, Element]) -> dict[str, Any]:
    declared = _type(node.find("variable"), items)
    return {"name": node.get("name"), "label": node.get("label"), **declared}


def _type(typed: Element | None, items: Mapping[str, Element], *limits: str) -> dict[str, Any]:
    """A base type, and the unary tests that a value must pass."""
    name = "Any" if typed is None else typed.get("typeRef", "Any")
    allowed, left = list(limits), dict(items)
    while (item := left.pop(name, None)) is not None:
        if item.get("isCollection") == "true" or item.find("typeRef") is None:
            break
        allowed += _texts(item, "allowedValues")
        name = item.findtext("typeRef").strip()
    if name not in _BASE_TYPES:
        raise UnreadableError(f"the type {quote(name)} is not supported")
    return {"type": name, "allowed": allowed}


def _logic(decision: Element, items: Mapping[str, Element]) -> dict[str, Any]:
    name = quote(decision.get("name"))
    if expressions := _texts(decision, "literalExpression"):
        return {"expression": expressions[0]}
    table = decision.find("decisionTable")
    if table is None:
        raise UnreadableError(f"{name} is neither a decision table nor a literal expression")
    policy = f"{table.get('hitPolicy', 'UNIQUE')} {table.get('aggregation')}".strip()
    if policy not in _HIT_POLICIES:
        raise UnreadableError(f"the hit policy {policy} of {name} is not supported")
    outputs = table.findall("output")
    if len(outputs) != 1:
        raise UnreadableError(f"{name} has {len(outputs)} output columns; only one is supported")
    columns = [
        {
            "expression": "".join(_texts(column, "inputExpression")),
            **_type(column.find("inputExpression"), items, *_texts(column, "inputValues")),
        }
        for column in table.findall("input")
    ]
    rules = []
    for number, rule in enumerate(table.findall("rule"), start=1):
        entries, results = _texts(rule, "inputEntry"), _texts(rule, "outputEntry")
        if (len(entries), len(results)) != (len(columns), 1):
            raise UnreadableError(f"row {number} of {name} does not have a cell for each column")
        rules.append({"entries": entries, "result": results[0], "name": rule.get("label") or None})
    ranking = _texts(outputs[0], "outputValues")
    if policy == "PRIORITY" and not ranking:
        raise UnreadableError(f"{name} has the hit policy PRIORITY, and lists no output values")
    return {
        "policy": policy,
        "columns": columns,
        "rules": rules,
        "output": _type(outputs[0], items, *ranking),
        "ranking": next(iter(ranking), None),
        "fallback": next(iter(_texts(outputs[0], "defaultOutputEntry")), "null"),
    }


def _texts(parent: Element, tag: str) -> list[str]:
    return [child.findtext("text") for child in parent.findall(tag)]

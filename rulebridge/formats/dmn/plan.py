"""The decisions of a DMN file as plain data, for the script that runs them in feelin."""

from collections.abc import Iterable, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Any

from rulebridge._support.diagnostics import quote
from rulebridge._support.xmltree import Element
from rulebridge.formats.reading.hit_policies import NAMES

_BASE_TYPES = {"Any", "boolean", "date", "number", "string"}
_HIT_POLICIES = set(NAMES.values()) - {"OUTPUT ORDER"}
#: The most levels of structures and collections in a type.
_DEEPEST = 3


class Unsupported(Exception):
    """The file is not DMN, or uses a part of it that is not supported."""


class DmnFile:
    def __init__(self, root: Element, namespace: str) -> None:
        if root.tag != "definitions" or not namespace.endswith("/MODEL/"):
            raise Unsupported("the file is not DMN 1.2 or later")
        for element in root.walk():
            language = element.get("expressionLanguage", "feel")
            if "feel" not in language.lower():
                raise Unsupported(f"the language {quote(language)} is not supported")
        decisions = root.findall("decision")
        self._nodes = {f"#{own.get('id')}": own for own in [*decisions, *root.findall("inputData")]}
        self._items = {item.get("name"): item for item in root.findall("itemDefinition")}
        self._called: dict[tuple[str, str], list[Element]] = {}
        for decision in decisions:
            for key in ("label", "name"):
                self._called.setdefault((key, decision.get(key)), []).append(decision)

    def decision(self, label: str, name: str) -> Element | None:
        """The one decision that has this label or, failing that, this name."""
        found = self._called.get(("label", label)) or self._called.get(("name", name), [])
        return found[0] if len(found) == 1 else None

    def plan(self, wanted: Iterable[Element]) -> dict[str, Any]:
        """These decisions and all that they need, each after those that it needs."""
        waiting, needs = list(wanted), dict[Element, list[Element]]()
        while waiting:
            node = waiting.pop()
            if node not in needs:
                needs[node] = _needed(node, self._nodes)
                waiting += needs[node]
        try:
            order = list(TopologicalSorter(needs).static_order())
        except CycleError:
            raise Unsupported("its decisions need each other in a circle") from None
        inputs, decisions = [], []
        for node in order:
            variable = _variable(node, self._items)
            if node.tag == "inputData":
                inputs.append(variable)
            else:
                scope = [other.get("name") for other in needs[node]]
                decisions.append({**variable, "scope": scope, **_logic(node, self._items)})
        return {"inputs": inputs, "decisions": decisions}


def _needed(node: Element, nodes: Mapping[str, Element]) -> list[Element]:
    if node.find("knowledgeRequirement") is not None:
        raise Unsupported("business knowledge models and decision services are not supported")
    required = (link for each in node.findall("informationRequirement") for link in each.children)
    links = [link.get("href") for link in required if link.get("href")]
    for link in links:
        if link not in nodes:
            raise Unsupported(f"{quote(link)} is needed, and is not in the file")
    return [nodes[link] for link in links]


def _variable(node: Element, items: Mapping[str, Element]) -> dict[str, Any]:
    declared = _type(node.find("variable"), items)
    return {"name": node.get("name"), "label": node.get("label"), **declared}


def _type(typed: Element | None, items: Mapping[str, Element], *limits: str) -> dict[str, Any]:
    name = "Any" if typed is None else typed.get("typeRef", "Any")
    return _resolved(name, items, list(limits), 0)


def _resolved(
    name: str, items: Mapping[str, Element], allowed: list[str], depth: int
) -> dict[str, Any]:
    """A base type and the unary tests that a value must pass, or a list or context of such."""
    visited = set()
    while name in items and name not in visited and depth < _DEEPEST:
        visited.add(name)
        item, members = items[name], items[name].findall("itemComponent")
        base, limits = item.findtext("typeRef").strip() or "Any", _texts(item, "allowedValues")
        is_list = item.get("isCollection") == "true"
        if members:
            types = {own.get("name"): own.findtext("typeRef").strip() or "Any" for own in members}
            parts = {key: _resolved(own, items, [], depth + 1) for key, own in types.items()}
            inner = {"type": "context", "allowed": [], "members": parts}
        elif is_list:
            inner = _resolved(base, items, limits, depth + 1)
        else:
            name, allowed = base, [*allowed, *limits]
            continue
        return {"type": "list", "allowed": [], "item": inner} if is_list else inner
    if name not in _BASE_TYPES:
        raise Unsupported(f"the type {quote(name)} is not supported")
    return {"type": name, "allowed": allowed}


def _logic(decision: Element, items: Mapping[str, Element]) -> dict[str, Any]:
    name = quote(decision.get("name"))
    if expressions := _texts(decision, "literalExpression"):
        return {"expression": expressions[0]}
    table = decision.find("decisionTable")
    if table is None:
        raise Unsupported(f"{name} is neither a decision table nor a literal expression")
    policy = f"{table.get('hitPolicy', 'UNIQUE')} {table.get('aggregation')}".strip()
    if policy not in _HIT_POLICIES:
        raise Unsupported(f"the hit policy {policy} of {name} is not supported")
    outputs = table.findall("output")
    if len(outputs) != 1 and (not outputs or policy == "PRIORITY" or table.get("aggregation")):
        raise Unsupported(f"{name} has {len(outputs)} output columns, where {policy} takes one")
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
        if (len(entries), len(results)) != (len(columns), len(outputs)):
            raise Unsupported(f"row {number} of {name} does not have a cell for each column")
        rules.append({"entries": entries, "results": results, "name": rule.get("label") or None})
    ranking = _texts(outputs[0], "outputValues")
    if policy == "PRIORITY" and not ranking:
        raise Unsupported(f"{name} has the hit policy PRIORITY, and lists no output values")
    return {
        "policy": policy,
        "columns": columns,
        "rules": rules,
        "outputs": [
            {"name": own.get("name"), **_type(own, items, *_texts(own, "outputValues"))}
            for own in outputs
        ],
        "ranking": ranking[0] if ranking else None,
        "defaults": ["".join(_texts(own, "defaultOutputEntry")) for own in outputs],
    }


def _texts(parent: Element, tag: str) -> list[str]:
    return [child.findtext("text") for child in parent.findall(tag)]

"""DMN with feelin, which evaluates FEEL. Walking the decisions and tables is our part."""

import json
import math
import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

from rulebridge._support.diagnostics import quote
from rulebridge._support.templating import render
from rulebridge._support.xmltree import Element
from rulebridge.formats.dmn.writer import Names
from rulebridge.formats.running.engine import Answer, Engine, Row, parsed, sendable
from rulebridge.model import Model, Value


class Feelin(Engine):
    title = "feelin"
    install = "install Node.js 20 or later, and run `npm install --global feelin@8`"

    def lacks(self) -> str | None:
        if not shutil.which("node"):
            return "Node.js"
        if self._package is None:
            return "the npm package feelin"
        manifest = (self._package / "package.json").read_text("utf-8", "replace")
        version = re.search(r'"version"\s*:\s*"(\d+)\.(\d+)', manifest)
        recent = version and tuple(map(int, version.groups())) >= (8, 2)
        return None if recent else f"feelin 8.2 or later (in place of {self._package})"

    @cached_property
    def _package(self) -> Path | None:
        return npm_package("feelin")

    def start(self) -> None:
        (self.folder / "driver.mjs").write_text(render("engines/feelin.j2"), "utf-8")

    def moment(self, timestamp: datetime) -> Value:
        return timestamp.date()

    def execute(self, model: Model, code: str, rows: Sequence[Row]) -> list[Answer]:
        names = Names(model)
        try:
            job = plan(*parsed(code, self), model.target.name, names.target)
        except UnreadableError as error:
            raise self.failure(error) from None
        attributes = {variable: name for name, variable in names.attribute.items()}
        for each in job["inputs"]:
            name = each["label"] if each["label"] in model.attribute else each["name"]
            name = name if name in model.attribute else attributes.get(name)
            if name is None:
                raise self.failure(f"the input {quote(str(each['name']))} is not an attribute")
            each["values"] = [_sent(row.get(name), each["type"]) for row in rows]
        request = json.dumps({**job, "size": len(rows)})
        done = self.call("node", "driver.mjs", str(self._package), stdin=request)
        # A double such as 1e20 is written without a point, and is not that whole number.
        replies = json.loads(done.stdout, parse_int=lambda digits: sendable(int(digits)))
        return [Answer(**reply) for reply in replies]


def npm_package(name: str) -> Path | None:
    """The folder of an installed package."""
    folders = (modules / name for modules in _module_folders())
    return next((each.resolve() for each in folders if (each / "package.json").is_file()), None)


def _module_folders() -> Iterator[Path]:
    yield from (folder / "node_modules" for folder in (Path.cwd(), *Path.cwd().parents))
    yield from map(Path, filter(None, os.environ.get("NODE_PATH", "").split(os.pathsep)))
    if npm := shutil.which("npm"):
        with suppress(OSError, subprocess.SubprocessError):
            root = subprocess.check_output(
                [npm, "root", "--global", "--no-update-notifier", "--logs-max=0"],
                stderr=subprocess.DEVNULL,
                timeout=60,
            )
            yield Path(os.fsdecode(root.strip()))


def _sent(value: Value | None, declared: str) -> Any:
    """FEEL has no NaN, and only a string can be empty, so a caller has to pass those as null."""
    if isinstance(value, date):
        return {"date": str(value)}
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else {"sign": math.copysign(1, value)}
    return None if value == "" and declared not in ("string", "Any") else sendable(value)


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

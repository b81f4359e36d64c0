"""DMN with feelin, which evaluates FEEL. The driver script walks the decisions and tables."""

import json
import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

from rulebridge._support.diagnostics import quote
from rulebridge._support.templating import render
from rulebridge._support.xmltree import Element
from rulebridge.formats.dmn.writer import Names
from rulebridge.formats.reading.hit_policies import NAMES
from rulebridge.formats.running.engine import Answer, Engine, json_cell
from rulebridge.model import Model, Row, Value

_BASE_TYPES = {"Any", "boolean", "date", "number", "string"}
_HIT_POLICIES = set(NAMES.values()) - {"OUTPUT ORDER"}


class _Unsupported(Exception):
    """The file is not DMN, or uses a part of it that is not supported."""


class Feelin(Engine):
    title = "feelin"
    install = "install Node.js 20 or later, and run `npm install --global feelin@8`"
    largest_integer = 2**53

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
        self.write_files({"driver.mjs": render("engines/feelin.j2")})

    def passed_timestamp(self, timestamp: datetime) -> Value:
        return timestamp.date()

    def execute(self, model: Model, code: str, rows: Sequence[Row]) -> list[Answer]:
        names = Names(model)
        root, namespace = self.read_xml(code)
        try:
            job = _plan(root, namespace, model.target.name, names.target)
        except _Unsupported as error:
            raise self.failure(error) from None
        attribute_of = {variable: name for name, variable in names.attribute.items()}
        for given in job["inputs"]:
            candidates = given["label"], given["name"], attribute_of.get(given["name"])
            name = next((name for name in candidates if name in model.attribute), None)
            if name is None:
                raise self.failure(f"the input {quote(given['name'])} is not an attribute")
            given["values"] = [_sent(row.get(name), given["type"]) for row in rows]
        request = json.dumps({**job, "size": len(rows)})
        done = self.call("node", "driver.mjs", str(self._package), stdin=request)
        return [Answer(**reply) for reply in self.read_json(done.stdout)]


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
    if value != value or (value == "" and declared not in ("string", "Any")):
        return None
    return json_cell(value)


def _plan(root: Element, namespace: str, label: str, name: str) -> dict[str, Any]:
    """The decision of this label or name and all that it needs, as plain data for the driver.

    Each decision comes after those that it needs.
    """
    if root.tag != "definitions" or not namespace.endswith("/MODEL/"):
        raise _Unsupported("the file is not DMN 1.2 or later")
    for element in root.walk():
        language = element.get("expressionLanguage", "feel")
        if "feel" not in language.lower():
            raise _Unsupported(f"the language {quote(language)} is not supported")
    decisions = root.findall("decision")
    found = [d for d in decisions if d.get("label") == label]
    found = found or [d for d in decisions if d.get("name") == name]
    if len(found) != 1:
        raise _Unsupported(f"the file must have one decision called {quote(name)}")
    nodes = {f"#{node.get('id')}": node for node in [*decisions, *root.findall("inputData")]}
    items = {item.get("name"): item for item in root.findall("itemDefinition")}
    needs: dict[Element, list[Element]] = {}
    while found:
        node = found.pop()
        if node not in needs:
            needs[node] = _needed(node, nodes)
            found += needs[node]
    try:
        order = list(TopologicalSorter(needs).static_order())
    except CycleError:
        raise _Unsupported("its decisions need each other in a circle") from None
    inputs = [_variable(node, items) for node in order if node not in decisions]
    steps = []
    for node in order:
        if node in decisions:
            scope = [other.get("name") for other in needs[node]]
            steps.append({**_variable(node, items), "scope": scope, **_logic(node, items)})
    return {"inputs": inputs, "decisions": steps}


def _needed(node: Element, nodes: Mapping[str, Element]) -> list[Element]:
    if node.find("knowledgeRequirement") is not None:
        raise _Unsupported("business knowledge models and decision services are not supported")
    required = (link for each in node.findall("informationRequirement") for link in each.children)
    links = [link.get("href") for link in required if link.get("href")]
    for link in links:
        if link not in nodes:
            raise _Unsupported(f"{quote(link)} is needed, and is not in the file")
    return [nodes[link] for link in links]


def _variable(node: Element, items: Mapping[str, Element]) -> dict[str, Any]:
    declared = _type(node.find("variable"), items)
    return {"name": node.get("name"), "label": node.get("label"), **declared}


def _type(typed: Element | None, items: Mapping[str, Element], *limits: str) -> dict[str, Any]:
    """A base type, and the unary tests that a value must pass."""
    name = "Any" if typed is None else typed.get("typeRef", "Any")
    allowed, unvisited = list(limits), dict(items)
    while name in unvisited:
        item = unvisited.pop(name)
        if item.get("isCollection") == "true" or item.find("typeRef") is None:
            break
        allowed += _texts(item, "allowedValues")
        name = item.findtext("typeRef").strip()
    if name not in _BASE_TYPES:
        raise _Unsupported(f"the type {quote(name)} is not supported")
    return {"type": name, "allowed": allowed}


def _logic(decision: Element, items: Mapping[str, Element]) -> dict[str, Any]:
    name = quote(decision.get("name"))
    if expressions := _texts(decision, "literalExpression"):
        return {"expression": expressions[0]}
    table = decision.find("decisionTable")
    if table is None:
        raise _Unsupported(f"{name} is neither a decision table nor a literal expression")
    policy = f"{table.get('hitPolicy', 'UNIQUE')} {table.get('aggregation')}".strip()
    if policy not in _HIT_POLICIES:
        raise _Unsupported(f"the hit policy {policy} of {name} is not supported")
    outputs = table.findall("output")
    if len(outputs) != 1:
        raise _Unsupported(f"{name} has {len(outputs)} output columns; only one is supported")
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
            raise _Unsupported(f"row {number} of {name} does not have a cell for each column")
        rules.append({"entries": entries, "result": results[0], "name": rule.get("label") or None})
    ranking = _texts(outputs[0], "outputValues")
    if policy == "PRIORITY" and not ranking:
        raise _Unsupported(f"{name} has the hit policy PRIORITY, and lists no output values")
    return {
        "policy": policy,
        "columns": columns,
        "rules": rules,
        "output": _type(outputs[0], items, *ranking),
        "ranking": ranking[0] if ranking else None,
        "fallback": next(iter(_texts(outputs[0], "defaultOutputEntry")), "null"),
    }


def _texts(parent: Element, tag: str) -> list[str]:
    return [child.findtext("text") for child in parent.findall(tag)]

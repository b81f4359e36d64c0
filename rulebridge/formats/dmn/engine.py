"""DMN with feelin, which evaluates FEEL. The driver script walks the decisions and tables."""

import json
import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from rulebridge._support.diagnostics import quote
from rulebridge._support.templating import render
from rulebridge._support.xmltree import Element
from rulebridge.formats.dmn.plan import DmnFile, Unsupported
from rulebridge.formats.dmn.writer.feel import Feel
from rulebridge.formats.running.engine import Answer, Engine, json_cell
from rulebridge.model import Model, Row, Value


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
        write = Feel(model)
        root, namespace = self.read_xml(code)
        try:
            file = DmnFile(root, namespace)
            places = _places(file, write)
            probability = _probability(file, write)
            wanted = [place.decision for place in places.values()]
            job = file.plan([*wanted, probability] if probability else wanted)
        except Unsupported as error:
            raise self.failure(error) from None
        attribute_of = {write.names.word[name]: name for name in model.attribute}
        for given in job["inputs"]:
            candidates = given["label"], given["name"], attribute_of.get(given["name"])
            name = next((name for name in candidates if name in model.attribute), None)
            if name is None:
                raise self.failure(f"the input {quote(given['name'])} is not an attribute")
            given["values"] = [_sent(row.get(name), given["type"]) for row in rows]
        main = places[model.chain.main.name].decision
        request = json.dumps({**job, "main": main.get("name"), "size": len(rows)})
        done = self.call("node", "driver.mjs", str(self._package), stdin=request)
        replies = self.read_json(done.stdout)
        return [_answer(model, reply, places, probability) for reply in replies]


@dataclass(frozen=True)
class _Place:
    """Where a file gives a let, a target or an output."""

    decision: Element
    #: Its name in the decision's result, if that has several outputs.
    member: str
    is_list: bool

    def value(self, results: Mapping[str, Any]) -> Any:
        result = results[self.decision.get("name")]
        if isinstance(result, list):
            return [self._member_of(item) for item in result]
        # DMN has null for a table in which no row matches.
        return [] if result is None and self.is_list else self._member_of(result)

    def _member_of(self, result: Any) -> Any:
        return result.get(self.member, result) if isinstance(result, dict) else result


def _places(file: DmnFile, write: Feel) -> dict[str, _Place]:
    """For each result that the file has. It must have the main one."""
    chain, word, places = write.chain, write.names.word, {}
    for name in chain.results:
        giver = chain.giver[name].name
        if decision := file.decision(str(giver), word[giver]):
            table = decision.find("decisionTable")
            outputs = table.findall("output") if table else []
            labelled = (own.get("name") for own in outputs if own.get("label") == str(name))
            places[name] = _Place(
                decision, next(labelled, word[name]), chain.attribute[name].is_list
            )
        elif name == chain.main.name:
            raise Unsupported(f"the file must have one decision called {quote(word[name])}")
    return places


def _probability(file: DmnFile, write: Feel) -> Element | None:
    """The decision for the main one's `probability` line. The file must have that too."""
    main = write.chain.main
    if main.probability is None:
        return None
    label = write.event(main.name, main.probability.label)
    if decision := file.decision(label, label):
        return decision
    raise Unsupported(f"the file must have one decision with the label {quote(label)}")


def _answer(
    model: Model,
    reply: Mapping[str, Any],
    places: Mapping[str, _Place],
    probability: Element | None,
) -> Answer:
    if "error" in reply:
        return Answer(error=reply["error"])
    results, shares = reply["results"], None
    values = {str(name): place.value(results) for name, place in places.items()}
    share = results[probability.get("name")] if probability else None
    if model.probability and isinstance(share, int | float):
        own = model.probability.label
        shares = {label: share if label == own else 1 - share for label in model.target.classes}
    rule = reply["rules"] if model.policy.is_collecting else reply["rule"]
    label = values[model.name]
    return Answer(label, rule, shares, None, None if model.is_classifier else values)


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

"""DMN with feelin, which evaluates FEEL. Walking the decisions and tables is our part."""

import json
import math
import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from rulebridge._support.diagnostics import quote
from rulebridge._support.templating import render
from rulebridge.formats.dmn.decisions import UnreadableError, plan
from rulebridge.formats.dmn.writer import Names
from rulebridge.formats.running.engine import Answer, Engine, Row
from rulebridge.formats.running.markup import parsed, sendable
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

"""Exporters: a `Model` as code for another engine.

A target is a `Writer` that spells conditions, a template that lays the file out, and a line in
`TARGETS`.
"""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from rulebridge.ast import Model
from rulebridge.diagnostics import RulebridgeError, choose, listing, quote
from rulebridge.exporters.clips import export_clips
from rulebridge.exporters.prolog import export_prolog
from rulebridge.exporters.python import export_python
from rulebridge.exporters.sql import export_sql

TARGETS: Mapping[str, Callable[..., str]] = {
    "sql": export_sql,
    "python": export_python,
    "prolog": export_prolog,
    "clips": export_clips,
}


def export(model: Model, target: str, options: Mapping[str, Any]) -> str:
    exporter = choose(target, TARGETS, "export target")
    _, *known = inspect.signature(exporter).parameters
    for option in options:
        if option not in known:
            raise RulebridgeError(
                f"the {target} export has no option {quote(option)}",
                f"its options are {listing(map(quote, known))}" if known else "leave it out",
            )
    return exporter(model, **options)

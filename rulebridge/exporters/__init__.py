"""Exporters: a `Model` as code for another engine.

A target is a `Writer` that spells conditions, a template that lays the file out, and a line in
`TARGETS`.
"""

import inspect
from collections.abc import Callable, Mapping
from pkgutil import resolve_name
from typing import Any

from rulebridge.ast import Model
from rulebridge.ast.privacy import without_private_values
from rulebridge.diagnostics import RulebridgeError, choose, listing, quote

#: Each target's function, which is imported on use. Its keyword arguments are the options.
TARGETS: Mapping[str, str] = {
    "sql": "sql:export_sql",
    "python": "python:export_python",
    "javascript": "javascript:export_javascript",
    "prolog": "prolog:export_prolog",
    "clips": "clips:export_clips",
    "pmml": "pmml:export_pmml",
    "dmn": "dmn:export_dmn",
    "xlsx": "xlsx:export_xlsx",
}


def export(model: Model, target: str | None, options: Mapping[str, Any]) -> str | bytes:
    home = choose(target, TARGETS, "export target")
    exporter: Callable[..., str | bytes] = resolve_name(f"{__name__}.{home}")
    _, *known = inspect.signature(exporter).parameters
    for option in options:
        if option not in known:
            raise RulebridgeError(
                f"the {target} export has no option {quote(option)}",
                f"its options are {listing(map(quote, known))}" if known else "leave it out",
            )
    return exporter(without_private_values(model), **options)

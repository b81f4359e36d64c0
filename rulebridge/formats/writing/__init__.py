"""What writers share. A `Writer` spells conditions, and a template lays the file out."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from rulebridge._support.diagnostics import RulebridgeError, choose, listing, quote
from rulebridge.formats import WRITABLE, resolve
from rulebridge.model import Model
from rulebridge.model.privacy import without_private_values


def export(model: Model, target: str | None, options: Mapping[str, Any]) -> str | bytes:
    format = choose(target, WRITABLE, "export target")
    exporter: Callable[..., str | bytes] = resolve(format.writer)
    _, *known = inspect.signature(exporter).parameters
    for option in options:
        if option not in known:
            raise RulebridgeError(
                f"the {target} export has no option {quote(option)}",
                f"its options are {listing(map(quote, known))}" if known else "leave it out",
            )
    return exporter(without_private_values(model), **options)

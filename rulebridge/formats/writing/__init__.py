"""What writers share. A `Writer` spells conditions, and a template lays the file out."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import PurePath
from typing import Any

from rulebridge._support.diagnostics import RulebridgeError, choose, listing, quote
from rulebridge._support.files import PathLike
from rulebridge._support.garbage_collection import collector_paused
from rulebridge.analysis.reason_steps import with_reasons
from rulebridge.formats import WRITABLE, resolve, target_of
from rulebridge.model import Model
from rulebridge.model.privacy import without_private_values


def export(
    model: Model, target: str | None, options: Mapping[str, Any], output: PathLike | None = None
) -> str | bytes:
    """`output` is the file that the export is meant for."""
    format = choose(target, WRITABLE, "export target")
    if format.is_named_after_file and output is not None and target_of(output) == target:
        options = {"name": PurePath(output).stem, **options}
    exporter: Callable[..., str | bytes] = resolve(format.writer)
    known = [*list(inspect.signature(exporter).parameters)[1:], "reasons"]
    for option in options:
        if option not in known:
            raise RulebridgeError(
                f"the {target} export has no option {quote(option)}",
                f"its options are {listing(map(quote, known))}",
            )
    model, options = with_reasons_if_asked(model, target, options)
    if not format.support.covers(model):
        model = replace(model, policy=model.policy_in_effect)
    others = [
        name
        for name, other in WRITABLE.items()
        if other.support.covers(model) and (model.is_classifier or not other.takes_few_bases)
    ]
    advice = f"export to {listing(others)} instead" if others else None
    format.support.require(model, f"the {target} export", advice)
    with collector_paused():
        return exporter(without_private_values(model), **options)


def with_reasons_if_asked(
    model: Model, target: str | None, options: Mapping[str, Any]
) -> tuple[Model, dict[str, Any]]:
    """The model that the option `reasons` makes of this one, and the other options."""
    others = {name: value for name, value in options.items() if name != "reasons"}
    if options.get("reasons") is None:
        return model, others
    model = with_reasons(model, options["reasons"])
    if target in WRITABLE and WRITABLE[target].takes_few_bases:
        raise RulebridgeError(
            f"the {target} export cannot hold the steps that rank reasons",
            "leave out `reasons`, or choose another format",
        )
    if target == "sql" and not options.get("table"):
        raise RulebridgeError(
            "the option `reasons` needs a whole query, and so a table to select from",
            "add `--table NAME` (`table=` in Python)",
        )
    return model, others

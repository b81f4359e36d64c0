"""What readers share. A reader builds a `Model` with a `Draft`, and never runs its file."""

from rulebridge._support.diagnostics import RulebridgeError, choose
from rulebridge._support.garbage_collection import collector_paused
from rulebridge.formats import READABLE, resolve
from rulebridge.formats.reading.source import Source
from rulebridge.model import Model

__all__ = ["Source", "read"]


def read(source: Source, format: str) -> Model:
    known = choose(format, READABLE, "format")
    reader = resolve(known.reader)
    try:
        with collector_paused():
            model: Model = reader(source)
    except RecursionError:
        raise RulebridgeError(
            f"{source.filename} is nested too deeply to be read", "flatten it into a list of rules"
        ) from None
    return model

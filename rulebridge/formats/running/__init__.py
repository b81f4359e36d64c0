"""What engines share. An `Engine` runs an export, and imports its driver when it starts."""

from rulebridge._support.diagnostics import choose
from rulebridge.formats import ENGINES, resolve
from rulebridge.formats.running.engine import Answer, Engine, EngineError, MissingEngineError, Row

__all__ = ["Answer", "Engine", "EngineError", "MissingEngineError", "Row", "find"]


def find(target: str, name: str | None = None) -> Engine:
    """The named engine, or the first one for `target` that is installed. It is not yet started."""
    homes = choose(target, ENGINES, "export target")
    wanted = homes.values() if name is None else [choose(name, homes, f"{target} engine")]
    engines: list[Engine] = [resolve(home)() for home in wanted]
    return next((each for each in engines if not each.lacks()), engines[0])

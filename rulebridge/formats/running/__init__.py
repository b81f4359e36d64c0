"""What engines share. An `Engine` runs an export, and imports its driver when it starts."""

from rulebridge._support.diagnostics import choose
from rulebridge.formats import ENGINES, resolve
from rulebridge.formats.running.engine import Answer, Engine, EngineError, MissingEngineError

__all__ = ["Answer", "Engine", "EngineError", "MissingEngineError", "find"]


def find(target: str, name: str | None = None) -> Engine:
    """The named engine, or the first one for `target` that is installed. It is not yet started."""
    by_name = choose(target, ENGINES, "export target")
    wanted = by_name.values() if name is None else [choose(name, by_name, f"{target} engine")]
    engines: list[Engine] = [resolve(path)() for path in wanted]
    return next((engine for engine in engines if not engine.lacks()), engines[0])

"""Running rules on a table: the one reference meaning, which every export must equal."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from rulebridge.runtime.decide import decide, tally

if TYPE_CHECKING:
    from rulebridge.runtime.decisions import Decisions
    from rulebridge.runtime.scores import Evaluation, evaluate

__all__ = ["Decisions", "Evaluation", "decide", "evaluate", "tally"]

# These load pandas, which explaining one row can do without.
_HOMES = {"Decisions": "decisions", "Evaluation": "scores", "evaluate": "scores"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

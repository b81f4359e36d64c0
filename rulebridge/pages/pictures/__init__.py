"""Pictures of a concept lattice, and their file formats."""

from pathlib import Path

from rulebridge._support.diagnostics import RulebridgeError
from rulebridge._support.files import PathLike

#: By default, the most concepts in a picture. More are hard to read.
DRAWN_NODES = 100
_SUFFIXES = {".svg": "svg", ".dot": "dot", ".gv": "dot", ".graphml": "graphml"}


def format_of(path: PathLike) -> str:
    if (suffix := Path(path).suffix.lower()) not in _SUFFIXES:
        raise RulebridgeError(
            f"the name {path} does not say which format to write",
            "end it with .svg, .dot, .gv or .graphml",
        )
    return _SUFFIXES[suffix]

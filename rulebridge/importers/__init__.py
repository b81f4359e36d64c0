"""Importers: code, sheets and other tools' models as a `Model`. Reading never runs a file.

A format is a function from a `Source` to a `Model`, which it builds with a `Draft`, and a line in
`FORMATS`.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import PurePath
from pkgutil import resolve_name

from rulebridge.ast import Model
from rulebridge.collector import collector_paused
from rulebridge.diagnostics import RulebridgeError, choose
from rulebridge.importers.source import Source

__all__ = ["FORMATS", "RULE_TEXT", "Source", "format_of", "read", "require_rule_text_name"]

RULE_TEXT = "rules"


@dataclass(frozen=True)
class Format:
    #: The function, which is imported on use.
    home: str
    suffixes: tuple[str, ...] = ()
    #: What gives the format away in a file with some other suffix. Rule text must not match it.
    signature: str | None = None
    binary: bool = False


FORMATS: Mapping[str, Format] = {
    "sql": Format("sql:read_sql", (".sql",)),
    "python": Format("python:read_python", (".py",)),
    "prolog": Format("prolog:read_prolog", (".pl", ".pro", ".prolog")),
    "clips": Format("clips:read_clips", (".clp",)),
    "pmml": Format("pmml:read_pmml", (".pmml",), r"\A\s*<(?s:.*?)<?PMML\b"),
    "dmn": Format("dmn:read_dmn", (".dmn",), r"\A\s*<(?s:.*?)definitions\b"),
    "xlsx": Format("xlsx:read_xlsx", (".xlsx", ".xlsm"), binary=True),
    "weka": Format("weka:read_weka", (), r"^(JRIP rules:|PART decision list|J48 (un)?pruned tree)"),
    "sklearn": Format("tree_text:read_tree_text", (), r"^\|-+ "),
    "wittgenstein": Format("wittgenstein:read_wittgenstein", (), r"\A\s*(<Ruleset )?\[\["),
}


def format_of(filename: str, text: str = "") -> str:
    """The format that a file's suffix names or, failing that, its text shows."""
    suffix = PurePath(filename).suffix.lower()
    named = (name for name, format in FORMATS.items() if suffix in format.suffixes)
    lines = text.replace("\r", "\n")
    shown = (
        name
        for name, format in FORMATS.items()
        if format.signature and suffix != ".rules" and re.search(format.signature, lines, re.M)
    )
    return next(named, None) or next(shown, RULE_TEXT)


def require_rule_text_name(path: object) -> None:
    """Rule text must not replace the workbook or the code that it was read from."""
    if (format := format_of(str(path))) != RULE_TEXT:
        raise RulebridgeError(
            f"{path} is named as {format}, but would hold rule text",
            "name it `.rules`; `export` writes other formats",
        )


def read(source: Source, format: str) -> Model:
    home = choose(format, FORMATS, "format").home
    reader: Callable[[Source], Model] = resolve_name(f"{__name__}.{home}")
    try:
        with collector_paused():
            return reader(source)
    except RecursionError:
        raise RulebridgeError(
            f"{source.filename} is nested too deeply to be read", "flatten it into a list of rules"
        ) from None

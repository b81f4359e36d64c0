"""Other languages and files. A format's folder holds its writer, its reader and its engines.

The folders `writing`, `reading` and `running` hold what those share.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import PurePath
from pkgutil import resolve_name
from typing import Any

from rulebridge._support.diagnostics import RulebridgeError
from rulebridge._support.files import PathLike
from rulebridge.model import ALL, CLOSEST, FIRST, SUM, VOTE, Support

RULE_TEXT = "rules"


@dataclass(frozen=True)
class Format:
    """Code is named as `module:name` within this package, and is imported on use."""

    #: What its writer can handle.
    support: Support
    suffixes: tuple[str, ...] = ()
    #: A function from a `Model` to the file's content. Its keyword arguments are the options.
    writer: str | None = None
    #: A function from a `Source` to a `Model`.
    reader: str | None = None
    #: Subclasses of `Engine`, the preferred one first. An SQL engine has its dialect's name.
    engines: Mapping[str, str] = field(default_factory=dict)
    #: What gives the format away in a file with some other suffix. Rule text must not match it.
    signature: str | None = None
    binary: bool = False
    #: Whether its writer refuses most whole rule bases, each with a reason of its own.
    takes_few_bases: bool = False
    #: Whether the option `name` must agree with the name of the file, and so defaults to it.
    is_named_after_file: bool = False


_EVERYTHING = Support(policies=(FIRST, VOTE, CLOSEST, SUM, ALL), whole_bases=True)

FORMATS: Mapping[str, Format] = {
    "sql": Format(
        _EVERYTHING,
        (".sql",),
        writer="sql.writer:export_sql",
        reader="sql.reader:read_sql",
        engines={
            "sqlite": "sql.engines.sqlite:Sqlite",
            "duckdb": "sql.engines.duckdb:DuckDb",
            "postgres": "sql.engines.postgres:Postgres",
            "mysql": "sql.engines.mysql:MySql",
            "spark": "sql.engines.spark:Spark",
            "bigquery": "sql.engines.zetasql:ZetaSql",
        },
    ),
    "python": Format(
        _EVERYTHING,
        (".py",),
        writer="python.writer:export_python",
        reader="python.reader:read_python",
        engines={"python": "python.engine:Python"},
    ),
    "javascript": Format(
        _EVERYTHING,
        (".js", ".mjs"),
        writer="javascript.writer:export_javascript",
        engines={"node": "javascript.engine:Node"},
    ),
    "c": Format(_EVERYTHING, (".h",), writer="c.writer:export_c", engines={"cc": "c.engine:Cc"}),
    "java": Format(
        _EVERYTHING,
        (".java",),
        writer="java.writer:export_java",
        engines={"java": "java.engine:Jdk"},
        is_named_after_file=True,
    ),
    "prolog": Format(
        _EVERYTHING,
        (".pl", ".pro", ".prolog"),
        writer="prolog.writer:export_prolog",
        reader="prolog.reader:read_prolog",
        engines={"swipl": "prolog.engine:SwiProlog", "gprolog": "prolog.engine:GnuProlog"},
    ),
    "clips": Format(
        _EVERYTHING,
        (".clp",),
        writer="clips.writer:export_clips",
        reader="clips.reader:read_clips",
        engines={"clipspy": "clips.engine:ClipsPy", "clips": "clips.engine:ClipsShell"},
    ),
    "pmml": Format(
        _EVERYTHING,
        (".pmml",),
        writer="pmml.writer:export_pmml",
        reader="pmml.reader:read_pmml",
        engines={"jpmml": "pmml.engine:Jpmml"},
        signature=r"\A\s*<(?s:.*?)<?PMML\b",
        takes_few_bases=True,
    ),
    "dmn": Format(
        # FEEL's decimals round differently from doubles, so near ties of distances would differ.
        Support(policies=(FIRST, VOTE, SUM, ALL), whole_bases=True),
        (".dmn",),
        writer="dmn.writer:export_dmn",
        reader="dmn.reader:read_dmn",
        engines={"feelin": "dmn.engine:Feelin"},
        signature=r"\A\s*<(?s:.*?)definitions\b",
    ),
    "xlsx": Format(
        _EVERYTHING,
        (".xlsx", ".xlsm"),
        writer="xlsx.writer:export_xlsx",
        reader="xlsx.reader:read_xlsx",
        binary=True,
    ),
    "weka": Format(
        Support(policies=(FIRST,)),
        reader="weka:read_weka",
        signature=r"^(JRIP rules:|PART decision list|J48 (un)?pruned tree)",
    ),
    "sklearn": Format(
        Support(policies=(FIRST,)), reader="sklearn.tree_text:read_tree_text", signature=r"^\|-+ "
    ),
    "wittgenstein": Format(
        Support(policies=(FIRST,)),
        reader="wittgenstein:read_wittgenstein",
        signature=r"\A\s*(<Ruleset )?\[\[",
    ),
}

WRITABLE = {name: format for name, format in FORMATS.items() if format.writer}
READABLE = {name: format for name, format in FORMATS.items() if format.reader}
ENGINES = {name: format.engines for name, format in FORMATS.items() if format.engines}


def resolve(name: str | None) -> Any:
    """Import the code that a `Format` names."""
    return resolve_name(f"{__name__}.{name}")


def format_of(filename: str, text: str = "") -> str:
    """The readable format that a file's suffix names or, failing that, its text shows."""
    suffix = PurePath(filename).suffix.lower()
    for name, format in READABLE.items():
        if suffix in format.suffixes:
            return name
    if suffix != ".rules":
        lines = text.replace("\r", "\n")
        for name, format in READABLE.items():
            if format.signature and re.search(format.signature, lines, re.MULTILINE):
                return name
    return RULE_TEXT


def target_of(path: PathLike | None) -> str | None:
    """The export target that a file's suffix names."""
    suffix = PurePath(str(path)).suffix.lower()
    if suffix == ".xlsm":  # Excel refuses a plain workbook under the name of one with macros
        return None
    return next((name for name, format in WRITABLE.items() if suffix in format.suffixes), None)


def require_rule_text_name(path: object) -> None:
    """Rule text must not replace the workbook or the code that it was read from."""
    if (format := format_of(str(path))) != RULE_TEXT:
        raise RulebridgeError(
            f"{path} is named as {format}, but would hold rule text",
            "name it `.rules`; `export` writes other formats",
        )

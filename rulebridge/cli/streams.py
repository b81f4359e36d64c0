"""What commands share: common options, and writing a result."""

import glob
import json
import sys
from collections.abc import Callable
from functools import reduce
from typing import Any

import click

from rulebridge._support import files
from rulebridge._support.controls import visible
from rulebridge._support.diagnostics import RulebridgeError
from rulebridge.cli.messages import messages
from rulebridge.cli.terminal import Paint, is_terminal, paint_report, paint_rules, readable
from rulebridge.formats import RULE_TEXT, format_of, require_rule_text_name
from rulebridge.formats.loading import load
from rulebridge.ruleset import RuleSet

Command = Callable[..., Any]


def stacked(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """Several options as one decorator."""
    return lambda command: reduce(lambda inner, option: option(inner), reversed(options), command)


def _matching(_context: click.Context, _: object, patterns: tuple[str, ...]) -> tuple[str, ...]:
    """Windows' shells leave `*.rules` to the program. What matches nothing stays as it is."""
    if sys.platform != "win32":
        return patterns
    paths = []
    for pattern in patterns:
        # A bracket is more often part of a name, and `fmt` must not rewrite another file for it.
        matches = sorted(glob.glob(pattern.replace("[", "[[]")))  # noqa: PTH207
        paths += matches or [pattern]
    return tuple(paths)


paths_argument = click.argument(
    "paths", metavar="RULES...", nargs=-1, required=True, callback=_matching
)
output_option = click.option(
    "-o", "--output", metavar="FILE", help="Write to this file, not to standard output."
)
target_option = click.option(
    "--target", metavar="COLUMN", help="The true outcomes. Default: the rules' target."
)
positive_option = click.option(
    "--positive", metavar="CLASS", help="The outcome to look for. Default: the rules' own."
)
effort_option = click.option(
    "--effort", type=float, default=1.0, metavar="X", help="Search X times as long for proofs."
)
decision_option = click.option(
    "--decision", metavar="NAME", help="One decision of several. Default: the main one, the last."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Report as JSON.")


def write(result: str | bytes, output: str | None = None, paint: Paint = str) -> None:
    """Deliver a result as UTF-8, whatever the locale. A file or a pipe gets it exactly."""
    messages().stop()
    if isinstance(result, str) and output is None and is_terminal(sys.stdout):
        result = readable(result, sys.stdout, paint)
    data = result.encode() if isinstance(result, str) else result
    if output is not None:
        files.replace(output, data)
        return
    with files.standard_output() as stream:
        stream.write(data)


def show(text: object) -> None:
    """Deliver a result that is meant for a person to read."""
    write(f"{visible(text)}\n", paint=paint_report)


def load_with(path: str, decision: str | None, dialect: str | None = None) -> RuleSet:
    """The whole file or, if that cannot be imported, the part that `--decision` needs."""
    try:
        return load(path, dialect=dialect)
    except RulebridgeError:
        if decision is None or format_of(path) == RULE_TEXT:
            raise
    return load(path, target=decision, dialect=dialect)


def load_decision(path: str, decision: str | None) -> RuleSet:
    """The whole file or, with `--decision`, just the steps that that one needs."""
    rules = load_with(path, decision)
    return rules if decision is None else rules.decision(decision)


def load_rule_text(path: str) -> RuleSet:
    """For a command that writes the file again."""
    if (format := format_of(path)) != RULE_TEXT:
        raise RulebridgeError(
            f"{path} is {format}, not rule text", "`rulebridge import` converts it"
        )
    return load(path, RULE_TEXT)


def write_rules(rules: RuleSet, output: str | None) -> None:
    """Rules that are replaced may hold an expert's edits, even if they do not load."""
    if output is None:
        write(str(rules), paint=paint_rules)
        return
    require_rule_text_name(output)
    messages().stop()
    files.replace_keeping_copy(output, str(rules).encode())


def write_json(report: dict[str, Any]) -> None:
    write(json.dumps(report, indent=2, ensure_ascii=False, default=str) + "\n")

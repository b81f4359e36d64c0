"""What commands share: the options for reading a table, and writing a result."""

import itertools
import json
import sys
from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rulebridge import files
from rulebridge.cli.messages import messages
from rulebridge.diagnostics import RulebridgeError, log
from rulebridge.formats import load
from rulebridge.importers import RULE_TEXT, format_of, require_rule_text_name
from rulebridge.ruleset import RuleSet
from rulebridge.text import MAX_SIZE

if TYPE_CHECKING:
    from rulebridge.tables.reading import Reader

Command = Callable[..., Any]


def stacked(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """Several options as one decorator."""
    return lambda command: reduce(lambda inner, option: option(inner), reversed(options), command)


output_option = click.option(
    "-o", "--output", metavar="FILE", help="Write to this file, not to standard output."
)
target_option = click.option(
    "--target", metavar="COLUMN", help="The true classes. Default: the rules' target."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Report as JSON.")

TABLE_OPTIONS = ("missing", "separator", "decimal", "date_format", "encoding")
table_options = stacked(
    click.option(
        "--missing", metavar="TEXT", multiple=True, help="A cell that means no value. Repeatable."
    ),
    click.option("--separator", metavar="CHAR", help="Such as ';' or 'tab'. Found if not given."),
    click.option("--decimal", metavar="MARK", help="'.' or ',', if the file leaves it open."),
    click.option("--date-format", metavar="FORMAT", help="Such as %d/%m/%Y, if it is left open."),
    click.option(
        "--encoding", metavar="NAME", default="utf-8", help="The table's. Default: utf-8."
    ),
)


def open_table(path: str, options: dict[str, Any]) -> "Reader":
    """Read a file as `table_options` say, and take those out of `options`."""
    from rulebridge.tables.delimited import read_cells
    from rulebridge.tables.reading import Reader

    log.info(f"reading {path}")
    cells = read_cells(path, separator=options.pop("separator"), encoding=options.pop("encoding"))
    if not len(cells.lines):
        raise RulebridgeError(f"{path} has a header but no rows", "add rows below the header")
    return Reader(cells, options.pop("missing"), options.pop("decimal"), options.pop("date_format"))


def write(result: str | bytes, output: str | None = None) -> None:
    """Deliver a result as UTF-8, whatever the locale."""
    data = result.encode() if isinstance(result, str) else result
    messages().stop()
    if output is not None:
        files.replace(output, data)
        return
    try:
        click.echo(data, nl=False)
    except BrokenPipeError:
        raise  # click ends quietly
    except OSError as error:
        sys.stdout = None  # or Python tries the write again at exit
        raise RulebridgeError(f"cannot write the output: {error.strerror}") from None


def load_rule_text(path: str) -> RuleSet:
    """For a command that writes the file again."""
    if (format := format_of(path)) != RULE_TEXT:
        raise RulebridgeError(
            f"{path} is {format}, not rule text", "`rulebridge import` converts it"
        )
    return load(path, RULE_TEXT)


def write_rules(rules: RuleSet, output: str | None) -> None:
    if output is not None:
        require_rule_text_name(output)
        _keep_copy(Path(output), rules)
    write(str(rules), output)


def write_json(report: dict[str, Any]) -> None:
    write(json.dumps(report, indent=2, ensure_ascii=False, default=str) + "\n")


def _keep_copy(path: Path, new: RuleSet) -> None:
    """Rules that are about to be replaced may hold an expert's edits, even if they do not load."""
    old = files.read_bytes(path, limit=MAX_SIZE) if path.is_file() else b""
    names = (f"{path.name}.bak{number or ''}" for number in itertools.count())
    copies = (path.with_name(name) for name in names)
    if old not in (b"", str(new).encode()):
        copy = next(
            c for c in copies if not c.exists() or files.read_bytes(c, limit=MAX_SIZE) == old
        )
        files.replace(copy, old, like=path)
        log.warning(f"the earlier {path} is kept as {copy}")

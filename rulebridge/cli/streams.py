"""What commands share: the options for reading a table, and writing a result."""

import json
import sys
from collections.abc import Callable
from functools import reduce
from typing import TYPE_CHECKING, Any

import click

from rulebridge import files
from rulebridge.cli.messages import messages
from rulebridge.diagnostics import RulebridgeError, log

if TYPE_CHECKING:
    from rulebridge.tables.reading import Reader

Command = Callable[..., Any]


def stacked(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """Several options as one decorator."""
    return lambda command: reduce(lambda inner, option: option(inner), reversed(options), command)


output_option = click.option(
    "-o", "--output", metavar="FILE", help="Write to this file, not to standard output."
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


def write_json(report: dict[str, Any]) -> None:
    write(json.dumps(report, indent=2, ensure_ascii=False, default=str) + "\n")

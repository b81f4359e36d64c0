"""`rulebridge import` and `rulebridge fmt`."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import click

from rulebridge._support.diagnostics import count
from rulebridge._support.files import check_output
from rulebridge.cli.messages import messages
from rulebridge.cli.streams import (
    load_rule_text,
    output_option,
    paths_argument,
    write,
    write_rules,
)
from rulebridge.cli.tables import frame_for, open_table, table_options
from rulebridge.formats import READABLE, RULE_TEXT, format_of
from rulebridge.formats.loading import load
from rulebridge.formats.sql.writer import DIALECTS
from rulebridge.model import Model

if TYPE_CHECKING:
    import pandas as pd

    from rulebridge.tables.table_file import OpenTable

dialect_option = click.option(
    "--dialect",
    type=click.Choice(list(DIALECTS), case_sensitive=False),
    help="Of SQL, unless it is our export.",
)


@dataclass(frozen=True)
class _Data:
    """The table of `--data`. It is read whole for its types, and as the rules say for counts."""

    reader: "OpenTable"

    def frame_for(self, models: Sequence[Model]) -> "pd.DataFrame | None":
        if models:
            return frame_for(self.reader, models, None)
        return self.reader.frame(dict.fromkeys(self.reader.names))


@click.command("import")
@click.argument("file")
@click.option(
    "--from",
    "format",
    type=click.Choice([*READABLE, RULE_TEXT], case_sensitive=False),
    help="Default: what the file's suffix or text shows.",
)
@dialect_option
@click.option("--data", metavar="FILE", help="A table, for the columns' names, types and counts.")
@click.option(
    "--target", "--decision", metavar="NAME", help="The column or decision that gives the answer."
)
@click.option(
    "--data-sheet", metavar="NAME", help="The sheet of --data, where --sheet names that of FILE."
)
@output_option
@table_options
def import_(
    file: str,
    format: str | None,
    dialect: str | None,
    data: str | None,
    target: str | None,
    data_sheet: str | None,
    output: str | None,
    **options: Any,
) -> None:
    """Turn FILE into rule text: an edited export, other code, or another tool's model.

    The file is read, and never run.

    \b
    rulebridge import loans.xlsx -o loans.rules
    rulebridge import book.xlsx --sheet Risk -o risk.rules
    rulebridge import view.sql --dialect postgres -o loans.rules
    rulebridge import lending.dmn --target Approval -o loans.rules
    rulebridge import jrip.txt --data loans.csv --target decision -o loans.rules
    """
    if output is not None:
        check_output(output, file, *filter(None, [data]))
    sheet, options["sheet"] = _sheets(file, format, data, options["sheet"], data_sheet)
    table: Any = None if data is None else _Data(open_table(data, options))
    rules = load(file, format, data=table, target=target, dialect=dialect, sheet=sheet)
    write_rules(rules, output)
    if output is not None:
        messages().say(f"read {_size(rules.model)} and wrote {output}")


def _size(model: Model) -> str:
    size = count(sum(len(decision.rules) for decision in model.decisions), "rule")
    return f"{size} in {len(model.steps) + 1} steps" if model.steps else size


def _sheets(
    file: str, format: str | None, data: str | None, sheet: str | None, data_sheet: str | None
) -> tuple[str | None, str | None]:
    """The sheets of the rules and of the data. `--sheet` is for the workbook that has it."""
    if data_sheet is not None and data is None:
        raise click.UsageError("--data-sheet is for --data; leave it out.")
    if sheet is None or data is None or data_sheet is not None:
        return sheet, data_sheet
    if (format or format_of(file)) != "xlsx":
        return None, sheet
    if format_of(data) != "xlsx":
        return sheet, None
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        own, others = (CalamineWorkbook.from_path(path).sheet_names for path in (file, data))
    except (CalamineError, OSError):
        return sheet, None  # reading it says what is wrong
    if len(others) == 1 and sheet.casefold() != others[0].casefold():
        return sheet, None
    if not sheet.isdigit() and sheet.casefold() not in map(str.casefold, own):
        return None, sheet
    raise click.UsageError(
        "FILE and --data are both workbooks; name the data's sheet with --data-sheet, and keep "
        "--sheet for the rules."
    )


@click.command()
@paths_argument
@click.option("--check", is_flag=True, help="Change nothing; exit with 1 if a file would change.")
def fmt(paths: tuple[str, ...], check: bool) -> None:
    """Rewrite RULES in the canonical layout, with every comment.

    \b
    rulebridge fmt loans.rules
    rulebridge fmt --check *.rules
    """
    changed = {}
    for path in paths:
        rules = load_rule_text(path)
        if (text := str(rules.formatted())) != str(rules):
            changed[path] = text
    for path, text in changed.items():
        if not check:
            write(text, path)
        write(f"{'would reformat' if check else 'reformatted'} {path}\n")
    sys.exit(1 if check and changed else 0)

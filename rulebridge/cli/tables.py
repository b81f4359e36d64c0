"""The options for reading a table."""

from collections.abc import Sequence
from dataclasses import fields
from typing import TYPE_CHECKING, Any

import click

from rulebridge._support.diagnostics import RulebridgeError, log
from rulebridge._support.files import check_output
from rulebridge._support.garbage_collection import importing
from rulebridge.cli.messages import unwinding_on_signals
from rulebridge.cli.streams import stacked
from rulebridge.model import Model
from rulebridge.tables.options import ReadOptions

if TYPE_CHECKING:
    import pandas as pd

    from rulebridge.sources.database import Database
    from rulebridge.sources.source import TableSource
    from rulebridge.tables.table_file import OpenTable, TableFile

#: Those of `ReadOptions`. A command may have a `format` of its own.
_READ_OPTIONS = ["table_format" if f.name == "format" else f.name for f in fields(ReadOptions)]
TABLE_OPTIONS = ("database_table", "query", *_READ_OPTIONS)
#: For a command that has a `--table` of its own.
reading_options = stacked(
    click.option("--query", metavar="SQL", help="In a database, the SELECT that gives the rows."),
    click.option(
        "--format",
        "table_format",
        metavar="NAME",
        help="The table's, if its name does not tell: csv, xlsx, parquet, jsonl, arff, tab or c45.",
    ),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook, or its number."),
    click.option(
        "--missing", metavar="TEXT", multiple=True, help="A cell that means no value. Repeatable."
    ),
    click.option("--separator", metavar="CHAR", help="Such as ';' or 'tab'. Found if not given."),
    click.option("--decimal", metavar="MARK", help="'.' or ',', if the file leaves it open."),
    click.option("--date-format", metavar="FORMAT", help="Such as %d/%m/%Y, if it is left open."),
    click.option(
        "--dates", metavar="COLUMN", multiple=True, help="Its numbers are dates. Repeatable."
    ),
    click.option(
        "--encoding", metavar="NAME", default="utf-8", help="The table's. Default: utf-8."
    ),
    click.option(
        "--case", metavar="merge|keep", help="For values that differ only in letter case."
    ),
    click.option("--rename-duplicates", is_flag=True, help="Call a second column x `x_2`."),
    click.option(
        "--skip-rows",
        metavar="LINES",
        multiple=True,
        help="Which lines are no cases, such as 2, 2-3 or 40-. With 0, even a total is a case.",
    ),
)
table_options = stacked(
    click.option("--table", "database_table", metavar="NAME", help="In a database, the table."),
    reading_options,
)


def open_table(path: str, options: dict[str, Any]) -> "TableFile | Database":
    """Open a file or database as `table_options` say, and take those out of `options`.

    It stays open until the command ends. The command's output may not be one of its files.
    """
    with importing():
        from rulebridge.sources import handle
        from rulebridge.tables.table_file import TableFile

    given = ReadOptions(
        **{name.removeprefix("table_"): options.pop(name) for name in _READ_OPTIONS}
    )
    found = handle(path, given, options.pop("database_table"), options.pop("query"))
    context = click.get_current_context()
    # A run that is told to stop leaves no half-written file, and no folder of DuckDB's.
    context.with_resource(unwinding_on_signals())
    table = context.with_resource(found.reader())
    if (output := context.params.get("output")) is not None:
        check_output(output, *table.files)
    log.info(f"reading {table.path}")
    if isinstance(table, TableFile) and not table.has_rows:
        raise RulebridgeError(f"{table.path} has a header but no rows", "add rows below the header")
    return table


def open_source(path: str, options: dict[str, Any]) -> "TableSource":
    """The same, for a command that takes a table of any size."""
    from rulebridge.sources.files import as_source

    return as_source(open_table(path, options))


def open_optional(path: str | None, options: dict[str, Any]) -> "OpenTable | None":
    return None if path is None else open_table(path, options)


def frame_for(
    reader: "OpenTable | None", models: Sequence[Model], target: str | None
) -> "pd.DataFrame | None":
    """The columns that the models test and, if the file has it, that of the classes."""
    if reader is None:
        return None

    from rulebridge.runtime.inputs import refuse_doubts
    from rulebridge.tables.table_file import inputs_of

    wanted = inputs_of(models)
    for model in models:
        if target is not None or model.target.name in reader.names:
            wanted.setdefault(target or model.target.name, model.target.domain)
    frame = reader.frame_for(wanted, models)
    for model in models:
        refuse_doubts(model, frame, reader.names, reader.case)
    return frame

"""`rulebridge explain`."""

from typing import TYPE_CHECKING, Any

import click

from rulebridge._support.diagnostics import RulebridgeError, count, log
from rulebridge.cli.streams import json_option, show, stacked, write_json
from rulebridge.cli.tables import open_table, table_options
from rulebridge.formats.loading import load
from rulebridge.model import Model, Value

if TYPE_CHECKING:
    from rulebridge.analysis.explain import Explanation

case_options = stacked(
    click.argument("rules"),
    click.argument("values", metavar="[NAME=VALUE]...", nargs=-1),
    click.option(
        "--fixed", metavar="NAME", multiple=True, help="Suggest no change to this. Repeatable."
    ),
    click.option("--all-rules", is_flag=True, help="Do not cut long lists of rules."),
    json_option,
)


@click.command()
@case_options
@click.option("--data", metavar="FILE", help="Take the values from a row of this table.")
@click.option("--row", type=click.IntRange(1), metavar="N", help="That row. The first is 1.")
@table_options
def explain(
    rules: str,
    values: tuple[str, ...],
    fixed: tuple[str, ...],
    all_rules: bool,
    as_json: bool,
    data: str | None,
    row: int | None,
    **options: Any,
) -> None:
    """Say why one case gets its answer, and what would change it.

    Attributes that are left out are missing. With --data, NAME=VALUE replaces the row's value.

    \b
    rulebridge explain loans.rules age=34 income=1900 "late payments=0" --fixed age
    rulebridge explain loans.rules --data applicants.csv --row 17 --json
    """
    if (data is None) != (row is None):
        raise RulebridgeError("`--data` and `--row` go together", "give `--data FILE --row N`")
    model = load(rules).model

    from rulebridge.analysis.explain.explaining import explain_values
    from rulebridge.analysis.explain.typed import read_arguments

    given = read_arguments(model, values)
    if model.inputs and not values and data is None:
        log.warning("every value is missing: give NAME=VALUE, or let `rulebridge consult` ask")
    if data is not None and row is not None:
        given = _file_row(model, data, row, given, options) | given
    deliver(explain_values(model, given, fixed=fixed), all_rules, as_json)


def deliver(found: "Explanation", all_rules: bool, as_json: bool) -> None:
    if as_json:
        write_json(found.to_dict())
    else:
        show(found.render(all_rules=all_rules))


def _file_row(
    model: Model, path: str, number: int, given: dict[str, Value | None], options: dict[str, Any]
) -> dict[str, Value | None]:
    import numpy as np

    from rulebridge.analysis.explain.rows import read_row
    from rulebridge.sources.files import Files
    from rulebridge.tables.table_file import TableFile

    wanted = {name: domain for name, domain in model.inputs.items() if name not in given}
    table, rows = open_table(path, options), 0
    if any(word in table.names for name, word in model.bare_words if name in wanted):
        (Files(table) if isinstance(table, TableFile) else table).check_inputs(model)
    if not isinstance(table, TableFile):
        return read_row(model, table.row(number, wanted))[0]
    for part in table.all_parts():
        if number <= rows + len(part.rows):
            case = np.flatnonzero(part.cells.lines == part.rows.lines[number - rows - 1])
            if not len(case):
                raise RulebridgeError(
                    f"row {number} of {path} is a total or repeats the header",
                    "give another `--row`, or pass `--skip-rows 0` if it is a case",
                )
            return read_row(model, part.take(case).frame(wanted, model=model).iloc[0])[0]
        rows += len(part.rows)
    raise RulebridgeError(f"{path} has {count(rows, 'row')}", f"give a `--row` from 1 to {rows}")

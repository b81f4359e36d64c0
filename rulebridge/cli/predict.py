"""`rulebridge predict` and `rulebridge evaluate`."""

import sys
from glob import glob
from typing import Any

import click

from rulebridge._support.diagnostics import RulebridgeError, quote
from rulebridge._support.files import check_output
from rulebridge._support.garbage_collection import importing
from rulebridge.cli.messages import messages
from rulebridge.cli.streams import (
    decision_option,
    json_option,
    load_decision,
    load_rule_text,
    load_with,
    output_option,
    positive_option,
    show,
    target_option,
    write,
    write_json,
)
from rulebridge.cli.tables import open_source, open_table, table_options
from rulebridge.cli.terminal import is_terminal
from rulebridge.ruleset import recounted


@click.command()
@click.argument("rules")
@click.argument("data")
@output_option
@click.option(
    "--to",
    metavar="FORMAT",
    help="csv, tsv, xlsx, parquet or jsonl. Default: by the output's name.",
)
@click.option("--probabilities", is_flag=True, help="Add a column for each class.")
@click.option("--steps", is_flag=True, help="Add a column for each let, target and output.")
@decision_option
@table_options
def predict(
    rules: str,
    data: str,
    output: str | None,
    to: str | None,
    probabilities: bool,
    steps: bool,
    decision: str | None,
    **options: Any,
) -> None:
    """Answer each row of DATA: a file of any size, a folder, a glob, a database, or - for stdin.

    The result has the columns of DATA as they came, then `prediction`, any outputs, and `rule`.

    \b
    rulebridge predict loans.rules applicants.csv -o answers.csv
    rulebridge predict loans.rules "2026/*.parquet" --probabilities -o answers.xlsx
    rulebridge predict credit.rules applicants.csv --decision score --steps
    rulebridge predict loans.rules postgresql://localhost/bank --table applicants
    """
    if output is not None:
        check_output(output, rules, data)
    model = load_decision(rules, decision).model
    if probabilities:
        model.require_one_class("probabilities")
    if data.partition("=")[0] in model.attribute and "=" in data and not glob(data):  # noqa: PTH207
        raise RulebridgeError(
            f"{quote(data)} is no table", "for one case, run `rulebridge explain RULES NAME=VALUE`"
        )

    with importing():
        from rulebridge.cli.answers import answered, for_a_terminal
        from rulebridge.tables.writers import output_format, writing

    format, packing = output_format(output, to)
    on_screen = output is None and is_terminal(sys.stdout)
    if on_screen and (packing or format in ("xlsx", "parquet")):
        raise RulebridgeError(f"a terminal cannot show {to}", "name a file with `-o`")
    table = open_table(data, options)
    parts = answered(table, model, format, probabilities=probabilities, steps=steps)
    with writing(output, to) as write:
        for cells in parts:
            if output is None:
                messages().stop()
            write(for_a_terminal(cells) if on_screen else cells)


@click.command()
@click.argument("rules")
@click.argument("data")
@target_option
@positive_option
@click.option("--by", metavar="COLUMN", help="Show each value of this column, or each month.")
@click.option(
    "--max-shift", type=float, metavar="PSI", help="Exit with 1 past this shift. Default: 0.1."
)
@click.option("--update", is_flag=True, help="Write the counts on DATA into RULES.")
@decision_option
@json_option
@table_options
def evaluate(
    rules: str,
    data: str,
    target: str | None,
    positive: str | None,
    by: str | None,
    max_shift: float | None,
    update: bool,
    decision: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Score RULES on DATA, a table of any size, or watch how its rows fall to the rules.

    With true outcomes, it shows accuracy, AUC, lift and recall, or the error of a number. Without
    them, or with --by or --max-shift, it shows each rule's share, and missing and unknown values.
    The exit status is then 1 if the shares have shifted against the stored counts.

    \b
    rulebridge evaluate loans.rules march.csv
    rulebridge evaluate loans.rules applications.csv --by applied_on --max-shift 0.25
    rulebridge evaluate loans.rules bank.db --query "SELECT * FROM loans WHERE year = 2026"
    """
    ruleset = load_rule_text(rules) if update else load_with(rules, decision)
    model = ruleset.model.pruned if decision is None else ruleset.model.decision(decision)

    from rulebridge.runtime.totals import Survey

    survey = Survey(model, target, positive, by, max_shift)
    scores = open_source(data, options).scores(survey)
    if update and (text := str(recounted(ruleset, scores))) != str(ruleset):
        write(text, rules)
        messages().say(f"updated the counts in {rules}")
    if as_json:
        write_json(scores.to_dict())
    else:
        show(scores)
    sys.exit(1 if scores.is_watching and scores.shifted and not update else 0)

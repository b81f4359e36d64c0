"""`rulebridge export`."""

import click

from rulebridge.cli.streams import output_option, write
from rulebridge.exporters import TARGETS
from rulebridge.exporters.sql import DIALECTS
from rulebridge.files import check_output
from rulebridge.ruleset import load


@click.command()
@click.argument("rules")
@click.option("--to", required=True, type=click.Choice(list(TARGETS), case_sensitive=False))
@click.option(
    "--dialect", type=click.Choice(list(DIALECTS), case_sensitive=False), help="Default: sqlite."
)
@click.option("--table", metavar="NAME", help="Write a whole SQL query on this table.")
@click.option(
    "--interactive",
    is_flag=True,
    default=None,
    help="Prolog, CLIPS: a whole expert system that asks its questions.",
)
@output_option
def export(rules: str, to: str, output: str | None, **options: str | None) -> None:
    """Write RULES as code for another engine.

    \b
    rulebridge export loans.rules --to sql --dialect duckdb
    rulebridge export loans.rules --to python -o loans.py
    """
    if output is not None:
        check_output(output, rules)
    given = {name: value for name, value in options.items() if value is not None}
    write(load(rules).export(to, **given), output)

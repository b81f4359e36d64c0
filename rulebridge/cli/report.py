"""`rulebridge report`."""

from typing import Any

import click

from rulebridge.cli.messages import messages
from rulebridge.cli.streams import effort_option, output_option, stacked, target_option, write
from rulebridge.cli.tables import frame_for, open_optional, table_options
from rulebridge.formats.loading import load

page_options = stacked(
    click.option(
        "--exemplars", is_flag=True, help="Put learned exemplars, which are rows, into the page."
    ),
    click.option("--title", metavar="TEXT", help="The heading of the page."),
)


@click.command()
@click.argument("rules")
@click.option("--data", metavar="FILE", help="Take the figures from this table.")
@target_option
@click.option(
    "--samples",
    default=0,
    metavar="N",
    help="Put in N rows of the table that each rule gets wrong. Default: none.",
)
@page_options
@effort_option
@output_option
@table_options
def report(
    rules: str,
    data: str | None,
    target: str | None,
    samples: int,
    exemplars: bool,
    title: str | None,
    effort: float,
    output: str | None,
    **options: Any,
) -> None:
    """Write an HTML page for the people who approve rules.

    It shows RULES with their record and their flaws, and has a form to try a case. It works
    offline, and holds no cell of the table unless --samples asks for some.

    \b
    rulebridge report loans.rules --data examples/loans.csv -o loans.html
    """
    from rulebridge.pages.report import check_page
    from rulebridge.pages.report import report as run_report

    check_page(output, rules, data)
    loaded = load(rules)
    frame = frame_for(open_optional(data, options), [loaded.model], target)
    page = run_report(
        loaded,
        frame,
        target=target,
        samples=samples,
        exemplars=exemplars,
        title=title,
        effort=effort,
    )
    write_page(page, output)


def write_page(page: str, output: str | None) -> None:
    write(page, output)
    if output is not None:
        messages().say(f"wrote {output}")

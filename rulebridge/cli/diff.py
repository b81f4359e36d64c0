"""`rulebridge diff`."""

import sys
from typing import Any

import click

from rulebridge.cli.report import page_options, write_page
from rulebridge.cli.rewrite import dialect_option
from rulebridge.cli.streams import (
    effort_option,
    json_option,
    show,
    target_option,
    write_json,
)
from rulebridge.cli.tables import frame_for, open_optional, table_options
from rulebridge.formats import format_of
from rulebridge.formats.loading import load

_NO_FILE = "-"


@click.command()
@click.argument("old")
@click.argument("new")
@click.option("--data", metavar="FILE", help="Also count the rows of this table that change.")
@target_option
@dialect_option
@click.option("--regions", type=int, default=20, metavar="N", help="List at most N. Default: 20.")
@effort_option
@json_option
@click.option(
    "--html",
    is_flag=False,
    flag_value=_NO_FILE,
    metavar="[FILE]",
    help="Write a page for reviewing the change, to FILE or else to standard output.",
)
@click.option("-o", "--output", metavar="FILE", help="Another way to name the page's file.")
@click.option(
    "--samples",
    default=0,
    metavar="N",
    help="Put into the page N rows of the table for each change of answer. Default: none.",
)
@page_options
@table_options
def diff(
    old: str,
    new: str,
    data: str | None,
    target: str | None,
    dialect: str | None,
    regions: int,
    effort: float,
    as_json: bool,
    html: str | None,
    output: str | None,
    samples: int,
    exemplars: bool,
    title: str | None,
    **options: Any,
) -> None:
    """Prove that OLD and NEW answer alike on every possible row, or show where they do not.

    Either may be in any format that `import` reads. The exit status is 0 only for a proof.
    There is none for a file whose rules may answer otherwise than the file itself.

    \b
    rulebridge diff loans.rules edited.rules --data march.csv
    rulebridge diff loans.rules edited.rules --html change.html
    rulebridge diff loans.rules deployed.sql
    """
    if html is None and (output or samples or exemplars or title):
        raise click.UsageError("-o, --samples, --exemplars and --title are for a page; add --html.")
    if html not in (None, _NO_FILE):
        if output is not None:
            raise click.UsageError("--html and -o both name the page's file; keep one.")
        output = html
    page_only = html is not None and output is None
    if page_only and as_json:
        raise click.UsageError("--json and the page would both go to standard output; name a file.")
    if output is not None:
        from rulebridge.pages.report import check_page

        check_page(output, old, new, data)
    dialects = {path: dialect for path in (old, new) if format_of(path) == "sql"}
    if dialect and not dialects:
        raise click.UsageError("--dialect is for a .sql file; leave it out.")
    before, after = (load(path, dialect=dialects.get(path)) for path in (old, new))

    frame = frame_for(open_optional(data, options), [before.model, after.model], target)
    if html is None:
        from rulebridge.analysis.diff import diff as run_diff

        found = run_diff(before, after, frame, target=target, regions=regions, effort=effort)
    else:
        from rulebridge.pages.report import Request, review

        request = Request(target, samples, exemplars, title, effort)
        page, found = review(before, after, frame, request, regions)
        write_page(page, output)
    if as_json:
        write_json(found.to_dict())
    elif not page_only:
        show(found)
    sys.exit(0 if found.equivalent else 1)

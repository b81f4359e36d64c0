"""`rulebridge report`, `check` and `diff`."""

import sys
from typing import Any

import click

from rulebridge.cli.messages import messages
from rulebridge.cli.rewrite import dialect_option
from rulebridge.cli.streams import (
    decision_option,
    effort_option,
    json_option,
    load_decision,
    load_with,
    output_option,
    paths_argument,
    positive_option,
    show,
    stacked,
    target_option,
    write,
    write_json,
)
from rulebridge.cli.tables import frame_for, open_optional, table_options
from rulebridge.formats import RULE_TEXT, format_of

page_options = stacked(
    click.option(
        "--exemplars", is_flag=True, help="Put learned exemplars, which are rows, into the page."
    ),
    click.option("--title", metavar="TEXT", help="The heading of the page."),
)


@click.command()
@click.argument("rules")
@decision_option
@click.option("--data", metavar="FILE", help="Take the figures from this table.")
@target_option
@positive_option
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
    decision: str | None,
    data: str | None,
    target: str | None,
    positive: str | None,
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
    loaded = load_decision(rules, decision)
    frame = frame_for(open_optional(data, options), [loaded.model], target)
    page = run_report(
        loaded,
        frame,
        target=target,
        positive=positive,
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


@click.command()
@paths_argument
@click.option("--decision", metavar="NAME", help="Check only this decision. Default: all.")
@click.option("--data", metavar="FILE", help="Also find unused rules, shifts and new values.")
@effort_option
@json_option
@table_options
def check(
    paths: tuple[str, ...],
    decision: str | None,
    data: str | None,
    effort: float,
    as_json: bool,
    **options: Any,
) -> None:
    """Find rules and steps that do nothing, ties, rows with no answer and failed `expect` lines.

    The exit status is 1 if there is a finding. Notes do not count.

    \b
    rulebridge check loans.rules
    rulebridge check loans.rules --data march.csv --json
    """
    loaded = {path: load_with(path, decision) for path in paths}

    from rulebridge.analysis.check import check as run_check

    table = open_optional(data, options)
    reports = {}
    for path, rules in loaded.items():
        needed = rules.model if decision is None else rules.model.decision(decision)
        # The true classes of each decision that has counts are read too.
        counted = (own for own in needed.decisions[:-1] if any(o.counts for o in own.outcomes))
        frame = frame_for(table, [needed, *(needed.decision(own.name) for own in counted)], None)
        reports[path] = run_check(rules, frame, decision=decision, effort=effort)
    if as_json:
        report: dict[str, Any] = {"ok": True, "decided": True, "findings": [], "notes": []}
        for path, findings in reports.items():
            own = findings.to_dict()
            for key in ("ok", "decided"):
                report[key] &= own[key]
            for key in ("findings", "notes"):
                report[key] += [{"file": path, **each} for each in own[key]]
        write_json(report)
    else:
        for path, findings in reports.items():
            name = path if format_of(path) == RULE_TEXT else f"{path} (as rule text)"
            show(findings.render(name))
    sys.exit(1 if any(reports.values()) else 0)


_NO_FILE = "-"


@click.command()
@click.argument("old")
@click.argument("new")
@decision_option
@click.option("--data", metavar="FILE", help="Also count the rows of this table that change.")
@target_option
@positive_option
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
    decision: str | None,
    data: str | None,
    target: str | None,
    positive: str | None,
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
    before, after = (load_with(path, decision, dialects.get(path)) for path in (old, new))

    from rulebridge.analysis.diff import diff as run_diff
    from rulebridge.analysis.diff import sides_of

    before, after = sides_of(before, after, decision)
    frame = frame_for(open_optional(data, options), [before.model, after.model], target)
    if html is None:
        found = run_diff(
            before, after, frame, target=target, positive=positive, regions=regions, effort=effort
        )
    else:
        from rulebridge.pages.report import Request, review

        request = Request(target, samples, exemplars, title, effort, positive)
        page, found = review(before, after, frame, request, regions)
        write_page(page, output)
    if as_json:
        write_json(found.to_dict())
    elif not page_only:
        show(found)
    sys.exit(0 if found.equivalent else 1)

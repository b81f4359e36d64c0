"""`rulebridge check`."""

import sys
from typing import Any

import click

from rulebridge.cli.streams import (
    effort_option,
    json_option,
    show,
    write_json,
)
from rulebridge.cli.tables import frame_for, open_optional, table_options
from rulebridge.formats import RULE_TEXT, format_of
from rulebridge.formats.loading import load


@click.command()
@click.argument("paths", metavar="RULES...", nargs=-1, required=True)
@click.option("--data", metavar="FILE", help="Also find unused rules, stale counts and new values.")
@effort_option
@json_option
@table_options
def check(
    paths: tuple[str, ...], data: str | None, effort: float, as_json: bool, **options: Any
) -> None:
    """Find rules that do nothing, ties, rows with no answer and failed `expect` lines.

    The exit status is 1 if there is a finding. Notes do not count.

    \b
    rulebridge check loans.rules
    rulebridge check loans.rules --data march.csv --json
    """
    loaded = {path: load(path) for path in paths}

    from rulebridge.analysis.check import check as run_check

    table = open_optional(data, options)
    reports = {
        path: run_check(rules, frame_for(table, [rules.model], None), effort=effort)
        for path, rules in loaded.items()
    }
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

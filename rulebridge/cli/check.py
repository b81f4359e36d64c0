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
        files = [{"file": path, **findings.to_dict()} for path, findings in reports.items()]
        listed = {
            key: [{"file": f["file"], **x} for f in files for x in f[key]]
            for key in ("findings", "notes")
        }
        write_json({key: all(f[key] for f in files) for key in ("ok", "decided")} | listed)
    else:
        names = (
            path if format_of(path) == RULE_TEXT else f"{path} (as rule text)" for path in paths
        )
        for name, found in zip(names, reports.values(), strict=False):
            show(found.render(name))
    sys.exit(1 if any(reports.values()) else 0)

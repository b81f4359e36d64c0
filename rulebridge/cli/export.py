"""`rulebridge export` and `rulebridge verify`."""

import sys
from typing import Any

import click

from rulebridge._support.files import check_output
from rulebridge.cli.messages import messages, unwinding_on_signals
from rulebridge.cli.streams import (
    decision_option,
    json_option,
    load_decision,
    output_option,
    show,
    stacked,
    write,
    write_json,
)
from rulebridge.cli.tables import TABLE_OPTIONS, open_optional, reading_options
from rulebridge.cli.terminal import is_terminal
from rulebridge.formats import ENGINES, WRITABLE, target_of
from rulebridge.formats.sql.writer import DEFAULT_DIALECT, DIALECTS


class _Targets(click.Choice):  # type: ignore[type-arg]
    def get_invalid_choice_message(self, value: Any, ctx: click.Context | None) -> str:
        meant = {"excel": "xlsx", "js": "javascript"} | {d: f"sql --dialect {d}" for d in DIALECTS}
        close = meant.get(str(value).lower())
        hint = f" Did you mean `--to {close}`?" if close else ""
        return super().get_invalid_choice_message(value, ctx) + hint


_export_options = stacked(
    click.option(
        "--dialect",
        type=click.Choice(list(DIALECTS), case_sensitive=False),
        help=f"SQL. Default: {DEFAULT_DIALECT}.",
    ),
    click.option("--table", metavar="NAME", help="SQL: a whole query on this table."),
    click.option("--view", metavar="NAME", help="SQL: make that query a view."),
    click.option("--rule", is_flag=True, help="SQL: add the deciding rule's name to the query."),
    click.option("--probabilities", is_flag=True, help="SQL: add those too, one for each class."),
    click.option(
        "--steps", is_flag=True, help="SQL: add every let, target and output to the query."
    ),
    click.option(
        "--reasons",
        type=click.IntRange(1),
        metavar="N",
        help="Of a score: add the N rules that added most, as reason_1, ...",
    ),
    click.option(
        "--name", metavar="NAME", help="A module, prefix or id of its own, to load beside another."
    ),
    click.option(
        "--interactive", is_flag=True, help="Prolog, CLIPS: an expert system that asks questions."
    ),
    click.option(
        "--start", is_flag=True, help="CLIPS: the same, and `clips -f2 FILE` asks at once."
    ),
    decision_option,
)


@click.command()
@click.argument("rules")
@click.option(
    "--to",
    type=_Targets(list(WRITABLE), case_sensitive=False),
    help="Default: by the suffix of -o.",
)
@_export_options
@click.option("--template", metavar="FILE", help="Your own jinja2 template, in place of --to.")
@output_option
def export(rules: str, to: str | None, output: str | None, **options: Any) -> None:
    """Write RULES as code for another engine.

    \b
    rulebridge export loans.rules --to sql --dialect postgres --table loans --view decisions
    rulebridge export loans.rules --to prolog --interactive -o loans.pl
    rulebridge export loans.rules -o loans.xlsx
    rulebridge export loans.rules --template lua.j2 -o loans.lua
    """
    if options["template"] is None and (to := to or target_of(output)) is None:
        raise click.UsageError(f"Give --to {'|'.join(WRITABLE)}, or --template FILE.")
    if to == "xlsx" and output is None and is_terminal(sys.stdout):
        raise click.UsageError("A workbook is no text. Name a file with -o.")
    decision = options.pop("decision")
    if output is None:
        write(load_decision(rules, decision).export(to, **_given(options)))
    else:
        check_output(output, rules, *filter(None, [options["template"]]))
        load_decision(rules, decision).export(to, output=output, **_given(options))
        messages().say(f"wrote {output}")


@click.command()
@click.argument("rules")
@click.option(
    "--to",
    type=_Targets(list(ENGINES), case_sensitive=False),
    help="Default: by the suffix of --file.",
)
@click.option("--file", metavar="DEPLOYED", help="RUN this file in place of a fresh export.")
@click.option("--data", metavar="FILE", help="Also try the rows of this table.")
@click.option("--engine", metavar="NAME", help="swipl or gprolog; clipspy or clips.")
@click.option(
    "--cases", type=click.IntRange(1), metavar="N", help="Build at most so many. Default: 20,000."
)
@_export_options
@json_option
@reading_options
def verify(rules: str, to: str | None, data: str | None, as_json: bool, **options: Any) -> None:
    """Run an export in its real engine, and compare its answers with those of RULES.

    The cases are built from the rules: each rule, threshold and value, missing and unseen values,
    and ties. The exit status is 1 if any answer differs.

    --file runs that file with your permissions, so give it only one that you trust. Where --data is
    a database, --table names the table there too.

    \b
    rulebridge verify loans.rules --to sql --dialect postgres --data march.csv
    rulebridge verify loans.rules --to prolog --file deployed/loans.pl
    """
    if (to := to or target_of(options["file"])) is None:
        raise click.UsageError("Give --to TARGET, or a --file whose suffix tells it.")
    ruleset = load_decision(rules, options.pop("decision"))

    from rulebridge.formats.verify import verify as run_verify
    from rulebridge.sources.address import address_of

    options["database_table"] = None
    if address_of(data) and options["query"] is None:
        # One name serves the table that the rows come from, and the one that the query reads.
        options["database_table"] = options["table"] if to == "sql" else options.pop("table")
    table = open_optional(data, options)
    for name in TABLE_OPTIONS:
        options.pop(name, None)
    with unwinding_on_signals():
        result = run_verify(ruleset, to, data=table, **_given(options))
    if as_json:
        write_json(result.to_dict())
    else:
        show(result)
    sys.exit(0 if result.ok else 1)


def _given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value not in (None, False)}

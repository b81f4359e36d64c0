"""`rulebridge import` and `rulebridge fmt`."""

import sys
from typing import Any

import click

from rulebridge.cli.messages import messages
from rulebridge.cli.streams import (
    load_rule_text,
    output_option,
    write,
    write_rules,
)
from rulebridge.cli.tables import open_table, table_options
from rulebridge.diagnostics import count
from rulebridge.exporters.sql import DIALECTS
from rulebridge.files import check_output
from rulebridge.formats import load
from rulebridge.importers import FORMATS, RULE_TEXT

dialect_option = click.option(
    "--dialect",
    type=click.Choice(list(DIALECTS), case_sensitive=False),
    help="Of SQL, unless it is our export.",
)


@click.command("import")
@click.argument("file")
@click.option(
    "--from",
    "format",
    type=click.Choice([*FORMATS, RULE_TEXT], case_sensitive=False),
    help="Default: what the file's suffix or text shows.",
)
@dialect_option
@click.option("--data", metavar="FILE", help="A table, for the columns' names, types and counts.")
@click.option("--target", metavar="COLUMN", help="What the rules predict.")
@output_option
@table_options
def import_(
    file: str,
    format: str | None,
    dialect: str | None,
    data: str | None,
    target: str | None,
    output: str | None,
    **options: Any,
) -> None:
    """Turn FILE into rule text: an edited export, other code, or another tool's model.

    The file is read, and never run.

    \b
    rulebridge import loans.xlsx -o loans.rules
    rulebridge import view.sql --dialect postgres -o loans.rules
    rulebridge import jrip.txt --data loans.csv --target decision -o loans.rules
    """
    if output is not None:
        check_output(output, file, *filter(None, [data]))
    table = None
    if data is not None:
        reader = open_table(data, options)
        table = reader.frame(dict.fromkeys(reader.names))
    rules = load(file, format, data=table, target=target, dialect=dialect)
    write_rules(rules, output)
    if output is not None:
        messages().say(f"read {count(len(rules), 'rule')} and wrote {output}")


@click.command()
@click.argument("paths", metavar="RULES...", nargs=-1, required=True)
@click.option("--check", is_flag=True, help="Change nothing; exit with 1 if a file would change.")
def fmt(paths: tuple[str, ...], check: bool) -> None:
    """Rewrite RULES in the canonical layout, with every comment.

    \b
    rulebridge fmt loans.rules
    rulebridge fmt --check *.rules
    """
    texts = {path: (str(r := load_rule_text(path)), str(r.formatted())) for path in paths}
    changed = {path: new for path, (old, new) in texts.items() if new != old}
    for path, text in changed.items():
        if not check:
            write(text, path)
        write(f"{'would reformat' if check else 'reformatted'} {path}\n")
    sys.exit(1 if check and changed else 0)

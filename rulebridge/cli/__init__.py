"""The `rulebridge` command.

Results go to standard output, and progress and notes to standard error. Bad input ends with exit
status 2. A command imports pandas and numba only when it runs, and only if it needs them.
"""

from typing import Any

import click

from rulebridge import __version__
from rulebridge.cli.apply import evaluate, predict
from rulebridge.cli.export import export, verify
from rulebridge.cli.learn import learn
from rulebridge.cli.messages import showing_messages
from rulebridge.cli.review import check, diff, refine, simplify
from rulebridge.cli.rewrite import fmt, import_
from rulebridge.diagnostics import RulebridgeError, RuleTextError


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            with showing_messages():
                return super().invoke(ctx)
        except RulebridgeError as error:
            click.echo(
                str(error) if isinstance(error, RuleTextError) else f"error: {error}", err=True
            )
        except MemoryError:
            click.echo("error: out of memory\nhelp: use fewer rows or columns", err=True)
        raise click.exceptions.Exit(2)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    cls=_Commands,
    commands=[
        learn,
        predict,
        evaluate,
        export,
        verify,
        import_,
        fmt,
        check,
        diff,
        simplify,
        refine,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="rulebridge")
def main() -> None:
    """Learn IF-THEN rules from a table, edit them as text, and ship them to any engine.

    \b
    rulebridge learn loans.csv --target decision -o loans.rules
    rulebridge export loans.rules --to sql -o loans.sql
    """

"""The `rulebridge` command.

Results go to standard output, and progress and notes to standard error. Bad input ends with exit
status 2. A command imports pandas and numba only when it runs, and only if it needs them.
"""

from importlib import import_module
from typing import Any

import click

from rulebridge import __version__
from rulebridge._support.diagnostics import (
    RulebridgeError,
    RuleTextError,
    suggest,
    without_passwords,
)
from rulebridge._support.garbage_collection import importing
from rulebridge.cli.messages import complain, showing_messages

#: Each command's place and summary, in the order of the help. Only the one that runs is imported.
_COMMANDS = {
    "learn": ("learn:learn", "Learn rules from a table."),
    "predict": ("predict:predict", "Answer each row of a table."),
    "evaluate": ("predict:evaluate", "Score rules on a table with known classes."),
    "explain": ("explain:explain", "Say why one case gets its answer, and what would change it."),
    "consult": ("explain:consult", "Answer one case by asking questions."),
    "report": ("review:report", "Write a page about the rules, with a form to try a case."),
    "export": ("export:export", "Write rules as SQL, Prolog, CLIPS, Python, a sheet and more."),
    "verify": ("export:verify", "Run an export in its engine, and compare the answers."),
    "import": ("rewrite:import_", "Turn code, a sheet or another tool's model into rules."),
    "fmt": ("rewrite:fmt", "Give rule files the canonical layout."),
    "check": ("review:check", "Find dead rules, ties, gaps and failed `expect` lines."),
    "diff": ("review:diff", "Prove that two rule sets answer alike, or show where not."),
    "simplify": ("revise:simplify", "Make rules smaller, with a proof that no answer changes."),
    "refine": ("revise:refine", "Learn from new rows, changing as few rules as pays."),
    "lattice": ("lattice:lattice", "Draw a table's concept lattice."),
}


class _Command(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """The many options for reading a table would drown a command's own."""
        from rulebridge.cli.tables import TABLE_OPTIONS

        options = [p for p in self.get_params(ctx) if isinstance(p, click.Option)]
        for title, reading in (("Options", False), ("Reading the table", True)):
            own = (p for p in options if (p.name in TABLE_OPTIONS) == reading)
            if records := [record for p in own if (record := p.get_help_record(ctx))]:
                with formatter.section(title):
                    formatter.write_dl(records)


class _Commands(click.Group):
    def main(self, *arguments: Any, **options: Any) -> Any:
        # On Windows, click would expand `*`, `$NAME` and `%NAME%` even in a query or a value.
        return super().main(*arguments, windows_expand_args=False, **options)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with showing_messages():
                return super().invoke(ctx)
        except RulebridgeError as error:
            complain(str(error) if isinstance(error, RuleTextError) else f"error: {error}")
        except click.UsageError as error:
            raise click.UsageError(without_passwords(error.format_message()), error.ctx) from None
        except MemoryError:
            complain("error: out of memory\nhelp: use fewer rows or columns")
        raise click.exceptions.Exit(2)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            ctx.fail(f"No such command {cmd_name!r}; {suggest(cmd_name, _COMMANDS, 'commands')}")
        module, name = _COMMANDS[cmd_name][0].split(":")
        with importing():
            command: click.Command = getattr(import_module(f"{__name__}.{module}"), name)
        return _Command(
            cmd_name, callback=command.callback, params=command.params, help=command.help
        )

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in _COMMANDS.items()])


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="rulebridge")
def main() -> None:
    """Learn IF-THEN rules from a table, edit them as text, and ship them to any engine.

    \b
    rulebridge learn loans.csv --target decision -o loans.rules
    rulebridge export loans.rules --to sql -o loans.sql
    """

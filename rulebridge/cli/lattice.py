"""`rulebridge lattice`."""

from typing import Any

import click

from rulebridge._support.diagnostics import RulebridgeError, count
from rulebridge.cli.messages import messages
from rulebridge.cli.streams import output_option, write
from rulebridge.cli.tables import open_table, table_options
from rulebridge.cli.training import column_names
from rulebridge.pages.pictures import DRAWN_NODES, format_of

#: By default. GraphML is for programs that can zoom and filter.
_MOST_NODES = {"svg": DRAWN_NODES, "dot": DRAWN_NODES, "graphml": 10_000}


@click.command()
@click.argument("data")
@click.option("--target", metavar="COLUMN", help="Colour by these classes, and mark the rules.")
@output_option
@click.option("--to", type=click.Choice(list(_MOST_NODES)), help="Default: by the output's name.")
@click.option(
    "--min-support",
    type=float,
    default=0,
    metavar="X",
    help="Keep concepts with X rows or, below 1, that share.",
)
@click.option(
    "--max-nodes",
    type=click.IntRange(1),
    metavar="N",
    help=f"Keep at most N, by support. Default: {DRAWN_NODES}; for GraphML 10,000.",
)
@click.option("--names", metavar="COLUMN", help="The column that names the rows.")
@click.option("--ignore", metavar="COLUMN", multiple=True, help="Leave a column out. Repeatable.")
@click.option(
    "--nominal", metavar="COLUMN", multiple=True, help="Take a column as categories. Repeatable."
)
@click.option(
    "--noise", type=float, metavar="SHARE", help="How much of a node may differ from its class."
)
@click.option("--rules/--no-rules", default=True, help="Mark Rulearner's nodes (default), or not.")
@click.option("--mode", metavar="NAME", help="Rulearner's: list (default) or unordered.")
@click.option("--budget", type=int, metavar="N", help="Rulearner's, in millions of steps.")
@table_options
def lattice(
    data: str, output: str | None, to: str | None, max_nodes: int | None, **options: Any
) -> None:
    """Draw the concept lattice of a table.

    The picture is SVG; DOT and GraphML are for other programs. A large lattice is cut to the
    concepts with the most rows, and the picture says so.

    \b
    rulebridge lattice examples/animals.csv --target class --names animal -o animals.svg
    rulebridge lattice examples/loans.csv --target decision --noise 0.1 -o loans.svg
    rulebridge lattice examples/animals.csv --to dot | dot -Tpdf -o animals.pdf
    """
    if to is None:
        if output is None:
            raise RulebridgeError(
                "say where the picture goes",
                "give `-o FILE.svg`, or `--to svg` for standard output",
            )
        to = format_of(output)
    table = open_table(data, options)
    for single in ("target", "names"):
        options[single] = options[single] and table.resolve(options[single])
    ignored, nominal = (
        [table.resolve(name) for name in column_names(options.pop(several), table.names)]
        for several in ("ignore", "nominal")
    )
    named = {options["target"], options["names"]}
    used = [name for name in table.names if name not in ignored or name in named]
    frame = table.frame(dict.fromkeys(used), {*named, *nominal})

    from rulebridge.learning.lattice import lattice as run_lattice

    found = run_lattice(
        frame,
        max_nodes=max_nodes or _MOST_NODES[to],
        nominal=[name for name in nominal if name not in ignored],
        **{name: value for name, value in options.items() if value is not None},
    )
    write(getattr(found, f"to_{to}")(), output)
    wrote = f"wrote {count(len(found), 'concept')}" + (f" to {output}" if output else "")
    if (least := found.cut) is None:
        messages().say(wrote)
    else:
        messages().say(f"{wrote}; those with fewer than {count(least, 'row')} are left out")

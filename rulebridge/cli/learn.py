"""`rulebridge learn`."""

from __future__ import annotations

from typing import Any

import click

from rulebridge._support.diagnostics import RulebridgeError, count, listing, quote
from rulebridge._support.files import check_output
from rulebridge._support.garbage_collection import importing
from rulebridge.cli.messages import messages
from rulebridge.cli.streams import (
    json_option,
    output_option,
    stacked,
    write_json,
    write_rules,
)
from rulebridge.cli.tables import open_table, table_options
from rulebridge.cli.training import (
    TRAINING_OPTIONS,
    column_names,
    held_out_plan,
    read_examples,
    training_options,
)
from rulebridge.formats import require_rule_text_name
from rulebridge.formats.loading import load
from rulebridge.ruleset import RuleSet

#: The flags of single learners. One that is not given is None, so the learner's default stands.
learner_options = stacked(
    click.option("--max-rules", type=int, metavar="N", help="list, points: the most rules."),
    click.option(
        "--max-conditions",
        type=int,
        metavar="N",
        help="list, points: the most conditions in one rule. For points, 1 gives a scorecard.",
    ),
    click.option(
        "--simplicity",
        type=float,
        metavar="X",
        help="list, points: above 1 for fewer rules, below 1 for a closer fit.",
    ),
    click.option(
        "--flag-share",
        type=float,
        metavar="SHARE",
        help="list, points: flag at most this share of new rows, and catch the most.",
    ),
    click.option(
        "--min-precision",
        type=float,
        metavar="SHARE",
        help="list, points: this share of the flagged new rows must be right.",
    ),
    click.option(
        "--increasing",
        metavar="COLUMN",
        multiple=True,
        help="list, points: a higher value never lowers the positive class or amount. Repeatable.",
    ),
    click.option(
        "--decreasing",
        metavar="COLUMN",
        multiple=True,
        help="list, points: a higher value never raises it. Repeatable.",
    ),
    click.option(
        "--min-rows", type=int, metavar="N", help="list, points: the fewest rows of a rule."
    ),
    click.option(
        "--formulas/--no-formulas",
        default=None,
        help="list, points: also find ratios, differences and sums, or not (default).",
    ),
    click.option(
        "--not-equal/--no-not-equal",
        default=None,
        help="list: allow `!=` and `not in` (default), or not.",
    ),
    click.option(
        "--effort",
        metavar="LEVEL",
        help="list: normal (default), or high for more accuracy from more time and more rules.",
    ),
    click.option(
        "--find-rare/--no-find-rare",
        default=None,
        help="list: accept false alarms to find a rare class (default), or not.",
    ),
    click.option(
        "--penalty",
        type=float,
        metavar="X",
        help="ila: allow errors, each at the cost of X correct rows.",
    ),
    click.option(
        "--mode",
        metavar="NAME",
        help="rulearner: list (default) or unordered. fcls: weighted (default), threshold or dnf.",
    ),
    click.option(
        "--noise",
        type=float,
        metavar="SHARE",
        help="rulearner: how much of a rule may be wrong. Default: 0.",
    ),
    click.option(
        "--max-error",
        type=float,
        metavar="SHARE",
        help="fcls: how much of a rule, and of all rows, may be wrong. Default: 0.",
    ),
    click.option(
        "--min-coverage",
        type=float,
        metavar="SHARE",
        help="fcls: how much of its class a rule must cover; 1 gives only exemplars. Default: 0.",
    ),
    click.option(
        "--beam-width", type=int, metavar="N", help="fcls: the breadth of the search. Default: 3."
    ),
    click.option(
        "--max-tries",
        type=int,
        metavar="N",
        help="fcls: steps without gain before giving up. Default: 5.",
    ),
    click.option(
        "--finish/--no-finish",
        default=None,
        help="fcls: improve on the paper's search (default), or not.",
    ),
    click.option(
        "--budget",
        type=int,
        metavar="N",
        help="ila, rulearner, fcls: millions of steps before the search turns greedy.",
    ),
)


@click.command()
@click.argument("data")
@click.option("--target", metavar="COLUMN", help="The column to predict. Required.")
@output_option
@click.option(
    "--base", metavar="RULES", help="Learn from its steps too, and add the decision to it."
)
@click.option(
    "--learner",
    metavar="NAME",
    help="list, points, ila, rulearner or fcls. Default: list or, for an amount, points.",
)
@click.option("--positive", metavar="CLASS", help="Write rules for this class alone. Not for ila.")
@training_options
@learner_options
@json_option
@table_options
def learn(
    data: str,
    target: str | None,
    output: str | None,
    base: str | None,
    learner: str | None,
    folds: int,
    as_json: bool,
    **options: Any,
) -> None:
    """Learn rules from DATA: a file of any size, a folder, a glob or a database URL.

    The rules come from all rows or, of a large table, from a sample, with counts from all rows.
    The held-out score comes from learning again on parts of them.

    \b
    rulebridge learn loans.csv --target decision -o loans.rules
    rulebridge learn loans.csv --target decision --positive decline --max-rules 3
    rulebridge learn loans.csv --target decision --learner points --positive decline
    rulebridge learn loans.csv --target decision --learner rulearner --noise 0.1
    rulebridge learn readings.csv --target fault --base formulas.rules -o faults.rules
    rulebridge learn "years/*.parquet" --target decision -o loans.rules
    rulebridge learn postgresql://localhost/bank --table loans --target decision
    """
    if output is not None:
        check_output(output, data)
        require_rule_text_name(output)
    if target is None:
        columns = listing(map(quote, open_table(data, options).names), 30)
        raise RulebridgeError("name the column to predict with `--target`", f"there are {columns}")

    with importing():
        from rulebridge.cli.learned import Learned
        from rulebridge.learning.base import Base
        from rulebridge.learning.learners import configure

    flags = {name: options.pop(name) for name in [*options] if name not in TRAINING_OPTIONS}
    own = {name: value for name, value in flags.items() if value not in (None, ())}
    on = None if base is None else Base(load(base), target)
    examples = read_examples(
        data, target, options, on.types if on else None, configure(learner, own)
    )
    for name in own.keys() & {"increasing", "decreasing"}:
        own[name] = column_names(own[name], examples.frame.columns)
    configured = configure(learner, own)
    if on is None:
        dataset = examples.encoded()
        fitted = configured.fit(dataset)
        rules = RuleSet(examples.completed(fitted, dataset))
    else:
        dataset = on.encoded(examples, configured)
        fitted = configured.fit(dataset)
        rules = on.extended(fitted, examples, dataset)
    rows, size = examples.rows(dataset), sum(len(own.rules) for own in fitted.decisions)
    plan = held_out_plan(folds, len(dataset), size)
    learned = Learned(configured, own, dataset, fitted, rules.model, plan)
    sizes = {"rows": rows, "searched_rows": len(dataset), "rules": size}
    report = {**sizes, "conditions": fitted.size, **learned.report}

    if output is not None or not as_json:
        write_rules(rules, output)
    if as_json:
        write_json({**report, "text": str(rules)})
    terms = " and terms" if dataset.target.is_number else ""
    what = f"{count(size, 'rule')} with {count(fitted.size, 'condition')}{terms}"
    wrote = f" and wrote {output}" if output else ""
    for line in (f"learned {what} from {count(rows, 'row')}{wrote}", *learned.lines()):
        messages().say(line)

"""`rulebridge learn`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from rulebridge._support.diagnostics import RulebridgeError, count, listing, quote
from rulebridge._support.files import check_output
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
    HeldOut,
    held_out_plan,
    read_examples,
    training_options,
)
from rulebridge.formats import require_rule_text_name
from rulebridge.formats.loading import load
from rulebridge.ruleset import RuleSet

if TYPE_CHECKING:
    from rulebridge.learning.learners import Learner
    from rulebridge.learning.training.dataset import Dataset
    from rulebridge.runtime.costs import Score

#: The flags of single learners. One that is not given is None, so the learner's default stands.
learner_options = stacked(
    click.option("--max-rules", type=int, metavar="N", help="list: the most rules."),
    click.option(
        "--max-conditions", type=int, metavar="N", help="list: the most conditions in one rule."
    ),
    click.option(
        "--simplicity",
        type=float,
        metavar="X",
        help="list: above 1 for fewer rules, below 1 for a closer fit.",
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
    "--learner", metavar="NAME", default="list", help="list (default), ila, rulearner or fcls."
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
    learner: str,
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

    from rulebridge.learning.base import Base
    from rulebridge.learning.learners import configure

    own = {name: options.pop(name) for name in [*options] if name not in TRAINING_OPTIONS}
    configured = configure(learner, {k: v for k, v in own.items() if v is not None})
    if base is None:
        examples = read_examples(data, target, options, most=configured.most_rows)
        dataset = examples.encoded()
        rules = RuleSet(examples.completed(configured.fit(dataset), dataset))
    else:
        on = Base(load(base), target)
        examples = read_examples(data, target, options, on.types, configured.most_rows)
        dataset = on.encoded(examples, configured)
        rules = on.extended(configured.fit(dataset), examples, dataset)
    plan = held_out_plan(folds, len(dataset), len(rules))
    held_out = None if plan is None else _held_out(configured, dataset, plan)
    rows, totals, outcomes = examples.rows(dataset), dataset.class_totals(), rules.model.outcomes
    right = sum(dict(outcome.counts).get(outcome.label, 0) for outcome in outcomes)
    report = {
        "rows": rows,
        "searched_rows": len(dataset),
        "rules": len(rules),
        "conditions": rules.condition_count,
        "held_out_accuracy": held_out and held_out.accuracy,
        "held_out_cost": held_out and held_out.cost,
        "training_accuracy": right / sum(n for outcome in outcomes for _, n in outcome.counts),
        "commonest_class_share": totals.max() / totals.sum(),
    }

    if output is not None or not as_json:
        write_rules(rules, output)
    if as_json:
        write_json({**report, "text": str(rules)})
    say = messages().say
    size = f"{count(len(rules), 'rule')} with {count(rules.condition_count, 'condition')}"
    say(f"learned {size} from {count(rows, 'row')}" + (f" and wrote {output}" if output else ""))
    if held_out is not None:
        say(f"{held_out.accuracy:6.1%} accuracy on held-out rows ({plan})")
    say(f"{report['training_accuracy']:6.1%} on the training rows")
    say(f"{report['commonest_class_share']:6.1%} by always answering the commonest class")
    if held_out is not None and dataset.stated_costs is not None:
        say(
            f"by the class weights, errors cost {held_out.cost:.3g} per held-out row, "
            f"against {held_out.baseline_cost:.3g} for always answering one class"
        )


def _held_out(learner: Learner, data: Dataset, plan: HeldOut) -> Score:
    first, *others = (
        data.portion(held).score(learner.fit(data.portion(1 - held))) for held in plan.shares(data)
    )
    return sum(others, first)

"""`rulebridge learn`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import click

from rulebridge.cli.learner_options import learner_options
from rulebridge.cli.messages import messages
from rulebridge.cli.streams import (
    json_option,
    open_table,
    output_option,
    table_options,
    write_json,
    write_rules,
)
from rulebridge.diagnostics import RulebridgeError, count, quote
from rulebridge.files import check_output
from rulebridge.ruleset import RuleSet

if TYPE_CHECKING:
    from rulebridge.encoding.dataset import Dataset
    from rulebridge.encoding.weights import ClassWeight
    from rulebridge.learners import Learner
    from rulebridge.tables.delimited import Cells

#: From this many rows or rules on, learning is slow and one fold is enough for a steady score.
_MANY_ROWS, _MANY_RULES = 50_000, 200


@click.command()
@click.argument("data")
@click.option("--target", metavar="COLUMN", required=True, help="The column to predict.")
@output_option
@click.option(
    "--learner", metavar="NAME", default="list", help="list (default), ila, rulearner or fcls."
)
@click.option("--positive", metavar="CLASS", help="Write rules for this class alone. Not for ila.")
@click.option(
    "--class-weight",
    metavar="CLASS=X",
    multiple=True,
    help="The cost of an error on a class. Repeatable; or 'balanced'.",
)
@click.option("--weights", metavar="COLUMN", help="The column of row weights.")
@click.option("--ignore", metavar="COLUMN", multiple=True, help="Leave a column out. Repeatable.")
@click.option(
    "--nominal", metavar="COLUMN", multiple=True, help="Take a column as categories. Repeatable."
)
@click.option(
    "--folds",
    type=click.IntRange(0),
    default=5,
    metavar="N",
    help="Folds for the held-out score; 0 skips it. Default: 5.",
)
@learner_options
@json_option
@table_options
def learn(
    data: str,
    target: str,
    output: str | None,
    learner: str,
    class_weight: tuple[str, ...],
    weights: str | None,
    ignore: tuple[str, ...],
    nominal: tuple[str, ...],
    folds: int,
    as_json: bool,
    **options: Any,
) -> None:
    """Learn rules from DATA, a CSV or TSV file.

    The rules come from all rows. The held-out score comes from learning again on parts of them.

    \b
    rulebridge learn loans.csv --target decision -o loans.rules
    rulebridge learn loans.csv --target decision --positive decline --max-rules 3
    rulebridge learn loans.csv --target decision --learner rulearner --noise 0.1
    """
    if output is not None:
        check_output(output, data)
    if folds == 1:
        raise RulebridgeError("one fold leaves no rows to learn from", "give 2 or more, or 0")
    reader = open_table(data, options)

    from rulebridge.encoding.dataset import encode
    from rulebridge.learners import configure
    from rulebridge.learners.holdout import score

    configured = configure(learner, {k: v for k, v in options.items() if v is not None})
    cells = reader.cells
    target, weights = cells.resolve(target), weights and cells.resolve(weights)
    ignored, categories = _columns(ignore, cells), _columns(nominal, cells)
    wanted = (name for name in cells.names if name not in ignored or name in (target, weights))
    dataset = encode(
        reader.frame(dict.fromkeys(wanted), {target, *categories}),
        target,
        nominal=[name for name in categories if name not in ignored],
        weights=weights,
        class_weight=_class_weight(class_weight),
    )
    rules = RuleSet(configured.fit(dataset))
    held_out, method = _held_out(configured, dataset, min(folds, len(dataset)), len(rules))
    report = {
        "rows": len(dataset),
        "rules": len(rules),
        "conditions": rules.condition_count,
        "held_out_accuracy": held_out,
        "training_accuracy": score(rules.model, dataset).accuracy,
        "commonest_class_share": dataset.class_totals().max() / dataset.weights.sum(),
    }

    if output is not None or not as_json:
        write_rules(rules, output)
    if as_json:
        write_json({**report, "text": str(rules)})
    say = messages().say
    size = f"{count(len(rules), 'rule')} with {count(rules.condition_count, 'condition')}"
    say(
        f"learned {size} from {count(len(dataset), 'row')}"
        + (f" and wrote {output}" * bool(output))
    )
    if held_out is not None:
        say(f"{held_out:6.1%} accuracy on held-out rows ({method})")
    say(f"{report['training_accuracy']:6.1%} on the training rows")
    say(f"{report['commonest_class_share']:6.1%} by always answering the commonest class")


def _held_out(learner: Learner, data: Dataset, folds: int, rules: int) -> tuple[float | None, str]:
    from rulebridge.learners.holdout import Score, fold_scores

    if folds < 2:
        return None, ""
    runs = 1 if len(data) >= _MANY_ROWS or rules >= _MANY_RULES else folds
    total, scores = Score(0, 0), fold_scores(learner, data, folds)
    for run in range(1, runs + 1):
        messages().stage = f"held-out score, {run} of {runs}: "
        total += next(scores)
    return total.accuracy, f"{folds}-fold cross-validation" if runs > 1 else f"1 row in {folds}"


def _columns(given: Iterable[str], cells: Cells) -> list[str]:
    """Column names, given one at a time or with commas between them."""
    groups = ([item] if item in cells.names else item.split(",") for item in given)
    return [cells.resolve(name.strip()) for names in groups for name in names]


def _class_weight(given: tuple[str, ...]) -> ClassWeight:
    if given == ("balanced",):
        return "balanced"
    weights = {}
    for item in given:
        label, _, weight = item.rpartition("=")
        try:
            weights[label] = float(weight)
        except ValueError:
            raise RulebridgeError(
                f"{quote(item)} is not a class weight",
                "write it like `--class-weight fraud=5`, or `--class-weight balanced`",
            ) from None
    return weights or None

"""What `learn` and `refine` share: reading a table to learn from, and planning a held-out score."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import click

from rulebridge._support.diagnostics import RulebridgeError, quote
from rulebridge.cli.messages import messages
from rulebridge.cli.streams import stacked
from rulebridge.cli.tables import TABLE_OPTIONS, open_source
from rulebridge.model import Model

if TYPE_CHECKING:
    from rulebridge.learning.examples import Examples
    from rulebridge.learning.learners import Learner
    from rulebridge.learning.training.dataset import Dataset
    from rulebridge.learning.training.weights import ClassWeight
    from rulebridge.tables.columns import Floats

#: From this many rows or rules on, learning is slow and one fold is enough for a steady score.
_MANY_ROWS, _MANY_RULES = 50_000, 200


def _not_one(_context: click.Context, _option: click.Parameter, folds: int) -> int:
    if folds == 1:
        raise RulebridgeError("one fold leaves no rows to learn from", "give 2 or more, or 0")
    return folds


#: Those that `read_examples` takes.
TRAINING_OPTIONS = (
    "class_weight",
    "weights",
    "weights_are_counts",
    "weights_in_rules",
    "ignore",
    "nominal",
    *TABLE_OPTIONS,
)
training_options = stacked(
    click.option(
        "--class-weight",
        metavar="CLASS=X",
        multiple=True,
        help="The cost of an error on a class. Repeatable; or 'balanced'.",
    ),
    click.option("--weights", metavar="COLUMN", help="The column of relative row weights."),
    click.option(
        "--weights-are-counts", is_flag=True, help="Each weight says how often its row occurred."
    ),
    click.option("--weights-in-rules", is_flag=True, help="Let rules test the column of weights."),
    click.option(
        "--ignore", metavar="COLUMN", multiple=True, help="Leave a column out. Repeatable."
    ),
    click.option(
        "--nominal",
        metavar="COLUMN",
        multiple=True,
        help="Take a column as categories. Repeatable.",
    ),
    click.option(
        "--folds",
        type=click.IntRange(0),
        default=5,
        callback=_not_one,
        metavar="N",
        help="Folds for the held-out score; 0 skips it. Default: 5.",
    ),
)


@dataclass(frozen=True)
class HeldOut:
    folds: int
    runs: int

    def __str__(self) -> str:
        return f"{self.folds}-fold cross-validation" if self.runs > 1 else f"1 row in {self.folds}"

    def shares(self, data: Dataset) -> Iterator[Floats]:
        """For each run, the share of each row that is held out."""
        from rulebridge.learning.training.leakage import folds_of

        for run, held in zip(range(1, self.runs + 1), folds_of(data, self.folds), strict=False):
            messages().stage = f"held-out score, {run} of {self.runs}: "
            if held.any():
                yield held


def held_out_plan(folds: int, rows: int, rules: int) -> HeldOut | None:
    folds = min(folds, rows)
    runs = 1 if rows >= _MANY_ROWS or rules >= _MANY_RULES else folds
    return HeldOut(folds, runs) if folds > 1 else None


def read_examples(
    path: str,
    target: str,
    options: dict[str, Any],
    rules: Model | None = None,
    learner: Learner | None = None,
) -> Examples:
    """The rows to learn from. It takes the options of the table out of `options`."""
    from rulebridge.learning.examples import Training, examples_from

    source = open_source(path, options)
    ignore, nominal = (
        column_names(options.pop(name), source.names) for name in ("ignore", "nominal")
    )
    training = Training(
        target,
        ignore,
        nominal,
        options.pop("weights"),
        _class_weight(options.pop("class_weight")),
        options.pop("weights_are_counts"),
        options.pop("weights_in_rules"),
    )
    if learner is not None:
        training = replace(training, amounts=learner.amounts)
    examples = examples_from(source, training, rules, learner.most_rows if learner else None)
    for line in source.describe() if rules is None else ():
        messages().say(f"read as {line}")
    return examples


def column_names(given: Iterable[str], known: Container[str]) -> list[str]:
    """Column names, given one at a time or with commas between them."""
    groups = ([item] if item in known else map(str.strip, item.split(",")) for item in given)
    return [name for names in groups for name in names]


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

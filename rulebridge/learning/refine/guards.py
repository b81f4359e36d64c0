"""What every refinement keeps: the classes, the columns, `expect` lines and directions."""

from dataclasses import replace

import numpy as np

from rulebridge._support.diagnostics import count, listing, log, quote
from rulebridge.analysis.logic.monotone import proven_directions
from rulebridge.learning.training.dataset import Dataset
from rulebridge.model import (
    Model,
    Target,
    Value,
)
from rulebridge.ruleset import RuleSet
from rulebridge.runtime import Decisions
from rulebridge.tables.columns import Categories


def note_undeclared(names: list[str]) -> None:
    if names:
        log.warning(
            f"left out what the rules do not declare: {listing(map(quote, names))}; "
            "an `attribute` line lets a column in"
        )


def unless_it_breaks(old: RuleSet, new: RuleSet) -> RuleSet:
    """The new rules, or the old if an `expect` line or a direction would no longer hold."""
    if broken := _holding(old.model) - _holding(new.model):
        log.warning(f"changed nothing, to keep {count(len(broken), 'expected value')} true")
        return old
    if lost := proven_directions(old.model) - proven_directions(new.model):
        name, column = map(quote, min(lost))
        log.warning(f"changed nothing, to keep the direction of {column} in {name}")
        return old
    return new


def _holding(model: Model) -> set[tuple[int, int, str]]:
    """What the `expect` lines of all decisions say rightly: each by decision, line and name."""
    holding = set()
    for place, decision in enumerate(model.decisions):
        if decision.expectations and not model.is_classifier:
            rows = [dict(line.row) for line in decision.expectations]
            values = {
                str(name): own for name, own in Decisions.of_rows(model, rows).values().items()
            }
            for index, line in enumerate(decision.expectations):
                expected = decision.expected(line).items()
                holding |= {
                    (place, index, n)
                    for n, own in expected
                    if n in values and values[n][index] == own
                }
    return holding


def relabelled(data: Dataset, known: tuple[Value, ...], labels: Categories) -> Dataset:
    """The rows with the rules' classes, as they spell and order them, and then any new ones."""
    present = sorted(labels.values[code] for code in np.unique(labels.codes))
    classes = tuple(dict.fromkeys([*known, *present]))
    codes = labels.recoded(classes).codes.astype(np.intp)
    return replace(data, target=Target(data.target.name, classes), labels=codes)

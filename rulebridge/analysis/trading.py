"""Giving up accuracy for size, the cheapest conditions first."""

from dataclasses import replace

import numpy as np
import pandas as pd

from rulebridge.analysis.pruning import Origins
from rulebridge.ast import Model, Rule
from rulebridge.ast.trimming import size, trimmed
from rulebridge.evaluation import Decisions
from rulebridge.evaluation.scores import true_classes
from rulebridge.evaluation.stakes import Rows, Slot, Stakes
from rulebridge.logic.locks import Place
from rulebridge.tables.columns import joined


def traded(
    model: Model, origins: Origins, frame: pd.DataFrame, target: str, tolerance: float
) -> tuple[Model, Origins]:
    """Sweeps at a rising price: a cut is made if it loses fewer rows than its conditions cost."""
    rows, labelled = _rows(model, frame, target)
    allowance = tolerance * labelled + 1e-9
    slots = [Slot(*pair) for pair in zip(model.rules, origins, strict=False)]
    default, price = model.default_label, 0.0
    while price <= 2 * allowance:
        stakes = Stakes.of(model.policy, rows, [slot.rule for slot in slots], default)
        kept: list[Slot] = []
        for position, slot in enumerate(slots):
            stakes.lift(slot.rule)
            place = Place(model, [s.rule for s in kept], [s.rule for s in slots[position + 1 :]])
            loss, rule = _cut(stakes, slot.rule, place, price, allowance)
            allowance -= loss
            if rule is not None:
                stakes.put(rule)
                kept.append(replace(slot, rule=rule))
        price = price if kept != slots else max(0.25, 1.5 * price)
        slots = kept
    rules, last = tuple(slot.rule for slot in slots), origins[len(model.rules) :]
    return replace(model, rules=rules), [slot.origin for slot in slots] + last


def _cut(
    stakes: Stakes, rule: Rule, place: Place, price: float, allowance: float
) -> tuple[float, Rule | None]:
    """The best bargain on one rule: the rows that it loses, and what is left of the rule."""
    if rule.locked:
        return 0, rule
    gains, rows = stakes.gains(rule.label, rule.weight), stakes.rows
    worth, own = rows.worth(gains, rule.plain), size(rule.plain)
    options: list[tuple[float, float, Rule | None]] = []
    if place.model.default or place.above or place.below:  # rule text has to say something
        options.append((worth, own, None))
    for smaller in trimmed(rule.plain):
        loss = worth - rows.worth(gains, smaller)
        options.append((loss, own - size(smaller), replace(rule, condition=smaller)))
    for loss, saved, other in sorted(options, key=lambda option: option[0] - price * option[1]):
        if loss <= min(price * saved, allowance) and place.spares_locks(rule, other):
            return loss, other
    return 0, rule


def _rows(model: Model, frame: pd.DataFrame, target: str) -> tuple[Rows, int]:
    """The labelled rows, and each `expect` line that holds as a row that outweighs them all."""
    truth, labelled = true_classes(model, frame, target)
    cases = [dict(expectation.row) for expectation in model.expectations]
    given, expected = Decisions.of(model, frame), Decisions.of_rows(model, cases)
    wanted = [expectation.label for expectation in model.expectations]
    holding = np.array([a == b for a, b in zip(expected.answers(), wanted, strict=True)], bool)
    classes = model.target.classes
    rows = Rows(
        model.attribute,
        {name: joined(column, expected.columns[name]) for name, column in given.columns.items()},
        classes,
        np.append(truth.recoded(classes).codes, list(map(classes.index, wanted))).astype(np.intp),
        np.append(labelled, holding * 4.0 * len(frame)),
    )
    return rows, int(labelled.sum())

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
from rulebridge.logic.locks import spares_locks
from rulebridge.tables.columns import joined


def traded(
    model: Model, origins: Origins, frame: pd.DataFrame, target: str, tolerance: float
) -> tuple[Model, Origins]:
    """Sweeps at a rising price: a cut is made if it loses fewer rows than its conditions cost."""
    rows, labelled = _rows(model, frame, target)
    allowance = tolerance * labelled + 1e-9
    slots = [Slot(*pair) for pair in zip(model.rules, origins, strict=False)]
    default, price = model.default_label, 0.0
    while price <= 2 * allowance or price == 0:
        stakes = Stakes.of(model.policy, rows, [slot.rule for slot in slots], default)
        kept: list[Slot] = []
        for position, slot in enumerate(slots):
            rule: Rule | None = slot.rule
            stakes.lift(slot.rule)
            if not slot.rule.locked:
                gains = stakes.gains(slot.rule.label, slot.rule.weight)
                worth, own = rows.worth(gains, slot.rule.plain), size(slot.rule.plain)
                options: list[tuple[float, float, Rule | None]] = []
                if default is not None or kept or slots[position + 1 :]:
                    options.append((worth - price * own, worth, None))
                for smaller in trimmed(slot.rule.plain):
                    loss = worth - rows.worth(gains, smaller)
                    options.append(
                        (
                            loss - price * (own - size(smaller)),
                            loss,
                            replace(slot.rule, condition=smaller),
                        )
                    )
                for net, loss, other in sorted(options, key=lambda option: option[0]):
                    above, below = [s.rule for s in kept], [s.rule for s in slots[position + 1 :]]
                    if (
                        net <= 0
                        and loss <= allowance
                        and (
                            other is None or spares_locks(model, [*above, slot.rule], other, below)
                        )
                    ):
                        rule, allowance = other, allowance - loss
                        break
            if rule is not None:
                stakes.put(rule)
                kept.append(replace(slot, rule=rule))
        price = price if kept != slots else max(0.25, 1.5 * price)
        slots = kept
    rules, last = tuple(slot.rule for slot in slots), origins[len(model.rules) :]
    return replace(model, rules=rules), [slot.origin for slot in slots] + last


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

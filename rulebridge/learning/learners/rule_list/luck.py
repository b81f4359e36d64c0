"""How much more precise a list is on the rows that it was fitted to than on new ones.

That is about a number of standard errors times the square root of the list's size. The number is
small where columns are few or coarse, and large where many fine ones can fit by chance.
"""

from collections.abc import Callable

import numpy as np

from rulebridge.learning.learners.rule_list import tuning
from rulebridge.learning.training.dataset import Dataset
from rulebridge.model import Model
from rulebridge.runtime import decide
from rulebridge.runtime.margins import Flags, masses

_FOLDS = 3
#: From so many rows on, one fold tells enough.
_MANY_ROWS = 30_000


def measured_luck(
    fit: Callable[[Dataset], tuple[Model, float]], data: Dataset, label: int
) -> float:
    """That number, by cross-validation. `fit` gives rules for the class `label`, and their size."""
    fold = np.empty(len(data), np.intp)
    fold[data.shuffled_by_class()] = np.arange(len(data)) % _FOLDS
    own = masses(data.labels == label, data.weights, data.observations)
    # The held-out rows that were not caught after all, and how many a luck of 1 would explain.
    lost = explained = 0.0
    for is_held in (fold == n for n in range(1 if len(data) >= _MANY_ROWS else _FOLDS)):
        if len(np.unique(data.labels[~is_held] == label)) < 2:
            continue
        model, size = fit(data[~is_held])
        is_flagged = decide(model, data.columns, len(data)) < len(model.rules)
        seen, held = (Flags((is_flagged & rows) @ own, rows @ own) for rows in (~is_held, is_held))
        if seen.caught:
            scale = held.weight / seen.weight
            lost += float(scale * seen.caught - held.caught)
            explained += float(scale * seen.standard_error * np.sqrt(size))
    if not explained:
        return tuning.MOST_LUCK
    return round(float(np.clip(lost / explained, tuning.LEAST_LUCK, tuning.MOST_LUCK)), 3)

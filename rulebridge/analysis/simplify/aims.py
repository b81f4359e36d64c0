"""Holding a revised decision to its `aim` line, for `simplify` and `refine`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from rulebridge.analysis.logic.monotone import Direction
from rulebridge.model import Aim, Model
from rulebridge.runtime import decide
from rulebridge.runtime.margins import Flags
from rulebridge.tables.columns import Column, Floats


@dataclass(frozen=True)
class Judge:
    """Measures flat versions of one decision against its aim, on one table."""

    aim: Aim
    #: Puts a flat version back among the steps that it uses.
    whole: Callable[[Model], Model]
    columns: Mapping[str, Column]
    #: What each row adds to the counts, and its `masses`.
    weights: Floats
    masses: Floats

    def keeps_directions(self, model: Model) -> bool:
        if not self.aim.directions:
            return True
        whole = self.whole(model)
        return all(Direction(whole, *own).is_proven for own in self.aim.directions.items())

    def small_rules(self, model: Model) -> set[int]:
        """The positions of the rules that decide fewer rows than `min_rows`."""
        if self.aim.min_rows is None:
            return set()
        positions = decide(model, self.columns, len(self.weights))
        rows = np.bincount(positions, self.weights, len(model.rules))[: len(model.rules)]
        return set(np.flatnonzero(rows.round(6) < self.aim.min_rows).tolist())

    def flags(self, model: Model) -> Flags:
        labels = [*(rule.label for rule in model.rules), model.default_label]
        is_flag = np.array([label == model.positive for label in labels])
        flagged = is_flag[decide(model, self.columns, len(self.weights))]
        return Flags(flagged @ self.masses, self.masses.sum(axis=0))

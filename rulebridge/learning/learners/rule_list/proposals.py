"""The learner's search for one rule, and its prices, on offer to `refine`."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from rulebridge.learning.learners.rule_list import RuleListLearner
from rulebridge.learning.learners.rule_list.conditions import condition_of
from rulebridge.learning.learners.rule_list.evidence import is_frail
from rulebridge.learning.training.candidates import first_families
from rulebridge.learning.training.dataset import Dataset
from rulebridge.model import Condition, Value


class Proposer:
    def __init__(self, learner: RuleListLearner, data: Dataset) -> None:
        sample = learner.sample(data)
        families = list(first_families(data, sample, sample.labels, sample.costs))
        self._search, self._classes = learner.search(data, families, None), data.target.classes
        #: The classes that have rows, the rarest first.
        self.labels = [self._classes[label] for label in self._search.rarest_first]

    def price(self, errors: float) -> float:
        return self._search.price(errors)

    def cheapest(self, errors: Sequence[float], sizes: Sequence[float]) -> int:
        return self._search.best_of(errors, sizes)

    def rule_for(
        self, label: Value, rows: NDArray[np.bool_], price: float, most: int | None = None
    ) -> Condition | None:
        """At most `most` conditions that take the `rows` of this class, and few of the others."""
        search, position = self._search, self._classes.index(label)
        in_play = np.ascontiguousarray(search.candidates.layout.split(rows, 2)[:, 1])
        if not (in_play & search.members[position]).any():
            return None
        entry = search.grow(in_play, position, price, most)
        if entry is None or is_frail(search, entry, in_play, price):
            return None
        return condition_of(search.candidates, entry.literals, in_play)

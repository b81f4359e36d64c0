"""How well rules do by their own costs, in a form that adds up over folds."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from rulebridge.model import Costs, Model, Value
from rulebridge.runtime.comparison import Measures
from rulebridge.runtime.scores import Evaluation
from rulebridge.tables.columns import Floats

#: A change in the share of a class's rows that the rules find is worth a word from here on.
NOTABLE_RECALL = 0.05
#: A class is rare if the commonest outweighs it so many times.
RARE = 25


def cost_of_each(classes: Sequence[Value], costs: Costs | None) -> Floats:
    """What an error on a row of each class costs."""
    stated = {} if costs is None else dict(costs.by_class)
    return np.array([stated.get(label, 1) for label in classes], float)


@dataclass(frozen=True)
class Score:
    """For each class, what an error costs, its rows, and those that got the right answer."""

    classes: tuple[Value, ...]
    costs: Floats
    rows: Floats
    correct: Floats
    #: How the rules rank and find the positive class, if that was measured.
    measures: Measures = field(default_factory=Measures)

    @classmethod
    def of(cls, model: Model, classes: Sequence[Value], totals: Floats) -> Self:
        """`totals` are the rows that each of the model's rules decides (down) by class (across)."""
        correct = np.zeros(len(classes))
        for position, outcome in enumerate(model.outcomes):
            answer = classes.index(outcome.label)
            correct[answer] += totals[position, answer]
        return cls(tuple(classes), cost_of_each(classes, model.costs), totals.sum(axis=0), correct)

    @classmethod
    def of_evaluation(cls, model: Model, evaluation: Evaluation) -> Self:
        classes, confusion = tuple(evaluation.confusion.index), evaluation.confusion.to_numpy(float)
        costs = cost_of_each(classes, model.costs)
        return cls(classes, costs, confusion.sum(axis=1), confusion.diagonal())

    def __add__(self, other: "Score") -> "Score":
        rows, correct = self.rows + other.rows, self.correct + other.correct
        return Score(self.classes, self.costs, rows, correct, self.measures + other.measures)

    @property
    def accuracy(self) -> float:
        return float(self.correct.sum() / self.rows.sum())

    @property
    def cost(self) -> float:
        """The cost of the errors, for each row."""
        return float(self.costs @ (self.rows - self.correct) / self.rows.sum())

    @property
    def baseline_cost(self) -> float:
        """The same for always answering one class, whichever is cheapest."""
        stakes = self.costs * self.rows
        return float((stakes.sum() - stakes.max()) / self.rows.sum())

    @property
    def recall(self) -> dict[Value, float]:
        """Of each class that has rows."""
        present = np.flatnonzero(self.rows)
        return {self.classes[c]: float(self.correct[c] / self.rows[c]) for c in present}

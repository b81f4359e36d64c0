"""Estimating a learner's accuracy on rows that it has not seen."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rulebridge.ast import Model
from rulebridge.encoding.dataset import Dataset
from rulebridge.learners import Learner


@dataclass(frozen=True)
class Score:
    """Weighted counts of rows."""

    correct: float
    rows: float

    def __add__(self, other: "Score") -> "Score":
        return Score(self.correct + other.correct, self.rows + other.rows)

    @property
    def accuracy(self) -> float:
        return self.correct / self.rows


def score(model: Model, data: Dataset) -> Score:
    totals = data.tally(model)
    answers = [data.target.classes.index(outcome.label) for outcome in model.outcomes]
    return Score(float(totals[np.arange(len(answers)), answers].sum()), float(totals.sum()))


def folds_of(data: Dataset, folds: int) -> Iterator[NDArray[np.bool_]]:
    """The rows of each stratified fold in turn."""
    fold = np.empty(len(data), np.intp)
    fold[data.shuffled_by_class()] = np.arange(len(data)) % folds
    return (fold == held_out for held_out in range(folds))


def fold_scores(learner: Learner, data: Dataset, folds: int) -> Iterator[Score]:
    """For each fold, learn on the other rows and score on it."""
    return (score(learner.fit(data[~held]), data[held]) for held in folds_of(data, folds))

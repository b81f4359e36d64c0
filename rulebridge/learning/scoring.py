"""How learned rules do on the rows of a `Dataset`, in figures that pool over folds."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from rulebridge.learning.learners import Learner
from rulebridge.learning.training.dataset import Dataset
from rulebridge.model import Model
from rulebridge.runtime import Decisions
from rulebridge.runtime.comparison import Measures
from rulebridge.runtime.costs import Score
from rulebridge.runtime.ranking import OperatingPoint, Ranking
from rulebridge.runtime.residuals import Residuals
from rulebridge.tables.columns import Floats


def score_on(model: Model, data: Dataset, positive: int | None) -> Score:
    """`positive` is the position of the class to rank by. For an amount, there are no classes."""
    if data.amounts is not None:
        errors, none = Residuals.of(data.numbers(model), data.amounts, data.weights), np.zeros(0)
        return Score((), none, none, none, Measures(residuals=errors))
    if positive is None:
        return data.score(model)
    if len(model.target.classes) < len(data.target.classes):
        data, positive = data.against_the_rest(positive)
    label, is_positive = data.target.classes[positive], data.labels == positive
    decisions = Decisions(model, data.columns, pd.RangeIndex(len(data)))
    chances = decisions.probabilities().iloc[:, model.target.classes.index(label)]
    measures = Measures(
        label,
        Ranking.of(chances, is_positive, data.weights),
        OperatingPoint.of(data.answered(model, label), is_positive, data.weights),
        has_log_loss=not model.policy.is_graded,
    )
    return replace(data.score(model), measures=measures)


def held_out_score(
    learner: Learner, data: Dataset, positive: int | None, folds: Iterable[Floats]
) -> Score:
    """Each fold is the share of each row that is held out, while the learner sees the rest."""
    first, *others = (
        score_on(learner.fit(data.portion(1 - held)), data.portion(held), positive)
        for held in folds
    )
    return sum(others, first)

"""How badly any learner's rules fit their training rows, in one unit."""

from dataclasses import replace

import numpy as np

from rulebridge.learning.training.dataset import Dataset
from rulebridge.model import Model
from rulebridge.runtime.steps import run_steps
from rulebridge.tables.columns import Floats


def loss_of(model: Model, data: Dataset, positive: int | None) -> float:
    """The negative log likelihood in nats, but for a constant that all rules for `data` share."""
    if data.amounts is not None:
        errors = data.numbers(model) - data.amounts
        rows = data.costs.sum()
        # Errors that are tiny beside the amounts' spread are all as good as none.
        variance = data.costs @ errors**2 / rows + 1e-4 * np.var(data.amounts)
        return float(rows * np.log(variance or 1) / 2)
    if (probability := model.flat.probability) is not None:
        log_odds = _result(model, data, probability.argument)
        is_that_class = data.labels == positive
        return float(data.costs @ np.logaddexp(0, np.where(is_that_class, -log_odds, log_odds)))
    totals = replace(data, weights=data.costs).tally(model)
    if positive is not None:
        totals = np.column_stack([totals[:, positive], np.delete(totals, positive, 1).sum(axis=1)])
    shares = (totals + 1 / totals.shape[1]) / (totals.sum(axis=1, keepdims=True) + 1)
    return float(-(totals * np.log(shares)).sum())


def _result(model: Model, data: Dataset, name: str) -> Floats:
    return np.asarray(run_steps(model.chain, data.columns, len(data), [name]).results[name])

"""Two more teachers for `effort="high"`. They are slow, and err in other ways than a forest."""

import warnings
from collections.abc import Iterator

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

from rulebridge._support.diagnostics import log
from rulebridge.learning.learners.rule_list.linear import Inputs, Sources
from rulebridge.tables.columns import Floats

#: Past this many cells of input, real or made up, the forest teaches alone.
_MOST_CELLS = 10**8


def advice(inputs: Inputs, truth: Floats, costs: Floats, sources: Sources) -> Iterator[Floats]:
    """Each adviser's class shares for the made-up rows."""
    rows, classes = truth.shape
    size = len(next(iter(sources.values())))
    if size * sum(block.shape[1] for block in inputs.values()) > _MOST_CELLS:
        return
    real = np.hstack(list(inputs.values()))
    made_up = np.hstack([block[sources[name]] for name, block in inputs.items()])
    advisers = {
        "a neural network": MLPClassifier(
            (64,),
            alpha=min(0.3, 300 / rows),
            learning_rate_init=0.005,
            max_iter=min(150, 10**6 // rows),
            random_state=0,
        ),
        "boosted trees": HistGradientBoostingClassifier(
            learning_rate=0.15,
            max_iter=min(80, 10 + 600 // classes),
            max_leaf_nodes=min(31, 4 + rows // 200),
            min_samples_leaf=8,
            l2_regularization=1,
            early_stopping=False,
            random_state=0,
        ),
    }
    for name, adviser in advisers.items():
        log.info(f"training {name} to learn from")
        shares = np.zeros((size, classes))
        # One thread adds up in one order. An adviser that has not converged is still of use.
        with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
            adviser.fit(real, truth.argmax(axis=1), sample_weight=costs / costs.mean())
            shares[:, adviser.classes_] = adviser.predict_proba(made_up)
        yield shares

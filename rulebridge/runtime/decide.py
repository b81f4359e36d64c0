"""Which rule decides each row."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulebridge.model import Model
from rulebridge.runtime.block import Block, Inputs, blocks
from rulebridge.tables.columns import Floats
from rulebridge.tables.threads import THREADS, side_by_side

#: For each row, the position of the deciding rule, or the number of rules if none decides.
Positions = NDArray[np.integer[Any]]


def decide(model: Model, columns: Inputs, size: int) -> Positions:
    positions = np.zeros(size, np.min_scalar_type(len(model.rules)))

    def fill(start: int, stop: int) -> None:
        for rows, block in blocks(columns, stop, start):
            positions[rows] = model.policy.decide(model, block)

    if size == 1:
        positions[:] = model.policy.decide(model, Block(columns, 1, {}))
    else:
        step = size // THREADS + 1
        side_by_side([partial(fill, i, min(i + step, size)) for i in range(0, size, step)], step)
    return positions


def tally(
    model: Model,
    positions: Positions,
    labels: NDArray[Any],
    classes: int,
    weights: Floats | None = None,
) -> NDArray[Any]:
    """The rows that each rule decides (down; last, those that none does) by class (across)."""
    cells = positions.astype(np.intp) * classes + labels
    return np.bincount(cells, weights, (len(model.rules) + 1) * classes).reshape(-1, classes)

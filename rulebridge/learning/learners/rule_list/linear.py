"""A linear teacher, which sees additive effects that trees only approach in steps."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulebridge.learning.training.candidates import ranks
from rulebridge.learning.training.dataset import Dataset
from rulebridge.tables.columns import Categories, Column, Floats

#: For each attribute, the rows (down) as numbers (across).
Inputs = Mapping[str, NDArray[Any]]
#: For each attribute, the real row that each made-up row has its cell from.
Sources = Mapping[str, NDArray[np.intp]]

#: Of a column's categories, the commonest are inputs.
_VALUES = 32
#: The time that a discriminant takes grows with the square of its inputs.
MOST_INPUTS = 600


def inputs_of(data: Dataset) -> Inputs:
    return {a.name: _numbers(data.columns[a.name], a.has_order) for a in data.attributes}


def _numbers(column: Column, has_order: bool) -> NDArray[Any]:
    """One-hot codes, or standard scores beside a mark for missing values."""
    if isinstance(column, Categories) and not has_order:
        return np.asarray((column.codes[:, None] == column.commonest(_VALUES)) * np.float32(1.4))
    values = ranks(column)
    finite = np.isfinite(values)
    scores = np.zeros(len(values))
    if (known := values[finite]).any():
        known /= np.abs(known).max()  # or the squares might overflow
        known -= known.mean()
        scores[finite] = (known / (known.std() or 1)).clip(-4, 4)
    return np.column_stack([scores] if finite.all() else [scores, ~finite]).astype(np.float32)


def discriminate(
    inputs: Inputs, truth: Floats, costs: Floats, sources: Sources
) -> tuple[Floats, Floats]:
    """Class shares for the real and the made-up rows, by Fisher's discriminant with a ridge.

    `truth` has a 1 for each real row's class.
    """
    table = np.hstack(list(inputs.values()), dtype=np.float64)
    rows, width = table.shape
    totals = costs @ truth + 1e-9
    means = (truth.T * costs) @ table / totals[:, None]
    spread = (table - truth @ means) * np.sqrt(costs / costs.sum())[:, None]
    ridge = 3 * width / rows + 0.002
    slopes = np.linalg.solve(spread.T @ spread + ridge * np.eye(width), means.T)
    offsets = np.log(totals) - (means * slopes.T).sum(axis=1) / 2

    made_up, start = offsets, 0
    for name, block in inputs.items():
        own, start = slopes[start : start + block.shape[1]], start + block.shape[1]
        made_up = made_up + (block @ own).take(sources[name], axis=0)
    return _softmax(table @ slopes + offsets), _softmax(made_up)


def _softmax(scores: Floats) -> Floats:
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))

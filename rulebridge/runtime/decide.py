"""Which rule decides each row, under each policy."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulebridge.model import Model, Policy
from rulebridge.runtime.block import Block, Inputs, blocks
from rulebridge.tables.columns import Floats
from rulebridge.tables.threads import THREADS, side_by_side

#: For each row, the position of the deciding rule, or the number of rules if none decides.
Positions = NDArray[np.integer[Any]]


def decide(model: Model, columns: Inputs, size: int) -> Positions:
    positions = np.zeros(size, np.min_scalar_type(len(model.rules)))
    policy = _POLICIES[model.policy]

    def fill(start: int, stop: int) -> None:
        for rows, block in blocks(columns, stop, start):
            positions[rows] = policy(model, block)

    if size == 1:
        positions[:] = policy(model, Block(columns, 1, {}))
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


def votes(model: Model, block: Block) -> NDArray[np.int32]:
    """Each class's total (down) for each row (across)."""
    position = {label: index for index, label in enumerate(model.target.classes)}
    totals = np.zeros((len(position), block.size), np.int32)
    for rule, condition in zip(model.rules, model.conditions, strict=True):
        totals[position[rule.label]] += block.holds(condition) * np.int32(rule.weight)
    return totals


def nearest(model: Model, block: Block) -> tuple[Positions, Floats]:
    """The earliest rule with the greatest relative similarity, and that similarity."""
    positions, best = np.zeros(block.size, np.intp), np.full(block.size, -np.inf)
    for position, rule in enumerate(model.similarities):
        score = block.relative_similarity(rule)
        positions[score > best] = position
        np.maximum(best, score, out=best)
    return positions, best


def _first(model: Model, block: Block) -> Positions:
    passed = np.zeros(block.size, np.min_scalar_type(len(model.rules)))
    undecided = np.ones(block.size, dtype=bool)
    for condition in model.conditions:
        np.greater(undecided, block.holds(condition, undecided), out=undecided)
        if not np.count_nonzero(undecided):
            break
        passed += undecided.view(np.uint8)
    return passed


def _vote(model: Model, block: Block) -> Positions:
    """The winning class is credited to its heaviest rule that fired; the earliest on a tie."""
    winners = votes(model, block).argmax(axis=0)
    won = {label: winners == index for index, label in enumerate(model.target.classes)}
    positions = np.full(block.size, len(model.rules))
    for index in sorted(range(len(model.rules)), key=lambda i: (model.rules[i].weight, -i)):
        positions[block.holds(model.conditions[index]) & won[model.rules[index].label]] = index
    return positions


def _closest(model: Model, block: Block) -> Positions:
    positions, best = nearest(model, block)
    return positions if model.default is None else np.where(best < 0, len(model.rules), positions)


_POLICIES: Mapping[Policy, Callable[[Model, Block], Positions]] = {
    Policy.FIRST: _first,
    Policy.VOTE: _vote,
    Policy.CLOSEST: _closest,
}

"""A shortcut: a row on which a rule changes the answer proves that it is needed.

Most rules have such rows in plenty, and trying a few is far quicker than asking the solver.
"""

import numpy as np

from rulebridge.analysis.logic import Space
from rulebridge.analysis.logic.boxes import Boxes
from rulebridge.model import Model, Policy
from rulebridge.runtime.block import blocks
from rulebridge.runtime.decide import votes
from rulebridge.tables.columns import column_of

#: For each row that is tried for a rule, how likely an attribute that it leaves open is missing.
_BLANKS = (1, 1, 0.8, 0.8, 0.6, 0.6, 0.4, 0.4, 0.2, 0.2, 0, 0)


def plainly_needed(model: Model, space: Space) -> set[int]:
    """The positions of rules whose deletion is seen to change some answer."""
    rng, boxes, tries = np.random.RandomState(0), Boxes(space), len(_BLANKS)
    shapes = [boxes.of(condition)[0] for condition in model.conditions]
    owners, columns = np.repeat(np.arange(len(shapes)), tries), {}
    for name, axis in space.axes.items():
        absent = len(axis.cells)
        cells = rng.randint(absent, size=(len(shapes), tries))
        cells[rng.random_sample(cells.shape) < _BLANKS] = absent
        for position, box in enumerate(shapes):
            if mask := box.get(name):
                packed = np.frombuffer(mask.to_bytes(absent // 8 + 1, "little"), np.uint8)
                cells[position] = rng.choice(
                    np.flatnonzero(np.unpackbits(packed, bitorder="little")), tries
                )
        examples = column_of([*(cell.example for cell in axis.cells), None], axis.attribute)
        columns[name] = examples[cells.ravel()]

    classes = model.target.classes
    labels = np.array([classes.index(rule.label) for rule in model.rules], np.intp)
    fallback = -1 if model.default is None else classes.index(model.default.label)
    needed: set[int] = set()
    for rows, block in blocks(columns, len(owners)):
        own, across = owners[rows], np.arange(block.size)
        fired, without = np.zeros(block.size, bool), np.full(block.size, fallback)
        # From the last rule up, so that the first one to fire has the last word.
        for position in reversed(range(len(model.rules))):
            holds = block.holds(model.conditions[position])
            fired = np.where(
                own == position, holds, fired & ~(holds & (model.policy is Policy.FIRST))
            )
            without = np.where(holds & (own != position), labels[position], without)
        answers = labels[own]
        if model.policy is Policy.VOTE:
            totals = votes(model, block)
            answers = totals.argmax(0)
            totals[labels[own], across] -= np.array(
                [rule.weight for rule in model.rules], np.int32
            )[own]
            without = np.where(totals.any(0), totals.argmax(0), fallback)
        needed.update(own[fired & (answers != without)].tolist())
    return needed

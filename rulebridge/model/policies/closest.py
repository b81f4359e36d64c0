"""`policy closest`: the rule with the greatest relative similarity to the row decides."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rulebridge.model.policies.policy import Policy

if TYPE_CHECKING:
    from rulebridge.model import Default, Model, Rule
    from rulebridge.runtime.block import Block
    from rulebridge.runtime.decide import Positions
    from rulebridge.tables.columns import Floats


class Closest(Policy):
    summary = "the closest decides"
    is_graded = True

    def decide(self, model: Model, block: Block) -> Positions:
        """A default takes the rows that lie outside the threshold of every rule."""
        positions, best = self.nearest(model, block)
        if model.default is not None:
            positions[best < 0] = len(model.rules)
        return positions

    def nearest(self, model: Model, block: Block) -> tuple[Positions, Floats]:
        """The earliest rule with the greatest relative similarity, and that similarity."""
        import numpy as np

        positions, best = np.zeros(block.size, np.intp), np.full(block.size, -np.inf)
        for position, rule in enumerate(model.similarities):
            score = block.relative_similarity(rule)
            positions[score > best] = position
            np.maximum(best, score, out=best)
        return positions, best

    def counted_outcomes(self, model: Model) -> Sequence[Rule | Default]:
        """The answer has the probability 1."""
        return []


CLOSEST = Closest("closest")

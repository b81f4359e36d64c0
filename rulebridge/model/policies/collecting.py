"""`policy sum` and `policy all`: every rule that fires has a part in the answer."""

from __future__ import annotations

from typing import TYPE_CHECKING

from rulebridge.model.derived import Inline
from rulebridge.model.policies.policy import CollectingPolicy

if TYPE_CHECKING:
    from rulebridge.model import Model
    from rulebridge.runtime.block import Block, Mask
    from rulebridge.tables.columns import Floats


class Sum(CollectingPolicy):
    """The start, plus the number of each rule that fires, added in the order written.

    One missing term makes the sum missing. Where no rule fires, a default is the whole answer.
    """

    summary = "those that fire add up"
    takes_classes = False

    def total(self, model: Model, fired: list[Mask], block: Block) -> Floats:
        import numpy as np

        total: Floats = np.zeros(block.size) + block.number(model.start_value)
        for rule, mask in zip(model.rules, fired, strict=False):
            number = block.number(rule.label)
            # Multiplying is faster, but would let in a missing term of a rule that does not fire.
            total += np.where(mask, number, 0) if isinstance(rule.label, Inline) else mask * number
        if model.default is None:
            return total
        return np.where(fired[-1], block.number(model.default.label), total)


class All(CollectingPolicy):
    """A list with the class or number of each rule that fires, in order and with any repeats."""

    summary = "all that fire are listed"


SUM, ALL = Sum("sum"), All("all")

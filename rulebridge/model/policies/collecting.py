"""`policy sum` and `policy all`: every rule that fires has a part in the answer."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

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

        terms: list[Any] = [model.start_value, *(rule.label for rule in model.rules)]
        # Small whole points add up to the same in 16 bits, and five times as fast.
        is_narrow = all(type(term) is int for term in terms) and sum(map(abs, terms)) < 2**15
        kind = np.int16 if is_narrow else np.float64
        total: Any = np.zeros(block.size, kind)
        masks: list[Any] = [True, *fired]
        for term, mask in zip(terms, masks, strict=False):
            if isinstance(term, Inline):
                # To multiply would let in a missing term of a rule that does not fire.
                total += np.where(mask, block.number(term), 0)
            else:
                total += mask * kind(term)
        if model.default is None:
            return np.asarray(total, np.float64)
        return np.where(fired[-1], block.number(model.default.label), np.asarray(total, np.float64))


class All(CollectingPolicy):
    """A list with the class or number of each rule that fires, in order and with any repeats."""

    summary = "all that fire are listed"


SUM, ALL = Sum("sum"), All("all")

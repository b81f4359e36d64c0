"""What a policy has to say.

Parsing and exporting load no numpy, so a policy imports it inside the methods that need it.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

from rulebridge._support.diagnostics import RulebridgeError, quote

if TYPE_CHECKING:
    from rulebridge.analysis.logic import Bits, Lit, Logic
    from rulebridge.model import Default, Model, Rule, Target, Value
    from rulebridge.runtime.block import Block, Mask
    from rulebridge.runtime.decide import Positions


class Policy(str, ABC):
    """How the rules that fire on a row become one answer. As a string, it is its name.

    Each subclass has one instance, which its module holds under that name in capitals.
    """

    #: Ends the sentence "Of these rules, ...".
    summary: ClassVar[str]
    #: Whether the order of the rules can change a row's class.
    is_ordered: ClassVar[bool] = True
    #: Whether rules have weights. The order of the classes then settles ties.
    is_weighted: ClassVar[bool] = False
    #: Whether rules have distances from a row, in place of firing or not.
    is_graded: ClassVar[bool] = False
    #: Whether every rule that fires has a part in the answer, so that no single one decides.
    is_collecting: ClassVar[bool] = False
    #: Whether the target may have classes, and whether it may be a number.
    takes_classes: ClassVar[bool] = True
    takes_numbers: ClassVar[bool] = False

    @abstractmethod
    def decide(self, model: Model, block: Block) -> Positions:
        """For each row, the position of the deciding rule, or the number of rules if none does."""

    def counted_outcomes(self, model: Model) -> Sequence[Rule | Default]:
        """The outcomes whose counts give the probabilities of the rows that they decide."""
        return model.outcomes

    def __reduce__(self) -> str:
        """A copy, or a pickle that is loaded, is this same instance."""
        return self.upper()


class CrispPolicy(Policy):
    """A policy whose answer follows from which rules fire, so that logic can reason about it."""

    @abstractmethod
    def answer(self, fired: Sequence[Rule], target: Target) -> Value:
        """The class of one row on which these rules fire. They are in order, and at least one."""

    @abstractmethod
    def answer_gates(self, logic: Logic, fires: Sequence[Lit]) -> Bits:
        """The answer as gates, given a literal for each rule that says whether it fires."""


class CollectingPolicy(Policy):
    """A policy under which `otherwise` has a part only where no rule fires."""

    is_collecting = True
    takes_numbers = True

    def decide(self, model: Model, block: Block) -> Positions:
        raise RulebridgeError(
            f"no single rule decides {quote(model.name)}, which is under `policy {self}`",
            "choose a decision that picks one class",
        )

    def fired(self, model: Model, block: Block) -> list[Mask]:
        """For each outcome, the rows in whose answer it has a part."""
        import numpy as np

        masks = [block.holds(condition) for condition in model.conditions]
        if model.default is None:
            return masks
        unanswered = np.ones(block.size, dtype=bool)
        for mask in masks:
            unanswered &= ~mask
        return [*masks, unanswered]

"""`policy first`: the first rule that fires decides."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rulebridge.model.policies.policy import CrispPolicy

if TYPE_CHECKING:
    from rulebridge.analysis.logic import Bits, Lit, Logic
    from rulebridge.model import Model, Rule, Target, Value
    from rulebridge.runtime.block import Block
    from rulebridge.runtime.decide import Positions


class First(CrispPolicy):
    summary = "the first that fires decides"
    takes_numbers = True

    def decide(self, model: Model, block: Block) -> Positions:
        import numpy as np

        # A row's position is the number of rules that have left it undecided.
        positions = np.zeros(block.size, np.min_scalar_type(len(model.rules)))
        undecided = np.ones(block.size, dtype=bool)
        for condition in model.conditions:
            # On booleans, `a > b` is `a and not b` in one pass.
            np.greater(undecided, block.holds(condition, undecided), out=undecided)
            if not np.count_nonzero(undecided):
                break
            positions += undecided.view(np.uint8)
        return positions

    def answer(self, fired: Sequence[Rule], target: Target) -> Value:
        return fired[0].label

    def answer_gates(self, logic: Logic, fires: Sequence[Lit]) -> Bits:
        return self.tail_gates(logic, fires)[0]

    def tail_gates(self, logic: Logic, fires: Sequence[Lit]) -> list[Bits]:
        """For each rule, and last for the default: the answer if the earlier rules were gone."""
        answers = [logic.fallback]
        for rule, own in zip(reversed(logic.model.rules), reversed(fires), strict=True):
            answers.append(logic.circuit.either(own, logic.code[rule.label], answers[-1]))
        return answers[::-1]


FIRST = First("first")

"""`policy vote`: each rule that fires adds its weight to its class, and the highest total wins.

A tie goes to the class that is declared first.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from rulebridge.model.policies.policy import CrispPolicy

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from rulebridge.analysis.logic import Bits, Lit, Logic
    from rulebridge.model import Default, Model, Rule, Target, Value
    from rulebridge.runtime.block import Block
    from rulebridge.runtime.decide import Positions


class Vote(CrispPolicy):
    summary = "those that fire vote"
    is_ordered = False
    is_weighted = True

    def decide(self, model: Model, block: Block) -> Positions:
        """The winning class is credited to its heaviest rule that fired; the earliest on a tie."""
        import numpy as np

        winners = self.winners(self.totals(model, block))
        won = {label: winners == index for index, label in enumerate(model.target.classes)}
        positions = np.full(block.size, len(model.rules))
        for index in sorted(range(len(model.rules)), key=lambda i: (model.rules[i].weight, -i)):
            positions[block.holds(model.conditions[index]) & won[model.rules[index].label]] = index
        return positions

    def totals(self, model: Model, block: Block) -> NDArray[np.int32]:
        """Each class's total (down) for each row (across)."""
        import numpy as np

        position = {label: index for index, label in enumerate(model.target.classes)}
        totals = np.zeros((len(position), block.size), np.int32)
        for rule, condition in zip(model.rules, model.conditions, strict=True):
            totals[position[rule.label]] += block.holds(condition) * np.int32(rule.weight)
        return totals

    def winners(self, totals: NDArray[Any]) -> Positions:
        """The position of the winning class of each row that has votes."""
        winners: Positions = totals.argmax(axis=0)
        return winners

    def counted_outcomes(self, model: Model) -> Sequence[Rule | Default]:
        """Where a rule fires, the probabilities are the classes' shares of the votes."""
        return [] if model.default is None else [model.default]

    def tally(self, fired: Iterable[Rule], target: Target) -> dict[Value, int]:
        """Each class's total for one row."""
        totals = dict.fromkeys(target.classes, 0)
        for rule in fired:
            totals[rule.label] += rule.weight
        return totals

    def answer(self, fired: Sequence[Rule], target: Target) -> Value:
        totals = self.tally(fired, target)
        return max(totals, key=totals.__getitem__)

    def answer_gates(self, logic: Logic, fires: Sequence[Lit]) -> Bits:
        rules = zip(logic.model.rules, fires, strict=True)
        votes = [(rule.label, rule.weight, own) for rule, own in rules]
        answer, _ = self.winner_gates(logic, self.total_gates(logic, votes))
        return answer

    def total_gates(
        self, logic: Logic, votes: Sequence[tuple[Value, int, Lit]]
    ) -> dict[Value, Bits]:
        """A vote is a class, a weight, and the literal that says whether it is cast."""
        return {
            label: logic.circuit.total(
                (weight, cast) for own, weight, cast in votes if own == label
            )
            for label in logic.code
        }

    def winner_gates(self, logic: Logic, totals: Mapping[Value, Bits]) -> tuple[Bits, Bits]:
        """The answer, and the highest total."""
        answer = logic.fallback
        highest: Bits = []
        for label, total in totals.items():
            ahead = logic.circuit.greater(total, highest)
            answer = logic.circuit.either(ahead, logic.code[label], answer)
            highest = logic.circuit.either(ahead, total, highest)
        return answer, highest


VOTE = Vote("vote")

"""The precedence of locked rules: no change may take from one a row that it wins."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from rulebridge.analysis.logic.contrast import Contrast
from rulebridge.analysis.logic.rules import ListLogic
from rulebridge.analysis.logic.space import Space
from rulebridge.model import FIRST, Model, Rule


@dataclass(frozen=True)
class Place:
    """A place between some rules. `model` gives their policy and declarations."""

    model: Model
    above: Sequence[Rule]
    below: Sequence[Rule]

    def spares_locks(self, old: Rule | None, new: Rule | None) -> bool:
        """Whether `new` may stand here instead of `old`."""
        before, after = (
            replace(self.model, rules=(*self.above, *filter(None, [own]), *self.below))
            for own in (old, new)
        )
        locked = [position for position, rule in enumerate(before.rules) if rule.locked]
        if self.model.policy is not FIRST:
            return not locked or _keeps_winners(before, after, locked)
        if new is None or not any(rule.locked for rule in self.below):
            return True
        space = Space(before, alone := replace(before, rules=(new,)))
        logic, further = ListLogic(space, before), (p for p in locked if p >= len(self.above))
        taken = [
            space.holds(alone.conditions[0]),
            space.circuit.any_of(map(logic.decides, further)),
        ]
        return space.circuit.possible(taken) is False


def _keeps_winners(before: Model, after: Model, locked: Sequence[int]) -> bool:
    """Wherever a locked rule fires and its class wins, that class still does."""
    contrast = Contrast(before, after)
    circuit, old = contrast.circuit, contrast.sides[0]
    wins = (circuit.all_of([old.fires[p], old.answers(before.rules[p].label)]) for p in locked)
    return circuit.possible([contrast.differ, circuit.any_of(wins)]) is False

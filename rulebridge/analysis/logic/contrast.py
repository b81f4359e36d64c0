"""Two models side by side: where they differ, and whether an edit takes rows from a locked rule."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from rulebridge.analysis.logic.circuit import TRUE, budget_for
from rulebridge.analysis.logic.rules import ListLogic, VoteLogic, logic_of
from rulebridge.analysis.logic.space import Space
from rulebridge.model import FIRST, Model, Rule, same_ranks


class Contrast:
    """Under `first` or `vote`. `differ` holds on the rows that they answer differently."""

    def __init__(
        self, old: Model, new: Model, budget: int | None = None, space: Space | None = None
    ) -> None:
        self.space = space or Space(old, new)
        self.circuit = self.space.circuit
        self.circuit.allow(budget or budget_for(1))
        self.sides = before, after = logic_of(self.space, old), logic_of(self.space, new)
        cause = TRUE
        if isinstance(before, VoteLogic) and isinstance(after, VoteLogic):
            before.shared = after.shared = before.votes & after.votes
            if same_ranks(old, new) and old.default_label == new.default_label:
                # It follows, but the solver would have to find that out through the adders.
                unshared = (before.votes - after.votes) + (after.votes - before.votes)
                cause = self.circuit.any_of(fires for _, _, fires in unshared)
        #: Every answer, and None for no answer.
        self.labels = [None, *dict.fromkeys(old.target.classes + new.target.classes)]
        differ = self.circuit.any_of(
            self.circuit.all_of([before.answers(label), -after.answers(label)])
            for label in self.labels
        )
        self.differ = self.circuit.all_of([cause, differ])


@dataclass(frozen=True)
class Place:
    """A place between some rules. `model` gives their policy and declarations."""

    model: Model
    above: Sequence[Rule]
    below: Sequence[Rule]

    def with_rule(self, rule: Rule | None) -> Model:
        """All the rules, with this one or none in the place."""
        return replace(self.model, rules=(*self.above, *filter(None, [rule]), *self.below))

    def spares_locks(self, old: Rule | None, new: Rule | None) -> bool:
        """Whether `new` may stand here instead of `old`."""
        before, after = self.with_rule(old), self.with_rule(new)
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

"""Two models side by side."""

from rulebridge.analysis.logic.circuit import TRUE, budget_for
from rulebridge.analysis.logic.rules import VoteLogic, logic_of
from rulebridge.analysis.logic.space import Space
from rulebridge.model import Model, same_ranks


class Contrast:
    """Under `first` or `vote`. `differ` holds on the rows that they answer differently."""

    def __init__(self, old: Model, new: Model, budget: int | None = None) -> None:
        self.space = Space(old, new)
        self.circuit = self.space.circuit
        self.circuit.budget = budget or budget_for(1)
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

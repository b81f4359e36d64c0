"""The precedence of locked rules: no change may take from one a row that it decides."""

from collections.abc import Sequence
from dataclasses import replace

from rulebridge.ast import Model, Policy, Rule
from rulebridge.logic.policies import First
from rulebridge.logic.space import Space


def spares_locks(model: Model, above: Sequence[Rule], rule: Rule, below: Sequence[Rule]) -> bool:
    """Whether `rule`, put between these rules of `model`, leaves the locked ones their rows."""
    locked = [position for position, other in enumerate(below, len(above)) if other.locked]
    if model.policy is Policy.VOTE or not locked:
        return True
    before = replace(model, rules=(*above, *below)[: locked[-1] + 1])
    space = Space(before, new := replace(model, rules=(rule,)))
    logic = First(space, before)
    taken = [space.holds(new.conditions[0]), space.formula.any_of(map(logic.decides, locked))]
    return space.formula.possible(taken) is False

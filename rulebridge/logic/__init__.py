"""Questions about all possible rows, answered exactly by a SAT solver."""

from rulebridge.logic.formula import Formula, Lit, budget_for
from rulebridge.logic.policies import First, Vote, logic_of
from rulebridge.logic.space import Axis, Cell, Space

__all__ = ["Axis", "Cell", "First", "Formula", "Lit", "Space", "Vote", "budget_for", "logic_of"]

"""Questions about all possible rows, answered exactly by a SAT solver."""

from rulebridge.analysis.logic.circuit import Formula, Lit, budget_for
from rulebridge.analysis.logic.policies import First, Vote, logic_of
from rulebridge.analysis.logic.space import Axis, Cell, Space

__all__ = ["Axis", "Cell", "First", "Formula", "Lit", "Space", "Vote", "budget_for", "logic_of"]

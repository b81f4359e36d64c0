"""Questions about all possible rows, answered exactly by a SAT solver."""

from rulebridge.analysis.logic.circuit import Bits, Circuit, Lit, budget_for
from rulebridge.analysis.logic.rules import ListLogic, Logic, VoteLogic, logic_of
from rulebridge.analysis.logic.space import Axis, Cell, Space
from rulebridge.model import ALL, CLOSEST, FIRST, SUM, VOTE, Support

#: What `check`, `diff`, `simplify` and the rule graph take.
SUPPORT = Support(policies=(FIRST, VOTE, CLOSEST, SUM, ALL), whole_bases=True)

__all__ = [
    "SUPPORT",
    "Axis",
    "Bits",
    "Cell",
    "Circuit",
    "ListLogic",
    "Lit",
    "Logic",
    "Space",
    "VoteLogic",
    "budget_for",
    "logic_of",
]

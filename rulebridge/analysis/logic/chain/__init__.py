"""Questions about all possible rows of a whole rule base.

Each step's result has an axis, which clauses tie to what it comes from. Every real row satisfies
them, so what the solver rules out cannot happen. The ties of a formula leave some of its meaning
out, so what the solver allows counts only once the evaluator has shown it on a row of inputs.
"""

from rulebridge.analysis.logic.chain.sameness import Sameness
from rulebridge.analysis.logic.chain.space import (
    ChainSpace,
    Reasoner,
    flat_decision,
    space_of,
    tests_only_columns,
)

__all__ = ["ChainSpace", "Reasoner", "Sameness", "flat_decision", "space_of", "tests_only_columns"]

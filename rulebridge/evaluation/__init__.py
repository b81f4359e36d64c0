"""Running rules on a table: the one reference meaning, which every export must equal."""

from rulebridge.evaluation.decide import decide, tally
from rulebridge.evaluation.decisions import Decisions
from rulebridge.evaluation.scores import Evaluation, evaluate

__all__ = ["Decisions", "Evaluation", "decide", "evaluate", "tally"]

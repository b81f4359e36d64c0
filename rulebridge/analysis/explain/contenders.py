"""Under `closest`, the rules that can still decide while some attributes are not asked."""

import math
from collections.abc import Iterable

from rulebridge.analysis.explain.case import Case
from rulebridge.model import Model, Value


def contenders(case: Case) -> list[int]:
    """Their positions, with the one after the rules for `otherwise`. It may list too many."""
    model = case.model
    worst, best = case.scores(), case.scores(best=True)
    # On a tie, the earlier rule wins.
    leader = max(((score, -position) for position, score in enumerate(worst)), default=(-1.0, 0))
    least = -math.inf if model.default is None else 0.0
    rules = [p for p, score in enumerate(best) if (score, -p) >= leader and score >= least]
    return rules + [len(model.rules)] * (model.default is not None and leader[0] < 0)


def labels_of(model: Model, positions: Iterable[int]) -> set[Value]:
    return {model.outcomes[position].label for position in positions}

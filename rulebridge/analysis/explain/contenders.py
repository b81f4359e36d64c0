"""Under `closest`, the rules that can still decide while some attributes are not asked."""

import math
from collections.abc import Iterable

from rulebridge.analysis.explain.case import PartialRow
from rulebridge.model import Model, Value


def contenders(case: PartialRow) -> list[int]:
    """Under `closest`, find the rules that could decide, whatever the unasked values are.

    The position after the rules stands for `otherwise`. The list may have too many.
    """
    model = case.model
    worst, best = case.scores(), case.scores(best=True)
    # On a tie, the earlier rule wins.
    leader = max(((score, -position) for position, score in enumerate(worst)), default=(-1.0, 0))
    least = -math.inf if model.default is None else 0.0
    rules = [p for p, score in enumerate(best) if (score, -p) >= leader and score >= least]
    if model.default is not None and leader[0] < 0:
        rules.append(len(model.rules))
    return rules


def labels_of(model: Model, positions: Iterable[int]) -> set[Value]:
    return {model.outcomes[position].label for position in positions}

"""The cut-off on a score at which an aim's `flag_share` and `min_precision` hold on new rows."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulebridge._support.diagnostics import RulebridgeError, quote
from rulebridge.model import Aim
from rulebridge.runtime.margins import Flags, masses
from rulebridge.tables.columns import Floats


def cut_off(
    scores: NDArray[Any],
    is_positive: NDArray[np.bool_],
    aim: Aim,
    weights: Floats | None = None,
    observations: Floats | None = None,
) -> float:
    """The score from which to flag rows, so that the most positives are caught within the aim.

    It is one of `scores`, and rows with an equal score are flagged together. The margin allows for
    the chance in these rows, but not for scores that were fitted to them: for `min_precision`, pass
    scores that each row got while it was held out. `observations` are those of a `Dataset`.
    """
    weights = np.ones(len(scores)) if weights is None else weights / weights.max()
    negated, group = np.unique(-np.asarray(scores, np.float64), return_inverse=True)
    by_score = [np.bincount(group, own) for own in masses(is_positive, weights, observations).T]
    down_to_each = np.cumsum(by_score, axis=1, dtype=np.float64).T
    flags = Flags(down_to_each, down_to_each[-1])
    caught = flags.caught * (flags.shortfall(aim) == 0)
    if not caught.any():
        raise out_of_reach(aim, flags)
    # The first of equals flags the fewest rows.
    return float(-negated[np.argmax(caught)])


def out_of_reach(aim: Aim, tried: Flags) -> RulebridgeError:
    """The error for an aim that none of the sets of rows that were `tried` meets."""
    is_useful = tried.caught > 0
    is_few_enough = is_useful & (tried.most_share <= (aim.flag_share or 1))
    more = "or add rows or columns that tell the classes apart"
    if not is_useful.any():
        return RulebridgeError(
            f"the aim cannot be met: no rule was found for {quote(aim.positive)}",
            f"loosen the other options, {more}",
        )
    if not is_few_enough.any():
        least = _two_digits(float(tried.most_share[is_useful].min()), math.ceil)
        return RulebridgeError(
            f"`flag_share` {aim.flag_share:g} cannot be met: to catch any {quote(aim.positive)}, "
            f"the rules may flag a share of {least} of new rows",
            f"allow a larger share, {more}",
        )
    best = _two_digits(float(tried.least_precision[is_few_enough].max()), math.floor)
    within = "" if aim.flag_share is None else f" within `flag_share` {aim.flag_share:g}"
    return RulebridgeError(
        f"`min_precision` {aim.min_precision:g} cannot be met{within}: the best precision for "
        f"{quote(aim.positive)} that can be expected to hold on new rows is {best}",
        f"ask for less, {more}",
    )


def _two_digits(share: float, rounding: Callable[[float], int]) -> str:
    """Rounded to the side on which the option would be met."""
    if share <= 0:
        return "0"
    scale = 10 ** (1 - math.floor(math.log10(share)))
    return f"{rounding(share * scale) / scale:g}"

"""The cut-off on a score at which an aim's `flag_share` and `min_precision` hold on new rows."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulebridge._support.diagnostics import RulebridgeError, quote
from rulebridge.model import Aim
from rulebridge.tables.columns import Floats

#: The margin in standard errors: a one-sided confidence of 90%.
MARGIN = 1.28


class Mass(NamedTuple):
    """For each of some groups of rows, the sum of their weights and that of the squares."""

    weight: Floats
    square: Floats

    def plus(self, other: "Mass") -> "Mass":
        return Mass(self.weight + other.weight, self.square + other.square)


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
    squares = weights**2 if observations is None else weights**2 / observations
    negated, group = np.unique(-np.asarray(scores, np.float64), return_inverse=True)

    def down_to_each_score(rows: NDArray[np.bool_]) -> Mass:
        sums = (np.bincount(group, own * rows, len(negated)) for own in (weights, squares))
        return Mass(*(np.cumsum(own, dtype=np.float64) for own in sums))

    caught, false_alarms = down_to_each_score(is_positive), down_to_each_score(~is_positive)
    flagged = caught.plus(false_alarms)
    unflagged = Mass(*(own[-1] - own for own in flagged))
    most_share = 1 - least_share(unflagged, flagged)
    least_precision = least_share(caught, false_alarms)

    is_useful = caught.weight > 0
    is_few_enough = is_useful & (most_share <= (aim.flag_share or 1))
    holds = is_few_enough & (least_precision >= (aim.min_precision or 0))
    if holds.any():
        # The first of equals flags the fewest rows.
        return float(-negated[np.argmax(caught.weight * holds)])
    if is_few_enough.any():
        raise precision_not_met(aim, float(least_precision[is_few_enough].max()))
    raise share_not_met(aim, float(most_share[is_useful].min(initial=1)))


def least_share(part: Mass, rest: Mass) -> Floats:
    """The lower end of Wilson's interval for the share that `part` has of both."""
    whole = part.plus(rest)
    share = part.weight / whole.weight
    spread = part.square * (1 - share) ** 2 + rest.square * share**2
    is_mixed = (share > 0) & (share < 1) & (spread > 0)
    # The number of equal rows whose share would vary as much. Without a spread it is Kish's.
    rows = whole.weight**2 / whole.square
    np.divide(part.weight * rest.weight, spread, out=rows, where=is_mixed)
    pull = MARGIN**2 / rows
    reach = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return np.asarray(np.maximum((share + pull / 2 - reach) / (1 + pull), 0))


def precision_not_met(aim: Aim, best: float) -> RulebridgeError:
    within = "" if aim.flag_share is None else f" within `flag_share` {aim.flag_share:g}"
    return RulebridgeError(
        f"`min_precision` {aim.min_precision:g} cannot be met{within}: the best precision for "
        f"{quote(aim.positive)} that can be expected to hold on new rows is "
        f"{_two_digits(best, math.floor)}",
        "ask for less, or add rows or columns that tell the classes apart",
    )


def share_not_met(aim: Aim, least: float) -> RulebridgeError:
    if aim.flag_share is None:
        return RulebridgeError(f"no row is {quote(aim.positive)}", "add rows of that class")
    return RulebridgeError(
        f"`flag_share` {aim.flag_share:g} cannot be met: to catch any {quote(aim.positive)}, "
        f"the rules may flag a share of {_two_digits(least, math.ceil)} of new rows",
        "allow a larger share, or add rows or columns that tell the rows apart",
    )


def _two_digits(share: float, rounding: Any) -> str:
    """Rounded to the side on which the option would be met."""
    if share <= 0:
        return "0"
    scale = 10 ** (1 - math.floor(math.log10(share)))
    return f"{rounding(share * scale) / scale:g}"

"""What the rows that rules flag in one table say of the share and the precision on new rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulebridge.model import Aim
from rulebridge.tables.columns import Floats

#: The margin in standard errors: a one-sided confidence of 90%.
MARGIN = 1.28


def masses(
    is_positive: NDArray[np.bool_], weights: Floats, observations: Floats | None = None
) -> Floats:
    """For each row (down), four numbers whose sums make `Flags`.

    They are its weight and the square of that if it is positive, and the same if it is not.
    """
    squares = weights**2 if observations is None else weights**2 / observations
    return np.column_stack(
        [own * rows for rows in (is_positive, ~is_positive) for own in (weights, squares)]
    )


@dataclass(frozen=True)
class Flags:
    """One set of flagged rows, or several (down). Both fields are sums of `masses`."""

    flagged: Floats
    total: Floats
    #: Below 0, the doubt goes in favour of the rules.
    margin: float = MARGIN

    @property
    def caught(self) -> Floats:
        return self.flagged[..., 0]

    @property
    def weight(self) -> Floats:
        return self.flagged[..., 0] + self.flagged[..., 2]

    @property
    def standard_error(self) -> Floats:
        """That of `caught`, with one more row of each kind: rules with no error may be lucky."""
        square = self.flagged[..., 1] + self.flagged[..., 3]
        one_row = square / self.weight
        share = (self.caught + one_row) / (self.weight + 2 * one_row)
        return np.asarray(np.sqrt(square * share * (1 - share)))

    @cached_property
    def most_share(self) -> Floats:
        flagged, total = (own[..., :2] + own[..., 2:] for own in (self.flagged, self.total))
        return 1 - self._least_share(np.maximum(total - flagged, 0), flagged)

    @cached_property
    def least_precision(self) -> Floats:
        return self._least_share(self.flagged[..., :2], self.flagged[..., 2:])

    def less_luck(self, errors: Any) -> "Flags":
        """With the precision lowered by so many standard errors, for rules fitted to these rows."""
        caught, false_alarms = self.flagged[..., :2], self.flagged[..., 2:]
        with np.errstate(all="ignore"):
            lucky = np.nan_to_num(errors * self.standard_error / self.caught)
        moved = caught * np.minimum(lucky, 0.99)[..., None]
        return replace(self, flagged=np.concatenate([caught - moved, false_alarms + moved], -1))

    def shortfall(self, aim: Aim) -> Any:
        """By how much the aim is missed, in parts of what it asks; 0 where it holds."""
        share, precision = aim.flag_share or 1, aim.min_precision or 0
        too_many = np.maximum(self.most_share / share - 1, 0)
        too_wrong = np.maximum(precision - self.least_precision, 0) / (precision or 1)
        return np.round(too_many + too_wrong, 9)

    def _least_share(self, part: Floats, rest: Floats) -> Floats:
        """The lower end of Wilson's interval for the share that `part` has of both, or 0."""
        (weight, square), (other, other_square) = np.moveaxis(part, -1, 0), np.moveaxis(rest, -1, 0)
        with np.errstate(all="ignore"):
            share = weight / (weight + other)
            # The number of equal rows whose share would vary as much. With no spread it is Kish's.
            spread = square * (1 - share) ** 2 + other_square * share**2
            kish = (weight + other) ** 2 / (square + other_square)
            rows = np.where((share > 0) & (share < 1 - 1e-9), weight * other / spread, kish)
            pull = self.margin**2 / rows
            reach = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
            end = share + pull / 2 - np.sign(self.margin) * reach
            return np.asarray(np.fmax(end / (1 + pull), 0))

"""How far the rules' shares of some rows are from their shares of the rows that were counted.

The measure is the population stability index (PSI). Between two samples of one population, of n and
m rows in k bins, it is about (1/n + 1/m) times a chi-square variable with k - 1 degrees of freedom.
"""

from dataclasses import dataclass
from math import sqrt
from statistics import NormalDist
from typing import Self

import numpy as np

from rulebridge._support.diagnostics import quote
from rulebridge.model import Model
from rulebridge.tables.columns import Floats

#: By convention, a population with a lower index counts as stable.
MAX_SHIFT = 0.1
#: How often, at most, healthy data should raise an alarm.
FALSE_ALARMS = 0.001
#: The rules that are expected to take fewer rows than this share one bin.
_FEW_ROWS = 5


def stored_rows(model: Model) -> Floats | None:
    """The rows that each outcome was counted on, unless the counts are stale or incomplete."""
    if model.counted is not None and model.has_counted_rows:
        return np.array(model.counted.rows, float)
    rows = np.array([sum(dict(model.valid_counts(own)).values()) for own in model.outcomes], float)
    # Where a checksum vouches for the counts, an outcome that has none had no rows.
    is_complete = rows.all() or model.counted is not None
    return rows if rows.any() and is_complete else None


def stored_total(model: Model) -> float:
    """All rows that were counted. Without `otherwise`, counts by class leave out the unanswered."""
    if model.counted is not None and model.has_counted_rows:
        return model.counted.total
    rows = stored_rows(model)
    return 0 if rows is None else float(rows.sum())


@dataclass(frozen=True)
class Shift:
    psi: float
    #: The stated limit, or what chance can give on so few rows if that is more.
    limit: float
    #: The decision and, under `sum` and `all`, the rule whose share is compared.
    decision: str = ""
    rule: str | None = None

    @classmethod
    def between(cls, stored: Floats, found: Floats, max_shift: float, tests: int = 1) -> Self:
        """From the rows of each bin. `tests` is how many such comparisons can raise the alarm."""
        sizes = stored.sum(), found.sum()
        is_rare = stored / sizes[0] * min(sizes) < _FEW_ROWS
        bins = np.array([np.append(own[~is_rare], own[is_rare].sum()) for own in (stored, found)])
        if is_rare.all():  # in so few rows, only the commonest rule can be told from the others
            bins = np.array([[own[stored.argmax()], own.sum()] for own in (stored, found)])
            bins[:, 1] -= bins[:, 0]
        bins = bins[:, bins.any(axis=0)]
        if not sizes[1] or bins.shape[1] < 2:
            return cls(0.0, max_shift)
        # The logarithm needs a share above zero, so an empty bin gets half a row, or as much as
        # the other side has if that is less.
        shares = bins / np.array(sizes)[:, None]
        floors = np.minimum(0.5 / np.array(sizes)[:, None], shares[::-1])
        before, after = np.where(shares > 0, shares, floors)
        psi = (after - before) @ np.log(after / before)
        critical = _chi_square_quantile(len(before) - 1, FALSE_ALARMS / tests)
        return cls(float(psi), max(max_shift, float(critical * (1 / sizes[0] + 1 / sizes[1]))))

    @property
    def is_past_limit(self) -> bool:
        return self.psi > self.limit

    def __str__(self) -> str:
        subject = quote(self.decision)
        if self.rule is not None:
            subject = f"{quote(self.rule)} in {subject}"
        side = "past" if self.is_past_limit else "within"
        limit = f"{side} the limit of {self.limit:.3g}"
        return f"the shift (PSI) of {subject} is {self.psi:.3f}, {limit}"

    @property
    def severity(self) -> float:
        """The share of its limit that it has reached."""
        return self.psi / self.limit if self.psi else 0.0


def is_by_chance(rows: float, own: float, other: float, tests: int = 1) -> bool:
    """Whether `rows` of some kind may all fall in a sample of `own` rows, and none in the `other`.

    That takes two samples of one population. `tests` is how many kinds of row are looked at.
    """
    return bool((own / (own + other)) ** max(rows, 0) >= FALSE_ALARMS / tests)


def _chi_square_quantile(degrees: int, tail: float) -> float:
    """By Wilson and Hilferty's approximation, which errs on the high side in a far tail."""
    variance = 2 / (9 * degrees)
    return degrees * (1 - variance - NormalDist().inv_cdf(tail) * sqrt(variance)) ** 3

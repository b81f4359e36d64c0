"""A situation: a kind of row that a search looks for."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from rulebridge.runtime.block import Block, Mask
from rulebridge.tables.columns import Floats

#: Some cells of a row, by input.
Setting = Mapping[str, float]


@dataclass(frozen=True)
class Situation:
    #: Followed by the place, it says what a case is for: "the threshold of".
    what: str
    #: NaN for a row that is not in the situation. Of the others, the lower is the better case.
    distance: Callable[[Block], Floats]
    #: Each of these may put a row into it.
    settings: Sequence[Setting] = ()
    #: Whether the likely mistake gives too little (-1), too much (1) or either (0).
    drift: int = 0
    #: If not, it is no shortfall that no row is found.
    is_required: bool = True


def where(holds: Callable[[Block], Mask]) -> Callable[[Block], Floats]:
    return lambda block: np.where(holds(block), 0.0, np.nan)

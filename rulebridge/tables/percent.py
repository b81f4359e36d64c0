"""Percent cells. A text file has 15% as `15%`, and a sheet has it as 0.15 in a percent format."""

from typing import Any

import numpy as np

from rulebridge._support.diagnostics import RulebridgeError, quote
from rulebridge.model import Scale
from rulebridge.tables import numerals
from rulebridge.tables.converting import whole_if_possible
from rulebridge.tables.raw import RawColumn, _refuse_mixed


def rescaled(numbers: Any, wanted: Scale, column: RawColumn, path: str) -> np.ndarray:
    """The numbers of `column`, which are in the other scale."""
    _refuse_mixed(column, path)
    places = 2 if wanted is Scale.PERCENT else -2
    return whole_if_possible(numerals.shifted(np.asarray(numbers, float), places))


def undeclared(name: str, path: str) -> RulebridgeError:
    return RulebridgeError(
        f"{path}: column {quote(name)} has percent cells, and the rules do not say whether 15% "
        "is 15 or 0.15",
        f"declare {quote(name)} a `percent` if the rules write 15, or a `fraction` if they write "
        "0.15, as in `attribute rate: percent`",
    )

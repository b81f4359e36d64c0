"""Checks on the values of learners' options."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np

from rulebridge.diagnostics import RulebridgeError, quote


def require_whole(name: str, value: Any, *, least: int) -> None:
    """A limit: a whole number from `least` up, or None for no limit."""
    whole = isinstance(value, Integral) and not isinstance(value, bool)
    if value is not None and not (whole and value >= least):
        raise _bad(name, value, f"a whole number from {least} up")


def require_positive(name: str, value: Any) -> None:
    if not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise _bad(name, value, "a number above 0")


def require_flag(name: str, value: Any) -> None:
    if not isinstance(value, bool | np.bool_):
        raise _bad(name, value, "True or False")


def _bad(name: str, value: Any, wanted: str) -> RulebridgeError:
    return RulebridgeError(f"`{name}` cannot be {quote(value)}", f"give {wanted}")

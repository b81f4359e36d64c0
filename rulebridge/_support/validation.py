"""Checks on the values of options."""

from numbers import Integral, Real
from typing import Any, cast

import numpy as np

from rulebridge._support.diagnostics import RulebridgeError, quote


def require_whole(name: str, value: Any, *, least: int, optional: bool = False) -> None:
    whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not (whole and value >= least) and not (optional and value is None):
        raise _bad(name, value, f"a whole number from {least} up")


def require_positive(name: str, value: Any) -> None:
    if not isinstance(value, Real) or not 1e-300 < _plain(value) < 1e300:
        raise _bad(name, value, "a number above 0")


def _plain(value: Any) -> Any:
    """A numpy number as Python's, since a narrow one overflows beside a large limit."""
    return value.item() if hasattr(value, "item") else value


def require_share(name: str, value: Any, *, below: float | None = None) -> None:
    """A number from 0 to 1, or from 0 up to but not including `below`."""
    fits = isinstance(value, Real) and 0 <= cast(float, value) <= 1
    if not fits or (below is not None and value >= below):
        raise _bad(name, value, f"a share from 0 to {1 if below is None else f'under {below}'}")


def require_flag(name: str, value: Any) -> None:
    if not isinstance(value, bool | np.bool_):
        raise _bad(name, value, "True or False")


def _bad(name: str, value: Any, wanted: str) -> RulebridgeError:
    return RulebridgeError(f"`{name}` cannot be {quote(value)}", f"give {wanted}")

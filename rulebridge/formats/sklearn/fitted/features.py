"""The columns of a step's output, each as a function of one original column."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any

import numpy as np
import pandas as pd


class Cell(Enum):
    """Cells that have no plain value. NaN is one, since it does not equal itself."""

    NAN = auto()
    #: Any value that no step singles out.
    OTHER = auto()
    #: What a step gives where it would raise an error.
    REFUSED = auto()


@dataclass
class Column:
    """An original column, and what the steps tell of it."""

    name: str
    #: The cells that an encoder knows, and those that an imputer takes for missing.
    categories: dict[Any, None] = field(default_factory=dict)
    markers: dict[Any, None] = field(default_factory=dict)
    #: Whether the model's author gave the order of the categories.
    ordered: bool = False


@dataclass(frozen=True)
class Feature:
    """A column of some step's output."""

    column: Column
    maps: tuple[Callable[[Any], Any], ...] = ()
    #: Whether all values that no step singles out give one result. If not, it rises with them.
    encoded: bool = False
    scaled: bool = False
    #: How it is stored, which changes a scaler's arithmetic.
    sparse: bool = False
    narrow: bool = False
    #: For a dummy, a cell's code and the code that it marks. No more than that bears on it.
    marks: tuple[Callable[[Any], Any], int] | None = None

    def then(self, step: Callable[[Any], Any], **changes: Any) -> "Feature":
        return replace(self, maps=(*self.maps, step), **changes)

    def __call__(self, cell: Any) -> Any:
        for step in self.maps:
            if (cell := step(cell)) is Cell.REFUSED:
                break
        return cell


def cell_of(value: Any) -> Any:
    """A value from numpy as a plain one."""
    if isinstance(value, np.generic) and not isinstance(value, np.datetime64 | np.timedelta64):
        value = value.item()
    return Cell.NAN if value is pd.NA or (isinstance(value, float) and value != value) else value


def as_number(cell: Any) -> Any:
    """As a step that wants floats converts it."""
    if cell is None or isinstance(cell, Cell):
        return cell or Cell.NAN
    try:
        return cell_of(float(cell))
    except (TypeError, ValueError):
        return Cell.REFUSED

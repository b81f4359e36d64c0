"""Percent cells. A text file has 15% as `15%`, and a sheet has it as 0.15 in a percent format."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from rulebridge._support.diagnostics import RulebridgeError, quote
from rulebridge.model import Scale
from rulebridge.tables import numerals
from rulebridge.tables.cells import Column, Formatting, spelled
from rulebridge.tables.converting import whole_if_possible


def rescaled(numbers: Any, wanted: Scale, column: Column, path: str) -> np.ndarray:
    """The numbers of `column`, which are in the other scale."""
    _refuse_mixed(column, path)
    places = 2 if wanted is Scale.PERCENT else -2
    return whole_if_possible(numerals.shifted(np.asarray(numbers, float), places))


def as_shown(column: Column, path: str) -> Column:
    """A sheet's column of percent cells as a text file would have it."""
    _refuse_mixed(column, path)
    values = column.originals or column.cells.to_pylist()
    numbers = [value if type(value) in (int, float) else np.nan for value in values]
    shifted = numerals.shifted(np.array(numbers, float), 2).tolist()
    texts = [
        spelled(value) if np.isnan(number) else f"{spelled(number)}%"
        for value, number in zip(values, shifted, strict=True)
    ]
    cells = pa.chunked_array([pa.array(texts, pa.string())])
    return replace(column, cells=cells, originals=texts, formatting=Formatting())


def undeclared(name: str, path: str) -> RulebridgeError:
    return RulebridgeError(
        f"{path}: column {quote(name)} has percent cells, and the rules do not say whether 15% "
        "is 15 or 0.15",
        f"declare {quote(name)} a `percent` if the rules write 15, or a `fraction` if they write "
        "0.15, as in `attribute rate: percent`",
    )


def _refuse_mixed(column: Column, path: str) -> None:
    if column.formatting.is_mixed:
        raise RulebridgeError(
            f"{path}: column {quote(column.heading)} mixes percent cells and plain numbers",
            "write all its numbers in one unit",
        )

"""Finding a column, and pointing at cells in a message."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from rulebridge._support.diagnostics import RulebridgeError, listing, log, quote, suggest

if TYPE_CHECKING:
    import pandas as pd


def find_column(name: str, names: Sequence[str], source: str = "the table") -> int:
    """The position of the one column called `name`."""
    if name not in names:
        raise RulebridgeError(
            f"there is no column {quote(name)} in {source}", suggest(name, names, "columns")
        )
    if names.count(name) > 1:
        raise RulebridgeError(
            f"there are {names.count(name)} columns called {quote(name)} in {source}",
            "give each its own name",
        )
    return names.index(name)


def rounded_ids(column: str) -> RulebridgeError:
    return RulebridgeError(
        f"{column} holds long numbers as floats, which may have lost their last digits",
        "get the column again from where it came, as text or as integers",
    )


def note_skipped(path: str, place: str, text: str, rows: int) -> None:
    """Show what `--skip-rows` has met, from the first of so many `rows`."""
    more = f" and {rows - 1:,} more" if rows > 1 else ""
    log.warning(f"{path}: skipped {place} ({quote(text)}){more}")


def name_row(index: pd.Index, label: object) -> str:
    """By its line in a file, and by its index in a frame."""
    return f"{'line' if index.name == 'line' else 'row'} {label}"


def point_at(cells: pd.Series, where: np.ndarray) -> str:
    """List the first few cells that `where` marks."""
    positions = np.flatnonzero(where)
    shown = [
        f"{quote(cells.iloc[i])} in {name_row(cells.index, cells.index[i])}" for i in positions[:5]
    ]
    more = f" and {len(positions) - 5:,} more" if len(positions) > 5 else ""
    return listing(shown) + more

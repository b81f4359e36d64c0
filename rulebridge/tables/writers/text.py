"""Columns of text put together as bytes, without a Python string for each cell."""

from collections.abc import Iterator, Sequence

from rulebridge._support.diagnostics import RulebridgeError, quote
from rulebridge.tables.raw import RawTable

#: Arrow's text columns end at 2 GB, and names and markup can be many times the size of the cells.
_CELLS_AT_ONCE = 500_000


def slices(cells: RawTable) -> Iterator[slice]:
    step = max(1, _CELLS_AT_ONCE // len(cells.columns))
    return (slice(start, start + step) for start in range(0, len(cells), step))


def require_distinct(names: Sequence[str], format: str) -> None:
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise RulebridgeError(
            f"{format} cannot hold two columns called {quote(twice)}",
            "give each its own name, or pass `--rename-duplicates`",
        )

"""The tables that the Python interface accepts, as pandas frames."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from rulebridge.diagnostics import RulebridgeError
from rulebridge.tables.places import find_column

Table = pd.DataFrame | Sequence[Mapping[str, Any]] | Mapping[str, Any]


def as_frame(table: Table, keys: Iterable[str] = ()) -> pd.DataFrame:
    """A frame, a dict of columns, a list of rows or one row, as a frame.

    A row that lacks one of `keys` is missing that value.
    """
    if isinstance(table, pd.DataFrame):
        return table
    if isinstance(table, Mapping) and any(map(pd.api.types.is_list_like, table.values())):
        try:
            return pd.DataFrame(dict(table))
        except (TypeError, ValueError) as error:
            raise RulebridgeError(f"these columns do not make a table: {error}") from None
    rows = [table] if isinstance(table, Mapping) else table
    if isinstance(rows, list | tuple) and all(isinstance(row, Mapping) for row in rows):
        names = dict.fromkeys(name for row in rows for name in row) | dict.fromkeys(keys)
        columns = {name: [row.get(name) for row in rows] for name in names}
        return pd.DataFrame(columns, index=pd.RangeIndex(len(rows)), dtype=object)
    raise RulebridgeError(
        f"a {type(table).__name__} is not a table with named columns",
        "pass a pandas DataFrame or a list of dicts; `read_table` reads a file",
    )


def names_of(frame: pd.DataFrame) -> list[str]:
    return [str(name) or f"Unnamed: {index}" for index, name in enumerate(frame.columns.tolist())]


def series_of(frame: pd.DataFrame, names: Iterable[str]) -> dict[str, pd.Series]:
    """The named columns. One that the frame lacks, or has twice, is an error."""
    have = names_of(frame)
    labels = frame.columns.tolist()
    return {name: frame[labels[find_column(name, have)]] for name in names}

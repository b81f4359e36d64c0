"""`--case merge` for columns of text that rules compare with each other."""

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rulebridge.model import Domain, Model
from rulebridge.tables.arrow import is_text, to_pandas
from rulebridge.tables.comparisons import compared_columns
from rulebridge.tables.texts import looks_of


def with_pairs_merged(frame: pd.DataFrame, model: Model) -> pd.DataFrame:
    """Cells of one row that look alike get one spelling, which is the rules' if they have one."""
    pairs = [(own.left, own.right) for own in compared_columns(model, Domain.TEXT)]
    if not pairs:
        return frame
    import networkx as nx

    frame = frame.copy(deep=False)
    for group in nx.connected_components(nx.Graph(pairs)):
        arrays = {
            name: _text(frame[name]) for name in model.inputs if name in group and name in frame
        }
        cells = {name: own for name, own in arrays.items() if own is not None}
        for name, merged in _merged(cells, model).items():
            frame[name] = to_pandas(pa.chunked_array([merged]))
    return frame


def _merged(cells: dict[str, pa.Array], model: Model) -> dict[str, pa.Array]:
    looks = {name: looks_of(pa.chunked_array([own])) for name, own in cells.items()}
    is_known = {
        name: pc.is_in(own, pa.array(model.known_values[name], own.type))
        for name, own in cells.items()
    }
    # The last that fits wins: a known value, or else the cell of the first column.
    order = list(reversed(cells))
    offers = [(name, True) for name in order] + [(name, is_known[name]) for name in order]
    merged = dict(cells)
    for name in cells:
        for other, is_offered in offers:
            fits = pc.and_(pc.equal(looks[name], looks[other]).fill_null(False), is_offered)
            merged[name] = pc.if_else(pc.and_not(fits, is_known[name]), cells[other], merged[name])
    return merged


def _text(series: pd.Series) -> pa.Array | None:
    """None for a column of another type, such as whole numbers."""
    cells = pa.table({"cells": series})["cells"].combine_chunks()
    return cells.cast(pa.large_string()) if is_text(cells.type) else None

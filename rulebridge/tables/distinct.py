"""A frame's column as positions among its distinct cells: most of the work of `predict`."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from rulebridge.tables.arrow import is_text
from rulebridge.tables.threads import THREADS, side_by_side

_PROBE = 1000


def factorize(series: pd.Series) -> tuple[NDArray[Any], list[Any]]:
    """Each row's position (-1 for a null), and the cells. Equal cells may be listed apart."""
    array: Any = series.array
    if isinstance(array, pd.Categorical):
        return array.codes, array.categories.tolist()
    if isinstance(array, pd.arrays.ArrowExtensionArray):
        cells = array.__arrow_array__()
        if is_text(cells.type) and len(cells):
            return _of_text(cells)
    if series.dtype == object:
        return _of_objects(series.to_numpy())
    codes, distinct = series.factorize()
    return codes, distinct.tolist()


def _of_text(cells: pa.ChunkedArray) -> tuple[NDArray[Any], list[Any]]:
    # Uniting the threads' findings is cheap only if the values repeat.
    repeats = len(cells) > _PROBE * THREADS and len(cells[:_PROBE].unique()) < _PROBE / 2
    step = -(-len(cells) // THREADS) if repeats else len(cells)
    work = [cells[start : start + step].dictionary_encode for start in range(0, len(cells), step)]
    parts = side_by_side(work, step)
    codes, done = np.empty(len(cells), np.int32), 0
    position: dict[str, int] = {}
    for part in parts:
        values = part.chunks[-1].dictionary.to_pylist()
        lookup = np.array([*(position.setdefault(v, len(position)) for v in values), -1], np.int32)
        for chunk in part.chunks:
            own = np.asarray(chunk.indices.fill_null(-1) if chunk.null_count else chunk.indices)
            codes[done : done + len(own)] = own if part is parts[0] else lookup.take(own)
            done += len(own)
    return codes, list(position)


def _of_objects(cells: NDArray[Any]) -> tuple[NDArray[Any], list[Any]]:
    if len(cells) > _PROBE and len(set(map(id, cells[:_PROBE]))) < _PROBE / 2:
        # Most cells are one of a few objects, whose addresses are quicker to compare.
        codes, addresses = pd.factorize(np.frombuffer(cells.tobytes(), np.intp))
        rows = np.empty(len(addresses), np.intp)
        rows[codes] = np.arange(len(cells))
        inner, distinct = _by_value(cells[rows])
        return inner.take(codes), distinct
    return _by_value(cells)


def _by_value(cells: NDArray[Any]) -> tuple[NDArray[Any], list[Any]]:
    codes, distinct = pd.factorize(cells)
    if pd.api.types.infer_dtype(cells).startswith(("mixed", "datetime")):
        # Equal cells can still differ: 1 and True, or one instant in two time zones.
        return np.arange(len(cells)), cells.tolist()
    return codes, distinct.tolist()

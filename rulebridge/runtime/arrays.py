"""The results of steps as Arrow arrays, whose types follow from the rules and not from the rows."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from rulebridge.model import Attribute, Domain, Value
from rulebridge.runtime.results import Lists, Results, is_column
from rulebridge.tables.columns import Categories
from rulebridge.tables.texts import Texts

_TYPES = {
    Domain.NUMBER: pa.float64(),
    Domain.TEXT: pa.string(),
    Domain.BOOLEAN: pa.bool_(),
    Domain.DATE: pa.date32(),
}


def type_of(attribute: Attribute) -> pa.DataType:
    """That of a step's values or, if they are lists, of the items."""
    is_whole = [type(value) is int and abs(value) < 2**63 for value in attribute.values]
    return pa.int64() if is_whole and all(is_whole) else _TYPES[attribute.domain]


def array_of(results: Results, kind: pa.DataType) -> pa.Array:
    if isinstance(results, Lists):
        return _lists(results, kind)
    if isinstance(results, Texts):
        return results.cells.cast(kind).combine_chunks()
    if isinstance(results, Categories):
        return _constants(results.values, kind).take(
            pa.array(results.codes, mask=results.codes < 0)
        )
    numbers = pa.array(results, from_pandas=True)
    return numbers.cast(pa.int32()).cast(kind) if kind == pa.date32() else numbers


def _constants(values: Sequence[Value | None], kind: pa.DataType) -> pa.Array:
    if kind == pa.float64():  # Arrow would refuse a long whole number
        values = [float(value) if isinstance(value, int) else value for value in values]
    return pa.array(values, kind)


def _lists(lists: Lists, kind: pa.DataType) -> pa.Array:
    """The items of all outcomes are put end to end, and each row takes its own from there."""
    rows, outcomes = lists.entries()
    pools = [
        array_of(item, kind) if is_column(item) else _constants([item], kind)  # type: ignore[list-item]
        for item in lists.items
    ]
    starts = np.cumsum([0, *map(len, pools)])
    varies = np.array([is_column(item) for item in lists.items], bool)
    items = pa.concat_arrays([*pools, pa.array([], kind)]).take(
        starts[outcomes] + rows * varies[outcomes]
    )
    ends = np.cumsum(np.bincount(rows, minlength=lists.size))
    return pa.ListArray.from_arrays(pa.array(np.append(0, ends), pa.int32()), items)

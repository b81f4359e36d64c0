"""The tables that the Python interface accepts, as pandas frames."""

import math
import os
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any, Protocol, cast

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from rulebridge._support.diagnostics import RulebridgeError
from rulebridge._support.files import PathLike
from rulebridge.model import Model
from rulebridge.model.long_numbers import is_long
from rulebridge.tables import limits
from rulebridge.tables.arrow import is_text, to_pandas
from rulebridge.tables.columns import find_column
from rulebridge.tables.threads import THREADS, side_by_side

#: The key in a frame's `attrs` for the columns that its file marks as not to be learned from.
SET_ASIDE = "rulebridge.ignore"
#: The same for the columns whose values it lists.
LISTED = "rulebridge.listed"
#: So many of a column's first cells tell whether its values repeat.
PROBE = 1000


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


class LazyFrame(Protocol):
    def collect_schema(self) -> Any: ...


Table = (
    pd.DataFrame
    | pd.Series
    | np.ndarray
    | ArrowStream
    | LazyFrame
    | Sequence[Mapping[str, Any]]
    | Mapping[str, Any]
    | PathLike
)


def as_frame(
    table: Table,
    *models: Model,
    only: Iterable[str] | None = None,
    optional: Container[str] = (),
) -> pd.DataFrame:
    """Any table, or one row, as a frame.

    A file is read as `models` declare, and a row that lacks one of their inputs is missing that
    value. Columns other than `only` and `optional` may be left out.
    """
    given: Any = table
    if isinstance(given, pd.DataFrame):
        return given
    if isinstance(given, str | os.PathLike):
        from rulebridge.tables.table_file import open_file

        return open_file(given).all_columns(models)
    if hasattr(type(given), "frame_for"):  # what `open_table` gives
        return cast(pd.DataFrame, given.frame_for(models))
    inputs = [name for model in models for name in model.inputs]
    if isinstance(given, pd.Series):
        row = dict(zip(map(str, given.index), given, strict=True))
        label: Any = 0 if given.name is None else given.name
        return _of_rows([row], inputs).set_axis([label])
    if isinstance(given, np.ndarray) and (given.dtype.names or given.ndim == 2):
        return _of_array(given)
    if isinstance(given, Mapping):
        has_columns = any(map(pd.api.types.is_list_like, given.values()))
        return _of_columns(given) if has_columns else _of_rows([given], inputs)
    if isinstance(given, list | tuple) and all(isinstance(row, Mapping) for row in given):
        return _of_rows(given, inputs)
    if is_foreign(given):
        is_polars = hasattr(type(given), "collect_schema")
        return (_of_polars if is_polars else _of_arrow_stream)(given, list(only or ()), optional)
    raise RulebridgeError(
        f"a {type(table).__name__} is not a table with named columns",
        "pass a pandas, Polars or Arrow table, a 2-D array, a list of dicts, or a file's path",
    )


def is_foreign(table: object) -> bool:
    """Whether it has named columns but is not of pandas: Polars, Arrow, a structured array."""
    if isinstance(table, np.ndarray):
        return bool(table.dtype.names)
    offers = any(hasattr(type(table), name) for name in ("__arrow_c_stream__", "collect_schema"))
    return offers and not isinstance(table, pd.DataFrame | pd.Series)


def from_arrow(table: pa.Table) -> pd.DataFrame:
    columns = dict(enumerate(map(to_pandas, table.columns)))
    frame = pd.DataFrame(columns, index=pd.RangeIndex(table.num_rows), copy=False)
    frame.columns = pd.Index(table.column_names)
    return frame


def frame_of(arrays: Sequence[NDArray[Any]], names: Iterable[str], index: pd.Index) -> pd.DataFrame:
    """The arrays are not copied, and keep their types."""
    columns = {
        # Of a bare array of objects, pandas would make text or timestamps.
        str(name): pd.Series(own, index, object, copy=False) if own.dtype == object else own
        for name, own in zip(names, arrays, strict=True)
    }
    return pd.DataFrame(columns, index, copy=False)


def _of_columns(columns: Mapping[str, Any]) -> pd.DataFrame:
    exact = dict(columns)
    try:
        for name, cells in columns.items():
            # Beside a gap, pandas would make floats of long whole numbers.
            if isinstance(cells, list | tuple) and any(map(is_long, cells)):
                exact[name] = np.array(cells, object)
        return pd.DataFrame(exact)
    except (TypeError, ValueError) as error:
        raise RulebridgeError(f"these columns do not make a table: {error}") from None


def _of_array(cells: np.ndarray) -> pd.DataFrame:
    """The columns of a plain array are called `x0`, `x1`, ..."""
    if cells.dtype.names is None:
        columns = {f"x{index}": cells[:, index] for index in range(cells.shape[1])}
    else:
        columns = {name: np.atleast_1d(cells[name]) for name in cells.dtype.names}
    try:
        columns = {n: np.char.decode(c) if c.dtype.kind == "S" else c for n, c in columns.items()}
        return pd.DataFrame(columns, copy=False).infer_objects()
    except ValueError as error:
        raise RulebridgeError(f"this array does not make a table: {error}") from None


def _of_rows(rows: Sequence[Mapping[str, Any]], inputs: Iterable[str]) -> pd.DataFrame:
    names = dict.fromkeys(name for row in rows for name in row) | dict.fromkeys(inputs)
    limits.check_columns(len(names), "the table")
    columns = {name: [row.get(name) for row in rows] for name in names}
    return pd.DataFrame(columns, index=pd.RangeIndex(len(rows)), dtype=object)


def _of_arrow_stream(stream: Any, only: list[str], optional: Container[str]) -> pd.DataFrame:
    try:
        table = pa.table(stream)
    except pa.ArrowException:
        raise RulebridgeError(
            f"a {type(stream).__name__} is not a table with named columns", "pass all the table"
        ) from None
    return from_arrow(_selected(table, table.column_names, only, optional))


def _of_polars(table: Any, only: list[str], optional: Container[str]) -> pd.DataFrame:
    table = _selected(table, table.collect_schema().names(), only, optional)
    if hasattr(type(table), "collect"):
        table = table.collect()
    frame = from_arrow(table.to_arrow())
    for name, dtype in table.schema.items():
        if type(dtype).__name__ == "Enum":  # older versions do not tell Arrow that it has an order
            frame[name] = frame[name].cat.set_categories(list(dtype.categories), ordered=True)
    return frame


def _selected(table: Any, names: list[str], only: list[str], optional: Container[str]) -> Any:
    """Leave out the columns that are not needed, so that they are not converted."""
    wanted = list(dict.fromkeys(only + [name for name in names if name in optional]))
    # With all columns at hand, the error for one that is absent can suggest another. Polars takes
    # `*` and `^a$` for patterns.
    if only and all(names.count(name) == 1 and name[:1] not in "*^" for name in wanted):
        return table.select(wanted)
    return table


def stacked(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """The parts of one table as one frame. Categories stay categories."""
    if len(frames) == 1:
        return frames[0]
    dtypes: dict[Any, Any] = {}
    for name, dtype in frames[0].dtypes.items():
        if isinstance(dtype, pd.CategoricalDtype):
            values = dict.fromkeys(v for frame in frames for v in frame[name].cat.categories)
            dtypes[name] = pd.CategoricalDtype(list(values), dtype.ordered)
        elif _would_be_rounded([frame[name] for frame in frames]):
            dtypes[name] = np.dtype(object)
    whole = pd.concat([frame.astype(dtypes) if dtypes else frame for frame in frames])
    whole.attrs = frames[-1].attrs
    return whole


def _would_be_rounded(parts: list[pd.Series]) -> bool:
    """Whether one part has long whole numbers, and another has floats for the sake of a gap."""
    if len({part.dtype for part in parts}) == 1:
        return False
    whole = [part for part in parts if part.dtype.kind in "iu" and part.count()]
    return any(is_long(int(end)) for part in whole for end in (part.min(), part.max()))


def set_aside(frame: pd.DataFrame) -> tuple[str, ...]:
    """The columns that the frame's file marks as not to be learned from."""
    return tuple(name for name in frame.attrs.get(SET_ASIDE, ()) if name in frame.columns)


def is_listed(series: pd.Series) -> bool:
    """Whether the column's file lists its values."""
    return series.name in series.attrs.get(LISTED, ())


def listed_values(frame: pd.DataFrame) -> dict[str, list[Any]]:
    """The values that the frame's file lists for its columns, in the file's order."""
    listed = (frame[name] for name in frame.attrs.get(LISTED, ()) if name in frame.columns)
    return {str(s.name): s.cat.categories.tolist() for s in listed if s.dtype == "category"}


def names_of(frame: pd.DataFrame) -> list[str]:
    return [str(name) or f"Unnamed: {index}" for index, name in enumerate(frame.columns.tolist())]


def series_of(frame: pd.DataFrame, names: Iterable[str]) -> dict[str, pd.Series]:
    """The named columns. One that the frame lacks, or has twice, is an error."""
    present, names = names_of(frame), list(names)
    limits.check_columns(len(names), "the table")
    times = Counter(present)
    for name in names:
        if times[name] != 1:
            find_column(name, present)  # this raises the error
    labels = dict(zip(present, frame.columns.tolist(), strict=True))
    return {name: frame[labels[name]] for name in names}


def factorize(series: pd.Series) -> tuple[NDArray[Any], list[Any]]:
    """Each row's position (-1 for a null), and the cells. Equal cells may be listed apart.

    This is most of the work of `predict`.
    """
    array: Any = series.array
    if isinstance(array, pd.Categorical):
        return array.codes, array.categories.tolist()
    if isinstance(array, pd.arrays.ArrowExtensionArray):
        cells = array.__arrow_array__()
        if is_text(cells.type) and len(cells):
            return factorize_text(cells)
    if series.dtype == object:
        return _factorize_objects(series.to_numpy())
    codes, distinct = series.factorize()
    return codes, distinct.tolist()


def factorize_text(cells: pa.ChunkedArray) -> tuple[NDArray[Any], list[Any]]:
    # Uniting the threads' findings is cheap only if the values repeat.
    repeats = len(cells) > PROBE * THREADS and len(cells[:PROBE].unique()) < PROBE / 2
    step = math.ceil(len(cells) / THREADS) if repeats else len(cells)
    work = [cells[start : start + step].dictionary_encode for start in range(0, len(cells), step)]
    parts = side_by_side(work, step)
    codes, done = np.empty(len(cells), np.int32), 0
    position: dict[str, int] = {}
    for part in parts:
        values = part.chunks[-1].dictionary.to_pylist()
        positions = [position.setdefault(value, len(position)) for value in values]
        lookup = np.array([*positions, -1], np.int32)
        for chunk in part.chunks:
            indices = np.asarray(chunk.indices.fill_null(-1) if chunk.null_count else chunk.indices)
            codes[done : done + len(chunk)] = indices if part is parts[0] else lookup.take(indices)
            done += len(chunk)
    return codes, list(position)


def _factorize_objects(cells: NDArray[Any]) -> tuple[NDArray[Any], list[Any]]:
    if len(cells) > PROBE and len(set(map(id, cells[:PROBE]))) < PROBE / 2:
        # Most cells are one of a few objects, whose addresses are quicker to compare.
        codes, addresses = pd.factorize(np.frombuffer(cells.tobytes(), np.intp))
        rows = np.empty(len(addresses), np.intp)
        rows[codes] = np.arange(len(cells))
        inner, distinct = _factorize_by_value(cells[rows])
        return inner.take(codes), distinct
    return _factorize_by_value(cells)


def _factorize_by_value(cells: NDArray[Any]) -> tuple[NDArray[Any], list[Any]]:
    codes, distinct = pd.factorize(cells)
    if pd.api.types.infer_dtype(cells).startswith(("mixed", "datetime")):
        # Equal cells can still differ: 1 and True, or one instant in two time zones.
        return np.arange(len(cells)), cells.tolist()
    return codes, distinct.tolist()

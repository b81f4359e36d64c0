"""A file's column as the column of a frame."""

from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rulebridge.model import Domain
from rulebridge.model.long_numbers import LONG
from rulebridge.model.scalars import TYPED_TRUTHS
from rulebridge.tables import dates, numerals
from rulebridge.tables.arrow import as_text, to_pandas
from rulebridge.tables.buffers import empty_as_null, may_need_cleaning
from rulebridge.tables.columns import looks
from rulebridge.tables.inference.evidence import PROBE, TextColumn
from rulebridge.tables.inference.parsing import ColumnFormat


class Misfit(Exception):
    """Cells that do not fit their column's type. The argument marks their rows."""


def convert(text: TextColumn, reading: ColumnFormat) -> Any:
    if reading.domain is Domain.NUMBER and reading.mark == "." and text.plain is not None:
        return _plain_numbers(text.plain, text.raw)
    if reading.values is not None:
        return _categories(text, reading)
    is_merged = text.options.case == "merge"
    changes = is_merged or text.options.missing
    if reading.domain is Domain.TEXT and not (changes or may_need_cleaning(text.raw)):
        return to_pandas(empty_as_null(text.raw))
    codes, distinct = text.encoded
    if reading.domain is Domain.TEXT:
        if is_merged:
            own = [_merged(cell, reading) for cell in distinct.to_pylist()]
            distinct = pa.array(own, distinct.type)
        cells = pc.if_else(pc.equal(distinct, ""), None, distinct).cast(pa.large_string())
        return to_pandas(pa.chunked_array([cells.take(codes)]))
    values = _CONVERTERS[reading.domain](text, reading)
    wrong = pd.isna(values) & np.asarray(text.cells.is_valid())
    if wrong.any():
        raise Misfit(wrong[codes])
    return values[codes]


def convert_typed(cells: pa.ChunkedArray, missing: tuple[str, ...]) -> Any:
    """A column that has a type of its own."""
    if missing and (gaps := pc.is_in(as_text(cells), pa.array(missing))).to_numpy().any():
        cells = cells.take(pa.array(np.arange(len(cells)), mask=gaps.to_numpy()))
        values = to_pandas(cells)
        if isinstance(values, pd.Categorical):
            return values.remove_categories([v for v in values.categories if str(v) in missing])
        return values
    return to_pandas(cells)


def _merged(cell: str, reading: ColumnFormat) -> str:
    spelling = reading.spellings.get(looks(cell), cell.strip())
    return cell if spelling is None else spelling


def _plain_numbers(values: np.ndarray, cells: pa.ChunkedArray) -> Any:
    """Whole numbers keep all their digits, if 64 bits hold them."""
    if np.fmax.reduce(values) >= LONG or np.fmin.reduce(values) <= -LONG:
        with suppress(pa.ArrowInvalid):
            return to_pandas(empty_as_null(cells).cast(pa.int64()))
    return whole_if_possible(values)


def _categories(text: TextColumn, reading: ColumnFormat) -> Any:
    assert reading.values is not None
    codes, distinct = text.encoded
    values = {k: v for k, v in reading.values.items() if k not in text.options.missing}
    found = pc.index_in(distinct, pa.array(list(values), distinct.type))
    wrong = np.asarray(pc.and_(found.is_null(), text.cells.is_valid()))
    if wrong.any():
        raise Misfit(wrong[codes])
    positions = np.asarray(found.fill_null(-1))[codes]
    return pd.Categorical.from_codes(positions, pd.Index(values.values()), text.declared.ordered)


def _numbers(text: TextColumn, reading: ColumnFormat) -> Any:
    if reading.truths:  # they count as 1 and 0, as they do in a frame
        return pd.array(_booleans(text, reading)).to_numpy(float, na_value=np.nan)
    numbers = pc.if_else(
        numerals.is_numeral(text.cells.fill_null(""), reading.mark), text.cells, None
    )
    return whole_if_possible(numerals.to_numbers(numbers, reading.mark))


def _booleans(text: TextColumn, _: ColumnFormat) -> Any:
    values = pd.array(list(map(TYPED_TRUTHS.get, pc.utf8_lower(text.cells).to_pylist())), "boolean")
    return values if values.isna().any() else values.to_numpy(bool)


def _dates(text: TextColumn, reading: ColumnFormat) -> Any:
    cells, date_format = text.days.dictionary.to_pylist(), text.options.date_format
    days = dates.to_dates(cells, date_format, reading.day_first)
    if date_format is None and not text.declared.quoted and text.declared.domain is not Domain.DATE:
        from_serial = partial(dates.from_serial, from_1904=text.formatting.from_1904)
        days = [day or from_serial(cell) for cell, day in zip(cells, days, strict=True)]
    return np.array(days, "datetime64[D]").astype("datetime64[s]")[np.asarray(text.days.indices)]


_CONVERTERS = {Domain.NUMBER: _numbers, Domain.BOOLEAN: _booleans, Domain.DATE: _dates}


def whole_if_possible(values: np.ndarray) -> np.ndarray:
    for part in (values[:PROBE], values):
        if not ((np.abs(part) < LONG) & (part == np.floor(part))).all():
            return values
    return values.astype(np.int64)

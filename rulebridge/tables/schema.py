"""What each column of a training table is: its attribute type, or just an identifier."""

import math
import re
from collections.abc import Container, Mapping
from datetime import date
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from rulebridge._support.diagnostics import RulebridgeError, listing, log, quote
from rulebridge.model import Attribute, Domain, Kind, Value
from rulebridge.model.long_numbers import LONG
from rulebridge.model.privacy import is_plain_category, unlisted
from rulebridge.tables import quantities
from rulebridge.tables.columns import (
    Categories,
    Column,
    Floats,
    categories_of,
    distinct_cells,
    is_missing,
    looks,
    missing_in,
    read_column,
    scale_of,
)
from rulebridge.tables.frames import is_listed
from rulebridge.tables.places import rounded_ids

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|#")
_KEY = re.compile(r"(.* )?(id|identifier|idx|key|pk|rowid|uid)|(id|unnamed)( .*)?")
_COUNTER = re.compile(
    r"(.* )?(#|case|line|n|no|nr|num|number|record|row|rownames|rownum|seq|serial|sr?no)"
    r"|(row )?index|.*id"
)
#: Excel's numbers for the first days of 1990 and 2040.
_SERIAL_DAYS = 32874, 51136
#: A value that so many rows share says little about any one of them.
_MANY_ROWS = 5
#: So few values are a category even in a table too small for many rows to share them.
_VERY_FEW_VALUES = 5
#: What a value that few rows have may look like in a plain category: a code or a single word.
_TERM = re.compile(r"\S{1,20}")


def usable(
    table: Mapping[str, pd.Series], nominal: Container[str], rows: Floats, share: float = 1.0
) -> tuple[tuple[Attribute, ...], dict[str, Column]]:
    """The columns that are neither empty nor identifiers. `rows` are the row weights."""
    attributes, columns, identifiers = [], {}, []
    for name, series in table.items():
        attribute, column = typed(name, series, nominal=name in nominal)
        if missing_in(column).all():
            log.warning(f"left out column {quote(name)}, which is empty")
            continue
        is_identifier = name not in nominal and _identifies_rows(attribute, column, rows, share)
        if is_identifier and isinstance(column, Categories) and not _is_key(name):
            # Amounts and dates differ from row to row too.
            attribute, column = quantities.read(attribute, series, column)
            is_identifier = _identifies_rows(attribute, column, rows, share)
        if is_identifier:
            identifiers.append(quote(name))
        else:
            if attribute.kind is Kind.NOMINAL and attribute.domain is Domain.TEXT:
                note_spellings(attribute)
                # Numbers that are categories keep their list until the rules are learned.
                attribute = declaration(attribute, series, column)
            attributes.append(attribute)
            columns[name] = column
            _note_serial_days(attribute, column)
    if identifiers:
        log.warning(f"left out what only identifies rows: {listing(identifiers)}")
    return tuple(attributes), columns


def typed(name: str, series: pd.Series, *, nominal: bool) -> tuple[Attribute, Column]:
    """A column's attribute and its cells. The values of categories come in a fixed order."""
    dtype = series.dtype
    if dtype.kind in "fiuM" and not (nominal or _would_merge(series)):
        return _quantity(name, series, Kind.DATE if dtype.kind == "M" else Kind.NUMBER)

    codes, cells = distinct_cells(series, name)
    domains = {_domain(cell) for cell in cells if not is_missing(cell)}
    domain = domains.pop() if len(domains) == 1 else Domain.TEXT
    declared = isinstance(dtype, pd.CategoricalDtype)
    is_quantity = domain in (Domain.NUMBER, Domain.DATE) and not (nominal or declared)
    if is_quantity and not _would_merge(series):
        return _quantity(name, series, Kind(domain.value))
    if domain is Domain.NUMBER and _has_long_ids(name, cells):
        domain = Domain.TEXT
    if dtype.kind in "cm":
        raise RulebridgeError(
            f"column {quote(name)} holds {dtype} values, which rules cannot test",
            "convert it to plain numbers, or leave it out with `ignore`",
        )

    column = categories_of(series, codes, cells, Attribute(name, Kind.TEXT), domain, lenient=True)
    if math.inf in column.values or -math.inf in column.values:
        raise RulebridgeError(
            f"column {quote(name)} has an infinite number as a category", "replace it with a name"
        )
    if isinstance(dtype, pd.CategoricalDtype) and dtype.ordered and len(column.values) > 1:
        return Attribute(name, Kind.ORDERED, column.values), column
    column = column.recoded(tuple(sorted(column.values)))
    if domain is Domain.BOOLEAN:
        return Attribute(name, Kind.BOOLEAN), column
    if domain is Domain.TEXT and not (nominal or declared):
        quantities.refuse_text_among_numbers(name, series, column)
    return Attribute(name, Kind.NOMINAL, column.values), column


def _quantity(name: str, series: pd.Series, kind: Kind) -> tuple[Attribute, Column]:
    attribute = Attribute(name, kind, scale=scale_of(series) if kind is Kind.NUMBER else None)
    return attribute, read_column(series, attribute)


def _would_merge(series: pd.Series) -> bool:
    """Whether a column has different whole numbers that would be one and the same float."""
    if series.dtype.kind in "fM" or series.dtype == "category":
        return False
    if pd.api.types.infer_dtype(series) not in ("integer", "decimal") or not series.count():
        return False
    numbers = series.dropna()
    if numbers.min() > -LONG and numbers.max() < LONG:
        return False
    distinct = set(numbers.tolist())
    return len({float(number) for number in distinct}) < len(distinct)


def _has_long_ids(name: str, numbers: list[Any]) -> bool:
    """Whether categories that are numbers keep their digits only as text."""
    long = [n for n in numbers if not is_missing(n) and LONG <= abs(n) < math.inf]
    if not all(isinstance(number, Integral | Decimal) for number in long):
        raise rounded_ids(f"column {quote(name)}")
    return bool(long)


def declaration(
    attribute: Attribute, series: pd.Series | None = None, column: Column | None = None
) -> Attribute:
    """How the rules declare an attribute. Only a plain category is written with its values.

    `series` has its cells, if they are known. `column` spares reading those again.
    """
    if attribute.kind is not Kind.NOMINAL:
        return attribute
    if not is_plain_category(attribute.values):
        return unlisted(attribute)
    # What a file lists in its header comes from no row.
    if series is None or is_listed(series):
        return attribute
    if column is None:
        _, column = typed(attribute.name, series, nominal=True)
    assert isinstance(column, Categories)
    # A value that a sample lacks is a rare one.
    rows = dict.fromkeys(attribute.values, 1)
    rows |= dict(zip(column.values, column.totals().tolist(), strict=True))
    return attribute if _are_shared(rows) else unlisted(attribute)


def _are_shared(rows: Mapping[Value, int]) -> bool:
    """Whether most values are those of many rows, and no other looks like a name or a remark."""
    counts = [count for count in rows.values() if count]
    rare = [value for value, count in rows.items() if count == 1]
    if not all(_TERM.fullmatch(str(value)) and is_plain_category([value]) for value in rare):
        return False
    if len(counts) <= _VERY_FEW_VALUES:
        return len(rare) < len(counts)
    return bool(np.median(counts) >= _MANY_ROWS)


def note_spellings(attribute: Attribute) -> None:
    spellings: dict[str, list[str]] = {}
    for value in attribute.values:
        spellings.setdefault(looks(value), []).append(quote(value))
    if alike := [" and ".join(group) for group in spellings.values() if len(group) > 1]:
        log.warning(
            f"column {quote(attribute.name)} has values that differ only in letter case or form, "
            f"and they count as different: {listing(alike, 3)}; "
            "`--case merge` joins them when a file is read"
        )


def _note_serial_days(attribute: Attribute, column: Column) -> None:
    """They may as well be salaries, so only the user can make them dates."""
    if attribute.kind is not Kind.NUMBER or isinstance(column, Categories):
        return
    first, last = _SERIAL_DAYS
    if not any(((own < first) | (own > last)).any() for own in (column[:50], column)):
        log.warning(
            f"column {quote(attribute.name)} is learned as numbers; if they are Excel's serial "
            f'numbers for dates, read the file with `--dates "{attribute.name}"`'
        )


def _identifies_rows(attribute: Attribute, column: Column, rows: Floats, share: float) -> bool:
    """Whether a column is near-unique text, or a running number whose name says so."""
    if isinstance(column, Categories):
        if attribute.kind is not Kind.NOMINAL or attribute.domain is not Domain.TEXT:
            return False
        present = rows[column.codes >= 0].sum()
        return bool(present >= 5 and len(column.values) > 0.9 * present)
    words, is_key = _words(attribute.name), _is_key(attribute.name)
    named = is_key or attribute.name in ("...1", "level_0") or (words and _COUNTER.fullmatch(words))
    if attribute.kind is not Kind.NUMBER or not named:
        return False
    values = column[np.isfinite(column)]
    if len(values) < 3 or (values % 1).any() or len(np.unique(values)) <= 0.9 * len(values):
        return False
    # A `number` may well be a measurement, unless it runs through the rows.
    return is_key or bool(np.ptp(values) * share < 3 * len(values))


def _words(name: str) -> str:
    return " ".join(_WORDS.findall(name)).lower()


def _is_key(name: str) -> bool:
    return bool(_KEY.fullmatch(_words(name)))


def _domain(cell: Any) -> Domain:
    if isinstance(cell, str):
        return Domain.TEXT
    if isinstance(cell, bool | np.bool_):
        return Domain.BOOLEAN
    if isinstance(cell, Real | Decimal):
        return Domain.NUMBER
    return Domain.DATE if isinstance(cell, date | np.datetime64) else Domain.TEXT

"""What each column of a training table is: its attribute type, or just an identifier.

Text that looks like numbers or dates must not quietly become a thousand categories, nor be left out
as an identifier. It is read as what it looks like, or refused.
"""

import math
import re
from collections import Counter
from collections.abc import Container, Mapping
from contextlib import suppress
from datetime import date
from decimal import Decimal
from itertools import compress
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rulebridge._support.diagnostics import RulebridgeError, listing, log, quote
from rulebridge.model import MAX_LISTED, Attribute, Domain, Kind, Value
from rulebridge.model.long_numbers import LONG
from rulebridge.model.privacy import FEW_VALUES, is_plain_category, unlisted
from rulebridge.tables import numerals
from rulebridge.tables.columns import (
    Categories,
    Column,
    Floats,
    categories_of,
    distinct_cells,
    group_by_looks,
    is_missing,
    missing_in,
    point_at,
    read_column,
    rounded_ids_error,
    scale_of,
)
from rulebridge.tables.dates import could_be_date
from rulebridge.tables.frames import is_listed

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|#")
#: The words in the name of an identifier, and in that of what may be a running number.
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

#: So many of a column's values are looked at one by one.
_SAMPLED_VALUES = 999
_UNIT = r"[^\d\s@.A-Z-][^\d\s@]{0,7}|[A-Z][^\d\s]{1,2}|[KM]|"
#: A number with what stands before and after it: `CHF 12.50`, `<5`, `12 kg`.
_AMOUNT = re.compile(rf"(\D{{0,6}}?) *(\d(?:[\d.,' ]*\d)?) *({_UNIT})")
#: Before a whole number, other letters make a code of it, as in `INV 1023`.
_CURRENCY = re.compile(
    r"[\W_]*(USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|R\$|Rs|kr)?[\W_]*"
)
_MOST_UNITS = 5
_YEAR, _DAY, _MONTH = r"(1[89]|20)\d\d", r"(0?[1-9]|[12]\d|3[01])", r"[^\W\d]{3,10}\.?"
#: Two or three parts of a date, with anything after them that could be a time.
_DATE = re.compile(
    rf"""
    ([^\W\d]+[.,]*\ )?                                       # a weekday
    ( {_YEAR} \D{{1,2}} ({_DAY}|{_MONTH}) (\D{{1,2}} {_DAY})?
    | ({_DAY}\D{{1,4}})? ({_DAY}|{_MONTH}) (\D{{1,4}} {_DAY})? \D{{1,4}} {_YEAR}
    | {_DAY} [-./] {_DAY} [-./] \d\d
    | (?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec) [-\ ]* ({_YEAR}|\d\d?)
    | {_YEAR} [01]\d [0-3]\d (?=[T ])
    )
    ([^\d./-] .{{0,30}})?
    """,
    re.VERBOSE,
)


def usable_attributes(
    table: Mapping[str, pd.Series], nominal: Container[str], rows: Floats, share: float = 1.0
) -> tuple[tuple[Attribute, ...], dict[str, Column]]:
    """The columns that are neither empty nor identifiers.

    `rows` are the row weights, and `share` is how much of its table a sample holds.
    """
    attributes, columns, identifiers = [], {}, []
    for name, series in table.items():
        attribute, column = infer_attribute(name, series, nominal=name in nominal)
        if missing_in(column).all():
            log.warning(f"left out column {quote(name)}, which is empty")
            continue
        is_identifier = name not in nominal and _identifies_rows(attribute, column, rows, share)
        if is_identifier and isinstance(column, Categories) and not _is_key(name):
            # Amounts and dates differ from row to row too.
            attribute, column = _as_quantity(attribute, series, column)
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


def infer_attribute(name: str, series: pd.Series, *, nominal: bool) -> tuple[Attribute, Column]:
    """A column's attribute and its cells. The values of categories come in a fixed order."""
    dtype = series.dtype
    if dtype.kind in "fiuM" and not (nominal or _would_merge(series)):
        return _number_or_date(name, series, Kind.DATE if dtype.kind == "M" else Kind.NUMBER)

    codes, cells = distinct_cells(series, name)
    domains = {_domain(cell) for cell in cells if not is_missing(cell)}
    domain = domains.pop() if len(domains) == 1 else Domain.TEXT
    declared = isinstance(dtype, pd.CategoricalDtype)
    is_quantity = domain in (Domain.NUMBER, Domain.DATE) and not (nominal or declared)
    if is_quantity and not _would_merge(series):
        return _number_or_date(name, series, Kind(domain.value))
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
        _refuse_text_among_numbers(name, series, column)
    return Attribute(name, Kind.NOMINAL, column.values), column


def _number_or_date(name: str, series: pd.Series, kind: Kind) -> tuple[Attribute, Column]:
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
        raise rounded_ids_error(f"column {quote(name)}")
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
        _, column = infer_attribute(attribute.name, series, nominal=True)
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
    groups = group_by_looks(attribute.values).values()
    if alike := [" and ".join(map(quote, group)) for group in groups if len(group) > 1]:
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
    if ((column < first) | (column > last)).any():
        return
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
    name, is_key = attribute.name, _is_key(attribute.name)
    # R and pandas give those two names to their row numbers.
    is_counter = name in ("...1", "level_0") or _COUNTER.fullmatch(_words(name))
    if attribute.kind is not Kind.NUMBER or not (is_key or is_counter):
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


def _as_quantity(
    attribute: Attribute, series: pd.Series, column: Categories
) -> tuple[Attribute, Column]:
    """A column of near-unique text as numbers or dates, if it mostly looks like those.

    Any other comes back as it is. If its cells look so and cannot be read, that is an error.
    """
    name, sample = attribute.name, _sampled_values(column)
    are_dates = _are_mostly([bool(_DATE.fullmatch(v)) or could_be_date(v) for v in sample])
    if not (are_dates or _are_amounts(sample)):
        return attribute, column
    quantity = Attribute(name, Kind.DATE if are_dates else Kind.NUMBER)
    # Rules take a number or a date that is plain text as they take any other.
    with suppress(RulebridgeError):
        if are_dates or not any(map(_has_leading_zero, sample)):
            return quantity, read_column(series, quantity)

    cells = pa.array(column.values, pa.large_string())
    if are_dates:
        is_odd = np.array([not could_be_date(str(value)) for value in column.values])
        advice = f'name their form with `--dates "{name}" --date-format FORMAT`, such as %d.%m.%Y'
    else:
        has_leading_zero = np.array([_has_leading_zero(cell) for cell in cells.to_pylist()])
        is_odd = ~numerals.is_numeral(cells, ".") | has_leading_zero
        advice = "write the numbers alone, without units or zeros before them"
    if not is_odd.any():
        is_odd[:] = True
        advice = "convert the column; `read_table` does so for a CSV file"
    elif not _are_mostly(is_odd):
        advice = "correct those cells, or read them as missing with `--missing TEXT`"
    raise RulebridgeError(
        f"column {quote(name)} looks like {'dates' if are_dates else 'numbers'}, but cannot be "
        f"read as such: it has {point_at(series, _by_row(is_odd, column))}",
        f'{advice}; or leave the column out with `--ignore "{name}"`',
    )


def _refuse_text_among_numbers(name: str, series: pd.Series, column: Categories) -> None:
    """Refuse many different numbers with a few words among them. A few of each are categories."""
    sample = _sampled_values(column)
    if sum(any(map(str.isdigit, value[:3])) for value in sample) < 2:
        return
    rows = column.totals()
    if len(rows) <= min(FEW_VALUES, rows.sum() / 2):
        return
    cells = pa.array(column.values, pa.large_string())
    if numerals.has_codes(cells):
        return
    is_numeral = numerals.is_numeral(cells)
    if is_numeral.all():
        _refuse_decimal_commas(name, series, column, cells)
    if is_numeral.all() or all(could_be_date(value) for value in sample):
        if MAX_LISTED < len(rows) <= 0.9 * rows.sum():
            log.warning(
                f"column {quote(name)} is text, so rules cannot test it with `<` or `>`; "
                f"convert it if it holds {'quantities' if is_numeral.all() else 'dates'}"
            )
        return
    words = ~is_numeral & ~numerals.is_placeholder(cells)
    share = rows[is_numeral].sum() / max(1, rows[is_numeral | words].sum())
    stray = words if words.any() else ~is_numeral
    if share >= 0.9 or (share > 0.5 and is_numeral.sum() >= 6 * stray.sum()):
        raise stray_words_error(name, series, _by_row(stray, column))


def stray_words_error(name: str, series: pd.Series, is_stray: np.ndarray) -> RulebridgeError:
    """`is_stray` marks the rows that have no number."""
    example = quote(series[is_stray].mode().iloc[0])[1:-1]
    return RulebridgeError(
        f"column {quote(name)} holds numbers, but also {point_at(series, is_stray)}",
        "if such a row is no case, leave it out with `--skip-rows`; if it is one, correct the "
        f'cell, or read it as missing with `--missing "{example}"`; or pass `--nominal "{name}"` '
        "if the numbers are categories (in Python, `skip_rows=` and `missing=` of `read_table`, "
        "and `nominal=` of `learn`)",
    )


def _refuse_decimal_commas(
    name: str, series: pd.Series, column: Categories, cells: pa.Array
) -> None:
    has_comma = ~numerals.is_numeral(cells, ".") & np.asarray(pc.match_substring(cells, ","))
    if has_comma.any():
        raise RulebridgeError(
            f"column {quote(name)} could hold lists, or numbers with a decimal comma: it has "
            f"{point_at(series, _by_row(has_comma, column))}",
            f'pass `--decimal ,` if all numbers in the file have one, or `--nominal "{name}"` if '
            "these are lists or codes",
        )


def _are_amounts(values: list[str]) -> bool:
    """Whether most are numbers, bare or with one of a few units, and no codes made of digits."""
    parts = [match.groups() for value in values if (match := _AMOUNT.fullmatch(value))]
    numbers = pa.array([number for _, number, _ in parts], pa.string())
    units = Counter[tuple[str, str]]()
    for before, number, after in compress(parts, numerals.is_numeral(numbers)):
        if _CURRENCY.fullmatch(before) or not number.isdigit():
            units[before, after] += 1
    amounts = sum(count for _, count in units.most_common(_MOST_UNITS))
    return 2 * amounts > len(values) and not _are_codes(values)


def _are_codes(values: list[str]) -> bool:
    """Digits that are too many for an amount, or are filled up with zeros to one length."""
    digits = [re.sub(r"^\+|[ #]", "", value) for value in values]
    if not _are_mostly([value.isdigit() for value in digits]):
        return False
    is_padded = any(map(_has_leading_zero, digits)) and len(set(map(len, digits))) == 1
    is_labelled = _are_mostly([value.startswith(("+", "#")) for value in values])
    is_long = _are_mostly([len(value) > 8 or _has_leading_zero(value) for value in digits])
    return is_padded or is_labelled or is_long or max(map(len, digits)) > 15


def _has_leading_zero(value: str) -> bool:
    return len(value) > 1 and value.isdigit() and value.startswith("0")


def _are_mostly(flags: list[bool] | np.ndarray) -> bool:
    return 2 * int(np.count_nonzero(flags)) > len(flags)


def _sampled_values(column: Categories) -> list[str]:
    step = 1 + len(column.values) // _SAMPLED_VALUES
    return [str(value)[:100] for value in column.values[::step]]


def _by_row(by_value: np.ndarray, column: Categories) -> np.ndarray:
    return np.asarray(np.append(by_value, False)[column.codes])

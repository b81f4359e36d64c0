"""Columns of text that look like numbers or dates.

Such a column must not quietly become a thousand categories, nor be left out as an identifier.
"""

import re
from collections import Counter
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rulebridge._support.diagnostics import RulebridgeError, log, quote
from rulebridge.model import MAX_LISTED, Attribute, Kind
from rulebridge.model.privacy import FEW_VALUES
from rulebridge.tables import numerals
from rulebridge.tables.columns import Categories, Column, read_column
from rulebridge.tables.dates import could_be_date
from rulebridge.tables.places import point_at

#: So many of a column's values are looked at one by one.
_SOME = 999
_UNIT = r"[^\d\s@.A-Z-][^\d\s@]{0,7}|[A-Z][^\d\s]{1,2}|[KM]|"
#: A number with what stands before and after it: `CHF 12.50`, `<5`, `12 kg`.
_AMOUNT = re.compile(rf"(\D{{0,6}}?) *(\d(?:[\d.,' ]*\d)?) *({_UNIT})")
#: Before a whole number, other letters make a code of it, as in `INV 1023`.
_SIGNS = re.compile(r"[\W_]*(USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|R\$|Rs|kr)?[\W_]*")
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


def read(attribute: Attribute, series: pd.Series, column: Categories) -> tuple[Attribute, Column]:
    """A column of near-unique text as numbers or dates, if it mostly looks like those.

    Any other comes back as it is. If its cells look so and cannot be read, that is an error.
    """
    name, some = attribute.name, _some(column)
    are_dates = _are_mostly([bool(_DATE.fullmatch(v)) or could_be_date(v, None) for v in some])
    if not (are_dates or _are_amounts(some)):
        return attribute, column
    quantity = Attribute(name, Kind.DATE if are_dates else Kind.NUMBER)
    # Rules take a number or a date that is plain text as they take any other.
    with suppress(RulebridgeError):
        if are_dates or not any(map(_has_leading_zero, some)):
            return quantity, read_column(series, quantity)

    cells = pa.array(column.values, pa.large_string())
    if are_dates:
        is_odd = np.array([not could_be_date(str(value), None) for value in column.values])
        advice = f'name their form with `--dates "{name}" --date-format FORMAT`, such as %d.%m.%Y'
    else:
        is_odd = ~numerals.is_numeral(cells, ".") | [*map(_has_leading_zero, cells.to_pylist())]
        advice = "write the numbers alone, without units or zeros before them"
    if not (is_odd.any() and _are_mostly(is_odd)):
        advice = "correct those cells, or read them as missing with `--missing TEXT`"
    if not is_odd.any():
        is_odd[:] = True
        advice = "convert the column; `read_table` does so for a CSV file"
    raise RulebridgeError(
        f"column {quote(name)} looks like {'dates' if are_dates else 'numbers'}, but cannot be "
        f"read as such: it has {point_at(series, _by_row(is_odd, column))}",
        f'{advice}; or leave the column out with `--ignore "{name}"`',
    )


def refuse_text_among_numbers(name: str, series: pd.Series, column: Categories) -> None:
    """A few different numbers and words are categories. Many numbers are not."""
    some = _some(column)
    if sum(any(map(str.isdigit, value[:3])) for value in some) < 2:
        return
    rows = column.totals()
    if len(rows) <= min(FEW_VALUES, rows.sum() / 2):
        return
    cells = pa.array(column.values, pa.large_string())
    numeral = numerals.is_numeral(cells)
    if numerals.has_codes(cells):
        return
    if numeral.all():
        _refuse_decimal_commas(name, series, column, cells)
    if numeral.all() or all(could_be_date(value, None) for value in some):
        if MAX_LISTED < len(rows) <= 0.9 * rows.sum():
            log.warning(
                f"column {quote(name)} is text, so rules cannot test it with `<` or `>`; "
                f"convert it if it holds {'quantities' if numeral.all() else 'dates'}"
            )
        return
    words = ~numeral & ~numerals.is_placeholder(cells)
    share = rows[numeral].sum() / max(1, rows[numeral | words].sum())
    stray = words if words.any() else ~numeral
    if share >= 0.9 or (share > 0.5 and numeral.sum() >= 6 * stray.sum()):
        raise stray_words(name, series, _by_row(stray, column))


def stray_words(name: str, series: pd.Series, is_stray: np.ndarray) -> RulebridgeError:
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
    units = Counter(
        (before, after)
        for (before, number, after), is_numeral in zip(
            parts, numerals.is_numeral(numbers), strict=True
        )
        if is_numeral and (_SIGNS.fullmatch(before) or not number.isdigit())
    )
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


def _some(column: Categories) -> list[str]:
    return [str(value)[:100] for value in column.values[:: 1 + len(column.values) // _SOME]]


def _by_row(by_value: np.ndarray, column: Categories) -> np.ndarray:
    return np.asarray(np.append(by_value, False)[column.codes])

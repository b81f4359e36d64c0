"""What each column of a training table is: its attribute type, or just an identifier."""

import re
from dataclasses import replace
from datetime import date
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from rulebridge.ast import Attribute, Domain, Kind
from rulebridge.diagnostics import RulebridgeError, listing, log, quote
from rulebridge.tables import numerals
from rulebridge.tables.columns import (
    Categories,
    Column,
    Floats,
    categories_of,
    distinct_cells,
    is_missing,
    looks,
    read_column,
)
from rulebridge.tables.places import point_at

#: A text column with more values than this is declared `text`, and its values are not listed.
MAX_LISTED = 60

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|#")
_KEY_WORDS = {"id", "identifier", "idx", "key", "pk", "rowid", "uid", "unnamed"}
_COUNTER_WORDS = {"#", "case", "index", "line", "n", "no", "nr", "num", "number", "record", "row"}
_COUNTER_WORDS |= {"rownames", "rownum", "seq", "serial"}


def typed(name: str, series: pd.Series, *, nominal: bool) -> tuple[Attribute, Column]:
    """A column's attribute and its cells. The values of categories come in a fixed order."""
    dtype = series.dtype
    if dtype.kind in "fiuM" and not nominal:
        attribute = Attribute(name, Kind.DATE if dtype.kind == "M" else Kind.NUMBER)
        return attribute, read_column(series, attribute)

    codes, cells = distinct_cells(series, name)
    domains = {_domain(cell) for cell in cells if not is_missing(cell)}
    domain = domains.pop() if len(domains) == 1 else Domain.TEXT
    declared = isinstance(dtype, pd.CategoricalDtype)
    if domain in (Domain.NUMBER, Domain.DATE) and not (nominal or declared):
        attribute = Attribute(name, Kind(domain.value))
        return attribute, read_column(series, attribute)
    if dtype.kind in "cm":
        raise RulebridgeError(
            f"column {quote(name)} holds {dtype} values, which rules cannot test",
            "convert it to plain numbers, or leave it out with `ignore`",
        )

    column = categories_of(series, codes, cells, Attribute(name, Kind.TEXT), domain, lenient=True)
    if isinstance(dtype, pd.CategoricalDtype) and dtype.ordered and len(column.values) > 1:
        return Attribute(name, Kind.ORDERED, column.values), column
    column = column.recoded(tuple(sorted(column.values)))
    if domain is Domain.BOOLEAN:
        return Attribute(name, Kind.BOOLEAN), column
    if domain is Domain.TEXT and not (nominal or declared):
        _refuse_text_among_numbers(name, series, column)
    return Attribute(name, Kind.NOMINAL, column.values), column


def declaration(attribute: Attribute) -> Attribute:
    """How the rules declare an attribute: a long list of text values is not written out."""
    if attribute.kind is not Kind.NOMINAL or attribute.domain is not Domain.TEXT:
        return attribute
    note_spellings(attribute)
    return (
        attribute
        if len(attribute.values) <= MAX_LISTED
        else replace(attribute, kind=Kind.TEXT, values=())
    )


def note_spellings(attribute: Attribute) -> None:
    spellings: dict[str, list[str]] = {}
    for value in attribute.values:
        spellings.setdefault(looks(value), []).append(quote(value))
    if alike := [" and ".join(group) for group in spellings.values() if len(group) > 1]:
        log.warning(
            f"column {quote(attribute.name)} has values that differ only in letter case or form, "
            f"and they count as different: {listing(alike, 3)}"
        )


def identifies_rows(attribute: Attribute, column: Column, rows: Floats) -> bool:
    """Whether a column is near-unique text, or a running number whose name says so.

    `rows` is how many rows each row stands for.
    """
    if isinstance(column, Categories):
        if attribute.kind is not Kind.NOMINAL or attribute.domain is not Domain.TEXT:
            return False
        present = rows[column.codes >= 0].sum()
        return bool(present >= 5 and len(column.values) > 0.9 * present)
    words = [word.lower() for word in _WORDS.findall(attribute.name)]
    if attribute.kind is not Kind.NUMBER or not words:
        return False
    is_key = bool({words[0], words[-1]} & _KEY_WORDS) or bool(re.search("[a-z]ID$", attribute.name))
    if not is_key and words[-1] not in _COUNTER_WORDS:
        return False
    values = column[np.isfinite(column)]
    if len(values) < 3 or (values % 1).any() or len(np.unique(values)) <= 0.9 * len(values):
        return False
    # A `number` or an `index` may well be a measurement, unless it counts up through the rows.
    return is_key or bool(np.ptp(values) < 3 * len(values) or (np.diff(values) > 0).all())


def _domain(cell: Any) -> Domain:
    if isinstance(cell, str):
        return Domain.TEXT
    if isinstance(cell, bool | np.bool_):
        return Domain.BOOLEAN
    if isinstance(cell, Real | Decimal):
        return Domain.NUMBER
    return Domain.DATE if isinstance(cell, date | np.datetime64) else Domain.TEXT


def _refuse_text_among_numbers(name: str, series: pd.Series, column: Categories) -> None:
    """A few stray words must not turn a column of numbers into a thousand categories."""
    if (
        sum(
            any(map(str.isdigit, str(value)[:3]))
            for value in column.values[:: 1 + len(column.values) // 999]
        )
        < 2
    ):
        return
    cells = pa.array(column.values, pa.large_string())
    numeral = numerals.is_numeral(cells, ".") | numerals.is_numeral(cells, ",")
    rows = np.bincount(column.codes + 1, minlength=len(cells) + 1)[1:]
    words = ~numeral & ~numerals.is_placeholder(cells)
    if numeral.all() or numerals.has_codes(cells):
        return
    share = rows[numeral].sum() / max(1, rows[numeral | words].sum())
    stray = words if words.any() else ~numeral
    if share >= 0.9 or (share > 0.5 and numeral.sum() >= 6 * stray.sum()):
        example = quote(column.values[int(np.argmax(rows * stray))])[1:-1]
        raise RulebridgeError(
            f"column {quote(name)} holds numbers, but also "
            f"{point_at(series, np.append(stray, False)[column.codes])}",
            f'correct those cells; or read them as missing with `--missing "{example}"`; or pass '
            f'`--nominal "{name}"` if the numbers are categories (in Python, `missing=` of '
            "`read_table` and `nominal=` of `learn`)",
        )

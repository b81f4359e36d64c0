"""Choosing the format of a column of text from the evidence, and parsing its cells in that format.

What the evidence leaves open is an error, which names the option that settles it.
"""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rulebridge._support.diagnostics import RulebridgeError, listing, quote
from rulebridge.model import Attribute, Domain, Value
from rulebridge.model.long_numbers import LONG
from rulebridge.model.scalars import TRUTH_WORDS, TYPED_TRUTHS
from rulebridge.tables import dates, numerals
from rulebridge.tables.arrow import empty_as_null, text_buffers, to_pandas
from rulebridge.tables.columns import group_by_looks, looks
from rulebridge.tables.inference.evidence import PROBE, Evidence, Sign, TextColumn
from rulebridge.tables.options import ReadOptions
from rulebridge.tables.raw import Declared

_PROOFS_OF_MARK = {Sign.ONLY_WITH_POINT: ".", Sign.ONLY_WITH_COMMA: ","}
_DISPROOFS_OF_MARK = {".": Sign.NOT_WITH_POINT, ",": Sign.NOT_WITH_COMMA}


@dataclass(frozen=True)
class ColumnRequest:
    """A column's position, and what is asked of it."""

    position: int
    #: None if the cells are to decide.
    domain: Domain | None
    #: Whether it stays text unless it holds booleans, or numbers that lose nothing as such.
    categories: bool
    #: The values that rules name.
    known: tuple[Value, ...] | None
    #: How rules declare the column.
    attribute: Attribute | None = field(hash=False)


@dataclass(frozen=True)
class ColumnFormat:
    domain: Domain
    decimal_mark: str = "."
    day_first: bool = True
    #: Whether numbers are written as true and false.
    is_written_as_booleans: bool = False
    #: Whether numbers are written with `%`.
    has_percent: bool = False
    #: Of categories that a file declares, the value of each spelling, in order.
    values: Mapping[str, Value] | None = None
    #: Under `--case merge`, the one spelling for all that look alike, or None to keep them apart.
    spellings: Mapping[str, str | None] = field(default_factory=dict)
    #: What was settled, for a person to read.
    remark: str = ""


@dataclass(frozen=True)
class FormatChooser:
    """Settles the format of one column."""

    path: str
    name: str
    evidence: Evidence
    options: ReadOptions
    separator: str
    #: Gives the decimal marks that the file's columns prove. That takes time, and is seldom needed.
    file_marks: Callable[[], str]
    #: Whether the file has numbers that are not text. If it has none, its quotes say nothing.
    file_has_numbers: bool

    def needs_more_rows(self, domain: Domain | None) -> bool:
        """Whether rows that have not been seen could change how a column of `domain` is read."""
        if domain is Domain.DATE:
            orders = set(self.evidence.date_orders)
            return orders == {dates.Order.EITHER} and not self.options.date_format
        if domain is not Domain.NUMBER:
            return False
        if self.evidence.has(Sign.EITHER_MARK) and not self._known_mark():
            return True
        return self._may_be_lists() or self._has_credits_alone() or self._are_booleans()

    def choose(self, request: ColumnRequest, declared: Declared) -> ColumnFormat:
        if request.domain is None and declared.values is not None:
            spellings = list(declared.values or sorted(self.evidence.counts))
            return ColumnFormat(Domain.TEXT, values=_category_values(spellings, declared))
        domain = request.domain or self._inferred_domain(request, declared)
        if domain is Domain.NUMBER:
            return self._number_format()
        if domain is Domain.DATE:
            orders = self.evidence.date_orders
            day_first = bool(self.options.date_format) or dates.is_day_first(orders)
            order = dates.Order.DAY_FIRST if day_first else dates.Order.MONTH_FIRST
            remark = order.value if order in orders else ""
            return ColumnFormat(domain, day_first=day_first, remark=remark)
        if domain is Domain.TEXT:
            return ColumnFormat(domain, spellings=self._spellings(request))
        return ColumnFormat(domain)

    def _inferred_domain(self, request: ColumnRequest, declared: Declared) -> Domain:
        domain = self._domain_of_cells()
        if request.categories and domain is not Domain.BOOLEAN:
            domain = domain if _are_exact_numbers(self.evidence.counts) else Domain.TEXT
        if declared.quoted and domain is not Domain.DATE and self.file_has_numbers:
            return Domain.TEXT
        return domain

    def _domain_of_cells(self) -> Domain:
        has, given = self.evidence.has, self.options.decimal
        if not has(Sign.PRESENT):
            return Domain.TEXT
        if not has(Sign.NOT_BOOLEAN):
            return Domain.BOOLEAN
        if not has(Sign.NOT_DATE):
            return Domain.DATE
        marks = [mark for mark in given or ".," if not has(_DISPROOFS_OF_MARK[mark])]
        if not marks or has(Sign.CODE):
            return Domain.TEXT
        if "." in marks or given or self.separator != ",":
            return Domain.NUMBER
        # Between commas, `1,2` may be a list and `10.100.200.250` an address.
        is_number = has(Sign.HAS_COMMA) and "." not in self.file_marks()
        return Domain.NUMBER if is_number and not self._may_be_lists() else Domain.TEXT

    def _number_format(self) -> ColumnFormat:
        signs = self.evidence.signs
        units = [unit for unit in numerals.UNITS if unit in self.evidence.units]
        examples = [self.evidence.units[unit] for unit in units]
        # Beside percentages, a plain number is in another unit.
        if "%" in units and Sign.NO_UNIT in signs:
            examples.append(signs[Sign.NO_UNIT])
        if len(examples) > 1:
            raise RulebridgeError(
                f"{self.path}: column {quote(self.name)} mixes units: "
                + listing(map(quote, examples)),
                "write all its numbers in one unit",
            )
        if self._has_credits_alone():
            raise RulebridgeError(
                f"{self.path}: column {quote(self.name)} has {quote(signs[Sign.CREDIT])} beside "
                f"{quote(signs[Sign.UNMARKED])}, which leaves open which of them is negative",
                "write the negative amounts with a minus sign, or mark the debits `DR`",
            )
        mark = self._decimal_mark()
        remarks = []
        if Sign.HAS_COMMA in signs:
            remarks.append("decimal comma" if mark == "," else "thousands")
        if Sign.DEBIT in signs:
            remarks.append("DR is negative")
        remarks += [f"in {unit}" for unit in units]
        return ColumnFormat(
            Domain.NUMBER,
            mark,
            is_written_as_booleans=self._are_booleans(),
            has_percent="%" in units,
            remark=", ".join(remarks),
        )

    def _decimal_mark(self) -> str:
        signs, has = self.evidence.signs, self.evidence.has
        if self._may_be_lists():
            raise RulebridgeError(
                f"{self.path}: {quote(signs[Sign.ONLY_WITH_COMMA])} in column {quote(self.name)} "
                "could be a list, or a number with a decimal comma",
                "pass `--decimal ,` if it is a number; rules can test a list only as `text`",
            )
        if mark := self._known_mark():
            return mark
        if not has(Sign.EITHER_MARK) or self.file_marks() == ".":
            return "."
        if self.file_marks() == "," and self.separator != ",":
            return ","
        # Decimals are written either all to three places, or without zeros at the end.
        looks_grouped = has(Sign.NO_MARK, Sign.EITHER_MARK_AND_LAST_ZERO)
        if not (has(Sign.HAS_COMMA) or self.separator == ";" or looks_grouped or self.file_marks()):
            return "."
        raise RulebridgeError(
            f"{self.path}: {quote(signs[Sign.EITHER_MARK])} in column {quote(self.name)} could "
            "have a decimal mark or a thousands separator",
            "name the file's decimal mark with `--decimal .` or `--decimal ,`",
        )

    def _known_mark(self) -> str | None:
        """The decimal mark that the user gave, or else the first that a cell proves."""
        proven = (_PROOFS_OF_MARK[sign] for sign in self.evidence.signs if sign in _PROOFS_OF_MARK)
        return self.options.decimal or next(proven, None)

    def _may_be_lists(self) -> bool:
        """Whether a file with commas between its cells has only the likes of `1,2` within them."""
        has = self.evidence.has
        if self.separator != "," or self.options.decimal:
            return False
        return has(Sign.ONLY_WITH_COMMA) and not (has(Sign.NOT_LIST) or has(Sign.ONLY_WITH_POINT))

    def _has_credits_alone(self) -> bool:
        """If only credits are marked, they are negative on a bill and positive on a statement."""
        return self.evidence.has(Sign.CREDIT, Sign.UNMARKED) and not self.evidence.has(Sign.DEBIT)

    def _are_booleans(self) -> bool:
        return self.evidence.has(Sign.PRESENT) and not self.evidence.has(Sign.NOT_BOOLEAN)

    def _spellings(self, request: ColumnRequest) -> dict[str, str | None]:
        case, counts = self.options.case, self.evidence.counts
        if case == "keep" or (case is None and not request.categories):
            return {}
        if request.known is not None:
            # Rules that tell two spellings apart must go on doing so.
            groups = group_by_looks(map(str, request.known))
            return {key: group[0] if len(group) == 1 else None for key, group in groups.items()}
        groups = group_by_looks(sorted(counts, key=lambda value: (-counts[value], value)))
        if case == "merge":
            return {key: group[0].strip() for key, group in groups.items()}
        alike = [" and ".join(map(quote, group)) for group in groups.values() if len(group) > 1]
        if alike:
            raise RulebridgeError(
                f"{self.path}: column {quote(self.name)} has labels that differ only in letter "
                f"case, padding or form: {listing(alike, 3)}",
                "pass `--case merge` if they mean the same, or `--case keep` if they do not",
            )
        return {}


def _are_exact_numbers(spellings: Iterable[str]) -> bool:
    """Whether each is a plain number that a float can hold, and no two are the same number."""
    cells = pa.array(list(spellings), pa.string())
    cells = cells.filter(~numerals.is_placeholder(cells))
    try:
        numbers = np.asarray(pc.cast(cells, pa.float64()).unique())
    except pa.ArrowInvalid:
        return False
    is_long = np.isfinite(numbers) & (np.abs(numbers) >= LONG)
    return len(numbers) == len(cells) and not is_long.any()


def _category_values(spellings: list[str], declared: Declared) -> dict[str, Value]:
    """Declared categories are booleans or numbers if all can be spelled again from those."""
    if sorted(map(str.lower, spellings)) == sorted(TRUTH_WORDS) and not declared.ordered:
        return {cell: TRUTH_WORDS[cell.lower()] for cell in spellings}
    for kind in (int, float):
        try:
            numbers = {cell: kind(cell) for cell in spellings}
        except ValueError:
            continue
        exact = all(cell in (str(n), f"{n:g}") and abs(n) < 1e15 for cell, n in numbers.items())
        if exact and len(set(numbers.values())) == len(spellings):
            return dict(numbers)
    return {cell: cell for cell in spellings}


class MisfitError(Exception):
    """Cells do not fit their column's format."""

    def __init__(self, is_misfit: np.ndarray) -> None:
        self.is_misfit = is_misfit


def parse(text: TextColumn, format: ColumnFormat) -> Any:
    """The cells as a numpy or pandas array."""
    if format.values is not None:
        return _categories(text, format.values)
    if format.domain is Domain.TEXT:
        return _texts(text, format)
    is_usual = format.domain is Domain.NUMBER and format.decimal_mark == "."
    if is_usual and text.plain_numbers is not None:
        return _plain_numbers(text.plain_numbers, text.raw)
    parser = {Domain.NUMBER: _numbers, Domain.BOOLEAN: _booleans, Domain.DATE: _dates}
    values = parser[format.domain](text, format)
    _refuse_misfits(text, pd.isna(values))
    return values[text.encoded[0]]


def _refuse_misfits(text: TextColumn, has_no_value: np.ndarray) -> None:
    is_misfit = has_no_value & np.asarray(text.distinct.is_valid())
    if is_misfit.any():
        raise MisfitError(is_misfit[text.encoded[0]])


def _texts(text: TextColumn, format: ColumnFormat) -> Any:
    merges = text.options.case == "merge"
    may_change = (
        merges or text.options.missing or (text.is_trimmed and _may_need_cleaning(text.raw))
    )
    if not may_change:
        return to_pandas(empty_as_null(text.raw))
    codes, distinct = text.encoded
    if merges:
        merged = []
        for cell in distinct.to_pylist():
            spelling = format.spellings.get(looks(cell), cell.strip())
            merged.append(cell if spelling is None else spelling)
        distinct = pa.array(merged, distinct.type)
    cells = empty_as_null(pa.chunked_array([distinct])).cast(pa.large_string())
    return to_pandas(cells.take(codes))


def _may_need_cleaning(cells: pa.ChunkedArray) -> bool:
    """Whether a cell may have padding or the form `="..."`, to judge by its first and last byte."""
    for _, offsets, data in text_buffers(cells):
        if not len(data):
            continue
        for positions in (offsets[:-1], offsets[1:] - 1):
            ends = data.take(positions, mode="clip")
            if ((ends <= ord('"')) | (ends > ord("~"))).any():
                return True
    return False


def _categories(text: TextColumn, values: Mapping[str, Value]) -> Any:
    codes, distinct = text.encoded
    values = {cell: value for cell, value in values.items() if cell not in text.options.missing}
    found = pc.index_in(distinct, pa.array(list(values), distinct.type))
    positions = np.asarray(found.fill_null(-1))
    _refuse_misfits(text, positions < 0)
    categories = pd.Index(values.values())
    return pd.Categorical.from_codes(positions[codes], categories, text.declared.ordered)


def _plain_numbers(numbers: np.ndarray, cells: pa.ChunkedArray) -> Any:
    """Whole numbers keep all their digits, if 64 bits hold them."""
    fractions, _ = np.modf(numbers[:PROBE])
    if (np.abs(fractions) > 0).any():
        return numbers
    if np.fmax.reduce(numbers) >= LONG or np.fmin.reduce(numbers) <= -LONG:
        with suppress(pa.ArrowInvalid):
            return to_pandas(empty_as_null(cells).cast(pa.int64()))
    return numerals.whole_if_possible(numbers)


def _numbers(text: TextColumn, format: ColumnFormat) -> Any:
    if format.is_written_as_booleans:  # they count as 1 and 0, as they do in a frame
        return pd.array(_booleans(text, format)).to_numpy(float, na_value=np.nan)
    return numerals.whole_if_possible(numerals.to_numbers(text.distinct, format.decimal_mark))


def _booleans(text: TextColumn, _: ColumnFormat) -> Any:
    words = pc.utf8_lower(text.distinct).to_pylist()
    values = pd.array([TYPED_TRUTHS.get(word) for word in words], "boolean")
    return values if values.isna().any() else values.to_numpy(bool)


def _dates(text: TextColumn, format: ColumnFormat) -> Any:
    cells, date_format = text.days.dictionary.to_pylist(), text.options.date_format
    days = dates.to_dates(cells, date_format, format.day_first)
    if date_format is None and not text.declared.quoted and text.declared.domain is not Domain.DATE:
        days = [
            day or dates.from_serial(cell, from_1904=text.formatting.from_1904)
            for cell, day in zip(cells, days, strict=True)
        ]
    return np.array(days, "datetime64[D]").astype("datetime64[s]")[np.asarray(text.days.indices)]

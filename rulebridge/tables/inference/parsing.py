"""How a column of text is read, given the evidence. What that leaves open is an error."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rulebridge._support.diagnostics import RulebridgeError, listing, quote
from rulebridge.model import Attribute, Domain, Scale, Value
from rulebridge.model.long_numbers import LONG
from rulebridge.model.scalars import TRUTH_WORDS, TYPED_TRUTHS
from rulebridge.tables import dates, numerals
from rulebridge.tables.arrow import as_text, empty_as_null, may_need_cleaning, to_pandas
from rulebridge.tables.columns import looks
from rulebridge.tables.inference.evidence import PROBE, Evidence, Signs, TextColumn
from rulebridge.tables.options import ReadOptions
from rulebridge.tables.raw import Declared, RawColumn, _refuse_mixed


@dataclass(frozen=True)
class Request:
    """What is asked of a column."""

    #: None if the cells are to decide.
    domain: Domain | None
    #: It stays text unless it holds booleans, or numbers that lose nothing as such.
    categories: bool = False
    #: The values that rules name.
    known: tuple[Value, ...] | None = None
    #: How rules declare the column.
    attribute: Attribute | None = field(default=None, hash=False)


@dataclass(frozen=True)
class ColumnFormat:
    domain: Domain
    mark: str = "."
    day_first: bool = True
    #: Whether numbers are written as true and false.
    truths: bool = False
    #: Whether numbers are written with `%`.
    has_percent: bool = False
    #: Of categories that a file declares, the value of each spelling, in order.
    values: Mapping[str, Value] | None = None
    #: Under `--case merge`, the one spelling for all that look alike, or None to keep them apart.
    spellings: Mapping[str, str | None] = field(default_factory=dict)
    #: For a person: what was settled.
    remark: str = ""


def leaves_open(signs: Signs, domain: Domain | None, options: ReadOptions, separator: str) -> bool:
    """Whether rows that have not been seen could change how these are read."""
    if domain is Domain.NUMBER:
        no_proof = not (options.decimal or {"only .", "only ,"} & signs.keys())
        has_doubt = _may_be_lists(signs, options, separator) or _has_credits_alone(signs)
        return ("either mark" in signs and no_proof) or has_doubt or _are_truths(signs)
    if domain is Domain.DATE:
        no_proof = not (options.date_format or {"day first", "month first"} & signs.keys())
        return "either order" in signs and no_proof
    return domain is None


@dataclass(frozen=True)
class Judge:
    """Settles the reading of one column. `shown` gives the marks that the other columns prove."""

    path: str
    name: str
    separator: str
    options: ReadOptions
    shown: Callable[[], str]
    #: Whether the file has numbers that are not text. If it has none, its quotes say nothing.
    has_numbers: bool

    def reading(self, request: Request, declared: Declared, evidence: Evidence) -> ColumnFormat:
        signs, domain = evidence.signs, request.domain
        if domain is None and declared.values is not None:
            values = _values(declared.values or sorted(evidence.counts), declared)
            return ColumnFormat(Domain.TEXT, values=values)
        if domain is None:
            domain = self._guess(signs)
            if request.categories and domain is not Domain.BOOLEAN:
                domain = domain if _lose_nothing(evidence.counts) else Domain.TEXT
            if declared.quoted and domain is not Domain.DATE and self.has_numbers:
                domain = Domain.TEXT
        if domain is Domain.NUMBER:
            return self._numbers(signs)
        if domain is Domain.DATE:
            day_first = bool(self.options.date_format) or dates.is_day_first(signs)
            order = "day first" if day_first else "month first"
            return ColumnFormat(domain, day_first=day_first, remark=order if order in signs else "")
        if domain is Domain.TEXT:
            return ColumnFormat(domain, spellings=self._spellings(request, evidence.counts))
        return ColumnFormat(domain)

    def _guess(self, signs: Signs) -> Domain:
        if "present" not in signs:
            return Domain.TEXT
        if "no boolean" not in signs:
            return Domain.BOOLEAN
        if "no date" not in signs:
            return Domain.DATE
        given = self.options.decimal
        mark = next((mark for mark in given or ".," if f"no {mark}" not in signs), None)
        if mark is None or "code" in signs:
            return Domain.TEXT
        if mark == "." or given or self.separator != ",":
            return Domain.NUMBER
        # Between commas, `1,2` may be a list and `10.100.200.250` an address.
        is_number = "comma" in signs and "." not in self.shown()
        may_be_lists = _may_be_lists(signs, self.options, self.separator)
        return Domain.NUMBER if is_number and not may_be_lists else Domain.TEXT

    def _numbers(self, signs: Signs) -> ColumnFormat:
        units = [unit for unit in numerals.UNITS if unit in signs]
        # Beside percentages, a plain number is in another unit.
        kinds = [*units, "no unit"] if "%" in units and "no unit" in signs else units
        if len(kinds) > 1:
            raise RulebridgeError(
                f"{self.path}: column {quote(self.name)} mixes units: "
                + listing(quote(signs[kind]) for kind in kinds),
                "write all its numbers in one unit",
            )
        if _has_credits_alone(signs):
            raise RulebridgeError(
                f"{self.path}: column {quote(self.name)} has {quote(signs['credit'])} beside "
                f"{quote(signs['unmarked'])}, which leaves open which of them is negative",
                "write the negative amounts with a minus sign, or mark the debits `DR`",
            )
        mark = self._mark(signs)
        remarks = ["decimal comma"] * (mark == "," and "comma" in signs)
        remarks += ["thousands"] * (mark == "." and "comma" in signs)
        if "debit" in signs:
            remarks.append("DR is negative")
        remark = ", ".join([*remarks, *(f"in {unit}" for unit in units)])
        truths = _are_truths(signs)
        return ColumnFormat(
            Domain.NUMBER, mark, truths=truths, has_percent="%" in units, remark=remark
        )

    def _mark(self, signs: Signs) -> str:
        if _may_be_lists(signs, self.options, self.separator):
            raise RulebridgeError(
                f"{self.path}: {quote(signs['only ,'])} in column {quote(self.name)} could be a "
                "list, or a number with a decimal comma",
                "pass `--decimal ,` if it is a number; rules can test a list only as `text`",
            )
        proofs = (sign[-1] for sign in signs if sign in ("only .", "only ,"))
        if mark := self.options.decimal or next(proofs, None):
            return mark
        if "either mark" not in signs or self.shown() == ".":
            return "."
        example = signs["either mark"]
        if self.shown() == "," and self.separator != ",":
            return ","
        # Decimals are written either all to three places, or without zeros at the end.
        grouped = "no mark" in signs and "last zero" in signs
        if "comma" not in signs and self.separator != ";" and not grouped and not self.shown():
            return "."
        raise RulebridgeError(
            f"{self.path}: {quote(example)} in column {quote(self.name)} could have "
            "a decimal mark or a thousands separator",
            "name the file's decimal mark with `--decimal .` or `--decimal ,`",
        )

    def _spellings(self, request: Request, counts: Mapping[str, int]) -> dict[str, str | None]:
        case = self.options.case
        if case == "keep" or not (case or request.categories):
            return {}
        alike: dict[str, list[str]] = {}
        commonest = sorted(counts, key=lambda value: (-counts[value], value))
        for value in commonest if request.known is None else map(str, request.known):
            alike.setdefault(looks(value), []).append(value)
        groups = [" and ".join(map(quote, own)) for own in alike.values() if len(own) > 1]
        if request.known is not None:
            # Rules that tell them apart must go on doing so.
            return {key: own[0] if len(own) == 1 else None for key, own in alike.items()}
        if groups and case is None:
            raise RulebridgeError(
                f"{self.path}: column {quote(self.name)} has labels that differ only in letter "
                f"case, padding or form: {listing(groups, 3)}",
                "pass `--case merge` if they mean the same, or `--case keep` if they do not",
            )
        return {key: own[0].strip() for key, own in alike.items()} if case else {}


def _may_be_lists(signs: Signs, options: ReadOptions, separator: str) -> bool:
    """Whether a file that has commas between its cells has only the likes of `1,2` within them."""
    is_open = separator == "," and not options.decimal
    return is_open and "only ," in signs and not {"no list", "only ."} & signs.keys()


def _has_credits_alone(signs: Signs) -> bool:
    """Where only credits are marked, they are negative on a bill and positive on a statement."""
    return {"credit", "unmarked"} <= signs.keys() and "debit" not in signs


def _are_truths(signs: Signs) -> bool:
    return "present" in signs and "no boolean" not in signs


def _lose_nothing(spellings: Iterable[str]) -> bool:
    """Whether each is a plain number that a float can hold, and no two are the same one."""
    cells = pa.array(list(spellings), pa.string())
    cells = cells.filter(~numerals.is_placeholder(cells))
    try:
        numbers = np.asarray(pc.cast(cells, pa.float64()).unique())
    except pa.ArrowInvalid:
        return False
    is_long = np.isfinite(numbers) & (np.abs(numbers) >= LONG)
    return len(numbers) == len(cells) and not is_long.any()


def _values(spellings: Iterable[str], declared: Declared) -> dict[str, Value]:
    """Codes are numbers or booleans if they can all be spelled again from those."""
    own = list(spellings)
    if sorted(map(str.lower, own)) == sorted(TRUTH_WORDS) and not declared.ordered:
        return {cell: TRUTH_WORDS[cell.lower()] for cell in own}
    for kind in (int, float):
        try:
            numbers = {cell: kind(cell) for cell in own}
        except ValueError:
            continue
        exact = all(cell in (str(n), f"{n:g}") and abs(n) < 1e15 for cell, n in numbers.items())
        if exact and len(set(numbers.values())) == len(own):
            return dict(numbers)
    return dict(zip(own, own, strict=True))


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


def rescaled(numbers: Any, wanted: Scale, column: RawColumn, path: str) -> np.ndarray:
    """The numbers of `column`, which are in the other scale."""
    _refuse_mixed(column, path)
    places = 2 if wanted is Scale.PERCENT else -2
    return whole_if_possible(numerals.shifted(np.asarray(numbers, float), places))


def undeclared(name: str, path: str) -> RulebridgeError:
    return RulebridgeError(
        f"{path}: column {quote(name)} has percent cells, and the rules do not say whether 15% "
        "is 15 or 0.15",
        f"declare {quote(name)} a `percent` if the rules write 15, or a `fraction` if they write "
        "0.15, as in `attribute rate: percent`",
    )

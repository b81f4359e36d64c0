"""What the cells of a column of text show about its type.

Each sign is kept with the first cell that shows it. The evidence of a table is then that of its
parts taken together, so it reads the same in parts as whole.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any, Generic, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulebridge.model import Domain
from rulebridge.model.scalars import TRUTH_WORDS
from rulebridge.tables import dates, numerals
from rulebridge.tables.arrow import (
    bytes_of,
    empty_as_null,
    first_texts,
    text_buffers,
    to_numpy,
    words_as_null,
)
from rulebridge.tables.options import ReadOptions
from rulebridge.tables.raw import RawColumn, without_formula_quotes

#: A column is given up as text at once if this many of its first cells fit no other type.
PROBE = 50
#: How many cells of a column are searched for a proof of its decimal mark.
_PROOF_CELLS = 200
#: The boxes that were ticked on a form: `1,2`.
_LIST = r"^\d+(,(0|[1-9]\d*))+$"

T = TypeVar("T")


class Sign(Enum):
    """What some cell of a column is or has."""

    PRESENT = auto()
    NOT_BOOLEAN = auto()
    NOT_DATE = auto()
    #: No number if the decimal mark is a point, and none if it is a comma.
    NOT_WITH_POINT = auto()
    NOT_WITH_COMMA = auto()
    #: A number only with that decimal mark: `1.5` and `1,5`.
    ONLY_WITH_POINT = auto()
    ONLY_WITH_COMMA = auto()
    #: A number whose mark may be a decimal mark or a thousands separator: `1,234` and `1,230`.
    EITHER_MARK = auto()
    EITHER_MARK_AND_LAST_ZERO = auto()
    #: A number with no point or comma.
    NO_MARK = auto()
    #: A number with a decimal comma that cannot be a list: `1,05`.
    NOT_LIST = auto()
    HAS_COMMA = auto()
    #: Digits that would change as a number: `01234`.
    CODE = auto()
    #: A number other than zero that has no unit.
    NO_UNIT = auto()
    #: An amount with `DR`, one with `CR`, and one other than zero with neither.
    DEBIT = auto()
    CREDIT = auto()
    UNMARKED = auto()


@dataclass
class Evidence:
    """Each finding has the first cell that shows it. Of two proofs, the earlier comes first."""

    signs: dict[Sign, str] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    date_orders: dict[dates.Order, str] = field(default_factory=dict)
    #: How often each value occurs, where that was asked for.
    counts: Counter[str] = field(default_factory=Counter)

    def has(self, *signs: Sign) -> bool:
        return all(sign in self.signs for sign in signs)

    def add(self, later: "Evidence") -> None:
        _add_examples(self.signs, later.signs)
        _add_examples(self.units, later.units)
        _add_examples(self.date_orders, later.date_orders)
        self.counts.update(later.counts)


def _add_examples(examples: dict[T, str], later: dict[T, str]) -> None:
    for key, cell in later.items():
        examples.setdefault(key, cell)


class _Cached(Generic[T]):
    """`cached_property` without its lock, which in Python 3.11 all instances share."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute

    def __get__(self, instance: object, owner: type) -> T:
        value = vars(instance)[self._compute.__name__] = self._compute(instance)
        return value


class TextColumn:
    """One part of a column of text, with the views of it that both inference and parsing need."""

    def __init__(self, column: RawColumn, options: ReadOptions) -> None:
        self.declared, self.formatting = column.declared, column.formatting
        self.raw = column.cells.fill_null("") if column.cells.null_count else column.cells
        if self.declared.domain is Domain.NUMBER and options.decimal is None:
            options = replace(options, decimal=".")
        if self.declared.date_format:
            options = replace(options, date_format=self.declared.date_format)
        self.options = options
        #: Whether padding is no part of a cell. It is, in what a file declares to be text.
        self.is_trimmed = self.declared.domain is not Domain.TEXT and not self.declared.values

    @_Cached
    def encoded(self) -> tuple[np.ndarray, pa.Array]:
        """Each row's position among the distinct cells, and those cells. A missing one is empty."""
        encoded = self.raw.dictionary_encode().combine_chunks()
        return np.asarray(encoded.indices), self._cleaned(encoded.dictionary)

    @_Cached
    def distinct(self) -> pa.Array:
        """The distinct cells, with null for each placeholder such as `NA`."""
        return _without_placeholders(self.encoded[1])

    @_Cached
    def days(self) -> pa.DictionaryArray:
        """The distinct cells without their time of day."""
        cells = dates.without_times(self.distinct.fill_null(""), self.options.date_format)
        return cells.dictionary_encode()

    @_Cached
    def plain_numbers(self) -> np.ndarray | None:
        """The usual column of numbers, which Arrow can convert as it is. None for any other."""
        if self.options.missing or self.options.date_format:
            return None
        numbers = _as_floats(self.raw, empty_as_null)
        # Should the column turn out to be text, `--case merge` needs the counts of `NA` and `na`.
        if numbers is None and self.options.case != "merge":
            numbers = _as_floats(self.raw, _placeholders_as_null)
        if numbers is None:
            return None
        mark = self.options.decimal or ("." if self._proof_of_point else None)
        if mark != "." and b"." in bytes_of(self.raw):
            return None
        values = to_numpy(numbers)
        return None if _first_row(values, np.isfinite) is None else values

    @_Cached
    def _proof_of_point(self) -> str | None:
        # Mostly one of the very first cells is a proof, and the rest need not be converted.
        for cells in (self.raw[:5], self.raw[5:_PROOF_CELLS]):
            for cell in cells.to_pylist():
                if "." in cell and numerals.proves(cell, "."):
                    return str(cell)
        return None

    def counts(self) -> Counter[str]:
        """How many rows have each value."""
        codes, cells = self.encoded
        counts = Counter[str]()
        for cell, rows in zip(cells.to_pylist(), np.bincount(codes).tolist(), strict=True):
            counts[cell] += rows
        del counts[""]
        return counts

    def evidence(self, domain: Domain | None) -> Evidence:
        """What it takes to read the column in `domain` or, if that is None, to find its domain."""
        if domain in (Domain.TEXT, Domain.BOOLEAN):
            return Evidence()
        if domain is Domain.DATE:
            return Evidence(date_orders=dates.orders_in(self.days.dictionary.to_pylist()))
        if self.plain_numbers is not None:
            return self._plain_evidence(self.plain_numbers, seek_codes=domain is None)
        if domain is not None:
            return _evidence_in(self.distinct.drop_null())

        first_cells = self._cleaned(self.raw[:PROBE].combine_chunks())
        first_cells = _without_placeholders(first_cells).drop_null()
        evidence = _evidence_in(first_cells)
        if not evidence.has(Sign.NOT_BOOLEAN, Sign.NOT_WITH_POINT, Sign.NOT_WITH_COMMA):
            present = self.distinct.drop_null()
            evidence = _evidence_in(present)
            if numerals.has_codes(present):
                evidence.signs[Sign.CODE] = ""
            first_cells = present[:PROBE]
        if not len(first_cells):
            return evidence
        if self._starts_with_dates(first_cells) and self._has_only_dates():
            evidence.date_orders = dates.orders_in(self.days.dictionary.to_pylist())
        else:
            evidence.signs[Sign.NOT_DATE] = ""
        return evidence

    def _starts_with_dates(self, first_cells: pa.Array) -> bool:
        if not any(map(str.isdigit, first_cells[0].as_py())):
            return False
        return self._could_be_dates(dates.without_times(first_cells, self.options.date_format))

    def _has_only_dates(self) -> bool:
        used = self.days.indices.filter(self.distinct.is_valid()).unique()
        return self._could_be_dates(self.days.dictionary.take(used))

    def _could_be_dates(self, days: pa.Array) -> bool:
        return all(dates.could_be_date(day, self.options.date_format) for day in days.to_pylist())

    def _plain_evidence(self, numbers: np.ndarray, *, seek_codes: bool) -> Evidence:
        signs = dict.fromkeys([Sign.PRESENT, Sign.NOT_BOOLEAN, Sign.NOT_DATE], "")
        if self._proof_of_point:
            signs[Sign.ONLY_WITH_POINT] = signs[Sign.NOT_WITH_COMMA] = self._proof_of_point
        else:
            signs[Sign.NO_MARK] = ""
        nonzero = _first_row(numbers, lambda part: np.abs(part) > 0)
        if nonzero is not None:
            signs[Sign.NO_UNIT] = signs[Sign.UNMARKED] = self.raw[nonzero].as_py()
        if seek_codes and _has_codes(self.raw, numbers):
            signs[Sign.CODE] = ""
        return Evidence(signs)

    def _cleaned(self, cells: pa.Array) -> pa.Array:
        """Without padding, and with the cells made empty that the user calls missing."""
        if self.is_trimmed:
            if not self.declared.quoted:
                cells = without_formula_quotes(cells)
            cells = pc.utf8_trim_whitespace(cells)
        if not self.options.missing:
            return cells
        spellings = list(self.options.missing)
        for cell in self.options.missing:
            if cell.lstrip("-").isdigit():
                spellings += [f"{cell}.0", f"{cell}.00"]
        compared = pc.utf8_trim_whitespace(cells) if self.options.case == "merge" else cells
        return pc.if_else(pc.is_in(compared, pa.array(spellings, cells.type)), "", cells)


def proven_marks(columns: Iterable[RawColumn]) -> str:
    """The decimal marks that the first cells of the columns of numbers prove."""
    heads = [first_texts(column.cells, _PROOF_CELLS) for column in columns if column.is_text]
    return "".join(mark for mark in ".," if any(_proves(head, mark) for head in heads))


def _proves(cells: pa.Array, mark: str) -> bool:
    if not any(numerals.proves(cell, mark) for cell in cells.to_pylist()):
        return False
    return bool((numerals.is_numeral(cells, mark) | numerals.is_placeholder(cells)).all())


def _evidence_in(cells: pa.Array) -> Evidence:
    """What cells that are not null show about booleans and numbers."""
    if not len(cells):
        return Evidence()
    with_point, with_comma = numerals.is_numeral(cells, "."), numerals.is_numeral(cells, ",")
    has_mark = _matches(cells, "[.,]")
    is_boolean = pc.is_in(pc.utf8_lower(cells), pa.array(list(TRUTH_WORDS), cells.type))
    either_mark = with_point & with_comma & has_mark
    masks = {
        Sign.PRESENT: np.ones(len(cells), bool),
        Sign.NOT_BOOLEAN: ~np.asarray(is_boolean),
        Sign.NOT_WITH_POINT: ~with_point,
        Sign.NOT_WITH_COMMA: ~with_comma,
        Sign.ONLY_WITH_POINT: with_point & ~with_comma,
        Sign.ONLY_WITH_COMMA: with_comma & ~with_point,
        Sign.EITHER_MARK: either_mark,
        Sign.EITHER_MARK_AND_LAST_ZERO: either_mark & np.asarray(pc.ends_with(cells, "0")),
        Sign.NO_MARK: with_point & ~has_mark,
        Sign.NOT_LIST: with_comma & ~with_point & ~_matches(cells, _LIST),
        Sign.HAS_COMMA: np.asarray(pc.match_substring(cells, ",")),
    }
    first = {sign: int(mask.argmax()) for sign, mask in masks.items() if mask.any()}
    signs = {sign: cells[first[sign]].as_py() for sign in sorted(first, key=first.__getitem__)}

    numbers = cells.filter(with_point | with_comma)
    has_unit = _matches(numbers, f"[{numerals.UNITS}]")
    has_side = _matches(numbers, "[Rr]")
    amounts = {
        Sign.NO_UNIT: _first_match(numbers.filter(~has_unit), "[1-9]"),
        Sign.DEBIT: _first_match(numbers.filter(has_side), "[Dd]"),
        Sign.CREDIT: _first_match(numbers.filter(has_side), "[Cc]"),
        Sign.UNMARKED: _first_match(numbers.filter(~has_side), "[1-9]"),
    }
    signs |= {sign: cell for sign, cell in amounts.items() if cell}
    with_unit = numbers.filter(has_unit)
    units = {unit: _first_match(with_unit, f"[{unit}]") for unit in numerals.UNITS}
    return Evidence(signs, {unit: cell for unit, cell in units.items() if cell})


def _matches(cells: pa.Array, pattern: str) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(cells, pattern))


def _first_match(cells: pa.Array, pattern: str) -> str | None:
    found = _matches(cells, pattern)
    return cells[int(found.argmax())].as_py() if found.any() else None


def _without_placeholders(cells: pa.Array) -> pa.Array:
    return pc.if_else(numerals.is_placeholder(cells), None, cells)


def _placeholders_as_null(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """A quick `_without_placeholders` that refuses cells with any other word among them."""
    rest = words_as_null(cells)
    if not numerals.is_placeholder(cells.filter(rest.is_null()).unique()).all():
        raise pa.ArrowInvalid("a cell is neither a number nor a placeholder")
    return rest


def _as_floats(
    cells: pa.ChunkedArray, with_nulls: Callable[[pa.ChunkedArray], pa.ChunkedArray]
) -> pa.ChunkedArray | None:
    """None unless Arrow can convert all the cells that `with_nulls` leaves."""
    try:
        with_nulls(cells[:PROBE]).cast(pa.float64())  # a long cast that fails is slow
        return with_nulls(cells).cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def _first_row(numbers: np.ndarray, test: Callable[[np.ndarray], np.ndarray]) -> int | None:
    """The first row that passes `test`. Mostly it is near the top, and the rest are not tested."""
    for part in (numbers[:PROBE], numbers):
        passes = test(part)
        if passes.any():
            return int(passes.argmax())
    return None


def _has_codes(cells: pa.ChunkedArray, numbers: np.ndarray) -> bool:
    """`numerals.has_codes` for cells that spell `numbers`. It looks only at the few that may be."""
    done = 0
    for chunk, offsets, data in text_buffers(cells):
        values = numbers[done : done + len(chunk)]
        done += len(chunk)
        whole = np.flatnonzero(values == np.floor(values))
        if not len(whole):
            continue
        starts = offsets.take(whole)
        lengths = offsets[1:].take(whole) - starts
        is_suspect = (data.take(starts) == ord("0")) & (lengths > 1)
        is_suspect[is_suspect] = data.take(starts[is_suspect] + 1) != ord(".")
        suspects = whole[is_suspect | (lengths > 15)]
        if len(suspects) and numerals.has_codes(chunk.take(suspects)):
            return True
    return False

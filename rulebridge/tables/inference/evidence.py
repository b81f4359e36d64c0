"""What the cells of a column of text show about its type.

Each sign is kept with the first cell that shows it. The signs of a table are then those of its
parts taken together, so it reads the same in parts as whole.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rulebridge.model import Domain
from rulebridge.model.scalars import TRUTH_WORDS
from rulebridge.tables import dates, numerals
from rulebridge.tables.arrow import empty_as_null, has_codes, has_point, to_numpy
from rulebridge.tables.options import ReadOptions
from rulebridge.tables.raw import RawColumn

#: A column is given up as text at once if this many of its first cells fit no other type.
PROBE = 50
#: How many cells of a column are asked for a proof of its decimal mark.
PROOF_CELLS = 200

#: The boxes that were ticked on a form: `1,2`.
_LIST = r"^\d+(,(0|[1-9]\d*))+$"

Signs = dict[str, str]
T = TypeVar("T")


class _Once(Generic[T]):
    """`cached_property` without the lock, which in Python 3.11 all instances share."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute

    def __get__(self, instance: object, owner: type) -> T:
        value = vars(instance)[self._compute.__name__] = self._compute(instance)
        return value


@dataclass
class Evidence:
    signs: Signs = field(default_factory=dict)
    #: How often each value occurs, where that was asked for.
    counts: Counter[str] = field(default_factory=Counter)

    def add(self, later: "Evidence") -> None:
        self.signs |= {sign: cell for sign, cell in later.signs.items() if sign not in self.signs}
        self.counts.update(later.counts)


class TextColumn:
    """One part of a column of text."""

    def __init__(self, column: RawColumn, options: ReadOptions) -> None:
        own = self.declared = column.declared
        self.formatting = column.formatting
        self.raw = column.cells.fill_null("") if column.cells.null_count else column.cells
        if own.domain is Domain.NUMBER and options.decimal is None:
            options = replace(options, decimal=".")
        self.options = replace(options, date_format=own.date_format) if own.date_format else options

    @_Once
    def encoded(self) -> tuple[np.ndarray, pa.Array]:
        """Each row's position among the distinct cells, and those. A missing one is empty."""
        encoded = self.raw.dictionary_encode().combine_chunks()
        return np.asarray(encoded.indices), self._cleaned(encoded.dictionary)

    @_Once
    def cells(self) -> pa.Array:
        """The distinct cells, with null for all that mean no value among numbers and the like."""
        return _without_placeholders(self.encoded[1])

    @_Once
    def plain(self) -> np.ndarray | None:
        """The usual column of numbers, converted without a look at each distinct cell."""
        if self.options.missing or self.options.date_format:
            return None
        try:
            empty_as_null(self.raw[:PROBE]).cast(pa.float64())  # a cast that fails is slow
            numbers = empty_as_null(self.raw).cast(pa.float64())
        except pa.ArrowInvalid:
            return None
        mark = self.options.decimal or ("." if self._proof else None)
        if mark != "." and has_point(self.raw):
            return None
        values = to_numpy(numbers)
        return values if np.isfinite(values).any() else None

    @_Once
    def days(self) -> pa.DictionaryArray:
        """The distinct cells without their time of day."""
        cells = dates.without_times(self.cells.fill_null(""), self.options.date_format)
        return cells.dictionary_encode()

    def evidence(self, domain: Domain | None, *, counted: bool) -> Evidence:
        """All that is needed to read the column as `domain`, or to find that."""
        signs = {} if domain in (Domain.TEXT, Domain.BOOLEAN) else self._signs(domain)
        if not counted:
            return Evidence(signs)
        codes, cells = self.encoded
        counts = Counter[str]()
        for cell, rows in zip(cells.to_pylist(), np.bincount(codes).tolist(), strict=True):
            counts[cell] += rows
        del counts[""]
        return Evidence(signs, counts)

    def _signs(self, domain: Domain | None) -> Signs:
        if domain is not Domain.DATE and self.plain is not None:
            return self._plain_signs(self.plain, codes=domain is None)
        if domain is None:
            probe = _without_placeholders(self._cleaned(self.raw[:PROBE].combine_chunks()))
            signs = self._shape(probe.drop_null(), self.options.date_format)
            if {"no boolean", "no date", "no .", "no ,"} <= signs.keys():
                return signs
        present = self.cells.drop_null()
        if domain is Domain.DATE:
            return dates.order_shown(self.days.dictionary.to_pylist())
        signs = self._shape(present, self.options.date_format, dated=domain is None)
        if len(present) and "no date" not in signs and domain is None:
            signs |= dates.order_shown(self.days.dictionary.to_pylist())
        if domain is None and numerals.has_codes(present):
            signs["code"] = ""
        return signs

    @staticmethod
    def _shape(cells: pa.Array, date_format: str | None, dated: bool = True) -> Signs:
        if not len(cells):
            return {}
        point, comma = (numerals.is_numeral(cells, mark) for mark in ".,")
        marked = np.asarray(pc.match_substring_regex(cells, "[.,]"))
        truths = np.asarray(pc.is_in(pc.utf8_lower(cells), pa.array(list(TRUTH_WORDS), cells.type)))
        doubtful = point & comma & marked
        where = {
            "present": np.ones(len(cells), bool),
            "no boolean": ~truths,
            "no .": ~point,
            "no ,": ~comma,
            "only .": point & ~comma,
            "only ,": comma & ~point,
            "either mark": doubtful,
            "last zero": doubtful & np.asarray(pc.ends_with(cells, "0")),
            "no mark": point & ~marked,
            "no list": comma & ~point & ~np.asarray(pc.match_substring_regex(cells, _LIST)),
            "comma": np.asarray(pc.match_substring(cells, ",")),
        }
        first = sorted((int(own.argmax()), sign) for sign, own in where.items() if own.any())
        signs = {sign: cells[index].as_py() for index, sign in first}
        if dated and not all(_could_be_dates(own, date_format) for own in (cells[:PROBE], cells)):
            signs["no date"] = ""
        numbers = cells.filter(point | comma)
        return signs | numerals.units_shown(numbers) | numerals.sides_shown(numbers)

    def _plain_signs(self, values: np.ndarray, *, codes: bool) -> Signs:
        signs = dict.fromkeys(["present", "no boolean", "no date"], "")
        signs |= {"only .": self._proof, "no ,": self._proof} if self._proof else {"no mark": ""}
        for part in (values[:PROBE], values):
            if len(rows := np.flatnonzero(np.abs(part) > 0)):
                signs["no unit"] = signs["unmarked"] = self.raw[int(rows[0])].as_py()
                break
        if codes and has_codes(self.raw, values):
            signs["code"] = ""
        return signs

    @_Once
    def _proof(self) -> str:
        head = (self.raw[:5], self.raw[5:PROOF_CELLS])
        return next((c for part in head for c in part.to_pylist() if numerals.proves(c, ".")), "")

    def _cleaned(self, cells: pa.Array) -> pa.Array:
        if self.declared.domain is not Domain.TEXT and not self.declared.values:
            cells = pc.utf8_trim_whitespace(cells if self.declared.quoted else unwrapped(cells))
        if not self.options.missing:
            return cells
        given = self.options.missing
        bare = pc.utf8_trim_whitespace(cells) if self.options.case == "merge" else cells
        whole = [cell for cell in given if cell.lstrip("-").isdigit()]
        spellings = [*given, *(cell + zeros for cell in whole for zeros in (".0", ".00"))]
        return pc.if_else(pc.is_in(bare, pa.array(spellings, cells.type)), "", cells)


def marks_shown(columns: list[RawColumn]) -> str:
    """The decimal marks that the first cells of columns of numbers prove."""
    heads = [pc.utf8_trim_whitespace(c.cells[:PROOF_CELLS].fill_null("")) for c in columns]
    return "".join(
        mark
        for mark in ".,"
        if any(
            any(numerals.proves(cell, mark) for cell in head.to_pylist())
            and (numerals.is_numeral(head, mark) | numerals.is_placeholder(head)).all()
            for head in heads
        )
    )


def unwrapped(cells: pa.Array) -> pa.Array:
    """`="00420"` as `00420`. Programs write a code so, lest Excel make a number of it."""
    if not pc.any(pc.match_substring(cells, '="')).as_py():
        return cells
    return pc.replace_substring_regex(cells, r'^\s*="([^"]*)"\s*$', r"\1")


def _without_placeholders(cells: pa.Array) -> pa.Array:
    return pc.if_else(numerals.is_placeholder(cells), None, cells)


def _could_be_dates(cells: pa.Array, date_format: str | None) -> bool:
    if not any(map(str.isdigit, cells[0].as_py())):
        return False
    days = dates.without_times(cells, date_format).unique().to_pylist()
    return all(dates.could_be_date(day, date_format) for day in days)

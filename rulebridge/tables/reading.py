"""Giving each column of a file its type."""

from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rulebridge.ast import Domain, Model
from rulebridge.diagnostics import RulebridgeError, choose, listing, quote, require_text
from rulebridge.files import PathLike
from rulebridge.tables import dates, numerals
from rulebridge.tables.columns import NOUNS
from rulebridge.tables.delimited import Cells, read_cells
from rulebridge.tables.marks import Marks
from rulebridge.tables.places import point_at

#: A column is given up as text at once if this many of its first cells fit no other type.
_PROBE = 50


class HasModel(Protocol):
    @property
    def model(self) -> Model: ...


def read_table(
    path: PathLike,
    *,
    separator: str | None = None,
    encoding: str = "utf-8",
    missing: Iterable[str] = (),
    decimal: str | None = None,
    date_format: str | None = None,
    text: Iterable[str] = (),
    rules: HasModel | None = None,
) -> pd.DataFrame:
    """Read a CSV or TSV file, with each column as numbers, booleans, dates or text.

    An empty cell is missing. `NA`, `?`, `None` and the like are missing among numbers, booleans
    and dates, and stay text among text. Codes such as `01234` stay text.

    Parameters
    ----------
    separator
        Found from the file if not given: a comma, tab, semicolon or bar.
    encoding
        The file's text encoding.
    missing
        Further cells that mean "no value", in any column.
    decimal
        The decimal mark, "." or ",", for files that leave it open (`1,234` throughout).
    date_format
        A `strptime` format, for files that leave it open (`03/04/2026` throughout).
    text
        Columns to keep as text, whatever they hold.
    rules
        Read the columns that these rules test, and their target, as the types that they declare.
    """
    require_text(separator=separator, encoding=encoding, date_format=date_format)
    cells = read_cells(path, separator=separator, encoding=encoding or "utf-8")
    domains = dict.fromkeys(cells.names)
    if rules is not None:
        declared = {rules.model.target.name: rules.model.target.domain, **rules.model.inputs}
        domains |= {name: domain for name, domain in declared.items() if name in domains}
    domains |= dict.fromkeys(map(cells.resolve, as_names(text)), Domain.TEXT)
    reader = Reader(cells, as_names(missing), decimal, date_format)
    return reader.frame(domains).reset_index(drop=True)


def as_names(names: Iterable[Any] | str | None) -> tuple[str, ...]:
    """An option that lists names, given as a list or as one name."""
    if names is None:
        return ()
    return tuple(
        map(str, names if isinstance(names, Iterable) and not isinstance(names, str) else [names])
    )


@dataclass(frozen=True)
class Reader:
    """Types the columns of one file."""

    cells: Cells
    missing: tuple[str, ...] = ()
    decimal: str | None = None
    date_format: str | None = None

    def frame(
        self, domains: Mapping[str, Domain | None], categories: Container[str] = ()
    ) -> pd.DataFrame:
        """The named columns, indexed by line. Where a domain is None, the cells decide it.

        The `categories` stay text unless they are booleans, or numbers that lose nothing as such.
        """
        if self.decimal is not None:
            choose(self.decimal, dict.fromkeys(".,"), "decimal mark")
        columns = {}
        for name, domain in domains.items():
            own = name if name in self.cells.names else self.cells.resolve(name)
            # One column does not stand for two that differ only in case.
            own = name if own in domains else own
            columns[name] = self._column(
                own, self._of_categories(own) if name in categories else domain
            )
        return pd.DataFrame(columns, index=self.cells.lines, copy=False)

    def _of_categories(self, name: str) -> Domain | None:
        _, distinct = self._distinct(self.cells.column(name))
        cells = distinct.filter(~numerals.is_placeholder(distinct)).unique()
        if self._guess(cells) is Domain.BOOLEAN:
            return None
        try:
            numbers = pc.cast(cells, pa.float64())
        except pa.ArrowInvalid:
            return Domain.TEXT
        return None if len(numbers.unique()) == len(cells) else Domain.TEXT

    def _column(self, name: str, domain: Domain | None) -> Any:
        raw, declared = self.cells.column(name), domain not in (None, Domain.ANY)
        if (domain is Domain.NUMBER or not (declared or self.date_format)) and not self.missing:
            plain = self._plain_numbers(raw, keep_codes=not declared)
            if plain is not None:
                return plain
        codes, distinct = self._distinct(raw)
        cells = pc.if_else(numerals.is_placeholder(distinct), None, distinct)
        if domain is None or not declared:
            domain = self._guess(cells)
        if domain is not Domain.TEXT:
            values = self._convert(name, cells, domain)
            wrong = (pd.isna(values) & np.asarray(cells.is_valid()))[codes]
            if not wrong.any():
                return values[codes]
            if declared or domain is Domain.DATE:
                column = pd.Series(raw.to_pandas().array, self.cells.lines)
                raise RulebridgeError(
                    f"{self.cells.path}: column {quote(name)} should hold {NOUNS[domain]}, "
                    f"but has {point_at(column, wrong)}",
                    "correct or empty those cells, or read them as missing with `--missing TEXT`",
                )
        return pc.if_else(pc.equal(distinct, ""), None, distinct).take(codes).to_pandas().array

    def _plain_numbers(self, raw: pa.ChunkedArray, *, keep_codes: bool) -> np.ndarray | None:
        """The usual column of numbers, converted without a look at each distinct cell."""
        if not self._marks.has_plain_points(raw):
            return None
        try:
            pc.cast(raw[:_PROBE].filter(pc.not_equal(raw[:_PROBE], "")), pa.float64())
            empty = pc.equal(raw, "")
            numbers = pc.cast(
                pc.if_else(empty, None, raw) if pc.any(empty).as_py() else raw, pa.float64()
            )
        except pa.ArrowInvalid:
            return None
        values = np.require(numbers, np.float64, "W")
        if keep_codes and (numerals.has_codes(raw) or not np.isfinite(values).any()):
            return None
        return _whole_if_possible(values)

    def _distinct(self, raw: pa.ChunkedArray) -> tuple[np.ndarray, pa.Array]:
        """The distinct cells without their padding, and each row's position among them."""
        encoded = raw.combine_chunks().dictionary_encode()
        distinct = encoded.dictionary
        if pc.any(pc.starts_with(distinct, " ")).as_py():
            # A parser takes a quote that follows padding for part of the cell.
            distinct = pc.replace_substring_regex(distinct, r'^ +"([^"]*)" *$', r"\1")
        distinct = pc.utf8_trim_whitespace(distinct)
        whole = [cell for cell in self.missing if cell.lstrip("-").isdigit()]
        spellings = [*self.missing, *(cell + zeros for cell in whole for zeros in (".0", ".00"))]
        is_missing = pc.is_in(distinct, pa.array(spellings, distinct.type))
        return np.asarray(encoded.indices), pc.if_else(is_missing, "", distinct)

    def _guess(self, cells: pa.Array) -> Domain:
        present = cells.drop_null()
        probe = present[:_PROBE]
        if not len(present):
            return Domain.TEXT
        if {cell.lower() for cell in probe.to_pylist()} <= {"true", "false"}:
            return Domain.BOOLEAN
        if self._could_be_dates(probe) and self._could_be_dates(present):
            return Domain.DATE
        is_number = self._marks.could_be_numbers(present) and not numerals.has_codes(present)
        return Domain.NUMBER if is_number else Domain.TEXT

    def _could_be_dates(self, cells: pa.Array) -> bool:
        if not any(map(str.isdigit, cells[0].as_py())):
            return False
        days = dates.without_times(cells, self.date_format).unique().to_pylist()
        return all(dates.could_be_date(day, self.date_format) for day in days)

    def _convert(self, name: str, cells: pa.Array, domain: Domain) -> Any:
        """The value of each distinct cell; missing where it has none in `domain`."""
        if domain is Domain.NUMBER:
            if self._guess(cells) is Domain.BOOLEAN:  # they count as 1 and 0, as they do in a frame
                return pd.array(self._convert(name, cells, Domain.BOOLEAN)).to_numpy(
                    float, na_value=np.nan
                )
            return self._numbers(name, cells)
        if domain is Domain.BOOLEAN:
            truths = {"true": True, "false": False, "1": True, "0": False}
            values = pd.array(
                [truths.get(cell) for cell in pc.utf8_lower(cells).to_pylist()], "boolean"
            )
            return values if values.isna().any() else values.to_numpy(bool)
        days = dates.without_times(cells.fill_null(""), self.date_format).dictionary_encode()
        try:
            read = dates.to_dates(days.dictionary.to_pylist(), self.date_format)
        except dates.Ambiguous as doubt:
            cell, reason, formats = doubt.args
            raise RulebridgeError(
                f"{self.cells.path}: the date {quote(cell)} in column {quote(name)} {reason}",
                "pass " + " or ".join(f"`--date-format {spec}`" for spec in formats),
            ) from None
        return np.array(read, "datetime64[D]").astype("datetime64[s]")[np.asarray(days.indices)]

    def _numbers(self, name: str, cells: pa.Array) -> np.ndarray:
        mark = self._marks.of(name, cells.drop_null())
        numbers = pc.if_else(numerals.is_numeral(cells.fill_null(""), mark), cells, None)
        if len(examples := numerals.one_of_each_unit(numbers.drop_null())) > 1:
            raise RulebridgeError(
                f"{self.cells.path}: column {quote(name)} mixes units: "
                + listing(map(quote, examples)),
                "write all its numbers in one unit",
            )
        return _whole_if_possible(numerals.to_numbers(numbers, mark))

    @cached_property
    def _marks(self) -> Marks:
        return Marks(self.cells, self.decimal)


def _whole_if_possible(values: np.ndarray) -> np.ndarray:
    for part in (values[:_PROBE], values):
        if not ((np.abs(part) < 2**53) & (part == np.floor(part))).all():
            return values
    return values.astype(np.int64)

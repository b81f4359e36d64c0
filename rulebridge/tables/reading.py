"""Giving each column of a file its type."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rulebridge.ast import Domain
from rulebridge.diagnostics import RulebridgeError, choose, quote
from rulebridge.files import PathLike
from rulebridge.tables import dates, numerals
from rulebridge.tables.columns import NOUNS
from rulebridge.tables.delimited import Cells, read_cells
from rulebridge.tables.places import point_at

#: A column is given up as text at once if this many of its first cells fit no other type.
_PROBE = 50


def read_table(
    path: PathLike,
    *,
    separator: str | None = None,
    encoding: str = "utf-8",
    missing: Iterable[str] = (),
    decimal: str | None = None,
    date_format: str | None = None,
    text: Iterable[str] = (),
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
    """
    cells = read_cells(path, separator=separator, encoding=encoding)
    domains = dict.fromkeys(cells.names)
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

    def frame(self, domains: Mapping[str, Domain | None]) -> pd.DataFrame:
        """The named columns, indexed by line. Where a domain is None, the cells decide it."""
        if self.decimal is not None:
            choose(self.decimal, dict.fromkeys(".,"), "decimal mark")
        columns = {}
        for name, domain in domains.items():
            own = name if name in self.cells.names else self.cells.resolve(name)
            # One column does not stand for two that differ only in case.
            columns[name] = self._column(name if own in domains else own, domain)
        return pd.DataFrame(columns, index=self.cells.lines, copy=False)

    def _column(self, name: str, domain: Domain | None) -> Any:
        raw = self.cells.column(name)
        if domain in (None, Domain.NUMBER, Domain.ANY) and not self.missing:
            plain = self._plain_numbers(raw, keep_codes=domain is None)
            if plain is not None:
                return plain
        codes, distinct = self._distinct(raw)
        cells = pc.if_else(numerals.is_placeholder(distinct), None, distinct)
        if domain in (None, Domain.ANY):
            domain, declared = self._guess(cells), False
        else:
            declared = True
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
        has_point = pc.any(pc.match_substring(raw, ".")).as_py()
        if self.decimal == "," or (has_point and not self._proves(raw, ".")):
            return None  # the points may separate thousands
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
        is_missing = pc.is_in(distinct, pa.array(self.missing, distinct.type))
        return np.asarray(encoded.indices), pc.if_else(is_missing, "", distinct)

    def _guess(self, cells: pa.Array) -> Domain:
        present = cells.drop_null()
        probe = present[:_PROBE]
        if not len(present):
            return Domain.TEXT
        if {cell.lower() for cell in probe.to_pylist()} <= {"true", "false"}:
            return Domain.BOOLEAN
        for part in (probe, present):
            if not all(self._could_be_date(part)):
                break
        else:
            return Domain.DATE
        for mark in self.decimal or ".,":
            if numerals.is_numeral(probe, mark).all() and numerals.is_numeral(present, mark).all():
                return Domain.TEXT if numerals.has_codes(present) else Domain.NUMBER
        return Domain.TEXT

    def _could_be_date(self, cells: pa.Array) -> Iterable[bool]:
        days = dates.without_times(cells).unique().to_pylist()
        return (dates.could_be_date(day, self.date_format) for day in days)

    def _convert(self, name: str, cells: pa.Array, domain: Domain) -> Any:
        """The value of each distinct cell; missing where it has none in `domain`."""
        if domain is Domain.NUMBER:
            mark = self._decimal_mark(name, cells.drop_null())
            fits = numerals.is_numeral(cells.fill_null(""), mark)
            return _whole_if_possible(numerals.to_numbers(pc.if_else(fits, cells, None), mark))
        if domain is Domain.BOOLEAN:
            truths = {"true": True, "false": False, "1": True, "0": False}
            values = pd.array(
                [truths.get(cell) for cell in pc.utf8_lower(cells).to_pylist()], "boolean"
            )
            return values if values.isna().any() else values.to_numpy(bool)
        days = dates.without_times(cells.fill_null("")).dictionary_encode()
        try:
            read = dates.to_dates(days.dictionary.to_pylist(), self.date_format)
        except dates.Ambiguous as doubt:
            cell, reason, formats = doubt.args
            raise RulebridgeError(
                f"{self.cells.path}: the date {quote(cell)} in column {quote(name)} {reason}",
                "pass " + " or ".join(f"`--date-format {spec}`" for spec in formats),
            ) from None
        return np.array(read, "datetime64[D]").astype("datetime64[s]")[np.asarray(days.indices)]

    def _decimal_mark(self, name: str, cells: pa.Array) -> str:
        """The mark that reads most of a column. The rest of the file settles a tie."""
        if self.decimal is not None:
            return self.decimal
        point, comma = (numerals.is_numeral(cells, mark) for mark in ".,")
        if point.sum() != comma.sum():
            return "." if point.sum() > comma.sum() else ","
        doubtful = cells.filter(point & np.asarray(pc.match_substring_regex(cells, "[.,]")))
        if not len(doubtful):
            return "."
        if len(self._proven_marks) == 1:
            return self._proven_marks[0]
        example = doubtful[0].as_py()
        if "," not in example and self.cells.separator != ";" and not self._proven_marks:
            return "."
        raise RulebridgeError(
            f"{self.cells.path}: {quote(example)} in column {quote(name)} could have "
            "a decimal mark or a thousands separator",
            "name the file's decimal mark with `--decimal .` or `--decimal ,`",
        )

    @cached_property
    def _proven_marks(self) -> list[str]:
        return [m for m in ".," if any(self._proves(raw, m) for raw in self.cells.columns)]

    def _proves(self, raw: pa.ChunkedArray, mark: str) -> bool:
        """Whether the top of a column reads as numbers with `mark` and not with the other."""
        cells = pc.utf8_trim_whitespace(raw[: 20 * _PROBE])
        cells = cells.filter(~numerals.is_placeholder(cells))
        fits = [each for each in ".," if numerals.is_numeral(cells, each).all()]
        return fits == [mark] and self.decimal in (None, mark)


def _whole_if_possible(values: np.ndarray) -> np.ndarray:
    for part in (values[:_PROBE], values):
        if not ((np.abs(part) < 2**53) & (part == np.floor(part))).all():
            return values
    return values.astype(np.int64)

"""Dates as people write them in files. A timestamp counts as the day that it shows."""

import re
from collections.abc import Sequence
from datetime import date, datetime

import pyarrow as pa
import pyarrow.compute as pc

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {"sept": 9} | {
    spelling: number
    for number, month in enumerate(_MONTHS.split(), start=1)
    for spelling in (month, month[:3])
}
_TIME = r"(?i)(T|,? +)\d{1,2}:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)? ?(Z|UTC|GMT|[+-]\d\d(:?\d\d)?)?$"
_NAME = r"(?P<month>[a-z]{3,9})\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_UNAMBIGUOUS = [
    re.compile(pattern, re.IGNORECASE | re.ASCII)
    for pattern in (
        r"(?P<year>\d{4})([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)",
        r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})",
        rf"{_DAY}\.?[- ]{_NAME},?[- ](?P<year>\d{{4}})",
        rf"{_NAME} {_DAY},? (?P<year>\d{{4}})",
    )
]
_EITHER_ORDER = re.compile(r"(\d\d?)([-/])(\d\d?)\2(\d{4})", re.ASCII)
_SHORT_YEAR = re.compile(
    rf"\d\d?/\d\d?/\d\d|\d\d\.\d\d\.\d\d|\d\d?[- ](?:{'|'.join(_MONTH_NUMBERS)})[- ]\d\d",
    re.IGNORECASE,
)


class Ambiguous(Exception):
    """Dates that could be read in two ways. The arguments are a cell, the doubt, and formats."""


def without_times(cells: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(cells, _TIME, "")


def could_be_date(cell: str, date_format: str | None) -> bool:
    """Whether a cell has the shape of a date, whatever its order of day and month."""
    shapes = [*_UNAMBIGUOUS, _EITHER_ORDER, _SHORT_YEAR]
    return any(shape.fullmatch(cell) for shape in shapes) or bool(_by_format(cell, date_format))


def to_dates(cells: Sequence[str], date_format: str | None) -> list[date | None]:
    """Read distinct cells, with None for each that is no date.

    `03/04/2026` is read in the order that the column's other cells prove, or by `date_format`.
    """
    days = [_by_format(cell, date_format) or _unambiguous(cell) for cell in cells]
    if date_format is not None:
        return days
    if short := next(filter(_SHORT_YEAR.fullmatch, cells), None):
        mark = re.sub(r"\w", "", short)[0]
        month = "%m" if short.replace(mark, "").isdigit() else "%b"
        raise Ambiguous(short, "does not say its century", [mark.join(["%d", month, "%y"])])
    open_cells = {
        i: match for i, cell in enumerate(cells) if (match := _EITHER_ORDER.fullmatch(cell))
    }
    day_first = {i: _day(m[4], m[3], m[1]) for i, m in open_cells.items()}
    month_first = {i: _day(m[4], m[1], m[3]) for i, m in open_cells.items()}
    failures = [list(reading.values()).count(None) for reading in (day_first, month_first)]
    if day_first != month_first and failures[0] == failures[1]:
        doubtful = next(open_cells[i] for i in open_cells if day_first[i] != month_first[i])
        formats = [doubtful[2].join(parts) for parts in (["%d", "%m", "%Y"], ["%m", "%d", "%Y"])]
        raise Ambiguous(doubtful[0], "could have its day or its month first", formats)
    chosen = day_first if failures[0] <= failures[1] else month_first
    return [chosen.get(index, day) for index, day in enumerate(days)]


def _by_format(cell: str, date_format: str | None) -> date | None:
    try:
        return None if date_format is None else datetime.strptime(cell, date_format).date()
    except (ValueError, re.error):
        return None


def _unambiguous(cell: str) -> date | None:
    for shape in _UNAMBIGUOUS:
        if match := shape.fullmatch(cell):
            return _day(match["year"], match["month"], match["day"])
    return None


def _day(year: str, month: str, day: str) -> date | None:
    try:
        return date(int(year), _MONTH_NUMBERS.get(month.lower()) or int(month), int(day))
    except ValueError:
        return None

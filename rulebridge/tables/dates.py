"""Dates as people write them in files. A timestamp counts as the day that it shows."""

import re
from collections.abc import Mapping, Sequence
from datetime import date, datetime, timedelta
from enum import Enum

import pyarrow as pa
import pyarrow.compute as pc

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {"sept": 9} | {
    spelling: number
    for number, month in enumerate(_MONTHS.split(), start=1)
    for spelling in (month, month[:3])
}
_CLOCK = r"\d{1,2}:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)? ?(Z|UTC|GMT|[+-]\d\d(:?\d\d)?)?"
#: SAS sets the time off with a colon: `15SEP2024:10:30:00`.
_TIME = rf"(?i)(?:T|,? +|([a-z]{{3}}\d{{2,4}}):){_CLOCK}$"
_NAME = r"(?P<month>[a-z]{3,9})\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_UNAMBIGUOUS = [
    re.compile(pattern, re.IGNORECASE | re.ASCII)
    for pattern in (
        r"(?P<year>\d{4})([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)",
        r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})",
        rf"{_DAY}\.?[-/ ]{_NAME},?[-/ ](?P<year>\d{{4}})",
        r"(?P<day>\d\d?)(?P<month>[a-z]{3})(?P<year>\d{4})",
        rf"{_NAME} {_DAY},? (?P<year>\d{{4}})",
    )
]
_EITHER_ORDER = re.compile(r"(\d\d?)([-/])(\d\d?)\2(\d{4})", re.ASCII)
_SHORT_YEAR = re.compile(
    r"\d\d?(/)\d\d?/\d\d|\d\d(\.)\d\d\.\d\d|\d\d?([-/ ]?)[A-Za-z]{3}[-/ ]?\d\d"
)
_SERIAL = re.compile(r"[1-6]\d{4}([.,]\d+)?", re.ASCII)
_EXCEL_EPOCH, _MAC_EPOCH = date(1899, 12, 30), date(1904, 1, 1)


class Order(Enum):
    """How a date such as `03/04/2026` can be read."""

    DAY_FIRST = "day first"
    MONTH_FIRST = "month first"
    EITHER = "either"


class Ambiguous(Exception):
    """Dates that could be read in two ways. The arguments are a cell, the doubt, and formats."""


def without_times(cells: pa.Array, date_format: str | None) -> pa.Array:
    """Cells without their time of day, unless `date_format` reads that too."""
    if date_format and re.search("%[HIX]", date_format):
        return cells
    return pc.replace_substring_regex(cells, _TIME, r"\1")


def could_be_date(cell: str, date_format: str | None = None) -> bool:
    """Whether a cell has the shape of a date, whatever its order of day and month."""
    day = _without_time(cell)
    for shape in _UNAMBIGUOUS:
        match = shape.fullmatch(day)
        # A code such as `12ABC2024` has no month.
        if match and (match["month"].isdigit() or match["month"].lower() in _MONTH_NUMBERS):
            return True
    return bool(
        _EITHER_ORDER.fullmatch(day) or _short_year_formats(day) or _by_format(cell, date_format)
    )


def orders_in(cells: Sequence[str]) -> dict[Order, str]:
    """The first cell for each order, as they come. A date like `05/05/2026` shows none."""
    examples: dict[Order, str] = {}
    for match in filter(None, map(_EITHER_ORDER.fullmatch, cells)):
        day_first, month_first = _in_order(match, True), _in_order(match, False)
        if day_first == month_first:
            continue
        if day_first and month_first:
            examples.setdefault(Order.EITHER, match[0])
        else:
            examples.setdefault(Order.DAY_FIRST if day_first else Order.MONTH_FIRST, match[0])
    return examples


def is_day_first(examples: Mapping[Order, str]) -> bool:
    """Go by the earliest of `orders_in` that can be read in only one order."""
    for order in examples:
        if order is not Order.EITHER:
            return order is Order.DAY_FIRST
    if cell := examples.get(Order.EITHER):
        formats = ["%d/%m/%Y", "%m/%d/%Y"] if "/" in cell else ["%d-%m-%Y", "%m-%d-%Y"]
        raise Ambiguous(cell, "could have its day or its month first", formats)
    return True


def to_dates(
    cells: Sequence[str], date_format: str | None, day_first: bool | None = None
) -> list[date | None]:
    """Read distinct cells, with None for each that is no date.

    Unless told otherwise, `03/04/2026` is read in the order that the other cells prove.
    """
    days = [_by_format(cell, date_format) or _unambiguous(_without_time(cell)) for cell in cells]
    if date_format is not None:
        return days
    if short := [cell for cell in cells if _short_year_formats(cell)]:
        formats = min(map(_short_year_formats, short), key=len)
        raise Ambiguous(short[0], "does not say its century", formats)
    if day_first is None:
        day_first = is_day_first(orders_in(cells))
    return [
        _in_order(match, day_first) if (match := _EITHER_ORDER.fullmatch(cell)) else day
        for cell, day in zip(cells, days, strict=True)
    ]


def from_serial(cell: str, *, from_1904: bool) -> date | None:
    """Excel's count of days. Only five digits will do, so that no year or YYYYMMDD passes."""
    epoch = _MAC_EPOCH if from_1904 else _EXCEL_EPOCH
    return epoch + timedelta(int(cell[:5])) if _SERIAL.fullmatch(cell) else None


def _without_time(cell: str) -> str:
    return re.sub(_TIME, r"\1", cell) if ":" in cell else cell


def _in_order(match: re.Match[str], day_first: bool) -> date | None:
    return _day(match[4], match[3], match[1]) if day_first else _day(match[4], match[1], match[3])


def _short_year_formats(cell: str) -> list[str]:
    """The formats with a two-digit year that can read `cell`."""
    if not (match := _SHORT_YEAR.fullmatch(cell)):
        return []
    mark = match[1] or match[2] or match[3]
    orders = (["%d", "%m", "%y"], ["%m", "%d", "%y"], ["%d", "%b", "%y"])
    return [mark.join(order) for order in orders if _by_format(cell, mark.join(order))]


def _by_format(cell: str, date_format: str | None) -> date | None:
    if date_format is None:
        return None
    try:
        moment = datetime.strptime(cell, date_format)
    except (ValueError, re.error):
        return None
    # strptime would take the amount 202411 for a day in `%Y%m%d`.
    return None if cell.isdigit() and moment.strftime(date_format) != cell else moment.date()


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

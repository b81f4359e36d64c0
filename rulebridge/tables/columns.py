"""A frame's column as the arrays that the evaluator and the learners work on.

pandas is imported only where there is a frame, so that one row can be run without it.
"""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from rulebridge._support.diagnostics import RulebridgeError, count, listing, log, quote, suggest
from rulebridge.model import Attribute, Domain, Kind, Scale, Value, canonical
from rulebridge.model.long_numbers import LONG
from rulebridge.model.scalars import parse_day_of_timestamp, parse_truth

if TYPE_CHECKING:
    import pandas as pd

T = TypeVar("T", bound=Value)

NOUNS = {
    Domain.NUMBER: "numbers",
    Domain.TEXT: "text",
    Domain.BOOLEAN: "true or false",
    Domain.DATE: "dates",
}
#: The key in a frame's `attrs` for what its file's percent cells were read as, by column.
SCALES = "rulebridge.scales"
EPOCH = date(1970, 1, 1).toordinal()

_LONG_ID = re.compile(r"-?\d{16,}", re.ASCII)
_ADVICE = {
    Domain.NUMBER: "correct those cells, or make them missing",
    Domain.TEXT: "convert the column to text; `read_table(path, text=[...])` keeps it as text",
    Domain.BOOLEAN: "correct those cells, or make them missing",
    Domain.DATE: "use dates, or text in the form YYYY-MM-DD",
}


class CellTypeError(RulebridgeError, TypeError):
    """A cell that holds a list, a dict or the like."""


@dataclass(frozen=True, slots=True)
class Categories:
    """Each row's position in `values`, or -1 where it is missing."""

    codes: NDArray[np.signedinteger[Any]]
    values: tuple[Value, ...]

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> Categories:
        return Categories(self.codes[rows], self.values)

    def totals(self, weights: NDArray[np.float64] | None = None) -> NDArray[Any]:
        """How many rows, or how much of `weights`, each value has."""
        return np.bincount(self.codes + np.intp(1), weights, len(self.values) + 1)[1:]

    def commonest(self, most: int, weights: NDArray[np.float64] | None = None) -> NDArray[np.intp]:
        """The codes of the `most` commonest values, in rising order."""
        return np.sort(np.argsort(-self.totals(weights), kind="stable")[:most])

    def recoded(self, values: tuple[Value, ...]) -> Categories:
        """The same cells as positions in `values`. Those that it lacks become missing."""
        position = {value: index for index, value in enumerate(values)}
        lookup = np.array([*(position.get(value, -1) for value in self.values), -1], np.int32)
        return Categories(lookup[self.codes], values)

    def missing(self) -> NDArray[np.bool_]:
        return self.codes < 0

    def objects(self) -> NDArray[np.object_]:
        """Each row's value, or None."""
        return np.fromiter([*self.values, None], object).take(self.codes)

    def among(self, values: Collection[Value]) -> NDArray[np.bool_]:
        return self.recoded(tuple(values)).codes >= 0

    def equals(self, other: Categories) -> NDArray[np.bool_]:
        """Where either is missing, the result may be anything."""
        if type(other) is not Categories:
            return other.equals(self)
        return np.asarray(self.codes == other.recoded(self.values).codes)

    def where(self, mask: NDArray[np.bool_], other: Categories) -> Categories:
        """These cells where `mask` is true, and elsewhere the other's."""
        if type(other) is not Categories:
            return other.where(~mask, self)
        values = tuple(dict.fromkeys(other.values + self.values))
        return Categories(np.where(mask, self.recoded(values).codes, other.codes), values)

    def followed_by(self, others: Sequence[Categories]) -> Categories:
        """These rows, and then those of the others."""
        values = self.values
        if any(other.values != values for other in others):
            values = tuple(dict.fromkeys(v for part in (self, *others) for v in part.values))
            others = [other.recoded(values) for other in others]
        return Categories(np.concatenate([part.codes for part in (self, *others)]), values)


#: Numbers, or dates as days since 1970. NaN is missing.
Floats = NDArray[np.float64]
Column = Floats | Categories


def as_float(value: Value) -> float:
    """A number or date as `Floats` holds it."""
    return float(value.toordinal() - EPOCH if isinstance(value, date) else value)


def missing_in(column: Column) -> NDArray[np.bool_]:
    return column.missing() if isinstance(column, Categories) else np.isnan(column)


def joined(first: Column, second: Column) -> Column:
    """The rows of one, then those of the other."""
    if isinstance(first, Categories) and isinstance(second, Categories):
        return first.followed_by([second])
    return np.append(np.asarray(first), np.asarray(second))


def labelled_rows(labels: Categories, target: str, advice: str) -> NDArray[np.bool_]:
    """The rows that have a label, with a note if some have none and an error if all."""
    labelled = labels.codes >= 0
    if not labelled.any():
        raise RulebridgeError(f"no row has a label in column {quote(target)}", advice)
    if not labelled.all():
        log.warning(f"left out {count(int((~labelled).sum()), 'row')} with no label")
    return labelled


def scale_of(series: pd.Series) -> Scale | None:
    """What the column's percent cells were read as, if it comes from a file that had any."""
    scale = series.attrs.get(SCALES, {}).get(series.name)
    return None if scale is None else Scale(scale)


def read_column(
    series: pd.Series, attribute: Attribute, domain: Domain | None = None, *, has_ids: bool = False
) -> Column:
    """`Floats` for a number or date attribute, and `Categories` for any other.

    With `has_ids`, a number in a column of text counts as its digits.
    """
    import pandas as pd

    if attribute.scale is not None and scale_of(series) not in (None, attribute.scale):
        raise RulebridgeError(
            f"the rules declare {quote(attribute.name)} a {attribute.scale}, but its percent cells "
            f"were read as a {scale_of(series)}",
            "pass the file's path, or read it with `read_table(path, rules=rules)`; if you have "
            "converted the column yourself, call `attrs.clear()` on the frame",
        )
    dtype = series.dtype
    if attribute.kind is Kind.NUMBER and dtype.kind in "fiub":
        if isinstance(dtype, np.dtype):
            return series.to_numpy(np.float64)
        return series.to_numpy(np.float64, na_value=np.nan)
    if attribute.kind is Kind.DATE and dtype.kind == "M" and not isinstance(dtype, pd.ArrowDtype):
        local = series if isinstance(dtype, np.dtype) else series.dt.tz_localize(None)
        return _days(local.to_numpy())
    column = read_categories(series, attribute, domain or attribute.domain, has_ids=has_ids)
    if attribute.kind not in (Kind.NUMBER, Kind.DATE):
        return column
    return np.array([*map(as_float, column.values), np.nan]).take(column.codes)


def _days(moments: NDArray[np.datetime64]) -> Floats:
    """Dividing the ticks is several times as fast as numpy's conversion to days."""
    unit, _ = np.datetime_data(moments.dtype)
    ticks_per_day = np.timedelta64(1, "D").astype(f"m8[{unit}]").astype(np.int64)
    days = np.empty(len(moments))
    np.floor_divide(moments.view(np.int64), ticks_per_day, out=days)
    days[np.isnat(moments)] = np.nan
    return days


def column_of(values: Sequence[Value | None], attribute: Attribute) -> Column:
    """`read_column` for values that are known to have the right type. It checks nothing."""
    present = [None if value != value or value == "" else value for value in values]
    if attribute.kind in (Kind.NUMBER, Kind.DATE):
        return np.array([np.nan if value is None else as_float(value) for value in present])
    distinct = tuple(value for value in dict.fromkeys(present) if value is not None)
    code = {None: -1} | {value: index for index, value in enumerate(distinct)}
    return Categories(np.array([code[value] for value in present], np.intp), distinct)


def values_of(column: Column, domain: Domain) -> list[Value | None]:
    """The reverse of `column_of`."""
    if isinstance(column, Categories):
        values = ["present"] if domain is Domain.ANY else list(map(canonical, column.values))
        return [values[code] if code >= 0 else None for code in column.codes.tolist()]
    if domain is Domain.DATE:
        days = column.tolist()
        return [None if math.isnan(day) else date.fromordinal(int(day) + EPOCH) for day in days]
    return [None if math.isnan(number) else canonical(number) for number in column.tolist()]


def read_categories(
    series: pd.Series, attribute: Attribute, domain: Domain, *, has_ids: bool = False
) -> Categories:
    codes, cells = distinct_cells(series, attribute.name)
    among_text = any(isinstance(cell, str) and cell for cell in cells)
    return categories_of(
        series, codes, cells, attribute, domain, lenient=among_text, has_ids=has_ids
    )


def categories_of(
    series: pd.Series,
    codes: NDArray[Any],
    cells: list[Any],
    attribute: Attribute,
    domain: Domain,
    *,
    lenient: bool,
    has_ids: bool = False,
) -> Categories:
    """Convert the distinct cells of `series`.

    In a text column, a cell such as the number 2 counts as its spelling if the attribute declares
    that, or if `lenient`. Otherwise it is refused: codes in place of names would match no rule.
    Long ids can be tested only as text, so beside those a number counts unless it was rounded.
    """
    convert = _CONVERTERS[domain]
    known = set(attribute.values)
    has_long_ids = has_ids or any(isinstance(own, str) and _LONG_ID.fullmatch(own) for own in known)
    values: list[Value | None] = []
    wrong = np.zeros(len(cells) + 1, dtype=bool)  # the last is for the code -1
    for index, cell in enumerate(cells):
        if type(cell) is str and domain is Domain.TEXT:
            values.append(cell or None)
            continue
        try:
            value = None if is_missing(cell) else convert(cell)
        except (ValueError, OverflowError):
            value, wrong[index] = None, True
        if domain is Domain.TEXT and value is not None and isinstance(cell, Real | Decimal | date):
            if has_long_ids:
                wrong[index] = isinstance(cell, float) and abs(cell) >= LONG
            else:
                wrong[index] = not (lenient or value in known)
        values.append(value)
    if wrong.any() and wrong[codes].any():
        raise RulebridgeError(
            f"column {quote(attribute.name)} should hold {NOUNS[domain]}, "
            f"but has {point_at(series, wrong[codes])}",
            _ADVICE[domain],
        )
    distinct = tuple(value for value in dict.fromkeys(values) if value is not None)
    column = Categories(codes, tuple(values))  # type: ignore[arg-type]
    return column if len(distinct) == len(values) else column.recoded(distinct)


def distinct_cells(series: pd.Series, name: str) -> tuple[NDArray[Any], list[Any]]:
    """Each row's position among the distinct cells (-1 for a null), and those cells."""
    import pandas as pd

    from rulebridge.tables.frames import factorize

    try:
        return factorize(series)
    except (TypeError, NotImplementedError):
        nested = np.array([pd.api.types.is_list_like(cell) for cell in series])
        raise CellTypeError(
            f"column {quote(name)} has {point_at(series, nested)}",
            "each cell of this argument must be a string, a number, a boolean or a date",
        ) from None


def is_missing(cell: Any) -> bool:
    if isinstance(cell, str):
        return not cell
    import pandas as pd

    return bool(pd.isna(cell) is True)


def _to_number(cell: Any) -> Value:
    if not isinstance(cell, Real | Decimal | str | np.bool_):
        raise ValueError(cell)
    number = float(cell)
    if number != number:
        raise ValueError(cell)
    return int(cell) if isinstance(cell, Integral) else number


def _to_text(cell: Any) -> Value:
    if isinstance(cell, bool | np.bool_):
        return "true" if cell else "false"
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _to_boolean(cell: Any) -> Value:
    truth = parse_truth(cell) if isinstance(cell, str) else cell
    if truth not in (0, 1):
        raise ValueError(cell)
    return bool(truth)


def _to_date(cell: Any) -> Value:
    if isinstance(cell, np.datetime64):
        cell = str(cell)
    if isinstance(cell, str) and (day := parse_day_of_timestamp(cell)):
        return day
    if not isinstance(cell, date):
        raise ValueError(cell)
    return cell.date() if isinstance(cell, datetime) else cell


_CONVERTERS: dict[Domain, Callable[[Any], Value]] = {
    Domain.NUMBER: _to_number,
    Domain.TEXT: _to_text,
    Domain.BOOLEAN: _to_boolean,
    Domain.DATE: _to_date,
    Domain.ANY: lambda cell: True,
}


def looks(value: Value) -> str:
    """The value without what readers overlook: letter case, padding and a letter's encoding."""
    return unicodedata.normalize("NFKC", str(value)).casefold().strip()


def group_by_looks(values: Iterable[T]) -> dict[str, list[T]]:
    groups: dict[str, list[T]] = {}
    for value in values:
        groups.setdefault(looks(value), []).append(value)
    return groups


def find_column(name: str, names: Sequence[str], source: str = "the table") -> int:
    """The position of the one column called `name`."""
    if name not in names:
        raise RulebridgeError(
            f"there is no column {quote(name)} in {source}", suggest(name, names, "columns")
        )
    if names.count(name) > 1:
        raise RulebridgeError(
            f"there are {names.count(name)} columns called {quote(name)} in {source}",
            "give each its own name",
        )
    return names.index(name)


def rounded_ids_error(column: str) -> RulebridgeError:
    return RulebridgeError(
        f"{column} holds long numbers as floats, which may have lost their last digits",
        "get the column again from where it came, as text or as integers",
    )


def name_row(index: pd.Index, label: object) -> str:
    """Name a row by its line in a file, or by its index in a frame."""
    return f"{'line' if index.name == 'line' else 'row'} {label}"


def point_at(cells: pd.Series, where: np.ndarray) -> str:
    """List the first few cells that `where` marks."""
    positions = np.flatnonzero(where)
    shown = [
        f"{quote(cells.iloc[i])} in {name_row(cells.index, cells.index[i])}" for i in positions[:5]
    ]
    more = f" and {len(positions) - 5:,} more" if len(positions) > 5 else ""
    return listing(shown) + more

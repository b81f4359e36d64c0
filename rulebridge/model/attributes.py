"""Attributes: the typed names that rules may test. Each is a column, or a step's result."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from enum import StrEnum

from rulebridge.model.comments import Comments

Value = str | int | float | bool | date
#: Values by attribute. An absent name, None, NaN and "" are missing.
Row = Mapping[str, Value | None]

#: A text column with more values than this is declared `text`, and its values are not listed.
MAX_LISTED = 60


class Kind(StrEnum):
    """An attribute's declared type."""

    NUMBER = "number"
    NOMINAL = "nominal"
    TEXT = "text"
    ORDERED = "ordered"
    BOOLEAN = "boolean"
    DATE = "date"


class Domain(StrEnum):
    """What a cell holds. The nominal `{1, 2}` holds numbers and `{a, b}` holds text."""

    NUMBER = "number"
    TEXT = "text"
    BOOLEAN = "boolean"
    DATE = "date"
    #: For a column that is only asked whether it is missing.
    ANY = "any"


class Scale(StrEnum):
    """What a cell such as `15%` counts as: 15 as a percent, and 0.15 as a fraction."""

    PERCENT = "percent"
    FRACTION = "fraction"


def domain_of(value: Value) -> Domain:
    if isinstance(value, str):
        return Domain.TEXT
    if isinstance(value, bool):
        return Domain.BOOLEAN
    return Domain.DATE if isinstance(value, date) else Domain.NUMBER


@dataclass(frozen=True, slots=True)
class Attribute:
    """`attribute rating: poor < fair < good`. Only nominal and ordered ones list `values`.

    A number may have a `range`, against which `policy closest` measures distances, and a `scale`,
    which says how its percent cells are read from a file. `question` is the text after `ask`.
    """

    name: str
    kind: Kind
    values: tuple[Value, ...] = ()
    comments: Comments = field(default=Comments(), compare=False, repr=False)
    range: tuple[float, float] | None = None
    scale: Scale | None = None
    question: str | None = None
    #: The results of a decision under `policy all` are lists of such values.
    is_list: bool = False
    #: Of a step's result in a `Chain`: equal fingerprints mean equal values in every row.
    fingerprint: str | None = field(default=None, compare=False, repr=False)

    @property
    def domain(self) -> Domain:
        return domain_of(self.values[0]) if self.values else Domain(self.kind.value)

    @property
    def has_order(self) -> bool:
        """Whether `<` and `>` apply."""
        return self.kind in (Kind.NUMBER, Kind.DATE, Kind.ORDERED)

    @property
    def takes_direction(self) -> bool:
        """Whether an aim can call it increasing or decreasing. True is higher than false."""
        return self.has_order or self.kind is Kind.BOOLEAN

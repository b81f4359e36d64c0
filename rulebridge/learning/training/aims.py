"""The options that become a decision's `aim` line."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from numbers import Real
from typing import Any

from rulebridge._support.diagnostics import RulebridgeError, count, quote, suggest
from rulebridge._support.validation import require_whole
from rulebridge.learning.training.dataset import Dataset
from rulebridge.model import Aim, Value
from rulebridge.tables.options import as_names

_SHARES = ("flag_share", "min_precision")
_DIRECTIONS = ("increasing", "decreasing")


@dataclass(frozen=True, kw_only=True)
class AimOptions:
    """A base for learners; `rulebridge.learn` documents the options.

    A learner's own `__post_init__` must call this one, which makes tuples of the lists of columns.
    """

    positive: Any = None
    flag_share: float | None = None
    min_precision: float | None = None
    min_rows: int | None = None
    increasing: Iterable[str] | str | None = None
    decreasing: Iterable[str] | str | None = None

    def __post_init__(self) -> None:
        for name in _SHARES:
            _require_share(name, getattr(self, name))
        require_whole("min_rows", self.min_rows, least=1, optional=True)
        for name in _DIRECTIONS:
            object.__setattr__(self, name, as_names(getattr(self, name)))

    @property
    def directed(self) -> tuple[str, ...]:
        """The columns that have a direction, as they were given."""
        return (*as_names(self.increasing), *as_names(self.decreasing))

    def aim(self, data: Dataset) -> Aim | None:
        """The aim on this table, or None if no option but `positive` is given.

        A direction on a column that encoding has left out holds anyway, and is not recorded.
        """
        positive = self.positive_in(data)
        if not (self.directed or self.min_rows or self.flag_share or self.min_precision):
            return None
        increasing = tuple(dict.fromkeys(_columns(as_names(self.increasing), data)))
        decreasing = tuple(dict.fromkeys(_columns(as_names(self.decreasing), data)))
        for name in increasing:
            if name in decreasing:
                raise RulebridgeError(
                    f"column {quote(name)} cannot be both increasing and decreasing",
                    "take it out of one list; to keep it out of the rules, use `ignore`",
                )
        return Aim(
            positive=positive,
            flag_share=None if self.flag_share is None else float(self.flag_share),
            min_precision=None if self.min_precision is None else float(self.min_precision),
            min_rows=None if self.min_rows is None else int(self.min_rows),
            increasing=increasing,
            decreasing=decreasing,
        )

    def positive_in(self, data: Dataset) -> Value | None:
        """The class that is named. For an aim on 0 and 1, or false and true, that is not needed."""
        target = data.target
        if target.is_number:
            for name in ("positive", *_SHARES):
                if getattr(self, name) is not None:
                    raise RulebridgeError(
                        f"`{name}` needs classes, and {quote(target.name)} is a number",
                        "leave it out, or choose a target of classes",
                    )
            return None
        if (position := data.position_of(self.positive)) is not None:
            return target.classes[position]
        needed_by = [name for name in (*_SHARES, *_DIRECTIONS) if getattr(self, name)]
        if needed_by and set(target.classes) == {0, 1}:
            return target.classes[target.classes.index(1)]
        if needed_by:
            raise RulebridgeError(
                f"`{needed_by[0]}` needs a positive class",
                "name the class that the rules look for with `--positive` (in Python, `positive=`)",
            )
        return None


def require_possible(data: Dataset, aim: Aim) -> None:
    if aim.min_rows is not None and aim.min_rows > (rows := round(data.weights.sum())):
        raise RulebridgeError(
            f"`min_rows` is {aim.min_rows:,}, but the search has only {count(rows, 'row')}",
            "ask for fewer rows",
        )
    if aim.has_operating_point and len(data.target.classes) == 1:
        raise RulebridgeError(
            f"every row is {quote(aim.positive)}, so there is no operating point to choose",
            "add rows of the other classes",
        )


def _require_share(name: str, value: Any) -> None:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if value is not None and not (is_number and 0 < value <= 1):
        raise RulebridgeError(
            f"`{name}` cannot be {quote(value)}",
            "give a share above 0 and up to 1, like 0.05 for 5%",
        )


def _columns(names: Iterable[str], data: Dataset) -> Iterator[str]:
    """Those that rules can test, as the table spells them."""
    attributes = {attribute.name: attribute for attribute in data.attributes}
    for given in names:
        name = as_spelt(given, [*attributes, *data.left_out])
        if name not in attributes:
            continue
        if attributes[name].takes_direction:
            yield name
        elif len(attributes[name].values) != 1:
            raise RulebridgeError(
                f"column {quote(name)} has no order, so it has no direction",
                "a direction needs numbers, dates, true and false, or an ordered categorical",
            )


def as_spelt(name: str, columns: list[str]) -> str:
    """The column that an option names. A database may spell it in another letter case."""
    if name in columns:
        return name
    alike = [column for column in columns if column.casefold() == name.casefold()]
    if len(alike) != 1:
        raise RulebridgeError(
            f"there is no column {quote(name)} for the rules to use",
            suggest(name, columns, "columns"),
        )
    return alike[0]

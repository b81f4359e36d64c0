"""Adding up what rules do on a table, piece by piece, in memory that does not grow with it."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from numbers import Real
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rulebridge._support.diagnostics import RulebridgeError, log, quote, require_text
from rulebridge.model import ALL, Attribute, Kind, Model, Value, canonical
from rulebridge.model.scalars import parse_day_of_timestamp
from rulebridge.runtime.block import Mask
from rulebridge.runtime.decide import Positions, tally
from rulebridge.runtime.decisions import Decisions
from rulebridge.runtime.ranking import Ranking, row_weights
from rulebridge.runtime.residuals import Residuals
from rulebridge.runtime.truth import (
    as_classes,
    is_other_input,
    label_named,
    read_outcomes,
    unknown_labels,
)
from rulebridge.tables.columns import (
    Categories,
    Column,
    Floats,
    distinct_cells,
    is_missing,
    missing_in,
    read_column,
)
from rulebridge.tables.frames import series_of

#: Rows, or their weight, by the position of the deciding rule and by their label.
Tally = defaultdict[tuple[int, Value | None], float]
#: An input, and what is wrong with a cell of it.
Fault = tuple[str, Literal["missing", "unknown"]]

_MOST_GROUPS = 1000


@dataclass(frozen=True)
class Survey:
    """What is asked of a table."""

    model: Model
    #: The column of true outcomes, if there is one.
    target: str | None
    positive: object = None
    by: str | None = None
    max_shift: float | None = None
    #: False where only the tally is wanted.
    is_full: bool = True

    def __post_init__(self) -> None:
        require_text(by=self.by)
        limit = self.max_shift
        if limit is not None and (isinstance(limit, bool) or not _is_size(limit)):
            raise RulebridgeError(
                f"`max_shift` must be a number from 0 up, but is {quote(limit)}",
                "0.1 is a moderate shift, and 0.25 a large one",
            )
        if self.positive is not None:
            self.model.require_one_class("positive class")
        if self.target is not None and self.model.policy is ALL:
            self.model.require_one_class("scores against true classes")

    def on(self, has_column: Callable[[str], bool]) -> Self:
        """With the rules' own target, if no other is named and the table has that column."""
        name = self.model.name
        if self.target is not None or self.model.policy is ALL or is_other_input(self.model):
            return self
        if has_column(name):
            return replace(self, target=name)
        log.warning(
            f"the table has no column {quote(name)}, so there are no scores; "
            "`--target` names the true outcomes"
        )
        return self

    @property
    def columns(self) -> list[str]:
        """Those that it reads besides the inputs."""
        return [name for name in (self.target, self.by) if name is not None]

    @property
    def gives_numbers(self) -> bool:
        return self.model.target.is_number and self.model.policy is not ALL

    @cached_property
    def collecting(self) -> list[Model]:
        """The decisions under `sum` and `all`, such as the points of a scorecard."""
        if not self.is_full or self.model.is_classifier:
            return []
        return [own for own in self.model.chain.decisions if own.policy.is_collecting]

    @cached_property
    def ranked(self) -> tuple[Value, ...]:
        """The classes that may prove to be the positive one, if each row has its own probability.

        Where a row's probability is that of its rule, the tally is enough to rank the rows.
        """
        model = self.model
        by_row = model.probability is not None or model.policy_in_effect.is_weighted
        if not (self.is_full and self.target is not None and by_row and model.has_probabilities):
            return ()
        classes = model.target.classes
        stated = model.positive if self.positive is None else label_named(self.positive, classes)
        return classes if len(classes) == 2 else () if stated is None else (stated,)

    @cached_property
    def faults(self) -> list[Fault]:
        """Only an attribute that lists its values can have unknown ones."""
        names = list(self.model.inputs) if self.is_full else []
        faults: list[Fault] = [(name, "missing") for name in names]
        return faults + [(name, "unknown") for name in names if self.model.attribute[name].values]


def _is_size(value: object) -> bool:
    return isinstance(value, Real) and 0 <= float(value) < np.inf


@dataclass(frozen=True)
class Piece:
    """What the rules say of some rows. From a database, a row stands for `weights` equal ones."""

    size: int
    weights: Floats | None
    #: The deciding rule, unless the main decision is under `sum` or `all`.
    positions: Positions | None
    #: The answer, if it is a number.
    numbers: Floats | None
    #: For each of `Survey.collecting`, the rows on which each of its outcomes fires.
    fired: Mapping[str, list[Mask]]
    probabilities: Mapping[Value, Floats]
    #: How many of the rows that a row stands for have each fault.
    faults: Mapping[Fault, NDArray[Any]]
    #: The true outcomes as the table spells them.
    outcomes: Column | None
    groups: Categories | None

    @classmethod
    def of(
        cls,
        survey: Survey,
        decisions: Decisions,
        frame: pd.DataFrame,
        weights: Floats | None = None,
        faults: Mapping[Fault, NDArray[Any]] | None = None,
    ) -> Self:
        """`frame` has the survey's own columns. Unless `faults` are given, cells are looked at."""
        model, main = survey.model, survey.model.flat
        is_number = survey.gives_numbers
        sums = [own.name for own in survey.collecting]
        found = decisions.run([*sums, main.name]) if sums or is_number else None
        positions = None
        if not model.policy.is_collecting:
            positions = found.positions[main.name] if found else decisions.positions
        shares = decisions.probabilities() if survey.ranked else pd.DataFrame()
        if faults is None:
            faults = {fault: _rows_with(fault, decisions) for fault in survey.faults}
        return cls(
            len(frame),
            weights,
            positions,
            found.results[main.name] if found and is_number else None,
            {name: found.fired[name] for name in sums} if found else {},
            {c: shares.to_numpy()[:, model.target.classes.index(c)] for c in survey.ranked},
            faults,
            None if survey.target is None else read_outcomes(model, frame, survey.target),
            None if survey.by is None else _groups(frame, survey.by),
        )

    def take(self, rows: NDArray[np.intp]) -> "Piece":
        def part(whole: Any) -> Any:
            if isinstance(whole, Mapping):
                return {key: part(own) for key, own in whole.items()}
            if isinstance(whole, list):
                return list(map(part, whole))
            return None if whole is None else whole[rows]

        parts = {name: part(own) for name, own in vars(self).items() if name != "size"}
        return Piece(len(rows), **parts)

    def count(self, rows: Mask) -> float:
        return float(np.count_nonzero(rows) if self.weights is None else self.weights[rows].sum())


def _rows_with(fault: Fault, decisions: Decisions) -> Mask:
    name, kind = fault
    column = decisions.columns[name]
    if kind == "missing":
        return missing_in(column)
    assert isinstance(column, Categories)
    known = set(decisions.model.known_values[name])
    is_unknown = np.array([*(canonical(own) not in known for own in column.values), False])
    return is_unknown[column.codes] if is_unknown.any() else np.zeros(len(column), bool)


def _groups(frame: pd.DataFrame, name: str) -> Categories:
    """The column's values, with the month in place of a date."""
    series = series_of(frame, [name])[name]
    if series.dtype.kind == "M":  # nearly every timestamp differs, so their days are taken first
        days = np.asarray(read_column(series, Attribute(name, Kind.DATE)))
        series = pd.Series(days.astype("M8[D]").astype("M8[s]"))
    codes, cells = distinct_cells(series, name)
    values: Any = tuple(map(_group_of, cells))
    return Categories(codes, values).recoded(
        tuple(value for value in dict.fromkeys(values) if value is not None)
    )


def _group_of(cell: Any) -> Value | None:
    if is_missing(cell):
        return None
    cell = cell.item() if isinstance(cell, np.generic) else cell
    day = parse_day_of_timestamp(cell) if isinstance(cell, str) else cell
    if isinstance(day, date):
        return f"{day.year:04}-{day.month:02}"
    return canonical(cell) if isinstance(cell, str | int | float) else str(cell)


@dataclass
class Totals:
    """The sums over a table, or over one group of its rows."""

    survey: Survey
    rows: float = 0
    #: Under `sum` and `all`, it is empty. For a number target, it has no labels.
    tally: Tally = field(default_factory=lambda: Tally(int))
    fired: dict[str, Floats] = field(default_factory=dict)
    #: The same for the rows of each true label.
    fired_by_label: dict[tuple[str, Value], Floats] = field(default_factory=dict)
    faults: defaultdict[Fault, float] = field(default_factory=lambda: defaultdict(int))
    rankings: dict[Value, Ranking] = field(default_factory=dict)
    #: For a number target: the rows that have a true value, the answers alone, and the errors.
    measured: float = 0
    answers: Residuals = field(default_factory=Residuals)
    residuals: Residuals = field(default_factory=Residuals)
    #: For each outcome, its rows that have an error, and the sum of those and of their sizes.
    errors_by_rule: Any = 0
    #: The same sums for each value of the column `by`.
    groups: dict[Value | None, "Totals"] = field(default_factory=dict)

    def add(self, piece: Piece) -> None:
        self.rows += piece.size if piece.weights is None else piece.weights.sum()
        for name, masks in piece.fired.items():
            self.fired[name] = self.fired.get(name, 0) + np.array(list(map(piece.count, masks)))
        for fault, rows in piece.faults.items():
            self.faults[fault] += np.count_nonzero(rows) if rows.dtype == bool else rows.sum()
        if piece.positions is not None:
            self._add_labels(piece, piece.positions)
        if piece.numbers is not None:
            self._add_numbers(piece, piece.numbers)
        if piece.groups is not None:
            self._add_groups(replace(piece, groups=None), piece.groups)

    def _add_labels(self, piece: Piece, positions: Positions) -> None:
        model, target = self.survey.model, str(self.survey.target)
        truth = Categories(np.full(piece.size, -1, np.int8), ())
        if isinstance(piece.outcomes, Categories):
            truth = as_classes(model, piece.outcomes)
            # This refuses a column of measurements, which would otherwise fill the memory.
            present = (truth.values[code] for code in np.flatnonzero(truth.totals()))
            unknown_labels(model, target, [*present, *self.labels])
        labels = (None, *truth.values)
        totals = tally(model, positions, truth.codes + np.intp(1), len(labels), piece.weights)
        for position, code in np.argwhere(totals).tolist():
            self.tally[position, labels[code]] += totals[position, code].item()
        self._add_fired(piece, truth)
        for label, probabilities in piece.probabilities.items():
            weights = row_weights(piece.weights, piece.size) * ~truth.missing()
            ranking = Ranking.of(probabilities, truth.among([label]), weights)
            if label in self.rankings:
                ranking += self.rankings[label]
            self.rankings[label] = ranking

    def _add_fired(self, piece: Piece, truth: Categories) -> None:
        for code in np.flatnonzero(truth.totals()) if piece.fired else ():
            has_label = truth.codes == code
            for name, masks in piece.fired.items():
                rows = np.array([piece.count(mask & has_label) for mask in masks])
                key = name, truth.values[code]
                self.fired_by_label[key] = self.fired_by_label.get(key, 0) + rows

    def _add_numbers(self, piece: Piece, numbers: Floats) -> None:
        self.answers += Residuals.of(numbers, numbers, piece.weights)
        if not isinstance(truth := piece.outcomes, np.ndarray):
            return
        self.measured += piece.count(np.isfinite(truth))
        self.residuals += Residuals.of(numbers, truth, piece.weights)
        is_known = np.isfinite(numbers) & np.isfinite(truth)
        errors = np.subtract(numbers, truth, out=np.zeros(piece.size), where=is_known)
        terms = np.array([is_known, errors, np.abs(errors)])
        terms *= row_weights(piece.weights, piece.size)
        main = self.survey.model.flat
        if piece.positions is None:
            sums = np.array([terms @ mask for mask in piece.fired[main.name]]).reshape(-1, 3)
        else:
            by_rule = [np.bincount(piece.positions, own, len(main.rules) + 1) for own in terms]
            sums = np.array(by_rule).T[: len(main.outcomes)]
        self.errors_by_rule += sums

    def _add_groups(self, piece: Piece, groups: Categories) -> None:
        order = np.argsort(groups.codes, kind="stable")
        codes, starts = np.unique(groups.codes[order], return_index=True)
        values = [(*groups.values, None)[code] for code in codes[: _MOST_GROUPS + 1]]
        if len({*values, *self.groups}) > _MOST_GROUPS:
            raise RulebridgeError(
                f"column {quote(self.survey.by)} has more than {_MOST_GROUPS:,} different values",
                "group by a column of dates or of categories",
            )
        for value, rows in zip(values, np.split(order, starts[1:]), strict=False):
            self.groups.setdefault(value, Totals(self.survey)).add(piece.take(rows))

    @property
    def labels(self) -> set[Value]:
        """The true labels that occur."""
        return {label for _, label in self.tally if label is not None}

    def sorted_groups(self) -> list[tuple[Value | None, "Totals"]]:
        """By their value, with that of the missing cells last."""
        values = sorted(self.groups, key=lambda value: (value is None, str(value)))
        with suppress(TypeError):  # a column in memory may mix numbers and text
            values = sorted(values, key=lambda value: (value is None, value))
        return [(value, self.groups[value]) for value in values]

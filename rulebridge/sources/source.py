"""A table that stays where it is, and what is asked of it."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from rulebridge._support.diagnostics import RulebridgeError, free_name, log, quote
from rulebridge.model import Attribute, Kind, Model, Value
from rulebridge.runtime import Decisions
from rulebridge.runtime.in_memory import Answers
from rulebridge.runtime.inputs import InputCheck
from rulebridge.runtime.scores import Evaluation
from rulebridge.runtime.totals import Piece, Survey, Tally, Totals
from rulebridge.tables import limits
from rulebridge.tables.attributes import infer_attribute
from rulebridge.tables.columns import Categories, Floats, read_column
from rulebridge.tables.table_file import ColumnSelection, OpenTable

#: Row n, from 1, holds the ticket n * STEP % TICKETS, and a sample is the rows with low tickets.
#: With STEP / TICKETS at the golden ratio, they spread evenly over any stretch or cycle of rows.
TICKETS, STEP = 2**31 - 1, 1_327_217_885


class Stratum(NamedTuple):
    """The rows with one label."""

    label: Value | None
    rows: int
    #: How many have a valid weight, and how many one above 0.
    valid: int
    kept: int
    #: The sum of the weights above 0, and whether those are all whole numbers.
    total: float
    whole: bool


class TableSource(OpenTable):
    """The methods here fetch the table piece by piece. A database replaces them by queries."""

    #: Whether a column's cells decide its type, so that one word makes text of all its numbers.
    is_loose: ClassVar[bool] = False

    @abstractmethod
    def describe(self) -> list[str]:
        """A few lines on how the columns were read."""

    @abstractmethod
    def exceeds(self, rows: int) -> bool:
        """Whether the table has more rows than that."""

    @abstractmethod
    def pieces(self, selection: ColumnSelection) -> Iterator[pd.DataFrame]:
        """All rows, in at least one frame."""

    @abstractmethod
    def whole(self, selection: ColumnSelection) -> pd.DataFrame:
        """All rows in one frame, however many they are."""

    @abstractmethod
    def first_cells(self, name: str) -> pd.Series:
        """Enough of a column to tell classes from amounts, without a pass over the table."""

    @abstractmethod
    def strata(
        self, selection: ColumnSelection, target: str | None, weights: str | None
    ) -> Iterator[Stratum]:
        """Count the rows of each label, which may come more than once. With no target, it is 1."""

    @abstractmethod
    def draw(
        self,
        selection: ColumnSelection,
        target: str | None,
        weights: str | None,
        limits: Mapping[Value, int],
    ) -> pd.DataFrame:
        """The rows that weigh above 0, and whose ticket is below the limit for their label."""

    @abstractmethod
    def unlisted(
        self, selection: ColumnSelection, attributes: Sequence[Attribute]
    ) -> Iterator[pd.DataFrame]:
        """Frames of some of `attributes`, with at least all values that those do not list."""

    def read(self, selection: ColumnSelection) -> pd.DataFrame:
        most = limits.MAX_CELLS // max(len(selection.domains), 1)
        if self.exceeds(most):
            raise RulebridgeError(
                f"{self.path} has more than {most:,} rows, too many to read these columns whole",
                "choose rows with a query; `learn`, `predict` and `evaluate` take any size",
            )
        return self.whole(selection)

    def answers(self, model: Model, wanted: Answers) -> Any:
        """A series or frame with a row for each of the table's."""
        if wanted == "probabilities":
            model.require_one_class("probabilities")
        self.check_names(model)
        pieces = self.decisions(model, with_columns=needs_columns(model, wanted))
        return pd.concat([getattr(piece, wanted)() for piece in pieces], ignore_index=True)

    def scores(self, survey: Survey) -> Evaluation:
        self.check_names(survey.model)
        return Evaluation.of(self.totals(survey.on(self.has_column)))

    def has_column(self, name: str) -> bool:
        """In any letter case."""
        return name.casefold() in self._positions_in_any_case

    def decisions(self, model: Model, *, with_columns: bool = False) -> Iterator[Decisions]:
        """The decisions on each piece. Without `with_columns`, they may lack the rows' cells."""
        check = InputCheck(model, self.names, self.case)
        for frame in self.pieces(ColumnSelection.of(model)):
            decisions = Decisions.of_part(model, frame)
            check.add(decisions.columns)
            yield decisions
        check.finish()

    def check_inputs(self, model: Model) -> None:
        """Run an `InputCheck` on all rows."""
        for _ in self.decisions(model):
            pass

    def tally(self, model: Model, target: str, weights: str | None = None) -> Tally:
        """Count the rows by their deciding rule and their label."""
        return self.totals(Survey(model, target, is_full=False), weights).tally

    def totals(self, survey: Survey, weights: str | None = None) -> Totals:
        model, totals = survey.model, Totals(survey)
        check = InputCheck(model, self.names, self.case, survey.target)
        for frame in self.pieces(selection_for(survey, weights)):
            decisions = Decisions.of_part(model, frame)
            rows = None if weights is None else weights_in(frame, weights)
            piece = Piece.of(survey, decisions, frame, rows)
            if survey.target is not None and piece.outcomes is not None:
                check.add({survey.target: piece.outcomes, **decisions.columns})
            else:
                check.add(decisions.columns)
            totals.add(piece)
        check.finish()
        return totals


def selection_for(survey: Survey, weights: str | None = None) -> ColumnSelection:
    selection = ColumnSelection.of(survey.model, survey.target, weights)
    if survey.by is None or survey.by in selection.domains:
        return selection
    return ColumnSelection({**selection.domains, survey.by: None}, model=survey.model)


def categories_in(frame: pd.DataFrame, name: str) -> Categories:
    _, column = infer_attribute(name, frame[name], nominal=True)
    assert isinstance(column, Categories)
    return column


def weights_in(frame: pd.DataFrame, name: str) -> Floats:
    return np.asarray(read_column(frame[name], Attribute(name, Kind.NUMBER)))


def needs_columns(model: Model, wanted: Answers) -> bool:
    """Whether those answers take more than the deciding rule."""
    if wanted == "probabilities":
        return model.policy.is_weighted or model.probability is not None
    if wanted == "names":
        return model.policy.is_collecting
    return wanted != "labels" or not model.picks_a_class


def added_names(
    wanted: Iterable[str], taken: Iterable[str], fold: Callable[[str], str] = str
) -> list[str]:
    """Names for new columns beside those that are `taken`. Names that `fold` alike are the same."""
    wanted, in_table = list(wanted), set(map(fold, taken))
    names, used = [], set(in_table)
    for own in wanted:
        name = own
        if fold(own) in used:
            name += free_name(fold(own), used.union(map(fold, wanted))).removeprefix(fold(own))
            holder = "table" if fold(own) in in_table else "result"
            log.warning(f"the {holder} has a column {quote(own)}, so the new one is {quote(name)}")
        names.append(name)
        used.add(fold(name))
    return names

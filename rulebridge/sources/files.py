"""A file, or a folder or glob of files, read a part at a time by our own readers."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rulebridge.model import Attribute, Model, Value
from rulebridge.runtime.in_memory import Answers
from rulebridge.sources.source import (
    STEP,
    TICKETS,
    Stratum,
    TableSource,
    categories_in,
    weights_in,
)
from rulebridge.tables.arrow import as_text
from rulebridge.tables.columns import Categories, Floats
from rulebridge.tables.frames import stacked
from rulebridge.tables.limits import WEIGHT_LIMIT
from rulebridge.tables.table_file import ColumnSelection, TableFile, TablePart

#: A table of up to this many bytes is kept in memory between passes.
_HELD = 200_000_000
#: No more of a column's values than this are kept between parts.
_MANY_VALUES = 10_000


class Files(TableSource):
    is_loose = True

    def __init__(self, table: TableFile) -> None:
        self._table = table
        self.path, self.names, self.case = table.path, table.names, table.case
        #: All values of the columns that may be categories.
        self._values: dict[Any, pd.Series] = {}

    def describe(self) -> list[str]:
        return self._table.describe()

    def exceeds(self, rows: int) -> bool:
        if self._table.fits(_HELD):
            self._table.hold()
        return any(total > rows for total in accumulate(map(len, self._table.parts())))

    def pieces(self, selection: ColumnSelection) -> Iterator[pd.DataFrame]:
        parts = self._table.parts() if self._table.has_rows else [self._table]
        return (part.read(selection) for part in parts)

    def whole(self, selection: ColumnSelection) -> pd.DataFrame:
        if self._table.fits(_HELD):
            return self._table.read(selection)
        return stacked(list(self.pieces(selection)))

    def answers(self, model: Model, wanted: Answers) -> Any:
        """Totals and repeated headers keep their places, and get no answer."""
        answers = super().answers(model, wanted)
        is_case = self._table.is_case
        if is_case is None:
            return answers
        if isinstance(answers, pd.Series):
            return _with_gaps(answers, is_case)
        return pd.concat([_with_gaps(own, is_case) for _, own in answers.items()], axis=1)

    def first_cells(self, name: str) -> pd.Series:
        if not self._table.has_rows:
            return pd.Series([], name=name)
        texts = _spelled(next(self._table.parts()), name)
        return pd.Series(pd.arrays.ArrowExtensionArray(texts), name=name)

    def strata(
        self, selection: ColumnSelection, target: str | None, weights: str | None
    ) -> Iterator[Stratum]:
        # Rows are grouped by their label as it is spelled, since its type is not settled yet.
        waiting: list[tuple[TablePart, pd.DataFrame]] = []
        for part in self._table.survey(selection):
            groups = _groups(_spellings(part, target), _weights(part, selection, weights))
            first_rows = part.take(groups.pop("first").to_numpy())
            if len(groups) > _MANY_VALUES:  # they would fill the memory, and are soon refused
                yield from _strata(first_rows, groups, selection, target)
            else:
                waiting.append((first_rows, groups))
        for first_rows, groups in waiting:
            yield from _strata(first_rows, groups, selection, target)

    def draw(
        self,
        selection: ColumnSelection,
        target: str | None,
        weights: str | None,
        limits: Mapping[Value, int],
    ) -> pd.DataFrame:
        frames: list[pd.DataFrame] = []
        start = 1
        for part in self._table.parts():
            labels = _labels(part, selection, target)
            tickets = np.arange(start, start + len(part)) % TICKETS * STEP % TICKETS
            start += len(part)
            # The last limit is for the rows without a label, whose code is -1.
            limit_by_code = np.array([limits.get(label, 0) for label in labels.values] + [0])
            has_weight = _weights(part, selection, weights) > 0
            drawn = np.flatnonzero((tickets < limit_by_code[labels.codes]) & has_weight)
            frames.append(part.take(drawn).read(selection))
            if len(frames) == 1:
                self._values = {
                    name: cells.iloc[:0]
                    for name, cells in frames[0].to_dict("series").items()
                    if name != target and (cells.dtype.kind == "O" or name in selection.categories)
                }
            self._collect_values(part.read(selection.only(self._values)))
        return stacked(frames)

    def _collect_values(self, frame: pd.DataFrame) -> None:
        """Note the values on the way, so that `unlisted` needs no pass of its own."""
        for name in list(self._values):
            known = self._values.pop(name)
            with suppress(TypeError):  # lists have no hash
                values = pd.concat([known, frame[name].drop_duplicates()]).drop_duplicates()
                if len(values) <= _MANY_VALUES:
                    self._values[name] = values

    def unlisted(
        self, selection: ColumnSelection, attributes: Sequence[Attribute]
    ) -> Iterator[pd.DataFrame]:
        names = [attribute.name for attribute in attributes]
        yield from (self._values[name].to_frame(name) for name in names if name in self._values)
        if others := [name for name in names if name not in self._values]:
            yield from self.pieces(selection.only(others))


def as_source(table: TableFile | TableSource) -> TableSource:
    return Files(table) if isinstance(table, TableFile) else table


def _with_gaps(answers: pd.Series, is_case: np.ndarray) -> pd.Series:
    values = np.full(len(is_case), np.nan if answers.dtype.kind == "f" else None)
    values[is_case] = answers.to_numpy(values.dtype)
    return pd.Series(values, dtype=values.dtype, name=answers.name)


def _spellings(part: TablePart, target: str | None) -> np.ndarray:
    """A code for each row, which those share whose labels are spelled alike."""
    if target is None:
        return np.zeros(len(part), np.int8)
    return np.asarray(
        pc.dictionary_encode(_spelled(part, target), "encode").combine_chunks().indices
    )


def _spelled(part: TablePart, name: str) -> pa.ChunkedArray:
    return as_text(part.cells.columns[part.names.index(name)].cells)


def _labels(part: TablePart, selection: ColumnSelection, target: str | None) -> Categories:
    if target is None:
        return Categories(np.zeros(len(part), np.int8), (1,))
    return categories_in(part.read(selection.only([target])), target)


def _weights(part: TablePart, selection: ColumnSelection, name: str | None) -> Floats:
    if name is None:
        return np.ones(len(part))
    return weights_in(part.read(selection.only([name])), name)


def _groups(codes: np.ndarray, weights: Floats) -> pd.DataFrame:
    """For each code, its first row and the figures of a `Stratum`."""
    valid = (weights >= 0) & (weights < WEIGHT_LIMIT)
    kept = np.where(valid & (weights > 0), weights, np.nan)
    rows = {"row": np.arange(len(kept)), "valid": valid, "kept": kept, "whole": ~(kept % 1 > 0)}
    groups = pd.DataFrame(rows).groupby(codes)
    return groups.agg(
        first=("row", "min"),
        rows=("row", "size"),
        valid=("valid", "sum"),
        kept=("kept", "count"),
        total=("kept", "sum"),
        whole=("whole", "all"),
    )


def _strata(
    part: TablePart, groups: pd.DataFrame, selection: ColumnSelection, target: str | None
) -> Iterator[Stratum]:
    """`part` has a row for each of `groups`."""
    labels = _labels(part, selection, target)
    values = (*labels.values, None)
    for code, figures in zip(labels.codes, groups.itertuples(index=False), strict=True):
        yield Stratum(values[code], *figures)

"""Scanning and bisecting along many lines at once. A line is a row in which one input moves."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulebridge.analysis.crossings.gauges import Gauge
from rulebridge.analysis.crossings.sheet import Sheet, part_of
from rulebridge.model import Kind, Value
from rulebridge.tables.columns import Floats, as_float

Indexes = NDArray[np.signedinteger[Any]]

#: The numbers between this and 0 are passed over, since dividing by one soon overflows.
TINY = 1e-30
_TINY_RANK = np.float64(TINY).view(np.int64) - 1
#: Each run of the evaluator cuts a stretch into so many parts.
_PARTS = 16
_SIZES = np.outer(10.0 ** np.arange(-3, 10), [1, 3]).ravel()
_NUMBERS = np.concatenate([-_SIZES, [-1e15, 0, 1e15], _SIZES])
_DAYS = np.array([as_float(date(y, 1, 1)) for y in (1600, *range(1900, 2101, 10), 2400)])


def scan_points(
    sheet: Sheet, cells: Floats, column: int, constants: Iterable[Value] = ()
) -> Floats:
    """Values of all sizes for one input, with the constants and the row's cells of its kind."""
    kind = sheet.attributes[column].kind
    is_date = kind is Kind.DATE
    own = [as_float(value) for value in constants if isinstance(value, date) == is_date]
    own += [cell for cell, a in zip(cells, sheet.attributes, strict=True) if a.kind is kind]
    points = np.concatenate([_DAYS if is_date else _NUMBERS, own])
    return np.unique(points[np.isfinite(points)])


@dataclass(frozen=True)
class Lines:
    sheet: Sheet
    #: For each line: what is read, the row, and the column that moves.
    gauges: Sequence[Gauge]
    cells: Floats
    columns: Indexes

    @property
    def move_dates(self) -> NDArray[np.bool_]:
        return np.array([a.kind is Kind.DATE for a in self.sheet.attributes])[self.columns]

    def edges(
        self, points: Floats, rng: np.random.Generator | None = None
    ) -> tuple[Indexes, Floats, Floats]:
        """The lines, and the neighbouring values, at which a gauge's state changes.

        `points` has rising values for each line. With `rng`, just one stretch of each is searched.
        """
        states = self._states(np.arange(len(points)), points)
        changes = states[:, :-1] != states[:, 1:]
        if rng is not None:
            # Of the stretches in which a gauge jumps, those nearer the middle are more like data.
            offsets = np.abs(np.linspace(-1, 1, changes.shape[1]))
            scores = changes * (2 + rng.random(changes.shape) - offsets)
            changes &= scores == scores.max(axis=1, keepdims=True)
        lines, at = np.nonzero(changes)
        ends = points[lines, at + 1]
        below, above, state = self._narrowed(lines, points[lines, at], ends, states[lines, at])
        is_sign = np.array([gauge.is_sign for gauge in self.gauges])[lines]
        again = np.flatnonzero(is_sign & (state != states[lines, at + 1]))
        low, high, _ = self._narrowed(lines[again], above[again], ends[again], state[again])
        return np.append(lines, lines[again]), np.append(below, low), np.append(above, high)

    def _narrowed(
        self, lines: Indexes, low: Floats, high: Floats, state: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """Two neighbours of which just the lower has `state`, and the state of the higher."""
        is_day = self.move_dates[lines]
        start, stop = _ranks(low, is_day), _ranks(high, is_day)
        while (still := np.flatnonzero(stop - start > 1)).size:
            width = (stop - start)[still, None]
            steps = np.minimum(-(-width // _PARTS) * np.arange(_PARTS + 1), width)
            ranks = start[still, None] + steps
            states = self._states(lines[still], _values(ranks[:, 1:], is_day[still, None]))
            differs = states != state[still, None]
            differs[:, -1] = True
            first, each = differs.argmax(axis=1), np.arange(len(still))
            start[still], stop[still] = ranks[each, first], ranks[each, first + 1]
        above = _values(stop, is_day)
        return _values(start, is_day), above, self._states(lines, above[:, None])[:, 0]

    def _states(self, lines: Indexes, points: Floats) -> Floats:
        states, width = np.empty(points.size), points.shape[1]
        if not len(lines):
            return states.reshape(points.shape)
        cells = self.cells[lines].repeat(width, 0)
        cells[np.arange(len(cells)), self.columns[lines].repeat(width)] = points.ravel()
        gauges = [self.gauges[line] for line in lines.tolist()]
        starts = [i for i, gauge in enumerate(gauges) if i == 0 or gauge is not gauges[i - 1]]
        block = self.sheet.run(cells, {name for i in starts for name in gauges[i].uses})
        for start, stop in zip(starts, [*starts[1:], len(gauges)], strict=True):
            gauge, rows = gauges[start], slice(start * width, stop * width)
            states[rows] = gauge.states(part_of(block, gauge.uses, rows))
        return states.reshape(points.shape)


def points_around(lines: Lines) -> Floats:
    """For each line, values at ever greater distances on both sides of its present one."""
    present = np.nan_to_num(lines.cells[np.arange(len(lines.cells)), lines.columns])[:, None]
    scales = np.logspace(0, 1, 16)
    scales = np.concatenate([-scales[::-1], [0], scales])
    numbers = present + (1 + np.abs(present)) * scales**11 / 1000
    days = np.clip(present + np.round(scales**5 / 3), as_float(date.min), as_float(date.max))
    return np.where(lines.move_dates[:, None], days, numbers)


def _ranks(values: Floats, is_day: NDArray[np.bool_]) -> Indexes:
    """Whole numbers in the order of the values, which differ by 1 for neighbours."""
    sizes = np.maximum(np.abs(values).view(np.int64) - _TINY_RANK, 0)
    days = np.where(is_day, values, 0).astype(np.int64)
    return np.where(is_day, days, np.where(values < 0, -sizes, sizes))


def _values(ranks: Indexes, is_day: NDArray[np.bool_]) -> Floats:
    sizes = (np.abs(ranks) + _TINY_RANK).view(np.float64)
    return np.where(is_day, ranks, np.sign(ranks) * sizes)

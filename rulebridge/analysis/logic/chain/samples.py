"""Real rows of inputs, with every step worked out by the evaluator."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import date
from functools import cached_property
from itertools import product
from operator import ne
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulebridge.analysis.logic.chain.network import Key, Network, Side
from rulebridge.analysis.logic.chain.ties import Ties
from rulebridge.model import (
    Attribute,
    Domain,
    Kind,
    Let,
    Model,
    TextMatch,
    TextTest,
    Value,
    canonical,
)
from rulebridge.model.formulas import Day, Formula, Number, parts_of
from rulebridge.runtime.block import Block, Mask
from rulebridge.runtime.results import Results, results_of
from rulebridge.runtime.steps import run_steps
from rulebridge.tables.columns import Categories, Column, Floats, as_float, values_of

#: A line for each input and a column for each row. Text and truths are positions in a `Stock`.
Grid = Floats

_ROUND_NUMBERS = [digit * 10.0**power for power in range(7) for digit in (1, 2, 3, 5, 8)]
_NUMBERS = [0, 0.01, 0.1, 0.25, 0.5, 0.75, 1.5, 2.5, 4, 7, 12, 1e9, *_ROUND_NUMBERS]
_DAYS = [0, 1, 7, 31, 100, *(round(365.25 * years) for years in (1, 2, 5, 10, 20, 30, 50, 80))]
_MOST_TEXTS = 400


class Stock:
    """The values that are tried for one input, the cell of each, and how likely each is drawn."""

    def __init__(self, network: Network, ties: Ties, key: Key, constants: list[Value]) -> None:
        self.axis = axis = network.axes[key]
        self.domain = axis.attribute.domain
        self.is_measured = self.domain in (Domain.NUMBER, Domain.DATE)
        #: Whether any value between two of its values is as good as those.
        self.is_continuous = axis.attribute.kind in (Kind.NUMBER, Kind.DATE)
        examples = [cell.example for cell in axis.cells]
        self.texts: tuple[Value, ...] = ()
        if self.is_measured:
            self.values = self._measures(examples, constants)
            self.cells = np.searchsorted(network.rulers[key].highs, self.values)
        else:
            more = (
                _texts(ties.text_tests.get(key, {}).values()) if self.domain is Domain.TEXT else ()
            )
            self.texts = tuple(dict.fromkeys([*examples, *more]))
            self.values = np.arange(len(self.texts), dtype=float)
            self.cells = np.array([axis.cell_of(text) for text in self.texts])
        self.weights = np.bincount(self.cells)[self.cells] ** -0.5
        if axis.attribute.values:
            self.weights[~np.isin(self.cells, list(axis.named))] *= 0.05
        if self.domain is Domain.NUMBER:
            self.weights[self.values < 0] *= 0.15
        # Last comes the missing value.
        self.values = np.append(self.values, np.nan)
        self.cells = np.append(self.cells, -1)
        self.weights = np.append(self.weights, 0.06 * self.weights.sum())

    def _measures(self, examples: list[Value], constants: list[Value]) -> Floats:
        own = np.array([as_float(example) for example in examples])
        is_date = self.domain is Domain.DATE
        near = [as_float(value) for value in constants if isinstance(value, date) == is_date]
        if is_date:
            anchors = np.array([*own, *near, as_float(date(2020, 2, 29))])
            days = np.add.outer(anchors, np.array([*_DAYS, *(-day for day in _DAYS)]))
            return np.unique(days.clip(as_float(date.min), as_float(date.max)))
        usual = np.array([*_NUMBERS, *near])
        steps = np.add.outer(own, np.array([-1, -0.5, -0.01, 0, 0.01, 0.5, 1])).round(9)
        found = np.unique(np.concatenate([own, steps.ravel(), usual, -usual])) + 0.0
        return np.asarray(found[np.isfinite(found)])

    def drawn(self, random: np.random.Generator, size: int, allowed: Any = True) -> Floats:
        """`allowed` may have a weight for each value."""
        weights = self.weights * allowed
        weights = weights if weights.any() else self.weights
        return np.asarray(random.choice(self.values, size, p=weights / weights.sum()))

    def column(self, line: Floats) -> Column:
        if self.is_measured:
            return line
        return Categories(np.nan_to_num(line, nan=-1).astype(np.intp), self.texts)


def stocks_of(network: Network, ties: Ties) -> dict[Key, Stock]:
    """The constants of formulas, and their thresholds, may be worth trying for any input."""
    constants: list[Value] = []
    for side in network.sides:
        for step in side.steps:
            if isinstance(step, Let) and isinstance(step.definition, Formula):
                parts = parts_of(step.definition)
                constants += (part.value for part in parts if isinstance(part, Number | Day))
                if side.key[step.name] in network.rulers:
                    constants += network.axes[side.key[step.name]].position
    constants = list(dict.fromkeys(constants))[:100]
    return {key: Stock(network, ties, key, constants) for key in network.inputs.values()}


def _texts(tests: Collection[TextTest]) -> Iterator[str]:
    """Text that passes none of the tests, one of them, or several."""
    yield from ("another", "?")
    parts = {m: [test.text for test in tests if test.match is m] for m in TextMatch}
    inner = parts[TextMatch.CONTAINS]
    middles = ["x", *inner, *(f"{a} {b}" for a in inner for b in inner if a < b), " ".join(inner)]
    yield from (f"x{test.text}x" for test in tests)
    ends = (["", *parts[match]] for match in (TextMatch.STARTS, TextMatch.ENDS))
    for (middle, start, end), _ in zip(product(middles, *ends), range(_MOST_TEXTS), strict=False):
        yield start + middle + end or "x"


class Sample:
    """Some rows. Only the steps that the `wanted` values need are run, or by default all."""

    def __init__(
        self,
        network: Network,
        stocks: Mapping[Key, Stock],
        grid: Grid,
        wanted: Collection[Key] | None = None,
    ) -> None:
        self._network, self._stocks, self.grid, self.size = network, stocks, grid, grid.shape[1]
        self.columns: dict[Key, Any] = {
            key: stock.column(line) for (key, stock), line in zip(stocks.items(), grid, strict=True)
        }
        #: For each rule base, its columns and results by its own names.
        self.results = [self._run(side, wanted) for side in network.sides]
        for side, results in zip(network.sides, self.results, strict=True):
            for name, column in results.items():
                self.columns.setdefault(side.key[name], column)
        self._cells: dict[Key, NDArray[Any]] = {}
        #: For a variable of the circuit, a bit for each row on which it holds.
        self.bits: dict[int, int] = {}

    def _run(self, side: Side, wanted: Collection[Key] | None) -> dict[str, Any]:
        def lacks(name: str) -> bool:
            return wanted is None or side.key[name] in wanted

        columns = {name: self._read(side.model, name) for name in side.model.inputs}
        added = [let for let in side.added if lacks(let.name)]
        names = [*filter(lacks, side.chain.giver), *(name for let in added for name in let.uses)]
        results = {**columns, **run_steps(side.chain, columns, self.size, names).results}
        block = Block(results, self.size, {})
        with np.errstate(all="ignore"):
            for let in added:
                assert isinstance(let.definition, Formula)
                results[let.name] = np.zeros(self.size) + block.value(let.definition)
        return results

    def _read(self, model: Model, name: str) -> Column:
        """Numbers are categories to a rule base that lists them."""
        column: Column = self.columns[self._network.inputs[name]]
        if isinstance(column, Categories) or model.attribute[name].kind in (Kind.NUMBER, Kind.DATE):
            return column
        values = np.unique(column[~np.isnan(column)])
        codes = np.where(np.isnan(column), -1, np.searchsorted(values, column))
        return Categories(codes, tuple(map(canonical, values.tolist())))

    def numbers(self, key: Key) -> Floats:
        """The values of an axis of numbers or dates."""
        column = self.columns[key]
        if isinstance(column, Categories):
            return np.array([*map(as_float, column.values), np.nan]).take(column.codes)
        return np.asarray(column)

    def cells(self, key: Key) -> NDArray[Any]:
        """Each row's cell, or -1 where the value is missing."""
        if key not in self._cells:
            if key in self._network.rulers:
                numbers = self.numbers(key)
                found = np.searchsorted(self._network.rulers[key].highs, numbers)
                self._cells[key] = np.where(np.isnan(numbers), -1, found)
            else:
                column, axis = self.columns[key], self._network.axes[key]
                self._cells[key] = np.array([*map(axis.cell_of, column.values), -1])[column.codes]
        return self._cells[key]

    def row(self, index: int) -> dict[str, Value | None]:
        return {
            name: values_of(self.columns[key][index : index + 1], self._stocks[key].domain)[0]
            for name, key in self._network.inputs.items()
        }

    @cached_property
    def negatives(self) -> Floats:
        """A price for each row's results that are below zero, as an age or a ratio seldom is."""
        axes = self._network.axes
        numbers = (key for key in axes if axes[key].attribute.kind is Kind.NUMBER)
        below = (self.numbers(key) < 0 for key in numbers if key not in self._stocks)
        return np.asarray(4 * sum(below, np.zeros(self.size)), float)

    @cached_property
    def oddities(self) -> Floats:
        """For each input and row, how hard its value is to read or to believe."""
        found = np.zeros(self.grid.shape)
        for own, line, (key, stock) in zip(found, self.grid, self._stocks.items(), strict=True):
            own += 100 * np.isnan(line)
            if stock.axis.attribute.values:
                own += 50 * ~np.isin(self.cells(key), [-1, *stock.axis.named])
            elif stock.domain is Domain.NUMBER:
                own += 8 * (line < 0) + 2 * (line == 0) + 4 * (np.abs(line) > 1e6)
                with np.errstate(all="ignore"):
                    own += sum(
                        np.abs(line.round(digits) - line) > 0 for digits in (-1, 0, 1, 2, 4, 8)
                    )
            elif stock.domain is Domain.DATE:
                own += np.nan_to_num(np.abs(line - as_float(date(2010, 1, 1)))) / 10_000
            else:
                own += np.nan_to_num(line) >= len(stock.axis.cells)
        return found


def differing(old: Results, new: Results, attributes: Sequence[Attribute]) -> Mask:
    """The rows on which two results, which have these two attributes, are not the same."""
    first, second = attributes
    if (
        isinstance(old, np.ndarray)
        and isinstance(new, np.ndarray)
        and first.domain is second.domain
    ):
        return np.asarray((old != new) & ~(np.isnan(old) & np.isnan(new)))
    return np.array(list(map(ne, results_of(old, first), results_of(new, second))), bool)

"""Many made-up rows as one array of doubles, which a search can copy and change cheaply."""

from collections.abc import Collection, Iterable, Sequence
from datetime import date
from typing import cast

import numpy as np

from rulebridge.analysis.crossings.values import is_continuous
from rulebridge.model import Domain, Kind, Model, Row, Value, canonical
from rulebridge.runtime.block import Block
from rulebridge.runtime.steps import run_steps
from rulebridge.tables.columns import EPOCH, Categories, Column, Floats, as_float


class Sheet:
    """The cells have a column for each input. A cell is a number, a day or a code, or else NaN.

    Columns of one domain share their codes, so a cell may be copied from one to another.
    """

    def __init__(self, model: Model) -> None:
        self.model, self.chain = model, model.chain
        self.attributes = [model.attribute[name] for name in model.inputs]
        self.position = {name: position for position, name in enumerate(model.inputs)}
        self._values: dict[Domain, list[Value]] = {domain: [] for domain in Domain}
        self._codes: dict[tuple[Domain, Value], int] = {}
        self._inputs = {name: frozenset([name]) for name in model.inputs}
        for step in self.chain.steps:
            inputs = self.inputs_of(step.uses)
            self._inputs |= {given.name: inputs for given in step.gives}

    def inputs_of(self, names: Iterable[str]) -> frozenset[str]:
        """As `Chain.inputs_of`, without a walk along the chain for each question."""
        return frozenset[str]().union(*(self._inputs[name] for name in names))

    def cell(self, name: str, value: Value | None) -> float:
        if value is None or value != value or value == "":
            return np.nan
        attribute = self.model.attribute[name]
        if is_continuous(attribute):
            return as_float(value)
        key, values = (attribute.domain, value), self._values[attribute.domain]
        if key not in self._codes:
            self._codes[key] = len(values)
            values.append(value)
        return self._codes[key]

    def value(self, name: str, cell: float) -> Value:
        """Of a cell that is not missing."""
        attribute = self.model.attribute[name]
        if attribute.kind is Kind.DATE:
            return date.fromordinal(int(cell) + EPOCH)
        if attribute.kind is Kind.NUMBER:
            return canonical(cell)
        return self._values[attribute.domain][int(cell)]

    def encoded(self, rows: Sequence[Row]) -> Floats:
        cells = [[self.cell(name, row.get(name)) for name in self.position] for row in rows]
        return np.array(cells, float).reshape(len(rows), len(self.position))

    def rows(self, cells: Floats) -> list[Row]:
        return [
            {
                name: None if cell != cell else self.value(name, cell)
                for name, cell in zip(self.position, row, strict=True)
            }
            for row in cells.tolist()
        ]

    def columns(self, cells: Floats) -> dict[str, Column]:
        columns: dict[str, Column] = {}
        for attribute, own in zip(self.attributes, cells.T, strict=True):
            if is_continuous(attribute):
                columns[attribute.name] = np.ascontiguousarray(own)
            else:
                codes = np.where(np.isnan(own), -1, own).astype(np.int32)
                columns[attribute.name] = Categories(codes, tuple(self._values[attribute.domain]))
        return columns

    def run(self, cells: Floats, wanted: Collection[str]) -> Block:
        """The inputs, and the `wanted` keys of the chain."""
        columns = self.columns(cells)
        results = run_steps(self.chain, columns, len(cells), wanted).results
        return Block(columns | results, len(cells), {})


def part_of(block: Block, names: Iterable[str], rows: slice) -> Block:
    """Some rows of some columns, none of which holds lists."""
    columns = {name: cast(Floats, block.columns[name])[rows] for name in names}
    return Block(columns, rows.stop - rows.start, {})

"""A condition as the cells of a row."""

from collections.abc import Iterator
from dataclasses import replace

from rulebridge.formats.writing.grid import Cell, GridRow, grid_row
from rulebridge.formats.xlsx.cell_conditions import CellWriter, spell_weight
from rulebridge.formats.xlsx.cells import fold, spell_rule_text
from rulebridge.language import print_condition
from rulebridge.model import (
    And,
    Condition,
    Gap,
    Like,
    Model,
    Or,
    Trait,
    all_of,
    normalise,
    similarity,
    values_in,
)
from rulebridge.model.tidy import plainest, written


class Conditions:
    """Spells a condition as a cell for each attribute, and rule text for what fits none."""

    def __init__(self, model: Model) -> None:
        self._attributes = model.attribute
        names = set(map(fold, model.attribute))
        self._writers = {a.name: CellWriter(a, names) for a in model.attributes}
        self._positions = {name: position for position, name in enumerate(model.attribute)}

    def row(self, condition: Condition | Like) -> tuple[dict[str, str], str]:
        cells, rest = (
            self._like(condition) if isinstance(condition, Like) else self._plain(condition)
        )
        return cells, spell_rule_text(rest)

    def _plain(self, condition: Condition) -> tuple[dict[str, str], str]:
        # What fits no cell stays as the expert wrote it, not in normal form.
        fitting, rest = [], []
        for part in _conjuncts(condition):
            if self._fitted(part):
                fitting.append(part)
            else:
                rest.append(part)
        row = grid_row(normalise(all_of(fitting), self._attributes))
        if row.remainder is not None:
            rest += _conjuncts(written(row.remainder, self._attributes))
        cells = {name: self._spell(cell) for name, cell in row.cells.items()}
        return cells, print_condition(all_of(rest), self._attributes) if rest else ""

    def _like(self, like: Like) -> tuple[dict[str, str], str]:
        """Cells are read in declared order, and then the rest.

        A sum of three or more fractions may round differently in another order. There the cells
        stop at the first member that is out of order.
        """
        terms = similarity(like, self._attributes).terms
        costs = (cost for term in terms for _, cost in term.cases)
        keep_order = len(terms) > 2 and any(isinstance(c, Gap) or c % 1 for c in costs)
        cells: dict[str, str] = {}
        rest: list[Trait] = []
        reached = -1
        for trait in like.traits:
            cell, position = self._member(trait), self._positions[trait.attribute]
            if keep_order and trait.weight is not None:
                cell = cell if position > reached else None
                reached = position if cell else len(self._positions)
            if cell:
                cells[trait.attribute] = self._spell(cell) + spell_weight(trait.weight)
            else:
                rest.append(trait)
        text = print_condition(Like(tuple(rest)), self._attributes)
        return cells, text.removeprefix("like (").removesuffix(") by 1")

    def _member(self, trait: Trait) -> Cell | None:
        """Its cell, if that keeps not only what the member allows but its distances too."""
        if (row := self._fitted(trait.condition)) is None:
            return None
        cell = row.cells[trait.attribute]
        shown = replace(trait, condition=cell[0] if len(cell) == 1 else Or(cell))
        before, after = (similarity(Like((t,)), self._attributes) for t in (trait, shown))
        return cell if before == after else None

    def _fitted(self, condition: Condition) -> GridRow | None:
        row = grid_row(normalise(condition, self._attributes))
        # In normal form `!= true` is `= false`, which the attribute may not list.
        listed = all(
            value in (self._attributes[name].values or [value])
            for name, cell in row.cells.items()
            for test in cell
            for value in values_in(test)
            if isinstance(value, bool)
        )
        return row if row.remainder is None and listed else None

    def _spell(self, cell: Cell) -> str:
        tests = [plainest(test, self._attributes) for test in cell]
        return self._writers[cell[0].attribute].spell(tests)


def _conjuncts(condition: Condition) -> Iterator[Condition]:
    if isinstance(condition, And):
        for part in condition.parts:
            yield from _conjuncts(part)
    else:
        yield condition

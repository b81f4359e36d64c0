"""A solver that learns arithmetic as it goes.

Where a solution puts a formula in a cell that its operands cannot reach, a clause says so, and the
solver tries again. Only the clauses that some question needs are ever written.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property

from rulebridge.analysis.logic.chain.intervals import MISSING, Interval
from rulebridge.analysis.logic.circuit import TRUE, Circuit, Lit
from rulebridge.analysis.logic.space import Axis
from rulebridge.model import Domain
from rulebridge.tables.columns import as_float

_MOST_ROUNDS = 60


class Ruler:
    """The exact ends of the cells of an axis of numbers, dates or truths."""

    def __init__(self, axis: Axis) -> None:
        self.axis = axis
        named = {cell: as_float(value) for cell, value in axis.named.items()}
        is_date = axis.attribute.domain is Domain.DATE
        least, most = (as_float(date.min), as_float(date.max)) if is_date else (-math.inf, math.inf)

        def end(cell: int, step: int, last: float) -> float:
            if cell in named or cell + step not in named:
                return named.get(cell, last)
            return (
                named[cell + step] - step if is_date else math.nextafter(named[cell + step], -last)
            )

        self.lows = [end(cell, -1, least) for cell in range(len(axis.cells))]
        self.highs = [end(cell, 1, most) for cell in range(len(axis.cells))]

    def cells_of(self, interval: Interval) -> range:
        """Those that the interval touches."""
        return range(bisect_left(self.highs, interval.low), bisect_right(self.lows, interval.high))

    def loosenings(self) -> Iterator[tuple[Interval, list[Lit]]]:
        """Bounds that hold in the last solution, each with the literals that say so.

        The loosest come first, and the last is the solution's own cell.
        """
        axis, last = self.axis, len(self.lows) - 1
        yield Interval(self.lows[0], self.highs[-1], True), []
        if (cell := axis.solved()) is None:
            yield MISSING, [-axis.present]
            return
        for first, final in ((0, last), (0, cell), (cell, last), (cell, cell)):
            bounds = Interval(self.lows[first], self.highs[final])
            yield bounds, axis.within(range(first, final + 1))


@dataclass
class Computed:
    """A result, and how bounds on its operands bound it wherever `guard` holds."""

    result: Ruler
    operands: Sequence[Ruler]
    bounds: Callable[[Sequence[Interval]], Interval]
    guard: Lit = TRUE

    @cached_property
    def _passed(self) -> set[tuple[int | None, ...]]:
        """The cells, of the result and the operands, against which there is nothing to say."""
        return set()

    def lemma(self) -> list[Lit] | None:
        """A clause that every real row satisfies, and the last solution does not."""
        cells = tuple(ruler.axis.solved() for ruler in (self.result, *self.operands))
        if cells in self._passed:
            return None
        options = [list(ruler.loosenings()) for ruler in self.operands]
        chosen = [own[-1] for own in options]

        def objection(premises: list[tuple[Interval, list[Lit]]]) -> list[Lit] | None:
            return self._objection(cells[0], self.bounds([bounds for bounds, _ in premises]))

        if objection(chosen) is None:
            self._passed.add(cells)
            return None
        for index, own in enumerate(options):
            trials = ([*chosen[:index], looser, *chosen[index + 1 :]] for looser in own)
            chosen = next(trial for trial in trials if objection(trial) is not None)
        premises = [self.guard, *(literal for _, own in chosen for literal in own)]
        return [*(-literal for literal in premises), *(objection(chosen) or ())]

    def _objection(self, cell: int | None, bounds: Interval) -> list[Lit] | None:
        """If the bounds rule out the result's cell: literals of which one holds within them."""
        axis = self.result.axis
        if cell is None:
            return None if bounds.may_be_missing else [axis.present]
        if bounds.is_empty:
            return [-axis.present]
        reached = self.result.cells_of(bounds)
        if cell < reached.start:
            return [-axis.present, axis.from_cell[reached.start]]
        return [-axis.from_cell[reached.stop]] if cell >= reached.stop else None


class LearningCircuit(Circuit):
    def __init__(self) -> None:
        super().__init__()
        self.computed: list[Computed] = []
        self._definitions: dict[Lit, object] = {}

    def possible(self, assumptions: Iterable[Lit]) -> bool | None:
        """False is a proof. True says only that no objection to some solution was found."""
        assumed = list(assumptions)
        earlier = self._solution
        for _ in range(_MOST_ROUNDS if self.computed else 0):
            if not (found := super().possible(assumed)):
                return found
            self._solution = self._solver.get_model()
            lemmas = [own.lemma() for own in self.computed if self.value(own.guard)]
            self._solution = earlier
            if not any(lemmas):
                return True
            for lemma in filter(None, lemmas):
                self.require(*lemma)
        return super().possible(assumed)

    def witness(self, literals: Iterable[Lit]) -> Lit:
        """As a gate, so that its value on a real row can be worked out."""
        return self.any_of(literals)

    def gate(self, variable: Lit) -> frozenset[Lit] | tuple[Lit, ...] | None:
        """The parts of an `all_of`, the three of a `choice`, or None if it is no gate."""
        if len(self._definitions) < len(self._gates):
            for parts, gate in reversed(self._gates.items()):
                if gate in self._definitions:
                    break
                self._definitions[gate] = parts
        found = self._definitions.get(variable)
        return found if isinstance(found, frozenset | tuple) else None

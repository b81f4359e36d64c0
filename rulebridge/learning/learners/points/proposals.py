"""The terms that are worth an exact trial, given the chosen ones and their residuals."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rulebridge.learning.learners.points.grid import Form, Grid, Literal, Literals, Singles, Term
from rulebridge.learning.learners.points.scans import (
    BY_MISSING,
    CURVE,
    SLOPE,
    best_splits,
    histograms,
)
from rulebridge.tables.columns import Floats

#: So many times in a round, each column's best new cut is taken as made, and the next is sought.
_CUTS_IN_A_ROUND = 3
#: The most tests that a round proposes by themselves, and the most that it adds to terms.
_SINGLE_TESTS, _EXTENSIONS = 30, 40
#: The first round starts from halves of so many columns.
_HALVED = 16


@dataclass(frozen=True)
class Residuals:
    """What is left to explain. `roots` are the square roots of the rows' weights."""

    pulls: Floats
    roots: Singles
    ridge: float
    #: A proposal must promise this many nats.
    least_gain: float


class Proposer:
    def __init__(self, grid: Grid, max_conditions: int, min_rows: float) -> None:
        self._grid, self._max_conditions, self._min_rows = grid, max_conditions, min_rows
        self._no_walls = np.zeros(grid.starts[-1], bool)

    def parents(self, chosen: list[Term]) -> list[Term]:
        """The terms to which a test may be added. The first is the constant."""
        parents = [Term(())]
        if not chosen:  # or else two columns that tell nothing by themselves would never be joined
            parents += self._halves()
        for term in chosen:
            parents.append(term)
            for literal in term.literals:
                others = _without(term.literals, literal)
                parents.append(Term(others or (literal.opposite,), term.linear))
        short = (own for own in parents if len(own.literals) < self._max_conditions)
        return list(dict.fromkeys(short))

    def _halves(self) -> Iterator[Term]:
        """For the first columns, the rows up to the middle bin, or those of the first category."""
        for column, bins in enumerate(self._grid.columns[:_HALVED]):
            if bins.size > 1 and bins.is_ordered:
                yield Term((Literal(column, Form.AT_MOST, (bins.size // 2 - 1,)),))
            elif bins.size > 1:
                yield Term((self._set(column, [0], Form.IN),))

    def proposals(
        self, chosen: list[Term], parents: list[Term], values: Singles, left: Residuals
    ) -> Iterator[Term]:
        """`values` has a row for each of the `parents`."""
        grid = self._grid
        rows = grid.data.observations
        sums = histograms(grid.codes_by_row, grid.starts, values, left.pulls, rows)
        yield from self._single_tests(chosen, sums[:1], left)
        yield from self._extensions(parents[1:], sums[1:], left)
        for term in chosen:
            yield from self._neighbours(term, sums[0])

    def _splits(self, sums: Floats, walls: np.ndarray, left: Residuals) -> tuple[np.ndarray, ...]:
        grid = self._grid
        return best_splits(sums, grid.starts, grid.is_ordered, walls, left.ridge, self._min_rows)

    def _single_tests(self, chosen: list[Term], sums: Floats, left: Residuals) -> Iterator[Term]:
        grid, walls = self._grid, self._no_walls.copy()
        for term in chosen:
            if len(term.literals) == 1 and term.literals[0].is_cut and term.linear is None:
                walls[grid.starts[term.literals[0].column] + term.literals[0].bins[0]] = True
        found: dict[Literal, float] = {}
        for _ in range(_CUTS_IN_A_ROUND):
            (gains,), (places,), (order,) = self._splits(sums, walls, left)
            for column in _best(gains, _SINGLE_TESTS, left.least_gain):
                found[self._literal(column, int(places[column]), order)] = gains[column]
                if grid.is_ordered[column] and places[column] != BY_MISSING:
                    walls[grid.starts[column] + places[column]] = True
        for literal in sorted(found, key=found.__getitem__, reverse=True)[:_SINGLE_TESTS]:
            yield Term((literal,))
            yield Term((literal.opposite,))

    def _extensions(self, parents: list[Term], sums: Floats, left: Residuals) -> Iterator[Term]:
        gains, places, orders = self._splits(sums, self._no_walls, left)
        for index in _best(gains.ravel(), _EXTENSIONS, 2 * left.least_gain):
            row, column = divmod(index, gains.shape[1])
            parent = parents[row]
            literal = self._literal(column, int(places[row, column]), orders[row])
            for side in (literal, literal.opposite):
                yield Term(_joined(parent.literals, side), parent.linear)

    def _neighbours(self, term: Term, sums: Floats) -> Iterator[Term]:
        """The term with one test less, with a cut moved, or with a set changed by one value."""
        for literal in term.literals:
            others = _without(term.literals, literal)
            yield Term(others, term.linear)
            if literal.is_cut:
                for cut in (literal.bins[0] - 1, literal.bins[0] + 1):
                    if 0 <= cut < self._grid.columns[literal.column].size - 1:
                        yield Term(_joined(others, literal._replace(bins=(cut,))), term.linear)
            elif literal.bins and not others and term.linear is None:
                yield from (Term((own,)) for own in self._other_sets(literal, sums))
        if term.linear is not None:
            yield Term(term.literals)

    def _other_sets(self, literal: Literal, sums: Floats) -> Iterator[Literal]:
        """With the value that has the highest residuals moved in or out, or the lowest."""
        start, bins = self._grid.starts[literal.column], self._grid.columns[literal.column]
        own = sums[start : start + bins.size]
        pulls = own[:, SLOPE] / np.sqrt(own[:, CURVE] + 1)
        for moved in (int(pulls.argmax()), int(pulls.argmin())):
            listed = sorted({*literal.bins} ^ {moved})
            if 0 < len(listed) < bins.size:
                yield self._set(literal.column, listed, literal.form)

    def _literal(self, column: int, place: int, orders: np.ndarray) -> Literal:
        if place == BY_MISSING:
            return Literal(column, Form.MISSING)
        if self._grid.columns[column].is_ordered:
            return Literal(column, Form.AT_MOST, (place,))
        start = self._grid.starts[column]
        return self._set(column, sorted(orders[start : start + place + 1].tolist()), Form.IN)

    def _set(self, column: int, listed: list[int], form: Form) -> Literal:
        """The same test with the shorter list of values, which must not have the rare ones."""
        bins = self._grid.columns[column]
        others = sorted(set(range(bins.size)).difference(listed))
        if bins.tops[-1] < 0:
            turned = listed[-1] == bins.size - 1
        else:
            turned = (len(others), others) < (len(listed), listed)
        literal = Literal(column, form, tuple(others if turned else listed))
        return literal.opposite if turned else literal


def _best(gains: Floats, most: int, least: float) -> list[int]:
    order = np.argsort(-gains, kind="stable")[:most]
    return [int(index) for index in order[gains[order] > least]]


def _without(literals: Literals, literal: Literal) -> Literals:
    return tuple(other for other in literals if other != literal)


def _joined(literals: Literals, new: Literal) -> Literals:
    """The new test takes the place of one on its column, unless the two make a range."""
    kept = (
        old
        for old in literals
        if old.column != new.column or (old.is_cut and new.is_cut and old.form != new.form)
    )
    return tuple(sorted((*kept, new)))

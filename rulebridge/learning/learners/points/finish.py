"""From the search's terms to rules on all rows: exact thresholds, and final coefficients."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from rulebridge.learning.learners.points.grid import Form, Grid, Line, Literal, Literals, Mask, Term
from rulebridge.learning.learners.points.losses import Loss
from rulebridge.learning.learners.points.search import Search
from rulebridge.learning.training.candidates import ranks
from rulebridge.learning.training.dataset import Dataset
from rulebridge.learning.training.rounding import as_value, below
from rulebridge.model import Compare, Kind, Missing, OneOf, Op, Test
from rulebridge.model.normal import normalise
from rulebridge.runtime.block import Block
from rulebridge.tables.columns import Categories, Floats

#: Newton's method works on blocks of so many rows, and stops at a step that gains fewer nats.
_BLOCK, _SETTLED, _MOST_STEPS = 8192, 0.01, 25
#: A threshold may cost this much more than the best, to be a rounder number.
_ROUNDING_NATS = 1.0


@dataclass
class Part:
    """What the rows that pass some tests add to the score. With no test, it is the start."""

    tests: tuple[Test, ...]
    rows: Mask
    constant: float = 0.0
    #: For each linear column, what a unit of it adds, and the value from which it is measured.
    slopes: dict[str, tuple[float, float]] = field(default_factory=dict)


@dataclass(frozen=True)
class Fit:
    """A score on the scale of its loss. The first part is the start."""

    parts: list[Part]
    lines: dict[str, Line]
    scores: Floats


class Finish:
    def __init__(self, search: Search, data: Dataset, loss: Loss) -> None:
        """`data` and `loss` have all rows, of which the search may have seen a sample."""
        self._search, self._grid, self._data, self._loss = search, search.grid, data, loss
        self._block = Block(data.columns, len(data), {})
        self._attributes = {attribute.name: attribute for attribute in data.attributes}
        self._tests = {
            literal: _test_of(literal, self._grid)
            for term in search.terms
            for literal in term.literals
        }
        self._rows = {literal: self._passing(test) for literal, test in self._tests.items()}
        linear = {term.linear for term in search.terms if term.linear is not None}
        self._lines = {
            column: self._grid.lines[column].values(ranks(data.columns[self._grid.name(column)]))
            for column in linear
        }
        # A rule that has a linear term has a constant too, which adds nothing to its size.
        constants = (Term(term.literals) for term in search.terms)
        self._terms = list(dict.fromkeys([Term(()), *search.terms, *constants]))
        self._coefficients = np.array([search.coefficients.get(term, 0.0) for term in self._terms])
        self._scores = loss.offsets

    def fit(self) -> Fit:
        self._refit()
        cuts = (own._replace(form=Form.AT_MOST) for own in self._tests if own.is_cut)
        for cut in dict.fromkeys(cuts):
            self._place(cut)
        self._refit()
        while (wrong := self._against_direction()) is not None:
            del self._terms[wrong]
            self._coefficients = np.delete(self._coefficients, wrong)
            self._refit()
        lines = {
            self._grid.name(column): self._grid.lines[column] for column in sorted(self._lines)
        }
        return Fit(self._parts(), lines, self._scores)

    def _passing(self, test: Test) -> Mask:
        return self._block.holds(normalise(test, self._attributes))

    def _holding(self, literals: Literals, rows: slice | np.ndarray = slice(None)) -> Mask:
        holds = np.ones(len(self._loss.weights[rows]), bool)
        for literal in literals:
            holds &= self._rows[literal][rows]
        return holds

    def _values(self, term: Term, literals: Literals, rows: slice | np.ndarray) -> np.ndarray:
        """A term's value in some rows, were `literals` its only tests."""
        holds = self._holding(literals, rows)
        if term.linear is None:
            return holds
        centre, spread = self._search.scale(term)
        return np.asarray(holds * ((self._lines[term.linear][rows] - centre) / spread))

    def _blocks(self) -> Iterator[tuple[slice, Floats]]:
        """Each term's values (down) in a block of rows (across)."""
        for start in range(0, len(self._data), _BLOCK):
            rows = slice(start, start + _BLOCK)
            values = [self._values(term, term.literals, rows) for term in self._terms]
            yield rows, np.array(values, np.float32)

    def _refit(self) -> None:
        loss, blocks = self._loss, list(self._blocks())

        def sums(coefficients: Floats) -> Floats:
            own = coefficients.astype(np.float32)
            return np.concatenate([own @ values for _, values in blocks], dtype=np.float64)

        self._scores = loss.offsets + sums(self._coefficients)
        ridges = np.full(len(self._terms), loss.ridge(self._scores))
        ridges[0] = 0
        for _ in range(_MOST_STEPS):
            slopes, curves = loss.newton(self._scores)
            pulls, roots = slopes.astype(np.float32), np.sqrt(curves).astype(np.float32)
            gradient, hessian = -ridges * self._coefficients, np.diag(ridges)
            for rows, values in blocks:
                weighed = values * roots[rows]
                gradient += values @ pulls[rows]
                hessian += weighed @ weighed.T
            # The further part keeps terms that repeat one another from making it singular.
            step = np.linalg.solve(hessian + np.diag(1e-5 * hessian.diagonal()), gradient)
            change = sums(step)
            share = loss.damping(change, curves)
            self._coefficients += share * step
            self._scores += share * change
            if step @ gradient < 2 * _SETTLED:
                break

    def _against_direction(self) -> int | None:
        for index, term in enumerate(self._terms):
            if any(sign * self._coefficients[index] < 0 for sign in self._search.signs(term)):
                return index
        return None

    def _place(self, cut: Literal) -> None:
        """Move a cut, in all rules that have it, to the roundest place that is about the best."""
        bins, (last,) = self._grid.columns[cut.column], cut.bins
        if bins.attribute.kind not in (Kind.NUMBER, Kind.DATE):
            return
        cells = ranks(self._data.columns[bins.attribute.name])
        floor = bins.tops[last - 1] if last else -np.inf
        rows = np.flatnonzero((cells > floor) & (cells <= bins.tops[last + 1]))
        rows = rows[np.argsort(cells[rows])]
        cells = cells[rows]
        old = int(np.searchsorted(cells, bins.tops[last], "right"))
        jumps = self._jumps(cut, rows)

        above = self._scores[rows] + jumps * (np.arange(len(rows)) < old)
        near = self._loss[rows]
        costs = np.cumsum(near.nats(above - jumps) - near.nats(above))
        ends = np.flatnonzero(cells[:-1] != cells[1:])
        first, final = _about_the_best(costs[ends] / self._loss.dispersion(self._scores))
        for low, high in ((ends[first], ends[final] + 1), (old - 1, old)):
            self._move(cut, below(bins.attribute, float(cells[low]), float(cells[high])))
            if self._keeps_enough_rows(cut):
                break
        side = cut if cut in self._rows else cut.opposite
        is_below = self._rows[side][rows] == (side is cut)
        self._scores[rows] = above - jumps * is_below

    def _jumps(self, cut: Literal, rows: np.ndarray) -> Floats:
        """By how much the score of each of these rows is higher above the cut than below it."""
        jumps, sides = np.zeros(len(rows)), ((cut, -1), (cut.opposite, 1))
        for term, coefficient in zip(self._terms, self._coefficients.tolist(), strict=True):
            for side, sign in sides:
                if side in term.literals:
                    others = tuple(own for own in term.literals if own != side)
                    jumps += sign * coefficient * self._values(term, others, rows)
        return jumps

    def _move(self, cut: Literal, lower: Compare) -> None:
        upper = Compare(lower.attribute, lower.op.negated, lower.value)
        for side, test in ((cut, lower), (cut.opposite, upper)):
            if side in self._tests:
                self._tests[side], self._rows[side] = test, self._passing(test)

    def _keeps_enough_rows(self, cut: Literal) -> bool:
        sides = {cut, cut.opposite}
        conditions = {term.literals for term in self._terms if sides.intersection(term.literals)}
        return all(self._search.has_enough(self._holding(own), self._data) for own in conditions)

    def _parts(self) -> list[Part]:
        parts: dict[tuple[Test, ...], Part] = {}
        pairs = zip(self._terms, self._coefficients.tolist(), strict=True)
        for term, coefficient in sorted(pairs, key=lambda pair: _place_in_text(pair[0])):
            tests = tuple(self._tests[literal] for literal in term.literals)
            part = parts.setdefault(tests, Part(tests, self._holding(term.literals)))
            if term.linear is None:
                part.constant += coefficient
                continue
            name, (centre, spread) = self._grid.name(term.linear), self._search.scale(term)
            slope = coefficient / spread
            if name in part.slopes:  # two cuts have moved to one place
                old_slope, old_centre = part.slopes[name]
                part.constant += old_slope * (centre - old_centre)
                slope += old_slope
            part.slopes[name] = slope, centre
        return list(parts.values())


def _place_in_text(term: Term) -> tuple[object, ...]:
    """Rules on one column come first, column by column and from the lowest cut up."""
    columns = [literal.column for literal in term.literals]
    places = [(not literal.bins, literal.bins, literal.form) for literal in term.literals]
    return len(set(columns)), columns, places, -1 if term.linear is None else term.linear


def _about_the_best(costs: Floats) -> tuple[int, int]:
    """The first and last of the run of places around the cheapest that cost hardly more."""
    best = int(np.argmin(costs))
    dearer = np.flatnonzero(costs > costs[best] + _ROUNDING_NATS)
    first = dearer[dearer < best].max(initial=-1) + 1
    return int(first), int(dearer[dearer > best].min(initial=len(costs)) - 1)


def _test_of(literal: Literal, grid: Grid) -> Test:
    bins = grid.columns[literal.column]
    attribute, column = bins.attribute, grid.data.columns[bins.attribute.name]
    if not literal.bins:
        return Missing(attribute.name, negated=literal.form is Form.PRESENT)
    tops = bins.tops[list(literal.bins)]
    if not isinstance(column, Categories):
        lower = Compare(attribute.name, Op.LE, as_value(attribute, float(tops[0])))
    elif not literal.is_cut:
        negated = literal.form is Form.NOT_IN
        if negated and bins.size == 2:  # `= b` reads better than `!= a`
            tops, negated = np.delete(bins.tops, literal.bins), False
        values = tuple(column.values[int(code)] for code in tops)
        return OneOf(attribute.name, values, negated).shortest
    elif attribute.kind is Kind.BOOLEAN:
        return Compare(attribute.name, Op.EQ, literal.form is Form.ABOVE)
    else:
        lower = Compare(attribute.name, Op.LT, column.values[int(tops[0]) + 1])
    if literal.form is Form.AT_MOST:
        return lower
    return Compare(attribute.name, lower.op.negated, lower.value)

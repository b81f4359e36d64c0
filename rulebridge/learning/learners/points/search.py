"""The search for terms: rounds of proposing some, and choosing among those and the old ones."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rulebridge.learning.learners.points.grid import Form, Grid, Literals, Mask, Singles, Term
from rulebridge.learning.learners.points.lines import Lines
from rulebridge.learning.learners.points.proposals import Proposer, Residuals
from rulebridge.learning.learners.points.selection import Limits, Pool, select
from rulebridge.learning.training.dataset import Dataset
from rulebridge.tables.columns import Floats

#: The nats that a condition must gain on the teacher's targets, if the labels count in full.
_PRICE = 1.2
#: It must also gain this share of all that there is to gain, which matters on large tables.
_LEAST_SHARE = 1e-4
#: The nats that a set must gain for each value of its column, as chance gives about that much.
_LISTING = 0.3
#: Unless the user asks for another number, a rule has so many rows, or a twentieth of them.
_FEWEST_ROWS = 8
#: Fewer missing cells than this cannot show on which side of a test they belong.
_FEW_MISSING = 30


@dataclass(frozen=True)
class Settings:
    simplicity: float
    #: The most conditions and linear terms in all.
    size: int
    max_rules: int | None
    max_conditions: int
    min_rows: int | None
    #: 1 for each increasing column, and -1 for each decreasing one.
    directions: Mapping[str, int]
    has_lines: bool
    #: The nats that each further column in a term must gain from the labels.
    joining: float
    #: Columns that a rule may test only by themselves.
    solitary: Collection[str] = ()


class _Facts(NamedTuple):
    """See `Pool`."""

    hurdle: float
    sign: int


class Search:
    def __init__(self, grid: Grid, settings: Settings) -> None:
        self.grid, self._settings = grid, settings
        names = [attribute.name for attribute in grid.data.attributes]
        self._directions = [settings.directions.get(name, 0) for name in names]
        self._solitary = {index for index, name in enumerate(names) if name in settings.solitary}
        usual = min(_FEWEST_ROWS, grid.data.observations.sum() / 20)
        self._min_rows = float(settings.min_rows or usual) - 1e-6
        self._are_single_rows = bool((grid.data.observations == 1).all())
        self._proposer = Proposer(grid, settings.max_conditions, max(self._min_rows, 1e-6))
        self._lines = Lines(grid)
        self._facts: dict[Term, _Facts | None] = {}
        self.clear()

    def clear(self) -> None:
        #: The constant and the chosen terms, and what they add up to in each row.
        self.coefficients: dict[Term, float] = {Term(()): 0.0}
        self.fitted = np.zeros(len(self.grid.data))

    @property
    def terms(self) -> list[Term]:
        """The chosen ones, without the constant."""
        return list(self.coefficients)[1:]

    def improve(self, targets: Floats, weights: Floats, ridge: float, trust: float) -> None:
        """One round towards the least weighted squares, of which half count as nats.

        The `targets` have the share `trust` of the labels' noise.
        """
        roots = np.sqrt(weights).astype(np.float32)
        mean = float(targets @ weights / weights.sum())
        wanted = ((targets - mean) * roots).astype(np.float32)
        limits = self._limits(trust, float(wanted @ wanted) / 2)
        errors = targets - self.fitted
        pulls = (errors - errors @ weights / weights.sum()) * roots
        proposed = self._proposals(Residuals(pulls, roots, ridge, limits.price / 4))

        terms = self._admitted([*self.coefficients, *proposed])
        values = self._values(terms, roots, spare=1)
        values[-1] = wanted
        chosen = np.arange(len(terms)) < len(self.coefficients)
        found = select(self._pool(terms, values, ridge, trust), chosen, limits)
        kept = np.flatnonzero(found)
        self.fitted = mean + (found[kept].astype(np.float32) @ values[kept]) / roots
        self.coefficients = {Term(()): mean + found[0]}
        self.coefficients |= {terms[index]: found[index] for index in kept.tolist() if index}

    def _limits(self, trust: float, at_stake: float) -> Limits:
        own = self._settings
        price = own.simplicity * max(_PRICE * trust, _LEAST_SHARE * at_stake)
        return Limits(price, own.size, own.size if own.max_rules is None else own.max_rules)

    def _proposals(self, left: Residuals) -> list[Term]:
        chosen = self.terms
        parents = self._proposer.parents(chosen)
        values = self._values(parents, left.roots)
        proposed = list(self._proposer.proposals(chosen, parents, values, left))
        return [*proposed, *self._lines.proposals(chosen, proposed, parents, values, left)]

    def _admitted(self, terms: Iterable[Term]) -> list[Term]:
        admitted: dict[Term, None] = {}
        for term in terms:
            if term not in self._facts:
                self._facts[term] = self._facts_of(term) if self._is_allowed(term) else None
            if self._facts[term] is not None:
                admitted[term] = None
        return list(admitted)

    def _is_allowed(self, term: Term) -> bool:
        if len(self.signs(term)) > 1:
            return False
        if not term.literals:
            return True
        rows, first = self.grid.rows(term.literals), term.literals[0]
        if len(term.literals) > 1 or term.linear is not None:
            return self._solitary.isdisjoint(term.columns) and self.has_enough(rows, self.grid.data)
        if first.column in self._solitary:
            return first.form is Form.ABOVE
        # Where either side of a test would do, the smaller one leaves the usual case at the start.
        has_two_sides = (
            not first.bins or self.grid.columns[first.column].missing_rows < _FEW_MISSING
        )
        excess = 2 * np.count_nonzero(rows) - len(rows)
        is_larger = excess > 0 or (excess == 0 and first.form > first.opposite.form)
        return not (has_two_sides and is_larger) and self.has_enough(rows, self.grid.data)

    def has_enough(self, rows: Mask, data: Dataset) -> bool:
        found = np.count_nonzero(rows) if self._are_single_rows else rows @ data.observations
        return bool(found >= self._min_rows and found > 0)

    def _facts_of(self, term: Term) -> _Facts:
        parts = len(term.literals) + (term.linear is not None)
        sets = (own for own in term.literals if own.form in (Form.IN, Form.NOT_IN))
        hurdle = self._settings.joining * max(parts - 1, 0)
        hurdle += 2 * math.log(self.grid.sparsity) * parts
        hurdle += _LISTING * sum(self.grid.columns[own.column].size - 2 for own in sets)
        return _Facts(hurdle, sum(self.signs(term)))

    def signs(self, term: Term) -> set[int]:
        """The signs that the directions ask of the term's coefficient."""
        signs = set()
        for literal in term.literals:
            direction = self._directions[literal.column]
            if direction and literal.is_cut:
                signs.add(direction if literal.form is Form.ABOVE else -direction)
        if term.linear is None:
            return signs
        # A linear term may be on either side of 0, so no sign would keep its tests' directions.
        return {-1, 1} if signs else {self._directions[term.linear]} - {0}

    def scale(self, term: Term) -> tuple[float, float]:
        return self._lines.scale(term)

    def _values(self, terms: list[Term], roots: Singles, spare: int = 0) -> Singles:
        values = np.empty((len(terms) + spare, len(roots)), np.float32)
        for term, row in zip(terms, values, strict=False):
            np.multiply(self.grid.rows(term.literals), roots, out=row)
            if term.linear is not None:
                row *= self._lines.values(term)
        return values

    def _pool(self, terms: list[Term], values: Singles, ridge: float, trust: float) -> Pool:
        gram = (values @ values.T).astype(np.float64)
        # The further part keeps the rounding errors of single precision from passing for gains.
        diagonal = np.arange(1, len(terms))
        gram[diagonal, diagonal] += ridge + 2e-5 * gram[diagonal, diagonal]
        numbers: dict[Literals, int] = {}
        facts = np.array([self._facts[term] for term in terms], np.float64)
        return Pool(
            gram,
            hurdle=facts[:, 0] * trust**2,
            sign=facts[:, 1].astype(np.int64),
            rule=np.array([numbers.setdefault(t.literals, len(numbers)) for t in terms], np.int64),
            conditions=np.array([len(term.literals) for term in terms], np.int64),
            linear=np.array([term.linear is not None for term in terms], np.int64),
        )

"""Linear terms: their values, and those that are worth an exact trial."""

from collections.abc import Iterator

import numpy as np

from rulebridge.learning.learners.points.grid import Form, Grid, Singles, Term
from rulebridge.learning.learners.points.proposals import Residuals

#: In a round, so many terms are proposed for their gain, and so many for a new cut.
_BY_GAIN, _AT_NEW_CUTS = 20, 12
#: A column's term for all rows shares most of its gain with its steps, so it gets this bonus.
_BONUS = 4


class Lines:
    def __init__(self, grid: Grid) -> None:
        columns = list(grid.lines)
        self._grid, self._columns = grid, columns
        #: Each column within its bounds, with a mean of 0 and a variance of 1.
        self._standard = np.empty((len(columns), len(grid.data)), np.float32)
        self._values = dict(zip(columns, self._standard, strict=True))
        self._scales: dict[int, tuple[float, float]] = {}
        for column, standard in self._values.items():
            values = grid.lines[column].values(np.asarray(grid.data.columns[grid.name(column)]))
            mean, spread = self._scales[column] = float(values.mean()), float(values.std())
            standard[:] = (values - mean) / spread
        self._centres: dict[Term, float] = {}

    def values(self, term: Term) -> Singles:
        """What the term would be in each row, if its condition held."""
        assert term.linear is not None
        return self._values[term.linear] - np.float32(self._centre(term))

    def scale(self, term: Term) -> tuple[float, float]:
        """The column's value at which the term is 0, and how much of the column makes it 1."""
        assert term.linear is not None
        mean, spread = self._scales[term.linear]
        return mean + spread * self._centre(term), spread

    def _centre(self, term: Term) -> float:
        """A term is 0 at its own column's cut, or else at its mean."""
        if term not in self._centres:
            assert term.linear is not None
            inside = self._values[term.linear][self._grid.rows(term.literals)]
            forms = [own.form for own in term.literals if own.column == term.linear]
            if not len(inside):
                self._centres[term] = 0.0
            elif forms == [Form.ABOVE]:
                self._centres[term] = float(inside.min())
            elif forms == [Form.AT_MOST]:
                self._centres[term] = float(inside.max())
            else:
                self._centres[term] = float(inside.mean())
        return self._centres[term]

    def proposals(
        self,
        chosen: list[Term],
        proposed: list[Term],
        parents: list[Term],
        values: Singles,
        left: Residuals,
    ) -> Iterator[Term]:
        """The best columns to multiply in each rule, and a change of slope at each cut."""
        if not self._columns:
            return
        rules = [index for index, parent in enumerate(parents) if parent.linear is None]
        weights, lines = values[rules] * left.roots, self._standard.T
        pulls = values[rules] * left.pulls.astype(np.float32)
        masses = weights.sum(axis=1, keepdims=True) + 1e-9
        means = weights @ lines / masses
        spreads = weights @ lines**2 - masses * means**2
        slopes = pulls @ lines - means * pulls.sum(axis=1, keepdims=True)
        gains = slopes**2 / (np.abs(spreads) + left.ridge)
        gains[0] *= _BONUS
        for index in np.argsort(-gains.ravel(), kind="stable")[:_BY_GAIN].tolist():
            row, column = divmod(index, gains.shape[1])
            yield Term(parents[rules[row]].literals, self._columns[column])
        for term in [*chosen, *proposed[:_AT_NEW_CUTS]]:
            if len(term.literals) == 1 and term.literals[0].column in self._values:
                yield Term(term.literals, term.literals[0].column)
                yield Term((), term.literals[0].column)

"""Looking for a real row on which some literals hold.

Random rows near the thresholds are tried first. Then the solver says in which cells the values
would have to lie, and rows are moved there along one input at a time. Finding none proves nothing.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from rulebridge.analysis.logic.boxes import Box
from rulebridge.analysis.logic.chain.network import Key, Network
from rulebridge.analysis.logic.chain.samples import Grid, Sample, stocks_of
from rulebridge.analysis.logic.chain.ties import Ties
from rulebridge.analysis.logic.circuit import TRUE, Lit
from rulebridge.model import Domain
from rulebridge.runtime.block import Mask
from rulebridge.tables.columns import Floats

#: Says for which rows the evaluator bears out what the literals stand for.
Confirm = Callable[[Sample], Mask]
#: Two values that are to meet. The second may be a number.
_Goal = tuple[Key, Key | float]

_RANDOM_ROWS = 2048
_MOVED_ROWS = 96
#: Among so many random rows, one is looked for whose steps give values in a box.
_DONOR_ROWS = 16_384
#: For one question: how many solutions are followed, and how many moves are made towards each.
_SOLUTIONS, _MOVES = 6, 3
#: For all questions together.
_MOST_MOVES = 200
_HALVINGS = 56


class Search:
    def __init__(self, network: Network, ties: Ties, effort: float) -> None:
        self._network, self._ties, self._circuit = network, ties, network.circuit
        self._stocks = stocks_of(network, ties)
        self._random = np.random.default_rng(0)
        self._solutions = max(1, round(_SOLUTIONS * min(effort, 1000)))
        self._moves_left = _MOST_MOVES * effort
        #: The axis and the cell of each variable that says where a value lies.
        self._leaves = {
            variable: (key, cell)
            for key, axis in network.axes.items()
            for cell, variable in enumerate(axis.from_cell[:-1])
        }
        #: For each value, the positions of the inputs along which it can be moved.
        self._levers: dict[Key, set[int]] = {
            key: {line} if stock.is_continuous else set()
            for line, (key, stock) in enumerate(self._stocks.items())
        }
        for side in network.sides:
            for step in side.steps:
                levers = set[int]().union(*(self._levers[side.key[name]] for name in step.uses))
                for given in step.gives:
                    self._levers.setdefault(side.key[given.name], levers)

    @cached_property
    def tried(self) -> list[Sample]:
        """The random rows, and then those among which a search has found something."""
        return [self._sample(self._drawn(_RANDOM_ROWS))]

    def _drawn(self, size: int) -> Grid:
        lines = [stock.drawn(self._random, size) for stock in self._stocks.values()]
        return np.array(lines).reshape(-1, size)

    def try_rows_in(self, regions: Sequence[Box]) -> None:
        """Add a row to `tried` for each region of the first rule base. It may well miss.

        All is missing in it that the region does not speak of.
        """
        side, stocks = self._network.sides[0], self._stocks
        line = {key: number for number, key in enumerate(stocks)}
        worked_out = {name for region in regions for name in region if side.key[name] not in stocks}
        sources = {
            name: [line[side.key[own]] for own in side.chain.inputs_of([name])]
            for name in worked_out
        }
        wanted = {side.key[name] for name in worked_out}
        donors = Sample(self._network, stocks, self._drawn(_DONOR_ROWS), wanted)
        grid = np.full((len(stocks), len(regions)), np.nan)
        for row, region in zip(grid.T, regions, strict=True):
            if names := worked_out.intersection(region):
                keys = {side.key[name]: region[name] for name in names}
                fits = [self._cells(key, mask)[donors.cells(key)] for key, mask in keys.items()]
                lines = [number for name in names for number in sources[name]]
                row[lines] = donors.grid[lines, np.all(fits, axis=0).argmax()]
            for name in region.keys() - worked_out:
                key = side.key[name]
                fitting = self._cells(key, region[name])[stocks[key].cells]
                row[line[key]] = stocks[key].values[fitting.argmax()]
        self.tried.append(self._sample(grid))

    def _cells(self, key: Key, mask: int) -> Mask:
        """For each of an axis's cells, and last for a missing value, whether the mask has it."""
        return _unpacked(mask, len(self._network.axes[key].cells) + 1)

    def hits(self, sample: Sample, literals: list[Lit], confirm: Confirm | None) -> Mask:
        every = (1 << sample.size) - 1
        # An assumed variable that is no gate and no cell is a setting, which holds on all rows.
        settings = {
            abs(own): every if own > 0 else 0
            for own in literals
            if abs(own) not in self._leaves and self._circuit.gate(abs(own)) is None
        }
        if settings.get(TRUE) == 0:
            return np.zeros(sample.size, bool)
        known = {**settings, TRUE: every} if settings.keys() - {TRUE} else sample.bits
        known[TRUE], found = every, every
        for literal in literals:
            bits = self._bits(sample, abs(literal), known)
            found &= bits if literal > 0 else ~bits
        mask = _unpacked(found, sample.size)
        return mask & confirm(sample) if found and confirm else mask

    def _bits(self, sample: Sample, variable: Lit, known: dict[Lit, int]) -> int:
        """Work out a gate on all rows at once, with one bit for each."""
        waiting = [variable]
        while waiting:
            if (own := waiting[-1]) in known:
                waiting.pop()
            elif (parts := self._circuit.gate(own)) is None:
                key, cell = self._leaves[own]
                packed = np.packbits(sample.cells(key) >= cell, bitorder="little")
                known[own] = int.from_bytes(packed.tobytes(), "little")
            elif lacking := [abs(part) for part in parts if abs(part) not in known]:
                waiting += lacking
            else:
                values = [known[part] if part > 0 else ~known[-part] for part in parts]
                if isinstance(parts, tuple):
                    values = [values[0] & values[1] | ~values[0] & values[2]]
                known[own] = known[TRUE]
                for value in values:
                    known[own] &= value
        return known[variable]

    def cells_on(self, sample: Sample, index: int) -> list[Lit]:
        """Literals that put every value in the cell that it has on one row."""
        return [
            literal
            for key in self._network.axes
            for literal in self._within(key, int(sample.cells(key)[index]))
        ]

    def _within(self, key: Key, cell: int | None) -> list[Lit]:
        axis = self._network.axes[key]
        return [-axis.present] if cell in (None, -1) else axis.within(range(cell, cell + 1))

    def find(self, literals: list[Lit], confirm: Confirm | None) -> bool:
        """Add rows to `tried` among which the literals hold on some, if such rows can be found."""
        circuit, untried = self._circuit, list[Lit]()
        for _ in range(self._solutions):
            if not circuit.solve(literals + untried):
                if not untried or not circuit.solve(literals):
                    return False
                untried = []
            aims = self._aims(literals)
            for sample in self._approach(aims):
                if len(found := np.flatnonzero(self.hits(sample, literals, confirm))):
                    oddity = sample.oddities.sum(0) + sample.negatives
                    plainest = found[np.argsort(oddity[found], kind="stable")[:32]]
                    self.tried.append(self._sample(sample.grid[:, plainest]))
                    return True
            untried.append(-circuit.all_of(aims))
        return False

    def _aims(self, literals: list[Lit]) -> list[Lit]:
        """Bounds on inputs and formulas, taken from the last solution, that imply the literals."""
        circuit, axes = self._circuit, self._network.axes
        keys = [*self._stocks, *self._ties.loose]
        bounds = [own for key in keys for own in self._within(key, axes[key].solved())]
        settings = [own for own in literals if circuit.gate(abs(own)) is None]
        settings = [own for own in settings if abs(own) not in self._leaves]
        needed = circuit.needed(bounds, [*settings, -circuit.all_of(literals)])
        return [own for own in needed if abs(own) in self._leaves]

    def _approach(self, aims: list[Lit]) -> Iterator[Sample]:
        """Rows whose inputs are within the aims, and then rows that meet ever more of the rest."""
        allowed = {key: np.ones(len(stock.cells)) for key, stock in self._stocks.items()}
        for aim in aims:
            key, cell = self._leaves[abs(aim)]
            if key in allowed:
                allowed[key] *= (self._stocks[key].cells >= cell) == (aim > 0)

        def drawn(size: int) -> Grid:
            lines = [own.drawn(self._random, size, allowed[k]) for k, own in self._stocks.items()]
            return np.array(lines).reshape(-1, size)

        yield (sample := self._sample(drawn(_RANDOM_ROWS // 4)))
        goals = {aim: goal for aim in aims if (goal := self._goal(aim)) is not None}
        for _ in range(_MOVES if goals else 0):
            if self._moves_left <= 0:
                return
            self._moves_left -= 1
            unmet = {aim: ~self.hits(sample, [aim], None) for aim in aims}
            misses = np.sum(list(unmet.values()), axis=0) + self._random.random(sample.size)
            rows = np.argsort(misses + sample.oddities.sum(0) / 50)[:_MOVED_ROWS]
            urgency = np.array([unmet[aim][rows] for aim in goals]) + self._random.random(
                (len(goals), len(rows))
            )
            chosen = urgency.argmax(axis=0)
            moved = self._moved(sample.grid[:, rows], list(goals.values()), chosen, drawn)
            yield (sample := self._sample(moved))

    def _goal(self, aim: Lit) -> _Goal | None:
        """The threshold of a formula, or the other side of a relation, that the aim is about."""
        (key, cell), rulers = self._leaves[abs(aim)], self._network.rulers
        if key in self._stocks or not self._levers[key]:
            return None
        if key in self._ties.relations:
            return self._ties.relations[key] if self._ties.relations[key][0] in rulers else None
        if key not in rulers or cell == 0:
            return None
        named = cell if cell in rulers[key].axis.named else cell - 1
        return key, rulers[key].lows[named]

    def _moved(
        self, grid: Grid, goals: list[_Goal], chosen: NDArray[np.intp], drawn: Callable[[int], Grid]
    ) -> Grid:
        """Move each row along one input to where its chosen goal is crossed, by halving."""
        wanted = {key for goal in goals for key in goal if isinstance(key, str)}
        levers = [
            sorted(set[int]().union(*(self._levers[key] for key in goal if isinstance(key, str))))
            for goal in goals
        ]
        lines = np.array([self._random.choice(levers[goal]) for goal in chosen])
        rows = np.arange(grid.shape[1])

        def placed(values: Floats) -> Grid:
            """The rows with these values on their lines. `values` may have several for each."""
            found = np.tile(grid, values.size // len(rows))
            found[np.resize(lines, values.size), np.arange(values.size)] = values.ravel()
            return found

        def sides(values: Floats) -> Floats:
            sample = Sample(self._network, self._stocks, placed(values), wanted)
            gaps = [
                sample.numbers(own) - (sample.numbers(other) if isinstance(other, str) else other)
                for own, other in goals
            ]
            own = np.array(gaps)[np.resize(chosen, values.size), np.arange(values.size)]
            return np.asarray(np.sign(own).reshape(values.shape))

        is_date = np.array([stock.domain is Domain.DATE for stock in self._stocks.values()])[lines]

        def valid(values: Floats) -> Floats:
            return np.where(is_date, np.floor(values), values) + 0.0

        with np.errstate(all="ignore"):
            near = grid[lines, rows]
            side = sides(near)
            ends = np.array([drawn(len(rows))[lines, rows] for _ in range(12)])
            far = ends[(np.abs(sides(ends) - side) > 0).argmax(axis=0), rows]
            for _ in range(_HALVINGS):
                middle = valid(near / 2 + far / 2)
                stays = sides(middle) == side
                near, far = np.where(stays, middle, near), np.where(stays, far, middle)
            rounded = [
                (far.round(digits) + np.where(is_date, 0, step * 10.0**-digits)).round(digits)
                for digits in (0, 1, 2, 4, 7)
                for step in (-1, 0, 1)
            ]
            return placed(valid(np.array([near, far, *rounded, *ends[:3]])))

    def _sample(self, grid: Grid) -> Sample:
        return Sample(self._network, self._stocks, grid)


def _unpacked(bits: int, size: int) -> Mask:
    packed = np.frombuffer(bits.to_bytes(size // 8 + 1, "little"), np.uint8)
    return np.unpackbits(packed, count=size, bitorder="little").view(bool)

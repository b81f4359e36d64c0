"""Proving changes smallest, and finding how wide they are, under `first` and `vote`."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from functools import cached_property, partial

import numpy as np

from rulebridge.analysis.explain.moves import Moves, Points, is_usual
from rulebridge.analysis.logic import Lit, Logic, Space, logic_of
from rulebridge.model import Kind, Model, Value

#: The cells of each attribute. One that is left out may have any value, or none.
Region = Mapping[str, Sequence[int]]


class Solver:
    def __init__(self, model: Model, space: Space) -> None:
        self._model, self._space, self.circuit = model, space, space.circuit
        self._exempt: dict[int, list[Lit]] = {}

    @cached_property
    def _logic(self) -> Logic:
        return logic_of(self._space, self._model)

    def smallest(self, moves: Moves, label: Value) -> Points | None:
        """The smallest point with that answer, unless `circuit.undecided` has risen."""
        given = [self._logic.answers(label), *(o.axis.among(o.cells) for o in moves.options)]
        if not self.circuit.solve(given):
            return None
        best = self._point(moves)

        def size() -> list[float]:
            """The number of attributes that `best` changes, then its moves, longest first."""
            return [*moves.sizes(best[None])[0], *[0.0] * len(best)]

        def reaches(most: int, radius: float) -> bool:
            """Whether some point has at most `most` moves beyond `radius`. It becomes `best`."""
            nonlocal best
            if size()[1 + most] <= radius:
                return True
            if found := self.circuit.solve([*given, self._beyond(moves, most, radius)]):
                best = self._point(moves)
            return bool(found)

        # Bisect for the fewest changed attributes, then for the length of each move in turn.
        bisect_left(range(int(size()[0])), True, lo=1, key=lambda most: reaches(most, 0))
        changed = int(size()[0])
        given.append(self._beyond(moves, changed, 0))
        radii = np.unique(np.concatenate([o.distances for o in moves.options]))[1:].tolist()
        for place in range(changed):
            if not (shorter := radii[: bisect_left(radii, size()[1 + place])]):
                break
            bisect_left(shorter, True, key=partial(reaches, place))
            given.append(self._beyond(moves, place, size()[1 + place]))
        return best

    def certain(self, region: Region, label: Value) -> bool:
        """Whether every row of the region is proven to have that answer."""
        inside = [self._space.axes[name].among(cells) for name, cells in region.items()]
        return self.circuit.possible([*inside, -self._logic.answers(label)]) is False

    def widest(self, region: Region, name: str, label: Value) -> list[int]:
        """The cells around its own that one attribute may have, with the answer still certain."""
        axis, (own,) = self._space.axes[name], region[name]

        def fails(cells: Sequence[int]) -> bool:
            return not self.certain({**region, name: cells}, label)

        if not is_usual(axis, own) and (axis.attribute.values or own == len(axis.cells)):
            return [own]
        if axis.attribute.kind not in (Kind.NUMBER, Kind.DATE):
            usual = (cell for cell in range(len(axis.cells)) if is_usual(axis, cell))
            return [cell for cell in usual if cell == own or not fails([cell])]
        above, below = range(own + 1, len(axis.cells)), range(own - 1, -1, -1)
        up, down = (
            bisect_left(range(len(way)), True, key=lambda i: fails(way[: i + 1]))
            for way in (above, below)
        )
        return list(range(own - down, own + up + 1))

    def _beyond(self, moves: Moves, most: int, radius: float) -> Lit:
        """A literal to assume where at most `most` attributes move further than `radius`."""
        if most not in self._exempt:
            self._exempt[most] = self.circuit.few(len(moves.options), most)
        limit = self.circuit.variable()
        for each, exempt in zip(moves.options, self._exempt[most], strict=True):
            near = each.cells[: each.distances.searchsorted(radius, "right")]
            self.circuit.require(-limit, exempt, each.axis.among(near))
        return limit

    def _point(self, moves: Moves) -> Points:
        solved = ((each, each.axis.solved()) for each in moves.options)
        return np.array(
            [each.cells.index(len(each.axis.cells) if c is None else c) for each, c in solved]
        )

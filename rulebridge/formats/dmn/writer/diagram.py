"""The diagram of a requirements graph. Each node is one layer below the lowest that needs it.

An arrow that skips layers runs up a lane of its own between their shapes. Each layer is ordered by
the mean place of what its nodes lead to, as in Sugiyama, Tagawa and Toda (1981), in one sweep.
"""

from collections.abc import Mapping, Sequence
from graphlib import TopologicalSorter
from itertools import pairwise
from statistics import fmean

WIDTH, HEIGHT = 160, 60
_MARGIN, _GAP, _LAYER = 40, 40, 180
#: An arrow across more layers than this runs straight. Its bends would swell the file.
_LONGEST_LANE = 12

Point = tuple[int, int]
#: A node's id and a layer: the node's shape in its own layer, and its lane in those above.
_Slot = tuple[str, int]


class Diagram:
    def __init__(self, needs: Mapping[str, Sequence[str]]) -> None:
        """`needs` has each node's id, in the order that settles ties, and those that it needs."""
        self._layer = dict.fromkeys(needs, 0)
        for id in reversed(list(TopologicalSorter(needs).static_order())):
            for other in needs[id]:
                self._layer[other] = max(self._layer[other], self._layer[id] + 1)
        above: dict[_Slot, list[_Slot]] = {slot: [] for slot in self._layer.items()}
        for id, needed in needs.items():
            for other in needed:
                for lower, upper in pairwise(self._slots(other, id)):
                    above.setdefault(lower, []).append(upper)
        layers: list[list[_Slot]] = [[] for _ in range(max(self._layer.values()) + 1)]
        for slot in above:
            layers[slot[1]].append(slot)
        widest = max(sum(map(self._room, slots)) for slots in layers)
        #: The middle of each slot.
        self._x: dict[_Slot, int] = {}
        for slots in layers:
            slots.sort(key=lambda slot: fmean([self._x[own] for own in above[slot]] or [0]))
            left = _MARGIN + (widest - sum(map(self._room, slots))) // 2
            for slot in slots:
                self._x[slot] = left + self._room(slot) // 2
                left += self._room(slot)

    def corner(self, id: str) -> Point:
        """The top left one of a node's shape."""
        x, y = self._top((id, self._layer[id]))
        return x - WIDTH // 2, y

    def arrow(self, source: str, sink: str) -> list[Point]:
        """From the top of one shape to the bottom of the other, where heads stand apart."""
        start, *lane, end = map(self._top, self._slots(source, sink))
        points = [start, *(point for x, y in lane for point in ((x, y + HEIGHT), (x, y)))]
        reach = WIDTH // 2 - 10
        shift = max(-reach, min(reach, (points[-1][0] - end[0]) // 8))
        return [*points, (end[0] + shift, end[1] + HEIGHT)]

    def _slots(self, source: str, sink: str) -> list[_Slot]:
        """Those that an arrow passes through."""
        bottom, top = self._layer[source], self._layer[sink]
        layers = range(bottom, top, -1) if bottom - top <= _LONGEST_LANE else [bottom]
        return [*((source, layer) for layer in layers), (sink, top)]

    def _room(self, slot: _Slot) -> int:
        return _GAP + (WIDTH if self._layer[slot[0]] == slot[1] else 0)

    def _top(self, slot: _Slot) -> Point:
        return self._x[slot], _MARGIN + _LAYER * slot[1]

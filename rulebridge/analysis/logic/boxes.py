"""Conditions as boxes: for each attribute, the set of its cells that they allow.

Most rules are boxes, and two boxes are compared much faster than the solver would do it.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, reduce
from itertools import accumulate, starmap
from operator import and_, or_, xor

from rulebridge.analysis.logic.space import Axis, Space, runs
from rulebridge.model import (
    And,
    AtLeast,
    Between,
    Compare,
    Condition,
    Kind,
    Missing,
    Normal,
    OneOf,
    Op,
    Or,
    Test,
    Value,
    all_of,
    conjuncts,
    tests_in,
)
from rulebridge.model.tidy import plainest, tidy

#: Bit k stands for an axis's cell k, and the bit after those for a missing value.
Mask = int
#: An attribute that it leaves out may have any value, or none.
Box = dict[str, Mask]

#: Up to so many cells are quick to look up one by one.
_FEW_CELLS = 8


class Boxes:
    def __init__(self, space: Space) -> None:
        self._space, self._axes = space, space.axes
        #: The mask of each attribute that allows everything.
        self.whole = {name: (2 << len(axis.cells)) - 1 for name, axis in space.axes.items()}
        #: The mask of each attribute that allows only a missing value.
        self.missing = {name: 1 << len(axis.cells) for name, axis in space.axes.items()}

    @cached_property
    def usual(self) -> list[Box]:
        """What makes a row an ordinary one."""
        return [self.of(test)[0] for test in self._space.usual_tests]

    def of(self, condition: Normal) -> tuple[Box, list[Normal]]:
        """A box, and the parts of the condition that it leaves out."""
        box: Box = {}
        rest = []
        for part in conjuncts(tidy(condition)):
            names = {test.attribute for test in tests_in(part)}
            if len(names) == 1 and (mask := self._mask(part)) is not None:
                (name,) = names
                box[name] = box.get(name, mask) & mask
            else:
                rest.append(part)
        return {name: mask for name, mask in box.items() if mask != self.whole[name]}, rest

    def outside(self, inner: Mapping[str, Mask], outer: Mapping[str, Mask]) -> list[str]:
        """The attributes in which `inner` sticks out of `outer`."""
        return [name for name, mask in outer.items() if inner.get(name, self.whole[name]) & ~mask]

    def without(self, box: Box, other: Box) -> list[Box]:
        """Boxes that do not overlap, and together have the rows of `box` that `other` lacks."""
        pieces, inside = [], box
        for name, mask in other.items():
            own = box.get(name, self.whole[name])
            if not (both := own & mask):
                return [box]
            if both != own:
                pieces.append({**inside, name: own ^ both})
                inside = {**inside, name: both}
        return pieces

    def refusing(self, some: Iterable[Box]) -> dict[str, list[int]]:
        """For each cell of each attribute, and last for a missing value, the boxes without it.

        A set of boxes is an integer, with one bit for each box.
        """
        flips = {name: [0] * (whole.bit_length() + 1) for name, whole in self.whole.items()}
        for position, box in enumerate(some):
            for name, mask in box.items():
                refused = self.whole[name] ^ mask
                for cell in members(refused ^ refused << 1):
                    flips[name][cell] ^= 1 << position
        return {name: list(accumulate(own[:-1], xor)) for name, own in flips.items()}

    def row(self, cells: Mapping[str, int]) -> dict[str, Value | None]:
        """With a value from each of the cells. An attribute without a cell is missing."""
        row: dict[str, Value | None] = dict.fromkeys(self._axes)
        for name, cell in cells.items():
            if cell < len(own := self._axes[name].cells):
                row[name] = own[cell].example
        return row

    def admits(self, box: Box, rest: list[Normal], cells: Mapping[str, int]) -> bool:
        """Whether a row meets a box and its `rest`. An attribute without a cell is missing."""

        def has(name: str, mask: Mask) -> bool:
            return bool(mask >> cells.get(name, len(self._axes[name].cells)) & 1)

        def holds(condition: Normal) -> bool:
            match condition:
                case And(parts) | Or(parts):
                    return (all if isinstance(condition, And) else any)(map(holds, parts))
                case AtLeast(needed, counted):
                    return sum(m.weight for m in counted if holds(m.condition)) >= needed
            return has(next(tests_in(condition)).attribute, self._mask(condition) or 0)

        return all(starmap(has, box.items())) and all(map(holds, rest))

    def condition(self, box: Mapping[str, Mask]) -> Condition:
        """As a person would write it. No mask may be empty or whole."""
        return all_of([self.test(name, mask) for name, mask in box.items()])

    def test(self, name: str, mask: Mask) -> Condition:
        axis = self._axes[name]
        present = mask & self.whole[name] >> 1
        cells: Sequence[int]
        if _is_run(present):
            cells = range(next(members(present)), present.bit_length())
        else:
            cells = list(members(present))
        choices = [plainest(test, {name: axis.attribute}) for test in _tests(axis, cells)]
        if mask >> len(axis.cells):
            choices.append(Missing(name))
        return choices[0] if len(choices) == 1 else Or(tuple(choices))

    def bounds(self, name: str, mask: Mask) -> list[Mask]:
        """Masks whose intersection is `mask`: the two ends of a range, or else just itself."""
        axis = self._axes[name]
        present = self.whole[name] >> 1
        if axis.attribute.kind not in (Kind.NUMBER, Kind.DATE) or not _is_run(mask & present):
            return [mask]
        lowest = mask & -mask
        ends = [mask | present & -lowest, mask | lowest - 1]
        return [end for end in ends if end & present != present] or [mask]

    def touching(self, name: str, mask: Mask) -> Mask:
        """If `mask` is a range, the cells that a test needs to join it for less than both cost."""
        axis = self._axes[name]
        is_range = (
            axis.attribute.kind in (Kind.NUMBER, Kind.DATE)
            and _is_run(mask)
            and not mask >> len(axis.cells)
            and any(cell not in axis.named for cell in members(mask))
        )
        # Across one named value, `x < 1` and `x > 1` make `x != 1`.
        return (
            mask >> 2 | mask >> 1 | mask | mask << 1 | mask << 2 if is_range else self.whole[name]
        )

    def _mask(self, condition: Normal) -> Mask | None:
        match condition:
            case And(parts) | Or(parts):
                masks = [mask for part in parts if (mask := self._mask(part)) is not None]
                whole = parts and len(masks) == len(parts)
                return reduce(and_ if isinstance(condition, And) else or_, masks) if whole else None
            case Between():
                return self._mask(And(condition.sides))
            case AtLeast():
                return None
        assert isinstance(condition, Compare | OneOf | Missing)
        axis = self._axes[condition.attribute]
        present = (1 << len(axis.cells)) - 1
        if isinstance(condition, Missing):
            return present if condition.negated else present + 1
        if isinstance(condition, Compare):
            passing = axis.passing(condition)
            return (1 << passing.stop) - (1 << passing.start)
        listed = sum(1 << cell for cell in {axis.position[value] for value in condition.values})
        return present & ~listed if condition.negated else listed


class Index:
    """Tells at once which of many boxes lie clear of a mask. It has a bit for each box."""

    def __init__(self, boxes: Boxes, some: Sequence[Box]) -> None:
        self._all, self._refusing = (1 << len(some)) - 1, boxes.refusing(some)
        #: By k, the boxes that have none of the cells before k, and none of those from k on.
        self._none_before: dict[str, list[int]] = {}
        self._none_from: dict[str, list[int]] = {}
        for name, (*cells, _) in self._refusing.items():
            self._none_before[name] = list(accumulate(cells, and_, initial=self._all))
            self._none_from[name] = list(accumulate(cells[::-1], and_, initial=self._all))[::-1]

    def clear_of(self, name: str, mask: Mask, *, roughly: bool = False) -> int:
        """Those that have none of its cells. `roughly` may leave some out, and is always quick."""
        refusing = self._refusing[name]
        missing = len(refusing) - 1
        cells = mask & ((1 << missing) - 1)
        lowest, stop = (cells & -cells).bit_length() - 1, cells.bit_length()
        is_one_end = _is_run(cells) and (lowest == 0 or stop == missing)
        if is_one_end or (roughly and cells.bit_count() > _FEW_CELLS):
            clear = self._none_before[name][stop] | self._none_from[name][lowest]
        else:
            clear = reduce(and_, (refusing[cell] for cell in members(cells)), self._all)
        return clear & refusing[missing] if mask >> missing else clear


def meet(first: Mapping[str, Mask], second: Mapping[str, Mask]) -> bool:
    """Whether two boxes, neither of them empty, share a row."""
    return all(mask & second.get(name, -1) for name, mask in first.items())


def shared(first: Box, second: Box) -> Box:
    """The rows that are in both."""
    return first | {name: mask & first.get(name, mask) for name, mask in second.items()}


def members(bits: int) -> Iterator[int]:
    """The places of the bits that are set, lowest first."""
    while bits:
        lowest = bits & -bits
        yield lowest.bit_length() - 1
        bits ^= lowest


def _is_run(bits: int) -> bool:
    """Adding its lowest bit to an unbroken run of bits clears the whole run."""
    return bits != 0 and not (bits + (bits & -bits)) & bits


def _tests(axis: Axis, cells: Sequence[int]) -> Iterator[Test]:
    """Tests of which one holds for each of these cells, and for no other."""
    name, named = axis.attribute.name, axis.named
    if len(cells) == len(axis.cells):
        yield Missing(name, negated=True)
    elif all(cell in named for cell in cells):
        if cells:
            yield OneOf(name, tuple(named[cell] for cell in cells))
    elif _is_range(axis, cells):
        yield _range(axis, named, cells[0], cells[-1])
    elif len((chosen := set(cells)) | named.keys()) == len(axis.cells):
        yield OneOf(name, tuple(v for cell, v in named.items() if cell not in chosen), negated=True)
    else:
        for run in runs(cells):
            yield _range(axis, named, run[0], run[-1])


def _is_range(axis: Axis, cells: Sequence[int]) -> bool:
    return axis.attribute.kind in (Kind.NUMBER, Kind.DATE) and cells[-1] - cells[0] < len(cells)


def _range(axis: Axis, named: Mapping[int, object], first: int, last: int) -> Test:
    name, cells = axis.attribute.name, axis.cells
    if first == last and first in named:
        return OneOf(name, (cells[first].example,))
    low_op, low = (Op.LE, first) if first in named else (Op.LT, first - 1)
    high_op, high = (Op.LE, last) if last in named else (Op.LT, last + 1)
    if first == 0:
        return Compare(name, high_op, cells[high].example)
    if last == len(cells) - 1:
        return Compare(name, low_op.mirrored, cells[low].example)
    return Between(name, cells[low].example, low_op, high_op, cells[high].example)

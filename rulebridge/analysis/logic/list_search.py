"""Questions about a list of rules, answered by cutting boxes instead of by the solver.

The solver assigns every variable for each question, so asking it about each rule takes quadratic
time. This search looks only at the rules that are in its way. It tries one row of a region, and if
the wrong rule decides that row, goes on with what lies outside that rule's box. So unlike a random
trial, finding no row is a proof. Where that would take long, it leaves the question to the solver.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property, reduce
from itertools import islice

from rulebridge.analysis.logic.boxes import Box, Boxes, Index, meet, members, shared
from rulebridge.analysis.logic.trials import Point, Trials
from rulebridge.model import Model, Normal, Value
from rulebridge.model.tidy import NEVER

#: For a list of up to so many rules, the solver is quick enough.
_SHORT_LIST = 40
#: How many rows and rules one question may try.
_STEPS = 500
#: So many rules that might take a region's rows are tried before the region as a whole.
_FIRST_RIVALS = 40
#: Of up to so many rules that shadow another, each is tried for whether the rest do without it.
_MOST_RETRIED = 40


class GaveUpError(Exception):
    """The search ran out of steps, or a rule that is no box was in its way."""


def is_long(model: Model) -> bool:
    return len(model.rules) > _SHORT_LIST


class ListSearch(Trials):
    """For `first`, where any cells make a real row. The default counts as a last rule.

    Each question gives a row, or None if there is none, or raises `GaveUpError`.
    """

    def __init__(self, boxes: Boxes, model: Model) -> None:
        super().__init__(boxes, model)
        self._last = len(model.rules)
        self._of_class: dict[Value | None, int] = defaultdict(int)
        for position, rule in enumerate(model.rules):
            self._of_class[rule.label] |= 1 << position
        self._of_class[model.default_label] |= 1 << self._last
        #: The rules that `_index` may be wrong about.
        self._changed = 0
        self._steps_left = 0
        #: The rules whose boxes `_escape` has cut out.
        self._cut_out = 0

    def change(self, position: int, condition: Normal) -> None:
        super().change(position, condition)
        self._changed |= 1 << position

    def changes_answers(self, position: int, condition: Normal) -> bool | None:
        """Whether any answer would change if the rule had this condition. None if undecided."""
        try:
            regions = [old := self.box(position)]
            if condition != NEVER:
                new, rest = self._boxes.of(condition)
                if rest:
                    return None
                regions = [*self._boxes.without(new, old), *self._boxes.without(old, new)]
            return any(self.tipping(position, region) is not None for region in regions)
        except GaveUpError:
            return None

    def box(self, position: int) -> Box:
        box, rest = self.shapes[position]
        if rest:
            raise GaveUpError
        return box

    def reaching(self, position: int, region: Box) -> Point | None:
        """A row of the region on which no earlier rule fires."""
        self._steps_left = _STEPS
        found = self._escape(region, -1 << position, 0)
        return None if found is None else found[0]

    def tipping(self, position: int, region: Box) -> Point | None:
        """A row of the region whose answer depends on whether the rule fires."""
        self._steps_left = _STEPS
        own, later = 1 << position, -2 << position
        wanted = self._opposed(position) & later
        if not all(region.values()):
            return None
        if wanted >> self._decider(point := self._plainest(region), own) & 1:
            return point
        rivals = members(wanted & self._meeting(region))
        if (row := self._decided_by(islice(rivals, _FIRST_RIVALS), region, own)) is not None:
            return row
        if wanted >> self._last and (found := self._escape(region, wanted, own)):
            return found[0]
        # Where the rule is never reached, one search is quicker than one for each rival.
        if not (others := list(islice(rivals, _STEPS + 1))) or not self._escape(region, later, own):
            return None
        return self._decided_by(others, region, own)

    def overruled(self, position: int) -> Point | None:
        """A row of the rule that goes to another class, by the nearest rule above that has one."""
        self._steps_left = _STEPS
        region = self.box(position)
        rivals = self._opposed(position) & self._meeting(region) & ((1 << position) - 1)
        return self._decided_by(_from_the_last(rivals), region, 0)

    def overruling(self, position: int) -> Point | None:
        """A row that the rule keeps from another class, of the nearest rule below that has one."""
        region = self.box(position)
        if self.reaching(position, region) is None:
            return None
        rivals = self._opposed(position) & self._meeting(region) & (-2 << position)
        return self._decided_by(members(rivals), region, 1 << position)

    def shadowing(self, position: int) -> tuple[int, ...]:
        """Earlier rules that take all the rows of a rule that never decides. One is preferred."""
        region, earlier = self.box(position), (1 << position) - 1
        for other in members(self.boxes_around(self._plainest(region)) & earlier):
            if not self._boxes.outside(region, self.box(other)):
                return (other,)
        self._cut_out = 0
        self.reaching(position, region)
        needed = self._cut_out
        for other in _from_the_last(needed) if needed.bit_count() <= _MOST_RETRIED else ():
            self._steps_left, fewer = _STEPS, needed ^ 1 << other
            if self._escape(region, ~earlier, earlier & ~fewer) is None:
                needed = fewer
        return tuple(members(needed))

    def example(self, position: int, *, decides: bool) -> tuple[dict[str, Value | None], int]:
        """A row that is as ordinary as can be, on which the rule fires or even decides.

        With it comes the next rule that fires on it. There must be such a row.
        """

        def find(region: Box) -> Point | None:
            return self.reaching(position if decides else 0, region)

        region, wishes = self.box(position), self._boxes.usual
        if (point := find(reduce(shared, wishes, region))) is None:
            for wish in wishes:
                if find(narrower := shared(region, wish)) is not None:
                    region = narrower
            point = find(region)
        assert point is not None
        return self._boxes.row(point), self._decider(point, (2 << position) - 1)

    def _decider(self, point: Point, ignored: int) -> int:
        """The first rule that fires on a row, of those that are not `ignored`."""
        for position in members(self.boxes_around(point) & ~ignored):
            self._spend_step()
            rest = self.shapes[position][1]
            if not rest or self._boxes.admits({}, rest, point):
                return position
        return self._last

    def _opposed(self, position: int) -> int:
        """The rules of the other classes."""
        return ((2 << self._last) - 1) ^ self._of_class[self.rules[position].label]

    def _decided_by(self, rules: Iterable[int], region: Box, ignored: int) -> Point | None:
        """A row of the region that one of the rules decides. They are tried in their order."""
        for position in rules:
            self._spend_step()
            box, _ = self.shapes[position]
            if not meet(box, region):
                continue
            if found := self._escape(shared(region, box), -1 << position, ignored):
                if found[1] != position:
                    raise GaveUpError
                return found[0]
        return None

    def _escape(self, region: Box, wanted: int, ignored: int) -> tuple[Point, int] | None:
        """A row of the region that a wanted rule decides, and that rule.

        None proves that each row is in the box of some rule that is not wanted. The default must be
        wanted, since it has no box.
        """
        pending = [region] if all(region.values()) else []
        while pending:
            piece = pending.pop()
            point = self._plainest(piece)
            position = self._decider(point, ignored)
            if wanted >> position & 1:
                return point, position
            self._cut_out |= 1 << position
            pending += self._boxes.without(piece, self.box(position))
        return None

    def _plainest(self, region: Box) -> Point:
        """Its lowest cells, but a missing value where it allows one, since few rules take that."""
        return {
            name: (mask & -mask).bit_length() - 1
            for name, mask in region.items()
            if mask < self._boxes.missing[name]
        }

    def _spend_step(self) -> None:
        self._steps_left -= 1
        if self._steps_left < 0:
            raise GaveUpError

    def _meeting(self, region: Box) -> int:
        """All the rules whose boxes meet the region, and perhaps some more."""
        clear = 0
        for name, mask in region.items():
            clear |= self._index.clear_of(name, mask, roughly=True)
        return self._all & (~clear | self._changed)

    @cached_property
    def _index(self) -> Index:
        return Index(self._boxes, [box for box, _ in self.shapes])


def _from_the_last(rules: int) -> Iterator[int]:
    while rules:
        position = rules.bit_length() - 1
        yield position
        rules ^= 1 << position

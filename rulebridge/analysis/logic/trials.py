"""Random rows, tried on a rule that is being changed or deleted.

Most changes to a rule alter the answer of many rows. Finding one by trial takes microseconds, where
the solver must assign every variable. Finding none proves nothing.
"""

from __future__ import annotations

import random
from collections.abc import Iterator

from rulebridge.analysis.logic.boxes import Box, Boxes, Mask, meet, members, shared
from rulebridge.model import FIRST, CrispPolicy, Model, Normal, Value
from rulebridge.model.tidy import NEVER

#: The cell of each attribute that has a value.
Point = dict[str, int]

#: For each trial, how many other rules the row is made to meet too.
_OTHER_RULES = (0, 1, 1, 0, 1, 1, 2, 2, 1, 2, 3, 1, 2, 3, 4, 6)
#: Rules that are no boxes are tested one by one, which for more than these is slower than solving.
_MOST_NOT_BOXES = 30


class Trials:
    """A set of rules is an integer, with one bit for each rule."""

    def __init__(self, boxes: Boxes, model: Model) -> None:
        self._boxes, self._model, self._random = boxes, model, random.Random(0)
        self.shapes = [boxes.of(condition) for condition in model.conditions]
        #: The rules, of which only the classes and weights are read.
        self.rules = list(model.rules)
        self._all = (1 << len(model.rules)) - 1
        self._not_boxes = sum(1 << p for p, (_, rest) in enumerate(self.shapes) if rest)
        #: For each cell of each attribute, and last for a missing value, the rules that refuse it.
        self._refusing = boxes.refusing(box for box, _ in self.shapes)

    def change(self, position: int, condition: Normal) -> None:
        bit, (old, _), whole = 1 << position, self.shapes[position], self._boxes.whole
        if condition == NEVER:
            self._all &= ~bit
            return
        new, rest = self.shapes[position] = self._boxes.of(condition)
        self._not_boxes = self._not_boxes | bit if rest else self._not_boxes & ~bit
        for name in old.keys() | new.keys():
            for cell in members(old.get(name, whole[name]) ^ new.get(name, whole[name])):
                self._refusing[name][cell] ^= bit

    def harms(self, position: int, condition: Normal) -> bool:
        """Whether a row is found whose answer would change if the rule had this condition."""
        boxes, (old, old_rest) = self._boxes, self.shapes[position]
        new, rest = boxes.of(condition)
        regions = [
            {**inner, name: inner.get(name, boxes.whole[name]) & ~outer[name]}
            for inner, outer in ((new, old), (old, new))
            for name in boxes.outside(inner, outer)
        ]
        if rest:
            regions.append(old)
        if old_rest:
            regions.append(new)
        # In a list, only a later rule can take over a row.
        others = self.shapes[position + 1 :] if self._model.policy is FIRST else self.shapes
        for point, firing in self._draw_rows([old] if condition == NEVER else regions, others):
            fires = boxes.admits(new, rest, point)
            toggled = sorted({*firing} ^ {position})
            if fires != (position in firing) and self._answer(firing) != self._answer(toggled):
                return True
        return False

    def contested(self, earlier: int, later: int) -> bool:
        """Whether a row is found on which these are the first two rules to fire."""
        (box, _), (other, _) = self.shapes[earlier], self.shapes[later]
        drawn = self._draw_rows([shared(box, other)], [])
        return any(firing[:2] == [earlier, later] for _, firing in drawn)

    def boxes_around(self, point: Point) -> int:
        """The rules whose boxes the row is in."""
        refused = 0
        for name, refusing in self._refusing.items():
            refused |= refusing[point.get(name, -1)]
        return self._all & ~refused

    def _draw_rows(
        self, regions: list[Box], others: list[tuple[Box, list[Normal]]]
    ) -> Iterator[tuple[Point, list[int]]]:
        """Rows in the regions, each with the rules that fire on it."""
        regions = [region for region in regions if all(region.values())]
        for other_rules in _OTHER_RULES if regions else ():
            region = self._random.choice(regions)
            for box, _ in self._random.choices(others, k=other_rules if others else 0):
                region = shared(region, box) if meet(box, region) else region
            point = {name: self._cell(mask) for name, mask in region.items()}
            rules = self.boxes_around(point)
            if (rules & self._not_boxes).bit_count() <= _MOST_NOT_BOXES:
                for position in members(rules & self._not_boxes):
                    if not self._boxes.admits({}, self.shapes[position][1], point):
                        rules ^= 1 << position
                yield point, list(members(rules))

    def _cell(self, mask: Mask) -> int:
        """One of the mask's cells, at random."""
        start = self._random.randrange((mask & -mask).bit_length() - 1, mask.bit_length())
        return start + next(members(mask >> start))

    def _answer(self, firing: list[int]) -> Value | None:
        policy = self._model.policy
        if not firing:
            return self._model.default_label
        assert isinstance(policy, CrispPolicy)
        return policy.answer([self.rules[position] for position in firing], self._model.target)

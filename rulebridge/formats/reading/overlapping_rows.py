"""Finding two rows of a decision table that fit one case."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

from rulebridge._support.diagnostics import free_name, listing, quote
from rulebridge.analysis.logic.boxes import Boxes
from rulebridge.formats.reading.formulas import inline
from rulebridge.formats.reading.overlap import first_overlap, space_of
from rulebridge.model import (
    Compare,
    Condition,
    Inline,
    Missing,
    OneOf,
    Or,
    Relation,
    Test,
    map_tests,
)
from rulebridge.model.formulas import Reference
from rulebridge.model.tidy import tidy


class Undecided(Exception):
    """The solver has given up."""


@dataclass(frozen=True)
class Overlap:
    #: The positions of the two rows.
    first: int
    second: int
    #: The case, in words.
    example: str


class Overlaps:
    """Each formula counts as a column of its own, so an example that has one may be impossible."""

    def __init__(self, rows: Sequence[Condition], limits: Sequence[Condition]) -> None:
        """Only cases that meet all `limits` count."""
        self._axes: dict[Hashable, str] = {}
        self._limits: list[Condition] = []
        self._rows = [map_tests(row, self._on_axis) for row in rows]
        self._limits += [map_tests(limit, self._on_axis) for limit in limits]
        space, conditions = space_of(self._rows)
        self._boxes = Boxes(space)
        self._box_of = [self._boxes.of(condition)[0] for condition in conditions]

    def _on_axis(self, test: Test) -> Condition:
        """All comparisons of the same two formulas test the sign of their difference."""
        name = test.attribute
        if not isinstance(name, Inline):
            return test
        relation = name.definition
        if not isinstance(relation, Relation):
            return replace(test, attribute=self._axis(relation, name))
        left, op, right = relation.left, relation.op, relation.right
        if (right, left) in self._axes:
            left, op, right = right, op.mirrored, left
        is_new = (left, right) not in self._axes
        axis = self._axis((left, right), f"{inline(left)} - {inline(right)}")
        for side in (left, right):
            if is_new and isinstance(side, Reference):
                self._limits.append(Or((Missing(axis), Missing(side.attribute, negated=True))))
        if isinstance(test, Missing):
            return Missing(axis, test.negated)
        holds = tidy(test) in (OneOf(name, (True,)), OneOf(name, (False,), negated=True))
        return Compare(axis, op if holds else op.negated, 0)

    def _axis(self, key: Hashable, words: str) -> str:
        if key not in self._axes:
            self._axes[key] = free_name(f"{words}", self._axes.values())
        return self._axes[key]

    def find(self, kinds: Sequence[Hashable]) -> Overlap | None:
        """Two rows of different kinds that fit one case.

        The solver is slow on a large table, so the rows are first split into groups whose ranges
        on some attribute do not meet.
        """
        box_of, whole = self._box_of, self._boxes.whole
        # A row whose box is empty fits no case.
        waiting = [[row for row, box in enumerate(box_of) if all(box.values())]]
        while waiting:
            group = waiting.pop()
            if len({kinds[row] for row in group}) < 2:
                continue
            for name in box_of[group[0]]:
                pieces = _split({row: box_of[row].get(name, whole[name]) for row in group})
                if len(pieces) > 1:
                    waiting += pieces
                    break
            else:
                if found := self._solve(sorted(group), kinds):
                    return found
        return None

    def _solve(self, group: Sequence[int], kinds: Sequence[Hashable]) -> Overlap | None:
        space, conditions = space_of([*(self._rows[row] for row in group), *self._limits])
        circuit, holds = space.circuit, list(map(space.holds, conditions))
        for allowed in holds[len(group) :]:
            circuit.require(allowed)
        members = [(kinds[row], literal) for row, literal in zip(group, holds, strict=False)]
        pair = first_overlap(circuit, members)
        if circuit.undecided:
            raise Undecided
        if pair is None:
            return None
        cells = (
            f"{quote(n)} is {'null' if v is None else quote(v)}" for n, v in space.row().items()
        )
        return Overlap(group[pair[0]], group[pair[1]], listing(cells) or "anything holds")


def _split(masks: Mapping[int, int]) -> list[list[int]]:
    """Group rows by their bit masks. A group ends where the next mask lies above all so far."""
    lowest_bit = {row: mask & -mask for row, mask in masks.items()}
    groups: list[list[int]] = []
    covered = 0
    for row in sorted(masks, key=lowest_bit.__getitem__):
        if lowest_bit[row] > covered:
            groups.append([])
        groups[-1].append(row)
        covered |= masks[row]
    return groups

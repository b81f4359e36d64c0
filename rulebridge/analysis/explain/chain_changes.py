"""Changes to the inputs of a whole rule base that give another answer.

The evaluator tries them all, the smallest first. An input that rules only test has a value from
each of its cells, so trying every change proves something. One that goes into a formula has a
sample of values, from both sides of each place where a test flips, and that proves nothing.
Where no small change gives a class, the solver rules it out or finds a row to start from.
"""

import math
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from rulebridge.analysis.explain.chain_moves import ChainMoves, Goal, Samples, goals_of
from rulebridge.analysis.explain.changes import descend, edit_of, levels
from rulebridge.analysis.explain.interview import Interview
from rulebridge.analysis.explain.moves import Points, graded_names, is_usual
from rulebridge.analysis.explain.parts import Change, Edit
from rulebridge.analysis.explain.samples import sampled_values
from rulebridge.analysis.explain.trace import Trace
from rulebridge.model import (
    Condition,
    Kind,
    Let,
    Model,
    Result,
    Row,
)
from rulebridge.runtime.steps import results_of_rows

if TYPE_CHECKING:
    from rulebridge.analysis.explain.distant import Distant


def changes_of_chain(model: Model, trace: Trace, fixed: Container[str]) -> list[Change]:
    goals = list(goals_of(model.chain.main, trace.values[model.chain.main.name]))
    changes = {goal: Change(goal.label, (), proven=True, goal=goal.words) for goal in goals}
    wanted = [goal for goal in goals if goal.met is not None and model.inputs]
    if not wanted:
        return list(changes.values())
    search = _Search(model, trace, fixed)
    # A value is blanked, undeclared or out of range only where nothing else was found.
    for unusual in (False, True):
        if wanted:
            for goal, change in search.changes(wanted, unusual=unusual):
                changes[goal] = replace(change, proven=change.proven and changes[goal].proven)
            wanted = [goal for goal in wanted if not changes[goal].edits]
    return list(changes.values())


class _Search:
    def __init__(self, model: Model, trace: Trace, fixed: Container[str]) -> None:
        self.model, self.row, self.fixed = model, trace.row, fixed
        self.unasked = [name for name in model.inputs if name in trace.open]
        used: set[str] = set()
        for step in model.chain.steps:
            if not isinstance(step, Let):
                used |= graded_names(step)
            elif not isinstance(step.definition, Condition):
                used.update(step.uses)
        movable = (name for name in model.inputs if name not in fixed or name in self.unasked)
        self._samples = sampled_values(model, [n for n in movable if n in used], [self.row])

    def changes(self, goals: Sequence[Goal], *, unusual: bool) -> Iterator[tuple[Goal, Change]]:
        moves = self._moves(self._samples, unusual)
        found, is_complete = self._listed(moves, goals)
        is_exact = not self._samples and not self.unasked
        for goal in goals:
            own, point = moves.towards(goal), found.get(goal)
            proven = is_exact and (point is not None or is_complete)
            if point is None and not proven:
                if goal.label is not None and self._distant and self._distant.rules_out(goal.label):
                    proven = True
                else:
                    own, point = self._far(own, unusual)
            if point is None:
                yield goal, Change(goal.label, (), proven, goal.words)
                continue
            if not proven and np.count_nonzero(point) > 1:
                own, point = self._nearer(own, point, unusual)
            yield goal, self._change(own, point, proven)

    def _moves(self, samples: Samples, unusual: bool) -> ChainMoves:
        return ChainMoves(self.model, self.row, self.unasked, self.fixed, samples, unusual=unusual)

    @cached_property
    def _distant(self) -> "Distant | None":
        # Few cases need this, and it is slow to load.
        from rulebridge.analysis.explain.distant import Distant

        return None if self.model.policy.is_graded else Distant(self.model, self.row, self.fixed)

    def _far(self, moves: ChainMoves, unusual: bool) -> tuple[ChainMoves, Points | None]:
        """A local search, which starts from the solver's row if there is one."""
        label, starts = moves.goal.label, []
        example = self._distant.example(label) if label is not None and self._distant else None
        if example is not None:
            moves = self._around(example, moves.goal, unusual)
            if (start := moves.point({**self.row, **example})) is not None:
                starts.append(start)
        return moves, descend(moves, [1], starts).get(1)

    def _around(self, row: Row, goal: Goal, unusual: bool) -> ChainMoves:
        """Tests flip elsewhere once another input has moved, so sample from this row too."""
        samples = sampled_values(self.model, list(self._samples), [self.row, row])
        return self._moves(samples, unusual).towards(goal)

    def _listed(self, moves: ChainMoves, goals: Sequence[Goal]) -> tuple[dict[Goal, Points], bool]:
        """The smallest point for each goal, and whether all points were tried."""
        found: dict[Goal, Points] = {}
        left = sum(len(each) > 1 for each in moves.options)
        for points in levels(moves):
            results, left = moves.results(points), left - 1
            for goal in goals:
                if goal not in found and goal.met and (met := goal.met(results)).any():
                    found[goal] = moves.smallest(points[met])[0]
            if len(found) == len(goals):
                break
        return found, not left

    def _nearer(self, moves: ChainMoves, point: Points, unusual: bool) -> tuple[ChainMoves, Points]:
        """Shorten each move in turn, as far as the others allow."""
        row = moves.row(point)
        finer = self._around(row, moves.goal, unusual)
        if (same := finer.point(row)) is None:
            return moves, point
        point = same
        for i in np.flatnonzero(point):
            shorter = np.tile(point, (point[i] + 1, 1))
            shorter[:, i] = range(len(shorter))
            point = shorter[finer.answers(shorter).argmax()]
        return finer, point

    def _change(self, moves: ChainMoves, point: Points, proven: bool) -> Change:
        row = moves.row(point)
        name = self.model.chain.main.name
        answer: Result = results_of_rows(self.model, [row], [name])[name][0]
        assert moves.answers(point[None])[0], "the search and the evaluator disagree"
        needed = self._asked_for(row)
        region = [[int(i)] for i in point]
        edits: list[Edit] = []
        for i, each in enumerate(moves.options):
            if each.name in needed if each.name in self.unasked else point[i]:
                # Meeting the goal fixes the answer only if that is a class.
                if not (each.graded or self.unasked or moves.goal.words):
                    region[i] = _widest(moves, region, i)
                cells = [each.cells[option] for option in region[i]]
                edits.append(edit_of(moves, each, row[each.name], cells))
        return Change(answer, tuple(edits), proven, moves.goal.words)

    def _asked_for(self, row: Row) -> set[str]:
        """The unasked inputs that a consultation on the changed row would need."""
        unasked = set(self.unasked)
        interviews: dict[str, Interview] = {}
        while unasked:
            links = Trace(self.model, row, unasked, interviews).question(outputs=False)
            if not links:
                break
            unasked.remove(links[-1].needs)
        return set(self.unasked) - unasked


def _widest(moves: ChainMoves, region: list[list[int]], i: int) -> list[int]:
    """The options around its own that one input may have, with the goal met in all the region."""
    each, (own,) = moves.options[i], region[i]
    size = len(each) * math.prod(map(len, region))
    if size > moves.room or not is_usual(each.axis, each.cells[own]):
        return [own]
    points = np.array(list(product(*region[:i], range(len(each)), *region[i + 1 :])))
    failing = set(points[moves.answers(points) == 0, i].tolist())
    good = {
        cell: option
        for option, cell in enumerate(each.cells)
        if option not in failing and is_usual(each.axis, cell)
    }
    if each.axis.attribute.kind not in (Kind.NUMBER, Kind.DATE):
        return list(good.values())
    low = high = each.cells[own]
    while low - 1 in good:
        low -= 1
    while high + 1 in good:
        high += 1
    return [good[cell] for cell in range(low, high + 1)]

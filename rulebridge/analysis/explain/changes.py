"""For each other class, the smallest change to a row that gives it.

Small changes are all tried in the evaluator. Past those, the solver searches or, where it cannot, a
local search does.
"""

import math
from collections.abc import Container, Iterator, Sequence
from itertools import combinations, islice

import numpy as np

from rulebridge.analysis.explain.case import PartialRow, contenders, labels_of
from rulebridge.analysis.explain.moves import Moves, Options, Points, is_usual
from rulebridge.analysis.explain.parts import Change, Edit
from rulebridge.analysis.explain.phrases import edit_text
from rulebridge.analysis.explain.solving import Solver
from rulebridge.analysis.logic import Space
from rulebridge.analysis.logic.boxes import Boxes
from rulebridge.language import print_condition
from rulebridge.model import (
    Condition,
    Domain,
    Like,
    Missing,
    OneOf,
    Value,
    conjuncts,
    normalise,
    tests_in,
)
from rulebridge.model.tidy import plainest
from rulebridge.runtime.block import Block

#: The solver's steps for all classes together, and at least for each.
_STEPS, _STEPS_EACH = 20_000_000, 500_000

#: The smallest point that was found, if any, and whether it is proven that none is smaller.
_Found = tuple[Points | None, bool]


def changes_of(case: PartialRow, fixed: Container[str]) -> Iterator[Change]:
    model = case.model
    classes, given = model.target.classes, {outcome.label for outcome in model.outcomes}
    others = [place for place, label in enumerate(classes) if label != case.answer]
    wanted = [place for place in others if classes[place] in given and model.inputs]
    search = _Search(case, max(_STEPS // max(len(wanted), 1), _STEPS_EACH))
    changes = {place: Change(classes[place], (), proven=True) for place in others}
    # A value is blanked, undeclared or out of range only where nothing else will do.
    for unusual in (False, True):
        if wanted:
            moves = Moves(case, search.space, fixed, unusual=unusual)
            found = search.find(moves, wanted)
            for place, (point, proven) in found.items():
                edits = () if point is None else search.edits(moves, point, classes[place])
                changes[place] = Change(classes[place], edits, proven)
            wanted = [place for place, (point, proven) in found.items() if point is None and proven]
    yield from changes.values()


class _Search:
    def __init__(self, case: PartialRow, steps: int) -> None:
        self._case, self._steps, self.space = case, steps, Space(case.model)
        graded = case.model.policy.is_graded
        self._solver = None if graded else Solver(case.model, self.space)

    def find(self, moves: Moves, wanted: Sequence[int]) -> dict[int, _Found]:
        found = {} if self._case.unasked else self._listed(moves, wanted)
        if self._solver is not None:
            circuit = self._solver.circuit
            for place in (place for place in wanted if place not in found):
                circuit.allow(self._steps)
                undecided = circuit.undecided
                point = self._solver.smallest(moves, moves.model.target.classes[place])
                found[place] = point, circuit.undecided == undecided
        if doubtful := [place for place in wanted if not found.get(place, (None, False))[1]]:
            starts = [point for point, _ in found.values() if point is not None]
            tried = descend(moves, doubtful, [*starts, *_fitting(moves, doubtful)])
            found |= {place: (tried.get(place), False) for place in doubtful}
        if points := {place: point for place, (point, _) in found.items() if point is not None}:
            confirmed = moves.answers(np.array(list(points.values()))).tolist()
            assert confirmed == list(points), "the solver and the evaluator disagree"
        return found

    def _listed(self, moves: Moves, wanted: Sequence[int]) -> dict[int, _Found]:
        """Try every small change. For more than one attribute, the solver is quicker."""
        found: dict[int, _Found] = {}
        exact = not any(each.graded for each in moves.options)
        left = sum(len(each) > 1 for each in moves.options)
        for points in islice(levels(moves), 1 if self._solver else None):
            answers, left = moves.answers(points), left - 1
            for place in wanted:
                if place not in found and (answers == place).any():
                    found[place] = moves.smallest(points[answers == place])[0], exact
            if len(found) == len(wanted):
                break
        return found if left else {place: found.get(place, (None, exact)) for place in wanted}

    def edits(self, moves: Moves, point: Points, label: Value) -> tuple[Edit, ...]:
        """Put a point into words. A value becomes a range if all of that is proven to do."""
        case, solver = self._case, self._solver
        chosen = {each.name: (each, int(i)) for each, i in zip(moves.options, point, strict=True)}
        row = {name: each.values[i] for name, (each, i) in chosen.items()}
        region = {name: [each.cells[i]] for name, (each, i) in chosen.items()}
        self.space.circuit.allow(self._steps)
        for name in reversed([name for name in chosen if name in case.unasked]):
            rest = {other: cells for other, cells in region.items() if other != name}
            if solver is None:
                loose = PartialRow(case.model, row, row.keys() - rest.keys())
                region = rest if labels_of(case.model, contenders(loose)) == {label} else region
            elif solver.certain(rest, label):
                region = rest
        edits = []
        for name in [name for name in region if chosen[name][1] or name in case.unasked]:
            if solver is not None:
                region[name] = solver.widest(region, name, label)
            edits.append(edit_of(moves, chosen[name][0], row[name], region[name]))
        return tuple(edits)


def edit_of(moves: Moves, options: Options, value: Value | None, cells: Sequence[int]) -> Edit:
    """`value` lies in one of the `cells`, all of which will do unless the options are a sample."""
    attribute = options.axis.attribute
    code = bool(attribute.values) and not is_usual(options.axis, cells[0])
    test: Condition
    if value is None:
        test = Missing(attribute.name)
    elif options.graded or (code and attribute.domain is not Domain.TEXT):
        test = plainest(OneOf(attribute.name, (value,)), {attribute.name: attribute})
    else:
        test = Boxes(moves.space).test(attribute.name, sum(1 << cell for cell in cells))
    text = print_condition(test, moves.model.attribute)
    return Edit(attribute.name, value, text, edit_text(test), options.graded)


#: For each class: the rules to start from, the points to keep, and the random ones to try.
_RULES, _KEPT, _TRIES = 12, 3, 96
_ROUNDS, _NEARER = 12, 24


def levels(moves: Moves) -> Iterator[Points]:
    """All points that change one attribute, then all that change two, while there is room."""
    movable = {i: len(each) - 1 for i, each in enumerate(moves.options) if len(each) > 1}
    room = moves.room
    for number in range(1, len(movable) + 1):
        parts = []
        for chosen in combinations(movable, number):
            shape = [movable[i] for i in chosen]
            if (room := room - math.prod(shape)) < 0:
                return
            parts.append(np.zeros((math.prod(shape), len(moves.options)), np.intp))
            parts[-1][:, chosen] = np.indices(shape).reshape(number, -1).T + 1
        yield np.vstack(parts)


def descend(moves: Moves, wanted: Sequence[int], starts: Sequence[Points]) -> dict[int, Points]:
    """For each class, start from rows that have it, and take back as much as can be.

    The result need not be the smallest. All classes share each run of the evaluator.
    """
    rng = np.random.default_rng(0)
    drawn = _thinned(moves.drawn(8 * _TRIES, rng), rng)
    points = np.vstack([drawn, *starts, *(_thinned(np.tile(s, (8, 1)), rng) for s in starts)])
    best: dict[int, Points] = {}
    for _ in range(_ROUNDS):
        answers, improved = moves.answers(points), []
        for label in wanted:
            before = best.get(label, points[:0])
            best[label] = moves.smallest(np.vstack([before, points[answers == label]]), _KEPT)
            if not np.array_equal(before[:1], best[label][:1]):
                improved += list(best[label])
        if not improved:
            break
        points = np.vstack([part for point in improved for part in _near(moves, point, rng)])
        points = rng.permutation(points)[: max(moves.room, 8 * _TRIES)]
    return {label: kept[0] for label, kept in best.items() if len(kept)}


def _fitting(moves: Moves, wanted: Sequence[int]) -> Iterator[Points]:
    """For the closest rules of each class, the nearest point that passes their tests."""
    model = moves.model
    scores = moves.case.scores() if model.policy.is_graded else [0.0] * len(model.rules)
    ranked = [model.rules[p] for p in np.argsort(np.negative(scores), kind="stable")]
    blocks = {
        each.name: (i, Block({each.name: each.column}, len(each), {}))
        for i, each in enumerate(moves.options)
    }
    for label in wanted:
        for rule in [r for r in ranked if r.label == model.target.classes[label]][:_RULES]:
            point, whole = np.zeros(len(blocks), np.intp), rule.condition
            like = isinstance(whole, Like)
            for part in [t.condition for t in whole.traits] if like else conjuncts(rule.plain):
                if len(names := {test.attribute for test in tests_in(part)}) == 1:
                    i, block = blocks[names.pop()]
                    point[i] = max(point[i], block.holds(normalise(part, model.attribute)).argmax())
            yield point


def _near(moves: Moves, point: Points, rng: np.random.Generator) -> Iterator[Points]:
    """Yield neighbours of a point: one move is shorter, some are undone, or one is new."""
    for i in np.flatnonzero(point):
        shorter = np.unique(np.geomspace(1, point[i], _NEARER).round()).astype(np.intp)
        nearer = np.tile(point, (len(shorter), 1))
        nearer[:, i] -= shorter
        yield nearer
    yield (fewer := _thinned(np.tile(point, (_TRIES, 1)), rng))
    other = rng.integers(len(point), size=(_TRIES, 1)) == np.arange(len(point))
    yield np.where(other, moves.drawn(_TRIES, rng), fewer)


def _thinned(points: Points, rng: np.random.Generator) -> Points:
    """Each point with a random share of its moves taken back."""
    return np.where(rng.random(points.shape) < rng.random((len(points), 1)), 0, points)

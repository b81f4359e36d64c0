"""Finding small changes by running the evaluator on many changed rows. It suits any policy."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations

import numpy as np

from rulebridge.analysis.explain.moves import Moves, Points
from rulebridge.model import Like, conjuncts, normalise, tests_in
from rulebridge.runtime.block import Block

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


def descend(moves: Moves, wanted: Sequence[int], known: Iterable[Points]) -> dict[int, Points]:
    """For each class, start from rows that have it, and take back as much as can be.

    The result need not be the smallest. All classes share each run of the evaluator.
    """
    rng = np.random.default_rng(0)
    starts = [*known, *_fitting(moves, wanted)]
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

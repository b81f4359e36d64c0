"""The search for the best node of one class, by branch and bound.

The lattice is never built. Prefix-preserving extension (Uno et al. 2004) makes a tree of its closed
sets, and each search leaves a ceiling on the subtrees that it has walked. One rule changes few of
them, so the next search passes over the rest.

A node is better if it covers more new rows, or as many with a shorter intent.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulebridge.learning.training.bitsets import Bits
from rulebridge.learning.training.candidates import SearchSpace
from rulebridge.learning.training.compiled import helper, kernel
from rulebridge.learning.training.kernels import (
    EPSILON,
    NO_GROUP,
    Literals,
    compare_columns,
    copy_into,
    cover_into,
    tally_into,
)
from rulebridge.tables.columns import Floats

#: Each takes 32 bytes. Nodes that find no room are searched afresh each time.
_MOST_CEILINGS = 2_000_000
#: The place of a node that has no ceiling.
_NOWHERE = 0
#: The columns that a length tells apart. With more, sums of lengths would be rounded.
_RANKED_COLUMNS = 36


class Ceilings(NamedTuple):
    """For each node in the tree of each class, the best that its subtree can have.

    Covering rows of the class makes no node better. So a ceiling holds as long as the rows of other
    classes that count against its node, the `losses`, stay the same.
    """

    losses: Floats
    rows: Floats
    length: Floats
    #: The place of each node's first child. The top node of class `c` has the place `c + 1`.
    children: NDArray[np.int64]
    #: Its one entry is the first free place.
    free: NDArray[np.int64]
    #: What each test adds to the length of an intent. That is 1, less a fraction by which intents
    #: of one size are ordered by their columns.
    lengths: Floats

    @classmethod
    def empty(cls, space: SearchSpace, classes: int) -> "Ceilings":
        column = np.unique(space.family, return_inverse=True)[1]
        lengths = 1 - np.where(column <= _RANKED_COLUMNS, 0.5**column, 0)
        free = classes + 1
        losses, rows, length = np.empty((3, free + _MOST_CEILINGS))
        children = np.zeros(free + _MOST_CEILINGS, np.int64)
        return cls(losses, rows, length, children, np.array([free], np.int64), lengths)


@helper
def _first_child(ceilings: Ceilings, place: int, children: int) -> int:
    """Make room for a node's children on its first visit, if there is room."""
    first = ceilings.free[0]
    is_new = place != _NOWHERE and ceilings.children[place] == _NOWHERE
    if is_new and first + children <= len(ceilings.rows):
        for child in range(first, first + children):
            ceilings.losses[child] = -1.0
        ceilings.children[place] = first
        ceilings.free[0] += children
    return int(ceilings.children[place])


@helper
def _beats(rows: float, length: float, other_rows: float, other_length: float) -> bool:
    return rows > other_rows + EPSILON or (rows >= other_rows - EPSILON and length < other_length)


@helper
def _raise(reach: Floats, rows: float, length: float) -> None:
    """Raise a ceiling, which has rows and a length, so that it holds for one more subtree."""
    if _beats(rows, length, reach[0], reach[1]):
        reach[1] = length
    reach[0] = max(reach[0], rows)


@helper
def _shared(totals: Floats, test: int) -> bool:
    """Whether all the rows tallied pass `test`."""
    return bool(totals[0, test] + totals[1, test] > totals[0, 0] + totals[1, 0] - EPSILON)


@helper
def _precedes(space: SearchSpace, intent: Literals, other: Literals) -> bool:
    """The order of intents of one length: by columns, and then by values."""
    order = compare_columns(space, intent, other)
    if order:
        return order < 0
    for index in range(len(intent)):
        if intent[index] != other[index]:
            return bool(intent[index] < other[index])
    return False


@kernel
def best_node(
    space: SearchSpace,
    ceilings: Ceilings,
    uncovered: Bits,
    label: int,
    tolerance: float,
    relabel: bool,
    rival: Literals,
    rival_rows: float,
    budget: int,
) -> tuple[bool, Literals, float, int]:
    """Search for a node of class `label` that is better than the intent `rival`.

    A node has the class if it has at most `tolerance` rows of others for each of its own. Returns
    whether there is one, the intent and the new rows of the better node, and the steps taken.
    """
    words, tests = space.bits.shape
    deepest = 2
    for test in range(1, tests):
        deepest += space.family[test] == test
    extent, fresh = np.empty((deepest, words), np.uint64), np.empty(words, np.uint64)
    # For the node at each depth: the tallies of all its rows and of its uncovered ones, the length
    # of its intent, the ceiling on what has been seen of its subtree, and its place.
    whole, new = np.empty((deepest, 2, tests)), np.empty((deepest, 2, tests))
    lengths, reach = np.zeros(deepest), np.zeros((deepest, 2))
    place = np.zeros(deepest, np.int64)
    # The feature and the place of the child that is tried at each depth.
    added, child = np.zeros(deepest, np.int64), np.zeros(deepest, np.int64)
    intent, best = np.empty(tests, np.int64), np.empty(tests, np.int64)
    counts = np.zeros(tests, np.int64)
    best_size, best_rows, best_length, better = len(rival), rival_rows, 0.0, False
    for literal in rival:
        best_length += ceilings.lengths[literal >> 1]
    copy_into(rival, best)
    for word in range(words):
        extent[0, word] = space.bits[word, 0]
    judged = new if relabel else whole
    steps, depth, place[0] = 0, 0, label + 1
    while steps <= budget:
        # Visit the node at `depth`, which came from its parent by the feature `last`.
        last = added[depth - 1] if depth else 0
        steps += tally_into(space, extent[depth], label, whole[depth], counts)
        size, length, descend = 0, 0.0, True
        for test in range(1, tests):
            if _shared(whole[depth], test):
                intent[size] = 2 * test
                size += 1
                length += ceilings.lengths[test]
                if 2 * test < last and not _shared(whole[depth - 1], test):
                    descend = False  # an earlier feature leads to this node too
        lengths[depth], reach[depth, 0], reach[depth, 1] = length, 0.0, 0.0
        if descend:
            for word in range(words):
                fresh[word] = extent[depth, word] & uncovered[word]
            steps += tally_into(space, fresh, label, new[depth], counts)
            rows, own = new[depth, 0, 0] + new[depth, 1, 0], judged[depth, 0, 0]
            if own > 0 and judged[depth, 1, 0] <= tolerance * own + EPSILON:
                _raise(reach[depth], rows, length)
                may_win = rows > EPSILON and not _beats(best_rows, best_length, rows, length)
                if may_win and (
                    _beats(rows, length, best_rows, best_length)
                    or _precedes(space, intent[:size], best[:best_size])
                ):
                    best_size, best_rows, best_length, better = size, rows, length, True
                    copy_into(intent[:size], best)
                descend = False  # the nodes below cover no more, with more features
        added[depth] = last if descend else 2 * (tests - 1)
        if descend:
            child[depth] = _first_child(ceilings, place[depth], tests - 1 - (last >> 1))

        # Move on to the next child, here or further up, that could still win.
        while depth >= 0:
            added[depth] += 2
            test = added[depth] >> 1
            if test == tests:
                rows, length, at = reach[depth, 0], reach[depth, 1], place[depth]
                depth -= 1
                if depth >= 0:
                    _raise(reach[depth], rows, length)
                    ceilings.losses[at] = judged[depth, 1, added[depth] >> 1]
                    ceilings.rows[at], ceilings.length[at] = rows, length
                continue
            at = place[depth + 1] = child[depth]
            child[depth] += at != _NOWHERE
            tolerated = tolerance * judged[depth, 0, test]
            rows = new[depth, 0, test] + min(new[depth, 1, test], tolerated)
            if rows <= EPSILON or _shared(whole[depth], test):
                continue
            length = lengths[depth] + ceilings.lengths[test]
            holds = at != _NOWHERE and ceilings.losses[at] == judged[depth, 1, test]
            if holds and _beats(rows, length, ceilings.rows[at], ceilings.length[at]):
                rows, length = ceilings.rows[at], ceilings.length[at]
            if rows > EPSILON and not _beats(best_rows, best_length, rows, length):
                break
            _raise(reach[depth], rows, length)
        if depth < 0:
            break
        cover_into(space, extent[depth], added[depth : depth + 1], NO_GROUP, extent[depth + 1])
        depth += 1
    return better, best[:best_size], best_rows, steps

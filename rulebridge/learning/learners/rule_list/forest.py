"""A forest of extremely randomised trees (Geurts, Ernst and Wehenkel 2006), on bitsets.

A tree is its nodes in depth-first order: the test of each split, and 0 for each leaf. Only the
words that hold some of a node's rows are carried down to it.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.random import RandomState
from numpy.typing import NDArray

from rulebridge.learning.training.bitsets import Bits
from rulebridge.learning.training.candidates import Candidates, SearchSpace
from rulebridge.learning.training.compiled import ZERO, bare_kernel, helper, popcount
from rulebridge.learning.training.kernels import EPSILON
from rulebridge.tables.columns import Floats

Ints = NDArray[np.int64]

#: The weight that a leaf must hold on a table with little noise. Fitted.
_LEAF = 1.5
#: A split is the best of so many random tests, and of one more for so many families. Fitted.
_TRIES, _FAMILIES_PER_TRY = 3, 5
_DEPTH = 64
#: Random tests are drawn once, and read round and round. The length is a prime.
_DRAWS = 8191


class _Stack(NamedTuple):
    """The nodes that wait (down), each as `sizes` words and their bits."""

    words: Ints
    masks: Bits
    sizes: Ints

    @classmethod
    def of(cls, words: int) -> "_Stack":
        shape = (_DEPTH + 1, words)
        return cls(np.empty(shape, np.int64), np.empty(shape, np.uint64), np.zeros(shape[0], int))


class Forest:
    """Each tree learns from a random half of the rows, and is tried on the other half.

    A `noise` above 1 makes the leaves larger, and the choice of each split more careful.
    """

    def __init__(
        self,
        candidates: Candidates,
        classes: int,
        trees: int,
        random: RandomState,
        noise: float = 1.0,
    ) -> None:
        space, layout = candidates.space, candidates.layout
        firsts = np.unique(space.family)[1:]
        drawn = firsts[random.randint(len(firsts), size=_DRAWS)]
        drawn += (random.rand(_DRAWS) * (space.end[drawn] - drawn)).astype(np.int64)
        tries = round(noise * (_TRIES + len(firsts) // _FAMILIES_PER_TRY))
        least = noise**2 * _LEAF
        rows, stack = len(layout.word), _Stack.of(len(layout.word_class))
        nodes, shares = np.empty(2 * rows + 1, np.int64), np.empty((rows + 2, classes))
        halves = random.randint(0, 2**64, (trees, len(layout.word_class)), np.uint64)
        self._classes, self._trees = classes, []
        for half, start in zip(halves, random.randint(_DRAWS, size=trees).tolist(), strict=True):
            size = _grow(space, half, drawn, start, tries, least, stack, nodes, shares)
            self._trees.append((nodes[:size].copy(), shares[: size // 2 + 1].copy()))
        #: For each row, the mean class shares from the trees that have not seen it.
        self.unseen = self._ask(candidates, ~halves)[0]

    def shares(self, candidates: Candidates) -> Floats:
        """For each row of another table with the same tests, the mean class shares."""
        return self._ask(candidates, [candidates.everyone] * len(self._trees))[0]

    def leaves(self, candidates: Candidates, trees: int) -> Ints:
        """Each row's leaf (across) in the first few trees (down). Near leaves hold like rows."""
        return self._ask(candidates, [candidates.everyone] * trees, keep=trees)[1]

    def _ask(
        self, candidates: Candidates, rows: Iterable[Bits], keep: int = 1
    ) -> tuple[Floats, Ints]:
        layout = candidates.layout
        stack, votes = _Stack.of(len(layout.word_class)), np.zeros((len(layout.row), self._classes))
        leaves = np.zeros((keep, len(layout.row)), np.int64)
        for index, (own, (nodes, shares)) in enumerate(zip(rows, self._trees, strict=False)):
            _vote(candidates.space, own, nodes, shares, stack, votes, leaves[index % keep])
        votes = votes[layout.slot]
        return votes / np.maximum(votes.sum(axis=1, keepdims=True), 1), leaves[:, layout.slot]


@helper
def _start(space: SearchSpace, rows: Bits, stack: _Stack) -> None:
    for word in range(len(rows)):
        stack.words[0, word], stack.masks[0, word] = word, rows[word] & space.passing[0, word]
    stack.sizes[0] = len(rows)


@helper
def _split(space: SearchSpace, test: int, stack: _Stack, top: int) -> None:
    """Move the rows of node `top` that pass `test` to a new node above it."""
    words, masks = stack.words, stack.masks
    kept = moved = 0
    for index in range(stack.sizes[top]):
        word, mask = words[top, index], masks[top, index]
        passing = mask & space.passing[test, word]
        words[top + 1, moved], masks[top + 1, moved] = word, passing
        words[top, kept], masks[top, kept] = word, mask ^ passing
        moved, kept = moved + (passing != 0), kept + (passing != mask)
    stack.sizes[top], stack.sizes[top + 1] = kept, moved


@helper
def _count(space: SearchSpace, test: int, stack: _Stack, top: int, out: Floats) -> float:
    """Write the weight of the node's rows that pass `test` by class, and return its sum."""
    total = 0.0
    for label in range(len(out)):
        out[label] = 0.0
    for index in range(stack.sizes[top]):
        word = np.uint64(stack.words[top, index])
        weight = popcount(stack.masks[top, index] & space.passing[test, word])
        out[np.uint64(space.word_class[word])] += weight * space.word_weight[word]
        total += weight * space.word_weight[word]
    return total


@bare_kernel
def _grow(
    space: SearchSpace,
    rows: Bits,
    drawn: Ints,
    cursor: int,
    tries: int,
    least: float,
    stack: _Stack,
    nodes: Ints,
    shares: Floats,
) -> int:
    """Split by the Gini index of the best of `tries` random tests.

    A leaf keeps `least` of weight. Returns the number of nodes.
    """
    _start(space, rows, stack)
    top = size = leaves = ZERO
    while top >= 0:
        whole, part = shares[leaves], shares[leaves + 1]
        total, most = _count(space, ZERO, stack, top, whole), 0.0
        for label in range(len(whole)):
            most = max(most, whole[label])
        best, best_purity, tried = ZERO, 0.0, 0
        splits = total - most > EPSILON and total >= 2 * least and top < _DEPTH
        # A test that leaves too little on one side is no try, so up to six times as many are drawn.
        for _ in range(6 * tries if splits else 0):
            cursor = (cursor + 1) % _DRAWS
            passing = _count(space, drawn[cursor], stack, top, part)
            if passing < least or total - passing < least:
                continue
            inside = outside = 0.0
            for label in range(len(whole)):
                inside += part[label] * part[label]
                outside += (whole[label] - part[label]) * (whole[label] - part[label])
            purity = inside / passing + outside / (total - passing)
            if purity > best_purity + EPSILON:
                best, best_purity = drawn[cursor], purity
            tried += 1
            if tried == tries:
                break
        nodes[size] = best
        size += 1
        if best:
            _split(space, best, stack, top)
            top += 1
        else:
            for label in range(len(whole)):
                whole[label] /= max(total, EPSILON)
            top, leaves = top - 1, leaves + 1
    return size


@bare_kernel
def _vote(
    space: SearchSpace,
    rows: Bits,
    nodes: Ints,
    shares: Floats,
    stack: _Stack,
    votes: Floats,
    leaves: Ints,
) -> None:
    """For the bit of each of `rows`, add its leaf's shares to `votes` and note the leaf."""
    _start(space, rows, stack)
    top = leaf = ZERO
    for node in range(len(nodes)):
        if nodes[node]:
            _split(space, nodes[node], stack, top)
            top += 1
            continue
        for label in range(shares.shape[1]):
            if shares[leaf, label] <= 0:
                continue
            for index in range(stack.sizes[top]):
                mask = stack.masks[top, index]
                while mask:
                    below = mask - np.uint64(1)
                    slot = np.uint64(64 * stack.words[top, index] + popcount(below & ~mask))
                    votes[slot, label] += shares[leaf, label]
                    leaves[slot] = leaf
                    mask &= below
        top, leaf = top - 1, leaf + 1

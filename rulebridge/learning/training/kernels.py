"""The bitset kernels that every learner uses: the rows that a rule covers, and their counts.

A rule is an array of literals (see `SearchSpace`), with those of one group side by side. Among a
set of rows, those of the class in question are gains and the others are losses.
"""

import numpy as np
from numpy.typing import NDArray

from rulebridge.learning.training.bitsets import Bits
from rulebridge.learning.training.candidates import SearchSpace
from rulebridge.learning.training.compiled import bare_kernel, helper, kernel, popcount
from rulebridge.tables.columns import Floats

Literals = NDArray[np.int64]

#: Weighted counts closer than this are equal.
EPSILON = 1e-7
NO_GROUP = np.int64(-1)


@bare_kernel
def cover_into(space: SearchSpace, rows: Bits, rule: Literals, skip: np.int64, out: Bits) -> None:
    """Write to `out` the `rows` that meet each condition of `rule` but the group `skip`."""
    passing, group = space.passing, space.group
    for word in range(len(rows)):
        out[word] = rows[word]
    start = 0
    for end in range(1, len(rule) + 1):
        if end < len(rule) and group[rule[end]] == group[rule[start]]:
            continue
        # One condition: the literals from `first` to `end`.
        first, negated = start, rule[start] & 1
        start = end
        if group[rule[first]] == skip:
            continue
        if negated or end - first == 1:
            for index in range(first, end):
                test, flip = rule[index] >> 1, np.uint64(-negated)
                known = space.known[test]
                for word in range(len(rows)):
                    out[word] &= passing[known, word] & (passing[test, word] ^ flip)
        else:
            for word in range(len(rows)):
                listed, index = np.uint64(0), first
                while out[word] & ~listed and index < end:
                    listed |= passing[rule[index] >> 1, word]
                    index += 1
                out[word] &= listed


@helper
def tally_into(space: SearchSpace, rows: Bits, label: int, totals: Floats, counts: Literals) -> int:
    """The hot loop: for each test, the gains (`totals[0]`) and losses (`[1]`) among `rows`.

    `counts` is scratch space, all zeros before and after. Returns the steps taken, where a step
    is about one machine word of work.
    """
    bits, tests = space.bits, len(counts)
    for test in range(tests):
        totals[0, test] = totals[1, test] = 0.0
    side, weight, busy = -1, 0.0, 0
    # Words are counted in pairs, which halves the traffic to `counts`.
    held, waiting = 0, np.uint64(0)
    for word in range(len(rows) + 1):
        last = word == len(rows)
        if not last and not rows[word]:
            continue
        if last or side != (space.word_class[word] != label) or weight != space.word_weight[word]:
            if side >= 0:  # a run of words of one side and one weight has ended
                for test in range(tests):
                    passed = counts[test] + popcount(bits[held, test] & waiting)
                    totals[side, test] += weight * passed
                    counts[test] = 0
            if last:
                break
            side, weight = int(space.word_class[word] != label), space.word_weight[word]
            waiting = np.uint64(0)
        mask, busy = rows[word], busy + 1
        if waiting:
            for test in range(tests):
                earlier = popcount(bits[held, test] & waiting)
                counts[test] += earlier + popcount(bits[word, test] & mask)
            mask = np.uint64(0)
        held, waiting = word, mask
    return 16 * len(rows) + (busy + 16) * (tests + 32)


@helper
def copy_into(rule: Literals, out: Literals) -> None:
    """Write `rule` to the start of `out`. An assignment to a slice takes far longer to compile."""
    for index in range(len(rule)):
        out[index] = rule[index]


@helper
def compare_columns(space: SearchSpace, rule: Literals, other: Literals) -> int:
    """Below 0 if `rule` has the earlier columns, and above 0 if `other` has."""
    for index in range(len(rule)):
        difference = space.family[rule[index] >> 1] - space.family[other[index] >> 1]
        if difference:
            return int(difference)
    return 0


def cover(space: SearchSpace, rows: Bits, rule: Literals) -> Bits:
    """The `rows` that meet `rule`."""
    covered = np.empty(len(rows), np.uint64)
    cover_into(space, rows, rule, NO_GROUP, covered)
    return covered


@kernel
def tally(space: SearchSpace, rows: Bits, label: int) -> tuple[Floats, int]:
    """The totals of `tally_into`, and its steps."""
    tests = space.bits.shape[1]
    totals = np.empty((2, tests))
    return totals, tally_into(space, rows, label, totals, np.zeros(tests, np.int64))

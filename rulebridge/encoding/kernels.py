"""The bitset kernels that every learner uses: the rows that a rule covers, and their counts.

A rule is an array of literals (see `Space`), with those of one group side by side. Among a set of
rows, those of the class in question are gains and the others are losses.
"""

import numpy as np
from numpy.typing import NDArray

from rulebridge.encoding.bitsets import Bits
from rulebridge.encoding.candidates import Space
from rulebridge.encoding.compiled import helper, kernel, popcount
from rulebridge.tables.columns import Floats

Literals = NDArray[np.int64]

#: Weighted counts closer than this are equal.
EPSILON = 1e-7
NO_GROUP = np.int64(-1)


@helper
def narrow(space: Space, rows: Bits, rule: Literals, skip: np.int64, out: Bits) -> None:
    """Write to `out` the `rows` that meet each condition of `rule` but the group `skip`."""
    bits, group = space.bits, space.group
    for word in range(len(rows)):
        out[word] = rows[word]
    start = 0
    for end in range(1, len(rule) + 1):
        if end < len(rule) and group[rule[end]] == group[rule[start]]:
            continue
        if group[rule[start]] != skip:
            known = space.known[rule[start] >> 1]
            for word in range(len(rows)):
                if out[word]:
                    passing = np.uint64(0)
                    for index in range(start, end):
                        passing |= bits[word, rule[index] >> 1]
                    out[word] &= bits[word, known] & ~passing if rule[start] & 1 else passing
        start = end


@helper
def tally_into(space: Space, rows: Bits, label: int, totals: Floats, counts: Literals) -> int:
    """The hot loop: for each test, the gains (`totals[0]`) and losses (`[1]`) among `rows`.

    `counts` is room to work in, all zeros before and after. Returns the steps taken, where a step
    is about one machine word of work.
    """
    bits, tests = space.bits, len(counts)
    for test in range(tests):
        totals[0, test] = totals[1, test] = 0.0
    side, weight, busy = -1, 0.0, 0
    for word in range(len(rows) + 1):
        last = word == len(rows)
        if not last and not rows[word]:
            continue
        if last or side != (space.word_class[word] != label) or weight != space.word_weight[word]:
            for test in range(tests if side >= 0 else 0):
                totals[side, test] += weight * counts[test]
                counts[test] = 0
            if last:
                break
            side, weight = int(space.word_class[word] != label), space.word_weight[word]
        mask, busy = rows[word], busy + 1
        for test in range(tests):
            counts[test] += popcount(bits[word, test] & mask)
    return 16 * len(rows) + (busy + 16) * (tests + 32)


@kernel
def cover(space: Space, rows: Bits, rule: Literals) -> Bits:
    """The `rows` that meet `rule`."""
    covered = np.empty(len(rows), np.uint64)
    narrow(space, rows, rule, NO_GROUP, covered)
    return covered


@kernel
def tally(space: Space, rows: Bits, label: int) -> tuple[Floats, int]:
    """The totals of `tally_into`, and its steps."""
    tests = space.bits.shape[1]
    totals = np.empty((2, tests))
    return totals, tally_into(space, rows, label, totals, np.zeros(tests, np.int64))

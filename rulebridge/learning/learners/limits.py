"""Limits on the papers' learners: the rows that they take, and the steps of their search.

Once the exact search of ILA or Rulearner has used up its steps, a greedy one takes over. It grows a
rule around each of a few uncovered rows, and keeps the best.
"""

import math

import numpy as np

from rulebridge._support.diagnostics import RulebridgeError, log
from rulebridge.learning.training.bitsets import Bits
from rulebridge.learning.training.candidates import SearchSpace
from rulebridge.learning.training.compiled import kernel
from rulebridge.learning.training.features import Features
from rulebridge.learning.training.kernels import EPSILON, NO_GROUP, Literals, cover_into, tally_into

#: The papers' learners account for every row, in time that grows with the square of their number.
MAX_ROWS = 100_000
#: The default budget, in millions of steps: a few seconds.
BUDGET = 20_000
#: About so many rows are tried for each greedy rule.
_SEEDS = 8
_GREEDY = "the exact search ran out of steps, so later rules are greedy"


def require_rows(learner: str, rows: int, most: int = MAX_ROWS) -> None:
    if rows > most:
        raise RulebridgeError(
            f"the learner `{learner}` takes up to {most:,} rows, and this table has {rows:,}",
            "learn from a sample, or use the learner `list`",
        )


class Budget:
    """Steps, not seconds, so that the same input gives the same rules on any machine."""

    def __init__(self, millions: int, consequence: str = _GREEDY) -> None:
        self.left = min(int(millions) * 10**6, 2**62)
        self._consequence = consequence

    def spend(self, steps: int) -> bool:
        """Whether the budget still holds. The user is told when it first does not."""
        if self.left >= 0 > self.left - steps:
            log.warning(f"{self._consequence}; a larger `budget` searches longer")
        self.left -= steps
        return self.left >= 0


def greedy_rule(
    features: Features, rows: Bits, label: int, seeds: Bits, tolerance: float
) -> Literals | None:
    """A rule for one of `seeds` with at most `tolerance` losses for each gain among `rows`.

    Seeds for which there is none are taken out of `seeds`. None means that no seed is left.
    """
    layout = features.layout
    while seeds.any():
        open_rows, found = layout.members(seeds), []
        for row in open_rows[:: 1 + len(open_rows) // _SEEDS].tolist():
            rule, gains = _grow(features.space, rows, label, features.of_row(row), tolerance)
            if len(rule):
                found.append((-gains, len(rule), row, rule))
            else:
                seeds[layout.word[row]] &= ~layout.bit[row]
        if found:
            return np.sort(min(found)[-1])
    return None


@kernel
def _grow(
    space: SearchSpace, rows: Bits, label: int, offered: Literals, tolerance: float
) -> tuple[Literals, float]:
    """Add the `offered` feature with the best FOIL gain until the rule is within `tolerance`.

    Then drop the features that it does not need. Returns the rule, empty if none, and its gains.
    """
    tests = space.bits.shape[1]
    totals, counts = np.empty((2, tests)), np.zeros(tests, np.int64)
    rule, live = np.empty(len(offered), np.int64), np.empty(len(rows), np.uint64)
    size = 0
    while True:
        cover_into(space, rows, rule[:size], NO_GROUP, live)
        tally_into(space, live, label, totals, counts)
        gains, losses = totals[0, 0], totals[1, 0]
        if size and gains > 0 and losses <= tolerance * gains + EPSILON:
            break
        best, best_gain = -1, -math.inf
        for literal in offered:
            kept, wrong = totals[0, literal >> 1], totals[1, literal >> 1]
            if kept > 0 and (wrong < losses - EPSILON or not size):
                gain = kept * math.log(kept / (kept + wrong) * (gains + losses) / gains)
                if gain > best_gain + EPSILON:
                    best, best_gain = literal, gain
        if best < 0:
            return rule[:0], 0.0
        rule[size] = best
        size += 1
    for index in range(size - 2, -1, -1):
        cover_into(space, rows, rule[:size], space.group[rule[index]], live)
        tally_into(space, live, label, totals, counts)
        if totals[1, 0] <= tolerance * totals[0, 0] + EPSILON:
            size, gains = size - 1, totals[0, 0]
            rule[index] = rule[size]
    return rule[:size], gains

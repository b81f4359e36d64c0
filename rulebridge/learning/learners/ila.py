"""ILA: Tolun and Abu-Soud, "An Inductive Learning Algorithm for Production Rule Discovery".

For each class, and for j = 1, 2, ..., it takes the combination of j values that occurs in the most
unmarked rows of the class and in no row of another. The paper lists all combinations; branch and
bound finds the same ones. docs/reference/learners.md gives the departures.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from rulebridge._support.diagnostics import count, log, quote
from rulebridge._support.validation import require_positive, require_whole
from rulebridge.learning.learners.limits import BUDGET, MAX_ROWS, Budget, greedy_rule, require_rows
from rulebridge.learning.training.amounts import Amounts
from rulebridge.learning.training.bitsets import Bits, count_rows
from rulebridge.learning.training.candidates import SearchSpace
from rulebridge.learning.training.compiled import helper, kernel, popcount
from rulebridge.learning.training.dataset import Dataset
from rulebridge.learning.training.features import Features
from rulebridge.learning.training.kernels import (
    EPSILON,
    NO_GROUP,
    Literals,
    compare_columns,
    copy_into,
    cover,
    cover_into,
    tally_into,
)
from rulebridge.model import Model, Rule

#: The paper's "no row of another class", as a penalty that no gain outweighs.
_FORBIDDEN = 1e30


@dataclass(frozen=True, kw_only=True)
class Ila:
    """The learner's options; `rulebridge.learn` documents them."""

    penalty: float | None = None
    budget: int = BUDGET
    most_rows: ClassVar[int | None] = MAX_ROWS
    needs_ranges: ClassVar[bool] = False
    amounts: ClassVar[Amounts] = Amounts.NONE

    def __post_init__(self) -> None:
        if self.penalty is not None:
            require_positive("penalty", self.penalty)
        require_whole("budget", self.budget, least=0)

    def fit(self, data: Dataset) -> Model:
        require_rows("ila", len(data))
        classes = data.target.classes
        in_order = list(dict.fromkeys(data.labels.tolist()))  # of their first rows
        totals = np.bincount(data.labels, data.costs)
        default = max(in_order, key=totals.__getitem__)
        if len(in_order) == 1 or not data.attributes:
            return data.model([], classes[default])

        features = Features(data)
        penalty = _FORBIDDEN if self.penalty is None else float(self.penalty)
        budget = Budget(self.budget)

        def describe(labels: list[int], rows: Bits, penalty: float) -> list[tuple[int, Literals]]:
            separable, found = _separable(features, penalty), []
            for label in labels:
                log.info(f"finding rules for {quote(classes[label])}")
                own = _rules_for(features, rows, label, separable, penalty, budget)
                found += [(label, literals) for literals in own]
            # A rule that makes errors must not take rows from one that gets them right.
            return sorted(found, key=lambda rule: _error(features, rows, *rule))

        rules = describe(in_order, features.everyone, penalty)
        left = _uncovered(features, rules)
        if left.any():
            log.warning(
                f"no rule can tell {count(count_rows(left), 'row')} from rows of another class, "
                "so the last rules follow the majority"
            )
            rules += describe([c for c in in_order if c != default], left, min(penalty, 1.0))
            rest = features.by_class(_uncovered(features, rules), len(classes))
            default = max(default, *in_order, key=rest.__getitem__)
        found = [Rule(features.condition(literals), classes[label]) for label, literals in rules]
        return data.model(found, classes[default])


def _uncovered(features: Features, rules: list[tuple[int, Literals]]) -> Bits:
    left = features.everyone.copy()
    for _, literals in rules:
        left &= ~cover(features.space, left, literals)
    return left


def _error(features: Features, rows: Bits, label: int, rule: Literals) -> float:
    weights = features.layout.weigh(cover(features.space, rows, rule))
    return float(weights[features.layout.word_class != label].sum() / weights.sum())


def _rules_for(
    features: Features, among: Bits, label: int, separable: Bits, penalty: float, budget: Budget
) -> Iterator[Literals]:
    """The paper's loop for one class: the best rules of one feature, then of two, and so on."""
    space, own = features.space, among & features.of_class(label)
    others = among & ~own
    unmarked = own & separable if penalty == _FORBIDDEN else own
    seeds = own & separable
    size, ceiling = 1, math.inf
    while seeds.any() and size <= len(features.families):
        rule, rows = None, np.asarray(unmarked | others, np.uint64)
        if budget.left >= 0:
            rule, ceiling, steps = _best(
                space, features.layout.row, rows, label, size, penalty, ceiling, budget.left
            )
            if not budget.spend(steps):
                rule = None
        if rule is None:
            rule = greedy_rule(features, rows, label, seeds, 0.999 / penalty)
        if rule is None or not len(rule):
            size, ceiling = size + 1, math.inf
            continue
        yield rule
        left = ~cover(space, own, rule)
        unmarked, seeds = unmarked & left, seeds & left


def _separable(features: Features, penalty: float) -> Bits:
    """The rows for which the rule of all their features scores above 0.

    Searching for the others would run through every combination in vain.
    """
    data = features.data
    codes = np.column_stack([parts.column.codes for parts in features.parts.values()])
    as_bytes = np.ascontiguousarray(codes, np.int32).view(f"V{4 * codes.shape[1]}").ravel()
    _, firsts, alike = np.unique(as_bytes, return_index=True, return_inverse=True)
    _, cell = np.unique(alike * len(data.target.classes) + data.labels, return_inverse=True)
    gains, total = np.bincount(cell, data.costs)[cell], np.bincount(alike, data.costs)[alike]
    # A row with a missing value also resembles every row that has the rest of its values.
    has_features = np.array([len(parts.tests) > 0 for parts in features.parts.values()])
    gapped = np.asarray((codes[firsts][:, has_features] < 0).any(axis=1))
    wider = np.zeros((int(gapped.sum()), len(data.target.classes)))
    for index, row in enumerate(firsts[gapped].tolist()):
        covered = cover(features.space, features.everyone, features.of_row(row))
        wider[index] = features.by_class(covered, wider.shape[1])
    rows = np.flatnonzero(gapped[alike])
    place = np.cumsum(gapped)[alike[rows]] - 1
    gains[rows], total[rows] = wider[place, data.labels[rows]], wider.sum(axis=1)[place]
    losses = np.where(total - gains > EPSILON, total - gains, 0)
    return features.layout.where(gains > penalty * losses + EPSILON)


@helper
def _first_row(space: SearchSpace, row_at: NDArray[np.intp], rows: Bits, label: int) -> int:
    first = len(row_at)
    for word in range(len(rows)):
        if rows[word] and space.word_class[word] == label:
            lowest = popcount(~rows[word] & (rows[word] - np.uint64(1)))
            first = min(first, row_at[64 * word + lowest])
    return first


@kernel
def _best(
    space: SearchSpace,
    row_at: NDArray[np.intp],
    rows: Bits,
    label: int,
    size: int,
    penalty: float,
    ceiling: float,
    budget: int,
) -> tuple[Literals, float, int]:
    """The combination of `size` features with the best score above 0, its score, and the steps.

    Earlier columns win a tie, and then the earlier row. No smaller combination may score above 0,
    and none of this size above `ceiling`.
    """
    tests = space.bits.shape[1]
    live, totals = np.empty((size + 1, len(rows)), np.uint64), np.empty((size, 2, tests))
    rule, best = np.zeros(size, np.int64), np.zeros(size, np.int64)
    counts = np.zeros(tests, np.int64)
    cover_into(space, rows, rule[:0], NO_GROUP, live[0])
    steps = tally_into(space, live[0], label, totals[0], counts)
    best_score, best_row, depth = 0.0, 0, 0
    while depth >= 0 and steps <= budget:
        rule[depth] += 2  # the next feature
        test = rule[depth] >> 1
        if test == tests:
            depth -= 1
            continue
        gains, losses = totals[depth, 0, test], totals[depth, 1, test]
        complete = depth == size - 1
        score = gains - penalty * losses if complete else min(gains, ceiling)
        if score <= EPSILON or score < best_score - EPSILON:
            continue
        # A feature that excludes no loss is spare, and the rule without it has had its turn.
        if size > 1 and losses > totals[depth, 1, 0] - EPSILON:
            continue
        order = -1
        if score <= best_score + EPSILON:
            order = compare_columns(space, rule[: depth + 1], best)
        if order > 0:
            continue
        cover_into(space, live[depth], rule[depth : depth + 1], NO_GROUP, live[depth + 1])
        if complete:
            row = _first_row(space, row_at, live[size], label)
            if order < 0 or row < best_row:
                best_score, best_row = score, row
                copy_into(rule, best)
        else:
            depth += 1
            rule[depth] = rule[depth - 1]
            steps += tally_into(space, live[depth], label, totals[depth], counts)
    return best[: size if best_score else 0], best_score, steps

"""The search for one rule, on bitsets.

A rule is a sorted array of literals (see `SearchSpace`). It is fitted to a set of rows in play:
those of its class are gains if it covers them, and the others are losses.
"""

import math
from typing import NamedTuple

import numpy as np

from rulebridge.learning.training.bitsets import Bits
from rulebridge.learning.training.candidates import SearchSpace
from rulebridge.learning.training.compiled import ZERO, bare_kernel, helper, inlined
from rulebridge.learning.training.kernels import (
    EPSILON,
    NO_GROUP,
    Literals,
    copy_into,
    cover_into,
    tally_into,
)
from rulebridge.tables.columns import Floats

#: The most values that one rule names, over all its conditions.
MAX_LITERALS = 64

# These three are fitted. numba would not notice a change to them in `tuning`.
#: The weight of the prior in the m-estimate of precision (Cestnik 1990).
_M = 40.0
#: A fresh rule is climbed from only if it has about this share of the best worth so far.
_CLOSE = 0.8
#: From its third test on, a rule grows only while its precision rises by this share.
_LEAST_RISE = 0.01


class Objective(NamedTuple):
    """A rule is worth gains - `caution` * losses - `price` * conditions.

    Each further value in a set costs `value_price`. A rule is grown from `starts` first tests,
    and is of no use unless it is worth more than `least_worth`.
    """

    price: float
    value_price: float
    caution: float
    max_conditions: int
    starts: int
    least_worth: float


class Scratch(NamedTuple):
    """Arrays to work in. A kernel that makes no arrays compiles and runs faster."""

    #: For each test, the gains (row 0) and losses (row 1) among all rows in play, and among the
    #: rows last tallied.
    whole: Floats
    totals: Floats
    counts: Literals
    rows: Bits
    #: The best rule so far, the one in hand, a variant of that, and the first tests tried.
    rules: Literals

    @classmethod
    def of(cls, space: SearchSpace) -> "Scratch":
        words, tests = space.bits.shape
        counts, rules = np.zeros(tests, np.int64), np.zeros((4, MAX_LITERALS), np.int64)
        whole, totals = np.empty((2, 2, tests))
        return cls(whole, totals, counts, np.empty(words, np.uint64), rules)


@helper
def _cost(
    space: SearchSpace, rule: Literals, skip: np.int64, objective: Objective
) -> tuple[float, int]:
    """The price of `rule` without the group `skip`, and its number of conditions."""
    cost, conditions, previous = 0.0, 0, -1
    for literal in rule:
        group = space.group[literal]
        if group != skip:
            cost += objective.value_price if group == previous else objective.price
            conditions += group != previous
        previous = group
    return cost, conditions


@helper
def _insert(space: SearchSpace, rule: Literals, size: int, literal: int) -> None:
    """Add `literal` to the first `size` of `rule`, keeping each group together."""
    group = space.group
    while size and (group[rule[size - 1]], rule[size - 1]) > (group[literal], literal):
        rule[size] = rule[size - 1]
        size -= 1
    rule[size] = literal


@helper
def _best_condition(
    space: SearchSpace, net: Floats, taken: Literals, objective: Objective
) -> tuple[int, float]:
    """The leading literal of the condition that keeps most of `net`, and how much it keeps.

    `net` has each test's gains less its losses. A set that is among the `taken` is not offered.
    """
    group, best, best_value = space.group, -1, -math.inf
    for negated in range(2):
        sign, first = 1.0 - 2 * negated, 1
        while first < len(net):
            own, end = group[2 * first + negated], space.end[first]
            base = negated * net[space.known[first]]
            if end - first > 1 and own == group[2 * first + 2 + negated]:
                # The literals join in a set, which takes each value that earns its price.
                lead, value = first, base
                for test in range(first, end):
                    value += max(0.0, sign * net[test] - objective.value_price)
                    lead = test if sign * net[test] > sign * net[lead] else lead
                value += min(sign * net[lead], objective.value_price)
                if own >= 0 and value > best_value + EPSILON:
                    free = True
                    for literal in taken:
                        free &= group[literal] != own
                    if free:
                        best, best_value = 2 * lead + negated, value
            else:
                for test in range(first, end):
                    if base + sign * net[test] > best_value + EPSILON and own >= 0:
                        best, best_value = 2 * test + negated, base + sign * net[test]
            first = end
    return best, best_value


@inlined
def _climb(
    space: SearchSpace,
    rows: Bits,
    label: int,
    rule: Literals,
    size: int,
    objective: Objective,
    scratch: Scratch,
) -> tuple[int, float]:
    """Add, drop or swap one condition at a time while that pays. Returns size and worth."""
    group, totals, rest = space.group, scratch.totals, scratch.rules[2]
    net = totals[0]
    worth, position, tried = -math.inf, size, 0
    while tried <= size:
        # Each condition is left out in turn; at `size`, none is.
        skip = group[rule[position]] if position < size else NO_GROUP
        repeated = 0 < position < size and group[rule[position - 1]] == skip
        position, tried = (position + 1) % (size + 1), tried + 1
        if repeated:
            continue
        cover_into(space, rows, rule[:size], skip, scratch.rows)
        tally_into(space, scratch.rows, label, scratch.totals, scratch.counts)
        for test in range(len(net)):
            net[test] -= objective.caution * totals[1, test]
        cost, conditions = _cost(space, rule[:size], skip, objective)
        kept = ZERO
        for literal in rule[:size]:
            if group[literal] != skip:
                rest[kept] = literal
                kept += 1
        value = net[0] - cost if kept else -math.inf
        if conditions < objective.max_conditions and kept < MAX_LITERALS:
            lead, keeps = _best_condition(space, net, rest[:kept], objective)
            if keeps - objective.price - cost > value + EPSILON:
                # Add the leading literal, and the other values of its set that earn their price.
                sign = 1.0 - 2 * (lead & 1)
                value = sign * net[lead >> 1] + (lead & 1) * net[space.known[lead >> 1]]
                value -= cost + objective.price
                _insert(space, rest, kept, lead)
                kept += 1
                for literal in range(group[lead], len(group), 2):
                    if group[literal] != group[lead] or kept == MAX_LITERALS:
                        break
                    extra = sign * net[literal >> 1] - objective.value_price
                    if literal != lead and extra > 0:
                        _insert(space, rest, kept, literal)
                        kept, value = kept + 1, value + extra
        if value > worth + EPSILON:
            changed = kept != size
            for index in range(kept):
                changed |= rule[index] != rest[index]
                rule[index] = rest[index]
            worth, size, position = value, kept, min(position, kept)
            tried = 0 if changed else tried
    return size, worth


@helper
def _foil_best(space: SearchSpace, totals: Floats, avoid: Literals, least: float) -> int:
    """The literal with the greatest FOIL gain (Quinlan 1990), or -1 if none gains `least`."""
    share = totals[0, 0] / (totals[0, 0] + totals[1, 0])
    best, best_gain, first = -1, least, 1
    while first < totals.shape[1]:
        end, known, free = space.end[first], space.known[first], True
        for literal in avoid:
            free &= space.family[literal >> 1] != first
        for negated in range(2):
            if not free or space.group[2 * first + negated] < 0:
                continue
            sign, all_gains = 1.0 - 2 * negated, negated * totals[0, known]
            all_rows = all_gains + negated * totals[1, known]
            for test in range(first, end):
                gains = all_gains + sign * totals[0, test]
                expected = share * (all_rows + sign * (totals[0, test] + totals[1, test]))
                # log r <= (r - 1) / sqrt r, which spares most logarithms.
                excess = gains - expected
                if gains * excess * abs(excess) > best_gain * best_gain * expected + EPSILON:
                    gain = gains * math.log(gains / expected)
                    if gain > best_gain + EPSILON:
                        best, best_gain = 2 * test + negated, gain
        first = end
    return best


@inlined
def _grow(
    space: SearchSpace,
    rows: Bits,
    label: int,
    rule: Literals,
    firsts: Literals,
    objective: Objective,
    bar: float,
    scratch: Scratch,
) -> int:
    """Grow by FOIL gain, write the best prefix to `rule`, and return its size; 0 below `bar`.

    The first test is of another family than those in `firsts`, whose last place receives it. A
    cautious search prefers a precise prefix to one of high worth.
    """
    totals, path = scratch.whole, scratch.rules[2]
    size, best, prior = 0, -math.inf, 0.0
    cautious = objective.caution > 1
    for length in range(MAX_LITERALS):
        if length:
            totals = scratch.totals
            cover_into(space, rows, path[:length], NO_GROUP, scratch.rows)
            tally_into(space, scratch.rows, label, totals, scratch.counts)
        gains, losses = totals[0, 0], totals[1, 0]
        cost, conditions = _cost(space, path[:length], NO_GROUP, objective)
        if length == 0:
            prior = gains / (gains + losses)
        worth = gains - objective.caution * losses - cost
        score = (gains + _M * prior) / (gains + losses + _M) if cautious else worth
        if length and score > best + EPSILON:
            size, best = length, score
            copy_into(path[:size], rule)
        if gains <= 0 or conditions == objective.max_conditions:
            break
        if not cautious and gains - cost - objective.value_price <= max(best, bar):
            break  # no longer rule can do better
        avoid = firsts[: 0 if length else len(firsts) - 1]
        least = _LEAST_RISE * gains if length > 1 else 0.0
        literal = _foil_best(space, totals, avoid, least + EPSILON)
        if literal < 0:
            break
        if length == 0:
            firsts[-1] = literal
        _insert(space, path, length, literal)
    return size if cautious or best > bar else 0


@bare_kernel
def fit_rule(
    space: SearchSpace,
    rows: Bits,
    label: int,
    old: Literals,
    objective: Objective,
    scratch: Scratch,
) -> tuple[int, float]:
    """Write the best rule for `label` on `rows` to `scratch.rules[0]`. Returns size and worth.

    It is `old` improved, or one that was grown afresh.
    """
    best, rule, firsts = scratch.rules[0], scratch.rules[1], scratch.rules[3]
    if objective.starts:
        tally_into(space, rows, label, scratch.whole, scratch.counts)
        if scratch.whole[0, 0] - objective.price <= objective.least_worth:
            return 0, -math.inf  # not even one condition that took every gain and no loss would do
    best_size, best_worth = 0, -math.inf
    for start in range(0 if len(old) else 1, objective.starts + 1):
        size = len(old)
        copy_into(old, rule)
        if start:
            firsts[start - 1] = 0
            bar = _CLOSE * max(best_worth, 0.0) - 2 * objective.price
            size = _grow(space, rows, label, rule, firsts[:start], objective, bar, scratch)
            if not size:
                continue
        size, worth = _climb(space, rows, label, rule, size, objective, scratch)
        if worth > best_worth + EPSILON:
            best_size, best_worth = size, worth
            copy_into(rule[:size], best)
    return best_size, best_worth

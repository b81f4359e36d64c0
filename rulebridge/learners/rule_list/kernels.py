"""The search for one rule, on bitsets.

A rule is a sorted array of literals (see `Space`). It is fitted to a set of rows in play: those
of its class are gains if it covers them, and the others are losses.
"""

import math
from typing import NamedTuple

import numpy as np

from rulebridge.encoding.bitsets import Bits
from rulebridge.encoding.candidates import Space
from rulebridge.encoding.compiled import helper, kernel
from rulebridge.encoding.kernels import EPSILON, NO_GROUP, Literals, narrow, tally_into
from rulebridge.tables.columns import Floats

#: The most values that one rule names, over all its conditions.
MAX_LITERALS = 64
#: The weight of the prior in the m-estimate of precision (Cestnik 1990).
_M = 40.0


class Terms(NamedTuple):
    """A rule is worth gains - `caution` * losses - `price` * conditions.

    Each further value in a set costs `value_price`. A rule is grown from `starts` first tests.
    """

    price: float
    value_price: float
    caution: float
    max_conditions: int
    starts: int


class _Scratch(NamedTuple):
    #: For each test, the gains (row 0) and losses (row 1) among the rows last tallied.
    totals: Floats
    counts: Literals
    rows: Bits
    draft: Literals


@helper
def _cost(space: Space, rule: Literals, skip: np.int64, terms: Terms) -> tuple[float, int]:
    """The price of `rule` without the group `skip`, and its number of conditions."""
    cost, conditions, previous = 0.0, 0, -1
    for literal in rule:
        group = space.group[literal]
        if group != skip:
            cost += terms.value_price if group == previous else terms.price
            conditions += group != previous
        previous = group
    return cost, conditions


@helper
def _insert(space: Space, rule: Literals, size: int, literal: int) -> None:
    """Add `literal` to the first `size` of `rule`, keeping each group together."""
    group = space.group
    while size and (group[rule[size - 1]], rule[size - 1]) > (group[literal], literal):
        rule[size] = rule[size - 1]
        size -= 1
    rule[size] = literal


@helper
def _best_condition(space: Space, net: Floats, taken: Literals, terms: Terms) -> tuple[int, float]:
    """The leading literal of the condition that keeps most of `net`, and how much it keeps."""
    group, best, best_value = space.group, -1, -math.inf
    for negated in range(2):
        sign, test = 1.0 - 2 * negated, 1
        while test < len(net):
            own = group[2 * test + negated]
            lead, value = test, 0.0
            while test < len(net) and group[2 * test + negated] == own:
                value += max(0.0, sign * net[test] - terms.value_price)
                if sign * net[test] > sign * net[lead]:
                    lead = test
                test += 1
            value += min(sign * net[lead], terms.value_price) + negated * net[space.known[lead]]
            if own >= 0 and value > best_value + EPSILON:
                free = True
                for literal in taken:
                    free &= group[literal] != own
                if free:
                    best, best_value = 2 * lead + negated, value
    return best, best_value


@helper
def _climb(
    space: Space, rows: Bits, label: int, rule: Literals, size: int, terms: Terms, scratch: _Scratch
) -> tuple[int, float]:
    """Add, drop or swap one condition at a time while that pays. Returns size and worth."""
    group, totals, rest = space.group, scratch.totals, scratch.draft
    net = totals[0]
    worth, position, tried = -math.inf, size, 0
    while tried <= size:
        # Each condition is left out in turn; at `size`, none is.
        skip = group[rule[position]] if position < size else NO_GROUP
        repeated = 0 < position < size and group[rule[position - 1]] == skip
        position, tried = (position + 1) % (size + 1), tried + 1
        if repeated:
            continue
        narrow(space, rows, rule[:size], skip, scratch.rows)
        tally_into(space, scratch.rows, label, scratch.totals, scratch.counts)
        for test in range(len(net)):
            net[test] -= terms.caution * totals[1, test]
        cost, conditions = _cost(space, rule[:size], skip, terms)
        kept = 0
        for literal in rule[:size]:
            if group[literal] != skip:
                rest[kept] = literal
                kept += 1
        value = net[0] - cost if kept else -math.inf
        if conditions < terms.max_conditions and kept < MAX_LITERALS:
            lead, keeps = _best_condition(space, net, rest[:kept], terms)
            if keeps - terms.price - cost > value + EPSILON:
                sign = 1.0 - 2 * (lead & 1)
                value = sign * net[lead >> 1] + (lead & 1) * net[space.known[lead >> 1]]
                value -= cost + terms.price
                _insert(space, rest, kept, lead)
                kept += 1
                for literal in range(group[lead], len(group), 2):
                    if group[literal] != group[lead] or kept == MAX_LITERALS:
                        break
                    extra = sign * net[literal >> 1] - terms.value_price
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
def _foil_best(space: Space, totals: Floats, avoid: Literals) -> int:
    """The literal with the greatest FOIL gain (Quinlan 1990), or -1 if none gains."""
    share = totals[0, 0] / (totals[0, 0] + totals[1, 0])
    best, best_gain, ceiling = -1, EPSILON, -math.log(share)
    for negated in range(2):
        for test in range(1, totals.shape[1]):
            gains, losses = totals[0, test], totals[1, test]
            if negated:
                gains = totals[0, space.known[test]] - gains
                losses = totals[1, space.known[test]] - losses
            # Two bounds spare most logarithms.
            if gains * ceiling <= best_gain or gains <= share * (gains + losses):
                continue
            ratio = gains / (share * (gains + losses))
            if gains * (ratio - 1) > best_gain and space.group[2 * test + negated] >= 0:
                gain = gains * math.log(ratio)
                if gain > best_gain + EPSILON:
                    free = True
                    for literal in avoid:
                        free &= space.family[literal >> 1] != space.family[test]
                    if free:
                        best, best_gain = 2 * test + negated, gain
    return best


@helper
def _grow(
    space: Space,
    rows: Bits,
    label: int,
    rule: Literals,
    firsts: Literals,
    terms: Terms,
    scratch: _Scratch,
) -> int:
    """Grow by FOIL gain, write the best prefix to `rule`, and return its size.

    The first test is of another family than those in `firsts`, whose last place receives it. A
    cautious search prefers a precise prefix to one of high worth.
    """
    totals, path = scratch.totals, scratch.draft
    size, best, prior = 0, -math.inf, 0.0
    for length in range(MAX_LITERALS):
        narrow(space, rows, path[:length], NO_GROUP, scratch.rows)
        tally_into(space, scratch.rows, label, scratch.totals, scratch.counts)
        gains, losses = totals[0, 0], totals[1, 0]
        cost, conditions = _cost(space, path[:length], NO_GROUP, terms)
        if length == 0:
            prior = gains / (gains + losses)
        cautious = terms.caution > 1
        score = (gains + _M * prior) / (gains + losses + _M) if cautious else gains - losses - cost
        if length and score > best + EPSILON:
            size, best = length, score
            for index in range(size):
                rule[index] = path[index]
        hopeless = gains <= 0 or (not cautious and gains - cost - terms.value_price <= best)
        if hopeless or conditions == terms.max_conditions:
            break
        literal = _foil_best(space, totals, firsts[: 0 if length else len(firsts) - 1])
        if literal < 0:
            break
        if length == 0:
            firsts[-1] = literal
        _insert(space, path, length, literal)
    return size


@kernel
def fit_rule(
    space: Space, rows: Bits, label: int, old: Literals, terms: Terms
) -> tuple[Literals, float]:
    """The best rule for `label` on `rows`, and its worth: `old` improved, or one grown afresh."""
    tests = space.bits.shape[1]
    best, rule = np.empty(MAX_LITERALS, np.int64), np.empty(MAX_LITERALS, np.int64)
    scratch = _Scratch(
        np.empty((2, tests)),
        np.zeros(tests, np.int64),
        np.empty(len(rows), np.uint64),
        np.empty(MAX_LITERALS, np.int64),
    )
    firsts = np.zeros(terms.starts, np.int64)
    best_size, best_worth = 0, -math.inf
    for start in range(0 if len(old) else 1, terms.starts + 1):
        size = len(old)
        for index in range(size):
            rule[index] = old[index]
        if start:
            size = _grow(space, rows, label, rule, firsts[:start], terms, scratch)
        size, worth = _climb(space, rows, label, rule, size, terms, scratch)
        if worth > best_worth + EPSILON:
            best_size, best_worth = size, worth
            for index in range(size):
                best[index] = rule[index]
    return best[:best_size], best_worth

"""Choosing terms from a pool by least squares: adding, dropping and swapping one at a time.

The pool's Gram matrix is kept swept (Goodnight 1979) on the chosen terms. What each move would
gain, with all coefficients fitted again, can then be read off the matrix.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulebridge.learning.learners.points.grid import Mask
from rulebridge.learning.training.compiled import helper, kernel
from rulebridge.tables.columns import Floats

Integers = NDArray[np.int64]

#: A move must gain this much, so that rounding errors cannot lead in a circle.
_LEAST_GAIN = 1e-3
#: A search may pass the limits by so much before it drops its weakest terms.
_OVERSHOOT = 6
_NO_TERM = -1


class Pool(NamedTuple):
    """Term 0 is the constant. The last row and column of `gram` are those of the target."""

    gram: Floats
    #: What each term must gain, in nats, apart from the price of its size.
    hurdle: Floats
    #: The sign that each coefficient must have, or 0.
    sign: Integers
    #: Terms with the same condition are one rule, and share a number. 0 is no condition.
    rule: Integers
    #: The size of each term's condition, and 1 if the term is linear.
    conditions: Integers
    linear: Integers


class Limits(NamedTuple):
    #: The nats that each condition or linear term must gain.
    price: float
    size: int
    rules: int


class _Choice(NamedTuple):
    chosen: Mask
    #: Terms that took the wrong sign, and are not tried again.
    barred: Mask
    #: The number of each rule's chosen terms.
    members: Integers
    #: The size and the number of rules.
    used: Integers


@kernel
def select(pool: Pool, start: Mask, limits: Limits) -> Floats:
    """The coefficients of the best choice found from the terms `start`. The others have 0."""
    terms = len(start)
    choice = _Choice(
        np.zeros(terms, np.bool_),
        np.zeros(terms, np.bool_),
        np.zeros(terms, np.int64),
        np.zeros(2, np.int64),
    )
    for term in range(terms):
        if start[term]:
            _toggle(pool, choice, term)
    for slack in (_OVERSHOOT, 0):
        for _ in range(4 * terms):
            if not _move(pool, choice, limits.price, limits.size + slack, limits.rules + slack):
                break
    coefficients = np.zeros(terms)
    for term in range(terms):
        if choice.chosen[term]:
            coefficients[term] = pool.gram[terms, term]
    return coefficients


@helper
def _move(pool: Pool, choice: _Choice, price: float, most_size: int, most_rules: int) -> bool:
    """Make the most urgent move, if any is left."""
    gram, terms = pool.gram, len(choice.chosen)
    weakest, least = _NO_TERM, np.inf
    best, most = _NO_TERM, 0.0
    for term in range(1, terms):
        if choice.chosen[term] and gram[terms, term] * pool.sign[term] < 0:
            choice.barred[term] = True
            _toggle(pool, choice, term)
            return True
        size, rules = _size(pool, choice, term, _NO_TERM)
        gain = gram[terms, term] ** 2 / abs(gram[term, term]) / 2 - pool.hurdle[term]
        # A term that adds nothing to the size still pays half the price.
        worth = gain / max(size, 0.5) - price
        if choice.chosen[term]:
            if worth < least and (size > 0 or worth < 0 or not _is_shared(choice, pool, term)):
                weakest, least = term, worth
        elif worth > most and worth > _LEAST_GAIN:
            fits = choice.used[0] + size <= most_size and choice.used[1] + rules <= most_rules
            if fits and not choice.barred[term] and gram[terms, term] * pool.sign[term] >= 0:
                best, most = term, worth
    is_over = choice.used[0] > most_size or choice.used[1] > most_rules
    if weakest != _NO_TERM and (is_over or least < 0):
        _toggle(pool, choice, weakest)
    elif best != _NO_TERM:
        _toggle(pool, choice, best)
    else:
        return _swap(pool, choice, price, most_size, most_rules)
    return True


@helper
def _is_shared(choice: _Choice, pool: Pool, term: int) -> bool:
    return bool(choice.members[pool.rule[term]] > 1)


@helper
def _swap(pool: Pool, choice: _Choice, price: float, most_size: int, most_rules: int) -> bool:
    """Make the best exchange of a chosen term for another, if one gains."""
    gram, terms = pool.gram, len(choice.chosen)
    leaving, entering, most = _NO_TERM, _NO_TERM, _LEAST_GAIN
    for old in range(1, terms):
        if not choice.chosen[old]:
            continue
        old_size, old_rules = _size(pool, choice, old, _NO_TERM)
        pivot, coefficient = gram[old, old], gram[terms, old]
        loss = coefficient**2 / -pivot / 2 - pool.hurdle[old] - price * max(old_size, 0.5)
        for new in range(1, terms):
            link = gram[old, new] / pivot
            slope = gram[terms, new] - link * coefficient
            curve = gram[new, new] - link * gram[old, new]
            if slope**2 <= 2 * curve * (loss + most + pool.hurdle[new]) or choice.chosen[new]:
                continue
            size, rules = _size(pool, choice, new, old)
            gain = slope**2 / curve / 2 - pool.hurdle[new] - price * max(size, 0.5) - loss
            fits = choice.used[0] - old_size + size <= most_size
            fits = fits and choice.used[1] - old_rules + rules <= most_rules
            if gain > most and fits and not choice.barred[new] and slope * pool.sign[new] >= 0:
                leaving, entering, most = old, new, gain
    if leaving == _NO_TERM:
        return False
    _toggle(pool, choice, leaving)
    _toggle(pool, choice, entering)
    return True


@helper
def _size(pool: Pool, choice: _Choice, term: int, without: int) -> tuple[int, int]:
    """What a term adds to the size and the rules of the other chosen terms, but for `without`."""
    rule = pool.rule[term]
    others = choice.members[rule] - choice.chosen[term]
    if without != _NO_TERM and pool.rule[without] == rule:
        others -= 1
    is_new = int(others == 0 and rule > 0)
    return pool.linear[term] + is_new * pool.conditions[term], is_new


@helper
def _toggle(pool: Pool, choice: _Choice, term: int) -> None:
    """Choose a term or drop it, and sweep the matrix to match."""
    step = -1 if choice.chosen[term] else 1
    size, rules = _size(pool, choice, term, _NO_TERM)
    choice.used[0] += step * size
    choice.used[1] += step * rules
    choice.members[pool.rule[term]] += step
    choice.chosen[term] = step > 0

    gram = pool.gram
    pivot, line = gram[term, term], gram[term]
    for row in range(len(gram)):
        if row != term:
            other = gram[row]
            factor = other[term] / pivot
            for column in range(len(gram)):
                other[column] -= factor * line[column]
            other[term] = step * factor
    for column in range(len(gram)):
        line[column] *= step / pivot
    line[term] = -1 / pivot

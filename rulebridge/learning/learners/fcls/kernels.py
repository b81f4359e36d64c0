"""The distances of rows from a rule, and the hill climbing that finishes a rule."""

import math
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from rulebridge.learning.learners.fcls.grid import REQUIRED, Ints, Shape
from rulebridge.learning.training.compiled import helper, kernel
from rulebridge.learning.training.kernels import EPSILON
from rulebridge.tables.columns import Floats

Flags = NDArray[np.bool_]

#: What a climb maximises: how well similarity ranks all rows, how well it ranks the first ones,
#: or the rows that the best acceptable threshold gains.
AUC, TOP, GAIN = range(3)
#: How much of a rule's price counts against each of those. Fitted on generated graded problems.
_PRICE_SHARES = (0.25, 0.5, 1.0)
#: The distance of a row that fails a required condition.
_FAILS = 1 << 40
#: The moves on one attribute. `_STAY` changes nothing. Moves from 0 set the weight to required,
#: none, 1, 2 or 3. From `_FIRST_VALUE_MOVE` on, each value has two: to start or to end the range
#: there or, in a set, to toggle the value or to keep it alone.
_STAY, _DROP, _FIRST_VALUE_MOVE = -1, 1, 5
#: In place of a weight, for a move that is of no use.
_USELESS = -2


class SearchRows(NamedTuple):
    """The uncovered rows of one class (side 0), and the rows of the other classes (side 1)."""

    values: NDArray[np.int32]
    side: Ints
    weight: Floats


class RuleLimits(NamedTuple):
    max_error: float
    min_rows: float
    #: What a condition costs, in rows.
    price: float
    #: Whether a rule may have a threshold below 1, and weights that differ.
    thresholds: bool
    weights: bool


@register_jitable  # type: ignore[untyped-decorator]
def acceptable(right: Any, wrong: Any, limits: RuleLimits) -> Any:
    """Whether a rule may cover that many rows of its class and of others. Takes arrays too."""
    enough = (right > EPSILON) & (right > limits.min_rows - EPSILON)
    return enough & (wrong <= limits.max_error * (right + wrong) + EPSILON)


@helper
def _costs(shape: Shape, allowed: Flags, attribute: int, weight: int, out: Ints) -> None:
    """The weighted distance of each value of one attribute; at 0, that of a missing one."""
    start, end = shape.first[attribute], shape.first[attribute + 1]
    whole = _FAILS if weight == REQUIRED else weight * shape.unit
    out[0], lowest, highest = whole, end, start
    for value in range(start, end):
        out[value] = 0 if allowed[value] else whole
        if allowed[value]:
            lowest, highest = min(lowest, value), value
    if shape.graded[attribute] and weight > 0:
        low, high = shape.low[lowest], shape.high[highest]
        widest = max(low - shape.low[start], shape.high[end - 1] - high)
        for value in range(start, end):
            share = max(low - shape.middle[value], shape.middle[value] - high) / widest
            if not allowed[value] and 0 <= share < 1:
                out[value] = max(1, int(share * whole + 0.5))


@helper
def _add(values: NDArray[np.int32], costs: Ints, sign: int, distance: Ints) -> None:
    for row in range(len(distance)):
        distance[row] += sign * costs[values[row]]


@kernel
def distances(shape: Shape, rows: SearchRows, allowed: Flags, weights: Ints) -> Ints:
    """Each row's distance in units. It is huge where a required condition fails."""
    distance, costs = np.zeros(len(rows.side), np.int64), np.empty(len(allowed), np.int64)
    for attribute in range(len(weights)):
        if weights[attribute]:
            _costs(shape, allowed, attribute, weights[attribute], costs)
            _add(rows.values[attribute], costs, 1, distance)
    return distance


@helper
def _move(shape: Shape, attribute: int, move: int, old: Flags, weight: int, new: Flags) -> int:
    """Write the attribute's values after `move` to `new`, and return its new weight."""
    start, end = shape.first[attribute], shape.first[attribute + 1]
    offset, second = divmod(move - _FIRST_VALUE_MOVE, 2)
    chosen, held, changed = start + offset, 0, False
    lowest, highest = end, start
    for value in range(start, end):
        if old[value]:
            lowest, highest = min(lowest, value), value
    for value in range(start, end):
        if move < _FIRST_VALUE_MOVE:
            new[value] = old[value] or move == _DROP
        elif shape.ordered[attribute]:
            new[value] = lowest <= value <= chosen if second else chosen <= value <= highest
        else:
            new[value] = value == chosen if second else old[value] != (value == chosen)
        held += new[value]
        changed |= new[value] != old[value]
    if move == _STAY:
        return weight
    if move < _FIRST_VALUE_MOVE:
        return move - 1 if weight and move - 1 != weight else _USELESS
    return (weight or 1) if changed and 0 < held < end - start else _USELESS


@helper
def _judge(counts: Floats, total: int, limits: RuleLimits, merits: Floats) -> int:
    """From the rows at each distance up to `total`, fill in the three merits, all in rows.

    Returns the distance up to which the rule gains most while it is acceptable.
    """
    right = wrong = pairs = top = 0.0
    merits[GAIN], limit = -math.inf, 0
    for distance in range(total + 1):
        own, others = counts[0, distance], counts[1, distance]
        if own or others:
            pairs += others * (right + own / 2)
            right, wrong = right + own, wrong + others
            if distance == 0 or (limits.thresholds and distance < total):
                top += own * (right / (right + wrong + 1)) ** 4
                if acceptable(right, wrong, limits) and right - wrong > merits[GAIN] + EPSILON:
                    merits[GAIN], limit = right - wrong, distance
    merits[AUC] = (2 * pairs - right * wrong) / max(right, wrong)
    merits[TOP] = top
    if limits.max_error > 0:
        # Under noise, the count at one threshold is unsteady, so the whole ranking counts too.
        merits[GAIN] += merits[AUC]
    return limit


@helper
def _price(weight: int, limits: RuleLimits) -> float:
    """A condition costs double if it is required or has a weight above 1."""
    return limits.price * (weight if weight in (0, 1) else 2)


@kernel
def climb(
    shape: Shape,
    rows: SearchRows,
    limits: RuleLimits,
    aim: int,
    allowed: Flags,
    weights: Ints,
    distance: Ints,
    out: tuple[Flags, Ints],
    best_gain: float,
) -> tuple[float, int, int]:
    """Change one condition at a time, in place, while that raises the merit `aim` less the price.

    An acceptable rule met on the way that beats `best_gain` is written to `out`.
    Returns the best gain, that rule's limit (-1 if none beat it), and the steps taken.
    """
    best_allowed, best_weights = out
    trial, chosen = np.empty(len(allowed), np.bool_), np.empty(len(allowed), np.bool_)
    costs, merits = np.empty(len(allowed), np.int64), np.empty(3)
    best_limit, steps, attribute, unchanged = -1, 0, 0, 0
    while unchanged < len(weights):
        start, end, weight = shape.first[attribute], shape.first[attribute + 1], weights[attribute]
        rest, spent = 0, 0.0
        for other in range(len(weights)):
            if other != attribute:
                rest += max(0, weights[other]) * shape.unit
                spent += _price(weights[other], limits)
        # The rows by side, value and distance without this attribute. Each move only shifts them.
        # The last distance holds the rows that fail a required condition.
        _costs(shape, allowed, attribute, weight, costs)
        _add(rows.values[attribute], costs, -1, distance)
        apart = np.zeros((2, end - start + 1, rest + 2))
        for row in range(len(distance)):
            value = max(0, rows.values[attribute, row] - start + 1)
            apart[rows.side[row], value, min(distance[row], rest + 1)] += rows.weight[row]
        counts = np.empty((2, rest + max(3, weight) * shape.unit + 1))

        leading, leading_weight, moved = -math.inf, weight, False
        for move in range(_STAY, _FIRST_VALUE_MOVE + 2 * (end - start)):
            new = _move(shape, attribute, move, allowed, weight, trial)
            if move != _STAY and (new == _USELESS or (not limits.weights and new not in (0, 1))):
                continue
            total = max(shape.unit, rest + max(0, new) * shape.unit)
            _costs(shape, trial, attribute, new, costs)
            for side in range(2):
                for index in range(total + 1):
                    counts[side, index] = 0.0
                for value in range(end - start + 1):
                    shift = costs[value + start - 1 if value else 0]
                    counts[side, total] += apart[side, value, rest + 1]
                    for index in range(rest + 1):
                        counts[side, min(index + shift, total)] += apart[side, value, index]
            limit = _judge(counts, total, limits, merits)
            price = spent + _price(new, limits)
            steps += 16 * (end - start + 4) * (rest + 4)
            if price and merits[GAIN] - price > best_gain + EPSILON:
                best_gain, best_limit = merits[GAIN] - price, limit
                for value in range(len(allowed)):
                    best_allowed[value] = trial[value] if start <= value < end else allowed[value]
                for other in range(len(weights)):
                    best_weights[other] = new if other == attribute else weights[other]
            merit = merits[aim] - price * _PRICE_SHARES[aim]
            if move == _STAY or merit > leading + EPSILON:
                leading, leading_weight, moved = merit, new, move != _STAY
                for value in range(start, end):
                    chosen[value] = trial[value]

        for value in range(start, end):
            allowed[value] = chosen[value]
        weights[attribute] = leading_weight
        _costs(shape, allowed, attribute, leading_weight, costs)
        _add(rows.values[attribute], costs, 1, distance)
        steps += 32 * len(distance)
        unchanged = 0 if moved else unchanged + 1
        attribute = (attribute + 1) % len(weights)
    return best_gain, best_limit, steps

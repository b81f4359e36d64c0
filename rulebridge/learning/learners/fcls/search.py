"""The search for one rule: the paper's two steps, and our finish."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulebridge.learning.learners.fcls.grid import REQUIRED, Grid, GridRule, Ints
from rulebridge.learning.learners.fcls.kernels import (
    AUC,
    GAIN,
    TOP,
    RuleLimits,
    SearchRows,
    acceptable,
    climb,
    distances,
)
from rulebridge.learning.training.bitsets import Bits
from rulebridge.learning.training.kernels import EPSILON, cover, tally
from rulebridge.tables.columns import Floats

#: The steps that one call from Python is worth, so that the budget follows the time taken.
_CALL = 200_000
_MAX_WEIGHT = 12


@dataclass(frozen=True, eq=False)
class _Fitted:
    """A rule in the second search. `near` weighs each row: 1 if covered, down to 0.5 if nearly."""

    rule: GridRule
    quality: float
    covered: NDArray[np.bool_]
    near: Floats


class RuleSearch:
    """The search for a rule that covers some `wanted` rows, all of the class `label`."""

    def __init__(
        self, grid: Grid, label: int, wanted: NDArray[np.bool_], limits: RuleLimits
    ) -> None:
        self.limits, self.steps = limits, 0
        self._grid, self._label = grid, label
        in_play = wanted | (grid.data.labels != label)
        self._bits = grid.features.layout.where(in_play)
        values = np.ascontiguousarray(grid.values[:, in_play])
        self._rows = SearchRows(
            values, (~wanted[in_play]).astype(np.int64), grid.data.costs[in_play]
        )
        self._totals = self._tally(self._bits)
        self.steps += 16 * values.size + _CALL

    def quality(self, right: Any, wrong: Any) -> Any:
        """Completeness times consistency, each rescaled to fall to 0 at its limit; -1 beyond."""
        limits, wanted = self.limits, self._totals[0, 0]
        complete = (right - limits.min_rows + EPSILON) / max(wanted - limits.min_rows, EPSILON)
        error = wrong / np.maximum(right + wrong, EPSILON)
        consistent = 1 - error / limits.max_error if limits.max_error else 1
        return np.where(acceptable(right, wrong, limits), np.maximum(complete * consistent, 0), -1)

    def generate(self, width: int) -> list[GridRule]:
        """Step 1: a beam search from the rule that covers everything, taking values away."""
        space = self._grid.features.space
        # A node is a rule, the rows that it covers, and their tally.
        beam = [(self._grid.everything(), self._bits, self._totals)]
        done: list[tuple[float, GridRule]] = []
        while beam:
            children: dict[bytes, tuple[GridRule, Bits, Floats]] = {}
            for parent, rows, totals in beam:
                for attribute, child in self._children(parent, totals):
                    key = child.allowed.tobytes()
                    if key not in children:
                        span = self._grid.span(attribute)
                        literals = 2 * (span.start + np.flatnonzero(child.allowed[span]))
                        covered = cover(space, rows, literals)
                        children[key] = child, covered, self._tally(covered)
            if not children:
                break
            nodes = list(children.values())
            stacked = np.array([totals for _, _, totals in nodes])
            right, wrong = stacked[:, 0, 0], stacked[:, 1, 0]
            quality = self.quality(right, wrong)
            done += [(quality[i], nodes[i][0]) for i in np.flatnonzero(quality >= 0)]
            # Taking more away cannot beat a rule that is set aside with a higher completeness.
            bar = sorted(q for q, _ in done)[-width] if len(done) >= width else -1
            hopeful = (quality < 0) & (self.quality(right, 0.0) > bar)
            order = np.argsort(-self._promise(stacked), kind="stable")
            beam = [nodes[index] for index in order[hopeful[order]][:width]]
        done.sort(key=lambda item: (-item[0], np.count_nonzero(item[1].weights)))
        return [rule for _, rule in done[:width]]

    def optimise(self, rules: Sequence[GridRule], width: int, max_tries: int) -> GridRule:
        """Step 2: fit weights and a threshold, and go on taking values away from fitted rules."""
        beam = [self._fit(rule, max_tries) for rule in rules]
        best, tries = max(beam, key=lambda fitted: fitted.quality), 0
        while beam and tries < max_tries:
            children = {}
            for parent in beam:
                nearly_covered = self._counts(~parent.covered & (parent.near > 0))
                for _, child in self._children(parent.rule, nearly_covered):
                    children[child.allowed.tobytes()] = child
            fitted = [self._fit(child, max_tries) for child in children.values()]
            leader = max([best, *fitted], key=lambda own: round(own.quality, 9))
            tries = tries + 1 if leader is best else 0
            best = leader
            beam = sorted(fitted, key=self._near_quality, reverse=True)[:width]
        return best.rule

    def finish(self, rules: Sequence[GridRule]) -> GridRule | None:
        """Climb from each rule and the class's centre; return the best acceptable rule met."""
        shape, rows, limits = self._grid.shape, self._rows, self.limits
        best, gain = None, -math.inf
        routes = [(AUC, TOP, GAIN), (TOP, GAIN)] if limits.thresholds else [(TOP, GAIN), (GAIN,)]
        for start, route in product((*rules, self._centre()), routes):
            # Each climb of a route changes these three in place, and the next goes on from there.
            allowed, weights = start.allowed.copy(), np.minimum(start.weights, 3)
            distance = distances(shape, rows, allowed, weights)
            for aim in route:
                met = self._grid.everything()
                out = met.allowed, met.weights
                gain, limit, steps = climb(
                    shape, rows, limits, aim, allowed, weights, distance, out, gain
                )
                if limit >= 0:
                    best = replace(met, limit=limit)
                self.steps += steps + _CALL
        return best

    def _tally(self, rows: Bits) -> Floats:
        totals, steps = tally(self._grid.features.space, rows, self._label)
        self.steps += steps + _CALL
        return totals

    def _counts(self, rows: NDArray[np.bool_]) -> Floats:
        """As `_tally`, for some of the rows in play."""
        values = self._rows.values[:, rows]
        side, weight = self._rows.side[rows], self._rows.weight[rows]
        size = self._totals.shape[1]
        cells = (values + size * side).ravel()
        flat = np.bincount(cells, np.tile(weight, len(values)), 2 * size)
        counts = flat.reshape(2, size).astype(float)
        counts[:, 0] = np.bincount(side, weight, 2)
        self.steps += 64 * cells.size + _CALL
        return counts

    def _children(self, parent: GridRule, totals: Floats) -> Iterator[tuple[int, GridRule]]:
        """For each attribute, `parent` without one value, or without one end of its range.

        What goes is common in the negatives that `totals` counts, and rare in the positives.
        """
        shares = totals / np.maximum(totals[:, :1], EPSILON)
        scores, negatives = (shares[1] - shares[0]).tolist(), totals[1].tolist()
        for attribute, ordered in enumerate(self._grid.shape.ordered.tolist()):
            span = self._grid.span(attribute)
            held = (span.start + np.flatnonzero(parent.allowed[span])).tolist()
            if ordered:
                cuts = [part for n in range(1, len(held)) for part in (held[:n], held[n:])]
            else:
                cuts = [[value] for value in held] if len(held) > 1 else []
            cuts = [cut for cut in cuts if any(negatives[value] for value in cut)]
            if cuts:
                allowed, weights = parent.allowed.copy(), parent.weights.copy()
                allowed[max(cuts, key=lambda cut: sum(scores[value] for value in cut))] = False
                weights[attribute] = 1
                yield attribute, GridRule(allowed, weights)

    def _promise(self, stacked: Floats) -> Floats:
        """Completeness times potential times consistency, for a stack of tallies."""
        right, rows = stacked[:, 0], np.maximum(stacked.sum(axis=1), EPSILON)
        by_value = right / np.maximum(right[:, :1], EPSILON) * right / rows
        by_attribute = np.add.reduceat(by_value, self._grid.shape.first[:-1], axis=1)
        potential = 1 - np.prod(1 - by_attribute, axis=1)
        return np.asarray(right[:, 0] * potential * right[:, 0] / rows[:, 0])

    def _weights(self, rule: GridRule) -> Ints:
        """P(unmatched | negative) / P(unmatched | positive), scaled and rounded."""
        matched = np.add.reduceat(self._totals * rule.allowed, self._grid.shape.first[:-1], axis=1)
        unmatched = 1 - matched / np.maximum(self._totals[:, :1], EPSILON)
        positives, negatives = np.where(unmatched > EPSILON, unmatched, 0)
        ratios = np.divide(negatives, positives, out=np.ones(len(positives)), where=positives > 0)
        required = (positives == 0) & (negatives > 0)
        typical = ratios[(rule.weights != 0) & ~required].min(initial=math.inf)
        scaled = np.round(2 * ratios / max(typical, 0.5)).clip(1, _MAX_WEIGHT).astype(np.int64)
        return np.where(rule.weights == 0, 0, np.where(required, REQUIRED, scaled))

    def _fit(self, rule: GridRule, max_tries: int) -> _Fitted:
        """Lower the threshold to each next similarity, for `max_tries` steps without gain."""
        if self.limits.weights:
            rule = replace(rule, weights=self._weights(rule))
        rows, total = self._rows, rule.total * self._grid.shape.unit
        distance = distances(self._grid.shape, rows, rule.allowed, rule.weights).clip(max=total)
        # The rows at each distance (down) by side (across). No threshold covers those at `total`.
        flat = np.bincount(2 * distance + rows.side, rows.weight, 2 * total + 2)
        counts = flat.reshape(-1, 2)[:total]
        levels = np.flatnonzero(counts.any(axis=1))
        right, wrong = counts.cumsum(axis=0)[levels].T
        best, limit, tries = -1.0, 0, 0
        for level, quality in zip(
            levels.tolist(), self.quality(right, wrong).tolist(), strict=True
        ):
            tries += 1
            if quality > best:
                best, limit, tries = quality, level, 0
            if tries >= max_tries:
                break
        # Nearly covered is within one condition's mean share of the weight.
        margin = total / max(1, int(np.count_nonzero(rule.weights > 0)))
        beyond = np.maximum(distance - limit, 0) / margin
        self.steps += 16 * len(distance) * (8 + int(np.count_nonzero(rule.weights))) + 4 * _CALL
        near = np.where(beyond <= 1, 1 - beyond / 2, 0)
        return _Fitted(replace(rule, limit=limit), best, beyond == 0, near)

    def _near_quality(self, fitted: _Fitted) -> float:
        right, wrong = np.bincount(self._rows.side, self._rows.weight * fitted.near, 2)
        return float(right * right / max(right + wrong, EPSILON))

    def _centre(self) -> GridRule:
        """For each attribute, the values that are more frequent in the class than outside it."""
        rule = self._grid.everything()
        shares = self._totals / np.maximum(self._totals[:, :1], EPSILON)
        for attribute, ordered in enumerate(self._grid.shape.ordered):
            span = self._grid.span(attribute)
            typical = shares[0, span] > shares[1, span]
            if ordered and typical.any():  # a range has no gaps
                codes = np.flatnonzero(typical)
                typical[codes[0] : codes[-1]] = True
            if typical.any() and not typical.all():
                rule.allowed[span], rule.weights[attribute] = typical, 1
        return rule

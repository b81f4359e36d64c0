"""The search for one rule: the paper's two steps, and our finish."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rulebridge.learning.learners.fcls.grid import REQUIRED, Draft, Grid, Whole
from rulebridge.learning.learners.fcls.kernels import (
    AUC,
    GAIN,
    TOP,
    Limits,
    Rows,
    acceptable,
    climb,
    distances,
)
from rulebridge.learning.training.bitsets import Bits
from rulebridge.learning.training.kernels import EPSILON, cover, tally
from rulebridge.tables.columns import Floats

#: The steps that one call from Python is worth, so that the budget follows the time taken.
_CALL = 200_000
_HEAVIEST = 12


@dataclass(frozen=True, eq=False)
class _Fitted:
    """A draft in the second search. `near` weighs each row: 1 if covered, down to 0.5 if nearly."""

    draft: Draft
    quality: float
    covered: NDArray[np.bool_]
    near: Floats


class Search:
    """The search for a rule that covers some `wanted` rows, all of the class `label`."""

    def __init__(self, grid: Grid, label: int, wanted: NDArray[np.bool_], limits: Limits) -> None:
        self.limits, self.steps = limits, 0
        self._grid, self._label = grid, label
        in_play = wanted | (grid.data.labels != label)
        self._bits = np.ascontiguousarray(grid.features.layout.split(in_play, 2)[:, 1])
        values = np.ascontiguousarray(grid.values[:, in_play])
        self._rows = Rows(values, (~wanted[in_play]).astype(np.int64), grid.data.costs[in_play])
        self._totals = self._tally(self._bits)
        self.steps += 16 * values.size + _CALL

    def quality(self, right: Any, wrong: Any) -> Any:
        """Completeness times consistency, each rescaled to fall to 0 at its limit; -1 beyond."""
        limits, wanted = self.limits, self._totals[0, 0]
        complete = (right - limits.min_rows + EPSILON) / max(wanted - limits.min_rows, EPSILON)
        error = wrong / np.maximum(right + wrong, EPSILON)
        consistent = 1 - error / limits.max_error if limits.max_error else 1
        return np.where(acceptable(right, wrong, limits), np.maximum(complete * consistent, 0), -1)

    def generate(self, width: int) -> list[Draft]:
        """Step 1: a beam search from the rule that covers everything, taking values away."""
        space = self._grid.features.space
        beam: list[tuple[Draft, Bits, Floats]] = [
            (self._grid.everything(), self._bits, self._totals)
        ]
        done: list[tuple[float, Draft]] = []
        while beam:
            children: dict[bytes, tuple[Draft, Bits, Floats]] = {}
            for parent, rows, totals in beam:
                for attribute, child in self._children(parent, totals):
                    if (key := child.allowed.tobytes()) not in children:
                        span = self._grid.span(attribute)
                        own = cover(
                            space, rows, 2 * (span.start + np.flatnonzero(child.allowed[span]))
                        )
                        children[key] = child, own, self._tally(own)
            if not children:
                break
            nodes = list(children.values())
            stacked = np.array([totals for _, _, totals in nodes])
            quality, right = self.quality(*stacked[:, :, 0].T), stacked[:, 0, 0]
            done += [(quality[i], nodes[i][0]) for i in np.flatnonzero(quality >= 0)]
            # Taking more away cannot beat a rule that is set aside with a higher completeness.
            bar = sorted((q for q, _ in done), reverse=True)[width - 1 : width] or [-1]
            hopeful = (quality < 0) & (self.quality(right, 0 * right) > bar[0])
            order = np.argsort(-self._promise(stacked), kind="stable")
            beam = [nodes[index] for index in order[hopeful[order]][:width]]
        done.sort(key=lambda item: (-item[0], np.count_nonzero(item[1].weights)))
        return [draft for _, draft in done[:width]]

    def optimise(self, drafts: Sequence[Draft], width: int, max_tries: int) -> Draft:
        """Step 2: fit weights and a threshold, and go on taking values away from fitted rules."""
        beam = [self._fit(draft, max_tries) for draft in drafts]
        best, tries = max(beam, key=lambda fitted: fitted.quality), 0
        while beam and tries < max_tries:
            children = {
                child.allowed.tobytes(): child
                for parent in beam
                for _, child in self._children(
                    parent.draft, self._counts(~parent.covered & (parent.near > 0))
                )
            }
            fitted = [self._fit(child, max_tries) for child in children.values()]
            leader = max([best, *fitted], key=lambda own: round(own.quality, 9))
            best, tries = leader, tries + 1 if leader is best else 0
            beam = sorted(fitted, key=self._near_quality, reverse=True)[:width]
        return best.draft

    def finish(self, drafts: Sequence[Draft]) -> Draft | None:
        """Climb from each draft and the class's centre; return the best acceptable rule met."""
        shape, best, gain = self._grid.shape, None, -math.inf
        routes = (
            [(AUC, TOP, GAIN), (TOP, GAIN)] if self.limits.thresholds else [(TOP, GAIN), (GAIN,)]
        )
        for start in (*drafts, self._centre()):
            for route in routes:
                allowed, weights = start.allowed.copy(), np.minimum(start.weights, 3)
                distance = distances(shape, self._rows, allowed, weights)
                for aim in route:
                    met = self._grid.everything()
                    gain, limit, steps = climb(
                        shape,
                        self._rows,
                        self.limits,
                        aim,
                        allowed,
                        weights,
                        distance,
                        met.allowed,
                        met.weights,
                        gain,
                    )
                    best = best if limit < 0 else replace(met, limit=limit)
                    self.steps += steps + _CALL
        return best

    def _tally(self, rows: Bits) -> Floats:
        totals, steps = tally(self._grid.features.space, rows, self._label)
        self.steps += steps + _CALL
        return totals

    def _counts(self, rows: NDArray[np.bool_]) -> Floats:
        """As `_tally`, for some of the rows in play."""
        values, side, weight = (
            self._rows.values[:, rows],
            self._rows.side[rows],
            self._rows.weight[rows],
        )
        size = self._totals.shape[1]
        cells = (values + size * side).ravel()
        counts = (
            np.bincount(cells, np.tile(weight, len(values)), 2 * size)
            .reshape(2, size)
            .astype(float)
        )
        counts[:, 0] = np.bincount(side, weight, 2)
        self.steps += 64 * cells.size + _CALL
        return counts

    def _children(self, parent: Draft, totals: Floats) -> Iterator[tuple[int, Draft]]:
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
                yield attribute, Draft(allowed, weights)

    def _promise(self, stacked: Floats) -> Floats:
        """Completeness times potential times consistency, for a stack of tallies."""
        right, rows = stacked[:, 0], np.maximum(stacked.sum(axis=1), EPSILON)
        by_value = right / np.maximum(right[:, :1], EPSILON) * right / rows
        by_attribute = np.add.reduceat(by_value, self._grid.shape.first[:-1], axis=1)
        potential = 1 - np.prod(1 - by_attribute, axis=1)
        return np.asarray(right[:, 0] * potential * right[:, 0] / rows[:, 0])

    def _weights(self, draft: Draft) -> Whole:
        """P(unmatched | negative) / P(unmatched | positive), scaled and rounded."""
        matched = np.add.reduceat(self._totals * draft.allowed, self._grid.shape.first[:-1], axis=1)
        unmatched = 1 - matched / np.maximum(self._totals[:, :1], EPSILON)
        positives, negatives = np.where(unmatched > EPSILON, unmatched, 0)
        ratios = np.divide(negatives, positives, out=np.ones(len(positives)), where=positives > 0)
        required = (positives == 0) & (negatives > 0)
        typical = ratios[(draft.weights != 0) & ~required].min(initial=math.inf)
        scaled = np.round(2 * ratios / max(typical, 0.5)).clip(1, _HEAVIEST).astype(np.int64)
        return np.where(draft.weights == 0, 0, np.where(required, REQUIRED, scaled))

    def _fit(self, draft: Draft, max_tries: int) -> _Fitted:
        """Lower the threshold to each next similarity, for `max_tries` steps without gain."""
        if self.limits.weights:
            draft = replace(draft, weights=self._weights(draft))
        rows, total = self._rows, draft.total * self._grid.shape.unit
        distance = np.minimum(
            distances(self._grid.shape, rows, draft.allowed, draft.weights), total
        )
        counts = np.bincount(2 * distance + rows.side, rows.weight, 2 * total + 2).reshape(-1, 2)[
            :-1
        ]
        levels = np.flatnonzero(counts.any(axis=1))
        quality = self.quality(*counts.cumsum(axis=0)[levels].T).tolist()
        best, limit, tries = -1.0, 0, 0
        for level, own in zip(levels.tolist(), quality, strict=True):
            best, limit, tries = (own, level, 0) if own > best else (best, limit, tries + 1)
            if tries >= max_tries:
                break
        # Nearly covered is within one condition's mean share of the weight.
        margin = total / max(1, int(np.count_nonzero(draft.weights > 0)))
        beyond = np.maximum(distance - limit, 0) / margin
        self.steps += 16 * len(distance) * (8 + int(np.count_nonzero(draft.weights))) + 4 * _CALL
        return _Fitted(
            replace(draft, limit=limit), best, beyond == 0, (beyond <= 1) * (1 - beyond / 2)
        )

    def _near_quality(self, fitted: _Fitted) -> float:
        right, wrong = np.bincount(self._rows.side, self._rows.weight * fitted.near, 2)
        return float(right * right / max(right + wrong, EPSILON))

    def _centre(self) -> Draft:
        """For each attribute, the values that are more frequent in the class than outside it."""
        draft = self._grid.everything()
        shares = self._totals / np.maximum(self._totals[:, :1], EPSILON)
        for attribute, ordered in enumerate(self._grid.shape.ordered):
            span = self._grid.span(attribute)
            typical = shares[0, span] > shares[1, span]
            if ordered:
                typical = (
                    np.logical_or.accumulate(typical)
                    & np.logical_or.accumulate(typical[::-1])[::-1]
                )
            if typical.any() and not typical.all():
                draft.allowed[span], draft.weights[attribute] = typical, 1
        return draft

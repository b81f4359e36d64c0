"""Which formulas are worth offering to a learner.

A small tree is grown on a sample. Each node splits on the column or formula that tells most about
the target there, and a formula must pay for being named the first time that it is used. So a
formula is found even if it matters for only some of the rows, and near-copies of it stay out.
"""

import heapq
import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import count

import numpy as np

from rulebridge.learning.formulas.combinations import (
    Operand,
    is_sum,
    longer_sums,
    pairs,
    values_of,
)
from rulebridge.learning.formulas.splits import BINS, Bins, Rows, Truth, best_splits, binned
from rulebridge.learning.training.candidates import ranks
from rulebridge.learning.training.dataset import Dataset
from rulebridge.model import Attribute
from rulebridge.model.formulas import Formula
from rulebridge.tables.columns import Categories, Floats

#: Formulas are made of so many of the most telling columns.
_MOST_OPERANDS = 24
_MOST_SPLITS = 48
_MOST_OFFERED = 12
#: In nats: the least that a split must gain.
_LEAST_GAIN = 4.0
#: The share of its description length that a formula costs.
_PRICE_SHARE = 1.0
#: A formula must also gain this share more than the best split that is at hand.
_MARGIN = 0.1
#: At a node, so many of the best sums and differences are tried with further terms.
_GROWN = 2


@dataclass(frozen=True)
class _Split:
    """The best split of some rows. `formula` is None for a column, or a formula that is in use."""

    gain: float
    bins: Bins
    cut: int
    formula: Formula | None = None
    #: What the formula gains above its price, and above the best split without it.
    advantage: float = 0.0


def promising_formulas(data: Dataset, truth: Truth, usable: Collection[str]) -> list[Formula]:
    """The best first. They are made of the `usable` columns."""
    if len(usable) < 2:
        return []
    return _Screen(data, truth, usable).formulas()


class _Screen:
    def __init__(self, data: Dataset, truth: Truth, usable: Collection[str]) -> None:
        self._data, self._truth = data, truth
        #: The bins of the columns, and then of the formulas that the tree has used.
        self._at_hand = binned(_ordered(data, own, truth) for own in data.attributes)
        self._operands = self._most_telling(usable)
        self._pairs = list(pairs(list(self._operands.values())))
        self._pair_bins = self._binned(self._pairs)

    def formulas(self) -> list[Formula]:
        if not self._pairs:
            return []
        found: dict[Formula, float] = {}
        # The leaves by falling gain, each with how many formulas were in use when it was tried.
        leaves: list[tuple[float, int, int, Rows, _Split]] = []
        serial = count()

        def offer(rows: Rows) -> None:
            split = self._best_split(rows)
            if split.gain >= _LEAST_GAIN:
                leaf = (-round(split.gain, 6), next(serial), len(found), rows, split)
                heapq.heappush(leaves, leaf)

        offer(np.arange(len(self._data)))
        splits = 0
        while leaves and splits < _MOST_SPLITS and len(found) < _MOST_OFFERED:
            _, _, in_use, rows, split = heapq.heappop(leaves)
            if split.formula is not None and in_use < len(found):
                offer(rows)  # a formula that has come into use since may do as well
                continue
            if split.formula is not None:
                found[split.formula] = split.advantage
                self._at_hand = np.vstack([self._at_hand, split.bins])
            bins = split.bins[rows]
            below = bins <= split.cut if split.cut >= 0 else (bins <= ~split.cut) | (bins == BINS)
            offer(rows[below])
            offer(rows[~below])
            splits += 1
        return sorted(found, key=lambda formula: -round(found[formula], 6))

    def _most_telling(self, usable: Collection[str]) -> dict[str, Operand]:
        """In the order of the table."""
        data = self._data
        gains, _ = best_splits(self._at_hand, np.arange(len(data)), self._truth)
        operands = {}
        for position in np.argsort(-gains, kind="stable").tolist():
            attribute = data.attributes[position]
            if attribute.name in usable and (operand := Operand.of(attribute, data)):
                operands[position] = operand
            if len(operands) == _MOST_OPERANDS:
                break
        return {operand.name: operand for _, operand in sorted(operands.items())}

    def _binned(self, formulas: Iterable[Formula]) -> Bins:
        return binned(values_of(formula, self._data) for formula in formulas)

    def _best_split(self, rows: Rows) -> _Split:
        gains, cuts = best_splits(self._at_hand, rows, self._truth)
        best = int(np.argmax(gains))
        plain = _Split(float(gains[best]), self._at_hand[best], int(cuts[best]))
        if plain.gain == 0:
            return plain
        new = self._best_formula(rows)
        advantage = new.gain - (1 + _MARGIN) * plain.gain
        if advantage <= 0:
            return plain
        return _Split(new.gain, new.bins, new.cut, new.formula, advantage)

    def _best_formula(self, rows: Rows) -> _Split:
        """Its gain is net of its price."""
        splits = self._priced(self._pairs, self._pair_bins, rows, paid=0)
        sums = [split for split in splits if split.formula and is_sum(split.formula)]
        grown = [self._grown(split, rows) for split in sums[:_GROWN]]
        return max([splits[0], *grown], key=lambda split: split.gain)

    def _grown(self, split: _Split, rows: Rows) -> _Split:
        """Add terms to a sum while each one pays."""
        paid = _price(len(self._pairs))
        while split.formula and (longer := list(longer_sums(split.formula, self._operands))):
            best = self._priced(longer, self._binned(longer), rows, paid)[0]
            if best.gain <= (1 + _MARGIN) * max(split.gain, 0):
                break
            split, paid = best, paid + _price(len(longer))
        return split

    def _priced(self, formulas: list[Formula], bins: Bins, rows: Rows, paid: float) -> list[_Split]:
        """The splits on the best few formulas, by falling gain."""
        gains, cuts = best_splits(bins, rows, self._truth)
        gains -= paid + _price(len(formulas))
        best = np.argsort(-gains, kind="stable")[: 4 * _GROWN].tolist()
        return [_Split(float(gains[i]), bins[i], int(cuts[i]), formulas[i]) for i in best]


def _price(choices: int) -> float:
    """The nats that name one of so many formulas."""
    return _PRICE_SHARE * math.log(max(choices, 8))


def _ordered(data: Dataset, attribute: Attribute, truth: Truth) -> Floats:
    """A column as numbers. Categories are ranked by the target, so that one cut makes a set."""
    column = data.columns[attribute.name]
    if attribute.has_order or not isinstance(column, Categories):
        return ranks(column)
    codes = column.codes + np.intp(1)
    lean = truth.weights * truth.leaning()
    return np.asarray((np.bincount(codes, lean) / (np.bincount(codes, truth.weights) + 5))[codes])

"""Lists for an operating point: the most positives within a `flag_share` or a `min_precision`.

Each row has a value, which is about its chance of being positive. At a given toll for each flagged
row, the usual search finds the list of most value. Bisection finds the toll at which that list just
meets the aim, and changes to single conditions then bring it as near the limit as they can.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rulebridge._support.diagnostics import RulebridgeError
from rulebridge.learning.learners.rule_list import tuning
from rulebridge.learning.learners.rule_list.search import ListRule, ListSearch, RuleList
from rulebridge.learning.learners.rule_list.teaching import chances
from rulebridge.learning.learners.rule_list.variants import Stem, stems, threshold_stems, word_means
from rulebridge.learning.training.bitsets import Bits, Layout
from rulebridge.learning.training.candidates import Family, Form, ranks
from rulebridge.learning.training.kernels import EPSILON, cover
from rulebridge.learning.training.operating_point import out_of_reach
from rulebridge.model import Aim
from rulebridge.runtime.margins import Flags, masses
from rulebridge.tables.columns import Floats

NO_RULES = RuleList((), 0)

_BISECTIONS = 6
#: At most so many changes are made to a list. Each time, the most promising few are measured.
_CHANGES, _SHORT_LIST = 20, 3
#: A word holds rows of one of so many levels of value, and gains are rounded to powers of a ratio.
_LEVELS, _RATIO = 16, 1.5
#: So many more cuts are tried on each column, near its thresholds.
_FINER_CUTS = 48
#: The places of a row's numbers: its `masses`, its value, and what it adds to the counts.
_MASSES, _CAUGHT, _FALSE_ALARMS, _VALUE, _ROWS = slice(0, 4), 0, 2, 4, 5


class _Standing(NamedTuple):
    """That of a list or, as arrays, of several. The lower is the better."""

    shortfall: Any
    loss: Any


class Tolls:
    """Bisection between 0 and 1. It is on the scale of roots, as a rare class needs a low toll."""

    def __init__(self) -> None:
        self._root, self._step = 0.5, 0.25

    def __iter__(self) -> Iterator[float]:
        for _ in range(_BISECTIONS):
            yield self._root**2

    def note(self, *, is_too_low: bool) -> None:
        self._root += self._step if is_too_low else -self._step
        self._step /= 2


class Flagging(NamedTuple):
    """A list, a search that has its tests, and the error to raise if it misses the aim."""

    search: ListSearch
    rules: RuleList
    error: RulebridgeError | None


def flagging_list(search: ListSearch, whole: ListSearch, aim: Aim, luck: float) -> Flagging:
    """The best list for the rows of `whole`. `search` has its tests, on those rows or a sample."""
    # What a sample leaves in doubt, the other rows settle.
    first_luck = luck if whole is search else tuning.LEAST_LUCK
    flagger = _Flagger(search, aim, _values(search), _price(search, aim), first_luck)
    rules = flagger.best()
    if whole is not search:
        # Too many rows for a teacher. The price stays the same share of all that can be caught.
        price = _price(search, aim) * whole.total / search.total
        flagger = _Flagger(whole, aim, _labels(whole), price, luck)
        rules = flagger.search.adopt(rules)
    rules = flagger.finished(rules)
    whole.candidates.add(flagger.search.candidates.families[len(whole.candidates.families) :])
    return Flagging(whole, whole.adopt(rules), flagger.error(rules))


def _labels(search: ListSearch) -> Floats:
    layout = search.candidates.layout
    return layout.word_class[layout.word].astype(np.float64)


def _values(search: ListSearch) -> Floats:
    """Mostly a teacher's opinion, unless a plain list fits so well that it could only blur."""
    labels, positives = _labels(search), search.by_class(search.candidates.everyone)[1]
    rarer = min(positives, search.total - positives)
    if search.errors_of(search.improve(NO_RULES)) <= tuning.CLEAN * rarer:
        return labels
    taught = chances(search)
    return np.round(taught + tuning.OWN_LABEL_SHARE * (labels - taught), 9)


def _price(search: ListSearch, aim: Aim) -> float:
    """The value that a condition must add. It grows slowly with the rows that can be caught."""
    positives = float(search.by_class(search.candidates.everyone)[1])
    within_reach = min(positives, (aim.flag_share or 1) * search.total)
    return float(search.settings.simplicity * tuning.FLAG_PRICE * within_reach**0.25)


class _Flagger:
    def __init__(
        self, plain: ListSearch, aim: Aim, values: Floats, price: float, luck: float
    ) -> None:
        data, is_positive = plain.candidates.data, _labels(plain) == 1
        self._plain, self._aim, self._values, self._price = plain, aim, values, price
        self._luck = luck
        strata = 2 * np.round(np.sqrt(values) * _LEVELS).astype(np.intp) + is_positive
        #: It serves only for its tests: the classes of its words are strata.
        self.search = self._search_on(strata, data.costs)
        weights = data.weights * (plain.total / data.weights.sum())
        own = masses(is_positive, weights, data.observations)
        self._total = own.sum(axis=0)
        self._base_rate = self._total[_CAUGHT] / plain.total
        # A small toll keeps a list from flagging rows merely because it may.
        gains = (values - self._base_rate / 10) * weights
        self._numbers = np.column_stack([own, gains, data.weights])
        layout = self.search.candidates.layout
        self._per_row = word_means(layout, self._numbers)
        # Variants are chosen by their rows' values. By labels, the luckiest of hundreds would win.
        either = own[:, :2] + own[:, 2:]
        expected = np.hstack([either * values[:, None], either * (1 - values[:, None])])
        self._expected = np.hstack([word_means(layout, expected), self._per_row[:, _VALUE:]])
        self._least_rows = max(aim.min_rows or 0, 2 * EPSILON) - EPSILON
        #: The masses that each list has flagged, for saying what can be met.
        self._tried: list[Floats] = []

    def best(self) -> RuleList:
        tolls, lists = Tolls(), []
        for toll in tolls:
            lists.append(rules := self._at_toll(toll))
            tolls.note(is_too_low=bool(rules.entries and self._standing(rules).shortfall))
        starts = {own.key(): own for own in (min(lists, key=self._standing), *lists[-3:])}
        return min(map(self._adjusted, starts.values()), key=self._standing)

    def finished(self, rules: RuleList) -> RuleList:
        """The list with exact thresholds, and with other changes if those do not meet the aim."""
        self.search.candidates.add(list(self._finer_cuts(rules)))
        rules = self._adjusted(self._in_order(rules.entries), only_thresholds=True)
        return self._adjusted(rules) if self._standing(rules).shortfall else rules

    def error(self, rules: RuleList) -> RulebridgeError | None:
        if not self._standing(rules).shortfall:
            return None
        return out_of_reach(self._aim, Flags(np.array(self._tried), self._total))

    def _search_on(self, labels: Any, weights: Floats) -> ListSearch:
        candidates = self._plain.candidates.laid_out(Layout.of(labels, weights))
        return ListSearch(candidates, replace(self._plain.settings, price=self._price))

    def _at_toll(self, toll: float) -> RuleList:
        gains = self._values - toll
        if not (gains > 0).any():
            return NO_RULES
        sizes = np.maximum(np.abs(gains), np.abs(gains).mean() / 10)
        sizes = _RATIO ** np.round(np.log(sizes) / np.log(_RATIO))
        costs = sizes * self._plain.candidates.data.costs
        rules = self._search_on((gains > 0).astype(np.intp), costs).improve(NO_RULES)
        return self._in_order(self.search.adopt(rules).entries)

    def _adjusted(self, rules: RuleList, *, only_thresholds: bool = False) -> RuleList:
        """Change one condition at a time: first until the aim is met, and then for more value."""
        standing = self._standing(rules)
        for _ in range(_CHANGES):
            neighbours = self._neighbours(rules, only_thresholds)
            options = [(self._standing(other), other) for other in neighbours]
            best = min(options, key=lambda option: option[0], default=None)
            if best is None or best[0] >= standing:
                break
            gain = standing.loss - best[0].loss if standing.shortfall == 0 else np.inf
            standing, rules = best
            if gain < self._price / 4:
                break
        return rules

    def _neighbours(self, rules: RuleList, only_thresholds: bool) -> list[RuleList]:
        """The most promising lists with one rule dropped, changed or added."""
        entries, search = rules.entries, self.search
        places = [(entry, entries[:i] + entries[i + 1 :]) for i, entry in enumerate(entries)]
        found = [(self._standing(RuleList(others, 0)), others) for _, others in places]
        if len(entries) != search.settings.max_rules:
            places.append((search.entry(1, np.zeros(0, np.int64)), entries))
        for entry, others in places:
            if only_thresholds:
                own = threshold_stems(search.candidates, entry.literals)
            else:
                own = stems(search.candidates.space, entry.literals, search.settings.max_conditions)
            found += self._variants(entry, own, others, self._covered(entries))
        found.sort(key=lambda option: option[0])
        return [self._in_order(entries) for _, entries in found[:_SHORT_LIST]]

    def _variants(
        self, entry: ListRule, its_stems: Iterable[Stem], others: Sequence[ListRule], flagged: Bits
    ) -> Iterator[tuple[_Standing, tuple[ListRule, ...]]]:
        """For each stem of a rule, its best variant with the others, and about how they stand.

        `flagged` are the rows that the list flags now.
        """
        search, covered = self.search, self._covered(others)
        space, rest = search.candidates.space, search.candidates.everyone & ~covered
        size = sum(map(search.size, others))
        sums = self._sums(flagged) - np.bitwise_count(flagged & rest) @ self._expected
        for stem in its_stems:
            own = stem.sums(space, rest, self._expected)
            sizes = size + search.size(replace(entry, literals=stem.literals)) + stem.adds
            shortfall, loss = self._standings(np.maximum(sums + own, 0), sizes)
            is_fit = (own[:, _ROWS] >= self._least_rows) & (own[:, _CAUGHT] > EPSILON)
            if is_fit.any():
                best = int(np.lexsort((loss, shortfall, ~is_fit))[0])
                variant = search.entry(1, stem.with_addition(space, best))
                yield _Standing(shortfall[best], loss[best]), (*others, variant)

    def _finer_cuts(self, rules: RuleList) -> Iterator[Family]:
        """For each column, more cuts among the rows that its thresholds nearly let in or out."""
        candidates, found = self.search.candidates, dict[Family, list[Floats]]()
        for entry in rules.entries:
            for literal in entry.literals.tolist():
                family, cut = candidates.tests[literal >> 1]
                if family.form is not Form.AT_MOST or family.complete:
                    continue
                name, others = family.attribute.name, entry.literals[entry.literals != literal]
                near = cover(candidates.space, candidates.around(name, cut), others)
                column = candidates.data.columns[name][candidates.layout.members(near)]
                found.setdefault(family, []).append(ranks(column))
        for family, near_values in found.items():
            if len(cuts := np.unique(np.concatenate(near_values))[:-1]):
                yield replace(family, points=cuts[:: len(cuts) // _FINER_CUTS + 1])

    def _in_order(self, entries: Iterable[ListRule]) -> RuleList:
        """At each step, the most precise rule. One that is left with too few rows goes."""
        rest, waiting, placed = self.search.candidates.everyone, list(entries), []
        while waiting:
            sums = np.bitwise_count([entry.covers & rest for entry in waiting]) @ self._per_row
            caught, flagged = sums[:, _CAUGHT], sums[:, _CAUGHT] + sums[:, _FALSE_ALARMS]
            precision = (caught + 1) / (flagged + 1 / self._base_rate)
            entry = waiting.pop(int(np.argmax(np.round(precision, 9))))
            if self._sums(entry.covers & rest)[_ROWS] >= self._least_rows:
                placed.append(entry)
                rest = rest & ~entry.covers
        return RuleList(tuple(placed), 0)

    def _covered(self, entries: Iterable[ListRule]) -> Bits:
        nobody = np.zeros_like(self.search.candidates.everyone)
        return np.asarray(np.bitwise_or.reduce([nobody, *(entry.covers for entry in entries)]))

    def _sums(self, rows: Bits) -> Floats:
        members = self.search.candidates.layout.members(rows)
        return np.asarray(np.ones(len(members)) @ self._numbers.take(members, axis=0))

    def _standing(self, rules: RuleList) -> _Standing:
        sums = self._sums(self._covered(rules.entries))
        size = sum(map(self.search.size, rules.entries))
        self._tried.append(self._flags(sums, size).flagged)
        return _Standing(*map(float, self._standings(sums, size)))

    def _standings(self, sums: Floats, size: Any) -> _Standing:
        shortfall = self._flags(sums, size).shortfall(self._aim)
        loss = np.round(self._price * size - sums[..., _VALUE], 6)
        return _Standing(np.where(sums[..., _CAUGHT] > 0, shortfall, np.inf), loss)

    def _flags(self, sums: Floats, size: Any) -> Flags:
        return Flags(sums[..., _MASSES], self._total).less_luck(self._luck * np.sqrt(size))

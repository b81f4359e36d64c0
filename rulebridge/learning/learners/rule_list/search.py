"""The search for the decision list with the least errors + price * conditions."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np
from numpy.typing import NDArray

from rulebridge.learning.learners.rule_list import tuning
from rulebridge.learning.learners.rule_list.kernels import (
    MAX_LITERALS,
    Objective,
    Scratch,
    fit_rule,
)
from rulebridge.learning.learners.rule_list.variants import stems, word_means
from rulebridge.learning.training.bitsets import Bits
from rulebridge.learning.training.candidates import Candidates
from rulebridge.learning.training.kernels import EPSILON, Literals, cover
from rulebridge.tables.columns import Floats

#: A longer list would take too long to refit for each pair of its rules.
_SHORT_LIST = 12
#: Between two numbers of errors, the price is taken at so many levels.
_LEVELS = 16

_NO_LITERALS = np.zeros(0, np.int64)


@dataclass(frozen=True, eq=False)
class ListRule:
    """A rule in the making, and what it earned above its price when it was last fitted."""

    label: int
    literals: Literals
    covers: Bits
    worth: float = 0.0


@dataclass(frozen=True)
class RuleList:
    entries: tuple[ListRule, ...]
    default: int

    def key(self) -> tuple[object, ...]:
        """Equal for lists of the same rules."""
        return self.default, *((entry.label, entry.literals.tobytes()) for entry in self.entries)


@dataclass(frozen=True)
class Settings:
    classes: int
    simplicity: float
    max_conditions: int | None
    max_rules: int | None
    #: Rules are for class 1 alone, and the default is class 0.
    one_sided: bool
    #: See `Effort`.
    breadth: int
    #: A fixed price, in place of the one that follows from the errors.
    price: float | None = None
    #: The least that the counts of a rule must add up to. Only `optimise` heeds it.
    min_rows: int | None = None


class ListSearch:
    """The steps of the search on one table. Each takes a list and returns a better one."""

    def __init__(self, candidates: Candidates, settings: Settings) -> None:
        self.candidates = candidates
        self.settings = settings
        self.of_class = list(map(candidates.of_class, range(settings.classes)))
        totals = self.by_class(candidates.everyone)
        self.total = float(totals.sum())
        self.rarest_first = [int(c) for c in np.argsort(totals, kind="stable") if totals[c] > 0]
        self._scratch = Scratch.of(candidates.space)
        #: What `improve` has made of a list, with so many tests to choose from.
        self._improved: dict[tuple[RuleList, int], RuleList] = {}
        #: The bits that name one test.
        self.bits_per_test = math.log2(max(2, int(np.count_nonzero(candidates.space.group >= 0))))

    def by_class(self, rows: Bits) -> Floats:
        return self.candidates.by_class(rows, self.settings.classes)

    def entry(self, label: int, literals: Literals, worth: float = 0.0) -> ListRule:
        covers = cover(self.candidates.space, self.candidates.everyone, literals)
        return ListRule(label, literals, covers, worth)

    def price(self, errors: float) -> float:
        """How many errors a condition must save, in a list that makes `errors`.

        The first term is description length: the bits that name a test, over the bits that an
        error costs. The second grows with the chance variation in the errors, which keeps lists
        short on large noisy tables. A table too small to prove any rule is described all the same.
        """
        if self.settings.price is not None:
            return self.settings.price
        rate = min(max(errors, 0.5) / self.total, 0.999)
        rivals = max(1, len(self.rarest_first) - 1)
        bits = max(0.1, math.log2((1 - rate) / rate * rivals))
        chance = math.sqrt(rate * self.total / rivals)
        price = tuning.LENGTH_WEIGHT * self.bits_per_test / bits + tuning.CHANCE_WEIGHT * chance
        return self.settings.simplicity * min(price, self.total / tuning.PRICE_DIVISOR)

    def right(self, rules: RuleList) -> list[Bits]:
        """For each position, the rows that the list from there on answers correctly."""
        stack = [self.of_class[rules.default]]
        for entry in reversed(rules.entries):
            stack.append((entry.covers & self.of_class[entry.label]) | (stack[-1] & ~entry.covers))
        return stack[::-1]

    def in_play(self, rules: RuleList) -> list[Bits]:
        """For each rule, the rows that reach it and on which it matters whether it fires."""
        below = self.right(rules)[1:]
        return [
            reach & (right ^ self.of_class[entry.label])
            for (entry, reach), right in zip(self.reaching(rules), below, strict=True)
        ]

    def errors(self, right: Bits) -> float:
        return float(self.candidates.layout.weigh(self.candidates.everyone & ~right).sum())

    def errors_of(self, rules: RuleList) -> float:
        return self.errors(self.right(rules)[0])

    def size(self, entry: ListRule) -> float:
        """What a rule costs, in conditions."""
        conditions = len(set(self.candidates.space.group[entry.literals].tolist()))
        return (
            tuning.RULE_COST + conditions + tuning.VALUE_COST * (len(entry.literals) - conditions)
        )

    def cheapest(self, lists: Sequence[RuleList]) -> RuleList:
        errors = list(map(self.errors_of, lists))
        sizes = [sum(map(self.size, rules.entries)) for rules in lists]
        return lists[self.best_of(errors, sizes)]

    def best_of(self, errors: Sequence[float], sizes: Sequence[float]) -> int:
        """Which of some lists is the best; the first on a tie.

        Each error saved counts at the price of its own level. At the final price alone, a list
        that has memorised noise would pay for itself.
        """
        fewest, costs = min(errors), list(sizes)
        for index, own in enumerate(errors):
            if own > fewest:
                step = (own - fewest) / _LEVELS
                levels = (fewest + (level + 0.5) * step for level in range(_LEVELS))
                costs[index] += sum(step / self.price(level) for level in levels)
        return int(np.argmin(np.round(costs, 6)))

    def grow(
        self, rows: Bits, label: int, price: float, most: int | None = None, caution: float = 1.0
    ) -> ListRule | None:
        """A new rule of at most `most` conditions, if one earns its price on `rows`."""
        objective = self._objective(price, self.settings.breadth, caution)
        if most is not None:
            objective = objective._replace(max_conditions=most)
        return self._fit(rows, label, _NO_LITERALS, objective)

    def adopt(self, rules: RuleList) -> RuleList:
        """A list from a search with the same tests on other rows."""
        return replace(rules, entries=tuple(self.entry(e.label, e.literals) for e in rules.entries))

    def improve(self, rules: RuleList) -> RuleList:
        """Optimise the rules, then their order, and then join pairs of them."""
        key = rules, len(self.candidates.tests)
        if key not in self._improved:
            breadth = self.settings.breadth
            optimised = self.optimise(rules, passes=breadth, starts=breadth)
            self._improved[key] = self._joined(self._reordered(optimised))
        return self._improved[key]

    def _reordered(self, best: RuleList) -> RuleList:
        for _ in range(2):
            lifted = self._short_first(best)
            if lifted.key() == best.key():
                break
            lifted = self.optimise(lifted, passes=1, starts=0)
            if self.cheapest([best, lifted]) is best:
                break
            best = lifted
        return best

    def _joined(self, rules: RuleList) -> RuleList:
        """Let one rule take the place of two, wherever that adds no errors.

        Refitting one at a time cannot do so: with the other in place, each earns its price.
        """
        if len(rules.entries) > _SHORT_LIST:
            return rules
        errors = self.errors_of(rules)
        objective = self._objective(self.price(errors), starts=0)
        for kept, dropped in permutations(rules.entries, 2):
            tests = set(kept.literals.tolist())
            if kept.label != dropped.label or tests.isdisjoint(dropped.literals.tolist()):
                continue
            entries = [entry for entry in rules.entries if entry is not dropped]
            shorter, position = replace(rules, entries=tuple(entries)), entries.index(kept)
            in_play = self.in_play(shorter)[position]
            if wider := self._fit(in_play, kept.label, kept.literals, objective):
                entries[position] = wider
                joined = replace(rules, entries=tuple(entries))
                is_smaller = self.size(wider) < self.size(kept) + self.size(dropped)
                if is_smaller and self.errors_of(joined) <= errors + EPSILON:
                    return self._joined(joined)
        return rules

    def precise_rule(self, rows: Bits, label: int) -> ListRule | None:
        """A rule for a first list. It may leave rows of its class, for the next rule to take."""
        price = tuning.FIRST_PRICE_FACTOR * self.price(tuning.FIRST_ERROR_RATE * self.total)
        return self.grow(rows, label, price, caution=tuning.FIRST_CAUTION)

    def optimise(self, rules: RuleList, *, passes: int, starts: int) -> RuleList:
        """Refit the rules until none changes, and then give up the poorest down to `max_rules`.

        Each rule is also grown afresh from `starts` first tests. With none, no rule is added.
        """
        limit = math.inf if self.settings.max_rules is None else self.settings.max_rules
        for _ in range(passes):
            before, rules = rules, self._refit_each(rules, limit, starts)
            if rules.key() == before.key():
                break
        while (excess := len(rules.entries) - limit) > 0:
            poorest = sorted(rules.entries, key=lambda entry: entry.worth)[: math.ceil(excess / 4)]
            kept = tuple(entry for entry in rules.entries if entry not in poorest)
            rules = self._refit_each(replace(rules, entries=kept), limit, starts)
        return rules

    def _short_first(self, rules: RuleList) -> RuleList:
        """Lift each rule above longer rules of other classes, as far as that adds no errors.

        This saves nothing by itself. But the rules passed may have had conditions only to keep
        clear of the lifted rule's rows, and the next pass drops those.
        """
        entries: list[ListRule] = []
        # For each rule placed so far, the rows that it decides; and its class and length.
        placed = np.zeros((len(rules.entries), 2), np.int64)
        decided = np.zeros((len(rules.entries), len(self.candidates.everyone)), np.uint64)
        for last, (entry, reach) in enumerate(self.reaching(rules)):
            labels, lengths = placed[:last].T
            places = np.flatnonzero((lengths > len(entry.literals)) & (labels != entry.label))
            if len(places):
                top = places[0]
                harm = self._harm_of_lifting(entry, labels[top:], decided[top:last])
                places = places[harm[places - top] < 1e-6]
            place = int(places[0]) if len(places) else last
            passed = decided[place:last]
            own = (np.bitwise_or.reduce(passed) | reach) & entry.covers
            decided[place + 1 : last + 1] = passed & ~entry.covers
            placed[place + 1 : last + 1] = placed[place:last]
            decided[place], placed[place] = own, (entry.label, len(entry.literals))
            entries.insert(place, entry)
        return replace(rules, entries=tuple(entries))

    def _harm_of_lifting(self, entry: ListRule, labels: NDArray[np.int64], decided: Bits) -> Floats:
        """The errors that `entry` adds if it moves from below some rules to just above each."""
        layout, words = self.candidates.layout, np.flatnonzero(entry.covers)
        taken = np.bitwise_count(decided[:, words] & entry.covers[words])
        word_class = layout.word_class[words]
        change = (word_class == labels[:, None]).astype(int) - (word_class == entry.label)
        added = (taken * layout.word_weight[words] * change).sum(axis=1)
        return np.asarray(np.cumsum(added[::-1])[::-1])

    def tidy(self, rules: RuleList) -> RuleList:
        """Give each rule the class of most of its rows, and drop rules that change no answer."""
        *taken, rest = self.decided(rules)
        entries = [
            replace(entry, label=self._majority(rows, entry.label))
            for entry, rows in zip(rules.entries, taken, strict=True)
            if rows.any()
        ]
        default = self._majority(rest, rules.default)
        while entries and entries[-1].label == default:
            entries.pop()
        return RuleList(tuple(entries), default)

    def reaching(self, rules: RuleList) -> Iterator[tuple[ListRule, Bits]]:
        """Each rule, with the rows that no earlier rule has taken."""
        reach = self.candidates.everyone
        for entry in rules.entries:
            yield entry, reach
            reach = reach & ~entry.covers

    def decided(self, rules: RuleList) -> Iterator[Bits]:
        """The rows that each rule decides, and last those of the default."""
        left = self.candidates.everyone
        for entry, reach in self.reaching(rules):
            yield reach & entry.covers
            left = reach & ~entry.covers
        yield left

    def _refit_each(self, rules: RuleList, limit: float, starts: int) -> RuleList:
        """One optimisation pass: refit each rule with the others fixed, and try new ones.

        New rules may go at the top, at the bottom, and after each run of rules of one class.
        A rule matters for the rows that reach it and that either it or the list below it, but not
        both, would answer correctly.
        """
        right = self.right(rules)
        objective = self._objective(self.price(self.errors(right[0])), starts)
        labels = [1] if self.settings.one_sided else self.rarest_first
        entries: list[ListRule] = []
        reach = self.candidates.everyone

        def place(label: int, literals: Literals, below: int) -> bool:
            """Fit a rule above the old rules from `below` on, and keep it if it pays."""
            nonlocal reach
            in_play = reach & (right[below] ^ self.of_class[label])
            entry = self._fit(in_play, label, literals, objective)
            while entry is not None and not self.has_enough_rows(entry.covers & reach):
                entry = self._widened(entry, reach, in_play, objective.price)
            if entry is not None:
                entries.append(entry)
                reach = reach & ~entry.covers
            return entry is not None

        def extend(classes: Sequence[int], below: int) -> None:
            if not starts:
                return
            room = limit - (len(rules.entries) - below)
            for label in classes:
                while len(entries) < room and place(label, _NO_LITERALS, below):
                    pass

        extend(labels, 0)
        for below, entry in enumerate(rules.entries, start=1):
            place(entry.label, entry.literals, below)
            if below == len(rules.entries):
                extend(labels, below)
            elif rules.entries[below].label != entry.label:
                extend([entry.label], below)
        return RuleList(tuple(entries), self._majority(reach, rules.default))

    def has_enough_rows(self, rows: Bits) -> bool:
        if (least := self.settings.min_rows) is None:
            return True
        weights = self.candidates.data.weights[self.candidates.layout.members(rows)]
        return bool(weights.sum() >= least - EPSILON)

    def _widened(self, old: ListRule, reach: Bits, in_play: Bits, price: float) -> ListRule | None:
        """The best variant that takes more rows, and enough if any does. It must earn its price."""
        assert self.settings.min_rows is not None
        space, layout = self.candidates.space, self.candidates.layout
        rows = word_means(layout, self.candidates.data.weights[:, None])
        gains = np.where(layout.word_class == old.label, 1, -1) * layout.word_weight
        had = float(np.bitwise_count(old.covers & reach) @ rows[:, 0])
        options = []
        for stem in stems(space, old.literals, self.settings.max_conditions):
            taken = stem.sums(space, reach, rows)[:, 0]
            sizes = self.size(replace(old, literals=stem.literals)) + stem.adds
            worth = np.round(stem.sums(space, in_play, gains[:, None])[:, 0] - price * sizes, 6)
            is_enough = taken >= self.settings.min_rows - EPSILON
            # Short of enough, only a condition is dropped, so that a few steps end the search.
            fit = np.flatnonzero((taken > had + EPSILON) & (worth > 0) & (is_enough | ~stem.adds))
            if len(fit):
                best = int(fit[np.lexsort((-worth[fit], ~is_enough[fit]))[0]])
                options.append((is_enough[best], worth[best], stem.with_addition(space, best)))
        if not options:
            return None
        _, earned, literals = max(options, key=lambda option: option[:2])
        return self.entry(old.label, literals, float(earned))

    def _fit(self, rows: Bits, label: int, old: Literals, objective: Objective) -> ListRule | None:
        """The best rule on `rows`, if it earns its price."""
        space = self.candidates.space
        if len(self._scratch.counts) != len(space.known):
            self._scratch = Scratch.of(space)
        size, worth = fit_rule(space, rows, label, old, objective, self._scratch)
        if worth <= objective.least_worth + 1e-6:
            return None
        return self.entry(label, self._scratch.rules[0, :size].copy(), worth)

    def _majority(self, rows: Bits, otherwise: int) -> int:
        if self.settings.one_sided or not rows.any():
            return otherwise
        return int(np.argmax(self.by_class(rows)))

    def _objective(self, price: float, starts: int, caution: float = 1.0) -> Objective:
        conditions = min(self.settings.max_conditions or MAX_LITERALS, MAX_LITERALS)
        value_price, least_worth = tuning.VALUE_COST * price, tuning.RULE_COST * price
        return Objective(price, value_price, caution, int(conditions), starts, least_worth)

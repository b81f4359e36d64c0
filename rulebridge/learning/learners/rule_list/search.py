"""The search for the decision list with the least errors + price * conditions."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np

from rulebridge.learning.learners.rule_list.kernels import MAX_LITERALS, Scratch, Terms, fit_rule
from rulebridge.learning.training.bitsets import Bits
from rulebridge.learning.training.candidates import Candidates
from rulebridge.learning.training.kernels import EPSILON, Literals, cover
from rulebridge.tables.columns import Floats

#: What a rule costs before its conditions, and each further value of a set, in conditions.
RULE_COST = 0.5
VALUE_COST = 0.5
#: A longer list would take too long to refit for each pair of its rules.
_SHORT_LIST = 12

_NO_LITERALS = np.zeros(0, np.int64)


@dataclass(frozen=True, eq=False)
class Entry:
    """A rule in the making, and what it earned above its price when it was last fitted."""

    label: int
    literals: Literals
    covers: Bits
    worth: float = 0.0


@dataclass(frozen=True)
class RuleList:
    entries: tuple[Entry, ...]
    default: int

    def spelling(self) -> tuple[object, ...]:
        return self.default, *((entry.label, entry.literals.tobytes()) for entry in self.entries)


@dataclass(frozen=True)
class Settings:
    classes: int
    simplicity: float
    max_conditions: int | None
    max_rules: int | None
    #: Rules are for class 1 alone, and the default is class 0.
    one_sided: bool
    #: How many first tests a rule is grown from, and how often the list is swept.
    breadth: int
    #: A fixed price, in place of the one that follows from the errors.
    price: float | None = None


class Search:
    """The steps of the search on one table. Each takes a list and returns a better one."""

    def __init__(self, candidates: Candidates, settings: Settings) -> None:
        self.candidates = candidates
        self.settings = settings
        self.members = list(map(candidates.members, range(settings.classes)))
        totals = self.by_class(candidates.everyone)
        self.total = float(totals.sum())
        self.rarest_first = [int(c) for c in np.argsort(totals, kind="stable") if totals[c] > 0]
        self._scratch = Scratch.of(candidates.space)
        #: The bits that name one test.
        self.choice = math.log2(max(2, int(np.count_nonzero(candidates.space.group >= 0))))

    def by_class(self, rows: Bits) -> Floats:
        return self.candidates.by_class(rows, self.settings.classes)

    def entry(self, label: int, literals: Literals, worth: float = 0.0) -> Entry:
        covers = cover(self.candidates.space, self.candidates.everyone, literals)
        return Entry(label, literals, covers, worth)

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
        price = min(0.72 * self.choice / bits + 0.035 * chance, self.total / 30)
        return self.settings.simplicity * price

    def right(self, rules: RuleList) -> list[Bits]:
        """For each position, the rows that the list from there on answers correctly."""
        stack = [self.members[rules.default]]
        for entry in reversed(rules.entries):
            stack.append((entry.covers & self.members[entry.label]) | (stack[-1] & ~entry.covers))
        return stack[::-1]

    def errors(self, right: Bits) -> float:
        return float(self.candidates.layout.weigh(self.candidates.everyone & ~right).sum())

    def errors_of(self, rules: RuleList) -> float:
        return self.errors(self.right(rules)[0])

    def size(self, entry: Entry) -> float:
        """What a rule costs, in conditions."""
        conditions = len(set(self.candidates.space.group[entry.literals].tolist()))
        return RULE_COST + conditions + VALUE_COST * (len(entry.literals) - conditions)

    def cheapest(self, lists: Sequence[RuleList]) -> RuleList:
        errors = list(map(self.errors_of, lists))
        return lists[self.best_of(errors, [sum(map(self.size, rules.entries)) for rules in lists])]

    def best_of(self, errors: Sequence[float], sizes: Sequence[float]) -> int:
        """Which of some lists is the best; the first on a tie.

        Each error saved counts at the price of its own level. At the final price alone, a list
        that has memorised noise would pay for itself.
        """

        def cost(own_errors: float, size: float) -> float:
            step = (own_errors - min(errors)) / 16
            levels = (min(errors) + (index + 0.5) * step for index in range(16))
            return sum(step / self.price(level) for level in levels) + size

        return int(np.argmin(np.round(list(map(cost, errors, sizes)), 6)))

    def grow(
        self, rows: Bits, label: int, price: float, most: int | None, caution: float = 1.0
    ) -> Entry | None:
        """A new rule of at most `most` conditions, if one earns its price on `rows`."""
        terms = self._terms(price, self.settings.breadth, caution)
        limited = terms._replace(max_conditions=most or terms.max_conditions)
        return self._fit(rows, label, _NO_LITERALS, limited)

    def adopt(self, rules: RuleList) -> RuleList:
        """A list from a search with the same tests on other rows."""
        return replace(rules, entries=tuple(self.entry(e.label, e.literals) for e in rules.entries))

    def improve(self, rules: RuleList) -> RuleList:
        best = self.settle(rules, sweeps=self.settings.breadth, starts=self.settings.breadth)
        for _ in range(2):
            lifted = self.short_first(best)
            if lifted.spelling() == best.spelling():
                break
            lifted = self.settle(lifted, sweeps=1, starts=0)
            if self.cheapest([best, lifted]) is best:
                break
            best = lifted
        return self._joined(best) if len(best.entries) <= _SHORT_LIST else best

    def _joined(self, rules: RuleList) -> RuleList:
        """Let one rule take the place of two, wherever that adds no errors.

        A sweep cannot do so: with the other in place, each of the two earns its price.
        """
        errors = self.errors_of(rules)
        terms = self._terms(self.price(errors), starts=0)
        for kept, dropped in permutations(rules.entries, 2):
            tests = set(kept.literals.tolist())
            if kept.label != dropped.label or tests.isdisjoint(dropped.literals.tolist()):
                continue
            entries = [entry for entry in rules.entries if entry is not dropped]
            shorter, position = replace(rules, entries=tuple(entries)), entries.index(kept)
            _, reach = list(self.reaching(shorter))[position]
            in_play = reach & (self.right(shorter)[position + 1] ^ self.members[kept.label])
            if wider := self._fit(in_play, kept.label, kept.literals, terms):
                entries[position] = wider
                joined = replace(rules, entries=tuple(entries))
                is_smaller = self.size(wider) < self.size(kept) + self.size(dropped)
                if is_smaller and self.errors_of(joined) <= errors + EPSILON:
                    return self._joined(joined)
        return rules

    def cautious(self, rows: Bits, label: int) -> Entry | None:
        """A precise rule for a first pass, where the next can take the rows that it leaves."""
        terms = self._terms(1.5 * self.price(0.02 * self.total), self.settings.breadth, caution=4.0)
        return self._fit(rows, label, _NO_LITERALS, terms)

    def settle(self, rules: RuleList, *, sweeps: int, starts: int) -> RuleList:
        """Sweep until nothing changes, and then give up the poorest rules down to `max_rules`.

        Each rule is also grown afresh from `starts` first tests. With none, no rule is added.
        """
        limit = math.inf if self.settings.max_rules is None else self.settings.max_rules
        for _ in range(sweeps):
            before, rules = rules, self._sweep(rules, limit, starts)
            if rules.spelling() == before.spelling():
                break
        while (excess := len(rules.entries) - limit) > 0:
            poorest = sorted(rules.entries, key=lambda entry: entry.worth)[: math.ceil(excess / 4)]
            kept = tuple(entry for entry in rules.entries if entry not in poorest)
            rules = self._sweep(replace(rules, entries=kept), limit, starts)
        return rules

    def short_first(self, rules: RuleList) -> RuleList:
        """Lift each rule above longer rules of other classes, as far as that adds no errors.

        This saves nothing by itself. But the rules passed may have had conditions only to keep
        clear of the lifted rule's rows, and the next sweep drops those.
        """
        layout = self.candidates.layout
        entries: list[Entry] = []
        # For each rule placed so far, the rows that it decides; and its class and length.
        placed = np.zeros((len(rules.entries), 2), np.int64)
        decided = np.zeros((len(rules.entries), len(layout.word_class)), np.uint64)
        for last, (entry, reach) in enumerate(self.reaching(rules)):
            labels, lengths = placed[:last].T
            words = np.flatnonzero(entry.covers)
            taken = np.bitwise_count(decided[:last, words] & entry.covers[words])
            word_class, weight = layout.word_class[words], layout.word_weight[words]
            change = (word_class == labels[:, None]) * 1 - (word_class == entry.label)
            harm = np.cumsum((taken * weight * change).sum(axis=1)[::-1])[::-1]
            places = np.flatnonzero(
                (lengths > len(entry.literals)) & (labels != entry.label) & (harm < 1e-6)
            )
            place = int(places[0]) if len(places) else last
            passed = decided[place:last]
            own = (np.bitwise_or.reduce(passed) | reach) & entry.covers
            decided[place + 1 : last + 1] = passed & ~entry.covers
            placed[place + 1 : last + 1] = placed[place:last]
            decided[place], placed[place] = own, (entry.label, len(entry.literals))
            entries.insert(place, entry)
        return replace(rules, entries=tuple(entries))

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

    def reaching(self, rules: RuleList) -> Iterator[tuple[Entry, Bits]]:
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

    def _sweep(self, rules: RuleList, limit: float, starts: int) -> RuleList:
        """Refit each rule with the others fixed, and try new ones at the top, the bottom, and
        after each run of one class.

        A rule matters for the rows that reach it and that either it or the list below it, but not
        both, would answer correctly.
        """
        right = self.right(rules)
        terms = self._terms(self.price(self.errors(right[0])), starts)
        labels = [1] if self.settings.one_sided else self.rarest_first
        entries: list[Entry] = []
        reach = self.candidates.everyone

        def place(label: int, literals: Literals, below: int) -> bool:
            nonlocal reach
            if len(literals) == 0 and len(entries) + len(rules.entries) - below >= limit:
                return False
            entry = self._fit(reach & (right[below] ^ self.members[label]), label, literals, terms)
            if entry is not None:
                entries.append(entry)
                reach = reach & ~entry.covers
            return entry is not None

        def extend(candidates: Sequence[int], below: int) -> None:
            for label in candidates:
                while place(label, _NO_LITERALS, below):
                    pass

        extend(labels, 0)
        for below, entry in enumerate(rules.entries, start=1):
            place(entry.label, entry.literals, below)
            if below == len(rules.entries):
                extend(labels, below)
            elif rules.entries[below].label != entry.label:
                extend([entry.label], below)
        return RuleList(tuple(entries), self._majority(reach, rules.default))

    def _fit(self, rows: Bits, label: int, old: Literals, terms: Terms) -> Entry | None:
        """The best rule on `rows`, if it earns its price."""
        space = self.candidates.space
        if len(self._scratch.counts) != len(space.known):
            self._scratch = Scratch.of(space)
        size, worth = fit_rule(space, rows, label, old, terms, self._scratch)
        if worth <= RULE_COST * terms.price + 1e-6:
            return None
        return self.entry(label, self._scratch.rules[0, :size].copy(), worth)

    def _majority(self, rows: Bits, otherwise: int) -> int:
        if self.settings.one_sided or not rows.any():
            return otherwise
        return int(np.argmax(self.by_class(rows)))

    def _terms(self, price: float, starts: int, caution: float = 1.0) -> Terms:
        conditions = min(self.settings.max_conditions or MAX_LITERALS, MAX_LITERALS)
        return Terms(price, VALUE_COST * price, caution, int(conditions), starts)

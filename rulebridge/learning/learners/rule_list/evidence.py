"""Whether rules rest on more than chance, and rules for a class too rare to win a majority."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rulebridge.learning.learners.rule_list.search import ListRule, ListSearch, RuleList
from rulebridge.learning.training.bitsets import Bits
from rulebridge.learning.training.weights import FEW_ROWS, SMALL_TABLE
from rulebridge.runtime.costs import RARE

# These three are fitted.
#: The best rule on pure noise seldom has more bits of evidence than this.
_MARGIN = 3
#: While a rare class's recall is below a limit, the costs of a false alarm to try, in misses.
_ALARM_COSTS = {0.5: (1 / 2, 1 / 4, 1 / 8), 0.1: (1 / 16, 1 / 32)}
#: A list for a rare class is sound if it has this share of the best evidence.
_SOUND = 0.75


def _evidence(search: ListSearch, label: int, taken: Bits, among: Bits, literals: int) -> float:
    """The bits that being `taken` tells about a class `among` some rows, less those of `literals`.

    Rows count as they are: a weight is no evidence.
    """
    data, layout = search.candidates.data, search.candidates.layout
    rows = layout.members(among)
    words = layout.word[rows]
    is_taken, is_own = (taken[words] & layout.bit[rows]) != 0, layout.word_class[words] == label
    cells = 2 * is_taken + is_own
    seen = np.bincount(cells, data.observations[rows], 4).reshape(2, 2)
    expected = np.outer(seen.sum(axis=1), seen.sum(axis=0)) / max(seen.sum(), 1e-9)
    told = (seen[seen > 0] * np.log2(seen[seen > 0] / expected[seen > 0])).sum()
    spent = search.bits_per_test * literals * min(1, search.settings.simplicity)
    return round(float(told - spent), 6)


def _of_rule(search: ListSearch, entry: ListRule, among: Bits) -> float:
    return _evidence(search, entry.label, entry.covers, among, len(entry.literals))


def without_chance(search: ListSearch, rules: RuleList) -> RuleList:
    """Drop the rules that rest on a few rows, and all rules if none has evidence."""
    if round(search.candidates.data.observations.sum()) < SMALL_TABLE:
        return rules
    rules = _with_enough_rows(search, rules)
    if any(
        _of_rule(search, entry, rows) > _MARGIN
        for entry, reach in search.reaching(rules)
        for rows in (reach, search.candidates.everyone)
    ):
        return rules
    return search.tidy(replace(rules, entries=()))


def _with_enough_rows(search: ListSearch, rules: RuleList) -> RuleList:
    price = search.price(search.errors_of(rules))
    return _only(search, rules, lambda own, reach: not rests_on_few_rows(search, own, reach, price))


def without_small_rules(search: ListSearch, rules: RuleList) -> RuleList:
    """Drop the rules that have fewer rows than the search's `min_rows`."""
    return _only(search, rules, lambda entry, reach: search.has_enough_rows(entry.covers & reach))


def _only(search: ListSearch, rules: RuleList, stays: Callable[[ListRule, Bits], bool]) -> RuleList:
    """Each rule is judged on the rows that reach it, once those above it have been dropped."""
    kept: list[ListRule] = []
    reach = search.candidates.everyone
    for entry in rules.entries:
        if stays(entry, reach):
            kept.append(entry)
            reach = reach & ~entry.covers
    if len(kept) == len(rules.entries):
        return rules
    return search.tidy(replace(rules, entries=tuple(kept)))


def rests_on_few_rows(search: ListSearch, entry: ListRule, among: Bits, price: float) -> bool:
    """Whether, under weights, a rule is right on too few rows to pay its price without them."""
    data, layout = search.candidates.data, search.candidates.layout
    rows = layout.members(among & entry.covers & search.of_class[entry.label])
    is_few = round(data.observations[rows].sum(), 6) <= min(FEW_ROWS, price * search.size(entry))
    return is_few and not np.allclose(data.costs, data.observations)


def with_rare_classes(search: ListSearch, rules: RuleList) -> RuleList:
    """Replace the rules of each rare class that the list neglects by wider ones, at the top.

    Those add errors, since most of their rows belong to other classes. But to answer "no" to every
    row is no use to someone who looks for the one case in a hundred.
    """
    if search.candidates.data.stated_costs is not None:
        return rules
    totals = search.by_class(search.candidates.everyone)
    for label in search.rarest_first:
        if totals[label] * RARE > totals.max() or label == rules.default:
            continue
        for least_recall, alarm_costs in _ALARM_COSTS.items():
            if _scores(search, rules, label).recall < least_recall:
                rules = _with_best_f1(search, rules, label, alarm_costs)
    return rules


def _with_best_f1(
    search: ListSearch, rules: RuleList, label: int, alarm_costs: Sequence[float]
) -> RuleList:
    """Of the sound lists, that with the best F1 for `label`. F1 alone would reward memorising."""
    rest = replace(rules, entries=tuple(e for e in rules.entries if e.label != label))
    bolder = (_with_rules_for(search, rest, label, cost) for cost in alarm_costs)
    options = [rules, *(without_small_rules(search, option) for option in bolder)]
    scores = [_scores(search, option, label) for option in options]
    enough = _SOUND * max(score.evidence for score in scores)
    if enough <= _SOUND * _MARGIN:
        return rules
    f1 = [score.f1 if score.evidence >= enough else 0 for score in scores]
    return options[f1.index(max(f1))]


def _with_rules_for(search: ListSearch, rules: RuleList, label: int, caution: float) -> RuleList:
    """Put new rules for `label` at the top. Each is the best proven of three, at rising prices."""
    rows = search.right(rules)[0] ^ search.of_class[label]
    price = search.price(search.errors_of(rules))
    entries: list[ListRule] = []
    while len(entries) + len(rules.entries) != search.settings.max_rules:
        grown = (search.grow(rows, label, price * times, None, caution) for times in (1, 2, 4))
        proven = [(_of_rule(search, entry, rows), entry) for entry in grown if entry]
        bits, entry = max(proven, key=lambda pair: pair[0], default=(0, None))
        if entry is None or bits <= 0:
            break
        entries.append(entry)
        rows = rows & ~entry.covers
    return replace(rules, entries=(*entries, *rules.entries))


class _Scores(NamedTuple):
    recall: float
    f1: float
    evidence: float


def _scores(search: ListSearch, rules: RuleList, label: int) -> _Scores:
    answered, literals = np.zeros_like(search.of_class[label]), 0
    for entry, reach in search.reaching(rules):
        if entry.label == label:
            answered |= reach & entry.covers
            literals += len(entry.literals)
    totals, actual = search.by_class(answered), search.by_class(search.of_class[label])[label]
    return _Scores(
        totals[label] / actual,
        round(2 * totals[label] / (actual + totals.sum()), 6),
        _evidence(search, label, answered, search.candidates.everyone, literals),
    )

"""Whether rules rest on more than chance, and rules for a class too rare to win a majority."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rulebridge.analysis.simplify.costs import RARE
from rulebridge.learning.learners.rule_list.search import Entry, RuleList, Search
from rulebridge.learning.training.bitsets import Bits
from rulebridge.learning.training.weights import FEW_ROWS, SMALL_TABLE

#: The best rule on pure noise seldom has more bits of evidence than this.
_MARGIN = 3
#: What a false alarm may cost beside a miss, as long as the class's recall is below a limit.
_ROUNDS = ((1 / 2, 1 / 4, 1 / 8), 0.5), ((1 / 16, 1 / 32), 0.1)
#: A list for a rare class is sound with this share of the best evidence.
_SOUND = 0.75


def evidence(search: Search, label: int, taken: Bits, among: Bits, literals: int) -> float:
    """The bits that being `taken` tells about a class `among` some rows, less those of `literals`.

    Rows count as they are: a weight is no evidence.
    """
    data, layout = search.candidates.data, search.candidates.layout
    rows = layout.members(among)
    words = layout.word[rows]
    cells = 2 * ((taken[words] & layout.bit[rows]) != 0) + (layout.word_class[words] == label)
    seen = np.bincount(cells, data.observations[rows], 4).reshape(2, 2)
    expected = np.outer(seen.sum(axis=1), seen.sum(axis=0)) / max(seen.sum(), 1e-9)
    told = (seen[seen > 0] * np.log2(seen[seen > 0] / expected[seen > 0])).sum()
    return round(float(told - search.choice * literals * min(1, search.settings.simplicity)), 6)


def _of_rule(search: Search, entry: Entry, among: Bits) -> float:
    return evidence(search, entry.label, entry.covers, among, len(entry.literals))


def without_chance(search: Search, rules: RuleList) -> RuleList:
    """Without the rules that rest on a few rows, and with no rules if none has evidence."""
    if round(search.candidates.data.observations.sum()) < SMALL_TABLE:
        return rules
    rules = _without_frail(search, rules)
    if any(
        _of_rule(search, entry, rows) > _MARGIN
        for entry, reach in search.reaching(rules)
        for rows in (reach, search.candidates.everyone)
    ):
        return rules
    return search.tidy(replace(rules, entries=()))


def _without_frail(search: Search, rules: RuleList) -> RuleList:
    kept: list[Entry] = []
    price, reach = search.price(search.errors_of(rules)), search.candidates.everyone
    for entry in rules.entries:
        if not is_frail(search, entry, reach, price):
            kept.append(entry)
            reach = reach & ~entry.covers
    if len(kept) == len(rules.entries):
        return rules
    return search.tidy(replace(rules, entries=tuple(kept)))


def is_frail(search: Search, entry: Entry, among: Bits, price: float) -> bool:
    """Whether, under weights, a rule is right on too few rows to pay its price without them."""
    data, layout = search.candidates.data, search.candidates.layout
    rows = layout.members(among & entry.covers & search.members[entry.label])
    is_few = round(data.observations[rows].sum(), 6) <= min(FEW_ROWS, price * search.size(entry))
    return is_few and not np.allclose(data.costs, data.observations)


def with_rare_classes(search: Search, rules: RuleList) -> RuleList:
    """Replace the rules of each rare class that the list neglects by bolder ones, at the top.

    Those add errors, since most of their rows belong to other classes. But to answer "no" to every
    row is no use to someone who looks for the one case in a hundred.
    """
    if search.candidates.data.stated_costs is not None:
        return rules
    totals = search.by_class(search.candidates.everyone)
    for label in search.rarest_first:
        if totals[label] * RARE > totals.max() or label == rules.default:
            continue
        for cautions, neglected in _ROUNDS:
            if _scores(search, rules, label).recall < neglected:
                rules = _bolder(search, rules, label, cautions)
    return rules


def _bolder(search: Search, rules: RuleList, label: int, cautions: Sequence[float]) -> RuleList:
    """Of the sound lists, that with the best F1 for `label`. F1 alone would reward memorising."""
    rest = replace(rules, entries=tuple(e for e in rules.entries if e.label != label))
    options = [rules, *(_bold(search, rest, label, caution) for caution in cautions)]
    scores = [_scores(search, option, label) for option in options]
    enough = _SOUND * max(score.evidence for score in scores)
    f1 = [score.f1 * (score.evidence >= enough) for score in scores]
    return options[f1.index(max(f1))] if enough > _SOUND * _MARGIN else rules


def _bold(search: Search, rules: RuleList, label: int, caution: float) -> RuleList:
    """With new rules for `label` at the top. Each is, of several lengths, the best proven."""
    rows = search.right(rules)[0] ^ search.members[label]
    price = search.price(search.errors_of(rules))
    entries: list[Entry] = []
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


def _scores(search: Search, rules: RuleList, label: int) -> _Scores:
    answered, literals = np.zeros_like(search.members[label]), 0
    for entry, reach in search.reaching(rules):
        if entry.label == label:
            answered, literals = answered | (reach & entry.covers), literals + len(entry.literals)
    totals, actual = search.by_class(answered), search.by_class(search.members[label])[label]
    return _Scores(
        totals[label] / actual,
        round(2 * totals[label] / (actual + totals.sum()), 6),
        evidence(search, label, answered, search.candidates.everyone, literals),
    )

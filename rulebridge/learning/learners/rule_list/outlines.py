"""First lists, by separate and conquer (Fürnkranz 1999), for the sweeps to improve."""

from collections.abc import Sequence

from rulebridge.learning.learners.rule_list.search import Entry, RuleList, Search

#: A table counts as clean if a first list errs on less than this share of it.
CLEAN = 0.1


def outlines(search: Search, *, may_mix: bool = True) -> list[RuleList]:
    """Pruned lists to start from: one from the rarest class up, and one in another order.

    Mixing the classes gives the shortest lists on clean tables of several classes, and fits the
    noise of others.
    """

    def pruned(rules: RuleList) -> RuleList:
        return search.settle(rules, sweeps=1, starts=0)

    if search.settings.one_sided:
        return [pruned(_by_class(search, [1, 0]))]
    first = pruned(_by_class(search, search.rarest_first))
    is_clean = search.errors_of(first) < CLEAN * search.total
    if may_mix and is_clean and len(search.rarest_first) > 2:
        return [first, pruned(_surest_first(search))]
    return [first, pruned(_by_class(search, search.rarest_first[::-1]))]


def _by_class(search: Search, order: Sequence[int]) -> RuleList:
    """Class by class; the last is the default."""
    entries: list[Entry] = []
    rest = search.candidates.everyone
    for label in order[:-1]:
        while entry := search.cautious(rest, label):
            entries.append(entry)
            rest = rest & ~entry.covers
    return RuleList(tuple(entries), order[-1])


def _surest_first(search: Search) -> RuleList:
    """At each step, the most precise of the classes' rules. Only a leader is grown again."""
    entries: list[Entry] = []
    rest = search.candidates.everyone
    # For each class: its rule's precision, the rule, and the length of the list when it was grown.
    offers: dict[int, tuple[float, Entry, int]] = {}

    def renew(label: int) -> None:
        offers.pop(label, None)
        if entry := search.cautious(rest, label):
            totals = search.by_class(rest & entry.covers)
            offers[label] = round((totals[label] + 5) / (totals.sum() + 10), 9), entry, len(entries)

    for label in search.rarest_first:
        renew(label)
    while offers:
        _, entry, grown = max(offers.values(), key=lambda offer: offer[0])
        if grown == len(entries):
            entries.append(entry)
            rest = rest & ~entry.covers
        renew(entry.label)
    return RuleList(tuple(entries), int(search.by_class(rest).argmax()))

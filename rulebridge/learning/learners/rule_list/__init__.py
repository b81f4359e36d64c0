"""The default learner, `list`: a decision list with the least errors + price * conditions.

A first pass covers the rows, and sweeps then refit each rule against the rest of the list. On a
small table, a teacher adds made-up rows. docs/reference/learners.md describes the method.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from rulebridge._support.diagnostics import choose, count, log
from rulebridge._support.validation import require_flag, require_positive, require_whole
from rulebridge.learning.learners.rule_list.conditions import condition_of
from rulebridge.learning.learners.rule_list.evidence import with_rare_classes, without_chance
from rulebridge.learning.learners.rule_list.search import Entry, RuleList, Search, Settings
from rulebridge.learning.learners.rule_list.teaching import student
from rulebridge.learning.learners.rule_list.tuning import EFFORTS
from rulebridge.learning.training.bitsets import Layout
from rulebridge.learning.training.candidates import Candidates, Family, Form, first_families, ranks
from rulebridge.learning.training.dataset import Dataset
from rulebridge.learning.training.kernels import cover
from rulebridge.learning.training.leakage import in_fixed_order, with_copies_as_one
from rulebridge.learning.training.weights import find_class
from rulebridge.model import Model, Rule
from rulebridge.tables.columns import Floats

#: A table counts as clean if a first list errs on less than this share of it.
CLEAN = 0.1


@dataclass(frozen=True, kw_only=True)
class RuleListLearner:
    """The learner's options; `rulebridge.learn` documents them."""

    max_rules: int | None = None
    max_conditions: int | None = None
    simplicity: float = 1.0
    positive: Any = None
    not_equal: bool = True
    effort: str = "normal"
    find_rare: bool = True
    most_rows: ClassVar[int | None] = None

    def __post_init__(self) -> None:
        require_whole("max_rules", self.max_rules, least=0, optional=True)
        require_whole("max_conditions", self.max_conditions, least=1, optional=True)
        require_positive("simplicity", self.simplicity)
        require_flag("not_equal", self.not_equal)
        require_flag("find_rare", self.find_rare)
        choose(self.effort, EFFORTS, "effort")

    def fit(self, data: Dataset) -> Model:
        classes = data.target.classes
        positive = None if self.positive is None else find_class(self.positive, classes)
        if len(classes) == 1:
            return data.model([], classes[0])

        search, rules = self._best(with_copies_as_one(data), positive)
        rules = without_chance(search, rules)
        if self.find_rare and (bolder := with_rare_classes(search, rules)) is not rules:
            log.warning(
                "to find a rare class, the first rules accept many false alarms; "
                "`--no-find-rare` keeps to the fewest errors"
            )
            rules = bolder
        return _model(search, rules, positive)

    def _best(self, data: Dataset, positive: int | None) -> tuple[Search, RuleList]:
        """A search on all rows, and the list for them."""
        effort = EFFORTS[self.effort]
        rows = max(len(data), data.observations.sum())
        is_small = rows <= effort.sample and round(data.costs.sum()) <= effort.taught_rows
        # A teacher's smoothing is of no use to a much closer fit, or to a much shorter list.
        teachable = is_small and 0.5 <= self.simplicity <= 3
        # The teacher draws rows by their position, which must not depend on the table's order.
        data = in_fixed_order(data) if teachable else data
        sample = self.sample(data)
        log.info(f"finding candidate tests in {count(len(sample), 'row')}")
        families = list(first_families(data, sample, *_stakes(sample, positive)))
        search = self.search(sample, families, positive)
        log.info("growing rules")
        starts = outlines(search)
        rules = search.cheapest(starts)
        if teachable and search.errors_of(rules) < CLEAN / 2 * search.total:
            # What a list fits exactly, a teacher could only blur.
            exact = _sharpen(search, search.improve(rules))
            if search.errors_of(exact) == 0:
                return search, search.tidy(exact)
        if teachable and (taught := student(search, rules, effort)):
            log.info("growing rules on real and made-up rows")
            rules = taught.cheapest(outlines(taught, may_mix=False))
            rules = taught.tidy(taught.improve(rules))
            return search, search.tidy(search.adopt(rules))
        log.info(f"improving {count(len(rules.entries), 'rule')}")
        # The cheaper start need not end as the cheaper list, so where it is quick, both are tried.
        starts = starts if is_small else [rules]
        rules = search.cheapest([_sharpen(search, search.improve(start)) for start in starts])
        if sample is not data:
            log.info(f"refitting {count(len(rules.entries), 'rule')} on all {len(data):,} rows")
            search = self.search(data, search.candidates.families, positive)
            # Thresholds come first, or new rules would make up for the sample's.
            rules = _sharpen(search, search.adopt(rules))
            rules = _sharpen(search, search.settle(rules, sweeps=1, starts=1))
        no_rules = replace(rules, entries=())
        return search, search.cheapest([search.tidy(rules), search.tidy(no_rules)])

    def sample(self, data: Dataset) -> Dataset:
        """The rows to search on."""
        size = EFFORTS[self.effort].sample
        return data.sample(size) if len(data) > 2 * size else data

    def search(self, data: Dataset, families: list[Family], positive: int | None) -> Search:
        candidates = Candidates(data, Layout.of(*_stakes(data, positive)), not_equal=self.not_equal)
        candidates.add(families)
        settings = Settings(
            classes=len(data.target.classes) if positive is None else 2,
            simplicity=float(self.simplicity),
            max_conditions=self.max_conditions,
            max_rules=self.max_rules,
            one_sided=positive is not None,
            breadth=EFFORTS[self.effort].breadth,
        )
        return Search(candidates, settings)


def _stakes(data: Dataset, positive: int | None) -> tuple[NDArray[np.intp], Floats]:
    """Each row's class as the search sees it, and the cost of an error on it."""
    labels = data.labels if positive is None else (data.labels == positive).astype(np.intp)
    return labels, data.costs


def _sharpen(search: Search, rules: RuleList) -> RuleList:
    for _ in range(3):
        if not (cuts := better_cuts(search, rules)):
            break
        log.info(f"placing {count(len(cuts), 'threshold')} exactly")
        search.candidates.add(cuts)
        rules = search.settle(rules, sweeps=1, starts=0)
    return rules


def _model(search: Search, found: RuleList, positive: int | None) -> Model:
    data = search.candidates.data
    classes = data.target.classes
    rules = [
        Rule(
            condition_of(search.candidates, entry.literals, reach),
            classes[entry.label if positive is None else positive],
        )
        for entry, reach in search.reaching(found)
    ]
    if positive is None:
        return data.model(rules, classes[found.default])
    left = data.tally(Model(data.target, data.attributes, tuple(rules)))[-1] * data.class_weights
    left[positive] = -1
    return data.model(rules, classes[int(np.argmax(left))])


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


def better_cuts(search: Search, rules: RuleList) -> list[Family]:
    """New candidate tests, each of which would save errors in the place of one that `rules` use."""
    found = {(family.attribute, cut): None for family, cut in _moves(search, rules)}
    return [Family(attribute, Form.AT_MOST, np.array([cut])) for attribute, cut in found]


def _moves(search: Search, rules: RuleList) -> Iterator[tuple[Family, float]]:
    candidates, layout = search.candidates, search.candidates.layout
    right = search.right(rules)
    worthwhile = search.price(search.errors(right[0])) / 2
    for (entry, reach), below in zip(search.reaching(rules), right[1:], strict=True):
        in_play = reach & (below ^ search.members[entry.label])
        for literal in entry.literals.tolist():
            family, cut = candidates.tests[literal >> 1]
            if family.form is not Form.AT_MOST or family.complete:
                continue
            others = entry.literals[entry.literals != literal]
            near = in_play & candidates.around(family.attribute.name, cut)
            rows = layout.members(cover(candidates.space, near, others))
            values = ranks(candidates.data.columns[family.attribute.name][rows])
            order = np.argsort(values)[: np.count_nonzero(values == values)]
            values, words = values[order], layout.word[rows[order]]
            # `<=` wants the gains below its cut, and `>` wants the losses there.
            wanted = (layout.word_class[words] == entry.label) != bool(literal & 1)
            earned = np.append(0, np.cumsum(np.where(wanted, 1, -1) * layout.word_weight[words]))
            ends = np.flatnonzero(values[:-1] != values[1:])
            if len(ends):
                best = ends[np.argmax(np.round(earned[ends + 1], 6))]
                if earned[best + 1] > earned[np.searchsorted(values, cut, "right")] + worthwhile:
                    yield family, float(values[best])

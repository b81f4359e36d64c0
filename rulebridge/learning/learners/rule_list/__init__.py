"""The default learner, `list`: a decision list with the least errors + price * conditions.

A first list comes from separate and conquer (Fürnkranz 1999). Optimisation passes then refit each
rule against the rest of the list. On a small table, a teacher adds made-up rows.
docs/reference/learners.md describes the method.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from rulebridge._support.diagnostics import RulebridgeError, choose, count, log, muted
from rulebridge._support.validation import require_flag, require_positive, require_whole
from rulebridge.learning.formulas import fit_with_formulas
from rulebridge.learning.learners.rule_list import tuning
from rulebridge.learning.learners.rule_list.conditions import condition_of
from rulebridge.learning.learners.rule_list.directions import directed
from rulebridge.learning.learners.rule_list.evidence import (
    with_rare_classes,
    without_chance,
    without_small_rules,
)
from rulebridge.learning.learners.rule_list.flagging import Flagging, flagging_list
from rulebridge.learning.learners.rule_list.luck import measured_luck
from rulebridge.learning.learners.rule_list.search import ListRule, ListSearch, RuleList, Settings
from rulebridge.learning.learners.rule_list.teaching import taught_search
from rulebridge.learning.learners.rule_list.tuning import (
    CLEAN,
    EFFORTS,
    MAX_TAUGHT_SIMPLICITY,
    MIN_TAUGHT_SIMPLICITY,
)
from rulebridge.learning.training.aims import AimOptions, require_possible
from rulebridge.learning.training.amounts import Amounts
from rulebridge.learning.training.bitsets import Layout
from rulebridge.learning.training.candidates import Candidates, Family, Form, first_families, ranks
from rulebridge.learning.training.dataset import Dataset
from rulebridge.learning.training.kernels import cover
from rulebridge.learning.training.leakage import in_fixed_order, with_copies_as_one
from rulebridge.model import Aim, Attribute, Model, Rule

#: The precision of a rule in a first list counts so many more rows, half of them right. Fitted.
_PRIOR_ROWS = 10
#: What a condition is worth when lists with and without a formula are compared. Fitted.
_NATS_PER_CONDITION = 6
#: A sample is large enough for `flag_share` to allow so many of its rows.
_FLAGGED_IN_SAMPLE = 300


@dataclass(frozen=True, kw_only=True)
class RuleListLearner(AimOptions):
    """The learner's options; `rulebridge.learn` documents them."""

    max_rules: int | None = None
    max_conditions: int | None = None
    simplicity: float = 1.0
    not_equal: bool = True
    effort: str = "normal"
    find_rare: bool = True
    formulas: bool = False
    most_rows: ClassVar[int | None] = None
    needs_ranges: ClassVar[bool] = False
    amounts: ClassVar[Amounts] = Amounts.NONE

    def __post_init__(self) -> None:
        super().__post_init__()
        require_whole("max_rules", self.max_rules, least=0, optional=True)
        require_whole("max_conditions", self.max_conditions, least=1, optional=True)
        require_positive("simplicity", self.simplicity)
        require_flag("not_equal", self.not_equal)
        require_flag("find_rare", self.find_rare)
        require_flag("formulas", self.formulas)
        choose(self.effort, EFFORTS, "effort")

    def fit(self, data: Dataset) -> Model:
        if self.formulas and len(data.target.classes) > 1:
            plain, price = replace(self, formulas=False), _NATS_PER_CONDITION * self.simplicity
            positive = data.position_of(self.positive_in(data))
            return fit_with_formulas(plain.fit, data, price=price, positive=positive)
        return self.fit_to(data, self.aim(data))

    def fit_to(self, data: Dataset, aim: Aim | None) -> Model:
        """With this aim in the place of the options that make one."""
        positive = data.position_of(self.positive if aim is None else aim.positive)
        _refuse_impossible(data, aim or Aim())
        if len(data.target.classes) == 1:
            return replace(data.model([], data.target.classes[0]), aim=aim)
        if aim is not None and aim.has_operating_point:
            assert positive is not None
            search, rules = self._flagging(data, aim, positive)
        else:
            search, rules = self._classifying(data, aim or Aim(), positive)
        return replace(_model(search, rules, positive), aim=aim, costs=data.stated_costs)

    def _flagging(self, data: Dataset, aim: Aim, positive: int) -> tuple[ListSearch, RuleList]:
        if data.stated_costs is not None:
            log.warning("the operating point decides which rows are flagged, not the class weights")
        data = with_copies_as_one(replace(data, stated_costs=None))
        size = max(EFFORTS[self.effort].sample, round(_FLAGGED_IN_SAMPLE / (aim.flag_share or 1)))
        if len(data) > 2 * size:
            sample = data.sample(size)
        else:
            sample = data = in_fixed_order(data)

        def found(rows: Dataset, sample: Dataset, luck: float) -> Flagging:
            families = _families(rows, sample, aim, positive)
            search = self.search(sample, families, positive)
            whole = search if sample is rows else self.search(rows, families, positive)
            return flagging_list(search, whole, aim, luck)

        def trial(rows: Dataset) -> tuple[Model, float]:
            with muted():
                search, rules, _ = found(rows, rows, tuning.LUCK)
            return _model(search, rules, positive), sum(map(search.size, rules.entries))

        # Of a large table, only the sample is fitted closely.
        luck = tuning.MOST_LUCK * (len(sample) / len(data)) ** 0.5
        if aim.min_precision is not None and sample is data:
            log.info("measuring how much precision is lost on new rows")
            luck = measured_luck(trial, data, positive)
        log.info("growing rules")
        search, rules, error = found(data, sample, luck)
        if error is not None:
            raise error
        if not without_chance(search, rules).entries:
            _refuse_lucky_precision(data, aim, positive)
            log.warning("these rules may rest on chance, and catch no more than any others would")
        return search, rules

    def _classifying(
        self, data: Dataset, aim: Aim, positive: int | None
    ) -> tuple[ListSearch, RuleList]:
        search, rules = self._best(with_copies_as_one(data), aim, positive)
        search = ListSearch(search.candidates, replace(search.settings, min_rows=aim.min_rows))
        if without_small_rules(search, rules) is not rules:
            log.info(f"widening rules to {aim.min_rows:,} rows")
            breadth, starts = search.settings.breadth, (rules, replace(rules, entries=()))
            lists = (search.optimise(own, passes=breadth, starts=breadth) for own in starts)
            rules = search.cheapest(list(map(search.tidy, lists)))
        rules = without_chance(search, rules)
        final = with_rare_classes(search, rules) if self.find_rare else rules
        if final is not rules:
            log.warning(
                "to find a rare class, the first rules accept many false alarms; "
                "`--no-find-rare` keeps to the fewest errors"
            )
        return search, final

    def _best(self, data: Dataset, aim: Aim, positive: int | None) -> tuple[ListSearch, RuleList]:
        """A search on all rows, and the list for them."""
        effort = EFFORTS[self.effort]
        rows = max(len(data), data.observations.sum())
        is_small = rows <= effort.sample and round(data.costs.sum()) <= effort.taught_rows
        teachable = is_small and MIN_TAUGHT_SIMPLICITY <= self.simplicity <= MAX_TAUGHT_SIMPLICITY
        # The teacher draws rows by their position, which must not depend on the table's order.
        data = in_fixed_order(data) if teachable else data
        sample = self.sample(data)
        search = self.search(sample, _families(data, sample, aim, positive), positive)
        log.info("growing rules")
        starts = _first_lists(search)
        rules = search.cheapest(starts)
        if teachable and search.errors_of(rules) < CLEAN / 2 * search.total:
            # What a list fits exactly, a teacher could only blur.
            exact = _with_exact_cuts(search, search.improve(rules))
            if search.errors_of(exact) == 0:
                return search, search.tidy(exact)
        if teachable and (taught := taught_search(search, rules, effort)):
            log.info("growing rules on real and made-up rows")
            rules = taught.cheapest(_first_lists(taught, may_mix=False))
            rules = taught.tidy(taught.improve(rules))
            return search, search.tidy(search.adopt(rules))
        log.info(f"improving {count(len(rules.entries), 'rule')}")
        # The cheaper start need not end as the cheaper list, so where it is quick, both are tried.
        starts = starts if is_small else [rules]
        improved = [_with_exact_cuts(search, search.improve(start)) for start in starts]
        rules = search.cheapest(improved)
        if sample is not data:
            log.info(f"refitting {count(len(rules.entries), 'rule')} on all {len(data):,} rows")
            search = self.search(data, search.candidates.families, positive)
            # Thresholds come first, or new rules would make up for the sample's.
            rules = _with_exact_cuts(search, search.adopt(rules))
            rules = _with_exact_cuts(search, search.optimise(rules, passes=1, starts=1))
        no_rules = replace(rules, entries=())
        return search, search.cheapest([search.tidy(rules), search.tidy(no_rules)])

    def sample(self, data: Dataset) -> Dataset:
        """The rows to search on."""
        size = EFFORTS[self.effort].sample
        return data.sample(size) if len(data) > 2 * size else data

    def search(self, data: Dataset, families: list[Family], positive: int | None) -> ListSearch:
        layout = Layout.of(_labels(data, positive), data.costs)
        candidates = Candidates(data, layout, not_equal=self.not_equal)
        candidates.add(families)
        settings = Settings(
            classes=len(data.target.classes) if positive is None else 2,
            simplicity=float(self.simplicity),
            max_conditions=self.max_conditions,
            max_rules=self.max_rules,
            one_sided=positive is not None,
            breadth=EFFORTS[self.effort].breadth,
        )
        return ListSearch(candidates, settings)


def _refuse_impossible(data: Dataset, aim: Aim) -> None:
    require_possible(data, aim)
    if aim.min_rows and aim.flag_share and aim.min_rows >= aim.flag_share * data.weights.sum():
        raise RulebridgeError(
            f"a rule of `min_rows` {aim.min_rows:,} would flag more than `flag_share` "
            f"{aim.flag_share:g} allows of {count(round(data.weights.sum()), 'row')}",
            "ask for fewer rows, or allow a larger share",
        )


def _refuse_lucky_precision(data: Dataset, aim: Aim, positive: int) -> None:
    """Rules that rest on chance are as precise on new rows as it is to flag rows at random."""
    base_rate = np.average(data.labels == positive, weights=data.weights)
    if (aim.min_precision or 0) > base_rate:
        raise RulebridgeError(
            f"`min_precision` {aim.min_precision:g} cannot be met: the rules that reach it on "
            "these rows may rest on chance",
            "ask for less, or add rows or columns that tell the classes apart",
        )


def _families(data: Dataset, sample: Dataset, aim: Aim, positive: int | None) -> list[Family]:
    log.info(f"finding candidate tests in {count(len(sample), 'row')}")
    families = first_families(data, sample, _labels(sample, positive), sample.costs)
    return list(directed(families, data, aim.directions))


def _labels(data: Dataset, positive: int | None) -> NDArray[np.intp]:
    """Each row's class as the search sees it."""
    return data.labels if positive is None else (data.labels == positive).astype(np.intp)


def _model(search: ListSearch, found: RuleList, positive: int | None) -> Model:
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
    # The default is the other class whose rows that no rule takes would cost most.
    model = Model(data.target, tuple(rules), attributes=data.attributes)
    left = data.tally(model)[-1] * data.class_weights
    left[positive] = -1
    return data.model(rules, classes[int(np.argmax(left))])


def _first_lists(search: ListSearch, *, may_mix: bool = True) -> list[RuleList]:
    """Pruned lists to start from: one from the rarest class up, and one in another order.

    Mixing the classes gives the shortest lists on clean tables of several classes, and fits the
    noise of others.
    """

    def pruned(rules: RuleList) -> RuleList:
        return search.optimise(rules, passes=1, starts=0)

    if search.settings.one_sided:
        return [pruned(_by_class(search, [1, 0]))]
    first = pruned(_by_class(search, search.rarest_first))
    is_clean = search.errors_of(first) < CLEAN * search.total
    if may_mix and is_clean and len(search.rarest_first) > 2:
        return [first, pruned(_by_precision(search))]
    return [first, pruned(_by_class(search, search.rarest_first[::-1]))]


def _by_class(search: ListSearch, order: Sequence[int]) -> RuleList:
    """Class by class; the last is the default."""
    entries: list[ListRule] = []
    rest = search.candidates.everyone
    for label in order[:-1]:
        while entry := search.precise_rule(rest, label):
            entries.append(entry)
            rest = rest & ~entry.covers
    return RuleList(tuple(entries), order[-1])


def _by_precision(search: ListSearch) -> RuleList:
    """At each step, the most precise of the classes' rules. Only a leader is grown again."""
    entries: list[ListRule] = []
    rest = search.candidates.everyone
    # For each class: its rule's precision, the rule, and the length of the list when it was grown.
    offers: dict[int, tuple[float, ListRule, int]] = {}

    def renew(label: int) -> None:
        offers.pop(label, None)
        if entry := search.precise_rule(rest, label):
            totals = search.by_class(rest & entry.covers)
            precision = (totals[label] + _PRIOR_ROWS / 2) / (totals.sum() + _PRIOR_ROWS)
            offers[label] = round(precision, 9), entry, len(entries)

    for label in search.rarest_first:
        renew(label)
    while offers:
        _, entry, grown = max(offers.values(), key=lambda offer: offer[0])
        if grown == len(entries):
            entries.append(entry)
            rest = rest & ~entry.covers
        renew(entry.label)
    return RuleList(tuple(entries), int(search.by_class(rest).argmax()))


def _with_exact_cuts(search: ListSearch, rules: RuleList) -> RuleList:
    """Move thresholds to their best places, between the cuts that the search had to choose from."""
    for _ in range(3):
        cuts = dict.fromkeys(_better_cuts(search, rules))
        if not cuts:
            break
        log.info(f"placing {count(len(cuts), 'threshold')} exactly")
        search.candidates.add(
            Family(a, Form.AT_MOST, np.array([cut]), signs=s) for a, cut, s in cuts
        )
        rules = search.optimise(rules, passes=1, starts=0)
    return rules


def _better_cuts(
    search: ListSearch, rules: RuleList
) -> Iterator[tuple[Attribute, float, tuple[bool, bool]]]:
    """New cuts with their signs. Each would save errors in the place of one that `rules` use."""
    candidates, layout = search.candidates, search.candidates.layout
    worthwhile = search.price(search.errors_of(rules)) / 2
    for entry, in_play in zip(rules.entries, search.in_play(rules), strict=True):
        for literal in entry.literals.tolist():
            family, cut = candidates.tests[literal >> 1]
            if family.form is not Form.AT_MOST or family.complete:
                continue
            others = entry.literals[entry.literals != literal]
            near = in_play & candidates.around(family.attribute.name, cut)
            rows = layout.members(cover(candidates.space, near, others))
            values = ranks(candidates.data.columns[family.attribute.name][rows])
            order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
            values, words = values[order], layout.word[rows[order]]
            # `<=` wants the gains below its cut, and `>` wants the losses there.
            wanted = (layout.word_class[words] == entry.label) != bool(literal & 1)
            earned = np.append(0, np.cumsum(np.where(wanted, 1, -1) * layout.word_weight[words]))
            ends = np.flatnonzero(values[:-1] != values[1:])
            if len(ends):
                best = ends[np.argmax(np.round(earned[ends + 1], 6))]
                if earned[best + 1] > earned[np.searchsorted(values, cut, "right")] + worthwhile:
                    yield family.attribute, float(values[best]), family.signs

"""FCLS: Zhang and Michalski, "An Integration of Rule Induction and Exemplar-Based Learning for
Graded Concepts" (1995).

It covers each class with weighted threshold rules, and keeps what they get wrong as exemplars.
docs/reference/learners.md gives the formulas that we had to rebuild, and the departures.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from rulebridge._support.diagnostics import choose, count, log
from rulebridge._support.validation import require_flag, require_share, require_whole
from rulebridge.learning.learners.fcls.grid import Grid, GridRule, as_categories
from rulebridge.learning.learners.fcls.kernels import RuleLimits, acceptable
from rulebridge.learning.learners.fcls.search import RuleSearch
from rulebridge.learning.learners.limits import BUDGET, Budget, require_rows
from rulebridge.learning.training.amounts import Amounts
from rulebridge.learning.training.dataset import Dataset
from rulebridge.learning.training.rounding import as_value
from rulebridge.model import CLOSEST, Compare, Like, Missing, Model, Op, Rule, Trait, similarity
from rulebridge.model.long_numbers import LONG
from rulebridge.runtime.block import Block, Mask
from rulebridge.tables.columns import Categories, Floats

_MODES = dict.fromkeys(["dnf", "threshold", "weighted"])
#: Each exemplar is measured against every row.
_MAX_ROWS = 50_000
#: Up to so many rows, a long description is learned again with short scales as categories.
_SECOND_TRY_ROWS = 5000
#: The share of its description length that a condition costs. Fitted on generated graded problems.
_PRICE_SHARE = 0.3


@dataclass(frozen=True, eq=False)
class _Entry:
    """A rule or an exemplar, and the rows that it covers."""

    label: int
    condition: Like
    covers: NDArray[np.intp]


class Description:
    """The rules and exemplars found so far, and how they classify the training rows.

    A `default` class, if there is one, answers the rows that no entry covers.
    """

    def __init__(self, data: Dataset, default: int | None = None) -> None:
        self.data, self.default = data, default
        self.entries: list[_Entry] = []
        #: Whether an entry of its own class covers each row.
        self.covered = np.zeros(len(data), bool)
        self.sizes = data.class_totals()
        self._attributes = {attribute.name: attribute for attribute in data.attributes}
        self._block = Block(data.columns, len(data), {})
        #: For each row, the best relative similarity of any entry, and that entry's class.
        self._best = np.full(len(data), -np.inf)
        self._nearest = np.full(len(data), -1)

    def scores(self, condition: Like) -> Floats:
        return self._block.relative_similarity(similarity(condition, self._attributes))

    def add(self, label: int, condition: Like, scores: Floats | None = None) -> None:
        scores = self.scores(condition) if scores is None else scores
        self.entries.append(_Entry(label, condition, np.flatnonzero(scores >= 0)))
        self.covered |= (scores >= 0) & (self.data.labels == label)
        self._nearest[scores > self._best] = label
        np.maximum(self._best, scores, out=self._best)

    def wrong(self) -> Mask:
        if self.default is None:
            return np.asarray(self._nearest != self.data.labels)
        return np.asarray(np.where(self._best < 0, self.default, self._nearest) != self.data.labels)

    def error(self) -> float:
        return float((self.data.costs * self.wrong()).sum() / self.data.costs.sum())

    def with_threshold(
        self, like: Like, label: int, merit: Callable[[Any, Any], Any], *, exact: bool, lower: bool
    ) -> Like | None:
        """`like` with the threshold of the best `merit(right, wrong)`; None if all are below 0.

        Distances that are not `exact` whole numbers get a threshold inside a gap between rows.
        Without `lower`, the threshold is 1.
        """
        rule = similarity(like, self._attributes)
        levels, level = np.unique(self._block.distance(rule).round(9), return_inverse=True)
        own = self.data.labels == label
        right = np.bincount(level, self.data.costs * (own & ~self.covered)).cumsum()
        merits = merit(right, np.bincount(level, self.data.costs * ~own).cumsum())
        merits = np.where((levels < rule.total) & (lower | (levels == 0)), merits, -1)
        best = int(np.argmax(merits))
        if merits[best] < 0:
            return None
        inside = 1 - Fraction(levels[best]) / rule.total
        if exact or not lower:
            return replace(like, threshold=inside)
        outside = 1 - Fraction(np.append(levels, rule.total)[best + 1]) / rule.total
        margin = (inside - outside) / 10
        for denominator in (2, 4, 10, 30, 100, 10**3, 10**4, 10**6):
            threshold = ((inside + outside) / 2).limit_denominator(denominator)
            if outside + margin < threshold < inside - margin:
                return replace(like, threshold=threshold)
        return replace(like, threshold=Fraction(1))

    def keep_exemplar(self, row: int) -> None:
        """Keep a row as an exemplar, unless rows just like it mostly have another class."""
        traits = []
        for attribute in self.data.attributes:
            column = self.data.columns[attribute.name]
            if isinstance(column, Categories):
                value = column.values[column.codes[row]] if column.codes[row] >= 0 else None
            else:
                # A longer number would equal its neighbours too.
                is_exact = abs(column[row]) < LONG
                value = as_value(attribute, float(column[row])) if is_exact else None
            if value is not None:
                traits.append(Trait(Compare(attribute.name, Op.EQ, value)))
        like, label = Like(tuple(traits), exemplar=True), int(self.data.labels[row])
        if not traits:
            like = Like(tuple(Trait(Missing(name)) for name in self._attributes))
        scores = self.scores(like)
        taken = np.flatnonzero((scores == 1) & (self._best < 1))
        is_right, was_right = self.data.labels[taken] == label, ~self.wrong()[taken]
        gain = is_right.astype(float) - was_right
        if (gain * self.data.costs[taken]).sum() > 0:
            self.add(label, like, scores)


@dataclass(frozen=True, kw_only=True)
class Fcls:
    """The learner's options; `rulebridge.learn` documents them."""

    mode: str = "weighted"
    max_error: float = 0.0
    min_coverage: float = 0.0
    beam_width: int = 3
    max_tries: int = 5
    finish: bool = True
    positive: Any = None
    budget: int = BUDGET
    most_rows: ClassVar[int | None] = _MAX_ROWS
    needs_ranges: ClassVar[bool] = True
    amounts: ClassVar[Amounts] = Amounts.NONE

    def __post_init__(self) -> None:
        choose(self.mode, _MODES, "mode")
        require_share("max_error", self.max_error, below=1)
        require_share("min_coverage", self.min_coverage)
        require_whole("beam_width", self.beam_width, least=1)
        require_whole("max_tries", self.max_tries, least=1)
        require_flag("finish", self.finish)
        require_whole("budget", self.budget, least=0)

    def fit(self, data: Dataset) -> Model:
        require_rows("fcls", len(data), _MAX_ROWS)
        model = self._fit(data)
        graded = self.finish and self.mode != "dnf" and self.min_coverage < 1
        worth_it = len(data) <= _SECOND_TRY_ROWS and len(model.rules) > 2 * len(data.target.classes)
        # A scale of a few steps often has a sharp edge, which graded distances blur.
        if graded and worth_it and (coded := as_categories(data)) is not None:
            other = self._fit(coded)
            return other if 2 * other.condition_count <= model.condition_count else model
        return model

    def _fit(self, data: Dataset) -> Model:
        classes, grid = data.target.classes, Grid(data, fill=self.finish)
        positive = data.position_of(self.positive)
        totals = np.bincount(data.labels, data.costs, len(classes))
        present = np.flatnonzero(totals).tolist()
        commonest = max([c for c in present if c != positive] or present, key=totals.__getitem__)
        labels = [label for label in present if positive in (None, label)]
        found = Description(grid.data, None if positive is None else commonest)
        if len(present) > 1 and grid.attributes:
            if self.min_coverage < 1:
                self._cover(grid, found, labels)
            if self.finish:
                found = _pruned(found)
            self._keep_exemplars(found, labels)
        rules = [Rule(entry.condition, classes[entry.label]) for entry in found.entries]
        default = found.default if rules else commonest
        return grid.data.model(rules, None if default is None else classes[default], CLOSEST)

    def _cover(self, grid: Grid, found: Description, labels: list[int]) -> None:
        """Add rules until the error is within bounds.

        The finish goes on until each class has a rule or, if no error is allowed, each row has.
        """
        thorough = Budget(self.budget, "the search ran out of steps, so later rules are crisp")
        quick = Budget(self.budget, "the crisp search ran out too, so the rest are exemplars")
        open_labels = list(labels)
        while quick.left >= 0:
            lacking = open_labels
            is_accurate = found.error() <= self.max_error
            if is_accurate and not self.finish:
                break
            if is_accurate and self.max_error:
                described = {entry.label for entry in found.entries}
                lacking = [label for label in open_labels if label not in described]
            label = _least_served(found, lacking, ~found.covered)
            if label is None:
                break
            wanted = (grid.data.labels == label) & ~found.covered
            search = RuleSearch(grid, label, wanted, self._limits(grid, label, wanted))
            budget = thorough if thorough.left > 0 else quick
            offered = self._offered(search, thorough=budget is thorough)
            if not any(self._add(grid, found, label, search, rule) for rule in offered):
                open_labels.remove(label)
            budget.spend(search.steps)
            log.info(f"found {count(len(found.entries), 'rule')}")

    def _limits(self, grid: Grid, label: int, wanted: Mask) -> RuleLimits:
        costs, own = grid.data.costs, grid.data.labels == label
        # A condition must pay for the bits that name it with the bits that its rows carry.
        surprise = math.log2(1 + costs[~own].sum() / costs[wanted].sum())
        return RuleLimits(
            max_error=float(self.max_error),
            min_rows=float(self.min_coverage * costs[own].sum()),
            price=_PRICE_SHARE * math.log2(grid.shape.first[-1]) / max(surprise, 0.5),
            thresholds=self.mode != "dnf",
            weights=self.mode == "weighted",
        )

    def _offered(self, search: RuleSearch, *, thorough: bool) -> Iterator[GridRule]:
        """Rules to offer, best first."""
        rules = search.generate(self.beam_width if thorough else 1)
        if thorough and rules and self.mode != "dnf":
            rules = [search.optimise(rules, self.beam_width, self.max_tries), *rules]
        if thorough and self.finish and (finished := search.finish(rules)):
            yield finished
        yield from rules

    def _add(
        self, grid: Grid, found: Description, label: int, search: RuleSearch, rule: GridRule
    ) -> bool:
        """Add `rule` with its best threshold, and say whether that covers any new row."""

        def gain(right: Any, wrong: Any) -> Any:
            is_acceptable = acceptable(right, wrong, search.limits)
            return np.where(is_acceptable, np.maximum(right - wrong, 0), -1)

        like = found.with_threshold(
            grid.like(rule),
            label,
            gain if self.finish else search.quality,
            exact=not grid.shape.graded[rule.weights > 0].any(),
            lower=rule.limit > 0,
        )
        if like is None:
            return False
        scores, own = found.scores(like), grid.data.labels == label
        if not ((scores >= 0) & own & ~found.covered).any():
            return False
        found.add(label, like, scores)
        return True

    def _keep_exemplars(self, found: Description, labels: list[int]) -> None:
        untried = np.ones(len(found.data), bool)
        while found.error() > self.max_error:
            wrong = found.wrong() & untried
            if (label := _least_served(found, labels, wrong)) is None:
                break
            row = int(np.argmax(wrong & (found.data.labels == label)))
            untried[row] = False
            found.keep_exemplar(row)
            log.info(f"kept {len(found.entries):,} rules and exemplars")


def _least_served(found: Description, labels: list[int], rows: Mask) -> int | None:
    """The class with the largest share of its rows among `rows`; None if they hold none."""
    data, sizes = found.data, found.sizes
    shares = np.bincount(data.labels[rows], data.weights[rows], len(sizes)) / sizes.clip(min=1e-300)
    present = [label for label in labels if shares[label] > 0]
    return max(present, key=shares.__getitem__, default=None)


def _pruned(found: Description) -> Description:
    """Drop the rules that later ones made needless.

    If one class then has far more rules than any other, it becomes the default in their place,
    provided that this makes no more errors.
    """
    data, kept = found.data, list(found.entries)
    own = {entry: entry.covers[data.labels[entry.covers] == entry.label] for entry in kept}
    times = np.bincount(np.concatenate([np.zeros(0, np.intp), *own.values()]))
    for entry in sorted(kept, key=lambda entry: len(own[entry])):
        if (times[own[entry]] > 1).all():
            kept.remove(entry)
            times[own[entry]] -= 1

    def rebuilt(entries: list[_Entry], default: int | None) -> Description:
        result = Description(data, default)
        for entry in entries:
            result.add(entry.label, entry.condition)
        return result

    if len(kept) < len(own):
        found = rebuilt(kept, found.default)
    ranked = Counter(entry.label for entry in kept).most_common(2)
    if found.default is not None or len(ranked) < 2:
        return found
    (label, most), (_, second_most) = ranked
    if most <= 2 * second_most:
        return found
    simpler = rebuilt([entry for entry in kept if entry.label != label], label)
    return simpler if simpler.error() <= found.error() else found

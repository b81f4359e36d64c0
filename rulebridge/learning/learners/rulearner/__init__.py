"""Rulearner: Sahami, "Learning Classification Rules Using Lattices" (1995).

It takes, again and again, the node of the concept lattice that has a class and covers the most rows
not yet covered. docs/reference/learners.md gives the departures.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from rulebridge._support.diagnostics import choose, count, log
from rulebridge._support.validation import require_share, require_whole
from rulebridge.learning.learners.limits import BUDGET, MAX_ROWS, Budget, greedy_rule, require_rows
from rulebridge.learning.learners.rulearner.search import Ceilings, best_node
from rulebridge.learning.training.amounts import Amounts
from rulebridge.learning.training.bitsets import count_rows
from rulebridge.learning.training.dataset import Dataset
from rulebridge.learning.training.features import Features
from rulebridge.learning.training.kernels import EPSILON, Literals, cover, tally
from rulebridge.model import FIRST, VOTE, Model, Rule

_POLICIES = {"list": FIRST, "unordered": VOTE}


@dataclass(frozen=True, kw_only=True)
class Rulearner:
    """The learner's options; `rulebridge.learn` documents them."""

    mode: str = "list"
    noise: float = 0.0
    positive: Any = None
    budget: int = BUDGET
    most_rows: ClassVar[int | None] = MAX_ROWS
    needs_ranges: ClassVar[bool] = False
    amounts: ClassVar[Amounts] = Amounts.NONE

    def __post_init__(self) -> None:
        choose(self.mode, _POLICIES, "mode")
        require_share("noise", self.noise, below=0.5)
        require_whole("budget", self.budget, least=0)

    def fit(self, data: Dataset) -> Model:
        require_rows("rulearner", len(data))
        classes, policy = data.target.classes, _POLICIES[self.mode]
        positive = data.position_of(self.positive)
        if len(classes) == 1:
            return data.model([], classes[0], policy)
        features = Features(data)
        labels = list(range(len(classes))) if positive is None else [positive]
        covering = _Covering(features, labels, float(self.noise), relabel=policy.is_ordered)
        rules: list[Rule] = []
        needed = np.zeros(len(classes))
        for label, intent in covering.nodes(Budget(self.budget)):
            extent = cover(features.space, features.everyone, intent)
            if np.array_equal(extent, features.everyone):
                # The top node holds for every row, which is what `otherwise` says.
                return data.model(rules, classes[label], policy)
            rows = round(float(features.layout.weigh(extent).sum()))
            weight = max(1, rows) if policy.is_weighted else 1
            rules.append(Rule(features.condition(intent), classes[label], weight=weight))
            needed[label] += 1
            if len(rules) % 100 == 0:
                log.info(f"found {count(len(rules), 'rule')}")

        left = features.by_class(covering.uncovered, len(classes))
        totals = features.by_class(features.everyone, len(classes))
        others = (label for label in range(len(classes)) if label != positive)
        # The class that was harder to describe is the likelier to have been described in part.
        default = max(others, key=lambda label: (left[label], totals[label], needed[label]))
        lost = (covering.uncovered & features.of_class(c) for c in labels if c != default)
        if rows := sum(map(count_rows, lost)):
            log.warning(
                f"no node with a class covers {count(rows, 'row')} that `otherwise` gets wrong; "
                "a larger `noise` lets more nodes have a class"
            )
        return data.model(rules, classes[default], policy)


class _Covering:
    """The loop of the paper. With `relabel`, nodes take their class from uncovered rows alone."""

    def __init__(
        self, features: Features, labels: list[int], noise: float, *, relabel: bool
    ) -> None:
        self.uncovered = features.everyone.copy()
        self._features = features
        self._labels = labels
        self._tolerance = noise / (1 - noise)
        self._relabel = relabel
        self._ceilings = Ceilings.empty(features.space, len(features.data.target.classes))

    def nodes(self, budget: Budget) -> Iterator[tuple[int, Literals]]:
        """The class and the intent of each node that is taken."""
        while self.uncovered.any() and (node := self._exact(budget)):
            yield node
            self._mark(node[1])
        if budget.left < 0:
            yield from self._greedy()

    def _mark(self, intent: Literals) -> None:
        self.uncovered &= ~cover(self._features.space, self.uncovered, intent)

    def _exact(self, budget: Budget) -> tuple[int, Literals] | None:
        """The best node of any class, or None if there is none or the budget runs out."""
        space, node = self._features.space, None
        intent, covered = np.zeros(0, np.int64), 0.0
        left = self._features.by_class(self.uncovered, len(self._features.data.target.classes))
        for label in sorted(self._labels, key=lambda label: -left[label]):
            better, intent, covered, steps = best_node(
                space,
                self._ceilings,
                self.uncovered,
                label,
                self._tolerance,
                self._relabel,
                intent,
                covered,
                budget.left,
            )
            if not budget.spend(steps):
                return None
            if better:
                node = label, intent
        return node

    def _greedy(self) -> Iterator[tuple[int, Literals]]:
        features = self._features
        seeds = {label: features.of_class(label) & self.uncovered for label in self._labels}
        while seeds:
            label = max(seeds, key=lambda label: count_rows(seeds[label]))
            rows = self.uncovered
            if not self._relabel:  # covered rows of other classes still count against a node
                rows = rows | (features.everyone & ~features.of_class(label))
            seeds[label] &= self.uncovered
            rule = greedy_rule(features, rows, label, seeds[label], self._tolerance)
            if rule is None:
                del seeds[label]
                continue
            # The node of the rule has all the features that the rule's rows share.
            totals, _ = tally(features.space, cover(features.space, features.everyone, rule), label)
            shared = totals.sum(axis=0) > totals[:, 0].sum() - EPSILON
            intent = 2 * np.flatnonzero(shared)[1:]
            yield label, intent
            self._mark(intent)

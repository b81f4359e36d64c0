"""Rulearner: Sahami, "Learning Classification Rules Using Lattices" (1995).

It takes, again and again, the node of the concept lattice that has a class and covers the most rows
not yet covered. The lattice is never built: branch and bound walks its closed sets, each once, by
prefix-preserving extension (Uno et al. 2004). docs/reference/learners.md gives the departures.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from rulebridge._support.diagnostics import choose, count, log
from rulebridge._support.validation import require_share, require_whole
from rulebridge.learning.learners.limits import BUDGET, MAX_ROWS, Budget, greedy_rule, require_rows
from rulebridge.learning.training.amounts import Amounts
from rulebridge.learning.training.bitsets import Bits, count_rows
from rulebridge.learning.training.candidates import SearchSpace
from rulebridge.learning.training.compiled import helper, kernel
from rulebridge.learning.training.dataset import Dataset
from rulebridge.learning.training.features import Features
from rulebridge.learning.training.kernels import (
    EPSILON,
    NO_GROUP,
    Literals,
    compare_columns,
    copy_into,
    cover,
    cover_into,
    tally,
    tally_into,
)
from rulebridge.model import FIRST, VOTE, Model, Rule
from rulebridge.tables.columns import Floats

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
            better, intent, covered, steps = _best_node(
                space,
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


@helper
def _shared(totals: Floats, test: int) -> bool:
    """Whether all the rows tallied pass `test`."""
    return bool(totals[0, test] + totals[1, test] > totals[0, 0] + totals[1, 0] - EPSILON)


@helper
def _precedes(space: SearchSpace, intent: Literals, other: Literals) -> bool:
    """The order of nodes that cover equally many rows: by size, then columns, then values."""
    if len(intent) != len(other):
        return len(intent) < len(other)
    order = compare_columns(space, intent, other)
    if order:
        return order < 0
    for index in range(len(intent)):
        if intent[index] != other[index]:
            return bool(intent[index] < other[index])
    return False


@kernel
def _best_node(
    space: SearchSpace,
    uncovered: Bits,
    label: int,
    tolerance: float,
    relabel: bool,
    rival: Literals,
    rival_rows: float,
    budget: int,
) -> tuple[bool, Literals, float, int]:
    """Search for a node of class `label` that covers more new rows than the intent `rival` does.

    A node has the class if it has at most `tolerance` rows of others for each of its own. Returns
    whether there is one, the intent and the new rows of the better node, and the steps taken.
    """
    words, tests = space.bits.shape
    deepest = 2
    for test in range(1, tests):
        deepest += space.family[test] == test
    extent, fresh = np.empty((deepest, words), np.uint64), np.empty(words, np.uint64)
    # For the node at each depth, the tallies of all its rows and of its uncovered ones.
    whole, new = np.empty((deepest, 2, tests)), np.empty((deepest, 2, tests))
    added, sizes = np.zeros(deepest, np.int64), np.zeros(deepest, np.int64)
    intent, best = np.empty(tests, np.int64), np.empty(tests, np.int64)
    counts = np.zeros(tests, np.int64)
    best_size, best_rows, better = len(rival), rival_rows, False
    copy_into(rival, best)
    for word in range(words):
        extent[0, word] = space.bits[word, 0]
    judged = new if relabel else whole
    steps, depth = 0, 0
    while steps <= budget:
        # Visit the node at `depth`, which came from its parent by the feature `added[depth - 1]`.
        steps += tally_into(space, extent[depth], label, whole[depth], counts)
        size, descend = 0, True
        for test in range(1, tests):
            if _shared(whole[depth], test):
                intent[size] = 2 * test
                size += 1
                if depth and 2 * test < added[depth - 1] and not _shared(whole[depth - 1], test):
                    descend = False  # an earlier feature leads to this node too
        if descend:
            for word in range(words):
                fresh[word] = extent[depth, word] & uncovered[word]
            steps += tally_into(space, fresh, label, new[depth], counts)
            rows, own = new[depth, 0, 0] + new[depth, 1, 0], judged[depth, 0, 0]
            if own > 0 and judged[depth, 1, 0] <= tolerance * own + EPSILON:
                ties = rows > max(best_rows - EPSILON, EPSILON)
                if rows > best_rows + EPSILON or (
                    ties and _precedes(space, intent[:size], best[:best_size])
                ):
                    best_size, best_rows, better = size, rows, True
                    copy_into(intent[:size], best)
                descend = False  # the nodes below cover no more, with more features
        if descend:
            sizes[depth], added[depth] = size, added[depth - 1] if depth else 0
        else:
            depth -= 1

        # Move on to the next child, here or further up, that could still win.
        while depth >= 0:
            added[depth] += 2
            test = added[depth] >> 1
            if test == tests:
                depth -= 1
                continue
            tolerated = tolerance * judged[depth, 0, test]
            bound = new[depth, 0, test] + min(new[depth, 1, test], tolerated)
            if bound <= EPSILON or bound < best_rows - EPSILON or _shared(whole[depth], test):
                continue
            if bound > best_rows + EPSILON or sizes[depth] < best_size:
                break
        if depth < 0:
            break
        cover_into(space, extent[depth], added[depth : depth + 1], NO_GROUP, extent[depth + 1])
        depth += 1
    return better, best[:best_size], best_rows, steps

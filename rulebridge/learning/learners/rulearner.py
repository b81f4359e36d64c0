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
from rulebridge.learning.training.bitsets import Bits
from rulebridge.learning.training.candidates import Space
from rulebridge.learning.training.compiled import helper, kernel
from rulebridge.learning.training.dataset import Dataset
from rulebridge.learning.training.features import Features
from rulebridge.learning.training.kernels import (
    EPSILON,
    NO_GROUP,
    Literals,
    cover,
    narrow,
    tally,
    tally_into,
)
from rulebridge.learning.training.weights import find_class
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

    def __post_init__(self) -> None:
        choose(self.mode, _POLICIES, "mode")
        require_share("noise", self.noise, below=0.5)
        require_whole("budget", self.budget, least=0)

    def fit(self, data: Dataset) -> Model:
        require_rows("rulearner", len(data))
        classes, policy = data.target.classes, _POLICIES[self.mode]
        positive = None if self.positive is None else find_class(self.positive, classes)
        if len(classes) == 1:
            return data.model([], classes[0], policy)
        features = Features(data)
        labels = list(range(len(classes))) if positive is None else [positive]
        covering = _Covering(features, labels, float(self.noise), relabel=policy is FIRST)
        rules: list[Rule] = []
        needed = np.zeros(len(classes))
        for label, intent in covering.nodes(self.budget):
            if (
                extent := cover(features.space, features.everyone, intent)
            ).tobytes() == features.everyone.tobytes():
                # The top node holds for every row, which is what `otherwise` says.
                return data.model(rules, classes[label], policy)
            rows = round(float(features.layout.weigh(extent).sum()))
            weight = max(1, rows) if policy is VOTE else 1
            rules.append(Rule(features.condition(intent), classes[label], weight=weight))
            needed[label] += 1
            if len(rules) % 100 == 0:
                log.info(f"found {count(len(rules), 'rule')}")

        left, totals = (
            features.by_class(r, len(classes)) for r in (covering.uncovered, features.everyone)
        )
        others = (label for label in range(len(classes)) if label != positive)
        # The class that was harder to describe is the likelier to have been described in part.
        default = max(others, key=lambda label: (left[label], totals[label], needed[label]))
        lost = [covering.uncovered & features.members(c) for c in labels if c != default]
        if rows := int(np.bitwise_count(lost).sum() if lost else 0):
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

    def nodes(self, millions: int) -> Iterator[tuple[int, Literals]]:
        """The class and the intent of each node that is taken."""
        budget = Budget(millions, "the exact search ran out of steps, so later rules are greedy")
        while self.uncovered.any() and (node := self._exact(budget)):
            yield node
            self._mark(node[1])
        if budget.left < 0:
            yield from self._greedy()

    def _mark(self, intent: Literals) -> None:
        self.uncovered &= ~cover(self._features.space, self.uncovered, intent)

    def _exact(self, budget: Budget) -> tuple[int, Literals] | None:
        space, node, covered = self._features.space, None, 0.0
        left = self._features.by_class(self.uncovered, len(self._features.data.target.classes))
        for label in sorted(self._labels, key=lambda label: -left[label]):
            intent = np.zeros(0, np.int64) if node is None else node[1]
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
            node = (label, intent) if better else node
        return node

    def _greedy(self) -> Iterator[tuple[int, Literals]]:
        features = self._features
        members = {label: features.members(label) for label in self._labels}
        seeds = {label: rows & self.uncovered for label, rows in members.items()}
        while seeds:
            label = max(seeds, key=lambda label: int(np.bitwise_count(seeds[label]).sum()))
            rows = (
                self.uncovered
                if self._relabel
                else self.uncovered | (features.everyone & ~members[label])
            )
            seeds[label] &= self.uncovered
            rule = greedy_rule(features, rows, label, seeds[label], self._tolerance)
            if rule is None:
                del seeds[label]
                continue
            totals, _ = tally(features.space, cover(features.space, features.everyone, rule), label)
            shared = totals.sum(axis=0) > totals[:, 0].sum() - EPSILON
            yield label, (intent := 2 * np.flatnonzero(shared)[1:])
            self._mark(intent)


@helper
def _shared(totals: Floats, test: int) -> bool:
    """Whether all the rows tallied pass `test`."""
    return bool(totals[0, test] + totals[1, test] > totals[0, 0] + totals[1, 0] - EPSILON)


@helper
def _precedes(space: Space, intent: Literals, other: Literals) -> bool:
    """The order of nodes that cover equally many rows: by size, then columns, then values."""
    if len(intent) != len(other):
        return len(intent) < len(other)
    for index in range(len(intent)):
        own, others = space.family[intent[index] >> 1], space.family[other[index] >> 1]
        if own != others:
            return bool(own < others)
    for index in range(len(intent)):
        if intent[index] != other[index]:
            return bool(intent[index] < other[index])
    return False


@kernel
def _best_node(
    space: Space,
    uncovered: Bits,
    label: int,
    tolerance: float,
    relabel: bool,
    rival: Literals,
    rival_rows: float,
    budget: int,
) -> tuple[bool, Literals, float, int]:
    """Whether a node of class `label` beats `rival`; the better one's intent and new rows; steps.

    A node has the class if it has at most `tolerance` rows of others for each of its own.
    """
    words, tests = space.bits.shape
    deepest = 2
    for test in range(1, tests):
        deepest += space.family[test] == test
    extent, fresh = np.empty((deepest, words), np.uint64), np.empty(words, np.uint64)
    # For the node at each depth, the tallies of all its rows and of its uncovered ones.
    whole, new = np.empty((deepest, 2, tests)), np.empty((deepest, 2, tests))
    added, sizes = np.zeros(deepest, np.int64), np.zeros(deepest, np.int64)
    intent, best, counts = (
        np.empty(tests, np.int64),
        np.empty(tests, np.int64),
        np.zeros(tests, np.int64),
    )
    best_size, best_rows, better = len(rival), rival_rows, False
    for index in range(best_size):
        best[index] = rival[index]
    for word in range(words):
        extent[0, word] = space.bits[word, 0]
    judged = new if relabel else whole
    steps, depth = 0, 0
    while steps <= budget:
        # Visit the node at `depth`, which came from its parent by the feature `added[depth - 1]`.
        steps += tally_into(space, extent[depth], label, whole[depth], counts)
        size, first_visit = 0, True
        for test in range(1, tests):
            if _shared(whole[depth], test):
                intent[size] = 2 * test
                size += 1
                if depth and 2 * test < added[depth - 1] and not _shared(whole[depth - 1], test):
                    first_visit = False
        if first_visit:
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
                    for index in range(size):
                        best[index] = intent[index]
                first_visit = False  # the nodes below cover no more, with more features
        if first_visit:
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
            bound = new[depth, 0, test] + min(
                new[depth, 1, test], tolerance * judged[depth, 0, test]
            )
            if bound <= EPSILON or bound < best_rows - EPSILON or _shared(whole[depth], test):
                continue
            if bound > best_rows + EPSILON or sizes[depth] < best_size:
                break
        if depth < 0:
            break
        narrow(space, extent[depth], added[depth : depth + 1], NO_GROUP, extent[depth + 1])
        depth += 1
    return better, best[:best_size], best_rows, steps

"""Rules that differ from one rule in one condition, for meeting limits on the rows that it takes.

The kernels look only for the rule of most worth. Here, all variants are measured side by side.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rulebridge.learning.learners.rule_list.kernels import MAX_LITERALS
from rulebridge.learning.training.bitsets import Bits, Layout
from rulebridge.learning.training.candidates import Candidates, Form, SearchSpace
from rulebridge.learning.training.kernels import Literals, cover
from rulebridge.tables.columns import Floats

#: In the place of a literal that is added: none is.
NOTHING = -1


class Stem(NamedTuple):
    """A part of a rule, and the literals of which one may be added to it."""

    literals: Literals
    additions: Literals

    def with_addition(self, space: SearchSpace, index: int) -> Literals:
        if self.additions[index] == NOTHING:
            return self.literals
        joined = np.append(self.literals, self.additions[index])
        return np.asarray(joined[np.lexsort((joined, space.group[joined]))])

    @property
    def adds(self) -> NDArray[np.bool_]:
        return np.asarray(self.additions != NOTHING)

    def sums(self, space: SearchSpace, rows: Bits, per_row: Floats) -> Floats:
        """For each addition (down), the sums (across) over the `rows` that the rule then covers.

        `per_row` is what `word_means` gives.
        """
        covered = cover(space, rows, self.literals)
        words = np.flatnonzero(covered)
        tests, is_negated = np.divmod(np.maximum(self.additions, 0), 2)
        needed, place = np.unique(np.append(tests, space.known[tests]), return_inverse=True)
        bits = space.passing[needed].take(words, axis=1) & covered[words]
        passing, known = np.split((np.bitwise_count(bits) @ per_row[words])[place], 2)
        return np.asarray(np.where(is_negated[:, None], known - passing, passing))


def stems(space: SearchSpace, rule: Literals, max_conditions: int | None) -> Iterator[Stem]:
    """The whole rule, and the rule without each of its conditions."""
    groups = space.group[rule]
    for left_out in (-1, *np.unique(groups)):
        kept = groups != left_out
        taken = np.unique(groups[kept])
        has_room = len(taken) != max_conditions and kept.sum() < MAX_LITERALS
        additions = np.flatnonzero(has_room & (space.group >= 0) & ~np.isin(space.group, taken))
        yield Stem(rule[kept], np.append(NOTHING, additions) if kept.any() else additions)


def threshold_stems(candidates: Candidates, rule: Literals) -> Iterator[Stem]:
    """The rule without each of its thresholds, for another one on that column to take its place."""
    for literal in rule.tolist():
        family, _ = candidates.tests[literal >> 1]
        if family.form is Form.AT_MOST:
            others = [
                2 * test + (literal & 1)
                for test, (own, _) in candidates.tests.items()
                if own.form is Form.AT_MOST and own.attribute.name == family.attribute.name
            ]
            yield Stem(rule[rule != literal], np.setdiff1d(others, rule))


def word_means(layout: Layout, numbers: Floats) -> Floats:
    """For each word (down), the means over its rows of some of their numbers (across).

    Sums that go by these are exact only where a word's rows are alike.
    """
    rows = np.bincount(layout.word)
    return np.column_stack([np.bincount(layout.word, own) / rows for own in numbers.T])

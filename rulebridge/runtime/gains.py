"""What one rule is worth on labelled rows, with all the others as they are."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rulebridge.model import FIRST, VOTE, Attribute, Condition, Policy, Rule, Value, normalise
from rulebridge.runtime.block import Block, Mask
from rulebridge.tables.columns import Column, Floats


@dataclass(frozen=True)
class Slot:
    """A rule, and its position among the rules that it came from, if it did."""

    rule: Rule
    origin: int | None


@dataclass
class Rows:
    attributes: Mapping[str, Attribute]
    columns: Mapping[str, Column]
    classes: tuple[Value, ...]
    #: Positions in `classes`, or -1 for any other class; and what an error on each row costs.
    labels: NDArray[np.intp]
    costs: Floats

    def __post_init__(self) -> None:
        self._block = Block(self.columns, len(self.labels), {})

    def covers(self, condition: Condition) -> Mask:
        return self._block.holds(normalise(condition, self.attributes))

    def worth(self, gains: Floats, condition: Condition) -> float:
        return float(gains @ self.covers(condition))

    def members(self, label: Value | None) -> Mask:
        return np.asarray(self.labels == (-2 if label is None else self.classes.index(label)))


class RuleGains(ABC):
    """A walk down the rules. Each is lifted out and then, changed or not, put back or left out."""

    def __init__(self, rows: Rows) -> None:
        self.rows = rows

    @abstractmethod
    def lift(self, rule: Rule) -> None: ...

    @abstractmethod
    def put(self, rule: Rule) -> None: ...

    @abstractmethod
    def right(self) -> Mask:
        """The rows that get the right answer, with nothing in the place of a lifted rule."""

    @abstractmethod
    def won(self, label: Value, weight: int) -> Mask:
        """The rows that a rule in this place would give its class, if it fired on them."""

    @abstractmethod
    def unanswered(self) -> Mask:
        """At the end of the walk, the rows on which no rule fires."""

    def errors(self) -> float:
        return float(self.rows.costs[~self.right()].sum())

    def gains(self, label: Value, weight: int = 1) -> Floats:
        """For each row, the errors that a rule in this place saves by firing on it."""
        change = self.rows.members(label).view(np.int8) - self.right().view(np.int8)
        return np.asarray(change * self.won(label, weight) * self.rows.costs)


class _ListGains(RuleGains):
    def __init__(self, rows: Rows, rules: list[Rule], default: Value | None) -> None:
        super().__init__(rows)
        # Packed, since there is one for each rule: the rows that those from it on get right.
        right = rows.members(default)
        self._below = [np.packbits(right)]
        for rule in reversed(rules):
            right = np.where(rows.covers(rule.plain), rows.members(rule.label), right)
            self._below.append(np.packbits(right))
        self._reach = np.ones(len(right), bool)
        self._above = ~self._reach

    def lift(self, rule: Rule) -> None:
        self._below.pop()

    def put(self, rule: Rule) -> None:
        taken = self._reach & self.rows.covers(rule.plain)
        self._above = self._above | taken & self.rows.members(rule.label)
        self._reach = self._reach & ~taken

    def right(self) -> Mask:
        below = np.unpackbits(self._below[-1], count=len(self._reach)).view(bool)
        return np.asarray(self._above | self._reach & below)

    def won(self, label: Value, weight: int) -> Mask:
        return self._reach

    def unanswered(self) -> Mask:
        return self._reach


class _VoteGains(RuleGains):
    def __init__(self, rows: Rows, rules: list[Rule], default: Value | None) -> None:
        super().__init__(rows)
        self._by_default = rows.members(default)
        self._totals = np.zeros((len(rows.classes), len(rows.labels)), np.int64)
        for rule in rules:
            self.put(rule)

    def lift(self, rule: Rule) -> None:
        self._add(rule, -rule.weight)

    def put(self, rule: Rule) -> None:
        self._add(rule, rule.weight)

    def _add(self, rule: Rule, weight: int) -> None:
        self._totals[self.rows.classes.index(rule.label)] += weight * self.rows.covers(rule.plain)

    def right(self) -> Mask:
        return np.where(
            self.unanswered(), self._by_default, VOTE.winners(self._totals) == self.rows.labels
        )

    def won(self, label: Value, weight: int) -> Mask:
        totals, position = self._totals.copy(), self.rows.classes.index(label)
        totals[position] += weight
        return np.asarray(VOTE.winners(totals) == position)

    def unanswered(self) -> Mask:
        return np.asarray(~self._totals.any(0))


def gains_of(policy: Policy, rows: Rows, rules: list[Rule], default: Value | None) -> RuleGains:
    kinds: dict[Policy, type[_ListGains | _VoteGains]] = {FIRST: _ListGains, VOTE: _VoteGains}
    return kinds[policy](rows, rules, default)

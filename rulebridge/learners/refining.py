"""Learning around rules that exist. A change must save more errors than it costs to review.

What is there has been paid for, so a rule that the new rows merely fail to support stays.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from rulebridge.ast import (
    And,
    Between,
    Compare,
    Condition,
    Kind,
    Model,
    Op,
    Policy,
    Rule,
    Value,
    all_of,
)
from rulebridge.ast.trimming import size, trimmed
from rulebridge.encoding.dataset import Dataset
from rulebridge.encoding.rounding import below
from rulebridge.evaluation.block import Mask
from rulebridge.evaluation.stakes import Rows, Slot, Stakes
from rulebridge.learners.rule_list import RuleListLearner
from rulebridge.learners.rule_list.proposals import Proposer
from rulebridge.learners.rule_list.search import RULE_COST
from rulebridge.logic.locks import spares_locks
from rulebridge.tables.columns import Floats

#: What any change to an existing rule or default costs, and a new rule besides, in conditions.
_EDIT_COST = 1.0
_SWEEPS = 4


@dataclass(frozen=True)
class Draft:
    slots: tuple[Slot, ...]
    default: Value | None

    @property
    def rules(self) -> list[Rule]:
        return [slot.rule for slot in self.slots]


class Refiner:
    """`old` declares every attribute and class of `data`, and `rows` are the same rows."""

    def __init__(self, old: Model, data: Dataset, rows: Rows, learner: RuleListLearner) -> None:
        self._old, self._data, self._rows, self._learner = old, data, rows, learner
        self._proposer = Proposer(learner, data)
        self._price = 0.0

    def run(self) -> Draft:
        old = self._old
        start = Draft(
            tuple(Slot(rule, p) for p, rule in enumerate(old.rules)),
            old.default_label,
        )
        drafts = [start, *map(self._settled, [start, *self._continued(start)])]
        errors = [self._stakes(draft).errors() for draft in drafts]
        return drafts[self._proposer.cheapest(errors, list(map(self._cost, drafts)))]

    def _stakes(self, draft: Draft) -> Stakes:
        return Stakes.of(self._old.policy, self._rows, draft.rules, draft.default)

    def _cost(self, draft: Draft) -> float:
        old = self._old
        cost = _EDIT_COST * (
            len(old.rules) + (old.default is not None and draft.default != old.default.label)
        )
        for slot in draft.slots:
            cost += self._charge(slot) - _EDIT_COST * (slot.origin is not None)
        return cost

    def _charge(self, slot: Slot) -> float:
        """In conditions."""
        if slot.origin is None:
            return RULE_COST + self._novelty + size(slot.rule.plain)
        before = self._old.rules[slot.origin]
        if before == slot.rule:
            return 0
        return _EDIT_COST + max(0, size(slot.rule.plain) - size(before.plain))

    @property
    def _novelty(self) -> float:
        """Beside learned rules, a new one has to be worth a review. Beside none, it is the job."""
        return _EDIT_COST * any(rule.counts and not rule.locked for rule in self._old.rules)

    def _continued(self, start: Draft) -> Iterator[Draft]:
        """The rules as they are, and below them a list that is learned from the rows they leave."""
        left = np.ones(len(self._data), bool)
        for rule in start.rules:
            left &= ~self._rows.covers(rule.plain)
        if left.any() and self._old.policy is not Policy.VOTE:
            tail = self._learner.fit(self._data[left])
            assert tail.default is not None
            new = (Slot(replace(rule, counts=()), None) for rule in tail.rules)
            yield Draft((*start.slots, *new), tail.default.label)

    def _settled(self, draft: Draft) -> Draft:
        """Old rules get the first chance, or new ones would make up for their faults."""
        for adding in (False, True):
            for _ in range(_SWEEPS):
                before, draft = draft, self._sweep(draft, adding=adding)
                if draft == before:
                    break
        return draft

    def _sweep(self, draft: Draft, *, adding: bool) -> Draft:
        stakes = self._stakes(draft)
        self._price = self._proposer.price(stakes.errors())
        done: list[Slot] = []
        rules, labels = draft.rules, self._proposer.labels
        locks = [position + 1 for position, rule in enumerate(rules) if rule.locked]
        for position in range(len(rules) + 1):
            # New rules may go first, last, below a lock, or after a run of one class.
            if adding and position in (0, len(rules), *locks):
                self._extend(stakes, done, labels, rules[position:])
            elif adding and rules[position].label != rules[position - 1].label:
                self._extend(stakes, done, [rules[position - 1].label], rules[position:])
            if position < len(rules):
                stakes.lift(rules[position])
                slot = draft.slots[position]
                if (
                    best := slot
                    if slot.rule.locked
                    else self._best(stakes, slot, done, rules[position + 1 :])
                ):
                    stakes.put(best.rule)
                    done.append(best)
        return Draft(tuple(done), self._default(stakes.unanswered(), draft.default))

    def _extend(
        self, stakes: Stakes, done: list[Slot], labels: list[Value], rest: list[Rule]
    ) -> None:
        for label in labels:
            while True:
                options = [
                    option
                    for weight in self._weights(done, rest)
                    for option in self._new(stakes, label, weight)
                ]
                worth, rule = max(options, key=lambda option: option[0], default=(0, None))
                if (
                    rule is None
                    or worth <= 1e-6
                    or not spares_locks(self._old, [s.rule for s in done], rule, rest)
                ):
                    break
                stakes.put(rule)
                done.append(Slot(rule, None))

    def _weights(self, done: list[Slot], rest: list[Rule]) -> list[int]:
        if self._old.policy is not Policy.VOTE:
            return [1]
        weights = sorted(rule.weight for rule in [*rest, *(slot.rule for slot in done)]) or [1]
        return sorted({1, weights[len(weights) // 2], min(weights[-1] + 1, 10**6)})

    def _new(self, stakes: Stakes, label: Value, weight: int) -> Iterator[tuple[float, Rule]]:
        gains = stakes.gains(label, weight)
        if (condition := self._proposer.rule_for(label, gains != 0, self._price)) is not None:
            rule = Rule(condition, label, weight=weight)
            yield (
                self._rows.worth(gains, condition) - self._price * self._charge(Slot(rule, None)),
                rule,
            )

    def _best(self, stakes: Stakes, slot: Slot, done: list[Slot], rest: list[Rule]) -> Slot | None:
        """The rule as it is, changed in one way, or gone."""
        rule, rows = slot.rule, self._rows
        gains = stakes.gains(rule.label, rule.weight)
        options = [
            (replace(rule, condition=c), gains)
            for c in (rule.plain, *self._conditions(rule, gains))
        ]
        others = [
            replace(rule, label=label) for label in self._proposer.labels if label != rule.label
        ]
        if self._old.policy is Policy.VOTE:
            weights = {max(1, rule.weight // 2), 2 * rule.weight, *self._weights(done, rest)}
            others += [
                replace(rule, weight=weight) for weight in sorted(weights) if weight <= 10**6
            ]
        options += [(other, stakes.gains(other.label, other.weight)) for other in others]
        scored = [
            (
                rows.worth(own, other.plain) - self._price * self._charge(Slot(other, slot.origin)),
                other,
            )
            for other, own in options
        ]
        floor = -self._price * _EDIT_COST * (slot.origin is not None)
        for worth, other in sorted(scored, key=lambda pair: -round(pair[0], 6)):
            if worth < floor:
                break
            if other == rule or spares_locks(
                self._old, [*(s.rule for s in done), rule], other, rest
            ):
                return Slot(other, slot.origin)
        return None

    def _conditions(self, rule: Rule, gains: Floats) -> Iterator[Condition]:
        """With a part less, a threshold moved, or parts more."""
        condition = rule.plain
        parts = list(condition.parts) if isinstance(condition, And) else [condition]
        yield from trimmed(condition)
        for index, part in enumerate(parts):
            others, sides = (
                parts[:index] + parts[index + 1 :],
                part.sides if isinstance(part, Between) else (part,),
            )
            for side in sides:
                beside = [*others, *(other for other in sides if other is not side)]
                in_play = gains * self._rows.covers(all_of(beside)) if beside else gains
                if isinstance(side, Compare) and (moved := self._moved(side, in_play)):
                    yield all_of(
                        [*parts[:index], _with_side(part, side, moved), *parts[index + 1 :]]
                    )
        inside = (gains != 0) & self._rows.covers(condition)
        if (more := self._proposer.rule_for(rule.label, inside, self._price, most=2)) is not None:
            yield And((*parts, *(more.parts if isinstance(more, And) else [more])))

    def _moved(self, test: Compare, gains: Floats) -> Compare | None:
        """The test with the threshold that gains most."""
        attribute = self._rows.attributes[test.attribute]
        if attribute.kind not in (Kind.NUMBER, Kind.DATE) or test.op in (Op.EQ, Op.NE):
            return None
        column, upper = np.asarray(self._rows.columns[test.attribute]), test.op in (Op.LT, Op.LE)
        playing = (gains != 0) & np.isfinite(column)
        values, rank = np.unique(column[playing], return_inverse=True)
        if len(values) < 2:
            return None
        earned = np.cumsum(np.bincount(rank, gains[playing]))[:-1]
        best = int(np.argmax(np.round(earned if upper else -earned, 6)))
        cut = below(attribute, float(values[best]), float(values[best + 1]))
        return cut if upper else replace(cut, op=cut.op.negated)

    def _default(self, left: Mask, current: Value | None) -> Value | None:
        rows, old = self._rows, self._old.default
        totals = np.bincount(rows.labels[left], rows.costs[left], len(rows.classes))
        if old is not None:
            totals[rows.classes.index(old.label)] += self._price * _EDIT_COST
        return rows.classes[int(np.argmax(totals))] if left.any() else current


def _with_side(test: Condition, old: Compare, new: Compare) -> Condition:
    if not isinstance(test, Between):
        return new
    if old.op in (Op.LT, Op.LE):
        return replace(test, high_op=new.op, high=new.value)
    return replace(test, low=new.value, low_op=new.op.mirrored)

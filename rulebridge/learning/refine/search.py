"""Learning around rules that exist. A change must save more errors than it costs to review.

What is there has been paid for, so a rule that the new rows merely fail to support stays.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from rulebridge.analysis.logic.contrast import Place
from rulebridge.analysis.simplify.costs import counted_rows, with_bold_rules_locked
from rulebridge.learning.learners.rule_list import RuleListLearner
from rulebridge.learning.learners.rule_list.conditions import condition_of
from rulebridge.learning.learners.rule_list.evidence import is_frail
from rulebridge.learning.learners.rule_list.search import RULE_COST
from rulebridge.learning.training.candidates import first_families
from rulebridge.learning.training.dataset import Dataset
from rulebridge.learning.training.rounding import below
from rulebridge.model import (
    VOTE,
    And,
    Attribute,
    Between,
    Comments,
    Compare,
    Condition,
    Default,
    Expectation,
    Kind,
    Missing,
    Model,
    OneOf,
    Op,
    Rule,
    Value,
    all_of,
    conjuncts,
    normalise,
)
from rulebridge.model.tidy import ALWAYS, NEVER, complement, tidy, written
from rulebridge.model.trimming import size, trimmed
from rulebridge.runtime import Decisions
from rulebridge.runtime.block import Mask
from rulebridge.runtime.gains import Rows, Slot, Sweep, sweep_of
from rulebridge.tables.columns import Floats

#: What any change to an existing rule or default costs, and a new rule besides, in conditions.
_EDIT_COST = 1.0
_SWEEPS = 4
_HEAVIEST = 10**6
_WHY = Comments(("keeps an `expect` line true",))


@dataclass(frozen=True)
class Draft:
    slots: tuple[Slot, ...]
    default: Value | None

    @classmethod
    def of(cls, model: Model) -> "Draft":
        return cls(tuple(Slot(rule, p) for p, rule in enumerate(model.rules)), model.default_label)

    @property
    def rules(self) -> list[Rule]:
        return [slot.rule for slot in self.slots]


class Refiner:
    """`old` declares every attribute and class of `data`, and `rows` are the same rows."""

    def __init__(self, old: Model, data: Dataset, rows: Rows, learner: RuleListLearner) -> None:
        self._given = old
        totals = dict(zip(data.target.classes, data.class_totals(), strict=True))
        old = with_bold_rules_locked(old, totals)
        self._old, self._data, self._rows = old, data, rows
        self._learner = replace(learner, find_rare=False)
        self._proposer = Proposer(learner, data)
        # The rows that the rules were learned from are not here, but speak against a change.
        self._inertia = min(2.0, counted_rows(old).total() / data.weights.sum())
        self._price = 0.0

    def run(self) -> Draft:
        start = Draft.of(self._old)
        drafts = [start, *map(self._settled, [start, *self._continued(start)])]
        errors = [self._sweep(draft).errors() for draft in drafts]
        best = drafts[self._proposer.cheapest(errors, list(map(self._cost, drafts)))]
        slots = (
            Slot(self._given.rules[s.origin], s.origin)
            if s.rule.locked and s.origin is not None
            else s
            for s in best.slots
        )
        return replace(best, slots=tuple(slots))

    def _sweep(self, draft: Draft) -> Sweep:
        return sweep_of(self._old.policy, self._rows, draft.rules, draft.default)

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
        edit = _EDIT_COST + self._inertia * bool(before.counts)
        return edit + max(0, size(slot.rule.plain) - size(before.plain))

    @property
    def _novelty(self) -> float:
        """Beside learned rules, a new one has to be worth a review. Beside none, it is the job."""
        return _EDIT_COST * any(rule.counts and not rule.locked for rule in self._old.rules)

    def _continued(self, start: Draft) -> Iterator[Draft]:
        """The rules as they are, and below them a list that is learned from the rows they leave."""
        left = np.ones(len(self._data), bool)
        for rule in start.rules:
            left &= ~self._rows.covers(rule.plain)
        if left.any() and self._old.policy is not VOTE:
            tail = self._learner.fit(self._data[left])
            new = (Slot(replace(rule, counts=()), None) for rule in tail.rules)
            if tail.rules:
                yield Draft((*start.slots, *new), tail.default_label)

    def _settled(self, draft: Draft) -> Draft:
        """Old rules get the first chance, or new ones would make up for their faults."""
        for adding in (False, True):
            for _ in range(_SWEEPS):
                before, draft = draft, self._pass_over(draft, adding=adding)
                if draft == before:
                    break
        return draft

    def _pass_over(self, draft: Draft, *, adding: bool) -> Draft:
        sweep, rules = self._sweep(draft), draft.rules
        self._price = self._proposer.price(sweep.errors())
        done: list[Slot] = []
        for position in range(len(rules) + 1):
            for label in self._openings(rules, position) if adding else ():
                while rule := self._new(sweep, label, self._place(done, rules[position:])):
                    sweep.put(rule)
                    _add(done, rule)
            for slot in draft.slots[position : position + 1]:
                sweep.lift(slot.rule)
                if best := self._best(sweep, slot, self._place(done, rules[position + 1 :])):
                    sweep.put(best)
                    done.append(Slot(best, slot.origin))
        return Draft(tuple(done), self._default(sweep.unanswered(), draft.default))

    def _place(self, done: list[Slot], rest: list[Rule]) -> Place:
        return Place(self._old, [slot.rule for slot in done], rest)

    def _openings(self, rules: list[Rule], position: int) -> list[Value]:
        """New rules may go first, last or below a lock; elsewhere they go on with a run."""
        if position in (0, len(rules)) or rules[position - 1].locked:
            return self._proposer.labels
        label = rules[position - 1].label
        return [label] if label != rules[position].label else []

    def _weights(self, place: Place) -> list[int]:
        if self._old.policy is not VOTE:
            return [1]
        weights = sorted(rule.weight for rule in (*place.above, *place.below)) or [1]
        return sorted({1, weights[len(weights) // 2], min(weights[-1] + 1, _HEAVIEST)})

    def _worth(self, slot: Slot, gains: Floats) -> float:
        """In errors saved, after its charge."""
        return round(self._rows.worth(gains, slot.rule.plain) - self._price * self._charge(slot), 6)

    def _new(self, sweep: Sweep, label: Value, place: Place) -> Rule | None:
        options = []
        for weight in self._weights(place):
            gains = sweep.gains(label, weight)
            if (found := self._proposer.rule_for(label, gains != 0, self._price)) is not None:
                rules = (Rule(c, label, weight=weight) for c in self._around_locks(found, label))
                options += [(self._worth(Slot(rule, None), gains), rule) for rule in rules]
        options.sort(key=lambda option: -option[0])
        return next((r for worth, r in options if worth > 0 and place.spares_locks(None, r)), None)

    def _around_locks(self, condition: Condition, label: Value) -> Iterator[Condition]:
        """A vote cannot stand below a locked rule, but it can keep off that rule's rows."""
        yield condition
        old = self._old
        locked = (
            c
            for r, c in zip(old.rules, old.conditions, strict=True)
            if r.locked and r.label != label
        )
        if old.policy is VOTE and (guards := list(map(complement, locked))):
            guarded = tidy(And((normalise(condition, old.attribute), *guards)))
            yield from [written(guarded, old.attribute)] * (guarded not in (ALWAYS, NEVER))

    def _best(self, sweep: Sweep, slot: Slot, place: Place) -> Rule | None:
        """The rule as it is, changed in one way, or gone."""
        rule, rows = slot.rule, self._rows
        if rule.locked:
            return rule
        gains = sweep.gains(rule.label, rule.weight)
        conditions = (rule.plain, *self._conditions(rule, gains))
        options = [(replace(rule, condition=condition), gains) for condition in conditions]
        own = rows.covers(rule.plain) & sweep.won(rule.label, _HEAVIEST)
        totals = np.bincount(rows.labels[own], rows.costs[own], len(rows.classes))
        others = [
            replace(rule, label=rows.classes[c]) for c in np.argsort(-totals, kind="stable")[:2]
        ]
        if self._old.policy is VOTE:
            weights = {max(1, rule.weight // 2), 2 * rule.weight, *self._weights(place)}
            others += [replace(rule, weight=w) for w in sorted(weights) if w <= _HEAVIEST]
        options += [(o, sweep.gains(o.label, o.weight)) for o in others if o != rule]
        scored: list[tuple[float, Rule | None]] = [
            (self._worth(Slot(other, slot.origin), its), other) for other, its in options
        ]
        scored.append((-self._price * _EDIT_COST * (slot.origin is not None), None))
        scored.sort(key=lambda option: -option[0])
        return next(
            other for _, other in scored if other == rule or place.spares_locks(rule, other)
        )

    def _conditions(self, rule: Rule, gains: Floats) -> Iterator[Condition]:
        """With a part less, a threshold moved, or parts more."""
        condition = rule.plain
        parts = conjuncts(condition)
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
            yield And((*parts, *conjuncts(more)))

    def _moved(self, test: Compare, gains: Floats) -> Compare | None:
        """The test with the threshold that gains most."""
        attribute = self._rows.attributes[test.attribute]
        movable = (
            attribute.kind in (Kind.NUMBER, Kind.DATE) and attribute.name in self._data.columns
        )
        if not movable or test.op in (Op.EQ, Op.NE):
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


def _add(slots: list[Slot], rule: Rule) -> None:
    """A second vote for the same thing joins the first."""
    for position, slot in enumerate(slots):
        if slot.origin is None and replace(slot.rule, weight=rule.weight) == rule:
            slots[position] = Slot(replace(rule, weight=slot.rule.weight + rule.weight), None)
            return
    slots.append(Slot(rule, None))


def _with_side(test: Condition, old: Compare, new: Compare) -> Condition:
    if not isinstance(test, Between):
        return new
    if old.op in (Op.LT, Op.LE):
        return replace(test, high_op=new.op, high=new.value)
    return replace(test, low=new.value, low_op=new.op.mirrored)


class Proposer:
    def __init__(self, learner: RuleListLearner, data: Dataset) -> None:
        sample = learner.sample(data)
        families = list(first_families(data, sample, sample.labels, sample.costs))
        self._search, self._classes = learner.search(data, families, None), data.target.classes
        #: The classes that have rows, the rarest first.
        self.labels = [self._classes[label] for label in self._search.rarest_first]

    def price(self, errors: float) -> float:
        return self._search.price(errors)

    def cheapest(self, errors: Sequence[float], sizes: Sequence[float]) -> int:
        return self._search.best_of(errors, sizes)

    def rule_for(
        self, label: Value, rows: NDArray[np.bool_], price: float, most: int | None = None
    ) -> Condition | None:
        """At most `most` conditions that take the `rows` of this class, and few of the others."""
        search, position = self._search, self._classes.index(label)
        in_play = np.ascontiguousarray(search.candidates.layout.split(rows, 2)[:, 1])
        if not (in_play & search.members[position]).any():
            return None
        entry = search.grow(in_play, position, price, most)
        if entry is None or is_frail(search, entry, in_play, price):
            return None
        return condition_of(search.candidates, entry.literals, in_play)


def pinned(old: Model, draft: Draft) -> Draft:
    """A rule covers all rows with the line's values or, if that would do harm, just its one row."""

    def decided(own: Draft) -> Decisions:
        default = None if own.default is None else Default(own.default)
        return Decisions.of_rows(replace(old, rules=tuple(own.rules), default=default), rows)

    def holding(decisions: Decisions) -> set[int]:
        return {i for i, a in enumerate(decisions.answers()) if a == old.expectations[i].label}

    rows = [dict(expectation.row) for expectation in old.expectations]
    promised = holding(Decisions.of_rows(old, rows))
    while broken := promised - (held := holding(now := decided(draft))):
        index = min(broken, key=lambda i: (len(rows[i]), i))
        expectation, rules, at = old.expectations[index], draft.rules, int(now.positions[index])
        against = sum(rule.weight for rule in rules if rule.label != expectation.label)
        weight = 1 + against * (old.policy is VOTE)
        for condition in _conditions(expectation, now.model, old):
            rule = Rule(condition, expectation.label, comments=_WHY, weight=weight)
            fixed = replace(draft, slots=(*draft.slots[:at], Slot(rule, None), *draft.slots[at:]))
            holds = (held & promised) | {index} <= holding(decided(fixed))
            if holds and Place(old, rules[:at], rules[at:]).spares_locks(None, rule):
                draft = fixed
                break
        else:
            return Draft.of(old)
    return draft


def _conditions(expectation: Expectation, new: Model, old: Model) -> list[Condition]:
    given = [_is(old.attribute[name], value) for name, value in expectation.row]
    stated = {name for each in old.expectations for name, _ in each.row}
    tested = {*new.tested, *old.tested, *stated} or {*old.attribute}
    omitted = tested.difference(dict(expectation.row))
    exact = [*given, *(Missing(name) for name in old.attribute if name in omitted)]
    return [all_of(tests) for tests in (given, exact) if tests]


def _is(attribute: Attribute, value: Value) -> Condition:
    if attribute.values and value not in attribute.values:
        return OneOf(attribute.name, attribute.values, negated=True)
    return Compare(attribute.name, Op.EQ, value)

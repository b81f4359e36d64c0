"""Learning around rules that exist. A change must save more errors than it costs to review.

What is there has been paid for, so a rule that the new rows merely fail to support stays.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rulebridge.analysis.logic.contrast import Place
from rulebridge.analysis.logic.monotone import directions_of_names
from rulebridge.analysis.simplify.aims import Judge
from rulebridge.analysis.simplify.costs import counted_rows, with_bold_rules_locked
from rulebridge.learning.learners.rule_list import RuleListLearner
from rulebridge.learning.learners.rule_list.conditions import condition_of
from rulebridge.learning.learners.rule_list.directions import directed
from rulebridge.learning.learners.rule_list.evidence import rests_on_few_rows
from rulebridge.learning.learners.rule_list.tuning import RULE_COST
from rulebridge.learning.refine.revision import Revision, with_expectations_kept
from rulebridge.learning.training.candidates import first_families
from rulebridge.learning.training.dataset import Dataset
from rulebridge.learning.training.rounding import below
from rulebridge.model import (
    Aim,
    And,
    Between,
    Compare,
    Condition,
    Kind,
    Model,
    Op,
    Rule,
    Value,
    all_of,
    conjuncts,
    normalise,
)
from rulebridge.model.tidy import ALWAYS, NEVER, complement, tidy, written
from rulebridge.model.trimming import size, trimmed
from rulebridge.runtime.block import Mask
from rulebridge.runtime.gains import Rows, RuleGains, Slot, gains_of
from rulebridge.tables.columns import Floats

#: What any change to an existing rule or default costs, and a new rule besides, in conditions.
_EDIT_COST = 1.0
_PASSES = 4
_MAX_WEIGHT = 10**6


class Refiner:
    """`old` declares every attribute and class of `data`, and `rows` are the same rows."""

    def __init__(
        self, old: Model, data: Dataset, rows: Rows, learner: RuleListLearner, judge: Judge
    ) -> None:
        self._given, self._judge = old, judge
        totals = dict(zip(data.target.classes, data.class_totals(), strict=True))
        old = with_bold_rules_locked(old, totals)
        self._old, self._data, self._rows = old, data, rows
        self._learner = replace(learner, find_rare=False)
        # The list learner's search proposes new conditions, and sets the prices.
        ways = directions_of_names(judge.whole(old), data.columns) if judge.aim.directions else {}
        self._ways = {name: way for name, way in ways.items() if way}
        free = tuple(own for own in data.attributes if ways.get(own.name) != 0)
        #: The columns that new conditions may test.
        self._offered = replace(
            data, attributes=free, columns={own.name: data.columns[own.name] for own in free}
        )
        sample = learner.sample(self._offered)
        families = list(first_families(self._offered, sample, sample.labels, sample.costs))
        self._search = learner.search(data, list(directed(families, data, self._ways)), None)
        #: For rules that give another class than the positive one.
        self._opposite_search = self._search
        if opposite := {name: -way for name, way in self._ways.items()}:
            self._opposite_search = learner.search(
                data, list(directed(families, data, opposite)), None
            )
        # The rows that the rules were learned from are not here, but speak against a change.
        self._counted_edit_cost = min(2.0, counted_rows(old).total() / data.weights.sum())
        # Beside learned rules, a new one has to be worth a review. Beside none, it is the job.
        has_learned = any(rule.counts and not rule.locked for rule in old.rules)
        self._new_rule_cost = RULE_COST + (_EDIT_COST if has_learned else 0)
        self._price = 0.0

    def run(self) -> Revision:
        start = Revision.of(self._old)
        revisions = [start, *map(self._optimised, [start, *self._continued(start)])]
        revisions = [start, *filter(self._keeps_aim, revisions[1:])]
        errors = [self._gains(revision).errors() for revision in revisions]
        return self._finished(
            revisions[self._search.best_of(errors, list(map(self.cost, revisions)))]
        )

    def afresh(self) -> Iterator[Revision]:
        """A whole new list for the aim, unless locks or outputs would be lost."""
        old = self._given
        if old.policy.is_ordered and not old.outputs and not any(r.locked for r in old.rules):
            fresh = self._learned(replace(self._offered, stated_costs=None), self._judge.aim)
            yield self._finished(fresh)

    def price(self, revision: Revision) -> float:
        """That of a condition, in errors."""
        return self._search.price(self._gains(revision).errors())

    def _finished(self, best: Revision) -> Revision:
        slots = list(best.slots)
        for position, slot in enumerate(slots):
            if slot.rule.locked and slot.origin is not None:  # perhaps only for the search
                slots[position] = Slot(self._given.rules[slot.origin], slot.origin)
        final = with_expectations_kept(self._given, replace(best, slots=tuple(slots)))
        if len(final.slots) > len(slots) and not self._keeps_directions(final):
            return Revision.of(self._given)
        return final

    def _learned(self, data: Dataset, aim: Aim) -> Revision:
        """New rules. Under an aim that needs a positive class, they are all for that one."""
        one_sided = replace(
            aim,
            positive=self._old.positive if aim.directions or aim.has_operating_point else None,
            increasing=tuple(name for name, way in self._ways.items() if way > 0),
            decreasing=tuple(name for name, way in self._ways.items() if way < 0),
        )
        model = self._learner.fit_to(data, one_sided)
        slots = (Slot(replace(rule, counts=()), None) for rule in model.rules)
        return Revision(tuple(slots), model.default_label)

    def _keeps_directions(self, revision: Revision) -> bool:
        return self._judge.keeps_directions(revision.applied_to(self._old))

    def _keeps_aim(self, revision: Revision) -> bool:
        """Old rules that stay as they are need no `min_rows` of this table."""
        small = self._judge.small_rules(revision.applied_to(self._old))
        is_changed = (self._charge(revision.slots[position]) for position in small)
        return not any(is_changed) and self._keeps_directions(revision)

    def _allows(self, place: Place, old: Rule | None, new: Rule | None) -> bool:
        """Whether `new` may stand in this place instead of `old`."""
        if not place.spares_locks(old, new):
            return False
        if self._old.aim is None:
            return True
        model = place.with_rule(new)
        is_small = new is not None and len(place.above) in self._judge.small_rules(model)
        return not is_small and self._judge.keeps_directions(model)

    def _gains(self, revision: Revision) -> RuleGains:
        return gains_of(self._old.policy, self._rows, revision.rules, revision.default)

    def cost(self, revision: Revision) -> float:
        """What all the changes cost, in conditions."""
        old = self._old
        kept = sum(slot.origin is not None for slot in revision.slots)
        edits = len(old.rules) - kept
        if old.default is not None and revision.default != old.default.label:
            edits += 1
        return _EDIT_COST * edits + sum(map(self._charge, revision.slots))

    def _charge(self, slot: Slot) -> float:
        """What it costs to add or change one rule, in conditions."""
        if slot.origin is None:
            return self._new_rule_cost + size(slot.rule.plain)
        before = self._old.rules[slot.origin]
        if before == slot.rule:
            return 0
        edit = _EDIT_COST + (self._counted_edit_cost if before.counts else 0)
        return edit + max(0, size(slot.rule.plain) - size(before.plain))

    def _continued(self, start: Revision) -> Iterator[Revision]:
        """The rules as they are, and below them a list that is learned from the rows they leave."""
        left = np.ones(len(self._data), bool)
        for rule in start.rules:
            left &= ~self._rows.covers(rule.plain)
        aim = replace(self._judge.aim, flag_share=None, min_precision=None)
        has_enough = left.any() and self._data.weights[left].sum() >= (aim.min_rows or 0)
        if has_enough and self._old.policy.is_ordered:
            tail = self._learned(self._offered[left], aim)
            if tail.slots:
                yield replace(tail, slots=(*start.slots, *tail.slots))

    def _optimised(self, revision: Revision) -> Revision:
        """Old rules get the first chance, or new ones would make up for their faults."""
        for adding in (False, True):
            for _ in range(_PASSES):
                before, revision = revision, self._revise_each(revision, adding=adding)
                if revision == before:
                    break
        return revision

    def _revise_each(self, revision: Revision, *, adding: bool) -> Revision:
        """One pass down the rules, which keeps, changes or drops each, and may add new ones."""
        rule_gains, rules = self._gains(revision), revision.rules
        self._price = self._search.price(rule_gains.errors())
        done: list[Slot] = []
        model = revision.applied_to(self._old)

        def place_above(rest: list[Rule]) -> Place:
            return Place(model if model.aim else self._old, [slot.rule for slot in done], rest)

        for position in range(len(rules) + 1):
            labels = self._classes_to_add(rules, position) if adding else []
            for label in labels:
                while rule := self._new_rule(rule_gains, label, place_above(rules[position:])):
                    rule_gains.put(rule)
                    _add(done, rule)
            if position < len(rules):
                slot = revision.slots[position]
                rule_gains.lift(slot.rule)
                place = place_above(rules[position + 1 :])
                if best := self._best_variant(rule_gains, slot, place):
                    rule_gains.put(best)
                    done.append(Slot(best, slot.origin))
        revised = Revision(tuple(done), self._default(rule_gains.unanswered(), revision.default))
        if revised.default == revision.default or self._keeps_directions(revised):
            return revised
        return replace(revised, default=revision.default)

    def _classes_to_add(self, rules: list[Rule], position: int) -> list[Value]:
        """New rules may go first, last or below a lock; elsewhere they go on with a run."""
        if position in (0, len(rules)) or rules[position - 1].locked:
            return [self._rows.classes[label] for label in self._search.rarest_first]
        label = rules[position - 1].label
        return [label] if label != rules[position].label else []

    def _weights(self, place: Place) -> list[int]:
        """The weights to try: 1, the median of the other rules', and one above them all."""
        if not self._old.policy.is_weighted:
            return [1]
        weights = sorted(rule.weight for rule in (*place.above, *place.below)) or [1]
        return sorted({1, weights[len(weights) // 2], min(weights[-1] + 1, _MAX_WEIGHT)})

    def _worth(self, slot: Slot, gains: Floats) -> float:
        """In errors saved, after its charge."""
        return round(self._rows.worth(gains, slot.rule.plain) - self._price * self._charge(slot), 6)

    def _new_rule(self, rule_gains: RuleGains, label: Value, place: Place) -> Rule | None:
        """The new rule that is worth most in this place, if any pays and spares the locks."""
        options = []
        for weight in self._weights(place):
            gains = rule_gains.gains(label, weight)
            found = self._propose(label, gains != 0)
            if found is None:
                continue
            for condition in self._around_locks(found, label):
                rule = Rule(condition, label, weight=weight)
                options.append((self._worth(Slot(rule, None), gains), rule))
        options.sort(key=lambda option: -option[0])
        return next((r for worth, r in options if worth > 0 and self._allows(place, None, r)), None)

    def _propose(self, label: Value, rows: Mask, most: int | None = None) -> Condition | None:
        """At most `most` conditions that take the `rows` of this class, and few of the others."""
        search = self._search if label == self._old.positive else self._opposite_search
        position = self._rows.classes.index(label)
        in_play = search.candidates.layout.where(rows)
        if not (in_play & search.of_class[position]).any():
            return None
        entry = search.grow(in_play, position, self._price, most)
        if entry is None or rests_on_few_rows(search, entry, in_play, self._price):
            return None
        return condition_of(search.candidates, entry.literals, in_play)

    def _around_locks(self, condition: Condition, label: Value) -> Iterator[Condition]:
        """A vote cannot stand below a locked rule, but it can keep off that rule's rows."""
        yield condition
        old = self._old
        if old.policy.is_ordered:
            return
        rules = zip(old.rules, old.conditions, strict=True)
        guards = [complement(own) for rule, own in rules if rule.locked and rule.label != label]
        if guards:
            guarded = tidy(And((normalise(condition, old.attribute), *guards)))
            if guarded not in (ALWAYS, NEVER):
                yield written(guarded, old.attribute)

    def _best_variant(self, rule_gains: RuleGains, slot: Slot, place: Place) -> Rule | None:
        """The rule as it is, changed in one way, or gone."""
        rule, rows = slot.rule, self._rows
        if rule.locked:
            return rule
        gains = rule_gains.gains(rule.label, rule.weight)
        conditions = (rule.plain, *self._conditions(rule, gains))
        options = [(replace(rule, condition=condition), gains) for condition in conditions]
        own = rows.covers(rule.plain) & rule_gains.won(rule.label, _MAX_WEIGHT)
        totals = np.bincount(rows.labels[own], rows.costs[own], len(rows.classes))
        commonest = np.argsort(-totals, kind="stable")[:2]
        # A rule's outputs, such as a reason, were written for its class.
        others = [replace(rule, label=rows.classes[p]) for p in commonest if not rule.outputs]
        if self._old.policy.is_weighted:
            weights = {max(1, rule.weight // 2), 2 * rule.weight, *self._weights(place)}
            others += [replace(rule, weight=w) for w in sorted(weights) if w <= _MAX_WEIGHT]
        options += [(o, rule_gains.gains(o.label, o.weight)) for o in others if o != rule]
        scored: list[tuple[float, Rule | None]] = [
            (self._worth(Slot(other, slot.origin), its), other) for other, its in options
        ]
        dropping = 0.0 if slot.origin is None else -self._price * _EDIT_COST
        scored.append((dropping, None))
        scored.sort(key=lambda option: -option[0])
        return next(
            other for _, other in scored if other == rule or self._allows(place, rule, other)
        )

    def _conditions(self, rule: Rule, gains: Floats) -> Iterator[Condition]:
        """The rule's condition with a part dropped, a threshold moved, or parts added."""
        condition = rule.plain
        parts = conjuncts(condition)
        yield from trimmed(condition)
        for index, part in enumerate(parts):
            before, after = parts[:index], parts[index + 1 :]
            sides = part.sides if isinstance(part, Between) else (part,)
            for side in sides:
                beside = [*before, *after, *(other for other in sides if other is not side)]
                in_play = gains * self._rows.covers(all_of(beside)) if beside else gains
                if isinstance(side, Compare) and (moved := self._moved(side, in_play)):
                    yield all_of([*before, _with_side(part, side, moved), *after])
        inside = (gains != 0) & self._rows.covers(condition)
        more = self._propose(rule.label, inside, most=2)
        if more is not None:
            yield And((*parts, *conjuncts(more)))

    def _moved(self, test: Compare, gains: Floats) -> Compare | None:
        """The test with the threshold that gains most."""
        attribute = self._rows.attributes[test.attribute]
        if attribute.kind not in (Kind.NUMBER, Kind.DATE) or test.op in (Op.EQ, Op.NE):
            return None
        if attribute.name not in self._data.columns:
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
        if old is not None and old.outputs:
            return current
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

"""Dropping and merging what changes no answer. The solver approves each step."""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from rulebridge.analysis.logic import ListLogic, Lit, Space, VoteLogic
from rulebridge.analysis.logic.boxes import Box, Boxes, Mask
from rulebridge.analysis.logic.circuit import FALSE, TRUE
from rulebridge.analysis.logic.list_search import ListSearch, is_long
from rulebridge.analysis.logic.roles import gives_only_a_class
from rulebridge.analysis.logic.trials import Trials
from rulebridge.model import (
    FIRST,
    VOTE,
    Condition,
    Default,
    Model,
    Normal,
    Policy,
    Rule,
    Value,
    all_of,
    normalise,
)
from rulebridge.model.tidy import ALWAYS, NEVER, written
from rulebridge.model.trimming import size, trimmed

#: For each outcome of a new model, its position among those of the old one.
Origins = list[int | None]


class Pruner:
    """Prunes flat models, all on one budget of solver steps.

    `space` is that of a decision in its chain. Without it, all that a model tests is a column.
    """

    def __init__(self, budget: int, space: Space | None = None) -> None:
        self._budget, self._space = budget, space
        self.decided = True

    def pruned(self, model: Model, origins: Origins) -> tuple[Model, Origins]:
        """Passes over the rules, until one changes nothing."""
        while model.rules:
            space = self._space or Space(model)
            circuit = space.circuit
            circuit.allow(self._budget)
            steps, undecided = circuit.steps, circuit.undecided
            kind = _PASSES[model.policy] if gives_only_a_class(model) else _FiringPass
            smaller, kept = kind(model, space).run()
            self._budget -= circuit.steps - steps
            self.decided &= not (circuit.undecided > undecided or circuit.spent)
            if smaller == model:
                break
            model, origins = smaller, [None if k is None else origins[k] for k in kept]
        return model, origins


class _Pass(ABC):
    def __init__(self, model: Model, space: Space, trials: type[Trials] = Trials) -> None:
        self.model, self.space, self.circuit, self.boxes = model, space, space.circuit, Boxes(space)
        self.trials = trials(self.boxes, model)

    @abstractmethod
    def provably_harmless(self, position: int, new: Lit) -> bool:
        """Whether no answer would change if the rule fired just where `new` holds."""

    def harmless(self, position: int, condition: Condition) -> bool:
        normal = self.normal(condition)
        if self.circuit.spent:
            return False
        if (changes := self.changes_answers(position, normal)) is not None:
            return not changes
        return self.provably_harmless(position, self.space.holds(normal))

    def changes_answers(self, position: int, condition: Normal) -> bool | None:
        """What can be told without the solver, or else None."""
        # Among the steps of a chain, the row that a trial finds may be no real one.
        if self.space.is_free and self.trials.harms(self.origin(position), condition):
            return True
        return None

    def origin(self, position: int) -> int:
        """The rule's position when the pass began."""
        return position

    def normal(self, condition: Condition) -> Normal:
        return normalise(condition, self.model.attribute)

    def smallest(self, position: int, condition: Condition) -> Condition:
        while not self.circuit.spent:
            options = (c for c in self._options(condition) if self.harmless(position, c))
            if (smaller := next(options, None)) is None:
                break
            condition = smaller
        return condition

    def _options(self, condition: Condition) -> Iterator[Condition]:
        box, rest = self.boxes.of(self.normal(condition))
        if box and all(box.values()):
            merged = all_of(
                [self.boxes.test(*item) for item in box.items()]
                + [written(r, self.model.attribute) for r in rest]
            )
            if NEVER not in rest and size(merged) < size(condition):
                yield merged
        yield from trimmed(condition)


class _ListPass(_Pass):
    """Goes from the top down. The rules further down are unchanged, so their gates hold."""

    def __init__(self, model: Model, space: Space) -> None:
        super().__init__(model, space, ListSearch if space.is_free and is_long(model) else Trials)
        self.logic, self.reach = ListLogic(space, model), TRUE
        self._boxes = [box if not rest else None for box, rest in self.trials.shapes]
        #: Rules by what they share if they differ in only one attribute.
        self._alike: dict[object, list[int]] = defaultdict(list)
        for position, rule in enumerate(model.rules):
            for _, key in self._keys(rule, self._boxes[position] if not rule.locked else None):
                self._alike[key].append(position)
        #: The rows that locked rules further down decide. They keep them.
        self._locked = [FALSE]
        for position in reversed(range(len(model.rules))):
            decides = self.logic.decides(position) if model.rules[position].locked else FALSE
            self._locked.append(self.circuit.any_of([decides, self._locked[-1]]))
        self._locked.reverse()
        self._last_locked = max((p for p, own in enumerate(model.rules) if own.locked), default=-1)

    def run(self) -> tuple[Model, Origins]:
        model, rules, kept = self.model, list[Rule](), Origins()
        for position, rule in enumerate(model.rules):
            own = self.logic.fires[position]
            if not rule.locked:
                if self.harmless(position, NEVER):
                    self.trials.change(position, NEVER)
                    continue
                if position > self._last_locked and self.harmless(position, ALWAYS):
                    default = replace(model.default or Default(rule.label), label=rule.label)
                    last = len(model.rules) if model.default else None
                    return replace(model, rules=tuple(rules), default=default), [*kept, last]
                # While the rules that it has absorbed still stand, their part looks needless.
                if (condition := self._merged(position)) is rule.condition:
                    condition = self.smallest(position, condition)
                if condition is not rule.condition:
                    self.trials.change(position, normal := self.normal(condition))
                    rule, own = replace(rule, condition=condition), self.space.holds(normal)
            rules.append(rule)
            kept.append(position)
            self.reach = self.circuit.all_of([self.reach, -own])
        if not rules and model.default is None:
            return model, list(range(len(model.rules)))  # rule text has to say something
        if model.default:
            kept.append(len(model.rules))
        return replace(model, rules=tuple(rules)), kept

    def changes_answers(self, position: int, condition: Normal) -> bool | None:
        if isinstance(self.trials, ListSearch):
            changes = self.trials.changes_answers(position, condition)
            if changes is not None:
                # The search does not see whether a wider rule takes rows from a locked one.
                is_settled = changes or condition == NEVER or position > self._last_locked
                return changes if is_settled else None
        return super().changes_answers(position, condition)

    def provably_harmless(self, position: int, new: Lit) -> bool:
        circuit, label = self.circuit, self.model.rules[position].label
        old = self.logic.fires[position]
        matters = circuit.any_of(
            [self.logic.differs(position + 1, label), self._locked[position + 1]]
        )
        return circuit.possible([self.reach, circuit.choice(old, -new, new), matters]) is False

    def _merged(self, position: int) -> Condition:
        """Its condition, joined with later ones of its class that differ in one range or set."""
        rule, box = self.model.rules[position], self._boxes[position]
        condition = rule.plain
        for name, key in self._keys(rule, box):
            assert box is not None
            alike, near = self._alike[key], self._joinable(condition, box, name)
            for later in alike[bisect_right(alike, position) :]:
                other = self._boxes[later]
                assert other is not None
                if not near & other[name] and self._single_tests[later]:
                    continue
                union = {
                    n: m
                    for n, m in {**box, name: box[name] | other[name]}.items()
                    if m != self.boxes.whole[n]
                }
                if not union or union == box or not all(union.values()):
                    continue
                joined = self.boxes.condition(union)
                fits = size(joined) < size(condition) + size(self.model.conditions[later])
                if fits and self.harmless(position, joined):
                    condition, box = joined, {**union, name: box[name] | other[name]}
                    near = self._joinable(condition, box, name)
            if condition is not rule.condition:
                break
        return condition

    def _joinable(self, condition: Condition, box: Box, name: str) -> Mask:
        """Two ranges that lie apart are no shorter when joined, if they are all that is written."""
        if is_long(self.model) and self._is_one_test(condition, box):
            return self.boxes.touching(name, box[name])
        return self.boxes.whole[name]

    @cached_property
    def _single_tests(self) -> list[bool]:
        return list(map(self._is_one_test, self.model.conditions, self._boxes))

    def _is_one_test(self, condition: Condition, box: Box | None) -> bool:
        """Whether it is on one attribute, and as short as can be."""
        if box is None or len(box) != 1:
            return False
        ((name, mask),) = box.items()
        return 0 < mask < self.boxes.whole[name] and size(condition) <= size(
            self.boxes.test(name, mask)
        )

    @staticmethod
    def _keys(rule: Rule, box: Box | None) -> list[tuple[str, object]]:
        items = frozenset((box or {}).items())
        return [
            (name, (rule.label, name, items - {(name, mask)})) for name, mask in (box or {}).items()
        ]


class _VotePass(_Pass):
    """Each change alters the totals, so the count is built again after it."""

    def run(self) -> tuple[Model, Origins]:
        self._kept, position = list(range(len(self.model.outcomes))), 0
        self._logic: VoteLogic | None = None
        kept, rules = self._kept, list(self.model.rules)
        # Unlocked rules that have been passed, by where they fire and their class.
        passed: dict[tuple[Lit, Value], int] = {}
        while position < len(rules) and not self.circuit.spent:
            if (rule := rules[position]).locked:
                position += 1
                continue
            twin = passed.get(self._key(rule))
            if twin is not None:
                rules[twin] = replace(rules[twin], weight=rules[twin].weight + rule.weight)
                self.trials.rules[kept[twin]] = rules[twin]
            if twin is not None or (len(kept) > 1 and self.harmless(position, NEVER)):
                self.trials.change(kept[position], NEVER)
                del rules[position], kept[position]
            else:
                condition = self.smallest(position, rule.plain)
                rules[position] = replace(rule, condition=condition)
                passed.setdefault(self._key(rules[position]), position)
                position += 1
                if condition is rule.condition:
                    continue
                self.trials.change(kept[position - 1], self.normal(condition))
            self.model, self._logic = replace(self.model, rules=tuple(rules)), None
        return self.model, Origins(kept)

    def origin(self, position: int) -> int:
        return self._kept[position]

    def _key(self, rule: Rule) -> tuple[Lit, Value]:
        return self.space.holds(self.normal(rule.plain)), rule.label

    def provably_harmless(self, position: int, new: Lit) -> bool:
        logic = self._logic = self._logic or VoteLogic(self.space, self.model)
        return all(
            self.circuit.possible([*logic.matters(position, fires), -new if fires else new])
            is False
            for fires in (True, False)
        )


class _FiringPass(_Pass):
    """For sums, lists, and votes with outputs: each rule goes on firing on just the same rows."""

    def run(self) -> tuple[Model, Origins]:
        model, rules, kept = self.model, list[Rule](), Origins()
        for position, rule in enumerate(model.rules):
            if rule.locked or not self.harmless(position, NEVER):
                condition = rule.plain if rule.locked else self.smallest(position, rule.plain)
                rules.append(replace(rule, condition=condition))
                kept.append(position)
        if not rules and model.default is None:
            return model, list(range(len(model.rules)))  # rule text has to say something
        return replace(model, rules=tuple(rules)), [
            *kept,
            *range(len(model.rules), len(model.outcomes)),
        ]

    def changes_answers(self, position: int, condition: Normal) -> bool | None:
        """Two boxes of columns have the same rows only if they are equal, or both empty."""
        old, rest = self.trials.shapes[position]
        if rest or not self.space.is_free or not all(old.values()):
            return None
        if condition == NEVER:
            return True
        new, rest = self.boxes.of(condition)
        return None if rest else new != old

    def provably_harmless(self, position: int, new: Lit) -> bool:
        old = self.space.holds(self.model.conditions[position])
        return self.circuit.possible([self.circuit.choice(old, -new, new)]) is False


_PASSES: dict[Policy, type[_ListPass | _VotePass]] = {FIRST: _ListPass, VOTE: _VotePass}

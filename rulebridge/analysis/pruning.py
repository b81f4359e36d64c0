"""Dropping and merging what changes no answer. The solver approves each step."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from rulebridge.ast import Condition, Default, Model, Policy, Rule, all_of, normalise
from rulebridge.ast.tidy import NEVER, written
from rulebridge.ast.trimming import size, trimmed
from rulebridge.logic import First, Lit, Space, Vote
from rulebridge.logic.boxes import Box, Boxes
from rulebridge.logic.formula import FALSE, TRUE

#: For each outcome of a new model, its position among those of the old one.
Origins = list[int | None]


class Pruner:
    """All that it does shares one budget."""

    def __init__(self, budget: int) -> None:
        self._budget = budget
        self.decided = True

    def pruned(self, model: Model, origins: Origins) -> tuple[Model, Origins]:
        """Passes over the rules, until one changes nothing."""
        while model.rules:
            space = Space(model)
            space.formula.budget = self._budget
            smaller, kept = (_VotePass if model.policy is Policy.VOTE else _ListPass)(
                model, space
            ).run()
            self._budget -= space.formula.steps
            self.decided &= not (space.formula.undecided or space.formula.spent)
            if smaller == model:
                break
            model, origins = smaller, [None if k is None else origins[k] for k in kept]
        return model, origins


class _Pass(ABC):
    def __init__(self, model: Model, space: Space) -> None:
        self.model, self.space, self.formula, self.boxes = model, space, space.formula, Boxes(space)

    @abstractmethod
    def harmless(self, position: int, old: Lit, new: Lit) -> bool:
        """Whether the rule, which now fires as `old` says, could fire as `new` does."""

    def holds(self, condition: Condition) -> Lit:
        return self.space.holds(normalise(condition, self.model.attribute))

    def smallest(self, position: int, condition: Condition) -> Condition:
        own = self.holds(self.model.conditions[position])
        while not self.formula.spent:
            options = (
                c for c in self._options(condition) if self.harmless(position, own, self.holds(c))
            )
            if (smaller := next(options, None)) is None:
                break
            condition = smaller
        return condition

    def _options(self, condition: Condition) -> Iterator[Condition]:
        box, rest = self.boxes.of(normalise(condition, self.model.attribute))
        if box and all(box.values()):
            merged = all_of(
                [self.boxes.test(*item) for item in box.items()]
                + [written(r, self.model.attribute) for r in rest]
            )
            if NEVER not in rest and size(merged) < size(condition):
                yield merged
        yield from trimmed(condition)


class _ListPass(_Pass):
    """From the top down. What lies below the rule in hand is untouched, so its gates stand."""

    def __init__(self, model: Model, space: Space) -> None:
        super().__init__(model, space)
        self.logic, self.reach = First(space, model), TRUE
        self._boxes = [
            box if not rest else None for box, rest in map(self.boxes.of, model.conditions)
        ]
        #: Rules by what they share if they differ in only one attribute.
        self._alike: dict[object, list[int]] = defaultdict(list)
        for position, rule in enumerate(model.rules):
            for _, key in self._keys(rule, self._boxes[position] if not rule.locked else None):
                self._alike[key].append(position)
        #: The rows that locked rules further down decide. They keep them.
        self._locked = [FALSE]
        for position in reversed(range(len(model.rules))):
            decides = self.logic.decides(position) if model.rules[position].locked else FALSE
            self._locked.append(self.formula.any_of([decides, self._locked[-1]]))
        self._locked.reverse()

    def run(self) -> tuple[Model, Origins]:
        model, rules, kept = self.model, list[Rule](), Origins()
        for position, rule in enumerate(model.rules):
            own = self.logic.fires[position]
            if not rule.locked:
                if self.harmless(position, own, FALSE):
                    continue
                if not any(r.locked for r in model.rules[position:]) and self.harmless(
                    position, own, TRUE
                ):
                    default = replace(model.default or Default(rule.label), label=rule.label)
                    last = len(model.rules) if model.default else None
                    return replace(model, rules=tuple(rules), default=default), [*kept, last]
                # While the rules that it has absorbed still stand, their part looks needless.
                if (condition := self._merged(position)) is rule.condition:
                    condition = self.smallest(position, condition)
                rule, own = replace(rule, condition=condition), self.holds(condition)
            rules.append(rule)
            kept.append(position)
            self.reach = self.formula.all_of([self.reach, -own])
        if not rules and model.default is None:
            return model, list(range(len(model.rules)))  # rule text has to say something
        return replace(model, rules=tuple(rules)), kept + [len(model.rules)] * bool(model.default)

    def harmless(self, position: int, old: Lit, new: Lit) -> bool:
        formula, label = self.formula, self.model.rules[position].label
        felt = formula.any_of([self.logic.differs(position + 1, label), self._locked[position + 1]])
        return formula.possible([self.reach, formula.choice(old, -new, new), felt]) is False

    def _merged(self, position: int) -> Condition:
        """Its condition, joined with later ones of its class that differ in one range or set."""
        rule, box = self.model.rules[position], self._boxes[position]
        condition = rule.plain
        for name, key in self._keys(rule, box):
            for later in (p for p in self._alike[key] if p > position):
                other = self._boxes[later]
                assert box is not None
                assert other is not None
                union = {
                    n: m
                    for n, m in {**box, name: box[name] | other[name]}.items()
                    if m != self.boxes.whole[n]
                }
                if not union or union == box or not all(union.values()):
                    continue
                joined = self.boxes.condition(union)
                fits = size(joined) < size(condition) + size(self.model.conditions[later])
                if fits and self.harmless(position, self.logic.fires[position], self.holds(joined)):
                    condition, box = joined, {**union, name: box[name] | other[name]}
            if condition is not rule.condition:
                break
        return condition

    @staticmethod
    def _keys(rule: Rule, box: Box | None) -> list[tuple[str, object]]:
        items = frozenset((box or {}).items())
        return [
            (name, (rule.label, name, items - {(name, mask)})) for name, mask in (box or {}).items()
        ]


class _VotePass(_Pass):
    """Each change alters the totals, so the count is built again after it."""

    def run(self) -> tuple[Model, Origins]:
        kept, position = Origins(range(len(self.model.outcomes))), 0
        self.logic = Vote(self.space, self.model)
        while position < len(self.model.rules) and not self.formula.spent:
            rules, own = list(self.model.rules), self.logic.fires[position]
            rule = rules[position]
            twins = (
                p
                for p in range(position)
                if self.logic.fires[p] == own and rules[p].label == rule.label
            )
            twin = next((p for p in twins if not rules[p].locked), None)
            if rule.locked:
                position += 1
                continue
            if twin is not None:
                rules[twin] = replace(rules[twin], weight=rules[twin].weight + rule.weight)
            if twin is not None or (len(kept) > 1 and self.harmless(position, own, FALSE)):
                del rules[position], kept[position]
            else:
                rules[position] = replace(rule, condition=self.smallest(position, rule.plain))
                position += 1
            if tuple(rules) != self.model.rules:
                self.model = replace(self.model, rules=tuple(rules))
                self.logic = Vote(self.space, self.model)
        return self.model, kept

    def harmless(self, position: int, old: Lit, new: Lit) -> bool:
        return all(
            self.formula.possible([*self.logic.matters(position, fires), -new if fires else new])
            is False
            for fires in (True, False)
        )

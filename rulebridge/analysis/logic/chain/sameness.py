"""Where a value of one rule base is the same as a value of another.

Each literal holds only on rows where the two are the same. It may fail where they are, as when two
different formulas give one number, so a difference counts only once the evaluator has shown it.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from rulebridge.analysis.logic.chain.network import Key, Side
from rulebridge.analysis.logic.chain.space import Reasoner
from rulebridge.analysis.logic.circuit import FALSE, TRUE, Lit
from rulebridge.model import ALL, SUM, Inline, Let, Model, Op, Value, canonical

#: What an outcome gives, and the literal that says where it does.
_Item = tuple[Any, Lit]
#: Two lists are matched item by item only if that takes no more gates than these.
_MOST_PAIRS = 250_000


class Sameness:
    def __init__(self, reasoner: Reasoner) -> None:
        self._network, self._ties, self._circuit = reasoner.network, reasoner.ties, reasoner.circuit
        self._old, self._new = reasoner.network.sides
        self._known: dict[tuple[Key, Key], Lit] = {}
        self._steps = [
            {given.name: step for step in side.steps for given in step.gives}
            for side in reasoner.network.sides
        ]
        # Each is compared after those that it uses, and so finds them known.
        namesakes = set(self._network.namesakes())
        for name in self._steps[1]:
            if (name, name) in namesakes:
                self.same(name, name)

    def same(self, old: str, new: str) -> Lit:
        keys = self._old.key[old], self._new.key[new]
        if keys[0] == keys[1]:
            return TRUE
        if keys not in self._known:
            ways = [self._alike(old, new), self._by_outcomes(old, new), self._by_cells(*keys)]
            same = self._known[keys] = self._circuit.any_of(ways)
            first, second = map(self._network.axes.get, keys)
            if first and second and first.attribute.domain is second.attribute.domain:
                self._ties.agree(same, first, second)
        return self._known[keys]

    def _so_far(self, old: Key, new: Key) -> Lit:
        return TRUE if old == new else self._known.get((old, new)) or self._by_cells(old, new)

    def _by_cells(self, old: Key, new: Key) -> Lit:
        """Both are missing, or both are the same named value."""
        first, second = self._network.axes.get(old), self._network.axes.get(new)
        if first is None or second is None:
            return FALSE
        pairs = [(-first.present, -second.present)] + [
            (first.compares(Op.EQ, value), second.compares(Op.EQ, value))
            for value in first.position
            if value in second.position
        ]
        return self._circuit.any_of(map(self._circuit.all_of, pairs))

    def _alike(self, old: str, new: str) -> Lit:
        """The two steps are written alike, and all that they use is the same."""
        first, second = self._steps[0].get(old), self._steps[1].get(new)
        if first is None or second is None or old != new or _wording(first) != _wording(second):
            return FALSE
        return self._circuit.all_of(
            self._so_far(self._old.key[name], self._new.key[name]) for name in first.uses
        )

    def _by_outcomes(self, old: str, new: str) -> Lit:
        first, second = self._steps[0].get(old), self._steps[1].get(new)
        before, after = self._items(self._old, first, old), self._items(self._new, second, new)
        policies = [step.policy if isinstance(step, Model) else None for step in (first, second)]
        if ALL in policies:
            return self._same_lists(before, after) if policies == [ALL, ALL] else FALSE
        ways = [self._same_pick(*map(self._single, (first, second), (before, after), (old, new)))]
        if isinstance(first, Model) and isinstance(second, Model) and policies == [SUM, SUM]:
            ways.append(self._same_sums(first, second, before, after))
        return self._circuit.any_of(ways)

    def _items(self, side: Side, step: Let | Model | None, name: str) -> list[_Item]:
        """Each outcome's. There are none if logic cannot tell which outcomes have a part."""
        if not isinstance(step, Model) or step.policy_in_effect.is_graded:
            return []
        parts = self._ties.parts[side.key[name]]
        return list(zip(step.given_by_outcomes(name), parts, strict=True))

    def _single(self, step: Let | Model | None, items: list[_Item], name: str) -> list[_Item]:
        """Things that the whole value is, each with a literal that says where."""
        if isinstance(step, Model) and step.policy is SUM:
            items = items[len(step.rules) :]
        places: dict[object, list[Lit]] = {_Itself(name): [TRUE]}
        for value, part in items:
            places.setdefault(value, []).append(part)
        return [(value, self._circuit.any_of(parts)) for value, parts in places.items()]

    def _same_pick(self, before: list[_Item], after: list[_Item]) -> Lit:
        constants = {value: part for value, part in after if not _is_name(value)}
        names = [item for item in after if _is_name(item[0])]
        ways = []
        for value, part in before:
            if not _is_name(value):
                # A constant that the other side works out is left to `_by_cells`.
                ways.append([part, constants.get(value, FALSE)])
                continue
            ways += [[part, where, self._same_item(value, other)] for other, where in names]
        return self._circuit.any_of(map(self._circuit.all_of, ways))

    def _same_item(self, old: Value | None, new: Value | None) -> Lit:
        if _is_name(old) and _is_name(new):
            return self._so_far(_key(self._old, old), _key(self._new, new))
        for side, name, value in ((self._old, old, new), (self._new, new, old)):
            if _is_name(name):
                axis = self._network.axes[_key(side, name)]
                if value is None:
                    return -axis.present
                return axis.compares(Op.EQ, value) if canonical(value) in axis.position else FALSE
        return TRUE if old == new else FALSE

    def _same_sums(self, old: Model, new: Model, before: list[_Item], after: list[_Item]) -> Lit:
        circuit = self._circuit
        defaults = [part for _, part in (*before[len(old.rules) :], *after[len(new.rules) :])]
        first = self._ties.points.get(self._old.key[old.name])
        second = self._ties.points.get(self._new.key[new.name])
        if first is None or second is None:
            # Rounding depends on the order, so the same terms must be added in the same order.
            added = (before[: len(old.rules)], after[: len(new.rules)])
            terms = self._same_lists(*([item for item in own if item[0] != 0] for own in added))
            same = circuit.all_of([terms, self._same_item(old.start_value, new.start_value)])
        else:
            # The terms that both have cancel out, which spares the solver most of the adders.
            own, other = Counter(first.weighed), Counter(second.weighed)
            least = min(first.least, second.least)
            same = circuit.equal(
                circuit.total([(first.least - least, TRUE), *(own - other).elements()]),
                circuit.total([(second.least - least, TRUE), *(other - own).elements()]),
            )
        return circuit.all_of([same, -circuit.any_of(defaults)])

    def _same_lists(self, before: Sequence[_Item], after: Sequence[_Item]) -> Lit:
        """The items that have a part are the same, in the same order."""
        circuit = self._circuit
        old, new = ([item for item in own if item[1] != FALSE] for own in (before, after))
        for end in (-1, 0):
            while old and new and old[end][1] == new[end][1]:
                if self._same_item(old[end][0], new[end][0]) != TRUE:
                    break
                del old[end], new[end]
        if len(old) * len(new) > _MOST_PAIRS:
            return FALSE
        # The j-th says that the old items from here on make the same list as the new from j on.
        rest = [circuit.all_of(-part for _, part in new[j:]) for j in range(len(new) + 1)]
        for value, part in reversed(old):
            found = [circuit.all_of([-part, rest[-1]])]
            for j, (other, where) in reversed(list(enumerate(new))):
                matched = circuit.all_of([self._same_item(value, other), rest[j + 1]])
                found.append(
                    circuit.choice(part, circuit.choice(where, matched, found[-1]), rest[j])
                )
            rest = found[::-1]
        return rest[0]


class _Itself:
    """Stands for the value of a name, among constants that may be spelt like it."""

    def __init__(self, name: str) -> None:
        self.name = name


def _is_name(value: object) -> bool:
    return isinstance(value, Inline | _Itself)


def _key(side: Side, name: object) -> Key:
    assert isinstance(name, Inline | _Itself)
    return side.key[name.name if isinstance(name, _Itself) else name]


def _wording(step: Let | Model) -> object:
    """What decides a step's values, with names as they are written."""
    if isinstance(step, Let):
        return step.definition
    conditions = step.similarities if step.policy.is_graded else step.conditions
    outcomes = [replace(own, counts=()) for own in step.outcomes]
    return step.policy, step.target, step.start_value, conditions, outcomes, step.uses

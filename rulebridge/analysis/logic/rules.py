"""What a model's rules do, as gates over a `Space`. Distances have no such form."""

from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from itertools import accumulate

from rulebridge.analysis.logic.circuit import FALSE, TRUE, Bits, Lit, constant
from rulebridge.analysis.logic.space import Space
from rulebridge.model import FIRST, VOTE, CrispPolicy, Model, Policy, Value


class Logic:
    """This suits any crisp policy. A subclass asks the same with fewer gates, and can ask more."""

    def __init__(self, space: Space, model: Model) -> None:
        assert isinstance(model.policy_in_effect, CrispPolicy)
        self.policy = model.policy_in_effect
        self.space, self.circuit, self.model = space, space.circuit, model
        self.fires = [space.holds(condition) for condition in model.conditions]
        #: An answer is a number: 0 for none, and else the class's place.
        self.code = {label: constant(i) for i, label in enumerate(model.target.classes, start=1)}
        self.fallback = [] if model.default is None else self.code[model.default.label]

    @cached_property
    def answer(self) -> Bits:
        return self.policy.answer_gates(self, self.fires)

    def answers(self, label: Value | None) -> Lit:
        """None stands for no answer."""
        if label is not None and label not in self.code:
            return FALSE
        return self.circuit.equal(self.answer, [] if label is None else self.code[label])

    def matters(self, position: int, fires: bool) -> list[Lit]:
        """The rule fires or not, as said, and the opposite would change the answer."""
        own = self.fires[position] if fires else -self.fires[position]
        opposite = list(self.fires)
        opposite[position] = FALSE if fires else TRUE
        return [own, -self.circuit.equal(self.policy.answer_gates(self, opposite), self.answer)]


class ListLogic(Logic):
    @cached_property
    def reaches(self) -> list[Lit]:
        """For each rule, and last for the default: no earlier rule fires."""
        return list(
            accumulate(
                self.fires, lambda so_far, f: self.circuit.all_of([so_far, -f]), initial=TRUE
            )
        )

    @cached_property
    def answer_from(self) -> list[Bits]:
        """For each rule, and last for the default: the answer if the earlier rules were gone."""
        return FIRST.tail_gates(self, self.fires)

    def decides(self, position: int) -> Lit:
        """The position after the rules is that of the default."""
        return self.circuit.all_of([self.reaches[position], *self.fires[position : position + 1]])

    def differs(self, start: int, label: Value) -> Lit:
        """The rules from `start` on would not answer `label`."""
        return -self.circuit.equal(self.answer_from[start], self.code[label])

    def matters(self, position: int, fires: bool) -> list[Lit]:
        own = self.fires[position] if fires else -self.fires[position]
        label = self.model.rules[position].label
        return [own, self.reaches[position], self.differs(position + 1, label)]

    def moved_up(self, position: int, steps: int) -> list[Lit]:
        """The answer would change if the rule stood so many places higher."""
        overruled = [self.fires[position], self.differs(0, self.model.rules[position].label)]
        return [*overruled, -self.reaches[position], self.reaches[position - steps]]

    def moved_down(self, position: int, steps: int) -> list[Lit]:
        passed = self.fires[position + 1 : position + 1 + steps]
        return [*self.matters(position, True), self.circuit.witness(passed)]


class VoteLogic(Logic):
    def __init__(self, space: Space, model: Model) -> None:
        super().__init__(space, model)
        self.votes = Counter(
            (rule.label, rule.weight, fires)
            for rule, fires in zip(model.rules, self.fires, strict=True)
        )
        #: Votes that another model has too. They are added up apart, so that the two share gates.
        self.shared: Counter[tuple[Value, int, Lit]] = Counter()

    @cached_property
    def totals(self) -> dict[Value, Bits]:
        shared, own = (
            VOTE.total_gates(self, list(votes.elements()))
            for votes in (self.shared, self.votes - self.shared)
        )
        return {label: self.circuit.add(shared[label], own[label]) for label in self.code}

    @cached_property
    def _outcome(self) -> tuple[Bits, Bits]:
        return VOTE.winner_gates(self, self.totals)

    @cached_property
    def answer(self) -> Bits:
        return self._outcome[0]

    def decides(self, position: int) -> Lit:
        """The winning class is credited to its heaviest rule that fires, the earliest on a tie."""
        rules, fires = self.model.rules, self.fires
        if position == len(rules):
            return -self.circuit.any_of(fires)
        own = rules[position]
        ahead = (
            fires[other]
            for other, rule in enumerate(rules)
            if rule.label == own.label and (rule.weight, -other) > (own.weight, -position)
        )
        wins = [fires[position], self.answers(own.label), -self.circuit.any_of(ahead)]
        return self.circuit.all_of(wins)

    def leads(self, label: Value) -> Lit:
        """The class has votes, and none has more."""
        _, highest = self._outcome
        equal = self.circuit.equal(self.totals[label], highest)
        return self.circuit.all_of([equal, self.circuit.any_of(highest)])

    def matters(self, position: int, fires: bool) -> list[Lit]:
        rule, sign = self.model.rules[position], 1 if fires else -1
        return [sign * self.fires[position], *self.swings({rule.label: -sign * rule.weight})]

    def swings(self, changes: Mapping[Value, int]) -> list[Lit]:
        """These changes to the totals, none of which may fall below 0, would change the answer."""
        shifts, changed = self._shifted
        return [changed] + [
            digit if changes.get(label, 0) >> place & 1 else -digit
            for label, shift in shifts.items()
            for place, digit in enumerate(shift)
        ]

    @cached_property
    def _shifted(self) -> tuple[dict[Value, Bits], Lit]:
        """A second count, with a free number in two's complement added to each total."""
        circuit, width = self.circuit, sum(r.weight for r in self.model.rules).bit_length() + 1
        shifts = {label: [circuit.variable() for _ in range(width)] for label in self.code}
        totals = {c: circuit.add(self.totals[c], shift)[:width] for c, shift in shifts.items()}
        return shifts, -circuit.equal(VOTE.winner_gates(self, totals)[0], self.answer)


_SPECIALISED: Mapping[Policy, type[Logic]] = {FIRST: ListLogic, VOTE: VoteLogic}


def logic_of(space: Space, model: Model) -> Logic:
    """For any model but one with graded rules."""
    return _SPECIALISED.get(model.policy_in_effect, Logic)(space, model)

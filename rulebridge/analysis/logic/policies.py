"""What a model answers, as gates over a `Space`. Distances have no such form."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from itertools import accumulate

from rulebridge.analysis.logic.circuit import FALSE, TRUE, Bits, Lit, constant
from rulebridge.analysis.logic.space import Space
from rulebridge.model import Model, Policy, Value


class _Rules(ABC):
    def __init__(self, space: Space, model: Model) -> None:
        self.space, self.formula, self.model = space, space.formula, model
        self.fires = [space.holds(condition) for condition in model.conditions]
        #: An answer is a number: 0 for none, and else the class's place.
        self.code = {label: constant(i) for i, label in enumerate(model.target.classes, start=1)}
        self.fallback = [] if model.default is None else self.code[model.default.label]

    @property
    @abstractmethod
    def answer(self) -> Bits: ...

    def answers(self, label: Value | None) -> Lit:
        """None stands for no answer."""
        if label is not None and label not in self.code:
            return FALSE
        return self.formula.equal(self.answer, [] if label is None else self.code[label])


class First(_Rules):
    @cached_property
    def reaches(self) -> list[Lit]:
        """For each rule, and last for the default: no earlier rule fires."""
        return list(
            accumulate(
                self.fires, lambda so_far, f: self.formula.all_of([so_far, -f]), initial=TRUE
            )
        )

    @cached_property
    def answer_from(self) -> list[Bits]:
        """For each rule, and last for the default: the answer if the earlier rules were gone."""
        answers = [self.fallback]
        for rule, fires in zip(reversed(self.model.rules), reversed(self.fires), strict=True):
            answers.append(self.formula.either(fires, self.code[rule.label], answers[-1]))
        return answers[::-1]

    @property
    def answer(self) -> Bits:
        return self.answer_from[0]

    def decides(self, position: int) -> Lit:
        """The position after the rules is that of the default."""
        return self.formula.all_of([self.reaches[position], *self.fires[position : position + 1]])

    def differs(self, start: int, label: Value) -> Lit:
        """The rules from `start` on would not answer `label`."""
        return -self.formula.equal(self.answer_from[start], self.code[label])

    def matters(self, position: int, fires: bool) -> list[Lit]:
        """The rule fires or not, as said, and the opposite would change the answer."""
        own = self.fires[position] if fires else -self.fires[position]
        label = self.model.rules[position].label
        return [own, self.reaches[position], self.differs(position + 1, label)]

    def moved_up(self, position: int, steps: int) -> list[Lit]:
        """The answer would change if the rule stood so many places higher."""
        overruled = [self.fires[position], self.differs(0, self.model.rules[position].label)]
        return [*overruled, -self.reaches[position], self.reaches[position - steps]]

    def moved_down(self, position: int, steps: int) -> list[Lit]:
        passed = self.fires[position + 1 : position + 1 + steps]
        return [*self.matters(position, True), self.formula.witness(passed)]


class Vote(_Rules):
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
        parts = [list(votes.elements()) for votes in (self.shared, self.votes - self.shared)]
        return {
            label: self.formula.add(
                *(self.formula.total(v[1:] for v in part if v[0] == label) for part in parts)
            )
            for label in self.code
        }

    @cached_property
    def _outcome(self) -> tuple[Bits, Bits]:
        return self._winner(self.totals)

    @property
    def answer(self) -> Bits:
        return self._outcome[0]

    def leads(self, label: Value) -> Lit:
        """The class has votes, and none has more."""
        _, highest = self._outcome
        equal = self.formula.equal(self.totals[label], highest)
        return self.formula.all_of([equal, self.formula.any_of(highest)])

    def matters(self, position: int, fires: bool) -> list[Lit]:
        """The rule fires or not, as said, and the opposite would change the answer."""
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
        formula, width = self.formula, sum(r.weight for r in self.model.rules).bit_length() + 1
        shifts = {label: [formula.variable() for _ in range(width)] for label in self.code}
        totals = {c: formula.add(self.totals[c], shift)[:width] for c, shift in shifts.items()}
        return shifts, -formula.equal(self._winner(totals)[0], self.answer)

    def _winner(self, totals: Mapping[Value, Bits]) -> tuple[Bits, Bits]:
        """The answer, and the highest total."""
        answer, highest = self.fallback, [FALSE]
        for label, total in totals.items():
            ahead = self.formula.greater(total, highest)
            answer = self.formula.either(ahead, self.code[label], answer)
            highest = self.formula.either(ahead, total, highest)
        return answer, highest


def logic_of(space: Space, model: Model) -> First | Vote:
    """For any model but one with rules under `policy closest`."""
    return (Vote if model.policy is Policy.VOTE else First)(space, model)

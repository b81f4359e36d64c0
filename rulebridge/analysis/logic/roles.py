"""The part that each rule has in a decision's results, be they classes, numbers or lists."""

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

from rulebridge.analysis.logic.circuit import FALSE, TRUE, Lit
from rulebridge.analysis.logic.rules import ListLogic, Logic, VoteLogic, logic_of
from rulebridge.analysis.logic.space import Space
from rulebridge.model import FIRST, SUM, Default, Inline, Model, Outputs, Rule, Target, Value


def effect_of(outcome: Rule | Default) -> tuple[Value, Outputs]:
    """All that an outcome gives."""
    return outcome.label, tuple(sorted(outcome.outputs, key=lambda output: output[0]))


def gives_only_a_class(decision: Model) -> bool:
    return decision.picks_a_class and not decision.outputs


def adds_up_exactly(terms: Iterable[Value | None]) -> bool:
    """Whether they are whole numbers, and so small that doubles add them without rounding."""
    sizes = [abs(float(term)) if isinstance(term, int | float) else math.nan for term in terms]
    return sum(sizes) < 2**53 and all(size.is_integer() for size in sizes)


def as_classifier(decision: Model) -> Model:
    """A list of rules with a class for each distinct effect, so that what suits classes suits it.

    The class is the position of the first outcome that has the effect.
    """
    if gives_only_a_class(decision) or decision.policy_in_effect is not FIRST:
        return decision
    classes: dict[object, int] = {}
    labels = [classes.setdefault(effect_of(own), p) for p, own in enumerate(decision.outcomes)]
    rules = zip(decision.rules, labels, strict=False)
    return replace(
        decision,
        target=Target(decision.name, tuple(classes.values())),
        rules=tuple(replace(rule, label=label, outputs=()) for rule, label in rules),
        default=decision.default and replace(decision.default, label=labels[-1], outputs=()),
        outputs=(),
    )


def with_effects(classifier: Model, decision: Model) -> Model:
    """The reverse of `as_classifier(decision)`, for rules that have been revised since."""
    if classifier.target == decision.target and classifier.outputs == decision.outputs:
        return classifier
    outcomes = dict[Value, Rule | Default](enumerate(decision.outcomes))

    def effect(own: Rule | Default) -> dict[str, object]:
        return {"label": outcomes[own.label].label, "outputs": outcomes[own.label].outputs}

    default = classifier.default
    return replace(
        decision,
        rules=tuple(replace(rule, **effect(rule)) for rule in classifier.rules),  # type: ignore[arg-type]
        default=default and replace(default, **effect(default)),  # type: ignore[arg-type]
    )


class Roles:
    """For a flat model under any policy but a graded one."""

    def __init__(self, space: Space, decision: Model) -> None:
        self.space, self.circuit, self.model = space, space.circuit, decision
        self.fires = [space.holds(condition) for condition in decision.conditions]
        #: What picks the deciding rule, if a single one decides.
        self.logic: Logic | None = None
        if not decision.policy.is_collecting:
            self.logic = logic_of(space, as_classifier(decision))

    @cached_property
    def parts(self) -> list[Lit]:
        """For each outcome: it has a part in the results."""
        outcomes = range(len(self.model.outcomes))
        if isinstance(self.logic, ListLogic | VoteLogic):
            return [self.logic.decides(position) for position in outcomes]
        return [*self.fires, -self.circuit.any_of(self.fires)][: len(outcomes)]

    def ways_to_matter(self, position: int) -> list[list[Lit]]:
        """Deleting the rule can change a result only on a row where one of these holds."""
        if self.logic is None:
            return [[self._adds_something(position)]]
        ways = [self.logic.matters(position, True)]
        if self.logic.model.outputs:
            ways.append([self.parts[position], self._heir_differs(position)])
        return ways

    def _adds_something(self, position: int) -> Lit:
        model, circuit = self.model, self.circuit
        rule, default = model.rules[position], model.default
        matters_alone = matters_beside_others = model.policy is not SUM or rule.label != 0
        if default is not None and model.policy is SUM:
            start, term = model.start_value, rule.label
            is_known = not isinstance(start, Inline) and not isinstance(term, Inline)
            matters_alone = not is_known or float(start) + float(term) != default.label  # type: ignore[arg-type]
        elif default is not None:
            matters_alone = effect_of(rule) != effect_of(default)
        if matters_alone == matters_beside_others:
            return self.fires[position] if matters_alone else FALSE
        others = circuit.any_of(own for p, own in enumerate(self.fires) if p != position)
        return circuit.all_of([self.fires[position], -others if matters_alone else others])

    def _heir_differs(self, position: int) -> Lit:
        """Under `vote`: the next outcome in line for the rule's class gives other outputs."""
        rules, default = self.model.rules, self.model.default
        own = effect_of(rules[position])
        differs = FALSE if default is not None and effect_of(default) == own else TRUE
        for other in sorted(range(len(rules)), key=lambda p: (rules[p].weight, -p)):
            if other != position and rules[other].label == rules[position].label:
                its = FALSE if effect_of(rules[other]) == own else TRUE
                differs = self.circuit.choice(self.fires[other], its, differs)
        return differs

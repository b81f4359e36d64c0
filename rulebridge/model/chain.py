"""A rule base as steps in the order of evaluation, in which every name has one meaning."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from graphlib import TopologicalSorter

from rulebridge.model import fingerprints
from rulebridge.model.attributes import Attribute
from rulebridge.model.conditions import Condition, Not
from rulebridge.model.decision import Decision, Rule, Target
from rulebridge.model.derived import Inline, Let, written_names
from rulebridge.model.rule_base import Model, Step


class Shadowing(str):
    """The name of a decision that reads the column of its own name. It does not equal that name."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Shadowing) and str(self) == str(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = str.__hash__


class Chain:
    """What the evaluator, the exports and the analyses read.

    Names are keys here: two may be spelt alike and still differ, as an `Inline` or a `Shadowing`
    differs from a column. Whoever needs distinct identifiers must make one for each key.
    """

    def __init__(self, model: Model) -> None:
        self._model = model
        self._as_decisions: dict[str, Model] = {}
        written = _with_distinct_names([*model.steps, model.main])
        #: Each step after those that it uses. A decision is a flat model, and an `Inline` is a
        #: `Let` that stands before the first step that has it.
        self.steps: list[Let | Model] = []
        #: The columns, and all that the steps give.
        self.attribute: dict[str, Attribute] = dict(model.attribute)
        #: The step that gives each name, which no column has.
        self.giver: dict[str, Let | Model] = {}
        #: Each let, target and output, in the order of the file. These are what `decide` returns.
        giving = written[:-1] if model.is_only_formulas else written
        self.results = [given.name for step in giving for given in step.gives]
        for step in in_order(written):
            self._add(step)
        main = self.giver[written[-1].name]
        assert isinstance(main, Model)
        #: It need not be the last of `steps`, since other steps may use it.
        self.main = main

    @property
    def decisions(self) -> list[Model]:
        return [step for step in self.steps if isinstance(step, Model)]

    def key(self, name: str) -> str:
        """The key of the let, target or output that the file calls `name`."""
        return Shadowing(name) if Shadowing(name) in self.giver else name

    def before(self, names: Iterable[str]) -> list[Let | Model]:
        """The steps that give these names, and all that those use, in the order of evaluation."""
        needed = set(names)
        kept = []
        for step in reversed(self.steps):
            if any(given.name in needed for given in step.gives):
                kept.append(step)
                needed.update(step.uses)
        return kept[::-1]

    def inputs_of(self, names: Iterable[str]) -> list[str]:
        """The columns on which these names depend, in declared order."""
        names = list(names)
        used = {name for step in self.before(names) for name in step.uses}.union(names)
        return [name for name in self._model.attribute if name in used]

    def as_decision(self, let: Let) -> Model:
        """A `let` of a condition as two rules: one where it is true, and one where it is false."""
        assert isinstance(let.definition, Condition)
        if let.name not in self._as_decisions:
            rules = (Rule(let.definition, True), Rule(Not(let.definition), False))
            decision = Decision(Target(let.name, (True, False)), rules)
            self._as_decisions[let.name] = self._flat(decision)
        return self._as_decisions[let.name]

    def _flat(self, decision: Decision) -> Model:
        return Model.of(
            decision,
            attributes=tuple(self.attribute[name] for name in decision.uses),
            quoted_words=self._model.needs_quotes,
        )

    def _add(self, step: Step) -> None:
        for name in step.uses:
            if isinstance(name, Inline) and name not in self.attribute:
                self._add(name.as_let)
        added = step if isinstance(step, Let) else self._flat(step)
        self.steps.append(added)
        for given, fingerprint in zip(added.gives, self._fingerprints(added), strict=True):
            self.attribute[given.name] = replace(given, fingerprint=fingerprint)
            self.giver[given.name] = added

    def _fingerprints(self, step: Let | Model) -> list[str]:
        if isinstance(step, Model):
            return fingerprints.of_decision(step)
        if isinstance(step.definition, Condition):
            return fingerprints.of_decision(self.as_decision(step))
        return [fingerprints.of_formula(step.definition, self.attribute)]


def in_order(steps: list[Step]) -> list[Step]:
    """Each step after those that it uses, and otherwise as given. A cycle is a `CycleError`."""
    by_name = {step.name: step for step in steps}
    needs = needs_of(steps)
    TopologicalSorter(needs).prepare()
    ordered: dict[str, Step] = {}
    waiting = list(reversed(by_name))
    while waiting:
        if lacking := [name for name in needs[waiting[-1]] if name not in ordered]:
            waiting += reversed(lacking)
        else:
            name = waiting.pop()
            ordered.setdefault(name, by_name[name])
    return list(ordered.values())


def needs_of(steps: list[Step]) -> Mapping[str, list[str]]:
    """For each step, the steps whose results it uses. A decision's own name is a column to it."""
    giver = {given.name: step.name for step in steps for given in step.gives}
    return {
        step.name: [
            giver[name]
            for name in written_names(step.uses)
            if name in giver and (isinstance(step, Let) or name != step.name)
        ]
        for step in steps
    }


def _with_distinct_names(steps: list[Step]) -> list[Step]:
    shadowing: dict[str, str] = {
        step.name: Shadowing(step.name) for step in steps if step.name in written_names(step.uses)
    }
    if not shadowing:
        return steps
    distinct = []
    for step in steps:
        renamed = step.renamed({name: key for name, key in shadowing.items() if name != step.name})
        if isinstance(renamed, Decision) and step.name in shadowing:
            renamed = replace(renamed, target=replace(renamed.target, name=shadowing[step.name]))
        distinct.append(renamed)
    return distinct

"""A revised list, and the rules that keep its `expect` lines true."""

from dataclasses import dataclass, replace

from rulebridge.analysis.logic.contrast import Place
from rulebridge.model import (
    Attribute,
    Comments,
    Compare,
    Condition,
    Default,
    Expectation,
    Missing,
    Model,
    OneOf,
    Op,
    Rule,
    Value,
    all_of,
)
from rulebridge.runtime import Decisions
from rulebridge.runtime.gains import Slot

_WHY = Comments(("keeps an `expect` line true",))


@dataclass(frozen=True)
class Revision:
    """Rules, each with its position among the old ones if it has one, and the default class."""

    slots: tuple[Slot, ...]
    default: Value | None

    @classmethod
    def of(cls, model: Model) -> "Revision":
        return cls(tuple(Slot(rule, p) for p, rule in enumerate(model.rules)), model.default_label)

    @property
    def rules(self) -> list[Rule]:
        return [slot.rule for slot in self.slots]

    def applied_to(self, old: Model) -> Model:
        default = None
        if self.default is not None:
            default = replace(old.default or Default(self.default), label=self.default)
        return replace(old, rules=tuple(self.rules), default=default)


def with_expectations_kept(old: Model, revision: Revision) -> Revision:
    """Add a rule for each `expect` line that the revision breaks. If none can, change nothing.

    The rule covers all rows with the line's values or, if that would do harm, just its one row.
    """
    rows = [dict(expectation.row) for expectation in old.expectations]

    def holding(model: Model) -> set[int]:
        answers = Decisions.of_rows(model, rows).answers()
        return {i for i, answer in enumerate(answers) if answer == old.expectations[i].label}

    promised = holding(old)
    while broken := promised - holding(revision.applied_to(old)):
        index = min(broken, key=lambda i: (len(rows[i]), i))
        expectation, rules, new = old.expectations[index], revision.rules, revision.applied_to(old)
        assert expectation.label is not None
        at = int(Decisions.of_rows(new, rows).positions[index])
        against = sum(rule.weight for rule in rules if rule.label != expectation.label)
        weight = 1 + against if old.policy.is_weighted else 1
        wanted = (promised - broken) | {index}
        for condition in _covering(expectation, new, old):
            rule = Rule(condition, expectation.label, comments=_WHY, weight=weight)
            slots = (*revision.slots[:at], Slot(rule, None), *revision.slots[at:])
            fixed = replace(revision, slots=slots)
            holds = wanted <= holding(fixed.applied_to(old))
            if holds and Place(old, rules[:at], rules[at:]).spares_locks(None, rule):
                revision = fixed
                break
        else:
            return Revision.of(old)
    return revision


def _covering(expectation: Expectation, new: Model, old: Model) -> list[Condition]:
    """A condition on the values that the line gives, and one that wants all others missing too."""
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

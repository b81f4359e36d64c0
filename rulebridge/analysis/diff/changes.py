"""What was edited, step by step, whatever that does to the answers."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from rulebridge.analysis.diff.rule_changes import RuleChange, rule_changes
from rulebridge.analysis.logic.chain import flat_decision
from rulebridge.language.printer import Statement, print_statement
from rulebridge.model import Decision, Inline, Kind, Let, Model, Start, Step
from rulebridge.model.chain import in_order
from rulebridge.model.derived import renamed_inline

__all__ = ["RuleChange", "changes"]


def changes(old: Model, new: Model) -> list[RuleChange]:
    """Declarations come first, then the steps in their new order, and then those that are gone."""
    found = list(_changed_columns(old, new))
    declared, several = bool(found), len(old.decisions) + len(new.decisions) > 2
    earlier = _earlier_steps(old, new)
    names = {step.name: name for name, step in earlier.items() if step.name != name}
    for step in (*new.steps, new.main):
        if (before := earlier.get(step.name)) is None:
            found += _whole("added", step, new)
            continue
        texts = _heading(before, old), _heading(step, new)
        if before.name != step.name and (old.steps or new.steps):
            found.append(RuleChange("renamed", step.name, *texts))
        if isinstance(before, Decision) and isinstance(step, Decision):
            flats = flat_decision(old, before.name), flat_decision(new, step.name)
            renamed = _renamed(flats[0], names if old.steps else {})
            own = list(_changed_settings(*flats, renamed))
            own += rule_changes(*flats, renamed, declared=declared or bool(own))
            found += (replace(change, decision=step.name if several else None) for change in own)
        elif before.name == step.name and before.renamed(names) != step:
            found.append(RuleChange("changed", step.name, *texts))
    kept = {step.name for step in earlier.values()}
    for step in (*old.steps, old.main):
        found += _whole("removed", step, old) if step.name not in kept else ()
    return found


def _earlier_steps(old: Model, new: Model) -> dict[str, Step]:
    """For the name of each new step, the old one that it stands for, if there is one."""
    before: dict[str, Step] = {step.name: step for step in in_order([*old.steps, old.main])}
    after: dict[str, Step] = {step.name: step for step in (*new.steps, new.main)}
    same = [name for name in after if type(before.get(name)) is type(after[name])]
    earlier = {name: before.pop(name) for name in same}
    if new.name not in earlier and old.name in before:
        earlier[new.name] = before.pop(old.name)
    names: dict[str, str] = {}
    for step in before.values():
        for other in after.values():
            if other.name not in earlier and _is_renamed(step.renamed(names), old, other, new):
                earlier[other.name], names[step.name] = step, other.name
                break
    return earlier


def _is_renamed(step: Step, old: Model, other: Step, new: Model) -> bool:
    """Whether two steps work out the same, or are written alike."""
    if isinstance(step, Let) and isinstance(other, Let):
        is_alike = step.definition == other.definition
    elif isinstance(step, Decision) and isinstance(other, Decision):
        is_alike = step.outcomes == other.outcomes
    else:
        return False
    first, second = (m.chain.attribute[m.chain.key(s.name)] for m, s in ((old, step), (new, other)))
    return is_alike or first.fingerprint == second.fingerprint


def _renamed(flat: Model, names: Mapping[str, str]) -> Model:
    def rename(name: str) -> str:
        return renamed_inline(name, names) if isinstance(name, Inline) else names.get(name, name)

    if not names:
        return flat
    attributes = tuple(replace(own, name=rename(own.name)) for own in flat.attributes)
    return replace(flat.renamed(names), attributes=attributes)


def _heading(step: Step, model: Model) -> str:
    return print_statement(step if isinstance(step, Let) else step.target, model)


def _whole(kind: str, step: Step, model: Model) -> Iterator[RuleChange]:
    """A step that only one side has, with each of its rules."""
    lines: list[tuple[str, str, str | None]] = [(step.name, _heading(step, model), None)]
    if isinstance(step, Decision):
        for name, outcome in zip(step.names, step.outcomes, strict=True):
            lines.append((name, print_statement(replace(outcome, counts=()), model), step.name))
    for name, text, decision in lines:
        old, new = (None, text) if kind == "added" else (text, None)
        yield RuleChange(kind, name, old, new, decision)


def _changed_columns(old: Model, new: Model) -> Iterator[RuleChange]:
    """An order of levels or a range, which can change an answer, and a question."""
    for name in (name for name in old.inputs if name in new.inputs):
        first, second = old.attribute[name], new.attribute[name]
        both_ordered = first.kind is second.kind is Kind.ORDERED
        matters = both_ordered or (first.range and second.range)
        if (matters and first != second) or first.question != second.question:
            yield RuleChange(
                "changed", name, print_statement(first, new), print_statement(second, new)
            )


def _changed_settings(old: Model, new: Model, renamed: Model) -> Iterator[RuleChange]:
    before, after, comparable = _settings(old), _settings(new), _settings(renamed)
    targets = old.target, new.target
    # Classes come and go with the rules that give them, so only their order and type are listed.
    has_order = all(own.kind is Kind.ORDERED for own in targets)
    if old.target.is_number != new.target.is_number or (
        has_order and old.target.classes != new.target.classes
    ):
        yield RuleChange("changed", "target", _heading(old, old), _heading(new, new))
    for key in {**after, **before}:
        if comparable.get(key) != after.get(key):
            first, second = (
                print_statement(own[key], model) if key in own else None
                for own, model in ((before, old), (after, new))
            )
            kind = "changed" if first and second else "added" if second else "removed"
            yield RuleChange(kind, key[-1], first, second)


def _settings(decision: Decision) -> dict[tuple[str, ...], Statement]:
    settings: dict[tuple[str, ...], Statement] = {("policy",): decision.policy}
    if decision.start not in (None, Start(0)):
        settings["start",] = Start(decision.start_value)
    if decision.probability is not None:
        settings["probability",] = decision.probability
    return settings | {("output", output.name): output for output in decision.outputs}

"""Which rules were added, removed, changed or moved, whatever that does to the answers."""

from collections import defaultdict
from dataclasses import dataclass, replace
from difflib import SequenceMatcher

from rulebridge.language.printer import print_statement
from rulebridge.model import Between, Default, Kind, Model, Rule, conjuncts, tests_in


@dataclass(frozen=True)
class Change:
    #: "added", "removed", "changed" or "moved".
    kind: str
    #: The rule's name (the new one, unless it was removed), or an attribute's.
    rule: str
    #: Its text, without counts.
    old: str | None
    new: str | None

    def __str__(self) -> str:
        lines = [f"{self.kind} {self.rule}"]
        if self.kind == "moved":
            return f"{lines[0]}: {self.new}"
        lines += [f"  {sign} {text}" for sign, text in (("-", self.old), ("+", self.new)) if text]
        return "\n".join(lines)


def changes(old: Model, new: Model) -> list[Change]:
    """A rule is the same if its normal form is, so spelling, names and counts play no part."""
    before, after = outcome_keys(old), outcome_keys(new)
    steps = [
        s
        for s in SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
        if s[0] != "equal"
    ]
    gone: dict[object, list[int]] = defaultdict(list)
    for position in (p for _, start, stop, _, _ in steps for p in range(start, stop)):
        gone[before[position]].append(position)
    moved = {
        p: gone[after[p]].pop(0)
        for *_, start, stop in steps
        for p in range(start, stop)
        if gone[after[p]]
    }
    found = []
    if old.policy is not new.policy:
        found.append(Change("changed", "policy", f"policy {old.policy}", f"policy {new.policy}"))
    for name in (name for name in old.tested if name in new.tested):
        first, second = old.attribute[name], new.attribute[name]
        both_ordered = first.kind is second.kind is Kind.ORDERED
        if (both_ordered or (first.range and second.range)) and first != second:
            found.append(
                Change("changed", name, *(print_statement(a, new) for a in (first, second)))
            )
    for _, old_start, old_stop, start, stop in steps:
        left = [p for p in range(old_start, old_stop) if p in gone[before[p]]]
        for position in range(start, stop):
            name, text = new.names[position], _text(new, position)
            if position in moved:
                found.append(Change("moved", name, _text(old, moved[position]), text))
                continue
            own = new.outcomes[position]
            earlier = next((p for p in left if _akin(old.outcomes[p], own)), None)
            if earlier is None:
                found.append(Change("added", name, None, text))
            else:
                left.remove(earlier)
                declared = bool(found) and _text(old, earlier) == text  # only a declaration differs
                found += [] if declared else [Change("changed", name, _text(old, earlier), text)]
        found += [Change("removed", old.names[p], _text(old, p), None) for p in left]
    return found


def outcome_keys(model: Model) -> list[object]:
    keys: list[object] = []
    for position, rule in enumerate(model.rules):
        form: object
        if model.policy.is_graded:
            form = model.similarities[position]
        else:
            condition = model.conditions[position]
            parts = conjuncts(condition)
            form = frozenset(s for p in parts for s in (p.sides if isinstance(p, Between) else [p]))
        keys.append((form, rule.label, rule.weight))
    return keys + ([model.default.label] if model.default else [])


def _akin(old: Rule | Default, new: Rule | Default) -> bool:
    if isinstance(old, Default) or isinstance(new, Default):
        return type(old) is type(new)
    if old.name and new.name:
        return old.name == new.name
    before, after = ({test.attribute for test in tests_in(r.condition)} for r in (old, new))
    return before == after or (old.label == new.label and bool(before & after))


def _text(model: Model, position: int) -> str:
    return print_statement(replace(model.outcomes[position], counts=()), model)

"""Which rules of a decision were added, removed, changed or moved."""

from collections import defaultdict
from dataclasses import dataclass, replace
from difflib import SequenceMatcher

from rulebridge.analysis.logic.roles import effect_of
from rulebridge.language.printer import print_statement
from rulebridge.model import Between, Default, Model, Rule, conjuncts, tests_in
from rulebridge.model.derived import written_names


@dataclass(frozen=True)
class RuleChange:
    #: "added", "removed", "changed", "moved" or, for a let or a decision, "renamed".
    kind: str
    #: The name of the rule, step, output or attribute (the new one, unless it was removed), or the
    #: keyword of a setting.
    rule: str
    #: Its text, without counts.
    old: str | None
    new: str | None
    #: The decision to which the line belongs, if either side has several.
    decision: str | None = None

    def __str__(self) -> str:
        lines = [f"{self.kind} {self.rule}" + (f" in {self.decision}" if self.decision else "")]
        if self.kind == "moved":
            return f"{lines[0]}: {self.new}"
        lines += [f"  {sign} {text}" for sign, text in (("-", self.old), ("+", self.new)) if text]
        return "\n".join(lines)


def rule_changes(old: Model, new: Model, renamed: Model, *, declared: bool) -> list[RuleChange]:
    """A rule is the same if its normal form is, so spelling, names and counts play no part.

    The models are flat, and `renamed` is `old` with the names that its steps now have. `declared`
    says that the change of some declaration is listed elsewhere.
    """
    before, after = outcome_keys(renamed), outcome_keys(new)
    opcodes = SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
    hunks = [(range(a, b), range(c, d)) for tag, a, b, c, d in opcodes if tag != "equal"]

    # A rule that leaves one hunk and turns up in another has moved.
    gone: dict[object, list[int]] = defaultdict(list)
    for old_positions, _ in hunks:
        for position in old_positions:
            gone[before[position]].append(position)
    moved_from = {}
    for _, new_positions in hunks:
        for position in new_positions:
            if gone[after[position]]:
                moved_from[position] = gone[after[position]].pop(0)

    found = []
    for old_positions, new_positions in hunks:
        left = [p for p in old_positions if p in gone[before[p]]]
        for position in new_positions:
            name, text = new.names[position], _text(new, position)
            if position in moved_from:
                found.append(RuleChange("moved", name, _text(old, moved_from[position]), text))
                continue
            outcome = new.outcomes[position]
            earlier = next((p for p in left if _looks_edited(renamed.outcomes[p], outcome)), None)
            if earlier is None:
                found.append(RuleChange("added", name, None, text))
                continue
            left.remove(earlier)
            # If the text is the same, the change is in a declaration, which is already listed.
            if not (declared or found) or _text(old, earlier) != text:
                found.append(RuleChange("changed", name, _text(old, earlier), text))
        found += [RuleChange("removed", old.names[p], _text(old, p), None) for p in left]
    return found


def outcome_keys(model: Model) -> list[object]:
    """For each outcome, what it has in common with one that says the same in other words."""
    keys: list[object] = []
    for position, rule in enumerate(model.rules):
        form: object
        if model.policy.is_graded:
            form = model.similarities[position]
        else:
            condition = model.conditions[position]
            parts = conjuncts(condition)
            form = frozenset(s for p in parts for s in (p.sides if isinstance(p, Between) else [p]))
        keys.append((form, effect_of(rule), rule.weight))
    return keys + ([effect_of(model.default)] if model.default else [])


def _looks_edited(old: Rule | Default, new: Rule | Default) -> bool:
    """Whether `new` is better shown as an edit of `old` than as another rule."""
    if isinstance(old, Default) or isinstance(new, Default):
        return type(old) is type(new)
    if old.name and new.name:
        return old.name == new.name
    tested = (tuple(test.attribute for test in tests_in(rule.condition)) for rule in (old, new))
    before, after = (set(written_names(names)) for names in tested)
    return before == after or (old.label == new.label and bool(before & after))


def _text(model: Model, position: int) -> str:
    return print_statement(replace(model.outcomes[position], counts=()), model)

"""The counts of simplified rules, as far as they follow from the old counts."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from rulebridge.analysis.logic import ListLogic, Space
from rulebridge.model import Counts, Model, Value


def inherited_counts(old: Model, new: Model, space: Space) -> Model:
    """Give a rule that takes over whole old rules the sum of their counts.

    A rule that takes only some rows of an old one gets no counts.
    """
    circuit, before, after = space.circuit, ListLogic(space, old), ListLogic(space, new)
    totals = [Counter[Value]() for _ in new.outcomes]
    unknown: set[int] = set()
    for position, outcome in enumerate(old.outcomes):
        heirs: list[int] = []
        while found := circuit.solve(
            [before.decides(position), *(-after.decides(h) for h in heirs)]
        ):
            heirs.append(sum(map(circuit.value, after.reaches)) - 1)
        if found is None:
            unknown.update(range(len(totals)))
        elif len(heirs) == 1:
            totals[heirs[0]].update(dict(outcome.counts))
        elif outcome.counts:
            unknown.update(heirs)

    changed = []
    for position, outcome in enumerate(new.outcomes):
        total = {} if position in unknown else totals[position]
        if total != dict(outcome.counts):
            counts = tuple((c, round(total[c], 3)) for c in new.target.classes if c in total)
            changed.append((position, counts))
    inherited = with_unlocked_counts(new, changed)
    if old.counted is None or old.has_stale_counts:
        # Sums of counts are no fresher than the counts were.
        return replace(inherited, counted=old.counted)
    return inherited


def with_unlocked_counts(model: Model, changed: Iterable[tuple[int, Counts]]) -> Model:
    """`changed` are all the counts that must change. Any that a lock keeps are left stale."""
    locked = {position for position, rule in enumerate(model.rules) if rule.locked}
    new = dict(changed)
    model = model.with_counts(each for each in new.items() if each[0] not in locked)
    if any(model.rules[position].counts for position in locked & new.keys()):
        return model
    return model.as_counted()

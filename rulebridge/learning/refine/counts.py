"""The counts of refined rules: which of the old ones still hold, and under what checksum."""

from collections.abc import Sequence
from dataclasses import replace

from rulebridge._support.diagnostics import listing, log, quote
from rulebridge.analysis.logic import ListLogic
from rulebridge.analysis.logic.contrast import Contrast
from rulebridge.analysis.logic.rules import VoteLogic
from rulebridge.model import Counts, Model, Rule
from rulebridge.model.rule_base import RECOUNT


def renewed(
    old: Model, new: Model, origins: Sequence[int | None], counts: Sequence[Counts]
) -> Model:
    """`new`, with the `counts` of the table at hand wherever its own may no longer hold.

    `origins` has each outcome's position in `old`. Counts are kept only if the old checksum vouches
    for them and the outcome decides the very same rows. A locked rule keeps its counts in any case,
    and then the checksum says that they are stale.
    """
    if new.outcomes == old.outcomes and not old.has_stale_counts:
        return new
    are_vouched = old.counted is not None and not old.has_stale_counts
    unchanged = _unchanged(old, new, origins)
    changes, doubtful = [], []
    for position, outcome in enumerate(new.outcomes):
        if position in unchanged and (are_vouched or not outcome.counts):
            continue
        if not (isinstance(outcome, Rule) and outcome.locked):
            changes.append((position, counts[position]))
        elif outcome.counts and dict(outcome.counts) != dict(counts[position]):
            doubtful.append(position)
    if not doubtful:
        return new.with_counts(changes).as_counted()
    if new.outcomes != old.outcomes:
        new = new.with_counts(changes)
    if old.counted is None and not unchanged.issuperset(doubtful):
        new = replace(new, counted=old.as_counted().counted)
    if new.has_stale_counts:
        names = listing(quote(new.names[position]) for position in doubtful)
        log.warning(f"the lock keeps the old counts of {names}; for probabilities, {RECOUNT}")
    return new


def _unchanged(old: Model, new: Model, origins: Sequence[int | None]) -> set[int]:
    """The outcomes that say what they did, and are proven to decide the same possible rows."""
    contrast = Contrast(old, new)
    circuit, (before, after) = contrast.circuit, contrast.sides
    assert isinstance(before, ListLogic | VoteLogic)
    assert isinstance(after, ListLogic | VoteLogic)
    positions = set()
    for position, origin in enumerate(origins):
        if origin is None or old.outcomes[origin] != new.outcomes[position]:
            continue
        same = circuit.equal([before.decides(origin)], [after.decides(position)])
        if circuit.possible([-same]) is False:
            positions.add(position)
    return positions

"""`simplify`: smaller rules with the same answers or, given a tolerance, nearly the same."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from rulebridge._support.diagnostics import RulebridgeError, log
from rulebridge._support.validation import require_share
from rulebridge.analysis.logic import ListLogic, Space, budget_for
from rulebridge.analysis.logic.contrast import Contrast
from rulebridge.analysis.simplify.pruning import Origins, Pruner
from rulebridge.analysis.simplify.reordering import reordered
from rulebridge.analysis.simplify.tolerance import within_tolerance
from rulebridge.model import CLOSEST, FIRST, VOTE, Counts, Model, Support, Value
from rulebridge.ruleset import RuleSet, model_of, revised
from rulebridge.runtime import evaluate
from rulebridge.tables.frames import Table, as_frame

#: A list is written afresh only if that leaves less than this share of its conditions.
_WORTH_REWRITING = 0.9
#: A list of up to so many rules is always pruned as it stands.
_SHORT_LIST = 50
#: Pruning seldom takes a list down by more than this factor.
_PRUNING_GAIN = 1.3
_SUPPORT = Support(policies=(FIRST, VOTE, CLOSEST))


def simplify(
    rules: RuleSet,
    data: Table | None = None,
    *,
    tolerance: float | None = None,
    target: str | None = None,
    effort: float = 1,
) -> RuleSet:
    """Smaller rules that are proven to give the same answer on every possible row.

    `data` renews the counts. With a `tolerance` such as 0.01, rules and conditions also go while
    the accuracy on `data` falls by no more than that. `locked` rules stay as they are.
    """
    old, budget = model_of(rules), 3 * budget_for(effort)
    _SUPPORT.require(old, "`simplify`")
    if tolerance is not None:
        require_share("tolerance", tolerance)
        if data is None:
            raise RulebridgeError("a tolerance needs data to measure accuracy on", "give that too")
    frame = None if data is None else as_frame(data, old)
    target = target or old.target.name
    if old.policy.is_graded and old.rules:
        log.warning("undecided: logic cannot reason about `policy closest`, so nothing was changed")
        return rules

    model, origins = _exactly(old, list(range(len(old.outcomes))), budget, count=frame is None)
    if frame is not None:
        if tolerance is not None:
            model, origins = within_tolerance(model, origins, frame, target, tolerance)
            model, origins = _exactly(model, origins, budget, count=False)
        model = with_unlocked_counts(model, evaluate(model, frame, target).renewed_counts(model))
    elif all(o.counts for o in old.outcomes) and not all(o.counts for o in model.outcomes):
        log.warning("rules that now decide other rows have no counts; `--data` would give them")
    return revised(rules, model, origins)


def _exactly(old: Model, origins: Origins, budget: int, *, count: bool) -> tuple[Model, Origins]:
    """Prune the rules, or write them afresh if that is much shorter. Prove the result."""
    pruner = Pruner(budget)
    has_experts_marks = any(rule.name or rule.locked or list(rule.comments) for rule in old.rules)
    lists = []
    if old.policy is FIRST and not has_experts_marks:
        lists = [each for each in reordered(old, Space(old)) if each.outcomes]
        lists.sort(key=lambda each: each.condition_count)
    shortest = lists[0].condition_count if lists else old.condition_count
    # Pruning a much longer list would take long, and not catch up.
    model, kept = old, origins
    if len(old.rules) <= _SHORT_LIST or old.condition_count <= 2 * shortest:
        model, kept = pruner.pruned(old, origins)
    limit = _WORTH_REWRITING * model.condition_count
    for fresh in lists:
        if fresh.condition_count > _PRUNING_GAIN * min(shortest, limit):
            break
        fresh_origins: Origins = [None] * len(fresh.outcomes)
        if fresh.default and old.default:
            fresh_origins[-1] = origins[-1]
        pruned, pruned_origins = pruner.pruned(fresh, fresh_origins)
        if pruned.condition_count < min(limit, model.condition_count):
            model, kept = pruned, pruned_origins
    if not pruner.decided:
        log.warning(
            "undecided: the search reached its limit, so more may be needless; raise `--effort`"
        )
    if model == old:
        return old, origins
    contrast = Contrast(old, model, budget)
    if (differ := contrast.circuit.possible([contrast.differ])) is None:
        log.warning("undecided: the result could not be proven equivalent, so nothing was changed")
        return old, origins
    assert not differ, "each step was proven to change no answer"
    if count and old.policy is FIRST and any(outcome.counts for outcome in old.outcomes):
        model = inherited_counts(old, model, contrast.space)
    return model, kept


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

"""`rulebridge.simplify`."""

from rulebridge._support.diagnostics import RulebridgeError, log
from rulebridge._support.validation import require_share
from rulebridge.analysis.logic import Space, budget_for
from rulebridge.analysis.logic.contrast import Contrast
from rulebridge.analysis.simplify.counts import inherited_counts, with_unlocked_counts
from rulebridge.analysis.simplify.pruning import Origins, Pruner
from rulebridge.analysis.simplify.reordering import relisted
from rulebridge.analysis.simplify.tolerance import traded
from rulebridge.model import CLOSEST, FIRST, VOTE, Model, Support
from rulebridge.ruleset import RuleSet, model_of, revised
from rulebridge.runtime import evaluate
from rulebridge.tables.frames import Table, as_frame

#: A list is written afresh only if that leaves less than this share of its conditions.
_WORTH_RELISTING = 0.9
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
            model, origins = _exactly(
                *traded(model, origins, frame, target, tolerance), budget, count=False
            )
        model = with_unlocked_counts(model, evaluate(model, frame, target).renewed_counts(model))
    elif all(o.counts for o in old.outcomes) and not all(o.counts for o in model.outcomes):
        log.warning("rules that now decide other rows have no counts; `--data` would give them")
    return revised(rules, model, origins)


def _exactly(old: Model, origins: Origins, budget: int, *, count: bool) -> tuple[Model, Origins]:
    pruner, plain = Pruner(budget), not any(r.name or r.locked or [*r.comments] for r in old.rules)
    lists = relisted(old, Space(old)) if plain and old.policy is FIRST else []
    lists = sorted((each for each in lists if each.outcomes), key=lambda each: each.condition_count)
    shortest = lists[0].condition_count if lists else old.condition_count
    # Pruning a much longer list would take long, and not catch up.
    model, kept = old, origins
    if len(old.rules) <= 50 or old.condition_count <= 2 * shortest:
        model, kept = pruner.pruned(old, origins)
    limit = _WORTH_RELISTING * model.condition_count
    for fresh in (each for each in lists if each.condition_count <= 1.3 * min(shortest, limit)):
        last = [origins[-1] if old.default else None] * bool(fresh.default)
        other = pruner.pruned(fresh, [*[None] * len(fresh.rules), *last])
        if other[0].condition_count < min(limit, model.condition_count):
            model, kept = other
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

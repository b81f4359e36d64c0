"""`simplify`: smaller rules with the same answers or, given a tolerance, nearly the same."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from rulebridge._support.diagnostics import RulebridgeError, log, quote
from rulebridge._support.validation import require_share
from rulebridge.analysis.logic import SUPPORT, ListLogic, Space, budget_for
from rulebridge.analysis.logic.chain import space_of, tests_only_columns
from rulebridge.analysis.logic.contrast import Contrast
from rulebridge.analysis.logic.roles import as_classifier, gives_only_a_class, with_effects
from rulebridge.analysis.simplify.pruning import Origins, Pruner
from rulebridge.analysis.simplify.reordering import reordered
from rulebridge.analysis.simplify.rewriting import UNPROVEN, in_chain, rewritten
from rulebridge.analysis.simplify.tolerance import within_tolerance
from rulebridge.model import FIRST, Counts, Model, Value
from rulebridge.ruleset import RuleSet, model_of, revised
from rulebridge.runtime import evaluate
from rulebridge.tables.frames import Table, as_frame

#: A list is written afresh only if that leaves less than this share of its conditions.
_WORTH_REWRITING = 0.9
#: A list of up to so many rules is always pruned as it stands.
_SHORT_LIST = 50
#: Pruning seldom takes a list down by more than this factor.
_PRUNING_GAIN = 1.3


def simplify(
    rules: RuleSet,
    data: Table | None = None,
    *,
    decision: str | None = None,
    tolerance: float | None = None,
    target: str | None = None,
    effort: float = 1,
) -> RuleSet:
    """Smaller rules that are proven to give every step the same value on every possible row.

    Every decision is simplified, unless `decision` names one. `data` renews the counts of that one,
    or of the main one. With a `tolerance` such as 0.01, its rules and conditions also go while the
    accuracy on `data`, or the recall at an operating point, falls by no more than that. `locked`
    rules stay as they are, and the rules keep to their `aim` line.
    """
    model = model_of(rules)
    SUPPORT.require(model, "`simplify`")
    chosen = model.decision(model.name if decision is None else decision)
    if tolerance is not None:
        require_share("tolerance", tolerance)
        if data is None:
            raise RulebridgeError("a tolerance needs data to measure accuracy on", "give that too")
    known = None
    if data is not None:
        chosen.require_one_class("true classes to count or to measure accuracy on")
        known = _Known(as_frame(data, chosen), target or chosen.name, tolerance)
    for name in [own.name for own in model.decisions] if decision is None else [decision]:
        rules = _simplified(rules, name, effort, known if name == chosen.name else None)
    return rules


class _Known(NamedTuple):
    """A table with a decision's true classes, and the accuracy on it that may be given up."""

    frame: pd.DataFrame
    target: str
    tolerance: float | None


def _simplified(rules: RuleSet, name: str, effort: float, known: _Known | None) -> RuleSet:
    """With one decision simplified."""
    needed = rules.model.decision(name)
    old, budget = needed.flat, 3 * budget_for(effort)
    if old.policy.is_graded and old.rules:
        unchanged = f"{quote(name)} was not" if rules.model.steps else "nothing was"
        log.warning(
            f"undecided: logic cannot reason about `policy closest`, so {unchanged} changed"
        )
        return rules
    space = None if tests_only_columns(old) else space_of(needed)
    origins: Origins = list(range(len(old.outcomes)))
    model, origins = _exactly(old, origins, budget, space, count=known is None)
    is_exact = known is None or known.tolerance is None
    if known is not None:
        frame, target, tolerance = known
        if tolerance is not None:
            model, origins = within_tolerance(needed, model, origins, frame, target, tolerance)
            model, origins = _exactly(model, origins, budget, space, count=False)
        scores = evaluate(in_chain(needed, model), frame, target)
        model = with_unlocked_counts(model, scores.renewed_counts(model))
    elif all(o.counts for o in old.outcomes) and not all(o.counts for o in model.outcomes):
        log.warning("rules that now decide other rows have no counts; `--data` would give them")
    if rules.model.is_classifier:
        return revised(rules, model, origins)
    return rewritten(rules, name, model, origins, effort, is_exact=is_exact)


def _exactly(
    decision: Model, origins: Origins, budget: int, space: Space | None, *, count: bool
) -> tuple[Model, Origins]:
    """Prune the rules of a flat model, or write them afresh if that is much shorter."""
    pruner, old = Pruner(budget, space), as_classifier(decision)
    has_experts_marks = any(rule.name or rule.locked or list(rule.comments) for rule in old.rules)
    lists = []
    # Rules that are written afresh, or take a part of another's rows, may leave one with too few.
    has_min_rows = decision.aim is not None and decision.aim.min_rows is not None
    if old.policy is FIRST and not has_experts_marks and not has_min_rows:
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
        return decision, origins
    if not gives_only_a_class(old):
        return model, kept  # `rewritten` proves the result
    contrast = Contrast(old, model, budget, space)
    if (differ := contrast.circuit.possible([contrast.differ])) is not False:
        assert not (differ and space is None), "each step was proven to change no answer"
        log.warning(UNPROVEN)
        return decision, origins
    model = with_effects(model, decision)
    if (count or has_min_rows) and old.policy is FIRST and any(o.counts for o in old.outcomes):
        counted = inherited_counts(decision, model, contrast.space)
        if has_min_rows and _uncounted(counted) > _uncounted(decision):
            log.warning(f"{quote(decision.name)} stays as it is, to keep to `min_rows`")
            return decision, origins
        model = counted if count else model
    return model, kept


def _uncounted(model: Model) -> int:
    return sum(not rule.counts for rule in model.rules)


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

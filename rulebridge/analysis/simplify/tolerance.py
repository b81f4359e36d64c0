"""Giving up accuracy for size, the cheapest conditions first."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from rulebridge.analysis.logic.contrast import Place
from rulebridge.analysis.logic.monotone import proven_directions
from rulebridge.analysis.simplify.aims import Judge
from rulebridge.analysis.simplify.costs import (
    may_hide_costs,
    refuse_trading_recall,
    require_plain_counts,
    with_bold_rules_locked,
)
from rulebridge.analysis.simplify.pruning import Origins
from rulebridge.analysis.simplify.rewriting import in_chain
from rulebridge.model import Aim, Model, Rule, Value
from rulebridge.model.trimming import size, trimmed
from rulebridge.runtime import Decisions, evaluate
from rulebridge.runtime.block import Mask
from rulebridge.runtime.costs import Score, cost_of_each
from rulebridge.runtime.gains import Rows, RuleGains, Slot, gains_of
from rulebridge.runtime.margins import masses
from rulebridge.runtime.scores import true_classes
from rulebridge.tables.columns import joined


def within_tolerance(
    base: Model, model: Model, origins: Origins, frame: pd.DataFrame, target: str, tolerance: float
) -> tuple[Model, Origins]:
    """Go over the rules again and again, at a rising price for each condition.

    A condition or a rule goes if that loses fewer correct rows than its price.
    Each row weighs what the rules' `costs` line says of its class. At an operating point, only
    the positive rows count.
    `model` is a flat version of the main decision of `base`.
    """
    require_plain_counts(model, "simplify without a tolerance")
    rows, totals, is_counted = _rows(base, frame, target)
    allowance = tolerance * sum(totals.values()) + 1e-9
    is_flagging = model.aim is not None and model.aim.has_operating_point
    given, model = model, model if is_flagging else with_bold_rules_locked(model, totals)
    judge = _judge(base, rows, is_counted)
    slots = [Slot(*pair) for pair in zip(model.rules, origins, strict=False)]
    default, price = model.default_label, 0.0
    while price <= 2 * allowance:
        rule_gains = gains_of(model.policy_in_effect, rows, [slot.rule for slot in slots], default)
        kept: list[Slot] = []
        for position, slot in enumerate(slots):
            rule_gains.lift(slot.rule)
            place = Place(model, [s.rule for s in kept], [s.rule for s in slots[position + 1 :]])
            loss, rule = _cut(rule_gains, slot.rule, place, price, allowance, judge)
            allowance -= loss
            if rule is not None:
                rule_gains.put(rule)
                kept.append(replace(slot, rule=rule))
        price = price if kept != slots else max(0.25, 1.5 * price)
        slots = kept
    unlocked = dict(zip(model.rules, given.rules, strict=True))
    rules = tuple(unlocked[s.rule] if s.rule.locked else s.rule for s in slots)
    shorter = replace(given, rules=rules)
    if may_hide_costs(given) and not is_flagging:
        before, after = (
            Score.of_evaluation(m, evaluate(in_chain(base, m), frame, target))
            for m in (given, shorter)
        )
        refuse_trading_recall(before, after)
    return shorter, [slot.origin for slot in slots] + origins[len(given.rules) :]


def _cut(
    rule_gains: RuleGains, rule: Rule, place: Place, price: float, allowance: float, judge: Judge
) -> tuple[float, Rule | None]:
    """Find the cut to one rule that pays best. Return the rows that it loses, and what is left."""
    if rule.locked:
        return 0, rule
    gains, rows = rule_gains.gains(rule.label, rule.weight), rule_gains.rows
    worth, own = rows.worth(gains, rule.plain), size(rule.plain)
    options: list[tuple[float, float, Rule | None]] = []
    if place.model.default or place.above or place.below:  # rule text has to say something
        options.append((worth, own, None))
    for smaller in trimmed(rule.plain):
        loss = worth - rows.worth(gains, smaller)
        options.append((loss, own - size(smaller), replace(rule, condition=smaller)))
    for loss, saved, other in sorted(options, key=lambda option: option[0] - price * option[1]):
        is_worth_it = loss <= min(price * saved, allowance) and place.spares_locks(rule, other)
        if is_worth_it and _keeps_aim(judge, place.with_rule(rule), place.with_rule(other)):
            return loss, other
    return 0, rule


def _judge(base: Model, rows: Rows, is_counted: Mask) -> Judge:
    """It holds the rules to those directions that they are proven to have."""
    aim, weights = base.aim or Aim(), is_counted.astype(np.float64)
    proven = {column for name, column in proven_directions(base) if name == base.name}
    aim = replace(
        aim,
        increasing=tuple(column for column in aim.increasing if column in proven),
        decreasing=tuple(column for column in aim.decreasing if column in proven),
    )
    own = masses(rows.members(base.positive), weights)
    return Judge(aim, partial(in_chain, base), rows.columns, weights, own)


def _keeps_aim(judge: Judge, before: Model, after: Model) -> bool:
    """Whether a cut leaves the rules no further from their aim than they were."""
    if judge.aim.has_operating_point:
        shortfalls = [judge.flags(own).shortfall(judge.aim) for own in (before, after)]
        if shortfalls[1] > shortfalls[0]:
            return False
    has_more_small_rules = len(judge.small_rules(after)) > len(judge.small_rules(before))
    return not has_more_small_rules and judge.keeps_directions(after)


def _rows(model: Model, frame: pd.DataFrame, target: str) -> tuple[Rows, dict[Value, float], Mask]:
    """The labelled rows, and each `expect` line that holds as a row that outweighs them all.

    The rows weigh 1 on average. With them come the weight of each class, and which rows are the
    labelled ones.
    """
    truth, labelled = true_classes(model, frame, target)
    lines = [
        line for line in model.expectations if model.expected(line).get(model.name) is not None
    ]
    cases = [dict(line.row) for line in lines]
    given, expected = Decisions.of(model, frame), Decisions.of_rows(model, cases)
    wanted = [model.expected(line)[model.name] for line in lines]
    holding = np.array([a == b for a, b in zip(expected.answers(), wanted, strict=True)], bool)
    classes = model.target.classes
    weights = labelled * cost_of_each(truth.values, model.costs)[truth.codes]
    if model.aim is not None and model.aim.has_operating_point:
        assert model.positive is not None
        weights = (truth.recoded((model.positive,)).codes == 0) * 1.0
    else:
        weights *= labelled.sum() / (weights.sum() or 1)
    rows = Rows(
        model.flat.attribute,
        {name: joined(given.tested[name], expected.tested[name]) for name in model.flat.tested},
        classes,
        np.append(truth.recoded(classes).codes, list(map(classes.index, wanted))).astype(np.intp),
        np.append(weights, holding * 4.0 * len(frame)),
    )
    totals = dict(zip(truth.values, truth.totals(weights), strict=True))
    return rows, totals, np.append(labelled, np.zeros(len(lines), bool))

"""Moving the cut-off on a score, so that the rules meet the operating point of their aim."""

from dataclasses import replace

import numpy as np

from rulebridge._support.diagnostics import RulebridgeError, quote
from rulebridge.learning.training.dataset import Dataset
from rulebridge.learning.training.operating_point import cut_off
from rulebridge.learning.training.rounding import as_number
from rulebridge.model import Compare, Condition, Missing, Model, Op
from rulebridge.runtime.margins import MARGIN, Flags, masses


def at_its_cut_off(model: Model, score: str, data: Dataset, *, may_fall: bool) -> Model:
    """The cut-off stays unless it misses the aim by more than chance, or the points are new."""
    aim = model.aim
    assert aim is not None
    is_positive = data.labels == data.position_of(model.positive)
    rows = masses(is_positive, data.weights / data.weights.max(), data.observations)
    flags = Flags(
        rows[data.answered(model, model.positive)].sum(axis=0), rows.sum(axis=0), margin=-MARGIN
    )
    if not may_fall and not flags.shortfall(aim):
        return model

    place, test = _cut_off_rule(model, score)
    is_flagging = model.rules[place].label == model.positive
    sign = 1 if test.op.is_lower_bound == is_flagging else -1
    # Other rules may settle a row, whichever side of the cut-off it is on.
    always, never = (_with(model, place, Missing(score, negated)) for negated in (True, False))
    fires, passes = data.answered(always, model.positive), data.answered(never, model.positive)
    scores = sign * data.numbers(model.decision(score))
    scores = np.where(fires == passes, np.where(fires, np.inf, -np.inf), scores)
    least = cut_off(scores, is_positive, aim, data.weights, data.observations)
    if np.isinf(least):
        finite = scores[np.isfinite(scores)]
        least = finite.max(initial=0) + 1 if least > 0 else finite.min(initial=0)
    op = Op.GE if sign > 0 else Op.LE
    moved = Compare(score, op if is_flagging else op.negated, as_number(float(sign * least)))
    return _with(model, place, moved)


def _cut_off_rule(model: Model, score: str) -> tuple[int, Compare]:
    for place, rule in enumerate(model.rules):
        match rule.condition:
            case Compare(name, Op.LT | Op.LE | Op.GT | Op.GE) if name == score and not rule.locked:
                return place, rule.condition
    raise RulebridgeError(
        f"the aim needs another cut-off, but no unlocked rule compares just {quote(score)}",
        f"write one like `if {score} >= 540 then ...`, or take the operating point out of the aim",
    )


def _with(model: Model, place: int, condition: Condition) -> Model:
    rules = list(model.rules)
    rules[place] = replace(rules[place], condition=condition)
    return replace(model, rules=tuple(rules))

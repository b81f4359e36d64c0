"""Corrections to a sum: `points` fits what it misses, with its rules as further columns."""

from dataclasses import dataclass, replace

import numpy as np

from rulebridge._support.diagnostics import free_name
from rulebridge.learning.learners.points.finish import Part
from rulebridge.learning.learners.points.fitting import fit_score
from rulebridge.learning.learners.points.losses import Loss
from rulebridge.learning.learners.points.search import Settings
from rulebridge.learning.learners.points.writing import Scale, condition_of, plus
from rulebridge.learning.training.dataset import Dataset
from rulebridge.model import (
    Attribute,
    Decision,
    Default,
    Inline,
    Kind,
    Model,
    Rule,
    Start,
    tests_in,
)
from rulebridge.runtime.block import Mask
from rulebridge.tables.columns import Categories, Floats

#: A change must gain this many times what a condition must when rules are first learned.
_RELUCTANCE = 6
#: The nats that another start must gain, if nothing else changes.
_PRICE_OF_START = 4


@dataclass(frozen=True)
class Corrected:
    decision: Decision
    #: Each outcome's position among the old ones, or None if it is new.
    origins: list[int | None]


def corrected(
    old: Model, fired: list[Mask], data: Dataset, loss: Loss, settings: Settings, scale: Scale
) -> Corrected:
    """`old` is the sum, whose rules have `fired` on these rows and make the offsets of `loss`."""
    unlocked = (place for place, rule in enumerate(old.rules) if not rule.locked)
    places = {free_name(f"rule {place}", data.columns): place for place in unlocked}
    # They come first, so that a rule is changed rather than written a second time.
    flags = {
        name: Categories(fired[place].astype(np.int8), (False, True))
        for name, place in places.items()
    }
    with_rules = replace(
        data,
        attributes=(*(Attribute(name, Kind.BOOLEAN) for name in flags), *data.attributes),
        columns={**flags, **data.columns},
    )
    price = settings.simplicity
    settings = replace(settings, simplicity=price * _RELUCTANCE, has_lines=False, solitary=places)

    rules, added = list(old.rules), list[Rule]()
    gained: Floats = np.zeros(len(data))
    for part in fit_score(with_rules, loss, settings).parts[1:]:
        points = scale.rounded(scale.unit * part.constant)
        place = places.get(part.tests[0].attribute, _same_rule(part, old, fired))
        if place is None and points:
            added.append(Rule(condition_of(part), points))
        elif place is not None:
            points = _allowed(old, rules[place], points, settings)
            rules[place] = replace(rules[place], label=plus(rules[place].label, points))
        gained += points * part.rows

    scores = loss.offsets + gained / scale.unit
    shift = loss.best_constant(scores)
    saved = (loss.nats(scores) - loss.nats(scores + shift)).sum() / loss.dispersion(scores)
    if not gained.any() and saved < price * _PRICE_OF_START:
        return Corrected(old.main, list(range(len(old.outcomes))))
    start = plus(old.start_value, scale.rounded(scale.unit * shift))
    kept = [p for p, rule in enumerate(rules) if rule.label != 0 or rule == old.rules[p]]
    new = replace(old.main, rules=(*(rules[p] for p in kept), *added), start=Start(start))
    origins: list[int | None] = [*kept, *[None] * len(added)]
    if new.rules:
        return Corrected(replace(new, default=None), origins)
    # A decision needs a rule or an `otherwise` line.
    default = replace(old.default, label=start) if old.default else Default(start)
    return Corrected(replace(new, default=default), [len(old.rules) if old.default else None])


def _same_rule(part: Part, old: Model, fired: list[Mask]) -> int | None:
    """The position of a rule that fires on the very same rows."""
    same = (place for place in range(len(old.rules)) if np.array_equal(fired[place], part.rows))
    return next(same, None)


def _allowed(old: Model, rule: Rule, points: float, settings: Settings) -> float:
    """As much of a change as keeps to the rule's lock, and to the directions of its columns."""
    if rule.locked:
        return 0
    keys = [old.chain.key(test.attribute) for test in tests_in(rule.condition)]
    if settings.directions.keys().isdisjoint(old.chain.inputs_of(keys)):
        return points
    if isinstance(rule.label, Inline) or not isinstance(rule.label, int | float):
        return 0
    return points if (rule.label + points) * rule.label > 0 else -rule.label

"""Refining a list that has an `aim` line."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from rulebridge._support.diagnostics import RulebridgeError, quote
from rulebridge.analysis.logic.monotone import Direction
from rulebridge.analysis.simplify.aims import Judge
from rulebridge.learning.learners.rule_list import RuleListLearner
from rulebridge.learning.learners.rule_list.flagging import Tolls
from rulebridge.learning.refine.revision import Revision
from rulebridge.learning.refine.search import Refiner
from rulebridge.learning.training.dataset import Dataset
from rulebridge.learning.training.operating_point import out_of_reach
from rulebridge.model import Model
from rulebridge.runtime.gains import Rows
from rulebridge.runtime.margins import MARGIN, Flags

#: That of changes which are fitted to the labels, with no teacher (see `rule_list.luck`). Fitted.
_LUCK = 1.5
#: A price of so many times the usual one keeps a few heavy rows from paying for a change. Fitted.
_SIMPLICITY = 2.5


def require_directions(model: Model) -> None:
    """No change can be proven to keep a direction that the rules are not proven to have."""
    for column, sign in model.aim.directions.items() if model.aim else ():
        if not Direction(model, column, sign).is_proven:
            raise RulebridgeError(
                f"the rules are not proven to keep the direction of {quote(column)} as they stand",
                "`check` shows why; correct them, or take the column out of the `aim` line",
            )


def at_operating_point(
    old: Model, data: Dataset, rows: Rows, learner: RuleListLearner, judge: Judge
) -> Revision:
    """Of the revisions that meet the aim, the one that catches the most for what it changes.

    Each comes from refining at some cost of a false alarm. The old rules are among them unless they
    miss the aim by more than chance, while any others must meet it by that much.
    """

    learner = replace(learner, simplicity=_SIMPLICITY * learner.simplicity)

    def refiner(toll: float) -> Refiner:
        weighted = data.with_class_weight({old.positive: (1 - toll) / toll})
        priced = replace(old, costs=weighted.stated_costs)
        return Refiner(priced, weighted, replace(rows, costs=weighted.costs), learner, judge)

    plain, unchanged, tolls = refiner(0.5), Revision.of(old), Tolls()
    found: list[tuple[Revision, Flags]] = []

    def measured(revision: Revision) -> Flags:
        flags = judge.flags(revision.applied_to(old))
        if revision == unchanged:
            flags = replace(flags, margin=-MARGIN)
        found.append((revision, flags.less_luck(_LUCK * np.sqrt(plain.cost(revision)))))
        return found[-1][1]

    def worth(revision: Revision, flags: Flags) -> float:
        """A row that is caught instead of a false alarm saves two errors."""
        if not flags.caught or flags.shortfall(judge.aim):
            return -np.inf
        caught = flags.caught * data.observations.sum() / data.weights.sum()
        return round(float(2 * caught - plain.price(unchanged) * plain.cost(revision)), 6)

    is_met = worth(unchanged, measured(unchanged)) > -np.inf
    for toll in tolls:
        flags = measured(refiner(toll).run())
        tolls.note(is_too_low=bool(flags.caught and flags.shortfall(judge.aim)))
    if not is_met:
        for revision in _afresh(plain):
            found.append((revision, judge.flags(revision.applied_to(old))))
    best = max(found, key=lambda own: worth(*own))
    if worth(*best) == -np.inf:
        tried = np.array([flags.flagged for _, flags in found])
        raise out_of_reach(
            replace(judge.aim, positive=old.positive), Flags(tried, found[0][1].total)
        )
    return best[0]


def _afresh(refiner: Refiner) -> Iterator[Revision]:
    with suppress(RulebridgeError):  # The aim is out of the learner's reach too.
        yield from refiner.afresh()

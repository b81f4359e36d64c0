"""The learner `points`: rules that add up to a score, or to an amount.

docs/reference/learners.md describes the method.
"""

import math
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from rulebridge._support.diagnostics import RulebridgeError, log, muted, quote
from rulebridge._support.validation import require_flag, require_positive, require_whole
from rulebridge.language.formulas import inline_of
from rulebridge.language.spelling import spell
from rulebridge.learning.formulas import fit_with_formulas
from rulebridge.learning.learners.points.fitting import evidence, fit_score
from rulebridge.learning.learners.points.losses import LogLoss, Loss, SquaredError
from rulebridge.learning.learners.points.search import Settings
from rulebridge.learning.learners.points.writing import (
    EVEN_ODDS,
    POINT_SCALE,
    POINTS,
    Scale,
    Sum,
    unused_name,
)
from rulebridge.learning.training.aims import AimOptions, require_possible
from rulebridge.learning.training.amounts import Amounts
from rulebridge.learning.training.dataset import Dataset
from rulebridge.learning.training.leakage import folds_of, with_copies_as_one
from rulebridge.learning.training.operating_point import cut_off
from rulebridge.learning.training.rounding import as_number
from rulebridge.model import Aim, Attribute, Compare, Kind, Model, Op, Probability, Rule
from rulebridge.model.formulas import Number, Operation, Operator, Reference
from rulebridge.tables.columns import Floats

#: The most conditions in a rule, unless the user gives another number.
_CONDITIONS = 3
#: What a condition is worth when scores with and without a formula are compared.
_NATS_PER_CONDITION = 3
#: Rows with equal points are flagged together. So for a share, conditions cost only this much.
_FINER_STEPS = 0.25
#: A precision is judged on rows that are held out in so many folds.
_FOLDS = 5


@dataclass(frozen=True, kw_only=True)
class PointsLearner(AimOptions):
    """The learner's options; `rulebridge.learn` documents them."""

    max_rules: int | None = None
    max_conditions: int | None = None
    simplicity: float = 1.0
    formulas: bool = False
    most_rows: ClassVar[int | None] = None
    needs_ranges: ClassVar[bool] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        require_whole("max_rules", self.max_rules, least=0, optional=True)
        require_whole("max_conditions", self.max_conditions, least=1, optional=True)
        require_positive("simplicity", self.simplicity)
        require_flag("formulas", self.formulas)

    @property
    def amounts(self) -> Amounts:
        return Amounts.NUMBERS if self.positive is None else Amounts.PLAIN

    def fit(self, data: Dataset) -> Model:
        classes, aim = data.target.classes, self.aim(data)
        require_possible(data, aim or Aim())
        if len(classes) == 1:
            return replace(data.model([], classes[0]), aim=aim)
        positive = data.positive_class(self.positive_in(data))
        if positive is None and classes:
            raise RulebridgeError(
                f"points rank one class against the rest, but {quote(data.target.name)} has "
                f"{len(classes):,} classes",
                "name one with `--positive` (in Python, `positive=`), or use the learner `list`",
            )
        if self.formulas:
            plain, price = replace(self, formulas=False), _NATS_PER_CONDITION * self.simplicity
            return fit_with_formulas(plain.fit, data, price=price, positive=positive)
        if positive is None:
            return self._amount(with_copies_as_one(data), aim)
        data, positive = data.against_the_rest(positive)
        aim = aim and replace(aim, positive=data.target.classes[positive])
        return self._scorecard(with_copies_as_one(data), positive, aim)

    def settings(self, loss: Loss, aim: Aim | None) -> Settings:
        return Settings(
            simplicity=float(self.simplicity),
            size=max(1, round(loss.size / self.simplicity)),
            max_rules=self.max_rules,
            max_conditions=self.max_conditions or _CONDITIONS,
            min_rows=aim.min_rows if aim else None,
            directions=aim.directions if aim else {},
            has_lines=loss.has_lines,
            joining=loss.joining,
        )

    def _amount(self, data: Dataset, aim: Aim | None) -> Model:
        assert data.amounts is not None
        weights = evidence(data)
        scale = Scale.of_amounts(data.amounts, weights)
        loss = SquaredError(scale.scores(data.amounts), weights, np.zeros(len(data)))
        found = Sum(fit_score(data, loss, self.settings(loss, aim)), scale, data)
        return replace(found.model(data.target.name), aim=aim)

    def _points(self, data: Dataset, positive: int, aim: Aim | None) -> Sum:
        outcomes = (data.labels == positive).astype(np.float64)
        loss = LogLoss(outcomes, evidence(data), np.zeros(len(data)))
        settings = self.settings(loss, aim)
        if aim is not None and aim.flag_share is not None:
            settings = replace(settings, simplicity=_FINER_STEPS * settings.simplicity)
        return Sum(fit_score(data, loss, settings), POINT_SCALE, data)

    def _scorecard(self, data: Dataset, positive: int, aim: Aim | None) -> Model:
        found, name = self._points(data, positive, aim), unused_name("score", data)
        if aim is None or not aim.has_operating_point:
            flagged = _cheapest_cut(name, data, positive)
        else:
            held_out = self._held_out(data, positive, aim) if aim.min_precision else None
            least = operating_cut(found.totals, held_out, data, positive, aim)
            flagged = Compare(name, Op.GE, least)
        classes = data.target.classes
        scores = replace(
            data, attributes=(Attribute(name, Kind.NUMBER),), columns={name: found.totals}
        )
        main = scores.model([Rule(flagged, classes[positive])], classes[1 - positive])
        above_even = Operation(Operator.SUBTRACT, (Reference(name), Number(EVEN_ODDS)))
        log_odds = inline_of(Operation(Operator.DIVIDE, (above_even, Number(POINTS))))
        scale = f"20 points double the odds of {spell(classes[positive])}, which are even at 500."
        return replace(
            main,
            attributes=data.attributes,
            steps=(replace(found.model(name).main, remarks=(scale,)),),
            probability=Probability(classes[positive], log_odds),
            aim=aim,
        )

    def _held_out(self, data: Dataset, positive: int, aim: Aim) -> Floats:
        """Each row's points by rules that were learned without it."""
        log.info("judging the precision on held-out rows")
        totals = np.zeros(len(data))
        with muted():
            for held in folds_of(data, min(_FOLDS, len(data))):
                others = data.portion(1 - held) if (held < 1).any() else data
                score = self._points(others, positive, aim).model(unused_name("score", data))
                totals += held * data.numbers(score)
        return totals


def operating_cut(
    totals: Floats, held_out: Floats | None, data: Dataset, positive: int, aim: Aim
) -> float:
    """The least points to flag. A precision must also hold on the points of `held_out` rows."""
    is_positive, weights, observations = data.labels == positive, data.weights, data.observations
    least = cut_off(totals, is_positive, aim, weights, observations)
    if held_out is not None:
        least = max(least, math.ceil(cut_off(held_out, is_positive, aim, weights, observations)))
    return as_number(float(least))


def _cheapest_cut(name: str, data: Dataset, positive: int) -> Compare:
    """The points from which the positive class is the cheaper answer. A tie goes to the first."""
    miss, false_alarm = data.class_weights[positive], data.class_weights[1 - positive]
    if miss == false_alarm:
        return Compare(name, Op.GT if positive else Op.GE, EVEN_ODDS)
    odds = max(false_alarm, 1e-15) / max(miss, 1e-15)
    return Compare(name, Op.GE, math.ceil(EVEN_ODDS + POINTS * math.log(odds)))

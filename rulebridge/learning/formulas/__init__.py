"""`formulas=True`: ratios, differences and sums of columns, for any learner.

The promising ones are offered to the learner as further columns. It then learns again without each
one that it has used, and those that pay their price become `let` lines.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

from rulebridge._support.diagnostics import RulebridgeError, log, muted
from rulebridge.learning.formulas.combinations import is_operand, with_inverses
from rulebridge.learning.formulas.lets import Offer, offers_of, used_by, with_columns, with_lets
from rulebridge.learning.formulas.loss import loss_of
from rulebridge.learning.formulas.screen import promising_formulas
from rulebridge.learning.formulas.splits import Truth
from rulebridge.learning.training.dataset import Dataset
from rulebridge.learning.training.leakage import with_copies_as_one
from rulebridge.model import Model

Fit = Callable[[Dataset], Model]

#: Formulas are sought in a sample of about so many rows, and tried out on one of so many.
_SCREENED_ROWS, _TRIED_ROWS = 8000, 20_000
#: A formula that stands in so many tests for each of its operators stays without a trial. In so
#: long a list, two searches differ by more than its price.
_MANY_TESTS = 5


def fit_with_formulas(
    fit: Fit, data: Dataset, *, price: float, positive: int | None = None
) -> Model:
    """What `fit` learns from the columns and from formulas of them, which are its first steps.

    `price` is the nats that a condition must gain, and a formula costs as much for each of its
    operators. `positive` is the position of a class that stands against the rest.
    """
    log.info("looking for formulas")
    tried = _sample(data, _TRIED_ROWS)
    with muted():
        best = _Trials(fit, tried, with_copies_as_one(tried), price, positive).best(data)
    # On the same rows, the same offers give the same rules again, this time with their notes.
    offers = best.offered if tried is data else best.used
    return with_lets(fit(with_columns(data, offers)), offers, data)


def _sample(data: Dataset, rows: int) -> Dataset:
    return data.sample(rows) if len(data) > 1.5 * rows else data


@dataclass(frozen=True)
class _Trial:
    """What the learner made of some offers. The cost is the loss, and the price of the size."""

    offered: list[Offer]
    used: list[Offer]
    cost: float
    #: None if the learner could not meet its options.
    model: Model | None = None

    def is_in_doubt(self, offer: Offer) -> bool:
        """Whether it is one of several formulas, and few enough tests share its price."""
        if self.model is None or offer not in self.used or len(self.used) == 1:
            return False
        tests = (test for decision in self.model.decisions for test in decision.tests)
        return sum(test.attribute == offer.name for test in tests) < _MANY_TESTS * offer.let.size


@dataclass(frozen=True)
class _Trials:
    fit: Fit
    data: Dataset
    #: The same rows, with copies weighing as one.
    evidence: Dataset
    price: float
    positive: int | None

    def best(self, whole: Dataset) -> _Trial:
        """Leave out one formula after another, from the least promising up, where that pays."""
        plain = self._trial([])
        if plain.model is None or not (offers := self._offers(plain.model, whole)):
            return plain
        best = self._trial(offers)
        for offer in reversed(best.used):
            if best.is_in_doubt(offer):
                without = self._trial([other for other in best.used if other != offer])
                best = min(without, best, key=lambda trial: trial.cost)
        return min(plain, best, key=lambda trial: trial.cost)

    def _offers(self, plain: Model, whole: Dataset) -> list[Offer]:
        """None uses a column that has a direction, since a formula could reverse that."""
        aims = [decision.aim for decision in plain.decisions if decision.aim is not None]
        directed = {name for aim in aims for name in aim.directions}
        usable = {own.name for own in whole.attributes if is_operand(own, whole)} - directed
        rows = _sample(self.evidence, _SCREENED_ROWS)
        found = promising_formulas(rows, Truth.of(rows, self.positive), usable)
        if whole.target.is_number:
            found = list(with_inverses(found))
        return offers_of(found, whole)

    def _trial(self, offers: list[Offer]) -> _Trial:
        try:
            model = self.fit(with_columns(self.data, offers))
        except RulebridgeError:
            # If that is not for want of rows or of a formula, the last fit reports it.
            return _Trial(offers, [], math.inf)
        used = used_by(model, offers)
        size = model.size + sum(offer.let.size for offer in used)
        loss = loss_of(model, with_columns(self.evidence, used), self.positive)
        return _Trial(offers, used, round(loss + self.price * size, 6), model)

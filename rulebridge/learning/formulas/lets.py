"""A formula as a further column to learn from, and afterwards as a `let` line."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from rulebridge._support.diagnostics import free_name
from rulebridge.learning.formulas.combinations import columns_in, is_sum, name_of, values_of
from rulebridge.learning.training.dataset import Dataset
from rulebridge.model import Kind, Let, Model, values_in
from rulebridge.model.formulas import Call, Formula, Function, Number

#: A column with more decimal places than this holds measurements, whose sums are seldom equal.
_MOST_PLACES = 4


@dataclass(frozen=True)
class Offer:
    """A formula that a learner may use under this name."""

    name: str
    formula: Formula
    #: The formula that the learner sees. A sum of prices is rounded to their decimal places, or
    #: else a threshold could fall between 0.3 and 0.1 + 0.2.
    rounded: Formula

    @property
    def let(self) -> Let:
        return Let(self.name, Kind.NUMBER, self.rounded)

    def plainest_let(self, model: Model, data: Dataset) -> Let:
        """It is rounded only if that matters to one of the model's tests on one of these rows."""
        plain, rounded = values_of(self.formula, data), values_of(self.rounded, data)
        tests = (test for own in model.decisions for test in own.tests)
        bounds = {v for test in tests if test.attribute == self.name for v in values_in(test)}
        matters = any(
            not np.array_equal(np.sign(plain - bound), np.sign(rounded - bound), equal_nan=True)
            for bound in cast(set[float], bounds)
        )
        return self.let if matters else replace(self.let, definition=self.formula)


def offers_of(formulas: Iterable[Formula], data: Dataset) -> list[Offer]:
    """Each with a name that nothing else has in any letter case, since SQL ignores that."""
    names = [*data.columns, *data.left_out, data.target.name]
    taken = {name.lower() for name in names}
    offers = []
    for formula in formulas:
        name = name_of(formula)
        if name.lower() in taken:
            name = free_name(name.lower(), taken)
        taken.add(name.lower())
        offers.append(Offer(name, formula, _rounded(formula, data)))
    return offers


def _rounded(formula: Formula, data: Dataset) -> Formula:
    if not is_sum(formula):
        return formula
    cells = np.concatenate([np.asarray(data.columns[name]) for name in columns_in(formula)])
    for places in range(_MOST_PLACES + 1):
        if np.array_equal(cells.round(places), cells, equal_nan=True):
            return Call(Function.ROUND, (formula, Number(places))) if places else formula
    return formula


def with_columns(data: Dataset, offers: Sequence[Offer]) -> Dataset:
    """They come last, since of two tests that are as good, the learners take the earlier."""
    columns = {offer.name: values_of(offer.rounded, data) for offer in offers}
    attributes = (*data.attributes, *(offer.let.gives[0] for offer in offers))
    return replace(data, attributes=attributes, columns={**data.columns, **columns})


def used_by(model: Model, offers: Iterable[Offer]) -> list[Offer]:
    """`model` was learned with these as columns."""
    return [offer for offer in offers if offer.name in model.inputs]


def with_lets(model: Model, offers: Sequence[Offer], data: Dataset) -> Model:
    """The model with a `let` for each of these columns that it uses, and without the others."""
    names = {offer.name for offer in offers}
    attributes = tuple(own for own in model.attributes if own.name not in names)
    lets = (offer.plainest_let(model, data) for offer in used_by(model, offers))
    return replace(model, attributes=attributes, steps=(*lets, *model.steps))

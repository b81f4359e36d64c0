"""Learners: a `Dataset` goes in, and a `Model` comes out.

A learner is a frozen dataclass of its options with a `fit` method, listed in `LEARNERS`.
"""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Protocol

from rulebridge._support.diagnostics import RulebridgeError, choose, listing, quote
from rulebridge.learning.learners.fcls import Fcls
from rulebridge.learning.learners.ila import Ila
from rulebridge.learning.learners.points import PointsLearner
from rulebridge.learning.learners.rule_list import RuleListLearner
from rulebridge.learning.learners.rulearner import Rulearner
from rulebridge.learning.training.amounts import Amounts
from rulebridge.learning.training.dataset import Dataset
from rulebridge.model import Model


class Learner(Protocol):
    #: The largest table that it takes.
    most_rows: ClassVar[int | None]
    #: Whether its rules measure numbers against ranges, which only a column can declare.
    needs_ranges: ClassVar[bool]

    @property
    def amounts(self) -> Amounts:
        """Which targets it takes for amounts."""

    def fit(self, data: Dataset) -> Model: ...


LEARNERS: Mapping[str, Callable[..., Learner]] = {
    "list": RuleListLearner,
    "points": PointsLearner,
    "ila": Ila,
    "rulearner": Rulearner,
    "fcls": Fcls,
}


class _DefaultLearner(RuleListLearner):
    """`list` for classes, and `points` for a target that is plainly an amount."""

    amounts: ClassVar[Amounts] = Amounts.PLAIN

    def fit(self, data: Dataset) -> Model:
        if not data.target.is_number:
            return super().fit(data)
        defaults = vars(RuleListLearner())
        given = {name: value for name, value in vars(self).items() if value != defaults[name]}
        return configure("points", given).fit(data)


def configure(name: str | None, options: Mapping[str, Any]) -> Learner:
    learner = _DefaultLearner if name is None else choose(name, LEARNERS, "learner")
    name = name or "list"
    for option in options:
        if option not in _options_of(name):
            fault = f"the learner {quote(name)} has no option {quote(option)}"
            if owners := [quote(other) for other in LEARNERS if option in _options_of(other)]:
                fault += f", which belongs to {listing(owners)}"
            known = listing(map(quote, _options_of(name)))
            raise RulebridgeError(fault, f"its options are {known}")
    return learner(**options)


def _options_of(name: str) -> list[str]:
    return list(inspect.signature(LEARNERS[name]).parameters)

"""Learners: a `Dataset` goes in, and a `Model` comes out.

A learner is a frozen dataclass of its options with a `fit` method, listed in `LEARNERS`.
"""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Protocol

from rulebridge._support.diagnostics import RulebridgeError, choose, listing, quote
from rulebridge.learning.learners.fcls import Fcls
from rulebridge.learning.learners.ila import Ila
from rulebridge.learning.learners.rule_list import RuleListLearner
from rulebridge.learning.learners.rulearner import Rulearner
from rulebridge.learning.training.dataset import Dataset
from rulebridge.model import Model


class Learner(Protocol):
    #: The largest table that it takes.
    most_rows: ClassVar[int | None]
    #: Whether its rules measure numbers against ranges, which only a column can declare.
    needs_ranges: ClassVar[bool]

    def fit(self, data: Dataset) -> Model: ...


LEARNERS: Mapping[str, Callable[..., Learner]] = {
    "list": RuleListLearner,
    "ila": Ila,
    "rulearner": Rulearner,
    "fcls": Fcls,
}


def configure(name: str, options: Mapping[str, Any]) -> Learner:
    learner = choose(name, LEARNERS, "learner")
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

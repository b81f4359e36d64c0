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

    def fit(self, data: Dataset) -> Model: ...


LEARNERS: Mapping[str, Callable[..., Learner]] = {
    "list": RuleListLearner,
    "ila": Ila,
    "rulearner": Rulearner,
    "fcls": Fcls,
}


def configure(name: str, options: Mapping[str, Any]) -> Learner:
    learner = choose(name, LEARNERS, "learner")
    known = inspect.signature(learner).parameters
    for option in options:
        if option not in known:
            owners = [
                quote(n)
                for n, other in LEARNERS.items()
                if option in inspect.signature(other).parameters
            ]
            raise RulebridgeError(
                f"the learner {quote(name)} has no option {quote(option)}"
                + (f", which belongs to {listing(owners)}" if owners else ""),
                f"its options are {listing(map(quote, known))}",
            )
    return learner(**options)

"""Learners: a `Dataset` goes in, and a `Model` comes out.

A learner is a frozen dataclass of its options with a `fit` method, listed in `LEARNERS`.
"""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, Protocol

from rulebridge.ast import Model
from rulebridge.diagnostics import RulebridgeError, choose, listing, quote
from rulebridge.learners.dataset import Dataset
from rulebridge.learners.rule_list import RuleListLearner


class Learner(Protocol):
    def fit(self, data: Dataset) -> Model: ...


LEARNERS: Mapping[str, Callable[..., Learner]] = {"list": RuleListLearner}


def configure(name: str, options: Mapping[str, Any]) -> Learner:
    learner = choose(name, LEARNERS, "learner")
    known = inspect.signature(learner).parameters
    for option in options:
        if option not in known:
            raise RulebridgeError(
                f"the learner {quote(name)} has no option {quote(option)}",
                f"its options are {listing(map(quote, known))}",
            )
    return learner(**options)

"""What the rules say about each row of a frame, as pandas objects."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from rulebridge.ast import Model, Policy, Value
from rulebridge.diagnostics import RulebridgeError
from rulebridge.evaluation.block import blocks
from rulebridge.evaluation.decide import Positions, decide, nearest, read_inputs, votes
from rulebridge.tables.columns import Column


@dataclass(frozen=True)
class Decisions:
    model: Model
    columns: Mapping[str, Column]
    index: pd.Index

    @classmethod
    def of(cls, model: Model, frame: pd.DataFrame) -> "Decisions":
        return cls(model, read_inputs(model, frame), frame.index)

    @cached_property
    def positions(self) -> Positions:
        """Each row's place in `model.outcomes`. One past the end means no answer."""
        return decide(self.model, self.columns, len(self.index))

    def labels(self) -> pd.Series:
        labels = [outcome.label for outcome in self.model.outcomes]
        return self._spread(labels, self.model.target.name)

    def names(self) -> pd.Series:
        return self._spread(self.model.names, "rule")

    def probabilities(self) -> pd.DataFrame:
        classes = list(self.model.target.classes)
        table = [*map(self.model.probabilities, self.model.outcomes), [np.nan] * len(classes)]
        shares = np.array(table).take(self.positions, 0)
        if self.model.policy is Policy.VOTE:
            for rows, block in blocks(self.columns, len(self.index)):
                totals = votes(self.model, block).T
                cast = totals.sum(axis=1, keepdims=True)
                np.divide(totals, cast, out=shares[rows], where=cast > 0)
        return pd.DataFrame(shares, self.index, classes, copy=False)

    def typicality(self) -> pd.Series:
        if self.model.policy is not Policy.CLOSEST:
            raise RulebridgeError(
                f"rules under `policy {self.model.policy}` have no typicality",
                "it needs `policy closest`, which the learner `fcls` writes",
            )
        scores = np.full(len(self.index), np.nan)
        for rows, block in blocks(self.columns, len(self.index) if self.model.rules else 0):
            _, scores[rows] = nearest(self.model, block)
        return pd.Series(scores, self.index, name="typicality")

    def _spread(self, values: Sequence[Value], name: str) -> pd.Series:
        """Give each row its outcome's value. Only an object column holds None beside any type."""
        if self.model.may_not_answer or len(set(map(type, values))) > 1:
            choices = pd.Series([*values, None], dtype=object)
        else:
            choices = pd.Series(values)
        taken = choices.array.take(self.positions.astype(np.intp))
        return pd.Series(taken, self.index, choices.dtype, name, copy=False)

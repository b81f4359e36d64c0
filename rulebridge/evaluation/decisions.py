"""What the rules say about each row of a frame, as pandas objects."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rulebridge.ast import Model, Value
from rulebridge.evaluation.decide import decide, read_inputs


@dataclass(frozen=True)
class Decisions:
    """`positions` index `model.outcomes`. One past the end means no answer."""

    model: Model
    positions: NDArray[np.unsignedinteger[Any]]
    index: pd.Index

    @classmethod
    def of(cls, model: Model, frame: pd.DataFrame) -> "Decisions":
        return cls(model, decide(model, read_inputs(model, frame), len(frame)), frame.index)

    def labels(self) -> pd.Series:
        labels = [outcome.label for outcome in self.model.outcomes]
        return self._spread(labels, self.model.target.name)

    def names(self) -> pd.Series:
        return self._spread(self.model.names, "rule")

    def probabilities(self) -> pd.DataFrame:
        classes = list(self.model.target.classes)
        rows = [*map(self.model.probabilities, self.model.outcomes), [np.nan] * len(classes)]
        return pd.DataFrame(np.array(rows).take(self.positions, 0), self.index, classes, copy=False)

    def _spread(self, values: Sequence[Value], name: str) -> pd.Series:
        """Give each row its outcome's value. Only an object column holds None beside any type."""
        if self.model.default is None:
            choices = pd.Series([*values, None], dtype=object)
        else:
            choices = pd.Series(values)
        taken = choices.array.take(self.positions.astype(np.intp))
        return pd.Series(taken, self.index, choices.dtype, name, copy=False)

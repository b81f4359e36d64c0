"""The generated problems of the FCLS paper. Rows are uniform and random."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

GROUP = np.array([2, 2, 1, 1, 1, 1])


@dataclass(frozen=True)
class Problem:
    attributes: int
    values: int
    concept: Callable
    linear: bool = False

    def table(self, cells, rng=None, flipped=0.0):
        labels = self.concept(cells)
        if flipped:
            labels = labels ^ (rng.permutation(len(cells)) < flipped * len(cells))
        table = pd.DataFrame(cells, columns=[f"a{i}" for i in range(self.attributes)])
        table = table if self.linear else table.astype(pd.CategoricalDtype(range(self.values)))
        return table.assign(**{"class": labels})

    def split(self, rows, seed, flipped=0.0):
        """Training rows, and 1,000 other rows or, if there are only 2,048, all of them."""
        rng = np.random.default_rng(seed)
        train, test = (rng.integers(0, self.values, (n, self.attributes)) for n in (rows, 1000))
        if self.values**self.attributes == 2048:
            test = np.arange(2048)[:, None] >> np.arange(11) & 1
        return self.table(train, rng, flipped), self.table(test)


def _multiplexer(x):
    return x[np.arange(len(x)), 3 + x[:, :3] @ [4, 2, 1]] == 1


M_OF_N = Problem(10, 4, lambda x: (x[:, :7] < 2).sum(axis=1) >= 5)
# The paper's exact conditions for these two are not known to us; they have the same shape.
LINEAR = Problem(8, 4, lambda x: (x[:, :6] >= 2) @ GROUP >= 5, linear=True)
TWO_GROUPS = Problem(15, 2, lambda x: (x[:, :6] @ GROUP >= 6) | (x[:, 6:12] @ GROUP >= 6))
MULTIPLEXER = Problem(11, 2, _multiplexer)
FOUR_TERMS = Problem(16, 2, lambda x: x[:, :12].reshape(-1, 4, 3).all(axis=2).any(axis=1))

"""Choosing the rows that a learner does not see, to score it on."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from rulebridge._support.diagnostics import count, log
from rulebridge.learning.training.copies import equal_rows
from rulebridge.learning.training.dataset import Dataset
from rulebridge.tables.columns import Floats

#: A smaller share of copies hardly moves a score, and gets no note.
_NOTABLE = 0.05


def folds_of(data: Dataset, folds: int) -> Iterator[Floats]:
    """For each stratified fold in turn, the share of each row that it holds.

    Copies of a row stay in one fold. A row that counts several others is dealt out among the folds.
    """
    order = data.shuffled_by_class()
    first = np.empty(len(data), np.intp)
    if (groups := equal_rows(data)) is None:
        sizes = np.maximum(1, np.round(data.observations)).astype(np.intp)
        first[order] = np.cumsum(sizes[order]) - sizes[order]
    else:
        sizes = np.ones(len(data), np.intp)
        first[order] = pd.factorize(groups[order])[0]
        if (copies := len(data) - int(first.max()) - 1) >= _NOTABLE * len(data):
            log.warning(f"{count(copies, 'row')} repeat others; equal rows were held out together")
    for fold in range(folds):
        yield (sizes // folds + ((fold - first) % folds < sizes % folds)) / sizes

"""Columns that alone give the class away, as one does that was filled in after the outcome."""

from collections.abc import Iterable

import numpy as np

from rulebridge._support.diagnostics import log, quote
from rulebridge.learning.training.copies import chance_of_a_match, equal_rows
from rulebridge.learning.training.dataset import Dataset
from rulebridge.tables.columns import Categories

_SAMPLE = 1000
#: Neighbours in such a column differ in class at most this often, beside any two rows.
_DISAGREEMENT = 0.05
#: Where chance would make fewer pairs of neighbours differ, their agreement proves nothing.
_FEWEST_PAIRS = 10


def note_giveaways(data: Dataset, names: Iterable[str]) -> None:
    """Warn of each of the columns `names` from which the class follows."""
    data = data.sample(_SAMPLE) if len(data) > 2 * _SAMPLE else data
    # Equal cells must come in a random order, and the table may be sorted by class.
    data = data[np.random.RandomState(0).permutation(len(data))]
    suspects = [name for name in names if _gives_away(data, name)]
    if suspects and (groups := equal_rows(data)) is not None:
        # A row agrees with its own copies in any column.
        _, firsts = np.unique(groups * len(data.target.classes) + data.labels, return_index=True)
        suspects = [name for name in suspects if _gives_away(data[np.sort(firsts)], name)]
    for name in suspects:
        log.warning(
            f"column {quote(name)} alone gives the class away; if it is known only after the "
            f'outcome, leave it out with `--ignore "{name}"`'
        )


def _gives_away(data: Dataset, name: str) -> bool:
    """Whether rows that are neighbours in the column nearly always have one class."""
    column = data.columns[name]
    cells = column.codes if isinstance(column, Categories) else column
    order = np.argsort(cells, kind="stable")
    cells, labels = cells[order], data.labels[order]
    differ = labels[1:] != labels[:-1]
    totals = np.bincount(labels).astype(float)
    if isinstance(column, Categories):
        differ, boundaries = differ[cells[1:] == cells[:-1]], 0
    else:
        boundaries = int(np.count_nonzero(totals))
    by_chance = len(differ) * (1 - chance_of_a_match(totals))
    is_telling = by_chance >= max(_FEWEST_PAIRS, 2 * boundaries) and 2 * len(differ) > len(data)
    return bool(is_telling and differ.sum() <= boundaries + _DISAGREEMENT * by_chance)

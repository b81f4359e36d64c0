"""Guards against leakage: rows that are copies of others, and columns that reveal the class.

Copies, as after a careless join or oversampling, are one observation. Taken for several, they would
make noise look like a pattern, and a row that was held out would still be among the training rows.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rulebridge._support.diagnostics import count, log, quote
from rulebridge.learning.training.dataset import Dataset, cells_of
from rulebridge.tables.columns import Categories, Floats

#: A table counts as copied if this share of its distinct rows repeat.
_COPIED = 0.2
#: One class counts as copied at the same share, if at least so many of its distinct rows repeat.
_FEWEST_COPIED = 10
#: Copies have one class. Equal rows are no copies if their classes differ at least this share as
#: often as those of any rows would.
_COPY_DISAGREEMENT = 0.1
#: Rows occur unevenly if the standard deviation of their numbers is above this share of the mean.
_UNEVEN = 0.4
#: A column with so many values is fine-grained in a table of any size.
_FINE = 50
#: If there are no equal rows among this many of a larger table's, it has too few to matter.
_COPY_SAMPLE = 20_000
#: A smaller share of copies hardly moves a held-out score, and gets no note.
_NOTABLE = 0.05

_LEAK_SAMPLE = 1000
#: Neighbours in a column that leaks differ in class at most this share as often as any two rows.
_LEAK_DISAGREEMENT = 0.05
#: Where chance would make fewer pairs of neighbours differ, their agreement proves nothing.
_FEWEST_PAIRS = 10


def equal_rows(data: Dataset) -> NDArray[np.intp] | None:
    """A number for each row, which rows with equal cells share, whatever their class.

    It is None if no row repeats, or if the columns are so few and coarse that rows repeat by
    chance: that is, if independent columns would give a row two equals, or half of those it has.
    """
    groups = pd.factorize(data.digests(with_labels=False))[0]
    sizes = np.bincount(groups, data.observations)
    if round(sizes.max(), 6) <= 1:
        return None
    rows = sizes.sum()
    found, by_chance = sizes @ (sizes - 1) / rows, rows - 1
    for column in data.columns.values():
        values = pd.factorize(cells_of(column), use_na_sentinel=False)[0]
        by_chance *= _chance_of_a_match(np.bincount(values, data.observations))
        if by_chance < min(2, found / 2):
            return groups
    return None


def _chance_of_a_match(totals: NDArray[Any]) -> float:
    """The chance that two rows, drawn at random, have the same one of some values."""
    return float(totals @ totals / totals.sum() ** 2)


def with_copies_as_one(data: Dataset) -> Dataset:
    """The same rows and weights, with all copies of a row sharing one observation.

    Equal rows that may be real are left as they are. So is a class with only a few copies, which
    can do little harm.
    """
    if not _may_repeat(data) or (groups := equal_rows(data)) is None:
        return data
    classes = data.label_count
    copies = pd.factorize(groups * classes + data.labels)[0]
    if _classes_vary(data, groups, copies):
        return data

    sizes = np.bincount(copies, data.observations).astype(float).round(6)
    labels = np.empty(len(sizes), np.intp)
    labels[copies] = data.labels
    distinct = np.bincount(labels, minlength=classes)
    repeated = np.bincount(labels, sizes > 1, classes)
    is_copied = repeated >= np.maximum(_COPIED * distinct, _FEWEST_COPIED)
    is_copied |= repeated.sum() >= _COPIED * distinct.sum()
    if not is_copied.any() or not (_are_even(sizes, labels) or _has_fine_column(data, len(sizes))):
        return data
    log.warning("many rows are copies of others, and each counts as evidence only once")
    shared = np.where(is_copied[data.labels], data.observations / sizes[copies], data.observations)
    return replace(data, observations=shared)


def _are_even(sizes: Floats, labels: NDArray[np.intp]) -> bool:
    """Whether the distinct rows of each class occur about equally often.

    Where coarse columns depend on one another, real rows repeat too, but very unevenly.
    """
    means = np.bincount(labels, sizes)[labels] / np.bincount(labels)[labels]
    return bool(np.std(sizes / means) <= _UNEVEN)


def _has_fine_column(data: Dataset, distinct: int) -> bool:
    """Whether one column has so many values that real rows would hardly be equal."""
    values = (len(np.unique(cells_of(column))) for column in data.columns.values())
    return any(own >= min(distinct / 2, _FINE) for own in values)


def in_fixed_order(data: Dataset) -> Dataset:
    """The same table in an order that depends on the cells alone, and with copies as one row.

    Rows that repeat by chance are each a row of their own, even if they came as one with a count.
    """
    _, cells = np.unique(data.digests(with_labels=True), return_inverse=True)
    each = data.weights / data.observations
    _, weight = np.unique(np.round(each / each.max(), 12), return_inverse=True)
    _, first, same = np.unique(cells * len(data) + weight, return_index=True, return_inverse=True)
    weights = np.bincount(same, data.weights).astype(float)
    observations = np.bincount(same, data.observations).astype(float)
    merged = replace(data[first], weights=weights, observations=observations)
    if equal_rows(merged) is not None:
        return merged
    times = np.maximum(1, np.round(observations)).astype(np.intp)
    return merged.portion(1 / times)[np.repeat(np.arange(len(merged)), times)]


def _classes_vary(data: Dataset, groups: NDArray[np.intp], copies: NDArray[np.intp]) -> bool:
    """Whether equal rows often differ in class. `copies` are the `groups` split by class."""
    shares = np.bincount(data.labels, data.observations) / data.observations.sum()
    sizes, times = np.unique(np.bincount(groups, data.observations), return_counts=True)
    mixed_by_chance = times @ (1 - (shares ** sizes[:, None]).sum(axis=1))
    return bool(copies.max() - groups.max() > _COPY_DISAGREEMENT * mixed_by_chance)


def _may_repeat(data: Dataset) -> bool:
    if len(data) <= 2 * _COPY_SAMPLE or data.observations.max() > 1:
        return True
    return not pd.Index(data.sample(_COPY_SAMPLE).digests(with_labels=False)).is_unique


def folds_of(data: Dataset, folds: int) -> Iterator[Floats]:
    """For each stratified fold in turn, the share of each row that it holds.

    Copies of a row stay in one fold. A row that counts several others is dealt out among the folds.
    """
    order = data.shuffled_by_class()
    # Like cards: each row has `sizes` parts, dealt to the folds in turn from its `first` on.
    first = np.empty(len(data), np.intp)
    if (groups := equal_rows(data)) is None:
        sizes = np.maximum(1, np.round(data.observations)).astype(np.intp)
        first[order] = np.cumsum(sizes[order]) - sizes[order]
    else:
        sizes = np.ones(len(data), np.intp)
        first[order] = pd.factorize(groups[order])[0]
        copies = len(data) - int(first.max()) - 1
        if copies >= _NOTABLE * len(data):
            log.warning(f"{count(copies, 'row')} repeat others; equal rows were held out together")
    for fold in range(folds):
        gets_one_more = (fold - first) % folds < sizes % folds
        yield (sizes // folds + gets_one_more) / sizes


def warn_of_leaks(data: Dataset, names: Iterable[str]) -> None:
    """Warn of each of the columns `names` from which the class follows."""
    # Only those columns are sampled, since a table may have many more.
    tested = _shuffled_sample(replace(data, columns={name: data.columns[name] for name in names}))
    suspects = [name for name in tested.columns if _leaks(tested, name)]
    if not suspects:
        return
    data = _shuffled_sample(data)
    if (groups := equal_rows(data)) is not None:
        # A row agrees with its own copies in any column.
        _, firsts = np.unique(groups * data.label_count + data.labels, return_index=True)
        suspects = [name for name in suspects if _leaks(data[np.sort(firsts)], name)]
    for name in suspects:
        answer = "amount" if data.target.is_number else "class"
        log.warning(
            f"column {quote(name)} alone gives the {answer} away; if it is known only after the "
            f'outcome, leave it out with `--ignore "{name}"`'
        )


def _shuffled_sample(data: Dataset) -> Dataset:
    """Equal cells must come in a random order, and the table may be sorted by class."""
    data = data.sample(_LEAK_SAMPLE) if len(data) > 2 * _LEAK_SAMPLE else data
    return data[np.random.RandomState(0).permutation(len(data))]


def _leaks(data: Dataset, name: str) -> bool:
    """Whether rows that are neighbours in the column nearly always have one class."""
    column = data.columns[name]
    order = np.argsort(cells_of(column), kind="stable")
    cells, labels = cells_of(column)[order], data.labels[order]
    differ = labels[1:] != labels[:-1]
    totals = np.bincount(labels).astype(float)
    if isinstance(column, Categories):
        differ, boundaries = differ[cells[1:] == cells[:-1]], 0
    else:
        boundaries = int(np.count_nonzero(totals))
    by_chance = len(differ) * (1 - _chance_of_a_match(totals))
    is_telling = by_chance >= max(_FEWEST_PAIRS, 2 * boundaries) and 2 * len(differ) > len(data)
    return bool(is_telling and differ.sum() <= boundaries + _LEAK_DISAGREEMENT * by_chance)
